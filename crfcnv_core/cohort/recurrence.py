"""Regions that are gained or lost in more samples than their burden of events explains."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crfcnv_core.cohort.events import Events, find_events
from crfcnv_core.cohort.frequencies import DIRECTIONS, count_overlaps
from crfcnv_core.cohort.permutation import estimate_null_peak_counts
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.regions import Region
from crfcnv_core.states import NEUTRAL

DEFAULT_MAX_Q_VALUE = 0.05
MIN_Q_VALUE = 0.001  # a lower limit would need over 8,000 permutations
MIN_CARRIER_COUNT = 2
# Peaks of a height that chance reaches more often than this are not listed. Leaving a peak out
# can only raise the q-values of the others.
MAX_NULL_PEAK_COUNT = 10
# A region is what this fraction of a peak's carriers share. The peak alone is what all of them
# share, and one passenger event can move that off the driver.
SHARED_FRACTION = 0.75


class RecurrentRegion(NamedTuple):
    """A peak in the number of carriers.

    Attributes:
        region: The interval that SHARED_FRACTION of the carriers share.
        direction: "gain" or "loss".
        frequency: `carrier_count` as a fraction of the samples with data on the chromosome.
        q_value: The lowest false discovery rate of a list of regions that includes this one.
        scale: "broad" or "focal".
        carrier_count: Samples with an event of this direction and scale at the peak, apart from
            the events of higher peaks.
        total_frequency: Fraction of the samples with `direction` at the peak, at either scale.
        peak: The interval that all the carriers share.
    """

    region: Region
    direction: str
    frequency: float
    q_value: float
    scale: str
    carrier_count: int
    total_frequency: float
    peak: Region


class _Peak(NamedTuple):
    null_count: float  # expected number of peaks at least as high, among events of its type
    events: Events
    carrier_indices: np.ndarray  # into `events`


def find_recurrent_regions(
    cohort: CohortSegments, seed: int = 0, max_q_value: float = DEFAULT_MAX_Q_VALUE
) -> list[RecurrentRegion]:
    """Test broad and focal gains and losses, and control the false discovery rate over all four.

    The unit of discovery is a peak, not a position: a broad driver covers so many positions that
    a rate over positions would admit many false focal peaks.

    Args:
        cohort: The segments.
        seed: Seed of the permutations.
        max_q_value: The highest q-value to list.

    Returns:
        The broad regions and then the focal ones, each by q-value and then by frequency.
    """
    check_test_options(seed, max_q_value)
    event_types = [
        events
        for direction in DIRECTIONS
        for events in find_events(cohort, direction)
        if len(events.first) >= MIN_CARRIER_COUNT
    ]
    rng = np.random.default_rng(seed)
    # Enough permutations for a single peak to reach a q-value of half the limit.
    min_count = math.ceil(2 * len(event_types) / min(max_q_value, DEFAULT_MAX_Q_VALUE))
    peaks: list[_Peak] = []
    for events in event_types:
        peaks += _iter_peaks(
            cohort, events, estimate_null_peak_counts(cohort, events, rng, min_count)
        )
    peaks.sort(key=lambda peak: peak.null_count)
    # Benjamini-Hochberg: the expected number of false peaks over the number of peaks listed.
    false_counts = len(event_types) * np.array([peak.null_count for peak in peaks])
    rates = false_counts / np.arange(1, len(peaks) + 1)
    q_values = np.minimum.accumulate(rates[::-1])[::-1].clip(max=1)
    regions = [
        _describe_peak(cohort, peak, q_value)
        for peak, q_value in zip(peaks, q_values.tolist(), strict=True)
        if q_value <= max_q_value
    ]
    return sorted(regions, key=lambda region: (region.scale, region.q_value, -region.frequency))


def check_test_options(seed: int, max_q_value: float) -> None:
    """Raise InputError unless `seed` is a non-negative integer and `max_q_value` is in range."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(Option("seed"), f" must be a non-negative integer, not {seed!r}.")
    if not MIN_Q_VALUE <= max_q_value <= 1:
        raise InputError(Option("max_q"), f" must be from {MIN_Q_VALUE} to 1, not {max_q_value!r}.")


def _iter_peaks(cohort: CohortSegments, events: Events, null_counts: np.ndarray) -> Iterator[_Peak]:
    """Yield each chromosome's highest peak, remove its events, and repeat on the remainder."""
    start, end = cohort.rows["start"][events.first], cohort.rows["end"][events.last]
    chromosome_index = cohort.rows["chromosome_index"][events.first]
    for chromosome in np.unique(chromosome_index):
        remaining = np.flatnonzero(chromosome_index == chromosome)
        while len(remaining):
            positions = np.unique(start[remaining])
            heights = count_overlaps(start[remaining], end[remaining], positions)
            height, position = heights.max(), positions[heights.argmax()]
            if height < MIN_CARRIER_COUNT or null_counts[height] > MAX_NULL_PEAK_COUNT:
                break
            is_carrier = (start[remaining] <= position) & (end[remaining] > position)
            yield _Peak(null_counts[height], events, remaining[is_carrier])
            remaining = remaining[~is_carrier]


def _describe_peak(cohort: CohortSegments, peak: _Peak, q_value: float) -> RecurrentRegion:
    first_rows = cohort.rows[peak.events.first[peak.carrier_indices]]
    starts = np.sort(first_rows["start"]).tolist()
    ends = np.sort(cohort.rows["end"][peak.events.last[peak.carrier_indices]]).tolist()
    chromosome_index = first_rows["chromosome_index"][0]
    chromosome = cohort.chromosomes[chromosome_index]
    shared_count = int(np.ceil(SHARED_FRACTION * len(starts)))
    peak_region = Region(chromosome, starts[-1], ends[0])

    variants = cohort.find_variants(peak_region)
    has_direction = DIRECTIONS[peak.events.direction] * (variants["level"] - NEUTRAL) > 0
    all_carriers = np.union1d(variants["sample_index"][has_direction], first_rows["sample_index"])
    sample_count = int(cohort.coverage_mask[:, chromosome_index].sum())
    return RecurrentRegion(
        region=Region(chromosome, starts[shared_count - 1], ends[-shared_count]),
        direction=peak.events.direction,
        frequency=len(starts) / sample_count,
        q_value=q_value,
        scale=peak.events.scale,
        carrier_count=len(starts),
        total_frequency=len(all_carriers) / sample_count,
        peak=peak_region,
    )
