"""Parity with DNAcopy, run in R. Borderline breakpoints depend on the seed in both programs."""

import subprocess
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from benchmarks import peers
from crfcnv_core.cbs.merge_levels import merge_levels
from crfcnv_core.cbs.model import CBS
from crfcnv_core.cbs.smoothing import smooth_outliers
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours

pytestmark = pytest.mark.usefixtures("rscript")


@pytest.fixture(scope="module")
def rscript(find_program):
    return find_program("Rscript", "r-bioc-dnacopy")


@pytest.fixture(scope="module")
def coriell(rscript):
    """The two cell lines that ship with DNAcopy, in its row order."""
    script = "data(coriell, package = 'DNAcopy'); write.csv(coriell, stdout())"
    table = pd.read_csv(StringIO(subprocess.check_output([rscript, "-e", script], text=True)))
    return {
        f"GM{line}": Profile.from_arrays(
            table[f"Coriell.{line}"], table.Chromosome, table.Position, keep_ties=True
        )
        for line in ("05296", "13330")
    }


def compute_agreement(profiles, caller, **dnacopy_options):
    """Return the F score of exact breakpoints, and assert that equal segments have equal means."""
    match_count = total_count = 0
    references = peers.run_dnacopy(profiles, **dnacopy_options)
    for profile, reference in zip(profiles, references, strict=True):
        calls = caller.call_relative(profile)  # DNAcopy treats X as any other chromosome
        offset_count = len(profile.offsets)
        match_count += len(np.intersect1d(calls.bounds, reference.bounds)) - offset_count
        total_count += len(calls.bounds) + len(reference.bounds) - 2 * offset_count
        # DNAcopy 1.72 weights every chromosome's means with the first chromosome's weights.
        if profile.weight is None and np.array_equal(calls.bounds, reference.bounds):
            assert calls.log2 == pytest.approx(reference.means, abs=6e-5)
    return 2 * match_count / total_count


def smooth_profile(profile):
    return smooth_outliers(profile.log2, profile.offsets, estimate_noise_sd(profile.log2))


@pytest.mark.parametrize(
    ("name", "sample_count"), [("coriell", 15), ("simulated", 50), ("spliced", 6), ("wavy", 8)]
)
def test_breakpoints_agree_on_the_benchmark_sets(benchmark_data_directory, name, sample_count):
    path = benchmark_data_directory / f"{name}.tsv.gz"
    table = pd.read_csv(path, sep="\t", dtype={"chromosome": str})
    samples = [rows for _, rows in table.groupby("sample", sort=False)][:sample_count]
    profiles = [Profile.from_arrays(rows.log2, rows.chromosome, rows.position) for rows in samples]
    assert compute_agreement(profiles, CBS()) >= 0.95


@pytest.mark.parametrize(
    ("settings", "dnacopy_options"),
    [
        ({"undo": "sdundo", "undo_sd": 1.5}, {"undo_splits": "sdundo", "undo_SD": 1.5}),
        ({"alpha": 1e-4}, {"alpha": 1e-4}),
        ({"min_width": 5}, {"min_width": 5}),
        ({"smooth": False}, {"smooth": False}),
    ],
)
def test_breakpoints_agree_under_each_setting(settings, dnacopy_options):
    profiles = simulate_tumours(6, seed=1, chromosomes=8, probes=250, outliers=0.005)
    assert compute_agreement(profiles, CBS(**settings), **dnacopy_options) >= 0.95


def test_breakpoints_agree_with_nearly_uniform_weights():
    """With widely varying weights, DNAcopy tests far below alpha and finds fewer breakpoints."""
    rng = np.random.default_rng(2)
    profiles = []
    for profile in simulate_tumours(12, seed=2, chromosomes=6, probes=250, noise=0.0):
        weight = rng.uniform(0.7, 1, len(profile))
        log2 = profile.log2 + 0.1 * rng.standard_normal(len(profile)) / weight**0.5
        profiles.append(replace(profile, log2=log2, weight=weight))
    assert compute_agreement(profiles, CBS()) >= 0.95


def test_coriell_counts_equal_the_reference_values(coriell):
    first, second = profiles = coriell.values()
    assert [(smooth_profile(profile) != profile.log2).sum() for profile in profiles] == [6, 2]
    assert {len(CBS(seed=seed).call(first)) for seed in range(12)} == {31}
    assert {len(CBS(seed=seed).call(second)) for seed in range(12)} == {41, 43}
    assert [len(CBS(undo="sdundo").call(profile)) for profile in profiles] == [27, 25]


@pytest.mark.parametrize(
    ("line", "expected_theta", "expected_levels"),
    [
        ("GM13330", 0.082, [-0.8389, -0.0779, 0.0098, 0.0960, 0.5179]),
        ("GM05296", 0.5, [-0.0034, 0.6111]),
    ],
)
def test_merged_levels_equal_the_reference_values(coriell, line, expected_theta, expected_levels):
    (reference,) = peers.run_dnacopy([coriell[line]])
    fitted = np.repeat(reference.means, np.diff(reference.bounds))
    levels, theta = merge_levels(smooth_profile(coriell[line]), fitted)
    assert theta == expected_theta
    assert np.unique(levels) == pytest.approx(expected_levels, abs=6e-5)


def test_thresholds_keep_the_loss_that_merge_levels_removes(coriell):
    def call_variants(caller, line):
        table = caller.with_settings(states=3).call(coriell[line]).table().query("copy_number != 2")
        return set(zip(table.chromosome, table.copy_number, strict=True))

    assert call_variants(CBS(), "GM05296") == {("10", 3), ("11", 1), ("23", 3)}
    assert call_variants(CBS(), "GM13330") == {("1", 3), ("4", 1)}
    assert call_variants(CBS(calling="merge-levels"), "GM05296") == {("10", 3), ("23", 3)}
