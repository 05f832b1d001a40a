"""Kernels for the forward, backward and Viterbi recurrences. `chain` is their checked interface.

For n probes, S states and K transition matrices, the arguments that they share are:
    unary, pairwise, transition_index, offsets: As in `chain.LogPotentials`.
    transitions: (K * S * S + LANES,) flat output of `exponentiate_pairwise`.
    trellis: (at least n, LANES) one row per probe and one SIMD lane per state.
    transition_counts: (K, S, LANES) accumulator, or (0, S, LANES) to skip the counting.

State j precedes state k. In the forward and Viterbi recurrences, the loop over j has a constant
length so that it unrolls, and alternates between two accumulators to halve the dependency chain.
"""

import numpy as np

from crfcnv_core.inference import simd
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.inference.simd import LANES

# The forward vector is renormalised when its sum leaves (1 / this, this). Set by hand: wide enough
# to make that rare, and far from the limits of float64.
RESCALE_THRESHOLD = 1e20
# Added to a probability before dividing by it; near the smallest normal float64.
MIN_DENOMINATOR = 1e-300


@jit
def exponentiate_pairwise(pairwise: np.ndarray, transitions: np.ndarray) -> float:
    """Write exp(pairwise − max(pairwise)) to `transitions`.

    Args:
        pairwise: (K, S, S) log-potentials.
        transitions: (K * S * S + LANES,) output; the padding absorbs the last vector store.

    Returns:
        The subtracted maximum, which the caller adds to log Z once per transition.
    """
    size = pairwise.size
    maxima = simd.splat(-np.inf)
    for index in range(0, size, LANES):
        maxima = simd.maximum(maxima, simd.load_masked(pairwise, index, size - index, -np.inf))
    shift = simd.reduce_max(maxima)
    for index in range(0, size, LANES):
        log_values = simd.load_masked(pairwise, index, size - index, shift)
        simd.store(transitions, index, simd.exp(log_values - shift))
    return shift


@jit
def run_forward(
    unary: np.ndarray, transitions: np.ndarray, transition_index: np.ndarray, trellis: np.ndarray
) -> float:
    """Run the scaled forward algorithm on one chain.

    Args:
        unary: (n, S) log-potentials.
        transitions: From `exponentiate_pairwise`.
        transition_index: (n,) matrix of the transition into each probe.
        trellis: Output: the forward variables, each row up to a factor.

    Returns:
        log Z, without the shift of `transitions`.
    """
    probe_count, state_count = unary.shape
    log_z = 0.0
    for i in range(probe_count):  # a separate loop, whose independent iterations can be pipelined
        log_emissions = simd.load_masked(unary, i * state_count, state_count, -np.inf)
        shift = simd.reduce_max(log_emissions)
        simd.store(trellis, i * LANES, simd.exp(log_emissions - shift))
        log_z += shift
    total = 1.0
    filtered = predicted = simd.splat(0.0)
    for j in range(state_count):
        predicted = simd.insert_lane(predicted, j, 1.0)
    for i in range(probe_count):
        if i > 0:
            predicted = alternate = simd.splat(0.0)
            for j in range(LANES):
                if j < state_count:
                    row_start = (transition_index[i] * state_count + j) * state_count
                    row = simd.load_masked(transitions, row_start, state_count, 0.0)
                    updated = alternate + simd.broadcast_lane(filtered, j) * row
                    predicted, alternate = updated, predicted
            predicted += alternate
        filtered = predicted * simd.load(trellis, i * LANES)
        total = simd.reduce_sum(filtered)
        # Rarely taken, so the next iteration does not wait for the sum.
        if not 1 / RESCALE_THRESHOLD < total < RESCALE_THRESHOLD:
            filtered = filtered / total
            log_z += np.log(total)
            total = 1.0
        simd.store(trellis, i * LANES, filtered)
    return log_z + np.log(total)


@jit
def run_backward(
    transitions: np.ndarray,
    transition_index: np.ndarray,
    trellis: np.ndarray,
    transition_counts: np.ndarray,
) -> None:
    """Smooth one chain's forward variables into marginals, in place.

    The recurrence is P(y[i−1] = j) = Σ_k P(j | y[i] = k, x[:i]) P(y[i] = k), which needs neither
    the emissions nor scaling.

    Args:
        transitions: From `exponentiate_pairwise`.
        transition_index: (n,) matrix of the transition into each probe.
        trellis: The output of `run_forward` on entry, and the marginals on return.
        transition_counts: The expected counts are added to it, unless it is empty.
    """
    probe_count, state_count = len(transition_index), transition_counts.shape[1]
    last_row = simd.load(trellis, (probe_count - 1) * LANES)
    simd.store(trellis, (probe_count - 1) * LANES, last_row / simd.reduce_sum(last_row))
    for i in range(probe_count - 1, 0, -1):
        first_row = transition_index[i] * state_count
        previous = trellis[i - 1]
        predicted = simd.splat(MIN_DENOMINATOR)  # the unused lanes would otherwise be zero
        for j in range(state_count):
            row = simd.load_masked(transitions, (first_row + j) * state_count, state_count, 0.0)
            predicted += previous[j] * row
        # The reciprocal does not depend on the preceding iteration, as a quotient would.
        ratio = simd.load(trellis, i * LANES) * (1.0 / predicted)
        for j in range(state_count):
            filtered = previous[j]
            row = simd.load_masked(transitions, (first_row + j) * state_count, state_count, 0.0)
            joint = filtered * row * ratio
            previous[j] = simd.reduce_sum(joint)
            if len(transition_counts):
                simd.accumulate(transition_counts, (first_row + j) * LANES, joint)


@jit
def run_viterbi(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    trellis: np.ndarray,
    path: np.ndarray,
) -> None:
    """Run the Viterbi algorithm on one chain. The traceback recomputes the backpointers.

    Args:
        unary: (n, S) log-potentials.
        pairwise: (K, S, S) log-potentials.
        transition_index: (n,) matrix of the transition into each probe.
        trellis: Output: the score of the best path that ends at each probe and state.
        path: (n,) int8 output: the state of each probe on the best path.
    """
    probe_count, state_count = unary.shape
    scores = simd.load_masked(unary, 0, state_count, 0.0)
    simd.store(trellis, 0, scores)
    for i in range(1, probe_count):
        best = alternate = simd.splat(-np.inf)
        for j in range(LANES):
            if j < state_count:
                row_start = (transition_index[i] * state_count + j) * state_count
                row = simd.load_masked(pairwise, row_start, state_count, 0.0)
                updated = simd.maximum(simd.broadcast_lane(scores, j) + row, alternate)
                best, alternate = updated, best
        best = simd.maximum(best, alternate)
        scores = best + simd.load_masked(unary, i * state_count, state_count, 0.0)
        simd.store(trellis, i * LANES, scores)
    trace_back_path(unary, pairwise, transition_index, trellis, path)


@jit_inline
def trace_back_path(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    trellis: np.ndarray,
    path: np.ndarray,
) -> None:
    """Fill `path` from the Viterbi scores in `trellis`, whose rows may have any width."""
    probe_count, state_count = unary.shape
    state = 0
    for i in range(probe_count - 1, -1, -1):
        has_successor = i + 1 < probe_count
        if has_successor:  # fast path: the self-transition is nearly always optimal
            self_transition = pairwise[transition_index[i + 1], state, state]
            if trellis[i, state] + self_transition + unary[i + 1, state] >= trellis[i + 1, state]:
                path[i] = state
                continue
        best_score, next_state = -np.inf, state
        for j in range(state_count):
            transition = pairwise[transition_index[i + 1], j, next_state] if has_successor else 0.0
            score = trellis[i, j] + transition
            if score > best_score:
                best_score, state = score, j
        path[i] = state


@jit
def compute_max_chain_length(offsets: np.ndarray) -> int:
    """Return the number of probes in the longest chain that `offsets` delimits."""
    max_length = 0
    for chain in range(len(offsets) - 1):
        max_length = max(max_length, offsets[chain + 1] - offsets[chain])
    return max_length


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
        start, stop = offsets[chain], offsets[chain + 1]
        run_viterbi(
            unary[start:stop], pairwise, transition_index[start:stop], trellis, path[start:stop]
        )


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
        start, stop = offsets[chain], offsets[chain + 1]
        chain_index, chain_trellis = transition_index[start:stop], trellis[start:stop]
        log_z += run_forward(unary[start:stop], transitions, chain_index, chain_trellis)
        run_backward(transitions, chain_index, chain_trellis, transition_counts)
    return log_z


@jit
def sample_chains(
    filtered: np.ndarray,
    transitions: np.ndarray,
    transition_index: np.ndarray,
    offsets: np.ndarray,
    uniforms: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Draw paths backwards from the forward variables, for any number of states.

    Args:
        filtered: (n, S) forward variables, each row up to a factor.
        transitions: From `exponentiate_pairwise`.
        transition_index: (n,) matrix of the transition into each probe.
        offsets: (chains + 1,) index of each chain's first probe, then n.
        uniforms: (paths, n) variates in [0, 1), for inverse transform sampling.
        paths: (paths, n) output: the states.
    """
    state_count = filtered.shape[1]
    cumulative = np.empty(state_count)
    for chain in range(len(offsets) - 1):
        start, stop = offsets[chain], offsets[chain + 1]
        for draw in range(len(paths)):
            state = 0
            for i in range(stop - 1, start - 1, -1):
                total = 0.0
                for j in range(state_count):
                    transition = 1.0
                    if i + 1 < stop:
                        row_start = (transition_index[i + 1] * state_count + j) * state_count
                        transition = transitions[row_start + state]
                    total += filtered[i, j] * transition
                    cumulative[j] = total
                state = 0
                while state < state_count - 1 and cumulative[state] <= uniforms[draw, i] * total:
                    state += 1
                paths[draw, i] = state
