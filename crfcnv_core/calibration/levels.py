"""The grid of levels, the true centred log2 ratios that the segment model has as its states.

The grid is uniform in asinh(level): fine near zero, where a purity of 0.02 has its steps, and
proportional further out. A distribution over levels is an array whose last axis is the grid.
"""

import numpy as np

LINEAR_RANGE_LOG2 = 0.08  # the spacing is constant below this level
RELATIVE_SPACING = 0.075  # about the dispersion of real segments, so a finer grid would add nothing

_ASINH_LEVELS = np.arange(-56, 72) * RELATIVE_SPACING
LEVELS = (LINEAR_RANGE_LOG2 * np.sinh(_ASINH_LEVELS)).astype(np.float32)  # from -2.7 to 8.2
LEVEL_WIDTHS = (LINEAR_RANGE_LOG2 * RELATIVE_SPACING * np.cosh(_ASINH_LEVELS)).astype(np.float32)
LEVEL_COUNT = len(LEVELS)


def compute_gaussian_density(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Evaluate Gaussians at every level, widened so that none falls between two levels.

    Args:
        mean: (...) means.
        variance: Variances, which broadcast to (..., levels).

    Returns:
        (..., levels) float32 densities, times √2π.
    """
    precision = 1 / (variance.astype(np.float32) + (LEVEL_WIDTHS / 2) ** 2)
    exponent = -0.5 * (LEVELS - mean[..., None].astype(np.float32)) ** 2 * precision
    return np.exp(np.maximum(exponent, -40)) * np.sqrt(precision)  # underflow would be slow


def discretise_gaussian(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the (..., levels) probabilities of Gaussians with (...) `mean` and `sd`."""
    return normalise_levels(compute_gaussian_density(mean, sd[..., None] ** 2) * LEVEL_WIDTHS)


def discretise_uniform(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the (..., levels) probabilities of uniform distributions from `low` to `high`."""
    upper = np.minimum(LEVELS + LEVEL_WIDTHS / 2, high[..., None])
    lower = np.maximum(LEVELS - LEVEL_WIDTHS / 2, low[..., None])
    return normalise_levels((upper - lower).clip(min=1e-20).astype(np.float32))


def normalise_levels(mass: np.ndarray) -> np.ndarray:
    """Return non-negative `mass`, scaled to sum to 1 along its last axis."""
    return mass / mass.sum(axis=-1, keepdims=True)
