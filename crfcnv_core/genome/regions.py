"""Genomic regions: parsed from users' text, printed, and converted to ranges of probes."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene, merge_gene_intervals
from crfcnv_core.genome.bins import compute_midpoints
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL

POSITION_PATTERN = r"(\d{1,15}(?:\.\d+)?)(?:([km])b?|bp)?"
SPAN_PATTERN = re.compile(rf"{POSITION_PATTERN}(?:[-–]{POSITION_PATTERN})?", re.IGNORECASE)
BASES_PER_UNIT = {None: 1, "k": 10**3, "m": 10**6}
MIN_FLANK_PROBES = 12  # shown on each side of a region; set by eye

RegionType = Literal["chromosome", "span", "point"]


class Region(NamedTuple):
    """An interval that is 0-based and half-open. Users type and read it 1-based and closed."""

    chromosome: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start + 1:,}-{self.end:,}"

    @property
    def formatted_size(self) -> str:
        """The length in Mb, kb or bp."""
        length = self.end - self.start
        if length >= 1e6:
            return f"{length / 1e6:.1f} Mb"
        return f"{length / 1e3:.1f} kb" if length >= 1e3 else f"{length} bp"


def parse_region(
    text: str, profile: Profile, genes: Iterable[Gene] = ()
) -> tuple[Region, RegionType]:
    """Find the region that a search query names.

    Args:
        text: A chromosome, a span such as `8:120-130Mb`, a position, or a gene.
        profile: The sample, whose spelling of the chromosome is used.
        genes: The genes that may be named.

    Returns:
        The region and its type. A gene is a "point": it is shown with its flanks.
    """
    chromosomes = {
        normalise_chromosome_name(name): (name, probes)
        for name, probes in profile.iter_chromosomes()
    }
    if (key := normalise_chromosome_name(text)) in chromosomes:
        name, probes = chromosomes[key]
        return Region(name, 0, int(profile.end[probes].max())), "chromosome"

    prefix, _, suffix = text.rpartition(":")
    if (key := normalise_chromosome_name(prefix)) in chromosomes and (span := _parse_span(suffix)):
        (name, probes), (start, end) = chromosomes[key], span
        if start > profile.end[probes].max() or end <= profile.start[probes.start]:
            raise InputError(f"{profile.name} has no probes at {text}.")
        return Region(name, max(start - 1, 0), end), "span" if end > start else "point"

    query = text.strip().upper()
    matches = merge_gene_intervals(
        Gene(chromosomes[key][0], int(start), int(end), query)
        for chromosome, start, end, name in genes
        if query in re.split("[,;]", name.upper())
        and (key := normalise_chromosome_name(chromosome)) in chromosomes
    )
    if matches:
        return Region(*matches[0][:3]), "point"
    raise InputError(
        f"{text!r} is no chromosome, region or known gene of {profile.name}: "
        "try a form like 8, 8:120-130Mb or 8:127,735,434-127,742,951."
    )


def _parse_span(text: str) -> tuple[int, int] | None:
    """The 1-based first and last position. A unit on the second applies to the first too."""
    match = SPAN_PATTERN.fullmatch(re.sub(r"[,\s]", "", text).lower())
    if match is None:
        return None
    first, first_unit, last, last_unit = match.groups()
    start = round(float(first) * BASES_PER_UNIT[first_unit or last_unit])
    end = round(float(last) * BASES_PER_UNIT[last_unit]) if last else start
    return min(start, end), max(start, end)


def find_probe_range(profile: Profile, region: Region) -> tuple[int, int]:
    """Find the probes whose midpoints lie in a region.

    Args:
        profile: The sample.
        region: A region on one of its chromosomes.

    Returns:
        The index of the first probe and one past the last, which are equal if there is none.
    """
    probes = dict(profile.iter_chromosomes())[region.chromosome]
    midpoints = compute_midpoints(profile.start[probes], profile.end[probes])
    first, stop = probes.start + np.searchsorted(midpoints, (region.start, region.end))
    return int(first), int(stop)


def pad_region(profile: Profile, region: Region) -> tuple[int, int]:
    """Widen a region so that a plot shows its flanks too.

    Args:
        profile: The sample.
        region: A region on one of its chromosomes.

    Returns:
        The start and end of the window, in bases.
    """
    probes = dict(profile.iter_chromosomes())[region.chromosome]
    first, stop = find_probe_range(profile, region)
    flank = max(MIN_FLANK_PROBES, stop - first)
    start = min(region.start, profile.start[max(first - flank, probes.start)])
    end = max(region.end, profile.end[min(stop + flank, probes.stop) - 1])
    margin = (end - start) // 100
    return int(start - margin), int(end + margin + 1)


def choose_initial_chromosome(profile: Profile) -> str:
    """Return the chromosome of `profile` with most labelled breakpoints, or else its first."""
    if profile.copy_number is None or not len(profile):
        return next(iter(profile.chromosomes), "")
    labels = np.where(profile.label_mask, profile.copy_number, NEUTRAL)
    breakpoint_counts = {
        name: np.count_nonzero(np.diff(labels[probes]))
        for name, probes in profile.iter_chromosomes()
    }
    return max(breakpoint_counts, key=breakpoint_counts.__getitem__)
