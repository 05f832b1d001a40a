import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.profile import Profile


def make_calls(labels, path, chromosome="1"):
    profile = Profile.from_arrays(np.zeros(len(labels)), chromosome, copy_number=labels)
    return Calls.from_path(profile, "test", np.array(path))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=40))
def test_match_counts_equal_the_maximum_bipartite_matching(pairs):
    labels, path = np.array(pairs).T
    score = score_calls([make_calls(labels, path)])
    distances = np.abs(np.flatnonzero(np.diff(labels))[:, None] - np.flatnonzero(np.diff(path)))
    assert (score.true_count, score.predicted_count) == distances.shape
    assert score.mae == pytest.approx(np.abs(labels - path).mean())
    for tolerance in range(4):
        can_match = distances <= tolerance
        matching = linear_sum_assignment(can_match, maximize=True)
        assert score.match_counts[tolerance] == can_match[matching].sum()


def test_breakpoints_match_across_chromosomes_only_when_these_are_joined():
    calls = make_calls([2, 2, 3, 3, 3, 3], [2, 2, 2, 2, 3, 3], list("111222"))
    separate = score_calls([calls])
    assert (separate.true_count, separate.predicted_count) == (1, 1)
    assert separate.compute_f_score(10) == 0
    joined = score_calls([calls], join_chromosomes=True)
    assert (joined.true_count, joined.predicted_count) == (2, 2)
    assert (joined.compute_f_score(1), joined.compute_f_score(2)) == (0.5, 1)


def test_precision_and_recall_exclude_unlabelled_probes():
    score = score_calls([make_calls([2, np.nan, 2, 3, 3, 3], [2, 0, 2, 3, 3, 2])])
    assert (score.probe_count, score.compute_precision(0), score.compute_recall(0)) == (5, 0.5, 1)


def test_merged_states_count_as_equal():
    calls = make_calls([0, 1, 2, 5], [1, 1, 2, 3])
    assert score_calls([calls]).absolute_error == 3
    assert score_calls([calls], state_count=3).absolute_error == 0


def test_f_is_defined_only_with_a_true_breakpoint():
    assert not score_calls([make_calls([2, 2], [2, 3])]).is_f_defined
    assert score_calls([make_calls([2, 3], [2, 2])]).is_f_defined
