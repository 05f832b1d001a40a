"""The distribution of the residuals about the segment means: median, tails and scale per state."""

import numpy as np

from crfcnv_core.calibration.initial_segmentation import InitialSegmentation
from crfcnv_core.calibration.probe_weights import MISSING_PROBE_WEIGHT
from crfcnv_core.calibration.winsorisation import MIN_LOG2
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.runs import compute_median
from crfcnv_core.states import NEUTRAL

# Tuned constants: set by hand on simulated samples, unless a comment gives another source.

# A larger profile is subsampled to at most this many residuals.
MAX_RESIDUAL_COUNT = 20_000
# With no more residuals than this, the median offset is 0.
MIN_RESIDUAL_COUNT = 200
# Candidate degrees of freedom of Student's t; odd, as the IMM filter requires.
DEGREES_OF_FREEDOM_GRID = np.array([3, 5, 7, 11, 17, 41])
# Candidate scales, relative to the total noise SD.
SCALE_GRID = np.geomspace(0.5, 2, 41)
# The fit uses a histogram of |z| with this many bins...
HISTOGRAM_BIN_COUNT = 64
# ...up to this value. The last bin also holds all larger values.
HISTOGRAM_MAX_Z = 8.0
# Pseudocounts in that histogram follow a Student's t with these degrees of freedom...
PRIOR_DEGREES_OF_FREEDOM = 5.0
# ...and have this height at zero.
HISTOGRAM_PSEUDOCOUNT = 4
# Cap on |z| in the mean absolute residual.
MAX_ABSOLUTE_Z = 3
# Pseudo-observations in the mean absolute residual of the sample...
SAMPLE_PSEUDOCOUNT = 40
# ...and in that of each state.
STATE_PSEUDOCOUNT = 100
# Increase in log2(noise SD) per log2 unit of loss. Measured on real array and read-depth files.
LOSS_NOISE_SLOPE = 0.45
# That increase stops at this state mean.
LOSS_NOISE_MIN_LOG2 = -2
# Relative SD of a state mean that no probe supports...
UNSUPPORTED_MEAN_RELATIVE_SD = 0.2
# ...and the number of probes that halves its variance.
SUPPORTING_PROBE_COUNT = 4

# Mean absolute value of a standard normal variate, √(2 / π), rounded.
NORMAL_MEAN_ABSOLUTE_Z = 0.8


def compute_loss_noise_scale(level: np.ndarray) -> np.ndarray:
    """Return the expected noise SD at each centred log2 `level`, relative to that of two copies."""
    return 2 ** (-LOSS_NOISE_SLOPE * level.clip(LOSS_NOISE_MIN_LOG2, 0))


def _compute_student_t_log_density(
    z: np.ndarray, degrees_of_freedom: float | np.ndarray
) -> np.ndarray:
    """Return the log density, up to a constant."""
    return -(degrees_of_freedom + 1) / 2 * np.log1p(z**2 / degrees_of_freedom)


BIN_CENTRES = (np.arange(HISTOGRAM_BIN_COUNT) + 0.5) * HISTOGRAM_MAX_Z / HISTOGRAM_BIN_COUNT
PRIOR_HISTOGRAM = HISTOGRAM_PSEUDOCOUNT * np.exp(
    _compute_student_t_log_density(BIN_CENTRES, PRIOR_DEGREES_OF_FREEDOM)
)
# (degrees of freedom, scales, bins)
BIN_LOG_PROBABILITIES = _compute_student_t_log_density(
    BIN_CENTRES / SCALE_GRID[:, None], DEGREES_OF_FREEDOM_GRID[:, None, None]
)
BIN_LOG_PROBABILITIES -= np.log(np.exp(BIN_LOG_PROBABILITIES).sum(axis=2, keepdims=True))


class Residuals:
    """The residuals of evenly subsampled probes, without missing or zero-coverage ones.

    Args:
        log2: (probes,) log2 ratios.
        weight: (probes,) precision weights.
        segments: Segmentation of `log2`.

    Attributes:
        median_offset: Median residual. Calibration uses means while the output reports medians,
            and skewed noise makes them differ by this much.
        total_sd: SD of white noise and waves together.
        segment_index: (residuals,) segment of each residual.
        absolute_z: (residuals,) absolute weighted residuals, in units of `total_sd`.
    """

    def __init__(self, log2: np.ndarray, weight: np.ndarray, segments: InitialSegmentation) -> None:
        probes = np.arange(0, len(log2), 1 + len(log2) // MAX_RESIDUAL_COUNT)
        log2, weight = log2[probes], weight[probes]
        probes_per_segment = np.diff(probes.searchsorted(segments.bounds))
        segment_index = np.arange(len(segments.mean)).repeat(probes_per_segment)
        segment_mean = segments.mean[segment_index]
        residuals = log2 - segment_mean
        is_observed = (log2 > ZERO_COVERAGE_LOG2) & (weight > 10 * MISSING_PROBE_WEIGHT)

        # The floor of MIN_LOG2 biases the means of segments near it.
        unbiased_residuals = residuals[is_observed & (segment_mean > MIN_LOG2 + 1)]
        self.median_offset = 0.0
        if len(unbiased_residuals) > MIN_RESIDUAL_COUNT:
            self.median_offset = float(np.clip(compute_median(unbiased_residuals), -1, 1))
        self.total_sd = segments.noise.total_sd
        self.segment_index = segment_index[is_observed]
        self.absolute_z = abs(residuals * np.sqrt(weight))[is_observed] / self.total_sd

    def fit_student_t(self, copy_number: np.ndarray, means: np.ndarray) -> tuple[int, np.ndarray]:
        """Fit a Student's t with one scale per state, by grid search.

        Args:
            copy_number: (segments,) state of each segment.
            means: (states,) state means, relative to the centre.

        Returns:
            The degrees of freedom, and the scales relative to the noise SD, (states,).
        """
        state = copy_number[self.segment_index]
        state_counts = np.bincount(state, minlength=len(means))
        relative_scales = self._estimate_relative_scales(state, state_counts, means)
        degrees_of_freedom, scale = _search_student_t_grid(self.absolute_z / relative_scales[state])
        # A state narrower than the neutral one would win wherever the noise is peaked.
        relative_scales = relative_scales.clip(min=relative_scales[NEUTRAL])
        support = np.sqrt(1 + state_counts / SUPPORTING_PROBE_COUNT)
        mean_error = UNSUPPORTED_MEAN_RELATIVE_SD * means / support
        return degrees_of_freedom, np.hypot(scale * relative_scales, mean_error / self.total_sd)

    def _estimate_relative_scales(
        self, state: np.ndarray, state_counts: np.ndarray, means: np.ndarray
    ) -> np.ndarray:
        """Return each state's mean |z| relative to the sample's, shrunk towards its prior."""
        absolute_z = self.absolute_z.clip(max=MAX_ABSOLUTE_Z)
        sample_sum = absolute_z.sum() + SAMPLE_PSEUDOCOUNT * NORMAL_MEAN_ABSOLUTE_Z
        sample_mean = sample_sum / (len(absolute_z) + SAMPLE_PSEUDOCOUNT)
        state_sums = np.bincount(state, absolute_z, len(means)) / sample_mean
        prior_scales = compute_loss_noise_scale(means)
        return (state_sums + STATE_PSEUDOCOUNT * prior_scales) / (state_counts + STATE_PSEUDOCOUNT)


def _search_student_t_grid(absolute_z: np.ndarray) -> tuple[int, float]:
    """Return the degrees of freedom and scale that best fit the histogram of `absolute_z`."""
    bin_position = absolute_z * HISTOGRAM_BIN_COUNT / HISTOGRAM_MAX_Z
    bin_index = bin_position.clip(max=HISTOGRAM_BIN_COUNT - 1).astype(np.intp)
    histogram = np.bincount(bin_index, minlength=HISTOGRAM_BIN_COUNT) + PRIOR_HISTOGRAM
    log_likelihood = BIN_LOG_PROBABILITIES @ histogram
    row, column = np.unravel_index(log_likelihood.argmax(), log_likelihood.shape)
    return int(DEGREES_OF_FREEDOM_GRID[row]), float(SCALE_GRID[column])
