"""The CBS recursion: find a segment's maximal arc, test it, split at its ends and repeat."""

import math
from functools import cache

import numpy as np

from crfcnv_core.cbs.arcs import find_maximal_arc
from crfcnv_core.cbs.permutation import TIE_FACTOR, is_arc_significant, is_sum_significant
from crfcnv_core.cbs.significance import PERMUTATION_COUNT, compute_tail_probability
from crfcnv_core.inference.jit import ensure_contiguous, jit
from crfcnv_core.inference.parallel import map_parallel, split_into_chunks

# Above this many probes, a segment gets the hybrid p-value: DNAcopy's `nmin`.
MAX_FULL_PERMUTATION_PROBES = 200
# Longest arc that the hybrid p-value permutes: DNAcopy's `kmax`.
MAX_SHORT_ARC_PROBES = 25
# The next six values are fixed in DNAcopy, and are the same here for parity.
# A segment whose values differ by no more than this is constant.
CONSTANT_TOLERANCE = 1.5e-8
# A residual sum of squares of at most this is replaced by 1.
MIN_RESIDUAL_SQUARES = 1e-4
# An arc with a t statistic of at most this is rejected without a test.
MIN_T_STATISTIC = 0.1
# An arc with at least this t statistic is accepted without a test, if it is wide enough.
ARC_SHORTCUT_T = 7
# Likewise for the two-sample test of one breakpoint.
BREAKPOINT_SHORTCUT_T = 5
# Probes that either shortcut needs on each side.
MIN_SHORTCUT_PROBES = 10
# Probes in one parallel task; set by hand, and affects only speed.
CHUNK_PROBES = 20_000
# Floor of a weight relative to its chromosome's largest, so that cumulative sums resolve it.
MIN_RELATIVE_WEIGHT = 1e-6


def segment_values(
    values: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray | None = None,
    alpha: float = 0.01,
    min_width: int = 2,
    seed: int = 0,
) -> np.ndarray:
    """Segment each chromosome, independently of the others and of the thread count.

    Args:
        values: (probes,) log2 ratios.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        weights: (probes,) positive weights, proportional to inverse variance.
        alpha: Significance level of each test.
        min_width: Shortest arc, in probes.
        seed: Seeds the permutations anew on each chromosome.

    Returns:
        (segments + 1,) first probe of each segment, then the probe count.
    """
    values = ensure_contiguous(values)
    offsets = ensure_contiguous(offsets, np.int64)
    scaled_weights = np.ones(len(values)) if weights is None else _scale_weights(weights, offsets)
    is_bound = np.zeros(len(values) + 1, bool)
    is_bound[offsets] = True
    boundary_cache = _get_boundary_cache(int(alpha * PERMUTATION_COUNT))

    def segment_chunk(chunk_offsets: np.ndarray) -> None:
        _mark_breakpoints(
            values, scaled_weights, chunk_offsets, is_bound, alpha, min_width, seed, boundary_cache
        )

    list(map_parallel(segment_chunk, split_into_chunks(offsets, CHUNK_PROBES)))
    return np.flatnonzero(is_bound)


def _scale_weights(weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    chromosome_max = np.repeat(np.maximum.reduceat(weights, offsets[:-1]), np.diff(offsets))
    return np.maximum(weights / chromosome_max, MIN_RELATIVE_WEIGHT)


@cache
def _get_boundary_cache(max_exceedances: int) -> np.ndarray:
    """Return the process-wide table of stopping boundaries, which the tests fill on demand."""
    return np.zeros((max_exceedances + 1, max_exceedances + 1), np.int16)


@jit
def _mark_breakpoints(
    values: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    is_bound: np.ndarray,
    alpha: float,
    min_width: int,
    seed: int,
    boundary_cache: np.ndarray,
) -> None:
    """Set `is_bound` at each breakpoint, by splitting the leftmost unfinished segment in turn."""
    rng_state = np.empty(1, np.uint64)
    for chromosome_index in range(len(offsets) - 1):
        rng_state[0] = seed
        start, chromosome_end = offsets[chromosome_index], offsets[chromosome_index + 1]
        while start < chromosome_end:
            end = start + 1
            while not is_bound[end]:
                end += 1
            first, second = _find_breakpoints(
                values[start:end], weights[start:end], alpha, min_width, boundary_cache, rng_state
            )
            if first:
                is_bound[start + first] = True
            if second:
                is_bound[start + second] = True
            if not (first or second):
                start = end


@jit
def _find_breakpoints(
    values: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    min_width: int,
    boundary_cache: np.ndarray,
    rng_state: np.ndarray,
) -> tuple[int, int]:
    """Return the two ends of a segment's maximal arc, with 0 for an end that is not significant."""
    probe_count = len(values)
    standardised, cumulative_sum, cumulative_weight, total_squares = _standardise_values(
        values, weights
    )
    if probe_count < 2 * min_width or total_squares == 0:
        return 0, 0
    score, i, j = find_maximal_arc(cumulative_sum, cumulative_weight, min_width)
    residual_squares = total_squares - score
    if residual_squares <= MIN_RESIDUAL_SQUARES:
        residual_squares = 1.0
    t_statistic = math.sqrt(score * (probe_count - 2) / residual_squares)

    is_wide = min(j - i, probe_count - j + i) >= MIN_SHORTCUT_PROBES
    if not (is_wide and t_statistic >= ARC_SHORTCUT_T):
        max_exceedances = _compute_max_exceedances(t_statistic, cumulative_weight, alpha)
        if max_exceedances < 0:
            return 0, 0
        is_hybrid = probe_count > MAX_FULL_PERMUTATION_PROBES
        length_range = (min_width, MAX_SHORT_ARC_PROBES if is_hybrid else probe_count // 2)
        t_squared = TIE_FACTOR * t_statistic * t_statistic
        standardised_score = probe_count * t_squared / (probe_count - 2 + t_squared)
        if not is_arc_significant(
            standardised,
            weights,
            standardised_score,
            length_range,
            max_exceedances,
            boundary_cache,
            rng_state,
        ):
            return 0, 0

    if j == probe_count:
        return i, 0
    # The edge correction: each end of an interior arc must be significant by itself.
    keep_i = _is_breakpoint_significant(values[:j], weights[:j], i, alpha, rng_state)
    keep_j = _is_breakpoint_significant(values[i:], weights[i:], j - i, alpha, rng_state)
    return (i if keep_i else 0), (j if keep_j else 0)


@jit
def _standardise_values(
    values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return unit-variance residuals, the two cumulative arrays and the sum of squares."""
    probe_count = len(values)
    mean = total_weight = 0.0
    for i in range(probe_count):
        mean += weights[i] * values[i]
        total_weight += weights[i]
    mean /= total_weight

    cumulative_sum, cumulative_weight = np.zeros(probe_count + 1), np.zeros(probe_count + 1)
    total_squares = max_deviation = 0.0
    for i in range(probe_count):
        residual = values[i] - mean
        total_squares += weights[i] * residual**2
        max_deviation = max(max_deviation, abs(values[i] - values[0]))
        cumulative_sum[i + 1] = cumulative_sum[i] + weights[i] * residual
        cumulative_weight[i + 1] = cumulative_weight[i] + weights[i]

    standardised = np.empty(probe_count)
    for i in range(probe_count):
        standardised[i] = (values[i] - mean) * math.sqrt(weights[i] * probe_count / total_squares)
    if max_deviation <= CONSTANT_TOLERANCE:
        total_squares = 0.0
    return standardised, cumulative_sum, cumulative_weight, total_squares


@jit
def _compute_max_exceedances(
    t_statistic: float, cumulative_weight: np.ndarray, alpha: float
) -> int:
    """Return the exceedances that `alpha` allows after the long arcs' p-value; negative if none."""
    if t_statistic <= MIN_T_STATISTIC:
        return -1
    probe_count = len(cumulative_weight) - 1
    if probe_count > MAX_FULL_PERMUTATION_PROBES:
        total_weight = min_arc_weight = cumulative_weight[probe_count]
        for i in range(probe_count):
            j = i + MAX_SHORT_ARC_PROBES + 1
            if j <= probe_count:
                end_weight = cumulative_weight[j]
            else:
                end_weight = total_weight + cumulative_weight[j - probe_count]
            min_arc_weight = min(min_arc_weight, end_weight - cumulative_weight[i])
        alpha -= compute_tail_probability(t_statistic, probe_count, min_arc_weight / total_weight)
    return math.floor(alpha * PERMUTATION_COUNT)


@jit
def _is_breakpoint_significant(
    values: np.ndarray, weights: np.ndarray, split_index: int, alpha: float, rng_state: np.ndarray
) -> bool:
    """Test whether the means before and after `split_index` differ."""
    probe_count = len(values)
    if split_index == 1 or split_index == probe_count - 1:
        return False
    standardised, cumulative_sum, cumulative_weight, total_squares = _standardise_values(
        values, weights
    )
    if total_squares == 0:
        return False
    left_sum, left_weight = cumulative_sum[split_index], cumulative_weight[split_index]
    total_weight = cumulative_weight[probe_count]
    right_weight = total_weight - left_weight
    score = (TIE_FACTOR * left_sum) ** 2 * total_weight / (left_weight * right_weight)

    is_left_smaller = 2 * split_index <= probe_count
    group_weights = weights[:split_index] if is_left_smaller else weights[split_index:]
    has_large_t = score * (probe_count - 2) > BREAKPOINT_SHORTCUT_T**2 * (total_squares - score)
    if has_large_t and len(group_weights) >= MIN_SHORTCUT_PROBES:
        return True
    observed_sum = abs(left_sum) * math.sqrt(probe_count / total_squares)
    max_exceedances = int(alpha * PERMUTATION_COUNT)
    return is_sum_significant(standardised, group_weights, observed_sum, max_exceedances, rng_state)
