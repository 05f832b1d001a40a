"""One sample's segments, and the levels from which their copy numbers are called."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.cbs.smoothing import OUTLIER_SD
from crfcnv_core.genome.chromosomes import is_autosome
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_run_medians

# Largest distance of a sample's centre from zero, in log2; set by hand.
MAX_CENTRE = 1.0
# About one genome in this many without variants has a significant segment; set by hand.
GENOMES_PER_FALSE_POSITIVE = 100


class Segments(NamedTuple):
    """A segmentation of one sample.

    Attributes:
        profile: The sample.
        values: (probes,) log2 ratios as segmented: after imputation and any smoothing.
        noise_sd: Standard deviation of the noise before smoothing, in log2.
        bounds: (segments + 1,) first probe of each segment, then the probe count.
    """

    profile: Profile
    values: np.ndarray
    noise_sd: float
    bounds: np.ndarray

    def compute_means(self) -> np.ndarray:
        """Return the (segments,) weighted means of `values`: DNAcopy's `seg.mean`."""
        return self._sum_weighted(self.values) / self._sum_weighted(1.0)

    def compute_centred_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute each segment's winsorised mean, relative to the sample's centre.

        Returns:
            The (segments,) levels in log2, and whether each differs significantly from 0.
        """
        lengths = np.diff(self.bounds)
        weight_sums = self._sum_weighted(1.0)
        medians = compute_run_medians(self.values, self.bounds)
        clip_limit = OUTLIER_SD * self.noise_sd
        residuals = (self.values - np.repeat(medians, lengths)).clip(-clip_limit, clip_limit)
        levels = medians + self._sum_weighted(residuals) / weight_sums
        levels -= self._estimate_centre(levels, lengths)
        z_threshold = np.sqrt(2 * np.log(GENOMES_PER_FALSE_POSITIVE * len(self.values)))
        return levels, np.abs(levels) * np.sqrt(weight_sums) >= z_threshold * self.noise_sd

    def _sum_weighted(self, values: np.ndarray | float) -> np.ndarray:
        """Return each segment's weighted sum, with the weights scaled to a mean of 1."""
        weight = self.profile.weight
        weighted = values if weight is None else values * weight / weight.mean()
        return np.add.reduceat(np.broadcast_to(weighted, len(self.values)), self.bounds[:-1])

    def _estimate_centre(self, levels: np.ndarray, lengths: np.ndarray) -> float:
        """Return the value nearest 0 in the interquartile range of the autosomal probes' levels."""
        chromosome_index = np.searchsorted(self.profile.offsets, self.bounds[:-1], side="right") - 1
        is_autosomal = np.array(list(map(is_autosome, self.profile.chromosomes)))[chromosome_index]
        probe_counts = np.where(is_autosomal, lengths, 0) if is_autosomal.any() else lengths
        order = np.argsort(levels)
        cumulative_counts = np.cumsum(probe_counts[order])
        total_count = cumulative_counts[-1]
        quartile_ranks = np.searchsorted(cumulative_counts, [total_count / 4, total_count * 3 / 4])
        lower_quartile, upper_quartile = levels[order[quartile_ranks]]
        centre = min(max(0.0, lower_quartile), upper_quartile)
        return min(max(centre, -MAX_CENTRE), MAX_CENTRE)
