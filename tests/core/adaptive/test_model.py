from dataclasses import replace

import numpy as np
import pytest
from factories import AUTOSOMES, PROBE_SPACING, list_variants, make_profile, match_variants
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.calibration.state_means import LevelPrior
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.methods import call_samples
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.simulate.platforms import simulate_platform_cohort
from crfcnv_core.simulate.tumours import (
    build_evenly_spaced_profile,
    simulate_tumours,
    simulate_wave,
)

CRF = AdaptiveCRF()
CLONAL_EVENTS = [("1", 0, 100, -1), ("2", 50, 200, 0.58), ("3", 200, 300, -1), ("4", 0, 80, 0.58)]


def test_unseen_tumours_are_called_accurately_with_calibrated_posteriors():
    calls = list(call_samples(CRF, simulate_tumours(40, seed=11)))
    assert score_calls(calls).compute_f_score(2) > 0.89 and score_calls(calls).mae < 0.02
    probability = np.concatenate([sample_calls.posterior.max(axis=1) for sample_calls in calls])
    is_correct = np.concatenate(
        [
            sample_calls.posterior.argmax(axis=1) == sample_calls.profile.copy_number
            for sample_calls in calls
        ]
    )
    is_uncertain = probability < 0.95
    assert is_correct[is_uncertain].mean() == pytest.approx(
        probability[is_uncertain].mean(), abs=0.08
    )


@pytest.mark.parametrize(
    "cohort", [simulate_tumours(40, seed=12), simulate_platform_cohort(25, seed=12)]
)
def test_intervals_have_about_90_percent_coverage(cohort):
    covered = []
    for calls in call_samples(CRF, cohort):
        profile = calls.profile
        true_breakpoints = np.setdiff1d(
            find_run_bounds(profile.copy_number, profile.offsets), profile.offsets
        )
        for i in np.flatnonzero(~np.isin(calls.bounds[:-1], profile.offsets)):
            same_chromosome = true_breakpoints[
                np.searchsorted(profile.offsets, true_breakpoints) == calls.chromosome_index[i] + 1
            ]
            low, high = calls.intervals.start_low[i], calls.intervals.start_high[i]
            covered.append(
                (
                    (profile.start[same_chromosome] >= low - 1)
                    & (profile.start[same_chromosome] < high)
                ).any()
            )
    assert 0.85 <= np.mean(covered) <= 0.95


@pytest.mark.parametrize("level", [0.2, 0.29, 0.4, -0.5, 0.8, 3.0])
def test_a_segment_between_state_means_is_not_split_and_reports_its_level(level):
    profile = make_profile(
        *(
            (chromosome, 10 * start, 10 * stop, log2)
            for chromosome, start, stop, log2 in CLONAL_EVENTS
        ),
        ("6", 500, 2500, level),
        probes=3000,
    )
    waves = 0.02 * simulate_wave(np.random.default_rng(0), len(profile), 300)
    calls = CRF.call(replace(profile, log2=profile.log2 + waves))
    assert calls.log2[calls.chromosome_index == 5] == pytest.approx([0, level, 0], abs=0.04)


def test_amplifications_above_the_highest_state_keep_their_levels():
    calls = CRF.call(make_profile(*CLONAL_EVENTS, ("6", 100, 140, 2), ("6", 140, 170, 4)))
    assert list_variants(calls)[-2:] == [
        ("6", 100, 140, 8),
        ("6", 140, 170, pytest.approx(32, abs=2)),
    ]
    assert calls.log2[calls.variant_mask][-2:] == pytest.approx([2, 4], abs=0.1)


def test_short_events_are_found_among_slow_waves():
    events = [
        (chromosome, 3000, 3020, 0.45 if int(chromosome) % 2 else -0.7) for chromosome in AUTOSOMES
    ]
    profile = make_profile(*events, probes=6000)
    waves = 0.06 * simulate_wave(np.random.default_rng(0), len(profile), 800)
    variants = list_variants(CRF.call(replace(profile, log2=profile.log2 + waves)))
    assert match_variants(
        variants,
        [
            (chromosome, start, stop, 3 if log2 > 0 else 1)
            for chromosome, start, stop, log2 in events
        ],
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 60), st.floats(-5, 5)), min_size=1), st.floats(0, 1))
def test_no_call_contradicts_the_sign_of_its_data(runs, noise):
    lengths, levels = zip(*runs, strict=True)
    log2 = np.repeat(levels, lengths) + np.random.default_rng(0).normal(0, noise, sum(lengths))
    calls = CRF.call(build_evenly_spaced_profile("s", log2, None, np.array([0, len(log2)])))
    agreement = np.sign(calls.copy_number - 2) * (calls.log2 - calls.quality.centre)
    assert (agreement[calls.variant_mask & (calls.confidence > 0.9)] > 0).all()
    # Calls rest on means, from which the reported median of a few probes can differ in sign.
    median_standard_error = 1.25 * noise / np.sqrt(np.diff(calls.bounds))
    assert (agreement > -median_standard_error)[calls.variant_mask].all()


def test_probes_of_low_weight_have_little_influence():
    loss = ("3", 100, 110, -1)
    weight = np.where(make_profile(loss, noise=0).log2 < 0, 0.005, 1)
    assert CRF.call(make_profile(loss)).variant_mask.any()
    assert not CRF.call(make_profile(loss, weight=weight)).variant_mask.any()


def test_a_breakpoint_moves_to_a_nearby_large_gap():
    profile = make_profile(("3", 150, 300, 0.58), ("3", 147, 150, 0.29), noise=0)
    noise = make_profile(noise=0.25).log2 * (abs(np.arange(2400) - 748) > 5)
    for gap in (147, 150):
        start = profile.start + 1000 * PROBE_SPACING * (profile.start >= gap * PROBE_SPACING)
        moved = replace(profile, log2=profile.log2 + noise, start=start, end=start + 1)
        assert list_variants(CRF.call(moved)) == [("3", gap, 300, 3)]


def test_explanation_attributes_a_gain_to_the_probe_values():
    explanation = CRF.explain_region(make_profile(*CLONAL_EVENTS), 350, 500)
    assert (
        explanation.copy_number == 3
        and explanation.contributions["Probe values"] > 100
        and explanation.contributions["Empty bins and focal events"] == 0
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"weights": (1.0, 2.0)}, "weights has 2 values; there must be 12"),
        ({"level_priors": (LevelPrior(5, 1.0, 0.1),)}, "level_priors has .*copy_number=5"),
        ({"level_priors": (LevelPrior(3, 0.5, 0.0),)}, "level_priors has .*sd=0.0"),
    ],
)
def test_invalid_learned_fields_are_named_with_their_values(fields, message):
    with pytest.raises(ValueError, match=message):
        AdaptiveCRF(**fields)
