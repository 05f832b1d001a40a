"""The files of `crfcnv call` beside the calls, and the same tables from Python."""

from pathlib import Path

import crfcnv
import numpy as np
import pandas as pd
import pytest
from crfcnv.cli import main
from crfcnv_dashboard.report.summary import describe_case

MB = 1_000_000


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    """One sample with 8:20-40 Mb at one copy and 12:50-60 Mb at three, and tracks on them."""
    monkeypatch.chdir(tmp_path)
    start = np.tile(np.arange(100) * MB, 3)
    log2 = np.random.default_rng(0).normal(0, 0.05, 300)
    log2[120:140] -= 1
    log2[250:260] += 0.58
    chromosome = np.repeat(["chr7", "chr8", "chr12"], 100)
    table = pd.DataFrame(
        {"chromosome": chromosome, "start": start, "end": start + MB, "log2": log2}
    )
    table.to_csv("case.tsv", sep="\t", index=False)
    Path("genes.bed").write_text(f"8\t{25 * MB}\t{26 * MB}\tG1\n12\t{59 * MB}\t{61 * MB}\tG2\n")
    Path("common.bed").write_text(f"8\t{25 * MB}\t{45 * MB}\n")


def run_call(arguments):
    return main(["call", "case.tsv", *arguments.split()])


def read_table(path):
    return pd.read_csv(path, sep="\t")


def test_command_line_and_python_give_the_same_tables():
    arguments = "-o calls.tsv --build hg38 --genes genes.bed --track common.bed --quality q.tsv"
    assert run_call(f"{arguments} --gene-table g.tsv --arm-table a.tsv") == 0
    result = crfcnv.call(crfcnv.read("case.tsv", build="hg38"))
    result = result.annotate(genes="genes.bed", tracks="common.bed")
    columns = ["genes", "cytoband", "overlap_common"]
    expected = [["G1", "8p21.3p11.21", 0.75], ["G2", "12q13.12q14.1", 0]]
    assert read_table("calls.tsv").dropna(subset="iscn")[columns].to_numpy().tolist() == expected
    assert result.variants()[columns].to_numpy().tolist() == expected
    for table in read_table("g.tsv"), result.gene_table():
        rows = table[["gene", "copy_number", "status", "split"]].to_numpy().tolist()
        assert rows == [["G1", 1, "lost", False], ["G2", 3, "gained", True]]
    for table in read_table("a.tsv"), result.arm_table():
        assert table.query("split").arm.tolist() == ["8p", "12q"]
    for table in read_table("q.tsv"), result.quality():
        assert table.fraction_genome_altered.tolist() == [0.1]
        assert {"sample", "purity", "noise"} <= set(table.columns)
    with pytest.raises(crfcnv.InputError, match="also an input"):
        result.write("common.bed")


@pytest.mark.parametrize(
    ("option", "expected_name"), [("--exclude-track", "case:CN3"), ("--include-track", "case:CN1")]
)
def test_track_filters_the_calls_and_their_count(option, expected_name, capsys):
    assert run_call(f"-o calls.bed {option} common.bed") == 0
    assert [line.split()[3] for line in Path("calls.bed").read_text().splitlines()[1:]] == [
        expected_name
    ]
    messages = capsys.readouterr().err
    assert "filtered out 1 of 2 variants" in messages and "found 1 variant in" in messages


def test_report_takes_tracks_and_filters_its_variants(monkeypatch):
    listed_chromosomes = []

    def record_case(calls, annotator):
        table = annotator.filter_calls(next(iter(calls.values())))
        listed_chromosomes.append(table.columns["chromosome"][table.variant_mask].tolist())
        return describe_case(calls, annotator)

    monkeypatch.setattr("crfcnv_dashboard.report.build.describe_case", record_case)
    command = "report case.tsv -o cli.html --method crf --exclude-track common.bed"
    assert main(command.split()) == 0
    crfcnv.report("case.tsv", "api.html", "crf", include="common.bed")
    assert listed_chromosomes == [["chr12"], ["chr8"]]
    with pytest.raises(crfcnv.InputError, match="also an input"):
        crfcnv.report("case.tsv", "common.bed", "crf", tracks="common.bed")


def test_table_that_cannot_be_made_does_not_lose_the_calls(capsys):
    assert run_call("-o calls.vcf --arm-table arms.tsv --quality quality.tsv") == 1
    messages = capsys.readouterr().err
    assert "arms.tsv was not written" in messages and "no contig lengths" in messages
    assert [Path(name).exists() for name in ("calls.vcf", "quality.tsv", "arms.tsv")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("-o out.tsv --quality ./out.tsv", "must be different files"),
        ("-o out.tsv --gene-table case.tsv", "also an input"),
        ("-o common.bed --track common.bed", "also an input"),
        ("-o out.tsv --quality q.xlsx", "must end in .tsv"),
        ("-o out.tsv --track absent.bed", "absent.bed: the file cannot be opened"),
        ("-o out.tsv --exclude-overlap 50", "`--exclude-overlap` must be above 0"),
    ],
)
def test_invalid_arguments_write_nothing(arguments, expected_message, capsys):
    assert run_call(arguments) == 1
    assert expected_message in capsys.readouterr().err
    assert len(list(Path().iterdir())) == 3


def test_running_out_of_memory_prints_one_line(monkeypatch, capsys):
    monkeypatch.setattr("crfcnv.inputs.read_profiles", lambda *_: np.empty(2**62, np.int8))
    assert run_call("-o calls.tsv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("crfcnv: out of memory")
