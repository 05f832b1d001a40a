from itertools import combinations

import numpy as np
import pytest

from crfcnv_core.cbs.undo import apply_prune, apply_sdundo


def make_noise(probe_count, seed=0):
    return 0.1 * np.random.default_rng(seed).standard_normal(probe_count)


def test_sdundo_removes_the_smallest_step_first():
    values = np.repeat([0.0, 0.25, 0.45, 2.0], [10, 10, 30, 10])
    assert apply_sdundo(values, np.array([0, 10, 20, 50, 60]), 0.3).tolist() == [0, 10, 50, 60]


def test_prune_keeps_the_best_breakpoint_not_the_last():
    values = make_noise(150) + (np.arange(150) >= 50)
    assert apply_prune(values, np.array([0, 50, 100, 150]), 0.05).tolist() == [0, 50, 150]


@pytest.mark.parametrize("seed", range(10))
def test_prune_equals_enumeration(seed):
    breakpoints = np.arange(10, 80, 10)
    values = make_noise(80, seed) + np.repeat(make_noise(8, seed + 99), 10)

    def sum_residual_squares(subset):
        return sum(segment.var() * len(segment) for segment in np.split(values, subset))

    best_subsets = (
        min(combinations(breakpoints, size), key=sum_residual_squares) for size in range(1, 8)
    )
    limit = 1.05 * sum_residual_squares(breakpoints)
    expected = next(subset for subset in best_subsets if sum_residual_squares(subset) <= limit)
    assert apply_prune(values, np.array([0, *breakpoints, 80]), 0.05).tolist() == [0, *expected, 80]
