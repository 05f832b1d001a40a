"""A sample's noise: white noise plus genomic waves, modelled as an Ornstein-Uhlenbeck process.

The model is fitted to the variance of window contrasts (Haar wavelet coefficients) at each width.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.inference.jit import ensure_contiguous, jit

# Tuned constants: set by hand on simulated samples, unless a comment gives another source.

# Floor of the white-noise SD, which keeps z-scores finite on noise-free input.
MIN_NOISE_SD = 0.02
# SD between segments of one copy number that does not decrease with their length.
MIN_SEGMENT_SD = 0.012
# The z-score at which an event roughly offsets the cost of its two transitions.
DETECTION_Z = 6.0
# A probe or window with a lower total weight is excluded from noise estimation.
MIN_INFORMATIVE_WEIGHT = 0.02
# Event lengths on which the detection limit is searched.
EVENT_LENGTH_GRID = np.unique(np.geomspace(1, 10_000, 100).round())
# Window widths of the contrasts.
WINDOW_WIDTHS = 2 ** np.arange(12)
# A width is used if the profile has this many disjoint windows...
MIN_WINDOWS_PER_PROFILE = 30
# ...and its longest chromosome has this many.
MIN_WINDOWS_PER_CHROMOSOME = 3
# With fewer usable widths, the noise is assumed to be white.
MIN_WIDTH_COUNT = 3
# Contrasts sampled at each width, which bounds the cost on dense profiles.
MAX_CONTRAST_COUNT = 2000
# Grid of wave SDs, relative to the white-noise SD: (amplitudes, 1, 1).
WAVE_AMPLITUDE_GRID = np.append(0, np.geomspace(0.04, 3, 28))[:, None, None]
# Grid of correlation lengths: (lengths, 1).
CORRELATION_LENGTH_GRID = 2.0 ** np.arange(12)[:, None]
# The chi-square by which a model with waves must improve on white noise.
WAVE_PENALTY = 8.0
# Further chi-square per unit of amplitude: the contrasts barely constrain long, large waves.
WAVE_AMPLITUDE_PENALTY = 4
# SD of the model error in the log variance at one width.
LOG_VARIANCE_MODEL_SD = 0.05

# Mean of the smallest 90% of squared standard normal variates (exact to three digits).
TRIMMED_CHI_SQUARE_MEAN = 0.623


class NoiseModel(NamedTuple):
    """White noise plus exponentially autocorrelated waves.

    Attributes:
        sd: SD of the white noise at a probe of weight 1.
        wave_sd: Stationary SD of the waves.
        correlation_length: Lag, in probes, at which the waves' autocorrelation is 1/e.
    """

    sd: float
    wave_sd: float = 0.0
    correlation_length: float = 1.0

    @property
    def total_sd(self) -> float:
        """The SD of white noise and waves together."""
        return float(np.hypot(self.sd, self.wave_sd))

    def compute_white_variance(self, probe_count: np.ndarray) -> np.ndarray:
        """Return the variance that white noise adds to the mean of `probe_count` (...) probes."""
        heavy_tail_factor = 1 + 3 / (probe_count + 2)  # outliers dominate a mean of few probes
        return self.sd**2 / probe_count * heavy_tail_factor

    def compute_wave_variance(self, probe_count: np.ndarray) -> np.ndarray:
        """Return the variance that waves add to the mean of `probe_count` (...) probes."""
        return self.wave_sd**2 * compute_mean_variance_ratio(probe_count / self.correlation_length)

    def compute_mean_variance(self, probe_count: np.ndarray) -> np.ndarray:
        """Return the variance of the mean of `probe_count` (...) consecutive probes."""
        variance = self.compute_white_variance(probe_count) + MIN_SEGMENT_SD**2
        return variance + self.compute_wave_variance(probe_count) if self.wave_sd else variance

    def regress_on_flanks(
        self, probe_count: np.ndarray, flank_probes: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict the wave in a window from the mean residual of its two flanks (kriging).

        Args:
            probe_count: (...) lengths of the windows.
            flank_probes: Length of each flank.

        Returns:
            The (...) regression coefficients, and the variances that they explain.
        """
        window, flank = (count / self.correlation_length for count in (probe_count, flank_probes))
        window_decay, flank_decay = -np.expm1(-window) / window, -np.expm1(-flank) / flank
        covariance = self.wave_sd**2 * window_decay * flank_decay
        between_flanks = self.wave_sd**2 * flank_decay**2 * np.exp(-window)
        flank_variance = (self.compute_mean_variance(np.array(flank_probes)) + between_flanks) / 2
        return covariance / flank_variance, covariance**2 / flank_variance

    def compute_step_variance(self, probe_count: np.ndarray) -> np.ndarray:
        """Return the variance that waves add to the difference of two adjacent window means.

        Args:
            probe_count: Length of each of the two windows; any shape.
        """
        ratio = _compute_contrast_variance_ratio(probe_count / self.correlation_length)
        return 4 * self.wave_sd**2 * ratio

    def compute_min_detectable_length(self, step: float) -> int:
        """Return the probe count at which an event of log2 amplitude `step` reaches DETECTION_Z."""
        white_variance = NoiseModel(self.sd).compute_mean_variance(EVENT_LENGTH_GRID)
        variance = white_variance + self.compute_step_variance(EVENT_LENGTH_GRID) / 2
        is_detectable = variance < (step / DETECTION_Z) ** 2
        is_detectable[-1] = True
        return int(EVENT_LENGTH_GRID[is_detectable.argmax()])

    @property
    def variance_inflation(self) -> float:
        """The factor by which the waves inflate the variance of the mean of a long window."""
        return 1 + 2 * self.correlation_length * (self.wave_sd / self.sd) ** 2


def compute_mean_variance_ratio(scaled_length: np.ndarray) -> np.ndarray:
    """Return Var(window mean) / Var(one probe) for an Ornstein-Uhlenbeck process.

    Args:
        scaled_length: Window length s in correlation lengths; positive, of any shape.

    Returns:
        2 (s - 1 + exp(-s)) / s².
    """
    return 2 * (scaled_length + np.expm1(-scaled_length)) / scaled_length**2


def _compute_contrast_variance_ratio(scaled_length: np.ndarray) -> np.ndarray:
    """Return Var(half the difference of two adjacent window means) / Var(one probe)."""
    window_ratio = compute_mean_variance_ratio(scaled_length)
    return window_ratio - compute_mean_variance_ratio(2 * scaled_length)


class WindowContrasts:
    """Standardised differences between the means of adjacent windows of 1, 2, 4... probes.

    Args:
        value_cumsum: (probes + 1,) cumulative sum of weight × value, from 0.
        weight_cumsum: (probes + 1,) cumulative sum of the weights, from 0.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
    """

    def __init__(
        self, value_cumsum: np.ndarray, weight_cumsum: np.ndarray, offsets: np.ndarray
    ) -> None:
        self.value_cumsum = value_cumsum
        self.weight_cumsum = weight_cumsum
        self.probe_count = offsets[-1]
        fits_profile = self.probe_count >= WINDOW_WIDTHS * MIN_WINDOWS_PER_PROFILE
        fits_chromosome = np.diff(offsets).max() >= WINDOW_WIDTHS * MIN_WINDOWS_PER_CHROMOSOME
        self.widths = WINDOW_WIDTHS[fits_profile & fits_chromosome]
        self.contrast_count = min(MAX_CONTRAST_COUNT, self.probe_count // 2 + 1)

    def compute_squares(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Square the contrasts of the residuals about the segment means.

        Args:
            bounds: (segments + 1,) first probe of each segment, then the probe count.

        Returns:
            The squares, (widths, contrast_count), whose expectation under white noise is its
            variance; and the number of valid squares in each row, (widths,). The others are 0.
        """
        squares = np.zeros((len(self.widths), self.contrast_count))
        valid_counts = np.zeros(len(self.widths), int)
        segment_means = np.diff(self.value_cumsum[bounds]) / np.diff(self.weight_cumsum[bounds])
        _fill_squared_contrasts(
            self.value_cumsum,
            self.weight_cumsum,
            ensure_contiguous(bounds, np.int64),
            segment_means,
            self.widths,
            squares,
            valid_counts,
        )
        return squares, valid_counts

    def compute_likelihood_ratio(self, bounds: np.ndarray, sd: float) -> float:
        """Return twice the log-likelihood ratio of one variance per width against white noise.

        Args:
            bounds: (segments + 1,) bounds of the segments whose means are subtracted.
            sd: SD of the white noise.
        """
        squares, valid_counts = self.compute_squares(bounds)
        variance = squares.sum(axis=1) / np.maximum(valid_counts, 1)
        ratio = np.maximum(variance / sd**2, 1)
        independent_counts = self.probe_count / (2 * self.widths)
        return independent_counts @ (ratio - 1 - np.log(ratio))

    def fit_noise_model(self, bounds: np.ndarray, initial_sd: float) -> NoiseModel:
        """Fit the log variance at each width by weighted least squares over a grid of waves.

        Args:
            bounds: (segments + 1,) bounds of the segments whose means are subtracted.
            initial_sd: Rough white-noise SD. The fitted SD is at least half of it.

        Returns:
            The best model, or white noise of `initial_sd` below MIN_WIDTH_COUNT widths.
        """
        widths = self.widths
        if len(widths) < MIN_WIDTH_COUNT:
            return NoiseModel(initial_sd)
        independent_counts = np.minimum(self.probe_count / widths, self.contrast_count)
        precision = 1 / (3 / independent_counts + LOG_VARIANCE_MODEL_SD**2)

        # The white-noise variance that each grid point implies: (amplitudes, lengths, widths).
        scaled_widths = widths / CORRELATION_LENGTH_GRID[: len(widths) + 2]
        wave_ratio = _compute_contrast_variance_ratio(scaled_widths)
        log_inflation = np.log1p(WAVE_AMPLITUDE_GRID**2 * 2 * widths * wave_ratio)
        implied_log_variance = self._estimate_log_variances(bounds) - log_inflation
        white_log_variance = implied_log_variance @ precision / precision.sum()
        chi_square = (implied_log_variance - white_log_variance[..., None]) ** 2 @ precision
        chi_square[1:] += WAVE_PENALTY + WAVE_AMPLITUDE_PENALTY * WAVE_AMPLITUDE_GRID[1:, 0]

        amplitude_index, length_index = np.unravel_index(chi_square.argmin(), chi_square.shape)
        fitted_sd = float(np.exp(white_log_variance[amplitude_index, length_index] / 2))
        sd = max(fitted_sd, initial_sd / 2, MIN_NOISE_SD)
        wave_sd = sd * WAVE_AMPLITUDE_GRID[amplitude_index].item()
        return NoiseModel(sd, wave_sd, CORRELATION_LENGTH_GRID[length_index].item())

    def _estimate_log_variances(self, bounds: np.ndarray) -> np.ndarray:
        """Return the log variance at each width, with the largest 10% of squares trimmed."""
        squares, valid_counts = self.compute_squares(bounds)
        squares.sort()
        trim_counts = valid_counts // 10
        trimmed_sums = [
            row[: self.contrast_count - trim_count].sum()
            for row, trim_count in zip(squares, trim_counts, strict=True)
        ]
        trimmed_means = trimmed_sums / np.maximum(valid_counts - trim_counts, 1)
        return np.log(trimmed_means / TRIMMED_CHI_SQUARE_MEAN + 1e-6)


@jit
def _fill_squared_contrasts(
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
    bounds: np.ndarray,
    segment_means: np.ndarray,
    widths: np.ndarray,
    squares: np.ndarray,
    valid_counts: np.ndarray,
) -> None:
    """Fill `squares` and `valid_counts` from evenly spaced pairs of windows."""

    def compute_residual_cumsum(probe: int, segment: int) -> tuple[float, int]:
        """Return the residuals' sum before `probe`, and its segment, searching from `segment`."""
        while bounds[segment + 1] < probe:
            segment += 1
        start = bounds[segment]
        value_sum = value_cumsum[probe] - value_cumsum[start]
        fitted_sum = segment_means[segment] * (weight_cumsum[probe] - weight_cumsum[start])
        return value_sum - fitted_sum, segment

    for row in range(len(widths)):
        width = widths[row]
        left_segment = middle_segment = right_segment = count = 0
        spacing = (len(value_cumsum) - 1 - 2 * width) / (squares.shape[1] - 1)
        for pair in range(squares.shape[1]):
            middle = width + int(pair * spacing + 1e-6)
            left_weight = weight_cumsum[middle] - weight_cumsum[middle - width]
            right_weight = weight_cumsum[middle + width] - weight_cumsum[middle]
            if min(left_weight, right_weight) > MIN_INFORMATIVE_WEIGHT:
                left_cumsum, left_segment = compute_residual_cumsum(middle - width, left_segment)
                middle_cumsum, middle_segment = compute_residual_cumsum(middle, middle_segment)
                right_cumsum, right_segment = compute_residual_cumsum(middle + width, right_segment)
                # The difference of the two means, times both weights.
                right_term = (right_cumsum - middle_cumsum) * left_weight
                left_term = (middle_cumsum - left_cumsum) * right_weight
                contrast = right_term - left_term
                square = contrast * contrast
                normaliser = left_weight * right_weight * (left_weight + right_weight)
                squares[row, count] = square / normaliser
                count += 1
        valid_counts[row] = count
