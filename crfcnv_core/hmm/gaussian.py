"""The textbook HMM for log2 ratios: one Gaussian for each copy number, fitted to each sample."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np
from msgspec import structs

from crfcnv_core.caller import select_labelled_probes
from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, score_calls
from crfcnv_core.hmm.model import Model, Prior, build_transition_matrix, iter_baum_welch
from crfcnv_core.hmm.output import DecodingSetting, build_calls
from crfcnv_core.hmm.supervised import (
    LearnedParameters,
    estimate_parameters,
    estimate_positive_noise_sd,
)
from crfcnv_core.inference import chain
from crfcnv_core.preprocessing.dropouts import impute_dropouts
from crfcnv_core.preprocessing.germline import GermlineCaller, compute_chromosome_weights
from crfcnv_core.profile import Profile
from crfcnv_core.states import (
    NEUTRAL,
    STATE_RANGES,
    StateCount,
    compute_expected_log2,
    merge_states,
)

# All of these constants were set by hand.
# Purities of the candidate initial models; earlier ones win ties.
INITIAL_PURITIES = (0.8, 0.65, 0.95, 0.5, 0.4, 0.3)
# Floor of an initial mean, in log2: background signal keeps a homozygous deletion near this.
MIN_STATE_MEAN = -2.0
# An initial model's state frequency falls by this factor for each copy away from neutral.
STATE_FREQUENCY_DECAY = 0.3
# Probability per probe that an initial model redraws the state.
INITIAL_REDRAW_PROBABILITY = 0.002
# SD of the outlier component in noise SDs; it is also at least 1 in log2.
OUTLIER_SD_RATIO = 5
# Candidates are compared on at most this many evenly spaced probes, to bound the time.
SELECTION_PROBES = 20_000
# Outlier probability while candidates are compared.
SELECTION_OUTLIER_PROBABILITY = 0.01
# Extra SD while they are compared, relative to each mean: the true purity lies between theirs.
SELECTION_RELATIVE_SD = 0.15
# Log-likelihood penalty per probe two or more copies from neutral. A lone loss fits one copy at
# high purity as well as zero copies at low purity, and the first is preferred.
MULTI_COPY_PENALTY = 0.5
# Dropouts are imputed above this fraction of bins. Fewer may be deletions, and add little noise.
DROPOUT_FRACTION_THRESHOLD = 0.003
# Pseudo-count of probes for each mean, which keeps an unused state finite.
MEAN_PRIOR_STRENGTH = 10.0
# Pseudo-count of probes for each variance.
SD_PRIOR_STRENGTH = 20.0
# Pseudo-count of steps for each row of transitions.
TRANSITION_PRIOR_STRENGTH = 1000.0
# Values of the learned stiffness that training compares.
STIFFNESS_GRID = (0, 2, 4, 7, 11)
# That comparison uses the first training samples that total this many probes, to bound the time.
STIFFNESS_SEARCH_PROBES = 20_000


class GaussianHMM(GermlineCaller, frozen=True, kw_only=True):
    """Baum-Welch on each sample, under priors that are generic or estimated from labels."""

    name: ClassVar[str] = "hmm"

    states: StateCount = 4
    decoding: DecodingSetting = "viterbi"
    iterations: Annotated[
        int,
        msgspec.Meta(
            ge=0,
            le=100,
            title="Baum-Welch steps",
            description="The maximum on each sample. 0 keeps the initial model.",
        ),
    ] = 20
    stiffness: Annotated[
        int,
        msgspec.Meta(
            ge=0,
            le=12,
            title="Stiffness",
            description="Each unit divides the prior probability of a change of state by ten.",
        ),
    ] = 0
    learned: LearnedParameters | None = None  # set by `fit`

    @property
    def copy_numbers(self) -> tuple[int, ...]:
        """The copy number of each state."""
        return self.learned.copy_numbers if self.learned else self._requested_copy_numbers

    @property
    def _requested_copy_numbers(self) -> tuple[int, ...]:
        lowest, highest = STATE_RANGES[self.states]
        return tuple(range(lowest, highest + 1))

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning about any state that the training labels lack."""
        absent = sorted(set(self._requested_copy_numbers) - set(self.copy_numbers))
        if not absent:
            return ()
        names = " or ".join(map(str, absent))
        return (f"The labels have no copy number {names}, so it is never called.",)

    def fit(self, profiles: Sequence[Profile]) -> Self:
        """Estimate the priors from labels, then select the stiffness by training accuracy.

        Args:
            profiles: Samples, of which at least one has labels.

        Returns:
            A copy with `learned` set.
        """
        imputed = [
            _impute_frequent_dropouts(profile) for profile in self.normalise_profiles(profiles)
        ]
        labelled = [
            replace(profile, copy_number=merge_states(np.asarray(profile.copy_number), self.states))
            for profile in select_labelled_probes(imputed)
        ]
        learned = estimate_parameters(labelled)
        cumulative_probes = np.cumsum([len(profile) for profile in labelled])
        search_count = np.searchsorted(cumulative_probes, STIFFNESS_SEARCH_PROBES) + 1

        def compute_objective(candidate: GaussianHMM) -> float:
            caller = structs.replace(candidate, stiffness=0)
            score = score_calls(map(caller.call_relative, labelled[:search_count]))
            return score.compute_f_score(DEFAULT_TOLERANCE) - score.mae

        candidates = (
            structs.replace(self, learned=structs.replace(learned, stiffness=stiffness))
            for stiffness in STIFFNESS_GRID
        )
        return max(candidates, key=compute_objective)

    def call_relative(self, profile: Profile) -> Calls:
        """Fit the HMM to `profile` and return its decoded segments."""
        imputed = _impute_frequent_dropouts(profile)
        model = self.model(imputed)
        unary, _ = model.compute_emissions(model.clip_values(imputed.log2))
        # The variances are those of the autosomes, and X and Y may be noisier.
        if (weights := compute_chromosome_weights(profile)).min(initial=1) < 1:
            unary *= profile.expand_to_probes(weights)[:, None]
        potentials = model.build_potentials(unary, imputed.offsets)
        return build_calls(profile, self.name, potentials, self.copy_numbers, self.decoding)

    def model(self, profile: Profile) -> Model:
        """Return the result of Baum-Welch on the autosomes of `profile`, or on all if none."""
        autosome_mask = profile.autosome_mask
        if autosome_mask.any():
            profile = profile.select_probes(autosome_mask)
        prior = self._build_prior(profile.log2)
        initial = self._add_outlier_component(prior.model)
        values = initial.clip_values(profile.log2)
        iterates = iter_baum_welch(initial, prior, values, profile.offsets)
        *_, (model, _) = islice(iterates, self.iterations + 1)
        return model

    def _add_outlier_component(self, model: Model) -> Model:
        """Hook for subclasses; the plain HMM has no outliers."""
        return model

    def _build_prior(self, values: np.ndarray) -> Prior:
        """Centre the priors on the initial model, with the stiffness applied."""
        model = self._select_initial_model(values)
        learned_stiffness = self.learned.stiffness if self.learned else 0
        penalty = 10.0 ** (self.stiffness + learned_stiffness)
        transition = model.transition / penalty + (1 - 1 / penalty) * np.eye(len(model.means))
        return Prior(
            replace(model, transition=transition),
            MEAN_PRIOR_STRENGTH,
            SD_PRIOR_STRENGTH,
            TRANSITION_PRIOR_STRENGTH * penalty,
        )

    def _select_initial_model(self, values: np.ndarray) -> Model:
        """Return the most likely candidate, since Baum-Welch finds only a local optimum."""
        noise_sd = estimate_positive_noise_sd(values)
        subsample = values[:: len(values) // SELECTION_PROBES + 1]
        median = float(np.median(subsample)) if len(subsample) else 0.0
        outlier_distribution = (median, max(1, OUTLIER_SD_RATIO * noise_sd))
        if self.learned:
            models = self.learned.build_models(noise_sd)
        else:
            models = self._build_default_models(noise_sd)
        candidates = [
            replace(model, means=centre + model.means, outlier_distribution=outlier_distribution)
            for centre in (0, median)
            for model in models
        ]
        return max(candidates, key=lambda candidate: self._score_candidate(candidate, subsample))

    def _score_candidate(self, model: Model, values: np.ndarray) -> int:
        """Return the penalised log-likelihood, rounded so that near-ties go to the earlier one."""
        median, _ = model.outlier_distribution
        sds = np.hypot(model.sds, SELECTION_RELATIVE_SD * (model.means - median))
        widened = replace(model, sds=sds, outlier_probability=SELECTION_OUTLIER_PROBABILITY)
        unary, _ = widened.compute_emissions(values)
        if not self.learned:
            is_multi_copy = np.abs(np.array(self.copy_numbers) - NEUTRAL) > 1
            unary -= np.where(is_multi_copy, MULTI_COPY_PENALTY, 0.0)
        offsets = np.unique([0, len(values)])  # one chain, or none if there are no values
        return round(chain.compute_posterior(model.build_potentials(unary, offsets)).log_z)

    def _build_default_models(self, noise_sd: float) -> list[Model]:
        """Return a model for each of INITIAL_PURITIES."""
        copy_numbers = np.array(self.copy_numbers)
        variant_frequencies = STATE_FREQUENCY_DECAY ** np.abs(copy_numbers - NEUTRAL) / 3
        frequencies = np.where(copy_numbers == NEUTRAL, 1.0, variant_frequencies)
        frequencies /= frequencies.sum()
        sds = np.full(len(copy_numbers), noise_sd)
        transition = build_transition_matrix(frequencies, INITIAL_REDRAW_PROBABILITY)
        purity_means = [
            compute_expected_log2(copy_numbers, purity).clip(MIN_STATE_MEAN)
            for purity in INITIAL_PURITIES
        ]
        return [Model(means, sds, frequencies, transition) for means in purity_means]


def _impute_frequent_dropouts(profile: Profile) -> Profile:
    log2, dropout_indices = impute_dropouts(profile)
    if len(dropout_indices) > DROPOUT_FRACTION_THRESHOLD * len(profile):
        return replace(profile, log2=log2)
    return profile
