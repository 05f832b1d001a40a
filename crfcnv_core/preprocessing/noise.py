"""A robust estimate of a profile's white noise, from the differences of adjacent probes."""

from statistics import NormalDist

import numpy as np


def estimate_noise_sd(values: np.ndarray, trim: float = 0.025) -> float:
    """Estimate the noise SD from the trimmed variance of first differences.

    Adjacent probes nearly always share a copy number, so their difference has twice the noise
    variance. The estimate is scaled to be unbiased for Gaussian noise.

    Args:
        values: (n,) log2 ratios in genome order.
        trim: Fraction of the differences discarded from each tail, as breakpoints and outliers.
            The default is DNAcopy's.

    Returns:
        The standard deviation in the units of `values`, or 0 if no difference remains.
    """
    squared_differences = np.diff(values) ** 2
    retained_count = round((1 - 2 * trim) * len(squared_differences))
    if not retained_count:
        return 0.0
    squared_differences.partition(retained_count - 1)
    trimmed_variance = squared_differences[:retained_count].mean()
    cutoff_z = NormalDist().inv_cdf(1 - trim) if trim else 0.0
    truncated_normal_variance = 1 - 2 * cutoff_z * NormalDist().pdf(cutoff_z) / (1 - 2 * trim)
    return float(np.sqrt(trimmed_variance / (2 * truncated_normal_variance)))
