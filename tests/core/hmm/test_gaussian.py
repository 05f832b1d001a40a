"""The Gaussian HMM and its robust subclass."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from factories import list_variants, make_profile, match_variants

from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.hmm.gaussian import GaussianHMM
from crfcnv_core.hmm.robust import RobustHMM
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours


@pytest.fixture(params=[GaussianHMM, RobustHMM])
def caller_type(request):
    return request.param


def make_noise(probe_count=600):
    return np.random.default_rng(0).normal(0, 0.1, probe_count)


def score_caller(caller, profiles):
    return score_calls(map(caller.call, profiles))


@pytest.mark.parametrize("states", [3, 4, 5, 6])
@pytest.mark.parametrize(
    "values", [make_noise(), make_noise(5000) * 3, make_noise() + 0.4, np.zeros(50)]
)
def test_a_sample_without_variants_is_neutral(caller_type, states, values):
    calls = caller_type(states=states).call(Profile.from_arrays(values))
    assert calls.copy_number.tolist() == [2]
    assert np.isfinite(calls.posterior).all()


@pytest.mark.parametrize(("states", "lowest", "highest"), [(3, 1, 3), (4, 0, 3), (6, 0, 5)])
def test_extreme_values_get_the_outer_state_of_their_sign(caller_type, states, lowest, highest):
    values = make_noise()
    values[100:120], values[300:320] = -8.8, 9
    calls = caller_type(states=states).call(Profile.from_arrays(values))
    assert calls.copy_number.tolist() == [2, lowest, 2, highest, 2]
    assert calls.bounds.tolist() == [0, 100, 120, 300, 320, 600]


@pytest.mark.parametrize("level", [-0.4, -0.55, -0.65, -0.85, -1.0])
def test_a_single_loss_is_one_copy(level):
    values = make_noise() + np.repeat([0, level, 0], [300, 40, 260])
    assert GaussianHMM().call(Profile.from_arrays(values)).copy_number.tolist() == [2, 1, 2]


def test_a_single_loss_is_one_copy_at_low_noise(caller_type):
    calls = caller_type().call(make_profile(("5", 50, 100, -1), noise=0.03))
    assert list_variants(calls) == [("5", 50, 100, 1)]


def test_scattered_dropouts_do_not_mask_variants(caller_type):
    profile = make_profile(("2", 50, 100, 0.58), ("5", 50, 100, -1))
    log2 = np.where(np.random.default_rng(1).random(len(profile)) < 0.05, -20, profile.log2)
    calls = caller_type().call(replace(profile, log2=log2))
    assert match_variants(list_variants(calls), [("2", 50, 100, 3), ("5", 50, 100, 1)])


def test_only_the_robust_model_ignores_outliers():
    values = make_noise()
    values[200:240] += 0.5
    values[[50, 220, 400]] = -3, -1, 2
    profile = Profile.from_arrays(values)
    assert RobustHMM().call(profile).bounds.tolist() == [0, 200, 240, 600]
    assert len(GaussianHMM().call(profile)) == 9


def test_tumours_of_unknown_purity_are_called_accurately_without_training(caller_type):
    score = score_caller(caller_type(states=6), simulate_tumours(10, seed=5))
    assert score.compute_f_score(2) > 0.88
    assert score.mae < 0.02


def test_training_learns_compressed_state_means(caller_type):
    cohort = [replace(profile, log2=profile.log2 / 5) for profile in simulate_tumours(12, seed=6)]
    fitted = caller_type(states=6).fit(cohort[:6])
    assert score_caller(fitted, cohort[6:]).mae < 0.02
    assert score_caller(caller_type(states=6), cohort[6:]).mae > 0.1
    assert msgspec.json.decode(msgspec.json.encode(fitted), type=caller_type) == fitted


def test_training_raises_the_stiffness_when_there_are_waves():
    cohort = simulate_tumours(
        6, seed=8, chromosomes=4, probes=800, purity=0.8, noise=0.1, waves=0.12
    )
    fitted = RobustHMM().fit(cohort[:3])
    baseline = fitted.with_settings(learned=msgspec.to_builtins(fitted.learned) | {"stiffness": 0})
    baseline_f = score_caller(baseline, cohort[3:]).compute_f_score(2)
    assert score_caller(fitted, cohort[3:]).compute_f_score(2) > baseline_f


def test_a_state_absent_from_the_labels_is_omitted_and_reported():
    labels = np.repeat([2, 3, 2], 200)
    profile = Profile.from_arrays(make_noise() + (labels - 2) / 2, copy_number=labels)
    fitted = GaussianHMM().fit([profile])
    assert fitted.call(profile).states == (2, 3)
    assert "no copy number 0 or 1" in fitted.notes[0]
    with pytest.raises(InputError, match="disagree with the data"):
        GaussianHMM().fit([replace(profile, log2=-profile.log2)])


def test_x_is_excluded_from_baum_welch():
    values = make_noise(900)
    values[300:] += 0.5
    profile = Profile.from_arrays(values, np.repeat(["1", "X"], [300, 600]))
    calls = GaussianHMM(sex="female", reference_sex="female").call(profile)
    assert calls.copy_number.tolist() == [2, 3]


@pytest.mark.parametrize(
    "setting", [{"iterations": 0}, {"decoding": "viterbi"}, {"outliers": 0.2}, {"stiffness": 3}]
)
def test_each_setting_changes_the_calls(setting):
    cohort = simulate_tumours(3, seed=7)
    default_path, changed_path = (
        np.concatenate([caller.call(profile).path for profile in cohort])
        for caller in (RobustHMM(), RobustHMM(**setting))
    )
    assert (default_path != changed_path).any()
