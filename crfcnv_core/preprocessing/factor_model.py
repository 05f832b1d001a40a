"""Probabilistic principal component analysis of a matrix whose entries each have a precision.

    values[i, j] = loadings[i] · factors[j] + noise[i, j],    factors[j] ~ N(0, I)

Rows are samples and columns are probes. A missing entry has precision 0. The fit is variational
(Ilin & Raiko 2010), so a factor that the data do not support shrinks to zero.
"""

from typing import NamedTuple

import numpy as np

ITERATION_COUNT = 12  # of expectation-maximisation; more changed no benchmark score
# Keeps the loadings' prior covariance invertible once a factor has shrunk to zero. In log2².
MIN_LOADING_VARIANCE = 1e-10


class Loadings(NamedTuple):
    """The Gaussian posterior of each sample's loadings.

    Attributes:
        mean: (samples, factors) posterior means.
        covariance: (samples, factors, factors) posterior covariances.
    """

    mean: np.ndarray
    covariance: np.ndarray


def fit_loadings(values: np.ndarray, precision: np.ndarray, factor_count: int) -> Loadings:
    """Fit the model. The result does not depend on the order of the samples.

    Args:
        values: (samples, probes) finite values.
        precision: (samples, probes) their inverse noise variances.
        factor_count: The maximum number of factors.
    """
    weighted_values = precision * values
    # A random projection starts every sample, even one that shares its probes with few others.
    mean = weighted_values @ np.random.default_rng(0).normal(size=(values.shape[1], factor_count))
    sample_variance = (weighted_values * values).sum(axis=1) / (precision.sum(axis=1) + 1e-30)
    mean *= np.sqrt(sample_variance / ((mean**2).sum(axis=1) + 1e-30))[:, None]
    loadings = Loadings(mean, np.zeros((len(mean), factor_count, factor_count)))
    identity = np.eye(factor_count)
    for _ in range(ITERATION_COUNT):
        factors, covariance = _infer_columns(
            _compute_moments(*loadings), loadings.mean, values, precision
        )
        factor_moments = _compute_moments(factors, covariance)
        prior_covariance = (
            _compute_moments(*loadings).mean(axis=0) + MIN_LOADING_VARIANCE * identity
        )
        mean, covariance = _infer_columns(
            factor_moments, factors, values.T, precision.T, np.linalg.inv(prior_covariance)
        )
        # Parameter expansion: rescaling the factors to unit covariance speeds up convergence.
        root = np.linalg.cholesky(factor_moments.mean(axis=0))
        loadings = Loadings(mean @ root, root.T @ covariance @ root)
    return loadings


def predict_leave_one_out(
    loadings: Loadings, values: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Predict each entry from the other samples' entries at the same probe.

    Args:
        loadings: The fitted model.
        values: (samples, probes) finite values, at any probes.
        precision: (samples, probes) their inverse noise variances.

    Returns:
        (samples, probes) posterior means; 0 where no other sample has a value.
    """
    mean = loadings.mean
    factors, covariance = _infer_columns(_compute_moments(*loadings), mean, values, precision)
    outer_products = _compute_moments(mean, 0).reshape(len(mean), -1)
    leverage = precision * (outer_products @ covariance.reshape(len(factors), -1).T)
    return (mean @ factors.T - leverage * values) / (1 - leverage)


def _compute_moments(mean: np.ndarray, covariance: np.ndarray | float) -> np.ndarray:
    """Return the (n, factors, factors) second moments of n Gaussian vectors."""
    return mean[:, :, None] * mean[:, None] + covariance


def _infer_columns(
    row_moments: np.ndarray,
    row_means: np.ndarray,
    values: np.ndarray,
    precision: np.ndarray,
    prior_precision: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mean and covariance of each column's vector, given those of the rows."""
    row_count, factor_count = row_means.shape
    if prior_precision is None:
        prior_precision = np.eye(factor_count)
    information = precision.T @ row_moments.reshape(row_count, -1)
    covariance = np.linalg.inv(information.reshape(-1, *prior_precision.shape) + prior_precision)
    return np.matvec(covariance, (precision * values).T @ row_means), covariance
