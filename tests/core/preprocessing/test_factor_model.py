import numpy as np
import pytest

from crfcnv_core.preprocessing.factor_model import Loadings, fit_loadings, predict_leave_one_out


def test_prediction_is_the_gaussian_conditional_mean_given_the_other_samples():
    rng = np.random.default_rng(0)
    mean, values = rng.normal(size=(5, 2)), rng.normal(size=(5, 3))
    precision = rng.uniform(0.5, 5, values.shape)
    actual = predict_leave_one_out(Loadings(mean, np.zeros((5, 2, 2))), values, precision)
    for sample, probe in np.ndindex(values.shape):
        others = np.arange(5) != sample
        covariance = mean[others] @ mean[others].T + np.diag(1 / precision[others, probe])
        solution = np.linalg.solve(covariance, values[others, probe])
        assert actual[sample, probe] == pytest.approx(mean[sample] @ mean[others].T @ solution)


def test_factors_are_recovered_from_a_matrix_with_missing_entries():
    rng = np.random.default_rng(1)
    signal = rng.normal(0, 0.2, (40, 3)) @ rng.normal(size=(3, 500))
    is_observed = rng.random(signal.shape) < 0.7
    values = is_observed * (signal + rng.normal(0, 0.1, signal.shape))
    precision = 100.0 * is_observed
    prediction = predict_leave_one_out(fit_loadings(values, precision, 8), values, precision)
    assert (prediction - signal).std() < 0.05 < 0.25 < signal.std()
