from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hmmlearn import hmm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from crfcnv_core.hmm.model import Model, Prior, build_transition_matrix, decode, iter_baum_welch
from crfcnv_core.runs import compute_offsets

LENGTHS = [300, 1, 2, 197]
OFFSETS = compute_offsets(LENGTHS)


def make_models(state_count, seed=0):
    """Return a random model, its hmmlearn equivalent, and (probes, 1) values drawn from it."""
    rng = np.random.default_rng(seed)
    concentration = np.full(state_count, 5)
    start = rng.dirichlet(concentration)
    transition = 0.85 * np.eye(state_count) + 0.15 * rng.dirichlet(concentration, state_count)
    sds = rng.uniform(0.15, 0.25, state_count)
    model = Model(np.arange(state_count) * 0.5 - 1, sds, start, transition)
    reference = hmm.GaussianHMM(state_count, init_params="", n_iter=1, covars_prior=0, min_covar=0)
    reference.n_features = 1
    reference.startprob_, reference.transmat_ = start, transition
    reference.means_, reference.covars_ = model.means[:, None], sds[:, None] ** 2
    values, _ = reference.sample(sum(LENGTHS), random_state=seed)
    return model, reference, values


@pytest.mark.parametrize("state_count", [3, 4, 5, 6])
def test_likelihood_posteriors_and_paths_equal_hmmlearn(state_count):
    model, reference, values = make_models(state_count)
    potentials = model.scores(values[:, 0], OFFSETS)
    for decoding, algorithm in (("viterbi", "viterbi"), ("posterior", "map")):
        path, posterior, log_likelihood = decode(potentials, decoding)
        assert path.tolist() == reference.decode(values, LENGTHS, algorithm)[1].tolist()
        assert log_likelihood == pytest.approx(reference.score(values, LENGTHS), abs=1e-8)
        assert_allclose(posterior, reference.predict_proba(values, LENGTHS), atol=1e-9)


def test_a_baum_welch_step_without_priors_equals_hmmlearn():
    model, reference, values = make_models(4)
    _, (updated, _) = islice(iter_baum_welch(model, Prior(model), values[:, 0], OFFSETS), 2)
    reference.fit(values, LENGTHS)
    assert_allclose(updated.means, reference.means_[:, 0], atol=1e-7)
    assert_allclose(updated.sds**2, reference.covars_.ravel(), atol=1e-7)
    assert_allclose(updated.transition, reference.transmat_, atol=1e-7)
    assert_allclose(updated.start, reference.startprob_, atol=1e-7)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([0.0, 0.05]), st.floats(0.5, 1.5))
def test_baum_welch_is_monotonic_and_keeps_the_means_in_order(seed, outlier_probability, scale):
    model, _, values = make_models(4, seed)
    initial = replace(model, means=model.means * scale, outlier_probability=outlier_probability)
    iterates = iter_baum_welch(initial, Prior(initial), values[:, 0], OFFSETS)
    models, log_likelihoods = zip(*islice(iterates, 8), strict=True)
    assert (np.diff(log_likelihoods) > -1e-6).all()
    assert all((np.diff(iterate.means) > 0).all() for iterate in models)


def test_an_unused_state_keeps_its_prior():
    uniform = np.full(3, 1 / 3)
    transition = build_transition_matrix(uniform, 0.1)
    initial = Model(np.array([-50.0, 0, 50]), np.full(3, 0.1), uniform, transition)
    values = np.random.default_rng(0).normal(0, 0.1, 500)
    *_, (final, _) = iter_baum_welch(initial, Prior(initial), values, OFFSETS)
    assert_allclose(final.means[[0, 2]], [-50, 50])
    assert_allclose(final.transition[0], initial.transition[0])


def test_the_outlier_mixture_equals_its_formula():
    model, _, values = make_models(3)
    robust = replace(model, outlier_probability=0.1, outlier_distribution=(0.2, 1.5))
    inlier_density = 0.9 * norm.pdf(values, model.means, model.sds)
    density = inlier_density + 0.1 * norm.pdf(values, 0.2, 1.5)
    log_densities, inlier_probability = robust.compute_emissions(values[:, 0])
    assert_allclose(log_densities, np.log(density))
    assert_allclose(inlier_probability, inlier_density / density)
