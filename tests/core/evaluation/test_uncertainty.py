import numpy as np
import pytest
from scipy import stats

from crfcnv_core.evaluation.comparison import MethodEvaluation, find_tied_methods
from crfcnv_core.evaluation.metrics import MAX_TOLERANCE, Score, sum_scores
from crfcnv_core.evaluation.uncertainty import estimate_measure, find_ties

PROBE_COUNT = 1000


def make_scores(errors):
    return tuple(Score(PROBE_COUNT, int(error)) for error in errors)


def test_values_equal_those_of_the_summed_score():
    scores = [Score(50 * n, n, 4 + n, 9, (n,) * (MAX_TOLERANCE + 1), 6, n) for n in range(1, 7)]
    total = sum_scores(scores)
    expected = {
        "Precision": total.compute_precision(1),
        "Recall": total.compute_recall(1),
        "F": total.compute_f_score(1),
        "MAE": total.mae,
        "Label error": total.label_error,
    }
    assert {name: estimate_measure(scores, name, 1).value for name in expected} == expected


def test_the_interval_of_a_mean_is_close_to_the_t_interval():
    errors = np.random.default_rng(0).normal(200, 30, 12).round()
    expected = stats.ttest_1samp(errors / PROBE_COUNT, 0).confidence_interval()
    _, low, high = estimate_measure(make_scores(errors), "MAE")
    assert (low, high) == pytest.approx(tuple(expected), abs=0.1 * (expected.high - expected.low))


def test_equally_good_methods_are_told_apart_about_one_time_in_twenty():
    errors = np.random.default_rng(1).poisson(100, (150, 2, 10))
    tie_rate = np.mean([find_ties(list(map(make_scores, pair)), "MAE").all() for pair in errors])
    assert 0.91 <= tie_rate <= 0.99


def test_pairing_finds_a_small_consistent_difference_between_overlapping_intervals():
    errors = np.arange(10, 210, 20)
    candidates = {
        "worse": make_scores(errors + 3),
        "best": make_scores(errors),
        "mixed": make_scores(errors + np.resize([9, -8], len(errors))),
    }
    assert find_ties(list(candidates.values()), "MAE").tolist() == [False, True, True]
    evaluations = [
        MethodEvaluation(name, sum_scores(scores), {}, sample_scores=scores)
        for name, scores in candidates.items()
    ]
    assert find_tied_methods(evaluations, "MAE", 2) == [("worse", "mixed"), ("best", "mixed")]


def test_four_samples_give_no_interval_and_no_test():
    scores = make_scores([1, 2, 3, 4])
    value, low, high = estimate_measure(scores, "MAE")
    assert value == 2.5 / PROBE_COUNT
    assert np.isnan([low, high]).all()
    assert find_ties([scores, scores], "MAE") is None
