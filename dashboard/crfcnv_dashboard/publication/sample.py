"""Static figures of one sample: its genome, or a region beneath the chromosome's ideogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crfcnv_core.genome.annotation import Cytoband, load_cytobands
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.regions import Region
from crfcnv_core.states import NEUTRAL
from crfcnv_dashboard.figures import style as page_style
from crfcnv_dashboard.figures.cohort_tables import LEVEL_LABELS, select_spaced_labels
from crfcnv_dashboard.figures.columns import Table, select_rows
from crfcnv_dashboard.figures.downsampling import downsample_min_max
from crfcnv_dashboard.figures.genome import build_genome_tables
from crfcnv_dashboard.figures.probes import PROBE_PALETTE
from crfcnv_dashboard.figures.track_data import (
    BASES_PER_MB,
    BLOCK_HEIGHT,
    MAX_TITLE_LENGTH,
    Track,
    TrackData,
    compute_chromosome_extents,
    describe_method,
    locate_segments,
)
from crfcnv_dashboard.publication import style
from crfcnv_dashboard.publication.ideogram import draw_ideogram

# Display constants, set by eye. Heights are in inches.
PROBES_HEIGHT = 1.6
ALLELES_HEIGHT = 0.7
IDEOGRAM_HEIGHT = 0.34
TRACK_HEIGHT = 0.17
GENES_HEIGHT = 0.42
GENE_LINE_COUNT = 3  # lines of gene names
MAX_GENE_COUNT = 300  # more genes than this in view are not drawn
BUCKET_COUNT = 25_000  # for downsampling, about eight to each printed dot
TAIL_FRACTION = 0.002  # of the probes, which may lie beyond each end of the log2 axis
LOG2_BOUNDS = (-4.0, 7.0)  # the axis grows to show a segment's level, up to these


def draw_genome(track_data: TrackData) -> Figure:
    """Draw every chromosome's probes and calls, with a track for each of several methods."""
    profile = track_data.profile
    chromosomes = build_genome_tables(track_data, np.arange(0))["chromosomes"]
    tracks = _list_call_tracks(track_data)
    tracks = tracks if len(tracks) > 1 else []
    figure, rows = style.create_rows(_list_row_heights(track_data, tracks), margin=0.75)
    for axes in rows:
        axes.set_xlim(0, chromosomes["right"][-1])
        style.draw_boundaries(axes, chromosomes)
    _draw_rows(rows, track_data, tracks, chromosomes["shift"])
    rows[0].set_title(profile.name)
    style.label_chromosomes(rows[-1], chromosomes)
    return figure


def draw_region(
    track_data: TrackData, chromosome: str, window: Region | None = None, gene: str | None = None
) -> Figure:
    """Draw part of a chromosome, beneath its ideogram if the build is known.

    Args:
        track_data: The sample, its calls and its genes.
        chromosome: One of the profile's chromosomes.
        window: The part to draw; by default all of it.
        gene: The name of a gene to highlight, in any case.
    """
    profile = track_data.profile
    index = profile.chromosomes.index(chromosome)
    build = track_data.build or profile.build
    cytobands = _select_chromosome(load_cytobands(build), chromosome)
    if window:
        limits = window.start / BASES_PER_MB, window.end / BASES_PER_MB
    elif cytobands:
        limits = (
            0,
            max(cytobands[-1].end, profile.end[profile.offsets[index + 1] - 1]) / BASES_PER_MB,
        )
    else:
        left, right = compute_chromosome_extents(profile)
        limits = left[index], right[index]
    genes = [
        item
        for item in _select_chromosome(track_data.genes, chromosome)
        if item[2] > limits[0] * BASES_PER_MB and item[1] < limits[1] * BASES_PER_MB
    ]
    if len(genes) > MAX_GENE_COUNT:
        genes = [item for item in genes if gene and item[3].upper() == gene.upper()]

    tracks = _list_call_tracks(track_data) + _list_user_tracks(track_data)
    heights = _list_row_heights(track_data, tracks) + [GENES_HEIGHT] * bool(genes)
    figure, rows = style.create_rows([IDEOGRAM_HEIGHT] * bool(cytobands) + heights, margin=0.75)
    name = chromosome.removeprefix("chr")
    rows[0].set_title(f"{profile.name}: {gene or f'chromosome {name}'}")
    if cytobands:
        draw_ideogram(rows.pop(0), cytobands, limits if window else None)
    for axes in rows:
        axes.set_xlim(*limits)
    shifts = np.where(np.arange(len(profile.chromosomes)) == index, 0, np.nan)
    _draw_rows(rows, track_data, tracks, shifts)
    if genes:
        _draw_genes(rows, genes, gene)
    rows[-1].spines.bottom.set_visible(True)
    rows[-1].tick_params(axis="x", bottom=True, labelbottom=True)
    rows[-1].set_xlabel(f"Position on chromosome {name} (Mb{f', {build}' if build else ''})")
    return figure


def _select_chromosome[Item: (Cytoband, tuple)](items: Sequence[Item], name: str) -> list[Item]:
    key = normalise_chromosome_name(name)
    return [item for item in items if normalise_chromosome_name(item[0]) == key]


def _list_call_tracks(track_data: TrackData) -> list[Track]:
    """Return the tracks of the truth and of the methods, whose titles may be shortened."""
    titles = {"Truth", *(describe_method(key).title.partition(",")[0] for key in track_data.calls)}
    return [track for track in track_data.tracks if track.title.partition(",")[0] in titles]


def _list_user_tracks(track_data: TrackData) -> list[Track]:
    titles = {track.name[:MAX_TITLE_LENGTH] for track in track_data.user_tracks}
    return [track for track in track_data.tracks if track.title in titles]


def _list_row_heights(track_data: TrackData, tracks: Sequence[Track]) -> list[float]:
    has_alleles = track_data.profile.alleles is not None
    return [PROBES_HEIGHT, *[ALLELES_HEIGHT] * has_alleles, *[TRACK_HEIGHT] * len(tracks)]


def _draw_rows(
    rows: Sequence[Axes], track_data: TrackData, tracks: Sequence[Track], shifts: np.ndarray
) -> None:
    """Draw the rows of `_list_row_heights`. `shifts` moves each chromosome; NaN omits it."""
    for axes in rows:
        axes.tick_params(axis="x", bottom=False, labelbottom=False)
    probe_axes, *other_rows = rows
    colour_indices = _draw_probes(probe_axes, track_data, shifts)
    _add_legend(probe_axes, track_data, colour_indices)
    if track_data.profile.alleles is not None:
        _draw_alleles(other_rows.pop(0), track_data, shifts)
    for axes, track in zip(other_rows, tracks, strict=False):
        _draw_track(axes, track.title, _select_visible(axes, track.blocks, shifts))


def _select_visible(axes: Axes, spans: Table, shifts: np.ndarray) -> Table:
    """Shift `spans` onto the axis of `axes`, and clip them to its limits."""
    shift = shifts[spans["chromosome_index"]]
    low, high = axes.get_xlim()
    left, right = (spans["left"] + shift).clip(low), (spans["right"] + shift).clip(max=high)
    return select_rows(spans | {"left": left, "right": right}, left < right)


def _select_points(axes: Axes, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    low, high = axes.get_xlim()
    indices = np.flatnonzero((x >= low) & (x <= high))
    indices = indices[x[indices].argsort(stable=True)]
    return indices[downsample_min_max(x[indices], y[indices], BUCKET_COUNT)]


def _choose_marker_area(point_count: int) -> float:
    """In square points: smaller for more points, so that their density remains visible."""
    return float(np.clip(120 / np.sqrt(point_count + 1), 0.4, 9))


def _choose_log2_limits(log2: np.ndarray, variant_levels: np.ndarray) -> tuple[float, float]:
    """Cover the bulk of the probes in view, except a woman's Y, and the level of every variant."""
    bulk = np.quantile(np.append(log2, 0), [TAIL_FRACTION, 1 - TAIL_FRACTION])
    values = np.concatenate([bulk, variant_levels, [-0.5, 0.5]])
    margin = 0.12 * np.ptp(values.clip(*LOG2_BOUNDS))
    low, high = np.clip([values.min() - margin, values.max() + margin], *LOG2_BOUNDS)
    return low, high


def _draw_probes(axes: Axes, track_data: TrackData, shifts: np.ndarray) -> np.ndarray:
    """Draw the probes and the levels, and return the palette indices that the probes have."""
    profile = track_data.profile
    x = (profile.start + profile.end) / (2 * BASES_PER_MB) + profile.expand_to_probes(shifts)
    indices = _select_points(axes, x, profile.log2)
    probes = track_data.build_probe_table(indices)
    levels = {
        key: _select_visible(
            axes,
            locate_segments(calls) | {"y": calls.log2, "is_variant": calls.variant_mask},
            shifts,
        )
        for key, calls in track_data.available_calls.items()
    }
    primary_calls = next(iter(track_data.available_calls.values()))
    is_expected = primary_calls.expand_to_probes(primary_calls.normal_copy_number > 0)
    variant_levels = [table["y"][table["is_variant"]] for table in levels.values()]
    low, high = _choose_log2_limits(
        profile.log2[indices[is_expected[indices]]], np.concatenate(variant_levels)
    )

    axes.axhline(0, color=style.RULE_COLOUR, linewidth=style.LINE_WIDTH, zorder=0)
    colour_indices = probes["colour_index"].clip(0, len(PROBE_PALETTE) - 1)
    log2, area = probes["log2"], _choose_marker_area(len(indices))
    for marker, mask in (
        ("o", (log2 >= low) & (log2 <= high)),
        ("v", log2 < low),
        ("^", log2 > high),
    ):
        for colour_index in np.unique(colour_indices[mask]):
            selected = mask & (colour_indices == colour_index)
            axes.scatter(
                x[indices[selected]],
                log2[selected].clip(low, high),
                s=area if marker == "o" else max(2 * area, 4),
                marker=marker,
                color=PROBE_PALETTE[colour_index],
                alpha=0.7,
                linewidths=0,
                rasterized=len(indices) > BUCKET_COUNT / 10,
                zorder=1 + 0.1 * (colour_index != NEUTRAL),
            )
    for key, table in reversed(levels.items()):
        colour = describe_method(key).colour if len(levels) > 1 else style.TEXT_COLOUR
        y, left, right = table["y"].clip(*LOG2_BOUNDS), table["left"], table["right"]
        axes.hlines(y, left, right, colour, linewidth=1, capstyle="projecting")
    margin = 0.03 * (high - low)
    axes.set(ylim=(low - margin, high + margin), ylabel="log₂ ratio")
    return np.unique(colour_indices)


def _add_legend(axes: Axes, track_data: TrackData, colour_indices: np.ndarray) -> None:
    marker: dict[str, Any] = {"marker": "o", "markersize": 3, "linestyle": ""}
    handles = [
        Line2D([], [], color=PROBE_PALETTE[index], label=LEVEL_LABELS[index], **marker)
        for index in colour_indices
    ]
    for key in track_data.available_calls:
        method = describe_method(key)
        colour = method.colour if len(track_data.available_calls) > 1 else style.TEXT_COLOUR
        handles.append(Line2D([], [], color=colour, linewidth=1, label=method.title))
    axes.figure.legend(
        handles=handles, loc="outside lower center", ncols=min(len(handles), 7), handlelength=1.2
    )


def _draw_alleles(axes: Axes, track_data: TrackData, shifts: np.ndarray) -> None:
    profile = track_data.profile
    alleles = profile.alleles
    assert alleles is not None
    x = alleles.position / BASES_PER_MB + profile.expand_to_probes(shifts)[alleles.probe_index]
    indices = _select_points(axes, x, alleles.baf)
    area = _choose_marker_area(len(indices))
    colour = page_style.PROBE_COLOUR
    axes.scatter(x[indices], alleles.baf[indices], area, colour, linewidths=0, rasterized=True)
    axes.set(ylim=(-0.05, 1.05), yticks=[0, 0.5, 1], ylabel="B-allele\nfraction")


def _draw_track(axes: Axes, title: str, blocks: Table) -> None:
    _prepare_track(axes, title)
    half_height = 0.4 * blocks["height"] / BLOCK_HEIGHT
    rectangles = blocks | {"bottom": 0.5 - half_height, "top": 0.5 + half_height}
    style.draw_rectangles(axes, rectangles, blocks["colour"].tolist(), style.LINE_WIDTH)
    widths = style.measure_labels(axes, blocks["text"].tolist(), style.SMALL_FONT_SIZE)
    labelled = select_rows(
        blocks, (blocks["right"] - blocks["left"] > widths) & (blocks["text"] != "")
    )
    centres = (labelled["left"] + labelled["right"]) / 2
    for x, text, colour in zip(centres, labelled["text"], labelled["text_colour"], strict=True):
        axes.text(
            x,
            0.5,
            text,
            color=colour,
            size=style.SMALL_FONT_SIZE,
            ha="center",
            va="center_baseline",
        )


def _prepare_track(axes: Axes, title: str) -> None:
    axes.set_ylim(0, 1)
    axes.set_yticks([0.5], [title])
    axes.tick_params(axis="y", length=0)
    axes.spines[:].set_visible(False)


def _draw_genes(rows: Sequence[Axes], genes: Sequence[tuple], selected_name: str | None) -> None:
    """Draw the genes in the last row. The selected one is named first, and shaded in every row."""
    axes, selected_key = rows[-1], (selected_name or "").upper()
    _prepare_track(axes, "Genes")
    genes = sorted(genes, key=lambda gene: (gene[3].upper() != selected_key, gene[1] - gene[2]))
    low, high = axes.get_xlim()
    left, right = (np.array([gene[1:3] for gene in genes]).T / BASES_PER_MB).clip(low, high)
    names = [gene[3] for gene in genes]
    bottom = 0.8 + 0.1 * (left.argsort().argsort() % 2)  # neighbours alternate, to stay distinct
    spans = {"left": left, "right": right, "bottom": bottom, "top": bottom + 0.08}
    style.draw_rectangles(axes, spans, page_style.ACCENT_COLOUR, 0.2)
    if names[0].upper() == selected_key:
        for row in rows:
            row.axvspan(left[0], right[0], color=page_style.ACCENT_COLOUR, alpha=0.12, zorder=0)

    widths = 1.2 * style.measure_labels(axes, names, style.SMALL_FONT_SIZE)  # capitals are wide
    x = ((left + right) / 2).clip(low + widths / 2, high - widths / 2)
    remaining = np.arange(len(genes))
    for line in range(GENE_LINE_COUNT):
        fits = select_spaced_labels(x[remaining], widths[remaining])
        for index in remaining[fits]:
            axes.text(
                x[index],
                0.63 - 0.24 * line,
                names[index],
                size=style.SMALL_FONT_SIZE,
                style="italic",
                weight="bold" if names[index].upper() == selected_key else "normal",
                ha="center",
                va="center",
            )
        remaining = remaining[~fits]
