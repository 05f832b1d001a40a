"""Dropouts: bins whose zero coverage is a random failure, and so a missing value, not a loss."""

import numpy as np

from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median, find_run_bounds

# A log2 ratio below this means zero coverage. Half of EMPTY_BIN_LOG2, so that the test holds
# however the file was centred.
ZERO_COVERAGE_LOG2 = -10.0
# A bin this far below the median has only background (mismapped) reads. Set by hand.
BACKGROUND_LOG2 = -3.5
# The weight that marks a bin that no sample of a cohort can measure. It is always a dropout.
UNMEASURABLE_WEIGHT = np.finfo(np.float32).tiny
# Observed bins on each side of a dropout from which it is imputed. Set by hand.
IMPUTATION_RADIUS = 3
# A run is a deletion once fewer than this many runs as long are expected by chance. Set by hand.
MAX_EXPECTED_CHANCE_RUNS = 0.1
# Cap on the probability that a run of dropouts extends by one more bin. Set by hand.
MAX_EXTENSION_PROBABILITY = 0.7
# Added to the count of single dropouts, to shrink the ratio of pairs to singles. Set by hand.
SINGLETON_PSEUDOCOUNT = 10


def impute_dropouts(
    profile: Profile, calibration_probes: slice | np.ndarray = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each dropout by the median of the nearest observed bins.

    Args:
        profile: A sample of n probes.
        calibration_probes: Slice or (n,) mask of the probes from which the dropout rate is
            estimated.

    Returns:
        The (n,) imputed log2 ratios, which are `profile.log2` itself if nothing was imputed, and
        the indices of the dropouts.
    """
    dropout_indices = _find_dropouts(profile, calibration_probes)
    if not 0 < len(dropout_indices) < len(profile):
        return profile.log2, dropout_indices
    observed_log2 = np.delete(profile.log2, dropout_indices)
    next_observed_index = dropout_indices - np.arange(len(dropout_indices))
    windows = next_observed_index[:, None] + np.arange(-IMPUTATION_RADIUS, IMPUTATION_RADIUS)
    imputed_log2 = profile.log2.copy()
    imputed_log2[dropout_indices] = np.median(observed_log2.take(windows, mode="clip"), axis=1)
    return imputed_log2, dropout_indices


def _find_dropouts(profile: Profile, calibration_probes: slice | np.ndarray) -> np.ndarray:
    """Return the indices of the zero-coverage bins in runs short enough to arise by chance."""
    zero_coverage_mask = profile.log2 < ZERO_COVERAGE_LOG2
    if not zero_coverage_mask.any():
        return np.zeros(0, np.intp)
    is_unmeasurable = profile.weight is not None and profile.weight <= UNMEASURABLE_WEIGHT
    # A bin with only background reads does not end a run.
    background_limit = compute_median(profile.log2[calibration_probes]) + BACKGROUND_LOG2
    low_coverage_mask = zero_coverage_mask | (profile.log2 < background_limit)
    run_lengths = np.diff(find_run_bounds(low_coverage_mask, profile.offsets))
    probe_run_length = np.where(zero_coverage_mask, np.repeat(run_lengths, run_lengths), 0)
    probe_run_length[is_unmeasurable] = 0
    max_length = _estimate_max_chance_run_length(probe_run_length[calibration_probes])
    return np.flatnonzero(zero_coverage_mask & (probe_run_length <= max_length))


def _estimate_max_chance_run_length(probe_run_length: np.ndarray) -> float:
    """Fit geometric run lengths to the counts of runs of one and two bins."""
    singleton_count = (probe_run_length == 1).sum()
    pair_count = (probe_run_length == 2).sum() / 2
    independent_rate = (singleton_count + 1) / (len(probe_run_length) + 1)
    clustered_rate = (pair_count - 1) / (singleton_count + SINGLETON_PSEUDOCOUNT)
    extension_probability = min(max(independent_rate, clustered_rate), MAX_EXTENSION_PROBABILITY)
    tail_probability = MAX_EXPECTED_CHANCE_RUNS / (singleton_count + MAX_EXPECTED_CHANCE_RUNS)
    return max(np.ceil(np.log(tail_probability) / np.log(extension_probability)), 1)
