"""Simulated arrays for the lessons, with only the three states loss, neutral and gain."""

import numpy as np

from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets
from crfcnv_core.simulate.tumours import (
    build_evenly_spaced_profile,
    simulate_copy_numbers,
    simulate_outliers,
    simulate_wave,
)
from crfcnv_core.states import compute_expected_log2

# Set by hand, so that the lessons' figures show all three states.
STATE_PROBABILITIES = (0, 0.22, 0.56, 0.22)  # of a segment, by copy number
PURITY = 0.8
WAVE_PERIOD = 30  # probes


def simulate_array(
    seed: int,
    chromosome_count: int,
    probes_per_chromosome: int,
    noise_sd: float,
    wave_sd: float = 0,
    outlier_fraction: float = 0,
    breakpoint_rate: float = 5,
) -> Profile:
    """Return a fully labelled profile with copy numbers 1, 2 and 3.

    Args:
        seed: Seed of the random generator.
        chromosome_count: Number of chromosomes.
        probes_per_chromosome: Number of probes on each.
        noise_sd: Standard deviation of the white noise, in log2.
        wave_sd: Standard deviation of the waves, in log2.
        outlier_fraction: Expected fraction of the probes that are outliers.
        breakpoint_rate: Poisson rate of breakpoints, as in `simulate_copy_numbers`.
    """
    rng = np.random.default_rng(seed)
    offsets = compute_offsets([probes_per_chromosome] * chromosome_count)
    copy_number = simulate_copy_numbers(rng, offsets, breakpoint_rate, STATE_PROBABILITIES)
    log2 = rng.normal(compute_expected_log2(copy_number, PURITY), noise_sd)
    log2 += simulate_artefacts(rng, len(log2), wave_sd, outlier_fraction)
    return build_evenly_spaced_profile(f"Array {seed}", log2, copy_number, offsets)


def simulate_artefacts(
    rng: np.random.Generator, probe_count: int, wave_sd: float, outlier_fraction: float
) -> np.ndarray:
    """Return (probe_count,) log2 offsets: the sum of waves and outliers."""
    waves = wave_sd * simulate_wave(rng, probe_count, period=WAVE_PERIOD)
    return waves + simulate_outliers(rng, probe_count, outlier_fraction)


def get_true_states(profile: Profile) -> np.ndarray:
    """Return each probe's label as a state index: 0 for loss, 1 for neutral and 2 for gain."""
    return np.asarray(profile.copy_number) - 1
