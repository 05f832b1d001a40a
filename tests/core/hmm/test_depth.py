"""The read-depth HMM and its site multipliers."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.hmm.depth import DepthHMM
from crfcnv_core.inference import chain
from crfcnv_core.methods import call_samples
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.depth import simulate_depth_cohort

BIN_WIDTH = 1600
PLAIN_MODEL = DepthHMM(
    switches=1e6 / (20 * BIN_WIDTH), multipliers=False, reestimate=False, diploid_kb=160
)


def simulate_depth(dosage, seed=0):
    """Draw Poisson depths with a diploid mean of 8 and variance of 0.4."""
    return np.random.default_rng(seed).poisson(160 * dosage) / 20


def make_depth_profile(depth, name="sample"):
    start = np.arange(len(depth)) * BIN_WIDTH
    log2 = np.log2(np.maximum(depth / 8, 2.0**-20))
    return Profile.from_arrays(log2, start=start, depth=depth, name=name)


def make_cohort(dosages):
    return [
        make_depth_profile(simulate_depth(dosage, seed), str(seed))
        for seed, dosage in enumerate(dosages)
    ]


def call_copy_numbers(cohort):
    return [calls.copy_number.tolist() for calls in call_samples(DepthHMM(), cohort)]


@pytest.fixture(scope="module")
def glycophorin(benchmark_data_directory):
    return read_profiles(benchmark_data_directory / "formats/glycophorin_binned_coverage.tsv.gz")


def test_the_plain_model_has_the_reference_log_likelihood(glycophorin):
    total = sum(calls.quality.log_likelihood for calls in call_samples(PLAIN_MODEL, glycophorin))
    assert total == pytest.approx(-150_722.93, abs=0.01)


def test_the_default_model_agrees_with_leffler(glycophorin, benchmark_data_directory):
    table = pd.read_csv(benchmark_data_directory / "glycophorin.tsv.gz", sep="\t").dropna()
    expected = dict(list(table.groupby("sample")["copy_number_leffler"]))
    results = list(call_samples(DepthHMM(), glycophorin))
    assert sum(len(calls.path) for calls in results) == 87_600
    assert sum((calls.path != expected[calls.profile.name]).sum() for calls in results) <= 120


def test_omitting_a_bin_equals_keeping_it_with_likelihood_one():
    depth = simulate_depth(np.repeat([1, 0.6, 1, 1.3], [110, 10, 20, 10]))
    depth[[0, 1, 30, 108, 109, 110, 111, 115, 149]] = np.nan
    profile = make_depth_profile(depth)
    mean, variance = PLAIN_MODEL.estimate_initial_coverage(profile)
    dosage, prior = np.arange(6) / 2, np.array(PLAIN_MODEL.prior)
    unary = norm.logpdf(depth[:, None], mean * dosage, np.sqrt(variance * dosage.clip(0.01)))
    transition = np.exp(-1 / 20) * np.eye(6) + (1 - np.exp(-1 / 20)) * prior
    potentials = chain.build_homogeneous_potentials(
        np.nan_to_num(unary), np.log(prior), np.log(transition), np.array([0, 150])
    )
    log_likelihood, marginals, _ = chain.compute_posterior(potentials)
    expected_posterior = marginals[np.isfinite(depth)]

    calls = PLAIN_MODEL.call(profile)
    assert calls.quality.log_likelihood == pytest.approx(log_likelihood, abs=1e-9)
    assert_allclose(calls.posterior, expected_posterior, atol=1e-10)
    segments = np.split(expected_posterior @ np.arange(6), calls.bounds[1:-1])
    assert_allclose(calls.mean_copy_number, [segment.mean() for segment in segments])


def test_transition_matrices_are_stochastic_and_few_for_uneven_bins():
    start = np.random.default_rng(0).integers(0, 10**6, 20_000).cumsum()
    profile = replace(make_depth_profile(np.ones(len(start))), start=start, end=start + 1)
    caller = DepthHMM()
    pairwise = caller.build_potentials(profile, caller.estimate_initial_coverage(profile)).pairwise
    assert_allclose(np.exp(pairwise).sum(axis=2), 1)
    assert len(pairwise) < 3000


def test_coverage_is_recovered_when_the_first_bins_are_not_diploid():
    dosage = np.repeat([0.5, 1, 0, 1, 2, 1], [110, 150, 10, 50, 20, 60])
    (calls,) = call_samples(DepthHMM(), make_cohort([dosage]))
    assert calls.copy_number.tolist() == [1, 2, 0, 2, 4, 2]
    assert calls.quality.mean_depth == pytest.approx(8, rel=0.02)
    assert calls.quality.depth_variance == pytest.approx(0.4, rel=0.2)
    assert "No site multipliers" in calls.profile.notes[-1]


def test_multipliers_remove_site_effects_and_keep_common_variants():
    cohort = simulate_depth_cohort(40, seed=3)
    uncorrected = score_calls(call_samples(DepthHMM(multipliers=False), cohort))
    corrected = score_calls(call_samples(DepthHMM(multipliers=True), cohort))
    assert corrected.absolute_error < uncorrected.absolute_error / 5
    assert corrected.compute_recall(3) > 0.9


def test_site_effects_on_x_are_removed_in_a_cohort_of_both_sexes():
    female = np.random.default_rng(0).lognormal(0, 0.4, 900)
    male = female * np.repeat([1, 0.5], [700, 200])
    cohort = [
        replace(profile, chromosomes=("1", "X"), offsets=np.array([0, 700, 900]))
        for profile in make_cohort([female, male] * 6)
    ]
    assert call_copy_numbers(cohort) == [[2, 2], [2, 1]] * 6


def test_an_empty_site_is_masked_but_a_majority_deletion_is_called():
    dosages = np.ones((20, 200))
    dosages[:, 40:50] = 0
    dosages[:12, 100:120] = 0
    results = list(call_samples(DepthHMM(), make_cohort(dosages)))
    assert [calls.copy_number.tolist() for calls in results] == [[2, 0, 2]] * 12 + [[2]] * 8
    assert results[0].profile.notes[-1].startswith("10 bins have almost no reads")


def test_an_amplification_biases_neither_its_sample_nor_the_cohort():
    dosages = np.ones((10, 200))
    dosages[0, 50:70] = 40
    assert call_copy_numbers(make_cohort(dosages)) == [[2, 5, 2]] + [[2]] * 9


def test_a_correction_of_log2_applies_to_the_depth():
    bias = np.repeat([1, 1.5, 1], [100, 30, 100])
    profile = make_depth_profile(simulate_depth(bias))
    assert DepthHMM().call(profile).copy_number.tolist() == [2, 3, 2]
    assert len(DepthHMM().call(replace(profile, log2=profile.log2 - np.log2(bias)))) == 1


def test_a_variant_shared_by_a_small_family_is_called():
    dosage = np.repeat([1, 0.5, 1], [100, 30, 100])
    assert call_copy_numbers(make_cohort([dosage] * 3)) == [[2, 1, 2]] * 3


def test_fit_recovers_the_simulated_switch_rate_and_prior():
    rng = np.random.default_rng(0)
    prior = [0.05, 0.2, 0.6, 0.05, 0.05, 0.05]
    segment_index = (rng.random(100_000) < 5e-6 * BIN_WIDTH).cumsum()
    labels = rng.choice(6, segment_index[-1] + 1, p=prior)[segment_index]
    profile = replace(make_depth_profile(simulate_depth(labels / 2)), copy_number=labels)
    fitted = DepthHMM().fit([profile])
    assert fitted.switches == pytest.approx(5, rel=0.15)
    assert_allclose(fitted.prior, prior, atol=0.05)


def test_log_ratios_are_rejected_with_a_remedy():
    with pytest.raises(InputError, match=r"tumour: depth-hmm needs read depth.*another method"):
        list(call_samples(DepthHMM(), [Profile.from_arrays([0.1, 0.2], name="tumour")]))


def test_the_hmms_import_neither_pandas_nor_scipy_modules():
    code = (
        "import sys, crfcnv_core.hmm.depth, crfcnv_core.hmm.robust;"
        "print({'pandas', 'scipy.stats', 'scipy.special'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
