"""The History panel: the project's edits, latest first."""

from crfcnv_core.diagnostics import format_count
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.controls import create_button
from crfcnv_dashboard.views.table import TablePanel, create_text_column


class HistoryPanel(TablePanel):
    """Lists `store.history`, and undoes the latest edit of the curation."""

    def __init__(self, store: Store) -> None:
        undo_button = create_button("Undo", store.undo_edit)
        super().__init__(lambda row_index: None, "edit", [undo_button])
        self._store = store
        self._undo_button = undo_button
        store.subscribe(self._show_history, "history", tab="Explore", panel="History")

    def _show_history(self) -> None:
        edits = self._store.history[::-1]
        self._undo_button.disabled = not self._store.can_undo
        times = (edit.time.replace("T", " ").removesuffix("+00:00") for edit in edits)
        columns = [
            create_text_column("Time (UTC)", times),
            create_text_column("Edit", [edit.description for edit in edits]),
        ]
        self.show_columns(columns if edits else [], format_count(len(edits), "edit"))
