import numpy as np
import pytest
from segment_factories import make_segments

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.annotation.tables import build_gene_columns
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene, Track
from crfcnv_core.io.write import OUTPUT_FORMATS, render_calls

MB = 1_000_000
GENES = [Gene("1", 0, 10, "G1")]  # in place of the build's table, which needs a download
COMMON = Track("common", (Gene("1", 0, 40, "a"), Gene("1", 20, 60, "b"), Gene("1", 290, 400, "")))
FOUR_SEGMENTS = [("1", 0, 100, 1), ("1", 100, 200, 3), ("1", 200, 300, 0), ("1", 300, 400, 2)]


@pytest.mark.parametrize(
    ("segment", "fields", "expected"),
    [
        (
            ("chr1", 147_105_903, 147_917_509, 1),
            {},
            "arr[GRCh38] 1q21.1q21.2(147,105,904_147,917,509)x1",
        ),
        (("chr13", 19 * MB, 115 * MB, 3), {}, "arr(13)x3"),
        (("13", 48 * MB, 49 * MB, 12), {}, "arr[GRCh38] 13q14.2(48,000,001_49,000,000)x12"),
        (("X", 0, 156 * MB, 1), {"cell_fraction": [0.304]}, "arr(X)x1[0.3]"),
        (("7", 0, 159 * MB, 2), {"minor_copy_number": [0]}, "arr(7)x2 hmz"),
        (("X", 0, 156 * MB, 1), {"germline_copy_number": [1]}, ""),
        (("chrM", 0, 1000, 3), {}, ""),
    ],
)
def test_iscn(segment, fields, expected):
    sample = Annotator(GENES).annotate(make_segments(segment, build="hg38", **fields))
    assert sample.columns["iscn"].tolist() == [expected]


def test_build_is_never_guessed_and_a_contradicted_one_is_reported():
    calls = make_segments(("chr21", 50 * MB, 51 * MB, 1))
    assert Annotator().annotate(calls).columns.keys() == calls.get_columns().keys()
    sample = Annotator(GENES, build="hg38").annotate(calls)
    assert "beyond the end of chr21, which has 46,709,983 bases in hg38" in sample.notes[0]
    assert sample.columns["end"].tolist() == [51 * MB]


@pytest.mark.parametrize(("build", "start"), [("hg19", 58_141_510), ("GRCh38", 57_747_727)])
def test_published_genes_join_those_of_the_file(build, start, benchmark_data_directory):
    calls = make_segments(("chr12", start, start + 100, 30), build=build, gene=["CDK4,own"])
    sample = Annotator().annotate(calls)
    assert set(sample.columns["genes"][0].split(",")) == {"TSPAN31", "CDK4", "own"}
    assert sample.columns["cytoband"].tolist() == ["12q14.1"]
    columns = build_gene_columns(sample)
    assert columns["start"][columns["gene"] == "CDK4"].tolist() == [start]
    assert columns["chromosome"][columns["gene"] == "CD99"].tolist() == ["X"]


def test_failed_download_is_attempted_once_and_leaves_the_rest(monkeypatch, tmp_path):
    attempts = []

    def fail_download(url, *args, **kwargs):
        attempts.append(url)
        raise ConnectionError

    monkeypatch.delenv("CRFCNV_DATA", raising=False)
    monkeypatch.setattr("pooch.retrieve", fail_download)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path)
    calls = make_segments(("1", 0, MB, 1), build="hg38", gene=["own"])
    _, sample = map(Annotator().annotate, [calls, calls])
    assert (sample.columns["genes"][0], sample.columns["cytoband"][0]) == ("own", "1p36.33")
    assert f"put it in {tmp_path}" in sample.notes[0]
    assert len(attempts) == 1


def test_track_overlap_counts_each_base_once():
    columns = Annotator(tracks=[COMMON, COMMON]).annotate(make_segments(*FOUR_SEGMENTS)).columns
    np.testing.assert_allclose(columns["overlap_common"], [0.6, 0, 0.1, 1])
    assert columns["names_common-2"].tolist() == ["a,b", "", "", ""]


@pytest.mark.parametrize(
    ("options", "expected_copy_numbers"),
    [
        ({"exclude": [COMMON]}, [3, 0, 2]),
        ({"exclude": [COMMON], "exclude_overlap": 0.1}, [3, 2]),
        ({"include": [COMMON]}, [1, 0, 2]),
        ({"exclude": [COMMON], "include": [COMMON]}, [0, 2]),
    ],
)
def test_tracks_filter_only_variants(options, expected_copy_numbers):
    sample = Annotator(**options).annotate(make_segments(*FOUR_SEGMENTS))
    assert sample.columns["copy_number"].tolist() == expected_copy_numbers


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_filtered_variant_is_in_no_format(suffix):
    annotate = Annotator(exclude=[COMMON]).annotate
    _, content = render_calls([make_segments(*FOUR_SEGMENTS)], suffix, annotate=annotate)
    _, expected = render_calls([make_segments(*FOUR_SEGMENTS[1:])], suffix)
    assert content == expected
    _, content = render_calls([make_segments(FOUR_SEGMENTS[0])], suffix, annotate=annotate)
    assert b"not analysed" not in content and b"\tNA" not in content


def test_invalid_overlap_is_rejected():
    with pytest.raises(InputError, match="exclude_overlap` must be above 0 and at most 1, not 50"):
        Annotator(exclude_overlap=50)
