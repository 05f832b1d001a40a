"""Figures that only the lessons use. Each is built once and updated in place."""

from collections.abc import Callable, Iterator, Mapping
from typing import Unpack

import numpy as np
import panel as pn
from bokeh import events, models
from bokeh.palettes import interp_palette
from bokeh.plotting import figure
from bokeh.transform import transform
from numpy.typing import ArrayLike

from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.learn.markup import MARK_COLOUR
from crfcnv_dashboard.views.components import create_plot_pane

# Heights in pixels, set by eye.
TRACK_HEIGHT = 22
X_AXIS_HEIGHT = 48
MIN_FIGURE_HEIGHT = 50
BAR_HEIGHT = 0.76  # of a probability of 1, in track heights
MIN_BAR_HEIGHT = 0.003  # lower bars are invisible, and are not sent
Y_PADDING = 0.05  # of the y range, so that a clipped point is drawn whole

FONT_SIZE = "13px"
POINT_COLOURS = (style.LOSS_COLOUR, style.PROBE_COLOUR, style.GAIN_COLOUR, MARK_COLOUR)
MARK_STATE = POINT_COLOURS.index(MARK_COLOUR)
FRACTION_PALETTE = interp_palette((style.ACCENT_COLOUR + "14", style.ACCENT_COLOUR + "ff"), 7)


def create_lesson_figure(name: str, **options: Unpack[style.FigureOptions]) -> figure:
    """Return `style.create_figure` with text large enough for a projector."""
    plot = style.create_figure(name, **options)
    for axis in plot.axis:
        axis.update(major_label_text_font_size=FONT_SIZE, axis_label_text_font_size=FONT_SIZE)
    plot.xgrid.visible = False
    return plot


def create_flexible_figure(name: str, **options: Unpack[style.FigureOptions]) -> figure:
    """Return a `create_lesson_figure` that takes the free height of its card."""
    options |= {"height": None, "min_height": MIN_FIGURE_HEIGHT, "sizing_mode": "stretch_both"}
    return create_lesson_figure(name, **options)


def set_tick_labels(axis: models.Axis, labels: Mapping[int, str]) -> None:
    """Put ticks only at the keys of `labels`, with its values as their text."""
    axis.update(ticker=list(labels), major_label_overrides=dict(labels))


def on_cell_click(
    plot: figure, shape: tuple[int, int], callback: Callable[[int, int], object]
) -> None:
    """Register `callback`, which receives the row (y) and column (x) nearest to a click.

    Args:
        plot: A figure with cells centred on integer coordinates from 0.
        shape: The numbers of rows and of columns.
        callback: Receives indices within `shape`.
    """

    def handle_tap(event: events.Tap) -> None:
        nearest = np.rint([event.y, event.x]).clip(0, np.subtract(shape, 1))
        row, column = nearest.astype(int).tolist()
        callback(row, column)

    plot.on_event(events.Tap, handle_tap)


class SequenceFigure:
    """Observations above tracks of states. Observation i is at x = i + 1.

    States are 0 for loss, 1 for neutral, 2 for gain, and MARK_STATE.

    Attributes:
        figure: The plot of the observations, which takes any free height.
        track_figure: The plot of the tracks, which has the x axis.
        panes: Both plots, from top to bottom.
    """

    def __init__(self, name: str, x_label: str = "Probe i", left_border: int = 120) -> None:
        x_range = models.Range1d()
        self.figure = create_flexible_figure(
            name, x_range=x_range, y_range=models.Range1d(), min_border_left=left_border
        )
        self.figure.xaxis.visible = False
        self.figure.yaxis.ticker.desired_num_ticks = 4
        self.track_figure = create_lesson_figure(
            f"{name}-track-figure",
            x_range=x_range,
            y_range=models.Range1d(),
            x_axis_label=x_label,
            height=X_AXIS_HEIGHT + TRACK_HEIGHT,
            min_border_left=left_border,
        )
        self.track_figure.grid.visible = False
        self.track_figure.yaxis.update(
            axis_line_color=None, major_tick_line_color=None, major_label_policy=models.AllLabels()
        )
        self._points = create_source(f"{name}-points", "x", "y", "colour")
        self._bars = create_source(f"{name}-tracks", "left", "right", "top", "bottom", "colour")
        self.figure.scatter("x", "y", source=self._points, color="colour", line_color=None, size=6)
        self.track_figure.quad(source=self._bars, color="colour", line_width=0.7)
        self.panes = [create_plot_pane(self.figure), create_plot_pane(self.track_figure)]

    def show(
        self,
        observations: np.ndarray,
        states: np.ndarray,
        tracks: Mapping[str, np.ndarray],
        y_limits: tuple[float, float],
        y_label: str = "log₂ ratio",
    ) -> None:
        """Display a sequence.

        Args:
            observations: (n,) values.
            states: (n,) the states by which the observations are coloured.
            tracks: By title, an (n,) path of states or an (n, 3) posterior.
            y_limits: The range to which the observations are clipped.
            y_label: Title of the observations.
        """
        plot, length = self.figure, len(observations)
        padding = Y_PADDING * (y_limits[1] - y_limits[0])
        plot.x_range.update(start=0.5, end=length + 0.5)
        plot.y_range.update(start=y_limits[0] - padding, end=y_limits[1] + padding)
        plot.yaxis.axis_label = y_label
        self._points.data = {
            "x": np.arange(1, length + 1),
            "y": observations.clip(*y_limits),
            "colour": np.take(POINT_COLOURS, states).tolist(),
        }
        self.track_figure.height = self.panes[1].height = X_AXIS_HEIGHT + TRACK_HEIGHT * len(tracks)
        self.track_figure.y_range.update(start=len(tracks) - 0.5, end=-0.5)
        set_tick_labels(self.track_figure.yaxis[0], dict(enumerate(tracks)))
        bars = [
            bar
            for track_index, track in enumerate(tracks.values())
            for bar in _iter_track_bars(track_index, track)
        ]
        self._bars.data = {name: [bar[i] for bar in bars] for i, name in enumerate(self._bars.data)}

    def select_on_click(self, slider: pn.widgets.Widget) -> None:
        """Make a click on either plot move `slider` to the nearest observation's number."""

        def handle_tap(event: events.Tap) -> None:
            slider.value = int(np.clip(round(event.x), slider.start, slider.end))

        for plot in (self.figure, self.track_figure):
            plot.on_event(events.Tap, handle_tap)


def mark_mistakes(states: np.ndarray, true_states: np.ndarray) -> np.ndarray:
    """Return a track that has MARK_STATE where the two paths differ, and is neutral elsewhere."""
    return np.where(states == true_states, 1, MARK_STATE)


def _iter_track_bars(
    track_index: int, track: np.ndarray
) -> Iterator[tuple[float, float, float, float, str]]:
    """Yield the left, right, top, bottom and colour of a track's background and of its bars."""
    posterior = np.eye(len(POINT_COLOURS))[track] if track.ndim == 1 else track
    baseline = track_index + BAR_HEIGHT / 2
    yield 0.5, len(track) + 0.5, baseline - BAR_HEIGHT, baseline, style.GRID_COLOUR
    bottoms = np.full(len(track), baseline)
    for state, heights in enumerate(posterior.T * BAR_HEIGHT):
        if state != 1:  # neutral is the background
            for i in np.flatnonzero(heights > MIN_BAR_HEIGHT):
                yield i + 0.5, i + 1.5, bottoms[i] - heights[i], bottoms[i], POINT_COLOURS[state]
            bottoms -= heights


class FractionHeatmap:
    """A small heatmap of values from 0 to 1 in FRACTION_PALETTE, with a marker on the current cell.

    Attributes:
        figure: The Bokeh figure. Row 0 is at the bottom.
        shape: The numbers of rows and of columns.
    """

    def __init__(
        self, name: str, shape: tuple[int, int], height: int, x_label: str, y_label: str
    ) -> None:
        self.shape = row_count, column_count = shape
        self.figure = plot = create_lesson_figure(
            name,
            height=height,
            x_axis_label=x_label,
            y_axis_label=y_label,
            x_range=(-0.6, column_count - 0.4),
            y_range=(-0.6, row_count - 0.4),
        )
        plot.grid.visible = False
        plot.axis.axis_line_color = None
        plot.axis.major_label_policy = models.AllLabels()
        plot.axis.major_label_text_font_size = "11px"  # at FONT_SIZE, the labels would touch
        self._cells = create_source(f"{name}-cells", "x", "y", "value")
        self._current_cell = create_source(f"{name}-current", "x", "y")
        fill_colour = transform("value", models.LinearColorMapper(FRACTION_PALETTE, low=0, high=1))
        cell_renderer = plot.rect(
            "x", "y", 0.92, 0.92, source=self._cells, fill_color=fill_colour, line_color=None
        )
        plot.scatter(
            "x",
            "y",
            source=self._current_cell,
            size=10,
            line_width=2,
            fill_color=style.SURFACE_COLOURS["light"],
            line_color=style.SURFACE_COLOURS["dark"],
        )
        plot.add_tools(models.HoverTool(renderers=[cell_renderer], tooltips="@value{0%}"))

    def show(self, values: ArrayLike) -> None:
        """Fill the cells with `values` in row-major order, and leave any further cells empty."""
        flat_values = np.ravel(values)
        rows, columns = np.divmod(np.arange(len(flat_values)), self.shape[1])
        self._cells.data = {"x": columns, "y": rows, "value": flat_values}

    def highlight_cell(self, row: int, column: int) -> None:
        """Move the marker to a cell."""
        self._current_cell.data = {"x": [column], "y": [row]}
