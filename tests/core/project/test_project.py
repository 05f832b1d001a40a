"""A project's history, its alterations, and which samples keep their curation."""

from dataclasses import replace

import numpy as np
from projects import get_calls, make_project, make_upload, replace_project_samples, review_call

from crfcnv_core.io.labels import Label
from crfcnv_core.methods import create_caller
from crfcnv_core.project.alterations import list_alterations
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.history import find_undoable_edit
from crfcnv_core.project.sample_list import add_files, reread_samples

FIRST, SECOND = (make_upload(f"{seed}.tsv", "Tumour", seed=seed) for seed in (1, 2))


def set_overrides(project, sample, **values):
    curation = project.curation.set_overrides(project.dataset, sample, values, values)
    return project.edit_curation(curation, "Calibrated")


def get_descriptions(project, sample):
    return [alteration.description for alteration in list_alterations(project, sample)]


def test_undo_retraces_random_edits():
    rng, project = np.random.default_rng(0), make_project(FIRST)
    states = []
    for _ in range(60):
        curation, label = project.curation, Label("Tumour", "1", 0, int(rng.integers(1, 9)), 3)
        candidates = (
            curation.add_labels(label._replace(copy_number=int(rng.integers(3, 5)))),
            curation.remove_label(label),
            curation._replace(training_labels=curation.labels),
            curation._replace(model=None if curation.model else create_caller("cbs")),
        )
        project = project.edit_curation(candidates[rng.integers(4)], "Edited")
        states += [curation] if project.curation != curation else []
    for expected in reversed(states):
        project = project.undo_edit()
        assert project.curation == expected
    assert project.undo_edit() is project and len(project.history) == 2 * len(states)


def test_curation_follows_its_sample_through_removal_and_another_order():
    project = make_project(FIRST, SECOND)
    project = project.edit_curation(Curation((Label("Tumour", "1", 0, 9, 4),)), "Labelled")
    project = replace_project_samples(project, [])
    assert project.curation == Curation() and find_undoable_edit(project.history) is None
    project = replace_project_samples(project, add_files([], [SECOND]))
    assert project.curation == Curation()
    project = replace_project_samples(project, add_files(project.dataset.samples, [FIRST]))
    assert project.curation.labels == (Label("Tumour-2", "1", 0, 9, 4),)


def test_centre_is_dropped_visibly_while_the_values_differ():
    project = set_overrides(make_project(FIRST), "Tumour", centre=0.5, purity=0.8)
    swapped_samples = reread_samples(project.dataset.samples, ["Tumour"], {"swap": True})
    swapped = replace_project_samples(project, swapped_samples)
    assert [row.setting for row in swapped.create_run("crf").overrides] == ["purity"]
    assert "= 0.5 is dropped" in get_descriptions(swapped, "Tumour")[0]
    original_samples = reread_samples(swapped_samples, ["Tumour"], {"swap": False})
    assert len(replace_project_samples(swapped, original_samples).create_run("crf").overrides) == 2


def test_resetting_every_alteration_gives_the_default_runs():
    default = make_project(FIRST, SECOND)
    project = review_call(default, "Tumour", 0, decision="rejected")
    project = set_overrides(set_overrides(project, "Tumour", purity=0.8), "Tumour-2", centre=0.1)
    labels = (Label("Tumour", "1", 0, 10**6, 4),)
    curation = project.curation._replace(
        labels=labels, training_labels=labels, model=create_caller("hmm")
    )
    analysis = project.analysis._replace(settings={"cbs": {"alpha": 0.05}}, state_count=3)
    project = replace(project, curation=curation, analysis=analysis)
    alterations = list_alterations(project, "Tumour")
    assert len(alterations) == 8
    for index, alteration in enumerate(alterations):
        project = alteration.reset(project)
        assert get_descriptions(project, "Tumour") == [
            row.description for row in alterations[index + 1 :]
        ]
    assert project.create_runs() == default.create_runs()
    assert get_calls(project, "Tumour").review is None
