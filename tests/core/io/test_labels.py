import numpy as np
import pytest
from tables import format_rows, load_profiles, make_upload

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.labels import Label, format_labels, read_labels
from crfcnv_core.io.write import render_calls
from crfcnv_core.preprocessing.labelling import apply_labels, label_profiles
from crfcnv_core.profile import Profile

PROBE_TABLE = format_rows(
    [
        ["chr", "pos", "A", "B"],
        *(
            [chromosome, position, 0.1, -0.1]
            for chromosome in "1X"
            for position in (10, 11, 20, 21)
        ),
    ]
)


@pytest.mark.parametrize(
    ("name", "content", "sample"),
    [
        ("l.bed", "track name=x\n1\t10\t20\t3\n", None),
        ("l.bed", "1 10 20 Gain 0 +\n", None),
        ("l.bed", "1\t10\t20\t001\t3\n", "001"),
        ("l.bed", "#chrom\tstart\tend\tcn\n1\t10\t20\t3\n", None),
        ("l.seg", "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\nA\t1\t11\t20\t2\t0.3\n", "A"),
        ("l.seg", "who\twhere\tfirst\tlast\tcopies\nA\t1\t11\t20\t3\n", "A"),
        ("l.cns", "chromosome\tstart\tend\tgene\tlog2\tcn\n1\t10\t20\t-\t0.1\t3\n", None),
        ("l.csv", "Sample;Chr;Start;End;Copy number\nNA;1;11;20;3\nNA;1;30;40;\n", "NA"),
    ],
)
def test_label_format_determines_coordinate_base(name, content, sample):
    assert read_labels(make_upload(content, name)) == [Label(sample, "1", 10, 20, 3)]


def test_segment_means_become_copy_numbers():
    rows = [["A", 1, 1, 2, 5, mean] for mean in (-4, -1, -0.3, -0.1, 0.25, 1, "NA")]
    header = ["Sample", "Chromosome", "Start", "End", "Num_Probes", "Segment_Mean"]
    assert [
        label.copy_number for label in read_labels(make_upload(format_rows([header, *rows])))
    ] == [0, 1, 1, 2, 3, 4]


def test_labels_apply_only_to_their_sample_and_interval():
    labels = make_upload(
        format_labels([Label("A", "chr1", 10, 20, 3), Label(None, "23", 0, 10, 1)]), "l.tsv"
    )
    first, second = label_profiles(load_profiles(PROBE_TABLE), labels, False)
    assert first.copy_number.tolist() == [-1, 3, 3, -1, 1, -1, -1, -1]
    assert second.copy_number.tolist() == [-1, -1, -1, -1, 1, -1, -1, -1]
    assert first.notes[-1].startswith("Labelled 4 of 16 probes from l.tsv; the file has no neutral")
    with_neutral_remainder = label_profiles(load_profiles(PROBE_TABLE), labels, True)[0]
    assert with_neutral_remainder.copy_number.tolist() == [2, 3, 3, 2, 1, -1, -1, -1]


@pytest.mark.parametrize(
    ("sample", "chromosome", "expected_note"),
    [("C", "1", "labels for 'C' match no sample"), ("A", "7", "first interval is on '7'")],
)
def test_labels_that_overlap_no_probe_are_reported(sample, chromosome, expected_note):
    (first, _) = label_profiles(
        load_profiles(PROBE_TABLE),
        make_upload(format_labels([Label(sample, chromosome, 10, 20, 3)])),
        False,
    )
    assert first.copy_number is None and expected_note in first.notes[-1]


@pytest.mark.parametrize(
    ("samples", "expected_message"),
    [("aB", "'a' does not match the sample 'A'"), ("C", "would count as neutral")],
)
def test_misnamed_labels_do_not_make_a_sample_neutral(samples, expected_message):
    labels = make_upload(format_labels([Label(sample, "1", 10, 20, 3) for sample in samples]))
    with pytest.raises(InputError, match=expected_message):
        label_profiles(load_profiles(PROBE_TABLE), labels, True)


def test_bin_is_labelled_by_its_midpoint_and_later_labels_take_precedence():
    profile = Profile.from_arrays([0, 0, 0], "1", [0, 100, 200], [100, 200, 300])
    labels = [Label(None, "1", 10, 240, 3), Label(None, "1", 90, 160, 1)]
    assert apply_labels(profile, labels).copy_number.tolist() == [3, 1, -1]


def test_labels_round_trip():
    labels = [
        Label("001", "chr1", 0, 5, 0),
        Label(None, "X", 7, 8, 5),
        Label('a "b"', "2", 1, 9, 2),
    ]
    assert read_labels(make_upload(format_labels(labels))) == labels
    assert read_labels(make_upload(format_labels([]))) == []


@pytest.mark.parametrize("suffix", ["tsv", "seg", "bed", "cns"])
def test_output_formats_are_readable_as_labels(suffix):
    copy_numbers = np.array([2, 1, 1, 2, 3, 3])
    start = 100 * np.arange(6)
    profile = Profile.from_arrays(
        np.log2(copy_numbers / 2), "1", start, start + 150, name="=my sample"
    )
    name, data = render_calls([Calls.from_path(profile, "crf", copy_numbers)], suffix)
    expected = np.where(copy_numbers == 2, -1, copy_numbers) if suffix == "bed" else copy_numbers
    labelled_profile = apply_labels(profile, read_labels(make_upload(data, name)))
    assert labelled_profile.copy_number.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("1\t10\t20\n", "no copy numbers"),
        ("1\t10\t20\t3\n1\t20\t30\tmaybe\n", "line 2 of column 4 holds 'maybe'"),
        ("chr\tstart\tend\n1\t10\t20\n", "no copy_number column"),
        ("chr\tstart\tend\tscore\n1\t10\t20\t900\n", "no copy_number column"),
        ("chr\tposition\tcn\n1\t10\t2\n", "no start column"),
    ],
)
def test_label_errors_name_the_label_file(content, expected_message):
    with pytest.raises(InputError, match=rf"^truth\.txt: .*{expected_message}"):
        read_labels(make_upload(content, "truth.txt"))
