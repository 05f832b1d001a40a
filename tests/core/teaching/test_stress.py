import numpy as np
import pytest

from crfcnv_core.calls import Calls
from crfcnv_core.teaching import stress
from crfcnv_core.teaching.stress import LOSS_COUNT, ONE_CLONE, Scenario, outcome, trial


def test_the_papers_window_median_erases_a_clone_that_the_hmm_detects():
    assert outcome(trial("hmm", ONE_CLONE)) == (LOSS_COUNT, 0)
    assert outcome(trial("paper-crf", ONE_CLONE)) == (0, 0)
    assert outcome(trial("paper-crf", ONE_CLONE._replace(loss_length=3))) == (LOSS_COUNT, 0)


def test_the_gaussian_hmm_is_first_to_fail_under_outliers():
    assert stress.find_failure_threshold("hmm", Scenario()) == 1
    for method in ("robust-hmm", "paper-crf"):
        threshold = stress.find_failure_threshold(method, Scenario())
        assert threshold is None or threshold > 1


@pytest.mark.parametrize("method", stress.COMPARED_METHODS)
def test_detection_rates_span_zero_to_one_and_fall_with_normal_cells(method):
    pure_rates = stress.compute_detection_rates(method, False, "normal cells", 0)
    mixed_rates = stress.compute_detection_rates(method, False, "normal cells", 5)
    assert (pure_rates[0, 0], pure_rates[-1, -1]) == (0, 1)
    assert mixed_rates.mean() < pure_rates.mean()


@pytest.mark.parametrize("is_real", [False, True])
def test_the_inserted_loss_has_the_requested_length_and_amplitude(is_real):
    scenario = Scenario(is_real, "normal cells", 5, loss_length=3, loss_amplitude=1.0)
    profile = stress.simulate_scenario(scenario)
    is_loss = profile.copy_number == 1
    signal = profile.log2 - stress.get_background(is_real)
    assert is_loss.sum() == 3 * LOSS_COUNT
    np.testing.assert_allclose(signal, np.log2(0.9) * is_loss, atol=1e-12)


def test_detection_requires_a_loss_with_a_jaccard_index_of_one_half():
    profile = stress.simulate_scenario(Scenario(loss_length=10))  # probes 55 to 64 of each 120
    path = np.full((stress.CHROMOSOME_COUNT, stress.PROBES_PER_CHROMOSOME), 2)
    path[0, 55:65] = 1
    path[0, 58] = 0  # detected, although the copy number varies
    path[1, 60:65] = 1  # detected: exactly half
    path[2, 61:65] = 1  # too short
    path[3] = 1  # too long
    path[4, 55:65] = 3  # a gain
    path[5, 3] = 3  # false positive
    path[9, 55:65] = 1  # false positive
    assert outcome(Calls.from_path(profile, "hmm", path.ravel())) == (2, 2)
