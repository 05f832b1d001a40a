"""The sex that heterozygous SNPs on X show, whatever the log2 ratios of X are."""

import numpy as np

from crfcnv_core.genome.chromosomes import Sex
from crfcnv_core.profile import Profile

# Set by hand. Densities are SNPs per probe on X, relative to the autosomes. A female's heterozygous
# SNPs have about 0.7, and a male has only those of the pseudoautosomal regions and errors.
MIN_FEMALE_DENSITY, MAX_MALE_DENSITY = 0.3, 0.15
MIN_EXPECTED_COUNT = 25  # of heterozygous SNPs on X, at the autosomes' density
# Without a normal, a SNP is heterozygous if its BAF is within the first distance of 0.5, and
# homozygous beyond the second.
HETEROZYGOUS_RADIUS, POSSIBLY_HETEROZYGOUS_RADIUS = 0.2, 0.42


def infer_sex_from_alleles(profile: Profile, x_probes: slice) -> Sex:
    """Return "female" if X, at `x_probes`, is heterozygous, and "male" if its SNPs are not."""
    alleles = profile.alleles
    if alleles is None or not (autosome_mask := profile.autosome_mask).any():
        return "unknown"
    is_autosomal = autosome_mask[alleles.probe_index]
    is_on_x = (alleles.probe_index >= x_probes.start) & (alleles.probe_index < x_probes.stop)
    probe_ratio = (x_probes.stop - x_probes.start) / autosome_mask.sum()

    def compute_density(mask: np.ndarray) -> float:
        expected_count = probe_ratio * np.count_nonzero(mask & is_autosomal)
        count = np.count_nonzero(mask & is_on_x)
        return count / expected_count if expected_count >= MIN_EXPECTED_COUNT else np.nan

    distance = abs(np.where(np.isnan(alleles.genotype), alleles.baf, alleles.genotype) - 0.5)
    if compute_density(distance < HETEROZYGOUS_RADIUS) > MIN_FEMALE_DENSITY:
        return "female"
    is_genotyped = compute_density(distance >= 0) > MIN_FEMALE_DENSITY  # a file may omit X
    is_homozygous = compute_density(distance < POSSIBLY_HETEROZYGOUS_RADIUS) < MAX_MALE_DENSITY
    return "male" if is_genotyped and is_homozygous else "unknown"
