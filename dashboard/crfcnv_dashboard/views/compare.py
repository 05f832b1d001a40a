"""The Compare tab: the scores of every method, a parameter sweep, and the paper's tables."""

import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any, NamedTuple

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.datasets import load_dataset
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.comparison import (
    MethodEvaluation,
    build_sweep_values,
    count_segments,
    count_true_segments,
    evaluate_method,
)
from crfcnv_core.evaluation.paper_tables import (
    PaperTable,
    compute_coriell_tables,
    compute_simulated_tables,
)
from crfcnv_core.methods import METHODS
from crfcnv_core.profile import Profile
from crfcnv_core.project.cache import ResultCache
from crfcnv_core.project.run import Run
from crfcnv_core.project.spike_ins import SpikeIns
from crfcnv_dashboard.figures.comparison import TRUTH_KEY, FScoreFigure, SegmentCountFigure
from crfcnv_dashboard.figures.tables import TABLE_STYLE, render_score_table
from crfcnv_dashboard.jobs import compute_or_describe_error
from crfcnv_dashboard.messages import describe_error
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    CARD_STYLES,
    WRAPPING_STYLES,
    create_button_group,
    create_card,
    create_heading,
    create_html_pane,
    create_note,
    create_plot_pane,
    set_text,
)
from crfcnv_dashboard.views.controls import link_widget, set_options


class CountingRule(NamedTuple):
    """A definition of a breakpoint.

    Attributes:
        description: One sentence for the user.
        join_chromosomes: Whether the genome is scored as one sequence.
        all_breakpoints: Whether a boundary between equal copy numbers counts.
    """

    description: str
    join_chromosomes: bool = False
    all_breakpoints: bool = False


COUNTING_RULES = {
    "Inside chromosomes": CountingRule(
        "Breakpoints are changes of copy number inside chromosomes."
    ),
    "All boundaries": CountingRule(
        "Every segment boundary is a breakpoint, even one that CBS puts between equal copy "
        "numbers.",
        all_breakpoints=True,
    ),
    "The paper's count": CountingRule(
        "Chromosomes are concatenated, and the end of the last one counts as a match.",
        join_chromosomes=True,
    ),
}
# Bounds the work of a sweep, and of repeated timing. Set by hand.
PROBE_BUDGET = 200_000
SPIKE_IN_VALIDITY = (
    "These are estimates from events planted in your samples' own noise, at the adaptive CRF's "
    "calibration, which favours it. The CRFs are cross-validated on them, and the other methods "
    "are untrained. Segments are those of your samples."
)
CAPTION_CSS = "h4 { margin: 16px 0 0; font-size: 14px } p { margin: 2px 0; font-size: 12px }"
PAPER_TABLE_CACHE = ResultCache(10**6)  # shared by all sessions


class CompareTab(pn.viewable.Viewer):
    """Scores every enabled method on all samples."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job()
        self._evaluations: list[MethodEvaluation] = []
        rule_names = list(COUNTING_RULES)
        self._rule_buttons = create_button_group(rule_names, value=rule_names[0])
        link_widget(store, "compare.rule", self._rule_buttons)
        self._status = create_note()
        self._score_heading = create_heading()
        self._score_table = _create_table_pane()
        self._f_score_figure = FScoreFigure(height=270)
        self._count_figure = SegmentCountFigure("segment-counts", draw_lines=False, height=250)
        self._f_score_card = create_card(
            create_plot_pane(self._f_score_figure.figure),
            title="F by match extent",
            styles=_build_flexible_card_styles(min_width=320),
        )
        self._sweep_card = _SettingSweepCard(store)
        self._paper_tables_card = _PaperTablesCard(store)
        self._rule_buttons.param.watch(self._evaluate_methods, "value")
        store.subscribe(self._evaluate_methods, "runs", "state_count", tab="Compare")
        store.subscribe(self._show_scores, "tolerance", tab="Compare")

    def __panel__(self) -> pn.Column:
        score_card = create_card(
            self._score_heading,
            self._score_table,
            self._rule_buttons,
            self._status,
            styles=_build_flexible_card_styles(min_width=500),
        )
        count_card = create_card(
            create_plot_pane(self._count_figure.figure),
            title="Segments in each sample",
        )
        top_row = pn.Row(
            score_card, self._f_score_card, sizing_mode="stretch_width", styles=WRAPPING_STYLES
        )
        cards = (top_row, count_card, self._sweep_card, self._paper_tables_card)
        return pn.Column(*cards, sizing_mode="stretch_width")

    def _evaluate_methods(self, *events: Any) -> None:
        dataset, runs = self._store.dataset, self._store.runs
        rule = COUNTING_RULES[self._rule_buttons.value]
        state_count = self._store.state_count
        spike_ins = self._store.get_project().spike_ins
        title = "Scores" if dataset.has_labels else "Scores: estimates from planted events"
        set_text(self._score_heading, title)
        profiles = tuple(dataset.get_test_profiles(self._store.scheme))

        def iter_evaluations() -> Iterator[MethodEvaluation | str]:
            for method, run in runs.items():
                result = compute_or_describe_error(
                    partial(
                        dataset.cache.get_or_compute,
                        _evaluate_run,
                        run,
                        spike_ins,
                        state_count,
                        rule,
                    )
                )
                is_error = isinstance(result, str)
                yield f"{METHODS[method].title} failed: {result}" if is_error else result

        def show_evaluations(results: list[MethodEvaluation | str], is_complete: bool) -> None:
            error_messages = [result for result in results if isinstance(result, str)]
            evaluations = [result for result in results if not isinstance(result, str)]
            self._evaluations = evaluations
            true_counts = dataset.cache.get_or_compute(
                count_true_segments, profiles, state_count, rule.join_chromosomes
            )
            counts = {evaluation.method: evaluation.segment_counts for evaluation in evaluations}
            sample_names = [profile.name for profile in profiles]
            self._count_figure.show_counts(sample_names, {TRUTH_KEY: true_counts} | counts)
            self._show_scores()
            status = self._describe_scores(rule) if is_complete else "Calling every sample …"
            set_text(self._status, " ".join([*error_messages, status]))

        self._job.stream(iter_evaluations(), show_evaluations)

    def _show_scores(self) -> None:
        evaluations, tolerance = self._evaluations, self._store.tolerance
        self._score_table.object = render_score_table(evaluations, tolerance)
        self._f_score_figure.show_scores(evaluations, tolerance)
        has_f_score = any(evaluation.score.is_f_defined for evaluation in evaluations)
        self._f_score_card.visible = has_f_score or not evaluations

    def _describe_scores(self, rule: CountingRule) -> str:
        runs = self._store.runs.values()
        if not self._store.dataset.has_labels:
            validity = SPIKE_IN_VALIDITY
        elif any(run.is_pretrained or run.labels or run.training_labels for run in runs):
            validity = "Your own labels or model are in use, which may inflate the CRF's scores."
        else:
            validity = "No method is scored on labels that trained it."
        if len(self._store.dataset.get_folds(self._store.scheme)) == 1:
            validity += " Only the test third is scored."
        return f"{rule.description} {validity} Run time is to call the largest sample."


class _SettingSweepCard(pn.viewable.Viewer):
    """Plots the segment count against the value of one setting."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job(background=True)
        self._figure = SegmentCountFigure("sweep", height=250)
        self._status = create_note()
        self._setting_select = pmui.Select(
            label="Setting",
            size="small",
            sizing_mode="stretch_width",
            max_width=380,
            margin=(10, 0),
        )
        self._update_options()
        link_widget(store, "compare.setting", self._setting_select)
        self._setting_select.param.watch(self._run_sweep, "value")
        store.subscribe(self._update_options, "runs", tab="Compare")
        store.subscribe(self._run_sweep, "runs", tab="Compare")

    def __panel__(self) -> pn.Column:
        plot = create_plot_pane(self._figure.figure)
        return create_card(self._setting_select, plot, self._status, title="What a setting does")

    def _update_options(self) -> None:
        runs = self._store.runs
        methods = sorted(runs, key=lambda method: method != self._store.crf)
        options = {
            f"{METHODS[method].title}: {sweep.title}": f"{method} {name}"
            for method in methods
            if not runs[method].is_pretrained
            for name, sweep in build_sweep_values(runs[method].caller).items()
        }
        set_options(self._setting_select, options)

    def _run_sweep(self, *events: Any) -> None:
        method, _, name = (self._setting_select.value or "").partition(" ")
        run = self._store.runs.get(method)
        if run is None:
            self._job.cancel()
            self._figure.show({})
            set_text(self._status, "No enabled method has a setting to vary.")
            return
        title, values = build_sweep_values(run.caller)[name]
        profiles = _select_sweep_profiles(run.dataset.profiles)

        def show_counts(counts: list[int], is_complete: bool) -> None:
            self._figure.show_sweep(title, values, getattr(run.caller, name), {method: counts})
            status = f"All segments, over {len(profiles)} of {len(run.dataset.profiles)} samples."
            true_counts = count_true_segments(profiles, self._store.state_count)
            if true_count := sum(true_counts.values()):
                status += f" The ground truth has {true_count:,} segments."
            if is_complete and len(set(counts)) == 1:
                status += " This setting does not change the count here."
            set_text(self._status, f"{status} The dashed line is the current value.")

        def show_error(message: str) -> None:
            set_text(self._status, f"{METHODS[method].title} failed: {message}")

        self._job.stream(_iter_segment_counts(run, name, values, profiles), show_counts, show_error)


class _PaperTablesCard(pn.viewable.Viewer):
    """Recomputes the tables of Yin & Li (2010) on request."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._job = store.create_job(background=True)
        self._tables = _create_table_pane()

    def __panel__(self) -> pn.Column:
        description = create_note(
            "The experiments of Yin & Li (2010), run again whatever data is open. Tables 2 and 3 "
            "need the 15 Coriell lines, which are downloaded once. Tables 4 and 5 take a while."
        )
        buttons = pn.Row(
            self._create_button("Tables 2 and 3: Coriell", _load_and_compute_coriell_tables),
            self._create_button("Tables 4 and 5: simulated", compute_simulated_tables),
            sizing_mode="stretch_width",
            styles=WRAPPING_STYLES,
        )
        return create_card(description, buttons, self._tables, title="The paper's tables")

    def _create_button(self, label: str, compute: Callable[[], list[PaperTable]]) -> pmui.Button:
        def show_tables(event: Any) -> None:
            self._tables.object = "<p>Fitting the grid and calling every sample …</p>"
            set_html = partial(setattr, self._tables, "object")
            self._job.run(partial(_render_paper_tables, compute), set_html)

        return pmui.Button(label=label, variant="outlined", size="small", on_click=show_tables)


def _create_table_pane() -> pn.pane.HTML:
    return create_html_pane(
        stylesheets=[TABLE_STYLE, CAPTION_CSS], margin=(4, 0), styles={"overflow-x": "auto"}
    )


def _build_flexible_card_styles(min_width: int) -> dict[str, str]:
    """Return styles for a card that wraps to the next line below `min_width` pixels."""
    return CARD_STYLES | {
        "flex": f"1 1 {min_width}px",
        "align-self": "stretch",
        "height": "auto",
        "min-width": "0",
    }


def _evaluate_run(
    run: Run, spike_ins: SpikeIns, state_count: int, rule: CountingRule
) -> MethodEvaluation:
    """Count the segments of the run's own samples, and score it on labels or planted events."""

    def evaluate_calls(evaluated_run: Run) -> MethodEvaluation:
        dataset = evaluated_run.dataset
        profiles = dataset.get_test_profiles(evaluated_run.scheme)
        return evaluate_method(
            run.caller.name,
            list(map(evaluated_run.get_test_calls, profiles)),
            run.dataset.cache.get_or_compute(_measure_call_seconds, run),
            state_count=state_count if dataset.has_labels else None,
            join_chromosomes=rule.join_chromosomes,
            all_breakpoints=rule.all_breakpoints,
        )

    evaluation = evaluate_calls(run)
    if run.dataset.has_labels:
        return evaluation
    estimate = evaluate_calls(spike_ins.create_run(run))
    return estimate._replace(segment_counts=evaluation.segment_counts)


def _measure_call_seconds(run: Run) -> float:
    """Time the largest sample. The minimum of repeats excludes kernel loading and contention."""
    profile = max(run.dataset.profiles, key=len)
    call = partial(run.get_sample_model(profile).call, run.get_calls(profile).profile)
    repeat_count = 3 if len(profile) < PROBE_BUDGET else 1
    return min(timeit.repeat(call, number=1, repeat=repeat_count))


def _select_sweep_profiles(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the leading profiles, up to the one that reaches PROBE_BUDGET."""
    selected = []
    probe_count = 0
    for profile in profiles:
        if probe_count >= PROBE_BUDGET:
            break
        selected.append(profile)
        probe_count += len(profile)
    return selected


def _iter_segment_counts(
    run: Run, setting_name: str, values: Sequence[float], profiles: Sequence[Profile]
) -> Iterator[int]:
    for value in values:
        varied_run = replace(run, caller=run.caller.with_settings(**{setting_name: value}))
        all_calls = map(varied_run.get_calls, profiles)
        yield sum(count_segments(calls, all_breakpoints=True) for calls in all_calls)


def _load_and_compute_coriell_tables() -> list[PaperTable]:
    return compute_coriell_tables(load_dataset("coriell"))


def _render_paper_tables(compute: Callable[[], list[PaperTable]]) -> str:
    try:
        tables = PAPER_TABLE_CACHE.get_or_compute(compute)
    except InputError as error:
        return f"<p>{escape(describe_error(error))}</p>"
    return "".join(table.format_html() for table in tables)
