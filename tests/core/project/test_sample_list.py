"""Adding, rereading and removing samples, and which of them a failure affects."""

from dataclasses import replace

import numpy as np
import pytest
from projects import INVALID_FILE, make_upload

from crfcnv_core.io.source import Upload
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles
from crfcnv_core.project.loading import create_user_dataset, load_source_files
from crfcnv_core.project.sample_list import (
    SAMPLE_NAME_OPTIONS,
    add_files,
    attach_ground_truth,
    reread_samples,
)

PAIR, SINGLE = make_upload("pair.tsv", "A", "B"), make_upload("single.tsv", "A", seed=1)
NORMAL = make_upload("normal.tsv", "N", seed=2, has_events=False)
WIDE = Upload("wide.tsv", b"chr\tpos\tP1\tP2\n1\t5\t0.5\t-0.1\n1\t6\t-0.2\t0.3\n")


def get_names(samples):
    return [sample.name for sample in samples]


def test_files_are_appended_once_and_a_failed_one_can_be_replaced():
    first = add_files([], [PAIR, INVALID_FILE])
    second = add_files(first, [SINGLE, replace(PAIR, name="copy.tsv")])
    assert get_names(second) == ["A", "B", "bad.tsv", "A-2"] and second[:3] == first
    assert second[2].error.startswith("bad.tsv: ") and second[3].profile.name == "A-2"
    corrected = add_files(second[1:], [PAIR, replace(NORMAL, name="bad.tsv")])
    assert get_names(corrected) == ["B", "A-2", "A", "N"]


def test_option_applies_to_one_sample_of_a_file_and_can_be_removed():
    samples = add_files([], [PAIR, SINGLE])
    first, second, third = reread_samples(samples, ["B"], {"reference": NORMAL})
    assert (first, third) == (samples[0], samples[2])
    expected = read_profiles(PAIR, ReadOptions(reference=NORMAL))[1]
    assert np.array_equal(second.profile.log2, expected.log2)
    assert second.identity == samples[1].identity
    (restored,) = reread_samples([second], ["B"], {"reference": None})
    assert np.array_equal(restored.profile.log2, samples[1].profile.log2)


def test_invalid_option_leaves_an_error_and_the_previous_data():
    samples = reread_samples(add_files([], [PAIR]), ["A"], {"swap": True})
    failed, other = reread_samples(samples, ["A"], {"gc": INVALID_FILE})
    assert other is samples[1] and failed.profile is samples[0].profile
    assert failed.options == ReadOptions(swap=True) and failed.error.startswith("bad.tsv: ")
    assert not reread_samples([failed], ["A"], {"swap": False})[0].error


def test_columns_decide_the_samples_of_their_file():
    samples = add_files([], [WIDE, SINGLE])
    selected = reread_samples(samples, ["P1"], {"columns": {"value": "P2"}})
    assert [sample.identity for sample in selected] == [sample.identity for sample in samples[1:]]
    assert sorted(get_names(reread_samples(selected, ["P2"], {"columns": {}}))) == ["A", "P1", "P2"]


def test_failed_file_is_read_with_other_options():
    file = Upload("odd.tsv", b"foo\tbar\tbaz\nq1\t5\t0.5\nq1\t6\t-0.2\n")
    (failed,) = add_files([], [file])
    columns = {"chromosome": "foo", "start": "bar", "value": "baz"}
    (sample,) = reread_samples([failed], [failed.name], {"columns": columns})
    assert failed.profile is None and sample.profile.log2.tolist() == [0.5, -0.2]


def test_ground_truth_survives_rereading_and_is_not_inherited():
    truth = Upload(
        "truth.tsv", b"sample\tchromosome\tstart\tend\tcopy_number\nA\t2\t1\t500000\t3\n"
    )
    samples = add_files(attach_ground_truth(add_files([], [PAIR]), truth, True), [NORMAL])
    samples = reread_samples(samples, ["B", "N"], {"swap": True})
    assert [sample.profile.label_mask.sum() for sample in samples] == [900, 900, 0]


@pytest.mark.parametrize(
    "option", [name for name in SAMPLE_NAME_OPTIONS if hasattr(ReadOptions, name)]
)
def test_option_of_an_upload_is_never_opened_as_a_path(option, tmp_path):
    path = tmp_path / "normal.tsv"
    path.write_bytes(NORMAL.content)
    samples = add_files([], [SINGLE])
    (sample,) = reread_samples(samples, ["A"], {option: str(path)})
    assert sample.error and sample.profile is samples[0].profile


def test_served_files_can_be_read_again_without_the_disk(tmp_path):
    paths = [tmp_path / file.name for file in (SINGLE, NORMAL)]
    for path, file in zip(paths, (SINGLE, NORMAL), strict=True):
        path.write_bytes(file.content)
    options, names = ReadOptions(reference=str(paths[1])), [str(paths[0])]
    dataset = create_user_dataset(read_profiles(paths[0], options), names, options)
    loaded = load_source_files(dataset, names, options)
    for path in paths:
        path.unlink()
    (sample,) = reread_samples(loaded.samples, ["A"], {"swap": True})
    assert np.array_equal(sample.profile.log2, -dataset.profiles[0].log2)
    assert loaded.cli_arguments == (names[0], "--reference", str(paths[1]))
