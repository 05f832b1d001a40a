"""A cohort of whole genomes on one platform, with the artefacts and events of real tumours.

Unlike the other simulators it works in bases, so that arm-level and focal events have their real
lengths. Every probability and range was set by hand, to resemble plots of real samples.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets
from crfcnv_core.simulate.tumours import ValueRange
from crfcnv_core.states import NEUTRAL

CHROMOSOME_LENGTHS = np.linspace(240e6, 45e6, 22)
CENTROMERE_POSITION = 0.38  # as a fraction of the chromosome
GC_SKEW = 0.5  # GC-rich regions are fewer and further from the mean than GC-poor ones
GC_EFFECT_SD = 0.03  # of a sample's loading on the GC track, in log2
RECURRENT_ARTEFACT_COUNT, RECURRENT_ARTEFACT_PROBES = 6, 8
RECURRENT_ARTEFACT_SD = 0.12  # of a sample's loading on each
ARM_EVENT_RANGE = (6, 18)
ARM_CHANGES = {-1: 0.5, 1: 0.4, 2: 0.1}  # in copies, with their probabilities
SUBCLONAL_PROBABILITY = 0.15
SUBCLONAL_FRACTION_RANGE = (0.4, 0.8)  # of the tumour's cells
FOCAL_EVENT_COUNT, FOCAL_LENGTH = 3, 3e6
FOCAL_COPY_NUMBERS = (0, 1, 3, 4, 8)


class _Platform(NamedTuple):
    """The probes that a cohort shares. Each array but `offsets` ends in (probes,)."""

    offsets: np.ndarray
    start: np.ndarray
    spacing: int
    arm_index: np.ndarray
    artefacts: np.ndarray  # (1 + RECURRENT_ARTEFACT_COUNT, probes): GC, then clusters of probes


def simulate_genome_cohort(
    sample_count: int,
    seed: int,
    *,
    probe_count: int = 3000,
    purity: ValueRange = (0.05, 0.9),
    reads_per_bin: float = 300,
    artefact_scale: float = 1.0,
) -> list[Profile]:
    """Simulate tumours with arm-level, subclonal and focal events, measured by read counts.

    Args:
        sample_count: Number of samples. Each depends only on the seed and its index.
        seed: Random seed, from 0.
        probe_count: Approximate number of bins.
        purity: Tumour fraction, or the limits of a uniform draw; 0 gives normal samples.
        reads_per_bin: Mean count at two copies.
        artefact_scale: Factor on the GC waves and the recurrent artefacts.

    Returns:
        Profiles labelled with the copy numbers of the altered cells, up to 5.
    """
    platform = _simulate_platform(np.random.default_rng([seed, 0]), probe_count)
    chromosomes = tuple(str(number + 1) for number in range(len(CHROMOSOME_LENGTHS)))
    loading_sds = [GC_EFFECT_SD] + [RECURRENT_ARTEFACT_SD] * RECURRENT_ARTEFACT_COUNT
    profiles = []
    for number in range(1, sample_count + 1):
        rng = np.random.default_rng([seed, number])
        fraction = rng.uniform(np.min(purity), np.max(purity))
        copy_number, cell_fraction = _simulate_tumour(rng, platform)
        ratio = 1 + fraction * cell_fraction * (copy_number / NEUTRAL - 1)
        bias = artefact_scale * rng.normal(0, loading_sds) @ platform.artefacts
        counts = rng.poisson(reads_per_bin * ratio * 2**bias)
        labels = copy_number.clip(max=5) if fraction else np.full_like(copy_number, NEUTRAL)
        profiles.append(
            Profile(
                f"G{number:03d}",
                chromosomes,
                platform.offsets,
                platform.start,
                platform.start + platform.spacing,
                np.log2((counts + 0.5) / reads_per_bin),
                copy_number=labels,
            )
        )
    return profiles


def simulate_gc_track(rng: Generator, probe_count: int) -> np.ndarray:
    """Return (probe_count,) skewed 1/f noise of unit SD, which varies at every scale as GC does."""
    frequencies = np.arange(1, probe_count // 2 + 1)
    spectrum = rng.normal(size=(len(frequencies), 2)) @ [1, 1j] / np.sqrt(frequencies)
    gaussian = np.fft.irfft(np.append(0, spectrum), probe_count)
    skewed = np.exp(GC_SKEW * gaussian / gaussian.std())
    return (skewed - skewed.mean()) / skewed.std()


def _simulate_platform(rng: Generator, probe_count: int) -> _Platform:
    spacing = int(CHROMOSOME_LENGTHS.sum() / probe_count)
    lengths = np.ceil(CHROMOSOME_LENGTHS / spacing).astype(int)
    offsets = compute_offsets(lengths)
    chromosome_index = np.arange(len(lengths)).repeat(lengths)
    start = (np.arange(offsets[-1]) - offsets[chromosome_index]) * spacing
    is_long_arm = start > CENTROMERE_POSITION * CHROMOSOME_LENGTHS[chromosome_index]
    cluster_starts = rng.integers(offsets[-1], size=(RECURRENT_ARTEFACT_COUNT, 1))
    clusters = (np.arange(offsets[-1]) - cluster_starts) // RECURRENT_ARTEFACT_PROBES == 0
    artefacts = np.vstack([simulate_gc_track(rng, offsets[-1]), clusters])
    return _Platform(offsets, start, spacing, 2 * chromosome_index + is_long_arm, artefacts)


def _simulate_tumour(rng: Generator, platform: _Platform) -> tuple[np.ndarray, np.ndarray]:
    """Return each probe's copy number, and the fraction of the tumour's cells that have it."""
    arm_count = 2 * len(CHROMOSOME_LENGTHS)
    arms = rng.choice(arm_count, rng.integers(*ARM_EVENT_RANGE), replace=False)
    arm_copy_number, arm_fraction = np.full(arm_count, NEUTRAL, np.int8), np.ones(arm_count)
    arm_copy_number[arms] += rng.choice(list(ARM_CHANGES), len(arms), p=list(ARM_CHANGES.values()))
    subclonal = arms[rng.random(len(arms)) < SUBCLONAL_PROBABILITY]
    arm_fraction[subclonal] = rng.uniform(*SUBCLONAL_FRACTION_RANGE, len(subclonal))

    copy_number = arm_copy_number[platform.arm_index]
    cell_fraction = arm_fraction[platform.arm_index]
    for start in rng.integers(len(copy_number), size=rng.poisson(FOCAL_EVENT_COUNT)):
        probes = slice(start, start + 2 + int(rng.exponential(FOCAL_LENGTH / platform.spacing)))
        copy_number[probes], cell_fraction[probes] = rng.choice(FOCAL_COPY_NUMBERS), 1
    return copy_number, cell_fraction
