"""MergeLevels (Willenbrock & Fridlyand 2005), as implemented in the R package aCGH."""

from functools import cache

import numpy as np
lazy from scipy import stats  # slow to import, and calling by thresholds does not need it

# Two levels merge if the Wilcoxon rank-sum p-value exceeds this: the default of aCGH.
WILCOXON_ALPHA = 1e-4
# Significance level of the Ansari-Bradley test of the residuals: the default of aCGH.
ANSARI_ALPHA = 0.05
# As in aCGH, levels with fewer probes are not tested, and merge only by their distance.
MIN_TESTED_PROBES = 4
# The search over the distance threshold θ, in thousandths of log2 so that its steps are exact.
# Smallest θ: the default of aCGH.
MIN_THETA = 50
# Largest θ: the default of aCGH.
MAX_THETA = 500
# Step of the upward search, as in aCGH.
COARSE_THETA_STEP = 40
# Step of the downward search that follows, as in aCGH.
FINE_THETA_STEP = 2

type Group = tuple[int, ...]  # indices of the original levels that have been merged


def merge_levels(values: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, float]:
    """Merge levels at the largest θ that leaves the dispersion of the residuals unchanged.

    Args:
        values: (probes,) log2 ratios.
        fitted: (probes,) the mean of each probe's segment.

    Returns:
        The (probes,) merged levels, and θ in log2.
    """
    levels, level_index = np.unique(fitted, return_inverse=True)
    merger = _LevelMerger(values, levels, level_index)

    @cache
    def has_dispersion_changed(merged: tuple[float, ...]) -> bool:
        with np.errstate(invalid="ignore", divide="ignore"):  # constant data has a NaN p-value
            test = stats.ansari(values - np.array(merged)[level_index], values - fitted)
        return not test.pvalue >= ANSARI_ALPHA

    theta = MIN_THETA
    while theta < MAX_THETA and not has_dispersion_changed(merger.merge_within(theta)):
        theta = min(theta + COARSE_THETA_STEP, MAX_THETA)
    while MIN_THETA < theta < MAX_THETA and has_dispersion_changed(merger.merge_within(theta)):
        theta -= FINE_THETA_STEP
    return np.array(merger.merge_within(theta))[level_index], theta / 1000


class _LevelMerger:
    """Agglomerative merging of one sample's levels, with medians and tests cached across θ."""

    def __init__(self, values: np.ndarray, levels: np.ndarray, level_index: np.ndarray) -> None:
        self._levels = levels
        split_indices = np.cumsum(np.bincount(level_index))[:-1]
        self._level_values = np.split(values[np.argsort(level_index)], split_indices)
        self._medians: dict[Group, float] = {}
        self._test_results: dict[tuple[Group, Group], bool] = {}

    def merge_within(self, theta: int) -> tuple[float, ...]:
        """Return the merged level of each original level, for θ in thousandths."""
        max_gap = 2 ** (theta / 1000) - 1
        groups: list[Group] = [(index,) for index in range(len(self._levels))]
        group_levels = self._levels.copy()
        while (index := self._find_mergeable_pair(groups, group_levels, max_gap)) is not None:
            union = groups[index] + groups[index + 1]
            del groups[index : index + 2]
            group_levels = np.delete(group_levels, [index, index + 1])
            median = self._compute_median(union)
            union_index = np.searchsorted(group_levels, median)
            groups.insert(union_index, union)
            group_levels = np.insert(group_levels, union_index, median)
        merged = np.empty(len(self._levels))
        for group, level in zip(groups, group_levels, strict=True):
            merged[list(group)] = level
        return tuple(merged)

    def _find_mergeable_pair(
        self, groups: list[Group], group_levels: np.ndarray, max_gap: float
    ) -> int | None:
        """Return the lower index of the closest adjacent pair that may merge, in linear ratio."""
        gaps = np.diff(2**group_levels)
        for index in np.argsort(gaps, kind="stable"):
            if gaps[index] <= max_gap or self._are_similar(groups[index], groups[index + 1]):
                return int(index)
        return None

    def _collect_values(self, group: Group) -> np.ndarray:
        return np.concatenate([self._level_values[index] for index in group])

    def _compute_median(self, group: Group) -> float:
        if group not in self._medians:
            self._medians[group] = float(np.median(self._collect_values(group)))
        return self._medians[group]

    def _are_similar(self, lower: Group, upper: Group) -> bool:
        if (lower, upper) not in self._test_results:
            self._test_results[lower, upper] = _have_same_location(
                self._collect_values(lower), self._collect_values(upper)
            )
        return self._test_results[lower, upper]


def _have_same_location(first: np.ndarray, second: np.ndarray) -> bool:
    """Run the Wilcoxon rank-sum test, which is exact for small samples without ties."""
    smaller_count, larger_count = sorted((len(first), len(second)))
    if smaller_count < MIN_TESTED_PROBES:
        return False
    total_count = smaller_count + larger_count
    is_small = larger_count < 50 or (smaller_count <= 10 and total_count <= 100)
    is_exact = is_small and len(np.union1d(first, second)) == total_count
    test = stats.mannwhitneyu(first, second, method="exact" if is_exact else "asymptotic")
    return test.pvalue > WILCOXON_ALPHA
