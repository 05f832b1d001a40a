"""The first lesson: probes, log2 ratios and copy number, and why a threshold fails."""

from functools import partial
from typing import override

import numpy as np

from crfcnv_core.teaching import thresholds
from crfcnv_core.teaching.thresholds import NOISE_SDS, THRESHOLDS, TRUE_STATES
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.learn.lesson import (
    Lesson,
    create_discrete_slider,
    create_flexible_card,
    create_text_pane,
)
from crfcnv_dashboard.learn.markup import (
    MARK_COLOUR,
    STATE_COLOURS,
    Metric,
    render_key,
    render_metric_cards,
)
from crfcnv_dashboard.learn.plots import SequenceFigure, mark_mistakes
from crfcnv_dashboard.state import Store

THRESHOLD_PAGE = 2
LOG2_LIMITS = (-2.0, 1.5)
STATE_LABELS = ("loss: 1 copy", "neutral: 2 copies", "gain: 3 copies")


class ThresholdLesson(Lesson):
    """Shows one noisy chromosome, and the mistakes that a threshold makes on it."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._noise_slider = self.register_control(
            "noise", create_discrete_slider("Noise s", {f"{sd:g}": sd for sd in NOISE_SDS}, 0.25)
        )
        self._threshold_slider = self.register_control(
            "threshold",
            create_discrete_slider("Threshold t", {f"{t:g}": t for t in THRESHOLDS}, 0.2),
        )
        self._sequence = SequenceFigure("problem", "Probe i, along one chromosome")
        self._lines = create_source("problem-thresholds", "y")
        self._sequence.figure.hspan(
            "y", source=self._lines, line_color=style.ACCENT_COLOUR, line_width=2
        )
        self._key_pane = create_text_pane()
        self._metrics_pane = create_text_pane(height=82, margin=5)
        self.build_layout(
            [self._noise_slider, self.restrict_to_pages(self._threshold_slider, THRESHOLD_PAGE)],
            create_flexible_card(self._key_pane, *self._sequence.panes),
            self.restrict_to_pages(self._metrics_pane, THRESHOLD_PAGE),
        )

    @override
    def update(self) -> None:
        noise_sd = self._noise_slider.value
        log2 = thresholds.simulate_log2(noise_sd)
        self.job.run(
            partial(thresholds.call_by_hmm, log2, noise_sd), partial(self._show_result, log2)
        )

    def _show_result(self, log2: np.ndarray, hmm_states: np.ndarray) -> None:
        threshold = self._threshold_slider.value
        states = thresholds.call_by_threshold(log2, threshold)
        tracks, lines = {"Truth": TRUE_STATES}, []
        colours = dict(zip(STATE_LABELS, STATE_COLOURS, strict=True))
        if self.page_toggle.value == THRESHOLD_PAGE:
            tracks |= {
                "Threshold's calls": states,
                "Its mistakes": mark_mistakes(states, TRUE_STATES),
                "Using neighbours": hmm_states,
            }
            lines = [-threshold, threshold]
            colours |= {"threshold": style.ACCENT_COLOUR, "mistake": MARK_COLOUR}
        self._sequence.show(log2, TRUE_STATES, tracks, LOG2_LIMITS)
        self._lines.data = {"y": lines}
        self._key_pane.object = render_key(colours)
        self._metrics_pane.object = render_metric_cards(
            [_build_metric("The threshold", states), _build_metric("Using neighbours", hmm_states)]
        )


def _build_metric(heading: str, states: np.ndarray) -> Metric:
    errors = thresholds.count_errors(states)
    remark = f"{errors.false_count} false calls, {errors.missed_count} missed"
    return Metric(heading, str(sum(errors)), f"of {len(states)} probes wrong", remark)
