"""Metric cards: each method's score and, without ground truth, the sample's quality metrics."""

from collections.abc import Iterator
from html import escape
from typing import Any

import panel as pn

from crfcnv_core.calls import CalibrationQuality, Calls
from crfcnv_core.evaluation.metrics import Score, score_calls, sum_scores
from crfcnv_core.evaluation.uncertainty import (
    CONFIDENCE_LEVEL,
    MIN_BOOTSTRAP_SAMPLES,
    estimate_measure,
)
from crfcnv_core.methods import DEFAULT_METHOD, METHODS
from crfcnv_core.project.run import Run
from crfcnv_dashboard.figures.tables import format_interval
from crfcnv_dashboard.messages import describe_error
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_heading, create_html_pane, set_text

# The title and the format specification of each quality column that has a card.
QUALITY_METRICS = {
    "noise": ("Noise", ".2f"),
    "waviness": ("Waviness", ".2f"),
    "missing": ("Missing", ".1%"),
    "centre": ("Centre", "z.2f"),
    "sex": ("Sex", ""),
}
NO_BREAK_SPACE = "\xa0"  # keeps the height of an empty line


class MetricCards(pn.viewable.Viewer):
    """Shows each method's score on the test samples or planted events, and a sample's quality."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job(background=True)
        self._quality, self._scores = create_html_pane(), create_html_pane()
        self._quality_heading = create_heading("Quality of this sample", margin=0)
        self._score_heading = create_heading(margin=0)
        self._results: dict[str, list[Score] | str] = {}  # each sample's, or the error message
        self._scored_inputs: tuple[dict[str, Run], int] | None = None  # runs and state count
        store.subscribe(self._cancel_scoring, "runs", tab="Explore")
        # Scoring waits for `visible_calls`, so that it does not compete with the current sample.
        store.subscribe(self._start_scoring, "visible_calls", "state_count", tab="Explore")
        store.subscribe(self._update_cards, "tolerance", "visible_calls", "panel", tab="Explore")

    def __panel__(self) -> pn.Column:
        return pn.Column(
            self._quality_heading,
            self._quality,
            self._score_heading,
            self._scores,
            sizing_mode="stretch_width",
        )

    def _cancel_scoring(self) -> None:
        self._job.cancel()
        self._scored_inputs = None

    def _start_scoring(self) -> None:
        runs, state_count = self._store.runs, self._store.state_count
        if self._scored_inputs == (runs, state_count):
            return
        self._scored_inputs = runs, state_count
        spike_ins = self._store.get_project().spike_ins

        def iter_results() -> Iterator[tuple[str, list[Score] | str] | None]:
            """Yield each method's result, and None after each sample, where the job may stop."""
            for method, run in runs.items():
                scores = []
                try:
                    for score in _iter_scores(spike_ins.select_scored_run(run), state_count):
                        scores.append(score)
                        yield None
                except Exception as error:
                    yield method, describe_error(error)
                else:
                    yield method, scores

        def show_results(results: list[Any], is_complete: bool) -> None:
            self._results = dict(filter(None, results))
            self._update_cards()

        self._job.stream(iter_results(), show_results)

    def _update_cards(self) -> None:
        store = self._store
        shows_scores = store.panel != "Calibration"
        shows_quality = not (shows_scores and store.dataset.has_labels)
        self._quality_heading.visible = self._quality.visible = shows_quality
        self._score_heading.visible = self._scores.visible = shows_scores
        self._score_heading.margin = (12 * shows_quality, 0, 0, 0)
        if shows_quality:
            self._quality.object = _render_quality_cards(store.visible_calls.get(DEFAULT_METHOD))
        is_curated = store.curation.model or store.curation.labels
        if not store.dataset.has_labels:
            title = "Estimates from planted events"
        elif store.dataset.get_folds(store.scheme) and not is_curated:
            title = "Scores on held-out data"
        else:
            title = "Scores against ground truth"
        set_text(self._score_heading, title)
        cards = _render_card_grid(list(map(self._render_score_card, store.runs)))
        self._scores.object = f"{cards}<p>{self._describe_scores()}</p>"

    def _render_score_card(self, method: str) -> str:
        title, colour = METHODS[method].title, METHODS[method].colour
        scores = self._results.get(method)
        if scores is None:
            return _render_card(title, "…", NO_BREAK_SPACE, colour)
        if isinstance(scores, str):
            return _render_card(title, "Failed", scores, colour, is_wide=True)
        total, tolerance = sum_scores(scores), self._store.tolerance
        details = [f"MAE {total.mae:.5f}"] if total.probe_count else []
        if total.label_count:
            details.append(f"Label error {total.label_error:.1%}")
        if total.is_f_defined:
            measure, value = "F", f"F {total.compute_f_score(tolerance):.3f}"
        elif total.probe_count:
            return _render_card(title, "F n/a", "\n".join(details), colour)
        else:
            measure, value, details = "Label error", f"{total.label_error:.1%}", ["Label error"]
        interval = format_interval(estimate_measure(scores, measure, tolerance), measure)
        return _render_card(title, value, "\n".join(filter(None, [interval, *details])), colour)

    def _describe_scores(self) -> str:
        scores = next((item for item in self._results.values() if isinstance(item, list)), [])
        sentences = []
        if not scores or sum_scores(scores).probe_count:
            sentences.append(f"F counts breakpoints to within {self._store.tolerance} probes.")
        if len(scores) >= MIN_BOOTSTRAP_SAMPLES:
            sentences.append(f"Ranges are {CONFIDENCE_LEVEL:.0%} intervals over samples.")
        return " ".join(sentences)


def _iter_scores(run: Run, state_count: int) -> Iterator[Score]:
    for profile in run.dataset.get_test_profiles(run.scheme):
        if profile.has_labels:
            yield score_calls([run.get_test_calls(profile)], state_count=state_count)


def _render_quality_cards(calls: Calls | None) -> str:
    if not calls:
        return "<p>The adaptive CRF measures the quality, when it is enabled.</p>"
    quality = calls.get_quality_columns()
    cards = []
    for name, (title, format_spec) in QUALITY_METRICS.items():
        value = quality[name]
        text = value if isinstance(value, str) else format(value, format_spec)
        cards.append(_render_card(title, text))
    if isinstance(calls.quality, CalibrationQuality):
        cards.append(_render_card("Purity", *describe_purity(calls.quality), is_wide=True))
    return _render_card_grid(cards)


def describe_purity(quality: CalibrationQuality) -> tuple[str, str]:
    """Return the purity as text, and its interval and runner-ups or the reason that it has none."""
    if quality.purity is None:
        return "unknown", "No change of copy number measures it."
    if not quality.solutions:
        return f"{quality.purity:.0%}", ""
    best, *runner_ups = quality.solutions
    sentences = [f"90% interval: {best.low:.0%} to {best.high:.0%}."]
    sentences += [f"Or {other.purity:.0%} (P = {other.probability:.2f})." for other in runner_ups]
    return f"{quality.purity:.0%}", " ".join(sentences)


def _render_card(
    title: str, value: str, detail: str = "", colour: str = "", is_wide: bool = False
) -> str:
    detail_html = escape(detail).replace("\n", "<br>")
    swatch = f'<i style="background: {colour}"></i>' if colour else ""
    return (
        f'<div class="metric-card{" wide" if is_wide else ""}">'
        f"<small>{swatch}{escape(title)}</small>"
        f"<b>{escape(value)}</b><small>{detail_html}</small></div>"
    )


def _render_card_grid(cards: list[str]) -> str:
    return f'<div class="metric-cards">{"".join(cards)}</div>'
