"""The read-depth HMM: depth proportional to copy number, and segments of exponential length."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np

from crfcnv_core.caller import select_labelled_probes
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.hmm.depth_emissions import (
    COPY_NUMBERS,
    DOSAGE,
    Coverage,
    compute_natural_parameters,
    compute_sufficient_statistics,
    create_coverage,
    estimate_coverage,
    get_depth,
)
from crfcnv_core.hmm.model import build_transition_matrix
from crfcnv_core.hmm.output import DecodingSetting, build_calls, compute_segment_means
from crfcnv_core.hmm.site_multipliers import MIN_SAMPLE_COUNT, SiteModel, add_uncorrected_note
from crfcnv_core.inference import chain
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.preprocessing.germline import GermlineCaller
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile
from crfcnv_core.states import merge_states

MEGABASE = 1e6
# Valid range of the `switches` setting, per Mb.
MIN_SWITCH_RATE = 0.01
MAX_SWITCH_RATE = 100

# The remaining constants were set by hand.
# While the coverage is fitted, depth is clipped at this multiple of the diploid mean, which is
# half a copy above the highest state. An amplification would otherwise rescale the whole sample.
MAX_RELATIVE_DEPTH = 2.75
# Limit on the iterations of Viterbi training, and on those of the site multipliers.
MAX_ITERATIONS = 20
# The multipliers have converged when no more than this fraction of calls changes. It is not 0,
# because some call always changes in a large cohort.
CONVERGENCE_FRACTION = 1e-4
# Pseudo-count of bins that `fit` gives to the current `prior`.
STATE_PRIOR_STRENGTH = 10

Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]
StateProbabilities = tuple[
    Probability, Probability, Probability, Probability, Probability, Probability
]


class DepthHMM(GermlineCaller, frozen=True, kw_only=True):
    """A continuous-time HMM of germline copy numbers 0 to 5, from binned read depth."""

    name: ClassVar[str] = "depth-hmm"

    switches: Annotated[
        float,
        msgspec.Meta(
            ge=MIN_SWITCH_RATE,
            le=MAX_SWITCH_RATE,
            title="Switches per Mb",
            description="Rate at which the copy number is redrawn. Higher finds shorter variants.",
        ),
    ] = 1.0
    multipliers: Annotated[
        bool,
        msgspec.Meta(
            title="Site multipliers",
            description="Correct each bin for the depth bias that all the samples have there.",
        ),
    ] = True
    reestimate: Annotated[
        bool,
        msgspec.Meta(
            title="Re-estimate",
            description="Refit each sample's mean and variance to its calls until convergence.",
        ),
    ] = True
    diploid_kb: Annotated[
        int,
        msgspec.Meta(
            ge=0,
            le=10_000,
            title="Known diploid start (kb)",
            description="Take the initial mean and variance from this region. 0 assumes none.",
        ),
    ] = 0
    decoding: DecodingSetting = "viterbi"
    prior: StateProbabilities = (0.02, 0.02, 0.9, 0.02, 0.02, 0.02)  # updated by `fit`

    @property
    def requires_cohort(self) -> bool:
        """Whether `pool` fits site multipliers."""
        return self.multipliers

    @property
    def stationary_distribution(self) -> np.ndarray:
        """(states,) `prior`, normalised."""
        return np.array(self.prior) / sum(self.prior)

    def call_relative(self, profile: Profile) -> Calls:
        """Return the calls on `profile`, with each segment's posterior mean copy number."""
        corrected = _apply_log2_corrections(profile)
        if self.reestimate:
            coverage, _ = self._fit_coverage(corrected)
        else:
            coverage = self.estimate_initial_coverage(corrected)
        calls = build_calls(
            profile,
            self.name,
            self.build_potentials(corrected, coverage),
            tuple(COPY_NUMBERS.tolist()),
            self.decoding,
            mean_depth=coverage.mean,
            depth_variance=coverage.variance,
        )
        posterior_means = np.asarray(calls.posterior) @ COPY_NUMBERS
        return replace(calls, mean_copy_number=compute_segment_means(calls, posterior_means))

    def fit(self, profiles: Sequence[Profile]) -> Self:
        """Estimate `prior` and `switches` from labels, shrunk towards their current values.

        Args:
            profiles: Samples, of which at least one has labels.

        Returns:
            A copy with the estimates.
        """
        state_counts = STATE_PRIOR_STRENGTH * np.array(self.prior)
        breakpoint_count = 0
        length_mb = 0.0
        for profile in select_labelled_probes(self.normalise_profiles(profiles)):
            labels = merge_states(np.asarray(profile.copy_number), len(COPY_NUMBERS))
            distances = _compute_distances(profile)
            has_previous_bin = np.isfinite(distances)
            state_counts += np.bincount(labels, minlength=len(COPY_NUMBERS))
            breakpoint_count += int(np.count_nonzero(np.diff(labels)[has_previous_bin[1:]]))
            length_mb += distances[has_previous_bin].sum() / MEGABASE
        prior = state_counts / state_counts.sum()
        change_probability = 1 - prior @ prior  # that a switch draws a different state
        # The posterior mean of a Poisson rate, with an exponential prior of mean `switches`.
        switch_rate = (breakpoint_count + 1) / (length_mb * change_probability + 1 / self.switches)
        switch_rate = float(np.clip(switch_rate, MIN_SWITCH_RATE, MAX_SWITCH_RATE))
        return self.with_settings(prior=prior.tolist(), switches=switch_rate)

    def pool(self, profiles: Sequence[Profile]) -> list[Profile]:
        """Divide each bin's depth by its site multiplier, if `multipliers` is set.

        Args:
            profiles: The cohort, with read depth.

        Returns:
            The corrected profiles; with too few samples, uncorrected ones with a note.
        """
        if not self.multipliers:
            return list(profiles)
        profiles = [_apply_log2_corrections(profile) for profile in profiles]
        if len(profiles) < MIN_SAMPLE_COUNT:
            return add_uncorrected_note(profiles)
        mean_depths = [self.estimate_initial_coverage(profile).mean for profile in profiles]
        site_model = SiteModel(profiles, mean_depths)
        if not site_model.is_shared.any():
            return add_uncorrected_note(profiles)
        multipliers = site_model.estimate_initial_multipliers()
        if self.reestimate:
            multipliers = self._refine_multipliers(site_model, multipliers)
        return site_model.correct_profiles(multipliers)

    def estimate_initial_coverage(self, profile: Profile) -> Coverage:
        """Estimate the coverage without calls.

        Args:
            profile: A sample with read depth.

        Returns:
            The moments of the first `diploid_kb` kilobases or, if that setting is 0, the median
            and noise variance of the autosomal bins that have reads.
        """
        depth = get_depth(profile)
        if self.diploid_kb and len(profile):
            return self._estimate_diploid_coverage(profile)
        covered = depth[_select_calibration_bins(profile) & (depth > 0)]
        median = np.median(covered) if len(covered) else 1
        return create_coverage(median, estimate_noise_sd(covered) ** 2)

    def build_potentials(self, profile: Profile, coverage: Coverage) -> chain.LogPotentials:
        """Return the HMM's log-potentials on `profile`, given its `coverage`."""
        potentials = self._allocate_potentials(profile)
        self._fill_unary(potentials, compute_sufficient_statistics(profile), coverage)
        return potentials

    def _estimate_diploid_coverage(self, profile: Profile) -> Coverage:
        first_chromosome = slice(profile.offsets[1])
        region_end = profile.start[0] + 1000 * self.diploid_kb
        depth = get_depth(profile)[first_chromosome][profile.start[first_chromosome] < region_end]
        depth = depth[np.isfinite(depth)]
        if len(depth) < 2 or not depth.any():
            raise InputError(
                f"{profile.name}: the first {self.diploid_kb} kb contain too few bins with "
                "reads: raise diploid_kb, or set it to 0."
            )
        return create_coverage(depth.mean(), depth.var(ddof=1))

    def _refine_multipliers(self, site_model: SiteModel, multipliers: np.ndarray) -> np.ndarray:
        """Alternate between calling every sample and re-estimating the multipliers."""
        coverages: Sequence[Coverage | None] = [None] * len(site_model.profiles)
        previous_dosage = None
        for _ in range(MAX_ITERATIONS):
            fits = list(
                map_parallel(
                    lambda task: self._fit_coverage(*task),
                    zip(site_model.correct_profiles(multipliers), coverages, strict=True),
                    should_run_inline=lambda task: self.should_run_inline(task[0]),
                )
            )
            dosage = DOSAGE[np.concatenate([path for _, path in fits])]
            if (
                previous_dosage is not None
                and np.mean(dosage != previous_dosage) <= CONVERGENCE_FRACTION
            ):
                break
            previous_dosage = dosage
            coverages = [coverage for coverage, _ in fits]
            # The highest state includes all higher copy numbers, so its dosage is unknown.
            known_dosage = np.where(dosage < DOSAGE[-1], dosage, 0)
            mean_depths = [coverage.mean for coverage, _ in fits]
            multipliers = site_model.estimate_multipliers(mean_depths, known_dosage)
        return multipliers

    def _fit_coverage(
        self, profile: Profile, warm_start: Coverage | None = None
    ) -> tuple[Coverage, np.ndarray]:
        """Return the coverage and the (bins,) path at which Viterbi training converges."""
        initial = warm_start or self.estimate_initial_coverage(profile)
        depth = get_depth(profile).clip(max=MAX_RELATIVE_DEPTH * initial.mean)
        profile = replace(profile, depth=depth)
        statistics = compute_sufficient_statistics(profile)
        calibration_mask = _select_calibration_bins(profile)
        potentials = self._allocate_potentials(profile)

        def run_viterbi_training(coverage: Coverage) -> tuple[Coverage, np.ndarray]:
            path = np.empty(0, np.int8)
            for _ in range(MAX_ITERATIONS):
                self._fill_unary(potentials, statistics, coverage)
                previous_path, path = path, chain.decode_viterbi(potentials)
                if np.array_equal(path, previous_path):
                    break
                masked_path = np.where(calibration_mask, path, 0)
                coverage = estimate_coverage(statistics, masked_path) or coverage
            return coverage, path

        first_fit = run_viterbi_training(initial)
        calibration_depth = depth[calibration_mask]
        if warm_start or not calibration_depth.any():
            return first_fit
        # Starting from the median can mistake noise for variants, and starting from the moments
        # can mistake a long variant for noise. Try both, and keep the more likely.
        first_log_likelihood = chain.compute_posterior(potentials).log_z
        moments = create_coverage(calibration_depth.mean(), calibration_depth.var())
        second_fit = run_viterbi_training(moments)
        second_log_likelihood = chain.compute_posterior(potentials).log_z
        return second_fit if second_log_likelihood > first_log_likelihood else first_fit

    def _allocate_potentials(self, profile: Profile) -> chain.LogPotentials:
        """Return distance-dependent transitions, with the unary potentials uninitialised."""
        distances = _round_distances(_compute_distances(profile))
        unique_distances = np.unique(distances)
        transition_index = unique_distances.searchsorted(distances).astype(np.int32)
        redraw_probability = -np.expm1(-self.switches * unique_distances / MEGABASE)
        pairwise = np.log(build_transition_matrix(self.stationary_distribution, redraw_probability))
        unary = np.empty((len(profile), len(COPY_NUMBERS)))
        return chain.LogPotentials(unary, pairwise, transition_index, profile.offsets)

    def _fill_unary(
        self, potentials: chain.LogPotentials, statistics: np.ndarray, coverage: Coverage
    ) -> None:
        np.matmul(statistics.T, compute_natural_parameters(coverage), out=potentials.unary)
        potentials.unary[potentials.offsets[:-1]] += np.log(self.stationary_distribution)


def _apply_log2_corrections(profile: Profile) -> Profile:
    """Transfer to `depth` any correction in `log2`: for GC content, bin width or a reference."""
    depth = get_depth(profile)
    ratio = np.where(profile.log2 > EMPTY_BIN_LOG2, 2**profile.log2, 0)
    has_reads = (depth > 0) & (ratio > 0)
    has_reads &= _select_calibration_bins(profile)
    scale = np.median(depth[has_reads] / ratio[has_reads]) if has_reads.any() else 1
    return replace(profile, depth=np.where(np.isnan(depth), np.nan, scale * ratio))


def _select_calibration_bins(profile: Profile) -> np.ndarray:
    """Return the mask of bins with a depth, restricted to the autosomes if there are any."""
    has_depth = np.isfinite(get_depth(profile))
    autosome_mask = profile.autosome_mask
    return has_depth & autosome_mask if autosome_mask.any() else has_depth


def _compute_distances(profile: Profile) -> np.ndarray:
    """Return each bin's distance in bases from the previous one; infinite at chromosome starts."""
    distances = np.diff(profile.start, prepend=0).clip(1).astype(float)
    distances[profile.offsets[:-1]] = np.inf
    return distances


def _round_distances(distances: np.ndarray) -> np.ndarray:
    """Round to three significant digits, so that uneven bins need few transition matrices."""
    unit = 10 ** np.floor(np.log10(distances.clip(100, 1e15)) - 2)
    return np.round(distances / unit) * unit
