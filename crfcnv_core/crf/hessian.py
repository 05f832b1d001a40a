"""Kernels for the exact Hessian of log Z: the posterior covariance of the feature sums.

By the Markov property, a probe's features covary with all earlier ones only through one state. So
one pass suffices, carrying `prefix_sums[k, t]`: the expected feature sums up to the block's probe t
(counted from 1), given that its state is k. Row 0 carries over from the previous block.

Shapes and indices are as in `kernels`. Index t is a probe of the block, and p and q are weights.
"""

import numpy as np

from crfcnv_core.inference import simd
from crfcnv_core.inference.chain_kernels import MIN_DENOMINATOR
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.inference.simd import LANES

# Probes whose prefix sums are held at once, then centred to limit cancellation error. Set by hand:
# inner loops of this length amortise the cost of indexing.
BLOCK_PROBES = 64


@jit
def accumulate_covariance(
    unary: np.ndarray,
    pairwise: np.ndarray,
    marginals: np.ndarray,
    pair_marginals: np.ndarray,
    unary_index: np.ndarray,
    pairwise_index: np.ndarray,
    pairwise_scale: np.ndarray,
    half_hessian: np.ndarray,
    prefix_sums: np.ndarray,
) -> None:
    """Add one chain's covariance of the feature sums.

    Args:
        unary: (n, F, S) features.
        pairwise: (n, G, S * S) or (n, G, 1) features of the transition into each probe.
        marginals: (at least n, LANES) posterior of each state.
        pair_marginals: (at least n, S, LANES) posterior of each transition; zero at probe 0.
        unary_index: (F, S) weight of each unary feature.
        pairwise_index: (G, S, S) weight of each pairwise feature.
        pairwise_scale: (G, S, S) factor of each pairwise feature.
        half_hessian: (P, P rounded up to a multiple of LANES) accumulator. The covariance is this
            matrix plus its transpose.
        prefix_sums: (S, BLOCK_PROBES + 1, padded P) scratch space; zero before the first chain.
    """
    probe_count, _, state_count = unary.shape
    reciprocals = np.empty((state_count, BLOCK_PROBES))
    expectations = np.empty(BLOCK_PROBES)
    for start in range(0, probe_count, BLOCK_PROBES):
        size = min(BLOCK_PROBES, probe_count - start)
        block_unary, block_pairwise = unary[start:], pairwise[start:]
        block_marginals, block_pairs = marginals[start:], pair_marginals[start:]
        for k in range(state_count):
            for t in range(size):
                reciprocals[k, t] = 1 / (block_marginals[t, k] + MIN_DENOMINATOR)
            _add_unary_features(prefix_sums, k, size, block_unary, unary_index)
            _add_pairwise_features(
                prefix_sums,
                k,
                size,
                block_pairwise,
                pairwise_index,
                pairwise_scale,
                block_pairs,
                reciprocals,
            )
        _propagate_prefix_sums(prefix_sums, size, block_pairs, reciprocals)
        for k in range(state_count):
            _add_unary_products(
                half_hessian,
                prefix_sums,
                k,
                size,
                block_unary,
                unary_index,
                block_marginals,
                expectations,
            )
            _add_pairwise_products(
                half_hessian,
                prefix_sums,
                k,
                size,
                block_pairwise,
                pairwise_index,
                pairwise_scale,
                block_pairs,
                expectations,
            )
        _centre_prefix_sums(half_hessian, prefix_sums, size, block_marginals[size - 1])


@jit_inline
def _add_unary_features(
    prefix_sums: np.ndarray, k: int, size: int, unary: np.ndarray, unary_index: np.ndarray
) -> None:
    """Add each probe's unary features in state k to its row."""
    for f in range(unary.shape[1]):
        q = np.uint64(unary_index[f, k])  # unsigned, so numba omits the negative-index check
        for t in range(size):
            prefix_sums[k, t + 1, q] += unary[t, f, k]


@jit_inline
def _add_pairwise_features(
    prefix_sums: np.ndarray,
    k: int,
    size: int,
    pairwise: np.ndarray,
    pairwise_index: np.ndarray,
    pairwise_scale: np.ndarray,
    pair_marginals: np.ndarray,
    reciprocals: np.ndarray,
) -> None:
    """Add the expected features of the transition into each probe, given state k, to its row."""
    state_count = len(prefix_sums)
    _, feature_count, value_count = pairwise.shape
    for j in range(state_count):
        pair = (j * state_count + k) % value_count
        for g in range(feature_count):
            scale = pairwise_scale[g, j, k]
            if scale == 0:
                continue
            q = np.uint64(pairwise_index[g, j, k])
            for t in range(size):
                conditional = pair_marginals[t, j, k] * reciprocals[k, t]
                prefix_sums[k, t + 1, q] += conditional * pairwise[t, g, pair] * scale


@jit_inline
def _propagate_prefix_sums(
    prefix_sums: np.ndarray, size: int, pair_marginals: np.ndarray, reciprocals: np.ndarray
) -> None:
    """Add to each row the preceding rows, weighted by P(previous state j | state k)."""
    state_count, _, row_stride = prefix_sums.shape
    state_stride = (BLOCK_PROBES + 1) * row_stride
    for t in range(size):
        for k in range(state_count):
            for index in range(t * row_stride, (t + 1) * row_stride, LANES):
                total = simd.splat(0.0)
                for j in range(state_count):
                    previous = simd.load(prefix_sums, j * state_stride + index)
                    total += pair_marginals[t, j, k] * previous
                target = k * state_stride + row_stride + index
                simd.accumulate(prefix_sums, target, total * reciprocals[k, t])


@jit_inline
def _add_unary_products(
    half_hessian: np.ndarray,
    prefix_sums: np.ndarray,
    k: int,
    size: int,
    unary: np.ndarray,
    unary_index: np.ndarray,
    marginals: np.ndarray,
    expectations: np.ndarray,
) -> None:
    """Add the expected products of state k's unary features with the features up to them."""
    for f in range(unary.shape[1]):
        for t in range(size):
            expectations[t] = marginals[t, k] * unary[t, f, k]
        p = unary_index[f, k]
        _add_weighted_rows(half_hessian, p, expectations, size, prefix_sums, k, 1)
        # Those rows include the probe's unary features, so their products were counted twice.
        for other in range(f + 1):
            product = 0.0
            for t in range(size):
                product += expectations[t] * unary[t, other, k]
            half_hessian[p, unary_index[other, k]] -= product / 2 if other == f else product


@jit_inline
def _add_pairwise_products(
    half_hessian: np.ndarray,
    prefix_sums: np.ndarray,
    k: int,
    size: int,
    pairwise: np.ndarray,
    pairwise_index: np.ndarray,
    pairwise_scale: np.ndarray,
    pair_marginals: np.ndarray,
    expectations: np.ndarray,
) -> None:
    """Add the same for the features of the transitions into state k."""
    state_count = len(prefix_sums)
    _, feature_count, value_count = pairwise.shape
    for j in range(state_count):
        pair = (j * state_count + k) % value_count
        for g in range(feature_count):
            scale = pairwise_scale[g, j, k]
            if scale == 0:
                continue
            for t in range(size):
                expectations[t] = pair_marginals[t, j, k] * pairwise[t, g, pair] * scale
            p = pairwise_index[g, j, k]
            _add_weighted_rows(half_hessian, p, expectations, size, prefix_sums, j, 0)
            # Those rows exclude the transition's features, so their products are still missing.
            for other in range(g + 1):
                other_scale = pairwise_scale[other, j, k]
                if other_scale == 0:
                    continue
                product = 0.0
                for t in range(size):
                    product += expectations[t] * pairwise[t, other, pair] * other_scale
                q = pairwise_index[other, j, k]
                half_hessian[p, q] += product / 2 if other == g else product


@jit_inline
def _add_weighted_rows(
    half_hessian: np.ndarray,
    p: int,
    coefficients: np.ndarray,
    size: int,
    prefix_sums: np.ndarray,
    state: int,
    first_row: int,
) -> None:
    """Add Σ_t coefficients[t] * prefix_sums[state, first_row + t] to row p."""
    stride = half_hessian.shape[1]
    start = (state * (BLOCK_PROBES + 1) + first_row) * stride
    for column in range(0, stride, LANES):
        index = start + column
        even = odd = simd.splat(0.0)  # two accumulators hide the latency of the multiply-add
        for t in range(size // 2):
            even += coefficients[2 * t] * simd.load(prefix_sums, index + 2 * t * stride)
            odd += coefficients[2 * t + 1] * simd.load(prefix_sums, index + (2 * t + 1) * stride)
        if size % 2:
            even += coefficients[size - 1] * simd.load(prefix_sums, index + (size - 1) * stride)
        simd.accumulate(half_hessian, p * stride + column, even + odd)


@jit_inline
def _centre_prefix_sums(
    half_hessian: np.ndarray, prefix_sums: np.ndarray, size: int, last_marginals: np.ndarray
) -> None:
    """Carry the centred last row over to row 0, and subtract its mean's outer product."""
    state_count = len(prefix_sums)
    weight_count, stride = half_hessian.shape
    for p in range(weight_count):
        mean = 0.0
        for k in range(state_count):
            mean += last_marginals[k] * prefix_sums[k, size, p]
        for k in range(state_count):
            prefix_sums[k, 0, p] = prefix_sums[k, size, p] - mean
        prefix_sums[0, size, p] = mean  # this row is now free to hold the means
    for p in range(weight_count):
        for column in range(0, stride, LANES):
            coefficient = -prefix_sums[0, size, p] / 2
            means = simd.load(prefix_sums, size * stride + column)
            simd.accumulate(half_hessian, p * stride + column, coefficient * means)
    for k in range(state_count):
        start = (k * (BLOCK_PROBES + 1) + 1) * stride
        for index in range(start, start + size * stride, LANES):
            simd.store(prefix_sums, index, simd.splat(0.0))
