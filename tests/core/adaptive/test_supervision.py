from dataclasses import replace

import numpy as np
import pytest
from factories import list_variants, make_profile, match_variants

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.adaptive.weights import load_shipped_weights
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    create_folds,
    fit_regularisation_path,
)
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.io.models import format_model, parse_model
from crfcnv_core.methods import call_samples
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.simulate.tumours import simulate_tumours

CRF = AdaptiveCRF()
CLONAL_EVENTS = [("1", 0, 100, -1), ("2", 50, 200, 0.58), ("3", 200, 300, -1), ("4", 0, 80, 0.58)]


def add_labels(profile, *regions):
    labels = np.full(len(profile), -1, np.int8)
    for chromosome, start, stop, copy_number in regions:
        labels[dict(profile.iter_chromosomes())[chromosome]][start:stop] = copy_number
    return replace(profile, copy_number=labels)


def test_constrained_calls_follow_labels_that_plain_calls_ignore():
    profile = add_labels(make_profile(*CLONAL_EVENTS), ("2", 0, 300, 2), ("7", 20, 21, 4))
    assert list_variants(CRF.call(profile)) == list_variants(CRF.call(make_profile(*CLONAL_EVENTS)))
    path = CRF.call_constrained(profile).path
    assert (path == profile.copy_number)[profile.label_mask].all() and path[:100].max() == 1


def test_a_contradicting_label_changes_no_other_chromosome():
    for profile in simulate_tumours(12, 5):
        model, other_probes = AdaptiveCRF(u=3), slice(profile.offsets[1], None)
        unconstrained = model.call(profile).path
        labels = np.full(len(profile), -1, np.int8)
        labels[10:30] = 1 if unconstrained[20] >= 2 else 3
        constrained = model.call_constrained(replace(profile, copy_number=labels)).path
        assert (constrained[other_probes] == unconstrained[other_probes]).all()


def test_one_label_determines_the_copy_number_of_a_level():
    profile = make_profile(*(event for event in CLONAL_EVENTS if event[3] > 0))
    model = CRF.fit([add_labels(profile, ("2", 60, 190, 4))])
    assert [copy_number for *_, copy_number in list_variants(CRF.call(profile))] == [3, 3]
    assert [copy_number for *_, copy_number in list_variants(model.call(profile))] == [4, 4]
    assert not model.notes and parse_model(format_model(model), "model") == model


def test_a_few_labels_increase_the_sensitivity_to_weak_events():
    weak_events = [(chromosome, 100, 104, 0.35) for chromosome in "5678"]
    expected = [(chromosome, 100, 104, 3) for chromosome in "5678"]
    profile = make_profile(*CLONAL_EVENTS, *weak_events)
    model = CRF.fit([add_labels(profile, *expected)])
    assert len(list_variants(CRF.call(profile))) < 7
    assert match_variants(list_variants(model.call(profile))[4:], expected)


def test_labels_on_variants_alone_do_not_bias_the_model_towards_variants():
    for seed in range(4):
        training, *held_out = simulate_tumours(4, seed, purity=0.5, noise=0.18)
        labels = np.where(training.copy_number == 2, np.int8(-1), training.copy_number)
        model = AdaptiveCRF(sigma2=400).fit([replace(training, copy_number=labels)])
        assert score_calls(call_samples(model, held_out)).mae < 0.045


def test_an_inconsistent_label_is_reported_and_changes_no_call():
    profile = make_profile(*CLONAL_EVENTS)
    model = CRF.fit([add_labels(profile, ("7", 0, 200, 3))])
    assert "left out 1 " in model.notes[0] and model.notes[0] in model.call(profile).notes
    assert "s 7:1-1,990,001" in model.notes[0] and not model.sample_levels
    assert list_variants(model.call(profile)) == list_variants(CRF.call(profile))


def test_labels_that_agree_with_the_calls_change_nothing():
    profile = simulate_tumours(1)[0]
    model = AdaptiveCRF(sigma2=400).fit([replace(profile, copy_number=CRF.call(profile).path)])
    assert model == AdaptiveCRF(sigma2=400, weights=load_shipped_weights())


def test_a_label_sets_the_purity_of_no_other_sample():
    gains = [event for event in CLONAL_EVENTS if event[3] > 0]
    labelled, other = make_profile(*gains), make_profile(*gains, seed=1)
    model = CRF.fit([add_labels(labelled, ("2", 60, 190, 4))])
    assert model.call(labelled).quality.state_means[4] == pytest.approx(0.58, abs=0.05)
    assert model.call(other).quality == CRF.call(other).quality
    assert list_variants(model.call(other)) == list_variants(CRF.call(other))


@pytest.mark.parametrize("copy_number", [2, 4])
def test_a_label_on_egfr_in_a_panel_changes_no_call_on_amplicons(
    benchmark_data_directory, copy_number
):
    paths = [
        benchmark_data_directory / "formats" / n for n in ("tumour-panel.cnr.gz", "amplicon.cnr")
    ]
    panel, amplicons = (read_profiles(path)[0] for path in paths)
    labels = np.where(panel.gene == "EGFR", copy_number, -1).astype(np.int8)
    model = CRF.fit([replace(panel, copy_number=labels)])
    assert model.call(amplicons).table().equals(CRF.call(amplicons).table())


def test_training_does_not_worsen_held_out_calls_and_validation_scores_those_calls():
    (fold,) = create_folds(simulate_tumours(12, 3), "split")
    untrained = score_calls(call_samples(AdaptiveCRF(u=0), fold.validate))
    for model, score, _ in fit_regularisation_path(CRF, fold, 0, SIGMA2_GRID[::15]):
        assert score == score_calls(call_samples(model, fold.validate))
        assert score.compute_f_score(2) > untrained.compute_f_score(2) - 0.01


def test_a_weaker_penalty_moves_the_weights_further_from_the_shipped_ones():
    (fold,) = create_folds(simulate_tumours(6), "split")
    results = list(fit_regularisation_path(CRF, fold, 1, SIGMA2_GRID[::10]))
    distances = [
        np.linalg.norm(result.model.get_weights() - load_shipped_weights()) for result in results
    ]
    assert distances == sorted(distances) and distances[0] > 0 and results[0].score.mae < 0.03
