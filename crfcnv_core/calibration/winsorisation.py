"""Outlier-resistant cumulative sums, from which any window mean follows in constant time."""

import numpy as np

from crfcnv_core.inference.jit import jit, jit_inline

# Tuned constants: set by hand on simulated samples.

# Floor of a log2 ratio: lower values are no further evidence of a loss.
MIN_LOG2 = -3.5
# Largest deviation of a value from the running median of five, in SDs.
WINSORISE_SD = 2.5


def compute_winsorised_cumsums(
    values: np.ndarray, weight: np.ndarray, sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """Accumulate values that are winsorised about a running median of five.

    Args:
        values: (probes,) log2 ratios.
        weight: (probes,) precision weights, 1 on average.
        sd: White-noise SD at a probe of weight 1.

    Returns:
        The cumulative sums of weight × value and of the weights, each (probes + 1,), from 0.
    """
    # Allocated outside the kernel, because NumPy requests huge pages, which fill faster.
    value_cumsum, weight_cumsum = np.zeros((2, len(values) + 1))
    _fill_winsorised_cumsums(values, weight, WINSORISE_SD * sd, value_cumsum, weight_cumsum)
    return value_cumsum, weight_cumsum


@jit
def _fill_winsorised_cumsums(
    values: np.ndarray,
    weight: np.ndarray,
    clip_limit: float,
    value_cumsum: np.ndarray,
    weight_cumsum: np.ndarray,
) -> None:
    probe_count = len(values)
    medians = value_cumsum[1:]  # scratch space: each median is read before its sum overwrites it
    _fill_running_medians(values, medians)
    value_sum = weight_sum = 0.0
    for i in range(probe_count):
        value = values[i]
        deviation = value - medians[i]
        if probe_count > 4 and deviation * deviation * weight[i] > clip_limit * clip_limit:
            value = medians[i] + np.copysign(clip_limit / np.sqrt(weight[i]), deviation)
        value_sum += weight[i] * max(value, MIN_LOG2)
        weight_sum += weight[i]
        value_cumsum[i + 1] = value_sum
        weight_cumsum[i + 1] = weight_sum


@jit_inline
def _fill_running_medians(values: np.ndarray, medians: np.ndarray) -> None:
    """Compute medians of five with a selection network; the ends repeat the nearest one."""
    probe_count = len(values)
    for i in range(probe_count - 4):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        # The middle two of these four, in either order.
        low = max(min(a, b), min(c, d))
        high = min(max(a, b), max(c, d))
        medians[i + 2] = max(min(low, high), min(max(low, high), values[i + 4]))
    for i in range(min(probe_count, 2)):
        medians[i] = medians[min(2, probe_count - 1)]
        medians[probe_count - 1 - i] = medians[max(probe_count - 3, 0)]
