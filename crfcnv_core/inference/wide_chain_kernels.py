"""The recurrences of `chain_kernels` for more than LANES states, with the same arguments.

A row of `trellis` and of `transition_counts` spans several vectors: its width is the state count,
rounded up to a multiple of LANES.
"""

from typing import Any

import numpy as np

from crfcnv_core.inference import simd
from crfcnv_core.inference.chain_kernels import MIN_DENOMINATOR, trace_back_path
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.inference.simd import LANES


@jit_inline
def _predict_vector(
    previous: np.ndarray, transitions: np.ndarray, matrix: int, state_count: int, first_state: int
) -> Any:
    """Return Σ_j previous[j] × transition(j, k), for LANES states k from `first_state`."""
    predicted = alternate = simd.splat(0.0)
    for j in range(state_count):
        row_start = (matrix * state_count + j) * state_count + first_state
        row = simd.load_masked(transitions, row_start, state_count - first_state, 0.0)
        predicted, alternate = alternate + previous[j] * row, predicted
    return predicted + alternate


@jit
def run_forward(
    unary: np.ndarray, transitions: np.ndarray, transition_index: np.ndarray, trellis: np.ndarray
) -> float:
    """Run the forward algorithm on one chain; each row of `trellis` then sums to 1."""
    probe_count, state_count = unary.shape
    width, log_z = trellis.shape[1], 0.0
    for i in range(probe_count):
        maxima = simd.splat(-np.inf)
        for k in range(0, width, LANES):
            scores = simd.load_masked(unary, i * state_count + k, state_count - k, -np.inf)
            maxima = simd.maximum(maxima, scores)
        shift, sums = simd.reduce_max(maxima), simd.splat(0.0)
        for k in range(0, width, LANES):
            scores = simd.load_masked(unary, i * state_count + k, state_count - k, -np.inf)
            filtered = simd.exp(scores - shift)
            if i > 0:
                matrix = transition_index[i]
                filtered *= _predict_vector(trellis[i - 1], transitions, matrix, state_count, k)
            simd.store(trellis, i * width + k, filtered)
            sums += filtered
        for k in range(state_count, width):
            trellis[i, k] = 0.0
        total = simd.reduce_sum(sums)
        for k in range(0, width, LANES):
            simd.store(trellis, i * width + k, simd.load(trellis, i * width + k) * (1.0 / total))
        log_z += shift + np.log(total)
    return log_z


@jit
def run_backward(
    transitions: np.ndarray,
    transition_index: np.ndarray,
    trellis: np.ndarray,
    transition_counts: np.ndarray,
) -> None:
    """Smooth one chain's forward variables into marginals, in place."""
    state_count, width = transition_counts.shape[1:]
    ratio = np.empty(width)
    for i in range(len(transition_index) - 1, 0, -1):
        matrix, previous = transition_index[i], trellis[i - 1]
        for k in range(0, width, LANES):
            predicted = _predict_vector(previous, transitions, matrix, state_count, k)
            simd.store(ratio, k, simd.load(trellis, i * width + k) / (predicted + MIN_DENOMINATOR))
        for j in range(state_count):
            row_index, sums = matrix * state_count + j, simd.splat(0.0)
            for k in range(0, width, LANES):
                row = simd.load_masked(
                    transitions, row_index * state_count + k, state_count - k, 0.0
                )
                joint = previous[j] * row * simd.load(ratio, k)
                sums += joint
                if len(transition_counts):
                    simd.accumulate(transition_counts, row_index * width + k, joint)
            previous[j] = simd.reduce_sum(sums)


@jit
def run_viterbi(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    trellis: np.ndarray,
    path: np.ndarray,
) -> None:
    """Run the Viterbi algorithm on one chain."""
    probe_count, state_count = unary.shape
    width = trellis.shape[1]
    for i in range(probe_count):
        for k in range(0, width, LANES):
            scores = simd.load_masked(unary, i * state_count + k, state_count - k, 0.0)
            if i > 0:
                best = alternate = simd.splat(-np.inf)
                for j in range(state_count):
                    row_start = (transition_index[i] * state_count + j) * state_count + k
                    row = simd.load_masked(pairwise, row_start, state_count - k, 0.0)
                    best, alternate = simd.maximum(trellis[i - 1, j] + row, alternate), best
                scores += simd.maximum(best, alternate)
            simd.store(trellis, i * width + k, scores)
    trace_back_path(unary, pairwise, transition_index, trellis, path)


@jit
def decode_chains(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    offsets: np.ndarray,
    trellis: np.ndarray,
    path: np.ndarray,
) -> None:
    """Apply `run_viterbi` to each chain of `offsets`, reusing `trellis` as scratch space."""
    for chain in range(len(offsets) - 1):
        probes = slice(offsets[chain], offsets[chain + 1])
        run_viterbi(unary[probes], pairwise, transition_index[probes], trellis, path[probes])


@jit
def smooth_chains(
    unary: np.ndarray,
    transitions: np.ndarray,
    transition_index: np.ndarray,
    offsets: np.ndarray,
    trellis: np.ndarray,
    transition_counts: np.ndarray,
) -> float:
    """Apply `run_forward` and `run_backward` to each chain of `offsets`; return the total log Z."""
    log_z = 0.0
    for chain in range(len(offsets) - 1):
        probes = slice(offsets[chain], offsets[chain + 1])
        log_z += run_forward(unary[probes], transitions, transition_index[probes], trellis[probes])
        run_backward(transitions, transition_index[probes], trellis[probes], transition_counts)
    return log_z
