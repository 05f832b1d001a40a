"""What allele fractions add to `Calls`: minor copy numbers, cell fractions and the ploidy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crfcnv_core.adaptive.allelic_segments import AllelicSegments
from crfcnv_core.calibration.allele_signal import find_columns
from crfcnv_core.calibration.allelic_calibration import (
    LOOSE_LEVEL_SD,
    MIN_SNP_COUNT,
    AllelicCalibration,
)
from crfcnv_core.calibration.allelic_states import (
    MAX_TOTAL,
    POPULATIONS,
    STATE_MINORS,
    STATE_TOTALS,
    Kind,
)
from crfcnv_core.calibration.ploidy import COARSE_GRID
from crfcnv_core.calibration.state_means import COPY_NUMBERS
from crfcnv_core.calls import AllelicQuality, CalibrationQuality, Calls
from crfcnv_core.genome.chromosomes import select_autosomes
from crfcnv_core.profile import Profile
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL

CELL_FRACTIONS = np.linspace(0.02, 1, 99)  # on which a subclone's fraction is integrated
UNDETERMINED_NOTE = (
    "The purity and ploidy are undetermined, since no clone of altered cells stands out. Two "
    "copies are assumed at the centre."
)


def add_allelic_calls(
    calls: Calls, segments: AllelicSegments, calibration: AllelicCalibration
) -> Calls:
    """Complete the `calls` that were built from `segments.totals`."""
    quality = calls.quality
    assert isinstance(quality, CalibrationQuality) and calls.confidence is not None
    solution = calibration.fit.best
    populations = POPULATIONS.select_populations(segments.population)
    level = calls.log2 - calibration.absolute.state_means.centre
    total = STATE_TOTALS[populations.state]
    amplified = NEUTRAL + NEUTRAL * (np.exp2(level / solution.compression) - 1) / solution.purity
    is_amplified = populations.kind == Kind.AMPLIFIED
    total = np.where(is_amplified, amplified.round().clip(MAX_TOTAL, MAX_COPY_NUMBER), total)
    highest = MAX_COPY_NUMBER if calls.states[-1] == COPY_NUMBERS[-1] else calls.states[-1]
    total = total.clip(calls.states[0], highest).astype(np.int8)
    has_snps = calibration.signal.count_snps(calls.bounds) > 0
    minor = np.minimum(STATE_MINORS[populations.state], total // 2)
    calls = replace(
        calls,
        copy_number=total,
        minor_copy_number=np.where(has_snps | (total < NEUTRAL), minor, np.nan),
        confidence=np.where(has_snps, segments.probability.clip(0, 1), calls.confidence),
    )
    fraction = _estimate_cell_fractions(calls, segments.population, level, calibration)
    return replace(
        calls,
        cell_fraction=np.where(calls.variant_mask, fraction, np.nan),
        quality=quality._replace(allelic=_build_quality(calls, minor, calibration)),
        notes=(*calls.notes, *_generate_notes(calibration)),
    )


def describe_unused_alleles(profile: Profile, ploidy: float | None) -> tuple[str, ...]:
    """Return the notes for a `profile` that is called without alleles, under a `ploidy` setting."""
    if profile.alleles is not None:
        return (
            f"The alleles are not used, since fewer than {MIN_SNP_COUNT} SNPs may be heterozygous. "
            "Give germline SNPs, not only somatic variants.",
        )
    return () if ploidy is None else ("The ploidy is not used, since there are no alleles.",)


def _estimate_cell_fractions(
    calls: Calls, population: np.ndarray, level: np.ndarray, calibration: AllelicCalibration
) -> np.ndarray:
    """Return the (segments,) fraction of all cells with the call, from both signals."""
    solution, signal = calibration.fit.best, calibration.signal
    called = POPULATIONS.select_populations(population)
    fraction = called.get_purities(solution.purity)
    fraction[(called.kind == Kind.HOMOZYGOUS_RUN) & (called.total == NEUTRAL)] = 1
    variances = calibration.modal.noise.compute_mean_variance(np.diff(calls.bounds))
    for segment in np.flatnonzero((called.fraction < 1) & calls.variant_mask):
        candidates = called.select_populations(np.full(len(CELL_FRACTIONS), segment))
        candidates = candidates._replace(fraction=CELL_FRACTIONS)
        likelihood = signal.compute_likelihoods(calls.bounds[segment : segment + 2])[0]
        likelihood = likelihood[find_columns(candidates.compute_imbalances(solution.purity))]
        residual = candidates.compute_levels(solution.purity, solution.compression) - level[segment]
        z_squared = residual**2 / (variances[segment] + (LOOSE_LEVEL_SD * level[segment]) ** 2)
        weights = likelihood * np.exp(-np.minimum(z_squared - z_squared.min(), 100) / 2)
        fraction[segment] *= np.average(CELL_FRACTIONS, weights=weights)
    return fraction


def _build_quality(
    calls: Calls, minor: np.ndarray, calibration: AllelicCalibration
) -> AllelicQuality:
    is_autosomal = select_autosomes(calls.profile.chromosomes)[calls.chromosome_index]
    weights = calibration.signal.measure_coverage(calls.bounds) * is_autosomal + 1e-9
    total, fit = calls.copy_number, calibration.fit
    return AllelicQuality(
        ploidy=float(np.average(total, weights=weights)) if fit.best.is_somatic else None,
        is_genome_doubled=bool(np.average(total - minor >= 2, weights=weights) > 0.5),
        loh_fraction=float(np.average((minor == 0) & (total > 0), weights=weights)),
        purity_grid=COARSE_GRID.purity,
        ploidy_grid=COARSE_GRID.ploidy,
        log_posterior=fit.log_posterior,
    )


def _generate_notes(calibration: AllelicCalibration) -> Iterator[str]:
    if not calibration.fit.best.is_somatic:
        yield UNDETERMINED_NOTE
