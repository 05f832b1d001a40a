"""Copy numbers from segment levels by five thresholds, and fitting of those to labels."""

from collections.abc import Sequence

import numpy as np

from crfcnv_core.states import CNVKIT_THRESHOLDS, NEUTRAL

COPY_NUMBERS = np.arange(len(CNVKIT_THRESHOLDS) + 1)
# Largest magnitude of a threshold, in log2; also the limit of the `loss` and `gain` settings.
MAX_THRESHOLD = 2


def classify_levels(levels: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """Assign a copy number to each level. A level of exactly 0 is always neutral.

    Args:
        levels: (segments,) log2 ratios relative to the sample's centre.
        thresholds: The five boundaries between copy numbers 0 to 5. An outer threshold that lies
            inside its neighbour is moved to that neighbour.

    Returns:
        (segments,) copy numbers.
    """
    deletion, loss, *gains = thresholds
    edges = np.maximum.accumulate([min(deletion, loss), loss, *gains])
    return np.where(levels == 0, NEUTRAL, np.searchsorted(edges, levels))


def count_labels(labels: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Count each segment's probes by label.

    Args:
        labels: (probes,) copy numbers; those outside 0 to 5 are ignored.
        bounds: (segments + 1,) first probe of each segment, then the probe count.

    Returns:
        (segments, 6) counts.
    """
    return np.add.reduceat(labels[:, None] == COPY_NUMBERS, bounds[:-1], dtype=np.int64)


def fit_thresholds(levels: np.ndarray, label_counts: np.ndarray) -> list[float]:
    """Find the thresholds that minimise the mean absolute error.

    A probe's error is the number of thresholds between its call and its label, so each threshold
    is optimised independently.

    Args:
        levels: (segments,) log2 ratios relative to their samples' centres.
        label_counts: (segments, 6) result of `count_labels`.

    Returns:
        Five thresholds, each with the sign of its default and, among ties, nearest to it.
    """
    order = np.argsort(levels)
    levels, label_counts = levels[order], label_counts[order]
    midpoints = (levels[1:] + levels[:-1]) / 2
    thresholds = []
    for upper_copy_number, default in enumerate(CNVKIT_THRESHOLDS, 1):
        counts_above = label_counts[:, upper_copy_number:].sum(axis=1)
        counts_below = label_counts[:, :upper_copy_number].sum(axis=1)
        # Entry k is the error, up to a constant, when k segments lie below the threshold.
        cumulative_errors = np.append(0, np.cumsum(counts_above - counts_below))
        candidates = np.append(default, midpoints)
        is_valid = (candidates * default > 0) & (np.abs(candidates) <= MAX_THRESHOLD)
        candidates = candidates[is_valid]
        errors = cumulative_errors[np.searchsorted(levels, candidates)]
        ranking = np.lexsort((np.abs(candidates - default), errors))
        thresholds.append(float(candidates[ranking[0]]))
    return thresholds
