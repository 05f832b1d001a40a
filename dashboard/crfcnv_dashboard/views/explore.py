"""The Explore tab: the genome browser above a panel, beside the scores, selection and notes."""

from pathlib import Path

import panel as pn

from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.state import PANELS, Store
from crfcnv_dashboard.views.calibration import CalibrationPanel
from crfcnv_dashboard.views.components import CARD_STYLES, ViewStack, create_card
from crfcnv_dashboard.views.controls import create_icon_button, create_tab_menu
from crfcnv_dashboard.views.detection import DetectionPanel
from crfcnv_dashboard.views.genome_browser import GenomeBrowser
from crfcnv_dashboard.views.grid import GridPanel
from crfcnv_dashboard.views.history import HistoryPanel
from crfcnv_dashboard.views.labels import LabelsPanel
from crfcnv_dashboard.views.metric_cards import MetricCards
from crfcnv_dashboard.views.result_tables import create_calls_panel, create_disagreements_panel
from crfcnv_dashboard.views.review import ReviewControls
from crfcnv_dashboard.views.sample_notes import SampleNotes
from crfcnv_dashboard.views.samples import SamplesPanel
from crfcnv_dashboard.views.selection import SelectionPanel
from crfcnv_dashboard.views.stability import StabilityView

LAYOUT_CSS = Path(__file__).with_suffix(".css").read_text()
EXPANDED_KEY = "explore.expanded"  # in `Store.controls` while the panel replaces the browser


class ExploreTab(pn.viewable.Viewer):
    """Lays out the views of the current sample. explore.css positions them by CSS class."""

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__()
        self._store = store
        panels = ViewStack(
            {
                "Model grid": lambda: GridPanel(store, loader),
                "Calls": lambda: create_calls_panel(store),
                "Disagreements": lambda: create_disagreements_panel(store),
                "Labels": lambda: LabelsPanel(store),
                "Calibration": lambda: CalibrationPanel(store),
                "Detection": lambda: DetectionPanel(store),
                "Samples": lambda: SamplesPanel(store, loader),
                "History": lambda: HistoryPanel(store),
            }
        )
        # The panels display `store.visible_calls`, so the view that computes it subscribes first.
        self._browser = pn.panel(GenomeBrowser(store))
        store.subscribe(lambda: panels.show_view(store.panel), "panel")
        self._expand_button = create_icon_button("open_in_full", "Expand", self._toggle_expansion)
        menu = create_tab_menu(store, "panel", PANELS, height=34)
        menu.param.update(sizing_mode="stretch_width", styles={"min-width": "0"})
        panel_card = create_card(
            pn.Row(menu, self._expand_button, sizing_mode="stretch_width"),
            panels,
            styles=CARD_STYLES | {"padding": "0 12px 4px"},
            css_classes=["panel"],
        )
        self._metrics = pn.Column(MetricCards(store), sizing_mode="stretch_width")
        self._selection = pn.Column(sizing_mode="stretch_width", min_height=340)
        details_card = create_card(
            ReviewControls(store),
            self._metrics,
            self._selection,
            SampleNotes(store),
            css_classes=["details"],
        )
        self._layout = pn.Column(
            self._browser,
            panel_card,
            details_card,
            sizing_mode="stretch_both",
            stylesheets=[LAYOUT_CSS],
        )
        store.subscribe(self._show_details, "selection")
        store.subscribe(self._show_expansion, "controls")

    def __panel__(self) -> pn.Column:
        return self._layout

    def _show_details(self) -> None:
        has_selection = self._store.selection is not None
        if has_selection and not self._selection.objects:
            self._selection.objects = [SelectionPanel(self._store), StabilityView(self._store)]
        self._selection.visible, self._metrics.visible = has_selection, not has_selection

    def _toggle_expansion(self) -> None:
        controls = dict(self._store.controls)
        if controls.pop(EXPANDED_KEY, None) != "true":
            controls[EXPANDED_KEY] = "true"
        self._store.controls = controls

    def _show_expansion(self) -> None:
        is_expanded = self._store.controls.get(EXPANDED_KEY) == "true"
        self._browser.visible = not is_expanded
        self._layout.css_classes = ["expanded"] if is_expanded else []
        self._expand_button.param.update(
            icon="close_fullscreen" if is_expanded else "open_in_full",
            label="Collapse" if is_expanded else "Expand",
        )
