"""Gains and losses as events, which are either broad or focal."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.cohort.frequencies import DIRECTIONS
from crfcnv_core.cohort.segments import CohortSegments, find_segment_runs
from crfcnv_core.genome.chromosomes import normalise_chromosome_name, select_autosomes
from crfcnv_core.runs import compute_offsets
from crfcnv_core.states import NEUTRAL

# A broad event spans at least this fraction of the typical chromosome. In humans that is about
# 14 Mb, just under the shortest arm with genes (18p). One length serves the whole genome, or
# events of one size would be broad only on the short chromosomes, and seem recurrent there.
BROAD_LENGTH_FRACTION = 0.1


class Events(NamedTuple):
    """The events of one direction and scale. Those of one sample do not overlap.

    Attributes:
        direction: A key of DIRECTIONS.
        scale: "broad" or "focal".
        first: (events,) index of each event's first segment in the cohort's rows.
        last: (events,) index of its last segment.
    """

    direction: str
    scale: str
    first: np.ndarray
    last: np.ndarray


def compute_min_broad_length(cohort: CohortSegments) -> float:
    """Return the length in bases from which an event is broad: infinite on a single chromosome."""
    lengths = cohort.extents[:, 1]
    if len(lengths) < 2:
        return np.inf
    # Weighting by length keeps an assembly's many short contigs from setting the median.
    median = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    return float(BROAD_LENGTH_FRACTION * median)


def select_tested_chromosomes(cohort: CohortSegments) -> np.ndarray:
    """Return the (chromosomes,) mask of the autosomes and X."""
    is_x = [normalise_chromosome_name(name) == "X" for name in cohort.chromosomes]
    return select_autosomes(cohort.chromosomes) | np.array(is_x, bool)


def find_events(cohort: CohortSegments, direction: str) -> tuple[Events, Events]:
    """Return the broad and the focal events of `direction` on the tested chromosomes.

    A broad event is a long run of gain or of loss. A focal event is a short run at or beyond any
    level, so an amplification inside a gained arm is one.
    """
    rows, min_broad_length = cohort.rows, compute_min_broad_length(cohort)
    is_tested = select_tested_chromosomes(cohort)[rows["chromosome_index"]]
    amplitude = np.where(is_tested, DIRECTIONS[direction] * (rows["level"] - NEUTRAL), 0)

    def find_runs(min_amplitude: int, is_broad: bool) -> tuple[np.ndarray, np.ndarray]:
        first, last = find_segment_runs(rows, amplitude >= min_amplitude)
        mask = (rows["end"][last] - rows["start"][first] >= min_broad_length) == is_broad
        return first[mask], last[mask]

    depth_changes = np.zeros(len(rows) + 1, int)
    for min_amplitude in np.unique(amplitude[amplitude > 0]):
        first, last = find_runs(min_amplitude, is_broad=False)
        depth_changes[first] += 1
        depth_changes[last + 1] -= 1
    focal_mask = compute_offsets(depth_changes)[1:-1] > 0
    return (
        Events(direction, "broad", *find_runs(1, is_broad=True)),
        Events(direction, "focal", *find_segment_runs(rows, focal_mask)),
    )
