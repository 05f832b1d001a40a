"""The published GC tracks, and the fit of a trend along them."""

import numpy as np
import pandas as pd
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io import gc_tracks
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles

BIN_COUNT = 3000  # of 10 kb, on each of two chromosomes
GC = np.repeat(np.random.default_rng(0).uniform(0.35, 0.6, (2, BIN_COUNT // 100)), 100, axis=1)
GC = GC.round(4)
GC[0, :2] = -1, 0.4
MAPPABILITY = np.where(np.arange(BIN_COUNT) < 2900, 1.0, 0.1) * np.ones((2, 1))


@pytest.fixture(autouse=True)
def _use_local_tracks(monkeypatch, tmp_path):
    for prefix, track in ("gc", GC), ("map", MAPPABILITY):
        lines = []
        for chromosome, values in enumerate(track, 1):
            lines += [f"fixedStep chrom={chromosome} start=1 step=10000 span=10000", *values]
        (tmp_path / f"{prefix}_hg19_10kb.wig").write_text("\n".join(map(str, lines)) + "\n")
    monkeypatch.setattr(gc_tracks, "fetch_file", lambda name: tmp_path / name)


def make_table(width, **columns):
    start = 10_000 * np.arange(BIN_COUNT)
    bins = {"chromosome": np.repeat(["chr1", "chr2"], BIN_COUNT), "start": np.tile(start, 2)}
    return pd.DataFrame(bins | {"end": bins["start"] + width} | columns)


def test_track_is_averaged_over_the_valid_bases_of_any_interval():
    columns = {
        "chromosome_index": np.array([0, 0, 0, 0, 1]),
        "start": np.array([100, 0, 17_500, 10**9, 0]),
        "end": np.array([200, 20_000, 27_500, 10**9 + 1, 100]),
    }
    means = gc_tracks.average_track("gc", "hg19", columns, ["chr1", "chrM"])
    expected = [np.nan, 0.4, 0.25 * 0.4 + 0.75 * GC[0, 2], np.nan, np.nan]
    assert means == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_depth_is_corrected_and_unmappable_bins_are_excluded():
    table = make_table(10_000, depth=100 * 2 ** (3 * GC.ravel()))
    (profile,) = read_profiles(table, ReadOptions(gc="GRCh37"))
    assert profile.missing_count == 201 and profile.build == "hg19" and profile.is_bias_corrected
    assert abs(profile.log2).max() < 0.01


def test_array_waves_are_removed_and_no_probe_is_excluded():
    log2 = 2 * (GC.ravel().clip(0.35) - 0.47) + np.random.default_rng(1).normal(0, 0.02, GC.size)
    (profile,) = read_profiles(make_table(60, log2=log2), ReadOptions(gc="hg19"))
    assert len(profile) == GC.size
    assert profile.log2.std() < log2.std() / 3


@pytest.mark.parametrize(
    ("build", "chromosome", "message"),
    [("hg38", "chr1", "does not match the input's build, hg38"), (None, "IV", "covers only 0 of")],
)
def test_input_of_another_genome_is_refused(build, chromosome, message):
    table = make_table(60, log2=0.1).assign(chromosome=chromosome)[:BIN_COUNT]
    with pytest.raises(InputError, match=message):
        read_profiles(table, ReadOptions(gc="hg19", build=build))


def test_trend_follows_extreme_gc_content_and_spares_a_gain_of_a_gc_rich_chromosome():
    rng = np.random.default_rng(2)
    is_gained = np.repeat([False, True], BIN_COUNT)
    gc = 0.35 + rng.exponential(0.03, GC.size).clip(max=0.2) + 0.04 * is_gained
    log2 = 0.58 * is_gained - 25 * (gc - 0.42) ** 2 + rng.normal(0, 0.05, GC.size)
    (profile,) = read_profiles(make_table(10_000, depth=100 * 2**log2, gc=gc))
    error = profile.log2 - 0.58 * is_gained
    error -= np.median(error)
    assert abs(error[is_gained].mean()) < 0.01
    assert abs(error[gc > np.quantile(gc, 0.995)].mean()) < 0.03
