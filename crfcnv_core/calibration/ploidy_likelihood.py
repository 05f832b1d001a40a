"""The likelihood of a sample's segments on a grid of purity, ploidy and compression.

Each segment comes from one population of `allelic_states`, which is summed out, or is an outlier.
The ploidy fixes the centre, since the sample's mean linear ratio is that of the mean copy number.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.allele_signal import find_columns
from crfcnv_core.calibration.allelic_states import POPULATIONS, compute_doubling_weight
from crfcnv_core.calibration.state_means import MIN_STATE_MEAN, compute_segment_variance
from crfcnv_core.inference.jit import ensure_contiguous, jit
from crfcnv_core.states import compute_expected_log2

# Set by hand on simulated samples.

MAX_SEGMENT_COUNT = 96  # the longest are used
# A segment counts fully from this many bases on. Errors of the platform's response are common to
# all segments, so together they count as no more than the second number.
FULL_WEIGHT_LENGTH, MAX_TOTAL_WEIGHT = 20e6, 40
# SD of a segment's level about its population's: per unit of distance from the mode, and constant.
RELATIVE_LEVEL_SD, CONSTANT_LEVEL_SD = 0.06, 0.012
# Probability that a long segment fits no population, and that a short one does not...
BROAD_OUTLIER_PROBABILITY, FOCAL_OUTLIER_PROBABILITY = 0.01, 0.3
FOCAL_OUTLIER_LENGTH = 3e6  # ...which falls by e in this many bases
OUTLIER_LEVEL_RANGE = 2.0
HOMOZYGOUS_DELETION_LENGTH = 15e6  # at which the prior of such a deletion falls by e
MAX_LEVEL, LEVEL_STEP = 2.5, 0.006  # of the tabulated levels, which start at MIN_STATE_MEAN


class Grid(NamedTuple):
    """The axes of a grid of solutions, each increasing."""

    purity: np.ndarray
    ploidy: np.ndarray
    compression: np.ndarray


def compute_deletion_prior(length: np.ndarray) -> np.ndarray:
    """Return the factor on the prior of a homozygous deletion of each `length`, in bases."""
    return np.exp(-np.minimum(length / HOMOZYGOUS_DELETION_LENGTH, 30))


class SegmentEvidence:
    """Both signals of the longest autosomal segments.

    Args:
        mean: (segments,) log2 ratios, relative to their mode.
        variance: (segments,) their sampling variances.
        length: (segments,) lengths in bases.
        allele_likelihood: (segments, columns) from `AlleleSignal.compute_likelihoods`.
    """

    def __init__(
        self,
        mean: np.ndarray,
        variance: np.ndarray,
        length: np.ndarray,
        allele_likelihood: np.ndarray,
    ) -> None:
        longest = np.argsort(-length, stable=True)[:MAX_SEGMENT_COUNT]
        self.mean, self.length = mean[longest].clip(MIN_STATE_MEAN, MAX_LEVEL), length[longest]
        variance = variance[longest] + compute_segment_variance(
            self.mean, RELATIVE_LEVEL_SD, CONSTANT_LEVEL_SD
        )
        weight = np.sqrt(np.minimum(self.length / FULL_WEIGHT_LENGTH, 1))
        self.weight = (weight * min(MAX_TOTAL_WEIGHT / weight.sum(), 1)).astype(np.float32)
        levels = np.arange(MIN_STATE_MEAN, MAX_LEVEL + 1, LEVEL_STEP, dtype=np.float32)[:, None]
        precision = (1 / variance).astype(np.float32)
        kernel = 1 / (1 + (levels - self.mean.astype(np.float32)) ** 2 * (precision / 5))
        self.level_density = 0.38 * np.sqrt(precision) * kernel * kernel * kernel  # Student's t(5)
        self.allele_likelihood = ensure_contiguous(allele_likelihood[longest].T, np.float32)
        is_focal = np.exp(-np.minimum(self.length / FOCAL_OUTLIER_LENGTH, 50))
        outlier = BROAD_OUTLIER_PROBABILITY + FOCAL_OUTLIER_PROBABILITY * is_focal
        outlier *= self.allele_likelihood.mean(axis=0) / OUTLIER_LEVEL_RANGE
        self.outlier_density = outlier.astype(np.float32)

    def estimate_baseline_fraction(self) -> float:
        """Return the weighted fraction of the segments that are balanced and lie at the mode."""
        at_mode = self.level_density[int(-MIN_STATE_MEAN / LEVEL_STEP)] * self.allele_likelihood[0]
        return float(np.average(at_mode > 10 * self.outlier_density, weights=self.weight))

    def compute_mean_levels(self, compression: np.ndarray) -> np.ndarray:
        """Return the level of the mean copy number under each of (compressions,) `compression`."""
        ratios = np.exp2(self.mean.clip(max=1) / compression[:, None])
        return compression * np.log2(ratios @ self.length / self.length.sum())

    def compute_centres(self, grid: Grid) -> np.ndarray:
        """Return the (purities, ploidies, compressions) level of two copies."""
        mean_log2 = compute_expected_log2(grid.ploidy, grid.purity[:, None])[..., None]
        return self.compute_mean_levels(grid.compression) - grid.compression * mean_log2

    def compute_log_likelihoods(self, grid: Grid, priors: np.ndarray) -> np.ndarray:
        """Evaluate every solution.

        Args:
            grid: The solutions.
            priors: (2, P) priors of POPULATIONS, without and with genome doubling.

        Returns:
            (purities, ploidies, compressions) log-likelihoods.
        """
        # Populations of one mean total share a level, so their allele terms are summed first.
        used = np.flatnonzero(priors.any(axis=0))
        populations, priors = POPULATIONS.select_populations(used), priors[:, used]
        totals, total_index = np.unique(populations.mean_total.round(6), return_inverse=True)
        undoubled, doubled = (np.bincount(total_index, prior) for prior in priors)
        total_prior = undoubled + np.outer(
            compute_doubling_weight(grid.ploidy), doubled - undoubled
        )
        conditional = priors.sum(axis=0) / (undoubled + doubled)[total_index]
        columns = find_columns(populations.compute_imbalances(grid.purity[:, None]))
        deletion_prior = compute_deletion_prior(self.length)
        log2 = compute_expected_log2(totals, grid.purity[:, None])
        centres = self.compute_centres(grid)

        log_likelihoods = np.empty(centres.shape)
        density = np.empty((*centres.shape[1:], len(self.mean)), np.float32)
        for row in range(len(grid.purity)):
            allele_terms = np.zeros((len(totals), len(self.mean)), np.float32)
            _sum_allele_terms(
                self.allele_likelihood, columns[row], conditional, total_index, allele_terms
            )
            allele_terms[0] *= deletion_prior
            density[:] = self.outlier_density
            level_steps = np.outer(grid.compression, log2[row])
            _add_densities(
                self.level_density, allele_terms, total_prior, centres[row], level_steps, density
            )
            log_likelihoods[row] = np.log(density, out=density) @ self.weight
        return log_likelihoods


@jit
def _sum_allele_terms(
    likelihood: np.ndarray,
    columns: np.ndarray,
    probability: np.ndarray,
    total_index: np.ndarray,
    sums: np.ndarray,
) -> None:
    for population in range(len(columns)):
        row, weight = likelihood[columns[population]], np.float32(probability[population])
        row_sums = sums[total_index[population]]
        for segment in range(len(row)):
            row_sums[segment] += weight * row[segment]


@jit
def _add_densities(
    level_density: np.ndarray,
    allele_terms: np.ndarray,
    total_prior: np.ndarray,
    centres: np.ndarray,
    level_steps: np.ndarray,
    density: np.ndarray,
) -> None:
    """Add every total's term to the (ploidies, compressions, segments) `density`."""
    for ploidy in range(centres.shape[0]):
        for compression in range(centres.shape[1]):
            for total in range(len(allele_terms)):
                level = centres[ploidy, compression] + level_steps[compression, total]
                row = min(
                    max(int((level - MIN_STATE_MEAN) / LEVEL_STEP + 0.5), 0), len(level_density) - 1
                )
                weight = np.float32(total_prior[ploidy, total])
                for segment in range(density.shape[2]):
                    term = level_density[row, segment] * allele_terms[total, segment]
                    density[ploidy, compression, segment] += weight * term
