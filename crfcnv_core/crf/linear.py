"""Chains whose log-potentials are linear in the weights: likelihood and exact derivatives.

Shapes are given for n probes, S states, F unary features, G pairwise features, K transition rows
and P weights.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import sub
from typing import NamedTuple

import numpy as np

from crfcnv_core.crf import kernels
from crfcnv_core.crf.kernels import UNCONSTRAINED
from crfcnv_core.inference.chain import LogPotentials
from crfcnv_core.inference.jit import ensure_contiguous
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.inference.simd import LANES
from crfcnv_core.runs import compute_offsets

# Probes in one thread-pool task. Set by hand, so that a task outweighs its scheduling overhead.
BATCH_PROBES = 12_000


class WeightIndex(NamedTuple):
    """The weight that multiplies each feature. Features with the same index are tied.

    Attributes:
        unary: (F, S) int64 index of the weight of each unary feature and state.
        pairwise: (G, S, S) int64 index of the weight of each pairwise feature and transition.
        pairwise_scale: (G, S, S) factor on that weight; 0 where the feature does not apply.
    """

    unary: np.ndarray
    pairwise: np.ndarray
    pairwise_scale: np.ndarray


class Features(NamedTuple):
    """The feature values of one or more independent chains, concatenated.

    Attributes:
        unary: (n, F, S) value for each probe and state.
        pairwise: (K, G, S * S) table of values for each transition, or (K, G, 1) if all state
            pairs have the same value. The rows that one chain uses must be adjacent.
        transition_index: (n,) row of `pairwise` for the transition into each probe.
        fixed_states: (n,) int8 state that each probe must take, or UNCONSTRAINED.
        offsets: (chains + 1,) index of each chain's first probe, then n.
    """

    unary: np.ndarray
    pairwise: np.ndarray
    transition_index: np.ndarray
    fixed_states: np.ndarray
    offsets: np.ndarray

    @property
    def probe_count(self) -> int:
        """The number of probes, n."""
        return len(self.fixed_states)

    def select_probes(self, mask: np.ndarray) -> Features:
        """Return the probes under the (n,) `mask`. Each run of consecutive ones becomes a chain."""
        if mask.all():
            return self
        is_chain_start = np.append(True, ~mask[:-1])
        is_chain_start[self.offsets[:-1]] = True
        offsets = np.append(np.flatnonzero(is_chain_start[mask]), mask.sum())
        rows, transition_index = np.unique(self.transition_index[mask], return_inverse=True)
        return Features(
            self.unary[mask],
            self.pairwise[rows],
            transition_index,
            self.fixed_states[mask],
            offsets,
        )


class Derivatives(NamedTuple):
    """A function of the weights, evaluated at one point.

    Attributes:
        value: The function's value.
        gradient: (P,) first derivatives.
        hessian: (P, P) second derivatives; (0, 0) unless requested.
    """

    value: float
    gradient: np.ndarray
    hessian: np.ndarray


def concatenate_features(parts: Sequence[Features]) -> Features:
    """Return the chains of one or more `parts`, in order, as a single `Features`."""
    if len(parts) == 1:
        return parts[0]
    first_rows = compute_offsets([len(part.pairwise) for part in parts])[:-1].tolist()
    transition_indices = [
        part.transition_index + first_row for part, first_row in zip(parts, first_rows, strict=True)
    ]
    chain_lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Features(
        np.concatenate([part.unary for part in parts]),
        np.concatenate([part.pairwise for part in parts]),
        np.concatenate(transition_indices, dtype=np.int32),
        np.concatenate([part.fixed_states for part in parts]),
        compute_offsets(chain_lengths),
    )


def batch_features(parts: Iterable[Features]) -> Iterator[Features]:
    """Concatenate one or more `parts`, in order, until each batch has BATCH_PROBES probes."""
    batch: list[Features] = []
    probe_count = 0
    for part in parts:
        if probe_count >= BATCH_PROBES:
            yield concatenate_features(batch)
            batch, probe_count = [], 0
        batch.append(part)
        probe_count += part.probe_count
    yield concatenate_features(batch)


def compute_potentials(
    features: Features, weight_index: WeightIndex, weights: np.ndarray
) -> LogPotentials:
    """Compute the weighted sums of the features.

    Args:
        features: The chains.
        weight_index: The weight of each feature.
        weights: (P,) weights.

    Returns:
        The log-potentials, with −inf for each state that `features.fixed_states` rules out.
    """
    features = _prepare_features(features)
    unary_weights, pairwise_weights = _expand_weights(weight_index, weights)
    unary, pairwise = kernels.allocate_potentials(
        features.probe_count, len(features.pairwise), features.unary.shape[2]
    )
    kernels.fill_unary_potentials(features.unary, features.fixed_states, unary_weights, unary)
    kernels.fill_pairwise_potentials(features.pairwise, pairwise_weights, pairwise)
    return LogPotentials(unary, pairwise, features.transition_index, features.offsets)


def decode_features(
    features: Features, weight_index: WeightIndex, weights: np.ndarray
) -> np.ndarray:
    """Find the Viterbi path, holding only one chain's potentials so that they stay in cache.

    Args:
        features: The chains.
        weight_index: The weight of each feature.
        weights: (P,) weights.

    Returns:
        (n,) int8 state index of each probe.
    """
    features = _prepare_features(features)
    return kernels.decode_chains(*features, *_expand_weights(weight_index, weights))


def compute_log_partition(
    features: Features, weight_index: WeightIndex, weights: np.ndarray, with_hessian: bool = False
) -> Derivatives:
    """Compute log Z over the paths that agree with `features.fixed_states`.

    Args:
        features: The chains.
        weight_index: The weight of each feature.
        weights: (P,) weights.
        with_hessian: Whether to compute the Hessian too.

    Returns:
        log Z. Its gradient and Hessian are the posterior mean and covariance of the feature sums.
    """
    weight_count = len(weights)
    hessian_size = 0
    if with_hessian:
        features = _expand_transition_rows(features)
        hessian_size = weight_count
    gradient = np.zeros(weight_count)
    padding = -weight_count % LANES
    half_hessian = np.zeros((hessian_size, weight_count + padding))
    log_z = kernels.accumulate_log_partition(
        *_prepare_features(features),
        *_expand_weights(weight_index, weights),
        *weight_index,
        gradient,
        half_hessian,
    )
    half_hessian = half_hessian[:, :hessian_size]
    return Derivatives(log_z, gradient, half_hessian + half_hessian.T)


class NegativeLogLikelihood:
    """−log P(labels | features) as a function of the weights, with unlabelled probes summed out.

    Args:
        labelled_features: One or more sets of chains, whose `fixed_states` are the labels.
        weight_index: The weight of each feature.
        weight_count: P.

    Attributes:
        batches: `labelled_features`, grouped into tasks for the thread pool.
        weight_index: As given.
    """

    def __init__(
        self, labelled_features: Iterable[Features], weight_index: WeightIndex, weight_count: int
    ) -> None:
        self.batches = list(batch_features(labelled_features))
        self.weight_index = weight_index
        # A fully labelled batch has a single path, whose feature sums do not depend on the weights.
        self._observed_sums = [
            None
            if UNCONSTRAINED in batch.fixed_states
            else compute_log_partition(batch, weight_index, np.zeros(weight_count)).gradient
            for batch in self.batches
        ]

    def __call__(self, weights: np.ndarray, with_hessian: bool = False) -> Derivatives:
        """Return the loss at the (P,) `weights`, its gradient and, on request, its Hessian."""
        terms = map_parallel(
            lambda index: self._evaluate_batch(index, weights, with_hessian),
            range(len(self.batches)),
        )
        return Derivatives._make(map(sum, zip(*terms, strict=True)))

    def _evaluate_batch(self, index: int, weights: np.ndarray, with_hessian: bool) -> Derivatives:
        batch, observed_sums = self.batches[index], self._observed_sums[index]
        unlabelled = batch._replace(fixed_states=np.full_like(batch.fixed_states, UNCONSTRAINED))
        free = compute_log_partition(unlabelled, self.weight_index, weights, with_hessian)
        if observed_sums is None:
            clamped = compute_log_partition(batch, self.weight_index, weights, with_hessian)
            return Derivatives(*map(sub, free, clamped, strict=True))
        return Derivatives(
            free.value - weights @ observed_sums, free.gradient - observed_sums, free.hessian
        )


def _prepare_features(features: Features) -> Features:
    """Convert to the kernels' array types."""
    return Features(
        ensure_contiguous(features.unary),
        ensure_contiguous(features.pairwise),
        ensure_contiguous(features.transition_index, np.int32),
        ensure_contiguous(features.fixed_states, np.int8),
        ensure_contiguous(features.offsets, np.int64),
    )


def _expand_transition_rows(features: Features) -> Features:
    """Give each probe a separate row of `pairwise`, as the Hessian kernel requires."""
    rows = features.transition_index
    if len(features.pairwise) == len(rows) and (np.diff(rows) == 1).all():
        return features
    return features._replace(
        pairwise=features.pairwise[rows], transition_index=np.arange(len(rows))
    )


def _expand_weights(index: WeightIndex, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (F, S) unary weights and the (G, S, S) scaled pairwise weights."""
    return weights[index.unary], weights[index.pairwise] * index.pairwise_scale
