import numpy as np
import pytest

from crfcnv_core.teaching.overfitting import TRAINING_PROFILE, compute_probe_features, fit_grid


@pytest.fixture(scope="module")
def fits():
    """The regularisation path at u = 1, by ascending σ²."""
    return [fit for fit in fit_grid() if fit.training.model.u == 1]


def test_weak_regularisation_overfits(fits):
    validation_errors = [fit.validation.score.mae for fit in fits]
    weight_norms = [np.linalg.norm(fit.training.model.weights) for fit in fits]
    assert fits[-1].training.score.mae == 0 < fits[0].training.score.mae
    assert 1.5 * min(validation_errors) < min(validation_errors[0], validation_errors[-1])
    assert (np.diff(weight_norms) > 0).all()


def test_probe_features_match_the_displayed_equation(fits):
    model = fits[10].training.model
    features = compute_probe_features(model, 30)
    median = np.median(TRAINING_PROFILE.log2[29:32])
    assert (features.window, features.medians[30]) == (slice(29, 32), median)
    linear, quadratic = np.reshape(model.weights[:6], (2, 3))
    np.testing.assert_allclose(features.unary_potentials, linear * median + quadratic * median**2)
