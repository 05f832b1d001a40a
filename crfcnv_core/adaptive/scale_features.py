"""Features of a called breakpoint that describe the scale of the event that it bounds."""

import heapq

import numpy as np

from crfcnv_core.profile import Profile
from crfcnv_core.runs import isin_sorted

# Set by hand on the neuroblastoma set. All are part of the model file format.

# Widths, in bases, of the windows on either side over which a step is measured.
STEP_WIDTHS = (1e6, 3e6, 10e6, 30e6)
# Log2 ratios are clipped to this, so that a narrow amplification does not outweigh an arm.
MAX_LEVEL_LOG2 = 1.5
# The units of the features: a typical arm-scale change has logarithms near zero.
TYPICAL_STEP, TYPICAL_LENGTH, TYPICAL_PROBES = 0.25, 10e6, 20
TYPICAL_CHROMOSOME_PROBES, TYPICAL_NOISE_SD, TYPICAL_WAVE_SD = 200, 0.1, 0.03
MIN_STEP = 0.01  # keeps the logarithm of a step finite

SCALE_FEATURE_COUNT = 12 + len(STEP_WIDTHS)
# Factors on the first features, which widen the priors of their weights: the constant, and the cost
# and the step of each merge. Those alone can express a threshold of scale.
FEATURE_FACTORS = np.array([4, 2, 2, 1, 1, 2, 2])


def compute_scale_features(
    profile: Profile, bounds: np.ndarray, levels: np.ndarray, noise_sd: float, wave_sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """Describe each of the B breakpoints within chromosomes.

    Args:
        profile: The sample.
        bounds: (segments + 1,) probe bounds of the segments, including those of the chromosomes.
        levels: (segments,) their centred log2 ratios.
        noise_sd: SD of the sample's white noise.
        wave_sd: SD of its waves.

    Returns:
        The (B, SCALE_FEATURE_COUNT) features, and the (B,) squared z-scores of the steps.
    """
    levels = levels.clip(-MAX_LEVEL_LOG2, MAX_LEVEL_LOG2)
    is_breakpoint = ~isin_sorted(bounds[1:-1], profile.offsets)
    probe_counts = np.diff(bounds)
    lengths = (profile.end[bounds[1:] - 1] - profile.start[bounds[:-1]]).clip(1)
    by_probes = _merge_bottom_up(levels, probe_counts, lengths, is_breakpoint)
    by_length = _merge_bottom_up(levels, lengths, probe_counts, is_breakpoint)
    chromosome_probes = np.diff(profile.offsets)[profile.offsets.searchsorted(bounds[1:-1]) - 1]
    steps = np.array([abs(np.diff(levels)), *_measure_steps(levels, lengths, is_breakpoint)])
    ratios = [
        by_probes[0] / TYPICAL_PROBES / TYPICAL_STEP**2,
        by_probes[1] / TYPICAL_STEP,
        by_probes[2] / TYPICAL_PROBES,
        by_probes[3] / TYPICAL_LENGTH,
        by_length[0] / TYPICAL_LENGTH / TYPICAL_STEP**2,
        by_length[1] / TYPICAL_STEP,
        by_length[2] / TYPICAL_LENGTH,
        *(steps + MIN_STEP) / TYPICAL_STEP,
        chromosome_probes / TYPICAL_CHROMOSOME_PROBES,
        np.full(len(is_breakpoint), noise_sd / TYPICAL_NOISE_SD),
        np.full(len(is_breakpoint), (wave_sd + MIN_STEP) / TYPICAL_WAVE_SD),
    ]
    logarithms = np.log(np.transpose(ratios)[is_breakpoint])
    features = np.column_stack([np.ones(len(logarithms)), logarithms])
    features[:, : len(FEATURE_FACTORS)] *= FEATURE_FACTORS
    return features, by_probes[0, is_breakpoint] / noise_sd**2


def _merge_bottom_up(
    levels: np.ndarray, sizes: np.ndarray, other_sizes: np.ndarray, is_breakpoint: np.ndarray
) -> np.ndarray:
    """Merge adjacent segments by Ward's criterion, weighted by `sizes`, up to whole chromosomes.

    Returns:
        (4, segments - 1) for the merge that removes each breakpoint: the largest increase in the
        squared error up to it, the step, and the smaller side's size and other size.
    """
    merges = np.ones((4, len(is_breakpoint)))
    # A group of segments is stored at its first and at its last segment.
    groups = [
        (index, index, *values)
        for index, values in enumerate(np.transpose([levels, sizes, other_sizes]).tolist())
    ]
    is_open = [*is_breakpoint.tolist(), False]  # the last entry also serves index -1

    def measure_merge(index: int) -> tuple[float, int, float, float, float]:
        (*_, left, left_size, left_other), (*_, right, right_size, right_other) = groups[
            index : index + 2
        ]
        step = abs(left - right) + MIN_STEP
        cost = step**2 / (1 / left_size + 1 / right_size)
        return cost, index, step, min(left_size, right_size), min(left_other, right_other)

    heap = [measure_merge(index) for index in np.flatnonzero(is_breakpoint).tolist()]
    heapq.heapify(heap)
    max_cost = 0.0
    while heap:
        cost, index, *description = entry = heapq.heappop(heap)
        if not is_open[index] or entry != measure_merge(index):
            continue
        is_open[index], max_cost = False, max(max_cost, cost)
        merges[:, index] = max_cost, *description
        first, _, left, left_size, left_other = groups[index]
        _, last, right, right_size, right_other = groups[index + 1]
        size = left_size + right_size
        level = (left * left_size + right * right_size) / size
        groups[first] = groups[last] = first, last, level, size, left_other + right_other
        for neighbour in (first - 1, last):
            if is_open[neighbour]:
                heapq.heappush(heap, measure_merge(neighbour))
    return merges


def _measure_steps(
    levels: np.ndarray, lengths: np.ndarray, is_breakpoint: np.ndarray
) -> np.ndarray:
    """Return (widths, segments - 1) differences between the mean levels on the two sides."""
    positions = np.cumulative_sum(lengths, dtype=float, include_initial=True)
    integral = np.cumulative_sum(lengths * levels, include_initial=True)
    ends = positions[np.concatenate([[True], ~is_breakpoint, [True]])]
    centres, widths = positions[1:-1], np.array(STEP_WIDTHS)[:, None]
    left = np.maximum(centres - widths, ends[ends.searchsorted(centres) - 1])
    right = np.minimum(centres + widths, ends[ends.searchsorted(centres, "right")])
    left_sum, right_sum = (
        np.interp(x, positions, integral) - integral[1:-1] for x in (left, right)
    )
    return abs(right_sum / (right - centres) - left_sum / (left - centres))
