"""Sex inference from raw read depth, while a file is read. `sex_model` infers it from ratios."""

from collections.abc import Sequence

import numpy as np

from crfcnv_core.genome.assemblies import X_LAYOUTS
from crfcnv_core.genome.chromosomes import Sex, normalise_chromosome_name
from crfcnv_core.profile import EMPTY_BIN_LOG2

# Thresholds on read depth, in log2 relative to two copies. All were set by hand.
# Megabases of X that must hold a bin: on fewer, capture bias can halve or double the depth.
MIN_X_MEGABASES = 30
# Bins of Y beyond PAR1 that are needed to measure its depth.
MIN_Y_BINS = 10
# The quantile that measures the depth of Y, since over half of Y is an assembly gap.
Y_DEPTH_QUANTILE = 0.8
# Midway between one and two copies of X.
MAX_MALE_X_LOG2 = -0.5
# Above this, Y is present in most cells.
PRESENT_Y_LOG2 = -1.7
# Above this, some cells have Y, as do the normal cells in a tumour that lost it.
RESIDUAL_Y_LOG2 = -3.5
# Below this, Y has only background (mismapped) reads.
BACKGROUND_Y_LOG2 = -5.5


class DepthSexClassifier:
    """Classifies the sex of samples that share a set of bins, where their depth is unambiguous.

    Each method takes `log2_depth`: (n,) log2 read depth, centred on the autosomes.

    Attributes:
        x_mask: (n,) mask of the bins on X.
        y_mask: (n,) mask of the bins on Y.
    """

    def __init__(
        self, chromosomes: Sequence[str], chromosome_index: np.ndarray, start: np.ndarray
    ) -> None:
        """Locate the bins of X and Y.

        Args:
            chromosomes: Chromosome names.
            chromosome_index: (n,) index of each bin into `chromosomes`.
            start: (n,) start of each bin, in bases.
        """
        names = [normalise_chromosome_name(name) for name in chromosomes]
        self.x_mask = np.array([name == "X" for name in names])[chromosome_index]
        self.y_mask = np.array([name == "Y" for name in names])[chromosome_index]
        par1_end = max(layout.par1_end for layout in X_LAYOUTS.values())
        self._male_specific_mask = self.y_mask & (start > par1_end)
        self._x_megabase_count = len(np.unique(start[self.x_mask] // 10**6))

    def compute_y_depth(self, log2_depth: np.ndarray) -> float:
        """Return the log2 depth of Y beyond PAR1, or NaN with fewer than MIN_Y_BINS bins."""
        y_log2 = log2_depth[self._male_specific_mask & ~np.isnan(log2_depth)].clip(EMPTY_BIN_LOG2)
        return np.quantile(y_log2, Y_DEPTH_QUANTILE) if len(y_log2) >= MIN_Y_BINS else np.nan

    def classify_sample(self, log2_depth: np.ndarray) -> Sex:
        """Return the sex of a sample whose X may be altered, which requires bins on Y."""
        y_depth = self.compute_y_depth(log2_depth)
        if np.isnan(y_depth):
            return "unknown"
        sex_from_x = self._classify_by_x(log2_depth)
        if y_depth > (RESIDUAL_Y_LOG2 if sex_from_x == "male" else PRESENT_Y_LOG2):
            return "male"
        return "female" if sex_from_x == "female" or y_depth < BACKGROUND_Y_LOG2 else "unknown"

    def classify_normal(self, log2_depth: np.ndarray) -> Sex:
        """Return the sex of a normal sample, from X alone if Y is inconclusive."""
        sex = self.classify_sample(log2_depth)
        return self._classify_by_x(log2_depth) if sex == "unknown" else sex

    def _classify_by_x(self, log2_depth: np.ndarray) -> Sex:
        if self._x_megabase_count < MIN_X_MEGABASES:
            return "unknown"
        x_log2 = log2_depth[self.x_mask & (log2_depth > EMPTY_BIN_LOG2)]
        if not len(x_log2):
            return "unknown"
        return "male" if np.median(x_log2) < MAX_MALE_X_LOG2 else "female"
