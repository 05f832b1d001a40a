"""The noise variance of each probe, from its read count and from other samples.

variance = (overdispersion + sampling noise / reads) × the probe's variance factor
"""

from dataclasses import replace

import numpy as np

from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile

# With fewer samples, their spread does not show whether a single probe is reliable. Set by hand.
MIN_VARIANCE_SAMPLES = 5
# Fractions of the variance that may be sampling noise, at the median read count.
SAMPLING_FRACTIONS = np.array([0, 0.01, 0.03, 0.06, 0.12, 0.25, 0.4, 0.6, 0.8, 1])
# That fraction is fitted on at most this many probes, and is 0 with fewer than the minimum.
FIT_PROBE_RANGE = (30, 4000)
# Offsets of the neighbours whose median stands for a probe's level before it has been called.
NEIGHBOUR_OFFSETS = np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5])
# Cap on a squared z-score, so that one carrier of a variant does not make its probes unreliable.
MAX_SQUARED_Z = 9.0
# Floor of the variance, which keeps precisions finite on noise-free input. In log2².
MIN_VARIANCE = 1e-6


def is_read_count(depth: np.ndarray) -> bool:
    """Return whether the (n,) `depth` holds read counts: whole numbers, with any under 1."""
    return not ((depth > np.floor(depth)) & (depth > 1)).any()


def declare_known_variance(profile: Profile) -> Profile:
    """Set `has_known_variance` if `profile` has read counts, or weights from a panel of normals.

    A panel's weights are lowered wherever the sample's own depth implies a greater variance.
    """
    if profile.weight is None:
        has_counts = profile.depth is not None and is_read_count(profile.depth)
        return replace(profile, has_known_variance=has_counts)
    weight = profile.weight
    if profile.depth is not None:
        weight = np.minimum(weight, 1 / estimate_variance(replace(profile, weight=None)))
    return replace(profile, weight=weight, has_known_variance=True)


def estimate_variance(profile: Profile, residual: np.ndarray | None = None) -> np.ndarray:
    """Estimate the variance of each probe from the weights, or else from the depth.

    Args:
        profile: A sample of n probes whose neutral level is near 0, if it has a depth.
        residual: (n,) residuals that set the scale, with NaN for missing; None for any scale.

    Returns:
        (n,) positive variances; all equal if `profile` has neither column.
    """
    variance = _compute_relative_variance(profile)
    return variance if residual is None else scale_variance(variance, residual)


def _compute_relative_variance(profile: Profile) -> np.ndarray:
    if profile.weight is not None:
        return 1 / profile.weight
    if profile.depth is None:
        return np.ones(len(profile))
    # A bin with no reads has an unknown expected depth, and is left to `impute_dropouts`.
    has_reads = (profile.depth > 0) & (profile.log2 > ZERO_COVERAGE_LOG2)
    min_probes, max_probes = FIT_PROBE_RANGE
    if has_reads.sum() < min_probes:
        return np.ones(len(profile))
    log2, reads = profile.log2[has_reads], profile.depth[has_reads]
    if not is_read_count(reads):
        reads = reads * (profile.end - profile.start)[has_reads]

    probes = np.arange(0, len(log2), 1 + len(log2) // max_probes)
    neighbours = log2.take(probes[:, None] + NEIGHBOUR_OFFSETS, mode="wrap")
    residual = log2[probes] - np.median(neighbours, axis=1)
    median_reads = np.median(reads[probes] / 2**residual)
    fraction = _fit_sampling_fraction(residual, reads[probes] / median_reads)
    variance = np.ones(len(profile))
    variance[has_reads] += fraction * (median_reads / _compute_effective_reads(log2, reads) - 1)
    return variance


def _compute_effective_reads(log2: np.ndarray, reads: np.ndarray) -> np.ndarray:
    """Return the count at which `log2` has the z-score of the cube root of `reads`.

    The logarithm of a Poisson count has a long left tail, and its cube root is nearly Gaussian.
    The result lies between the observed count and the expected one, `reads / 2**log2`.
    """
    exponent = log2 * (np.log(2) / 3) + 1e-9  # avoids 0 / 0
    return reads * np.exp(-3 * exponent) * (np.expm1(exponent) / exponent) ** 2


def _fit_sampling_fraction(residual: np.ndarray, relative_reads: np.ndarray) -> float:
    """Choose among SAMPLING_FRACTIONS by a Laplace likelihood, which tolerates outliers."""

    def compute_z(shift: float) -> np.ndarray:
        reads = _compute_effective_reads(residual + shift, relative_reads * 2**shift)
        return (residual + shift) / np.sqrt(1 + np.outer(SAMPLING_FRACTIONS, 1 / reads - 1))

    step = 1e-3
    z = compute_z(0)
    log_jacobian = np.log(abs(compute_z(step) - z) / step + 1e-30).mean(axis=1)
    return SAMPLING_FRACTIONS[np.argmax(log_jacobian - np.log(abs(z).mean(axis=1) + 1e-30))]


def scale_variance(relative_variance: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Scale (n,) `relative_variance` to fit the (n,) `residual`, in which NaN is missing."""
    squares = residual**2 / relative_variance
    squares = squares[~np.isnan(squares)]
    if not len(squares):
        return relative_variance
    scale = np.sqrt(squares).mean() ** 2 * np.pi / 2  # unbiased for Gaussian noise
    scale = np.minimum(squares, MAX_SQUARED_Z * scale).mean()
    return np.maximum(scale * relative_variance, MIN_VARIANCE)


class VarianceFactors:
    """How much noisier each probe is than the samples' own variances imply.

    A probe's mean squared z-score is shrunk towards 1 by empirical Bayes, so that all factors are 1
    if the probes do not differ.

    Args:
        probe_count: Number of probes.
    """

    def __init__(self, probe_count: int) -> None:
        self.counts, self.sums, self.square_sums = np.zeros((3, probe_count))

    def add_sample(self, z: np.ndarray) -> None:
        """Add one sample's (probes,) z-scores, in which NaN is missing."""
        excess = _compute_excess_variance(z)
        self.counts += ~np.isnan(z)
        self.sums += excess
        self.square_sums += excess**2

    def estimate_factors(self, excluded_z: np.ndarray | None = None) -> np.ndarray:
        """Return the (probes,) factors, without one added sample if `excluded_z` is its z."""
        pair_count = float(self.counts @ (self.counts - 1))
        between_probes = (self.sums @ self.sums - self.square_sums.sum()) / max(pair_count, 1)
        if between_probes <= 0:
            return np.ones(len(self.counts))
        within_probes = self.square_sums.sum() / self.counts.sum() - between_probes
        counts, sums = self.counts, self.sums
        if excluded_z is not None:
            counts = counts - ~np.isnan(excluded_z)
            sums = sums - _compute_excess_variance(excluded_z)
        return 1 + sums / (counts + max(float(within_probes / between_probes), 1))


def _compute_excess_variance(z: np.ndarray) -> np.ndarray:
    """Return the capped z² − 1, or 0 where `z` is NaN."""
    return np.nan_to_num(np.minimum(z**2, MAX_SQUARED_Z) - 1)
