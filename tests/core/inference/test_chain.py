"""Inference on a chain, against enumeration of every path."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from crfcnv_core.inference import chain


def make_potentials(seed, lengths, state_count, scale=2.0):
    rng = np.random.default_rng(seed)
    probe_count = sum(lengths)
    unary = rng.normal(0, scale, (probe_count, state_count))
    pairwise = rng.normal(0, scale, (3, state_count, state_count))
    transition_index = rng.integers(3, size=probe_count)
    return chain.LogPotentials(unary, pairwise, transition_index, np.cumsum([0, *lengths]))


def enumerate_paths(potentials):
    """Return every path, its score and its probability."""
    unary, pairwise, transition_index, offsets = potentials
    paths = np.array(list(product(range(unary.shape[1]), repeat=len(unary))))
    scores = np.zeros(len(paths))
    for i in range(len(unary)):
        scores += unary[i, paths[:, i]]
        if i not in offsets:
            scores += pairwise[transition_index[i], paths[:, i - 1], paths[:, i]]
    return paths, scores, np.exp(scores - logsumexp(scores))


@pytest.mark.parametrize("scale", [2.0, 30.0])
@pytest.mark.parametrize(
    ("lengths", "state_count"),
    [
        *[([1], 3), ([2], 8), ([7], 2), ([6], 3), ([2, 1, 2], 6), ([3], 1)],
        *[([4], 9), ([1, 2], 16), ([3], 27), ([2], 130)],  # more states than SIMD lanes
    ],
)
def test_inference_equals_enumeration(lengths, state_count, scale):
    potentials = make_potentials(state_count, lengths, state_count, scale)
    paths, scores, probabilities = enumerate_paths(potentials)
    log_z, marginals, counts = chain.compute_posterior(potentials, count_transitions=True)
    assert log_z == pytest.approx(logsumexp(scores), abs=1e-9)
    expected_counts = np.zeros_like(counts)
    for i in range(sum(lengths)):
        assert marginals[i] == pytest.approx(np.bincount(paths[:, i], probabilities), abs=1e-10)
        if i not in potentials.offsets:
            matrix = expected_counts[potentials.transition_index[i]]
            np.add.at(matrix, (paths[:, i - 1], paths[:, i]), probabilities)
    assert counts == pytest.approx(expected_counts, abs=1e-10)
    assert chain.decode_viterbi(potentials).tolist() == paths[scores.argmax()].tolist()


@pytest.mark.parametrize("state_count", [3, 9])
def test_sampled_paths_follow_the_posterior(state_count):
    potentials = make_potentials(0, [3, 1], state_count, scale=1.0)
    samples = chain.sample_paths(potentials, 40_000, np.random.default_rng(1))
    path_index = np.ravel_multi_index(samples.T, (state_count,) * 4)
    frequencies = np.bincount(path_index, minlength=state_count**4) / len(samples)
    _, _, probabilities = enumerate_paths(potentials)
    assert frequencies == pytest.approx(probabilities, abs=0.01)


def test_trellis_holds_sums_and_maxima_over_prefixes():
    potentials = make_potentials(2, [5], 3)
    trellis = chain.compute_trellis(potentials)
    prefix = potentials._replace(unary=potentials.unary[:3], offsets=[0, 3])
    paths, scores, _ = enumerate_paths(prefix)
    for state in range(3):
        state_scores = scores[paths[:, 2] == state]
        assert trellis.viterbi[2, state] == pytest.approx(state_scores.max())
        assert trellis.forward[2, state] == pytest.approx(logsumexp(state_scores))
    last_step = potentials.pairwise[potentials.transition_index[4]] + potentials.unary[4]
    assert trellis.backward[3] == pytest.approx(logsumexp(last_step, axis=1))


def test_long_chain_with_an_impossible_state_stays_finite():
    unary = np.random.default_rng(0).normal(-500, 100, (50_000, 4))
    unary[:, 0] = -np.inf
    log_uniform = np.full(4, -np.log(4))
    potentials = chain.build_homogeneous_potentials(
        unary, log_uniform, np.tile(log_uniform, (4, 1)), np.array([0, len(unary)])
    )
    log_z, marginals, _ = chain.compute_posterior(potentials)
    assert log_z == pytest.approx(logsumexp(unary + log_uniform, axis=1).sum(), rel=1e-12)
    assert np.allclose(marginals, np.exp(unary - logsumexp(unary, axis=1, keepdims=True)))


def test_empty_input_gives_empty_results():
    potentials = chain.build_homogeneous_potentials(
        np.zeros((0, 3)), np.zeros(3), np.zeros((3, 3)), np.array([0])
    )
    assert len(chain.decode_viterbi(potentials)) == 0
    assert chain.compute_posterior(potentials).log_z == 0


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("pairwise", np.zeros((3, 3, 2)), r"pairwise must have shape \(\*, 3, 3\), got \(3, 3, 2"),
        ("transition_index", [0, 0, 0], "transition_index must have length 4, got 3"),
        ("transition_index", [0, 0, 3, 0], r"must be below len\(pairwise\) = 3, got 3"),
        ("offsets", [0, 5], r"offsets must increase strictly to 4, got \[0 5\]"),
        ("offsets", [0, 2, 2, 4], "offsets must increase strictly"),
    ],
)
def test_invalid_potentials_are_rejected_before_a_kernel_runs(field, value, message):
    potentials = make_potentials(0, [4], 3)._replace(**{field: value})
    with pytest.raises(ValueError, match=message):
        chain.decode_viterbi(potentials)


def test_results_do_not_depend_on_the_chunk_size(monkeypatch):
    potentials = make_potentials(0, [5, 30, 1, 2, 40, 7], 4)
    expected_path = chain.decode_viterbi(potentials)
    expected_posterior = chain.compute_posterior(potentials, count_transitions=True)
    monkeypatch.setattr(chain, "CHUNK_PROBES", 10)
    assert (chain.decode_viterbi(potentials) == expected_path).all()
    posterior = chain.compute_posterior(potentials, count_transitions=True)
    for actual, expected in zip(posterior, expected_posterior, strict=True):
        assert actual == pytest.approx(expected)
