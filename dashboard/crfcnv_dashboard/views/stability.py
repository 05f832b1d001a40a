"""The stability of the selected call: the cells of the CRF's grid that make it too."""

from html import escape
from statistics import mode
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.evaluation.detection_map import LOH_DIRECTION, get_directions
from crfcnv_core.genome.regions import find_probe_range
from crfcnv_core.methods import METHODS
from crfcnv_core.project.stability import CellCalls, iter_cell_calls, list_grid_cells
from crfcnv_dashboard.figures.tables import SHADED_TABLE_STYLE, render_shaded_cell, render_table
from crfcnv_dashboard.state import CRF_METHODS, Store
from crfcnv_dashboard.views.components import STYLESHEET, create_html_pane
from crfcnv_dashboard.views.controls import link_widget

DIRECTION_NAMES = {-1: "a loss", 0: "no variant", 1: "a gain", LOH_DIRECTION: "copy-neutral LOH"}


class StabilityView(pn.viewable.Viewer):
    """On request, calls the current sample across the grid and shows which cells agree."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job(background=True)
        self._checkbox = pmui.Checkbox(label="Stability across the grid", size="small", margin=0)
        self._body = create_html_pane(stylesheets=[STYLESHEET, SHADED_TABLE_STYLE])
        link_widget(store, "explore.stability", self._checkbox)
        self._checkbox.param.watch(self._call_grid, "value")
        dependencies = ("selection", "visible_calls", "preferred_method", "crf")
        store.subscribe(self._call_grid, *dependencies, tab="Explore")

    def __panel__(self) -> pn.Column:
        return pn.Column(self._checkbox, self._body, sizing_mode="stretch_width")

    def _call_grid(self, *events: Any) -> None:
        store = self._store
        self._job.cancel()
        self._body.object = ""
        calls = store.visible_calls.get(store.primary_method)
        if not (self._checkbox.value and store.selection and calls):
            return
        start, stop = find_probe_range(store.profile, store.selection)
        if start == stop:
            return
        direction = mode(get_directions(calls)[start:stop].tolist())
        crf = store.primary_method if store.primary_method in CRF_METHODS else store.crf
        run = store.get_project().create_run(crf)

        def show_cells(cells: list[CellCalls], is_complete: bool) -> None:
            support = {
                (cell.u, cell.sigma2): cell.is_supporting(start, stop, direction) for cell in cells
            }
            summary = (
                f"{METHODS[crf].title} calls {DIRECTION_NAMES[direction]} here at "
                f"{sum(support.values())} of {len(support)} settings{'.' if is_complete else ' …'}"
            )
            table = _render_support(list_grid_cells(run), support) if cells else ""
            self._body.object = f"<p>{escape(summary)}</p>{table}"

        def show_error(message: str) -> None:
            self._body.object = f"<p>{escape(message)}</p>"

        self._job.stream(iter_cell_calls(run, store.profile), show_cells, show_error)


def _render_support(grid: list[tuple[int, float]], support: dict[tuple[int, float], bool]) -> str:
    """Return a table with a column for each u and a row for each σ²."""
    rows: dict[float, list[str]] = {}
    for u, sigma2 in grid:
        is_supported = support.get((u, sigma2))
        symbol = {True: "✓", False: "✗", None: "…"}[is_supported]
        row = rows.setdefault(sigma2, [f"{sigma2:.3g}"])
        row.append(render_shaded_cell(symbol, float(bool(is_supported))))
    return render_table(["σ² \\ u", *map(str, dict.fromkeys(u for u, _ in grid))], rows.values())
