"""Per-probe precision weights: from weights or read counts, reduced at dropouts and in noise."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.local_noise import downweight_noisy_regions
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2, impute_dropouts
from crfcnv_core.preprocessing.probe_variance import estimate_variance
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median

# Tuned constants: set by hand on simulated samples.

# Weight of a dropout, and the floor of an input weight relative to the median.
MISSING_PROBE_WEIGHT = 1e-4
# Ceiling of an input weight relative to the median.
MAX_PROBE_WEIGHT = 5.0
# The median weight is taken over about this many probes at most.
MAX_MEDIAN_PROBES = 20_000


class WeightedProbes(NamedTuple):
    """A profile's values, ready for calibration.

    Attributes:
        log2: (probes,) log2 ratios, with dropouts imputed.
        weight: (probes,) precision weights; 1 for an average probe.
        dropout_count: Number of imputed probes.
    """

    log2: np.ndarray
    weight: np.ndarray
    dropout_count: int


def compute_probe_weights(
    profile: Profile, calibration_probes: slice | np.ndarray
) -> WeightedProbes:
    """Impute the dropouts and weight every probe.

    Args:
        profile: A non-empty profile.
        calibration_probes: The probes that define the typical weight, noise and dropout rate:
            a (probes,) mask, or `slice(None)` for all.

    Returns:
        Values and weights for all probes.
    """
    log2, dropout_indices = impute_dropouts(profile, calibration_probes)
    weight = np.ones(len(profile))
    if profile.weight is not None or profile.depth is not None:
        weight /= estimate_variance(profile)
        stride = 1 + len(profile) // MAX_MEDIAN_PROBES
        is_observed = profile.log2[calibration_probes][::stride] > ZERO_COVERAGE_LOG2
        sampled = weight[calibration_probes][::stride]
        weight /= compute_median(sampled[is_observed] if is_observed.any() else sampled)
        weight.clip(MISSING_PROBE_WEIGHT, MAX_PROBE_WEIGHT, out=weight)
        weight /= weight[calibration_probes].mean()
    weight[dropout_indices] = MISSING_PROBE_WEIGHT
    downweight_noisy_regions(profile, weight, calibration_probes)
    return WeightedProbes(log2, weight, len(dropout_indices))
