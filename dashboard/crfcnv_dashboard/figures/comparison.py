"""Figures that compare methods: F by match extent, and segment counts."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Unpack

import numpy as np
from bokeh import models
from bokeh.core.properties import field
from numpy.typing import ArrayLike

from crfcnv_core.evaluation.comparison import MethodEvaluation
from crfcnv_core.evaluation.metrics import MAX_TOLERANCE
from crfcnv_core.methods import METHODS
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.figures.elements import set_tick_names
from crfcnv_dashboard.figures.track_data import shorten_title

TRUTH_KEY = "truth"  # stands for the ground-truth labels wherever a method name is expected
MARKERS = dict(
    zip(METHODS, ("circle", "square", "triangle", "diamond", "hex", "star"), strict=False)
)

# Display constants, set by eye.
MARKER_SIZE = 6  # pixels
DENSE_MARKER_SIZE = 3
DENSE_LABEL_COUNT = 60  # from this number of x labels on, markers have DENSE_MARKER_SIZE
TRUTH_MARKER_SCALE = 6  # the dash of the ground truth spans the markers of all methods
DODGE_WIDTH = 0.12  # horizontal distance between the methods at one sample, in x units
LINE_WIDTH = 2
TIE_INCREMENT = 3.5  # pixels added to a line or a marker for each one that is drawn over it
LEGEND_COLUMN_WIDTH = 125  # pixels


class SeriesFigure:
    """One series of points for each method, and optionally one for the ground truth.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(
        self, name: str, draw_lines: bool = True, **options: Unpack[style.FigureOptions]
    ) -> None:
        """Build the figure.

        Args:
            name: Bokeh model name; the points' source is "<name>-points".
            draw_lines: Whether to connect the points of each series.
            **options: Bokeh figure properties.
        """
        defaults: style.FigureOptions = {"tools": "save", "toolbar_location": "right"}
        self.figure = plot = style.create_figure(name, **defaults | options)
        plot.xgrid.visible = False
        self._points = create_source(
            f"{name}-points", "x", "y", "title", "colour", "marker", "size", "label"
        )
        self._lines = create_source(f"{name}-lines", "xs", "ys", "colour", "width")
        plot.multi_line(
            "xs", "ys", source=self._lines, color="colour", line_width="width", visible=draw_lines
        )
        point_renderer = plot.scatter(
            "x",
            "y",
            source=self._points,
            size="size",
            marker="marker",
            color="colour",
            line_width=2,
        )
        self._add_legend(point_renderer)
        tooltips = [("Method", "@title"), ("At", "@label"), ("Value", "@y{0,0.[000]}")]
        plot.add_tools(
            models.HoverTool(renderers=[point_renderer], tooltips=tooltips, visible=False)
        )
        self._cursor = models.Span(
            dimension="height", line_color=style.TEXT_COLOUR, line_dash="dashed", visible=False
        )
        plot.add_layout(self._cursor)

    def _add_legend(self, renderer: models.GlyphRenderer) -> None:
        """Add a legend above the frame, with as many columns as the figure's width allows."""
        item = models.LegendItem(label=field("title"), renderers=[renderer])
        legend = models.Legend(
            items=[item], location="left", ncols=2, margin=0, padding=2, label_standoff=0
        )
        self.figure.add_layout(legend, "above")
        code = f"legend.ncols = Math.max(1, Math.floor(cb_obj.outer_width / {LEGEND_COLUMN_WIDTH}))"
        self.figure.js_on_change("outer_width", models.CustomJS(args={"legend": legend}, code=code))
        style.apply_style(self.figure)

    def show(
        self,
        series: Mapping[str, tuple[ArrayLike, ArrayLike]],
        current_x: float | None = None,
        labels: Sequence[str] = (),
    ) -> None:
        """Display the series.

        Args:
            series: The x and y values, by method name or TRUTH_KEY.
            current_x: Where to draw a dashed vertical line, if anywhere.
            labels: Tooltip names of the integer x values 0, 1, 2 and so on.
        """
        points = [
            (x, y, method)
            for method, (xs, ys) in series.items()
            for x, y in zip(np.ravel(xs).tolist(), np.ravel(ys).tolist(), strict=True)
        ]
        methods = [method for _, _, method in points]
        size = MARKER_SIZE if len(labels) < DENSE_LABEL_COUNT else DENSE_MARKER_SIZE
        truth_size = size * TRUTH_MARKER_SCALE
        # A marker or a line that others cover exactly is drawn larger, so that it stays visible.
        point_ties = _count_later_ties([[(x, y)] for x, y, _ in points])
        line_ties = _count_later_ties(
            [
                list(pairwise((x, y) for x, y, owner in points if owner == method))
                for method in series
            ]
        )
        self._points.data = {
            "x": [x for x, _, _ in points],
            "y": [y for _, y, _ in points],
            "title": [_get_series_title(method) for method in methods],
            "colour": [_get_series_colour(method) for method in methods],
            "marker": [MARKERS.get(method, "dash") for method in methods],
            "size": [
                truth_size if method == TRUTH_KEY else size + TIE_INCREMENT * tie_count
                for method, tie_count in zip(methods, point_ties, strict=True)
            ],
            "label": [labels[round(x)] if labels else f"{x:.4g}" for x, _, _ in points],
        }
        self._lines.data = {
            "xs": [np.ravel(xs) for xs, _ in series.values()],
            "ys": [np.ravel(ys) for _, ys in series.values()],
            "colour": [_get_series_colour(method) for method in series],
            "width": [LINE_WIDTH + TIE_INCREMENT * tie_count for tie_count in line_ties],
        }
        self._cursor.update(location=current_x or 0, visible=current_x is not None)


class FScoreFigure(SeriesFigure):
    """Breakpoint F score against the matching tolerance."""

    def __init__(self, **layout: Unpack[style.LayoutOptions]) -> None:
        super().__init__(
            "f-curves", x_axis_label="Match extent (probes)", y_axis_label="F", **layout
        )
        self.figure.xaxis.ticker = list(range(MAX_TOLERANCE + 1))

    def show_scores(
        self, evaluations: Sequence[MethodEvaluation], tolerance: int | None = None
    ) -> None:
        """Draw a curve for each evaluation whose F is defined, and mark `tolerance` (probes)."""
        tolerances = range(MAX_TOLERANCE + 1)
        series = {
            evaluation.method: (tolerances, list(map(evaluation.score.compute_f_score, tolerances)))
            for evaluation in evaluations
            if evaluation.score.is_f_defined
        }
        self.show(series, tolerance)


class SegmentCountFigure(SeriesFigure):
    """Segment counts against categories: samples, or the values of a setting."""

    def __init__(
        self, name: str, draw_lines: bool = True, **layout: Unpack[style.LayoutOptions]
    ) -> None:
        super().__init__(
            name,
            draw_lines,
            x_axis_label="",
            y_axis_label="Segments",
            x_range=models.Range1d(),
            **layout,
        )
        self._categories = create_source(f"{name}-categories", "name")
        set_tick_names(self.figure.xaxis[0], self._categories)
        self.figure.yaxis.ticker.min_interval = 1

    def show_sweep(
        self,
        title: str,
        values: Sequence[float],
        current_value: float,
        counts: Mapping[str, list[int]],
    ) -> None:
        """Display a parameter sweep.

        Args:
            title: The setting's title.
            values: The values of the sweep.
            current_value: The element of `values` that is in use.
            counts: By method, the segment count at each value computed so far.
        """
        labels = [f"{value:.3g}" for value in values]
        self._set_categories(labels)
        self.figure.xaxis.axis_label = title
        series = {method: (range(len(ys)), ys) for method, ys in counts.items()}
        self.show(series, list(values).index(current_value), labels)

    def show_counts(self, samples: Sequence[str], counts: Mapping[str, Mapping[str, int]]) -> None:
        """Display the methods side by side at each sample, across a dash for the ground truth.

        Args:
            samples: Sample names, in axis order.
            counts: Segment counts by method name (or TRUTH_KEY), then by sample name.
        """
        sample_indices = {name: index for index, name in enumerate(samples)}
        methods = [method for method in counts if method != TRUTH_KEY]
        centre = (len(methods) - 1) / 2
        dodges = {method: (index - centre) * DODGE_WIDTH for index, method in enumerate(methods)}
        series = {}
        for method, count_by_sample in counts.items():
            xs = [sample_indices[name] + dodges.get(method, 0) for name in count_by_sample]
            series[method] = (xs, list(count_by_sample.values()))
        self._set_categories(list(samples))
        self.show(series, labels=samples)

    def _set_categories(self, names: list[str]) -> None:
        self._categories.data = {"name": names}
        self.figure.x_range.update(start=-0.5, end=len(names) - 0.5)


def _count_later_ties(shapes: Sequence[Sequence[Hashable]]) -> list[int]:
    """For each shape, return the largest number of later shapes that share one of its parts."""
    part_counts: Counter[Hashable] = Counter()
    tie_counts = []
    for parts in reversed(shapes):
        tie_counts.append(max((part_counts[part] for part in parts), default=0))
        part_counts.update(parts)
    return tie_counts[::-1]


def _get_series_title(method: str) -> str:
    return "Truth" if method == TRUTH_KEY else shorten_title(METHODS[method].title)


def _get_series_colour(method: str) -> str:
    return style.TEXT_COLOUR if method == TRUTH_KEY else METHODS[method].colour
