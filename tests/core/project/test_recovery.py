"""Restoring a project from its draft, as after a server restart."""

from dataclasses import replace

import msgspec
import pytest
from projects import (
    INVALID_FILE,
    get_calls,
    make_project,
    make_upload,
    replace_project_samples,
    review_call,
    save_project,
)

from crfcnv_core.io.source import Upload
from crfcnv_core.io.write import render_calls
from crfcnv_core.project.archive import read_project
from crfcnv_core.project.loading import load_builtin_dataset
from crfcnv_core.project.project import Project
from crfcnv_core.project.recovery import ProjectDraft, Recovery
from crfcnv_core.project.sample_list import add_files, attach_ground_truth, reread_samples

FIRST, SECOND = (make_upload(f"{seed}.tsv", "Tumour", seed=seed) for seed in (1, 2))
NORMAL = make_upload("normal.tsv", "N", seed=3, has_events=False)


def start_recovery(project):
    text = msgspec.json.encode(ProjectDraft.from_project(project))
    return Recovery(msgspec.json.decode(text, type=ProjectDraft))


def list_missing_names(recovery):
    return [description.partition(" (")[0] for description in recovery.list_missing_inputs()]


def render_table(project):
    return render_calls([get_calls(project, name) for name in project.dataset.identities], "tsv")


@pytest.fixture(scope="module")
def project():
    project = make_project(FIRST, INVALID_FILE, SECOND)
    samples = reread_samples(project.dataset.samples, ["Tumour-2"], {"reference": NORMAL})
    return review_call(
        replace_project_samples(project, samples), "Tumour-2", 0, decision="rejected"
    )


def test_files_are_needed_by_content_in_any_order(project):
    recovery = start_recovery(project)
    assert list_missing_names(recovery) == ["1.tsv", "2.tsv", "normal.tsv"]
    recovery = recovery.supply_files(
        [replace(SECOND, name="1.tsv"), replace(FIRST, name="normal.tsv")]
    )
    assert list_missing_names(recovery) == ["normal.tsv"]
    restored = recovery.supply_files([NORMAL]).restore_project()
    assert render_table(restored) == render_table(project)
    assert not restored.undo_edit().curation.reviews


def test_opened_project_needs_its_file_for_the_stored_calls(project):
    opened = read_project(save_project(project))
    added = make_upload("added.tsv", "A", seed=4)
    edited = replace_project_samples(opened, add_files(opened.dataset.samples, [added]))
    recovery = start_recovery(review_call(edited, "Tumour", 1, comment="after saving"))
    assert list_missing_names(recovery) == ["The project file case.crfcnv", "added.tsv"]
    recovery = recovery.supply_files([FIRST, SECOND, NORMAL, added])
    assert list_missing_names(recovery) == ["The project file case.crfcnv"]
    restored = recovery.supply_project(opened).restore_project()
    assert get_calls(restored, "Tumour").comment.any()
    assert restored.create_run("crf").get_stored_calls(restored.dataset.profiles[0]) is not None


def test_built_in_samples_come_from_the_server_and_regain_their_ground_truth():
    builtin = Project.from_dataset(load_builtin_dataset("coriell-pair"))
    assert (
        start_recovery(builtin).supply_project(builtin).restore_project().dataset is builtin.dataset
    )
    truth = Upload("truth.bed", b"2\t0\t50000000\t3\n")
    samples = attach_ground_truth(builtin.dataset.list_samples(), truth, False)
    recovery = start_recovery(replace_project_samples(builtin, samples))
    assert len(recovery.list_missing_inputs()) == 2
    restored = recovery.supply_project(builtin).supply_files([truth]).restore_project()
    assert (restored.dataset.profiles[0].copy_number == samples[0].profile.copy_number).all()
