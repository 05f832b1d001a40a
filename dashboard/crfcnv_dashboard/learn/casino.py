"""The lesson on an HMM's evaluation, decoding and learning, on dice and then on copy number."""

from functools import partial
from typing import override

import numpy as np
from bokeh import models

from crfcnv_core.teaching import casino
from crfcnv_core.teaching.casino import DecodedModel, Experiment
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.figures.tables import render_table
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_flexible_card,
    create_row,
    create_slider,
    create_text_pane,
    create_toggle,
)
from crfcnv_dashboard.learn.markup import Metric, format_number, render_key, render_metric_cards
from crfcnv_dashboard.learn.plots import SequenceFigure, create_lesson_figure
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_card, create_plot_pane

MODEL_PAGE, DECODING_PAGE, LEARNING_PAGE = 1, 2, 3
EXPERIMENTS = {"dice": casino.run_dice_experiment, "copies": casino.run_log_ratio_experiment}
STATE_NAMES = {"dice": ("fair", "loaded"), "copies": ("neutral", "gain")}
SMALL_FIGURE_HEIGHT = 140  # pixels
EMISSION_COLOURS = [style.PROBE_COLOUR, style.GAIN_COLOUR]
TRUE_MODEL_LINE = {"line_dash": "dashed", "line_width": 1.5}
# The two states' bars beside each face of the die, in x units.
BAR_OFFSETS = (-0.36, 0.02)
BAR_WIDTH = 0.34


class CasinoLesson(Lesson):
    """Shows the true model, its decoding, and then Baum-Welch, on either type of observation."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._experiment_toggle = self.register_control(
            "data", create_toggle({"Dice": "dice", "Copy number": "copies"})
        )
        self._iteration_slider = self.register_control(
            "step", create_slider("Baum–Welch step", 0, casino.ITERATION_COUNT, 0)
        )
        self._metrics_pane = create_text_pane(height=64, margin=5)
        self._key_pane = create_text_pane()
        self._transition_pane = create_text_pane(height=SMALL_FIGURE_HEIGHT)
        self._sequence = SequenceFigure("casino", "Position i", left_border=80)
        self._likelihoods = create_source("casino-likelihoods", "x", "y", "size", "true")
        self._emissions = create_source("casino-emissions", "x", "learned", "true", "colour")
        self._emission_figure = self._create_emission_figure()
        transition_card = create_card(self._transition_pane, title="Transitions a")
        likelihood_card = create_card(
            create_plot_pane(self._create_likelihood_figure()),
            title="Likelihood (dashed: the true model's)",
        )
        emission_card = create_card(
            create_plot_pane(self._emission_figure), title="Emissions e (dashed: the true ones)"
        )
        self.build_layout(
            [
                self._experiment_toggle,
                self.restrict_to_pages(self._iteration_slider, LEARNING_PAGE),
            ],
            self.restrict_to_pages(self._metrics_pane, DECODING_PAGE, LEARNING_PAGE),
            create_flexible_card(self._key_pane, *self._sequence.panes),
            create_row(
                self.restrict_to_pages(transition_card, MODEL_PAGE, DECODING_PAGE),
                self.restrict_to_pages(likelihood_card, LEARNING_PAGE),
                emission_card,
            ),
        )

    @override
    def update(self) -> None:
        run_experiment = EXPERIMENTS[self._experiment_toggle.value]
        self.job.run(partial(EXPERIMENT_CACHE.get_or_compute, run_experiment), self._show_result)

    def _create_likelihood_figure(self) -> models.Plot:
        plot = create_lesson_figure(
            "casino-likelihood",
            height=SMALL_FIGURE_HEIGHT,
            x_axis_label="Baum–Welch step",
            y_axis_label="log P(x)",
        )
        source = self._likelihoods
        plot.line("x", "true", source=source, color=style.TEXT_COLOUR, **TRUE_MODEL_LINE)
        plot.line("x", "y", source=source, color=style.ACCENT_COLOUR, line_width=2)
        plot.scatter("x", "y", size="size", source=source, color=style.ACCENT_COLOUR)
        plot.yaxis.ticker.desired_num_ticks = 4
        return plot

    def _create_emission_figure(self) -> models.Plot:
        plot = create_lesson_figure(
            "casino-emission", height=SMALL_FIGURE_HEIGHT, y_range=models.DataRange1d(start=0)
        )
        plot.multi_line("x", "true", source=self._emissions, color="colour", **TRUE_MODEL_LINE)
        plot.patches("x", "learned", source=self._emissions, color="colour", fill_alpha=0.35)
        plot.yaxis.ticker.desired_num_ticks = 4
        return plot

    def _show_result(self, experiment: Experiment) -> None:
        model = experiment.true_model
        if self.page_toggle.value == LEARNING_PAGE:
            model = experiment.iterations[self._iteration_slider.value]
        is_dice = self._experiment_toggle.value == "dice"
        names = STATE_NAMES[self._experiment_toggle.value]
        self._key_pane.object = render_key(dict(zip(names, EMISSION_COLOURS, strict=True)))
        self._transition_pane.object = render_table(
            ["", *(f"to {name}" for name in names)],
            [
                [f"from {name}", *map(format_number, row)]
                for name, row in zip(names, model.transition, strict=True)
            ],
        )
        value_label = "Roll" if is_dice else "log₂ ratio"
        self._show_sequence(experiment, model, is_dice, value_label)
        self._show_likelihoods(experiment)

        x, learned = _build_emission_polygons(experiment.support, model.emission, is_dice)
        _, true = _build_emission_polygons(
            experiment.support, experiment.true_model.emission, is_dice
        )
        self._emissions.data = {
            "x": x,
            "learned": learned,
            "true": true,
            "colour": EMISSION_COLOURS,
        }
        self._emission_figure.xaxis.axis_label = value_label
        self._emission_figure.yaxis.axis_label = "Probability" if is_dice else "Density"
        self._metrics_pane.object = render_metric_cards(_compute_metrics(experiment, model))

    def _show_sequence(
        self, experiment: Experiment, model: DecodedModel, is_dice: bool, value_label: str
    ) -> None:
        """The two hidden states are drawn as the figure's neutral and gain."""
        true_states = experiment.hidden_path + 1
        tracks = {"Truth": true_states}
        if self.page_toggle.value != MODEL_PAGE:
            tracks["Viterbi"] = model.path + 1
            tracks["Posterior"] = np.pad(model.posterior, ((0, 0), (1, 0)))
        y_limits = (0.5, 6.5) if is_dice else (-0.8, 1.3)
        self._sequence.show(experiment.observations, true_states, tracks, y_limits, value_label)

    def _show_likelihoods(self, experiment: Experiment) -> None:
        indices = np.arange(len(experiment.iterations))
        self._likelihoods.data = {
            "x": indices,
            "y": [model.log_likelihood for model in experiment.iterations],
            "size": np.where(indices == self._iteration_slider.value, 13, 0),
            "true": np.full(len(indices), experiment.true_model.log_likelihood),
        }


def _compute_metrics(experiment: Experiment, model: DecodedModel) -> list[Metric]:
    accuracy = np.mean(model.path == experiment.hidden_path)
    return [
        Metric("Viterbi's path", f"{accuracy:.0%}", "of states right"),
        Metric("Log of the likelihood", format_number(model.log_likelihood, 1), ""),
    ]


def _build_emission_polygons(
    support: np.ndarray, emission: np.ndarray, is_discrete: bool
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the x and y of one closed polygon per state: a bar chart, or a density curve."""
    if not is_discrete:
        return [np.pad(support, 1, "edge")] * 2, list(np.pad(emission, ((0, 0), (1, 1))))
    corners = [[left, left, left + BAR_WIDTH, left + BAR_WIDTH] for left in BAR_OFFSETS]
    xs = [np.add.outer(support, offsets).ravel() for offsets in corners]
    ys = [np.outer(probabilities, [0, 1, 1, 0]).ravel() for probabilities in emission]
    return xs, ys
