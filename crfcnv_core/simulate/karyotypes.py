"""Allele-specific tumour genomes, made by a sequence of events, and their allele fractions."""

import numpy as np

from crfcnv_core.profile import Alleles
from crfcnv_core.states import NEUTRAL

# Set by hand, after the published profiles of solid tumours.

DOUBLING_PROBABILITY = 0.42
# Mean events on a chromosome: before any doubling, and after one.
EVENT_RATES = (0.8, 0.9)
# Probabilities of a loss, a gain and copy-neutral LOH, before any doubling and after one.
EVENT_PROBABILITIES = ((0.5, 0.35, 0.15), (0.7, 0.27, 0.03))
# Probabilities that an event covers the chromosome, one end of it, or an inner part.
EXTENT_PROBABILITIES = (0.3, 0.5, 0.2)
HETEROZYGOSITY = 0.33
HETEROZYGOUS_SD, HOMOZYGOUS_SD = 0.04, 0.015  # of an array's BAF
READ_ERROR = 0.002


def simulate_karyotype(
    rng: np.random.Generator, offsets: np.ndarray, is_doubled: bool
) -> np.ndarray:
    """Apply random losses, gains and copy-neutral LOH to a diploid genome.

    Args:
        rng: Random generator.
        offsets: (chromosomes + 1,) probe offsets of the chromosomes.
        is_doubled: Whether the genome then doubles, and has further events.

    Returns:
        (2, probes) int8 copies of each parental allele. No probe loses both.
    """
    copies = np.ones((2, offsets[-1]), np.int8)
    for stage in range(1 + is_doubled):
        copies *= 1 + stage
        for _ in range(rng.poisson(EVENT_RATES[stage] * (len(offsets) - 1))):
            chromosome = rng.integers(len(offsets) - 1)
            region = _draw_region(rng, copies[:, offsets[chromosome] : offsets[chromosome + 1]])
            allele, other = region[:: rng.choice([1, -1])]
            loss, gain, loh = rng.multinomial(1, EVENT_PROBABILITIES[stage]).astype(bool)
            is_present = allele > 0
            allele += gain & is_present
            allele -= (loss & is_present & (allele + other > 1)) | (loh & is_present & (other > 0))
            other += loh & is_present & (other > 0)
    return copies


def _draw_region(rng: np.random.Generator, chromosome: np.ndarray) -> np.ndarray:
    """Return a view of the (2, probes) `chromosome` that one event covers."""
    first, stop = np.sort(rng.integers(chromosome.shape[1] + 1, size=2))
    terminal = slice(stop) if rng.random() < 0.5 else slice(first, None)
    extents = slice(None), terminal, slice(first, stop)
    return chromosome[:, extents[rng.choice(len(extents), p=EXTENT_PROBABILITIES)]]


def simulate_alleles(
    rng: np.random.Generator,
    copies: np.ndarray,
    purity: float | np.ndarray,
    position: np.ndarray,
    depth: float | None = None,
) -> Alleles:
    """Draw a SNP at every probe, with the genotypes of a matched normal.

    Args:
        rng: Random generator.
        copies: (2, probes) copies of each parental allele in the altered cells.
        purity: Fraction of the cells that are altered: one value, or (probes,).
        position: (probes,) 0-based positions.
        depth: Mean reads at two copies, or None for an array.
    """
    probe_count = len(position)
    mixture = purity * copies + 1 - purity
    total = mixture.sum(axis=0).clip(READ_ERROR)
    genotype = np.where(
        rng.random(probe_count) < HETEROZYGOSITY, 0.5, rng.integers(2, size=probe_count)
    )
    b_copies = mixture[rng.integers(2, size=probe_count), np.arange(probe_count)]
    fraction = np.where(genotype == 0.5, b_copies / total, genotype)
    if depth is None:
        sd = HOMOZYGOUS_SD + (HETEROZYGOUS_SD - HOMOZYGOUS_SD) * 4 * fraction * (1 - fraction)
        baf = rng.normal(fraction, sd).clip(0, 1)
        return Alleles(np.arange(probe_count), position, baf, genotype)
    read_count = rng.poisson(depth * total / NEUTRAL).clip(1)
    baf = rng.binomial(read_count, fraction.clip(READ_ERROR, 1 - READ_ERROR)) / read_count
    return Alleles(np.arange(probe_count), position, baf, genotype, read_count.astype(float))
