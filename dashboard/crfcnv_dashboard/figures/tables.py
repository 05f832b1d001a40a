"""HTML tables."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from math import isnan

from crfcnv_core.evaluation.comparison import MethodEvaluation, find_tied_methods
from crfcnv_core.evaluation.uncertainty import (
    CONFIDENCE_LEVEL,
    MEASURES,
    MIN_BOOTSTRAP_SAMPLES,
    Estimate,
    estimate_measure,
    list_measures,
)
from crfcnv_core.methods import METHODS
from crfcnv_dashboard.figures import style

COMPARED_MEASURES = ("F", "MAE", "Label error")  # precision and recall trade off
TABLE_STYLE = f"""
table {{ border-collapse: collapse; width: 100%; font: 13px {style.FONT}; }}
th, td {{ padding: 5px 8px; text-align: right; border-bottom: 1px solid {style.GRID_COLOUR}; }}
td {{ font-variant-numeric: tabular-nums; }}
td .interval {{ display: block; white-space: nowrap; }}
th {{ font-weight: 500; }}
thead th, td small {{ color: {style.TEXT_COLOUR}; }}
thead th {{ font-size: 12px; vertical-align: bottom; }}
@media (max-width: 599px) {{ th, td {{ padding: 4px 2px; font-size: 11px !important; }} }}
tr > :first-child {{ text-align: left; padding-left: 0; }}
"""
SHADED_TABLE_STYLE = f"""
table {{ border-spacing: 1px; table-layout: fixed; width: 100%; font: 11px/18px {style.FONT}; }}
th, td {{ padding: 0; text-align: center; white-space: nowrap; }}
th {{ font-weight: 400; color: {style.TEXT_COLOUR}; }}
tr > :first-child {{ width: 36px; }}
"""
SHADE_RGB = "31 163 160"  # as in the grid's heatmap
MAX_SHADE_OPACITY = 0.6  # keeps the text legible in both themes


def render_table(
    header: Iterable[str], rows: Iterable[Sequence[str]], highlighted_row: int | None = None
) -> str:
    """Return an HTML table. Cells are inserted as HTML, so the caller escapes them.

    Args:
        header: Column headings.
        rows: The cells of each row, of which the first is its heading.
        highlighted_row: Index of the row that gets the CSS class "current".
    """
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = []
    for index, (heading, *cells) in enumerate(rows):
        attributes = ' class="current"' if index == highlighted_row else ""
        data_cells = "".join(f"<td>{cell}</td>" for cell in cells)
        body.append(f"<tr{attributes}><th>{heading}</th>{data_cells}</tr>")
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(body)}</tbody></table>"


def render_shaded_cell(text: str, intensity: float) -> str:
    """Return the content of a cell of a SHADED_TABLE_STYLE table; `intensity` is from 0 to 1."""
    colour = f"rgb({SHADE_RGB} / {MAX_SHADE_OPACITY * intensity:.2f})"
    return f'<div style="background: {colour}">{escape(text)}</div>'


def render_method_label(method_name: str) -> str:
    """Return the HTML of a method's title, preceded by a dot in its colour."""
    method = METHODS[method_name]
    return f'<span style="color:{method.colour}">●</span> {escape(method.title)}'


def render_score_table(evaluations: Sequence[MethodEvaluation], tolerance: int) -> str:
    """Return an HTML table with one row per method and the best value of each score in bold.

    Each score has its interval, and a paragraph names the methods that cannot be told apart.

    Args:
        evaluations: One per method, on the same samples.
        tolerance: Breakpoint matching tolerance, in probes.
    """
    measures = list_measures(evaluations[0].score) if evaluations else []
    columns = {name: _format_measure(evaluations, name, tolerance) for name in measures}
    columns["Segments"] = [f"{sum(item.segment_counts.values()):,}" for item in evaluations]
    if all(item.seconds for item in evaluations):
        milliseconds = [1000 * item.seconds for item in evaluations]
        columns["Run time (ms)"] = _format_column(milliseconds, ",.1f", min)
    labels = [render_method_label(item.method) for item in evaluations]
    table = render_table(["Method", *columns], zip(labels, *columns.values(), strict=True))
    if not measures:
        return table
    return f"{table}<p>{escape(_describe_uncertainty(evaluations, measures, tolerance))}</p>"


def format_interval(estimate: Estimate, measure: str) -> str:
    """Return the interval of an `estimate` of a key of MEASURES, or "" if it has none."""
    format_spec = MEASURES[measure].format_spec
    return (
        "" if isnan(estimate.low) else f"{estimate.low:{format_spec}}–{estimate.high:{format_spec}}"
    )


def _format_measure(
    evaluations: Sequence[MethodEvaluation], measure: str, tolerance: int
) -> list[str]:
    estimates = [estimate_measure(item.sample_scores, measure, tolerance) for item in evaluations]
    _, is_error, format_spec = MEASURES[measure]
    values = [estimate.value for estimate in estimates]
    cells = _format_column(values, format_spec, min if is_error else max)
    return [
        f"{cell}<small class='interval'>{format_interval(estimate, measure)}</small>"
        for cell, estimate in zip(cells, estimates, strict=True)
    ]


def _describe_uncertainty(
    evaluations: Sequence[MethodEvaluation], measures: Sequence[str], tolerance: int
) -> str:
    """Say what the intervals are, and which methods cannot be told apart."""
    sample_count = len(evaluations[0].sample_scores)
    if sample_count < MIN_BOOTSTRAP_SAMPLES:
        return (
            f"Intervals, and telling methods apart, need {MIN_BOOTSTRAP_SAMPLES} labelled samples; "
            f"the count here is {sample_count}."
        )
    sentences = [
        f"Ranges are {CONFIDENCE_LEVEL:.0%} bootstrap intervals over {sample_count} samples."
    ]
    for measure in (name for name in measures if name in COMPARED_MEASURES):
        pairs = [
            " and ".join(METHODS[method].title for method in pair)
            for pair in find_tied_methods(evaluations, measure, tolerance)
        ]
        if pairs:
            sentences.append(f"{measure} cannot tell apart {'; '.join(pairs)}.")
        elif len(evaluations) > 1:
            sentences.append(f"{measure} tells all methods apart.")
    return " ".join(sentences)


def _format_column(
    values: list[float], format_spec: str, select_best: Callable[[list[float]], float]
) -> list[str]:
    return [
        f"<b>{value:{format_spec}}</b>"
        if value == select_best(values)
        else f"{value:{format_spec}}"
        for value in values
    ]
