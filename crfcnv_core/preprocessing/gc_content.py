"""The GC content and mappability of a table's bins, from a file or from a published track."""

from dataclasses import replace

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.gc_tracks import average_track, parse_track_build
from crfcnv_core.io.probes import ProbeColumns, ProbeTable, read_probes
from crfcnv_core.io.scales import DEPTH_SCALES
from crfcnv_core.io.source import Source, prefix_errors
from crfcnv_core.preprocessing.normalisation import MIN_SHARED_BIN_FRACTION, align_bins

# A GC track is positive in more than this fraction of bins; the rest are gaps. Set by hand.
MIN_POSITIVE_GC_FRACTION = 0.6
# An array's waves follow the GC content of this many bases around a probe. Of the widths from
# 10 kb to 1 Mb, it left the smallest waves in the neuroblastoma arrays.
WAVE_WINDOW_WIDTH = 300_000
# Bins of a smaller median width are captured targets, which the mappability of the surrounding
# 10 kb does not describe. Set by hand.
MIN_GENOME_BIN_WIDTH = 1000


def attach_gc_content(table: ProbeTable, gc_source: Source, build: str | None) -> ProbeTable:
    """Give each sample a "gc" column and, for whole-genome depth on a named build, "mappability".

    Args:
        table: The samples.
        gc_source: A track on the same bins, or the name of a build in TRACK_BUILDS.
        build: The stated genome build.

    Raises:
        InputError: The track is invalid or unavailable, or is of other bins or another build.
    """
    if track_build := parse_track_build(gc_source):
        return _attach_published_tracks(table, track_build)
    with prefix_errors(gc_source):
        gc_table = read_probes(gc_source, {}, build, is_gc_track=True)
        gc_columns = next(iter(gc_table.samples.values()))
        _validate_gc_content(gc_columns["value"])
        samples = {}
        for name, columns in table.samples.items():
            gc = align_bins(columns, table.chromosomes, gc_columns, gc_table.chromosomes)
            samples[name] = columns | {"gc": gc}
    return replace(table, samples=samples)


def _validate_gc_content(values: np.ndarray) -> None:
    if (values > 100).any():
        problem = f"its maximum is {np.nanmax(values):g}"
    elif not (positive_fraction := np.mean(values > 0)) > MIN_POSITIVE_GC_FRACTION:
        problem = f"only {positive_fraction:.0%} of its values are positive"
    else:
        return
    raise InputError(
        f"the file holds no GC content ({problem}); give a track of fractions or percentages."
    )


def _attach_published_tracks(table: ProbeTable, build: str) -> ProbeTable:
    if table.build not in {None, build}:
        raise InputError(Option("gc", build), f" does not match the input's build, {table.build}.")
    samples: dict[str, ProbeColumns] = {}
    tracks: ProbeColumns = {}
    previous_start = None
    for name, columns in table.samples.items():
        if columns["start"] is not previous_start:  # the samples of a wide table share their bins
            tracks, previous_start = _average_tracks(table, columns, build), columns["start"]
        samples[name] = columns | tracks
    return replace(table, samples=samples, build=build)


def _average_tracks(table: ProbeTable, columns: ProbeColumns, build: str) -> ProbeColumns:
    is_depth = table.scale in DEPTH_SCALES
    gc = average_track(
        "gc", build, columns, table.chromosomes, 1 if is_depth else WAVE_WINDOW_WIDTH
    )
    is_covered = ~np.isnan(gc)
    if is_covered.mean() < MIN_SHARED_BIN_FRACTION:
        raise InputError(
            Option("gc", build),
            f" covers only {is_covered.sum():,} of the input's {len(gc):,} probes; check their "
            "genome build and chromosome names.",
        )
    if is_depth and np.median(columns["end"] - columns["start"]) >= MIN_GENOME_BIN_WIDTH:
        mappability = average_track("mappability", build, columns, table.chromosomes)
        return {"gc": gc, "mappability": mappability}
    # A probe or a target has a sequence, whatever the track holds, so it is not masked.
    return {"gc": np.where(is_covered, gc, np.median(gc[is_covered]))}
