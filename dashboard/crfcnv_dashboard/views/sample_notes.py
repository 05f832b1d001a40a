"""The failures, warnings and notes of the current sample."""

from html import escape

import panel as pn

from crfcnv_core.methods import METHODS
from crfcnv_dashboard.messages import format_message
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_heading, create_html_pane


class SampleNotes(pn.viewable.Viewer):
    """Lists each method's failure, then the methods' notes, then the notes on reading."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._body = create_html_pane()
        heading = create_heading("Notes", margin=(12, 0, 0, 0))
        self._layout = pn.Column(heading, self._body, sizing_mode="stretch_width")
        store.subscribe(self._show_notes, "visible_calls", "call_errors", tab="Explore")

    def __panel__(self) -> pn.Column:
        return self._layout

    def _show_notes(self) -> None:
        store = self._store
        paragraphs = [
            f'<p class="failure">{escape(METHODS[method].title)} failed: {escape(message)}</p>'
            for method, message in store.call_errors.items()
        ]
        call_notes = (
            note for calls in store.visible_calls.values() if calls for note in calls.notes
        )
        notes = dict.fromkeys((*call_notes, *store.profile.notes))
        paragraphs += [f"<p>{escape(format_message(note))}</p>" for note in notes]
        self._body.object = "".join(paragraphs)
        self._layout.visible = bool(paragraphs)
