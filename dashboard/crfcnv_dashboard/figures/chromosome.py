"""The figure of one chromosome: its probes, above tracks of calls and annotations."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
from bokeh import events, models

from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, select_rows, update_sources
from crfcnv_dashboard.figures.downsampling import (
    MAX_POINT_COUNT,
    deduplicate_intervals,
    downsample_min_max,
)
from crfcnv_dashboard.figures.elements import (
    add_interval_labels,
    add_margin_labels,
    compute_axis_range,
    set_position_axis_label,
)
from crfcnv_dashboard.figures.probes import (
    EMPTY_TRACK_DATA,
    LEVEL_RESOLUTION,
    ModelProperties,
    ProbeFigure,
    build_log2_axis_properties,
)
from crfcnv_dashboard.figures.track_data import BASES_PER_MB, TrackData, compute_chromosome_extents

# Display constants, set by eye.
DEFAULT_HEIGHT = 400  # pixels
TRACK_FRACTION = 0.063  # of the frame's height, for one track
MAX_TRACKS_FRACTION = 0.5  # of the frame's height, for all tracks together
TRACK_GAP_FRACTION = 0.03  # of the frame's height, between the tracks and the log2 axis
MIN_ZOOM_BASES = 20
PAN_MARGIN = 0.25  # data is sent this far beyond each side of the view, in view widths


class ChromosomeFigure(ProbeFigure):
    """One chromosome's probes, above a track for the labels, each method and each annotation.

    Attributes:
        chromosome_index: Index in the profile of the chromosome on display; -1 before `show`.
    """

    def __init__(self, is_live: bool = True, **layout: Unpack[style.LayoutOptions]) -> None:
        """Build the figure.

        Args:
            is_live: Whether a server backs the figure, so that it can load more probes on
                zooming and report selections.
            **layout: Bokeh figure properties.
        """
        self.chromosome_index = -1
        self._reloads_on_zoom = False
        tables = {
            "probes": EMPTY_TRACK_DATA.build_probe_table(np.arange(0)),
            "levels": EMPTY_TRACK_DATA.level_table,
            "blocks": EMPTY_TRACK_DATA.block_table,
            "names": EMPTY_TRACK_DATA.title_table,
        }
        layout.setdefault("height", DEFAULT_HEIGHT)
        super().__init__(
            "chromosome", tables, marker_sizes=(4.5, 9), x_axis_label=models.PlainText(""), **layout
        )
        plot = self.figure
        plot.extra_y_ranges = {"tracks": models.Range1d(), "posterior": models.Range1d()}
        plot.xaxis.formatter.use_scientific = False
        self.named_models |= {
            "x_axis": plot.xaxis[0],
            "track_range": plot.extra_y_ranges["tracks"],
            "posterior_range": plot.extra_y_ranges["posterior"],
        }
        self._add_posterior()
        self._add_bafs()
        block_renderer = self._add_blocks()
        add_margin_labels(plot, self.sources["names"], "tracks")
        self._add_tools(block_renderer)
        if is_live:
            plot.add_tools(self._select_tool)
            plot.x_range.on_change("start", self._handle_range_change)
            plot.x_range.on_change("end", self._handle_range_change)
        self._apply_properties(build_chromosome_properties(EMPTY_TRACK_DATA))

    @property
    def region(self) -> tuple[int, int]:
        """The start and end of the visible region, in bases."""
        x_range = self.figure.x_range
        return max(round(x_range.start * BASES_PER_MB), 0), round(x_range.end * BASES_PER_MB)

    @property
    def is_zoomed(self) -> bool:
        """Whether the visible region differs from the whole chromosome."""
        x_range = self.figure.x_range
        return (x_range.start, x_range.end) != (x_range.reset_start, x_range.reset_end)

    def show(self, track_data: TrackData, chromosome: str) -> None:
        """Display one chromosome of `track_data`. The zoom is kept unless `chromosome` changes."""
        previous_names = self.track_data.profile.chromosomes
        is_same_chromosome = (
            self.chromosome_index >= 0 and previous_names[self.chromosome_index] == chromosome
        )
        self.chromosome_index = track_data.profile.chromosomes.index(chromosome)
        self.track_data = track_data
        self._reloads_on_zoom = False

        starts, ends = compute_chromosome_extents(track_data.profile)
        left, right = float(starts[self.chromosome_index]), float(ends[self.chromosome_index])
        x_range = self.figure.x_range
        was_zoomed = (x_range.start, x_range.end) != x_range.bounds
        is_in_view = x_range.start < right and x_range.end > left
        x_range.update(
            bounds=(left, right),
            reset_start=left,
            reset_end=right,
            min_interval=MIN_ZOOM_BASES / BASES_PER_MB,
        )
        if not (is_same_chromosome and was_zoomed and is_in_view):
            x_range.update(start=left, end=right)

        set_position_axis_label(self.named_models["x_axis"], chromosome)
        self._apply_properties(build_chromosome_properties(track_data))
        self._load_visible_data()

    def zoom_to(self, start: float | None = None, end: float | None = None) -> None:
        """Show the bases from `start` to `end`, or by default the whole chromosome."""
        x_range = self.figure.x_range
        if start is None or end is None:
            left, right = x_range.reset_start, x_range.reset_end
        else:
            left, right = start / BASES_PER_MB, end / BASES_PER_MB
        self._reloads_on_zoom = False
        bounds = (min(x_range.reset_start, left), max(x_range.reset_end, right))
        x_range.update(bounds=bounds, start=left, end=right)
        self._load_visible_data()

    def highlight_region(self, start: float | None = None, end: float | None = None) -> None:
        """Highlight the bases from `start` to `end`, or by default nothing."""
        self._move_region_box(start, end)

    def set_select_mode(self, enabled: bool) -> None:
        """Make dragging select a region if `enabled`, and pan otherwise."""
        self.figure.toolbar.active_drag = self._select_tool if enabled else self._pan_tool

    def on_region_select(self, callback: Callable[[int, int], object]) -> None:
        """Register `callback`, which receives the start and end of a selection, in bases."""

        def handle_selection(event: events.SelectionGeometry) -> None:
            if event.final:
                edges = (round(event.geometry[key] * BASES_PER_MB) for key in ("x0", "x1"))
                start, end = sorted(max(edge, 0) for edge in edges)
                callback(start, end)

        self.figure.on_event(events.SelectionGeometry, handle_selection)

    def on_position_click(self, callback: Callable[[int], object]) -> None:
        """Register `callback`, which receives a clicked position, in bases."""
        self.figure.on_event(events.Tap, lambda event: callback(round(event.x * BASES_PER_MB)))

    def _add_posterior(self) -> None:
        for column, colour in (("gain", style.GAIN_COLOUR), ("loss", style.LOSS_COLOUR)):
            self.named_models[f"{column}_area"] = self.figure.varea(
                "x",
                0,
                column,
                source=self.sources["probes"],
                y_range_name="posterior",
                color=colour,
                alpha=0.3,
            )

    def _add_bafs(self) -> None:
        renderer = self.figure.scatter(
            "x",
            "baf_height",
            source=self.sources["probes"],
            y_range_name="tracks",
            size=3,
            fill_color=style.PROBE_COLOUR,
            fill_alpha=0.7,
            line_color=None,
        )
        renderer.update(selection_glyph=None, nonselection_glyph=None)

    def _add_blocks(self) -> models.GlyphRenderer:
        plot, source = self.figure, self.sources["blocks"]
        renderer = plot.hbar(
            "y",
            "height",
            "right",
            "left",
            source=source,
            y_range_name="tracks",
            color="colour",
            line_width=1.5,
        )
        renderer.update(selection_glyph=None, nonselection_glyph=None)
        add_interval_labels(plot, source, "y", "tracks", size="10px", colour="text_colour")
        return renderer

    def _add_tools(self, block_renderer: models.GlyphRenderer) -> None:
        self._pan_tool = models.PanTool(dimensions="width")
        self._select_tool = models.BoxSelectTool(
            dimensions="width", renderers=[self._probe_renderer], description="Select a region"
        )
        zoom_tool = models.WheelZoomTool(dimensions="width", maintain_focus=False)
        probe_hover = models.HoverTool(renderers=[self._probe_renderer], limit=1, visible=False)
        block_hover = models.HoverTool(
            renderers=[block_renderer],
            tooltips=[("", "@tooltip")],
            point_policy="follow_mouse",
            visible=False,
        )
        self.named_models["probe_hover"] = probe_hover
        self.figure.add_tools(
            self._pan_tool,
            zoom_tool,
            models.ResetTool(description="Whole chromosome"),
            models.SaveTool(filename="chromosome"),
            probe_hover,
            block_hover,
        )
        self.figure.toolbar.update(active_drag=self._pan_tool, active_scroll=zoom_tool)

    def _handle_range_change(self, attribute: str, old_value: float, new_value: float) -> None:
        x_range = self.figure.x_range
        if self._reloads_on_zoom and x_range.start < x_range.end:
            self._load_visible_data()

    def _load_visible_data(self) -> None:
        """Send a small chromosome whole; of a large one, the downsampled view and a margin."""
        track_data, x_range = self.track_data, self.figure.x_range
        profile = track_data.profile
        start, stop = profile.offsets[self.chromosome_index : self.chromosome_index + 2]
        is_downsampled = stop - start > MAX_POINT_COUNT
        view_width = x_range.end - x_range.start
        left, right = -np.inf, np.inf
        if is_downsampled:
            left = x_range.start - view_width * PAN_MARGIN
            right = x_range.end + view_width * PAN_MARGIN
            edges = np.array([left * BASES_PER_MB, right * BASES_PER_MB], np.int64)
            view_start, view_stop = start + np.searchsorted(profile.start[start:stop], edges)
            start, stop = max(start, view_start - 1), min(stop, view_stop + 1)

        indices = start + downsample_min_max(profile.start[start:stop], profile.log2[start:stop])
        tables = {"probes": track_data.build_probe_table(indices), "names": track_data.title_table}
        for key, table in (("levels", track_data.level_table), ("blocks", track_data.block_table)):
            is_on_chromosome = table["chromosome_index"] == self.chromosome_index
            is_in_view = (table["right"] > left) & (table["left"] < right)
            visible = select_rows(table, is_on_chromosome & is_in_view)
            tables[key] = _drop_overdrawn_rows(visible, view_width) if is_downsampled else visible
        self._reloads_on_zoom = is_downsampled
        update_sources(self.sources, tables)


def build_chromosome_properties(track_data: TrackData) -> ModelProperties:
    """Return the vertical layout and tooltips of a `ChromosomeFigure` that shows `track_data`."""
    track_count = max(len(track_data.tracks), 1)
    tracks_fraction = min(track_count * TRACK_FRACTION, MAX_TRACKS_FRACTION)
    track_fraction = tracks_fraction / track_count
    posterior_bottom = tracks_fraction - track_fraction
    has_posterior = track_data.posterior_calls is not None

    tooltips = [("Position", "@x{0,0.000000} Mb"), ("log₂ ratio", "@log2{0.000}")]
    if track_data.profile.gene is not None:
        tooltips.append(("Gene", "@gene"))
    if has_posterior:
        tooltips.append(("P(gain), P(loss)", "@gain{0.00}, @loss{0.00}"))

    return build_log2_axis_properties(track_data, tracks_fraction + TRACK_GAP_FRACTION) | {
        "track_range": {"start": track_count, "end": track_count - 1 / track_fraction},
        "posterior_range": compute_axis_range(0, 1, posterior_bottom, tracks_fraction),
        "gain_area": {"visible": has_posterior},
        "loss_area": {"visible": has_posterior},
        "probe_hover": {"tooltips": tooltips},
    }


def _drop_overdrawn_rows(table: Table, view_width: float) -> Table:
    _, colour_codes = np.unique(table["colour"], return_inverse=True)
    appearance = np.column_stack([table["y"] // LEVEL_RESOLUTION, colour_codes])
    rows = deduplicate_intervals(table["left"], table["right"], appearance, view_width)
    return select_rows(table, rows)
