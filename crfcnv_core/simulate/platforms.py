"""Samples with randomised platform artefacts: the training set of the adaptive CRF.

Every probability and range was set by hand. Changing one, or the order of the random draws,
changes the training set and so the shipped weights.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile
from crfcnv_core.runs import compute_offsets, find_run_bounds
from crfcnv_core.simulate.tumours import (
    STATE_PROBABILITIES,
    build_evenly_spaced_profile,
    simulate_copy_numbers,
    simulate_outliers,
    simulate_wave,
)
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# The probability that a sample has each property.
GERMLINE_PROBABILITY = 0.35
ANEUPLOIDY_PROBABILITY = 0.3  # of a germline sample: an arm or a whole chromosome is altered
PURE_TUMOUR_PROBABILITY = 0.15
REARRANGED_GENOME_PROBABILITY = 0.3  # of a tumour: breakpoints throughout, not isolated events
COMPRESSION_PROBABILITY = 0.6  # a nonlinear response to copy number
SUBCLONE_PROBABILITY = 0.2  # subclonal events, and amplification beyond five copies
PROBE_WEIGHT_PROBABILITY = 0.2  # known, unequal probe precisions
GAUSSIAN_NOISE_PROBABILITY = 0.35  # otherwise Student's t
LONG_WAVE_PROBABILITY = 0.5
SHORT_WAVE_PROBABILITY = 0.25  # noise correlated between adjacent probes
OUTLIER_PROBABILITY = 0.5
SEQUENCING_PROBABILITY = 0.15  # bins with zero coverage

TARGET_PROBE_COUNT = 15_000  # per sample; sets the number of chromosomes
GERMLINE_STATE_PROBABILITIES = (0.08, 0.45, 0, 0.42, 0.05)  # of copy numbers 0 to 4
GERMLINE_EVENT_PROBES = 15  # median length of a germline event
STATE_CONCENTRATION = 25  # of the Dirichlet prior on a tumour's state probabilities
SUBCLONAL_SEGMENT_FRACTION = 0.2  # of the single-copy changes, in a sample with subclones
SUBCLONAL_SCALE = 0.7  # log2 ratio of a subclonal event, relative to a clonal one
MAX_WAVE_SD = 0.12  # in log2 units
MEAN_PROBE_SPACING = 10_000  # bases
LARGE_GAP_RATE = 0.002  # per probe, away from breakpoints


def simulate_platform_cohort(sample_count: int, seed: int) -> list[Profile]:
    """Simulate tumour and germline samples, each with its own density, response and noise.

    Args:
        sample_count: Number of samples. Each depends only on the seed and its index.
        seed: Random seed, from 0.

    Returns:
        Labelled profiles, named V000, V001 and so on.
    """
    return [
        _simulate_sample(f"V{index:03d}", np.random.default_rng([seed, index]))
        for index in range(sample_count)
    ]


def _simulate_sample(name: str, rng: Generator) -> Profile:
    probes_per_chromosome = _draw_log_uniform(rng, 60, 3000)
    chromosome_count = int(np.clip(TARGET_PROBE_COUNT / probes_per_chromosome, 5, 22))
    chromosome_lengths = probes_per_chromosome * rng.uniform(0.5, 1.5, chromosome_count)
    offsets = compute_offsets(chromosome_lengths.astype(int))

    if rng.random() < GERMLINE_PROBABILITY:
        copy_number, purity = _simulate_germline_genome(rng, offsets), 1.0
    else:
        copy_number = _simulate_tumour_genome(rng, offsets)
        purity = 1.0 if rng.random() < PURE_TUMOUR_PROBABILITY else rng.uniform(0.25, 1)
    signal = _simulate_signal(rng, copy_number, offsets, purity)
    probe_count = len(signal)

    # Denser platforms have noisier probes.
    noise_sd = _draw_log_uniform(rng, 0.06, 0.22) * (probes_per_chromosome / 100) ** 0.25
    weight = rng.gamma(4, 1 / 4, probe_count) if rng.random() < PROBE_WEIGHT_PROBABILITY else None
    noise = noise_sd * _simulate_white_noise(rng, signal)
    if weight is not None:
        noise /= np.sqrt(weight)
    artefacts = _simulate_artefacts(rng, probe_count, noise_sd)
    centre = rng.normal(0, 0.03)
    log2 = signal + noise + artefacts + centre
    if rng.random() < SEQUENCING_PROBABILITY:
        dropout_mask = rng.random(probe_count) < _draw_log_uniform(rng, 1e-4, 5e-3)
        log2[dropout_mask] = EMPTY_BIN_LOG2
        if purity == 1:
            log2[copy_number == 0] = EMPTY_BIN_LOG2

    start = _simulate_positions(rng, copy_number, offsets)
    profile = build_evenly_spaced_profile(name, log2, copy_number, offsets)
    return replace(profile, start=start, end=start + 1, weight=weight)


def _simulate_germline_genome(rng: Generator, offsets: np.ndarray) -> np.ndarray:
    copy_number = np.full(offsets[-1], NEUTRAL, np.int8)
    for _ in range(rng.poisson(_draw_log_uniform(rng, 1, 12))):
        state = rng.choice(len(GERMLINE_STATE_PROBABILITIES), p=GERMLINE_STATE_PROBABILITIES)
        _insert_event(rng, copy_number, offsets, state, GERMLINE_EVENT_PROBES)
    if rng.random() < ANEUPLOIDY_PROBABILITY:
        _insert_event(rng, copy_number, offsets, int(rng.choice([1, 3])), median_length=offsets[1])
    return copy_number


def _simulate_tumour_genome(rng: Generator, offsets: np.ndarray) -> np.ndarray:
    probabilities = rng.dirichlet(np.multiply(STATE_PROBABILITIES, STATE_CONCENTRATION))
    if rng.random() < REARRANGED_GENOME_PROBABILITY:
        breakpoint_rate = _draw_log_uniform(rng, 0.7, 4)
        return simulate_copy_numbers(rng, offsets, breakpoint_rate, probabilities)
    probabilities[NEUTRAL] = 0
    probabilities /= probabilities.sum()
    copy_number = np.full(offsets[-1], NEUTRAL, np.int8)
    median_length = offsets[-1] / len(offsets) * _draw_log_uniform(rng, 0.05, 0.4)
    for _ in range(rng.poisson(_draw_log_uniform(rng, 5, 30))):
        state = rng.choice(len(probabilities), p=probabilities)
        _insert_event(rng, copy_number, offsets, state, median_length)
    return copy_number


def _insert_event(
    rng: Generator, copy_number: np.ndarray, offsets: np.ndarray, state: int, median_length: float
) -> None:
    """Set a random region of log-normal length to `state`, in place."""
    chromosome_index = rng.integers(len(offsets) - 1)
    chromosome = copy_number[offsets[chromosome_index] : offsets[chromosome_index + 1]]
    length = int(median_length * rng.lognormal(0, 1)) + 1
    start = rng.integers(len(chromosome)) - length // 2
    chromosome[max(start, 0) : start + length] = state


def _simulate_signal(
    rng: Generator, copy_number: np.ndarray, offsets: np.ndarray, purity: float
) -> np.ndarray:
    """Return noise-free log2 ratios: the platform's state means, scaled for each segment."""
    state_means = compute_expected_log2(np.arange(len(STATE_PROBABILITIES)), purity)
    state_means = state_means.clip(min=rng.uniform(-4, -1.8))
    bounds = find_run_bounds(copy_number, offsets)
    states = copy_number[bounds[:-1]]
    segment_scales = np.ones(len(states))
    if rng.random() < COMPRESSION_PROBABILITY:
        state_means *= rng.uniform(0.45, 1) * rng.normal(1, 0.04, len(state_means))
        state_means /= 1 + rng.uniform(0, 0.4) * state_means.clip(min=0)  # gains saturate
        state_means[NEUTRAL:] *= rng.uniform(0.8, 1)  # and are compressed more than losses
        segment_scales = rng.normal(1, rng.uniform(0, 0.1), len(states))
    if rng.random() < SUBCLONE_PROBABILITY:
        single_copy_mask = abs(states - NEUTRAL) == 1
        subclonal_mask = single_copy_mask & (rng.random(len(states)) < SUBCLONAL_SEGMENT_FRACTION)
        segment_scales[subclonal_mask] *= SUBCLONAL_SCALE
        amplified_mask = states == len(state_means) - 1
        segment_scales[amplified_mask] *= rng.uniform(1, 3, amplified_mask.sum())
    return np.repeat(state_means[states] * segment_scales, np.diff(bounds))


def _simulate_white_noise(rng: Generator, signal: np.ndarray) -> np.ndarray:
    """Return noise of about unit SD: Gaussian, or skewed Student's t that is wider in losses."""
    if rng.random() < GAUSSIAN_NOISE_PROBABILITY:
        return rng.standard_normal(len(signal))
    degrees_of_freedom = _draw_log_uniform(rng, 3, 15)
    noise = 0.9 * rng.standard_t(degrees_of_freedom, len(signal))
    noise[noise < 0] *= rng.uniform(1, 1.3)
    relative_sd = 2 ** (-rng.uniform(0, 0.6) * signal.clip(-2, 0.5))
    return (noise - noise.mean()) * relative_sd


def _simulate_artefacts(rng: Generator, probe_count: int, noise_sd: float) -> np.ndarray:
    """Return the sum of long waves, short waves and outliers, some of which come in pairs."""
    artefacts = np.zeros(probe_count)
    if rng.random() < LONG_WAVE_PROBABILITY:
        wave_sd = min(noise_sd * _draw_log_uniform(rng, 0.1, 0.8), MAX_WAVE_SD)
        artefacts += wave_sd * simulate_wave(rng, probe_count, _draw_log_uniform(rng, 15, 1000))
    if rng.random() < SHORT_WAVE_PROBABILITY:
        wave_sd = noise_sd * rng.uniform(0.2, 0.7)
        artefacts += wave_sd * simulate_wave(rng, probe_count, rng.uniform(3, 10))
    if rng.random() < OUTLIER_PROBABILITY:
        outlier_fraction = _draw_log_uniform(rng, 3e-4, 1e-2)
        outliers = simulate_outliers(rng, probe_count, outlier_fraction) * rng.uniform(0.5, 1)
        paired_mask = rng.random(probe_count) < rng.uniform(0, 0.3)
        artefacts += outliers + np.roll(outliers * paired_mask, 1)
    return artefacts


def _simulate_positions(rng: Generator, copy_number: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return exponentially spaced starts with a few large gaps, enriched for breakpoints."""
    probe_count = len(copy_number)
    gaps = rng.exponential(MEAN_PROBE_SPACING, probe_count)
    breakpoint_mask = np.append(False, np.diff(copy_number) != 0)
    gap_multiples = np.exp(rng.uniform(np.log(3), np.log(300), probe_count))
    large_gap_probability = LARGE_GAP_RATE * np.where(breakpoint_mask, gap_multiples / 2, 1)
    large_gap_mask = rng.random(probe_count) < large_gap_probability
    gaps = np.where(large_gap_mask, MEAN_PROBE_SPACING * gap_multiples, gaps)
    position = np.cumsum(gaps.astype(np.int64) + 1)
    return position - np.repeat(position[offsets[:-1]], np.diff(offsets))


def _draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
