import numpy as np
import pytest

from crfcnv_core.cbs.segmentation import segment_values
from crfcnv_core.simulate.tumours import simulate_tumours


def test_chromosomes_are_segmented_independently():
    (profile,) = simulate_tumours(1, seed=3, probes=300, waves=0.08)
    separate_starts = [
        segment_values(profile.log2[probes], [0, 300])[:-1] + probes.start
        for _, probes in profile.iter_chromosomes()
    ]
    joint_starts = segment_values(profile.log2, profile.offsets)[:-1]
    assert np.array_equal(np.concatenate(separate_starts), joint_starts)


@pytest.mark.parametrize("min_weight", [1.0, 0.2])
@pytest.mark.parametrize("length", [60, 300])
def test_the_false_positive_rate_is_about_alpha(length, min_weight):
    chromosome_count = 2000
    weights = np.random.default_rng(1).uniform(min_weight, 1, length * chromosome_count)
    values = 0.1 * np.random.default_rng(0).standard_normal(len(weights)) / weights**0.5
    bounds = segment_values(values, np.arange(chromosome_count + 1) * length, weights, alpha=0.05)
    split_chromosomes = np.unique(bounds[bounds % length > 0] // length)
    assert 0.03 < len(split_chromosomes) / chromosome_count < 0.065
