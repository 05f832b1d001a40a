"""The header: tabs, busy indicator, data set select, and the buttons for files and links."""

from collections.abc import Callable
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.datasets import DATASETS
from crfcnv_dashboard.loading import DEFAULT_DATASET, Loader
from crfcnv_dashboard.panel_workarounds import BrowserWorkarounds
from crfcnv_dashboard.permalinks import VIEW_PARAMS, build_query
from crfcnv_dashboard.state import TABS, Store
from crfcnv_dashboard.views.bridge import BrowserBridge
from crfcnv_dashboard.views.components import create_html_pane
from crfcnv_dashboard.views.controls import (
    BUTTON_SX,
    COMPACT_FIELD_SX,
    ICON_ONLY_SX,
    ButtonOptions,
    FilePicker,
    bind_widget,
    create_button,
    create_tab_menu,
)
from crfcnv_dashboard.views.export import ExportPanel
from crfcnv_dashboard.views.saving import save_project
from crfcnv_dashboard.workspace import SERVED_KEY

BUSY_INDICATOR_HTML = (
    '<div class="busy-indicator" role="status"><i></i>Working<span>{}</span></div>'
)
COMPILATION_HINT = ": the first run after installing also compiles"
LINK_COPIED_MESSAGE = "The link is copied, and is in the address bar."
NO_CLIPBOARD_MESSAGE = "The browser denied access to the clipboard: copy the address bar instead."
# The Store params whose changes update the snapshot in the browser tab.
SNAPSHOT_PARAMS = (
    "project_titles",
    "history",
    "sample",
    "chromosome",
    "zoom_range",
    "methods",
    "settings",
    "is_dark",
)
# In a narrow window, the buttons show only their icons, and the tabs get a row of their own.
DATASET_SELECT_STYLES = {"flex": "0 1 270px", "min-width": "90px"}
WRAPPED_TEXT_SX = {"whiteSpace": "normal", "fontSize": 11, "lineHeight": 1}
DATASET_SELECT_SX = COMPACT_FIELD_SX | {
    "@media (max-width: 599px)": {"& .MuiSelect-select.MuiSelect-select": WRAPPED_TEXT_SX}
}
HEADER_CSS = """
@media (max-width: 899px) {
  :host { flex-wrap: wrap; margin: 6px 0 0 !important; }
  .tabs { order: 1; flex: 0 0 calc(100% - 20px) !important; }
  .busy { order: 2; flex: 0 0 16px !important; margin: 0 !important; }
  .dataset { flex: 1 1 0 !important; }
}
@media (min-width: 600px) and (max-width: 899px) { :host { margin-left: 24px !important; } }
"""
BUTTON_OPTIONS: ButtonOptions = {
    "variant": "text",
    "margin": (0, 2),
    "sx": BUTTON_SX | {"@media (max-width: 1080px)": ICON_ONLY_SX},
}


class Header(pn.viewable.Viewer):
    """The bar at the top of every tab. It also keeps the browser tab's snapshot current."""

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__()
        self._store = store
        self._loader = loader
        self._bridge = BrowserBridge(loader.restore_snapshot)
        self._keys_by_title: dict[str, str] = {}
        self._dataset_select = pmui.Select(
            label="Data set",
            size="small",
            sizing_mode="stretch_width",
            margin=(6, 6, 4, 0),
            sx=DATASET_SELECT_SX,
        )
        bind_widget(
            store,
            self._dataset_select,
            self._update_options_and_get_dataset,
            lambda title: loader.open_project(self._keys_by_title[title]),
            ["project_titles"],
        )
        self._dialog = pmui.Dialog(show_close_button=True, close_on_click=True, margin=0)
        self._dialog.param.watch(lambda event: store.param.update(is_export_open=event.new), "open")
        self._busy_indicator = create_html_pane(
            align="center", margin=(0, 16), css_classes=["busy"]
        )
        store.param.watch(self._update_busy_indicator, ["is_busy", "visible_calls"])
        self._project_buttons = [
            _create_header_button("Save project", "save", self._save_project),
            _create_header_button("Export", "download", self._open_export_dialog),
            _create_header_button("Copy link", "link", self._copy_link),
        ]
        store.subscribe(self._update_buttons, "recovery")
        store.subscribe(self._save_snapshot, *SNAPSHOT_PARAMS, *VIEW_PARAMS)

    def __panel__(self) -> pn.Row:
        store = self._store
        dataset_row = pn.Row(
            self._dataset_select,
            styles=DATASET_SELECT_STYLES,
            align="center",
            css_classes=["dataset"],
        )
        upload_button = FilePicker(
            store, "Upload", self._loader.read_files, multiple=True, **BUTTON_OPTIONS
        )
        save_button, export_button, link_button = self._project_buttons
        data_controls = [dataset_row, upload_button, save_button, export_button]

        def update_visibility() -> None:
            """The lessons ignore the open data."""
            for control in data_controls:
                control.visible = store.tab != "Learn" or store.recovery is not None

        store.subscribe(update_visibility, "tab", "recovery")
        return pn.Row(
            pn.Row(
                create_tab_menu(store, "tab", TABS, height=44), align="end", css_classes=["tabs"]
            ),
            self._busy_indicator,
            *data_controls,
            link_button,
            self._dialog,
            BrowserWorkarounds(),
            self._bridge,
            margin=(0, 0, 0, 24),
            stylesheets=[HEADER_CSS],
            sizing_mode="stretch_width",
        )

    def _save_snapshot(self) -> None:
        self._bridge.snapshot = self._loader.create_snapshot()

    def _update_busy_indicator(self, *events: Any) -> None:
        has_calls = any(self._store.visible_calls.values())
        html = BUSY_INDICATOR_HTML.format("" if has_calls else COMPILATION_HINT)
        self._busy_indicator.object = html if self._store.is_busy else ""

    def _update_buttons(self) -> None:
        for button in self._project_buttons:
            button.disabled = self._store.recovery is not None

    def _update_options_and_get_dataset(self) -> str:
        titles = {name: entry.title for name, entry in DATASETS.items()}
        titles |= self._store.project_titles
        # The titles are the values, since the select does not redraw a value's changed label.
        self._keys_by_title = {title: key for key, title in titles.items()}
        self._dataset_select.options = {title: title for title in self._keys_by_title}
        return titles.get(self._store.project_key, titles[DEFAULT_DATASET])

    def _save_project(self) -> None:
        save_project(self._store, self._loader.workspace.get_open_project(), self._bridge)

    def _open_export_dialog(self) -> None:
        if not self._dialog.objects:
            self._dialog.objects = [ExportPanel(self._store, self._loader, self._bridge)]
        self._dialog.open = True

    def _copy_link(self) -> None:
        self._bridge.copy_link(build_query(self._store), self._report_copy_result)

    def _report_copy_result(self, is_copied: bool) -> None:
        message = LINK_COPIED_MESSAGE if is_copied else NO_CLIPBOARD_MESSAGE
        if self._store.project_key not in (*DATASETS, SERVED_KEY):
            message += " Your upload is not part of it."
        self._store.show_notification(message, "success" if is_copied else "warning")


def _create_header_button(label: str, icon: str, on_click: Callable[[], None]) -> pmui.Button:
    options: ButtonOptions = BUTTON_OPTIONS | {"icon": icon}
    return create_button(label, on_click, **options)
