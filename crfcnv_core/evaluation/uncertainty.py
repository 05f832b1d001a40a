"""How certain a score is: bootstrap intervals over samples, and ties with the best score."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, Score

CONFIDENCE_LEVEL = 0.95
# With fewer samples, even their whole range misses the median more than one time in ten.
MIN_BOOTSTRAP_SAMPLES = 5
# Leaves some 25 resamples beyond each limit of an interval over 15 samples.
RESAMPLE_COUNT = 2000


class Measure(NamedTuple):
    """A score that is a ratio of two sums over samples.

    Attributes:
        get_terms: The numerator and denominator of a Score, at a tolerance in probes.
        is_error: Whether lower values are better.
        format_spec: How it is displayed.
    """

    get_terms: Callable[[Score, int], tuple[int, int]]
    is_error: bool = False
    format_spec: str = ".3f"


MEASURES = {
    "Precision": Measure(lambda s, tolerance: (s.match_counts[tolerance], s.predicted_count)),
    "Recall": Measure(lambda s, tolerance: (s.match_counts[tolerance], s.true_count)),
    "F": Measure(
        lambda s, tolerance: (2 * s.match_counts[tolerance], s.true_count + s.predicted_count)
    ),
    "MAE": Measure(lambda s, _: (s.absolute_error, s.probe_count), True, ".5f"),
    "Label error": Measure(lambda s, _: (s.label_error_count, s.label_count), True, ".1%"),
}


class Estimate(NamedTuple):
    """A measure on a set of samples, with its interval; NaN limits if the samples are too few."""

    value: float
    low: float = np.nan
    high: float = np.nan


def list_measures(score: Score) -> list[str]:
    """Return the keys of MEASURES for which `score` has the labels."""
    return [
        *(["Precision", "Recall", "F"] if score.is_f_defined else []),
        *(["MAE"] if score.probe_count else []),
        *(["Label error"] if score.label_count else []),
    ]


def estimate_measure(
    sample_scores: Sequence[Score], measure: str, tolerance: int = DEFAULT_TOLERANCE
) -> Estimate:
    """Return a measure over all samples, with its bootstrap interval at CONFIDENCE_LEVEL.

    Args:
        sample_scores: The score of each labelled sample.
        measure: A key of MEASURES.
        tolerance: Breakpoint matching tolerance, in probes.
    """
    (value,), resampled = _resample_measure([sample_scores], measure, tolerance)
    if len(sample_scores) < MIN_BOOTSTRAP_SAMPLES:
        return Estimate(float(value))
    tail = _compute_tail_probability(len(sample_scores))
    return Estimate(float(value), *np.quantile(resampled, [tail, 1 - tail]).tolist())


def find_ties(
    candidates: Sequence[Sequence[Score]],
    measure: str,
    tolerance: int = DEFAULT_TOLERANCE,
    reference_index: int | None = None,
) -> np.ndarray | None:
    """Find the candidates that a paired bootstrap cannot tell from a reference.

    Args:
        candidates: For each method or grid cell, its scores on the same samples in one order.
        measure: A key of MEASURES.
        tolerance: Breakpoint matching tolerance, in probes.
        reference_index: The candidate to compare with; by default the best.

    Returns:
        (candidates,) whether the interval of the difference includes 0, which it does for the
        reference; or None if the samples are too few.
    """
    sample_count = len(candidates[0])
    if sample_count < MIN_BOOTSTRAP_SAMPLES:
        return None
    values, resampled = _resample_measure(candidates, measure, tolerance)
    if reference_index is None:
        reference_index = int(values.argmin() if MEASURES[measure].is_error else values.argmax())
    tail = _compute_tail_probability(sample_count)
    low, high = np.quantile(resampled - resampled[reference_index], [tail, 1 - tail], axis=1)
    return (low <= 0) & (high >= 0)


def _resample_measure(
    candidates: Sequence[Sequence[Score]], measure: str, tolerance: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's value, and its (candidates, resamples) values on shared resamples."""
    get_terms, is_error, _ = MEASURES[measure]
    terms = np.array([[get_terms(score, tolerance) for score in row] for row in candidates], float)
    sample_count = terms.shape[1]
    # The seed is fixed, so that a page, a report and a script agree.
    weights = np.random.default_rng(0).multinomial(
        sample_count, np.full(sample_count, 1 / sample_count), RESAMPLE_COUNT
    )
    weights = np.vstack([np.ones(sample_count), weights])
    numerators, denominators = terms.transpose(2, 0, 1) @ weights.T
    ratios = np.full(numerators.shape, 0.0 if is_error else 1.0)  # 0 of 0 is perfect, as in Score
    np.divide(numerators, denominators, out=ratios, where=denominators > 0)
    return ratios[:, 0], ratios[:, 1:]


def _compute_tail_probability(sample_count: int) -> float:
    """Return the tail of Hesterberg's (2015) expanded percentile interval.

    The plain percentile interval is too narrow on few samples, as a z interval is beside a t one.
    """
    quantile = special.stdtrit(sample_count - 1, (1 - CONFIDENCE_LEVEL) / 2)
    return float(special.ndtr(quantile * np.sqrt(sample_count / (sample_count - 1))))
