import numpy as np
import pytest
from scipy import ndimage

from crfcnv_core.calibration.winsorisation import MIN_LOG2, WINSORISE_SD, compute_winsorised_cumsums


@pytest.mark.parametrize("probe_count", [5, 6, 200])
def test_values_are_winsorised_about_a_median_of_five(probe_count):
    rng = np.random.default_rng(probe_count)
    values, weight = rng.standard_t(1, probe_count), rng.uniform(0.5, 2, probe_count)
    median = ndimage.median_filter(values, 5)[np.arange(probe_count).clip(2, probe_count - 3)]
    clip_limit = WINSORISE_SD * 0.2 / np.sqrt(weight)
    expected = values.clip(median - clip_limit, median + clip_limit).clip(min=MIN_LOG2)
    value_cumsum, weight_cumsum = compute_winsorised_cumsums(values, weight, 0.2)
    assert np.diff(value_cumsum) / np.diff(weight_cumsum) == pytest.approx(expected)
