"""The default method: a linear-chain CRF on features calibrated to each sample."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from crfcnv_core.adaptive.allelic_chain import AllelicChain
from crfcnv_core.adaptive.allelic_explanation import explain_allelic_state
from crfcnv_core.adaptive.allelic_output import add_allelic_calls, describe_unused_alleles
from crfcnv_core.adaptive.allelic_segments import decode_allelic_segments
from crfcnv_core.adaptive.decoding import (
    Breakpoints,
    compute_search_radius,
    decode_path,
    localise_breakpoints,
)
from crfcnv_core.adaptive.event_scale import merge_small_events
from crfcnv_core.adaptive.features import FeatureBuilder
from crfcnv_core.adaptive.fitting import fit_model_path, score_model_path
from crfcnv_core.adaptive.output import build_calls
from crfcnv_core.adaptive.revisions import REVISION_FEATURE_COUNT, revise_segments
from crfcnv_core.adaptive.scale_features import SCALE_FEATURE_COUNT
from crfcnv_core.adaptive.segments import Segments, decode_segments, propose_blocks
from crfcnv_core.adaptive.supervision import LEVEL_PRIOR_COPY_NUMBERS, RejectedLabel, SampleLevels
from crfcnv_core.adaptive.weights import (
    FEATURE_GROUPS,
    GAUSSIAN_EMISSION,
    LOWER_BOUNDS,
    build_weight_index,
    load_shipped_weights,
)
from crfcnv_core.calibration.allelic_calibration import (
    PROVISIONAL_CONSTRAINTS,
    AllelicCalibration,
    calibrate_alleles,
    has_allele_signal,
)
from crfcnv_core.calibration.calibrate import Calibration, calibrate_profile
from crfcnv_core.calibration.state_means import CalibrationConstraints, LevelPrior
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import Explanation, LinearCRF
from crfcnv_core.crf.linear import Features, WeightIndex
from crfcnv_core.crf.optimise import Prior
from crfcnv_core.evaluation.metrics import Score
from crfcnv_core.inference.chain import compute_posterior
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.preprocessing.probe_effects import remove_probe_effects
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL, STATE_RANGES, merge_states

MAX_LISTED_LABELS = 20  # in the note on rejected labels; the model file lists them all
# Log-potential of a state that a label excludes: effectively minus infinity, but finite.
EXCLUDED_STATE_POTENTIAL = -1e4
# The fields that hold learned weights, and their lengths.
WEIGHT_COUNTS = {
    "weights": len(FEATURE_GROUPS),
    "revision_weights": REVISION_FEATURE_COUNT,
    "scale_weights": SCALE_FEATURE_COUNT,
}

Centre = Annotated[
    Annotated[float, Meta(ge=-20, le=20)] | None,
    Meta(title="Centre", description="The log2 ratio of two copies. Estimated unless given."),
]
Purity = Annotated[
    Annotated[float, Meta(ge=0.02, le=1)] | None,
    Meta(
        title="Purity",
        description="The fraction of cells with the changes. Estimated unless given.",
    ),
]
Ploidy = Annotated[
    Annotated[float, Meta(ge=1.1, le=6.5)] | None,
    Meta(
        title="Ploidy",
        description="The tumour's mean copy number. Estimated from allele fractions unless given.",
    ),
]
Cohort = Annotated[
    bool,
    Meta(title="Cohort", description="Remove the probe effects that the samples have in common."),
]


class AdaptiveCRF(LinearCRF, frozen=True, kw_only=True):
    """The adaptive CRF. Untrained, it uses the shipped weights, which are also its prior mean.

    Attributes:
        centre: Log2 ratio of two copies, or None to estimate it for each sample.
        purity: Fraction of cells with the changes, or None to estimate it for each sample.
        ploidy: Their mean copy number, or None to estimate it. Only allele fractions use it.
        cohort: Whether `pool` removes shared probe effects.
        revision_weights: Decide where the trained chain overrules the untrained calls.
        scale_weights: Decide which breakpoints are reported; learned from breakpoint labels.
        sample_levels: The levels that labels show, each for its own sample alone.
        rejected_labels: Labelled regions that training excluded as inconsistent.
        level_priors: In a version-1 model, priors on the state means of every sample.
        rejected_label_count: In a version-1 model, the number of excluded regions.
    """

    name: ClassVar[str] = "crf"
    uses_breakpoint_labels: ClassVar[bool] = True
    tie_break_u: ClassVar[int] = 1
    hessian_interval: ClassVar[int] = 16  # the weights change little along the path

    centre: Centre = None
    purity: Purity = None
    ploidy: Ploidy = None
    cohort: Cohort = False
    revision_weights: tuple[float, ...] = ()
    scale_weights: tuple[float, ...] = ()
    sample_levels: tuple[SampleLevels, ...] = ()
    rejected_labels: tuple[RejectedLabel, ...] = ()
    level_priors: tuple[LevelPrior, ...] = ()
    rejected_label_count: int = 0

    def __post_init__(self) -> None:
        for name, count in WEIGHT_COUNTS.items():
            if len(weights := getattr(self, name)) not in {0, count}:
                raise ValueError(f"{name} has {len(weights)} values; there must be {count}")
        for prior in itertools.chain(
            self.level_priors, *(levels.priors for levels in self.sample_levels)
        ):
            if not (prior.copy_number in LEVEL_PRIOR_COPY_NUMBERS and prior.sd > 0):
                raise ValueError(
                    f"level_priors has {prior}; copy_number must be one of "
                    f"{LEVEL_PRIOR_COPY_NUMBERS} and sd must be positive"
                )

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning that names any labels that training excluded."""
        if not (count := len(self.rejected_labels) + self.rejected_label_count):
            return ()
        loci = [label.format_locus() for label in self.rejected_labels[:MAX_LISTED_LABELS]]
        if len(self.rejected_labels) > len(loci):
            loci.append("and others that the model file lists")
        return (
            f"Training left out {count} of the labelled regions, whose log2 ratios clearly "
            f"indicate another copy number{': ' if loci else ''}{'; '.join(loci)}.",
        )

    @property
    def requires_cohort(self) -> bool:
        """Whether `pool` needs all samples at once."""
        return self.cohort

    def pool(self, profiles: Sequence[Profile]) -> list[Profile]:
        """Return `profiles`, without their shared probe effects if `cohort` is set."""
        if not self.cohort:
            return list(profiles)
        call_samples = partial(map_parallel, self.call, should_run_inline=self.should_run_inline)
        return remove_probe_effects(profiles, call_samples)

    def get_copy_numbers(self) -> tuple[int, ...]:
        """Return the copy number of each state, in increasing order."""
        lowest, highest = STATE_RANGES[self.states]
        return tuple(range(lowest, highest + 1))

    def build_weight_index(self) -> WeightIndex:
        """Return the index of the weight that multiplies each feature."""
        return build_weight_index(self.get_copy_numbers())

    def get_feature_groups(self) -> list[str]:
        """Return the display name of each weight's feature group."""
        return FEATURE_GROUPS

    def build_prior(self) -> Prior:
        """Return a prior centred on the shipped weights."""
        return Prior(np.array(load_shipped_weights()), LOWER_BOUNDS)

    def get_weights(self) -> np.ndarray:
        """Return the trained weights, or else the shipped ones."""
        return np.array(self.weights or load_shipped_weights())

    def get_level_priors(self, profile: Profile) -> tuple[LevelPrior, ...]:
        """Return the priors on the state means of a normalised `profile`."""
        if not self.sample_levels:
            return self.level_priors
        return dict(self.sample_levels).get(profile.identity, ())

    def create_feature_builder(self, profile: Profile) -> FeatureBuilder:
        """Calibrate a non-empty, normalised `profile`, or reuse the calibration in its cache."""
        if has_allele_signal(profile):
            calibration = self.calibrate_alleles(profile).absolute
        else:
            priors = self.get_level_priors(profile)
            constraints = CalibrationConstraints(self.centre, self.purity, priors)
            calibration = _get_calibration(profile, constraints)
        return FeatureBuilder(profile, calibration, self.u, self.get_copy_numbers())

    def calibrate_alleles(self, profile: Profile) -> AllelicCalibration:
        """Calibrate both signals of a normalised `profile` for which `has_allele_signal` holds."""
        constraints = CalibrationConstraints(self.centre, self.purity, ploidy=self.ploidy)
        calibration = _get_calibration(profile, PROVISIONAL_CONSTRAINTS)
        return calibrate_alleles(profile, calibration, constraints)

    def iter_features(self, profile: Profile, training: bool = False) -> Iterator[Features]:
        """Yield dense features in chunks of whole chromosomes. `training` has no effect."""
        builder = self.create_feature_builder(profile)
        for chunk_offsets in builder.split_chromosomes():
            yield builder.build_chunk(chunk_offsets).build_dense_features()

    def discard_weights(self) -> Self:
        """Return the model without anything that training learned, apart from the levels."""
        return replace(
            self, **dict.fromkeys(WEIGHT_COUNTS, ()), rejected_labels=(), rejected_label_count=0
        )

    def fit_path(
        self,
        profiles: Sequence[Profile],
        sigma2_values: Sequence[float],
        sample_settings: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> Iterator[Self]:
        """Train along a regularisation path: see `fit_model_path`."""
        return fit_model_path(self, profiles, sigma2_values, sample_settings or {})

    def validate_path(
        self,
        training_profiles: Sequence[Profile],
        validation_profiles: Sequence[Profile],
        sigma2_values: Sequence[float],
    ) -> Iterator[tuple[Self, tuple[Score, ...]]]:
        """Train along a regularisation path, and score each model's final calls."""
        models = self.fit_path(training_profiles, sigma2_values)
        return score_model_path(models, validation_profiles)

    def get_centre(self) -> float | None:
        """Return the `centre` setting."""
        return self.centre

    def call_relative(self, profile: Profile) -> Calls:
        """Return the calls on a normalised `profile`, without reading its labels."""
        return self.call_with_labels(profile, None)

    def call_relative_constrained(self, profile: Profile) -> Calls:
        """Return the best calls that agree with the labels of a normalised `profile`."""
        return self.call_with_labels(profile, profile.copy_number)

    def explain_calls(self, calls: Calls, start: int, stop: int) -> Explanation:
        """Add the segment model's log odds, which decide the call, to those of the chain.

        Where a call has a minor copy number, its log odds are split by signal instead.
        """
        segment = np.bincount(calls.expand_to_probes(np.arange(len(calls)))[start:stop]).argmax()
        minor = np.nan if calls.minor_copy_number is None else calls.minor_copy_number[segment]
        if minor >= 0 and calls.normal_copy_number[segment] == NEUTRAL:
            allelic = self.calibrate_alleles(self.normalise_profiles([calls.profile])[0])
            total = int(calls.copy_number[segment])
            return explain_allelic_state(allelic, start, stop, total, int(minor))
        explanation = super().explain_calls(calls, start, stop)
        assert calls.confidence is not None
        confidence = calls.expand_to_probes(calls.confidence)[start:stop]
        probability = confidence[calls.path[start:stop] == explanation.copy_number].mean()
        probability = float(np.clip(probability, 1e-6, 1 - 1e-6))
        log_odds = {"Segment as a whole": float(np.log(probability / (1 - probability)))}
        return explanation._replace(contributions=explanation.contributions | log_odds)

    def call_with_labels(self, profile: Profile, labels: np.ndarray | None) -> Calls:
        """Call a normalised `profile`, constrained by any (probes,) `labels` instead of its own."""
        if not len(profile):
            states = self.get_copy_numbers()
            path, posterior = np.zeros(0, np.int8), np.zeros((0, len(states)), np.float32)
            return Calls.from_path(profile, self.name, path, states=states, posterior=posterior)
        if labels is not None:
            labels = merge_states(labels, self.states)
        call = self._call_both_signals if has_allele_signal(profile) else self._call_log_ratios
        calls = call(profile, labels)
        if self.scale_weights:
            fixed_mask = None if labels is None else labels >= 0
            calls = merge_small_events(calls, np.array(self.scale_weights), fixed_mask)
        return dataclasses.replace(calls, notes=calls.notes + self.notes)

    def _call_log_ratios(self, profile: Profile, labels: np.ndarray | None) -> Calls:
        builder = self.create_feature_builder(profile)
        calibration, copy_numbers = builder.calibration, builder.copy_numbers
        proposer = self.discard_weights() if self.revision_weights else self
        # The path sets the sample's rates, through which a label would move other chromosomes.
        proposals, posterior = _decode_profile(builder, proposer.get_weights(), None)
        blocks = propose_blocks(profile, calibration, proposals, copy_numbers, self.u, labels)
        segments = decode_segments(blocks, calibration, copy_numbers, labels)
        if self.revision_weights:
            proposals, posterior = _decode_profile(builder, self.get_weights(), labels)
            weights = np.array(self.revision_weights)
            segments = revise_segments(builder, segments, proposals, posterior, weights)
        _reconcile_posterior(posterior, proposals, segments)
        calls = build_calls(self.name, builder, segments, posterior)
        notes = calls.notes + describe_unused_alleles(profile, self.ploidy)
        return dataclasses.replace(calls, notes=notes)

    def _call_both_signals(self, profile: Profile, labels: np.ndarray | None) -> Calls:
        """Run the same stages with the allele fractions as a second term of each likelihood."""
        allelic, copy_numbers = self.calibrate_alleles(profile), self.get_copy_numbers()
        builder = FeatureBuilder(profile, allelic.absolute, self.u, copy_numbers)
        chain = AllelicChain(allelic, copy_numbers)
        proposals, posterior = _decode_profile(builder, self.get_weights(), labels, chain)
        blocks = propose_blocks(profile, allelic.modal, proposals, copy_numbers, self.u, labels)
        segments = decode_allelic_segments(blocks, allelic, copy_numbers, labels)
        _reconcile_posterior(posterior, proposals, segments.totals)
        calls = build_calls(self.name, builder, segments.totals, posterior)
        return add_allelic_calls(calls, segments, allelic)


def _get_calibration(profile: Profile, constraints: CalibrationConstraints) -> Calibration:
    """Calibrate the log2 ratios of `profile`, or reuse the calibration in its cache."""
    cache = {} if profile.cache is None else profile.cache
    # Training calibrates both without and with level priors, so the latest of each is cached.
    cache_key = bool(constraints.level_priors)
    cached_constraints, calibration = cache.get(cache_key, (None, None))
    if cached_constraints != constraints:
        calibration = calibrate_profile(profile, constraints)
        cache[cache_key] = constraints, calibration
    return calibration


def _reconcile_posterior(posterior: np.ndarray, proposals: Breakpoints, segments: Segments) -> None:
    """Replace the chain's marginals, in place, wherever the segment model overruled its path."""
    starts = np.union1d(proposals.position, segments.breakpoints.position)
    proposed = proposals.position.searchsorted(starts, "right") - 1
    final = segments.breakpoints.position.searchsorted(starts, "right") - 1
    stops = np.append(starts[1:], len(posterior))
    for run in np.flatnonzero(proposals.state[proposed] != segments.breakpoints.state[final]):
        posterior[starts[run] : stops[run]] = segments.probabilities[final[run]]


def _decode_profile(
    builder: FeatureBuilder,
    weights: np.ndarray,
    labels: np.ndarray | None,
    allelic_chain: AllelicChain | None = None,
) -> tuple[Breakpoints, np.ndarray]:
    """Decode the chunks in parallel; return the segments and the (probes, states) marginals."""
    posterior = np.empty((len(builder.profile), len(builder.copy_numbers)), np.float32)
    search_radius = compute_search_radius(builder.state_means, builder.calibration.noise.sd)

    def decode_chunk(chunk_offsets: np.ndarray) -> Breakpoints:
        probes = slice(chunk_offsets[0], chunk_offsets[-1])
        chunk = builder.build_chunk(chunk_offsets, with_gaussian=bool(weights[GAUSSIAN_EMISSION]))
        potentials = chunk.compute_potentials(weights)
        if labels is not None:
            chunk_labels = labels[probes, None]
            is_excluded = (chunk_labels >= 0) & (chunk_labels != builder.copy_numbers)
            potentials.unary[is_excluded] = EXCLUDED_STATE_POTENTIAL
        state_means, state_sds = builder.state_means, builder.state_sds
        if allelic_chain is None:
            posterior[probes] = compute_posterior(potentials).marginals
        else:
            potentials = allelic_chain.add_allele_term(potentials, probes)
            posterior[probes] = allelic_chain.sum_marginals(compute_posterior(potentials).marginals)
            base_state = allelic_chain.base_state
            state_means, state_sds = state_means[base_state], state_sds[base_state]
        path = decode_path(potentials, state_means, state_sds)
        return localise_breakpoints(potentials, path, search_radius).shift_positions(probes.start)

    chunks = map_parallel(decode_chunk, builder.split_chromosomes())
    breakpoints = Breakpoints._make(map(np.concatenate, zip(*chunks, strict=True)))
    if allelic_chain is not None:
        breakpoints = allelic_chain.convert_breakpoints(breakpoints, builder.profile.offsets)
    return breakpoints, posterior
