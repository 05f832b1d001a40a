"""The solutions among which calibration chooses, and the prior over segments that each implies.

A solution is a purity and a platform response. Under it, copy number n has the mean level

    compression × log2(purity × n / 2 + 1 − purity),

with a further factor for gains. A germline solution has a purity of 1 and only focal events.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.levels import (
    LEVEL_WIDTHS,
    LEVELS,
    discretise_gaussian,
    discretise_uniform,
    normalise_levels,
)
from crfcnv_core.calibration.state_means import (
    COPY_NUMBERS,
    MIN_STATE_MEAN,
    compute_segment_variance,
)
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# These priors were set by hand on simulated samples and on the real sets: see docs/accuracy.md.

# Geometric where the steps are small, then uniform. The prior density is in proportion to 1/√p...
PURITIES = np.append(np.geomspace(0.02, 0.3, 22)[:-1], np.linspace(0.3, 1, 21))
PURE_PROBABILITY = 0.15  # ...plus this mass at 1, for cell lines and constitutional aneuploidy.
GERMLINE_PROBABILITY = 0.7
# Probability of an ideal sample: one clone, a linear response, and no waves or artefacts.
IDEAL_PROBABILITY = 0.004
# Factors on the log2 ratios, with their probabilities. Read depth is never compressed.
COMPRESSIONS = {1.0: 0.4, 0.78: 0.3, 0.6: 0.3}
GAIN_FACTORS = {1.15: 0.2, 1.0: 0.4, 0.78: 0.4}

# Relative frequencies of copy numbers 0 to 5. Cells do not survive a broad homozygous deletion.
BROAD_FREQUENCIES = np.array([0, 1.5, 0, 1.5, 0.3, 0.1])
IDEAL_BROAD_FREQUENCIES = np.array([0.04, 1.5, 0, 1.5, 0.4, 0.1])
SOMATIC_FOCAL_FREQUENCIES = np.array([0.5, 1.5, 0, 1.5, 0.7, 0.3])
GERMLINE_FOCAL_FREQUENCIES = np.array([0.2, 1.5, 0, 1.5, 0.2, 0.07])
# Frequencies of subclonal levels from copy number 0 to 1, 1 to 2, 2 to 3, 3 to 5, and beyond 5.
SUBCLONAL_FREQUENCIES = (0.12, 0.33, 0.33, 0.17, 0.05)
GERMLINE_BROAD_RATE = 0.04  # of broad events under a germline solution, relative to a somatic one


class Dispersion[Value](NamedTuple):
    """How far the altered segments lie from their state means: floats, or (S,) arrays.

    Attributes:
        relative_sd: SD of a clonal segment's level, per unit of |state mean|.
        constant_sd: The part of that SD that is common to all states.
        subclonal_fraction: Fraction of broad events that are subclonal.
        outlier_fraction: Fraction of broad events at an arbitrary level.
    """

    relative_sd: Value
    constant_sd: Value
    subclonal_fraction: Value
    outlier_fraction: Value


IDEAL_DISPERSION = Dispersion(0.02, 0.008, 0.005, 0.002)
REAL_DISPERSION = Dispersion(0.07, 0.015, 0.12, 0.005)
FOCAL_NON_CLONAL_FRACTION = 0.25  # half subclones, half at arbitrary levels such as amplifications
OUTLIER_SCALE_LOG2 = 0.7  # of the Cauchy distribution of arbitrary levels
# A subclone is a variant from this level on. A trisomy in a tenth of the cells has 0.07.
MIN_SUBCLONAL_LOG2 = 0.07
# No loss of one copy lies below this, allowing for dispersion.
HOMOZYGOUS_LOG2 = -1.3


class Solutions(NamedTuple):
    """S solutions. The three priors are over (copy number, level) of one altered segment.

    Attributes:
        purity: (S,) fraction of the cells with the somatic events.
        is_somatic: (S,) False for a germline solution.
        is_ideal: (S,) see IDEAL_PROBABILITY.
        log_prior: (S,) log prior probability.
        state_means: (S, 6) mean level of each copy number.
        broad: (S, 6, levels) prior of a broad event. It sums to less than 1 if they are rare.
        somatic_focal: (S, 6, levels) prior of a focal event in the altered cells.
        germline_focal: (S, 6, levels) prior of a focal event in all cells.
        level_marginals: (3, S, levels) those three, summed over the copy numbers.
    """

    purity: np.ndarray
    is_somatic: np.ndarray
    is_ideal: np.ndarray
    log_prior: np.ndarray
    state_means: np.ndarray
    broad: np.ndarray
    somatic_focal: np.ndarray
    germline_focal: np.ndarray
    level_marginals: np.ndarray


@lru_cache(maxsize=8)
def build_solutions(is_read_depth: bool, purity: float | None = None) -> Solutions:
    """Tabulate every purity with every platform response.

    Args:
        is_read_depth: Whether the log2 ratios come from read depth.
        purity: The only purity to consider, or None for all of PURITIES and the germline.
    """
    compressions = {1.0: 1.0} if is_read_depth else COMPRESSIONS
    responses = [(1.0, 1.0, True, IDEAL_PROBABILITY)] + [
        (compression, gain, False, (1 - IDEAL_PROBABILITY) * probability * GAIN_FACTORS[gain])
        for (compression, probability), gain in product(compressions.items(), GAIN_FACTORS)
    ]
    origins = _list_origins() if purity is None else [(purity, True, 1.0)]
    rows = [(*origin, *response) for origin, response in product(origins, responses)]
    purities, is_somatic, origin_prior, compression, gain, is_ideal, response_prior = map(
        np.array, zip(*rows, strict=True)
    )
    response = compression[:, None] * np.where(COPY_NUMBERS > NEUTRAL, gain[:, None], 1)
    state_means = _compute_state_means(purities, response)
    dispersion = Dispersion(*np.where(is_ideal[:, None], IDEAL_DISPERSION, REAL_DISPERSION).T)

    broad = _build_broad_prior(state_means, dispersion, is_ideal)
    broad[~is_somatic] *= GERMLINE_BROAD_RATE
    germline_means = _compute_state_means(np.ones(len(rows)), response)
    germline_focal = _build_focal_prior(germline_means, dispersion, GERMLINE_FOCAL_FREQUENCIES)
    somatic_focal = _build_focal_prior(state_means, dispersion, SOMATIC_FOCAL_FREQUENCIES)
    somatic_focal[~is_somatic] = germline_focal[~is_somatic]
    priors = np.array([broad, somatic_focal, germline_focal], np.float32)
    log_prior = np.log(origin_prior * response_prior)
    return Solutions(
        purities,
        is_somatic,
        is_ideal,
        log_prior,
        state_means,
        broad=priors[0],
        somatic_focal=priors[1],
        germline_focal=priors[2],
        level_marginals=priors.sum(axis=2),
    )


def _list_origins() -> list[tuple[float, bool, float]]:
    """Return the purity, whether it is somatic, and the prior probability."""
    probability = np.gradient(PURITIES) / np.sqrt(PURITIES)
    probability *= (1 - PURE_PROBABILITY) / probability.sum()
    probability[-1] += PURE_PROBABILITY
    somatic = zip(PURITIES, (1 - GERMLINE_PROBABILITY) * probability, strict=True)
    return [*((purity, True, mass) for purity, mass in somatic), (1.0, False, GERMLINE_PROBABILITY)]


def _compute_state_means(purity: np.ndarray, response: np.ndarray) -> np.ndarray:
    means = (compute_expected_log2(COPY_NUMBERS, purity[:, None]) * response).clip(MIN_STATE_MEAN)
    means[:, NEUTRAL] = 0
    return means


def _build_clonal_prior(
    state_means: np.ndarray, dispersion: Dispersion[np.ndarray], frequencies: np.ndarray
) -> np.ndarray:
    variance = compute_segment_variance(
        state_means, dispersion.relative_sd[:, None], dispersion.constant_sd[:, None]
    )
    return normalise_levels(frequencies)[..., None] * discretise_gaussian(
        state_means, np.sqrt(variance)
    )


def _assign_copy_numbers(mass: np.ndarray, copy_number: np.ndarray) -> np.ndarray:
    """Spread (..., levels) `mass` over (S, 6, levels), by each level's (S, levels) copy number."""
    return mass[..., None, :] * (copy_number[:, None] == COPY_NUMBERS[:, None])


def _find_nearest_variant(state_means: np.ndarray) -> np.ndarray:
    """Return the (S, levels) nearest copy number, which is neutral only for a negligible level."""
    nearest = abs(LEVELS - state_means[..., None]).argmin(axis=1)
    is_subclone = (nearest == NEUTRAL) & (abs(LEVELS) > MIN_SUBCLONAL_LOG2)
    return np.where(is_subclone, NEUTRAL + np.sign(LEVELS).astype(int), nearest)


def _build_outlier_prior() -> np.ndarray:
    return normalise_levels(LEVEL_WIDTHS / (1 + (LEVELS / OUTLIER_SCALE_LOG2) ** 2))


def _build_subclonal_prior(state_means: np.ndarray) -> np.ndarray:
    knots = np.column_stack([state_means[:, [0, 1, 2, 3, 5]], 2 * state_means[:, 5]])
    return np.dot(SUBCLONAL_FREQUENCIES, discretise_uniform(knots[:, :-1], knots[:, 1:]))


def _build_broad_prior(
    state_means: np.ndarray, dispersion: Dispersion[np.ndarray], is_ideal: np.ndarray
) -> np.ndarray:
    frequencies = np.where(is_ideal[:, None], IDEAL_BROAD_FREQUENCIES, BROAD_FREQUENCIES)
    clonal = _build_clonal_prior(state_means, dispersion, frequencies)
    subclonal = _build_subclonal_prior(state_means)
    subclonal_fraction = dispersion.subclonal_fraction[:, None]
    outlier_fraction = dispersion.outlier_fraction[:, None]
    non_clonal = subclonal_fraction * subclonal + outlier_fraction * _build_outlier_prior()
    # A broad loss deeper than one copy is one copy in more cells, as far as that can reach.
    copy_number = np.where(LEVELS < HOMOZYGOUS_LOG2, 0, _find_nearest_variant(state_means).clip(1))
    clonal_fraction = 1 - subclonal_fraction - outlier_fraction
    return clonal_fraction[..., None] * clonal + _assign_copy_numbers(non_clonal, copy_number)


def _build_focal_prior(
    state_means: np.ndarray, dispersion: Dispersion[np.ndarray], frequencies: np.ndarray
) -> np.ndarray:
    clonal = _build_clonal_prior(state_means, dispersion, frequencies)
    non_clonal = (_build_outlier_prior() + _build_subclonal_prior(state_means)) / 2
    non_clonal *= abs(LEVELS) > 2 * MIN_SUBCLONAL_LOG2  # nearer zero, it is an artefact
    non_clonal = _assign_copy_numbers(non_clonal, _find_nearest_variant(state_means))
    return (1 - FOCAL_NON_CLONAL_FRACTION) * clonal + FOCAL_NON_CLONAL_FRACTION * non_clonal
