"""The exact fraction of samples with a gain or a loss at every position."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.cohort.segments import CohortSegments, find_segment_runs
from crfcnv_core.states import NEUTRAL

# The sign of the change in copy number, by direction.
DIRECTIONS = {"gain": 1, "loss": -1}


class Frequencies(NamedTuple):
    """Step functions that tile each chromosome's extent. Every field has shape (steps,).

    Attributes:
        chromosome_index: Index into the cohort's chromosomes.
        start: First base, 0-based.
        end: One past the last base.
        gain: Fraction of `sample_count` with a gain.
        loss: Fraction of `sample_count` with a loss.
        sample_count: Number of samples with data on the chromosome.
    """

    chromosome_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    gain: np.ndarray
    loss: np.ndarray
    sample_count: np.ndarray


def compute_frequencies(cohort: CohortSegments) -> Frequencies:
    """Count the carriers between each pair of consecutive breakpoints of `cohort`.

    The gap between two consecutive segments of one direction, such as a centromere, is carried.
    """
    rows, shifts = cohort.rows, cohort.axis_shifts
    intervals = []
    for sign in DIRECTIONS.values():
        first, last = find_segment_runs(rows, sign * (rows["level"] - NEUTRAL) > 0)
        shift = shifts[rows["chromosome_index"][first]]
        intervals.append(np.stack([rows["start"][first], rows["end"][last]]) + shift)
    bounds = np.union1d(cohort.axis_bounds, np.hstack(intervals))
    chromosome_index = np.searchsorted(cohort.axis_bounds, bounds[:-1], "right") - 1
    sample_count = cohort.coverage_mask.sum(axis=0)[chromosome_index]
    gain, loss = (
        count_overlaps(start, end, bounds[:-1]) / sample_count for start, end in intervals
    )
    shift = shifts[chromosome_index]
    return Frequencies(
        chromosome_index, bounds[:-1] - shift, bounds[1:] - shift, gain, loss, sample_count
    )


def count_overlaps(start: np.ndarray, end: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Count the half-open intervals that contain each position.

    Args:
        start: (intervals,) starts, in any order.
        end: (intervals,) ends.
        positions: (positions,) positions.

    Returns:
        (positions,) counts.
    """
    started_count = np.searchsorted(np.sort(start), positions, "right")
    return started_count - np.searchsorted(np.sort(end), positions, "right")
