"""The Model grid panel: validation scores over u and σ², on labels or on planted events."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import panel as pn
import panel_material_ui as pmui
from msgspec import structs

from crfcnv_core.evaluation.cross_validation import SIGMA2_GRID, U_GRID, GridResult, aggregate_folds
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import METHODS
from crfcnv_core.profile import Profile
from crfcnv_core.project.run import Run
from crfcnv_core.project.spike_ins import SPIKE_IN_FOLD_COUNT, SpikeIns
from crfcnv_dashboard.figures.grid_heatmap import GridHeatmap, get_measure_title
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    WRAPPING_STYLES,
    create_button_group,
    create_caption,
    create_plot_pane,
    set_text,
)
from crfcnv_dashboard.views.controls import FilePicker, bind_parameter, bind_widget

type FoldResult = tuple[int, GridResult]  # with the index of its fold

MEAN_OF_FOLDS = 0  # as a value of `Store.fold_number`
NO_FOLDS_MESSAGE = (
    "Estimates from planted events. Measured scores need ground truth on three samples or "
    "chromosomes: a copy_number column, or labelled intervals (BED, SEG or .tsv)."
)


class GridPanel(pn.viewable.Viewer):
    """Runs the grid search of the current CRF, and draws each result as it arrives."""

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__()
        self._store = store
        self._loader = loader
        self._job = store.create_job(background=True)
        self._results: list[FoldResult] = []
        self._is_complete = False
        self._searched_inputs: tuple[Run, SpikeIns | None] | None = None  # with a fixed u and σ²
        self._error_message = ""
        self._heatmap = GridHeatmap(height=None, sizing_mode="stretch_both")
        self._heatmap.on_cell_click(self._apply_hyperparameters)
        self._fold_buttons = create_button_group({"Mean": MEAN_OF_FOLDS})
        measure_buttons = create_button_group(["MAE", "F"])
        self._caption = create_caption()
        self._grid = pn.Column(
            pn.Row(
                self._caption,
                self._fold_buttons,
                measure_buttons,
                sizing_mode="stretch_width",
                styles=WRAPPING_STYLES,
            ),
            create_plot_pane(self._heatmap.figure),
            sizing_mode="stretch_both",
        )
        self._ground_truth_prompt = pn.Row(sizing_mode="stretch_width", styles=WRAPPING_STYLES)

        subscribe = partial(store.subscribe, tab="Explore", panel="Model grid")
        subscribe(
            self._start_search, "dataset", "crf", "state_count", "scheme", "settings", "curation"
        )
        subscribe(self._highlight_current_cell, "runs", "crf")
        subscribe(self._update_heatmap, "tolerance", "fold_number", "measure")
        bind_parameter(store, measure_buttons, "measure")
        bind_widget(
            store,
            self._fold_buttons,
            self._update_options_and_get_fold,
            partial(setattr, store, "fold_number"),
            ["fold_number", "dataset", "scheme"],
        )

    def __panel__(self) -> pn.Column:
        return pn.Column(self._grid, self._ground_truth_prompt, sizing_mode="stretch_both")

    def _start_search(self) -> None:
        store = self._store
        caller: Any = store.create_configured_caller(store.crf)
        run = Run(store.dataset, structs.replace(caller, u=0, sigma2=1.0), store.scheme)
        spike_ins = None if run.folds else store.get_project().spike_ins
        if (run, spike_ins) == self._searched_inputs:
            return
        self._searched_inputs = run, spike_ins
        self._ground_truth_prompt.visible = not run.folds
        if not run.folds and not self._ground_truth_prompt.objects:
            self._ground_truth_prompt.objects = self._build_ground_truth_prompt()
        self._results, self._is_complete = [], False
        self._error_message = ""
        results = _iter_grid_results(run, spike_ins, store.profile, caller.u)
        self._job.stream(results, self._receive_results, self._show_error)

    def _show_error(self, message: str) -> None:
        self._error_message = message
        self._update_heatmap()

    def _build_ground_truth_prompt(self) -> list[Any]:
        rest_neutral = pmui.Checkbox(label="All else has two copies", size="small", align="center")

        def load_file(file: Upload) -> None:
            self._loader.load_ground_truth(file, rest_neutral.value)

        picker = FilePicker(self._store, "Add ground truth", load_file)
        caption = create_caption()
        set_text(caption, NO_FOLDS_MESSAGE)
        return [caption, picker, rest_neutral]

    def _count_folds(self) -> int:
        return len(self._store.dataset.get_folds(self._store.scheme)) or SPIKE_IN_FOLD_COUNT

    def _update_options_and_get_fold(self) -> int:
        fold_count = self._count_folds()
        fold_options = {f"Fold {number}": number for number in range(1, fold_count + 1)}
        self._fold_buttons.options = {"Mean": MEAN_OF_FOLDS} | fold_options
        if self._store.fold_number > fold_count:
            self._store.fold_number = MEAN_OF_FOLDS
        return self._store.fold_number

    def _receive_results(self, results: list[FoldResult], is_complete: bool) -> None:
        self._results, self._is_complete = results, is_complete
        self._update_heatmap()

    def _update_heatmap(self) -> None:
        store = self._store
        selected_results = (
            result
            for fold_index, result in self._results
            if store.fold_number in {MEAN_OF_FOLDS, fold_index + 1}
        )
        cells = aggregate_folds(selected_results)
        model_count = self._count_folds() * len(U_GRID) * len(SIGMA2_GRID)
        self._heatmap.show(cells, store.tolerance, store.measure, self._is_complete)
        if self._error_message:
            status = f"failed: {self._error_message}"
        elif not self._is_complete:
            status = f"fitted {len(self._results)} of {model_count} models"
        else:
            ties = ", ○ is as good" if self._heatmap.tie_count > 1 else ""
            status = f"★ is best{ties}; click a cell to use it"
        measure = get_measure_title(cells, store.measure)
        if not store.dataset.get_folds(store.scheme):
            measure += " on planted events"
        set_text(self._caption, f"{METHODS[store.crf].title}, validation {measure}: {status}")

    def _highlight_current_cell(self) -> None:
        caller: Any = self._store.get_caller(self._store.crf)
        self._heatmap.highlight_cell(caller.u, caller.sigma2)

    def _apply_hyperparameters(self, u: int, sigma2: float) -> None:
        self._store.select_crf(self._store.crf, {"u": u, "sigma2": sigma2})


def _iter_grid_results(
    run: Run, spike_ins: SpikeIns | None, profile: Profile, first_u: int
) -> Iterator[FoldResult]:
    """Fit the grid, starting with the fold and the u that the current sample's calls wait for."""
    if spike_ins:
        run = spike_ins.create_run(run)
        profile = run.dataset.profiles[0]
    first_fold_index = run.find_test_fold_index(profile)
    fold_indices = sorted(range(len(run.folds)), key=lambda index: index != first_fold_index)
    u_values = sorted(U_GRID, key=lambda u: u != first_u)
    for u, fold_index in product(u_values, fold_indices):
        for result in run.iter_grid_row(run.folds[fold_index], u):
            yield fold_index, result
