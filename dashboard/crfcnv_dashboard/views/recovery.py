"""What replaces the tabs after a server restart: the inputs that a project still needs."""

from html import escape

import panel as pn

from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    WRAPPING_STYLES,
    create_card,
    create_html_pane,
    create_note,
)
from crfcnv_dashboard.views.controls import FilePicker, create_button

EXPLANATION = (
    "The server no longer has the data, but this tab has kept your settings, labels, reviews and "
    "history. No calls are shown until every input is back. Files are recognised by their content, "
    "in any order; a saved project that holds them will also do."
)


def create_recovery_view(store: Store, loader: Loader) -> pn.Column:
    """Return the view of `store.recovery`, whose buttons act through `loader`."""
    body = create_html_pane(margin=(4, 0))

    def show_missing_inputs() -> None:
        if store.recovery:
            items = "".join(
                f"<li>{escape(item)}</li>" for item in store.recovery.list_missing_inputs()
            )
            title = escape(store.recovery.draft.title)
            body.object = f"Still needed for {title}:<ul>{items}</ul>" if items else ""

    store.subscribe(show_missing_inputs, "recovery")
    buttons = pn.Row(
        FilePicker(
            store, "Upload the files", loader.read_files, multiple=True, variant="contained"
        ),
        create_button("Discard the edits", loader.close_project),
        sizing_mode="stretch_width",
        styles=WRAPPING_STYLES,
    )
    return create_card(create_note(EXPLANATION), body, buttons, title="Restore your project")
