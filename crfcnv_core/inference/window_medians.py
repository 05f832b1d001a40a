"""Sliding-window medians along chromosomes."""

import numpy as np

from crfcnv_core.inference.jit import jit


@jit
def compute_window_medians(
    values: np.ndarray, offsets: np.ndarray, before: int, after: int
) -> np.ndarray:
    """Compute the median of probes i − before to i + after, truncated at the chromosome's ends.

    Args:
        values: (n,) value of each probe, without NaN.
        offsets: (chromosomes + 1,) index of each chromosome's first probe, then n.
        before: Number of preceding probes in the window.
        after: Number of following probes in the window.

    Returns:
        (n,) median of each probe's window.
    """
    medians = np.empty(len(values))
    window = np.empty(before + after + 1)  # both updates keep it sorted, without a branch
    for chromosome in range(len(offsets) - 1):
        start, stop = offsets[chromosome], offsets[chromosome + 1]
        size = 0
        for i in range(start - after, stop):
            if i - before > start:
                outgoing = values[i - before - 1]
                size -= 1
                for k in range(size):
                    window[k] = window[k] if window[k] < outgoing else window[k + 1]
            if i + after < stop:
                incoming = values[i + after]
                for k in range(size):
                    window[k], incoming = min(window[k], incoming), max(window[k], incoming)
                window[size] = incoming
                size += 1
            if i >= start:
                medians[i] = (window[(size - 1) // 2] + window[size // 2]) / 2
    return medians
