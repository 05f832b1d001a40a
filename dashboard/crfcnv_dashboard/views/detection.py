"""The Detection panel: which planted events each method finds in the current sample."""

from collections.abc import Iterator
from html import escape

import panel as pn

from crfcnv_core.evaluation.detection_map import CELL_FRACTIONS, DetectionCell
from crfcnv_core.genome.regions import Region
from crfcnv_dashboard.figures.tables import (
    SHADED_TABLE_STYLE,
    render_method_label,
    render_shaded_cell,
    render_table,
)
from crfcnv_dashboard.messages import describe_error
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import STYLESHEET, create_html_pane, create_note

HELP_TEXT = (
    "Estimates from planted events: the percentage of one-copy losses and gains that each method "
    "finds in this sample's noise, by the fraction of cells (rows) and the length in probes."
)
LAYOUT_CSS = """
.maps { display: grid; grid-template-columns: repeat(auto-fit, minmax(240px, 1fr)); gap: 8px 20px; }
.maps > div { max-width: 420px; }
"""


class DetectionPanel(pn.viewable.Viewer):
    """Computes the detection map of each enabled method, and draws each row as it arrives."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job(background=True)
        self._maps = create_html_pane(stylesheets=[STYLESHEET, SHADED_TABLE_STYLE, LAYOUT_CSS])
        store.subscribe(self._compute_maps, "runs", "sample", tab="Explore", panel="Detection")

    def __panel__(self) -> pn.Column:
        return pn.Column(create_note(HELP_TEXT), self._maps, sizing_mode="stretch_width")

    def _compute_maps(self) -> None:
        runs, profile = self._store.runs, self._store.profile
        spike_ins = self._store.get_project().spike_ins

        def iter_results() -> Iterator[tuple[str, DetectionCell | str]]:
            for method, run in runs.items():
                try:
                    for cell in spike_ins.iter_detection_cells(run, profile):
                        yield method, cell
                except Exception as error:
                    yield method, describe_error(error)

        def show_maps(results: list[tuple[str, DetectionCell | str]], is_complete: bool) -> None:
            maps = (
                _render_map(method, [item for owner, item in results if owner == method])
                for method in runs
            )
            self._maps.object = f'<div class="maps">{"".join(maps)}</div>'

        self._job.stream(iter_results(), show_maps)


def _render_map(method: str, results: list[DetectionCell | str]) -> str:
    """Return one method's table, or its error message."""
    cells = [item for item in results if not isinstance(item, str)]
    if len(cells) < len(results):
        body = f'<p class="failure">Failed: {escape(str(results[-1]))}</p>'
    elif not cells:
        body = "<p>…</p>"
    else:
        header = [
            f'<span title="About {Region("", 0, cell.bases).formatted_size}">{cell.probes}</span>'
            for cell in cells
            if cell.cell_fraction == CELL_FRACTIONS[0]
        ]
        rows = {fraction: [f"{fraction:.0%}"] for fraction in CELL_FRACTIONS}
        for cell in cells:
            text = f"{100 * cell.sensitivity:.0f}"
            rows[cell.cell_fraction].append(render_shaded_cell(text, cell.sensitivity))
        body = render_table(["", *header], rows.values())
    return f"<div>{render_method_label(method)}{body}</div>"
