"""The scale of event that breakpoint labels ask for: which called breakpoints are reported.

Each breakpoint is kept with a probability that is logistic in its `scale_features`. Training
maximises the probability of the segmentations that satisfy the labels. At zero weights, every
breakpoint is more probably kept than not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import expit

from crfcnv_core.adaptive.scale_features import SCALE_FEATURE_COUNT, compute_scale_features
from crfcnv_core.calls import OPTIONAL_FIELDS, BreakpointIntervals, CalibrationQuality, Calls
from crfcnv_core.evaluation.label_error import find_labelled_breakpoints, list_breakpoints
from crfcnv_core.inference.jit import jit
from crfcnv_core.runs import compute_offsets, compute_run_medians

# Probability that a label holds whatever the segmentation, so that a wrong label has a bounded
# loss. Set by hand.
LABEL_NOISE = 1e-3
FIT_TOLERANCE = 1e-5  # relative decrease of the objective at which a fit stops


class LabelledBreakpoints(NamedTuple):
    """The B called breakpoints within L labels. One that lies in two labels is listed twice.

    Attributes:
        features: (B, SCALE_FEATURE_COUNT) features.
        margin: (B,) positive log odds of keeping each at zero weights.
        row_counts: (L,) number of consecutive rows of each label.
        min_count: (L,) fewest breakpoints that satisfy each label.
        max_count: (L,) most breakpoints, which is at most the number of its rows.
    """

    features: np.ndarray
    margin: np.ndarray
    row_counts: np.ndarray
    min_count: np.ndarray
    max_count: np.ndarray

    def count_errors(self, weights: np.ndarray) -> int:
        """Return the number of labels that the breakpoints kept under `weights` violate."""
        kept_counts = compute_offsets(self.margin + self.features @ weights > 0)
        counts = np.diff(kept_counts[compute_offsets(self.row_counts)])
        return int(np.count_nonzero((counts < self.min_count) | (counts > self.max_count)))

    def compute_loss(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log probability of the labels at `weights`, and its gradient."""
        loss, gradient = _compute_count_loss(
            expit(self.margin + self.features @ weights),
            compute_offsets(self.row_counts),
            self.min_count,
            self.max_count,
        )
        return loss, gradient @ self.features


def collect_labelled_breakpoints(calls: Calls) -> LabelledBreakpoints:
    """Gather the breakpoints of untrained `calls` that lie in their profile's breakpoint labels."""
    labels, label_rows = calls.profile.breakpoint_labels, find_labelled_breakpoints(calls)
    (features, margin), rows = _describe_breakpoints(calls), np.concatenate(label_rows)
    row_counts = np.array(list(map(len, label_rows)))
    max_counts = np.array([label.max_breakpoints for label in labels], float)  # None becomes NaN
    return LabelledBreakpoints(
        features[rows],
        margin[rows],
        row_counts,
        np.array([label.min_breakpoints for label in labels]),
        np.fmin(max_counts, row_counts).astype(np.int64),
    )


def iter_scale_weights(
    breakpoints: LabelledBreakpoints, sigma2_values: Sequence[float]
) -> Iterator[np.ndarray]:
    """Yield the (SCALE_FEATURE_COUNT,) MAP weights under a Gaussian prior of each variance."""

    def compute_objective(weights: np.ndarray, sigma2: float) -> tuple[float, np.ndarray]:
        loss, gradient = breakpoints.compute_loss(weights)
        return loss + weights @ weights / (2 * sigma2), gradient + weights / sigma2

    weights = np.zeros(SCALE_FEATURE_COUNT)
    for sigma2 in sigma2_values:
        objective = partial(compute_objective, sigma2=sigma2)
        weights = minimize(objective, weights, method="L-BFGS-B", jac=True, tol=FIT_TOLERANCE).x
        yield weights


def merge_small_events(calls: Calls, weights: np.ndarray, fixed_mask: np.ndarray | None) -> Calls:
    """Remove the breakpoints that `weights` reject.

    Args:
        calls: The calls on a normalised profile.
        weights: From `iter_scale_weights`.
        fixed_mask: (probes,) probes whose segments must keep both ends, or None.

    Returns:
        Calls in which a merged segment has the copy number of its part nearest its median.
    """
    features, margin = _describe_breakpoints(calls)
    is_start = np.ones(len(calls), bool)
    is_start[list_breakpoints(calls)] = margin + features @ weights > 0
    if fixed_mask is not None:
        is_fixed = np.logical_or.reduceat(fixed_mask, calls.bounds[:-1])
        is_start |= is_fixed | np.roll(is_fixed, 1)
    if is_start.all():
        return calls

    first, group = np.flatnonzero(is_start), is_start.cumsum() - 1
    last = np.append(first[1:], len(calls)) - 1
    bounds = np.append(calls.bounds[first], calls.bounds[-1])
    log2 = compute_run_medians(calls.expand_to_probes(calls.log2), bounds)
    typical = np.lexsort([abs(calls.log2 - log2[group]), group])[first]
    columns = {
        name: column[typical]
        for name in ("copy_number", *OPTIONAL_FIELDS)
        if (column := getattr(calls, name)) is not None
    }
    intervals = calls.intervals and BreakpointIntervals(
        *(limits[first] for limits in calls.intervals[:2]),
        *(limits[last] for limits in calls.intervals[2:]),
    )
    note = (
        "The model reports events at the scale of its breakpoint labels, and so omits "
        f"{len(calls) - len(first)} of this sample's breakpoints."
    )
    notes = (*calls.notes, note)
    return replace(calls, bounds=bounds, log2=log2, intervals=intervals, notes=notes, **columns)


def _describe_breakpoints(calls: Calls) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the margin of each of `list_breakpoints(calls)`."""
    quality = calls.quality
    assert isinstance(quality, CalibrationQuality)
    features, z_squared = compute_scale_features(
        calls.profile, calls.bounds, calls.log2 - calls.centre, quality.noise, quality.waviness
    )
    return features, np.log1p(z_squared)


@jit
def _compute_count_loss(
    probability: np.ndarray, offsets: np.ndarray, min_count: np.ndarray, max_count: np.ndarray
) -> tuple[float, np.ndarray]:
    """Run the forward-backward algorithm over the number of kept breakpoints in each label.

    Returns:
        The loss, and its (B,) gradient in the log odds of each breakpoint.
    """
    loss, gradient = 0.0, np.zeros(len(probability))
    for label in range(len(min_count)):
        start, row_count = offsets[label], offsets[label + 1] - offsets[label]
        is_unbounded = max_count[label] == row_count
        # The last state stands for every count from `top` on.
        top = min(min_count[label] if is_unbounded else max_count[label] + 1, row_count + 1)
        backward = np.zeros((row_count + 1, top + 1))
        for count in range(top + 1):
            backward[row_count, count] = min_count[label] <= count <= max_count[label]
        for row in range(row_count - 1, -1, -1):
            p = probability[start + row]
            for count in range(top + 1):
                kept = backward[row + 1, min(count + 1, top)]
                backward[row, count] = p * kept + (1 - p) * backward[row + 1, count]
        total = backward[0, 0] + LABEL_NOISE
        loss -= np.log(total)
        forward = np.zeros(top + 1)
        forward[0] = 1
        for row in range(row_count):
            p = probability[start + row]
            for count in range(top - 1, -1, -1):
                moved = p * forward[count]
                change = backward[row + 1, count + 1] - backward[row + 1, count]
                gradient[start + row] -= moved * (1 - p) * change / total
                forward[count + 1] += moved
                forward[count] -= moved
    return loss, gradient
