"""The published GC and mappability tracks of the human builds, averaged over any intervals."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.io.downloads import fetch_file
from crfcnv_core.io.probes import ProbeColumns, read_probes

TRACK_BUILDS = ("hg19", "hg38")
TRACK_BIN_WIDTH = 10_000  # bases
FILE_PREFIXES = {"gc": "gc", "mappability": "map"}


def parse_track_build(source: object) -> str | None:
    """Return the build that `source` names, such as "hg19" for "GRCh37"; None for a file."""
    build = normalise_build_name(source) if isinstance(source, str) else None
    return build if build in TRACK_BUILDS else None


def average_track(
    role: str, build: str, columns: ProbeColumns, chromosomes: Sequence[str], min_width: int = 1
) -> np.ndarray:
    """Average a track over each probe, downloading the track if necessary.

    Args:
        role: A key of FILE_PREFIXES.
        build: One of TRACK_BUILDS.
        columns: (n,) columns "chromosome_index", "start" and "end".
        chromosomes: The names that "chromosome_index" refers to, in any spelling.
        min_width: A narrower probe is widened about its middle to this many bases.

    Returns:
        (n,) fractions; NaN where the track has no value in the whole interval.

    Raises:
        InputError: The download failed.
    """
    track = _load_track(fetch_file(f"{FILE_PREFIXES[role]}_{build}_10kb.wig"))
    margin = (min_width - (columns["end"] - columns["start"])).clip(0) / 2
    limits = np.array([columns["start"] - margin, columns["end"] + margin]) / TRACK_BIN_WIDTH
    means = np.full(len(margin), np.nan)
    for index, name in enumerate(map(normalise_chromosome_name, chromosomes)):
        if name not in track:
            continue
        rows = np.flatnonzero(columns["chromosome_index"] == index)
        value_sum, valid_length = (
            np.diff(np.interp(limits[:, rows], np.arange(len(cumsum)), cumsum), axis=0)[0]
            for cumsum in track[name]
        )
        means[rows] = value_sum / np.where(valid_length > 0, valid_length, np.nan)
    return means.round(4)  # the track's own precision, so that rounding never exceeds 1


@cache
def _load_track(path: Path) -> dict[str, np.ndarray]:
    """Return each chromosome's (2, bins + 1) cumulative sums of values and of valid bins."""
    table = read_probes(path, is_gc_track=True)
    (columns,) = table.samples.values()
    cumsums = {}
    for index, name in enumerate(table.chromosomes):
        values = np.append(-1, columns["value"][columns["chromosome_index"] == index])
        cumsums[normalise_chromosome_name(name)] = np.cumsum([values.clip(0), values >= 0], axis=1)
    return cumsums
