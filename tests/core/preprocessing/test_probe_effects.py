import tracemalloc
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
import pytest
from factories import list_variants, make_profile, match_variants

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.methods import call_samples
from crfcnv_core.preprocessing import probe_effects
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.simulate.tumours import simulate_wave

COHORT_CALLER = AdaptiveCRF(cohort=True)
PROBE_COUNT = 2400
PROBE_EFFECTS = np.random.default_rng(99).normal(0, 0.2, PROBE_COUNT)


def make_cohort(sample_count, carrier_count):
    """Each sample lacks a different number of probes, so that their rows are not aligned."""
    profiles = []
    for index in range(sample_count):
        events = [("3", 100, 160, -1)] if index < carrier_count else []
        profile = make_profile(*events, seed=index, name=str(index))
        profile = replace(profile, log2=profile.log2 + PROBE_EFFECTS)
        profiles.append(profile.select_probes(np.arange(PROBE_COUNT) % 300 < 300 - index))
    return profiles


def test_probe_effects_are_removed_and_a_common_variant_is_preserved():
    results = list(call_samples(COHORT_CALLER, make_cohort(12, carrier_count=8)))
    assert max(calls.quality.noise for calls in results) < 0.15 < np.hypot(0.12, 0.2)
    assert all(match_variants(list_variants(calls), [("3", 100, 160, 1)]) for calls in results[:8])
    assert not any(calls.variant_mask.any() for calls in results[8:])


def test_samples_without_shared_artefacts_are_nearly_unchanged():
    profiles = [make_profile(seed=seed) for seed in range(6)]
    for original, corrected in zip(profiles, COHORT_CALLER.pool(profiles), strict=True):
        assert (corrected.log2 - original.log2).std() < 0.01


def test_cohort_of_two_is_uncorrected_and_noted():
    profiles = make_cohort(2, carrier_count=1)
    for original, corrected in zip(profiles, COHORT_CALLER.pool(profiles), strict=True):
        assert corrected.log2 is original.log2
        assert "needs 3 samples" in corrected.notes[-1]


def test_wave_with_loadings_of_both_signs_is_removed():
    wave = simulate_wave(np.random.default_rng(5), PROBE_COUNT, 60)
    profiles = []
    for index, loading in enumerate(np.linspace(-0.2, 0.2, 12)):
        events = [("3", 100, 130, 0.5)] if index % 2 else []
        profile = make_profile(*events, seed=index, name=str(index))
        profiles.append(replace(profile, log2=profile.log2 + loading * wave))
    results = list(call_samples(COHORT_CALLER, profiles))
    assert max(calls.quality.waviness for calls in results) < 0.04
    assert results[0].profile.is_bias_corrected
    for calls in results[1::2]:
        assert match_variants(list_variants(calls), [("3", 100, 130, 3)])
    assert not any(calls.variant_mask.any() for calls in results[::2])


def test_correction_does_not_depend_on_sample_order():
    profiles = make_cohort(6, carrier_count=2)
    forward, backward = COHORT_CALLER.pool(profiles), COHORT_CALLER.pool(profiles[::-1])
    for expected, actual in zip(forward, reversed(backward), strict=True):
        assert actual.log2 == pytest.approx(expected.log2, abs=1e-6)


def read_count_cohort(copy_number, capture_sd, names=("1", "2", "3", "4"), empty_bins=slice(0)):
    """Read Poisson counts of (samples, bins) `copy_number`, with 300 bins a chromosome."""
    rng = np.random.default_rng(3)
    capture = 2 ** rng.normal(0, capture_sd, copy_number.shape[1])
    capture[empty_bins] = 0
    counts = rng.poisson(capture * copy_number * rng.uniform(150, 300, (len(copy_number), 1)))
    start = np.tile(np.arange(300) * 100_000, len(names))
    bins = {"chromosome": np.repeat(names, 300), "start": start, "end": start + 200}
    return read_profiles(pd.DataFrame(bins | {f"S{i}": row for i, row in enumerate(counts)}))


def list_confident_variants(calls):
    """Among thousands of Poisson counts, a single one may give a doubtful call by chance."""
    return list(compress(list_variants(calls), calls.confidence[calls.variant_mask] > 0.9))


def list_cohort_variants(profiles):
    return list(map(list_confident_variants, call_samples(COHORT_CALLER, profiles)))


def test_raw_counts_of_uneven_targets_are_called_down_to_one_target():
    copy_number = np.full((8, 1200), 2)
    copy_number[0, 100], copy_number[1, 400:403], copy_number[2, 700] = 1, 3, 0
    profiles = read_count_cohort(copy_number, 0.8, empty_bins=slice(1000, 1040))
    expected = [[("1", 100, 101, 1)], [("2", 100, 103, 3)], [("3", 100, 101, 0)]]
    assert list_cohort_variants(profiles) == expected + [[]] * 5


def test_variants_in_most_or_all_samples_of_raw_depth_are_preserved():
    copy_number = np.full((6, 1200), 2)
    copy_number[:, :150], copy_number[:4, 700:720] = 3, 1
    variants = list_cohort_variants(read_count_cohort(copy_number, 0.1))
    gain, loss = ("1", 0, 150, 3), ("3", 100, 120, 1)
    assert all(match_variants(sample, [gain, loss]) for sample in variants[:4])
    assert all(match_variants(sample, [gain]) for sample in variants[4:])


def test_raw_counts_of_both_sexes_keep_their_x_and_y():
    copy_number = np.full((6, 1500), 2)
    copy_number[:4, 900:], copy_number[4:, 1200:] = 1, 0
    copy_number[0, 1000:1003] = 0
    profiles = read_count_cohort(copy_number, 0.8, names=("1", "2", "3", "X", "Y"))
    results = list(call_samples(COHORT_CALLER, profiles))
    assert [calls.quality.sex for calls in results] == ["male"] * 4 + ["female"] * 2
    assert list(map(list_confident_variants, results)) == [[("X", 100, 103, 0)]] + [[]] * 5


def test_probes_that_are_noisy_in_other_samples_get_less_weight():
    is_noisy = np.arange(PROBE_COUNT) % 10 == 0
    profiles = [make_profile(seed=seed) for seed in range(12)]
    profiles = [replace(p, log2=p.log2 * np.where(is_noisy, 3, 1)) for p in profiles]
    profile, *_ = COHORT_CALLER.pool(profiles)
    assert profile.has_known_variance and not profile.is_bias_corrected
    assert np.median(profile.weight[~is_noisy]) > 3 * np.median(profile.weight[is_noisy])


def test_samples_that_share_no_probe_are_unchanged():
    profiles = [make_profile(seed=seed) for seed in range(3)]
    profiles = [replace(p, start=p.start + i, end=p.end + i) for i, p in enumerate(profiles)]
    for original, corrected in zip(profiles, COHORT_CALLER.pool(profiles), strict=True):
        assert corrected.log2 == pytest.approx(original.log2, abs=1e-3)


def test_cohort_that_exceeds_the_memory_is_refused_before_any_call(monkeypatch):
    monkeypatch.setattr(probe_effects, "get_available_memory", lambda: 10**8)
    with pytest.raises(InputError, match=r"needs 0\.3 GB .* 4 samples .* 0\.1 GB is available"):
        probe_effects.remove_probe_effects(make_cohort(4, 0), pytest.fail)


def test_memory_for_each_value_is_as_stated():
    profile = make_profile(probes=2500)
    calls = AdaptiveCRF().call(profile)

    def measure_peak(sample_count):
        tracemalloc.start()
        probe_effects.remove_probe_effects([profile] * sample_count, lambda p: (calls for _ in p))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    with pytest.MonkeyPatch.context() as patch:  # leaves out the matrices of fixed width
        patch.setattr(probe_effects, "FIT_PROBE_COUNT", 100)
        patch.setattr(probe_effects, "MAX_FACTOR_COUNT", 1)
        patch.setattr("crfcnv_core.preprocessing.probe_index.CHUNK_PROBES", 500)
        bytes_per_value = (measure_peak(40) - measure_peak(20)) / (20 * len(profile))
    assert 8 < bytes_per_value < 1.1 * probe_effects.BYTES_PER_VALUE
