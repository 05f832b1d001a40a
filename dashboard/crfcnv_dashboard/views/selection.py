"""The selected region: the feature contributions to its call, and buttons that label it."""

from functools import partial
from html import escape

import panel as pn

from crfcnv_core.crf.base import Explanation
from crfcnv_core.genome.regions import find_probe_range
from crfcnv_core.io.labels import Label
from crfcnv_core.methods import METHODS
from crfcnv_dashboard.figures.style import get_copy_number_colours
from crfcnv_dashboard.state import CRF_METHODS, Store
from crfcnv_dashboard.views.components import (
    create_heading,
    create_html_pane,
    create_note,
    set_text,
)
from crfcnv_dashboard.views.controls import ButtonOptions, create_button, create_icon_button

COPY_NUMBER_OPTIONS = {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "5+": 5}
MIN_DISPLAYED_LOG_ODDS = 0.05  # smaller contributions would be displayed as 0.0
LABEL_BUTTON_OPTIONS: ButtonOptions = {
    "sx": {"minWidth": 0, "p": "2px !important"},
    "margin": (2, 0, 2, 4),
    "sizing_mode": "stretch_width",
}


class SelectionPanel(pn.viewable.Viewer):
    """Explains the call of `store.selection`, and lets the user label that region."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job()
        self._region_note = create_note(margin=(0, 0, 4, 0))
        self._body = create_html_pane(
            sizing_mode="stretch_both", styles={"overflow-y": "auto", "min-height": "0"}
        )
        buttons = [
            create_button(text, partial(self._label_selection, copy_number), **LABEL_BUTTON_OPTIONS)
            for text, copy_number in COPY_NUMBER_OPTIONS.items()
        ]
        prompt = create_note("Label it", width=48, sizing_mode="fixed", align="center")
        self._label_row = pn.Row(prompt, *buttons, sizing_mode="stretch_width")
        dependencies = ("selection", "runs", "preferred_method")
        store.subscribe(self._explain_selection, *dependencies, tab="Explore")

    def __panel__(self) -> pn.Column:
        clear_selection = partial(setattr, self._store, "selection", None)
        title_row = pn.Row(
            create_heading("Why this call?", align="center"),
            create_icon_button("close", "Clear the selection", clear_selection),
            sizing_mode="stretch_width",
        )
        return pn.Column(
            title_row, self._region_note, self._body, self._label_row, sizing_mode="stretch_both"
        )

    def _explain_selection(self) -> None:
        store = self._store
        region, profile = store.selection, store.profile
        self._job.cancel()
        if region is None:
            return
        start, stop = find_probe_range(profile, region)
        probe_count = stop - start
        set_text(self._region_note, f"{region} · {region.formatted_size} · {probe_count:,} probes")
        self._label_row.visible = probe_count > 0
        methods = (store.primary_method, *store.runs)
        crf = next((method for method in methods if method in CRF_METHODS), None)
        if probe_count == 0:
            self._body.object = "<p>The region contains no probe.</p>"
        elif crf is None:
            self._body.object = "<p>Enable a CRF to see its feature contributions.</p>"
        else:
            self._body.object = "<p>…</p>"
            explain = partial(store.runs[crf].explain, profile, region.chromosome, start, stop)
            self._job.run(explain, partial(self._show_explanation, crf))

    def _show_explanation(self, method: str, explanation: Explanation) -> None:
        total_log_odds = sum(explanation.contributions.values())
        called, runner_up = explanation.format_states()
        self._body.object = (
            f"<div>{METHODS[method].title}: copy number <b>{called}</b> beats "
            f"<b>{runner_up}</b> by {total_log_odds:,.1f} in log odds.</div>"
            f'<div class="contributions">{_render_contribution_bars(explanation)}</div>'
        )

    def _label_selection(self, copy_number: int) -> None:
        store = self._store
        if region := store.selection:
            label = Label(store.sample, region.chromosome, region.start, region.end, copy_number)
            store.add_labels([label])
            store.panel = "Labels"


def _render_contribution_bars(explanation: Explanation) -> str:
    """Return a bar per feature group: rightwards for the call, leftwards for the runner-up."""
    contributions = explanation.contributions
    axis_min = min(0, *contributions.values())
    axis_length = max(1e-9, *contributions.values()) - axis_min
    call_colour, runner_up_colour = get_copy_number_colours(
        [explanation.copy_number, explanation.runner_up]
    )
    rows = []
    for feature_group, log_odds in sorted(contributions.items(), key=lambda item: -abs(item[1])):
        if abs(log_odds) < MIN_DISPLAYED_LOG_ODDS:
            continue
        left = (min(log_odds, 0) - axis_min) / axis_length
        width = abs(log_odds) / axis_length
        colour = call_colour if log_odds > 0 else runner_up_colour
        bar_style = f"left: {left:.1%}; width: {width:.1%}; background: {colour}"
        rows.append(
            f"<span>{escape(feature_group)}</span>"
            f'<span class="bar"><i style="{bar_style}"></i></span>'
            f'<span class="number">{log_odds:+,.1f}</span>'
        )
    return "".join(rows)
