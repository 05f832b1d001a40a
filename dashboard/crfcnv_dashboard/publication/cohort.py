"""The static figure of a cohort: frequencies and recurrent regions, above the heatmap."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from crfcnv_core.cohort.matrices import CohortMatrices, compute_cluster_order
from crfcnv_core.cohort.recurrence import RecurrentRegion
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_dashboard.figures import cohort_tables
from crfcnv_dashboard.figures.cohort_tables import (
    COLOUR_SCALES,
    DIRECTION_COLOURS,
    LEVEL_COLOURS,
    LEVEL_LABELS,
)
from crfcnv_dashboard.figures.track_data import BASES_PER_MB
from crfcnv_dashboard.publication import style

# Display constants, set by eye. Heights are in inches.
FREQUENCY_HEIGHT = 1.3
ROW_HEIGHT = 0.095
MIN_MATRIX_HEIGHT = 0.6
MAX_NAMED_ROWS = 45  # a larger cohort gets the same height, and no names
MAX_VECTOR_VARIANTS = 5000  # more calls than this are embedded as an image


def draw_cohort(
    matrices: CohortMatrices,
    measure: str = "calls",
    cluster: bool = False,
    regions: Sequence[RecurrentRegion] = (),
    region_labels: Sequence[str] = (),
) -> Figure:
    """Draw the window of `matrices`.

    Args:
        matrices: The cohort.
        measure: The key of `matrices.measures` to draw.
        cluster: Whether to order the rows by hierarchical clustering of that matrix.
        regions: Recurrent regions to mark.
        region_labels: Text for each of `regions`, such as its gene; may be empty.
    """
    cohort, matrix = matrices.segments, matrices.measures[measure]
    row_count = len(matrix)
    row_order = compute_cluster_order(matrix) if cluster else np.arange(row_count)
    matrix_height = max(min(row_count, MAX_NAMED_ROWS) * ROW_HEIGHT, MIN_MATRIX_HEIGHT)
    figure, (frequency_axes, axes) = style.create_rows([FREQUENCY_HEIGHT, matrix_height], 0.7)
    left, right = np.array(matrices.window) / BASES_PER_MB
    handles: list[Patch | Line2D] = []
    if measure == "calls":
        handles += _draw_calls(axes, cohort, row_order)
    else:
        scale = COLOUR_SCALES[measure]
        image = axes.imshow(
            matrix[row_order],
            ListedColormap(scale.palette),
            vmin=scale.low,
            vmax=scale.high,
            extent=(left, right, 0.5 - row_count, 0.5),
            aspect="auto",
            interpolation="nearest",
        )
        figure.colorbar(image, label=scale.title, fraction=0.012, pad=0.01, aspect=25)

    chromosomes = cohort_tables.build_chromosome_table(cohort)
    for row in (frequency_axes, axes):
        row.set_xlim(left, right)
        style.draw_boundaries(row, chromosomes)
    _draw_frequencies(frequency_axes, cohort)
    handles += _draw_regions(frequency_axes, cohort, regions, region_labels)
    _label_rows(axes, [cohort.sample_names[index] for index in row_order])
    visible = np.flatnonzero((chromosomes["right"] > left) & (chromosomes["left"] < right))
    if len(visible) == 1:
        _label_positions(axes, chromosomes["text"][visible[0]], chromosomes["shift"][visible[0]])
    else:
        style.label_chromosomes(axes, chromosomes)
    if handles:
        figure.legend(handles=handles, loc="outside lower center", ncols=8, handlelength=1.1)
    return figure


def _draw_calls(axes: Axes, cohort: CohortSegments, row_order: np.ndarray) -> list[Patch]:
    coverage = cohort_tables.build_coverage_table(cohort, row_order)
    style.draw_rectangles(axes, coverage, LEVEL_COLOURS[2])
    variants = cohort_tables.build_variant_table(cohort, row_order)
    levels = variants["level"].clip(max=len(LEVEL_COLOURS) - 1)
    colours = np.take(LEVEL_COLOURS, levels).tolist()
    bottom, top = variants["y"] - 0.5, variants["y"] + 0.5
    layers = (
        style.draw_rectangles(axes, variants | {"bottom": bottom, "top": top}, colours),
        axes.vlines(variants["left"], bottom, top, colours, linewidth=0.3),  # for the shortest
    )
    for layer in layers:
        layer.set_rasterized(len(levels) > MAX_VECTOR_VARIANTS)
    return [Patch(color=LEVEL_COLOURS[i], label=LEVEL_LABELS[i]) for i in np.unique(levels)]


def _draw_frequencies(axes: Axes, cohort: CohortSegments) -> None:
    table = cohort_tables.build_frequency_table(cohort)
    for direction, colour in DIRECTION_COLOURS.items():
        layer = axes.fill_between(
            table["x"], table[direction], step="post", color=colour, linewidth=0.3
        )
        layer.set_rasterized(len(table["x"]) > MAX_VECTOR_VARIANTS)
    limit = cohort_tables.compute_frequency_limit(table)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], symmetric=True))
    axes.yaxis.set_major_formatter(
        lambda tick, _: f"{100 * abs(tick):g}%" if abs(tick) <= 1 else ""
    )
    axes.set(
        ylim=(-1.25 * limit, 1.25 * limit), ylabel="Samples with\nloss          gain", xticks=[]
    )
    axes.spines.bottom.set_visible(False)


def _draw_regions(
    axes: Axes, cohort: CohortSegments, regions: Sequence[RecurrentRegion], labels: Sequence[str]
) -> list[Line2D]:
    """Mark each region just beyond its peak's frequency, and return the legend's entries."""
    table = cohort_tables.build_region_table(cohort, regions)
    is_focal = table["is_focal"].astype(bool)
    y = table["y"] + np.sign(table["y"]) * 0.05 * axes.get_ylim()[1]
    handles = []
    if (~is_focal).any():
        axes.hlines(y[~is_focal], table["left"][~is_focal], table["right"][~is_focal], "k", lw=1)
        handles.append(Line2D([], [], color="k", linewidth=1, label="Recurrent, broad"))
    if is_focal.any():
        x = table["x"][is_focal]
        handles += axes.plot(x, y[is_focal], "ko", markersize=1.8, label="Recurrent, focal")
    low, high = axes.get_xlim()
    for sign, alignment in ((1, "bottom"), (-1, "top")):
        indices = np.array(
            [
                i
                for i, text in enumerate(labels)
                if text and sign * y[i] > 0 and low < table["x"][i] < high
            ],
            int,
        )
        widths = 1.2 * style.measure_labels(
            axes, [labels[i] for i in indices], style.SMALL_FONT_SIZE
        )
        for index in indices[cohort_tables.select_spaced_labels(table["x"][indices], widths)]:
            axes.annotate(
                labels[index],
                (table["x"][index], y[index]),
                (0, 2 * sign),
                textcoords="offset points",
                size=style.SMALL_FONT_SIZE,
                ha="center",
                va=alignment,
            )
    return handles


def _label_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_ylim(0.5 - len(names), 0.5)
    axes.spines[:].set_visible(True)
    if len(names) > MAX_NAMED_ROWS:
        axes.set(yticks=[], ylabel=f"{len(names):,} samples")
    else:
        axes.set_yticks(-np.arange(len(names)), list(map(style.truncate_name, names)))
        axes.tick_params(axis="y", length=0, labelsize=style.SMALL_FONT_SIZE)


def _label_positions(axes: Axes, chromosome: str, shift: float) -> None:
    """Replace the genome axis with positions on one chromosome, which starts at `shift` Mb."""
    axes.set_xticks([])
    axis = axes.secondary_xaxis("bottom", (partial(np.add, -shift), partial(np.add, shift)))
    axis.set_xlabel(f"Position on chromosome {chromosome} (Mb)")
