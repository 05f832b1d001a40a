"""The report: a data set's calls, accuracy, quality and provenance in one HTML file."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from html import escape
from importlib.metadata import version
from itertools import chain, product
from typing import Any

from bokeh import models

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.cohort.matrices import build_cohort_matrices
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.comparison import evaluate_method
from crfcnv_core.evaluation.cross_validation import U_GRID
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.inference.parallel import THREAD_COUNT
from crfcnv_core.methods import METHODS
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.project.run import Run
from crfcnv_dashboard.figures.comparison import FScoreFigure
from crfcnv_dashboard.figures.tables import render_method_label, render_score_table, render_table
from crfcnv_dashboard.figures.track_data import TrackData
from crfcnv_dashboard.report import provenance
from crfcnv_dashboard.report.plots import GRID_HEIGHT, create_cohort_heatmap, create_grid_heatmap
from crfcnv_dashboard.report.summary import MAX_ROW_GENES, describe_case
from crfcnv_dashboard.report.viewer import InitialView, build_track_data, render_viewer


def render_report(
    runs: Mapping[str, Run],
    *,
    state_count: int | None = None,
    tolerance: int = DEFAULT_TOLERANCE,
    grid_method: str | None = None,
    annotator: Annotator | None = None,
    initial_view: InitialView | None = None,
) -> str:
    """Call every sample with every run, and return the report's HTML.

    Args:
        runs: Runs on one data set, by method name. A method that cannot call the data is named
            and omitted. The primary method is that of `initial_view`, or else the first.
        state_count: Number of states to which labels and calls are merged for scoring, if any.
        tolerance: Breakpoint matching tolerance, in probes.
        grid_method: The CRF whose grid search is shown, if it ran; otherwise the first CRF.
        annotator: Gives the build, genes and tracks; by default, each sample's own build and genes.
        initial_view: The sample, region and method on which the report opens.

    Raises:
        InputError: No method can call the data.
    """
    initial_view = initial_view or InitialView()
    methods = sorted(runs, key=lambda method: method != initial_view.method)
    calls_by_method, failures = _call_samples({method: runs[method] for method in methods})
    runs = {method: runs[method] for method in calls_by_method}
    primary_method = next(iter(runs))
    dataset, primary_calls = runs[primary_method].dataset, calls_by_method[primary_method]
    all_calls = list(chain.from_iterable(calls_by_method.values()))
    evaluations = [
        evaluate_method(method, calls, state_count=state_count)
        for method, calls in calls_by_method.items()
    ]

    scored_state_count = state_count if dataset.has_labels else None
    annotator = annotator or Annotator()
    samples = build_track_data(all_calls, annotator, scored_state_count)

    figures, cohort_context = {}, {}
    grid_run = _select_grid_run(runs, grid_method)
    if grid_run and grid_run.folds:
        figures["grid"] = _create_grid_figure(grid_run, tolerance)
    if analysis := _analyse_cohort(primary_calls, samples):
        figures["cohort"] = create_cohort_heatmap(
            analysis, build_cohort_matrices((), analysis.segments)
        ).figure
        cohort_context = {
            "region_count": len(analysis.regions),
            "region_table": _render_region_table(analysis),
            "max_q_value": analysis.max_q_value,
        }
    if any(evaluation.score.is_f_defined for evaluation in evaluations):
        curves = FScoreFigure(height=GRID_HEIGHT)
        curves.show_scores(evaluations, tolerance)
        figures["curves"] = curves.figure

    context = cohort_context | {
        "title": dataset.title or "Copy-number report",
        "version": version("crfcnv"),
        "probe_count": sum(map(len, dataset.profiles)),
        "method_titles": {method: METHODS[method].title for method in runs},
        "failures": failures,
        "date": f"{datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}",
        "has_labels": dataset.has_labels,
        "score_table": render_score_table(evaluations, tolerance),
        "tolerance": tolerance,
        "state_count": state_count,
        "grid_title": METHODS[grid_run.caller.name].title if grid_run else None,
        "quality_table": _render_quality_table(primary_calls),
        "inputs": provenance.list_input_checksums(dataset),
        "runs": [_describe_run(method, run) for method, run in runs.items()],
        "notes": provenance.collect_notes(all_calls),
    }
    return render_viewer(
        "report.html", samples, context, initial_view, figures, _describe_cases(samples, annotator)
    )


def _describe_cases(samples: Sequence[TrackData], annotator: Annotator) -> list[dict[str, Any]]:
    """Samples that share a list of genes share an annotator, which indexes the list once."""
    gene_lists = {id(sample.genes): sample.genes for sample in samples}
    annotators = {
        key: replace(annotator, genes=list(map(Gene._make, genes)))
        for key, genes in gene_lists.items()
    }
    return [describe_case(item.available_calls, annotators[id(item.genes)]) for item in samples]


def _analyse_cohort(calls: Sequence[Calls], samples: Sequence[TrackData]) -> CohortAnalysis | None:
    """Return None unless there are several samples, with some data and on one build."""
    builds = {sample.build or sample.profile.build for sample in samples} - {None}
    if len(samples) < 2 or len(builds) > 1 or not any(map(len, calls)):
        return None
    segments = CohortSegments.from_calls(calls, next(iter(builds), None))
    genes = max((sample.genes for sample in samples), key=len)
    return CohortAnalysis(segments, list(map(Gene._make, genes)))


def _render_region_table(analysis: CohortAnalysis) -> str:
    header = ["Recurrent region", "Cytoband", "Change", "Frequency", "q-value", "Genes"]
    rows = [
        [
            escape(str(item.region)),
            bands,
            f"{item.scale} {item.direction}",
            f"{item.frequency:.0%}",
            f"{item.q_value:.2g}",
            escape(", ".join(genes[:MAX_ROW_GENES] + ["…"] * (len(genes) > MAX_ROW_GENES))),
        ]
        for item, bands, genes in zip(
            analysis.regions, analysis.region_cytobands, analysis.region_genes, strict=True
        )
    ]
    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    return render_table([header[i] for i in used], [[row[i] for i in used] for row in rows])


def _create_executor() -> ThreadPoolExecutor:
    """Tasks that wait on the result cache would deadlock the shared pool, which fills it."""
    return ThreadPoolExecutor(THREAD_COUNT)


def _call_samples(runs: Mapping[str, Run]) -> tuple[dict[str, list[Calls]], list[str]]:
    """Return each method's calls, and a message for each method that cannot call the data."""
    calls_by_method, failures = {}, []
    with _create_executor() as executor:
        pending = {
            method: executor.map(run.get_calls, run.dataset.profiles)
            for method, run in runs.items()
        }
        for method, calls in pending.items():
            try:
                calls_by_method[method] = list(calls)
            except InputError as error:
                failures.append(f"{METHODS[method].title} is left out: {error}")
    if not calls_by_method:
        raise InputError(failures[0] if failures else "Switch on a method for the report.")
    return calls_by_method, failures


def _select_grid_run(runs: Mapping[str, Run], grid_method: str | None) -> Run | None:
    candidates = [
        run for run in runs.values() if isinstance(run.caller, LinearCRF) and not run.is_pretrained
    ]
    preferred = [run for run in candidates if run.caller.name == grid_method]
    return next(iter(preferred or candidates), None)


def _create_grid_figure(run: Run, tolerance: int) -> models.Plot:
    assert isinstance(run.caller, LinearCRF)
    with _create_executor() as executor:
        rows = executor.map(lambda row: list(run.iter_grid_row(*row)), product(run.folds, U_GRID))
        heatmap = create_grid_heatmap(chain.from_iterable(rows), tolerance)
    heatmap.highlight_cell(run.caller.u, run.caller.sigma2)
    return heatmap.figure


def _describe_run(method: str, run: Run) -> dict[str, str]:
    return {
        "label_html": render_method_label(method),
        "settings": provenance.format_settings(run),
        "training": provenance.describe_training(run),
    }


def _render_quality_table(calls: Sequence[Calls]) -> str:
    """Row i is sample i, which `report.js` relies on."""
    metrics_by_sample = [_format_quality_metrics(sample_calls) for sample_calls in calls]
    keys = list(dict.fromkeys(chain.from_iterable(metrics_by_sample)))
    rows = [
        [escape(sample_calls.profile.name), *(escape(metrics.get(key, "")) for key in keys)]
        for sample_calls, metrics in zip(calls, metrics_by_sample, strict=True)
    ]
    return render_table(["Sample", *(key.replace("_", " ").capitalize() for key in keys)], rows)


def _format_quality_metrics(calls: Calls) -> dict[str, str]:
    """The method's own estimates of `missing` and `noise`, if any, replace the generic ones."""
    profile, method_metrics = calls.profile, calls.get_quality_columns()
    metrics = {
        "probes": f"{len(profile):,}",
        "missing": profile.missing_count / max(len(profile) + profile.missing_count, 1),
        "noise": estimate_noise_sd(profile.log2),
        **{key: value for key, value in method_metrics.items() if not key.startswith("level_")},
        "calls": f"{calls.variant_mask.sum():,}",
    }
    metrics["missing"] = f"{metrics['missing']:.1%}"
    texts = {
        key: f"{value:,.3f}" if isinstance(value, float) else str(value)
        for key, value in metrics.items()
    }
    return {key: text for key, text in texts.items() if text not in {"", "nan"}}
