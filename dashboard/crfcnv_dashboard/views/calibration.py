"""The Calibration panel: a sample's state means over its histogram, and overrides for them."""

from functools import partial
from typing import Any

import panel as pn

from crfcnv_core.calls import CalibrationQuality
from crfcnv_core.methods import DEFAULT_METHOD, get_caller_type
from crfcnv_dashboard.figures.alleles import PloidyFigure
from crfcnv_dashboard.figures.calibration import CalibrationFigure, compute_level_histogram
from crfcnv_dashboard.state import PER_SAMPLE_SETTINGS, Store
from crfcnv_dashboard.views.components import WRAPPING_STYLES, create_note, create_plot_pane
from crfcnv_dashboard.views.controls import create_button, create_setting_widget

HELP_TEXT = "The adaptive CRF's state means. To recentre, click the peak with two copies."
PLOIDY_HELP_TEXT = "Darker solutions fit better. To call with another, click it."
PLOT_STYLES = {"flex": "1 1 260px", "min-height": "180px"}


class CalibrationPanel(pn.viewable.Viewer):
    """Shows the default method's calibration of the current sample, and lets the user set it."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job()
        self._settings = get_caller_type(DEFAULT_METHOD).get_settings()
        self._figure = CalibrationFigure(height=None, sizing_mode="stretch_both")
        self._figure.on_level_click(lambda centre: store.update_overrides({"centre": centre}))
        self._ploidy_figure = PloidyFigure(height=None, sizing_mode="stretch_both")
        self._ploidy_figure.on_solution_click(
            lambda purity, ploidy: store.update_overrides(
                {"centre": None, "purity": purity, "ploidy": ploidy}
            )
        )
        self._ploidy_column = pn.Column(
            create_note(PLOIDY_HELP_TEXT),
            create_plot_pane(self._ploidy_figure.figure),
            sizing_mode="stretch_both",
            styles=PLOT_STYLES,
            visible=False,
        )
        store.subscribe(self._update_figure, "visible_calls", tab="Explore", panel="Calibration")

    def __panel__(self) -> pn.Row:
        centre, purity, sex, reference_sex, ploidy = map(self._create_widget, PER_SAMPLE_SETTINGS)
        controls = pn.Column(
            pn.Row(centre, purity),
            pn.Row(sex, reference_sex),
            pn.Row(
                ploidy,
                create_button("Estimate all", self._clear_overrides, align="end", margin=(8, 8)),
            ),
            width=270,
        )
        plot = create_plot_pane(self._figure.figure)
        histogram = pn.Column(
            create_note(HELP_TEXT), plot, sizing_mode="stretch_both", styles=PLOT_STYLES
        )
        return pn.Row(
            histogram,
            self._ploidy_column,
            controls,
            sizing_mode="stretch_both",
            styles=WRAPPING_STYLES,
        )

    def _create_widget(self, name: str) -> pn.widgets.Widget:
        store = self._store

        def get_value() -> Any:
            return store.get_overrides().get(name, getattr(store.get_caller(DEFAULT_METHOD), name))

        def set_value(value: Any) -> None:
            store.update_overrides({name: value})

        setting = self._settings[name]
        widget = create_setting_widget(
            store,
            setting,
            get_value,
            set_value,
            ["curation", "sample"],
            name in {"purity", "ploidy"},
        )
        widget.margin = (14, 0, 4, 8)
        return widget

    def _clear_overrides(self) -> None:
        defaults = {name: self._settings[name].default for name in PER_SAMPLE_SETTINGS}
        self._store.update_overrides(defaults)

    def _update_figure(self) -> None:
        store = self._store
        calls = store.visible_calls.get(DEFAULT_METHOD)
        quality = calls.quality if calls else None
        state_means = quality.state_means if isinstance(quality, CalibrationQuality) else ()
        self._ploidy_column.visible = bool(getattr(quality, "allelic", None))
        if isinstance(quality, CalibrationQuality) and quality.allelic:
            self._ploidy_figure.show_solutions(quality)
        self._job.run(
            partial(store.dataset.cache.get_or_compute, compute_level_histogram, store.profile),
            lambda histogram: self._figure.show(histogram, state_means),
        )
