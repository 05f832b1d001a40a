"""From final segments to `Calls`: copy numbers, intervals, quality metrics and warnings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crfcnv_core.adaptive.decoding import Breakpoints
from crfcnv_core.adaptive.features import FeatureBuilder
from crfcnv_core.adaptive.segments import Segments, get_min_call_probes
from crfcnv_core.calibration.calibrate import Calibration
from crfcnv_core.calibration.initial_segmentation import SHORT_SEGMENT_PROBES
from crfcnv_core.calibration.noise_model import DETECTION_Z
from crfcnv_core.calibration.state_means import COPY_NUMBERS
from crfcnv_core.calls import BreakpointIntervals, CalibrationQuality, Calls
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.runs import compute_run_medians, isin_sorted
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL

# Thresholds of the warnings, set by hand. They do not affect the calls.

# Distance of the centre from zero.
CENTRE_WARNING_LOG2 = 0.3
# SD of the waves.
WAVE_WARNING_SD = 0.08
# Fraction of the probes that are dropouts.
DROPOUT_WARNING_FRACTION = 0.05
# Shift of an uncalled segment. A trisomy in a tenth of the cells has 0.07.
MOSAIC_WARNING_LOG2 = 0.08
# Probability of a runner-up solution.
RUNNER_UP_WARNING_PROBABILITY = 0.2


def build_calls(
    method: str, builder: FeatureBuilder, segments: Segments, posterior: np.ndarray
) -> Calls:
    """Assemble the result for one sample.

    Args:
        method: The method's name.
        builder: The calibrated sample.
        segments: Its final segments.
        posterior: (probes, states) marginal probabilities.

    Returns:
        Calls on `builder.profile`.
    """
    breakpoints, calibration = segments.breakpoints, builder.calibration
    bounds = np.append(breakpoints.position, len(builder.profile))
    medians = compute_run_medians(calibration.probes.log2, bounds)
    copy_number = breakpoints.state + builder.copy_numbers[0]
    amplified = _estimate_amplifications(calibration, medians, np.diff(bounds))
    calls = Calls(
        builder.profile,
        method,
        bounds,
        copy_number=np.where(copy_number == COPY_NUMBERS[-1], amplified, copy_number).astype("i1"),
        log2=medians,
        states=builder.copy_numbers,
        posterior=posterior,
        confidence=segments.probabilities[np.arange(len(medians)), breakpoints.state].clip(0, 1),
        quality=_build_quality(builder),
        candidates=tuple(segments.candidates.tolist()),
    )
    notes = (
        *_generate_calibration_warnings(calibration),
        *_generate_call_warnings(calls, calibration),
    )
    return replace(calls, intervals=_compute_intervals(calls, breakpoints), notes=notes)


def _estimate_amplifications(
    calibration: Calibration, medians: np.ndarray, probe_counts: np.ndarray
) -> np.ndarray:
    """Return the copy number of each segment, were it in the top state.

    High copy numbers are ever rarer, so the level is first lowered by its standard error.
    """
    state_means = calibration.state_means
    error = np.sqrt(calibration.noise.compute_mean_variance(probe_counts))
    estimate = state_means.extrapolate_copy_number(medians - state_means.centre - 2 * error)
    return estimate.round().clip(COPY_NUMBERS[-1], MAX_COPY_NUMBER)


def _compute_intervals(calls: Calls, breakpoints: Breakpoints) -> BreakpointIntervals:
    """Convert probe indices to bases. A breakpoint may lie anywhere between its two probes."""
    profile = calls.profile
    start, end = calls.spans
    is_breakpoint = ~isin_sorted(calls.bounds, profile.offsets)
    low, high = profile.end[breakpoints.low - 1], profile.start[breakpoints.high]
    next_low, next_high = np.roll(low, -1), np.roll(high, -1)
    return BreakpointIntervals(
        start_low=np.where(is_breakpoint[:-1], np.minimum(low, start), start) + 1,
        start_high=np.where(is_breakpoint[:-1], np.maximum(high, start), start) + 1,
        end_low=np.where(is_breakpoint[1:], np.minimum(next_low, end), end),
        end_high=np.where(is_breakpoint[1:], np.maximum(next_high, end), end),
    )


def _build_quality(builder: FeatureBuilder) -> CalibrationQuality:
    profile, calibration = builder.profile, builder.calibration
    state_means, noise = calibration.state_means, calibration.noise
    missing_count = profile.missing_count + calibration.probes.dropout_count
    detectable_length = noise.compute_min_detectable_length(state_means.means[NEUTRAL - 1])
    return CalibrationQuality(
        centre=float(state_means.centre),
        noise=noise.sd,
        waviness=noise.wave_sd,
        purity=calibration.purity[0].purity if calibration.purity else None,
        state_means=tuple((state_means.means + state_means.centre).tolist()),
        missing=missing_count / (profile.missing_count + len(profile)),
        sex=profile.sex,
        smallest_loss=max(detectable_length, get_min_call_probes(profile, builder.u)),
        solutions=calibration.purity,
    )


def _generate_calibration_warnings(calibration: Calibration) -> Iterator[str]:
    """Warn of an uncertain centre or purity, large waves and many dropouts."""
    centre, alternative = calibration.state_means.centre, calibration.alternative_centre
    if alternative is not None:
        yield (
            f"The centre is ambiguous: two copies are assumed at log2 {centre:+z.2f}, but a "
            f"similar fraction of the genome is at {alternative:+z.2f}. Set the centre to choose."
        )
    elif abs(centre) > CENTRE_WARNING_LOG2:
        yield f"The centre (two copies) is at log2 {centre:+z.2f}, far from zero."
    for runner_up in calibration.purity[1:2]:
        if runner_up.probability > RUNNER_UP_WARNING_PROBABILITY:
            yield (
                f"The purity is ambiguous: {calibration.purity[0].purity:.2f} is assumed, but "
                f"{runner_up.format_solution()} fits nearly as well. Set the purity to choose."
            )
    wave_sd = calibration.noise.wave_sd
    if wave_sd > WAVE_WARNING_SD:
        yield (
            f"The waves have a high amplitude (SD {wave_sd:.2f}) and may hide weak changes. GC "
            "correction or a cohort can remove them. For a tumour of low purity, set the purity."
        )
    dropout_count = calibration.probes.dropout_count
    if dropout_count > DROPOUT_WARNING_FRACTION * len(calibration.values):
        yield (
            f"Many scattered bins ({dropout_count:,}) have no reads. Wider bins would show losses "
            "better."
        )


def _generate_call_warnings(calls: Calls, calibration: Calibration) -> Iterator[str]:
    """Warn of calls that may be assembly gaps, and list the candidates that were not called."""
    if empty_count := int((calls.variant_mask & (calls.log2 < ZERO_COVERAGE_LOG2)).sum()):
        yield (
            f"Runs of bins with no reads are called as deep losses ({empty_count} here). Assembly "
            "gaps look the same: exclude them, or give them a weight of 0."
        )
    probe_counts, shift = np.diff(calls.bounds), calls.log2 - calibration.state_means.centre
    limit = DETECTION_Z * np.sqrt(calibration.noise.compute_mean_variance(probe_counts))
    is_shifted = ~calls.variant_mask & (abs(shift) > limit.clip(MOSAIC_WARNING_LOG2))
    if (is_shifted := is_shifted & (probe_counts > SHORT_SEGMENT_PROBES)).any():
        longest = (probe_counts * is_shifted).argmax()
        yield (
            "Some regions lie off centre by no more than an artefact can, such as "
            f"{probe_counts[longest]:,} probes at {shift[longest]:+.2f} on "
            f"{calls.profile.chromosomes[calls.chromosome_index[longest]]}. If they are mosaic, "
            "set the purity to call them."
        )
    if calls.candidates:
        profile, probes = calls.profile, np.array(calls.candidates)
        chromosomes = profile.offsets.searchsorted(probes, "right") - 1
        loci = ", ".join(
            f"{profile.chromosomes[chromosome]}:{profile.start[probe] + 1} "
            f"({profile.log2[probe]:+.2f})"
            for chromosome, probe in zip(chromosomes, probes, strict=True)
        )
        yield f"Candidate variants of a single probe, which are not called: {loci}."
