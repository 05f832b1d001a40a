from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from crfcnv_core.cbs import segmentation
from crfcnv_core.cbs.model import CBS
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours

CALLERS = [CBS(), CBS(undo="sdundo"), CBS(undo="prune"), CBS(calling="merge-levels")]


def make_noise(probe_count, sd=0.1, seed=0):
    return sd * np.random.default_rng(seed).standard_normal(probe_count)


def compute_mae(caller, profiles):
    return score_calls(map(caller.call, profiles)).mae


@pytest.mark.parametrize("offset", [0.0, 0.4])
def test_samples_without_variants_have_breakpoints_but_no_calls(offset):
    chromosome = np.arange(4000) // 200
    results = [
        CBS().call(Profile.from_arrays(offset + make_noise(4000, 0.3, seed), chromosome))
        for seed in range(20)
    ]
    assert max(map(len, results)) > 20
    assert not any(calls.variant_mask.any() for calls in results)


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("probe_count", [0, 1, 2, 3, 4, 5, 300])
def test_short_and_constant_chromosomes_are_neutral(caller, probe_count):
    calls = caller.call(Profile.from_arrays(np.full(probe_count, 0.1)))
    assert calls.path.tolist() == [2] * probe_count
    assert calls.log2 == pytest.approx([0.1] * min(probe_count, 1))


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize(("states", "lowest", "highest"), [(3, 1, 3), (6, 0, 5)])
def test_extreme_values_get_the_outer_state_of_their_sign(caller, states, lowest, highest):
    values = make_noise(600)
    values[100:130], values[400:430] = -20, 8.8
    path = caller.with_settings(states=states).call(Profile.from_arrays(values)).path
    assert path[[0, 110, 250, 410]].tolist() == [2, lowest, 2, highest]


def test_smoothing_prevents_an_outlier_from_masking_a_gain():
    values = make_noise(300)
    values[50:60] += 0.5
    values[200] = 20
    profile = Profile.from_arrays(values)
    assert CBS().call(profile).bounds.tolist() == [0, 50, 60, 300]
    assert len(CBS(smooth=False).call(profile)) == 1


def test_two_dropouts_in_one_smoothing_window_are_not_called():
    values = make_noise(400)
    values[[320, 325]] = -20
    assert not CBS().call(Profile.from_arrays(values, np.arange(400) // 100)).variant_mask.any()


def test_a_single_probe_chromosome_is_not_smoothed():
    profile = Profile.from_arrays([*make_noise(50), 0.0], ["1"] * 50 + ["2"])
    assert CBS().call(profile).log2[-1] == 0


def test_one_outlier_in_a_short_segment_is_not_split_off():
    assert len(CBS().call(Profile.from_arrays([-0.01, 0.02, 0.02, 0.07, 0.26]))) == 1


def test_breakpoints_do_not_depend_on_row_order_or_threads(monkeypatch):
    (profile,) = simulate_tumours(1, seed=3, probes=300, waves=0.08)
    rng = np.random.default_rng(0)
    weight = rng.uniform(0.3, 1, len(profile))
    order = rng.permutation(len(profile))
    expected = CBS().call(replace(profile, weight=weight)).bounds
    columns = (profile.log2, profile.expand_to_probes(profile.chromosomes), profile.start)
    shuffled = Profile.from_arrays(*(column[order] for column in columns), weight=weight[order])
    monkeypatch.setattr(segmentation, "CHUNK_PROBES", 100)
    with ThreadPoolExecutor(4) as executor:
        for calls in executor.map(CBS().call, [shuffled] * 4):
            assert np.array_equal(calls.bounds, expected)


def test_probes_of_negligible_weight_make_no_segment():
    values, weight = make_noise(200), np.ones(200)
    values[80:84], weight[80:84] = 1.0, 1e-30
    assert len(CBS().call(Profile.from_arrays(values))) == 3
    assert len(CBS().call(Profile.from_arrays(values, weight=weight))) == 1


def test_fit_lowers_the_test_error_and_keeps_explicit_settings():
    train = simulate_tumours(8, seed=4, purity=0.4)
    test = simulate_tumours(8, seed=5, purity=0.4)
    fitted = CBS().fit(train)
    assert compute_mae(fitted, test) < compute_mae(CBS(), test) * 0.6
    assert msgspec.json.decode(msgspec.json.encode(fitted), type=CBS) == fitted
    constrained = CBS(loss=-0.5, undo="prune").fit(train)
    assert (constrained.loss, constrained.undo) == (-0.5, "prune")
    with pytest.raises(InputError, match="no labels"):
        CBS().fit([replace(train[0], copy_number=None)])


def test_fit_selects_sdundo_when_waves_cause_breakpoints():
    profiles = simulate_tumours(4, seed=6, probes=300, purity=1.0, noise=0.08, waves=0.15)
    fitted = CBS().fit(profiles)
    assert fitted.undo == "sdundo"
    assert compute_mae(fitted, profiles) < compute_mae(CBS(undo="none").fit(profiles), profiles)
