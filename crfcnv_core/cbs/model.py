"""CBS as a caller: DNAcopy's segmentation, then a copy number for each segment."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from crfcnv_core.caller import select_labelled_probes
from crfcnv_core.calls import Calls
from crfcnv_core.cbs.merge_levels import merge_levels
from crfcnv_core.cbs.segmentation import segment_values
from crfcnv_core.cbs.segments import MAX_CENTRE, Segments
from crfcnv_core.cbs.smoothing import smooth_outliers
from crfcnv_core.cbs.thresholds import (
    COPY_NUMBERS,
    MAX_THRESHOLD,
    classify_levels,
    count_labels,
    fit_thresholds,
)
from crfcnv_core.cbs.undo import apply_prune, apply_sdundo, undo_breakpoints
from crfcnv_core.inference.jit import ensure_contiguous
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.preprocessing.dropouts import impute_dropouts
from crfcnv_core.preprocessing.germline import GermlineCaller
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.profile import Profile
from crfcnv_core.states import CNVKIT_THRESHOLDS, StateCount, merge_states

DEFAULT_LOSS = CNVKIT_THRESHOLDS[1]
DEFAULT_GAIN = CNVKIT_THRESHOLDS[2]
DEFAULT_OUTER_THRESHOLDS = (CNVKIT_THRESHOLDS[0], CNVKIT_THRESHOLDS[3], CNVKIT_THRESHOLDS[4])
# Values of `undo_sd` that training compares: whole numbers up to DNAcopy's default.
UNDO_SD_GRID = (1.0, 2.0, 3.0)
# Decimal places of DNAcopy's segment means. MergeLevels starts from the distinct rounded values.
MEAN_DECIMALS = 4


class CBS(GermlineCaller, frozen=True, kw_only=True):
    """Circular binary segmentation, with DNAcopy's defaults.

    Every breakpoint is reported, even between equal copy numbers.
    """

    name: ClassVar[str] = "cbs"
    min_threaded_probes: ClassVar[int] = 0

    alpha: Annotated[
        float,
        Meta(ge=1e-6, le=0.1, title="Significance", description="Lower gives fewer breakpoints."),
    ] = 0.01
    undo: Annotated[
        Literal["auto", "none", "sdundo", "prune"],
        Meta(title="Undo splits", description="Auto undoes none, unless labels favour sdundo."),
    ] = "auto"
    calling: Annotated[
        Literal["thresholds", "merge-levels"],
        Meta(title="Calls by", description="How segments become copy numbers."),
    ] = "thresholds"
    loss: Annotated[
        float,
        Meta(
            ge=-MAX_THRESHOLD,
            le=0,
            title="Loss below",
            description="In log2, from the sample's centre.",
        ),
    ] = DEFAULT_LOSS
    gain: Annotated[
        float,
        Meta(
            ge=0,
            le=MAX_THRESHOLD,
            title="Gain above",
            description="In log2, from the sample's centre.",
        ),
    ] = DEFAULT_GAIN
    smooth: Annotated[
        bool,
        Meta(title="Smooth outliers", description="Shrink isolated outliers before segmentation."),
    ] = True
    undo_sd: Annotated[
        float,
        Meta(ge=0, le=10, title="Undo below", description="sdundo's minimum step, in noise SDs."),
    ] = 3.0
    states: StateCount = 6
    undo_prune: Annotated[float, Meta(ge=0)] = 0.05  # relative increase in the residual squares
    min_width: Annotated[int, Meta(ge=2, le=5)] = 2  # shortest arc, in probes
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0  # of the permutations
    # Log2 thresholds between copy numbers 0 and 1, 3 and 4, and 4 and 5.
    outer_thresholds: tuple[float, float, float] = DEFAULT_OUTER_THRESHOLDS
    cautious: bool = True  # call a segment only if it differs significantly from the centre

    def call_relative(self, profile: Profile) -> Calls:
        """Segment `profile` and return a copy number and a weighted mean for each segment."""
        if not len(profile):
            return Calls.from_path(profile, self.name, np.empty(0, np.int8))
        segments = self._apply_undo(self._segment_profile(profile))
        means = segments.compute_means()
        if self.calling == "merge-levels":
            copy_numbers = self._call_by_merged_levels(segments, means)
        else:
            copy_numbers = self._call_by_thresholds(*segments.compute_centred_levels())
        states = tuple(np.unique(merge_states(COPY_NUMBERS, self.states)).tolist())
        return Calls(profile, self.name, segments.bounds, copy_numbers, means, states)

    def fit(self, profiles: Sequence[Profile]) -> Self:
        """Select the thresholds, `cautious` and the undo rule with the lowest training MAE.

        Args:
            profiles: Samples, of which at least one has labels.

        Returns:
            A tuned copy. `loss`, `gain` and `undo` are tuned only if they are at their defaults,
            and nothing is tuned for "merge-levels".
        """
        select_labelled_probes(profiles)  # raises if there are no labels
        if self.calling == "merge-levels":
            return self
        labelled = self.normalise_profiles(p for p in profiles if p.label_mask.any())
        segmentations = list(map_parallel(self._segment_profile, labelled))
        undo_variants = [self]
        if self.undo == "auto":
            undo_variants += [replace(self, undo="sdundo", undo_sd=sd) for sd in UNDO_SD_GRID]
        candidates = [
            candidate
            for variant in undo_variants
            for candidate in variant._fit_threshold_candidates(segmentations)
        ]
        _, best_caller = min(candidates, key=lambda candidate: candidate[0])
        return best_caller

    def _segment_profile(self, profile: Profile) -> Segments:
        imputed, _ = impute_dropouts(profile)
        values = ensure_contiguous(imputed)
        noise_sd = estimate_noise_sd(values)
        if self.smooth:
            values = smooth_outliers(values, ensure_contiguous(profile.offsets, np.int64), noise_sd)
        bounds = segment_values(
            values, profile.offsets, profile.weight, self.alpha, self.min_width, self.seed
        )
        return Segments(profile, values, noise_sd, bounds)

    def _apply_undo(self, segments: Segments) -> Segments:
        if self.undo not in {"sdundo", "prune"}:
            return segments
        is_sdundo = self.undo == "sdundo"
        bounds = undo_breakpoints(
            apply_sdundo if is_sdundo else apply_prune,
            segments.values,
            segments.bounds,
            segments.profile.offsets,
            self.undo_sd * estimate_noise_sd(segments.values) if is_sdundo else self.undo_prune,
        )
        return segments._replace(bounds=bounds)

    def _call_by_merged_levels(self, segments: Segments, means: np.ndarray) -> np.ndarray:
        """Call the merged level nearest 0 neutral, and every other a gain or a loss."""
        fitted = np.repeat(means.round(MEAN_DECIMALS), np.diff(segments.bounds))
        probe_levels, _ = merge_levels(segments.values, fitted)
        levels = probe_levels[segments.bounds[:-1]]
        centre = levels[np.abs(levels).argmin()].clip(-MAX_CENTRE, MAX_CENTRE)
        return self._classify_levels(levels - centre, loss=-1e-9, gain=0.0)

    def _call_by_thresholds(self, levels: np.ndarray, is_significant: np.ndarray) -> np.ndarray:
        if self.cautious:
            levels = np.where(is_significant, levels, 0.0)
        return self._classify_levels(levels, self.loss, self.gain)

    def _classify_levels(self, levels: np.ndarray, loss: float, gain: float) -> np.ndarray:
        deletion, *amplifications = self.outer_thresholds
        copy_numbers = classify_levels(levels, (deletion, loss, gain, *amplifications))
        return merge_states(copy_numbers, self.states).astype(np.int8)

    def _fit_threshold_candidates(self, segmentations: list[Segments]) -> list[tuple[int, Self]]:
        """Return the absolute error and the tuned caller, with and without `cautious`."""
        segmentations = [self._apply_undo(segments) for segments in segmentations]
        sample_levels = [segments.compute_centred_levels() for segments in segmentations]
        levels, is_significant = map(np.concatenate, zip(*sample_levels, strict=True))
        label_counts = np.concatenate([self._count_labels(segments) for segments in segmentations])
        candidates = []
        for cautious in (True, False):
            training_levels = np.where(is_significant, levels, 0.0) if cautious else levels
            deletion, loss, gain, *amplifications = fit_thresholds(training_levels, label_counts)
            caller = replace(
                self,
                loss=loss if self.loss == DEFAULT_LOSS else self.loss,
                gain=gain if self.gain == DEFAULT_GAIN else self.gain,
                outer_thresholds=(deletion, *amplifications),
                cautious=cautious,
            )
            copy_numbers = caller._call_by_thresholds(levels, is_significant)
            errors = label_counts * np.abs(COPY_NUMBERS - copy_numbers[:, None])
            candidates.append((int(errors.sum()), caller))
        return candidates

    def _count_labels(self, segments: Segments) -> np.ndarray:
        labels = merge_states(np.asarray(segments.profile.copy_number), self.states)
        return count_labels(labels, segments.bounds)
