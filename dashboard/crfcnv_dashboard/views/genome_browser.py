"""The genome and chromosome figures of the current sample, with their navigation controls."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Track
from crfcnv_core.genome.regions import Region, parse_region
from crfcnv_core.io.labels import is_label_for_sample
from crfcnv_core.profile import Profile
from crfcnv_core.project.run import Run
from crfcnv_dashboard.figures.chromosome import ChromosomeFigure
from crfcnv_dashboard.figures.genome import GenomeFigure
from crfcnv_dashboard.figures.track_data import TrackData
from crfcnv_dashboard.jobs import compute_or_describe_error
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    CARD_STYLES,
    WRAPPING_STYLES,
    create_button_group,
    create_caption,
    create_card,
    create_plot_pane,
    set_text,
)
from crfcnv_dashboard.views.controls import (
    COMPACT_FIELD_SX,
    bind_parameter,
    bind_widget,
    create_icon_button,
)

HINT = "Click a chromosome or a call. Scroll to zoom."
EMPTY_SAMPLE_HINT = "Not analysed: this sample has no usable value."
GENOME_HEIGHT = 80  # pixels
# The card's minimum height, in pixels, at which the track titles do not overlap.
BASE_HEIGHT = 170  # of the toolbar, the genome figure and the position axis
BROWSER_STYLES = CARD_STYLES | {"padding": "6px 4px 0 8px"}
HEIGHT_PER_TRACK = 26  # half of it for the probes
MIN_TRACK_COUNT = 8
TOOLBAR_OPTIONS = {"size": "small", "margin": (4, 4), "align": "center", "sx": COMPACT_FIELD_SX}


class GenomeBrowser(pn.viewable.Viewer):
    """Calls the current sample with every enabled method, and draws it.

    It publishes the calls as `store.visible_calls`.
    """

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._job = store.create_job()
        self._gene_job = store.create_job()
        self._gene_source: tuple[Annotator, str | None] | None = None
        # The profile and the runs that `store.visible_calls` belongs to.
        self._called_profile: Profile | None = None
        self._called_runs: dict[str, Run] = {}
        self._applied_zoom_range: list[int] | None = None

        self._genome_figure = GenomeFigure(height=GENOME_HEIGHT)
        self._genome_figure.on_chromosome_click(
            lambda chromosome: store.explore_location(store.sample, chromosome)
        )
        self._chromosome_figure = ChromosomeFigure(height=None, sizing_mode="stretch_both")
        self._chromosome_figure.on_position_click(self._toggle_segment_selection)
        self._chromosome_figure.on_region_select(self._select_range)
        store.get_visible_range = self._get_visible_range

        self._sample_select = pmui.Select(label="Sample", width=170, **TOOLBAR_OPTIONS)
        self._region_input = pmui.TextInput(
            label="Region or gene", placeholder="8:120-130Mb", width=170, **TOOLBAR_OPTIONS
        )
        self._region_input.param.watch(self._open_typed_region, "value")
        self._drag_mode_buttons = create_button_group(
            {"Pan": False, "Select": True}, align="center"
        )
        self._hint = create_caption(margin=(0, 8))
        self._card = create_card(
            sizing_mode="stretch_both", styles=BROWSER_STYLES, css_classes=["browser"]
        )
        self._subscribe_to_store()

    def __panel__(self) -> pn.Column:
        toolbar = pn.Row(
            create_icon_button("chevron_left", "Previous sample", partial(self._step_sample, -1)),
            self._sample_select,
            create_icon_button("chevron_right", "Next sample", partial(self._step_sample, 1)),
            self._region_input,
            self._drag_mode_buttons,
            self._hint,
            sizing_mode="stretch_width",
            styles=WRAPPING_STYLES,
        )
        self._card.objects = [
            toolbar,
            create_plot_pane(self._genome_figure.figure),
            create_plot_pane(self._chromosome_figure.figure),
        ]
        return self._card

    def _subscribe_to_store(self) -> None:
        store = self._store
        bind_widget(
            store,
            self._sample_select,
            self._update_options_and_get_sample,
            store.explore_location,
            ["sample", "dataset"],
        )
        subscribe = partial(store.subscribe, tab="Explore")
        subscribe(self._call_sample, "runs", "sample")
        subscribe(
            self._update_figures,
            "visible_calls",
            "call_errors",
            "chromosome",
            "state_count",
            "build",
            "annotator",
            "build_genes",
            "curation",
            "preferred_method",
        )
        subscribe(self._load_build_genes, "annotator", "sample", "dataset")
        subscribe(self._apply_zoom, "zoom_range")
        subscribe(self._highlight_selection, "selection", "chromosome", "sample", "dataset")
        store.subscribe(lambda: store.param.update(is_select_mode=store.panel == "Labels"), "panel")
        store.subscribe(
            lambda: self._chromosome_figure.set_select_mode(store.is_select_mode), "is_select_mode"
        )
        bind_parameter(store, self._drag_mode_buttons, "is_select_mode")

    def _call_sample(self) -> None:
        """Recompute the stale calls, starting with the primary method.

        For a new sample the old calls are cleared immediately. For new settings they stay until
        the job's first update, so that a fast recomputation does not flicker.
        """
        store = self._store
        profile, runs = store.profile, store.runs
        is_new_sample = profile is not self._called_profile
        previous_runs = {} if is_new_sample else self._called_runs
        unchanged_runs = {
            method: run for method, run in runs.items() if previous_runs.get(method) == run
        }
        valid_calls = {
            method: store.visible_calls.get(method) if method in unchanged_runs else None
            for method in runs
        }
        if is_new_sample:
            store.param.update(visible_calls=valid_calls, call_errors={})
        self._called_profile, self._called_runs = profile, unchanged_runs
        pending_runs = {
            method: runs[method]
            for method in self._sort_primary_first(runs)
            if valid_calls[method] is None
        }

        def publish_calls(results: list[tuple[str, Calls | str]], is_complete: bool) -> None:
            new_calls = {method: result for method, result in results if isinstance(result, Calls)}
            self._called_profile, self._called_runs = profile, runs
            errors = {method: result for method, result in results if isinstance(result, str)}
            store.param.update(visible_calls=valid_calls | new_calls, call_errors=errors)

        self._job.stream(_iter_calls_or_errors(pending_runs, profile), publish_calls)

    def _load_build_genes(self) -> None:
        """Load them in a job, since their first use downloads them."""
        store = self._store
        source = store.annotator, store.build or store.profile.build
        if source == self._gene_source:
            return
        self._gene_source = annotator, build = source

        def publish_genes(result: tuple[Track, tuple[str, ...]]) -> None:
            track, notes = result
            store.build_genes = track.intervals
            for note in notes:
                store.show_notification(note)

        self._gene_job.run(partial(annotator.load_shared_genes, build), publish_genes)

    def _sort_primary_first(self, methods: Iterable[str]) -> list[str]:
        return sorted(methods, key=lambda method: method != self._store.primary_method)

    def _update_figures(self) -> None:
        store = self._store
        profile = store.profile
        has_probes = len(profile) > 0
        set_text(self._hint, HINT if has_probes else EMPTY_SAMPLE_HINT)
        self._genome_figure.figure.visible = has_probes
        self._chromosome_figure.figure.visible = has_probes
        if has_probes:
            self._genome_figure.show(profile, store.visible_calls.get(store.primary_method))
            self._chromosome_figure.show(self._build_track_data(), store.chromosome)
        track_count = max(len(self._chromosome_figure.track_data.tracks), MIN_TRACK_COUNT)
        min_height = BASE_HEIGHT + HEIGHT_PER_TRACK * track_count
        self._card.styles = BROWSER_STYLES | {"min-height": f"{min_height}px"}

    def _build_track_data(self) -> TrackData:
        store = self._store
        methods = self._sort_primary_first(store.visible_calls)
        labels = [
            (label.chromosome, label.start, label.end, label.copy_number)
            for label in store.curation.labels
            if is_label_for_sample(label, store.sample)
        ]
        return TrackData(
            store.profile,
            {method: store.visible_calls[method] for method in methods},
            state_count=store.state_count,
            build=store.build,
            genes=store.get_genes(),
            labels=labels,
            user_tracks=store.annotator.list_tracks(),
            failed_methods=tuple(store.call_errors),
        )

    def _get_visible_range(self) -> Iterable[int]:
        """Return the figure's range, unless the store has moved on while another tab was open."""
        store, figure = self._store, self._chromosome_figure
        if store.zoom_range is not self._applied_zoom_range or not len(store.profile):
            return store.zoom_range
        return figure.region if figure.is_zoomed else ()

    def _apply_zoom(self) -> None:
        self._applied_zoom_range = self._store.zoom_range
        if self._store.chromosome:
            self._chromosome_figure.zoom_to(*self._store.zoom_range)

    def _highlight_selection(self) -> None:
        chromosome, selection = self._store.chromosome, self._store.selection
        if chromosome:
            start, end = (selection.start, selection.end) if selection else (None, None)
            self._genome_figure.highlight_region(chromosome, start, end)
            self._chromosome_figure.highlight_region(start, end)

    def _update_options_and_get_sample(self) -> str:
        self._sample_select.options = list(self._store.dataset.profiles_by_name)
        return self._store.sample

    def _step_sample(self, offset: int) -> None:
        names = list(self._store.dataset.profiles_by_name)
        index = (names.index(self._store.sample) + offset) % len(names)
        self._store.explore_location(names[index])

    def _open_typed_region(self, event: Any) -> None:
        store = self._store
        if not event.new.strip():
            return
        try:
            region, region_type = parse_region(event.new, store.profile, store.get_genes())
        except InputError as error:
            store.show_notification(error.diagnostic)
            return
        self._region_input.value = ""
        if region_type == "point":
            store.select_region(region)
        else:
            zoom_range = (region.start, region.end) if region_type == "span" else ()
            store.explore_location(store.sample, region.chromosome, zoom_range)

    def _toggle_segment_selection(self, position: int) -> None:
        """Select the primary method's segment nearest to `position`, or deselect it."""
        store = self._store
        calls = store.visible_calls.get(store.primary_method)
        if not calls:
            return
        chromosome_mask = calls.chromosome_index == self._chromosome_figure.chromosome_index
        starts, ends = (coordinates[chromosome_mask] for coordinates in calls.spans)
        nearest_index = np.maximum(starts - position, position - ends).argmin()
        region = Region(store.chromosome, int(starts[nearest_index]), int(ends[nearest_index]))
        store.selection = None if region == store.selection else region

    def _select_range(self, start: int, end: int) -> None:
        self._store.selection = Region(self._store.chromosome, start, max(end, start + 1))


def _iter_calls_or_errors(
    runs: dict[str, Run], profile: Profile
) -> Iterator[tuple[str, Calls | str]]:
    """Yield each method's calls or error message, so that one failure does not stop the others."""
    for method, run in runs.items():
        yield method, compute_or_describe_error(partial(run.get_calls, profile))
