"""Labelled tumours, after Willenbrock & Fridlyand (2005): random segments, normal cells, noise."""

from dataclasses import replace

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets
from crfcnv_core.simulate.karyotypes import (
    DOUBLING_PROBABILITY,
    simulate_alleles,
    simulate_karyotype,
)
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# One value, or the limits of a uniform draw for each sample.
ValueRange = float | tuple[float, float]

# In bases: a round figure near the mean length of a human chromosome.
CHROMOSOME_LENGTH = 100_000_000
# Probability that a segment has copy number 0 to 5. Set by hand.
STATE_PROBABILITIES = (0.04, 0.17, 0.5, 0.17, 0.07, 0.05)
# Mean number of breakpoints on a chromosome. Set by hand.
BREAKPOINT_RATE = 2.5
# Waves have this many periods on a chromosome. Set by hand.
WAVES_PER_CHROMOSOME = 4
# In probes: a shorter wave would resemble white noise. Set by hand.
MIN_WAVE_PERIOD = 8
# Limits of an outlier's absolute log2 ratio. Set by hand.
OUTLIER_MAGNITUDE_RANGE = (0.5, 2)


def simulate_tumours(
    samples: int = 15,
    seed: int = 0,
    *,
    chromosomes: int = 20,
    probes: int = 100,
    purity: ValueRange = (0.3, 0.7),
    noise: ValueRange = (0.1, 0.2),
    waves: float = 0.0,
    outliers: float = 0.0,
    alleles: bool = False,
) -> list[Profile]:
    """Simulate array profiles of tumours, labelled with copy numbers 0 to 5.

    A sample depends only on the seed and its number, and its copy numbers do not depend on
    `purity`, `noise`, `waves` or `outliers`. The parameters are those of `crfcnv.simulate`.

    Args:
        samples: Number of samples.
        seed: Random seed, from 0.
        chromosomes: Number of chromosomes.
        probes: Number of probes on each chromosome.
        purity: Fraction of tumour cells.
        noise: SD of the Gaussian noise, in log2 units.
        waves: SD of the genomic waves, in log2 units.
        outliers: Fraction of the probes that are outliers.
        alleles: Whether every probe is a SNP with a B-allele fraction. The genomes then come from
            `simulate_karyotype`, some are doubled, and the log2 ratios are centred on their median.

    Returns:
        The profiles, named S01, S02 and so on.
    """
    check_minimum(1, {"samples": samples, "chromosomes": chromosomes, "probes": probes})
    check_minimum(0, {"seed": seed, "noise": noise, "waves": waves})
    if not 0 < np.min(purity) <= np.max(purity) <= 1:
        raise InputError(f"purity must be above 0 and at most 1, got {purity}.")
    if not 0 <= outliers <= 1:
        raise InputError(f"outliers must be from 0 to 1, got {outliers}.")

    offsets = compute_offsets([probes] * chromosomes)
    wave_period = max(probes / WAVES_PER_CHROMOSOME, MIN_WAVE_PERIOD)
    profiles = []
    for number in range(1, samples + 1):
        rng = np.random.default_rng([seed, number])
        if alleles:
            copies = simulate_karyotype(rng, offsets, rng.random() < DOUBLING_PROBABILITY)
            copy_number = copies.sum(axis=0, dtype=np.int8)
        else:
            copy_number = simulate_copy_numbers(rng, offsets)
        sample_purity = _draw_from_range(rng, purity)
        log2 = compute_expected_log2(np.arange(copy_number.max() + 1), sample_purity)[copy_number]
        log2 += _draw_from_range(rng, noise) * rng.standard_normal(len(log2))
        if waves:
            log2 += waves * simulate_wave(rng, len(log2), wave_period)
        if outliers:
            log2 += simulate_outliers(rng, len(log2), outliers)
        profile = build_evenly_spaced_profile(f"S{number:02d}", log2, copy_number, offsets)
        if alleles:
            snps = simulate_alleles(rng, copies, sample_purity, profile.start)
            profile = replace(profile, log2=log2 - np.median(log2), alleles=snps)
        profiles.append(profile)
    return profiles


def check_minimum(minimum: int, parameters: dict[str, ValueRange]) -> None:
    """Raise InputError for the first parameter that is NaN or below `minimum`.

    Args:
        minimum: The smallest valid value.
        parameters: The value, or the limits, of each parameter by name.
    """
    for name, value in parameters.items():
        if not np.min(value) >= minimum:
            raise InputError(f"{name} must be {minimum} or more, got {value}.")


def simulate_copy_numbers(
    rng: np.random.Generator,
    offsets: np.ndarray,
    breakpoint_rate: float = BREAKPOINT_RATE,
    state_probabilities: tuple[float, ...] | np.ndarray = STATE_PROBABILITIES,
) -> np.ndarray:
    """Draw Poisson breakpoints and a copy number for each segment; extreme ones tend to be short.

    Args:
        rng: Random generator.
        offsets: (chromosomes + 1,) probe offsets of the chromosomes.
        breakpoint_rate: Mean number of breakpoints on a chromosome.
        state_probabilities: Probability of each copy number from 0.

    Returns:
        (offsets[-1],) int8 copy number of each probe.
    """
    breakpoint_count = rng.poisson(breakpoint_rate * (len(offsets) - 1))
    breakpoints = rng.integers(0, offsets[-1], breakpoint_count)
    lengths = np.diff(np.union1d(breakpoints, offsets))
    states = rng.choice(len(state_probabilities), len(lengths), p=state_probabilities)
    extreme_mask = abs(states - NEUTRAL) > 1
    jittered_lengths = lengths * np.exp(rng.normal(0, 1, len(lengths)))
    extreme_states_first = np.concatenate([states[extreme_mask], states[~extreme_mask]])
    states[np.argsort(jittered_lengths)] = extreme_states_first
    return np.repeat(states.astype(np.int8), lengths)


def simulate_wave(rng: np.random.Generator, probe_count: int, period: float) -> np.ndarray:
    """Draw a smooth curve by variance-preserving interpolation between Gaussian knots.

    Args:
        rng: Random generator.
        probe_count: Length of the curve.
        period: In probes; there are two knots in each period.

    Returns:
        (probe_count,) values with an SD near 1.
    """
    knots = rng.standard_normal(int(2 * probe_count / period) + 3)
    knot_position = np.arange(probe_count) * (2 / period) + rng.random()
    left_knot = knot_position.astype(np.intp)
    angle = (1 - np.cos(np.pi * (knot_position - left_knot))) * (np.pi / 4)
    return knots[left_knot] * np.cos(angle) + knots[left_knot + 1] * np.sin(angle)


def simulate_outliers(rng: np.random.Generator, probe_count: int, fraction: float) -> np.ndarray:
    """Draw isolated outliers of either sign.

    Args:
        rng: Random generator.
        probe_count: Number of probes.
        fraction: Expected fraction of the probes that are outliers.

    Returns:
        (probe_count,) log2 offsets, which are zero at the other probes.
    """
    outlier_count = rng.binomial(probe_count, fraction)
    signs = rng.choice([-1, 1], outlier_count)
    magnitudes = rng.uniform(*OUTLIER_MAGNITUDE_RANGE, outlier_count)
    values = np.zeros(probe_count)
    values[rng.integers(0, probe_count, outlier_count)] = signs * magnitudes
    return values


def build_evenly_spaced_profile(
    name: str, log2: np.ndarray, copy_number: np.ndarray, offsets: np.ndarray
) -> Profile:
    """Build a labelled profile of one-base probes on chromosomes 1, 2 and so on.

    Args:
        name: Sample name.
        log2: (n,) finite log2 ratios.
        copy_number: (n,) int8 labels.
        offsets: (chromosomes + 1,) probe offsets of the chromosomes.

    Returns:
        A profile whose longest chromosome spans CHROMOSOME_LENGTH.
    """
    lengths = np.diff(offsets)
    spacing = max(CHROMOSOME_LENGTH // lengths.max(), 1)
    index_in_chromosome = np.arange(len(log2)) - np.repeat(offsets[:-1], lengths)
    start = index_in_chromosome * spacing + spacing // 2
    chromosomes = tuple(str(index + 1) for index in range(len(lengths)))
    return Profile(name, chromosomes, offsets, start, start + 1, log2, copy_number=copy_number)


def _draw_from_range(rng: np.random.Generator, limits: ValueRange) -> float:
    return rng.uniform(np.min(limits), np.max(limits))
