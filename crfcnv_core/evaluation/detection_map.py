"""A detection map: how often a method finds planted events, by their length and cell fraction."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.background import Background
from crfcnv_core.profile import Profile
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.simulate.tumours import check_minimum
from crfcnv_core.states import NEUTRAL

EVENT_LENGTHS = (2, 3, 5, 10, 20, 50, 100, 200)  # in probes
CELL_FRACTIONS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1)
LOH_DIRECTION = 2  # any value that differs from those of a loss, no variant and a gain

# The remaining constants were set by hand.

# Events in each cell, half losses and half gains: a standard error of at most 0.11.
TRIAL_COUNT = 20
# A trial uses an excerpt of this many probes, to bound the time.
MAX_TRIAL_PROBES = 5000
# An event takes at most this fraction of the probes, so that the centre stays evident.
MAX_EVENT_FRACTION = 0.125
# Neutral probes between an event and any other.
MIN_GAP_PROBES = 10
# A call detects an event if their overlap is at least this fraction of both.
MIN_RECIPROCAL_OVERLAP = 0.5


class DetectionCell(NamedTuple):
    """The outcome for one-copy events of one length and cell fraction.

    Attributes:
        probes: The events' length, in probes.
        bases: Their median length, in bases.
        cell_fraction: Fraction of the cells that have them.
        planted: Number of events.
        detected: Number that a call in the same direction matched.
    """

    probes: int
    bases: int
    cell_fraction: float
    planted: int
    detected: int

    @property
    def sensitivity(self) -> float:
        """The fraction of the events that were detected."""
        return self.detected / self.planted


def iter_detection_cells(
    call: Callable[[Profile], Calls], background: Background, seed: int = 0
) -> Iterator[DetectionCell]:
    """Plant and call events, one cell fraction at a time.

    Each trial is a genome with one event of each length. Its positions and noise depend only on
    the seed, so they are the same for every method and cell fraction.

    Args:
        call: The `call` of a model.
        background: The sample.
        seed: Random seed, from 0.

    Yields:
        A cell for each of CELL_FRACTIONS and each of EVENT_LENGTHS that fits in the sample.
    """
    check_minimum(0, {"seed": seed})
    trials = []
    for index in range(TRIAL_COUNT):
        excerpt = background.rotate_noise(index / TRIAL_COUNT).select_excerpt(MAX_TRIAL_PROBES)
        events = _draw_event_positions(np.random.default_rng([seed, index]), excerpt.profile)
        copy_number = np.full(len(excerpt.profile), NEUTRAL, np.int8)
        for length, probes in events.items():
            copy_number[probes] += (-1) ** (index + EVENT_LENGTHS.index(length))
        trials.append((excerpt, events, copy_number))

    for cell_fraction in CELL_FRACTIONS:
        outcomes: dict[int, list[tuple[int, bool]]] = {}
        for excerpt, events, copy_number in trials:
            profile = excerpt.set_cell_fraction(cell_fraction).build_profile(copy_number)
            directions = get_directions(call(profile))
            bounds = find_run_bounds(directions, profile.offsets)
            for length, probes in events.items():
                direction = copy_number[probes.start] - NEUTRAL
                is_detected = _has_matching_run(directions, bounds, probes, direction)
                bases = profile.end[probes].max() - profile.start[probes.start]
                outcomes.setdefault(length, []).append((bases, is_detected))
        for length, rows in sorted(outcomes.items()):
            spans, detections = np.array(rows).T
            yield DetectionCell(
                length, int(np.median(spans)), cell_fraction, len(rows), int(detections.sum())
            )


def get_directions(calls: Calls) -> np.ndarray:
    """Return (probes,) -1 at a loss, 1 at a gain, LOH_DIRECTION at neutral LOH, and 0 elsewhere."""
    signs = np.sign(calls.copy_number - calls.normal_copy_number)
    return calls.expand_to_probes(np.where(calls.variant_mask & (signs == 0), LOH_DIRECTION, signs))


def _draw_event_positions(rng: np.random.Generator, profile: Profile) -> dict[int, slice]:
    """Return the probes of an event of each length for which one chromosome has room."""
    probe_count = len(profile)
    is_free = np.ones(probe_count, bool)
    events = {}
    for length in reversed(EVENT_LENGTHS):
        bounds = find_run_bounds(is_free, profile.offsets)
        run_stops = bounds[1:].repeat(np.diff(bounds))
        starts = np.flatnonzero(is_free & (np.arange(probe_count) + length <= run_stops))
        if len(starts) and length <= MAX_EVENT_FRACTION * probe_count:
            start = int(rng.choice(starts))
            events[length] = slice(start, start + length)
            is_free[max(start - MIN_GAP_PROBES, 0) : start + length + MIN_GAP_PROBES] = False
    return events


def _has_matching_run(
    directions: np.ndarray, bounds: np.ndarray, event: slice, direction: int
) -> bool:
    """Return whether a run of `direction` has MIN_RECIPROCAL_OVERLAP with `event`."""
    starts, stops = bounds[:-1], bounds[1:]
    overlaps = np.minimum(stops, event.stop) - np.maximum(starts, event.start)
    longer_lengths = np.maximum(stops - starts, event.stop - event.start)
    is_match = overlaps >= MIN_RECIPROCAL_OVERLAP * longer_lengths
    return bool((is_match & (directions[starts] == direction)).any())
