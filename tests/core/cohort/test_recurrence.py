import crfcnv
import numpy as np
import pytest
from cohorts import (
    BIN_OFFSETS,
    BIN_WIDTH,
    convert_to_segments,
    make_segments,
    simulate_copy_numbers,
)
from numpy.testing import assert_allclose

from crfcnv_core.calls import Calls
from crfcnv_core.cohort import permutation
from crfcnv_core.profile import Profile

MB = 10**6


def find_bins(table, start="start", end="end"):
    """Return each row's first bin and the bin after its last, along the simulated genome."""
    offsets = BIN_OFFSETS[table["chromosome"].astype(int) - 1]
    return offsets + (table[start] - 1) // BIN_WIDTH, offsets + table[end] // BIN_WIDTH


@pytest.fixture
def few_permutations(monkeypatch):
    monkeypatch.setattr(permutation, "MAX_PERMUTATION_COUNT", 200)


def test_frequencies_equal_a_count_in_every_bin():
    copy_numbers = simulate_copy_numbers(30, seed=0)
    steps = crfcnv.cohort(convert_to_segments(copy_numbers)).frequencies()
    first, stop = find_bins(steps)
    assert_allclose(np.repeat(steps["gain_frequency"], stop - first), (copy_numbers > 2).mean(0))
    assert_allclose(np.repeat(steps["loss_frequency"], stop - first), (copy_numbers < 2).mean(0))


def test_disjoint_focal_gains_have_the_frequency_of_one_sample():
    starts = np.arange(200_000) * 1000
    profiles = [
        Profile.from_arrays(
            (np.arange(200_000) // 15 == 5000 + index) * 0.6, "1", starts, name=f"s{index}"
        )
        for index in range(10)
    ]
    calls = [Calls.from_path(item, "crf", 2 + (item.log2 > 0)) for item in profiles]
    cohort = crfcnv.cohort(calls)
    assert cohort.frequencies()["gain_frequency"].max() == pytest.approx(0.1)
    assert cohort.regions().empty


def test_a_chromosome_without_data_is_not_counted_as_neutral():
    table = make_segments(("a", 1, 1, MB, 2), ("a", 2, 1, MB, 3), ("b", 1, 1, MB, 2))
    steps = crfcnv.cohort(table).frequencies()
    assert steps[["gain_frequency", "samples"]].to_numpy().tolist() == [[0, 2], [1, 1]]


def test_upcrossings_equal_those_of_the_coverage_on_a_circle():
    rng, size = np.random.default_rng(0), 64
    unit = permutation.AXIS_LENGTH // size
    for _ in range(50):
        start, length = (
            rng.choice(size // 2, 12, replace=False) * 2,
            rng.integers(20, size=12) * 2 + 1,
        )
        coverage = ((np.arange(size) - start[:, None]) % size < length[:, None]).sum(axis=0)
        expected = np.bincount(coverage[coverage > np.roll(coverage, 1)])
        intervals = ((values * unit).astype(np.uint32) for values in (start, length))
        assert permutation._count_upcrossings(*intervals).tolist() == expected.tolist()


def test_the_false_discovery_rate_holds_and_drivers_are_found(few_permutations):
    drivers = [(1500, 1, 0.25), (12_000, -1, 0.25)]
    false_fractions, found_counts = [], []
    for seed in range(30):
        planted = drivers[: 2 * (seed % 2)]  # half of the cohorts have passengers alone
        table = convert_to_segments(simulate_copy_numbers(50, seed, planted))
        regions = crfcnv.cohort(table, max_q=0.1).regions()
        first, stop = find_bins(regions)
        is_driver = np.zeros(len(regions), bool)
        for driver_bin, change, _ in planted:
            has_direction = regions["direction"] == ("gain" if change > 0 else "loss")
            is_match = has_direction & (first <= driver_bin) & (driver_bin < stop)
            found_counts.append((is_match & (regions["scale"] == "focal")).sum())
            is_driver |= is_match.to_numpy()
        false_fractions.append((~is_driver).sum() / max(len(regions), 1))
    assert np.mean(false_fractions) <= 0.1
    assert np.mean(found_counts) >= 0.9 and max(found_counts) == 1


def test_an_amplification_inside_a_gained_arm_is_a_separate_focal_region():
    copy_numbers = simulate_copy_numbers(40, seed=1, drivers=[(BIN_OFFSETS[7] + 1280, 4, 0.3)])
    copy_numbers[:28, BIN_OFFSETS[7] + 555 : BIN_OFFSETS[8]] += 1
    regions = crfcnv.cohort(convert_to_segments(copy_numbers)).regions()
    broad, focal = regions.itertuples()
    assert (broad.scale, broad.chromosome, broad.start, broad.end) == (
        "broad",
        "8",
        55_500_001,
        146 * MB,
    )
    assert focal.scale == "focal" and 126 * MB < focal.start < 128 * MB < focal.end < 130 * MB
    assert focal.frequency < 0.5 and focal.total_frequency > 0.7


def test_events_on_the_few_targets_of_a_panel_are_not_recurrent():
    """Twenty genes have nearly all the probes, so the samples' events coincide by chance."""
    rng, rows = np.random.default_rng(0), []
    for sample in range(40):
        for chromosome, is_gained in enumerate(rng.random(20) < 0.1, 1):
            rows += [
                (sample, chromosome, 1, 50 * MB, 1, 2),
                (sample, chromosome, 50 * MB + 1, 50 * MB + 9000, 40, 2 + is_gained),
                (sample, chromosome, 50 * MB + 9001, 100 * MB, 1, 2),
            ]
    columns = ("sample", "chromosome", "start", "end", "probes", "copy_number")
    assert crfcnv.cohort(make_segments(*rows, columns=columns)).regions().empty


def test_the_seed_fixes_the_q_values(few_permutations):
    # A weak driver, whose q-value is neither 1 nor the lowest that the permutations can give.
    copy_numbers = simulate_copy_numbers(20, seed=2, arm_mean=0)
    copy_numbers[:4, 1500:1505] = 3
    table = convert_to_segments(copy_numbers)
    first, repeated, other = (crfcnv.cohort(table, seed=s, max_q=1).regions() for s in (1, 1, 2))
    assert first.equals(repeated) and not first.equals(other)


def test_colorectal_tumours_gain_20q_and_lose_18q(benchmark_data_directory):
    regions = crfcnv.cohort(benchmark_data_directory / "colorectal.tsv.gz").regions()
    centromere = regions["chromosome"].map({"18": 17e6, "20": 28e6})
    common = regions.query("scale == 'broad' and frequency > 0.5")
    long_arms = common[common["peak_start"] > centromere[common.index]]
    changes = set(zip(long_arms["chromosome"], long_arms["direction"], strict=True))
    assert changes >= {("20", "gain"), ("18", "loss")}
