"""The measurements from which sex is inferred: the levels of X and Y against the autosomes."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.genome.chromosomes import normalise_chromosome_name, select_autosomes
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median

# All of these constants were set by hand.
# The autosomes are summarised by the medians of at most this many blocks: about 20 Mb each.
MAX_AUTOSOME_BLOCKS = 150
# The same for X.
MAX_X_BLOCKS = 8
# Fewest probes in a block, unless there is only one block.
MIN_BLOCK_PROBES = 10
# Most probes of a block that are used, for speed.
MAX_BLOCK_PROBES = 200
# Levels that are closer than this, in log2, have one copy number.
LEVEL_TOLERANCE = 0.2
# SD of the medians of unaltered blocks beyond their sampling error, in log2.
BLOCK_SD = 0.03
# A mode of the blocks at zero counts this much more, since most input is already centred.
ZERO_MODE_BONUS = 1.5
# A block this many SDs from the centre is altered.
ALTERED_BLOCK_SDS = 3.5
# Fraction of the blocks that must be altered to show the size of a one-copy change.
MIN_ALTERED_FRACTION = 0.03
# Noise is compared in windows of these many probes, each with the fewest probes that it needs.
# The longer shows correlated noise, which X has against a baseline of both sexes.
NOISE_WINDOWS = {1: 20, 20: 2000}
# Most pairs of windows on which noise is measured, for speed.
MAX_WINDOW_PAIRS = 1000
# X or Y is noisier than the autosomes if its noise exceeds theirs by this factor.
NOISY_RATIO = 1.3
# Floor of a noise SD, in log2, for noise-free input.
MIN_NOISE_SD = 0.001
# The median absolute difference of two standard normal values.
MEDIAN_ABSOLUTE_DIFFERENCE = 0.954


class Level(NamedTuple):
    """X or Y, in log2 relative to the autosomal centre.

    Attributes:
        probes: Its slice of the profile's probes.
        median: The median of its probes.
        low: The level of the blocks around the lower quartile of its block medians.
        high: The same for the upper quartile.
        noise_ratio: Its weighted noise SD over that of the autosomes; 1 with too few probes.
    """

    probes: slice
    median: float
    low: float
    high: float
    noise_ratio: float

    @property
    def is_noisy(self) -> bool:
        """Whether its probes are clearly less precise than their weights state."""
        return self.noise_ratio > NOISY_RATIO


class SexLevels(NamedTuple):
    """One sample's measurements.

    Attributes:
        has_autosomes: If not, `centre` is the bulk of the sex chromosomes.
        centre: Log2 ratio of two autosomal copies.
        cell_fraction: Fraction of cells that the broad autosomal changes imply if each is of one
            copy; 0 without such changes. An array's compression lowers it.
        x: The level of X, or None if the profile lacks it.
        y: The same for Y.
    """

    has_autosomes: bool
    centre: float
    cell_fraction: float
    x: Level | None
    y: Level | None


def measure_sex_levels(profile: Profile, centre: float | None = None) -> SexLevels | None:
    """Measure X and Y against the autosomes.

    Args:
        profile: The sample.
        centre: Log2 ratio of two autosomal copies, or None to estimate it.

    Returns:
        The levels, or None if the profile has no sex chromosome.
    """
    baseline_mask = select_autosomes(profile.chromosomes)
    has_autosomes = bool(profile.autosome_mask.any()) if baseline_mask.all() else True
    slices = {
        normalise_chromosome_name(name): probes
        for (name, probes), is_baseline in zip(
            profile.iter_chromosomes(), baseline_mask, strict=True
        )
        if not (is_baseline and has_autosomes)
    }
    if not slices.keys() & {"X", "Y"}:
        return None

    indices = np.flatnonzero(profile.expand_to_probes(baseline_mask))
    indices = indices[:: 1 + len(indices) // (MAX_AUTOSOME_BLOCKS * MAX_BLOCK_PROBES)]
    indices = _select_covered_probes(profile, indices)
    medians = _compute_block_medians(profile.log2[indices], MAX_AUTOSOME_BLOCKS)
    noise_sd = _estimate_local_noise(profile, indices, window=1)
    block_sd = np.hypot(BLOCK_SD, noise_sd * np.sqrt(np.pi / 2 * len(medians) / len(indices)))
    mode = _find_mode(medians, block_sd) if centre is None else centre

    def measure_level(probes: slice) -> Level:
        covered = _select_covered_probes(profile, np.arange(probes.start, probes.stop))
        log2 = profile.log2[covered] - mode
        blocks = np.sort(_compute_block_medians(log2, MAX_X_BLOCKS))
        quartiles = blocks[[len(blocks) // 4, -1 - len(blocks) // 4]]
        low, high = (
            float(compute_median(blocks[abs(blocks - quartile) < LEVEL_TOLERANCE]))
            for quartile in quartiles
        )
        ratios = [
            _estimate_local_noise(profile, covered, window)
            / _estimate_local_noise(profile, indices, window)
            for window, min_probe_count in NOISE_WINDOWS.items()
            if min(len(covered), len(indices)) >= min_probe_count
        ]
        noise_ratio = max(ratios, default=1.0)
        return Level(probes, float(compute_median(log2)), low, high, noise_ratio)

    x, y = (measure_level(slices[name]) if name in slices else None for name in "XY")
    return SexLevels(has_autosomes, mode, _estimate_cell_fraction(medians - mode, block_sd), x, y)


def _select_covered_probes(profile: Profile, indices: np.ndarray) -> np.ndarray:
    """Drop empty bins if over a quarter have reads: over half of Y is an assembly gap."""
    covered = indices[profile.log2[indices] > ZERO_COVERAGE_LOG2]
    return covered if len(covered) > len(indices) / 4 else indices


def _compute_block_medians(log2: np.ndarray, max_block_count: int) -> np.ndarray:
    block_count = min(max(len(log2) // MIN_BLOCK_PROBES, 1), max_block_count)
    block_size = min(len(log2) // block_count, MAX_BLOCK_PROBES)
    selected = np.linspace(0, len(log2) - 1, block_count * block_size).round().astype(int)
    return np.median(log2[selected].reshape(block_count, block_size), axis=1)


def _estimate_local_noise(profile: Profile, indices: np.ndarray, window: int) -> float:
    """Return the SD of a median of `window` probes of typical weight, from adjacent windows."""
    indices = indices[:: 1 + len(indices) // MAX_WINDOW_PAIRS]
    pairs = profile.log2.take(indices[:, None] + np.arange(-window, window), mode="clip")
    middles = np.sort(pairs.reshape(-1, 2, window))[:, :, window // 2]
    differences = abs(middles[:, 1] - middles[:, 0])
    if profile.weight is not None:
        typical_weight = profile.weight[:: 1 + len(profile) // MAX_BLOCK_PROBES].mean()
        differences *= np.sqrt(profile.weight[indices] / typical_weight)
    return max(float(compute_median(differences)) / MEDIAN_ABSOLUTE_DIFFERENCE, MIN_NOISE_SD)


def _find_mode(medians: np.ndarray, block_sd: float) -> float:
    is_near = abs(medians[:, None] - medians) < 2 * block_sd
    prior = 1 + ZERO_MODE_BONUS * np.exp(-0.5 * (medians / (2 * block_sd)) ** 2)
    best = np.argmax(is_near.sum(axis=1) * prior)
    neighbourhood = abs(medians - compute_median(medians[is_near[best]])) < 3 * block_sd
    return float(compute_median(medians[neighbourhood]))


def _estimate_cell_fraction(deviations: np.ndarray, block_sd: float) -> float:
    altered = deviations[abs(deviations) > ALTERED_BLOCK_SDS * block_sd]
    if len(altered) <= MIN_ALTERED_FRACTION * len(deviations):
        return 0.0
    return min(float(compute_median(2 * abs(2**altered - 1))), 1.0)
