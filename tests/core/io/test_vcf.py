"""What the readers of a VCF rely on: qualities, contigs, genotypes and intervals."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from segment_factories import make_segments
from tables import make_upload

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import BreakpointIntervals, Calls
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.io.write import write_calls
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile

MB = 1_000_000


@pytest.fixture
def query_vcf(find_program, tmp_path):
    def run_query(calls, query, **options):
        (vcf,) = write_calls(calls, tmp_path / "out.vcf", **options)
        command = [find_program("bcftools"), "query", "-f", f"{query}\n", vcf]
        process = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not process.stderr
        return process.stdout.splitlines()

    return run_query


def list_contig_lines(calls, tmp_path):
    (vcf,) = write_calls(calls, tmp_path / "out.vcf")
    return [line[9:] for line in vcf.read_text().splitlines() if line.startswith("##contig=")]


def test_quality_is_the_probability_of_no_variant_in_any_sample(query_vcf):
    calls = make_segments(("1", 0, MB, 3), ("X", 0, MB, 2), confidence=[0.5, 0.9])
    calls = replace(
        calls,
        states=(1, 2, 3, 4),
        posterior=np.array([[0, 1e-6, 0.5, 0.5], [1e-3, 0.9, 0.099, 0]], np.float32),
        germline_copy_number=np.array([2, 1]),
    )
    assert query_vcf([calls], "%QUAL") == ["60", "30"]
    assert query_vcf([calls, calls], "%QUAL") == ["99", "60"]
    assert query_vcf([make_segments(("1", 0, MB, 3))], "%QUAL") == ["."]


def test_only_the_carrier_has_a_genotype_other_than_reference(query_vcf):
    def make_male(name, *copy_numbers):
        segments = [("X", i * MB, (i + 1) * MB, value) for i, value in enumerate(copy_numbers)]
        return make_segments(*segments, name=name, germline_copy_number=[1] * len(segments))

    samples = [
        make_segments(("X", 0, 3 * MB, 0), germline_copy_number=[1]),
        make_male("normal", 1, 1, 1),
        make_male("gain", 30, 30, 30),
        make_male("short", 1, 0, 1),
        make_male("similar", 0, 0, 1),
        make_segments(("1", 0, MB, 2), name="unmeasured"),
    ]
    records = query_vcf(samples, "%END[ %GT:%CN]")
    assert "3000000 1:0 0/0:1 0/0:30 0/0:. ./.:. ./.:." in records


@pytest.mark.parametrize("has_intervals", [False, True])
def test_breakpoint_intervals_stop_at_a_gap_in_the_probes(has_intervals, query_vcf):
    start = np.r_[0:10, 2000:2010, 4000:4010] * 10_000
    profile = Profile.from_arrays(np.zeros(30), "1", start, start + 60)
    calls = Calls.from_path(profile, "crf", np.repeat([2, 3, 2], [10, 5, 15]))
    if has_intervals:  # from the last probe before the first gap to the first after the second
        starts, ends = calls.spans
        intervals = BreakpointIntervals(np.full(3, 90_001), starts + 1, ends, np.full(3, 40 * MB))
        calls = replace(calls, intervals=intervals)
    end_offset = 50_000 if has_intervals else 9940
    assert query_vcf([calls], "%POS %CIPOS %CIEND") == [f"20000000 0,0 0,{end_offset}"]


def test_contig_lengths_come_from_the_input_and_then_the_build(tmp_path):
    header = "@HD\tVN:1.6\n@SQ\tLN:5000\tSN:spike\n@SQ\tSN:chr2\tLN:242193529\tAS:GRCh38\n"
    rows = [f"{name}\t1\t1000\t0.1\n" for name in ("chr1", "chr2", "spike", "unlisted")]
    text = header + "CONTIG\tSTART\tEND\tLOG2_COPY_RATIO\n" + "".join(rows)
    (profile,) = read_profiles(make_upload(text, "ratios.tsv"))
    assert list_contig_lines([Calls.from_path(profile, "crf", np.full(4, 2))], tmp_path) == [
        "<ID=chr1,length=248956422>",
        "<ID=chr2,length=242193529>",
        "<ID=spike,length=5000>",
    ]
    assert list_contig_lines([make_segments(("1", 0, 9, 3))], tmp_path) == ["<ID=1>"]


def test_last_bin_is_clipped_to_its_chromosome(query_vcf):
    calls = make_segments(("21", 48 * MB, 49 * MB, 3), build="GRCh37")
    assert query_vcf([calls], "%END %CIEND") == ["48129895 0,0"]


def test_truvari_collapses_similar_variants(find_program, tmp_path):
    samples = [
        make_segments(("2", MB, MB + 20_000, 1), ("decoy", 0, 9, 2), name="A", build="hg38"),
        make_segments(("2", MB + 100, MB + 20_000, 1), name="B", build="hg38"),
        make_segments(("2", 0, 2 * MB, 2), name="C", build="hg38"),
    ]
    (vcf,) = write_calls(samples, tmp_path / "out.vcf")
    bcftools = find_program("bcftools")
    subprocess.run([bcftools, "view", "-Oz", "-o", f"{vcf}.gz", vcf], check=True)
    subprocess.run([bcftools, "index", "--tbi", f"{vcf}.gz"], check=True)
    command = [find_program("truvari"), "collapse", "-i", f"{vcf}.gz", "--pctseq", "0"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    (record,) = [line.split("\t") for line in process.stdout.splitlines() if line[0] != "#"]
    assert [cell[:3] for cell in record[9:]] == ["0/1", "0/1", "0/0"]


def test_alleles_and_genes_are_written(query_vcf):
    calls = make_segments(
        ("1", 0, MB, 2),
        ("2", 0, MB, 1),
        minor_copy_number=[0, np.nan],
        cell_fraction=[0.25, 1],
    )
    annotator = Annotator(genes=[Gene("chr1", 5, 9, "G1"), Gene("chr1", 7, 9, "a b;END=1")])
    query = "%ALT %END %LOH %GENES[ %CN %MCN %CF]"
    assert query_vcf([calls], query, annotate=annotator.annotate) == [
        "<CNV> 1000000 1 G1,a_b_END_1 2 0 0.25",
        "<DEL> 1000000 . . 1 . 1",
    ]
