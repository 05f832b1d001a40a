"""The base class of the genome and chromosome figures, which are built once and updated in place.

Positions in method arguments and callbacks are in bases, 0-based and half-open.
"""

from collections.abc import Mapping
from typing import Any, Unpack

from bokeh import models
from bokeh.core.property.vectorization import Field
from bokeh.transform import linear_cmap, transform

from crfcnv_core.profile import Profile
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, update_sources
from crfcnv_dashboard.figures.elements import (
    add_highlight_box,
    add_margin_labels,
    compute_axis_range,
    create_redraw_callback,
)
from crfcnv_dashboard.figures.track_data import BASES_PER_MB, TrackData

# Bokeh property values, by key of `ProbeFigure.named_models`. The report stores them as JSON.
type ModelProperties = dict[str, dict[str, Any]]

EMPTY_TRACK_DATA = TrackData(Profile.from_arrays([]), {})
PROBE_PALETTE = [*style.COPY_NUMBER_COLOURS[:2], style.PROBE_COLOUR, *style.COPY_NUMBER_COLOURS[3:]]
LOG2_AXIS_TOP = 0.97  # as a fraction of the frame's height
LEFT_MARGIN = 100  # pixels, for the titles of the tracks
AXIS_TITLE_OFFSET = 38  # pixels left of the frame, beyond the tick labels
LEVEL_RESOLUTION = 0.05  # log2; levels this close count as equal when deduplicating segments


class ProbeFigure:
    """A scatter plot of log2 ratios with segment levels and a highlighted region.

    Attributes:
        figure: The Bokeh figure.
        track_data: The data on display.
        sources: Data sources by table name; the Bokeh name of each is "<figure name>-<table>".
        named_models: The models whose properties depend on the sample. The report's script
            updates these and `sources` by the same keys.
    """

    def __init__(
        self,
        name: str,
        tables: Mapping[str, Table],
        marker_sizes: tuple[float, float],
        **options: Unpack[style.FigureOptions],
    ) -> None:
        """Build the figure.

        Args:
            name: Bokeh model name.
            tables: Initial tables, including "probes" and "levels".
            marker_sizes: Size in pixels of a probe within the log2 axis, and of one beyond it.
            **options: Bokeh figure properties.
        """
        self.track_data = EMPTY_TRACK_DATA
        self.sources = {key: models.ColumnDataSource(name=f"{name}-{key}") for key in tables}
        update_sources(self.sources, tables)
        defaults: style.FigureOptions = {
            "x_range": models.Range1d(),
            "y_range": models.Range1d(),
            "toolbar_location": "right",
            "min_border_left": LEFT_MARGIN,
        }
        self.figure = plot = style.create_figure(name, **defaults | options)
        plot.stylesheets = [":host, * { outline: none !important; }"]
        plot.xgrid.visible = False
        plot.yaxis.ticker.desired_num_ticks = 4
        axis_title = {"y": [0], "text": ["log₂ ratio"], "colour": [style.TEXT_COLOUR]}
        add_margin_labels(plot, models.ColumnDataSource(axis_title)).x_offset = -AXIS_TITLE_OFFSET
        self.named_models = {
            "x_range": plot.x_range,
            "y_range": plot.y_range,
            "y_axis": plot.yaxis[0],
            "y_grid": plot.ygrid[0],
            "region_box": add_highlight_box(plot, 0.08),
        }
        self._probe_renderer = self._add_probes(*marker_sizes)
        plot.segment(
            "left",
            "y",
            "right",
            "y",
            source=self.sources["levels"],
            color="colour",
            line_width=2,
            line_cap="square",
        )

    def _add_probes(self, size: float, clipped_size: float) -> models.GlyphRenderer:
        """Draw the probes. One beyond the log2 axis is drawn at its edge, as a triangle."""
        source, axis = self.sources["probes"], self.figure.yaxis[0]
        clip_to_axis = models.CustomJSTransform(
            args={"axis": axis},
            v_func="return xs.map(y => Math.max(axis.bounds[0], Math.min(axis.bounds[1], y)))",
        )
        axis.js_on_change("bounds", create_redraw_callback(source))
        renderer = self.figure.scatter(
            "x",
            transform("log2", clip_to_axis),
            source=source,
            marker=_map_clip_side("inverted_triangle", "circle", "triangle"),
            size=_map_clip_side(clipped_size, size, clipped_size),
            fill_color=linear_cmap("colour_index", PROBE_PALETTE, -0.5, len(PROBE_PALETTE) - 0.5),
            fill_alpha=0.7,
            line_color=None,
            hit_dilation=2,
        )
        renderer.update(selection_glyph=None, nonselection_glyph=None)
        return renderer

    def _apply_properties(self, properties: ModelProperties) -> None:
        for key, values in properties.items():
            self.named_models[key].update(**values)

    def _move_region_box(self, start: float | None, end: float | None, shift_mb: float = 0) -> None:
        box = self.named_models["region_box"]
        if start is None or end is None:
            box.visible = False
        else:
            left, right = start / BASES_PER_MB + shift_mb, end / BASES_PER_MB + shift_mb
            box.update(left=left, right=right, visible=True)


def build_log2_axis_properties(track_data: TrackData, bottom_fraction: float) -> ModelProperties:
    """Return properties that start the log2 axis at `bottom_fraction` of the frame's height."""
    limits = track_data.log2_limits
    return {
        "y_range": compute_axis_range(*limits, bottom_fraction, LOG2_AXIS_TOP),
        "y_axis": {"bounds": limits},
        "y_grid": {"bounds": limits},
    }


def _map_clip_side[T: (str, float)](below: T, within: T, above: T) -> Field:
    """Return a glyph property that depends on the probe's position relative to the log2 axis."""
    code = f"return Array.from(xs, side => {[below, within, above]}[side + 1])"
    return transform("clip_side", models.CustomJSTransform(v_func=code))
