"""The segment model's recurrences against an enumeration of every segmentation."""

from itertools import pairwise, product

import numpy as np
import pytest

from crfcnv_core.calibration.levels import LEVEL_COUNT, normalise_levels
from crfcnv_core.calibration.segment_kernels import (
    compute_level_posterior,
    compute_log_likelihoods,
    find_map_segments,
)

BLOCK_COUNT = 7


def make_model(seed):
    rng = np.random.default_rng(seed)
    change = rng.uniform(0.05, 0.5, BLOCK_COUNT).astype(np.float32)
    change[[0, 4]] = 1
    likelihood = rng.gamma(0.3, 1, (BLOCK_COUNT, LEVEL_COUNT)).astype(np.float32)
    return rng.dirichlet(np.full(LEVEL_COUNT, 0.1)).astype(np.float32), change, likelihood


def enumerate_segmentations(prior, change, likelihood):
    """Yield the starts, the joint probability, and each block's posterior level given those."""
    for is_start in product([True], *[[False, True]] * (BLOCK_COUNT - 1)):
        probability = np.where(is_start, change, 1 - change).prod(dtype=float)
        levels = np.empty(likelihood.shape)
        for start, stop in pairwise([*np.flatnonzero(is_start), BLOCK_COUNT]):
            joint = prior * likelihood[start:stop].prod(axis=0, dtype=float)
            probability *= joint.sum()
            levels[start:stop] = joint / joint.sum()
        yield is_start, probability, levels


@pytest.mark.parametrize("seed", range(5))
def test_likelihood_posterior_and_map_segments_match_the_enumeration(seed):
    prior, change, likelihood = make_model(seed)
    focal = np.random.default_rng(seed).uniform(0, 0.1, (1, BLOCK_COUNT)).astype(np.float32)
    total = likelihood + focal.T
    starts, probabilities, levels = zip(*enumerate_segmentations(prior, change, total), strict=True)

    assert compute_log_likelihoods(prior[None], change, likelihood, focal) == pytest.approx(
        np.log(sum(probabilities)), abs=1e-4
    )
    assert normalise_levels(compute_level_posterior(prior, change, total)) == pytest.approx(
        np.average(levels, axis=0, weights=probabilities), abs=1e-5
    )
    assert tuple(find_map_segments(prior, change, total)) == starts[np.argmax(probabilities)]
