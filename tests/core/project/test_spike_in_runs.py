from dataclasses import replace

import numpy as np
import pytest

from crfcnv_core.methods import create_caller
from crfcnv_core.project.alterations import list_alterations
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.project import Project
from crfcnv_core.project.spike_ins import SPIKE_IN_TRAINING_NOTE
from tests.factories import list_variants, make_profile, match_variants

PROFILE = make_profile(("1", 50, 150, -1), ("4", 100, 200, 0.58), probes=200)


def create_project(**changes):
    project = Project.from_dataset(Dataset("", (PROFILE,)))
    return replace(project, analysis=project.analysis._replace(**changes))


def test_planted_events_never_train_the_default_method_or_a_default_run():
    project = create_project(settings={"crf": {"sigma2": 400.0}})
    run = project.create_run("crf")
    scored_run = project.spike_ins.select_scored_run(run)
    assert scored_run.get_model(scored_run.dataset.profiles[0]).weights
    np.testing.assert_array_equal(
        run.get_calls(PROFILE).posterior, create_caller().call(PROFILE).posterior
    )
    for method, default_run in project.create_runs().items():
        assert default_run.get_model(PROFILE) == project.create_caller(method)


def test_the_paper_crf_calls_unlabelled_data_and_says_what_trained_it():
    project = create_project(methods=("crf", "paper-crf"), preferred_method="paper-crf")
    calls = project.create_run("paper-crf").get_calls(PROFILE)
    assert match_variants(list_variants(calls), [("1", 50, 150, 1), ("4", 100, 200, 3)])
    assert SPIKE_IN_TRAINING_NOTE in calls.notes
    (alteration,) = list_alterations(project, PROFILE.name)
    assert alteration.description == "Paper's CRF: trained on planted events"
    assert alteration.reset(project).list_methods() == ["crf"]


def test_planted_events_follow_a_stated_purity():
    project = Project.from_dataset(Dataset("", (make_profile(),)))
    curation = project.curation.set_overrides(project.dataset, "s", ["purity"], {"purity": 0.4})
    planted = replace(project, curation=curation).spike_ins.get_dataset().profiles
    losses = np.concatenate([profile.log2[profile.copy_number == 1] for profile in planted])
    assert losses.mean() == pytest.approx(np.log2(0.8), abs=0.06)
