"""A matched normal shows the sex, so that a tumour's loss of X is not taken for a male."""

import crfcnv
import numpy as np
import pandas as pd
import pytest
from crfcnv.cli import main


def make_pair(x_bin_count=300, tumour_x=1, normal_x=2):
    """Depths without Y, from which a female that lost an X cannot be told from a male."""
    chromosome = np.repeat([*"123456", "X"], [200] * 6 + [x_bin_count])
    rng = np.random.default_rng(0)
    depths = {
        name: rng.poisson(150 * np.where(chromosome == "X", x, 2))
        for name, x in (("tumour", tumour_x), ("blood", normal_x))
    }
    position = 3_000_000 + 500_000 * pd.Series(chromosome).groupby(chromosome).cumcount()
    return pd.DataFrame({"chr": chromosome, "pos": position, **depths})


def list_x_calls(samples, **settings):
    table = crfcnv.call(samples, **settings).table()
    rows = table[(table.chromosome == "X") & (table.probes > 1)]  # depth-hmm calls an outlier
    return set(zip(rows.copy_number, rows.expected, strict=True))


@pytest.mark.parametrize("method", ["crf", "cbs", "hmm", "robust-hmm", "depth-hmm"])
@pytest.mark.parametrize("x_bin_count", [300, 40])
def test_loss_of_x_is_called_only_against_a_matched_normal(method, x_bin_count):
    pair = make_pair(x_bin_count)
    assert list_x_calls(crfcnv.read(pair, normal="blood"), method=method) == {(1, 2)}
    assert list_x_calls(crfcnv.read(pair, reference="blood"), method=method) == {(1, 1)}


def test_gain_of_x_in_a_male_counts_from_one_copy():
    samples = crfcnv.read(make_pair(tumour_x=2, normal_x=1), normal="blood")
    assert list_x_calls(samples) == {(2, 1)}


def test_command_line_takes_a_file_and_does_not_overwrite_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("tumour", "blood"):
        make_pair()[["chr", "pos", name]].to_csv(f"{name}.tsv", sep="\t", index=False)
    command = ["call", "tumour.tsv", "--normal", "blood.tsv", "-o"]
    assert main([*command, "calls.tsv"]) == 0
    assert pd.read_csv("calls.tsv", sep="\t").iloc[-1][["copy_number", "expected"]].tolist() == [
        1,
        2,
    ]
    assert main([*command, "blood.tsv"]) != 0


def test_normal_is_one_sample_and_excludes_a_reference():
    with pytest.raises(crfcnv.InputError, match="2 samples, but `normal` takes one"):
        crfcnv.read(make_pair(), normal=make_pair())
    with pytest.raises(crfcnv.InputError, match="either `normal` or `reference`"):
        crfcnv.read(make_pair(), normal="blood", reference="blood")


def test_real_tumour_that_lost_an_x(benchmark_data_directory):
    samples = crfcnv.read(
        benchmark_data_directory / "formats/stomach-depth.tsv.gz", normal="normal"
    )
    (calls,) = crfcnv.call(samples)
    assert calls.quality.sex == "female"
    assert np.mean(calls.path[calls.profile.offsets[-2] :] == 1) > 0.95
