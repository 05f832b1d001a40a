import pytest

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.crf import linear
from crfcnv_core.inference import chain
from crfcnv_core.simulate.tumours import simulate_tumours


@pytest.mark.parametrize("states", [3, 6])
def test_sparse_and_dense_features_give_the_same_potentials(states):
    (profile,) = simulate_tumours(1, waves=0.08, outliers=0.01)
    model = AdaptiveCRF(states=states)
    weights = model.get_weights() + 1
    chunk = model.create_feature_builder(profile).build_chunk(profile.offsets)
    sparse = chunk.compute_potentials(weights)
    dense = linear.compute_potentials(
        chunk.build_dense_features(), model.build_weight_index(), weights
    )
    assert chain.compute_posterior(sparse).log_z == pytest.approx(
        chain.compute_posterior(dense).log_z
    )


def test_emissions_are_symmetric_under_reversal():
    (profile,) = simulate_tumours(1, chromosomes=1, probes=2048, waves=0.08)
    builder = AdaptiveCRF().create_feature_builder(profile)
    forward = builder.build_chunk(profile.offsets).unary_terms[0].values
    builder.values = builder.values[::-1]
    backward = builder.build_chunk(profile.offsets).unary_terms[0].values
    assert backward[::-1] == pytest.approx(forward, abs=1e-3)
