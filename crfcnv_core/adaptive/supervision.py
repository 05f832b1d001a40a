"""The use of labels before the weights are trained: level priors, filtering and pseudo-labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfcnv_core.adaptive.features import FeatureBuilder
from crfcnv_core.calibration.calibrate import Calibration
from crfcnv_core.calibration.state_means import MIN_STATE_MEAN, LevelPrior
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import select_label_context
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_run_medians, find_run_bounds
from crfcnv_core.states import NEUTRAL

# Copy number 5 stands for five or more, so it has no single level.
LEVEL_PRIOR_COPY_NUMBERS = (0, 1, 3, 4)

# Tuned constants: set by hand on simulated samples.

# A labelled region shows a level if it is on its own side of the centre by this log2 ratio...
MIN_LEVEL_LOG2 = 0.08
# ...and all such regions of its copy number together by this z-score.
MIN_LEVEL_Z = 3
# Relative SD that is added to each level, so that one sample does not give too narrow a prior.
LEVEL_RELATIVE_SD = 0.05


class SampleLevels(NamedTuple):
    """The levels that labels show in one sample. Model files store it positionally.

    Attributes:
        sample_digest: `Profile.identity` of the only sample to which they apply.
        priors: Priors on its state means.
    """

    sample_digest: str
    priors: tuple[LevelPrior, ...]


class RejectedLabel(NamedTuple):
    """A run of labelled probes that training left out. Model files store it positionally.

    Attributes:
        sample: The sample's name.
        chromosome: The chromosome's name.
        start: First base of the first probe, 0-based.
        end: End of the last probe, exclusive.
    """

    sample: str
    chromosome: str
    start: int
    end: int

    def format_locus(self) -> str:
        """Return the sample and the 1-based region, such as "S01 7:1,001-2,000"."""
        return f"{self.sample} {self.chromosome}:{self.start + 1:,}-{self.end:,}"


def estimate_level_priors(
    builder: FeatureBuilder, labels: np.ndarray, called_path: np.ndarray
) -> tuple[LevelPrior, ...]:
    """Measure each labelled copy number's level in one sample, if any is mostly called otherwise.

    Args:
        builder: The sample, calibrated without level priors.
        labels: (probes,) copy numbers, negative where there is none.
        called_path: (probes,) the untrained calls.

    Returns:
        A prior for each of LEVEL_PRIOR_COPY_NUMBERS whose level is significant, or none.
    """
    bounds = find_run_bounds(labels, builder.profile.offsets)
    medians = compute_run_medians(builder.calibration.values, bounds).repeat(np.diff(bounds))
    is_shifted = medians * np.sign(labels - NEUTRAL) > MIN_LEVEL_LOG2
    priors, is_miscalled = [], False
    for copy_number in LEVEL_PRIOR_COPY_NUMBERS:
        mask = is_shifted & (labels == copy_number)
        if prior := _estimate_level(builder.calibration, mask, copy_number):
            priors.append(prior)
            is_miscalled |= np.mean(_find_agreement(builder, labels, called_path)[mask]) < 0.5
    return tuple(priors) if is_miscalled else ()


def _find_agreement(builder: FeatureBuilder, labels: np.ndarray, path: np.ndarray) -> np.ndarray:
    limits = builder.copy_numbers[0], builder.copy_numbers[-1]
    return labels.clip(*limits) == path.clip(*limits)


def _estimate_level(
    calibration: Calibration, mask: np.ndarray, copy_number: int
) -> LevelPrior | None:
    """Return a prior at the median of the probes under `mask`, if that is significant."""
    values = calibration.values[mask]
    if not len(values):
        return None
    level = max(float(np.median(values)), MIN_STATE_MEAN)
    variance = float(calibration.noise.compute_mean_variance(np.array(len(values))))
    if level * np.sign(copy_number - NEUTRAL) <= MIN_LEVEL_Z * variance**0.5:
        return None
    return LevelPrior(copy_number, level, (variance + (LEVEL_RELATIVE_SD * level) ** 2) ** 0.5)


def find_unlabelled_flanks(profile: Profile) -> np.ndarray:
    """Return the (probes,) mask of the unlabelled probes near the labels of `profile`."""
    return select_label_context(profile) & ~profile.label_mask


def add_flank_pseudolabels(profile: Profile, calls: Calls) -> Profile:
    """Label the unlabelled probes near labels with their calls, where those are not variants.

    Users often label only variants, from which training would learn that every probe is one.

    Args:
        profile: A sample with labels.
        calls: Its calls, constrained by those labels.

    Returns:
        The profile with the added labels.
    """
    assert profile.copy_number is not None
    flank_mask = find_unlabelled_flanks(profile) & ~calls.expand_to_probes(calls.variant_mask)
    return replace(profile, copy_number=np.where(flank_mask, calls.path, profile.copy_number))


def find_inconsistent_labels(
    builder: FeatureBuilder, max_z: float, called_path: np.ndarray | None = None
) -> np.ndarray:
    """Find the labelled regions whose median clearly belongs to another state.

    Fitting such labels would distort the weights for all other data.

    Args:
        builder: A calibrated sample with labels.
        max_z: A region is inconsistent if the z² of its median about the label's state mean
            exceeds that about the nearest state mean by more than `max_z`².
        called_path: (probes,) calls. A region that mostly agrees with them, such as a subclone,
            is consistent.

    Returns:
        (probes,) mask of those regions.
    """
    profile, means = builder.profile, builder.state_means
    assert profile.copy_number is not None
    bounds = find_run_bounds(profile.copy_number, profile.offsets)
    labels, lengths = profile.copy_number[bounds[:-1]], np.diff(bounds)
    lowest, highest = builder.copy_numbers[0], builder.copy_numbers[-1]
    state = labels.clip(lowest, highest) - lowest

    medians = compute_run_medians(builder.values, bounds).clip(means[0], means[-1])
    squared_errors = (medians[:, None] - means) ** 2
    excess_error = squared_errors[np.arange(len(state)), state] - squared_errors.min(axis=1)
    variance = builder.calibration.noise.compute_mean_variance(lengths)
    is_inconsistent = (labels >= 0) & (excess_error > max_z**2 * variance)
    if called_path is not None:
        agreement = _find_agreement(builder, profile.copy_number, called_path)
        is_inconsistent &= np.add.reduceat(agreement, bounds[:-1], dtype=np.int64) <= lengths / 2
    return is_inconsistent.repeat(lengths)


def list_rejected_labels(profile: Profile, rejected_mask: np.ndarray) -> list[RejectedLabel]:
    """Return each run of one label of `profile` under the (probes,) `rejected_mask`."""
    assert profile.copy_number is not None
    bounds = find_run_bounds(profile.copy_number, profile.offsets)
    runs = np.flatnonzero(rejected_mask[bounds[:-1]])
    return [
        RejectedLabel(
            profile.name,
            profile.chromosomes[profile.offsets.searchsorted(start, "right") - 1],
            int(profile.start[start]),
            int(profile.end[stop - 1]),
        )
        for start, stop in zip(bounds[runs], bounds[runs + 1], strict=True)
    ]
