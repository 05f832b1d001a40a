"""Outlier smoothing, as in DNAcopy's `smooth.CNA`.

Without it, a single outlier can be the maximal arc, fail the test and hide a real change.
"""

import numpy as np

from crfcnv_core.inference.jit import jit

# Neighbours on each side of a probe: DNAcopy's `smooth.region`.
WINDOW_RADIUS = 10
# An outlier lies more than this many noise SDs beyond all of them: DNAcopy's `outlier.SD.scale`.
OUTLIER_SD = 4
# It is moved to this many noise SDs from their median: DNAcopy's `smooth.SD.scale`.
SMOOTHED_SD = 2


@jit
def smooth_outliers(values: np.ndarray, offsets: np.ndarray, noise_sd: float) -> np.ndarray:
    """Shrink each isolated outlier towards the median of its window.

    Args:
        values: (probes,) log2 ratios.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        noise_sd: Standard deviation of the noise, in log2.

    Returns:
        (probes,) smoothed copy of `values`.
    """
    smoothed = values.copy()
    buffer = np.empty(2 * WINDOW_RADIUS + 1)
    threshold = OUTLIER_SD * noise_sd
    for chromosome_index in range(len(offsets) - 1):
        start, end = offsets[chromosome_index], offsets[chromosome_index + 1]
        for i in range(start, end):
            neighbour = values[i - 1 if i > start else min(i + 1, end - 1)]
            if abs(values[i] - neighbour) <= threshold:
                continue
            sign = 1.0 if values[i] > neighbour else -1.0
            window = values[max(i - WINDOW_RADIUS, start) : min(i + WINDOW_RADIUS + 1, end)]
            support_count = 0
            for value in window:
                support_count += sign * (values[i] - value) <= threshold
            if support_count <= 1:  # only the probe itself
                smoothed[i] = _compute_median(window, buffer) + sign * SMOOTHED_SD * noise_sd
    return smoothed


@jit
def _compute_median(window: np.ndarray, buffer: np.ndarray) -> float:
    """Insertion-sort into `buffer`, because `np.median` is slow to compile."""
    for index, value in enumerate(window):
        while index and buffer[index - 1] > value:
            buffer[index] = buffer[index - 1]
            index -= 1
        buffer[index] = value
    return (buffer[(len(window) - 1) // 2] + buffer[len(window) // 2]) / 2
