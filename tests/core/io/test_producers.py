"""The same genome in the layout of each producer, and tables of unknown layout."""
# ruff: noqa: E501

import gzip
from itertools import pairwise

import crfcnv
import numpy as np
import pandas as pd
import pytest
from tables import format_rows, get_error_message, list_probes, load_profiles, make_upload

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.chromosomes import is_autosome, normalise_chromosome_name
from crfcnv_core.io.file_pairs import join_file_pairs
from crfcnv_core.io.labels import read_labels
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles
from crfcnv_core.profile import EMPTY_BIN_LOG2

BIN_COUNT = 120
RNG = np.random.default_rng(0)
LOG2 = np.repeat([0, -1, 0], [40, 20, 60]) + RNG.normal(0, 0.1, BIN_COUNT)
LOG2 -= np.median(LOG2)
START = 1000 * np.arange(1, BIN_COUNT + 1)
TARGET_WIDTHS = RNG.integers(100, 900, BIN_COUNT)
# File name, header, row template, sample name, bin width. A comma is a tab.
LAYOUTS = [
    ("a.target.counts", "#v4\ncontig,start,stop,name,S,improper_pairs", "1,{start},{end},t,{sum},3", "S", None),
    ("a.wgs.counts", "contig,start,stop,name,S,improper_pairs", "1,{start},{end},t,{count},3", "S", None),
    ("a.tn.tsv", "contig,start,stop,name,S,improper_pairs", "1,{start},{end},t,{log2},3", "S", None),
    ("S.cobalt.ratio.tsv", "chromosome,position,referenceReadDepth,tumorReadDepth,referenceGCRatio,tumorGCRatio", "1,{first},30,{depth},1,{ratio}", "S", 1000),
    ("S.txt", "Chromosome,Start,Ratio,MedianRatio,CopyNumber", "1,{first},{ratio},1,2", "S", 1000),
    ("S.copynumber", "chrom,chr_start,chr_stop,num_positions,normal_depth,tumor_depth,log2_ratio", "1,{first},{end},9,30,{depth},{log2}", "S", None),
    ("S.copynumber.called", "chrom,chr_start,chr_stop,normal_depth,tumor_depth,adjusted_log_ratio,raw_ratio", "1,{first},{end},30,{depth},{log2},0.2", "S", None),
    ("S.bed", "chr,start,end,id,ratio,zscore", "1,{first},{end},b{end},{log2},3.5", "S", None),
    ("S.bed", "chr,start,end,log2", "1,{first},{next},{log2}", "S", 1000),
    ("a.cna.seg", "chr,start,end,S.copy.number,S.event,S.logR,S.logR_Copy_Number", "1,{first},{end},2,NEUT,{log2},2.1", "S", None),
    ("S.correctedDepth.txt", "chr,start,end,log2_TNratio_corrected", "1,{first},{end},{log2}", "S", None),
    ("S.txt", "Target,total_coverage,counts,on_target", "1:{first}-{end},{sum},7,TRUE", "S", None),
    ("a.txt", "Target,total_coverage,average_coverage,S_total_cvg,S_mean_cvg,S_granular_Q1", "1:{first}-{end},5,5,{sum},{depth},4", "S", None),
    ("S.txt", "chrom,start,end,length,name,mean_coverage,normalized_coverage,read_count", "1,{first},{end},{width},t,{depth},{ratio},7", "S", None),
    ("a.txt", ",chrs,pos,S", "rs,1,{first},{log2}", "S", 1),
    ("a.tab", "#'chr','start','end','S.bam'", "1,{start},{end},{sum}.0", "S.bam", None),
    ("a.tsv", "feature,chromosome,start,end,S", "x,1,{first},{end},{logged}", "S", None),
    ("S.targetcoverage.cnn", "chromosome,start,end,gene,log2", "1,{start},{end},A,{logged}", "S", None),
    ("S.txt", "#%option=1\n" * 700 + "ProbeSetName,Chromosome,Position,Log2Ratio,WeightedLog2Ratio", "C,1,{first},{log2},0.1", "S", 1),
    ("a.txt", "ProbeSetName,Chromosome,Position,Log2Ratio (S.cychp),Weighted Log2Ratio (S.cychp)", "C,1,{first},{log2},0.1", "S.cychp", 1),
    ("S.txt", "", "1,{start},{end},{sum},90,{width},0.9", "S", None),
    ("S.txt", "", "1,{start},{end},A,0,+,{sum},90,{width},0.9", "S", None),
    ("S.txt", "", "1,{start},{end},A,0,+,{sum}", "S", None),
    ("S.txt", "", "1,{start},{end},{sum}", "S", None),
    ("S.txt", "#chrom,chromStart,chromEnd,x.bam_cov", "1,{start},{end},{sum}", "S", None),
    ("S.txt", "chr,start,end,normalised_depth", "1,{first},{end},{depth}", "S", None),
    ("S.txt", "chr,pos,log2", "1,{first},{logged}", "S", 1),
    ("S.txt", "amplicon,log2", "1:{first}-{end},{log2}", "S", None),
]  # fmt: skip


def format_layout(header, template, widths=TARGET_WIDTHS):
    rows = [
        template.format(
            start=start,
            first=start + 1,
            end=start + width,
            next=start + 1000,
            width=width,
            log2=log2,
            logged=log2 + 9,
            ratio=2**log2,
            depth=50 * 2**log2,
            count=round(5000 * 2**log2),
            sum=round(50 * width * 2**log2),
        )
        for start, width, log2 in zip(START, widths, LOG2, strict=True)
    ]
    return "\n".join([header, *rows]).replace(",", "\t")


def format_columns(**columns):
    return pd.DataFrame({"chr": 1, "start": START, "end": START + 500, **columns}).to_csv(
        index=False
    )


@pytest.mark.parametrize(
    ("name", "header", "template", "sample", "width"), LAYOUTS, ids=[row[0] for row in LAYOUTS]
)
def test_layout_gives_the_true_bins_and_ratios(name, header, template, sample, width):
    (profile,) = load_profiles(format_layout(header, template), name)
    assert profile.name == sample
    np.testing.assert_array_equal(profile.start, START)
    np.testing.assert_array_equal(profile.end, START + (width or TARGET_WIDTHS))
    np.testing.assert_allclose(profile.log2, LOG2, atol=1e-3)


def test_samtools_depth_of_several_files_has_no_end_column():
    profiles = load_profiles(format_layout("", "1,{first}000,{count},{count}"))
    assert [profile.name for profile in profiles] == ["column 3", "column 4"]
    np.testing.assert_allclose(profiles[0].log2, LOG2, atol=1e-3)


@pytest.mark.parametrize("values", [LOG2, (200 * 2**LOG2).round()], ids=["ratios", "counts"])
@pytest.mark.parametrize(
    "other_column",
    [np.arange(BIN_COUNT) % 12 + 1, np.repeat([7157, 672, 2064], 40), 500],
    ids=["exon number", "gene identifier", "width"],
)
def test_identifier_column_is_not_a_sample(values, other_column):
    profiles = load_profiles(format_columns(other=other_column, A=values, B=values[::-1]))
    assert [profile.name for profile in profiles] == ["A", "B"]
    assert "(and not 'other')" in profiles[0].notes[1]


@pytest.mark.parametrize(
    ("first", "second"),
    [(LOG2, 50 * 2**LOG2), (50 * 2**LOG2, 0.4 + LOG2 / 10), (50 * 2**LOG2, 2**LOG2)],
    ids=["log2 and depth", "depth and fraction", "depth and ratio"],
)
def test_columns_of_different_kinds_are_rejected(first, second):
    content = format_columns(A=first, B=second)
    message = get_error_message(content)
    assert all(part in message for part in ("in 'A'", "in 'B'", "`columns="))
    assert [profile.name for profile in load_profiles(content, columns={"value": "A"})] == ["A"]


def test_failed_sample_is_of_the_same_kind_as_the_others():
    rng = np.random.default_rng(1)
    counts = {
        name: rng.poisson(mean, BIN_COUNT) for name, mean in [("A", 300), ("B", 0.3), ("C", 0)]
    }
    assert [profile.name for profile in load_profiles(format_columns(**counts))] == list("ABC")


def test_values_that_may_be_logged_need_a_stated_scale():
    content = format_columns(A=LOG2 + 9, B=LOG2 + 10)
    assert "may be depth or its logarithm" in get_error_message(content)
    for profile in load_profiles(content, scale="log2"):
        np.testing.assert_allclose(profile.log2, LOG2, atol=1e-9)


@pytest.mark.parametrize("code", [9999, 99, -99, -999])
def test_missing_value_code_is_not_a_log2_ratio(code):
    values = LOG2.copy()
    values[:3], values[3] = code, -1022
    (profile,) = load_profiles(format_columns(log2=values))
    assert (profile.missing_count, profile.log2[0]) == (3, EMPTY_BIN_LOG2)
    assert f"such as {code}, taken as missing: 3" in " ".join(profile.notes)


def test_spot_is_dropped_only_if_both_channels_are_saturated():
    header = ["FeatureNum", "SystematicName", "LogRatio", "gIsSaturated", "rIsSaturated"]
    rows = [[1, "chr1:1-60", 1, 0, 1], [2, "chr1:101-160", 0, 1, 1], [3, "chr1:201-260", -1, 1, 0]]
    (profile,) = load_profiles(format_rows([header, *rows]))
    assert list_probes(profile) == [("chr1", 0, 60, 3.3219), ("chr1", 200, 260, -3.3219)]


@pytest.mark.parametrize("base", [0, 1])
def test_target_of_zero_width_is_missing(base):
    bins = [(100, 200, 50), (200, 300, 50), (300, 300, 0), (300, 400, 50)]
    rows = [[1, start + base, end, count] for start, end, count in bins]
    (profile,) = load_profiles(format_rows([["chr", "start", "end", "count"], *rows]))
    assert (profile.start.tolist(), profile.missing_count) == ([100, 200, 300], 1)


def format_grid(rows):
    return format_rows(["chr1", 100 * first, 100 * stop, depth] for first, stop, depth in rows)


FLANKING_ROWS = [(index, index + 1, 30 + index % 2) for index in [*range(6), *range(10, 16)]]


@pytest.mark.parametrize("deletion_rows", [[(6, 10, 0)], []], ids=["merged", "omitted"])
def test_empty_bins_of_a_bedgraph_are_restored(deletion_rows):
    content = format_grid([*deletion_rows, *FLANKING_ROWS, (16, 18, 29)]) + "chr1\t1800\t1830\t30"
    (profile,) = load_profiles(content, "in.bedgraph")
    assert profile.start.tolist() == list(range(0, 1900, 100))
    assert profile.end.tolist() == [*range(100, 1900, 100), 1830]
    assert profile.depth[5:11].tolist() == [31, 0, 0, 0, 0, 30]
    assert profile.depth[-3:].tolist() == [29, 29, 30]


@pytest.mark.parametrize(("name", "last_depth"), [("in.bedgraph", 0), ("in.regions.bed", 30)])
def test_omitted_bins_are_reported_as_gaps_if_the_producer_writes_zeros(name, last_depth):
    (profile,) = load_profiles(format_grid([*FLANKING_ROWS, (16, 17, last_depth)]), name)
    assert len(profile) == 13
    assert "the longest run is chr1:601-1000." in " ".join(profile.notes)


def test_space_between_targets_is_not_filled():
    (profile,) = load_profiles(format_grid([*FLANKING_ROWS, (900, 901, 30)]), "in.bedgraph")
    assert len(profile) == 13


@pytest.mark.parametrize("omits_zeros", [False, True])
def test_runs_of_per_base_depth_are_averaged_over_bins(omits_zeros):
    rng = np.random.default_rng(2)
    depth = rng.poisson(30, 10_000).repeat(rng.integers(1, 9, 10_000))[:40_500]
    depth[10_300:15_200] = 0
    bounds = [0, *(np.flatnonzero(np.diff(depth)) + 1), len(depth)]
    rows = [
        [chromosome, start, end, depth[start]]
        for chromosome in ("chr2", "chr1")
        for start, end in pairwise(bounds)
        if depth[start] or not omits_zeros
    ]
    (profile,) = load_profiles(format_rows(rows), "in.bedgraph")
    expected = [depth[start : start + 1000].mean() for start in range(0, len(depth), 1000)]
    np.testing.assert_allclose(profile.depth, expected * 2)
    assert profile.end[-2:].tolist() == [40_000, 40_500]


def test_restored_bins_are_limited():
    content = format_grid(
        [*FLANKING_ROWS, (16, 2 * 10**8, 30)]
        + [(2 * 10**8 + i, 2 * 10**8 + i + 1, 30) for i in range(3000)]
    )
    assert "bins of 100 bases, and the limit is 100,000,000" in get_error_message(content, "in.bg")


def test_cnvkit_target_and_antitarget_files_are_one_sample(tmp_path):
    header = "chromosome,start,end,gene,depth,log2"
    contents = {
        "S.antitargetcoverage.cnn": format_layout(header, "2,{start},{end},Antitarget,{ratio},0"),
        "S.targetcoverage.cnn": format_layout(header, "1,{start},{end},A,{depth},0"),
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    paths = [tmp_path / name for name in contents]
    (upload,) = join_file_pairs(make_upload(content, name) for name, content in contents.items())
    for (profile,) in (read_profiles(upload), samples := crfcnv.read(paths)):
        assert profile.name == "S"
        np.testing.assert_allclose(profile.log2, np.tile(LOG2, 2), atol=1e-3)
    assert set(samples.files) == set(paths)


@pytest.mark.parametrize(
    ("written", "position", "expected_names"),
    [
        ("22 24 25", 2 * 10**7, "22 X Y"),
        ("22 24", 5, "22 X"),
        ("22 23 24 25 26", 5, "22 X Y MT"),
        ("22 23 24 25", 2 * 10**7, "22 23 24 25"),
        ("chr1 chrXY chrX", 5, "chr1 chrX"),
        ("NC_000024.10 NC_000023.11 NC_000002.12", 5, "NC_000002.12 NC_000023.11 NC_000024.10"),
    ],
)
def test_numeric_codes_and_accessions_are_understood(written, position, expected_names):
    rows = [[name, position, 0.1] for name in written.split()]
    (profile,) = load_profiles(format_rows([["chr", "pos", "log2"], *rows]))
    assert profile.chromosomes == tuple(expected_names.split())


def test_position_on_both_x_and_xy_keeps_the_pseudoautosomal_row():
    rows = [["chr", "pos", "log2"], ["X", 5, 0.5], ["XY", 5, -1], ["XY", 7, -1], ["X", 9, 0]]
    (profile,) = load_profiles(format_rows(rows))
    assert list_probes(profile) == [("X", 4, 5, -1), ("X", 6, 7, -1), ("X", 8, 9, 0)]


def test_accessions_match_their_chromosomes():
    names = ["NC_000023.10", "CM000686.2", "NC_060946.1", "NC_012920.1", "NC_000067.7"]
    assert list(map(normalise_chromosome_name, names)) == ["X", "Y", "22", "MT", "NC_000067.7"]
    assert not is_autosome("NT_187361.1")


def test_sample_name_in_two_spellings_is_rejected():
    header = ["sample", "chr", "pos", "log2"]
    message = get_error_message(format_rows([header, ["BOB", 1, 5, 0], ["Bob", 1, 6, 0]]))
    assert "'BOB' and 'Bob' differ only in case" in message
    assert len(load_profiles(format_rows([header, ["a", 1, 5, 0], ["A", 1, 5, 0]]))) == 2


@pytest.mark.parametrize(
    ("content", "command"),
    [
        (gzip.compress(b"BAM\x01" + bytes(99)), "mosdepth"),
        (b"CRAM\x03\x00", "mosdepth"),
        ((0x888FFC26).to_bytes(4, "little"), "bigWigToBedGraph"),
    ],
    ids=["BAM", "CRAM", "bigWig"],
)
def test_binary_file_of_any_size_is_rejected_with_a_command(tmp_path, content, command):
    with (path := tmp_path / "in").open("wb") as file:
        file.write(content)
        file.truncate(5 * 10**9)
    with pytest.raises(InputError, match=f"make a table with `{command} "):
        read_profiles(path)


def test_limit_on_parquet_rows_is_checked_before_decoding(monkeypatch):
    content = pd.DataFrame({"chr": 1, "pos": START, "log2": LOG2}).to_parquet()
    monkeypatch.setattr("crfcnv_core.io.containers.MAX_ROWS", 100)
    monkeypatch.delattr("pyarrow.parquet.ParquetFile.read")
    assert "120 rows, and the limit is 100" in get_error_message(content)


def test_limit_on_compression_ratio_is_named(monkeypatch):
    monkeypatch.setattr("crfcnv_core.io.source.RATIO_EXEMPT_BYTES", 1000)
    assert "200 times its compressed size" in get_error_message(gzip.compress(bytes(10**6)))


def test_last_column_of_a_label_table_is_not_a_copy_number():
    rows = [["sample", "chromosome", "start", "end", "max_breakpoints"], ["A", 1, 1, 9, 0]]
    with pytest.raises(InputError, match="breakpoint labels do not constrain calls"):
        read_labels(make_upload(format_rows(rows)))


@pytest.mark.parametrize(
    ("name", "sample_count", "first_probe"),
    [
        ("affymetrix-cytoscan.txt.bz2", 1, ("1", 882802, 882803, 0.0504)),
        ("affymetrix-snp6.txt.bz2", 1, ("1", 564620, 564621, 0.1183)),
        ("ascat-Tumor_LogR.txt.gz", 12, ("1", 1695589, 1695590, -0.2096)),
        ("purecn-tumor.txt.gz", 1, ("chr1", 1216041, 1216047)),
    ],
)
def test_real_files_need_no_options(benchmark_data_directory, name, sample_count, first_probe):
    profiles = read_profiles(benchmark_data_directory / "formats" / name)
    assert len(profiles) == sample_count
    assert list_probes(profiles[0])[0][: len(first_probe)] == first_probe


def test_real_logged_coverage_is_centred_on_its_reference(benchmark_data_directory):
    directory = benchmark_data_directory / "formats"
    options = ReadOptions(reference=directory / "cnvkit-old-reference.cnn.gz")
    (profile,) = read_profiles(directory / "cnvkit-old.targetcoverage.cnn.gz", options)
    assert np.median(abs(profile.log2)) < 0.3
