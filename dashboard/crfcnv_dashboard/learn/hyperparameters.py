"""The lesson on the Paper's CRF: its dependence length u and penalty variance σ²."""

from functools import partial
from typing import NamedTuple, override

import numpy as np
from bokeh import models

from crfcnv_core.evaluation.cross_validation import U_GRID, GridResult
from crfcnv_core.teaching.overfitting import (
    TRAINING_PROFILE,
    VALIDATION_PROFILE,
    GridFit,
    ProbeFeatures,
    compute_probe_features,
    fit_grid,
)
from crfcnv_core.teaching.simulation import get_true_states
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.figures.elements import add_highlight_box
from crfcnv_dashboard.figures.grid_heatmap import SIGMA2_ASCENDING, GridHeatmap, find_sigma2_column
from crfcnv_dashboard.figures.tables import render_table
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_discrete_slider,
    create_flexible_card,
    create_row,
    create_slider,
    create_text_pane,
)
from crfcnv_dashboard.learn.markup import (
    STATE_COLOURS,
    STATE_KEY,
    STATE_NAMES,
    format_number,
    render_key,
    render_state_row,
)
from crfcnv_dashboard.learn.plots import SequenceFigure, create_flexible_figure, set_tick_labels
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_card, create_plot_pane

STATE_COUNT = len(STATE_NAMES)
# By the x position of the middle bar of each group of weights; groups are one bar apart.
WEIGHT_GROUP_LABELS = {
    1: "m",
    5: "m²",
    9: "first probe",
    13: "h from loss",
    17: "h from neutral",
    21: "h from gain",
}
WINDOW_PAGE, TRANSITION_PAGE, PENALTY_PAGE = 1, 2, 3
LOG2_LIMITS = (-1.6, 1.8)
INITIAL_PROBE_NUMBER = 30


class _Selection(NamedTuple):
    fits: list[GridFit]
    fit: GridFit
    features: ProbeFeatures


class _ErrorPanel:
    """A heatmap of the MAE over the grid, with the current model's MAE as its caption."""

    def __init__(self, name: str, data_description: str) -> None:
        self.heatmap = GridHeatmap(
            name, height=None, sizing_mode="stretch_both", toolbar_location=None
        )
        self._data_description = data_description
        self._caption = create_text_pane()
        self._has_grid = False
        self.card = create_card(self._caption, create_plot_pane(self.heatmap.figure))
        self.card.height = 225

    def show(self, results: list[GridResult], current: GridResult) -> None:
        if not self._has_grid:  # the grid never changes
            self.heatmap.show(results)
            self._has_grid = True
        self.heatmap.highlight_cell(current.model.u, current.model.sigma2)
        self._caption.object = (
            f"<h3>Error on {self._data_description}: {current.score.mae:.3f}</h3>"
        )


class HyperparameterLesson(Lesson):
    """Shows one probe's features, the weights and the errors at a chosen grid cell."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._u_slider = self.register_control(
            "u", create_slider("Dependence length u", 0, U_GRID[-1], 1)
        )
        options = {f"{sigma2:.3g}": index for index, sigma2 in enumerate(SIGMA2_ASCENDING)}
        self._sigma2_slider = self.register_control(
            "sigma2", create_discrete_slider("Penalty variance σ²", options, 3)
        )
        # The first probe cannot be selected, since no transition leads into it.
        self._probe_slider = self.register_control(
            "probe", create_slider("Probe i", 2, len(TRAINING_PROFILE), INITIAL_PROBE_NUMBER)
        )
        self._medians = create_source("hyperparameters-medians", "x", "y")
        self._weights = create_source("hyperparameters-weights", "x", "top", "colour")
        self._sequence = self._create_sequence_figure()
        self._window_box = add_highlight_box(self._sequence.figure, 0.18)
        self._window_box.name = "hyperparameters-window"
        self._weight_figure = self._create_weight_figure()
        self._features_pane = create_text_pane(height=106)
        self._training_panel = _ErrorPanel(
            "hyperparameters-training", f"the {len(TRAINING_PROFILE)} training probes"
        )
        self._validation_panel = _ErrorPanel(
            "hyperparameters-validation", f"{len(VALIDATION_PROFILE):,} new probes"
        )
        for panel in (self._training_panel, self._validation_panel):
            panel.heatmap.on_cell_click(self._select_model)
        key_pane = create_text_pane(render_key(STATE_KEY | {"median m": style.ACCENT_COLOUR}))
        feature_pages = WINDOW_PAGE, TRANSITION_PAGE
        sequence_card = create_flexible_card(key_pane, *self._sequence.panes)
        weight_card = create_flexible_card(
            create_text_pane(render_key({f"for {name}": c for name, c in STATE_KEY.items()})),
            create_plot_pane(self._weight_figure),
        )
        error_row = create_row(self._training_panel.card, self._validation_panel.card)
        self.build_layout(
            [
                self._u_slider,
                self.restrict_to_pages(self._probe_slider, *feature_pages),
                self.restrict_to_pages(self._sigma2_slider, PENALTY_PAGE),
            ],
            self.restrict_to_pages(sequence_card, *feature_pages),
            self.restrict_to_pages(create_row(create_card(self._features_pane)), *feature_pages),
            self.restrict_to_pages(weight_card, PENALTY_PAGE),
            self.restrict_to_pages(error_row, PENALTY_PAGE),
        )

    @property
    def _probe_index(self) -> int:
        return self._probe_slider.value - 1

    @override
    def update(self) -> None:
        fit_index = self._u_slider.value * len(SIGMA2_ASCENDING) + self._sigma2_slider.value
        self.job.run(partial(_compute_selection, fit_index, self._probe_index), self._show_result)

    def _create_sequence_figure(self) -> SequenceFigure:
        sequence = SequenceFigure("hyperparameters", left_border=90)
        sequence.figure.step(
            "x", "y", mode="center", source=self._medians, color=style.ACCENT_COLOUR, line_width=2
        )
        sequence.select_on_click(self._probe_slider)
        return sequence

    def _create_weight_figure(self) -> models.Plot:
        plot = create_flexible_figure(
            "hyperparameters-bars",
            y_range=models.Range1d(),
            x_axis_label="Feature",
            y_axis_label="Learned weight w",
        )
        set_tick_labels(plot.xaxis[0], WEIGHT_GROUP_LABELS)
        plot.yaxis.ticker.desired_num_ticks = 4
        plot.vbar("x", 0.85, "top", source=self._weights, color="colour")
        return plot

    def _select_model(self, u: int, sigma2: float) -> None:
        self._u_slider.value = u
        self._sigma2_slider.value = find_sigma2_column(sigma2)

    def _show_result(self, selection: _Selection) -> None:
        fits, current, features = selection
        called_states = current.training_path - 1
        self._show_sequence(called_states, features)
        self._show_features(int(called_states[self._probe_index]), features)
        self._show_weights(fits, current)
        self._training_panel.show([fit.training for fit in fits], current.training)
        self._validation_panel.show([fit.validation for fit in fits], current.validation)

    def _show_sequence(self, called_states: np.ndarray, features: ProbeFeatures) -> None:
        profile = TRAINING_PROFILE
        tracks = {"Labels": get_true_states(profile), "CRF's calls": called_states}
        self._sequence.show(profile.log2, get_true_states(profile), tracks, LOG2_LIMITS)
        self._medians.data = {
            "x": np.arange(len(profile)) + 1,
            "y": features.medians.clip(*LOG2_LIMITS),
        }
        self._window_box.update(
            left=features.window.start + 0.5, right=features.window.stop + 0.5, visible=True
        )

    def _show_features(self, called_state: int, features: ProbeFeatures) -> None:
        index = self._probe_index
        header, values = ["State k", "Score"], features.unary_potentials[:, None]
        if self.page_toggle.value == TRANSITION_PAGE:
            header += [f"h from {name}" for name in STATE_NAMES]
            values = np.hstack([values, features.transition_features.T])
        rows = [render_state_row(k, values[k]) for k in reversed(range(STATE_COUNT))]
        self._features_pane.object = (
            f"<h3>Probe {index + 1}: value {format_number(TRAINING_PROFILE.log2[index])}, "
            f"median m = {format_number(features.medians[index])}, "
            f"called {STATE_NAMES[called_state]}</h3>"
            f"{render_table(header, rows, highlighted_row=STATE_COUNT - 1 - called_state)}"
        )

    def _show_weights(self, fits: list[GridFit], current: GridFit) -> None:
        """The axis is the same for every σ² of one u, so that the shrinkage is visible."""
        weights = current.training.model.get_weights()
        indices = np.arange(len(weights))
        self._weights.data = {
            "x": indices + indices // STATE_COUNT,
            "top": weights,
            "colour": np.take(STATE_COLOURS, indices % STATE_COUNT).tolist(),
        }
        axis_limit = max(
            np.abs(fit.training.model.weights).max()
            for fit in fits
            if fit.training.model.u == current.training.model.u
        )
        self._weight_figure.y_range.update(start=-axis_limit, end=axis_limit)


def _compute_selection(fit_index: int, probe_index: int) -> _Selection:
    fits = EXPERIMENT_CACHE.get_or_compute(fit_grid)
    fit = fits[fit_index]
    return _Selection(fits, fit, compute_probe_features(fit.training.model, probe_index))
