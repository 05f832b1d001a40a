"""Static figures of the methods' evaluation: their comparison, and the grid search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh import models
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crfcnv_core.evaluation.comparison import MethodEvaluation
from crfcnv_core.evaluation.cross_validation import U_GRID
from crfcnv_core.evaluation.metrics import MAX_TOLERANCE
from crfcnv_core.evaluation.uncertainty import estimate_measure
from crfcnv_dashboard.figures.track_data import describe_method
from crfcnv_dashboard.publication import style
lazy from crfcnv_dashboard.figures.grid_heatmap import SIGMA2_ASCENDING, GridHeatmap

# Display constants, set by eye.
COMPARISON_HEIGHT = 2.5  # inches
GRID_SIZE = (120 / 25.4, 1.8)  # inches; one and a half columns of a journal
MARKERS = "os^Dv*"  # one for each method, so that the figure survives printing in grey
MAX_NAMED_SAMPLES = 30
DODGE_WIDTH = 0.6  # over which the methods of one sample are spread, in x units


def draw_comparison(
    evaluations: Sequence[MethodEvaluation], true_segment_counts: Mapping[str, int]
) -> Figure:
    """Draw each method's segment counts, and with labels its F by match extent and its MAE.

    Args:
        evaluations: One for each method.
        true_segment_counts: The number of labelled segments, by sample name.
    """
    panels = {"counts": 3.0}
    if all(item.score.probe_count for item in evaluations):
        panels = {"mae": 1.1} | panels
    if any(item.score.is_f_defined for item in evaluations):
        panels = {"f": 1.9} | panels
    figure = Figure(figsize=(style.WIDTH, COMPARISON_HEIGHT), layout="constrained")
    axes = figure.subplot_mosaic([list(panels)], width_ratios=list(panels.values()))
    if "f" in axes:
        _draw_f_scores(axes["f"], evaluations)
    if "mae" in axes:
        _draw_errors(axes["mae"], evaluations)
    _draw_segment_counts(axes["counts"], evaluations, true_segment_counts)
    if len(axes) > 1:
        for letter, panel in zip("abc", axes.values(), strict=False):
            panel.set_title(letter)
    figure.legend(*axes["counts"].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    return figure


def draw_grid(heatmap: GridHeatmap, tolerance: int, measure: str) -> Figure:
    """Draw the cells of the interactive `heatmap`, which shows `measure` at `tolerance` probes."""
    cells, best, ties = (
        heatmap.figure.select_one({"name": f"heatmap-{key}"}) for key in ("cells", "best", "ties")
    )
    colour_bar = heatmap.figure.select_one({"type": models.ColorBar})
    mapper, is_error = colour_bar.color_mapper, colour_bar.title != "F"
    grid = np.full((len(U_GRID), len(SIGMA2_ASCENDING)), np.nan)
    grid[cells.data["u"], cells.data["x"]] = cells.data[measure]
    figure = Figure(figsize=GRID_SIZE, layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        np.arange(grid.shape[1]),
        U_GRID,
        grid,
        cmap=ListedColormap(mapper.palette),
        vmin=mapper.low,
        vmax=mapper.high,
    )
    label = f"Validation {colour_bar.title}" if is_error else f"Validation F, extent {tolerance}"
    figure.colorbar(mesh, label=label, extend="max" if is_error else "min", pad=0.02)
    axes.plot(ties.data["x"], ties.data["u"], "o", markersize=2, mfc="white", mec="k", mew=0.3)
    axes.plot(
        best.data["x"],
        best.data["u"],
        "*",
        markersize=8,
        mfc="white",
        mec="k",
        mew=style.LINE_WIDTH,
    )
    columns = range(0, len(SIGMA2_ASCENDING), 5)
    axes.set_xticks(columns, [f"{SIGMA2_ASCENDING[column]:.3g}" for column in columns])
    axes.set(xlabel="Penalty variance σ²", ylabel="Dependence length u", yticks=U_GRID)
    axes.spines[:].set_visible(True)
    return figure


def _get_marker_style(index: int, evaluation: MethodEvaluation) -> dict[str, Any]:
    method = describe_method(evaluation.method)
    return {"color": method.colour, "marker": MARKERS[index % len(MARKERS)], "label": method.title}


def _draw_f_scores(axes: Axes, evaluations: Sequence[MethodEvaluation]) -> None:
    tolerances = range(MAX_TOLERANCE + 1)
    for index, evaluation in enumerate(evaluations):
        if evaluation.score.is_f_defined:
            scores = list(map(evaluation.score.compute_f_score, tolerances))
            marker_style = _get_marker_style(index, evaluation)
            axes.plot(tolerances, scores, linewidth=0.9, markersize=2.5, **marker_style)
    axes.set(xlabel="Match extent (probes)", ylabel="Breakpoint F", xticks=tolerances[::2])


def _draw_errors(axes: Axes, evaluations: Sequence[MethodEvaluation]) -> None:
    methods = [describe_method(item.method) for item in evaluations]
    errors = [item.score.mae for item in evaluations]
    axes.bar(range(len(methods)), errors, 0.7, color=[method.colour for method in methods])
    _, lows, highs = zip(
        *(estimate_measure(item.sample_scores, "MAE") for item in evaluations), strict=True
    )
    axes.vlines(range(len(methods)), lows, highs, style.TEXT_COLOUR, linewidth=0.7)
    titles = [method.title for method in methods]
    axes.set_xticks(range(len(methods)), titles, rotation=90, size=style.SMALL_FONT_SIZE)
    axes.set(ylabel="Mean absolute error (copies)", ylim=(0, None))


def _draw_segment_counts(
    axes: Axes, evaluations: Sequence[MethodEvaluation], true_counts: Mapping[str, int]
) -> None:
    names = list(dict.fromkeys(name for item in evaluations for name in item.segment_counts))
    x, is_named = np.arange(len(names)), len(names) <= MAX_NAMED_SAMPLES
    for index, evaluation in enumerate(evaluations):
        counts = [evaluation.segment_counts.get(name, np.nan) for name in names]
        dodge = DODGE_WIDTH * ((index + 0.5) / len(evaluations) - 0.5)
        marker_style = _get_marker_style(index, evaluation)
        axes.plot(x + 1 + dodge, counts, ls="", markersize=2.5 if is_named else 1, **marker_style)
    if true_counts:
        counts = [true_counts.get(name, np.nan) for name in names]
        axes.hlines(counts, x + 0.55, x + 1.45, style.TEXT_COLOUR, linewidth=0.7, label="Truth")
    axes.set(ylabel="Segments", xlim=(0.4, len(names) + 0.6))
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    if is_named:
        labels = list(map(style.truncate_name, names))
        axes.set_xticks(x + 1, labels, rotation=90, size=style.SMALL_FONT_SIZE)
    else:
        axes.set_xlabel("Sample")
