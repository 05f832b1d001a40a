"""The fit of the segment model to a sample's autosomes: centre, solutions and noise."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.centre import compute_segment_extents, estimate_centre
from crfcnv_core.calibration.initial_segmentation import BottomUpSegmenter, InitialSegmentation
from crfcnv_core.calibration.levels import discretise_gaussian
from crfcnv_core.calibration.noise_model import NoiseModel
from crfcnv_core.calibration.purity import (
    GenomePrior,
    SolutionPosterior,
    fit_solutions,
    summarise_purity,
)
from crfcnv_core.calibration.residuals import Residuals
from crfcnv_core.calibration.segment_model import (
    FOCAL_LENGTH,
    BlockPosterior,
    Blocks,
    SampleModel,
    count_start_positions,
    decode_blocks,
    estimate_event_rates,
    measure_lengths,
)
from crfcnv_core.calibration.slow_waves import find_slow_waves
from crfcnv_core.calibration.solutions import (
    HOMOZYGOUS_LOG2,
    IDEAL_DISPERSION,
    REAL_DISPERSION,
    Solutions,
    build_solutions,
)
from crfcnv_core.calibration.state_means import (
    MIN_STATE_MEAN,
    CalibrationConstraints,
    StateMeans,
    compute_segment_variance,
    estimate_mean_lengths,
)
from crfcnv_core.calls import PurityEstimate
from crfcnv_core.profile import Profile
from crfcnv_core.runs import isin_sorted, subdivide_runs
from crfcnv_core.states import NEUTRAL

# Set by hand on simulated samples and on the real sets: see docs/accuracy.md.

# The initial segmentation misses weak events, so its segments are cut into about this many blocks,
# within these lengths in bases and with at least this many probes.
BLOCK_COUNT = 300
BLOCK_LENGTH_RANGE = (1e6, 10e6)
MIN_BLOCK_PROBES = 4
MIN_BLOCK_PAIRS = 20  # from which the waves are measured at the scale of a block
# A neutral segment's level has a constant SD, plus this fraction of the waves' SD in a block...
NEUTRAL_WAVE_RATIO = 0.6
# ...and some chromosomes have this further SD, mostly from their GC content.
CHROMOSOME_OFFSET_SD = 0.05
# That constant SD and the fraction of such chromosomes, by `Profile.is_corrected_depth`.
NEUTRAL_PRIORS = {False: (0.008, 0.25), True: (0.004, 0.02)}
# Pseudo-observed broad segments, and how many of those are altered.
PSEUDO_SEGMENT_COUNT, PSEUDO_ALTERED_COUNT = 8, 2
GERMLINE_EVENT_COUNT = 4  # focal events at which a quarter are expected to be germline
# SD of the fraction of a tumour's genome that is homozygously deleted: in all if it is ideal, and
# otherwise in focal events.
IDEAL_HOMOZYGOUS_SD, HOMOZYGOUS_SD = 0.04, 0.02
MAX_LEVEL_PRIOR_PENALTY = 10.0  # log odds that labelled samples can hold against a solution
CENTRE_SD = 0.03  # of the centre about the mode of the initial segments
MIN_CENTRE_SHIFT = 0.003  # a smaller one does not justify a second fit


class AutosomeFit(NamedTuple):
    """What a sample's autosomes say about it.

    Attributes:
        segments: The initial segmentation, with centred means and the final noise model.
        residuals: The probes' residuals about those segments.
        state_means: Those of the most probable mode, with the centre.
        posterior: The posterior over solutions.
        purity: The modes' purities, most probable first; none without evidence of somatic events.
        alternative_centre: Another plausible log2 ratio of two copies, or None.
    """

    segments: InitialSegmentation
    residuals: Residuals
    state_means: StateMeans
    posterior: SolutionPosterior
    purity: tuple[PurityEstimate, ...]
    alternative_centre: float | None


def fit_autosomes(
    profile: Profile, constraints: CalibrationConstraints, waves: NoiseModel | None = None
) -> AutosomeFit:
    """Segment coarsely, weigh the solutions, and refit the noise about the events that they find.

    Args:
        profile: The probes to calibrate on, with dropouts imputed and weights of about 1.
        constraints: Values to fix instead of estimating, and level priors.
        waves: The noise model, if slow waves are known to dominate it.
    """
    assert profile.weight is not None
    segmenter = BottomUpSegmenter(profile.log2, profile.weight, profile.offsets, waves)
    segments = segmenter.find_segments()
    residuals = Residuals(profile.log2, profile.weight, segments)
    segments = segments._replace(mean=segments.mean + residuals.median_offset)
    centre, alternative_centre = constraints.centre, None
    if centre is None:
        extents = compute_segment_extents(profile.start, segments.bounds)
        centre, alternative_centre = estimate_centre(segments, extents)

    bounds, blocks = _subdivide_segments(profile, segmenter, segments)
    blocks = blocks._replace(mean=blocks.mean + residuals.median_offset - centre)
    segments = segments._replace(mean=segments.mean - centre)
    fitter = _SolutionFitter(profile, segments, blocks, bounds, constraints, waves)
    posterior, decoded = fitter.fit(blocks)
    shift = fitter.estimate_centre_shift(blocks, decoded) if constraints.centre is None else 0.0
    blocks = blocks._replace(mean=blocks.mean - shift)
    if abs(shift) > MIN_CENTRE_SHIFT:
        posterior, decoded = fitter.fit(blocks)

    modes = posterior.list_modes()
    purity = summarise_purity(posterior.solutions, modes)
    noise, segment_bounds = segments.noise, segments.bounds
    if purity:  # weak events were part of the waves until now
        decoded_bounds = bounds[np.append(decoded.is_start, True)]
        segment_bounds = np.union1d(segment_bounds, decoded_bounds)
        if noise.wave_sd and waves is None:
            noise = segmenter.contrasts.fit_noise_model(segment_bounds, noise.sd)
    segments = segmenter.describe_segments(segment_bounds, noise)
    residuals = Residuals(profile.log2, profile.weight, segments)
    segments = segments._replace(mean=segments.mean + residuals.median_offset - centre - shift)
    state_means = _estimate_state_means(posterior.solutions, modes[0], blocks, decoded, noise)
    if purity and waves is None and not (constraints.purity or constraints.level_priors):
        mean_lengths = estimate_mean_lengths(
            state_means.classify_segments(segments), segment_bounds
        )
        events = state_means.build_filter_parameters(noise, *mean_lengths)
        if waves := find_slow_waves(blocks, events, noise.sd):
            return fit_autosomes(profile, constraints, waves)
    state_means = state_means._replace(centre=centre + shift)
    return AutosomeFit(segments, residuals, state_means, posterior, purity, alternative_centre)


def _subdivide_segments(
    profile: Profile, segmenter: BottomUpSegmenter, segments: InitialSegmentation
) -> tuple[np.ndarray, Blocks]:
    """Return the bounds of the blocks, and the blocks with uncentred means."""
    segment_bounds = segments.bounds
    lengths, probe_counts = measure_lengths(profile, segment_bounds), np.diff(segment_bounds)
    block_length = np.clip(lengths.sum() / BLOCK_COUNT, *BLOCK_LENGTH_RANGE)
    part_counts = np.minimum(lengths / block_length, probe_counts / MIN_BLOCK_PROBES).round()
    # A focal event must stay one block, and so must a crest of known waves.
    part_counts[(part_counts < 3) | (segmenter.noise is not None)] = 1
    bounds = subdivide_runs(segment_bounds, probe_counts / (part_counts - 0.5))
    value_sum, weight_sum = segmenter.sum_segments(bounds)
    positions = np.diff(bounds).astype(float)
    is_segment_start = isin_sorted(bounds[:-1], segment_bounds)
    positions[is_segment_start] = count_start_positions(segments.mean, probe_counts, segmenter.sd)
    positions[isin_sorted(bounds[:-1], profile.offsets)] = 0
    lengths = measure_lengths(profile, bounds)
    return bounds, Blocks(value_sum / weight_sum, weight_sum, np.diff(bounds), lengths, positions)


class _SolutionFitter:
    """The parts of the model that the initial segmentation determines, whatever the centre."""

    def __init__(
        self,
        profile: Profile,
        segments: InitialSegmentation,
        blocks: Blocks,
        bounds: np.ndarray,
        constraints: CalibrationConstraints,
        waves: NoiseModel | None,
    ) -> None:
        is_subdivision = ~isin_sorted(bounds[1:-1], segments.bounds) & (waves is None)
        self.wave_variance, block_wave_variance = _measure_waves(
            blocks, is_subdivision, segments.noise
        )
        solutions = build_solutions(profile.depth is not None, constraints.purity)
        self.neutral_sd, neutral = _build_neutral_prior(profile, block_wave_variance)

        lengths = measure_lengths(profile, segments.bounds)
        is_broad = lengths > FOCAL_LENGTH / 2
        is_altered = segments.mean**2 > 9 * (segments.mean_variance + self.neutral_sd**2)
        focal_count = np.count_nonzero(~is_broad) / 2
        altered_count = np.count_nonzero(is_altered & is_broad) + PSEUDO_ALTERED_COUNT
        self.genome = GenomePrior(
            altered_fraction=float(altered_count / (is_broad.sum() + PSEUDO_SEGMENT_COUNT)),
            germline_fraction=GERMLINE_EVENT_COUNT / (GERMLINE_EVENT_COUNT + focal_count) / 2,
            neutral=neutral,
        )
        rates = estimate_event_rates(profile, len(lengths), focal_count)
        self.sample = SampleModel(profile, segments.noise, *rates)
        penalty = _compute_homozygous_penalty(solutions, segments, lengths)
        if profile.is_bias_corrected:  # it had artefacts, and only looks ideal without them
            penalty[solutions.is_ideal] = np.inf
        penalty += _compute_level_prior_penalty(solutions, constraints)
        self.solutions = solutions._replace(log_prior=solutions.log_prior - penalty)

    def fit(self, blocks: Blocks) -> tuple[SolutionPosterior, BlockPosterior]:
        """Weigh the solutions, and decode `blocks` under their average."""
        posterior, model = fit_solutions(
            blocks, self.wave_variance, self.sample, self.genome, self.solutions
        )
        return posterior, decode_blocks(model, posterior.average_level_priors())

    def estimate_centre_shift(self, blocks: Blocks, decoded: BlockPosterior) -> float:
        """Return the posterior mean level of the neutral blocks: one step of EM."""
        variance = self.sample.noise.compute_white_variance(blocks.weight_sum) + self.wave_variance
        # Blocks of one segment share its offset, so each counts for less than its own precision.
        precision = decoded.probabilities[:, NEUTRAL] / (variance + 4 * self.neutral_sd**2)
        return float(precision @ blocks.mean / (precision.sum() + CENTRE_SD**-2))


def _build_neutral_prior(profile: Profile, block_wave_variance: float) -> tuple[float, np.ndarray]:
    """Return the usual SD of a neutral segment's level, and its (levels,) distribution."""
    constant_sd, offset_fraction = NEUTRAL_PRIORS[profile.is_corrected_depth]
    sd = float(np.sqrt(constant_sd**2 + NEUTRAL_WAVE_RATIO**2 * block_wave_variance))
    components = discretise_gaussian(np.zeros(2), np.hypot(sd, [0, CHROMOSOME_OFFSET_SD]))
    return sd, np.array([1 - offset_fraction, offset_fraction], np.float32) @ components


def _measure_waves(
    blocks: Blocks, is_subdivision: np.ndarray, noise: NoiseModel
) -> tuple[np.ndarray, float]:
    """Return the variance that waves add to each block's mean, and to that of a typical block.

    `noise` counts weak events as waves. Differences between adjacent blocks hardly see those, so
    they replace its value at their scale.
    """
    wave_variance = noise.compute_wave_variance(blocks.probe_count)
    if is_subdivision.sum() < MIN_BLOCK_PAIRS:
        return wave_variance, float(noise.compute_wave_variance(blocks.probe_count.sum() / 20))
    white_variance = noise.compute_white_variance(blocks.weight_sum)
    white_variance = (white_variance[1:] + white_variance[:-1])[is_subdivision] / 2
    squares = np.diff(blocks.mean)[is_subdivision] ** 2 / 2
    measured = 0.0
    for _ in range(4):  # a chi-square variate that is capped at 6 keeps 1 / 1.025 of its mean
        capped = np.minimum(squares, 6 * (white_variance + measured))
        measured = max(float(np.mean(1.025 * capped - white_variance)), 0)
    typical_probes = np.median(blocks.probe_count[1:][is_subdivision])
    modelled = noise.compute_wave_variance(typical_probes)
    return np.maximum(wave_variance + measured - modelled, 0), measured


def _compute_homozygous_penalty(
    solutions: Solutions, segments: InitialSegmentation, lengths: np.ndarray
) -> np.ndarray:
    """Return the (S,) log odds against the bases that a solution deletes homozygously."""
    upper_limit = segments.mean + 2 * np.sqrt(segments.mean_variance)
    order = upper_limit.argsort()
    fractions = lengths / lengths.sum() * (segments.mean > HOMOZYGOUS_LOG2)  # the rest always are
    z = [fractions * (lengths < FOCAL_LENGTH) / HOMOZYGOUS_SD, fractions / IDEAL_HOMOZYGOUS_SD]
    z_below = np.cumulative_sum(np.take(z, order, axis=1), axis=1, include_initial=True)
    deleted_count = upper_limit[order].searchsorted(solutions.state_means[:, :2].mean(axis=1))
    return z_below[solutions.is_ideal.astype(int), deleted_count] ** 2 / 2


def _compute_level_prior_penalty(
    solutions: Solutions, constraints: CalibrationConstraints
) -> np.ndarray | float:
    """Return the (S,) log odds against state means that differ from those of labelled samples."""
    if not constraints.level_priors:
        return 0.0
    z_squared = [
        ((solutions.state_means[:, prior.copy_number] - prior.mean) / prior.sd) ** 2
        for prior in constraints.level_priors
    ]
    return np.minimum(np.mean(z_squared, axis=0) / 2, MAX_LEVEL_PRIOR_PENALTY)


def _estimate_state_means(
    solutions: Solutions,
    mode: np.ndarray,
    blocks: Blocks,
    decoded: BlockPosterior,
    noise: NoiseModel,
) -> StateMeans:
    """Average the state means over a mode, then shrink the decoded segments' means towards them."""
    weight = mode / mode.sum()
    means = weight @ solutions.state_means
    relative_sds = IDEAL_DISPERSION.relative_sd, REAL_DISPERSION.relative_sd
    relative_sd = float(weight @ np.where(solutions.is_ideal, *relative_sds))

    starts = np.flatnonzero(decoded.is_start)
    weight_sum = np.add.reduceat(blocks.weight_sum, starts)
    block_weight = blocks.weight_sum / np.repeat(
        weight_sum, np.diff(starts, append=len(blocks.mean))
    )
    segment_mean = np.add.reduceat(block_weight * blocks.mean, starts).clip(MIN_STATE_MEAN)
    probabilities = np.add.reduceat(block_weight[:, None] * decoded.probabilities, starts)
    variance = noise.compute_mean_variance(weight_sum)[:, None]
    variance = variance + compute_segment_variance(means, relative_sd, 0.0)
    prior_variance = compute_segment_variance(means, 1.5 * relative_sd, 0.0)
    residual = segment_mean[:, None] - means
    is_clonal = residual**2 < 9 * (variance + prior_variance)
    precision = probabilities * is_clonal / variance
    gain = prior_variance / (1 + precision.sum(axis=0) * prior_variance)
    means = np.sort(means + gain * (precision * residual).sum(axis=0))
    map_gain = float(solutions.state_means[mode.argmax(), NEUTRAL + 1])
    return StateMeans(means, 0.0, relative_sd, map_gain)
