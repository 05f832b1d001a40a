"""Downsampling of points and intervals that outnumber the pixels."""

from itertools import pairwise

import numpy as np

BUCKET_COUNT = 500  # about one bucket per two pixels of a full-width figure
POINTS_PER_BUCKET = 8  # the minimum, the maximum and six evenly spaced points; set by eye
MAX_POINT_COUNT = BUCKET_COUNT * POINTS_PER_BUCKET


def downsample_min_max(
    position: np.ndarray, values: np.ndarray, bucket_count: int = BUCKET_COUNT
) -> np.ndarray:
    """Select each bucket's minimum, its maximum and evenly spaced points.

    The scatter plot keeps its density and all of its extreme values.

    Args:
        position: (points,) sorted x coordinates.
        values: (points,) y coordinates.
        bucket_count: Number of equal-width buckets along `position`.

    Returns:
        Sorted indices of at most `bucket_count * POINTS_PER_BUCKET` points.
    """
    if len(values) <= bucket_count * POINTS_PER_BUCKET:
        return np.arange(len(values))
    edges = np.linspace(position[0], position[-1], bucket_count, endpoint=False)
    bucket_starts = np.searchsorted(position, edges.astype(position.dtype))
    bounds = np.unique(np.append(bucket_starts, len(values)))
    extremes = [
        (start + values[start:stop].argmin(), start + values[start:stop].argmax())
        for start, stop in pairwise(bounds.tolist())
    ]
    evenly_spaced = np.linspace(
        bounds[:-1], bounds[1:], POINTS_PER_BUCKET - 2, endpoint=False, dtype=np.int64
    )
    return np.union1d(extremes, evenly_spaced)


def deduplicate_intervals(
    left: np.ndarray, right: np.ndarray, appearance: np.ndarray, axis_span: float
) -> np.ndarray:
    """Select one of each set of intervals that paint the same pixels with the same appearance.

    Args:
        left: (intervals,) start coordinates.
        right: (intervals,) end coordinates.
        appearance: (intervals,) or (intervals, keys) numbers; equal rows look the same.
        axis_span: Visible width of the axis, in the unit of `left`.

    Returns:
        Sorted indices of the intervals to draw.
    """
    if len(left) <= BUCKET_COUNT:
        return np.arange(len(left))
    pixel_width = axis_span / (2 * BUCKET_COUNT)
    pixels = np.column_stack([left, right]) // pixel_width
    _, first_indices = np.unique(np.column_stack([pixels, appearance]), axis=0, return_index=True)
    return np.sort(first_indices)
