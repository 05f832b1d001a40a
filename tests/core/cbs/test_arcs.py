import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.cbs.arcs import find_maximal_arc
from crfcnv_core.cbs.model import CBS
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.profile import Profile


def test_a_small_example_equals_the_values_of_dnacopy():
    percentages = [5, -10, 2, 8, -4, 11, -7, 1, 62, 55, 49, 66, 58, 52, -3, 6, -9, 4, 0, -6]
    values = np.array(percentages) / 100
    centred = values - values.mean()
    cumulative_sum = np.cumulative_sum(centred, include_initial=True)
    score, *arc = find_maximal_arc(cumulative_sum, np.arange(21.0), 2)
    total_squares = centred @ centred
    assert (total_squares, score, *arc) == pytest.approx((1.4472, 1.371429, 8, 14), abs=1e-6)
    assert np.sqrt(score / ((total_squares - score) / 18)) == pytest.approx(18.0497, abs=1e-4)
    assert estimate_noise_sd(values) == pytest.approx(0.1378076, abs=1e-7)
    calls = CBS().call(Profile.from_arrays(values))
    assert calls.bounds.tolist() == [0, 8, 14, 20]
    assert calls.log2.round(4).tolist() == [0.0075, 0.57, -0.0133]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(10, 600), st.integers(2, 5), st.integers(0, 999), st.booleans())
def test_branch_and_bound_equals_brute_force(probe_count, min_width, seed, is_weighted):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, probe_count)
    values += rng.exponential() * np.sin(np.arange(probe_count) * rng.random() / 10)
    weights = rng.lognormal(0, 1, probe_count) if is_weighted else np.ones(probe_count)
    residuals = values - np.average(values, weights=weights)
    cumulative_sum = np.cumulative_sum(weights * residuals, include_initial=True)
    cumulative_weight = np.cumulative_sum(weights, include_initial=True)

    i, j = np.add(np.triu_indices(probe_count, 1), 1)
    total_weight = cumulative_weight[-1]
    arc_weight = cumulative_weight[j] - cumulative_weight[i]
    arc_sum = cumulative_sum[j] - cumulative_sum[i]
    scores = arc_sum**2 * total_weight / (arc_weight * (total_weight - arc_weight))
    extremes = sorted([cumulative_sum[1:].argmin() + 1, cumulative_sum[1:].argmax() + 1])
    is_extreme = (i == extremes[0]) & (j == extremes[1])
    is_wide = np.minimum(j - i, probe_count - j + i) >= min_width
    best = np.where(is_wide | is_extreme, scores, 0).argmax()

    actual = find_maximal_arc(cumulative_sum, cumulative_weight, min_width)
    assert actual == pytest.approx((scores[best], i[best], j[best]))
