"""The null distribution of peaks in the number of carriers, by permuting each sample's genome.

Both permutations keep each sample's number of events, their lengths and their clustering. They
return a circular axis of uint32 positions, on which addition wraps around.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from crfcnv_core.cohort.events import Events, compute_min_broad_length, select_tested_chromosomes
from crfcnv_core.cohort.segments import CohortSegments

AXIS_LENGTH = 2**31  # of the circle; the lowest bit of a sort key tells starts from ends
MAX_PERMUTATION_COUNT = 2000
# Below that limit, this is the product of permutations and permuted items, which bounds the time.
PERMUTED_EVENT_COUNT = 4_000_000

type Intervals = tuple[np.ndarray, np.ndarray]  # (events,) uint32 starts and lengths on the circle


def estimate_null_peak_counts(
    cohort: CohortSegments, events: Events, rng: np.random.Generator, min_permutation_count: int
) -> np.ndarray:
    """Estimate how many peaks of each height arise if no position is selected for.

    A peak of height h or more needs an upcrossing from h - 1 to h carriers, so the upcrossings
    are counted. One peak may have several, which makes the estimate conservative.

    Args:
        cohort: The segments.
        events: At least one event.
        rng: The source of the permutations.
        min_permutation_count: The fewest permutations to make, however many events there are.

    Returns:
        (samples + 1,) the expected number of peaks with at least so many carriers. It does not
        increase, and includes the pseudocount that keeps a permutation p-value above zero.
    """
    iter_permutations = _iter_shuffles if events.scale == "broad" else _iter_cyclic_shifts
    cost = max(len(events.first), cohort.coverage_mask.size if events.scale == "broad" else 0)
    permutation_count = min(PERMUTED_EVENT_COUNT // cost, MAX_PERMUTATION_COUNT)
    permutation_count = max(permutation_count, min_permutation_count)
    totals = np.ones(len(cohort.sample_names) + 1)
    for start, length in islice(iter_permutations(cohort, events, rng), permutation_count):
        counts = _count_upcrossings(start, length)
        totals[: len(counts)] += np.maximum(counts, 1)
    return np.maximum.accumulate(totals[::-1])[::-1] / (permutation_count + 1)


def _count_upcrossings(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Return the (max height + 1,) number of steps up to each height, around the circle."""
    start_keys, end_keys = 2 * start + 1, 2 * (start + length)
    wrapped_count = np.count_nonzero(end_keys < start_keys)
    start_indices = np.flatnonzero(np.sort(np.append(start_keys, end_keys)) & 1)
    # The k-th start, from 1, is at index i after i + 1 - k ends.
    heights = wrapped_count + 2 * np.arange(1, len(start) + 1) - start_indices - 1
    return np.bincount(heights)


def _iter_cyclic_shifts(
    cohort: CohortSegments, events: Events, rng: np.random.Generator
) -> Iterator[Intervals]:
    """Rotate each sample's genome, measured in its probes so that events stay where it has data."""
    sample_index = cohort.rows["sample_index"]
    weights = _compute_segment_weights(cohort)
    weights /= np.bincount(sample_index, weights).clip(1)[sample_index]
    # Each sample adds one revolution, so the cumulative sum needs no reset between samples.
    bounds = np.rint(np.append(0, np.cumsum(weights)) * (AXIS_LENGTH - 1)).astype(np.int64)
    start = bounds[events.first].astype(np.uint32)
    length = (bounds[events.last + 1] - bounds[events.first]).clip(1, AXIS_LENGTH - 1)
    length, carriers = length.astype(np.uint32), sample_index[events.first]
    while True:
        shifts = rng.integers(AXIS_LENGTH, size=len(cohort.sample_names), dtype=np.uint32)
        yield start + shifts[carriers], length


def _compute_segment_weights(cohort: CohortSegments) -> np.ndarray:
    """Return each segment's probe count, or its length in a sample that lacks some counts."""
    rows = cohort.rows
    sample_index, probe_count = rows["sample_index"], rows["probe_count"].astype(float)
    has_counts = np.bincount(sample_index, ~(probe_count >= 1)) == 0
    if (probe_count == probe_count[0]).all():  # a placeholder, which SEG files often have
        has_counts[:] = False
    weights = np.where(has_counts[sample_index], probe_count, rows["end"] - rows["start"])
    return weights * select_tested_chromosomes(cohort)[rows["chromosome_index"]]


def _iter_shuffles(
    cohort: CohortSegments, events: Events, rng: np.random.Generator
) -> Iterator[Intervals]:
    """Shuffle each sample's chromosomes, scaled to one length, so that arms remain arms."""
    rows, extents = cohort.rows, cohort.extents
    lengths = extents[:, 1] - extents[:, 0]
    is_eligible = select_tested_chromosomes(cohort) & (lengths >= compute_min_broad_length(cohort))
    eligible_mask = cohort.coverage_mask[:, is_eligible]
    carriers, chromosomes = (
        rows[key][events.first] for key in ("sample_index", "chromosome_index")
    )
    ranks = eligible_mask.cumsum(axis=1)[carriers, is_eligible.cumsum()[chromosomes] - 1] - 1
    slot_length = (AXIS_LENGTH - 1) // int(is_eligible.sum())
    start, end = (
        ((position - extents[chromosomes, 0]) / lengths[chromosomes] * slot_length).astype(
            np.uint32
        )
        for position in (rows["start"][events.first], rows["end"][events.last])
    )
    length = np.maximum(end - start, 1)
    while True:
        slots = np.where(eligible_mask, rng.random(eligible_mask.shape), np.inf).argsort(axis=1)
        yield start + (slot_length * slots[carriers, ranks]).astype(np.uint32), length
