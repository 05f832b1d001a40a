"""Events of one or two probes, which must be told from a sample's own outliers."""

import numpy as np

from crfcnv_core.inference.jit import jit

# Set by hand on simulated samples and on the exon sets.

MAX_SHORT_PROBES = 2
# A probe is an outlier from this z-score on. Below it, no pair offsets the prior odds of an event.
OUTLIER_Z = 3.5
# An outlier is comparable to a short block from this fraction of the block's residual on.
COMPARABLE_FRACTION = 0.7
PSEUDO_OUTLIER_COUNT = 0.1
PAIRED_OUTLIER_FRACTION = 0.1  # of outliers, whose neighbour shares their cause
# An uncalled probe is a candidate at this z-score, if at most this many outliers are comparable.
CANDIDATE_Z = 6.0
MAX_CANDIDATE_COUNT = 5


class Outliers:
    """The probes that lie far from the mean of their provisional segment.

    Args:
        values: (probes,) centred log2 ratios.
        weight: (probes,) precision weights.
        bounds: (segments + 1,) bounds of the provisional segments.
        means: (segments,) their means.
        sds: (segments,) the SD of a probe of weight 1 in each.

    Attributes:
        probes: (outliers,) increasing probe indices.
        z: (outliers,) their standardised residuals.
    """

    def __init__(
        self,
        values: np.ndarray,
        weight: np.ndarray,
        bounds: np.ndarray,
        means: np.ndarray,
        sds: np.ndarray,
    ) -> None:
        self.probe_count = len(values)
        self.probes, self.z = _find_outliers(values, weight, bounds, means, sds)
        is_pair = (np.diff(self.probes) == 1) & (self.z[1:] * self.z[:-1] > 0)
        self._joins_next = np.append(is_pair, False)[: len(self.z)]
        self._joins_previous = np.append(False, is_pair)[: len(self.z)]
        self._is_isolated = ~(self._joins_next | self._joins_previous)
        # An outlier beside a bound may belong to the segment on the other side.
        segments = bounds.searchsorted(self.probes + np.array([[-1], [1]]), "right") - 1
        segments = segments.clip(0, len(means) - 1)
        z_beside = (values[self.probes] - means[segments]) * np.sqrt(weight[self.probes])
        self._fits_neighbour = (abs(z_beside) < OUTLIER_Z * sds[segments]).any(axis=0)
        self._isolated_sizes = np.sort(abs(self.z[self._is_isolated]))

    def propose_bounds(self, include_isolated: bool) -> np.ndarray:
        """Return the bounds of runs of outliers, and if `include_isolated` of all single ones."""
        is_proposed = ~self._is_isolated | self._fits_neighbour | include_isolated
        starts = self.probes[is_proposed & ~self._joins_previous]
        return np.append(starts, self.probes[is_proposed & ~self._joins_next] + 1)

    def count_comparable(self, z: np.ndarray) -> np.ndarray:
        """Return the number of isolated outliers that are comparable to each z-score in `z`."""
        sizes = self._isolated_sizes
        return len(sizes) - sizes.searchsorted(COMPARABLE_FRACTION * abs(z))

    def estimate_probability(self, z: np.ndarray, probe_count: np.ndarray) -> np.ndarray:
        """Return the probability that noise makes a run of probes lie so far from its segment.

        Args:
            z: (runs,) typical standardised residual of each run's probes.
            probe_count: (runs,) 1 or 2.
        """
        other_count = np.maximum(self.count_comparable(z) - (probe_count == 1), 0)
        rate = (other_count + PSEUDO_OUTLIER_COUNT) / self.probe_count
        return np.where(probe_count == 1, rate, rate * (rate + PAIRED_OUTLIER_FRACTION))

    def list_candidates(self) -> np.ndarray:
        """Return the indices of isolated probes that stand out even among the outliers."""
        is_rare = self.count_comparable(self.z) <= MAX_CANDIDATE_COUNT
        return self.probes[self._is_isolated & is_rare & (abs(self.z) > CANDIDATE_Z)]


@jit
def _find_outliers(
    values: np.ndarray, weight: np.ndarray, bounds: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    probes, z, count = np.empty(len(values), np.int64), np.empty(len(values)), 0
    for j in range(len(means)):
        limit = (OUTLIER_Z * sds[j]) ** 2
        for i in range(bounds[j], bounds[j + 1]):
            residual = values[i] - means[j]
            if residual * residual * weight[i] > limit:
                probes[count], z[count] = i, residual * np.sqrt(weight[i]) / sds[j]
                count += 1
    return probes[:count].copy(), z[:count].copy()
