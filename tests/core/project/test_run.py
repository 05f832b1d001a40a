from dataclasses import replace

import numpy as np
import pytest

from crfcnv_core.evaluation.cross_validation import SCHEMES, SIGMA2_GRID
from crfcnv_core.evaluation.training import train_model
from crfcnv_core.io.labels import Label
from crfcnv_core.methods import create_caller
from crfcnv_core.preprocessing.labelling import apply_labels
from crfcnv_core.project.curation import Override
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.run import Run
from crfcnv_core.project.validation import cross_validate
from crfcnv_core.simulate.tumours import simulate_tumours

PROFILES = tuple(simulate_tumours(6, chromosomes=6))
PROBE_EFFECTS = np.random.default_rng(0).normal(0, 0.15, len(PROFILES[0]))
COHORT = tuple(replace(profile, log2=profile.log2 + PROBE_EFFECTS) for profile in PROFILES)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("method", ["paper-crf", "crf", "hmm"])
def test_ground_truth_does_not_leak_into_calls(method, scheme):
    def compute_posterior(profile):
        run = Run(Dataset("", (profile, *PROFILES[1:])), create_caller(method), scheme)
        return run.get_calls(profile).posterior

    mislabelled = replace(PROFILES[0], copy_number=PROFILES[0].copy_number[::-1].copy())
    assert np.array_equal(compute_posterior(PROFILES[0]), compute_posterior(mislabelled))


def test_grid_model_matches_direct_fit():
    run = Run(Dataset("", PROFILES), create_caller("paper-crf", u=2, sigma2=SIGMA2_GRID[10]))
    assert run.folds[0].test[0] is PROFILES[4]
    expected = run.caller.fit(PROFILES[:2])
    assert run.get_sample_model(PROFILES[4]).weights == pytest.approx(expected.weights, abs=0.02)
    assert np.array_equal(run.get_calls(PROFILES[4]).path, expected.call(PROFILES[4]).path)


def test_labels_and_overrides_affect_only_their_sample():
    first, second = profiles = tuple(replace(p, copy_number=None) for p in PROFILES[:2])
    run = Run(Dataset("", profiles), create_caller("crf"))
    label = Label(first.name, "1", int(first.start[10]), int(first.end[19]), 5)
    edited = replace(run, labels=(label,), overrides=(Override(first.name, "centre", 0.25),))
    calls = edited.get_calls(first)
    assert set(calls.path[10:20]) == {5}
    assert calls.quality.centre == 0.25
    assert calls.profile.copy_number is None
    assert edited.get_calls(second) is run.get_calls(second)


def test_model_excludes_sample_overrides():
    first = PROFILES[0]
    overrides = (Override(first.name, "centre", 0.25),)
    run = Run(Dataset("", PROFILES[:3]), create_caller(), overrides=overrides)
    assert (run.get_model(first).centre, run.get_sample_model(first).centre) == (None, 0.25)


def test_grid_corrects_cohort_as_cross_validate_does():
    caller = create_caller(cohort=True, u=2)
    expected, _ = cross_validate(caller, COHORT, ["u"], scheme="split")
    run = Run(Dataset("", COHORT), caller, "split")
    weights = [result.model.weights for result in run.iter_grid_row(run.folds[0], 2)]
    assert weights == [result.model.weights for result in expected[0]]


def test_retraining_corrects_cohort_as_train_model_does():
    profiles = tuple(replace(profile, copy_number=None) for profile in COHORT)
    first = profiles[0]
    copy_number = int(COHORT[0].copy_number[10]) + 1  # a label that agrees trains nothing
    labels = (Label(first.name, "1", int(first.start[10]), int(first.end[14]), copy_number),)
    caller = create_caller(cohort=True)
    labelled = [apply_labels(profile, labels) for profile in profiles]
    expected = train_model(caller, labelled, ["u", "sigma2"]).model
    assert expected != caller.fit(labelled)  # the correction matters on this cohort
    assert Run(Dataset("", profiles), caller, training_labels=labels).get_model(first) == expected
