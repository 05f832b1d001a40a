"""The sidebar's "Method settings": a field for each setting of one method."""

from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.methods import METHODS, get_caller_type
from crfcnv_dashboard.state import PER_SAMPLE_SETTINGS, Store
from crfcnv_dashboard.views.components import create_note, set_text
from crfcnv_dashboard.views.controls import FIELD_OPTIONS, create_setting_widget, set_options

SLIDER_SETTINGS = ("u", "sigma2", "states")  # of the CRFs, which the sidebar's sliders set
TUNED_NOTE = "Tuned on the training labels."


class MethodSettings(pn.viewable.Viewer):
    """Shows the values that call the current sample, including those that training tuned."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job()
        self._method_select = pmui.Select(label="Method", **FIELD_OPTIONS)
        self._container = pn.Column(sizing_mode="stretch_width")
        self._fields_by_method: dict[str, list[pn.Column]] = {}
        self._method_select.param.watch(self._show_fields, "value")
        store.subscribe(self._update_options, "runs")
        store.subscribe(self._fetch_fitted_model, "runs", "sample", "chromosome")

    def __panel__(self) -> pn.Column:
        return pn.Column(self._method_select, self._container, sizing_mode="stretch_width")

    def _update_options(self) -> None:
        options = {METHODS[method].title: method for method in self._store.runs}
        set_options(self._method_select, options)

    def _show_fields(self, event: Any) -> None:
        method = self._method_select.value
        if method and method not in self._fields_by_method:
            self._fields_by_method[method] = [
                self._create_field(method, name)
                for name in get_caller_type(method).get_settings()
                if name not in SLIDER_SETTINGS + PER_SAMPLE_SETTINGS
            ]
        self._container.objects = self._fields_by_method.get(method, [])
        self._fetch_fitted_model()

    def _fetch_fitted_model(self) -> None:
        store = self._store
        if run := store.runs.get(self._method_select.value):
            self._job.run(
                partial(run.get_model, store.profile, store.chromosome),
                partial(setattr, store, "fitted_model"),
                # The views of the calls report the failure.
                lambda message: setattr(store, "fitted_model", None),
            )

    def _get_value_in_use(self, method: str, name: str) -> Any:
        store = self._store
        fitted = store.fitted_model
        if fitted is None or fitted.name != method or name in store.settings.get(method, {}):
            return getattr(store.get_caller(method), name)
        return getattr(fitted, name)

    def _create_field(self, method: str, name: str) -> pn.Column:
        store = self._store
        setting = get_caller_type(method).get_settings()[name]
        get_value = partial(self._get_value_in_use, method, name)
        dependencies = ["settings", "curation", "fitted_model"]
        note = create_note()

        def set_value(value: Any) -> None:
            store.update_settings(method, {name: value})
            store.fitted_model = None  # it may hold the previous value
            self._fetch_fitted_model()

        def update_note() -> None:
            is_tuned = get_value() != getattr(store.get_caller(method), name)
            set_text(note, f"{TUNED_NOTE if is_tuned else ''} {setting.description}")

        store.subscribe(update_note, *dependencies)
        widget = create_setting_widget(store, setting, get_value, set_value, dependencies)
        return pn.Column(widget, note, margin=0, sizing_mode="stretch_width")
