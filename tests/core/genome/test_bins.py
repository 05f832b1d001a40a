import numpy as np

from crfcnv_core.genome.bins import encode_bins


def test_bins_match_across_spellings_and_orders_of_chromosomes():
    first, second = encode_bins(
        [["chr1", "chrX"], ["x", "2", "01"]],
        [np.array([0, 0, 1]), np.array([0, 1, 2])],
        [np.array([5, 9, 5]), np.array([5, 5, 9])],
    )
    assert np.argwhere(first[:, None] == second).tolist() == [[1, 2], [2, 0]]
