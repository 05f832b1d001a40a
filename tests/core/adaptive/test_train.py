from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.adaptive.train import build_training_likelihood, train_weights
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.methods import call_samples
from crfcnv_core.simulate.tumours import simulate_tumours

CRF = AdaptiveCRF()


def test_training_on_a_few_simulated_samples_gives_a_working_model():
    weights = train_weights(build_training_likelihood(3), "Gaps between probes", CRF.get_weights())
    assert weights[CRF.get_feature_groups().index("Gaps between probes")] == 0
    assert (
        score_calls(
            call_samples(AdaptiveCRF(weights=weights), simulate_tumours(5))
        ).compute_f_score(2)
        > 0.8
    )
