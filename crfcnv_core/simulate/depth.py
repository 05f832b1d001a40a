"""A labelled cohort of read depths over one region, with shared variants and site effects.

The constants were set by hand, to represent low-coverage whole-genome sequencing.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile
from crfcnv_core.simulate.tumours import check_minimum, simulate_wave
from crfcnv_core.states import NEUTRAL

BIN_WIDTH = 2000  # bases
READ_LENGTH = 100  # bases
COVERAGE_RANGE = (4, 10)  # limits of a sample's mean depth
OVERDISPERSION = 3.0  # variance of the read counts, relative to Poisson
BACKGROUND_FRACTION = 0.005  # depth of mismapped reads, relative to that of two copies
MISSING_BIN_FRACTION = 0.08  # the same bins are missing in every sample
SITE_WAVE_PERIOD = 14  # of the smooth part of the site effects, in bins


class Allele(NamedTuple):
    """A copy-number variant that segregates in the population."""

    start: float  # as a fraction of the region
    end: float  # as a fraction of the region
    copy_change: int
    frequency: float


ALLELES = (
    Allele(0.22, 0.36, -1, 0.10),
    Allele(0.30, 0.38, -1, 0.03),
    Allele(0.52, 0.70, 1, 0.06),
    Allele(0.62, 0.68, 2, 0.02),
    Allele(0.84, 0.87, -1, 0.05),
)


def simulate_depth_cohort(
    sample_count: int = 80, seed: int = 0, *, bin_count: int = 400, site_sd: float = 0.2
) -> list[Profile]:
    """Simulate diploid individuals, each of whose haplotypes carries at most one of ALLELES.

    Args:
        sample_count: Number of individuals. Each depends only on the seed and its number.
        seed: Random seed, from 0.
        bin_count: Number of bins in the region, including the missing ones.
        site_sd: SD of the natural log of the per-bin depth multipliers that all samples share.

    Returns:
        Labelled profiles with `depth`, named D01, D02 and so on.
    """
    check_minimum(1, {"sample_count": sample_count, "bin_count": bin_count})
    check_minimum(0, {"seed": seed, "site_sd": site_sd})
    cohort_rng = np.random.default_rng([seed, 0])
    site_multipliers = _simulate_site_multipliers(cohort_rng, bin_count, site_sd)
    missing_mask = cohort_rng.random(bin_count) < MISSING_BIN_FRACTION
    return [
        _simulate_individual(
            f"D{number:02d}", np.random.default_rng([seed, number]), site_multipliers, missing_mask
        )
        for number in range(1, sample_count + 1)
    ]


def _simulate_site_multipliers(rng: np.random.Generator, bin_count: int, sd: float) -> np.ndarray:
    wave = simulate_wave(rng, bin_count, SITE_WAVE_PERIOD)
    white_noise = rng.standard_normal(bin_count)
    return np.exp(sd * (0.6 * wave + 0.8 * white_noise))  # 0.6² + 0.8² = 1


def _simulate_individual(
    name: str, rng: np.random.Generator, site_multipliers: np.ndarray, missing_mask: np.ndarray
) -> Profile:
    bin_count = len(site_multipliers)
    copy_number = _simulate_haplotype(rng, bin_count) + _simulate_haplotype(rng, bin_count)
    coverage = rng.uniform(*COVERAGE_RANGE)
    expected_depth = coverage * site_multipliers * (copy_number / NEUTRAL + BACKGROUND_FRACTION)
    depth_per_count = OVERDISPERSION * READ_LENGTH / BIN_WIDTH
    depth = depth_per_count * rng.poisson(expected_depth / depth_per_count)
    log2 = np.log2(np.maximum(depth / coverage, 2**EMPTY_BIN_LOG2))
    log2[missing_mask] = np.nan
    start = np.arange(bin_count) * BIN_WIDTH
    return Profile.from_arrays(
        log2, "1", start, start + BIN_WIDTH, name=name, copy_number=copy_number, depth=depth
    )


def _simulate_haplotype(rng: np.random.Generator, bin_count: int) -> np.ndarray:
    copy_number = np.ones(bin_count, int)
    cumulative_frequencies = np.cumsum([allele.frequency for allele in ALLELES])
    allele_index = np.searchsorted(cumulative_frequencies, rng.random())
    if allele_index < len(ALLELES):  # otherwise the reference allele
        allele = ALLELES[allele_index]
        variant_bins = slice(int(allele.start * bin_count), int(allele.end * bin_count))
        copy_number[variant_bins] += allele.copy_change
    return copy_number
