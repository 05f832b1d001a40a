"""DNAcopy's two rules for removing breakpoints: `sdundo` and `prune`."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from crfcnv_core.inference.jit import jit
from crfcnv_core.runs import compute_run_medians

# Relative allowance for rounding error, so that keeping every breakpoint always satisfies `prune`.
ROUNDING_TOLERANCE = 1e-12


def undo_breakpoints(
    undo_rule: Callable[[np.ndarray, np.ndarray, float], np.ndarray],
    values: np.ndarray,
    bounds: np.ndarray,
    offsets: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """Apply a rule to each chromosome that has a breakpoint.

    Args:
        undo_rule: `apply_sdundo` or `apply_prune`.
        values: (probes,) log2 ratios.
        bounds: (segments + 1,) first probe of each segment, then the probe count.
        offsets: (chromosomes + 1,) the same for chromosomes.
        threshold: The rule's third argument.

    Returns:
        The remaining bounds.
    """
    segment_offsets = np.searchsorted(bounds, offsets).tolist()
    chromosome_bounds = [
        undo_rule(values, bounds[first : stop + 1], threshold)
        for first, stop in pairwise(segment_offsets)
        if stop > first + 1
    ]
    return np.unique(np.concatenate([offsets, *chromosome_bounds]))


def apply_sdundo(values: np.ndarray, bounds: np.ndarray, min_step: float) -> np.ndarray:
    """Repeatedly remove the smallest step between segment medians while it is below `min_step`.

    Args:
        values: (probes,) log2 ratios.
        bounds: One chromosome's segment bounds, as indices into `values`.
        min_step: Smallest step to keep, in log2.

    Returns:
        The remaining bounds.
    """
    medians = compute_run_medians(values, bounds)
    while len(medians) > 1:
        steps = np.abs(np.diff(medians))
        smallest_step = steps.min()
        if smallest_step >= min_step:
            break
        kept = np.flatnonzero(np.concatenate([[True], steps > smallest_step, [True]]))
        bounds, medians = bounds[kept], medians[kept[:-1]]
        for merged in np.flatnonzero(np.diff(kept) > 1):
            medians[merged] = compute_run_medians(values, bounds[merged : merged + 2])[0]
    return bounds


def apply_prune(values: np.ndarray, bounds: np.ndarray, max_increase: float) -> np.ndarray:
    """Keep the smallest sufficient subset of breakpoints, by segment-neighbourhood search.

    Args:
        values: (probes,) log2 ratios.
        bounds: One chromosome's segment bounds, as indices into `values`; at least three.
        max_increase: Largest relative increase of the residual sum of squares.

    Returns:
        The bounds of the best subset of that size, which has at least one breakpoint.
    """
    chromosome_values = values[bounds[0] : bounds[-1]]
    centred = chromosome_values - chromosome_values.mean()
    positions = bounds - bounds[0]
    cumulative_sum = np.append(0, np.cumsum(centred))[positions]
    total_squares = np.square(centred).sum()
    residual_squares = total_squares - (np.diff(cumulative_sum) ** 2 / np.diff(positions)).sum()
    required = total_squares * (1 - ROUNDING_TOLERANCE) - (1 + max_increase) * residual_squares

    # explained[j] is the largest sum of squares that the breakpoints so far explain before bound j.
    explained = cumulative_sum**2 / np.maximum(positions, 1)
    backpointers: list[np.ndarray] = []
    while not backpointers or explained[-1] < required:
        breakpoint_count = len(backpointers) + 1
        explained, previous = _add_breakpoint(
            explained, cumulative_sum, positions, breakpoint_count
        )
        backpointers.append(previous)

    kept = [len(positions) - 1]
    for previous in reversed(backpointers):
        kept.append(previous[kept[-1]])
    return bounds[[0, *reversed(kept)]]


@jit
def _add_breakpoint(
    explained: np.ndarray, cumulative_sum: np.ndarray, positions: np.ndarray, breakpoint_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the next row of the dynamic programme, and its backpointers."""
    best = np.zeros(len(positions))
    backpointers = np.zeros(len(positions), np.int64)
    for j in range(breakpoint_count + 1, len(positions)):
        for i in range(breakpoint_count, j):
            segment_sum = cumulative_sum[j] - cumulative_sum[i]
            candidate = explained[i] + segment_sum**2 / (positions[j] - positions[i])
            if candidate >= best[j]:
                best[j], backpointers[j] = candidate, i
    return best, backpointers
