"""Spike-ins, detection maps, stability and cross-validation, through the Python interface."""

from dataclasses import replace

import crfcnv
import numpy as np
import pytest
from scipy import stats

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.background import Background
from crfcnv_core.evaluation.detection_map import iter_detection_cells
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.project import Project
from tests.factories import AUTOSOMES, make_profile

LOSS, GAIN = np.log2(0.7), np.log2(1.3)  # one copy, in 60% of the cells
TUMOUR = make_profile(("1", 50, 200, LOSS), ("3", 0, 300, GAIN), ("5", 100, 160, LOSS))


def test_spike_ins_have_the_centre_levels_and_noise_of_the_sample():
    planted = crfcnv.spike_in(replace(TUMOUR, log2=TUMOUR.log2 + 0.2))
    assert len({profile.name for profile in planted}) == 15
    log2 = np.concatenate([profile.log2 for profile in planted])
    labels = np.concatenate([profile.copy_number for profile in planted])
    for copy_number, level in ((1, LOSS), (2, 0), (3, GAIN)):
        assert log2[labels == copy_number].mean() == pytest.approx(0.2 + level, abs=0.03)
        assert log2[labels == copy_number].std() == pytest.approx(0.12, abs=0.015)


def test_spike_ins_depend_on_the_seed_and_never_on_labels():
    labelled = replace(TUMOUR, copy_number=np.full(len(TUMOUR), 3, np.int8))
    first, same, other = (
        crfcnv.spike_in(data, seed=seed)[0]
        for data, seed in ((TUMOUR, 1), (labelled, 1), (TUMOUR, 2))
    )
    np.testing.assert_array_equal(first.log2, same.log2)
    assert (first.copy_number != other.copy_number).mean() > 0.1


def test_a_normal_genome_gets_events_on_an_excerpt_of_its_autosomes():
    profile = make_profile(names=(*AUTOSOMES, "X"))
    for planted in crfcnv.spike_in(profile, max_probes=1000):
        assert 900 < len(planted) <= 1000
        assert "X" not in planted.chromosomes
        assert 0 < (planted.copy_number != 2).mean() < 0.5


def test_planted_depth_is_proportional_to_copy_number():
    depth = np.random.default_rng(0).poisson(
        np.repeat([200, 100, 200, 300, 200], [900, 100, 900, 100, 900])
    )
    profile = crfcnv.Profile.from_arrays(np.log2(depth / 200), depth=depth)
    planted = crfcnv.spike_in(profile)
    depths = np.concatenate([sample.depth for sample in planted])
    labels = np.concatenate([sample.copy_number for sample in planted])
    for copy_number in (1, 3):
        assert depths[labels == copy_number].mean() == pytest.approx(100 * copy_number, rel=0.06)
        assert depths[labels == copy_number].var() == pytest.approx(100 * copy_number, rel=0.25)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros(5), {}, "needs 20 probes on the autosomes, not 5"),
        (TUMOUR, {"seed": -1}, "seed must be 0 or more"),
        (TUMOUR, {"max_probes": 3}, "max_probes must be 100 or more"),
    ],
)
def test_invalid_spike_in_arguments_are_named(data, options, message):
    with pytest.raises(crfcnv.InputError, match=message):
        crfcnv.spike_in(data, **options)


def test_spike_ins_rank_the_grid_as_the_true_labels_do():
    samples = crfcnv.simulate()
    true_errors, estimated_errors = (
        crfcnv.cross_validate(data, scheme="split").table()["mae"]
        for data in (samples, crfcnv.spike_in(samples))
    )
    assert stats.spearmanr(true_errors, estimated_errors).statistic > 0.7


def test_a_threshold_detects_the_events_that_cross_it():
    def call_by_threshold(profile):
        return Calls.from_path(profile, "", 1 + np.digitize(profile.log2, [-0.27, 0.27]))

    (calls,) = crfcnv.call(make_profile(noise=0.005))
    background = Background.from_calls(calls)._replace(compression=1.0)
    # At 0.5 a gain is at 0.32 and a loss at -0.42; at 0.3 they are at 0.20 and -0.23.
    for cell in iter_detection_cells(call_by_threshold, background):
        assert cell.sensitivity == (cell.cell_fraction >= 0.5)


def test_a_noisier_sample_has_a_worse_detection_map():
    samples = [make_profile(noise=noise, probes=60, name=str(noise)) for noise in (0.05, 0.4)]
    table = crfcnv.measure_detection(samples, "hmm")
    assert table["probes"].max() == 50  # longer events do not fit
    sensitivity = table.groupby("sample")["sensitivity"].mean()
    assert sensitivity["0.05"] > sensitivity["0.4"] + 0.2


def test_a_short_call_is_less_stable_than_a_long_one():
    table = crfcnv.measure_stability(
        make_profile(("1", 50, 150, -1), ("2", 100, 103, -1), noise=0.05)
    )
    assert table["probes"].tolist() == [100, 3]
    assert table["stability"].tolist() == [1, 0.5]  # a call needs u + 1 probes


@pytest.mark.parametrize("method", crfcnv.METHODS)
def test_cross_validate_gives_the_scores_of_the_dashboard(method):
    is_depth = crfcnv.METHODS[method].needs_depth
    samples = (
        crfcnv.dataset("simulated-depth")[:6] if is_depth else crfcnv.simulate(6, chromosomes=5)
    )
    project = Project.from_dataset(Dataset("", tuple(samples)))
    run = project.create_run(method)
    expected = score_calls(map(run.get_calls, samples), state_count=project.analysis.state_count)
    cell = {"u": 1, "sigma2": run.caller.sigma2} if "crf" in method else {}
    scores = crfcnv.cross_validate(samples, method, **cell).test.score_intervals()
    assert scores.loc["F", "value"] == expected.compute_f_score(2)
    assert scores.loc["MAE", "low"] <= expected.mae == scores.loc["MAE", "value"]
