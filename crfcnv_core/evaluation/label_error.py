"""Calls against breakpoint labels, as in Hocking et al. (2013)."""

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.profile import BreakpointLabel


def format_breakpoint_count(label: BreakpointLabel) -> str:
    """Return the number of breakpoints that `label` allows, such as "0", "1 to 2" or "≥ 1"."""
    if label.max_breakpoints is None:
        return f"≥ {label.min_breakpoints}"
    return " to ".join(map(str, sorted({label.min_breakpoints, label.max_breakpoints})))


def list_breakpoints(calls: Calls) -> np.ndarray:
    """Return the (breakpoints,) indices of the segments that do not start a chromosome."""
    return np.flatnonzero(np.diff(calls.chromosome_index) == 0) + 1


def find_labelled_breakpoints(calls: Calls) -> list[np.ndarray]:
    """Find the breakpoints in each breakpoint label of `calls.profile`.

    A breakpoint lies midway between two segments, even if they have the same copy number.

    Returns:
        For each label, indices into `list_breakpoints(calls)`.
    """
    segments, (start, end) = list_breakpoints(calls), calls.spans
    chromosome = np.array(calls.profile.chromosomes)[calls.chromosome_index[segments]]
    position = (end[segments - 1] + start[segments] + 1) / 2  # 1-based
    return [
        np.flatnonzero(
            (chromosome == label.chromosome)
            & (position >= label.start + 1)
            & (position <= label.end)
        )
        for label in calls.profile.breakpoint_labels
    ]


def find_label_errors(calls: Calls) -> np.ndarray:
    """Return the (labels,) mask of the breakpoint labels of `calls.profile` that are violated."""
    labelled = zip(calls.profile.breakpoint_labels, find_labelled_breakpoints(calls), strict=True)
    return np.array([not label.allows_count(len(rows)) for label, rows in labelled], bool)
