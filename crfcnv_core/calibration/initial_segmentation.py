"""Bottom-up segmentation on z-scores, without copy numbers, with a fit of the noise model.

Waves and weak events are confounded. The profile is therefore segmented under several hypotheses,
from no waves to only waves, and the one with the best penalised likelihood determines the noise.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.noise_model import (
    MIN_INFORMATIVE_WEIGHT,
    MIN_NOISE_SD,
    NoiseModel,
    WindowContrasts,
)
from crfcnv_core.calibration.winsorisation import compute_winsorised_cumsums
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.inference.parallel import map_parallel, split_into_chunks
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.preprocessing.noise import estimate_noise_sd

# Tuned constants: set by hand on simulated samples, unless a comment gives another source.

# A segment of at most this many probes is often an artefact, or covers only part of a variant.
SHORT_SEGMENT_PROBES = 12
# The hypotheses: fractions of the unsegmented profile's wave SD that are attributed to waves.
WAVE_FRACTIONS = (0.0, 0.3, 0.6, 1.0)
# Added to the probe count n in the threshold on z², 2 log n. With a lower threshold, bursts of
# noise on real arrays were fitted by state means at half the true spacing.
THRESHOLD_PROBE_OFFSET = 1000
# The coarse first pass lowers the threshold on z² by this much...
COARSE_THRESHOLD_REDUCTION = 20
# ...but not below this.
MIN_COARSE_THRESHOLD = 4.0
# Fraction of the threshold that a breakpoint must reach before its position is refined.
UNREFINED_THRESHOLD_FRACTION = 0.7
# Largest distance by which refinement moves a breakpoint.
REFINEMENT_RADIUS = 200

# Limits on the cost of dense profiles, set by hand.

# The spacing of candidate breakpoints grows by one probe per this many probes...
PROBES_PER_SPACING_STEP = 20_000
# ...up to this spacing.
MAX_CANDIDATE_SPACING = 4
# Probes per parallel task of the coarse pass.
CHUNK_PROBES = 40_000
# Longest segment with a tabulated variance. Longer segments use the last entry.
MAX_TABULATED_LENGTH = 16_384
# The initial SD is estimated from windows of this length...
SD_WINDOW_PROBES = 2000
# ...which total about this many probes at most.
MAX_SD_PROBES = 200_000


class InitialSegmentation(NamedTuple):
    """Segments that tile every chromosome, and the noise about their means.

    Attributes:
        bounds: (segments + 1,) first probe of each segment, then the probe count.
        mean: (segments,) weighted, winsorised mean log2 ratio.
        weight_sum: (segments,) sum of the probe weights: the effective probe count.
        noise: Noise model of the residuals.
    """

    bounds: np.ndarray
    mean: np.ndarray
    weight_sum: np.ndarray
    noise: NoiseModel

    @property
    def mean_variance(self) -> np.ndarray:
        """The sampling variance of each segment mean, (segments,)."""
        return self.noise.compute_mean_variance(self.weight_sum)


def _estimate_initial_sd(values: np.ndarray, weight: np.ndarray) -> float:
    """Estimate the white-noise SD from neighbour differences in evenly spaced windows."""
    spacing = SD_WINDOW_PROBES * (1 + len(values) // MAX_SD_PROBES)
    windows = [slice(start, start + SD_WINDOW_PROBES) for start in range(0, len(values), spacing)]
    sampled_values = np.concatenate([values[window] for window in windows])
    sampled_weight = np.concatenate([weight[window] for window in windows])
    is_usable = (sampled_values > ZERO_COVERAGE_LOG2) & (sampled_weight > MIN_INFORMATIVE_WEIGHT)
    usable_values = sampled_values[is_usable]
    trim = np.clip(2 / (len(usable_values) + 1), 0.025, 0.2)  # a tiny panel still trims its steps
    return max(estimate_noise_sd(usable_values, trim), MIN_NOISE_SD)


class BottomUpSegmenter:
    """Finds segments whose means differ by more than the noise explains.

    Args:
        values: (probes,) log2 ratios.
        weight: (probes,) precision weights, 1 on average.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        noise: Noise model to assume. It is fitted if None.
    """

    def __init__(
        self,
        values: np.ndarray,
        weight: np.ndarray,
        offsets: np.ndarray,
        noise: NoiseModel | None = None,
    ) -> None:
        self.offsets, self.noise = offsets, noise
        self.sd = sd = _estimate_initial_sd(values, weight) if noise is None else noise.sd
        self.value_cumsum, self.weight_cumsum = compute_winsorised_cumsums(values, weight, sd)
        self.is_chromosome_bound = np.zeros(len(values) + 1, bool)
        self.is_chromosome_bound[offsets] = True
        self.tabulated_lengths = np.arange(
            1.0, min(np.diff(offsets).max(), MAX_TABULATED_LENGTH) + 1
        )
        self.threshold = 2 * np.log(len(values) + THRESHOLD_PROBE_OFFSET)
        self.contrasts = WindowContrasts(self.value_cumsum, self.weight_cumsum, offsets)

    def find_segments(self) -> InitialSegmentation:
        """Return the segments, with the given or fitted noise model."""
        candidates = self.find_candidate_bounds()
        noise = self.noise or self.fit_noise_model(candidates)
        threshold = self.threshold
        bounds = self.merge_segments(candidates, noise, UNREFINED_THRESHOLD_FRACTION * threshold)
        bounds = self.merge_segments(self.refine_breakpoints(bounds), noise, threshold)
        return self.describe_segments(bounds, noise)

    def describe_segments(self, bounds: np.ndarray, noise: NoiseModel) -> InitialSegmentation:
        """Return the segments within (segments + 1,) `bounds`, with `noise` as their noise."""
        value_sum, weight_sum = self.sum_segments(bounds)
        return InitialSegmentation(bounds, value_sum / weight_sum, weight_sum, noise)

    def sum_segments(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each segment's sum of weight × value, and its sum of weights."""
        return np.diff(self.value_cumsum[bounds]), np.diff(self.weight_cumsum[bounds])

    def find_candidate_bounds(self) -> np.ndarray:
        """Return an over-segmentation: a coarse pass under white noise, in parallel chunks."""
        spacing = min(1 + self.offsets[-1] // PROBES_PER_SPACING_STEP, MAX_CANDIDATE_SPACING)
        is_candidate = self.is_chromosome_bound.copy()
        is_candidate[::spacing] = True
        threshold = max(MIN_COARSE_THRESHOLD, self.threshold - COARSE_THRESHOLD_REDUCTION)

        def segment_chunk(chunk_offsets: np.ndarray) -> np.ndarray:
            start, stop = chunk_offsets[0], chunk_offsets[-1]
            bounds = start + np.flatnonzero(is_candidate[start : stop + 1])
            return self.merge_segments(bounds, NoiseModel(self.sd), threshold)[:-1]

        chunks = split_into_chunks(self.offsets, CHUNK_PROBES)
        return np.concatenate([*map_parallel(segment_chunk, chunks), self.offsets[-1:]])

    def fit_noise_model(self, candidates: np.ndarray) -> NoiseModel:
        """Fit the noise about the best of the segmentations under WAVE_FRACTIONS."""
        contrasts = self.contrasts
        total_noise = contrasts.fit_noise_model(self.offsets[[0, -1]], self.sd)

        def compute_objective(bounds: np.ndarray) -> float:
            """Return twice the log-likelihood, up to a constant, minus a penalty per segment."""
            value_sum, weight_sum = self.sum_segments(bounds)
            segment_term = (value_sum**2 / weight_sum).sum() / total_noise.sd**2
            wave_term = contrasts.compute_likelihood_ratio(bounds, total_noise.sd)
            return segment_term + wave_term - self.threshold * len(bounds)

        wave_sds = dict.fromkeys(fraction * total_noise.wave_sd for fraction in WAVE_FRACTIONS)
        segmentations = (
            self.merge_segments(candidates, total_noise._replace(wave_sd=wave_sd), self.threshold)
            for wave_sd in wave_sds
        )
        return contrasts.fit_noise_model(max(segmentations, key=compute_objective), self.sd)

    def merge_segments(self, bounds: np.ndarray, noise: NoiseModel, threshold: float) -> np.ndarray:
        """Return the bounds that remain once every breakpoint has a z² of at least `threshold`."""
        lengths = self.tabulated_lengths
        local_variances = np.zeros(0)
        if noise.wave_sd:  # of a window of n probes against the adjacent 3n: 1/n + 1/3n = 4/3n
            white_variances = NoiseModel(noise.sd).compute_mean_variance(lengths)
            local_variances = 4 / 3 * white_variances + noise.compute_step_variance(2 * lengths)
        return _merge_segments(
            bounds.copy(),
            self.is_chromosome_bound,
            self.value_cumsum,
            self.weight_cumsum,
            noise.compute_mean_variance(lengths),
            local_variances,
            threshold,
        )

    def refine_breakpoints(self, bounds: np.ndarray) -> np.ndarray:
        """Move each breakpoint, in place, to the least-squares position in REFINEMENT_RADIUS."""
        return _refine_breakpoints(
            bounds, self.is_chromosome_bound, self.value_cumsum, self.weight_cumsum
        )


@jit
def _merge_segments(
    bounds: np.ndarray,
    is_chromosome_bound: np.ndarray,
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
    mean_variances: np.ndarray,
    local_variances: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """Remove breakpoints in passes, under a rising threshold so that the weakest go first."""
    scores = np.empty(len(bounds))
    pass_threshold = threshold / 8
    while True:
        _score_breakpoints(
            bounds, is_chromosome_bound, value_cumsum, weight_cumsum, mean_variances, scores
        )
        if len(local_variances):
            _apply_local_test(bounds, value_cumsum, weight_cumsum, local_variances, scores)
        remaining_count = _remove_weakest_breakpoints(bounds, scores, pass_threshold)
        if remaining_count == len(bounds) and pass_threshold >= threshold:
            return bounds
        if remaining_count > 0.9 * len(bounds):
            pass_threshold = min(1.5 * pass_threshold, threshold)
        bounds = bounds[:remaining_count]


@jit_inline
def _score_breakpoints(
    bounds: np.ndarray,
    is_chromosome_bound: np.ndarray,
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
    mean_variances: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `scores` with the z² of the step at each bound, or infinity at chromosome bounds."""
    table_length = len(mean_variances)
    previous_mean = previous_variance = 0.0
    for j in range(len(bounds) - 1):
        weight_sum = weight_cumsum[bounds[j + 1]] - weight_cumsum[bounds[j]]
        mean = (value_cumsum[bounds[j + 1]] - value_cumsum[bounds[j]]) / weight_sum
        length = min(max(int(weight_sum), 1), table_length)
        variance = mean_variances[length - 1] * length / min(weight_sum, table_length)
        z_squared = (mean - previous_mean) ** 2 / (previous_variance + variance)
        scores[j] = np.inf if is_chromosome_bound[bounds[j]] else z_squared
        previous_mean, previous_variance = mean, variance
    scores[len(bounds) - 1] = np.inf


@jit
def _apply_local_test(
    bounds: np.ndarray,
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
    local_variances: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Raise each score to the z² of the shorter segment against the adjacent part of the longer.

    That part has nearly the same wave value, so the test is the more powerful under long waves.
    """
    for j in range(1, len(bounds) - 1):
        position = bounds[j]
        width = min(position - bounds[j - 1], bounds[j + 1] - position, len(local_variances))
        start = max(bounds[j - 1], position - 3 * width)
        stop = min(bounds[j + 1], position + 3 * width)
        left_weight = weight_cumsum[position] - weight_cumsum[start]
        right_weight = weight_cumsum[stop] - weight_cumsum[position]
        right_mean = (value_cumsum[stop] - value_cumsum[position]) / right_weight
        left_mean = (value_cumsum[position] - value_cumsum[start]) / left_weight
        step = right_mean - left_mean
        # The table assumes weight sums of `width` and 3 × `width`.
        efficiency = min(4 / 3 / (width / left_weight + width / right_weight), 1.0)
        scores[j] = max(scores[j], efficiency * step**2 / local_variances[width - 1])


@jit_inline
def _remove_weakest_breakpoints(bounds: np.ndarray, scores: np.ndarray, threshold: float) -> int:
    """Remove the local minima of `scores` below `threshold`, in place; return the new count."""
    count, is_removed = 1, False
    for j in range(1, len(bounds) - 1):  # branch-free, since the outcomes are unpredictable
        is_local_minimum = scores[j] <= min(scores[j + 1], scores[j - 1])
        # A removal changes the next breakpoint's score, so that one waits for the next pass.
        is_removed = is_local_minimum & (scores[j] < threshold) & (not is_removed)
        bounds[count] = bounds[j]
        count += not is_removed
    bounds[count] = bounds[len(bounds) - 1]
    return count + 1


@jit
def _refine_breakpoints(
    bounds: np.ndarray,
    is_chromosome_bound: np.ndarray,
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
) -> np.ndarray:
    for j in range(1, len(bounds) - 1):
        start, position, stop = bounds[j - 1], bounds[j], bounds[j + 1]
        if is_chromosome_bound[position]:
            continue
        search_start = max(start + 1, position - REFINEMENT_RADIUS)
        search_stop = min(stop, position + REFINEMENT_RADIUS)
        max_sum_of_squares = -1.0
        for i in range(search_start, search_stop):
            left_sum = value_cumsum[i] - value_cumsum[start]
            right_sum = value_cumsum[stop] - value_cumsum[i]
            left_weight = weight_cumsum[i] - weight_cumsum[start]
            right_weight = weight_cumsum[stop] - weight_cumsum[i]
            sum_of_squares = left_sum**2 / left_weight + right_sum**2 / right_weight
            if sum_of_squares > max_sum_of_squares:
                max_sum_of_squares = sum_of_squares
                bounds[j] = i
    return bounds
