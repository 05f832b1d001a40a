"""The read-depth HMM's emissions: Gaussians whose mean and variance grow with copy number."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL

COPY_NUMBERS = np.arange(6)
# Each state's mean depth relative to two copies.
DOSAGE = COPY_NUMBERS / NEUTRAL
# Each state's variance relative to two copies. The floor, set by hand, allows mismapped reads.
VARIANCE_SCALE = np.maximum(DOSAGE, 0.01)
# Floor of the coefficient of variation, set by hand: that of constant data is 0.
MIN_RELATIVE_SD = 0.01


class Coverage(NamedTuple):
    """The mean and variance of a sample's read depth per bin at two copies."""

    mean: float
    variance: float


def create_coverage(mean: float, variance: float) -> Coverage:
    """Return a `Coverage` whose standard deviation is at least MIN_RELATIVE_SD times `mean`."""
    return Coverage(float(mean), float(max(variance, (MIN_RELATIVE_SD * mean) ** 2)))


def get_depth(profile: Profile) -> np.ndarray:
    """Return the (bins,) read depth of `profile`, which is NaN at masked bins.

    Raises:
        InputError: The profile has probes but no depth.
    """
    if profile.depth is not None:
        return profile.depth
    if len(profile):
        raise InputError(
            f"{profile.name}: depth-hmm needs read depth, and this sample has only log ratios: "
            "give a file of depths or counts, or choose another method."
        )
    return np.empty(0)


def compute_log_likelihoods(profile: Profile, coverage: Coverage) -> np.ndarray:
    """Evaluate each bin's depth under each copy number.

    Args:
        profile: A sample with read depth.
        coverage: Its depth distribution at two copies.

    Returns:
        (bins, states) log densities; 0 at a bin whose depth is NaN.
    """
    return compute_sufficient_statistics(profile).T @ compute_natural_parameters(coverage)


def compute_sufficient_statistics(profile: Profile) -> np.ndarray:
    """Compute the terms in which the Gaussian log density is linear.

    Args:
        profile: A sample with read depth d, and optionally weights w, which are scaled to mean 1.

    Returns:
        (5, bins) rows w d², w d, w, 1 and log w; all 0 at a bin whose depth is NaN.
    """
    depth = get_depth(profile)
    if profile.weight is None or not len(profile):
        weight = np.ones(len(profile))
    else:
        weight = profile.weight / profile.weight.mean()
    statistics = np.array(
        [weight * depth**2, weight * depth, weight, np.ones(len(depth)), np.log(weight)]
    )
    statistics[:, np.isnan(depth)] = 0
    return statistics


def compute_natural_parameters(coverage: Coverage) -> np.ndarray:
    """Return the (5, states) coefficients of the sufficient statistics under `coverage`."""
    means = coverage.mean * DOSAGE
    variances = coverage.variance * VARIANCE_SCALE
    ones = np.ones(len(DOSAGE))
    quadratic_terms = np.array([ones, -2 * means, means**2]) / variances
    return np.vstack([quadratic_terms, np.log(2 * np.pi * variances), -ones]) / -2


def estimate_coverage(statistics: np.ndarray, path: np.ndarray) -> Coverage | None:
    """Estimate the coverage by maximum likelihood, given each bin's copy number.

    Only copy numbers 1 to 4 count: 0 carries no information, and 5 includes all higher ones.

    Args:
        statistics: (5, bins) result of `compute_sufficient_statistics`.
        path: (bins,) copy numbers; set a bin to 0 to exclude it.

    Returns:
        The estimate, or None if fewer than two bins count.
    """
    dosage = DOSAGE[1:-1]
    state_indicators = path[:, None] == COPY_NUMBERS[1:-1]
    square_sums, depth_sums, weight_sums, bin_counts = statistics[:4] @ state_indicators
    if bin_counts.sum() < 2:
        return None
    mean = depth_sums.sum() / (weight_sums @ dosage)
    residual_squares = (square_sums / dosage).sum() - mean * depth_sums.sum()
    return create_coverage(mean, residual_squares / bin_counts.sum())
