"""The evidence for a region's (total, minor) state, split by signal."""

import numpy as np

from crfcnv_core.calibration.allelic_calibration import AllelicCalibration
from crfcnv_core.calibration.allelic_states import MAX_TOTAL, POPULATIONS, STATES
from crfcnv_core.calibration.levels import compute_gaussian_density
from crfcnv_core.calibration.state_means import MIN_STATE_MEAN
from crfcnv_core.crf.base import Explanation

MIN_TERM = 1e-20  # keeps the log odds finite


def explain_allelic_state(
    calibration: AllelicCalibration, start: int, stop: int, total: int, minor: int
) -> Explanation:
    """Compare the called state of a region, taken as one segment, with the best other state.

    Args:
        calibration: The sample's calibration.
        start: Index of the region's first probe.
        stop: Index after its last probe.
        total: Its called copy number.
        minor: Its called minor copy number.
    """
    modal = calibration.modal
    mean = np.maximum(np.median(modal.values[start:stop], keepdims=True), MIN_STATE_MEAN)
    variance = modal.noise.compute_mean_variance(modal.probes.weight[start:stop].sum(keepdims=True))
    allele_likelihood = calibration.signal.compute_likelihoods(np.array([start, stop]))[0]
    terms = {
        "Log ratios": calibration.level_priors @ compute_gaussian_density(mean, variance)[0],
        "Allele fractions": allele_likelihood[calibration.columns],
        "Frequency of the state": calibration.broad_prior,
    }
    log_terms = {name: np.log(term + MIN_TERM) for name, term in terms.items()}
    ranked = np.argsort(-np.sum(list(log_terms.values()), axis=0), stable=True)
    is_called = POPULATIONS.state[ranked] == STATES.index((min(total, MAX_TOTAL), minor))
    called, other = ranked[is_called][0], ranked[~is_called][0]
    other_total, other_minor = STATES[POPULATIONS.state[other]]
    contributions = {name: float(term[called] - term[other]) for name, term in log_terms.items()}
    return Explanation(total, other_total, contributions, (minor, other_minor))
