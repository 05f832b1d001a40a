"""The lesson on how each method's detection of a loss degrades as the data is perturbed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, override

import numpy as np
import panel as pn

from crfcnv_core.calls import Calls
from crfcnv_core.methods import METHODS
from crfcnv_core.teaching import stress
from crfcnv_core.teaching.alleles import classify_probes
from crfcnv_core.teaching.simulation import get_true_states
from crfcnv_core.teaching.stress import (
    COMPARED_METHODS,
    LOSS_AMPLITUDES,
    LOSS_COUNT,
    LOSS_LENGTHS,
    PERTURBATIONS,
    SEVERITIES,
    Scenario,
)
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_discrete_slider,
    create_flexible_card,
    create_row,
    create_slider,
    create_text_pane,
    create_toggle,
    create_toolbar,
)
from crfcnv_dashboard.learn.markup import STATE_KEY, render_key
from crfcnv_dashboard.learn.plots import (
    FRACTION_PALETTE,
    FractionHeatmap,
    SequenceFigure,
    on_cell_click,
    set_tick_labels,
)
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_card, create_plot_pane
from crfcnv_dashboard.views.controls import create_button

LOG2_LIMITS = (-1.5, 1.5)
SHOWN_PROBES = slice(stress.PROBES_PER_CHROMOSOME)


class _TrialResult(NamedTuple):
    calls: Calls
    failure_threshold: int | None


class RobustnessLesson(Lesson):
    """Shows one trial, and each method's detection rate by the size of the loss."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._heatmap_job = store.create_job(background=True)
        default = Scenario()
        self._background_toggle = self.register_control(
            "real", create_toggle({"Simulated noise": False, "Real noise": True})
        )
        self._perturbation_toggle = self.register_control(
            "perturbation", create_toggle({name.capitalize(): name for name in PERTURBATIONS})
        )
        self._severity_slider = self.register_control(
            "severity", create_slider("Severity", SEVERITIES[0], SEVERITIES[-1], default.severity)
        )
        lengths = {str(length): length for length in LOSS_LENGTHS}
        self._length_slider = self.register_control(
            "length", create_discrete_slider("Length n", lengths, default.loss_length)
        )
        amplitudes = {f"−{amplitude:g}": amplitude for amplitude in LOSS_AMPLITUDES}
        self._amplitude_slider = self.register_control(
            "amplitude", create_discrete_slider("log₂ ratio δ", amplitudes, default.loss_amplitude)
        )
        self._summary_pane = create_text_pane()
        self._sequence = SequenceFigure("robustness", "Probe i, on the first chromosome", 110)
        self._heatmaps = {method: self._create_heatmap(method) for method in COMPARED_METHODS}
        self._score_panes = {method: create_text_pane(height=40) for method in COMPARED_METHODS}
        method_columns = [
            pn.Column(
                self._score_panes[method],
                create_plot_pane(self._heatmaps[method].figure),
                sizing_mode="stretch_width",
            )
            for method in COMPARED_METHODS
        ]
        map_key = {f"{count} found": FRACTION_PALETTE[count] for count in (0, 2, 4, LOSS_COUNT)}
        one_probe_button = create_button("One-probe loss", self._select_one_probe, margin=5)
        self.build_layout(
            [self._background_toggle, self._perturbation_toggle, self._severity_slider],
            create_toolbar(self._length_slider, self._amplitude_slider, one_probe_button),
            create_flexible_card(
                _create_caption_row(self._summary_pane, STATE_KEY), *self._sequence.panes
            ),
            create_row(
                create_card(create_row(*method_columns), create_text_pane(render_key(map_key)))
            ),
        )

    @property
    def _scenario(self) -> Scenario:
        return Scenario(
            self._background_toggle.value,
            self._perturbation_toggle.value,
            self._severity_slider.value,
            self._length_slider.value,
            self._amplitude_slider.value,
        )

    @override
    def update(self) -> None:
        self.job.stream(_iter_trials(self._scenario), self._show_trials)
        self._heatmap_job.stream(_iter_detection_rates(self._scenario), self._show_detection_rates)

    def _create_heatmap(self, method: str) -> FractionHeatmap:
        shape = (len(LOSS_AMPLITUDES), len(LOSS_LENGTHS))
        heatmap = FractionHeatmap(f"robustness-{method}", shape, 125, "Length n", "log₂ ratio δ")
        plot = heatmap.figure
        set_tick_labels(plot.xaxis[0], dict(enumerate(map(str, LOSS_LENGTHS))))
        set_tick_labels(plot.yaxis[0], {i: f"−{a:g}" for i, a in enumerate(LOSS_AMPLITUDES)})
        on_cell_click(plot, shape, self._select_loss)
        return heatmap

    def _select_loss(self, amplitude_index: int, length_index: int) -> None:
        self._length_slider.value = LOSS_LENGTHS[length_index]
        self._amplitude_slider.value = LOSS_AMPLITUDES[amplitude_index]

    def _select_one_probe(self) -> None:
        scenario = stress.ONE_CLONE
        self._background_toggle.value = scenario.has_real_background
        self._perturbation_toggle.value = scenario.perturbation
        self._severity_slider.value = scenario.severity
        self._length_slider.value = scenario.loss_length
        self._amplitude_slider.value = scenario.loss_amplitude

    def _show_detection_rates(self, rates: list[np.ndarray], is_complete: bool) -> None:
        for index, heatmap in enumerate(self._heatmaps.values()):
            heatmap.show(rates[index] if index < len(rates) else [])

    def _show_trials(self, results: list[_TrialResult], is_complete: bool) -> None:
        scenario = self._scenario
        result_by_method = dict(zip(COMPARED_METHODS, results, strict=False))
        if results:
            profile = results[0].calls.profile
            tracks = dict.fromkeys(map(_get_short_title, COMPARED_METHODS), np.ones(1, int))
            for method, result in result_by_method.items():
                tracks[_get_short_title(method)] = classify_probes(result.calls)[SHOWN_PROBES]
            states = get_true_states(profile)[SHOWN_PROBES]
            self._sequence.show(profile.log2[SHOWN_PROBES], states, tracks, LOG2_LIMITS)
        row = LOSS_AMPLITUDES.index(scenario.loss_amplitude)
        column = LOSS_LENGTHS.index(scenario.loss_length)
        for method, pane in self._score_panes.items():
            self._heatmaps[method].highlight_cell(row, column)
            pane.object = _render_score(method, result_by_method.get(method))
        conclusion = _describe_first_failure(result_by_method) if is_complete else ""
        self._summary_pane.object = f"{_describe_perturbation(scenario)} {conclusion}"


def _iter_trials(scenario: Scenario) -> Iterator[_TrialResult]:
    unperturbed = scenario._replace(severity=0)  # one cache key for every severity
    for method in COMPARED_METHODS:
        threshold = EXPERIMENT_CACHE.get_or_compute(
            stress.find_failure_threshold, method, unperturbed
        )
        calls = EXPERIMENT_CACHE.get_or_compute(stress.trial, method, scenario)
        yield _TrialResult(calls, threshold)


def _iter_detection_rates(scenario: Scenario) -> Iterator[np.ndarray]:
    conditions = scenario.has_real_background, scenario.perturbation, scenario.severity
    for method in COMPARED_METHODS:
        yield EXPERIMENT_CACHE.get_or_compute(stress.compute_detection_rates, method, *conditions)


def _get_short_title(method: str) -> str:
    return METHODS[method].title.split(",")[0]


def _create_caption_row(caption: pn.pane.HTML, colours: Mapping[str, str]) -> pn.Row:
    key_pane = create_text_pane(render_key(colours), sizing_mode="fixed")
    key_pane.width = 200
    return create_row(caption, key_pane)


def _render_score(method: str, result: _TrialResult | None) -> str:
    """The verdict is that of the trial on screen, since failure is not monotonic in severity."""
    title = _get_short_title(method)
    if result is None:
        return f"<h3>{title}</h3>…"
    outcome = stress.outcome(result.calls)
    verdict = f": <b style='color:{style.GAIN_COLOUR}'>fails</b>" if outcome.is_failure else ""
    return (
        f"<h3>{title}{verdict}</h3><b>{outcome.detected_count} of {LOSS_COUNT}</b> found, "
        f"<b>{outcome.false_positive_count}</b> false"
    )


def _describe_perturbation(scenario: Scenario) -> str:
    if scenario.perturbation == "waves":
        return f"Waves with a standard deviation of {scenario.magnitude:.2f}."
    return f"{scenario.magnitude:.0%} {scenario.perturbation}."


def _describe_first_failure(result_by_method: Mapping[str, _TrialResult]) -> str:
    thresholds = {
        method: result.failure_threshold
        for method, result in result_by_method.items()
        if result.failure_threshold is not None
    }
    if not thresholds:
        return "No method fails at any severity of this perturbation."
    lowest = min(thresholds.values())
    titles = [_get_short_title(method) for method in thresholds if thresholds[method] == lowest]
    return f"First to fail, at severity {lowest}: <b>{', '.join(titles)}</b>."
