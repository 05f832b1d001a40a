"""Sliding-window medians against NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.inference.window_medians import compute_window_medians


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-3, 3), min_size=2, max_size=20), st.integers(0, 6), st.integers(0, 6))
def test_window_medians_equal_numpy(integers, before, after):
    values = np.array(integers, float)
    boundary = len(values) // 2
    expected = [
        np.median(chromosome[max(0, i - before) : i + after + 1])
        for chromosome in (values[:boundary], values[boundary:])
        for i in range(len(chromosome))
    ]
    offsets = np.array([0, boundary, len(values)])
    assert compute_window_medians(values, offsets, before, after).tolist() == expected
