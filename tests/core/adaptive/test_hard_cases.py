"""Failures that users of other copy-number callers have reported, tested on the default method."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from factories import AUTOSOMES, PROBE_SPACING, list_variants, make_profile, match_variants

from crfcnv_core.adaptive import features
from crfcnv_core.methods import call_samples, create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours, simulate_wave

GAIN = ("2", 50, 220, 0.58)
# A tumour of purity 0.5: one copy at -0.415, three at 0.32.
IMPURE = [("1", 0, 150, -0.415), ("3", 100, 300, 0.32), ("4", 0, 120, 0.32), ("6", 90, 250, -0.415)]


def call_profile(profile, **settings):
    return create_caller(**settings).call(profile)


def test_two_distant_empty_bins_do_not_hide_a_duplication():
    with_empty_bins = make_profile(GAIN, ("2", 80, 81, -20), ("2", 190, 191, -20))
    assert (
        list_variants(call_profile(with_empty_bins))
        == list_variants(call_profile(make_profile(GAIN)))
        == [("2", 50, 220, 3)]
    )


@pytest.mark.parametrize("level", [-20, -6, 3, 12])
@pytest.mark.parametrize("index", [0, 150, 299])
def test_a_single_outlier_is_never_called(level, index):
    events = [*IMPURE, ("8", index, index + 1, level)]
    assert list_variants(call_profile(make_profile(*events))) == list_variants(
        call_profile(make_profile(*IMPURE))
    )


def test_a_run_of_empty_bins_is_a_homozygous_deletion():
    calls = call_profile(make_profile(("5", 100, 200, -1), ("5", 140, 146, -20)))
    assert list_variants(calls) == [("5", 100, 140, 1), ("5", 140, 146, 0), ("5", 146, 200, 1)]


def test_two_empty_bins_are_a_separate_event_and_do_not_shift_the_level():
    calls = call_profile(make_profile(("3", 48, 50, -20), probes=97))
    assert list_variants(calls) == [("3", 48, 50, 0)]
    assert abs(calls.log2[~calls.variant_mask]).max() < 0.06


@pytest.mark.parametrize("fraction", [0.05, 0.2])
def test_bins_that_drop_out_everywhere_are_missing_values(fraction):
    profile = make_profile(GAIN)
    dropped = np.random.default_rng(1).random(len(profile)) < fraction
    calls = call_profile(replace(profile, log2=np.where(dropped, -20, profile.log2)))
    assert (
        match_variants(list_variants(calls), [("2", 50, 220, 3)])
        and len(calls) == len(AUTOSOMES) + 2
    )
    assert calls.log2 == pytest.approx(0.58 * calls.variant_mask, abs=0.04)
    assert calls.quality.missing == pytest.approx(dropped.mean())
    assert calls.quality.noise == pytest.approx(0.12, rel=0.1)


@pytest.mark.parametrize("probes", [5, 60])
@pytest.mark.parametrize("level", [-0.4, -0.5, -0.6])
def test_a_subclonal_loss_is_not_a_homozygous_deletion(level, probes):
    clonal = ("1", 50, 250, -1), GAIN, ("3", 0, 120, -1)
    for seed in range(5):
        calls = call_profile(
            make_profile(*clonal, ("5", 100, 100 + probes, level), noise=0.07, seed=seed)
        )
        assert set(calls.path[1200:1500]) <= {1, 2}
        assert calls.log2[calls.chromosome_index == 4] == pytest.approx([0, level, 0], abs=0.1)


@pytest.mark.parametrize(
    ("level", "copy_number"),
    [(-5, 0), (2, pytest.approx(8, abs=1)), (5, pytest.approx(64, rel=0.2))],
)
def test_a_three_probe_focal_event_is_called_in_a_dense_unaltered_sample(level, copy_number):
    calls = call_profile(make_profile(("4", 100, 103, level), probes=20_000))
    assert list_variants(calls) == [("4", 100, 103, copy_number)]


@pytest.mark.parametrize(
    ("level", "expected"), [(0, []), (4.5, [("5", 500, 1500, pytest.approx(45, abs=2))])]
)
def test_a_noisy_region_is_not_fragmented(level, expected):
    profile = make_profile(("5", 500, 1500, level), probes=2000)
    profile.log2[8500:9500] += np.random.default_rng(1).normal(0, 0.45, 1000)
    assert list_variants(call_profile(profile)) == expected


def test_a_deletion_on_a_tiny_panel_is_not_taken_for_noise():
    calls = call_profile(make_profile(("1", 3, 7, -4), names=("1",), probes=10, noise=0.08))
    assert list_variants(calls) == [("1", 3, 7, 0)] and calls.quality.noise < 0.15


def test_scattered_empty_bins_do_not_hide_a_gain_from_cbs():
    profile = make_profile(("2", 100, 130, 0.58))
    dropped = np.random.default_rng(1).random(len(profile)) < 0.05
    calls = create_caller("cbs").call(replace(profile, log2=np.where(dropped, -20, profile.log2)))
    assert match_variants(list_variants(calls), [("2", 100, 130, 3)])


def test_an_assembly_gap_is_flagged_unless_it_is_masked():
    gap = ("1", 100, 130, -20)
    assert "Assembly gaps" in " ".join(call_profile(make_profile(gap)).notes)
    masked = call_profile(make_profile(gap, weight=make_profile(gap).log2 > -20))
    assert not masked.variant_mask.any() and not masked.notes


@pytest.mark.parametrize(("level", "copy_number"), [(-8.8, 0), (-19, 0), (8.8, 127)])
def test_extremes_go_to_the_extreme_state_of_their_sign(level, copy_number):
    calls = call_profile(make_profile(("4", 100, 120, level)))
    assert list_variants(calls) == [("4", 100, 120, copy_number)]
    assert calls.log2[calls.variant_mask] == pytest.approx(level, abs=0.1)


def test_missing_values_and_zero_weights_are_counted_and_get_no_call():
    full = make_profile(GAIN)
    log2, weight = full.log2.copy(), np.ones(len(full))
    log2[:300], log2[900:960], weight[900:960] = np.nan, -3, 0
    chromosome = full.expand_to_probes(full.chromosomes)
    calls = call_profile(Profile.from_arrays(log2, chromosome, full.start, weight=weight))
    assert list_variants(calls) == [("2", 50, 220, 3)]
    assert "1" not in calls.get_columns()["chromosome"]
    assert calls.quality.missing == pytest.approx(360 / 2400)


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("u", [0, 1, 5])
def test_chromosomes_shorter_than_the_window(length, u):
    full = make_profile(GAIN)
    calls = call_profile(full.select_probes(np.arange(len(full)) < 2100 + length), u=u)
    assert list_variants(calls) == [("2", 50, 220, 3)] and calls.bounds[-2] == 2100


def test_row_order_does_not_matter_and_weights_stay_with_their_rows():
    profile = make_profile(*IMPURE, weight=np.random.default_rng(0).uniform(0.3, 1, 2400))
    order = np.random.default_rng(1).permutation(len(profile))
    columns = profile.log2, profile.expand_to_probes(profile.chromosomes), profile.start
    shuffled = Profile.from_arrays(
        *(c[order] for c in columns), weight=profile.weight[order], name="s"
    )
    assert call_profile(shuffled).table().equals(call_profile(profile).table())


def test_segments_never_overlap_even_with_repeated_positions_and_long_bins():
    profile = make_profile(*IMPURE)
    start = profile.start // (4 * PROBE_SPACING) * PROBE_SPACING
    table = call_profile(replace(profile, start=start, end=start + 3 * PROBE_SPACING)).table()
    same_chromosome = table.chromosome == table.chromosome.shift()
    assert same_chromosome.any() and (table.start > table.end.shift())[same_chromosome].all()
    assert ((table.start_low <= table.start) & (table.start <= table.start_high)).all()
    assert ((table.end_low <= table.end) & (table.end <= table.end_high)).all()


def test_short_contigs_are_excluded_from_calibration_and_not_called():
    profile, rng = make_profile(GAIN, noise=0.07), np.random.default_rng(0)
    names = [*profile.expand_to_probes(profile.chromosomes), *(f"scaffold{i}" for i in range(500))]
    log2 = np.append(profile.log2, rng.normal(-1, 1.5, 500))
    calls = call_profile(Profile.from_arrays(log2, names, np.append(profile.start, [0] * 500)))
    assert list_variants(calls) == [("2", 50, 220, 3)]
    assert calls.quality.noise == pytest.approx(0.07, rel=0.1)


def test_background_reads_do_not_hide_a_homozygous_deletion():
    dropouts = [(c, 7, 8, -20) for c in AUTOSOMES]
    calls = call_profile(
        make_profile(*dropouts, ("5", 100, 102, -20), ("5", 102, 103, -6), ("5", 103, 104, -20))
    )
    assert list_variants(calls) == [("5", 100, 104, 0)]


def test_subclones_do_not_make_clonal_losses_homozygous():
    levels = (-1, -1, 0.58, 0.58, -0.415, 0.32)
    events = [(c, 0, 100, level) for c, level in zip(AUTOSOMES, levels, strict=False)]
    assert [
        copy_number for *_, copy_number in list_variants(call_profile(make_profile(*events)))[:4]
    ] == [1, 1, 3, 3]


def test_a_mosaic_chromosome_that_is_not_called_gets_a_note():
    calls = call_profile(make_profile(("1", 0, 200, -1), GAIN, ("7", 0, 300, 0.13), noise=0.1))
    assert len(list_variants(calls)) == 2 and "300 probes at +0.1" in calls.notes[0]


def test_an_ambiguous_centre_is_reported_and_can_be_set():
    profile = make_profile(*((c, 0, 300, 0.5) for c in "1234"))
    profile = replace(profile, log2=profile.log2 - 0.25)
    calls = call_profile(profile)
    assert "ambiguous" in calls.notes[0]
    assert abs(calls.quality.centre) == pytest.approx(0.25, abs=0.02)
    assert list_variants(call_profile(profile, centre=-0.25)) == [(c, 0, 300, 3) for c in "1234"]
    assert list_variants(call_profile(profile, centre=0.25)) == [(c, 0, 300, 1) for c in "5678"]


def test_a_densely_tiled_amplified_gene_does_not_shift_the_centre():
    sparse = make_profile(probes=100)
    gene = np.random.default_rng(1).normal(1.5, 0.12, 1500)
    log2 = np.append(sparse.log2, gene) - 1.5  # as centring on the median would leave it
    chromosome = np.append(sparse.expand_to_probes(sparse.chromosomes), ["7"] * 1500)
    start = np.append(100 * sparse.start, 50_000_001 + 10 * np.arange(1500))
    calls = call_profile(Profile.from_arrays(log2, chromosome, start))
    assert calls.quality.centre == pytest.approx(-1.5, abs=0.03)
    assert list_variants(calls) == [("7", 51, 1551, 6)]


def test_calls_depend_neither_on_threads_nor_on_other_samples(monkeypatch):
    cohort = simulate_tumours(3, waves=0.05)
    separate = call_profile(cohort[1]).table()
    with ThreadPoolExecutor(3) as pool:
        assert list(call_samples(create_caller(), cohort, pool))[1].table().equals(separate)
    monkeypatch.setattr(features, "CHUNK_PROBES", 300)
    assert call_profile(cohort[1]).table().equals(separate)


def test_a_chromosome_has_the_same_segments_alone_and_in_its_genome():
    profile = make_profile(GAIN, ("5", 30, 60, -1))
    separate = profile.select_probes(
        profile.expand_to_probes([c == "5" for c in profile.chromosomes])
    )
    assert (
        list_variants(call_profile(separate))
        == list_variants(call_profile(profile))[1:]
        == [("5", 30, 60, 1)]
    )


def test_a_deletion_of_a_few_exons_is_found_and_the_detection_limit_is_reported():
    calls = call_profile(make_profile(("6", 100, 103, -1), noise=0.1))
    assert list_variants(calls) == [("6", 100, 103, 1)] and calls.quality.smallest_loss == 2
    assert call_profile(make_profile(noise=0.5)).quality.smallest_loss > 10


def test_noise_is_that_of_the_raw_values():
    calls = call_profile(make_profile(*IMPURE, noise=0.25))
    assert calls.quality.noise == pytest.approx(0.25, rel=0.06) and len(calls) <= 14


@pytest.mark.parametrize("period", [20, 100, 600])
def test_waves_are_measured_and_are_not_called(period):
    profile = make_profile(GAIN, ("5", 500, 520, -1), probes=2000)
    waves = 0.08 * simulate_wave(np.random.default_rng(0), len(profile), period)
    calls = call_profile(replace(profile, log2=profile.log2 + waves))
    assert match_variants(list_variants(calls), [("2", 50, 220, 3), ("5", 500, 520, 1)])
    assert calls.quality.waviness == pytest.approx(0.08, abs=0.05)
    assert call_profile(profile).quality.waviness == 0


@pytest.mark.parametrize("setting", [{"u": 5}, {"states": 3}, {"purity": 0.5}, {"centre": 0.5}])
def test_each_setting_changes_the_calls(setting):
    profile = make_profile(GAIN, ("4", 10, 14, -1), ("7", 0, 50, 1))
    assert list_variants(call_profile(profile, **setting)) != list_variants(call_profile(profile))


@pytest.mark.parametrize("noise", [0, 0.05, 0.3, 1])
def test_a_flat_sample_has_no_calls_and_increasing_state_means(noise):
    calls = call_profile(make_profile(noise=noise))
    assert len(calls) == len(AUTOSOMES) and not calls.variant_mask.any()
    assert (np.diff(calls.quality.state_means) > 0).all()
    assert calls.quality.purity is None
