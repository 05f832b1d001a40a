"""What allele fractions add to a sample's calibration: purity, ploidy and expected signals."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.allele_signal import AlleleSignal, find_columns, fit_allele_signal
from crfcnv_core.calibration.allelic_states import (
    NORMAL_POPULATION,
    POPULATIONS,
    Kind,
    build_constitutional_prior,
    build_germline_prior,
    build_tumour_priors,
    compute_doubling_weight,
    distribute_probability,
)
from crfcnv_core.calibration.autosome_fit import CHROMOSOME_OFFSET_SD
from crfcnv_core.calibration.calibrate import Calibration, replace_state_means
from crfcnv_core.calibration.initial_segmentation import BottomUpSegmenter, InitialSegmentation
from crfcnv_core.calibration.levels import compute_gaussian_density, discretise_gaussian
from crfcnv_core.calibration.ploidy import PloidyFit, Solution, fit_ploidy
from crfcnv_core.calibration.ploidy_likelihood import MAX_SEGMENT_COUNT, SegmentEvidence
from crfcnv_core.calibration.residuals import Residuals
from crfcnv_core.calibration.segment_model import FOCAL_LENGTH
from crfcnv_core.calibration.solutions import REAL_DISPERSION
from crfcnv_core.calibration.state_means import (
    COPY_NUMBERS,
    MIN_STATE_MEAN,
    CalibrationConstraints,
    StateMeans,
    compute_segment_variance,
)
from crfcnv_core.genome.chromosomes import select_autosomes
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# The calibration of the log2 ratios supplies only weights, segments, noise and the mode, so it need
# not search for a purity.
PROVISIONAL_CONSTRAINTS = CalibrationConstraints(purity=1.0)

# Set by hand on simulated samples.

# With fewer SNPs that may be heterozygous, their noise cannot be fitted and they are not used.
MIN_SNP_COUNT = 100
# Relative SD of the level of a population whose fraction is not the purity: the grids are coarse,
# and a few variants do not determine the platform's response.
LOOSE_LEVEL_SD = 0.16
OFFSET_PROBABILITY = 0.15  # that a segment's level has a further SD of CHROMOSOME_OFFSET_SD
# A segment is balanced if that is this many times as likely as the average imbalance.
BALANCED_LIKELIHOOD_RATIO, MIN_BALANCED_SEGMENTS = 3.0, 6
QN_FACTOR = 2.22  # Gaussian SD per lower quartile of the absolute differences
DISPERSION_FACTORS = (0.35, 1.0, 1.8)  # on the default dispersion of each signal
OUTLIER_LIKELIHOOD = 1e-6  # of a segment that fits no population, in the choice among them
BROAD_AMPLIFICATION_PROBABILITY = 0.003
AMPLIFIED_PRIOR = distribute_probability(Kind.AMPLIFIED, 1 / POPULATIONS.total.clip(1))
PSEUDO_SEGMENT_COUNT = 20  # weight of the prior, against the sample's own segments
# With this fraction of the genome unaltered, a minority clone is called, as a mosaic event.
MOSAIC_NORMAL_FRACTION = 0.85
# Fractions of the focal events of a diploid tumour: somatic, amplified and constitutional.
FOCAL_FRACTIONS = (0.6, 0.05, 0.35)


class AllelicCalibration(NamedTuple):
    """The fitted model of both signals, for the P `allelic_states.POPULATIONS`.

    Attributes:
        modal: The calibration centred on the mode of the levels, with the segments of both signals.
        absolute: The same centred on two copies, with the state means of the best solution.
        signal: The allele fractions.
        fit: The solutions.
        level_priors: (P, levels) distribution of each population's level, relative to the mode.
        columns: (P,) its column of `signal.table`.
        broad_prior: (P,) prior of a broad segment.
        focal_prior: (P,) prior of a focal event.
        probe_counts: (P,) expected number of probes, from the initial segments.
    """

    modal: Calibration
    absolute: Calibration
    signal: AlleleSignal
    fit: PloidyFit
    level_priors: np.ndarray
    columns: np.ndarray
    broad_prior: np.ndarray
    focal_prior: np.ndarray
    probe_counts: np.ndarray


def has_allele_signal(profile: Profile) -> bool:
    """Return whether `profile` has at least MIN_SNP_COUNT SNPs that may be heterozygous."""
    if profile.alleles is None:
        return False
    genotype = profile.alleles.genotype
    return int(np.count_nonzero((genotype != 0) & (genotype != 1))) >= MIN_SNP_COUNT


def calibrate_alleles(
    profile: Profile, calibration: Calibration, constraints: CalibrationConstraints
) -> AllelicCalibration:
    """Fit the allele signal, and choose the purity and ploidy from both signals.

    Args:
        profile: A sample for which `has_allele_signal` holds, relative to its germline.
        calibration: Its calibration from the log2 ratios, under PROVISIONAL_CONSTRAINTS.
        constraints: The centre, purity and ploidy to fix.
    """
    assert profile.alleles is not None
    signal, bounds = fit_allele_signal(profile, profile.alleles, calibration.segments.bounds)
    modal, residuals = _resegment_profile(profile, calibration, bounds)
    segments, is_autosomal = modal.segments, modal.calibration_segment_mask
    length, likelihood = signal.measure_coverage(bounds), signal.compute_likelihoods(bounds)
    is_balanced = likelihood[:, 0] > BALANCED_LIKELIHOOD_RATIO * likelihood.mean(axis=1)
    offset_sd = _estimate_offset_sd(segments, is_balanced & is_autosomal & (length > FOCAL_LENGTH))
    # In a tumour of low purity, that estimate includes true steps.
    evidence, germline_evidence = (
        SegmentEvidence(
            *(column[is_autosomal] for column in (segments.mean, variance, length, likelihood))
        )
        for variance in (segments.mean_variance, segments.mean_variance + offset_sd**2)
    )
    if constraints.centre is not None:
        constraints = constraints._replace(centre=constraints.centre - modal.state_means.centre)
    has_counts = profile.depth is not None or profile.alleles.depth is not None
    fit = fit_ploidy(evidence, germline_evidence, has_counts, constraints)
    solution = fit.best
    if constraints.centre is not None:
        solution = solution._replace(centre=constraints.centre)
    elif not solution.is_somatic:
        solution = solution._replace(centre=0.0)

    if solution.is_somatic:  # the search left these out, as outliers
        fit = fit._replace(prior=fit.prior + BROAD_AMPLIFICATION_PROBABILITY * AMPLIFIED_PRIOR)
    population_columns = find_columns(POPULATIONS.compute_imbalances(solution.purity))
    signal, level_priors, posterior = _fit_dispersion(
        segments, signal, solution, fit.prior, offset_sd
    )
    means = solution.compression * compute_expected_log2(COPY_NUMBERS, solution.purity)
    means[NEUTRAL] = 0  # exactly, which the emissions require
    state_means = StateMeans(means.clip(MIN_STATE_MEAN), solution.centre, map_gain=means[3])
    absolute = replace_state_means(modal, state_means, residuals)
    return AllelicCalibration(
        modal=modal,
        absolute=absolute._replace(purity=fit.estimates, alternative_centre=None),
        signal=signal,
        fit=fit._replace(best=solution),
        level_priors=level_priors,
        columns=population_columns,
        broad_prior=_adapt_broad_prior(fit, posterior[is_autosomal], length[is_autosomal]),
        focal_prior=_build_focal_prior(solution),
        probe_counts=np.diff(bounds) @ posterior,
    )


def _resegment_profile(
    profile: Profile, calibration: Calibration, bounds: np.ndarray
) -> tuple[Calibration, Residuals]:
    """Describe the segments within `bounds`, and refit the waves, which included weak events."""
    values, weight = calibration.values, calibration.probes.weight
    segmenter = BottomUpSegmenter(values, weight, profile.offsets, calibration.noise)
    noise = calibration.noise
    if noise.wave_sd:
        noise = segmenter.contrasts.fit_noise_model(bounds, noise.sd)
    segments = segmenter.describe_segments(bounds, noise)
    chromosome_index = profile.offsets.searchsorted(bounds[:-1], "right") - 1
    is_autosomal = select_autosomes(profile.chromosomes)[chromosome_index]
    resegmented = calibration._replace(
        segments=segments,
        segment_copy_number=calibration.state_means.classify_segments(segments),
        calibration_segment_mask=is_autosomal,
    )
    return resegmented, Residuals(values, weight, segments)


def _estimate_offset_sd(segments: InitialSegmentation, is_balanced: np.ndarray) -> float:
    """Return the SD of the levels of balanced segments beyond their noise, from slow waves.

    Nearly every true change of level unbalances the alleles. The Qn estimator of Rousseeuw & Croux
    (1993) ignores the exception, a second balanced state.
    """
    mean = segments.mean[is_balanced][:MAX_SEGMENT_COUNT]
    if len(mean) < MIN_BALANCED_SEGMENTS:
        return 0.0
    differences = abs(mean[:, None] - mean)[np.triu_indices(len(mean), 1)]
    variance = (QN_FACTOR * np.quantile(differences, 0.25)) ** 2
    return float(np.sqrt(max(variance - np.median(segments.mean_variance[is_balanced]), 0)))


def _fit_dispersion(
    segments: InitialSegmentation,
    signal: AlleleSignal,
    solution: Solution,
    prior: np.ndarray,
    offset_sd: float,
) -> tuple[AlleleSignal, np.ndarray, np.ndarray]:
    """Choose how closely each signal follows the populations, by the likelihood of `segments`.

    Returns:
        The signal with that tolerance, the level priors, and the (segments, P) posterior.
    """
    columns = find_columns(POPULATIONS.compute_imbalances(solution.purity))
    signals = [signal.scale_tolerance(factor) for factor in DISPERSION_FACTORS]
    allele_terms = [other.compute_likelihoods(segments.bounds)[:, columns] for other in signals]
    level_priors = [_build_level_priors(solution, 1.0, offset_sd)]
    if solution.is_somatic:
        level_priors += [
            _build_level_priors(solution, factor, 0.0) for factor in DISPERSION_FACTORS
        ]
    mean, variance = segments.mean.clip(MIN_STATE_MEAN), segments.mean_variance[:, None]
    density = compute_gaussian_density(mean, variance)
    level_terms = [density @ level_prior.T * prior for level_prior in level_priors]
    likelihood = np.stack(allele_terms, axis=1) @ np.stack(level_terms, axis=2)
    log_likelihood = np.log(likelihood + OUTLIER_LIKELIHOOD).sum(axis=0)
    allele_index, level_index = np.unravel_index(log_likelihood.argmax(), log_likelihood.shape)
    posterior = allele_terms[allele_index] * level_terms[level_index] + 1e-300
    posterior /= posterior.sum(axis=1, keepdims=True)
    return signals[allele_index], level_priors[level_index], posterior


def _build_level_priors(solution: Solution, factor: float, offset_sd: float) -> np.ndarray:
    steps = POPULATIONS.compute_levels(solution.purity, solution.compression)
    levels = np.maximum(solution.centre + steps, MIN_STATE_MEAN)
    relative_sd = np.where(
        (POPULATIONS.kind >= Kind.CONSTITUTIONAL) | (POPULATIONS.total == 0),
        LOOSE_LEVEL_SD,
        factor * REAL_DISPERSION.relative_sd,
    )
    constant_sd = np.hypot(REAL_DISPERSION.constant_sd, offset_sd)
    sd = np.sqrt(compute_segment_variance(levels, relative_sd, constant_sd))
    narrow = discretise_gaussian(levels, sd)
    wide = discretise_gaussian(levels, np.hypot(1.5 * sd, CHROMOSOME_OFFSET_SD))
    return narrow + OFFSET_PROBABILITY * (wide - narrow)


def _adapt_broad_prior(fit: PloidyFit, posterior: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Update the solution's prior with the (segments, P) `posterior` of the initial segments."""
    if not fit.best.is_somatic:
        return fit.prior
    weight = np.minimum(length / np.median(length), 1)
    prior = PSEUDO_SEGMENT_COUNT * fit.prior + weight @ posterior
    prior /= prior.sum()
    is_normal = POPULATIONS.state == POPULATIONS.state[NORMAL_POPULATION]
    if length @ posterior[:, is_normal].sum(axis=1) > MOSAIC_NORMAL_FRACTION * length.sum():
        prior[is_normal & (POPULATIONS.kind == Kind.SUBCLONAL)] = 0
        prior += build_germline_prior()
    return prior / prior.sum()


def _build_focal_prior(solution: Solution) -> np.ndarray:
    doubling_weight = compute_doubling_weight(solution.ploidy)
    undoubled, doubled = build_tumour_priors(0)
    somatic = distribute_probability(
        Kind.CLONAL, undoubled + doubling_weight * (doubled - undoubled)
    )
    # The level of a constitutional variant is known only on a diploid background.
    weights = np.multiply(FOCAL_FRACTIONS, [solution.is_somatic, 1, 1 - doubling_weight])
    return weights @ [somatic, AMPLIFIED_PRIOR, build_constitutional_prior()] / weights.sum()
