"""A sample without its called events: the noise and the levels that spike-ins are made from."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from crfcnv_core.calls import CalibrationQuality, Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.chromosomes import select_autosomes
from crfcnv_core.preprocessing.dropouts import BACKGROUND_LOG2, ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL, STATE_RANGES, compute_expected_log2, merge_states

STATE_COUNT = max(STATE_RANGES)
# Fewer probes leave no room for events between neutral regions. Set by hand.
MIN_PROBE_COUNT = 20
# Weight, in probes, of the calibration against a copy number's own calls. Set by hand.
PRIOR_PROBE_COUNT = 20
# An excerpt has about this many windows, so that each is long enough for broad events.
EXCERPT_WINDOW_COUNT = 10


class Background(NamedTuple):
    """The noise and calibration of one sample.

    Attributes:
        profile: Its autosomes, with every probe moved to two copies. Its labels are the calls
            that were subtracted.
        centre: Log2 ratio of two copies.
        levels: (6,) log2 ratio of each copy number, relative to `centre`.
        noise_scales: (6,) noise at each copy number, relative to that at two.
        compression: The platform's log2 ratio as a fraction of the theoretical one.
    """

    profile: Profile
    centre: float
    levels: np.ndarray
    noise_scales: np.ndarray
    compression: float

    @classmethod
    def from_calls(cls, calls: Calls) -> Self:
        """Subtract the adaptive CRF's `calls` from their sample.

        Raises:
            InputError: The sample has fewer than MIN_PROBE_COUNT usable probes.
        """
        profile, quality = calls.profile, calls.quality
        copy_number = merge_states(calls.path, STATE_COUNT)
        # A deletion that leaves only background signal has none of the noise of other regions.
        usable_mask = profile.expand_to_probes(select_autosomes(profile.chromosomes))
        usable_mask = usable_mask & calls.expand_to_probes(
            calls.log2 > calls.centre + BACKGROUND_LOG2
        )
        if usable_mask.sum() < MIN_PROBE_COUNT:
            raise InputError(
                f"{profile.name}: planting events needs {MIN_PROBE_COUNT} probes on the autosomes, "
                f"not {usable_mask.sum()}."
            )
        assert isinstance(quality, CalibrationQuality)
        centre = quality.centre
        # The drift of a neutral segment is part of the noise.
        segment_log2 = calls.expand_to_probes(
            np.where(calls.copy_number == NEUTRAL, centre, calls.log2)
        )
        residuals = profile.log2 - segment_log2
        is_observed = usable_mask & (profile.log2 > ZERO_COVERAGE_LOG2)
        levels = np.array(quality.state_means) - centre
        gain = compute_expected_log2(np.array(NEUTRAL + 1), quality.purity or 1.0)
        compression = min(float(levels[NEUTRAL + 1] / gain), 1.0)

        scales = _predict_noise_scales(profile, levels)
        deviations = abs(residuals) / scales[copy_number]
        mean_deviation = deviations[is_observed].sum() / max(is_observed.sum(), 1)
        if mean_deviation:
            ratios = deviations[is_observed] / mean_deviation
            scales *= _shrink_means(ratios, copy_number[is_observed], np.ones(STATE_COUNT))
            scales /= scales[NEUTRAL]
        is_measured = is_observed & (calls.path < STATE_COUNT) & (copy_number != NEUTRAL)
        levels = _shrink_means(segment_log2[is_measured] - centre, copy_number[is_measured], levels)

        neutral = _replace_log2(profile, centre + residuals / scales[copy_number])
        neutral = replace(
            neutral, copy_number=copy_number, gene=None, alleles=None, notes=(), source_digest=""
        )
        return cls(neutral.select_probes(usable_mask), centre, levels, scales, compression)

    def rotate_noise(self, fraction: float) -> Self:
        """Return a copy whose values are shifted circularly by `fraction` of the probes."""
        shift = round(fraction * len(self.profile))
        columns = {name: getattr(self.profile, name) for name in ("log2", "weight", "depth")}
        rotated = {
            name: np.roll(column, shift) for name, column in columns.items() if column is not None
        }
        return self._replace(profile=replace(self.profile, **rotated))

    def select_excerpt(self, max_probes: int) -> Self:
        """Return a copy with at most `max_probes`: a central window of the longest chromosomes."""
        profile = self.profile
        if len(profile) <= max_probes:
            return self
        lengths = np.diff(profile.offsets)
        order = np.argsort(-lengths, kind="stable")
        window_lengths = lengths[order]
        longest_total = window_lengths[:EXCERPT_WINDOW_COUNT].sum()
        window_lengths = (window_lengths * min(max_probes / longest_total, 1)).astype(int)
        is_selected = window_lengths.cumsum() <= max_probes
        mask = np.zeros(len(profile), bool)
        for index, length in zip(order[is_selected], window_lengths[is_selected], strict=True):
            start = profile.offsets[index] + (lengths[index] - length) // 2
            mask[start : start + length] = True
        return self._replace(profile=profile.select_probes(mask))

    def set_cell_fraction(self, cell_fraction: float) -> Self:
        """Return a copy whose levels are those of events in `cell_fraction` of the cells."""
        levels = self.compression * compute_expected_log2(np.arange(STATE_COUNT), cell_fraction)
        return self._replace(
            levels=levels, noise_scales=_predict_noise_scales(self.profile, levels)
        )

    def build_profile(self, copy_number: np.ndarray) -> Profile:
        """Return the sample with the (probes,) int8 `copy_number` as its events and its labels."""
        noise = (self.profile.log2 - self.centre) * self.noise_scales[copy_number]
        planted = _replace_log2(self.profile, self.centre + self.levels[copy_number] + noise)
        return replace(planted, copy_number=copy_number)


def _predict_noise_scales(profile: Profile, levels: np.ndarray) -> np.ndarray:
    """Return the relative log2 noise at `levels`: that of Poisson counts for depth, else 1."""
    return np.ones(len(levels)) if profile.depth is None else 2 ** (-levels / 2)


def _shrink_means(values: np.ndarray, copy_number: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the mean of `values` at each copy number, shrunk towards the (6,) `prior`."""
    sums = np.bincount(copy_number, values, STATE_COUNT) + PRIOR_PROBE_COUNT * prior
    return sums / (np.bincount(copy_number, minlength=STATE_COUNT) + PRIOR_PROBE_COUNT)


def _replace_log2(profile: Profile, log2: np.ndarray) -> Profile:
    """Replace the log2 ratios and scale any depth with them. An empty bin stays empty."""
    log2 = np.where(profile.log2 > ZERO_COVERAGE_LOG2, log2, profile.log2)
    depth = None if profile.depth is None else profile.depth * 2 ** (log2 - profile.log2)
    return replace(profile, log2=log2, depth=depth)
