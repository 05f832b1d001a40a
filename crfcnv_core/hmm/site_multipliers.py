"""Site multipliers: the factor in a bin's depth that is common to all samples of a cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crfcnv_core.genome.bins import encode_bins
from crfcnv_core.genome.chromosomes import is_autosome
from crfcnv_core.hmm.depth_emissions import get_depth
from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile
from crfcnv_core.runs import compute_offsets

# All of these constants were set by hand.
# Samples that a site needs. With fewer, as in a family, a shared variant resembles a site effect.
MIN_SAMPLE_COUNT = 8
# Pseudo-count of samples for a multiplier of 1.
MULTIPLIER_PRIOR_STRENGTH = 2.0
# A site below this fraction of the diploid depth is unmeasurable.
MIN_RELATIVE_DEPTH = 0.1


class SiteModel:
    """A cohort whose bins are matched into sites by chromosome and start.

    Arrays over bins concatenate the samples in order.

    Attributes:
        profiles: The samples, with read depth.
        mean_depths: Each sample's initial diploid depth.
        site_index: (bins,) the site of each bin.
        is_shared: (sites,) whether the site occurs at least MIN_SAMPLE_COUNT times.
        is_masked: (sites,) whether a shared autosomal site is unmeasurable on average.
    """

    def __init__(self, profiles: Sequence[Profile], mean_depths: Sequence[float]) -> None:
        self.profiles = profiles
        self.mean_depths = mean_depths
        keys = encode_bins(
            [profile.chromosomes for profile in profiles],
            [profile.chromosome_index for profile in profiles],
            [profile.start for profile in profiles],
        )
        _, self.site_index, self._bin_counts = np.unique(
            np.concatenate(keys), return_inverse=True, return_counts=True
        )
        self.is_shared = self._bin_counts >= MIN_SAMPLE_COUNT

        # Only autosomes are masked: Y has no reads in females, which is not a site effect.
        is_autosomal = np.zeros(len(self._bin_counts), bool)
        is_autosomal[self.site_index] = np.concatenate(
            [profile.autosome_mask for profile in profiles]
        )
        depth_sums = np.bincount(self.site_index, self._compute_relative_depth(mean_depths))
        is_unmeasurable = depth_sums < MIN_RELATIVE_DEPTH * self._bin_counts
        self.is_masked = self.is_shared & is_autosomal & is_unmeasurable

    def estimate_initial_multipliers(self) -> np.ndarray:
        """Return each site's median relative depth, which assumes a diploid median sample.

        Returns:
            (sites,) multipliers; 1 where the site is not shared or the median is unmeasurable.
        """
        sample_depths = self._split_by_sample(self._compute_relative_depth(self.mean_depths))
        relative_depth = np.concatenate(
            list(map(_normalise_non_autosomes, self.profiles, sample_depths, strict=True))
        )
        # Sorting by site, then by depth, puts each site's NaNs after its valid values.
        order = np.lexsort((relative_depth, self.site_index))
        valid_counts = np.bincount(self.site_index, relative_depth >= 0).astype(int)
        median_index = compute_offsets(self._bin_counts)[:-1] + valid_counts // 2
        medians = relative_depth[order[median_index]]
        return np.where(self.is_shared & (medians > MIN_RELATIVE_DEPTH), medians, 1)

    def estimate_multipliers(self, mean_depths: Sequence[float], dosage: np.ndarray) -> np.ndarray:
        """Divide observed by expected depth given the calls, so that carriers cause no bias.

        Args:
            mean_depths: Each sample's fitted diploid depth.
            dosage: (bins,) called copy number / 2. Bins at 0 are excluded.

        Returns:
            (sites,) multipliers; 1 where the site is not shared or is masked.
        """
        site_count = len(self.is_shared)
        relative_depth = np.where(dosage > 0, self._compute_relative_depth(mean_depths), 0)
        observed = np.bincount(self.site_index, relative_depth, site_count)
        expected = np.bincount(self.site_index, dosage, site_count)
        ratio = (observed + MULTIPLIER_PRIOR_STRENGTH) / (expected + MULTIPLIER_PRIOR_STRENGTH)
        return np.where(self.is_shared & ~self.is_masked, ratio, 1)

    def correct_profiles(self, multipliers: np.ndarray) -> list[Profile]:
        """Divide each bin's depth by its site's multiplier.

        Args:
            multipliers: (sites,) positive factors.

        Returns:
            The profiles with new depths and log2 ratios. Weights are scaled by the multipliers,
            since a site with fewer reads is noisier. The depth at a masked site is NaN.
        """
        sample_multipliers = self._split_by_sample(multipliers[self.site_index])
        sample_masks = self._split_by_sample(self.is_masked[self.site_index])
        arguments = self.profiles, self.mean_depths, sample_multipliers, sample_masks
        return list(map(_correct_profile, *arguments, strict=True))

    def _compute_relative_depth(self, mean_depths: Sequence[float]) -> np.ndarray:
        depth = np.nan_to_num(np.concatenate([get_depth(profile) for profile in self.profiles]))
        return depth / np.repeat(mean_depths, [len(profile) for profile in self.profiles])

    def _split_by_sample(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([len(profile) for profile in self.profiles])[:-1])


def add_uncorrected_note(profiles: Sequence[Profile]) -> list[Profile]:
    """Return `profiles`, each with a note that no site multipliers were applied."""
    note = f"No site multipliers: they need {MIN_SAMPLE_COUNT} samples with the same bins."
    return [replace(profile, notes=(*profile.notes, note)) for profile in profiles]


def _correct_profile(
    profile: Profile, mean_depth: float, multipliers: np.ndarray, is_masked: np.ndarray
) -> Profile:
    depth = get_depth(profile) / multipliers
    ratio = np.nan_to_num(depth / mean_depth).clip(2**EMPTY_BIN_LOG2, 2**-EMPTY_BIN_LOG2)
    weight = multipliers if profile.weight is None else multipliers * profile.weight
    depth[is_masked] = np.nan
    notes = profile.notes
    if masked_count := np.count_nonzero(is_masked):
        notes += (f"{masked_count:,} bins have almost no reads in any sample, and are ignored.",)
    return replace(profile, depth=depth, log2=np.log2(ratio), weight=weight, notes=notes)


def _normalise_non_autosomes(profile: Profile, relative_depth: np.ndarray) -> np.ndarray:
    """Divide each non-autosome by its own median, or set it to NaN if the sample lacks it."""
    normalised = relative_depth.copy()
    for name, bins in profile.iter_chromosomes():
        if not is_autosome(name):
            median = np.median(normalised[bins])
            normalised[bins] /= median if median > MIN_RELATIVE_DEPTH else np.nan
    return normalised
