"""The sidebar: the main sliders, the enabled methods, and collapsible sections for the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.evaluation.cross_validation import U_GRID
from crfcnv_core.evaluation.metrics import MAX_TOLERANCE
from crfcnv_core.methods import METHODS, get_caller_type
from crfcnv_dashboard.figures.grid_heatmap import SIGMA2_ASCENDING, find_sigma2_column
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.panel_workarounds import disable_debounce
from crfcnv_dashboard.state import CRF_METHODS, Store
from crfcnv_dashboard.views.components import (
    create_button_group,
    create_heading,
    create_note,
    set_text,
)
from crfcnv_dashboard.views.controls import (
    FIELD_OPTIONS,
    bind_parameter,
    bind_widget,
    create_collapsible,
)
from crfcnv_dashboard.views.data_options import build_data_options
from crfcnv_dashboard.views.method_settings import MethodSettings

SLIDER_OPTIONS = FIELD_OPTIONS | {"margin": (8, 0, -4, 0), "tooltips": False}
TOLERANCE_HELP = "How many probes a breakpoint may be off, and still count as a match."
# A slider that would have no effect is hidden. These follow its label in a note.
LOADED_MODEL_REASON = "is {:.3g} in your loaded model."
SPIKE_IN_SIGMA2_HELP = (
    "Here it acts on the scores of planted events only, which never train the calls of this CRF."
)


class Sidebar(pn.viewable.Viewer):
    """The controls that choose and configure the methods."""

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__()
        self._store = store
        self._loader = loader
        self._crf_buttons = create_button_group(
            {METHODS[method].title: method for method in CRF_METHODS},
            sizing_mode="stretch_width",
            margin=(0, 0, 4, 0),
        )
        bind_widget(store, self._crf_buttons, lambda: store.crf, store.select_crf, ["crf"])
        self._sliders = self._create_sliders()
        self._slider_notes = {name: create_note(margin=(0, 0, 4, 0)) for name in self._sliders}
        self._hidden_slider_note = create_note(margin=(10, 0, 0, 0))
        self._is_updating_options = False
        self._method_checkboxes = pmui.CheckBoxGroup(
            size="small", inline=False, margin=(0, 0, 8, 0), sizing_mode="stretch_width"
        )
        for update in (self._update_slider_states, self._update_method_options):
            store.subscribe(update, "dataset", "crf", "curation", "scheme")
        bind_widget(
            store,
            self._method_checkboxes,
            lambda: list(store.runs),
            self._set_methods,
            ["runs", "dataset", "curation"],
        )

    def __panel__(self) -> pn.Column:
        sliders_and_notes = []
        for name, slider in self._sliders.items():
            sliders_and_notes += [slider, self._slider_notes[name]]
        build_options = partial(build_data_options, self._store, self._loader)
        return pn.Column(
            self._crf_buttons,
            *sliders_and_notes,
            create_heading("Methods", margin=(12, 0, 0, 0)),
            self._method_checkboxes,
            create_collapsible("Method settings", lambda: [MethodSettings(self._store)]),
            create_collapsible("More options", build_options),
            self._hidden_slider_note,
            margin=(14, 16),
            sizing_mode="stretch_width",
        )

    def _create_sliders(self) -> dict[str, pn.widgets.Widget]:
        settings = get_caller_type(CRF_METHODS[0]).get_settings()
        create_integer_slider = partial(pmui.IntSlider, marks=True, **SLIDER_OPTIONS)
        sigma2_options = {f"{sigma2:.3g}": sigma2 for sigma2 in SIGMA2_ASCENDING}
        sliders = {
            "u": create_integer_slider(label=settings["u"].title, end=U_GRID[-1]),
            "sigma2": pmui.DiscreteSlider(
                label=settings["sigma2"].title, options=sigma2_options, **SLIDER_OPTIONS
            ),
            "states": create_integer_slider(label=settings["states"].title, start=3, end=6),
            "tolerance": create_integer_slider(label="Match extent", end=MAX_TOLERANCE),
        }
        for slider in sliders.values():
            disable_debounce(slider)  # the store already batches changes
        self._bind_crf_slider(sliders["u"], "u", lambda u: min(u, U_GRID[-1]))
        self._bind_crf_slider(
            sliders["sigma2"], "sigma2", lambda sigma2: SIGMA2_ASCENDING[find_sigma2_column(sigma2)]
        )
        bind_parameter(self._store, sliders["states"], "state_count")
        bind_parameter(self._store, sliders["tolerance"], "tolerance")
        return sliders

    def _bind_crf_slider(
        self, slider: pn.widgets.Widget, name: str, snap_to_grid: Callable[[Any], Any]
    ) -> None:
        """Bind `slider` to a setting of the current CRF, whose value may be off the grid."""
        store = self._store
        bind_widget(
            store,
            slider,
            lambda: snap_to_grid(getattr(store.get_caller(store.crf), name)),
            lambda value: store.select_crf(store.crf, {name: value}),
            ["settings", "crf", "curation"],
        )

    def _update_slider_states(self) -> None:
        """Hide each slider that would have no effect, and give the reason below the controls."""
        store = self._store
        reasons = {}
        if store.has_loaded_model(store.crf):
            for name in ("u", "sigma2"):
                reasons[name] = LOADED_MODEL_REASON.format(getattr(store.curation.model, name))
        settings = get_caller_type(store.crf).get_settings()
        descriptions = {name: setting.description for name, setting in settings.items()}
        descriptions["tolerance"] = TOLERANCE_HELP
        is_trained = store.dataset.get_folds(store.scheme) or store.curation.training_labels
        if not (is_trained or METHODS[store.crf].needs_labels):
            descriptions["sigma2"] = SPIKE_IN_SIGMA2_HELP
        for name, slider in self._sliders.items():
            note = self._slider_notes[name]
            slider.visible = note.visible = name not in reasons
            set_text(note, descriptions[name])
        sentences = (f"{self._sliders[name].label} {reason}" for name, reason in reasons.items())
        set_text(self._hidden_slider_note, " ".join(sentences))

    def _set_methods(self, methods: list[str]) -> None:
        # Removing an option also changes the widget's value, which is not the user's input.
        if not self._is_updating_options:
            self._store.set_methods(methods)

    def _update_method_options(self) -> None:
        methods = list(filter(self._store.supports_method, METHODS))
        checkbox_sx = {
            f"& label:nth-of-type({number}) .MuiCheckbox-root": {
                "color": METHODS[method].colour,
                "py": "3px",
            }
            for number, method in enumerate(methods, 1)
        }
        options = {METHODS[method].title: method for method in methods}
        self._is_updating_options = True
        self._method_checkboxes.param.update(options=options, sx=checkbox_sx)
        self._is_updating_options = False
