import numpy as np
import pytest

from crfcnv_core.preprocessing.noise import estimate_noise_sd


@pytest.mark.parametrize("trim", [0, 0.025, 0.1])
def test_estimate_is_unbiased_for_gaussian_noise(trim):
    values = np.random.default_rng(0).normal(3, 0.2, 200_000)
    assert estimate_noise_sd(values, trim) == pytest.approx(0.2, rel=0.01)


def test_estimate_is_robust_to_breakpoints_and_outliers():
    values = np.random.default_rng(0).normal(np.repeat([0, 2, -1, 0], 2500), 0.2)
    values[::500] = -20
    assert estimate_noise_sd(values) == pytest.approx(0.2, rel=0.03)


@pytest.mark.parametrize("values", [[], [1.0], [1.0] * 9])
def test_estimate_is_zero_without_differences(values):
    assert estimate_noise_sd(np.array(values)) == 0
