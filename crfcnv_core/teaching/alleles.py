"""Two tumours with identical log2 ratios, of which one has copy-neutral loss of heterozygosity."""

from dataclasses import replace

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.methods import create_caller
from crfcnv_core.profile import Alleles, Profile
from crfcnv_core.runs import compute_offsets
from crfcnv_core.simulate.tumours import build_evenly_spaced_profile
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# The example is constructed by hand. Every variant is on the first chromosome.
CHROMOSOME_COUNT = 6
PROBES_PER_CHROMOSOME = 400
LOSS_PROBES = slice(40, 110)
LOH_PROBES = slice(160, 260)
GAIN_PROBES = slice(300, 370)
LOG2_NOISE_SD = 0.12
BAF_NOISE_SD = 0.03
PURITIES = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
LOH_STATE = 3  # follows loss, neutral and gain


def build_true_copy_numbers(has_loh: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the (probes,) total and minor copy numbers of the tumour cells."""
    total = np.full(CHROMOSOME_COUNT * PROBES_PER_CHROMOSOME, NEUTRAL, np.int8)
    minor = np.ones_like(total)
    total[LOSS_PROBES], total[GAIN_PROBES] = 1, 3
    minor[LOSS_PROBES] = 0
    if has_loh:
        minor[LOH_PROBES] = 0
    return total, minor


def simulate_tumour(has_loh: bool, purity: float) -> Profile:
    """Return a profile with a SNP at each probe. `has_loh` changes only the allele fractions.

    Args:
        has_loh: Whether both copies of LOH_PROBES come from one parent.
        purity: Fraction of the cells that are tumour cells.
    """
    rng = np.random.default_rng(0)
    total, minor = build_true_copy_numbers(has_loh)
    log2 = rng.normal(compute_expected_log2(total, purity), LOG2_NOISE_SD)
    offsets = compute_offsets([PROBES_PER_CHROMOSOME] * CHROMOSOME_COUNT)
    profile = build_evenly_spaced_profile("Tumour", log2, total, offsets)

    is_b_on_minor, is_b_on_major = rng.integers(0, 2, (2, len(total)))
    genotype = (is_b_on_minor + is_b_on_major) / NEUTRAL
    tumour_b_count = is_b_on_minor * minor + is_b_on_major * (total - minor)
    b_count = purity * tumour_b_count + (1 - purity) * NEUTRAL * genotype
    expected_baf = b_count / (purity * total + (1 - purity) * NEUTRAL)
    baf = rng.normal(expected_baf, BAF_NOISE_SD).clip(0, 1)
    return replace(profile, alleles=Alleles(np.arange(len(total)), profile.start, baf, genotype))


def call_tumour(has_loh: bool, purity: float, uses_alleles: bool) -> Calls:
    """Return the default method's calls on `simulate_tumour`, with or without its alleles."""
    profile = simulate_tumour(has_loh, purity)
    return create_caller("crf").call(profile if uses_alleles else replace(profile, alleles=None))


def classify_copy_numbers(total: np.ndarray, minor: np.ndarray | None) -> np.ndarray:
    """Return 0 for loss, 1 for neutral, 2 for gain or LOH_STATE, for each pair of copy numbers."""
    states = np.sign(total - NEUTRAL) + 1
    return states if minor is None else np.where((states == 1) & (minor == 0), LOH_STATE, states)


def classify_probes(calls: Calls) -> np.ndarray:
    """Return the (probes,) result of `classify_copy_numbers` for `calls`."""
    minor = calls.minor_copy_number
    if minor is not None:
        minor = calls.expand_to_probes(minor)
    return classify_copy_numbers(calls.path, minor)


def select_heterozygous_snps(profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Return the probe indices and the fractions of the first chromosome's heterozygous SNPs."""
    snps = profile.alleles
    if snps is None:
        return np.arange(0), np.empty(0)
    mask = (snps.genotype == 0.5) & (snps.probe_index < PROBES_PER_CHROMOSOME)
    return snps.probe_index[mask], snps.baf[mask]
