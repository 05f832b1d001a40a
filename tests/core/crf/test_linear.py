"""The likelihood, its derivatives and its minimisation, against slow exact references."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from crfcnv_core.crf import linear, optimise
from crfcnv_core.crf.linear import UNCONSTRAINED, NegativeLogLikelihood

WEIGHT_COUNT = 11


def make_problem(lengths, state_count=3, shared_rows=False, unlabelled_fraction=0.0):
    """Return random features, weight index and weights. `shared_rows` uses a 4-row table."""
    rng = np.random.default_rng(state_count)
    probe_count = sum(lengths)
    is_unlabelled = rng.random(probe_count) < unlabelled_fraction
    labels = np.where(is_unlabelled, UNCONSTRAINED, rng.integers(state_count, size=probe_count))
    if shared_rows:
        pairwise = rng.normal(size=(4, 2, 1))
        transition_index = rng.integers(4, size=probe_count)
    else:
        pairwise = rng.normal(size=(probe_count, 2, state_count**2))
        transition_index = np.arange(probe_count)
    unary = rng.normal(size=(probe_count, 2, state_count))
    features = linear.Features(unary, pairwise, transition_index, labels, np.cumsum([0, *lengths]))
    weight_index = linear.WeightIndex(
        rng.integers(WEIGHT_COUNT, size=(2, state_count)),
        rng.integers(WEIGHT_COUNT, size=(2, state_count, state_count)),
        rng.integers(-1, 3, size=(2, state_count, state_count)).astype(float),
    )
    return features, weight_index, rng.normal(0, 0.5, WEIGHT_COUNT)


def compute_reference_score(features, weight_index, weights, path):
    state_count = weight_index.unary.shape[1]
    score = 0.0
    for i, k in enumerate(path):
        score += weights[weight_index.unary[:, k]] @ features.unary[i, :, k]
        if i not in features.offsets:
            j = path[i - 1]
            pair = (j * state_count + k) % features.pairwise.shape[2]
            values = features.pairwise[features.transition_index[i], :, pair]
            scaled_values = values * weight_index.pairwise_scale[:, j, k]
            score += weights[weight_index.pairwise[:, j, k]] @ scaled_values
    return score


@pytest.mark.parametrize("shared_rows", [False, True])
@pytest.mark.parametrize("unlabelled_fraction", [0.0, 0.5])
def test_likelihood_and_decoding_equal_enumeration(shared_rows, unlabelled_fraction):
    features, weight_index, weights = make_problem([4, 1], 3, shared_rows, unlabelled_fraction)
    paths = np.array(list(product(range(3), repeat=5)))
    scores = np.array(
        [compute_reference_score(features, weight_index, weights, path) for path in paths]
    )
    labels = features.fixed_states
    is_admissible = ((paths == labels) | (labels == UNCONSTRAINED)).all(axis=1)
    loss = NegativeLogLikelihood([features], weight_index, WEIGHT_COUNT)
    expected_loss = logsumexp(scores) - logsumexp(scores[is_admissible])
    assert loss(weights).value == pytest.approx(expected_loss)

    unlabelled = features._replace(fixed_states=np.full(5, UNCONSTRAINED))
    unconstrained_path = linear.decode_features(unlabelled, weight_index, weights)
    assert (unconstrained_path == paths[scores.argmax()]).all()
    constrained_path = linear.decode_features(features, weight_index, weights)
    assert (constrained_path == paths[is_admissible][scores[is_admissible].argmax()]).all()


@pytest.mark.parametrize(
    ("state_count", "shared_rows", "unlabelled_fraction"),
    [(2, False, 0), (3, True, 0.5), (6, False, 0.3)],
)
def test_derivatives_equal_finite_differences(state_count, shared_rows, unlabelled_fraction):
    features, weight_index, weights = make_problem(
        [150, 1, 2, 64], state_count, shared_rows, unlabelled_fraction
    )
    loss = NegativeLogLikelihood([features], weight_index, WEIGHT_COUNT)
    _, gradient, hessian = loss(weights, with_hessian=True)
    for index, step in enumerate(1e-5 * np.eye(WEIGHT_COUNT)):
        upper, lower = loss(weights + step), loss(weights - step)
        assert gradient[index] == pytest.approx((upper.value - lower.value) / 2e-5, abs=1e-5)
        assert hessian[index] == pytest.approx((upper.gradient - lower.gradient) / 2e-5, abs=1e-5)


@pytest.mark.parametrize("shared_rows", [False, True])
def test_loss_does_not_depend_on_the_batch_size(monkeypatch, shared_rows):
    features, weight_index, weights = make_problem([30, 7], shared_rows=shared_rows)
    partly_labelled, _, _ = make_problem([9, 20], 3, shared_rows, 0.5)
    parts = [features, partly_labelled, features.select_probes(np.arange(37) % 9 > 2)]
    batched = NegativeLogLikelihood(parts, weight_index, WEIGHT_COUNT)
    monkeypatch.setattr(linear, "BATCH_PROBES", 1)
    unbatched = NegativeLogLikelihood(parts, weight_index, WEIGHT_COUNT)
    assert (len(batched.batches), len(unbatched.batches)) == (1, 3)
    for actual, expected in zip(batched(weights, True), unbatched(weights, True), strict=True):
        assert actual == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("unlabelled_fraction", [0.0, 0.4])
def test_newton_path_reaches_the_bounded_optimum(unlabelled_fraction):
    features, weight_index, mean = make_problem([60, 40], unlabelled_fraction=unlabelled_fraction)
    loss = NegativeLogLikelihood([features], weight_index, WEIGHT_COUNT)
    prior = optimise.Prior(mean, np.where(np.arange(WEIGHT_COUNT) < 7, 0.0, -np.inf))
    sigma2_values = 0.01 * 1.25 ** np.arange(10)
    *_, solution = optimise.solve_newton_path(loss, prior, sigma2_values)

    def evaluate_objective(weights):
        objective = optimise.compute_penalised_loss(loss, prior, sigma2_values[-1], weights, False)
        return objective.value, objective.gradient

    bounds = [(bound, None) for bound in prior.lower_bounds]
    reference = minimize(evaluate_objective, mean, jac=True, bounds=bounds)
    assert (reference.x == 0).any()  # some bound is active
    assert (solution >= prior.lower_bounds).all()
    assert evaluate_objective(solution)[0] == pytest.approx(reference.fun, abs=1e-5)
