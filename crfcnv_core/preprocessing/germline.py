"""The germline copy number of each region, decided before any method runs.

A method calls the normalised profile, in which every unaltered region lies at the autosomal centre
and counts as two copies. These are relative copy numbers: twice the absolute ones in a haploid
region. `Germline.restore_calls` converts them back.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from crfcnv_core.caller import Caller
from crfcnv_core.calls import BreakpointIntervals, CalibrationQuality, Calls
from crfcnv_core.genome.chromosomes import Sex, select_autosomes
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.preprocessing.pseudoautosomal import PAR_CHROMOSOME, find_sex_specific_probes
from crfcnv_core.preprocessing.sex_levels import Level, measure_sex_levels
from crfcnv_core.preprocessing.sex_model import (
    ABSENT_Y_LOG2,
    FULL_X_SHIFT,
    correct_for_mosaic_loss,
    infer_sex_shifts,
)
from crfcnv_core.preprocessing.x_heterozygosity import infer_sex_from_alleles
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median, isin_sorted
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL

X_COPY_NUMBERS = {"female": 2, "male": 1, "unknown": NEUTRAL}
Y_COPY_NUMBERS = {"female": 0, "male": 1, "unknown": NEUTRAL}


class NormalisedProfile(Profile):
    """A profile that is relative to its germline, and so is not normalised again."""


class GermlineRegion(NamedTuple):
    """A part of X or Y with one germline copy number.

    Attributes:
        probes: Its slice of the profile's probes.
        copy_number: The copy number that is no variant: 0, 1 or 2.
        shift: Log2 ratio of that copy number, relative to the autosomal centre.
        weight: Precision of its probes, relative to that of autosomal ones.
        is_pseudoautosomal: Whether it is PAR1 or PAR2.
    """

    probes: slice
    copy_number: int
    shift: float = 0.0
    weight: float = 1.0
    is_pseudoautosomal: bool = False


@dataclass(frozen=True, eq=False)
class Germline:
    """What an unaltered genome of one sample looks like.

    Attributes:
        profile: The sample.
        sex: The stated or inferred sex.
        regions: The parts of X and Y, in genome order. Every other probe has two copies.
        centre: Log2 ratio of two autosomal copies.
        notes: How X and Y were interpreted.
    """

    profile: Profile
    sex: Sex
    regions: tuple[GermlineRegion, ...] = ()
    centre: float = 0.0
    notes: tuple[str, ...] = ()

    def get_copy_numbers(self, probe_indices: np.ndarray) -> np.ndarray:
        """Return the (n,) germline copy numbers at (n,) `probe_indices`."""
        copy_numbers = np.full(len(probe_indices), NEUTRAL, np.int8)
        for region in self.regions:
            is_inside = (region.probes.start <= probe_indices) & (
                probe_indices < region.probes.stop
            )
            copy_numbers[is_inside] = region.copy_number
        return copy_numbers

    def normalise_profile(self, profile: Profile) -> Profile:
        """Express a sample relative to this germline.

        Args:
            profile: The sample, or one with the same probes.

        Returns:
            The same probes in the same order, with relative copy numbers as labels. Each
            pseudoautosomal region is a chromosome named XY, and a female's Y is constant.
        """
        if not self.regions:
            return profile
        log2, weight = profile.log2.copy(), profile.weight
        labels = None if profile.copy_number is None else profile.copy_number.copy()
        if any(region.weight != 1 for region in self.regions):
            weight = np.ones(len(profile)) if weight is None else weight.copy()
        alleles = profile.alleles
        if alleles is not None:  # a haploid region has no second allele to lose
            alleles = alleles.select_snps(self.get_copy_numbers(alleles.probe_index) == NEUTRAL)
        names = dict(zip(profile.offsets.tolist(), profile.chromosomes, strict=False))
        for region in self.regions:
            values = log2[region.probes]
            if region.copy_number:
                values[values > ZERO_COVERAGE_LOG2] -= region.shift
            else:
                values[:] = self.centre
            if weight is not None and region.weight != 1:
                weight[region.probes] *= region.weight
            if labels is not None:
                labels[region.probes] = _convert_labels(labels[region.probes], region.copy_number)
            chromosome_index = profile.offsets.searchsorted(region.probes.start, "right") - 1
            name = profile.chromosomes[chromosome_index]
            names[region.probes.start] = PAR_CHROMOSOME if region.is_pseudoautosomal else name
        starts = sorted(names)
        columns = {
            field.name: getattr(profile, field.name) for field in fields(profile) if field.init
        }
        return replace(
            NormalisedProfile(**columns),
            chromosomes=tuple(names[start] for start in starts),
            offsets=np.array([*starts, len(profile)]),
            log2=log2,
            weight=weight,
            copy_number=labels,
            alleles=alleles,
        )

    def restore_calls(self, calls: Calls) -> Calls:
        """Convert calls on the normalised profile to absolute copy numbers on the original one."""
        starts = calls.bounds[:-1]
        germline = self.get_copy_numbers(starts)
        quality = calls.quality
        if isinstance(quality, CalibrationQuality):
            quality = quality._replace(sex=self.sex)
        restored = replace(
            calls,
            profile=self.profile,
            germline_copy_number=germline,
            quality=quality,
            notes=(*self.notes, *calls.notes),
        )
        if not self.regions:
            return restored

        copy_number = convert_to_absolute(calls.copy_number, germline)
        mean_copy_number = calls.mean_copy_number
        if mean_copy_number is not None:
            mean_copy_number = mean_copy_number * germline / NEUTRAL
        minor_copy_number = calls.minor_copy_number
        if minor_copy_number is not None:
            minor_copy_number = np.where(germline == NEUTRAL, minor_copy_number, 0)
        states, posterior = self._restore_posterior(calls)
        candidates = np.array(calls.candidates, int)
        restored = replace(
            restored,
            copy_number=copy_number,
            log2=self._restore_log2(calls),
            states=states,
            posterior=posterior,
            confidence=_restore_confidence(calls, germline, copy_number),
            mean_copy_number=mean_copy_number,
            minor_copy_number=minor_copy_number,
            candidates=tuple(candidates[self.get_copy_numbers(candidates) > 0].tolist()),
        )
        # A breakpoint that the method put between equal copy numbers stays, except in an absent Y.
        is_redundant = isin_sorted(starts, calls.profile.offsets) | (germline == 0)
        is_redundant[1:] |= np.diff(calls.copy_number) != 0
        is_redundant[1:] &= (np.diff(copy_number) == 0) & (np.diff(germline) == 0)
        if minor_copy_number is not None:
            is_redundant[1:] &= ~(abs(np.diff(minor_copy_number)) > 0)
        is_redundant &= ~isin_sorted(starts, self.profile.offsets)
        return _merge_segments(restored, np.flatnonzero(~is_redundant))

    def _restore_log2(self, calls: Calls) -> np.ndarray:
        log2 = calls.log2.copy()
        for region in self.regions:
            first, stop = calls.bounds.searchsorted([region.probes.start, region.probes.stop])
            values = log2[first:stop]
            if region.copy_number:
                values[values > ZERO_COVERAGE_LOG2] += region.shift
            else:
                values[:] = compute_median(self.profile.log2[region.probes])
        return log2

    def _restore_posterior(self, calls: Calls) -> tuple[tuple[int, ...], np.ndarray | None]:
        """Return the absolute states, and the posterior summed over the relative states of each."""
        relative_states = np.array(calls.states, int)
        targets = [
            (region.probes, convert_to_absolute(relative_states, region.copy_number))
            for region in self.regions
            if region.copy_number != NEUTRAL
        ]
        states = np.unique(np.concatenate([relative_states, *(target for _, target in targets)]))
        if calls.posterior is None or not targets:
            return tuple(states.tolist()), calls.posterior
        if len(states) == len(relative_states):
            posterior = calls.posterior.copy()
        else:
            posterior = calls.posterior @ (relative_states[:, None] == states)
        for probes, target in targets:
            posterior[probes] = calls.posterior[probes] @ (target[:, None] == states)
        return tuple(states.tolist()), posterior


def infer_germline(
    profile: Profile,
    sex: Sex = "unknown",
    reference_sex: Sex = "unknown",
    centre: float | None = None,
) -> Germline:
    """Decide the sex of a sample, and the copy number and log2 ratio of its unaltered X and Y.

    Args:
        profile: The sample. Its labels are not read. If it is already normalised, the result
            leaves it unchanged.
        sex: The stated sex of the sample.
        reference_sex: The stated sex of the reference that its ratios are relative to.
        centre: Log2 ratio of two autosomal copies, or None to estimate it.
    """
    stated_sex, sex = sex, profile.sex if sex == "unknown" else sex
    levels = None if isinstance(profile, NormalisedProfile) else measure_sex_levels(profile, centre)
    if levels is None:
        return Germline(profile, sex)
    if not levels.has_autosomes:  # the bulk of X is then the only baseline
        copy_numbers = (levels.x, X_COPY_NUMBERS[sex]), (levels.y, Y_COPY_NUMBERS[sex])
        haploid_shift = levels.centre if centre is None else -FULL_X_SHIFT
        regions = [
            GermlineRegion(level.probes, copy_number, haploid_shift * (copy_number == 1))
            for level, copy_number in copy_numbers
            if level
        ]
        return Germline(profile, sex, tuple(regions), levels.centre)

    if stated_sex == "unknown" and levels.x:
        sex = _combine_sex_evidence(sex, infer_sex_from_alleles(profile, levels.x.probes), levels.y)
    shifts = infer_sex_shifts(profile, levels, sex, reference_sex)
    regions = []
    notes: tuple[str, ...] = ()
    if stated_sex != "unknown" and profile.sex not in {"unknown", sex}:
        notes = (f"The stated sex is {sex}, but the read depth is that of a {profile.sex}.",)
    if x := levels.x:
        specific, par_notes = find_sex_specific_probes(profile, levels, shifts)
        par1_log2 = profile.log2[x.probes.start : specific.start] - levels.centre
        shifts = correct_for_mosaic_loss(shifts, par1_log2)
        notes += par_notes
        regions += [
            GermlineRegion(slice(x.probes.start, specific.start), NEUTRAL, is_pseudoautosomal=True),
            GermlineRegion(specific, X_COPY_NUMBERS[shifts.sex], shifts.x, _compute_weight(x)),
            GermlineRegion(slice(specific.stop, x.probes.stop), NEUTRAL, is_pseudoautosomal=True),
        ]
    if y := levels.y:
        copy_number = Y_COPY_NUMBERS[shifts.sex]
        weight = _compute_weight(y) if copy_number else 1.0
        regions.append(GermlineRegion(y.probes, copy_number, shifts.y, weight))
    regions = [region for region in regions if region.probes.stop > region.probes.start]
    return Germline(profile, shifts.sex, tuple(regions), levels.centre, shifts.notes + notes)


def _combine_sex_evidence(depth_sex: Sex, allele_sex: Sex, y: Level | None) -> Sex:
    """Prefer what the alleles of X show, unless Y contradicts it, as in XXY or a loss of X."""
    is_y_absent = y is not None and y.median < ABSENT_Y_LOG2
    if allele_sex == "female" and (depth_sex != "male" or y is None or is_y_absent):
        return "female"
    return (
        "male" if (depth_sex, allele_sex) == ("unknown", "male") and not is_y_absent else depth_sex
    )


def convert_to_absolute(relative: np.ndarray, germline: np.ndarray | int) -> np.ndarray:
    """Convert relative copy numbers, rounding away from `germline` so that a variant stays one."""
    scaled = relative.astype(int) * germline / NEUTRAL
    return np.where(relative < NEUTRAL, np.floor(scaled), np.ceil(scaled)).astype(relative.dtype)


def compute_chromosome_weights(profile: Profile) -> np.ndarray:
    """Return the (chromosomes,) precision of each non-autosome relative to the autosomes, up to 1.

    This is for methods that ignore the weights of single probes. Each autosome has a weight of 1.
    """
    autosome_mask = select_autosomes(profile.chromosomes)
    if profile.weight is None or autosome_mask.all():
        return np.ones(len(autosome_mask))
    sums, lengths = np.add.reduceat(profile.weight, profile.offsets[:-1]), np.diff(profile.offsets)
    autosomal_weight = sums[autosome_mask].sum() / lengths[autosome_mask].sum()
    return np.where(autosome_mask, 1, np.minimum(sums / lengths / autosomal_weight, 1))


class GermlineCaller(Caller, frozen=True, kw_only=True):
    """A method that treats X and Y as autosomes. A subclass implements `call_relative`."""

    sex: Annotated[Sex, Meta(title="Sex", description="Inferred from X and Y unless given.")] = (
        "unknown"
    )
    reference_sex: Annotated[
        Sex,
        Meta(
            title="Reference's sex",
            description="The sex of the reference that the ratios are relative to.",
        ),
    ] = "unknown"

    def call_relative(self, profile: Profile) -> Calls:
        """Return relative copy numbers for a normalised `profile`, without reading its labels."""
        raise NotImplementedError

    def call(self, profile: Profile) -> Calls:
        """Return the calls on `profile`, which may be empty. Its labels are never read."""
        return self.call_normalised(self.call_relative, profile)

    def get_centre(self) -> float | None:
        """Return the stated log2 ratio of two autosomal copies, if the method has that setting."""
        return None

    def call_normalised(self, call: Callable[[Profile], Calls], profile: Profile) -> Calls:
        """Apply `call` to the normalised `profile`, and return absolute calls on `profile`."""
        germline, normalised = self._normalise_profile(profile)
        return germline.restore_calls(call(normalised))

    def normalise_profiles(self, profiles: Iterable[Profile]) -> list[Profile]:
        """Return `profiles` relative to their germlines. A second application changes nothing."""
        return [self._normalise_profile(profile)[1] for profile in profiles]

    def _normalise_profile(self, profile: Profile) -> tuple[Germline, Profile]:
        """A profile with a cache keeps its normalised copy, which has a cache of its own."""
        settings = self.sex, self.reference_sex, self.get_centre()
        cache = {} if profile.cache is None else profile.cache
        cached_settings, germline, normalised = cache.get(Germline, (None, None, None))
        if cached_settings != settings:
            germline = infer_germline(profile, *settings)
            normalised = germline.normalise_profile(profile)
            if profile.cache is not None and germline.regions:
                normalised = normalised.attach_cache()
                cache[Germline] = settings, germline, normalised
        return germline, normalised


def _compute_weight(level: Level) -> float:
    return level.noise_ratio**-2 if level.is_noisy else 1.0


def _convert_labels(labels: np.ndarray, germline: int) -> np.ndarray:
    relative = labels.astype(int) * NEUTRAL // germline if germline else NEUTRAL
    return np.where(labels < 0, labels, np.minimum(relative, MAX_COPY_NUMBER))


def _restore_confidence(
    calls: Calls, germline: np.ndarray, copy_number: np.ndarray
) -> np.ndarray | None:
    """Add the probability of the other relative states that give the same absolute copy number."""
    if calls.confidence is None or calls.posterior is None:
        return calls.confidence
    confidence, states = calls.confidence.copy(), np.array(calls.states)
    for segment in np.flatnonzero(germline != NEUTRAL):
        is_equivalent = convert_to_absolute(states, germline[segment]) == copy_number[segment]
        is_equivalent &= states != min(calls.copy_number[segment], states[-1])
        posterior = calls.posterior[calls.bounds[segment] : calls.bounds[segment + 1]]
        confidence[segment] += posterior[:, is_equivalent].sum() / len(posterior)
    return np.where(germline == 0, 1, confidence.clip(max=1))


def _merge_segments(calls: Calls, first_segments: np.ndarray) -> Calls:
    """Merge each segment in `first_segments` with those that follow it, up to the next."""
    if len(first_segments) == len(calls):
        return calls
    lengths = np.diff(calls.bounds)
    last_segments = np.append(first_segments[1:], len(calls)) - 1

    def select_first(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values[first_segments]

    def compute_means(values: np.ndarray | None) -> np.ndarray | None:
        if values is None:
            return None
        sums = np.add.reduceat(values * lengths, first_segments)
        means = sums / np.add.reduceat(lengths, first_segments)
        return np.where(first_segments == last_segments, values[first_segments], means)

    intervals = calls.intervals and BreakpointIntervals(
        *(limits[first_segments] for limits in calls.intervals[:2]),
        *(limits[last_segments] for limits in calls.intervals[2:]),
    )
    return replace(
        calls,
        bounds=np.append(calls.bounds[first_segments], calls.bounds[-1]),
        copy_number=calls.copy_number[first_segments],
        log2=np.asarray(compute_means(calls.log2)),
        confidence=compute_means(calls.confidence),
        intervals=intervals,
        germline_copy_number=select_first(calls.germline_copy_number),
        mean_copy_number=compute_means(calls.mean_copy_number),
        minor_copy_number=select_first(calls.minor_copy_number),
        cell_fraction=compute_means(calls.cell_fraction),
    )
