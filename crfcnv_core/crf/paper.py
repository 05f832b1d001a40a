"""The CRF of Yin & Li (2010): median features around levels learned from labelled samples."""

from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.crf.linear import UNCONSTRAINED, Features, NegativeLogLikelihood, WeightIndex
from crfcnv_core.crf.optimise import solve_conjugate_gradient_path, solve_newton_path
from crfcnv_core.crf.paper_features import UNARY_FEATURE_COUNT, compute_feature_values
from crfcnv_core.diagnostics import InputError
from crfcnv_core.inference.jit import ensure_contiguous
from crfcnv_core.inference.parallel import split_into_chunks
from crfcnv_core.inference.window_medians import compute_window_medians
from crfcnv_core.profile import Profile
from crfcnv_core.states import STATE_RANGES, merge_states

UNARY_FEATURE_GROUPS = ("Window median (f)", "Squared median (g)", "Chromosome start (l)")
PAIRWISE_FEATURE_GROUP = "Transitions (h)"

# Probes whose features are computed at once. Set by hand, to bound the memory in use.
CHUNK_PROBES = 20_000
# In prediction, a median this far beyond the outermost level, in log2, takes the outermost state.
# Set by hand: wide enough that the published model is unchanged near the levels.
EXTREME_LOG2_MARGIN = 1.0
# Floor on half the gap between adjacent levels, in log2, for labels that put them out of order.
MIN_HALF_GAP = 1e-3

# The warm start was set by hand. It governs the speed of a fit, not its optimum.

# Initial weight of each transition.
INITIAL_TRANSITION_WEIGHT = -2
# Added to that for a self-transition.
INITIAL_SELF_TRANSITION_BONUS = 5
# Approximate size of the subsample on which a large training set is fitted first.
SUBSAMPLE_PROBES = 8_000
# Consecutive probes in each block of the subsample, so that it contains transitions.
SUBSAMPLE_BLOCK_PROBES = 100
# The subsample is used only if it is at most one block in this many.
MIN_SUBSAMPLE_STRIDE = 3

Optimiser = Annotated[
    Literal["newton", "cg"],
    Meta(
        title="Optimiser",
        description="Both reach the same optimum; the paper's cg is much slower.",
    ),
]


class PaperCRF(LinearCRF, frozen=True, kw_only=True):
    """The published model, with one state for each of the S copy numbers in the training labels.

    Attributes:
        weights: λ, μ and ω (of the features f, g and l) for each state, then ν (of h) for each
            pair of states.
        optimiser: Newton's method, or the paper's conjugate gradient.
        training_copy_numbers: The copy number of each state, increasing; empty before training.
        levels: a_0 to a_(S+1), in log2: the minimum of the lowest state's training probes, the
            mean of each state's, and the maximum of the highest state's.
    """

    name: ClassVar[str] = "paper-crf"

    optimiser: Optimiser = "newton"
    training_copy_numbers: tuple[Annotated[int, Meta(ge=0, le=5)], ...] = ()
    levels: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        copy_numbers = list(self.training_copy_numbers)
        state_count = len(copy_numbers)
        if state_count == 1 or copy_numbers != sorted(set(copy_numbers)):
            raise ValueError(
                f"training_copy_numbers must be two or more increasing values, got {copy_numbers}"
            )
        level_count = state_count + 2 if state_count else 0
        if len(self.levels) != level_count:
            raise ValueError(
                f"levels must have {level_count} values for training_copy_numbers {copy_numbers}, "
                f"got {len(self.levels)}"
            )
        weight_count = (UNARY_FEATURE_COUNT + state_count) * state_count
        if len(self.weights) not in {0, weight_count}:
            raise ValueError(
                f"weights must have {weight_count} values for training_copy_numbers "
                f"{copy_numbers}, got {len(self.weights)}"
            )

    @property
    def notes(self) -> tuple[str, ...]:
        """A note on the copy numbers that the training labels lack, if any."""
        trained = self.training_copy_numbers
        lowest, highest = STATE_RANGES[self.states]
        absent = [str(number) for number in range(lowest, highest + 1) if number not in trained]
        if not trained or not absent:
            return ()
        return (
            f"The training data has no copy number {', '.join(absent)}, so the paper's CRF has "
            f"{len(trained)} states, not {self.states}.",
        )

    def get_copy_numbers(self) -> tuple[int, ...]:
        """Return the copy numbers that occur in the training labels."""
        return self.training_copy_numbers

    def build_weight_index(self) -> WeightIndex:
        """Return an index with a separate weight for each feature and state, or pair of states."""
        state_count = len(self.training_copy_numbers)
        unary = np.arange(UNARY_FEATURE_COUNT * state_count).reshape(
            UNARY_FEATURE_COUNT, state_count
        )
        pairwise = unary.size + np.arange(state_count**2).reshape(1, state_count, state_count)
        return WeightIndex(unary, pairwise, np.ones(pairwise.shape))

    def get_feature_groups(self) -> list[str]:
        """Return the name of the feature f, g, l or h of each weight."""
        state_count = len(self.training_copy_numbers)
        unary_groups = [group for group in UNARY_FEATURE_GROUPS for _ in range(state_count)]
        return unary_groups + [PAIRWISE_FEATURE_GROUP] * state_count**2

    def fit_feature_parameters(self, labelled_profiles: Sequence[Profile]) -> Self:
        """Return a copy with the states and levels of `labelled_profiles`, and no weights."""
        labels = np.concatenate([profile.copy_number for profile in labelled_profiles])
        labels = merge_states(labels, self.states)
        log2 = np.concatenate([profile.log2 for profile in labelled_profiles])
        copy_numbers = tuple(np.flatnonzero(np.bincount(labels)).tolist())
        if len(copy_numbers) < 2:
            raise InputError(
                f"the training labels are all copy number {copy_numbers[0]}, "
                "and the paper's CRF needs two."
            )
        state_values = [log2[labels == copy_number] for copy_number in copy_numbers]
        means = [values.mean() for values in state_values]
        levels = tuple(map(float, [state_values[0].min(), *means, state_values[-1].max()]))
        return replace(self, training_copy_numbers=copy_numbers, levels=levels, weights=())

    def optimise_weights(
        self, loss: NegativeLogLikelihood, sigma2_values: Sequence[float]
    ) -> Iterator[np.ndarray]:
        """Yield the weights that minimise `loss` for each of `sigma2_values`, by `optimiser`."""
        if self.optimiser == "cg":
            return solve_conjugate_gradient_path(loss, self.build_prior(), sigma2_values)
        initial_weights = self._compute_warm_start(loss, sigma2_values[0])
        return solve_newton_path(loss, self.build_prior(), sigma2_values, initial_weights)

    def iter_features(self, profile: Profile, training: bool = False) -> Iterator[Features]:
        """Compute the features f, g, l and h of every probe.

        Args:
            profile: The sample. Its labels are not read.
            training: If true, the features are exactly as published. Otherwise extreme medians are
                limited, because the quadratic emissions cross far beyond the levels, and would
                call a deep loss a gain.

        Yields:
            Consecutive chunks of whole chromosomes.
        """
        levels = np.array(self.levels)
        half_gaps = np.maximum(np.diff(levels) / 2, MIN_HALF_GAP)
        state_means = levels[1:-1]
        # In prediction, the medians are clipped two level gaps beyond the outermost states.
        min_median = 3 * state_means[0] - 2 * state_means[1]
        max_median = 3 * state_means[-1] - 2 * state_means[-2]
        for chunk_offsets in split_into_chunks(profile.offsets, CHUNK_PROBES):
            log2 = ensure_contiguous(profile.log2[chunk_offsets[0] : chunk_offsets[-1]])
            offsets = chunk_offsets - chunk_offsets[0]
            centred = compute_window_medians(log2, offsets, self.u, self.u)
            trailing = compute_window_medians(log2, offsets, self.u, 0)
            leading = compute_window_medians(log2, offsets, 0, self.u)
            fixed_states = np.full(len(log2), UNCONSTRAINED, np.int8)
            if not training:
                fixed_states[centred < state_means[0] - EXTREME_LOG2_MARGIN] = 0
                fixed_states[centred > state_means[-1] + EXTREME_LOG2_MARGIN] = len(state_means) - 1
                for medians in (centred, trailing, leading):
                    medians.clip(min_median, max_median, out=medians)
            unary, pairwise = compute_feature_values(
                centred, trailing, leading, offsets, levels, half_gaps
            )
            yield Features(unary, pairwise, np.arange(len(log2)), fixed_states, offsets)

    def _compute_warm_start(self, loss: NegativeLogLikelihood, sigma2: float) -> np.ndarray:
        """Return weights that favour self-transitions, refined on a subsample of large data."""
        state_count = len(self.training_copy_numbers)
        transition_weights = (
            INITIAL_SELF_TRANSITION_BONUS * np.eye(state_count) + INITIAL_TRANSITION_WEIGHT
        )
        weights = np.append(np.zeros(UNARY_FEATURE_COUNT * state_count), transition_weights)
        stride = sum(batch.probe_count for batch in loss.batches) // SUBSAMPLE_PROBES
        if stride < MIN_SUBSAMPLE_STRIDE:
            return weights
        subsample = (_subsample_blocks(batch, stride) for batch in loss.batches)
        subsample_loss = NegativeLogLikelihood(subsample, loss.weight_index, len(weights))
        # Scaling σ² by the full stride would overfit the rare transitions. Two values make a path,
        # which selects the looser tolerance.
        sigma2_values = [sigma2 * stride**0.5] * 2
        return next(solve_newton_path(subsample_loss, self.build_prior(), sigma2_values, weights))


def _subsample_blocks(features: Features, stride: int) -> Features:
    block_index = np.arange(features.probe_count) // SUBSAMPLE_BLOCK_PROBES
    return features.select_probes(block_index % stride == 0)
