import numpy as np
import pytest
from scipy import stats

from crfcnv_core.calibration.imm_filter import FilterParameters, Observations, run_imm_filter
from crfcnv_core.inference import chain
from crfcnv_core.simulate.tumours import simulate_wave


def make_observations(values, weight):
    return Observations(values, weight, np.ones(len(values)), np.zeros(len(values)))


def make_forward_lanes(step_count, lane_count=1):
    return np.tile([0, 1, step_count, 0], (lane_count, 1))


@pytest.mark.parametrize("degrees_of_freedom", [3, 7, 41])
def test_without_waves_or_segment_offsets_the_likelihood_is_that_of_an_hmm(degrees_of_freedom):
    rng = np.random.default_rng(0)
    means = np.array([-0.5, 0, 0.4])
    exit_probability, entry_probability = np.array([[0.05, 0.01, 0.1], [0.3, 0.5, 0.2]])
    weight = rng.uniform(0.5, 2, 100)
    values = np.repeat(means[[1, 0, 1, 2]], 25) + rng.normal(0, 0.2, 100)

    scales = 0.2 / np.sqrt(weight)[:, None]
    unary = stats.t.logpdf(values[:, None], degrees_of_freedom, means, scales)
    transition = np.diag(1 - exit_probability) + np.outer(exit_probability, entry_probability)
    potentials = chain.build_homogeneous_potentials(
        unary, np.log(entry_probability), np.log(transition), np.array([0, 100])
    )
    expected = chain.compute_posterior(potentials).log_z

    parameters = FilterParameters(
        state_mean=means[:, None],
        segment_variance=0,
        observation_variance=0.2**2,
        exit_probability=exit_probability[:, None],
        entry_probability=entry_probability[:, None],
        wave_sd=0,
        correlation_length=1,
    )
    observations = make_observations(values, weight)
    density = run_imm_filter(observations, parameters, make_forward_lanes(100), degrees_of_freedom)
    log_likelihood = np.log(density).sum() + 100 * stats.t.logpdf(0, degrees_of_freedom)
    assert log_likelihood == pytest.approx(expected, abs=0.01)


def test_with_one_state_the_likelihood_is_that_of_a_gaussian_process():
    rng = np.random.default_rng(1)
    values = 0.1 + 0.1 * simulate_wave(rng, 300, 80) + rng.normal(0, 0.15, 300)
    wave_sds, lengths, variances = np.array([[0.05, 0.1, 0.2], [30, 10, 60], [0, 0.01, 0.04]])

    lags = abs(np.subtract.outer(np.arange(300), np.arange(300)))
    covariances = [
        0.15**2 * np.eye(300) + wave_sd**2 * np.exp(-lags / length) + variance
        for wave_sd, length, variance in zip(wave_sds, lengths, variances, strict=True)
    ]
    expected = [stats.multivariate_normal(cov=matrix).logpdf(values) for matrix in covariances]

    parameters = FilterParameters(
        state_mean=np.zeros((1, 1)),
        segment_variance=variances,
        observation_variance=0.15**2,
        exit_probability=0,
        entry_probability=1,
        wave_sd=wave_sds,
        correlation_length=lengths,
    )
    observations = make_observations(values, np.ones(300))
    density = run_imm_filter(observations, parameters, make_forward_lanes(300, 3), 61)
    assert np.log(density * stats.t.pdf(0, 61)).sum(axis=0) == pytest.approx(expected, abs=1)
