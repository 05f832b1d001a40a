import numpy as np
import pytest
from scipy import stats

from crfcnv_core.cbs.significance import (
    _compute_nu,
    compute_stopping_boundary,
    compute_tail_probability,
)


@pytest.mark.parametrize(
    ("t_statistic", "probe_count", "expected"),
    [(4.0, 1000, 0.104867), (4.5, 1000, 0.0165902), (5.0, 10_000, 0.0190354)],
)
def test_tail_probabilities_equal_those_of_dnacopy(t_statistic, probe_count, expected):
    actual = compute_tail_probability(t_statistic, probe_count, 26 / probe_count)
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("x", [0.05, 0.7, 1.99, 2.01, 9.0])
def test_nu_equals_its_definition(x):
    k = np.arange(1, 200_000)
    expected = 2 / x**2 * np.exp(-2 * (stats.norm.cdf(-x * np.sqrt(k) / 2) / k).sum())
    assert _compute_nu(x) == pytest.approx(expected, rel=1e-6)


def test_stopping_boundaries_equal_those_of_dnacopy():
    assert compute_stopping_boundary(1).tolist() == [9500]
    for expected in ([8352, 9864], [7316, 9174, 9936], [6473, 8360, 9474, 9962]):
        # DNAcopy solves to a tolerance of 1%, which moves an entry by up to 2.
        assert compute_stopping_boundary(len(expected)) == pytest.approx(expected, abs=2)
    boundary = compute_stopping_boundary(101).tolist()
    assert boundary[:4] + boundary[-3:] == [595, 806, 985, 1150, 9975, 9994, 10_000]
