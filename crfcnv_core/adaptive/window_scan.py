"""Proposals for events of a few probes, none of which is an outlier on its own."""

import numpy as np

# Set by hand on the exon sets.
WINDOW_WIDTHS = (1, 2, 3, 4, 5, 7, 10)
MIN_WINDOW_Z = 4.0


def scan_windows(residual: np.ndarray, precision: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Find the windows whose mean lies furthest from zero, greedily and without overlap.

    Args:
        residual: (probes,) deviations from the means of the provisional segments.
        precision: (probes,) their inverse variances.
        bounds: (segments + 1,) bounds of those segments, which no window crosses.

    Returns:
        The starts and stops of the windows with a z-score above MIN_WINDOW_Z, in any order.
    """
    value_cumsum, precision_cumsum = (
        np.cumulative_sum(values, include_initial=True)
        for values in (residual * precision, precision)
    )
    windows: list[tuple[float, int, int]] = []
    for width in WINDOW_WIDTHS:
        value_sum = value_cumsum[width:] - value_cumsum[:-width]
        precision_sum = precision_cumsum[width:] - precision_cumsum[:-width]
        starts = np.flatnonzero(value_sum**2 > MIN_WINDOW_Z**2 * precision_sum)
        starts = starts[bounds[bounds.searchsorted(starts, "right")] >= starts + width]
        scores = value_sum[starts] ** 2 / precision_sum[starts]
        windows += zip(scores.tolist(), starts.tolist(), (starts + width).tolist(), strict=True)
    is_taken = np.zeros(len(residual), bool)
    limits: list[int] = []
    for _, start, stop in sorted(windows, reverse=True):
        if not is_taken[start:stop].any():
            is_taken[start:stop] = True
            limits += start, stop
    return np.array(limits, np.int64)
