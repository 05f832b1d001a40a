"""Forward-backward, Viterbi and posterior sampling on linear chains, for every CRF and HMM.

A path y has a probability proportional to the exponential of its score,

    Σ_i unary[i, y[i]] + Σ_i pairwise[transition_index[i], y[i − 1], y[i]],

where the second sum omits the first probe of each chain. Shapes are given for n probes, S states
and K transition matrices.
"""

from itertools import pairwise as iter_pairs
from types import ModuleType
from typing import NamedTuple

import numpy as np

from crfcnv_core.inference import chain_kernels, wide_chain_kernels
from crfcnv_core.inference.jit import ensure_contiguous
from crfcnv_core.inference.parallel import map_parallel, split_into_chunks
from crfcnv_core.inference.simd import LANES

# Probes in one thread-pool task. Set by hand, so that a task outweighs its scheduling overhead.
CHUNK_PROBES = 100_000


class LogPotentials(NamedTuple):
    """The scores of one or more independent chains, concatenated.

    Attributes:
        unary: (n, S) score of each state. A chain's first row includes its start scores.
        pairwise: (K, S, S) transition scores, from the row's state to the column's.
        transition_index: (n,) index into `pairwise` of the transition into each probe.
        offsets: (chains + 1,) index of each chain's first probe, then n.
    """

    unary: np.ndarray
    pairwise: np.ndarray
    transition_index: np.ndarray
    offsets: np.ndarray


class Posterior(NamedTuple):
    """The result of the forward-backward algorithm.

    Attributes:
        log_z: Log partition function, summed over chains. For an HMM, the log-likelihood.
        marginals: (n, S) posterior probability of each state.
        transition_counts: (K, S, S) expected count of each transition; (0, S, S) unless requested.
    """

    log_z: float
    marginals: np.ndarray
    transition_counts: np.ndarray


class Trellis(NamedTuple):
    """The unscaled variables of the three recurrences, in log space.

    Attributes:
        viterbi: (n, S) maximum score of the paths that end at each probe and state.
        forward: (n, S) log-sum-exp of the scores of those paths.
        backward: (n, S) log-sum-exp of the scores of their continuations.
    """

    viterbi: np.ndarray
    forward: np.ndarray
    backward: np.ndarray


def build_homogeneous_potentials(
    unary: np.ndarray, log_start: np.ndarray, log_transition: np.ndarray, offsets: np.ndarray
) -> LogPotentials:
    """Build the potentials of chains that have a single transition matrix.

    Args:
        unary: (n, S) log emission scores; not modified.
        log_start: (S,) scores added at each chain's first probe.
        log_transition: (S, S) scores, from the row's state to the column's.
        offsets: (chains + 1,) index of each chain's first probe, then n.

    Returns:
        Potentials with K = 1.
    """
    unary = np.array(unary, np.float64)
    unary[offsets[:-1]] += log_start
    return LogPotentials(unary, log_transition[None], np.zeros(len(unary), np.int32), offsets)


def decode_viterbi(potentials: LogPotentials) -> np.ndarray:
    """Find the most probable path.

    Args:
        potentials: The chains to decode.

    Returns:
        (n,) state index of each probe, as int8 up to 128 states.
    """
    unary, pairwise, transition_index, offsets = _prepare_potentials(potentials)
    kernels, width, state_type = _select_kernels(unary)
    path = np.empty(len(unary), state_type)

    def decode_chunk(chunk_offsets: np.ndarray) -> None:
        # Allocated outside the kernel because NumPy requests huge pages and numba does not.
        trellis = np.empty((chain_kernels.compute_max_chain_length(chunk_offsets), width))
        kernels.decode_chains(unary, pairwise, transition_index, chunk_offsets, trellis, path)

    list(map_parallel(decode_chunk, split_into_chunks(offsets, CHUNK_PROBES)))
    return path


def compute_posterior(potentials: LogPotentials, count_transitions: bool = False) -> Posterior:
    """Run the forward-backward algorithm.

    Args:
        potentials: The chains to smooth.
        count_transitions: Whether to compute the expected transition counts too.

    Returns:
        The log partition function, the marginals and any transition counts.
    """
    unary, pairwise, transition_index, offsets = _prepare_potentials(potentials)
    probe_count, state_count = unary.shape
    kernels, width, _ = _select_kernels(unary)
    trellis = np.empty((probe_count, width))
    transitions = np.empty(pairwise.size + LANES)
    shift = chain_kernels.exponentiate_pairwise(pairwise, transitions)
    zero_counts = np.zeros((len(pairwise) if count_transitions else 0, state_count, width))

    def smooth_chunk(chunk_offsets: np.ndarray) -> tuple[float, np.ndarray]:
        chunk_counts = np.zeros_like(zero_counts)
        chunk_log_z = kernels.smooth_chains(
            unary, transitions, transition_index, chunk_offsets, trellis, chunk_counts
        )
        return chunk_log_z, chunk_counts

    step_count = probe_count - (len(offsets) - 1)
    log_z = shift * step_count if step_count else 0.0
    counts = zero_counts
    chunks = split_into_chunks(offsets, CHUNK_PROBES)
    for chunk_log_z, chunk_counts in map_parallel(smooth_chunk, chunks):
        log_z += chunk_log_z
        counts = counts + chunk_counts
    return Posterior(log_z, trellis[:, :state_count], counts[..., :state_count])


def sample_paths(
    potentials: LogPotentials, path_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw independent paths from the posterior.

    Args:
        potentials: The chains to sample.
        path_count: Number of paths.
        rng: The source of randomness.

    Returns:
        (path_count, n) state indices, as int8 up to 128 states.
    """
    unary, pairwise, transition_index, offsets = _prepare_potentials(potentials)
    kernels, width, state_type = _select_kernels(unary)
    trellis, transitions = np.empty((len(unary), width)), np.empty(pairwise.size + LANES)
    chain_kernels.exponentiate_pairwise(pairwise, transitions)
    for start, stop in iter_pairs(offsets):
        probes = slice(start, stop)
        kernels.run_forward(unary[probes], transitions, transition_index[probes], trellis[probes])
    filtered = ensure_contiguous(trellis[:, : unary.shape[1]])
    uniforms = rng.random((path_count, len(unary)))
    paths = np.empty(uniforms.shape, state_type)
    chain_kernels.sample_chains(filtered, transitions, transition_index, offsets, uniforms, paths)
    return paths


def compute_trellis(potentials: LogPotentials) -> Trellis:
    """Compute every variable of the three recurrences, for teaching.

    Args:
        potentials: One short chain; the time is quadratic in its length.

    Returns:
        The Viterbi, forward and backward variables.
    """
    unary, pairwise, transition_index, _ = _prepare_potentials(potentials)
    probe_count, state_count = unary.shape
    kernels, width, state_type = _select_kernels(unary)
    viterbi, path = np.empty((probe_count, width)), np.empty(probe_count, state_type)
    kernels.run_viterbi(unary, pairwise, transition_index, viterbi, path)
    # A forward variable is the last marginal of the prefix that ends there, times the prefix's Z.
    prefixes = (
        LogPotentials(unary[:length], pairwise, transition_index[:length], np.array([0, length]))
        for length in range(1, probe_count + 1)
    )
    posteriors = [compute_posterior(prefix) for prefix in prefixes]
    forward = np.array([prefix.log_z + np.log(prefix.marginals[-1]) for prefix in posteriors])
    backward = posteriors[-1].log_z + np.log(posteriors[-1].marginals) - forward
    return Trellis(viterbi[:, :state_count], forward, backward)


def _select_kernels(unary: np.ndarray) -> tuple[ModuleType, int, np.dtype]:
    """Return the kernels for the state count, their row width, and the type of a state index."""
    state_count = unary.shape[1]
    kernels = chain_kernels if state_count <= LANES else wide_chain_kernels
    return kernels, -(-state_count // LANES) * LANES, np.min_scalar_type(-state_count)


def _prepare_potentials(potentials: LogPotentials) -> LogPotentials:
    """Convert to the kernels' array types, and validate."""
    prepared = LogPotentials(
        ensure_contiguous(potentials.unary),
        ensure_contiguous(potentials.pairwise),
        ensure_contiguous(potentials.transition_index, np.int32),
        ensure_contiguous(potentials.offsets, np.int64),
    )
    _validate_potentials(prepared)
    return prepared


def _validate_potentials(potentials: LogPotentials) -> None:
    """Raise ValueError for shapes that would make the unchecked kernels read out of bounds."""
    unary, pairwise, transition_index, offsets = potentials
    probe_count, state_count = unary.shape
    if pairwise.shape[1:] != (state_count, state_count):
        raise ValueError(
            f"pairwise must have shape (*, {state_count}, {state_count}), got {pairwise.shape}"
        )
    if len(transition_index) != probe_count:
        raise ValueError(
            f"transition_index must have length {probe_count}, got {len(transition_index)}"
        )
    if (max_index := transition_index.max(initial=-1)) >= len(pairwise):
        raise ValueError(
            f"transition_index must be below len(pairwise) = {len(pairwise)}, got {max_index}"
        )
    if offsets[-1] != probe_count or (np.diff(offsets) <= 0).any():
        raise ValueError(f"offsets must increase strictly to {probe_count}, got {offsets}")
