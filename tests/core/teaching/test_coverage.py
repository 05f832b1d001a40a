import numpy as np
from scipy.stats import norm

from crfcnv_core.simulate.depth import simulate_depth_cohort
from crfcnv_core.teaching import coverage


def test_each_stage_makes_fewer_errors():
    calls_by_stage = coverage.call_all_stages(simulate_depth_cohort())
    per_bin_errors, hmm_errors, full_errors = map(coverage.count_miscalled_bins, calls_by_stage)
    assert per_bin_errors > 2 * hmm_errors > 10 * full_errors


def test_independent_bins_follow_bayes_rule():
    (profile,) = simulate_depth_cohort(1)
    mean, variance = coverage.BASIC_HMM.estimate_initial_coverage(profile)
    dose = np.arange(6) / 2
    likelihood = norm.pdf(profile.depth[:, None], mean * dose, np.sqrt(variance * dose.clip(0.01)))
    joint = likelihood * coverage.BASIC_HMM.prior
    posterior = coverage.call_bins_independently(profile).posterior
    np.testing.assert_allclose(posterior, joint / joint.sum(1, keepdims=True), atol=1e-12)
