import numpy as np
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.simulate.platforms import simulate_platform_cohort
from crfcnv_core.simulate.tumours import simulate_tumours


def simulate_residuals(**settings):
    (profile,) = simulate_tumours(1, probes=2000, purity=0.5, **settings)
    return profile.log2 - np.log2(0.5 * profile.copy_number / 2 + 0.5)


def test_each_third_of_the_default_cohort_has_all_six_states():
    cohort = simulate_tumours()
    for start in (0, 5, 10):
        labels = np.concatenate([profile.copy_number for profile in cohort[start : start + 5]])
        assert set(labels) == set(range(6))


@pytest.mark.parametrize("simulate", [simulate_tumours, simulate_platform_cohort])
def test_sample_depends_only_on_seed_and_index(simulate):
    assert np.array_equal(simulate(2, 5)[1].log2, simulate(3, 5)[1].log2)
    assert not np.array_equal(simulate(1, 5)[0].log2, simulate(1, 6)[0].log2)


def test_noise_sets_the_residual_sd():
    assert abs(simulate_residuals(noise=0)).max() < 1e-12
    assert simulate_residuals(noise=0.3).std() == pytest.approx(0.3, rel=0.02)


def test_waves_are_smooth_with_the_given_sd():
    residuals = simulate_residuals(noise=0, waves=0.1)
    assert residuals.std() == pytest.approx(0.1, rel=0.2)
    assert np.diff(residuals).std() < 0.005


def test_outliers_affect_the_given_fraction_of_probes():
    outlier_mask = abs(simulate_residuals(noise=0, outliers=0.02)) > 0.4
    assert outlier_mask.mean() == pytest.approx(0.02, rel=0.15)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("probes", 0), ("purity", 1.5), ("noise", -1), ("seed", -1), ("outliers", 2)],
)
def test_invalid_parameter_is_named_with_its_value(parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must be .*, got {value}"):
        simulate_tumours(**{parameter: value})
