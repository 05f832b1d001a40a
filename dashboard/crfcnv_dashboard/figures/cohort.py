"""The cohort heatmap: samples by position, beneath the exact frequency of gains and losses."""

from collections.abc import Callable, Sequence

import numpy as np
from bokeh import events, models
from bokeh.transform import dodge, linear_cmap

from crfcnv_core.cohort.matrices import CohortMatrices, compute_cluster_order
from crfcnv_core.cohort.recurrence import RecurrentRegion
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.regions import Region
from crfcnv_dashboard.figures import cohort_tables, style
from crfcnv_dashboard.figures.cohort_tables import COLOUR_SCALES, DIRECTION_COLOURS, LEVEL_COLOURS
from crfcnv_dashboard.figures.columns import create_source, update_sources
from crfcnv_dashboard.figures.elements import (
    add_highlight_box,
    add_interval_labels,
    compute_axis_range,
    set_tick_names,
)
from crfcnv_dashboard.figures.track_data import BASES_PER_MB

# Display constants, set by eye.
FREQUENCY_HEIGHT = 150  # pixels, as are the next four
ROW_HEIGHT = 22
MIN_MATRIX_HEIGHT = 120
MAX_MATRIX_HEIGHT = 400
AXIS_HEIGHT = 50
FREQUENCY_BAND = (0.17, 0.85)  # of the frame's height; genes lie below, and chromosome names above
MIN_VISIBLE_ROWS = 12
MIN_ZOOM_BASES = 100
MAX_GENE_MARKS = 300  # more genes than this in view are not marked
CHARACTER_FRACTION = 0.008  # width of a label's character, as a fraction of the axis
CLICK_TOLERANCE = 0.003  # how far from a call a click may land, as a fraction of the visible axis

COLUMN_NAMES = {
    "cells": ("image", "x", "y", "dw", "dh"),
    "rows": ("name",),
    "variants": ("left", "right", "y", "level"),
    "coverage": ("left", "right", "top", "bottom"),
    "frequencies": ("x", "gain", "loss"),
    "chromosomes": ("left", "right", "shift", "label_width", "text"),
    "regions": ("left", "right", "x", "y", "colour", "size"),
    "genes": ("left", "right", "x", "text"),
}
_FIND_CHROMOSOME_JS = """
const {left, right, shift, text} = chromosomes.data
const findChromosome = x => Math.max(left.findLastIndex(bound => bound <= x), 0)
"""
# Multiples of 1, 2 or 5 times a power of ten, counted from the start of each chromosome.
_TICKS_JS = """
const {start: low, end: high} = cb_data, first = findChromosome(low)
const last = findChromosome(high - (high - low) * 1e-6)
if (!left.length || last - first > 2) return []
const power = 10 ** Math.floor(Math.log10((high - low) / 10))
const step = power * [1, 2, 5, 10].find(factor => factor * power * 10 >= high - low)
const ticks = []
for (let i = first; i <= last; i++) {
    const stop = Math.min(high, right[i] - (i < last ? step / 2 : step * 1e-6)) - shift[i]
    for (let k = Math.ceil((Math.max(low, left[i]) - shift[i]) / step); k * step <= stop; k++)
        ticks.push(k * step + shift[i])
}
return ticks
"""
_TICK_LABEL_JS = "return `${Number((tick - shift[findChromosome(tick)]).toFixed(6))}`"
_TOOLTIP_JS = """
const {x, y} = special_vars, i = findChromosome(x), {gain, loss} = frequencies.data
const step = frequencies.data.x.findLastIndex(start => start <= x)
const toPercent = values => Number(Math.abs(100 * values[step]).toFixed(1))
return {
    sample: rows.data.name[-Math.round(y)],
    position: `chromosome ${text[i]}, ${(x - shift[i]).toFixed(3)} Mb`,
    frequency: `${toPercent(gain)}% gain, ${toPercent(loss)}% loss`,
}[format]
"""


class CohortHeatmap:
    """Two plots on the cohort's genome axis, in Mb. Row i of the lower is centred on y = -i.

    Calls are drawn as segments, so they are exact at any zoom. Other measures are an image.

    Attributes:
        figure: The column of both plots.
        matrix_plot: The lower plot, whose Bokeh name is "cohort".
        sources: Data sources by table name; the Bokeh name of each is "cohort-<table>".
        row_order: (samples,) the sample index of each row.
    """

    def __init__(self, zooms_on_scroll: bool = False) -> None:
        """Build the figure. Without `zooms_on_scroll`, the wheel is off until it is enabled."""
        self.sources = {
            key: create_source(f"cohort-{key}", *names) for key, names in COLUMN_NAMES.items()
        }
        self.row_order = np.arange(0)
        self._cohort: CohortSegments | None = None
        self._x_range = models.Range1d(min_interval=MIN_ZOOM_BASES / BASES_PER_MB)
        self._frequency_plot = self._create_plot("cohort-frequency", "width", zooms_on_scroll)
        self.matrix_plot = self._create_plot("cohort", "both", zooms_on_scroll)
        plots = [self._frequency_plot, self.matrix_plot]
        self._selection_boxes = [add_highlight_box(plot, 0.15) for plot in plots]
        self._add_frequencies()
        self._add_matrix()
        self._add_axes()
        for plot in plots:
            style.apply_style(plot)
        self.figure = models.Column(children=plots, sizing_mode="stretch_width")

    @property
    def height(self) -> int:
        """The height of both plots, in pixels."""
        return FREQUENCY_HEIGHT + self.matrix_plot.height

    @property
    def window(self) -> tuple[float, float]:
        """The visible part of the genome axis, in bases."""
        return self._x_range.start * BASES_PER_MB, self._x_range.end * BASES_PER_MB

    def show(self, matrices: CohortMatrices, measure: str, cluster: bool = False) -> None:
        """Display a cohort. The zoom is kept unless the axis or the number of samples changes.

        Args:
            matrices: The cohort.
            measure: The key of `matrices.measures` to draw.
            cluster: Whether to order the rows by hierarchical clustering of that matrix.
        """
        cohort, matrix = matrices.segments, matrices.measures[measure]
        if len(matrix) != len(self.row_order):
            self._reset_rows(len(matrix))
        self.row_order = compute_cluster_order(matrix) if cluster else np.arange(len(matrix))
        if cohort is not self._cohort:
            self._show_frequencies(cohort)
        scale = COLOUR_SCALES[measure]
        self._colour_mapper.update(palette=scale.palette, low=scale.low, high=scale.high)
        self._colour_bar.title = scale.title
        for renderer in self._call_renderers:
            renderer.visible = measure == "calls"
        self._image_renderer.visible = measure != "calls"
        tables = {"rows": {"name": np.array(cohort.sample_names, object)[self.row_order]}}
        if measure == "calls":
            tables["variants"] = cohort_tables.build_variant_table(cohort, self.row_order)
            tables["coverage"] = cohort_tables.build_coverage_table(cohort, self.row_order)
        else:
            self.update_image(matrices, measure)
        update_sources(self.sources, tables)

    def update_image(self, matrices: CohortMatrices, measure: str) -> None:
        """Replace the image with another window of the same cohort, keeping the row order."""
        start, end = np.array(matrices.window) / BASES_PER_MB
        row_count = len(self.row_order)
        self.sources["cells"].data = {
            "image": [matrices.measures[measure][self.row_order[::-1]].round(2)],  # bottom first
            "x": [start],
            "y": [0.5 - row_count],
            "dw": [end - start],
            "dh": [row_count],
        }

    def mark_regions(self, regions: Sequence[RecurrentRegion]) -> None:
        """Mark recurrent `regions` at their frequency: a bar, with a dot on a focal peak."""
        assert self._cohort is not None
        table = cohort_tables.build_region_table(self._cohort, regions)
        table["size"] = 7 * table.pop("is_focal").astype(np.int32)
        update_sources(self.sources, {"regions": table})

    def mark_genes(self, pinned: Sequence[Gene], others: Sequence[Gene] = ()) -> None:
        """Mark the `pinned` genes, and those of `others` in view if they are few enough."""
        assert self._cohort is not None
        genes = [*pinned, *others]
        spans = cohort_tables.locate_regions(self._cohort, genes)
        start, end = self._x_range.start, self._x_range.end
        indices = np.flatnonzero((spans["right"] > start) & (spans["left"] < end))
        if len(indices) > MAX_GENE_MARKS:
            indices = indices[indices < len(pinned)]
        left, right = spans["left"][indices], spans["right"][indices]
        x = (left.clip(start, end) + right.clip(start, end)) / 2
        names = np.array([genes[index].name for index in indices], object)
        widths = np.array([len(name) + 1 for name in names]) * CHARACTER_FRACTION * (end - start)
        names[~cohort_tables.select_spaced_labels(x, widths)] = ""
        table = {"left": left, "right": right, "x": x, "text": names}
        update_sources(self.sources, {"genes": table})

    def highlight_region(self, region: Region | None) -> None:
        """Highlight `region` in both plots, or with None nothing."""
        spans = (
            cohort_tables.locate_regions(self._cohort, [region]) if region and self._cohort else {}
        )
        edges = {side: float(np.nan_to_num(values[0])) for side, values in spans.items()}
        for box in self._selection_boxes:
            box.update(**edges, visible=bool(edges))

    def zoom_to(self, window: tuple[float, float]) -> None:
        """Show this `window` of the genome axis, in bases."""
        self._x_range.update(start=window[0] / BASES_PER_MB, end=window[1] / BASES_PER_MB)

    def on_zoom(self, callback: Callable[[], object]) -> None:
        """Register `callback`, which is called when `window` changes."""
        for side in ("start", "end"):
            self._x_range.on_change(side, lambda attribute, old, new: callback())

    def on_click(self, callback: Callable[[float, int | None], object]) -> None:
        """Register `callback`, which receives a clicked position on the axis, in bases.

        Its second argument is the index of the clicked sample, or None in the frequency plot.
        """

        def handle_matrix_tap(event: events.Tap) -> None:
            if 0 <= (row := -round(event.y)) < len(self.row_order):
                callback(event.x * BASES_PER_MB, int(self.row_order[row]))

        self.matrix_plot.on_event(events.Tap, handle_matrix_tap)
        self._frequency_plot.on_event(
            events.Tap, lambda event: callback(event.x * BASES_PER_MB, None)
        )

    def _create_plot(self, name: str, dimensions: str, zooms_on_scroll: bool) -> models.Plot:
        wheel_tool = models.WheelZoomTool(dimensions=dimensions, maintain_focus=False)
        box_tool = models.BoxZoomTool(dimensions=dimensions)
        tools = [box_tool, models.PanTool(dimensions=dimensions), wheel_tool, models.ResetTool()]
        plot = style.create_figure(
            name,
            x_range=self._x_range,
            y_range=models.Range1d(),
            height=FREQUENCY_HEIGHT,
            tools=[*tools, models.SaveTool(filename=name)],
            toolbar_location="right",
        )
        plot.toolbar.update(
            active_drag=box_tool, active_scroll=wheel_tool if zooms_on_scroll else None
        )
        plot.grid.visible = False
        boundary_colour = style.TEXT_COLOUR + "50"
        plot.vspan(
            "right", source=self.sources["chromosomes"], line_color=boundary_colour, level="overlay"
        )
        return plot

    def _add_frequencies(self) -> None:
        plot, sources = self._frequency_plot, self.sources
        plot.extra_y_ranges = {"frame": models.Range1d(0, 1)}
        plot.ygrid.visible = True
        # BokehJS loops for ever if it paints a `varea_step` whose source has no rows.
        sources["frequencies"].data = {name: [0] for name in COLUMN_NAMES["frequencies"]}
        frame = {"y_range_name": "frame"}
        for direction, colour in DIRECTION_COLOURS.items():
            source = sources["frequencies"]
            plot.varea_step(
                "x", 0, direction, step_mode="after", source=source, color=colour, alpha=0.55
            )
            # The outline keeps a peak visible when it is narrower than a pixel.
            plot.step("x", direction, mode="after", source=source, color=colour, line_width=0.7)
        marks = {"source": sources["regions"], "color": style.TEXT_COLOUR}
        plot.segment("left", "y", "right", "y", line_width=2.5, **marks)
        plot.scatter("x", "y", size="size", fill_color="colour", **marks)
        genes = {"source": sources["genes"], **frame}
        plot.quad("left", "right", 0.14, 0.11, color=style.ACCENT_COLOUR, **genes)
        font = style.get_glyph_text_properties("10px")
        plot.text("x", 0.05, "text", text_align="center", text_baseline="middle", **genes, **font)
        add_interval_labels(plot, sources["chromosomes"], y=0.94, **frame)
        background = plot.quad(
            "left", "right", 1, 0, source=sources["chromosomes"], alpha=0, **frame
        )
        self._add_tooltips(plot, [background], [])

    def _add_matrix(self) -> None:
        plot, sources = self.matrix_plot, self.sources
        self._colour_mapper = mapper = models.LinearColorMapper(
            LEVEL_COLOURS, nan_color=(0, 0, 0, 0)
        )
        self._image_renderer = plot.image(
            "image", "x", "y", "dw", "dh", source=sources["cells"], color_mapper=mapper
        )
        colour = linear_cmap("level", LEVEL_COLOURS, -0.5, len(LEVEL_COLOURS) - 0.5)
        variants = {"source": sources["variants"]}
        coverage = {"source": sources["coverage"], "fill_color": LEVEL_COLOURS[2]}
        self._call_renderers = [
            plot.quad("left", "right", "top", "bottom", line_color=None, **coverage),
            plot.hbar("y", 1, "right", "left", fill_color=colour, line_color=None, **variants),
            # A call that is narrower than a pixel is still drawn.
            plot.segment(
                "left", dodge("y", -0.5), "left", dodge("y", 0.5), color=colour, **variants
            ),
        ]
        self._colour_bar = models.ColorBar(color_mapper=mapper, width=10)
        plot.add_layout(self._colour_bar, "right")
        sample = ("Sample", "$x{sample}")
        self._add_tooltips(plot, [self._image_renderer], [sample, ("Value", "@image{0.[00]}")])
        self._add_tooltips(plot, self._call_renderers[:1], [sample])

    def _add_axes(self) -> None:
        """Labels are looked up in the sources, so that users' names are never parsed as markup."""
        self._frequency_plot.xaxis.visible = False
        self._frequency_plot.yaxis.update(
            axis_label="Loss, gain",
            formatter=models.CustomJSTickFormatter(
                code="return `${Math.round(100 * Math.abs(tick))}%`"
            ),
        )
        set_tick_names(self.matrix_plot.yaxis[0], self.sources["rows"])
        arguments = {"chromosomes": self.sources["chromosomes"]}
        self.matrix_plot.xaxis.update(
            axis_label="Position on each chromosome (Mb)",
            ticker=models.CustomJSTicker(
                args=arguments, major_code=_FIND_CHROMOSOME_JS + _TICKS_JS, minor_code="return []"
            ),
            formatter=models.CustomJSTickFormatter(
                args=arguments, code=_FIND_CHROMOSOME_JS + _TICK_LABEL_JS
            ),
        )

    def _add_tooltips(
        self,
        plot: models.Plot,
        renderers: list[models.GlyphRenderer],
        tooltips: list[tuple[str, str]],
    ) -> None:
        formatter = models.CustomJSHover(
            args={key: self.sources[key] for key in ("rows", "chromosomes", "frequencies")},
            code=_FIND_CHROMOSOME_JS + _TOOLTIP_JS,
        )
        hover = models.HoverTool(
            tooltips=[*tooltips, ("At", "$x{position}"), ("Cohort", "$x{frequency}")],
            formatters={"$x": formatter},
            renderers=renderers,
            point_policy="follow_mouse",
            visible=False,
        )
        plot.add_tools(hover)

    def _reset_rows(self, row_count: int) -> None:
        height = int(np.clip(row_count * ROW_HEIGHT, MIN_MATRIX_HEIGHT, MAX_MATRIX_HEIGHT))
        self.matrix_plot.height = height + AXIS_HEIGHT
        _reset_range(self.matrix_plot.y_range, 0.5 - row_count, 0.5)
        self.matrix_plot.y_range.min_interval = min(row_count, MIN_VISIBLE_ROWS)

    def _show_frequencies(self, cohort: CohortSegments) -> None:
        self._cohort = cohort
        axis_end = max(int(cohort.axis_bounds[-1]), MIN_ZOOM_BASES) / BASES_PER_MB
        if self._x_range.bounds != (0, axis_end):
            _reset_range(self._x_range, 0, axis_end)
        frequencies = cohort_tables.build_frequency_table(cohort)
        chromosomes = cohort_tables.build_chromosome_table(cohort)
        update_sources(self.sources, {"frequencies": frequencies, "chromosomes": chromosomes})
        self.mark_regions([])
        self.mark_genes([])
        plot, limit = self._frequency_plot, cohort_tables.compute_frequency_limit(frequencies)
        _reset_range(plot.y_range, **compute_axis_range(-limit, limit, *FREQUENCY_BAND))
        plot.yaxis.ticker = plot.ygrid.ticker = [-limit, 0, limit]


def _reset_range(axis_range: models.Range1d, start: float, end: float) -> None:
    axis_range.update(bounds=(start, end), start=start, end=end, reset_start=start, reset_end=end)
