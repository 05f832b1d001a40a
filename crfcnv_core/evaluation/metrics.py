"""Accuracy of calls against labels: mean absolute error (MAE), breakpoint matches, label error."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.label_error import find_label_errors
from crfcnv_core.inference.jit import ensure_contiguous, jit
from crfcnv_core.runs import compute_offsets
from crfcnv_core.states import STATE_RANGES, merge_states

# Largest breakpoint matching tolerance, in probes. Yin & Li (2010) report 0 to 4.
MAX_TOLERANCE = 10
# Tolerance, in probes, when none is requested: the middle of the paper's range.
DEFAULT_TOLERANCE = 2


class Score(NamedTuple):
    """Counts that are additive over samples and folds.

    Attributes:
        probe_count: Labelled probes scored.
        absolute_error: Sum of |label - call| over those probes, in copies.
        true_count: Breakpoints in the labels.
        predicted_count: Breakpoints in the calls.
        match_counts: Size of the maximum one-to-one matching of true and predicted breakpoints
            at each tolerance from 0 to MAX_TOLERANCE probes.
        label_count: Breakpoint labels scored.
        label_error_count: Those with too many or too few breakpoints.
    """

    probe_count: int = 0
    absolute_error: int = 0
    true_count: int = 0
    predicted_count: int = 0
    match_counts: tuple[int, ...] = (0,) * (MAX_TOLERANCE + 1)
    label_count: int = 0
    label_error_count: int = 0

    @property
    def label_error(self) -> float:
        """The fraction of the breakpoint labels that are violated; NaN if there are none."""
        return self.label_error_count / self.label_count if self.label_count else np.nan

    @property
    def error(self) -> float:
        """What a grid search minimises: the MAE, or without copy-number labels the label error."""
        return self.mae if self.probe_count else self.label_error

    @property
    def mae(self) -> float:
        """Mean absolute error in copies per probe; NaN if no probe is labelled."""
        return self.absolute_error / self.probe_count if self.probe_count else np.nan

    @property
    def is_f_defined(self) -> bool:
        """Whether precision, recall and F should be displayed.

        Without a true breakpoint, a method that predicts nothing would score 1.
        """
        return self.true_count > 0

    def compute_precision(self, tolerance: int) -> float:
        """Return the fraction of predicted breakpoints that match, or 1 if there are none.

        Args:
            tolerance: Largest distance between matching breakpoints, in probes.
        """
        return self.match_counts[tolerance] / self.predicted_count if self.predicted_count else 1.0

    def compute_recall(self, tolerance: int) -> float:
        """Return the fraction of true breakpoints that match, or 1 if there are none.

        Args:
            tolerance: Largest distance between matching breakpoints, in probes.
        """
        return self.match_counts[tolerance] / self.true_count if self.true_count else 1.0

    def compute_f_score(self, tolerance: int) -> float:
        """Return the harmonic mean of precision and recall.

        Args:
            tolerance: Largest distance between matching breakpoints, in probes.
        """
        breakpoint_count = self.true_count + self.predicted_count
        return 2 * self.match_counts[tolerance] / breakpoint_count if breakpoint_count else 1.0


# The paper matches segment ends, and the end of the genome always matches itself.
_GENOME_END_SCORE = Score(true_count=1, predicted_count=1, match_counts=(1,) * (MAX_TOLERANCE + 1))


def sum_scores(scores: Iterable[Score]) -> Score:
    """Return the field-by-field sum of `scores`, which may be empty."""
    sums = (np.sum(counts, axis=0).tolist() for counts in zip(Score(), *scores, strict=True))
    return Score._make(tuple(total) if isinstance(total, list) else total for total in sums)


def score_calls(
    calls: Iterable[Calls],
    *,
    state_count: int | None = None,
    join_chromosomes: bool = False,
    all_breakpoints: bool = False,
) -> Score:
    """Score both kinds of label. Against copy numbers, a breakpoint is a change of copy number.

    Args:
        calls: Calls of each sample. Samples without labels are skipped.
        state_count: Merge the extreme copy numbers of both labels and calls to this many states.
            By default six, so that five copies stand for any amplification.
        join_chromosomes: Use the paper's convention: concatenate each sample's chromosomes and
            match segment ends, so that `true_count` and `predicted_count` are segment counts.
        all_breakpoints: Count every segment boundary, even between equal copy numbers.

    Returns:
        The sum of the samples' scores.
    """
    scores = []
    for sample_calls in calls:
        profile = sample_calls.profile
        if profile.breakpoint_labels:
            is_error = find_label_errors(sample_calls)
            scores.append(Score(label_count=len(is_error), label_error_count=int(is_error.sum())))
        label_mask = profile.label_mask
        if profile.copy_number is None or not label_mask.any():
            continue
        true_path = merge_states(profile.copy_number[label_mask], state_count or max(STATE_RANGES))
        predicted_path = merge_states(
            sample_calls.path[label_mask], state_count or max(STATE_RANGES)
        )

        if join_chromosomes:
            offsets = compute_offsets([len(true_path)])
            scores.append(_GENOME_END_SCORE)
        else:
            label_counts = np.add.reduceat(label_mask, profile.offsets[:-1], dtype=np.int64)
            offsets = compute_offsets(label_counts[label_counts > 0])

        if all_breakpoints:
            segment_parity = sample_calls.expand_to_probes(np.arange(len(sample_calls)) % 2)
            score = score_path(true_path, segment_parity[label_mask], offsets)
            error = _sum_absolute_errors(true_path, predicted_path)
            scores.append(score._replace(absolute_error=error))
        else:
            scores.append(score_path(true_path, predicted_path, offsets))
    return sum_scores(scores)


def score_path(true_path: np.ndarray, predicted_path: np.ndarray, offsets: np.ndarray) -> Score:
    """Score one sequence of copy numbers against another.

    Args:
        true_path: (probes,) labels.
        predicted_path: (probes,) calls.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.

    Returns:
        The score over all probes.
    """
    true_count, predicted_count, match_counts = _match_breakpoints(
        ensure_contiguous(true_path, np.int8), ensure_contiguous(predicted_path, np.int8), offsets
    )
    error = _sum_absolute_errors(true_path, predicted_path)
    return Score(len(true_path), error, true_count, predicted_count, tuple(match_counts.tolist()))


def _sum_absolute_errors(true_path: np.ndarray, predicted_path: np.ndarray) -> int:
    return int(np.abs(true_path - predicted_path).sum())


@jit
def _match_breakpoints(
    true_path: np.ndarray, predicted_path: np.ndarray, offsets: np.ndarray
) -> tuple[int, int, np.ndarray]:
    """Return the true, predicted and matched breakpoint counts of `Score`."""
    true_positions = np.empty(len(true_path), np.int64)
    predicted_positions = np.empty(len(true_path), np.int64)
    true_count = predicted_count = 0
    for chromosome_index in range(len(offsets) - 1):
        padding = chromosome_index * MAX_TOLERANCE  # prevents matches across chromosomes
        for i in range(offsets[chromosome_index] + 1, offsets[chromosome_index + 1]):
            if true_path[i] != true_path[i - 1]:
                true_positions[true_count] = i + padding
                true_count += 1
            if predicted_path[i] != predicted_path[i - 1]:
                predicted_positions[predicted_count] = i + padding
                predicted_count += 1

    # On sorted positions, greedy two-pointer matching is a maximum matching.
    match_counts = np.zeros(MAX_TOLERANCE + 1, np.int64)
    for tolerance in range(MAX_TOLERANCE + 1):
        i = j = 0
        while i < true_count and j < predicted_count:
            distance = true_positions[i] - predicted_positions[j]
            match_counts[tolerance] += abs(distance) <= tolerance
            i += distance <= tolerance
            j += distance >= -tolerance
    return true_count, predicted_count, match_counts
