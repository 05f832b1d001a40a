import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.crf import linear
from crfcnv_core.hmm.model import Model
from crfcnv_core.inference import chain
from crfcnv_core.teaching import rewriting
from crfcnv_core.teaching.simulation import simulate_array


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10_000), st.integers(1, 40))
def test_any_gaussian_hmm_is_a_crf_with_the_same_posterior(seed, probe_count):
    rng = np.random.default_rng(seed)
    profile = simulate_array(seed, 3, probe_count, noise_sd=0.3)
    distributions = rng.dirichlet(np.ones(3), 4)
    means, sds = np.sort(rng.normal(0, 0.5, 3)), rng.uniform(0.15, 0.5, 3)
    hmm = Model(means, sds, distributions[0], distributions[1:])
    hmm_potentials = hmm.scores(profile.log2, profile.offsets)
    crf_potentials = linear.compute_potentials(
        rewriting.build_features(profile),
        rewriting.WEIGHT_INDEX,
        rewriting.convert_hmm_to_weights(hmm),
    )
    expected, actual = map(chain.compute_posterior, (hmm_potentials, crf_potentials))
    assert actual.log_z == pytest.approx(expected.log_z)
    np.testing.assert_allclose(actual.marginals, expected.marginals, atol=1e-10)
    np.testing.assert_array_equal(
        chain.decode_viterbi(crf_potentials), chain.decode_viterbi(hmm_potentials)
    )


def test_the_constant_is_required_and_each_stage_lowers_the_test_error():
    comparison = rewriting.compare()
    assert np.abs(comparison.without_constant.posterior - comparison.hmm.posterior).max() > 0.9
    assert comparison.copied.score == comparison.hmm.score
    predictions = (comparison.without_constant, comparison.copied, *comparison.stages)
    errors = [prediction.score.absolute_error for prediction in predictions]
    assert (np.diff(errors) < 0).all()
