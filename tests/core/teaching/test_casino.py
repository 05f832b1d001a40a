import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from crfcnv_core.teaching import casino


@pytest.mark.parametrize(
    "run_experiment", [casino.run_dice_experiment, casino.run_log_ratio_experiment]
)
def test_baum_welch_exceeds_the_true_likelihood_and_improves_decoding(run_experiment):
    experiment = run_experiment()
    log_likelihoods = [model.log_likelihood for model in experiment.iterations]
    assert len(log_likelihoods) == casino.ITERATION_COUNT + 1
    assert (np.diff(log_likelihoods) > -1e-9).all()
    assert log_likelihoods[0] < experiment.true_model.log_likelihood < log_likelihoods[-1]
    accuracies = [np.mean(model.path == experiment.hidden_path) for model in experiment.iterations]
    assert accuracies[-1] > accuracies[0] + 0.1


def test_both_experiments_have_the_same_hidden_path():
    dice, log_ratios = casino.run_dice_experiment(), casino.run_log_ratio_experiment()
    assert dice.hidden_path.tolist() == log_ratios.hidden_path.tolist()


def test_categorical_baum_welch_matches_hmmlearn():
    experiment = casino.run_dice_experiment()
    initial, actual = experiment.iterations[0], experiment.iterations[10]
    faces = experiment.observations[:, None] - 1
    reference = CategoricalHMM(2, n_iter=10, tol=0, init_params="", params="te")
    reference.startprob_ = casino.START_PROBABILITIES
    reference.transmat_ = initial.transition
    reference.emissionprob_ = initial.emission
    reference.fit(faces)
    np.testing.assert_allclose(actual.emission, reference.emissionprob_, atol=1e-7)
    np.testing.assert_allclose(actual.transition, reference.transmat_, atol=1e-7)
    assert actual.log_likelihood == pytest.approx(reference.score(faces))
