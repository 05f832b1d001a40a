"""The part of the export dialog that downloads a static figure of what is on screen."""

from collections.abc import Callable
from functools import partial
from itertools import product

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.cohort.inputs import CohortBuilder
from crfcnv_core.cohort.segment_files import SegmentOptions
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import U_GRID
from crfcnv_core.genome.regions import Region
from crfcnv_dashboard.report import plots
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import WRAPPING_STYLES
from crfcnv_dashboard.views.controls import create_button

type PlotFactory = Callable[[], plots.Plot]  # runs in a job, so it must not read the Store
type FileRenderer = Callable[[], tuple[str, bytes]]  # returns a file's name and content


def create_figure_controls(store: Store, download: Callable[[FileRenderer], object]) -> pn.Row:
    """Return a select of the figures and a button for each format, which calls `download`."""
    preparers: dict[str, Callable[[Store], PlotFactory]] = {
        "Region": partial(_prepare_sample, is_genome=False),
        "Genome": partial(_prepare_sample, is_genome=True),
        "Cohort": _prepare_cohort,
        "Comparison": _prepare_comparison,
        "Grid": _prepare_grid,
    }
    select = pmui.Select(
        label="Figure", options=list(preparers), size="small", width=170, margin=(8, 6, 4, 0)
    )

    def download_figure(suffix: str) -> None:
        create_plot, name = preparers[select.value](store), f"{select.value.lower()}.{suffix}"
        download(lambda: (name, create_plot().render(suffix)))

    buttons = (
        create_button(suffix.upper(), partial(download_figure, suffix))
        for suffix in plots.STATIC_SUFFIXES
    )
    return pn.Row(select, *buttons, styles=WRAPPING_STYLES, sizing_mode="stretch_width")


def _prepare_sample(store: Store, is_genome: bool) -> PlotFactory:
    primary_run, profile = store.runs[store.primary_method], store.profile
    runs = sorted(store.runs.values(), key=lambda run: run is not primary_run)
    runs = [run for run in runs if run is primary_run or run.caller.name not in store.call_errors]
    annotator = Annotator(genes=store.gene_track, build=store.build)
    region = None if is_genome else store.chromosome
    if region and (visible_range := tuple(store.get_visible_range())):
        region = str(Region(region, max(visible_range[0], 0), visible_range[1]))
    return lambda: plots.plot_calls(
        [run.get_calls(profile) for run in runs], region, None, annotator
    )


def _prepare_cohort(store: Store) -> PlotFactory:
    run = store.runs[store.primary_method]
    builder = CohortBuilder(SegmentOptions(build=store.build), Annotator(genes=store.gene_track))

    def create_plot() -> plots.Plot:
        builder.add_calls(map(run.get_calls, run.dataset.profiles))
        return plots.plot_cohort(builder.build_analysis())

    return create_plot


def _prepare_comparison(store: Store) -> PlotFactory:
    pairs, state_count = product(store.runs.values(), store.dataset.profiles), store.state_count
    return lambda: plots.plot_comparison([run.get_calls(item) for run, item in pairs], state_count)


def _prepare_grid(store: Store) -> PlotFactory:
    run, tolerance, measure = store.runs.get(store.crf), store.tolerance, store.measure

    def create_plot() -> plots.Plot:
        if run is None or not run.folds:
            raise InputError("The grid needs labelled samples, and a CRF that is trained on them.")
        rows = (run.iter_grid_row(fold, u) for fold, u in product(run.folds, U_GRID))
        return plots.plot_grid([result for row in rows for result in row], tolerance, measure)

    return create_plot
