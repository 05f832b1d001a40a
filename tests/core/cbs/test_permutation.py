from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crfcnv_core.cbs import permutation


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(6, 300), st.integers(0, 999), st.booleans())
def test_the_screen_never_misses_an_exceedance(probe_count, seed, is_weighted):
    rng = np.random.default_rng(seed)
    max_length = 25 if probe_count > 200 else probe_count // 2
    weights = rng.lognormal(0, 1, probe_count) if is_weighted else np.ones(probe_count)
    weights = np.resize(weights, probe_count + max_length)
    cumulative_weight = np.cumulative_sum(weights, include_initial=True)
    rng_state = np.array([seed], np.uint64)
    pool, order = permutation._create_pool(rng.standard_t(5, probe_count), rng_state)
    score = 3 * np.log(probe_count)
    chords = permutation._compute_chords(cumulative_weight, probe_count, score, max_length)
    excess = permutation._screen_permutations(pool, order, weights**0.5, chords)
    for lane in range(permutation.PERMUTATION_LANES):
        weighted = weights**0.5 * np.resize(pool[order + lane], len(weights))
        cumulative_sum = np.cumulative_sum(weighted, include_initial=True)
        assert excess[lane] > 0 or not permutation._has_exceeding_arc(
            cumulative_sum, cumulative_weight, probe_count, score, (2, max_length)
        )


@pytest.mark.parametrize("probe_count", [30, 260])
def test_arc_significance_agrees_with_a_naive_permutation_test(probe_count):
    rng = np.random.default_rng(probe_count)
    values = stats.zscore(rng.standard_normal(probe_count))
    max_length = min(probe_count // 2, 25)
    shuffled = rng.permuted(np.tile(values, (4000, 1)), axis=1)
    sums = np.cumsum(np.hstack([shuffled, shuffled[:, :max_length]]), axis=1)
    max_scores = np.zeros(len(shuffled))
    for length in range(2, max_length + 1):
        arc_sums = sums[:, length:] - sums[:, :-length]
        scores = arc_sums**2 * probe_count / (length * (probe_count - length))
        max_scores = np.maximum(max_scores, scores.max(axis=1))

    boundary_cache, rng_state = np.zeros((501, 501), np.int16), np.zeros(1, np.uint64)
    for p_value in (0.03, 0.07):
        score = np.quantile(max_scores, 1 - p_value)
        is_significant = permutation.is_arc_significant(
            values, np.ones(probe_count), score, (2, max_length), 500, boundary_cache, rng_state
        )
        assert is_significant == (p_value < 0.05)


def test_sum_significance_agrees_with_enumeration():
    values = stats.zscore(np.random.default_rng(0).standard_normal(24))
    sums = np.abs([sum(group) for group in combinations(values, 4)])
    for p_value in (0.0001, 0.006, 0.015, 0.5):
        observed = np.quantile(sums, 1 - p_value)
        rng_state = np.zeros(1, np.uint64)
        actual = permutation.is_sum_significant(values, np.ones(4), observed, 100, rng_state)
        assert actual == (p_value < 0.01)
