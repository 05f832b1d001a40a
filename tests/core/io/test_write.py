import io
import subprocess
import weakref
import zipfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from segment_factories import make_segments
from tables import get_error_message

from crfcnv_core.calls import BreakpointIntervals, CalibrationQuality, Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.write import OUTPUT_FORMATS, render_calls, write_calls
from crfcnv_core.profile import Profile

START = np.array([0, 1000, 2000, 3000, 4000, 0, 1000])


def make_calls(name="A", copy_numbers=(2, 1, 1, 2, 2, 3, 3)):
    profile = Profile.from_arrays(
        np.log2(np.divide(copy_numbers, 2)),
        ["chr2"] * 5 + ["chr10"] * 2,
        START,
        START + 100,
        name=name,
        weight=[1, 1, 3, 1, 1, 1, 1],
        gene=["-", "G1", "G1,G2", "Antitarget", "", "G3", "G3"],
    )
    return Calls.from_path(profile, "crf", np.array(copy_numbers))


def make_calls_with_confidence():
    calls = make_calls()
    start, end = calls.get_columns()["start"], calls.get_columns()["end"]
    intervals = BreakpointIntervals(
        start_low=start - 500, start_high=start + 30, end_low=end - 7, end_high=end
    )
    return replace(calls, confidence=np.full(4, 0.99), intervals=intervals)


def make_neutral_calls(name="neutral"):
    return make_calls(name, [2] * 7)


def make_empty_calls(name="empty"):
    return Calls.from_path(Profile.from_arrays([np.nan], name=name), "crf", np.zeros(0, int))


def render_rows(calls, suffix):
    return [line.split("\t") for line in render_calls(calls, suffix)[1].decode().splitlines()]


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not process.stderr
    return [line.split("\t") for line in process.stdout.splitlines()]


def test_tsv_and_seg_are_one_based_and_hold_every_segment():
    tsv, seg = (
        render_rows([make_calls()], "tsv"),
        render_rows([make_calls_with_confidence()], "seg"),
    )
    assert tsv[0] == ["sample", "chromosome", "start", "end", "probes", "log2", "copy_number"]
    assert tsv[1:3] == [
        ["A", "chr2", "1", "100", "1", "0.0", "2"],
        ["A", "chr2", "1001", "2100", "2", "-1.0", "1"],
    ]
    assert seg[0] == ["ID", "chrom", "loc.start", "loc.end", "num.mark", "seg.mean"]
    assert seg[1:] == [row[:6] for row in tsv[1:]]


def test_samples_may_differ_in_their_optional_columns():
    male = replace(make_neutral_calls(), germline_copy_number=np.array([2, 1]))
    table = pd.read_csv(
        io.BytesIO(
            render_calls([make_empty_calls(), male, make_calls_with_confidence()], "tsv")[1]
        ),
        sep="\t",
    )
    assert table.expected[1:].tolist() == [2, 1, 2, 2, 2, 2]
    assert table.confidence.notna().tolist() == [False] * 3 + [True] * 4


def test_bedtools_reads_the_bed(find_program, tmp_path):
    (bed,) = write_calls(
        [make_calls_with_confidence(), make_calls("B b"), make_neutral_calls(), make_empty_calls()],
        tmp_path / "out.bed",
    )
    (genes := tmp_path / "genes.bed").write_text(
        "chr2\t999\t1000\tbefore\nchr2\t1000\t1001\tfirst\n"
    )
    bedtools = find_program("bedtools")
    assert run_command(bedtools, "merge", "-i", bed) == [
        ["chr10", "0", "1100"],
        ["chr2", "1000", "2100"],
    ]
    overlaps = run_command(bedtools, "intersect", "-a", bed, "-b", genes, "-wb")
    assert [(overlap[3], overlap[4], overlap[-1]) for overlap in overlaps] == [
        ("A:CN1", "990", "first"),
        ("B_b:CN1", "0", "first"),
    ]


def test_bcftools_reads_and_indexes_the_vcf(find_program, tmp_path):
    samples = [
        make_calls_with_confidence(),
        make_calls("B b", [2, 1, 1, 2, 2, 2, 2]),
        make_neutral_calls(),
        make_empty_calls(),
    ]
    (vcf,) = write_calls(samples, tmp_path / "out.vcf")
    bcftools, bcf = find_program("bcftools"), tmp_path / "out.bcf"
    run_command(bcftools, "view", "-Ob", "-o", bcf, vcf)
    run_command(bcftools, "index", bcf)
    assert run_command(bcftools, "query", "-l", bcf) == [["A"], ["B b"], ["neutral"], ["empty"]]
    query = "%CHROM %POS %END %ALT %SVLEN %CIPOS %CIEND %QUAL[\t%GT %CN %CONF]\n"
    assert run_command(bcftools, "query", "-f", query, bcf) == [
        [
            "chr2 1000 2100 <DEL> -1100 -900,30 -7,900 20",
            "0/1 1 0.99",
            "0/1 1 .",
            "0/0 2 .",
            "./. . .",
        ],
        ["chr10 1 1100 <DUP> 1099 0,30 -7,0 20", "./1 3 0.99", "0/0 2 .", "0/0 2 .", "./. . ."],
    ]
    assert len(run_command(bcftools, "view", "-H", "-r", "chr2:2100", bcf)) == 1
    assert run_command(bcftools, "view", "-H", "-r", "chr2:2101", bcf) == []
    assert (
        run_command(
            bcftools,
            "view",
            "-H",
            *write_calls([make_neutral_calls(), make_empty_calls()], tmp_path / "none.vcf"),
        )
        == []
    )


def test_vcf_variants_are_relative_to_the_germline_copy_number():
    male = replace(
        make_calls(copy_numbers=[1, 1, 1, 2, 2, 2, 2]), germline_copy_number=np.array([1, 1, 2])
    )
    (record,) = [row for row in render_rows([male], "vcf") if row[0][0] != "#"]
    assert (record[1], record[4], record[9][:4]) == ("3000", "<DUP>", "1:2:")


def test_cnvkit_reads_the_cns(find_program, tmp_path):
    (cns,) = write_calls([make_calls()], tmp_path / "out.cns")
    assert cns.read_text().splitlines()[2] == "chr2\t1000\t2100\tG1,G2\t-1.0\t1\t0.5\t2\t4.0"
    seg = tmp_path / "cnvkit.seg"
    subprocess.run(
        [find_program("cnvkit.py", "cnvkit"), "export", "seg", cns, "-o", seg], check=True
    )
    expected = pd.read_csv(seg, sep="\t").iloc[:, 1:]
    actual = pd.read_csv(io.BytesIO(render_calls([make_calls()], "seg")[1]), sep="\t").iloc[:, 1:]
    pd.testing.assert_frame_equal(expected, actual, check_dtype=False)


def test_each_sample_gets_a_separate_cns_file(tmp_path):
    written = write_calls([make_calls("../a"), make_neutral_calls()], tmp_path / "out.cns")
    assert written == [tmp_path / "out..._a.cns", tmp_path / "out.neutral.cns"]
    name, data = render_calls([make_calls("a"), make_neutral_calls("A")], "cns")
    assert name == "calls.cns.zip"
    assert zipfile.ZipFile(io.BytesIO(data)).namelist() == ["calls.1-a.cns", "calls.2-A.cns"]


def test_no_variants_is_distinguished_from_not_analysed():
    assert render_rows([make_empty_calls()], "tsv")[1:] == [
        ["empty", "NA", "NA", "NA", "0", "NA", "NA"]
    ]
    for suffix in ("seg", "cns"):
        assert (
            len(render_rows([make_neutral_calls()], suffix)),
            len(render_rows([make_empty_calls()], suffix)),
        ) == (3, 1)
    for suffix in ("bed", "vcf"):
        assert b"no variants" in render_calls([make_neutral_calls()], suffix)[1]
        assert b"not analysed" in render_calls([make_empty_calls()], suffix)[1]


@pytest.mark.parametrize("name", ["=1+1", " @SUM(A1)", "-2+3", "+A1", "a\tb\n#c", 'x",y=<z>', "#a"])
def test_sample_name_is_escaped_to_one_text_cell(name, find_program, tmp_path):
    for suffix in ("tsv", "seg"):
        table = pd.read_csv(
            io.BytesIO(render_calls([make_calls(name)], suffix)[1]), sep="\t", dtype=str
        )
        assert table.iloc[:, 1].tolist() == ["chr2"] * 3 + ["chr10"]
        assert table.iloc[0, 0][0] not in "=+-@# "
    assert [len(row) for row in render_rows([make_calls(name)], "bed")] == [1, 5, 5]
    ((sample,),) = run_command(
        find_program("bcftools"),
        "query",
        "-l",
        *write_calls([make_calls(name)], tmp_path / "o.vcf"),
    )
    assert sample[0] not in "=+-@# "


def test_duplicate_sample_names_are_numbered():
    assert {
        row[0] for row in render_rows([make_calls(), make_calls(), make_calls()], "seg")[1:]
    } == {
        "A",
        "A-2",
        "A-3",
    }


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_failure_leaves_only_the_existing_file(suffix, tmp_path):
    def generate_failing_calls():
        yield make_calls()
        raise InputError("bad")

    (path := tmp_path / f"out.{suffix}").write_text("old")
    for stream in (generate_failing_calls(), []):
        with pytest.raises(InputError):
            write_calls(stream, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_probes_are_freed_during_streaming(suffix):
    references = []

    def generate_calls():
        for i in range(5):
            assert sum(reference() is not None for reference in references) <= 1
            calls = make_calls(str(i))
            references.append(weakref.ref(calls.profile.log2))
            yield calls

    render_calls(generate_calls(), suffix)
    assert len(references) == 5


def test_overwriting_an_input_and_unknown_suffix_are_rejected(tmp_path):
    (source := tmp_path / "out.neutral.cns").write_text("input")
    with pytest.raises(InputError, match="also an input"):
        write_calls([make_calls(), make_neutral_calls()], tmp_path / "out.cns", inputs=[source])
    with pytest.raises(InputError, match=r"must end in \.tsv, \.seg"):
        write_calls([make_calls()], tmp_path / "out.xls")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["input"]


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_output_files_are_rejected_as_probe_input(suffix):
    name, data = render_calls([make_calls()], suffix)
    assert "segments or calls" in get_error_message(data, name)


PROBE = st.tuples(st.sampled_from("12X"), st.integers(0, 9), st.integers(1, 6), st.integers(0, 4))


@settings(derandomize=True, deadline=None)
@given(st.lists(PROBE, min_size=1, max_size=20))
def test_segments_never_overlap_even_when_probes_do(probes):
    chromosome, start, width, copy_numbers = map(np.array, zip(*probes, strict=True))
    profile = Profile.from_arrays(copy_numbers, chromosome, start, start + width)
    calls = [Calls.from_path(profile, "crf", profile.log2.astype(int))]
    spans = [(row[1], int(row[2]), int(row[3])) for row in render_rows(calls, "seg")[1:]]
    assert all(1 <= first <= last for _, first, last in spans)
    assert all(
        previous[0] != following[0] or previous[2] < following[1]
        for previous, following in pairwise(spans)
    )
    zero_based = [(row[0], int(row[1]) + 1, int(row[2])) for row in render_rows(calls, "cns")[1:]]
    assert zero_based == spans


def test_seg_means_are_relative_to_the_centre():
    calls = make_calls()
    shifted = replace(calls, log2=calls.log2 - 0.25)
    assert render_rows([shifted], "seg") == render_rows([calls], "seg")
    quality = CalibrationQuality(-0.2, 0.1, 0.0, None, (), 0.0, "unknown", 3)
    assert render_rows([replace(shifted, quality=quality)], "seg")[1][-1] == "-0.05"


def test_gistic_seg_has_only_the_rows_that_cbioportal_loads(tmp_path):
    calls = make_segments(
        ("chr1", 5, 6, 2),
        ("chr21", 0, 47_000_000, 4),
        ("chrX", 0, 100, 2),
        ("chrM", 0, 100, 2),
        ("chrUn_KI270742v1", 0, 100, 2),
        build="hg38",
    )
    (path,) = write_calls([calls], tmp_path / "out.GISTIC.seg")
    assert path.read_text().splitlines()[1:] == [
        "A\t21\t1\t46709983\t1\t1.0",
        "A\tX\t1\t100\t1\t0.0",
    ]
    with pytest.raises(InputError, match="A has none of chromosomes 1-22"):
        render_calls([make_segments(("2L", 0, 100, 2))], "gistic.seg")


def test_minor_copy_numbers_are_integers_or_missing():
    calls = make_segments(("1", 0, 9, 2), ("2", 0, 9, 3), minor_copy_number=[0, np.nan])
    assert [row[-1] for row in render_rows([calls], "tsv")] == ["minor_copy_number", "0", "NA"]
    cns_cells = [row[-2:] for row in render_rows([calls], "cns")]
    assert cns_cells == [["cn1", "cn2"], ["2", "0"], ["NA", "NA"]]
    assert [row[3] for row in render_rows([calls], "bed")[1:]] == ["A:LOH", "A:CN3"]
