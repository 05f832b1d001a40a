"""Siegmund's tail probability and the sequential stopping boundary, which save permutations.

Both follow Venkatraman & Olshen (2007).
"""

import math

import numpy as np

from crfcnv_core.inference.jit import jit

# Permutations in a full test: DNAcopy's `nperm`.
PERMUTATION_COUNT = 10_000
# Probability of stopping early as significant in the closest case that is not: DNAcopy's `eta`.
EARLY_STOP_ERROR_RATE = 0.05
# Intervals of the numerical integral over arc lengths: DNAcopy's `ngrid`.
INTEGRATION_STEPS = 100
# Bisection steps for the boundary's level, which give it to about 2e-7.
BISECTION_STEPS = 18
# ζ(1/2 - k) / (k! (2k + 1)): coefficients of the power series of ln ν, highest order first.
NU_SERIES = (0.00444101 / 216, 0.00851693 / 42, -0.0254852 / 10, -0.20788622 / 3, -1.46035451)


@jit
def compute_tail_probability(t_statistic: float, probe_count: int, min_fraction: float) -> float:
    """Approximate the probability that Gaussian noise reaches a statistic on a long arc.

    Args:
        t_statistic: The observed maximal t statistic.
        probe_count: Number of probes in the segment.
        min_fraction: Smallest fraction of the segment's weight in a long arc.

    Returns:
        Siegmund's approximation of the p-value over the long arcs.
    """
    step = (0.5 - min_fraction) / INTEGRATION_STEPS
    integral = previous_antiderivative = 0.0
    for index in range(INTEGRATION_STEPS):
        midpoint = 0.5 + (index + 0.5) * step
        end = 0.5 + (index + 1) * step
        # Of 1 / (x (1 - x))²; it is 0 at x = 1/2.
        antiderivative = (2 * end - 1) / (end * (1 - end)) + 2 * math.log(end / (1 - end))
        nu = _compute_nu(t_statistic / math.sqrt(probe_count * midpoint * (1 - midpoint)))
        integral += nu**2 * (antiderivative - previous_antiderivative)
        previous_antiderivative = antiderivative
    gaussian_term = math.exp(-t_statistic * t_statistic / 2)
    return t_statistic**3 * gaussian_term / math.sqrt(8 * math.pi) * integral


@jit
def _compute_nu(x: float) -> float:
    """Return Siegmund's overshoot correction ν(x)."""
    total = 0.0
    if x < 2:  # the defining sum needs (17 / x)² terms, so use the power series
        for coefficient in NU_SERIES:
            total = coefficient - total * x * x / 8
        return math.exp(total * x / math.sqrt(2 * math.pi))
    for k in range(1, int((17 / x) ** 2) + 2):
        total += math.erfc(x * math.sqrt(k / 8)) / k
    return 2 / (x * x) * math.exp(-total)


@jit
def compute_stopping_boundary(critical_count: int) -> np.ndarray:
    """Compute when a permutation test may stop and declare significance.

    Args:
        critical_count: Smallest number of exceedances in a full test that is not significant.

    Returns:
        (critical_count,) entry r is the number of permutations after which a test with only r
        exceedances stops.
    """
    boundary = np.empty(critical_count, np.int64)
    low, high = 0.0, EARLY_STOP_ERROR_RATE * 1.001
    for _ in range(BISECTION_STEPS):
        level = (low + high) / 2
        _fill_boundary(boundary, level)
        if _compute_crossing_probability(boundary) > EARLY_STOP_ERROR_RATE * (1 + 1e-9):
            high = level
        else:
            low = level
    _fill_boundary(boundary, low)
    return boundary


@jit
def _fill_boundary(boundary: np.ndarray, level: float) -> None:
    """Set entry r to the first draw count at which the hypergeometric CDF at r is <= `level`."""
    critical_count = len(boundary)
    draw_count = 0
    cdf = 0.0
    for r in range(critical_count):
        log_ways = _compute_log_binomial(draw_count, r) + _compute_log_binomial(
            PERMUTATION_COUNT - draw_count, critical_count - r
        )
        pmf = math.exp(log_ways - _compute_log_binomial(PERMUTATION_COUNT, critical_count))
        cdf += pmf
        previous_stop = draw_count
        while draw_count < PERMUTATION_COUNT and (cdf > level or draw_count == previous_stop):
            remaining = PERMUTATION_COUNT - draw_count
            cdf -= pmf * ((critical_count - r) / remaining)
            draw_count += 1
            pmf *= draw_count * (remaining - critical_count + r) / ((draw_count - r) * remaining)
        boundary[r] = draw_count


@jit
def _compute_crossing_probability(boundary: np.ndarray) -> float:
    """Return the probability of crossing `boundary`, counting paths by their last three steps."""
    critical_count = len(boundary)
    log_total = _compute_log_binomial(PERMUTATION_COUNT, critical_count)
    probability = 0.0
    for r in range(critical_count):
        remaining = PERMUTATION_COUNT - boundary[r]
        log_suffix = _compute_log_binomial(remaining, critical_count - r) - log_total
        # The three preceding stops, earliest first.
        first = boundary[r - 3] if r > 2 else 0
        second = boundary[r - 2] if r > 1 else 0
        third = boundary[r - 1] if r > 0 else 0
        # The ways for 0, 1 or 2 of the r exceedances to fall after `first` without a stop.
        pair_ways = (second - first) * (third - second + (second - first - 1) / 2)
        for late_count, ways in enumerate((1.0, float(third - first), pair_ways)):
            log_prefix = _compute_log_binomial(first, r - late_count)
            probability += ways * math.exp(log_prefix + log_suffix)
    return probability


@jit
def _compute_log_binomial(n: int, k: int) -> float:
    if not 0 <= k <= n:
        return -np.inf
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
