from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from crfcnv_core.calls import Calls
from crfcnv_core.cohort.matrices import build_cohort_matrices, compute_cluster_order
from crfcnv_core.profile import Profile


def make_calls(path, chromosome="1", start=None, states=(), posterior=None):
    path = np.array(path)
    profile = Profile.from_arrays(np.log2(path / 2), chromosome, start)
    return Calls.from_path(profile, "crf", path, states=states, posterior=posterior)


def test_a_cell_is_the_mean_of_its_probes_or_else_the_nearest_probe():
    dense, sparse = make_calls([2, 4] * 1000), make_calls([2, 1], "chr1", [0, 1999])
    log2 = build_cohort_matrices([dense, sparse]).measures["log2"]
    assert_allclose(log2, [[0.5] * 1000, [0] * 500 + [-1] * 500])


def test_expected_copy_number_is_the_posterior_mean():
    posterior = np.array([[0.5, 0.5, 0], [0, 0.25, 0.75]])
    matrices = build_cohort_matrices([make_calls([2, 3], states=(1, 2, 3), posterior=posterior)])
    assert_allclose(matrices.measures["expected"][0, [0, -1]], [1.5, 2.75])


def test_a_window_resolves_a_single_probe():
    path = np.full(50_000, 2)
    path[12_345] = 1
    matrices = build_cohort_matrices([make_calls(path)], window=(12_000, 13_000))
    assert np.flatnonzero(matrices.measures["calls"][0] == 1).tolist() == [345]
    assert np.flatnonzero(matrices.measures["log2"][0] < 0).tolist() == [345]


def test_a_germline_single_copy_is_not_a_loss():
    male = replace(make_calls([1, 2], "X"), germline_copy_number=np.array([1, 1]))
    assert_array_equal(build_cohort_matrices([male]).measures["calls"][0, [0, -1]], [2, 3])


def test_a_missing_chromosome_and_an_empty_sample_are_blank():
    calls = [make_calls([2, 3], ["1", "2"], [0, 0]), make_calls([2]), make_calls([])]
    is_blank = np.isnan(build_cohort_matrices(calls).measures["log2"][:, [0, -1]])
    assert is_blank.tolist() == [[False, False], [False, True], [True, True]]


def test_clustering_makes_similar_samples_adjacent():
    matrix = np.random.default_rng(0).normal(0, 0.1, (10, 30))
    matrix[::2, 5:15] += 1
    matrix[3, :4] = matrix[:, 20] = np.nan
    assert np.count_nonzero(np.diff(compute_cluster_order(matrix) % 2)) == 1
