from dataclasses import replace

import numpy as np
import pytest
from factories import list_variants, make_profile

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.calibration.solutions import build_solutions
from crfcnv_core.simulate.genomes import simulate_genome_cohort
from crfcnv_core.simulate.tumours import simulate_tumours

CRF = AdaptiveCRF()


def as_corrected_depth(profile):
    return replace(profile, depth=2**profile.log2, is_bias_corrected=True)


@pytest.mark.parametrize("is_read_depth", [False, True])
def test_the_priors_are_probability_distributions(is_read_depth):
    solutions = build_solutions(is_read_depth)
    assert np.exp(solutions.log_prior).sum() == pytest.approx(1)
    assert solutions.broad[solutions.is_somatic].sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("purity", [0.04, 0.1, 0.3, 0.7])
def test_purity_is_recovered_down_to_a_few_percent_with_an_interval(purity):
    cohort = simulate_genome_cohort(8, 1, purity=purity, reads_per_bin=2000, artefact_scale=0.1)
    estimates = [CRF.call(as_corrected_depth(profile)).quality.solutions[0] for profile in cohort]
    assert np.median([estimate.purity for estimate in estimates]) == pytest.approx(purity, rel=0.15)
    assert sum(estimate.low <= purity <= estimate.high for estimate in estimates) >= 6


def test_most_normal_samples_with_artefacts_have_no_purity():
    calls = [CRF.call(profile) for profile in simulate_genome_cohort(20, 2, purity=0)]
    assert sum(sample.quality.purity is not None for sample in calls) <= 5


def test_germline_variants_give_no_purity():
    events = ("2", 100, 120, -1), ("5", 30, 45, 0.58), ("7", 200, 210, -1)
    calls = CRF.call(make_profile(*events))
    assert len(list_variants(calls)) == 3 and calls.quality.purity is None


def test_gains_of_one_size_leave_a_runner_up_at_half_the_purity():
    profile = make_profile(*((name, 0, 300, 0.38) for name in "13"), noise=0.05)
    profile = replace(profile, start=profile.start * 50, end=profile.start * 50 + 1)
    best, runner_up, *_ = CRF.call(as_corrected_depth(profile)).quality.solutions
    assert best.purity == pytest.approx(0.6, abs=0.1)
    assert runner_up.purity == pytest.approx(best.purity / 2, abs=0.06)


def test_confidence_includes_the_uncertainty_of_a_low_purity():
    is_correct = []
    for profile in simulate_tumours(30, 6, purity=0.1, noise=0.06, probes=200):
        calls = CRF.call(profile)
        for segment in np.flatnonzero(calls.variant_mask & (calls.confidence > 0.99)):
            labels = profile.copy_number[calls.bounds[segment] : calls.bounds[segment + 1]]
            is_correct.append(np.median(labels) == min(calls.copy_number[segment], 5))
    assert len(is_correct) > 100 and np.mean(is_correct) >= 0.99


@pytest.mark.parametrize("centre", [-7, -3, 2.5, 9])
def test_a_profile_far_from_zero_is_centred(centre):
    profile = make_profile(("2", 50, 220, 0.58), ("5", 30, 90, -1))
    calls = CRF.call(replace(profile, log2=profile.log2 + centre))
    assert list_variants(calls) == list_variants(CRF.call(profile))
    assert calls.quality.centre == pytest.approx(centre, abs=0.02)
