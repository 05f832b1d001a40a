"""Cytobands, genes and other tracks, as named intervals that are 0-based and half-open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crfcnv_core.genome.overlaps import IntervalIndex, Intervals
from crfcnv_core.genome.reference_tables import read_build_table
from crfcnv_core.profile import Profile
from crfcnv_core.runs import find_run_bounds

# In bases, just above the longest human genes. A name that recurs further apart is a placeholder
# or a gene family.
MAX_GENE_LENGTH = 2_500_000
MAX_DRAWN_INTERVALS = 20_000  # of one track: as many as the human genes, which a page draws well

# Spellings of an empty cell, in lower case, including spreadsheets' error values.
MISSING_TEXT = {
    *("", ".", "-", "--", "---", "?", "\\n", "na", "n/a", "n.a.", "<na>", "nan", "null", "none"),
    *("#n/a", "#na", "#num!", "#div/0!", "#value!", "#ref!"),
}
PLACEHOLDER_GENE_NAMES = MISSING_TEXT | {"antitarget", "background", "cgh"}


class Cytoband(NamedTuple):
    """A Giemsa band. `stain` is UCSC's name, such as `gneg` or `acen`."""

    chromosome: str
    start: int
    end: int
    name: str
    stain: str


class Gene(NamedTuple):
    """The span of a gene."""

    chromosome: str
    start: int
    end: int
    name: str


@dataclass(frozen=True, eq=False)
class Track:
    """Named intervals, such as genes or common variants.

    Attributes:
        name: The track's name, for column headers and figures.
        intervals: Its intervals. A name may be empty.
    """

    name: str
    intervals: tuple[Gene, ...]

    @cached_property
    def index(self) -> IntervalIndex:
        """The index of `intervals`."""
        return IntervalIndex(Intervals.from_rows(self.intervals))

    @cached_property
    def drawn_intervals(self) -> Sequence[Gene]:
        """`intervals`, with the nearest ones merged if there are over MAX_DRAWN_INTERVALS."""
        if len(self.intervals) <= MAX_DRAWN_INTERVALS:
            return self.intervals
        merged = []
        for indices in self.index.group_targets(MAX_DRAWN_INTERVALS):
            group = [self.intervals[index] for index in indices.tolist()]
            name = group[0].name if len(group) == 1 else f"{len(group):,} intervals"
            merged.append(group[0]._replace(end=max(row.end for row in group), name=name))
        return merged

    def list_names(self, regions: Intervals) -> list[list[str]]:
        """Return the distinct names of the intervals that overlap each of `regions`."""
        return [
            parse_gene_names(self.intervals[index].name for index in indices)
            for indices in self.index.list_targets(regions)
        ]


@cache
def load_cytobands(build: str | None) -> tuple[Cytoband, ...]:
    """Return the cytobands of `build` in genome order: none unless it is hg19, hg38 or hs1."""
    return tuple(
        Cytoband(row["chrom"], int(row["start"]), int(row["end"]), row["band"], row["stain"])
        for row in read_build_table(build, "cytoband")
    )


def parse_gene_names(cells: Iterable[str]) -> list[str]:
    """Return the distinct gene names, in order, of `cells` that may each list several by commas."""
    names = (name.strip() for cell in dict.fromkeys(cells) for name in str(cell).split(","))
    return [name for name in dict.fromkeys(names) if name.lower() not in PLACEHOLDER_GENE_NAMES]


def merge_gene_intervals(intervals: Iterable[Gene]) -> list[Gene]:
    """Merge the exons, transcripts or probes of each gene into one span.

    Args:
        intervals: Named intervals in any order.

    Returns:
        Sorted spans. Intervals of one name stay apart if together they exceed `MAX_GENE_LENGTH`.
    """
    genes: list[Gene] = []
    latest_index: dict[tuple[str, str], int] = {}
    for interval in sorted(intervals):
        key = interval.chromosome, interval.name
        index = latest_index.get(key)
        if index is not None and _is_same_gene(genes[index], interval):
            genes[index] = genes[index]._replace(end=max(genes[index].end, interval.end))
        else:
            latest_index[key] = len(genes)
            genes.append(interval)
    return genes


def _is_same_gene(gene: Gene, later: Gene) -> bool:
    return later.start <= gene.end or later.end - gene.start <= MAX_GENE_LENGTH


def extract_genes(profile: Profile) -> list[Gene]:
    """Return the span of each gene that the probes of `profile` name, in genome order."""
    if profile.gene is None:
        return []
    genes = []
    for chromosome, probes in profile.iter_chromosomes():
        cells, start, end = profile.gene[probes], profile.start[probes], profile.end[probes]
        gaps = np.flatnonzero(np.diff(start) > MAX_GENE_LENGTH) + 1
        bounds = find_run_bounds(cells, np.array([0, *gaps, len(cells)]))
        genes += merge_gene_intervals(
            Gene(chromosome, int(start[first]), int(end[stop - 1]), name)
            for first, stop in pairwise(bounds.tolist())
            for name in parse_gene_names([cells[first]])
        )
    return genes


def find_overlapping_genes(
    genes: Sequence[Gene], regions: Iterable[tuple[str, int, int]]
) -> list[list[str]]:
    """Return the distinct names of the `genes` in each of `regions`: chromosome, start and end."""
    return Track("genes", tuple(genes)).list_names(Intervals.from_rows(list(regions)))
