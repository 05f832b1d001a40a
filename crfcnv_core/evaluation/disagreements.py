"""Regions of one sample where methods call different copy numbers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL


class Disagreement(NamedTuple):
    """A region in which each method's call is constant and at least two calls conflict."""

    chromosome: str
    start: int  # in bases, 0-based
    end: int  # exclusive
    probe_count: int
    copy_numbers: dict[str, int]  # by method


def find_disagreements(
    calls_by_method: Mapping[str, Calls], max_count: int = 200
) -> list[Disagreement]:
    """Find the regions where the calls conflict.

    A method's outermost state represents every copy number beyond it, so a three-state model's
    gain agrees with another model's five copies.

    Args:
        calls_by_method: Each method's calls on the same profile.
        max_count: Largest number of regions to return.

    Returns:
        Regions in decreasing order of probe count times copy-number difference.
    """
    if len(calls_by_method) < 2:
        return []
    method_calls = list(calls_by_method.values())
    profile = method_calls[0].profile
    bounds, copy_numbers = _intersect_segments(method_calls)
    severity = _compute_differences(method_calls, copy_numbers) * np.diff(bounds)
    region_count = min(max_count, np.count_nonzero(severity))
    ranking = np.argsort(-severity, kind="stable")[:region_count]
    return [
        Disagreement(
            profile.chromosomes[np.searchsorted(profile.offsets, start, "right") - 1],
            int(profile.start[start]),
            int(profile.end[start:stop].max()),
            int(stop - start),
            dict(zip(calls_by_method, copy_numbers[:, index].tolist(), strict=True)),
        )
        for index, start, stop in zip(ranking, bounds[ranking], bounds[ranking + 1], strict=True)
    ]


def _intersect_segments(method_calls: Sequence[Calls]) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of the regions of constant calls, and the (methods, regions) calls."""
    profile = method_calls[0].profile
    starts = np.unique(np.concatenate([calls.bounds for calls in method_calls]))[:-1]
    copy_numbers = np.array([calls.path[starts] for calls in method_calls], int)
    # CBS has breakpoints between equal copy numbers, which must not split a region.
    has_change = np.diff(copy_numbers, prepend=-MAX_COPY_NUMBER).any(axis=0)
    is_region_start = has_change | np.isin(starts, profile.offsets)
    return np.append(starts[is_region_start], len(profile)), copy_numbers[:, is_region_start]


def _compute_differences(method_calls: Sequence[Calls], copy_numbers: np.ndarray) -> np.ndarray:
    """Return each region's largest gap between the copy-number ranges that the calls represent."""
    outer_states = np.array([_get_outer_states(calls) for calls in method_calls])
    is_open_below = copy_numbers <= outer_states[:, :1]
    is_open_above = (copy_numbers >= outer_states[:, 1:]) | (copy_numbers < 0)
    lower_limits = np.where(is_open_below, 0, copy_numbers)
    upper_limits = np.where(is_open_above, MAX_COPY_NUMBER, copy_numbers)
    return (lower_limits.max(axis=0) - upper_limits.min(axis=0)).clip(0)


def _get_outer_states(calls: Calls) -> tuple[int, int]:
    """Return the two states that represent all copy numbers beyond them; never NEUTRAL."""
    states = calls.states or (0, MAX_COPY_NUMBER)
    return min(*states, NEUTRAL - 1), max(*states, NEUTRAL + 1)
