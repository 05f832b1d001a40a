import numpy as np
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.simulate.depth import simulate_depth_cohort


def test_sample_depends_only_on_seed_and_index():
    depth = simulate_depth_cohort(2)[1].depth.tolist()
    assert depth == simulate_depth_cohort(5)[1].depth.tolist()
    assert depth != simulate_depth_cohort(2, seed=1)[1].depth.tolist()


def test_empty_cohort_is_rejected():
    with pytest.raises(InputError, match="sample_count must be 1 or more, got 0"):
        simulate_depth_cohort(0)


@pytest.mark.parametrize("site_sd", [0, 0.2])
def test_depth_is_proportional_to_copy_number_and_site_multiplier(site_sd):
    cohort = simulate_depth_cohort(200, site_sd=site_sd)
    dosage = np.array([profile.copy_number / 2 for profile in cohort])
    ratio = np.array([2**profile.log2 for profile in cohort])
    site_multipliers = ratio.sum(0) / dosage.sum(0)
    assert np.log(site_multipliers).std() == pytest.approx(site_sd, abs=0.03)
    corrected_ratio = ratio / site_multipliers
    for expected in (0, 0.5, 1, 1.5, 2):
        assert corrected_ratio[dosage == expected].mean() == pytest.approx(expected, abs=0.05)
