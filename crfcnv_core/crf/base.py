"""The base of every linear-chain CRF: training, calling and explanation, given its features."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from crfcnv_core.caller import select_labelled_probes
from crfcnv_core.calls import Calls
from crfcnv_core.crf import linear
from crfcnv_core.crf.linear import Features, NegativeLogLikelihood, WeightIndex
from crfcnv_core.crf.optimise import HESSIAN_INTERVAL, Prior, solve_newton_path
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import Score, score_path
from crfcnv_core.inference import chain
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.preprocessing.germline import GermlineCaller, convert_to_absolute
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets, find_run_bounds
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL, UNLABELLED, StateCount, merge_states

# The value that Yin & Li (2010) select on their grid in the first Coriell run.
DEFAULT_SIGMA2 = 400 * 0.8**21
# Unlabelled probes that training keeps on each side of a labelled region. Set by hand.
LABEL_CONTEXT_PROBES = 200
# Above this fraction of non-neutral probes, the sample is probably not centred. Set by hand.
MAX_VARIANT_FRACTION = 0.9
UNCENTRED_NOTE = "Nearly every probe is called. This model does not centre a sample; `crf` does."

DependenceLength = Annotated[
    int,
    Meta(
        ge=0,
        le=50,
        title="Dependence length u",
        description="The number of neighbours on each side that a probe's features depend on.",
    ),
]
PenaltyVariance = Annotated[
    float,
    Meta(
        ge=1e-6,
        le=1e6,
        title="Penalty variance σ²",
        description="Larger values let the weights fit the training labels more closely.",
    ),
]


class Explanation(NamedTuple):
    """A region's call against the best other uniform copy number, given the calls around it.

    Attributes:
        copy_number: The called copy number.
        runner_up: The best alternative.
        contributions: The log odds of `copy_number` against `runner_up`, by feature group.
        minor_copy_numbers: The minor copy number of each of the two, if alleles were used.
    """

    copy_number: int
    runner_up: int
    contributions: dict[str, float]
    minor_copy_numbers: tuple[int, int] | None = None

    def format_states(self) -> tuple[str, str]:
        """Return the call and the runner-up in words, such as "2" or "2 (minor 0)"."""
        if self.minor_copy_numbers is None:
            return str(self.copy_number), str(self.runner_up)
        called, other = self.minor_copy_numbers
        return f"{self.copy_number} (minor {called})", f"{self.runner_up} (minor {other})"


class LinearCRF(GermlineCaller, frozen=True, kw_only=True):
    """A CRF whose log-potentials are linear in its P weights.

    A subclass implements `get_copy_numbers`, `build_weight_index`, `get_feature_groups` and
    `iter_features`.

    Attributes:
        tie_break_u: A grid search breaks ties in favour of the u nearest this value.
        hessian_interval: Number of fits between exact Hessians on the regularisation path.
        u: Half-width, in probes, of the windows that the features use.
        sigma2: Variance of the Gaussian prior on the weights.
        states: Number of copy-number states.
        weights: The learned weights; empty before training.
    """

    tie_break_u: ClassVar[int] = 0
    hessian_interval: ClassVar[int] = HESSIAN_INTERVAL

    u: DependenceLength = 1
    sigma2: PenaltyVariance = DEFAULT_SIGMA2
    states: StateCount = 6
    weights: tuple[float, ...] = ()

    def get_copy_numbers(self) -> tuple[int, ...]:
        """Return the copy number of each state, in increasing order."""
        raise NotImplementedError

    def build_weight_index(self) -> WeightIndex:
        """Return the index of the weight that multiplies each feature."""
        raise NotImplementedError

    def get_feature_groups(self) -> list[str]:
        """Return the display name of the feature group of each of the P weights."""
        raise NotImplementedError

    def iter_features(self, profile: Profile, training: bool = False) -> Iterator[Features]:
        """Compute the features of every probe.

        Args:
            profile: The sample. Its labels are not read.
            training: Whether the features are for training, as opposed to prediction.

        Yields:
            Consecutive chunks of whole chromosomes.
        """
        raise NotImplementedError

    def build_prior(self) -> Prior:
        """Return the prior on the weights: by default, zero mean and no bounds."""
        weight_count = len(self.get_feature_groups())
        return Prior(np.zeros(weight_count), np.full(weight_count, -np.inf))

    def get_weights(self) -> np.ndarray:
        """Return the (P,) weights, or raise InputError if the model is untrained."""
        if not self.weights:
            raise InputError(f"{self.name} needs training: provide a model or labelled samples.")
        return np.array(self.weights)

    def fit_feature_parameters(self, labelled_profiles: Sequence[Profile]) -> Self:
        """Learn the parameters that the features depend on, before the weights.

        Args:
            labelled_profiles: The training samples, reduced to their labelled probes.

        Returns:
            A model with those parameters; by default there are none.
        """
        return self

    def build_loss(self, profiles: Sequence[Profile]) -> NegativeLogLikelihood:
        """Return the negative log-likelihood of the labels of `profiles`."""
        features = self._iter_context_features(profiles, training=True)
        weight_count = len(self.get_feature_groups())
        return NegativeLogLikelihood(features, self.build_weight_index(), weight_count)

    def optimise_weights(
        self, loss: NegativeLogLikelihood, sigma2_values: Sequence[float]
    ) -> Iterator[np.ndarray]:
        """Minimise the penalised loss.

        Args:
            loss: From `build_loss`.
            sigma2_values: Prior variances, in an increasing geometric series.

        Yields:
            (P,) optimal weights for each of `sigma2_values`.
        """
        return solve_newton_path(
            loss, self.build_prior(), sigma2_values, hessian_interval=self.hessian_interval
        )

    def fit(self, profiles: Sequence[Profile]) -> Self:
        """Return a copy trained on the labels of `profiles`, at this model's `sigma2`."""
        return next(self.fit_path(profiles, [self.sigma2]))

    def fit_path(
        self, profiles: Sequence[Profile], sigma2_values: Sequence[float]
    ) -> Iterator[Self]:
        """Train along a regularisation path.

        Args:
            profiles: Training samples, of which at least one has labels.
            sigma2_values: Prior variances, in an increasing geometric series.

        Yields:
            A trained model for each of `sigma2_values`.
        """
        profiles = self.normalise_profiles(profiles)
        model = self.fit_feature_parameters(select_labelled_probes(profiles))
        solutions = model.optimise_weights(model.build_loss(profiles), sigma2_values)
        for sigma2, weights in zip(sigma2_values, solutions, strict=True):
            yield replace(model, sigma2=float(sigma2), weights=tuple(weights.tolist()))

    def validate_path(
        self,
        training_profiles: Sequence[Profile],
        validation_profiles: Sequence[Profile],
        sigma2_values: Sequence[float],
    ) -> Iterator[tuple[Self, tuple[Score, ...]]]:
        """Train along a regularisation path, and score each model's Viterbi path.

        Args:
            training_profiles: Samples for `fit_path`.
            validation_profiles: Samples whose labelled probes are scored.
            sigma2_values: Prior variances, in an increasing geometric series.

        Yields:
            For each of `sigma2_values`, the trained model and each labelled sample's score.
        """
        validation_profiles = self.normalise_profiles(validation_profiles)
        samples = select_labelled_probes(validation_profiles)
        true_paths = [merge_states(np.asarray(p.copy_number), self.states) for p in samples]
        sample_starts = np.cumsum([len(sample) for sample in samples[:-1]], dtype=np.int64)
        label_mask = np.concatenate(
            [profile.label_mask[select_label_context(profile)] for profile in validation_profiles]
        )
        batches: list[Features] = []
        for model in self.fit_path(training_profiles, sigma2_values):
            if not batches:  # these depend on the feature parameters, but not on σ²
                features = model._iter_context_features(validation_profiles, training=False)
                batches = list(linear.batch_features(features))
                weight_index = model.build_weight_index()
                copy_numbers = np.array(model.get_copy_numbers(), np.int8)
            decode_batch = partial(
                linear.decode_features, weight_index=weight_index, weights=model.get_weights()
            )
            state_path = np.concatenate(list(map_parallel(decode_batch, batches)))
            predicted_paths = np.split(copy_numbers.take(state_path[label_mask]), sample_starts)
            offsets = [sample.offsets for sample in samples]
            yield model, tuple(map(score_path, true_paths, predicted_paths, offsets, strict=True))

    def call_relative(self, profile: Profile) -> Calls:
        """Return the Viterbi calls on `profile`, with the posterior marginals."""
        return self._call_from_features(profile, self.iter_features(profile))

    def call_constrained(self, profile: Profile) -> Calls:
        """Return the best calls that agree with the labels of `profile`, wherever it has them."""
        return self.call_normalised(self.call_relative_constrained, profile)

    def call_relative_constrained(self, profile: Profile) -> Calls:
        """Return `call_relative` of a normalised `profile`, constrained by its labels."""
        features = self._iter_constrained_features(profile, training=False)
        return self._call_from_features(profile, features)

    def explain_region(self, profile: Profile, start: int, stop: int) -> Explanation:
        """Attribute a region's called copy number to the feature groups.

        Args:
            profile: The sample.
            start: Index of the region's first probe.
            stop: Index after its last probe, which must be on the same chromosome.

        Returns:
            The copy number of most of the region, its best alternative, and each feature group's
            contribution to their log odds.
        """
        return self.explain_calls(self.call(profile), start, stop)

    def explain_calls(self, calls: Calls, start: int, stop: int) -> Explanation:
        """Explain probes `start:stop` of this model's `calls`, as `explain_region` does."""
        weights, weight_index = self.get_weights(), self.build_weight_index()
        (normalised,) = self.normalise_profiles([calls.profile])
        features, chunk_start = _find_chunk(self.iter_features(normalised), start)
        called = int(np.bincount(calls.path[start:stop]).argmax())
        germline = calls.normal_copy_number[calls.bounds.searchsorted(start, "right") - 1]
        copy_numbers = convert_to_absolute(np.array(self.get_copy_numbers()), germline)
        start, stop = start - chunk_start, stop - chunk_start
        path = linear.decode_features(features, weight_index, weights)
        probe_index = np.arange(features.probe_count)
        flanked_mask = (probe_index >= start - 1) & (probe_index <= stop)
        score_terms = []  # for each state of the region, each weight's term of the path's score
        for state in range(len(copy_numbers)):
            path[start:stop] = state
            clamped = features._replace(fixed_states=path).select_probes(flanked_mask)
            # With a single admissible path, the gradient of log Z is that path's feature sums.
            log_z = linear.compute_log_partition(clamped, weight_index, np.zeros_like(weights))
            score_terms.append(weights * log_z.gradient)
        ranked = np.argsort(-np.sum(score_terms, axis=1), kind="stable")
        best = ranked[abs(copy_numbers[ranked] - called).argmin()]
        runner_up = ranked[(copy_numbers[ranked] != copy_numbers[best]).argmax()]
        log_odds = score_terms[best] - score_terms[runner_up]
        groups = self.get_feature_groups()
        group_array = np.array(groups)
        contributions = {group: float(log_odds[group_array == group].sum()) for group in groups}
        return Explanation(called, int(copy_numbers[runner_up]), contributions)

    def _call_from_features(self, profile: Profile, chunks: Iterable[Features]) -> Calls:
        weights, weight_index = self.get_weights(), self.build_weight_index()
        copy_numbers = self.get_copy_numbers()

        def infer_chunk(features: Features) -> tuple[np.ndarray, np.ndarray]:
            potentials = linear.compute_potentials(features, weight_index, weights)
            state_path = chain.decode_viterbi(potentials)
            return state_path, chain.compute_posterior(potentials).marginals.astype(np.float32)

        # An empty profile has no chunks, so an empty result supplies the shapes.
        empty_result = np.zeros(0, np.int8), np.zeros((0, len(copy_numbers)), np.float32)
        state_paths, marginals = zip(empty_result, *map_parallel(infer_chunk, chunks), strict=True)
        path = np.array(copy_numbers, np.int8)[np.concatenate(state_paths)]
        notes = self.notes
        if np.count_nonzero(path != NEUTRAL) > MAX_VARIANT_FRACTION * len(path):
            notes += (UNCENTRED_NOTE,)
        posterior = np.concatenate(marginals)
        return Calls.from_path(
            profile, self.name, path, states=copy_numbers, posterior=posterior, notes=notes
        )

    def _iter_constrained_features(self, profile: Profile, training: bool) -> Iterator[Features]:
        """Yield features that fix each labelled probe to the state nearest its label."""
        labels = profile.copy_number
        if labels is None:
            labels = np.full(len(profile), UNLABELLED)
        distances = np.abs(np.arange(MAX_COPY_NUMBER + 1)[:, None] - self.get_copy_numbers())
        nearest_states = distances.argmin(axis=1).astype(np.int8)[labels]
        for probes, features in _iter_chunk_slices(self.iter_features(profile, training)):
            is_unlabelled = labels[probes] < 0
            fixed_states = np.where(is_unlabelled, features.fixed_states, nearest_states[probes])
            yield features._replace(fixed_states=fixed_states)

    def _iter_context_features(
        self, profiles: Sequence[Profile], training: bool
    ) -> Iterator[Features]:
        """Yield the features of the probes near labels; for training, constrained by the labels."""
        for profile in profiles:
            if not profile.label_mask.any():
                continue
            context_mask = select_label_context(profile)
            if training:
                chunks = self._iter_constrained_features(profile, training=True)
            else:
                chunks = self.iter_features(profile)
            for probes, features in _iter_chunk_slices(chunks):
                yield features.select_probes(context_mask[probes])


def select_label_context(profile: Profile) -> np.ndarray:
    """Select the probes within LABEL_CONTEXT_PROBES of a label on the same chromosome.

    Args:
        profile: A sample of n probes.

    Returns:
        (n,) mask, which includes the labelled probes.
    """
    label_mask, offsets = profile.label_mask, profile.offsets
    if len(find_run_bounds(label_mask, offsets)) == len(offsets):
        return label_mask  # each chromosome is entirely labelled or entirely unlabelled
    cumulative_labels = compute_offsets(label_mask)
    index = np.arange(len(profile))
    window_start = np.maximum(index - LABEL_CONTEXT_PROBES, profile.expand_to_probes(offsets[:-1]))
    window_stop = np.minimum(
        index + LABEL_CONTEXT_PROBES + 1, profile.expand_to_probes(offsets[1:])
    )
    return cumulative_labels[window_stop] > cumulative_labels[window_start]


def _iter_chunk_slices(chunks: Iterable[Features]) -> Iterator[tuple[slice, Features]]:
    """Pair each chunk with the slice of the profile's probes that it covers."""
    start = 0
    for features in chunks:
        stop = start + features.probe_count
        yield slice(start, stop), features
        start = stop


def _find_chunk(chunks: Iterable[Features], probe_index: int) -> tuple[Features, int]:
    """Return the chunk that contains a probe, and the index of the chunk's first probe."""
    for probes, features in _iter_chunk_slices(chunks):
        if probe_index < probes.stop:
            return features, probes.start
    raise IndexError(f"probe index {probe_index} is beyond the end of the profile")
