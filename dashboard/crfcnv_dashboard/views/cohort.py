"""The Cohort tab: a heatmap of all samples, their recurrent regions, and a region's carriers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.cohort.inputs import CohortBuilder
from crfcnv_core.cohort.matrices import MEASURES, CohortMatrices, build_cohort_matrices
from crfcnv_core.cohort.segment_files import SegmentOptions
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import METHODS
from crfcnv_dashboard.figures.cohort import CLICK_TOLERANCE, CohortHeatmap
from crfcnv_dashboard.figures.cohort_tables import compute_axis_window
from crfcnv_dashboard.messages import format_message
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.cohort_tables import CarrierTable, RegionTable
from crfcnv_dashboard.views.components import (
    WRAPPING_STYLES,
    create_button_group,
    create_card,
    create_note,
    create_plot_pane,
    set_text,
)
from crfcnv_dashboard.views.controls import FilePicker, link_widget, set_options

UPLOAD_KEY = "segments"  # stands for the uploaded segments among the methods
STALE_STYLES = {"opacity": "0.2", "pointer-events": "none"}
TABLE_STYLES = {"flex": "1 1 380px", "height": "300px", "min-width": "0"}
MEASURE_DESCRIPTIONS = {
    "log2": "Each cell is the mean log₂ ratio.",
    "calls": "Each bar is a call.",
    "expected": "Each cell is the posterior mean, or the call for a method that has no posterior.",
}
HELP_TEXT = (
    "Click a row to open its call, or the frequencies to list carriers. Drag or scroll to zoom."
)


class _LoadedCohort(NamedTuple):
    analysis: CohortAnalysis
    calls: Sequence[Calls]  # empty for uploaded segments
    notes: Sequence[str]


class CohortTab(pn.viewable.Viewer):
    """Shows every sample's calls by one method, or uploaded segments, by genomic position."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._loading_job = store.create_job()
        self._heatmap_job = store.create_job()
        self._zoom_job = store.create_job()
        self._region_job = store.create_job()
        self._uploads: list[Upload] = []
        self._cohort: _LoadedCohort | None = None  # None until every sample is called
        self._searched_genes: list[Gene] = []
        self._peak_genes: list[Gene] = []
        self._is_drawn = False  # whether the heatmap shows `_cohort`

        self._status = create_note()
        self._heatmap = CohortHeatmap(zooms_on_scroll=True)
        self._heatmap.on_click(self._handle_click)
        self._heatmap.on_zoom(self._update_window)
        self._regions = RegionTable(self._select_region)
        self._carriers = CarrierTable(self._open_call)
        tables = [
            pn.Column(table, styles=TABLE_STYLES) for table in (self._regions, self._carriers)
        ]
        self._results = pn.Column(
            create_plot_pane(self._heatmap.figure),
            pn.Row(*tables, sizing_mode="stretch_width", styles=WRAPPING_STYLES | {"gap": "16px"}),
            sizing_mode="stretch_width",
            styles=STALE_STYLES,
        )
        self._create_controls()

    def __panel__(self) -> pn.Column:
        controls = pn.FlexBox(
            self._measure_buttons,
            self._cluster_buttons,
            self._method_select,
            self._region_input,
            FilePicker(self._store, "Segments", self._receive_uploads, multiple=True),
            align_items="center",
            gap="8px",
        )
        return create_card(controls, self._status, self._results)

    def _create_controls(self) -> None:
        store = self._store
        measures = {title: name for name, title in MEASURES.items()}
        self._measure_buttons = create_button_group(measures, value="calls")
        orders = {"File order": False, "Clustered": True}
        self._cluster_buttons = create_button_group(orders, value=False)
        self._method_select = pmui.Select(label="Calls by", size="small", width=200)
        self._region_input = pmui.TextInput(
            label="Region", placeholder="8, 8:120-130Mb or MYC", size="small", width=220
        )
        self._update_method_options()
        link_widget(store, "cohort.measure", self._measure_buttons)
        link_widget(store, "cohort.clustered", self._cluster_buttons)
        link_widget(store, "cohort.method", self._method_select)
        link_widget(store, "cohort.region", self._region_input)
        for widget in (self._measure_buttons, self._cluster_buttons):
            widget.param.watch(self._update_heatmap, "value")
        self._method_select.param.watch(self._load_cohort, "value")
        self._region_input.param.watch(self._search_region, "value")
        store.subscribe(self._reload_cohort, "runs", "gene_track", "build", tab="Cohort")

    # Loading

    def _update_method_options(self) -> None:
        store = self._store
        methods = sorted(store.runs, key=lambda method: method != store.preferred_method)
        options = {METHODS[method].title: method for method in methods}
        if self._uploads:
            options["Uploaded segments"] = UPLOAD_KEY
        set_options(self._method_select, options)

    def _reload_cohort(self) -> None:
        self._update_method_options()
        self._load_cohort()

    def _receive_uploads(self, uploads: list[Upload]) -> None:
        self._uploads = uploads
        self._update_method_options()
        self._method_select.value = UPLOAD_KEY
        self._load_cohort()

    def _load_cohort(self, *events: Any) -> None:
        for job in (self._heatmap_job, self._zoom_job, self._region_job):
            job.cancel()
        self._cohort, self._is_drawn = None, False
        if self._method_select.value == UPLOAD_KEY:
            self._mark_stale("Reading the segments …")
            self._combine_samples([], self._uploads)
        elif run := self._store.runs.get(self._method_select.value):
            calls = map(run.get_calls, run.dataset.profiles)
            self._loading_job.stream(calls, self._receive_calls, self._mark_stale)

    def _receive_calls(self, calls: list[Calls], is_complete: bool) -> None:
        if is_complete:
            self._combine_samples(calls, [])
        else:
            sample_count = len(self._store.dataset.profiles)
            self._mark_stale(f"Calling sample {len(calls) + 1} of {sample_count} …")

    def _combine_samples(self, calls: list[Calls], uploads: list[Upload]) -> None:
        store = self._store
        builder = CohortBuilder(
            SegmentOptions(build=store.build), Annotator(genes=store.gene_track)
        )

        def load_cohort() -> _LoadedCohort:
            builder.add_calls(calls)
            for upload in uploads:
                if not builder.add_segment_file(upload):
                    raise InputError(f"{upload.name} holds no segments; open probes with Upload.")
            return _LoadedCohort(builder.build_analysis(), calls, list(builder.notes))

        self._loading_job.run(load_cohort, self._receive_cohort, self._mark_stale)

    def _receive_cohort(self, cohort: _LoadedCohort) -> None:
        self._cohort = cohort
        self._update_heatmap()

    def _mark_stale(self, status: str) -> None:
        set_text(self._status, status)
        self._results.styles = STALE_STYLES

    # Drawing

    def _update_heatmap(self, *events: Any) -> None:
        if (cohort := self._cohort) is None:
            return
        measure, should_cluster = self._measure_buttons.value, self._cluster_buttons.value

        def show_matrices(matrices: CohortMatrices) -> None:
            self._heatmap.show(matrices, measure, should_cluster)
            self._results.styles = {"opacity": "1", "pointer-events": "auto"}
            sentences = [
                MEASURE_DESCRIPTIONS[measure],
                HELP_TEXT,
                *map(format_message, cohort.notes),
            ]
            set_text(self._status, " ".join(sentences))
            if not self._is_drawn:
                self._is_drawn = True
                self._start_recurrence_test(cohort.analysis)
                self._carriers.clear()
                self._heatmap.highlight_region(None)
                if self._region_input.value:
                    self._search_region()
            self._update_window()

        window = self._heatmap.window if self._is_drawn else None
        self._heatmap_job.run(
            self._prepare_matrices(cohort, window), show_matrices, self._mark_stale
        )

    def _prepare_matrices(
        self, cohort: _LoadedCohort, window: tuple[float, float] | None
    ) -> partial[CohortMatrices]:
        calls = () if self._measure_buttons.value == "calls" else cohort.calls
        return partial(build_cohort_matrices, calls, cohort.analysis.segments, window)

    def _update_window(self) -> None:
        """Mark the genes in view, and recompute an image at the resolution of the view."""
        if self._cohort is None or not self._is_drawn:
            return
        cohort, measure = self._cohort, self._measure_buttons.value
        pinned_genes = self._searched_genes + self._peak_genes

        def show_window(matrices: CohortMatrices | None) -> None:
            self._heatmap.mark_genes(pinned_genes, cohort.analysis.genes)
            if matrices is not None:
                self._heatmap.update_image(matrices, measure)

        build_matrices = self._prepare_matrices(cohort, self._heatmap.window)
        self._zoom_job.run(lambda: None if measure == "calls" else build_matrices(), show_window)

    def _start_recurrence_test(self, analysis: CohortAnalysis) -> None:
        def show_regions(peak_genes: list[Gene]) -> None:
            self._peak_genes = peak_genes
            self._regions.show_regions(analysis)
            self._heatmap.mark_regions(analysis.regions)
            self._update_window()

        self._peak_genes = []
        self._regions.clear("Testing for recurrence …")
        self._region_job.run(analysis.list_peak_genes, show_regions, self._regions.clear)

    # Navigation

    def _search_region(self, *events: Any) -> None:
        if self._cohort is None or not self._is_drawn:
            return
        analysis, text = self._cohort.analysis, self._region_input.value.strip()
        self._searched_genes = [
            gene for gene in analysis.genes if gene.name.upper() == text.upper()
        ]
        if not text:
            self._heatmap.zoom_to((0, analysis.segments.axis_bounds[-1]))
            return
        try:
            region, region_type = analysis.find_region(text)
        except InputError as error:
            self._store.show_notification(error.diagnostic)
            return
        self._heatmap.zoom_to(compute_axis_window(analysis.segments, region, region_type))
        self._heatmap.highlight_region(region if region_type == "point" else None)
        self._carriers.show_carriers(analysis, region)

    def _select_region(self, index: int) -> None:
        if self._cohort is not None:
            analysis = self._cohort.analysis
            recurrent = analysis.regions[index]
            self._heatmap.zoom_to(compute_axis_window(analysis.segments, recurrent.region))
            self._heatmap.highlight_region(recurrent.region)
            self._carriers.show_carriers(analysis, recurrent.peak, recurrent.direction)

    def _handle_click(self, axis_position: float, sample_index: int | None) -> None:
        if self._cohort is None or not self._is_drawn:
            return
        analysis, (start, end) = self._cohort.analysis, self._heatmap.window
        tolerance = round(CLICK_TOLERANCE * (end - start))
        point = analysis.segments.locate_axis_position(axis_position)
        region = Region(point.chromosome, max(point.start - tolerance, 0), point.end + tolerance)
        if sample_index is None or not self._cohort.calls:
            self._heatmap.highlight_region(region)
            self._carriers.show_carriers(analysis, region)
            return
        variants = analysis.segments.find_variants(region)
        calls = [
            Region(region.chromosome, int(row["start"]), int(row["end"]))
            for row in variants[variants["sample_index"] == sample_index]
        ]
        # The shortest call is drawn on top, and is the hardest to hit.
        call = min(calls, key=lambda item: item.end - item.start, default=None)
        self._open_sample(sample_index, region.chromosome, call)

    def _open_call(self, sample: str, call: Region) -> None:
        if self._cohort is not None and self._cohort.calls:
            sample_index = self._cohort.analysis.segments.sample_names.index(sample)
            self._open_sample(sample_index, call.chromosome, call)

    def _open_sample(self, sample_index: int, chromosome: str, call: Region | None) -> None:
        """Open the Explore tab, using the sample's own spelling of `chromosome`."""
        assert self._cohort is not None
        store, profile = self._store, self._cohort.calls[sample_index].profile
        spellings = {normalise_chromosome_name(name): name for name in profile.chromosomes}
        spelling = spellings.get(normalise_chromosome_name(chromosome))
        store.explore_location(profile.name, spelling)
        if call is not None and spelling is not None:
            store.preferred_method = self._method_select.value
            store.select_region(call._replace(chromosome=spelling))
