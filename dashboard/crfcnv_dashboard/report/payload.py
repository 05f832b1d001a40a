"""Serialisation of samples for `viewer.js`, which loads them into the figures."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from crfcnv_dashboard.figures.chromosome import build_chromosome_properties
from crfcnv_dashboard.figures.columns import select_rows
from crfcnv_dashboard.figures.downsampling import POINTS_PER_BUCKET, downsample_min_max
from crfcnv_dashboard.figures.genome import build_genome_properties, build_genome_tables
from crfcnv_dashboard.figures.track_data import TrackData, compute_chromosome_extents

# Size limits, set by hand: a plot of two million probes stays under 15 MB.
MAX_TOTAL_PROBES = 600_000  # in one file, divided equally among its samples
MIN_SAMPLE_PROBES = 4000  # lower bound on each sample's part of that total
MAX_FLANK_PROBES = 2500  # kept at full resolution on each side of a variant's breakpoint
MIN_FLANK_PROBES = 2

DEFAULT_DECIMALS = 3
DECIMALS_BY_COLUMN = {
    **dict.fromkeys(("x", "left", "right", "label_width", "shift"), 6),  # Mb, to one base
    # As displayed, so that these are rounded only once.
    **dict.fromkeys(("gain", "loss"), 2),
}
POSITION_COLUMNS = ("chromosome_index", "x", "gene")  # equal in samples from one platform
GENE_TRACK_TITLE = "Genes"


def serialise_samples(
    samples: Sequence[TrackData], cases: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """Split the samples into compressed chunks, storing identical chunks once.

    Args:
        samples: The samples.
        cases: For a report, what `describe_case` gives for each sample; it joins the metadata.

    Returns:
        "chunks": JSON documents, gzipped and Base64-encoded. "samples": for each sample, the
        indices in "chunks" of its metadata, probe positions, probe values and tracks, in order.
    """
    probe_budget = max(MAX_TOTAL_PROBES // len(samples), MIN_SAMPLE_PROBES)
    index_by_chunk: dict[bytes, int] = {}
    sample_chunk_indices = []
    gene_chunks: dict[tuple[int, int], bytes] = {}  # samples share a large gene track
    for track_data, case in zip(samples, cases or [{}] * len(samples), strict=True):
        parts = _split_sample(track_data, probe_budget)
        chunks = [
            msgspec.json.encode(_to_json_value(parts[0]) | case),
            *map(_encode_table, parts[1:]),
        ]
        for index, track in enumerate(track_data.tracks):
            if track.title != GENE_TRACK_TITLE:
                chunks.append(_encode_track(track_data, index))
                continue
            if (key := (id(track), index)) not in gene_chunks:
                gene_chunks[key] = _encode_track(track_data, index)
            chunks.append(gene_chunks[key])
        indices = [index_by_chunk.setdefault(chunk, len(index_by_chunk)) for chunk in chunks]
        sample_chunk_indices.append(indices)
    compressed = (gzip.compress(chunk, compresslevel=4, mtime=0) for chunk in index_by_chunk)
    return {
        "samples": sample_chunk_indices,
        "chunks": [base64.b64encode(chunk).decode() for chunk in compressed],
    }


def select_embedded_probes(track_data: TrackData, probe_budget: int) -> np.ndarray:
    """Return the sorted indices of the probes to embed: all of them, if `probe_budget` allows.

    Otherwise half of the budget goes to the probes nearest to the variants' breakpoints, and half
    to a min-max downsampling of each chromosome.
    """
    profile = track_data.profile
    if len(profile) <= probe_budget:
        return np.arange(len(profile))

    distances = _compute_breakpoint_distances(track_data)
    distance_counts = np.bincount(distances, minlength=MAX_FLANK_PROBES + 1)[:MAX_FLANK_PROBES]
    flank_size = np.searchsorted(np.cumsum(distance_counts), probe_budget / 2)
    is_selected = distances < max(flank_size, MIN_FLANK_PROBES)

    for _, probes in profile.iter_chromosomes():
        chromosome_budget = probe_budget // 2 * (probes.stop - probes.start) // len(profile)
        bucket_count = chromosome_budget // POINTS_PER_BUCKET + 1
        indices = downsample_min_max(profile.start[probes], profile.log2[probes], bucket_count)
        is_selected[probes.start + indices] = True
    return np.flatnonzero(is_selected)


def _compute_breakpoint_distances(track_data: TrackData) -> np.ndarray:
    """Return each probe's distance to the nearest end of a variant, up to MAX_FLANK_PROBES."""
    probe_count = len(track_data.profile)
    sentinels = np.array([-MAX_FLANK_PROBES - 1, probe_count + MAX_FLANK_PROBES])
    variant_ends = [
        ends[calls.variant_mask]
        for calls in track_data.available_calls.values()
        for ends in (calls.bounds[:-1], calls.bounds[1:])
    ]
    breakpoints = np.unique(np.concatenate([sentinels, *variant_ends]))
    indices = np.arange(probe_count)
    following = np.searchsorted(breakpoints, indices, "right")
    distances = np.minimum(
        indices - breakpoints[following - 1], breakpoints[following] - 1 - indices
    )
    return distances.clip(max=MAX_FLANK_PROBES)


def _split_sample(track_data: TrackData, probe_budget: int) -> list[dict[str, Any]]:
    indices = select_embedded_probes(track_data, probe_budget)
    metadata = _build_metadata(track_data, is_downsampled=len(indices) < len(track_data.profile))
    probe_values = track_data.build_probe_table(indices)
    probe_positions = {key: probe_values.pop(key) for key in POSITION_COLUMNS}
    return [metadata, probe_positions, probe_values]


def _encode_table(table: Mapping[str, Any]) -> bytes:
    return msgspec.json.encode(_to_json_value(table))


def _encode_track(track_data: TrackData, track_index: int) -> bytes:
    blocks = track_data.block_table
    return _encode_table(select_rows(blocks, blocks["track"] == track_index))


def _build_metadata(track_data: TrackData, is_downsampled: bool) -> dict[str, Any]:
    genome_tables = build_genome_tables(track_data, np.arange(0))
    titles = [track.title for track in track_data.tracks]
    variant_chromosomes = (
        int(index)
        for calls in track_data.available_calls.values()
        for index in calls.chromosome_index[calls.variant_mask]
    )
    return {
        "chromosomes": track_data.profile.chromosomes,
        "extents": np.column_stack(compute_chromosome_extents(track_data.profile)).tolist(),
        "is_downsampled": is_downsampled,
        "genome": {key: genome_tables[key] for key in ("levels", "chromosomes")},
        "levels": track_data.level_table,
        "titles": track_data.title_table,
        "properties": {
            "genome": build_genome_properties(track_data),
            "chromosome": build_chromosome_properties(track_data),
        },
        "default_chromosome_index": next(variant_chromosomes, 0),
        "gene_track_index": titles.index(GENE_TRACK_TITLE) if track_data.genes else None,
    }


def _to_json_value(value: Any, column_name: str = "") -> Any:
    """Convert arrays to lists, recursively, and round floats by DECIMALS_BY_COLUMN."""
    if isinstance(value, dict):
        return {name: _to_json_value(item, name) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        decimals = DECIMALS_BY_COLUMN.get(column_name, DEFAULT_DECIMALS)
        return value.astype(float).round(decimals).tolist()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
