"""The command line, as a user types it."""

import json
import subprocess
import sys
from pathlib import Path

import crfcnv
import pandas as pd
import pytest
from crfcnv.arguments import COMMANDS, build_parser
from crfcnv.cli import main

COLUMNS = ["sample", "chromosome", "start", "end", "probes", "log2", "copy_number"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crfcnv.simulate(3, chromosomes=6).write("cohort.tsv")
    return tmp_path


@pytest.fixture
def run_cli(capsys):
    def run_command(line):
        try:
            exit_code = main(line.split())
        except SystemExit as system_exit:
            exit_code = system_exit.code
        return exit_code, capsys.readouterr().err

    return run_command


def read_table(path):
    return pd.read_csv(path, sep="\t", dtype={"chromosome": str})


def test_every_example_in_the_help_parses():
    for name, (_, examples) in COMMANDS.items():
        assert {build_parser().parse_args(line.split()).command for line in examples} == {name}


def test_simulate_is_seeded(run_cli):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        assert (
            run_cli(f"simulate -o {name}.tsv --samples 2 --probes 9 --waves 0.1 --seed {seed}")[0]
            == 0
        )
    assert len(read_table("a.tsv")) == 2 * 20 * 9
    assert read_table("a.tsv").equals(read_table("b.tsv")) and not read_table("a.tsv").equals(
        read_table("c.tsv")
    )


def test_call_writes_the_api_result_and_a_summary(run_cli):
    exit_code, stderr = run_cli("call cohort.tsv -o calls.tsv")
    expected = crfcnv.call("cohort.tsv")
    assert (
        exit_code == 0 and f"crf found {len(expected.variants())} variants in 3 samples" in stderr
    )
    assert list(read_table("calls.tsv"))[:7] == COLUMNS
    pd.testing.assert_frame_equal(
        read_table("calls.tsv")[COLUMNS], expected.table()[COLUMNS], check_dtype=False, atol=1e-3
    )


def test_call_ignores_copy_number_column(run_cli):
    read_table("cohort.tsv").assign(copy_number="invalid").to_csv(
        "invalid.tsv", sep="\t", index=False
    )
    assert run_cli("call cohort.tsv -o a.tsv")[0] == run_cli("call invalid.tsv -o b.tsv")[0] == 0
    assert Path("a.tsv").read_text() == Path("b.tsv").read_text()


def test_labels_refer_to_deduplicated_names(run_cli):
    cohort = read_table("cohort.tsv")
    for sample in ("S01", "S02"):
        sample_rows = cohort[cohort["sample"] == sample].assign(sample="tumour")
        sample_rows.to_csv(f"{sample}.tsv", sep="\t", index=False)
    run_cli("call S01.tsv S02.tsv -o unconstrained.tsv")
    assert run_cli("call S01.tsv S02.tsv --labels unconstrained.tsv -o constrained.tsv")[0] == 0
    assert read_table("constrained.tsv")[COLUMNS].equals(read_table("unconstrained.tsv")[COLUMNS])


def test_invalid_setting_error_gives_allowed_values(run_cli):
    assert "from 0.02 to 1, not '40%'" in run_cli("call cohort.tsv -o a.tsv --purity 40%")[1]
    assert "one of female, male, unknown" in run_cli("call cohort.tsv -o a.tsv --sex M")[1]


@pytest.mark.parametrize(("flags", "fit_count"), [("", 558), ("-u 1", 93), ("--sigma2 5", 18)])
def test_train_searches_unspecified_hyperparameters(run_cli, flags, fit_count):
    exit_code, _ = run_cli(
        f"train cohort.tsv -o m.json --method paper-crf --states 3 --grid g.tsv {flags}"
    )
    grid, model = read_table("g.tsv"), json.loads(Path("m.json").read_text())["model"]
    assert exit_code == 0 and len(grid) == fit_count
    u, sigma2 = grid.groupby(["u", "sigma2"]).mae.mean().round(12).idxmin()
    assert (model["u"], model["sigma2"]) == (u, pytest.approx(sigma2))
    assert run_cli("call cohort.tsv -o calls.tsv --model m.json")[0] == 0
    assert set(read_table("calls.tsv").copy_number) == {1, 2, 3}


def test_sparse_labels_train_default_method_and_constrain_calls(run_cli):
    Path("labels.tsv").write_text(
        "sample\tchromosome\tstart\tend\tcopy_number\nS01\t1\t10000000\t30000000\t5\n"
    )
    assert run_cli("train cohort.tsv --labels labels.tsv -o m.json")[0] == 0
    assert run_cli("call cohort.tsv --labels labels.tsv --model m.json -o calls.tsv")[0] == 0
    labelled_region = "sample == 'S01' and chromosome == '1' and start < 29e6 and end > 11e6"
    assert read_table("calls.tsv").query(labelled_region).copy_number.tolist() == [5]


def test_batch_reports_invalid_file_and_writes_others(run_cli):
    Path("bad.tsv").write_text("")
    exit_code, stderr = run_cli("call cohort.tsv bad.tsv cohort.tsv -o calls.tsv --method hmm")
    assert exit_code == 1 and "bad.tsv: the file is empty" in stderr
    assert read_table("calls.tsv")["sample"].nunique() == 6


HEADER = "sample\tchromosome\tposition\tlog2\n"


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("sample\tchromosome\tlog2\nA\t1\t0.1\n", "call bad.tsv", "position"),
        (HEADER + "A\t1\t1\t0.1\nA\t1\t2\toops\nA\t1\t3\t0\n", "call bad.tsv", "oops"),
        ("", "call bad.tsv", "empty"),
        ("", "report bad.tsv", "empty"),
        (HEADER + "A\t1\t1\t0.1\nA\t1\t2\t-0.1\n", "train bad.tsv", "no labels"),
        ('{"format": "crfcnv-model", "vers', "call cohort.tsv --model bad.tsv", "corrupt"),
    ],
)
def test_invalid_input_gives_one_line_and_no_output(
    run_cli, working_directory, content, line, cause
):
    Path("bad.tsv").write_text(content)
    suffix = {"call": "tsv", "train": "json", "report": "html"}[line.split()[0]]
    exit_code, stderr = run_cli(f"{line} -o out.{suffix}")
    assert exit_code == 1 and stderr.count("\n") == 1 and "bad.tsv" in stderr and cause in stderr
    assert {path.name for path in working_directory.iterdir()} == {"bad.tsv", "cohort.tsv"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("call cohort.tsv -o cohort.tsv", "also an input"),
        ("train cohort.tsv -o m.json --grid cohort.tsv", "also an input"),
        ("call cohort.tsv -o out.txt", "must end in"),
        ("call -o out.tsv", "files or --dataset"),
        ("call cohort.tsv -o out.tsv --method paper-crf", "needs --model"),
        ("call cohort.tsv -o out.tsv --method depth-hmm", "depth"),
        (
            "call cohort.tsv -o out.tsv --method cbs --purity 0.5",
            "it has sex, reference_sex, alpha",
        ),
        ("call cohort.tsv -o out.tsv --states 9", "from 3 to 6"),
        ("simulate -o out.tsv --purity 2", "purity must be"),
    ],
)
def test_invalid_option_error_gives_cause(run_cli, working_directory, line, cause):
    original_bytes = Path("cohort.tsv").read_bytes()
    exit_code, stderr = run_cli(line)
    assert exit_code == 1 and cause in stderr
    assert [path.read_bytes() for path in working_directory.iterdir()] == [original_bytes]


@pytest.mark.parametrize(
    ("line", "forbidden"),
    [
        ("--help", "numpy numba"),
        ("call cohort.tsv -o calls.vcf", "pandas bokeh panel matplotlib"),
    ],
)
def test_commands_import_only_what_they_need(line, forbidden):
    command = [sys.executable, "-X", "importtime", "-m", "crfcnv", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {row.split("|")[-1].strip() for row in log.splitlines()} & set(forbidden.split())


def test_batch_summary_keeps_rare_note(run_cli):
    for i, sample in enumerate(crfcnv.simulate(14, chromosomes=2)):
        values = {"ratio": 2**sample.log2} if i == 7 else {"log2": sample.log2}
        frame = pd.DataFrame({"chr": 1, "pos": range(1, 201), **values})
        frame.assign(**{k: frame[k][i:] for k in values}).to_csv(f"s{i}.csv", index=False)
    exit_code, stderr = run_cli(f"call {' '.join(f's{i}.csv' for i in range(14))} -o out.tsv")
    assert (
        exit_code == 0 and "s7: Assumed linear ratios" in stderr and len(stderr.splitlines()) < 15
    )


def test_single_sample_cohort_gives_note(run_cli):
    crfcnv.simulate(1).write("one.tsv")
    assert "a cohort needs 3 samples" in run_cli("call one.tsv --cohort -o out.tsv")[1]


def test_errors_and_notes_word_options_as_flags(run_cli):
    Path("text.tsv").write_text("chr\tpos\tx\n1\t5\ta\n")
    assert "`--columns value=NAME`" in run_cli("call text.tsv -o out.tsv")[1]
    Path("loss.bed").write_text("1\t10000000\t30000000\t1\n")
    assert "`--rest-neutral`" in run_cli("call cohort.tsv --labels loss.bed -o out.tsv")[1]
