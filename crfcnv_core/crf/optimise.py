"""Minimisation of loss(θ) + |θ − mean|² / 2σ² over P weights θ, along a path of σ² values."""

from collections.abc import Callable, Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import lsq_linear, minimize

from crfcnv_core.crf.linear import Derivatives

# Takes the (P,) weights, and whether to compute the Hessian.
type Loss = Callable[[np.ndarray, bool], Derivatives]

# These were set by hand. They govern the speed and the precision of a fit, not its optimum.

# Newton iterations for one σ²: a safeguard, since most fits along a path take one.
MAX_ITERATIONS = 200
# Previous solutions through which the next initial point is extrapolated.
EXTRAPOLATION_POINTS = 4
# Fits between exact Hessians. A stale one overstates the curvature, which stops Newton early.
HESSIAN_INTERVAL = 5
# Newton stops at this predicted decrease of the objective. It still takes the final step, which
# leaves the objective within a few millionths of its minimum.
PATH_TOLERANCE = 5e-5
# The same for a single σ², where further iterations cost little.
SINGLE_FIT_TOLERANCE = 1e-9
# The exact Hessian is recomputed unless an iteration divides the predicted decrease by this.
MIN_CONVERGENCE_RATE = 3
# The line search multiplies the step size by this after each trial that does not descend.
BACKTRACKING_FACTOR = 0.3
# Trials in one line search; the last step size is about 1e-10.
MAX_BACKTRACKING_STEPS = 20
# BFGS skips an update whose curvature along the step is below this, to stay positive definite.
MIN_BFGS_CURVATURE = 1e-12
# How far below zero rounding error may put an eigenvalue of a convex loss's Hessian.
EIGENVALUE_TOLERANCE = 1e-7
# Conjugate gradient stops at this maximum norm of the gradient.
CG_GRADIENT_TOLERANCE = 1e-6
# Conjugate gradient iterations for one σ²: a safeguard.
CG_MAX_ITERATIONS = 50_000


class Prior(NamedTuple):
    """A truncated isotropic Gaussian prior on the weights, apart from its variance σ².

    Attributes:
        mean: (P,) weights towards which the penalty shrinks.
        lower_bounds: (P,) minimum of each weight, or −inf.
    """

    mean: np.ndarray
    lower_bounds: np.ndarray


def compute_penalised_loss(
    loss: Loss, prior: Prior, sigma2: float, weights: np.ndarray, with_hessian: bool
) -> Derivatives:
    """Evaluate the objective: the loss plus the L2 penalty.

    Args:
        loss: The unpenalised loss.
        prior: Supplies the mean; the bounds are not checked.
        sigma2: Variance of the prior.
        weights: (P,) point of evaluation.
        with_hessian: Whether to compute the Hessian too.

    Returns:
        The objective's value and gradient, with the Hessian of the loss alone.
    """
    value, gradient, hessian = loss(weights, with_hessian)
    deviation = weights - prior.mean
    penalty = deviation @ deviation / (2 * sigma2)
    return Derivatives(value + penalty, gradient + deviation / sigma2, hessian)


def solve_newton_path(
    loss: Loss,
    prior: Prior,
    sigma2_values: Sequence[float],
    initial_weights: np.ndarray | None = None,
    hessian_interval: int = HESSIAN_INTERVAL,
) -> Iterator[np.ndarray]:
    """Follow the regularisation path by a predictor-corrector method.

    Polynomial extrapolation predicts each solution, and a bound-constrained Newton method corrects
    it, so most fits evaluate the loss once.

    Args:
        loss: The unpenalised loss.
        prior: The mean and the lower bounds of the weights.
        sigma2_values: Variances of the prior, in a non-decreasing geometric series.
        initial_weights: (P,) starting point of the first fit; the prior mean by default.
        hessian_interval: Number of fits between exact Hessians.

    Yields:
        (P,) optimal weights for each of `sigma2_values`.
    """
    tolerance = PATH_TOLERANCE if len(sigma2_values) > 1 else SINGLE_FIT_TOLERANCE
    solver = _NewtonSolver(loss, prior, tolerance, hessian_interval)
    weights = prior.mean if initial_weights is None else initial_weights
    recent_solutions = np.empty((0, len(prior.mean)))
    for sigma2 in sigma2_values:
        if len(recent_solutions):
            weights = _extrapolate_solutions(recent_solutions)
        weights = solver.minimise_objective(sigma2, np.maximum(weights, prior.lower_bounds))
        recent_solutions = np.vstack([weights, recent_solutions[: EXTRAPOLATION_POINTS - 1]])
        yield weights


def solve_conjugate_gradient_path(
    loss: Loss, prior: Prior, sigma2_values: Sequence[float]
) -> Iterator[np.ndarray]:
    """Fit each σ² from the prior mean by nonlinear conjugate gradient, as Yin & Li (2010) do.

    Args:
        loss: The unpenalised loss.
        prior: Supplies the mean; the bounds are ignored.
        sigma2_values: Variances of the prior.

    Yields:
        (P,) optimal weights for each of `sigma2_values`.
    """

    def evaluate_objective(weights: np.ndarray, sigma2: float) -> tuple[float, np.ndarray]:
        objective = compute_penalised_loss(loss, prior, sigma2, weights, with_hessian=False)
        return objective.value, objective.gradient

    options = {"gtol": CG_GRADIENT_TOLERANCE, "maxiter": CG_MAX_ITERATIONS}
    for sigma2 in sigma2_values:
        yield minimize(evaluate_objective, prior.mean, (sigma2,), "CG", jac=True, options=options).x


class _NewtonSolver:
    """Damped Newton's method, with BFGS updates between the costly exact Hessians."""

    def __init__(self, loss: Loss, prior: Prior, tolerance: float, hessian_interval: int) -> None:
        self.loss = loss
        self.prior = prior
        self.tolerance = tolerance
        self.hessian_interval = hessian_interval
        self.identity = np.eye(len(prior.mean))
        # The Hessian is that of the loss alone, so it carries over from one σ² to the next. These
        # values are placeholders: its age makes the first evaluation compute the exact one.
        self.hessian = self.identity
        self.hessian_age = hessian_interval
        self.previous_weights = prior.mean
        self.previous_gradient = prior.mean

    def minimise_objective(self, sigma2: float, weights: np.ndarray) -> np.ndarray:
        """Return the optimum for `sigma2`, starting from feasible `weights`."""
        self.hessian_age += 1
        is_stale = self.hessian_age >= self.hessian_interval
        objective = compute_penalised_loss(self.loss, self.prior, sigma2, weights, is_stale)
        previous_decrease = np.inf
        for _ in range(MAX_ITERATIONS):
            loss_gradient = objective.gradient - (weights - self.prior.mean) / sigma2
            self._update_hessian(weights, loss_gradient, objective.hessian)
            step = _solve_bounded_step(
                self.hessian + self.identity / sigma2,
                objective.gradient,
                self.prior.lower_bounds - weights,
            )
            predicted_decrease = float(-objective.gradient @ step / 2)
            if predicted_decrease < self.tolerance:
                return weights + step
            is_slow = predicted_decrease > previous_decrease / MIN_CONVERGENCE_RATE
            accepted = self._search_line(sigma2, weights, step, objective.value, is_slow)
            if accepted is None:
                break  # any further decrease is below the rounding error
            weights, objective = accepted
            previous_decrease = predicted_decrease
        return weights

    def _search_line(
        self, sigma2: float, weights: np.ndarray, step: np.ndarray, value: float, with_hessian: bool
    ) -> tuple[np.ndarray, Derivatives] | None:
        """Backtrack along `step` to the first point whose objective is below `value`."""
        for attempt in range(MAX_BACKTRACKING_STEPS):
            trial = weights + BACKTRACKING_FACTOR**attempt * step
            objective = compute_penalised_loss(self.loss, self.prior, sigma2, trial, with_hessian)
            if objective.value < value:
                return trial, objective
        return None

    def _update_hessian(
        self, weights: np.ndarray, gradient: np.ndarray, exact_hessian: np.ndarray
    ) -> None:
        """Adopt `exact_hessian` or, if it is empty, apply a BFGS update."""
        step = weights - self.previous_weights
        gradient_change = gradient - self.previous_gradient
        self.previous_weights, self.previous_gradient = weights, gradient
        if exact_hessian.size:
            self.hessian = _project_positive_semidefinite(exact_hessian)
            self.hessian_age = 0
            return
        predicted_change = self.hessian @ step
        curvature = step @ gradient_change
        predicted_curvature = step @ predicted_change
        if min(curvature, predicted_curvature) > MIN_BFGS_CURVATURE:
            self.hessian += np.outer(gradient_change, gradient_change / curvature)
            self.hessian -= np.outer(predicted_change, predicted_change / predicted_curvature)


def _extrapolate_solutions(solutions: np.ndarray) -> np.ndarray:
    """Continue the polynomial through equally spaced `solutions`, newest first, by one step."""
    count = len(solutions)
    coefficients = [(-1) ** lag * comb(count, lag + 1) for lag in range(count)]
    return coefficients @ solutions


def _project_positive_semidefinite(hessian: np.ndarray) -> np.ndarray:
    """Zero the negative eigenvalues, which arise because partial labels make the loss nonconvex."""
    try:  # Cholesky detects the usual, convex case quickly and without starting BLAS threads.
        np.linalg.cholesky(hessian + EIGENVALUE_TOLERANCE * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        return (eigenvectors * eigenvalues.clip(0)) @ eigenvectors.T
    return hessian


def _solve_bounded_step(
    hessian: np.ndarray, gradient: np.ndarray, min_step: np.ndarray
) -> np.ndarray:
    """Minimise the quadratic model subject to step ≥ `min_step`, by bounded least squares."""
    step = np.linalg.solve(hessian, -gradient)
    if (step >= min_step).all():
        return step
    cholesky_factor = np.linalg.cholesky(hessian)
    target = np.linalg.solve(cholesky_factor, -gradient)
    return lsq_linear(cholesky_factor.T, target, (min_step, np.inf), method="bvls").x
