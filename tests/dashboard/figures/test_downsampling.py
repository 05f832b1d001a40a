import numpy as np
from crfcnv_dashboard.figures.downsampling import MAX_POINT_COUNT, downsample_min_max
from hypothesis import given, settings
from hypothesis import strategies as st


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 30_000), st.sampled_from([1, 1000, 10**9]))
def test_downsampling_is_bounded_and_keeps_the_extremes(seed, point_count, position_limit):
    rng = np.random.default_rng(seed)
    position = np.sort(rng.integers(0, position_limit, point_count))
    values = rng.normal(size=point_count)
    indices = downsample_min_max(position, values)
    assert len(indices) <= MAX_POINT_COUNT
    assert (np.diff(indices) > 0).all()
    assert {values.argmin(), values.argmax()} <= set(indices)
