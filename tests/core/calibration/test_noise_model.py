import numpy as np
import pytest

from crfcnv_core.calibration.noise_model import NoiseModel, WindowContrasts
from crfcnv_core.calibration.winsorisation import compute_winsorised_cumsums


def test_window_variances_match_the_wave_covariance_matrix():
    noise, length = NoiseModel(0.1, 0.2, 20), 200
    lags = abs(np.subtract.outer(np.arange(2 * length), np.arange(2 * length)))
    covariance = 0.2**2 * np.exp(-lags / 20)
    probe_count = np.array(length)
    white_variance = NoiseModel(0.1).compute_mean_variance(probe_count)
    wave_variance = noise.compute_mean_variance(probe_count) - white_variance
    assert wave_variance == pytest.approx(covariance[:length, :length].mean(), rel=0.01)
    contrast = np.repeat([-1 / length, 1 / length], length)
    expected = contrast @ covariance @ contrast
    assert noise.compute_step_variance(probe_count) == pytest.approx(expected, rel=0.01)


def test_contrasts_match_numpy_on_the_residuals():
    rng, bounds = np.random.default_rng(1), np.array([0, 7, 8, 250, 600])
    values, weight = rng.normal(0, 1, 600), rng.uniform(0.5, 2, 600)
    contrasts = WindowContrasts(
        *compute_winsorised_cumsums(values / 10, weight, 100), bounds[[0, -1]]
    )
    means = np.add.reduceat(values * weight, bounds[:-1]) / np.add.reduceat(weight, bounds[:-1])
    residuals = (values - np.repeat(means, np.diff(bounds))) / 10
    for width, squares in zip(contrasts.widths, contrasts.compute_squares(bounds)[0], strict=True):
        middles = (np.linspace(width, 600 - width, len(squares)) + 1e-6).astype(int)
        windows = middles[:, None] + [[[-width]], [[0]]] + np.arange(width)
        step = np.diff(np.average(residuals[windows], 2, weight[windows]), axis=0)[0]
        assert squares == pytest.approx(step**2 / (1 / weight[windows].sum(2)).sum(0), abs=1e-9)
