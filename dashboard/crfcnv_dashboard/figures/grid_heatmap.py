"""The grid search over u and σ², as a HoloViews heatmap that is updated in place."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Unpack

import holoviews as hv
import numpy as np
from bokeh import events, models
from bokeh.palettes import interp_palette

from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    U_GRID,
    GridResult,
    select_best_result,
)
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, Score
from crfcnv_core.evaluation.uncertainty import find_ties
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, create_source
from crfcnv_dashboard.panel_workarounds import HoloViewsPlot

SIGMA2_ASCENDING = sorted(SIGMA2_GRID)  # the columns, from left to right
DEFAULT_HEIGHT = 220  # pixels
# From worst to best. Poor cells are translucent, so that they fade in either theme.
PALETTE = list(interp_palette(["#7f9cb826", "#4aa8b070", "#1fa3a0c8", "#0b7680ff"], 64))
CLIPPED_FRACTION = 0.1  # of the worst cells, which do not widen the colour scale; set by eye
MIN_COLOUR_RANGE = 1e-4  # keeps the tick labels short when all cells are equal
PENDING_VALUE = -1.0  # marks a cell that is not computed yet; below every MAE and F
OUTLINE_COLOUR = "#10161d"


def find_sigma2_column(sigma2: float) -> int:
    """Return the index of the element of SIGMA2_ASCENDING nearest to `sigma2` on a log scale."""
    return int(np.abs(np.log(SIGMA2_ASCENDING) - np.log(sigma2)).argmin())


def get_measure_title(results: Sequence[GridResult], measure: str) -> str:
    """Return `measure`; or "Label error" if `results` were scored on breakpoint labels alone."""
    score = results[0].score if results else Score()
    return "Label error" if score.label_count and not score.probe_count else measure


class GridHeatmap:
    """The error or F of each grid cell.

    A star marks the best cell, a dot each cell that is as good, and a frame the current one.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(self, name: str = "heatmap", **layout: Unpack[style.LayoutOptions]) -> None:
        """Build the figure.

        Args:
            name: Bokeh model name; the sources are "<name>-cells", "-best", "-ties" and "-current".
            **layout: Bokeh figure properties.
        """
        empty_table = _build_result_table([], 0)
        self._pipe = hv.streams.Pipe(data=(empty_table, "MAE"))
        self._plot = HoloViewsPlot(hv.DynamicMap(_create_heatmap_element, streams=[self._pipe]))
        self.figure = plot = self._plot.figure
        self._cells = models.ColumnDataSource(dict(empty_table), name=f"{name}-cells")
        self._best_cell = models.ColumnDataSource(dict(empty_table), name=f"{name}-best")
        self._tied_cells = create_source(f"{name}-ties", "x", "u")
        self._current_cell = create_source(f"{name}-current", "x", "u")
        cell_renderer = plot.rect(
            "x", "u", 1, 1, source=self._cells, fill_alpha=0, line_color="#78818f18"
        )
        self._add_markers()
        tooltips = [("u, σ²", "@u, @sigma2{0.00}"), ("Error", "@MAE{0.00000}"), ("F", "@F{0.000}")]
        hover = models.HoverTool(tooltips=tooltips, renderers=[cell_renderer], visible=False)
        plot.tools = [hover, models.SaveTool(filename="grid")]
        defaults = {"height": DEFAULT_HEIGHT, "sizing_mode": "stretch_width"}
        plot.update(name=name, **defaults | layout)
        self._plot.colour_bar.formatter = models.BasicTickFormatter(use_scientific=False)
        self._plot.colour_bar.ticker.desired_num_ticks = 4
        style.apply_style(plot)

    def show(
        self,
        results: Sequence[GridResult],
        tolerance: int = DEFAULT_TOLERANCE,
        measure: str = "MAE",
        is_complete: bool = True,
    ) -> None:
        """Display the cells computed so far.

        Args:
            results: At most one per cell: those of one fold, or of `aggregate_folds`.
            tolerance: Breakpoint matching tolerance of F, in probes.
            measure: "F", or "MAE" for `Score.error`.
            is_complete: Whether every cell has all its folds, so that ties can be marked.
        """
        title = get_measure_title(results, measure)
        measure = "F" if title == "F" else "MAE"
        self._cells.data = table = _build_result_table(results, tolerance)
        self._plot.colour_bar.title = title
        self._pipe.send((table, measure))
        candidates = results
        if results and measure == "F":
            candidates = list(compress(results, table["F"] == table["F"].max()))
        best_results = [select_best_result(candidates)] if candidates else []
        self._best_cell.data = _build_result_table(best_results, tolerance)
        is_tied = None
        if is_complete and results:
            best_index = next(i for i, result in enumerate(results) if result is best_results[0])
            scores = [result.sample_scores for result in results]
            is_tied = find_ties(scores, title, tolerance, best_index)
        indices = np.flatnonzero([] if is_tied is None else is_tied)
        self._tied_cells.data = {name: table[name][indices] for name in ("x", "u")}

    @property
    def tie_count(self) -> int:
        """The number of cells as good as the best, which is one; 0 if that was not tested."""
        return len(self._tied_cells.data["x"])

    def highlight_cell(self, u: int, sigma2: float) -> None:
        """Frame the cell nearest to these hyperparameters."""
        self._current_cell.data = {"x": [find_sigma2_column(sigma2)], "u": [u]}

    def on_cell_click(self, callback: Callable[[int, float], object]) -> None:
        """Register `callback`, which receives the u and σ² of a clicked cell."""

        def handle_tap(event: events.Tap) -> None:
            column, u = round(event.x), round(event.y)
            if u in U_GRID and 0 <= column < len(SIGMA2_ASCENDING):
                callback(u, SIGMA2_ASCENDING[column])

        self.figure.on_event(events.Tap, handle_tap)
        self.figure.styles = {"cursor": "pointer"}

    def _add_markers(self) -> None:
        # A white frame on a dark one is visible against every cell colour.
        for colour, width in ((OUTLINE_COLOUR, 4), ("#ffffff", 2)):
            frame_style = {"fill_alpha": 0, "line_color": colour, "line_width": width}
            self.figure.rect("x", "u", 1, 1, source=self._current_cell, **frame_style)
        self.figure.scatter(
            "x",
            "u",
            source=self._tied_cells,
            size=5,
            fill_color="#ffffff",
            line_color=OUTLINE_COLOUR,
            line_width=0.7,
        )
        self.figure.scatter(
            "x",
            "u",
            source=self._best_cell,
            marker="star",
            size=14,
            fill_color="#ffd24a",
            line_color=OUTLINE_COLOUR,
            line_width=0.7,
        )


def _build_result_table(results: Sequence[GridResult], tolerance: int) -> Table:
    sigma2 = np.array([result.model.sigma2 for result in results])
    return {
        "x": np.searchsorted(SIGMA2_ASCENDING, sigma2).astype(np.int32),
        "u": np.array([result.model.u for result in results], np.int32),
        "sigma2": sigma2,
        "MAE": np.array([result.score.error for result in results]),
        "F": np.array([result.score.compute_f_score(tolerance) for result in results]),
    }


def _create_heatmap_element(data: tuple[Table, str]) -> hv.HeatMap:
    table, measure = data
    values, is_error = table[measure], measure == "MAE"
    quantiles = [0, 1 - CLIPPED_FRACTION] if is_error else [CLIPPED_FRACTION, 1]
    low, high = np.quantile(values, quantiles) if len(values) else (0, 1)
    column_count = len(SIGMA2_ASCENDING)
    grid = np.full((len(U_GRID), column_count), PENDING_VALUE)
    grid[table["u"], table["x"]] = np.clip(values, low, high)
    return hv.HeatMap((np.arange(column_count), np.array(U_GRID), grid)).opts(
        backend="bokeh",
        cmap=PALETTE[::-1] if is_error else PALETTE,
        clim=(low - 1e-9, max(high, low + MIN_COLOUR_RANGE) + 1e-9),
        clipping_colors={"min": "#78818f0a"},
        colorbar=True,
        colorbar_opts={"width": 8, "padding": 6, "bar_line_color": None},
        xlabel="Penalty variance σ²",
        ylabel="Dependence u",
        xticks=[(i, f"{SIGMA2_ASCENDING[i]:.3g}") for i in range(0, column_count, 5)],
        yticks=list(U_GRID),
        responsive=True,
        default_tools=[],
        toolbar="right",
    )
