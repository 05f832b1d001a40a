"""Project files: what they keep, and how damaged ones are refused."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from crfcnv.cli import main
from factories import list_variants
from projects import (
    INVALID_FILE,
    get_calls,
    make_project,
    make_upload,
    replace_project_samples,
    review_call,
    save_project,
)

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.labels import Label
from crfcnv_core.io.source import Upload
from crfcnv_core.io.write import render_calls
from crfcnv_core.project.archive import read_project
from crfcnv_core.project.detection import MANIFEST_NAME, is_project_file
from crfcnv_core.project.sample_list import add_files, reread_samples


@pytest.fixture(scope="module")
def project():
    project = make_project(make_upload("a.tsv", "A", "B"), make_upload("c.tsv", "C", seed=1))
    reference = make_upload("normal.tsv", "N", seed=2, has_events=False)
    samples = reread_samples(project.dataset.samples, ["C"], {"reference": reference})
    project = replace_project_samples(project, samples)
    curation = project.curation.add_labels(Label("A", "1", 0, 2_000_000, 1))
    curation = curation.set_overrides(project.dataset, "B", [], {"purity": 0.6})
    project = project.edit_curation(curation, "Labelled")
    return review_call(project, "C", 0, decision="rejected", comment="artefact")


@pytest.fixture(scope="module")
def project_file(project):
    return save_project(project)


def render_table(project):
    calls = [get_calls(project, profile.name) for profile in project.dataset.profiles]
    return render_calls(calls, "tsv")[1]


def edit_archive(file, edit_members):
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[MANIFEST_NAME])
    edit_members(manifest, members)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in (members | {MANIFEST_NAME: json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return Upload(file.name, buffer.getvalue())


def test_project_survives_and_its_edits_can_be_undone(project, project_file):
    opened = read_project(project_file)
    for name in ("analysis", "curation", "history"):
        assert getattr(opened, name) == getattr(project, name)
    assert opened.dataset.samples[2].options.reference.name == "normal.tsv"
    assert render_table(opened) == render_table(project)
    assert [row[3] for row in list_variants(get_calls(opened, "C"))] == [1]
    assert [row[3] for row in list_variants(get_calls(opened.undo_edit(), "C"))] == [3, 1]
    assert is_project_file(Upload("renamed.zip", project_file.content))


def test_later_caller_changes_only_the_calls_whose_inputs_change(
    project, project_file, monkeypatch
):
    expected = render_table(project)

    def call_nothing(self, profile):
        return Calls.from_path(profile, "crf", np.full(len(profile), 2))

    monkeypatch.setattr(AdaptiveCRF, "call", call_nothing)
    monkeypatch.setattr(AdaptiveCRF, "call_constrained", call_nothing)
    opened = read_project(save_project(read_project(project_file)))
    assert render_table(opened) == expected
    samples = add_files(opened.dataset.samples, [make_upload("d.tsv", "D", seed=3)])
    extended = replace_project_samples(opened, samples)
    edited = extended.edit_curation(extended.curation._replace(overrides=()), "Reset")
    assert [get_calls(edited, name).variant_mask.any() for name in "ABCD"] == [1, 0, 1, 0]
    assert get_calls(edited.undo_edit(), "B").variant_mask.any()


def test_version_1_project_opens_with_its_reviewed_calls():
    opened = read_project(Path(__file__).parents[1] / "io/version-1/project.crfcnv")
    assert opened.create_run("crf").get_stored_calls(opened.dataset.profiles[0]) is not None
    assert list_variants(get_calls(opened, "A")) == [("1", 0, 20, 1), ("3", 100, 180, 1)]


def get_first_profile(manifest):
    return manifest["project"]["samples"][0]["profile"]


def swap_fields(record, first, second):
    record[first], record[second] = record[second], record[first]


DAMAGES = {
    "newer version 9": lambda manifest, _: manifest.update(version=9),
    "KeyError": lambda _, members: members.popitem(),
    "state_count must not be 9": lambda manifest, _: manifest["project"]["analysis"].update(
        state_count=9
    ),
    "must be sorted intervals": lambda manifest, _: swap_fields(
        get_first_profile(manifest), "start", "end"
    ),
    "non-numeric dtype object": lambda manifest, _: get_first_profile(manifest)["log2"].update(
        dtype="O"
    ),
    "must cover its probes": lambda manifest, _: swap_fields(
        manifest["calls"][0], "bounds", "copy_number"
    ),
    "gc of 'A' must be a stored file": lambda manifest, _: manifest["project"]["samples"][0][
        "options"
    ].update(gc="gc.wig"),
}


@pytest.mark.parametrize("message", DAMAGES)
def test_inconsistent_project_is_refused(project_file, message):
    with pytest.raises(InputError, match=rf"case\.crfcnv: .*{message}"):
        read_project(edit_archive(project_file, DAMAGES[message]))


def test_truncated_or_corrupt_project_is_refused_or_unchanged(project, project_file):
    content, rng = project_file.content, np.random.default_rng(0)
    for length in (0, 40, len(content) // 2, len(content) - 5):
        with pytest.raises(InputError, match="corrupt or truncated"):
            read_project(Upload("case.crfcnv", content[:length]))
    for index in [*rng.integers(len(content), size=15), *-rng.integers(1, 4000, size=25)]:
        corrupt = bytearray(content)
        corrupt[index] ^= 0xFF
        try:
            opened = read_project(Upload("case.crfcnv", bytes(corrupt)))
        except InputError:
            continue
        assert render_table(opened) == render_table(project)


def test_oversized_project_is_refused(project_file):
    padded = edit_archive(project_file, lambda _, members: members.update(padding=bytes(3 * 10**6)))
    with pytest.raises(InputError, match="above the limit of 2 MB; open it with `crfcnv serve`"):
        read_project(replace(padded, size_limit=2 * 10**6))


def test_commands_give_the_reviewed_calls(project, project_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "case.crfcnv").write_bytes(project_file.content)
    assert main(["call", "case.crfcnv", "-o", "calls.tsv"]) == 0
    assert (tmp_path / "calls.tsv").read_bytes() == render_table(project)
    assert main(["report", "case.crfcnv", "-o", "report.html", "--title", "Case 7"]) == 0
    assert "Case 7" in (tmp_path / "report.html").read_text()
    assert main(["call", "case.crfcnv", "-o", "cbs.tsv", "--method", "cbs"]) == 0
    assert "rejected" not in (tmp_path / "cbs.tsv").read_text()
    for arguments, message in (
        (["--purity", "0.5"], "holds its own samples and settings"),
        (["--method", "robust-hmm"], "no calls by robust-hmm"),
        (["calls.tsv"], "must be the only input"),
    ):
        assert main(["call", "case.crfcnv", *arguments, "-o", "other.tsv"]) == 1
        assert message in capsys.readouterr().err
    assert main(["train", "case.crfcnv", "-o", "model.json"]) == 1
    assert "the file is a project" in capsys.readouterr().err


def test_call_reports_the_unreadable_files_of_a_project(tmp_path, capsys):
    path = tmp_path / "case.crfcnv"
    path.write_bytes(save_project(make_project(INVALID_FILE, make_upload("a.tsv", "A"))).content)
    assert main(["call", str(path), "-o", str(tmp_path / "calls.bed")]) == 1
    assert "bad.tsv: " in capsys.readouterr().err
    assert "A:CN3" in (tmp_path / "calls.bed").read_text()
