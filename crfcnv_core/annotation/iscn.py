"""The cytobands of segments, and ISCN-style descriptions of variants. They are for research."""

from collections import Counter
from functools import cache

import numpy as np

from crfcnv_core.genome.annotation import Cytoband, load_cytobands
from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.overlaps import IntervalIndex, Intervals
from crfcnv_core.io.segments import SampleSegments

ISCN_BUILD_NAMES = {"hg19": "GRCh37", "hg38": "GRCh38", "hs1": "T2T-CHM13v2.0"}
HETEROCHROMATIN_STAINS = {"acen", "gvar", "stalk"}  # repeats, which have no probes
# A variant of a whole chromosome spans this fraction of its euchromatin. Set by hand, since probes
# stop short of the telomeres; it keeps one targeted gene from being written as an aneuploidy.
MIN_WHOLE_CHROMOSOME_FRACTION = 0.9
MAX_MOSAIC_FRACTION = 0.95  # of the cells; above it, a proportion would round to 1


def build_band_columns(sample: SampleSegments) -> dict[str, np.ndarray]:
    """Describe the segments of `sample` by their bands.

    Returns:
        The (segments,) columns "cytoband", such as 1q21.1q21.2, and "iscn", which is empty except
        for variants. There are no columns if the build has no cytobands.
    """
    if not (bands := load_cytobands(sample.build)):
        return {}
    cytobands = format_cytobands(sample.intervals, sample.build)
    descriptions = np.full(len(sample), "", object)
    segment_counts = Counter(sample.columns["chromosome"].tolist())
    for index in np.flatnonzero(sample.variant_mask & (cytobands != "")).tolist():
        chromosome, start, end = (column[index] for column in sample.intervals)
        key = normalise_chromosome_name(chromosome)
        if segment_counts[chromosome] == 1 and _spans_chromosome(bands, key, start, end):
            region = f"({key})"
        else:
            build = ISCN_BUILD_NAMES[normalise_build_name(sample.build or "").lower()]
            region = f"[{build}] {cytobands[index]}({start + 1:,}_{end:,})"
        descriptions[index] = f"arr{region}{_format_state(sample, index)}"
    return {"cytoband": cytobands, "iscn": descriptions}


def format_cytobands(intervals: Intervals, build: str | None) -> np.ndarray:
    """Return the (intervals,) bands, such as 1q21.1q21.2; empty where `build` has none."""
    bands = load_cytobands(build)
    cytobands = np.full(len(intervals.start), "", object)
    for index, band_indices in enumerate(_index_bands(build).list_targets(intervals)):
        if band_indices:
            first, last = bands[band_indices[0]], bands[band_indices[-1]]
            names = first.name if first == last else first.name + last.name
            cytobands[index] = normalise_chromosome_name(first.chromosome) + names
    return cytobands


@cache
def _index_bands(build: str | None) -> IntervalIndex:
    return IntervalIndex(Intervals.from_rows(load_cytobands(build)))


def _spans_chromosome(bands: tuple[Cytoband, ...], chromosome: str, start: int, end: int) -> bool:
    euchromatin = [
        (band.start, band.end)
        for band in bands
        if band.chromosome == f"chr{chromosome}" and band.stain not in HETEROCHROMATIN_STAINS
    ]
    spanned_length = np.diff(np.clip(euchromatin, start, end)).sum()
    return bool(spanned_length >= MIN_WHOLE_CHROMOSOME_FRACTION * np.diff(euchromatin).sum())


def _format_state(sample: SampleSegments, index: int) -> str:
    """Return text such as "x3", "x2 hmz" for copy-neutral LOH, or "x1[0.3]" for a mosaic."""
    state = f"x{sample.columns['copy_number'][index]}"
    if not sample.change[index]:
        state += " hmz"
    cell_fraction = sample.get_column("cell_fraction", np.nan)[index]
    return f"{state}[{cell_fraction:.2g}]" if cell_fraction < MAX_MOSAIC_FRACTION else state
