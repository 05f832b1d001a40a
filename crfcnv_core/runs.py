"""Runs of consecutive array elements, such as chromosomes and segments.

Run i covers `bounds[i]:bounds[i + 1]`. The bounds of chromosomes are called offsets.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike


def compute_offsets(lengths: ArrayLike) -> np.ndarray:
    """Return the (runs + 1,) bounds of consecutive runs with the given (runs,) `lengths`."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def find_run_bounds(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Find the runs of equal values.

    Args:
        values: (n,) values.
        offsets: Bounds that no run may cross, including 0 and n.

    Returns:
        (runs + 1,) bounds.
    """
    is_start = np.empty(len(values) + 1, bool)
    is_start[1:-1] = values[1:] != values[:-1]
    is_start[offsets] = True
    return is_start.nonzero()[0]


def subdivide_runs(bounds: np.ndarray, max_length: float) -> np.ndarray:
    """Cut each run into parts of equal length.

    Args:
        bounds: (runs + 1,) bounds.
        max_length: Greatest length of a part, before rounding to whole elements.

    Returns:
        (parts + 1,) bounds, which include `bounds`.
    """
    part_offsets = compute_offsets(np.ceil(np.diff(bounds) / max_length).astype(np.int64))
    return np.rint(np.interp(np.arange(part_offsets[-1] + 1), part_offsets, bounds)).astype(
        np.int64
    )


def isin_sorted(indices: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return `np.isin(indices, bounds)` at a twentieth of the cost.

    Args:
        indices: Integers no greater than `bounds[-1]`.
        bounds: Increasing integers.
    """
    return bounds[bounds.searchsorted(indices)] == indices


def compute_median(values: np.ndarray) -> float:
    """Return the median of (n > 0,) `values`. `np.median` costs ten times more on few values."""
    partitioned = values.copy()
    middle = len(values) // 2
    partitioned.partition(middle)
    lower_middle = partitioned[: (len(values) + 1) // 2].argmax()
    return (partitioned[middle] + partitioned[lower_middle]) / 2


def compute_run_medians(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the (runs,) medians of (n,) `values` within (runs + 1,) `bounds`."""
    medians = [compute_median(values[first:stop]) for first, stop in pairwise(bounds.tolist())]
    return np.array(medians, np.float64)
