"""What the segment model decides: amplifications, homozygous losses, short events and artefacts."""

from dataclasses import replace

import numpy as np
import pytest
from factories import list_variants, make_profile

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.simulate.genomes import simulate_gc_track, simulate_genome_cohort

CRF = AdaptiveCRF()


@pytest.mark.parametrize("copy_number", [4, 5, 8, 30])
def test_a_lone_gain_gets_its_own_copy_number_and_scores_merge_it(copy_number):
    profile = make_profile(("5", 100, 140, np.log2(copy_number / 2)), noise=0.07)
    labels = np.where(profile.log2 > 0.5, min(copy_number, 5), 2).astype(np.int8)
    calls = CRF.call(replace(profile, copy_number=labels))
    assert list_variants(calls) == [("5", 100, 140, pytest.approx(copy_number, rel=0.08))]
    assert score_calls([calls]).mae == 0


def test_an_arm_that_is_lost_in_more_cells_is_not_homozygous():
    for profile in simulate_genome_cohort(6, 3, purity=0.2):
        arm = slice(0, 90)
        profile.log2[:] += 0.03 * simulate_gc_track(np.random.default_rng(0), len(profile))
        profile.log2[arm] += np.log2(0.8) - np.median(profile.log2[arm])
        assert np.median(CRF.call(profile).path[arm]) == 1


@pytest.mark.parametrize(("level", "copy_number"), [(-1, 1), (-6, 0), (0.58, 3)])
def test_two_probes_are_called_when_the_noise_allows(level, copy_number):
    calls = CRF.call(make_profile(("3", 100, 102, level), noise=0.03))
    assert list_variants(calls) == [("3", 100, 102, copy_number)]


@pytest.mark.parametrize("normal_count", [1, 2])
def test_normal_probes_beside_a_deletion_stay_normal(normal_count):
    events = ("3", normal_count, 20, -1), ("5", 50, 60, -1), ("5", 62, 70, -1)
    profile = replace(make_profile(*events, noise=0.03), has_known_variance=normal_count == 1)
    assert list_variants(CRF.call(profile)) == [(*event[:3], 1) for event in events]


def test_one_probe_is_a_candidate_unless_its_variance_is_known():
    profile = make_profile(("3", 100, 101, -1), noise=0.05)
    calls = CRF.call(profile)
    assert not list_variants(calls) and calls.candidates == (700,)
    assert "3:1000001" in calls.notes[-1]
    calls = CRF.call(replace(profile, has_known_variance=True))
    assert list_variants(calls) == [("3", 100, 101, 1)] and not calls.candidates


def test_pairs_of_outliers_are_not_called_where_outliers_are_common():
    profile = make_profile(("3", 100, 102, -1), noise=0.05)
    profile.log2[5::40] += np.resize([-1, 1.2], 60)
    assert not list_variants(CRF.call(profile))


def test_gc_shaped_waves_seldom_give_a_confident_call():
    confident_count = 0
    for seed, profile in enumerate(simulate_genome_cohort(30, 4, purity=0, artefact_scale=0)):
        waves = 0.08 * simulate_gc_track(np.random.default_rng(seed), len(profile))
        calls = CRF.call(replace(profile, log2=profile.log2 + waves))
        confident_count += (calls.confidence[calls.variant_mask] > 0.9).any()
    assert confident_count <= 3


def test_the_explanation_and_the_posterior_agree_with_every_call():
    for profile in simulate_genome_cohort(2, 5, purity=0.4):
        calls = CRF.call(profile)
        for segment in np.flatnonzero(calls.variant_mask):
            start, stop = calls.bounds[segment : segment + 2]
            explanation = CRF.explain_region(profile, start, stop)
            assert explanation.copy_number == calls.copy_number[segment]
            state = calls.posterior[start:stop].mean(axis=0).argmax()
            assert state == min(calls.copy_number[segment], 5)


def test_adjacent_events_that_fill_a_short_chromosome_keep_their_directions():
    events = ("1", 0, 100, -1), ("2", 0, 100, 0.58), ("8", 0, 110, -1), ("8", 110, 300, 0.58)
    calls = CRF.call(make_profile(*events, ("3", 0, 30, 1), noise=0.06))
    assert list_variants(calls)[-2:] == [("8", 0, 110, 1), ("8", 110, 300, 3)]
