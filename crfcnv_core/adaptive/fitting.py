"""Training and validation of the adaptive CRF on the user's labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import structs

from crfcnv_core.adaptive.decoding import (
    Breakpoints,
    compute_search_radius,
    decode_path,
    localise_breakpoints,
)
from crfcnv_core.adaptive.event_scale import (
    LabelledBreakpoints,
    collect_labelled_breakpoints,
    iter_scale_weights,
)
from crfcnv_core.adaptive.revisions import RevisionFinder, Revisions, fit_revision_weights
from crfcnv_core.adaptive.scale_features import SCALE_FEATURE_COUNT
from crfcnv_core.adaptive.supervision import (
    RejectedLabel,
    SampleLevels,
    add_flank_pseudolabels,
    estimate_level_priors,
    find_inconsistent_labels,
    find_unlabelled_flanks,
    list_rejected_labels,
)
from crfcnv_core.caller import NO_LABELS_MESSAGE
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import select_label_context
from crfcnv_core.crf.linear import UNCONSTRAINED, Features, NegativeLogLikelihood
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import Score, score_calls, score_path
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets
from crfcnv_core.states import UNLABELLED

if TYPE_CHECKING:
    from crfcnv_core.adaptive.model import AdaptiveCRF

# Limit for `find_inconsistent_labels` on the user's labels. Set by hand on simulated samples.
MAX_LABEL_Z = 9.0


class _LabelledSample:
    """One sample's chain and untrained calls, on the chunks that have copy-number labels.

    Args:
        caller: The untrained model.
        profile: The normalised sample, whose own labels are not read.
        labelled: The same probes with the labels to use.
    """

    def __init__(self, caller: AdaptiveCRF, profile: Profile, labelled: Profile) -> None:
        assert labelled.copy_number is not None
        self.labelled, self.builder = labelled, caller.create_feature_builder(profile)
        lowest, highest = self.builder.copy_numbers[0], self.builder.copy_numbers[-1]
        self.label_mask = labelled.label_mask
        states = labelled.copy_number.clip(lowest, highest) - lowest
        self.label_states = np.where(self.label_mask, states, np.int8(UNCONSTRAINED))
        label_counts = np.add.reduceat(self.label_mask, profile.offsets[:-1], dtype=np.int64)
        self.label_offsets = compute_offsets(label_counts[label_counts > 0])

        calls = _call_untrained(caller, profile)
        assert calls.confidence is not None
        starts, states = calls.bounds[:-1], calls.copy_number.clip(lowest, highest) - lowest
        self.finder = RevisionFinder(self.builder, starts, states, calls.confidence)
        self.untrained_path = calls.expand_to_probes(states)
        self.chunks, is_unlabelled = [], np.ones(len(starts), bool)
        for offsets in self.builder.split_chromosomes():
            if self.label_mask[probes := slice(offsets[0], offsets[-1])].any():
                self.chunks.append((probes, self.builder.build_chunk(offsets)))
                is_unlabelled &= (starts < probes.start) | (starts >= probes.stop)
        self.unlabelled = Breakpoints(starts, starts, starts, states).select_segments(is_unlabelled)

    def iter_features(self) -> Iterator[Features]:
        """Yield the features of the probes near labels, constrained by the labels."""
        context_mask = select_label_context(self.labelled)
        for probes, chunk in self.chunks:
            features = chunk.build_dense_features()._replace(fixed_states=self.label_states[probes])
            yield features.select_probes(context_mask[probes])

    def find_revisions(self, weights: np.ndarray) -> Revisions:
        """Decode the chain under `weights`, and compare its path with the untrained calls."""
        builder, parts = self.builder, [self.unlabelled]
        radius = compute_search_radius(builder.state_means, builder.calibration.noise.sd)
        for probes, chunk in self.chunks:
            potentials = chunk.compute_potentials(weights)
            path = decode_path(potentials, builder.state_means, builder.state_sds)
            parts.append(
                localise_breakpoints(potentials, path, radius).shift_positions(probes.start)
            )
        chain = Breakpoints._make(map(np.concatenate, zip(*parts, strict=True)))
        return self.finder.find_revisions(chain.select_segments(chain.position.argsort()))

    def score_model(self, model: AdaptiveCRF) -> Score:
        """Score the calls of `model`, which was trained from this sample's caller."""
        path = self.untrained_path
        if model.revision_weights:
            revisions = self.find_revisions(model.get_weights())
            states = revisions.select_states(np.array(model.revision_weights))
            path = states.repeat(np.diff(revisions.bounds))
        mask = self.label_mask
        return score_path(self.label_states[mask], path[mask], self.label_offsets)


class _CheckedLabels(NamedTuple):
    """What one sample's copy-number labels contribute to training."""

    sample: _LabelledSample | None  # None if every label was rejected
    levels: tuple[SampleLevels, ...]
    rejected: list[RejectedLabel]
    has_disagreement: bool  # whether any label that remains differs from the untrained calls


def fit_model_path[Model: AdaptiveCRF](
    caller: Model,
    profiles: Sequence[Profile],
    sigma2_values: Sequence[float],
    sample_settings: Mapping[str, Mapping[str, Any]],
) -> Iterator[Model]:
    """Train on both kinds of label. A kind with which the untrained calls agree changes nothing.

    Args:
        caller: The settings. Anything that it has learned is discarded.
        profiles: Training samples, of which at least one has labels.
        sigma2_values: Prior variances, in an increasing geometric series.
        sample_settings: By sample name, settings such as `purity` that apply to it alone.

    Yields:
        A model for each of `sigma2_values`.
    """
    if not any(profile.has_labels for profile in profiles):
        raise InputError(NO_LABELS_MESSAGE)
    untrained = structs.replace(caller.discard_weights(), level_priors=(), sample_levels=())
    checked, sample_breakpoints = [], []
    for profile in filter(lambda profile: profile.has_labels, profiles):
        sample_caller = untrained.with_settings(**sample_settings.get(profile.name, {}))
        (normalised,) = sample_caller.normalise_profiles([profile.attach_cache()])
        if normalised.label_mask.any():
            checked.append(_check_labels(sample_caller, normalised))
        if normalised.breakpoint_labels:
            sample_breakpoints.append(_get_labelled_breakpoints(sample_caller, normalised))
    model = structs.replace(
        untrained,
        sample_levels=tuple(levels for labels in checked for levels in labels.levels),
        rejected_labels=tuple(label for labels in checked for label in labels.rejected),
    )

    chain_path: Iterator[tuple[np.ndarray, np.ndarray]] = repeat((model.get_weights(), np.zeros(0)))
    if any(labels.has_disagreement for labels in checked):
        samples = [labels.sample for labels in checked if labels.sample]
        chain_path = _iter_chain_weights(model, samples, sigma2_values)
    scale_path: Iterator[np.ndarray] = repeat(np.zeros(0))
    if any((part.row_counts > part.max_count).any() for part in sample_breakpoints):
        columns = map(np.concatenate, zip(*sample_breakpoints, strict=True))
        scale_path = iter_scale_weights(LabelledBreakpoints._make(columns), sigma2_values)
    for sigma2, (weights, revision_weights), scale_weights in zip(
        sigma2_values, chain_path, scale_path, strict=False
    ):
        yield structs.replace(
            model,
            sigma2=float(sigma2),
            weights=tuple(weights.tolist()),
            revision_weights=tuple(revision_weights.tolist()),
            scale_weights=tuple(scale_weights.tolist()),
        )


def score_model_path[Model: AdaptiveCRF](
    models: Iterator[Model], profiles: Sequence[Profile]
) -> Iterator[tuple[Model, tuple[Score, ...]]]:
    """Yield each of `models`, from `fit_model_path`, with its score on each labelled profile."""
    scorers = None
    for model in models:
        # The untrained calls depend on the samples' levels, but not on σ².
        scorers = scorers or [
            _create_scorer(model.discard_weights(), profile)
            for profile in profiles
            if profile.has_labels
        ]
        yield model, tuple(score_model(model) for score_model in scorers)


def _create_scorer(caller: AdaptiveCRF, profile: Profile) -> Callable[[AdaptiveCRF], Score]:
    """Return a function that scores a model, trained from `caller`, on `profile`."""
    (profile,) = caller.normalise_profiles([profile.attach_cache()])
    if not profile.breakpoint_labels:
        return _LabelledSample(caller, profile, profile).score_model
    if profile.label_mask.any():
        return lambda model: score_calls([model.call_relative(profile)], state_count=model.states)
    breakpoints = _get_labelled_breakpoints(caller, profile)
    return lambda model: Score(
        label_count=len(profile.breakpoint_labels),
        label_error_count=breakpoints.count_errors(
            np.array(model.scale_weights or [0.0] * SCALE_FEATURE_COUNT)
        ),
    )


def _iter_chain_weights(
    caller: AdaptiveCRF, samples: Sequence[_LabelledSample], sigma2_values: Sequence[float]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the weights of the chain and those of its revisions, for each σ²."""
    features = (features for sample in samples for features in sample.iter_features())
    loss = NegativeLogLikelihood(features, caller.build_weight_index(), len(caller.get_weights()))
    labels = [sample.label_states for sample in samples]
    solutions = caller.optimise_weights(loss, sigma2_values)
    for sigma2, weights in zip(sigma2_values, solutions, strict=True):
        revisions = [sample.find_revisions(weights) for sample in samples]
        yield weights, fit_revision_weights(revisions, labels, sigma2)


def _check_labels(caller: AdaptiveCRF, profile: Profile) -> _CheckedLabels:
    """Learn the sample's own levels, reject inconsistent labels, and label the flanks."""
    assert profile.copy_number is not None
    path, builder = _call_untrained(caller, profile).path, caller.create_feature_builder(profile)

    def learn_levels(labels: np.ndarray) -> AdaptiveCRF:
        priors = estimate_level_priors(builder, labels, path)
        levels = (SampleLevels(profile.identity, priors),) if priors else ()
        return structs.replace(caller, sample_levels=levels)

    recalibrated = learn_levels(profile.copy_number).create_feature_builder(profile)
    rejected_mask = find_inconsistent_labels(recalibrated, MAX_LABEL_Z, path)
    rejected = list_rejected_labels(profile, rejected_mask)
    labels = np.where(rejected_mask, np.int8(UNLABELLED), profile.copy_number)
    if (labels < 0).all():
        return _CheckedLabels(None, (), rejected, has_disagreement=False)
    caller = learn_levels(labels)  # again, since a rejected label must not set a level
    labelled = replace(profile, copy_number=labels)
    if find_unlabelled_flanks(labelled).any():
        labelled = add_flank_pseudolabels(labelled, caller.call_with_labels(profile, labels))
    sample = _LabelledSample(caller, profile, labelled)
    is_different = (sample.untrained_path != sample.label_states)[labels >= 0]
    return _CheckedLabels(sample, caller.sample_levels, rejected, bool(is_different.any()))


def _call_untrained(caller: AdaptiveCRF, profile: Profile) -> Calls:
    """Call a normalised `profile`, or reuse the calls in its cache, which every fold shares."""
    assert profile.cache is not None
    levels = caller.get_level_priors(profile)
    key = structs.replace(caller, sigma2=1.0, level_priors=levels, sample_levels=())
    if key not in profile.cache:
        profile.cache[key] = replace(caller.call_relative(profile), posterior=None)
    return profile.cache[key]


def _get_labelled_breakpoints(caller: AdaptiveCRF, profile: Profile) -> LabelledBreakpoints:
    """Return those of the untrained calls, which are cached beside them."""
    assert profile.cache is not None
    calls = _call_untrained(caller, profile)
    if calls not in profile.cache:
        profile.cache[calls] = collect_labelled_breakpoints(calls)
    return profile.cache[calls]
