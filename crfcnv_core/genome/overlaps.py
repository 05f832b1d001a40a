"""Overlap queries between two sets of intervals, which are 0-based and half-open."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from crfcnv_core.genome.bins import encode_positions
from crfcnv_core.genome.chromosomes import normalise_chromosome_name


class Intervals(NamedTuple):
    """Intervals as (n,) columns. Chromosome names may have any spelling."""

    chromosome: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[Any, ...]]) -> Self:
        """Convert `rows` whose first three fields are a chromosome, a start and an end."""
        dtypes = (object, np.int64, np.int64)
        return cls._make(
            np.array([row[field] for row in rows], dtype) for field, dtype in enumerate(dtypes)
        )


class Overlaps(NamedTuple):
    """The (pairs,) overlapping pairs, ordered by query and then by the start of the target.

    Attributes:
        query_index: Index of the query interval.
        target_index: Index of the interval in the `IntervalIndex`.
        length: Bases of the overlap that no earlier target covers, so that a query's lengths sum
            to its covered bases.
    """

    query_index: np.ndarray
    target_index: np.ndarray
    length: np.ndarray


class IntervalIndex:
    """Target intervals, sorted once for any number of queries. They may overlap each other."""

    def __init__(self, targets: Intervals) -> None:
        names = set(map(normalise_chromosome_name, set(targets.chromosome.tolist())))
        self._codes = {name: code for code, name in enumerate(sorted(names))}
        start, end = self._encode_intervals(targets)
        self._order = np.argsort(start, stable=True)
        self._start, self._end = start[self._order], end[self._order]
        # Element i is the furthest end among the first i targets.
        self._furthest_end = np.maximum.accumulate(np.append(0, self._end))

    def find_overlaps(self, queries: Intervals) -> Overlaps:
        """Return every pair of a query and a target that share a base."""
        start, end = self._encode_intervals(queries)
        first = self._furthest_end[1:].searchsorted(start, "right")
        counts = np.maximum(self._start.searchsorted(end) - first, 0)
        query = np.repeat(np.arange(len(start)), counts)
        target = np.arange(len(query)) + np.repeat(first - (counts.cumsum() - counts), counts)
        is_overlap = self._end[target] > start[query]
        query, target = query[is_overlap], target[is_overlap]
        low = np.maximum.reduce([self._start[target], self._furthest_end[target], start[query]])
        high = np.minimum(self._end[target], end[query])
        return Overlaps(query, self._order[target], np.maximum(high - low, 0))

    def compute_covered_fractions(self, queries: Intervals) -> np.ndarray:
        """Return the (queries,) fraction of each query's bases that lie in any target."""
        query_index, _, length = self.find_overlaps(queries)
        return np.bincount(query_index, length, len(queries.start)) / (queries.end - queries.start)

    def list_targets(self, queries: Intervals) -> list[list[int]]:
        """Return, for each query, the indices of the targets that overlap it, in genome order."""
        query_index, target_index, _ = self.find_overlaps(queries)
        stops = query_index.searchsorted(np.arange(len(queries.start)), "right")
        return [indices.tolist() for indices in np.split(target_index, stops)[:-1]]

    def group_targets(self, max_group_count: int) -> list[np.ndarray]:
        """Split the targets, of which there is at least one, at the widest gaps between them.

        Returns:
            The target indices of each group, in genome order. A group lies on one chromosome, so
            there are more than `max_group_count` only if there are more chromosomes.
        """
        gaps = self._start[1:] - self._furthest_end[1:-1]
        cut_count = max(max_group_count, len(self._codes)) - 1
        cuts = np.argsort(-gaps, stable=True)[:cut_count]
        return np.split(self._order, np.sort(cuts[gaps[cuts] > 0]) + 1)

    def _encode_intervals(self, intervals: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Return start and end keys. A chromosome with no target sorts after all the others."""
        names = intervals.chromosome.tolist()
        codes = {
            name: self._codes.get(normalise_chromosome_name(name), len(self._codes))
            for name in set(names)
        }
        code = np.array([codes[name] for name in names], np.int64)
        return encode_positions(code, intervals.start), encode_positions(code, intervals.end)
