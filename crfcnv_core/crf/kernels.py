"""Kernels for a linear-chain CRF's potentials, Viterbi path, log partition function and gradient.

For n probes, S states, F unary and G pairwise features, K transition rows and P weights, the
arguments that they share are:
    unary, pairwise, transition_index, fixed_states, offsets: As in `linear.Features`.
    unary_index, pairwise_index, pairwise_scale: As in `linear.WeightIndex`.
    unary_weights: (F, S) weight of each unary feature.
    pairwise_weights: (G, S, S) weight of each pairwise feature, times its scale.

Index f is a unary feature, g a pairwise feature, and state j precedes state k.
"""

import numpy as np

from crfcnv_core.crf.hessian import BLOCK_PROBES, accumulate_covariance
from crfcnv_core.inference import chain_kernels, simd
from crfcnv_core.inference.jit import jit
from crfcnv_core.inference.simd import LANES

UNCONSTRAINED = -1  # in `fixed_states`: the probe may take any state


@jit
def allocate_potentials(
    probe_count: int, row_count: int, state_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Allocate unary and pairwise potentials, with hidden padding for the last vector store.

    Args:
        probe_count: n.
        row_count: K.
        state_count: S.

    Returns:
        Uninitialised arrays of shapes (n, S) and (K, S, S).
    """
    unary = np.empty((probe_count + LANES, state_count))
    pairwise = np.empty((row_count + LANES, state_count, state_count))
    return unary[:probe_count], pairwise[:row_count]


@jit
def fill_unary_potentials(
    unary: np.ndarray, fixed_states: np.ndarray, unary_weights: np.ndarray, potentials: np.ndarray
) -> None:
    """Compute the weighted sum of the unary features, or −inf for a state that is ruled out.

    Args:
        unary: (n, F, S) features.
        fixed_states: (n,) required state of each probe, or UNCONSTRAINED.
        unary_weights: (F, S) weights.
        potentials: (at least n, S) output, from `allocate_potentials`.
    """
    probe_count, feature_count, state_count = unary.shape
    for i in range(probe_count):
        score = simd.splat(0.0)
        for f in range(feature_count):
            value = simd.load_masked(unary, (i * feature_count + f) * state_count, state_count, 0.0)
            score += value * simd.load_masked(unary_weights, f * state_count, state_count, 0.0)
        simd.store(potentials, i * state_count, score)
        state = fixed_states[i]
        if state != UNCONSTRAINED:
            constrained = simd.insert_lane(simd.splat(-np.inf), state, potentials[i, state])
            simd.store(potentials, i * state_count, constrained)


@jit
def fill_pairwise_potentials(
    pairwise: np.ndarray, pairwise_weights: np.ndarray, potentials: np.ndarray
) -> None:
    """Compute the weighted sum of the pairwise features.

    Args:
        pairwise: (K, G, S * S) or (K, G, 1) features.
        pairwise_weights: (G, S, S) scaled weights.
        potentials: (at least K, S, S) output, from `allocate_potentials`.
    """
    row_count, feature_count, value_count = pairwise.shape
    pair_count = potentials.shape[1] * potentials.shape[2]
    # A row's last vector overruns into the next row, so the vectors are written last to first.
    for first_pair in range((pair_count - 1) // LANES * LANES, -1, -LANES):
        remaining = pair_count - first_pair
        if feature_count == 1 and value_count == pair_count:  # fast path for the paper's CRF
            weight = simd.load_masked(pairwise_weights, first_pair, remaining, 0.0)
            for row in range(row_count):
                value = simd.load_masked(pairwise, row * pair_count + first_pair, remaining, 0.0)
                simd.store(potentials, row * pair_count + first_pair, value * weight)
            continue
        for row in range(row_count):
            score = simd.splat(0.0)
            for g in range(feature_count):
                if value_count == 1:
                    value = simd.splat(pairwise[row, g, 0])
                else:
                    index = (row * feature_count + g) * pair_count + first_pair
                    value = simd.load_masked(pairwise, index, remaining, 0.0)
                weight_start = g * pair_count + first_pair
                score += value * simd.load_masked(pairwise_weights, weight_start, remaining, 0.0)
            simd.store(potentials, row * pair_count + first_pair, score)


@jit
def decode_chains(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    fixed_states: np.ndarray,
    offsets: np.ndarray,
    unary_weights: np.ndarray,
    pairwise_weights: np.ndarray,
) -> np.ndarray:
    """Return the (n,) int8 Viterbi path, computing the potentials one chain at a time."""
    local_index, row_bounds, max_rows = _localise_transition_index(transition_index, offsets)
    max_probes = chain_kernels.compute_max_chain_length(offsets)
    unary_scores, pairwise_scores = allocate_potentials(max_probes, max_rows, unary.shape[2])
    trellis = np.empty((max_probes, LANES))
    path = np.empty(len(unary), np.int8)
    for chain in range(len(offsets) - 1):
        start, stop = offsets[chain], offsets[chain + 1]
        chain_pairwise = pairwise[row_bounds[chain, 0] : row_bounds[chain, 1]]
        chain_scores, chain_index = unary_scores[: stop - start], local_index[start:stop]
        fill_unary_potentials(
            unary[start:stop], fixed_states[start:stop], unary_weights, chain_scores
        )
        fill_pairwise_potentials(chain_pairwise, pairwise_weights, pairwise_scores)
        chain_kernels.run_viterbi(
            chain_scores, pairwise_scores, chain_index, trellis, path[start:stop]
        )
    return path


@jit
def accumulate_log_partition(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    fixed_states: np.ndarray,
    offsets: np.ndarray,
    unary_weights: np.ndarray,
    pairwise_weights: np.ndarray,
    unary_index: np.ndarray,
    pairwise_index: np.ndarray,
    pairwise_scale: np.ndarray,
    gradient: np.ndarray,
    half_hessian: np.ndarray,
) -> float:
    """Compute log Z and its derivatives, by forward-backward on one chain at a time.

    Args:
        gradient: (P,) accumulator for the expected feature sums.
        half_hessian: Accumulator for `accumulate_covariance`, or without rows to skip that.

    Returns:
        log Z, summed over the chains.
    """
    state_count = unary.shape[2]
    local_index, row_bounds, max_rows = _localise_transition_index(transition_index, offsets)
    max_probes = chain_kernels.compute_max_chain_length(offsets)
    unary_scores, pairwise_scores = allocate_potentials(max_probes, max_rows, state_count)
    transitions = np.empty(pairwise_scores.size + LANES)
    marginals = np.empty((max_probes, LANES))
    pair_marginals = np.empty((max_rows, state_count, LANES))
    with_hessian = len(half_hessian) > 0
    prefix_rows = BLOCK_PROBES + 1 if with_hessian else 0
    prefix_sums = np.zeros((state_count, prefix_rows, half_hessian.shape[1]))
    log_z = 0.0
    for chain in range(len(offsets) - 1):
        start, stop = offsets[chain], offsets[chain + 1]
        chain_unary, chain_index = unary[start:stop], local_index[start:stop]
        chain_pairwise = pairwise[row_bounds[chain, 0] : row_bounds[chain, 1]]
        chain_scores, row_count = unary_scores[: stop - start], len(chain_pairwise)
        fill_unary_potentials(chain_unary, fixed_states[start:stop], unary_weights, chain_scores)
        fill_pairwise_potentials(chain_pairwise, pairwise_weights, pairwise_scores)

        shift = chain_kernels.exponentiate_pairwise(pairwise_scores[:row_count], transitions)
        log_z += shift * (stop - start - 1)
        log_z += chain_kernels.run_forward(chain_scores, transitions, chain_index, marginals)
        for index in range(0, row_count * state_count * LANES, LANES):
            simd.store(pair_marginals, index, simd.splat(0.0))
        chain_kernels.run_backward(transitions, chain_index, marginals, pair_marginals)

        _accumulate_unary_means(chain_unary, marginals, unary_index, gradient)
        _accumulate_pairwise_means(
            chain_pairwise, pair_marginals, pairwise_index, pairwise_scale, gradient
        )
        if with_hessian:
            accumulate_covariance(
                chain_unary,
                chain_pairwise,
                marginals,
                pair_marginals,
                unary_index,
                pairwise_index,
                pairwise_scale,
                half_hessian,
                prefix_sums,
            )
    return log_z


@jit
def _localise_transition_index(
    transition_index: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the index relative to each chain's rows, their bounds, and the largest row count."""
    local_index = np.empty_like(transition_index)
    row_bounds = np.empty((len(offsets) - 1, 2), np.int64)
    max_rows = 0
    for chain in range(len(row_bounds)):
        start, stop = offsets[chain], offsets[chain + 1]
        rows, local_rows = transition_index[start:stop], local_index[start:stop]
        first_row = last_row = rows[0]
        for i in range(len(rows)):
            first_row, last_row = min(first_row, rows[i]), max(last_row, rows[i])
        for i in range(len(rows)):
            local_rows[i] = rows[i] - first_row
        row_bounds[chain, 0], row_bounds[chain, 1] = first_row, last_row + 1
        max_rows = max(max_rows, last_row + 1 - first_row)
    return local_index, row_bounds, max_rows


@jit
def _accumulate_unary_means(
    unary: np.ndarray, marginals: np.ndarray, unary_index: np.ndarray, gradient: np.ndarray
) -> None:
    probe_count, feature_count, state_count = unary.shape
    state_totals = np.empty(LANES)
    for f in range(feature_count):
        total = simd.splat(0.0)
        for i in range(probe_count):
            value = simd.load_masked(unary, (i * feature_count + f) * state_count, state_count, 0.0)
            total += value * simd.load(marginals, i * LANES)
        simd.store(state_totals, 0, total)
        for k in range(state_count):
            gradient[unary_index[f, k]] += state_totals[k]


@jit
def _accumulate_pairwise_means(
    pairwise: np.ndarray,
    pair_marginals: np.ndarray,
    pairwise_index: np.ndarray,
    pairwise_scale: np.ndarray,
    gradient: np.ndarray,
) -> None:
    row_count, feature_count, value_count = pairwise.shape
    state_count = pair_marginals.shape[1]
    state_totals = np.empty(LANES)
    for g in range(feature_count):
        for j in range(state_count):
            total = simd.splat(0.0)
            for row in range(row_count):
                if value_count == 1:
                    value = simd.splat(pairwise[row, g, 0])
                else:
                    index = (row * feature_count + g) * value_count + j * state_count
                    value = simd.load_masked(pairwise, index, state_count, 0.0)
                total += value * simd.load(pair_marginals, (row * state_count + j) * LANES)
            simd.store(state_totals, 0, total)
            for k in range(state_count):
                gradient[pairwise_index[g, j, k]] += state_totals[k] * pairwise_scale[g, j, k]
