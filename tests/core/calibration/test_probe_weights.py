"""Noise that must not be called: a variance that changes along the genome, and shallow counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from factories import list_variants, make_profile, match_variants

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.calibration.probe_weights import compute_probe_weights
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles

BIN_COUNT = 2400


def make_alternating_profile(seed, sd_ratio):
    """Return a profile whose noise alternates in runs of 30 to 200 probes, and the noisy ones."""
    lengths = np.random.default_rng(seed).integers(30, 201, BIN_COUNT)
    is_noisy = np.repeat(np.arange(BIN_COUNT) % 2 == 1, lengths)[:BIN_COUNT]
    profile = make_profile(seed=seed, noise=0.1)
    return replace(profile, log2=profile.log2 * np.where(is_noisy, sd_ratio, 1)), is_noisy


def make_count_table(**counts):
    start = np.tile(np.arange(300) * 10_000, 8)
    bins = {"chromosome": np.arange(1, 9).repeat(300), "start": start, "end": start + 10_000}
    return pd.DataFrame(bins | counts)


def read_poisson_profile(seed, expected_counts):
    counts = np.random.default_rng(seed).poisson(expected_counts, BIN_COUNT)
    return read_profiles(make_count_table(count=counts), ReadOptions(scale="counts"))[0]


def count_samples_with_calls(profiles):
    return sum(AdaptiveCRF().call(profile).variant_mask.any() for profile in profiles)


def test_weights_follow_the_local_variance():
    profile, is_noisy = make_alternating_profile(0, 3)
    weight = compute_probe_weights(profile, slice(None)).weight
    assert np.median(weight[~is_noisy]) == 1
    assert np.median(weight[is_noisy]) == pytest.approx(1 / 9, rel=0.6)


def test_a_short_deletion_keeps_its_weight():
    profile = make_profile(("2", 100, 102, -1), ("4", 50, 55, -3))
    assert (compute_probe_weights(profile, slice(None)).weight == 1).all()


@pytest.mark.parametrize("sd_ratio", [2, 4])
def test_alternating_variance_is_rarely_called(sd_ratio):
    profiles = (make_alternating_profile(seed, sd_ratio)[0] for seed in range(20))
    assert count_samples_with_calls(profiles) <= 1


def test_five_reads_a_bin_are_rarely_called_but_show_a_long_deletion():
    assert count_samples_with_calls(read_poisson_profile(seed, 5) for seed in range(20)) <= 1
    expected_counts = np.full(BIN_COUNT, 5.0)
    expected_counts[400:500] = 2.5
    calls = AdaptiveCRF().call(read_poisson_profile(0, expected_counts))
    assert match_variants(list_variants(calls), [("2", 100, 200, 1)], probes=10)


def test_bins_are_weighted_by_their_expected_counts():
    rng = np.random.default_rng(0)
    is_deep = rng.random(BIN_COUNT) < 0.5
    expected_counts = np.where(is_deep, 200, 50)
    table = make_count_table(tumour=rng.poisson(expected_counts), normal=100 * expected_counts)
    (profile,) = read_profiles(table, ReadOptions(reference="normal"))
    weight = compute_probe_weights(profile, slice(None)).weight
    assert weight[is_deep].mean() / weight[~is_deep].mean() == pytest.approx(4, rel=0.3)


@pytest.mark.parametrize(("normal_count", "has_known_variance"), [(2, False), (12, True)])
def test_only_a_large_reference_shows_the_variance_of_ratios(normal_count, has_known_variance):
    rng = np.random.default_rng(0)
    sd = np.where(np.arange(BIN_COUNT) % 10, 0.1, 0.3)
    normals = make_count_table(**{f"N{i}": rng.normal(0, sd) for i in range(normal_count)})
    table = make_count_table(log2=rng.normal(0, sd))
    (profile,) = read_profiles(table, ReadOptions(reference=normals))
    assert profile.has_known_variance == has_known_variance
    if has_known_variance:
        assert np.median(profile.weight[sd < 0.2]) > 3 * np.median(profile.weight[sd > 0.2])
