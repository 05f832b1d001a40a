"""The calibration of one sample: everything that the adaptive CRF needs to know about it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.autosome_fit import fit_autosomes
from crfcnv_core.calibration.imm_filter import FilterParameters
from crfcnv_core.calibration.initial_segmentation import (
    SHORT_SEGMENT_PROBES,
    BottomUpSegmenter,
    InitialSegmentation,
)
from crfcnv_core.calibration.noise_model import NoiseModel
from crfcnv_core.calibration.probe_weights import WeightedProbes, compute_probe_weights
from crfcnv_core.calibration.residuals import Residuals
from crfcnv_core.calibration.segment_model import LevelPriors
from crfcnv_core.calibration.state_means import (
    CalibrationConstraints,
    StateMeans,
    estimate_mean_lengths,
)
from crfcnv_core.calls import PurityEstimate
from crfcnv_core.genome.chromosomes import select_autosomes
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median, compute_offsets

# Tuned constants: set by hand on simulated samples.

# Contigs of at most this many probes are excluded, since their depth would be fitted as noise...
MAX_IGNORED_CONTIG_PROBES = 4
# ...provided that more than this many probes, and a fifth of the profile, remain.
MIN_CALIBRATION_PROBES = 200
# Largest offset of a segment from its state mean that the emissions see, in SDs.
MAX_SEGMENT_OFFSET_SD = 5.0
# A profile that lies further from zero is shifted there first, or MIN_LOG2 would clip its losses.
MAX_ORIGIN_LOG2 = 1.5


class Calibration(NamedTuple):
    """The fitted model of one sample.

    Attributes:
        values: (probes,) centred log2 ratios.
        probes: Uncentred log2 ratios with dropouts imputed, and the precision weights.
        segments: Initial segmentation of `values`, over all chromosomes.
        segment_copy_number: (segments,) provisional copy number of each of those segments.
        calibration_segment_mask: (segments,) whether the segment was used in the fit.
        state_means: State means and centre, under the most probable purity.
        filter_parameters: The switching state-space model over all six states.
        degrees_of_freedom: Of the Student-t noise.
        level_priors: The priors of the segment model, averaged over all solutions.
        ideal_probability: Probability that the sample has no drift, artefacts or subclones.
        purity: Estimates, most probable first; none without evidence of somatic events.
        alternative_centre: Another plausible log2 ratio of two copies, or None.
    """

    values: np.ndarray
    probes: WeightedProbes
    segments: InitialSegmentation
    segment_copy_number: np.ndarray
    calibration_segment_mask: np.ndarray
    state_means: StateMeans
    filter_parameters: FilterParameters
    degrees_of_freedom: int
    level_priors: LevelPriors
    ideal_probability: float
    purity: tuple[PurityEstimate, ...]
    alternative_centre: float | None

    @property
    def noise(self) -> NoiseModel:
        """The sample's white noise and waves."""
        return self.segments.noise

    def clip_segment_offsets(self) -> np.ndarray:
        """Return `values`, with each long segment within MAX_SEGMENT_OFFSET_SD of its state mean.

        A subclone would otherwise fit no state, and be assigned to the one of largest variance.
        """
        segments, means = self.segments, self.state_means.means
        offset = segments.mean.clip(means[0], means[-1]) - means[self.segment_copy_number]
        segment_variance = self.filter_parameters.segment_variance[self.segment_copy_number, 0]
        clip_limit = MAX_SEGMENT_OFFSET_SD * np.sqrt(segment_variance + segments.mean_variance)
        excess = offset - offset.clip(-clip_limit, clip_limit)
        lengths = np.diff(segments.bounds)
        excess[lengths <= SHORT_SEGMENT_PROBES] = 0
        return self.values - excess.repeat(lengths) if excess.any() else self.values


def calibrate_profile(profile: Profile, constraints: CalibrationConstraints) -> Calibration:
    """Fit the model on the autosomes, then apply it to the other chromosomes.

    Args:
        profile: A non-empty profile, whose X and Y lie at the centre if they have no variant. Its
            labels are not read.
        constraints: Values to fix instead of estimating, and level priors.

    Returns:
        The calibration, which covers every probe of `profile`.
    """
    chromosome_mask = _select_calibration_chromosomes(profile)
    probe_mask = profile.expand_to_probes(chromosome_mask)
    probes = compute_probe_weights(profile, slice(None) if chromosome_mask.all() else probe_mask)
    origin = _choose_origin(probes.log2, constraints)
    if constraints.centre is not None:
        constraints = constraints._replace(centre=constraints.centre - origin)
    log2 = probes.log2 - origin if origin else probes.log2
    weighted = replace(profile, log2=log2, weight=probes.weight, copy_number=None, gene=None)
    fit = fit_autosomes(weighted.select_probes(probe_mask), constraints)

    copy_number = fit.state_means.classify_segments(fit.segments)
    filter_parameters, degrees_of_freedom = _fit_filter_parameters(
        fit.segments, fit.residuals, fit.state_means, copy_number
    )
    alternative = fit.alternative_centre
    calibration = Calibration(
        values=log2 + (fit.residuals.median_offset - fit.state_means.centre),
        probes=probes,
        segments=fit.segments,
        segment_copy_number=copy_number,
        calibration_segment_mask=np.ones(len(copy_number), bool),
        state_means=fit.state_means._replace(centre=origin + fit.state_means.centre),
        filter_parameters=filter_parameters,
        degrees_of_freedom=degrees_of_freedom,
        level_priors=fit.posterior.average_level_priors(),
        ideal_probability=fit.posterior.ideal_probability,
        purity=fit.purity,
        alternative_centre=None if alternative is None else origin + alternative,
    )
    if chromosome_mask.all():
        return calibration
    return _segment_remaining_chromosomes(calibration, profile, ~chromosome_mask)


def replace_state_means(
    calibration: Calibration, state_means: StateMeans, residuals: Residuals
) -> Calibration:
    """Recentre a calibration, and refit what depends on its state means.

    Args:
        calibration: The calibration.
        state_means: The new means, whose centre is relative to the present one.
        residuals: The residuals about `calibration.segments`.
    """
    shift = state_means.centre
    segments = calibration.segments._replace(mean=calibration.segments.mean - shift)
    copy_number = state_means.classify_segments(segments)
    parameters, degrees_of_freedom = _fit_filter_parameters(
        segments, residuals, state_means, copy_number
    )
    return calibration._replace(
        values=calibration.values - shift,
        segments=segments,
        segment_copy_number=copy_number,
        state_means=state_means._replace(centre=calibration.state_means.centre + shift),
        filter_parameters=parameters,
        degrees_of_freedom=degrees_of_freedom,
    )


def _choose_origin(log2: np.ndarray, constraints: CalibrationConstraints) -> float:
    """Return what to subtract first from values that are not ratios, such as log intensities."""
    origin = constraints.centre
    if origin is None:
        sampled = log2[:: 1 + len(log2) // 1000]
        observed = sampled[sampled > ZERO_COVERAGE_LOG2]
        origin = compute_median(observed) if len(observed) else 0.0
    return origin if abs(origin) > MAX_ORIGIN_LOG2 else 0.0


def _select_calibration_chromosomes(profile: Profile) -> np.ndarray:
    """Return a (chromosomes,) mask of the autosomes, without short contigs if enough remains."""
    autosome_mask = select_autosomes(profile.chromosomes)
    lengths = np.diff(profile.offsets)
    long_mask = autosome_mask & (lengths > MAX_IGNORED_CONTIG_PROBES)
    if lengths[long_mask].sum() > max(len(profile) / 5, MIN_CALIBRATION_PROBES):
        return long_mask
    return autosome_mask


def _fit_filter_parameters(
    segments: InitialSegmentation,
    residuals: Residuals,
    state_means: StateMeans,
    copy_number: np.ndarray,
) -> tuple[FilterParameters, int]:
    """Return the model with a noise scale per state, and the noise's degrees of freedom."""
    noise = segments.noise
    degrees_of_freedom, scales = residuals.fit_student_t(copy_number, state_means.means)
    mean_lengths = estimate_mean_lengths(copy_number, segments.bounds)
    parameters = state_means.build_filter_parameters(noise, *mean_lengths)
    observation_variance = (scales[:, None] * noise.sd) ** 2
    return parameters._replace(observation_variance=observation_variance), degrees_of_freedom


def _segment_remaining_chromosomes(
    calibration: Calibration, profile: Profile, chromosome_mask: np.ndarray
) -> Calibration:
    """Add the segments of the chromosomes in `chromosome_mask`, in genome order."""
    probe_mask = profile.expand_to_probes(chromosome_mask)
    fitted = calibration.segments
    remaining = BottomUpSegmenter(
        calibration.values[probe_mask],
        calibration.probes.weight[probe_mask],
        compute_offsets(np.diff(profile.offsets)[chromosome_mask]),
        fitted.noise,
    ).find_segments()
    remaining_copy_number = calibration.state_means.classify_segments(remaining)
    starts = np.append(
        np.flatnonzero(~probe_mask)[fitted.bounds[:-1]],
        np.flatnonzero(probe_mask)[remaining.bounds[:-1]],
    )
    order = starts.argsort()
    segments = InitialSegmentation(
        bounds=np.append(starts[order], len(profile)),
        mean=np.append(fitted.mean, remaining.mean)[order],
        weight_sum=np.append(fitted.weight_sum, remaining.weight_sum)[order],
        noise=fitted.noise,
    )
    copy_number = np.append(calibration.segment_copy_number, remaining_copy_number)[order]
    return calibration._replace(
        segments=segments,
        segment_copy_number=copy_number,
        calibration_segment_mask=order < len(fitted.mean),
    )
