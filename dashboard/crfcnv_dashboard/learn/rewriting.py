"""The lesson on CRFs: an HMM is a CRF with few features and fixed weights."""

from functools import partial
from typing import override

import numpy as np

from crfcnv_core.teaching import rewriting
from crfcnv_core.teaching.rewriting import EXAMPLE_PROFILE, WINDOW_RADIUS, Comparison, Prediction
from crfcnv_core.teaching.simulation import get_true_states
from crfcnv_dashboard.figures.elements import add_highlight_box
from crfcnv_dashboard.figures.tables import render_table
from crfcnv_dashboard.learn.graphs import render_crf_graph, render_hmm_graph
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_flexible_card,
    create_row,
    create_slider,
    create_text_pane,
    create_toggle,
)
from crfcnv_dashboard.learn.markup import (
    MARK_COLOUR,
    STATE_KEY,
    Metric,
    format_number,
    render_key,
    render_metric_cards,
    render_state_row,
)
from crfcnv_dashboard.learn.pages import expand_markup
from crfcnv_dashboard.learn.plots import SequenceFigure, mark_mistakes
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_card

GRAPH_PAGE, FEATURE_PAGES, TRAINING_PAGE = 1, (2, 3), 4
LOG2_LIMITS = (-2.1, 1.6)
INITIAL_PROBE_NUMBER = 64
# The button of each stage, by its value in links, in the order of `Comparison.predictions`.
STAGE_TITLES = {
    "copy": "Copy the HMM",
    "train": "Train",
    "median": "+ Window median",
    "step": "+ Step size",
    "isolated": "+ Isolated values",
    "omit": "Omit κ",
}
# In the order of `ScoreTerms.values`.
FEATURE_TITLES = ("1", "$x_i$", "$x_i$²", "$m_i$", "$m_i$²", "step", "isolated", "isolated²")


class RewritingLesson(Lesson):
    """Compares the HMM with the CRF at each stage: graphs, features, posteriors and mistakes."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._stage_toggle = self.register_control(
            "stage", create_toggle({title: name for name, title in STAGE_TITLES.items()})
        )
        # The slider omits the ends of the chromosome, where the window is incomplete.
        limits = 1 + WINDOW_RADIUS, len(EXAMPLE_PROFILE) - WINDOW_RADIUS
        self._probe_slider = self.register_control(
            "probe", create_slider("Probe i", *limits, INITIAL_PROBE_NUMBER)
        )
        self._sequence = SequenceFigure("rewriting")
        self._sequence.select_on_click(self._probe_slider)
        self._window_box = add_highlight_box(self._sequence.figure, 0.18)
        self._graph_pane = create_text_pane()
        self._median_pane = create_text_pane()
        self._feature_pane = create_text_pane(height=106)
        self._metrics_pane = create_text_pane(height=84, margin=5)
        hmm_graph = f"<h3>HMM: each state <var>y</var> produces one value</h3>{render_hmm_graph()}"
        graphs = create_row(create_card(create_text_pane(hmm_graph)), create_card(self._graph_pane))
        features = create_card(
            create_row(self._median_pane, self._probe_slider), self._feature_pane
        )
        key_pane = create_text_pane(render_key(STATE_KEY | {"wrong call": MARK_COLOUR}))
        self.build_layout(
            [self._stage_toggle],
            self.restrict_to_pages(graphs, GRAPH_PAGE),
            self.restrict_to_pages(create_row(features), *FEATURE_PAGES),
            self.restrict_to_pages(self._metrics_pane, TRAINING_PAGE),
            create_flexible_card(key_pane, *self._sequence.panes),
        )

    @override
    def update(self) -> None:
        self.job.run(partial(EXPERIMENT_CACHE.get_or_compute, rewriting.compare), self._show_result)

    def _show_result(self, comparison: Comparison) -> None:
        stage_index = list(STAGE_TITLES).index(self._stage_toggle.value)
        crf = comparison.predictions[stage_index]
        true_states = get_true_states(EXAMPLE_PROFILE)
        tracks = {
            "Truth": true_states,
            "HMM's posterior": comparison.hmm.example_posterior,
            "CRF's posterior": crf.example_posterior,
            "CRF's mistakes": mark_mistakes(crf.example_path, true_states),
        }
        self._sequence.show(EXAMPLE_PROFILE.log2, true_states, tracks, LOG2_LIMITS)
        groups = rewriting.FEATURE_GROUPS[: crf.group_count]
        graph = render_crf_graph(
            WINDOW_RADIUS if "window median" in groups else 0, "step size" in groups
        )
        self._graph_pane.object = f"<h3>CRF: each line is data that a state may use</h3>{graph}"
        self._show_features(crf)
        metrics = [
            Metric(
                title,
                f"{comparison.count_wrong_probes(prediction):,}",
                "wrong",
                f"of {len(comparison.test_profile):,} probes",
            )
            for title, prediction in zip(STAGE_TITLES.values(), comparison.predictions, strict=True)
        ]
        self._metrics_pane.object = render_metric_cards(metrics, stage_index)

    def _show_features(self, crf: Prediction) -> None:
        number = self._probe_slider.value
        self._window_box.update(
            left=number - WINDOW_RADIUS - 0.5,
            right=number + WINDOW_RADIUS + 0.5,
            visible=self.page_toggle.value in FEATURE_PAGES,
        )
        window = EXAMPLE_PROFILE.log2[number - 1 - WINDOW_RADIUS : number + WINDOW_RADIUS]
        self._median_pane.object = expand_markup(
            f"<h3>Scores at probe {number}, after a neutral probe</h3>"
            f"$m_i$ = median({', '.join(map(format_number, window))}) = "
            f"<b>{format_number(np.median(window))}</b>"
        )
        terms = rewriting.compute_score_terms(crf, number - 1)
        titles = map(expand_markup, FEATURE_TITLES[: len(terms.values)])
        rows = [["its value <var>f</var>", *map(format_number, terms.values), ""]]
        for state in reversed(range(rewriting.STATE_COUNT)):
            label, *cells = render_state_row(state, [*terms.weights[state], terms.scores[state]])
            rows.append([f"{label}: <var>w</var>", *cells])
        header = ["Feature", *titles, "score = Σ <var>w f</var>"]
        best_row = rewriting.STATE_COUNT - int(terms.scores.argmax())
        self._feature_pane.object = render_table(header, rows, best_row)
