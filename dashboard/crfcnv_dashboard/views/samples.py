"""The Samples panel: each sample's files, notes and failures, and how it is read."""

import re
from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.diagnostics import format_count
from crfcnv_core.io.gc_tracks import TRACK_BUILDS, parse_track_build
from crfcnv_core.io.scales import SCALES
from crfcnv_core.io.source import Upload
from crfcnv_core.project.sample_list import FILE_OPTIONS, Sample, get_changed_options
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.messages import OPTION_TITLES, describe_option, format_message
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    WRAPPING_STYLES,
    create_button_group,
    create_html_pane,
    create_note,
    set_text,
)
from crfcnv_dashboard.views.controls import (
    FIELD_OPTIONS,
    FilePicker,
    create_button,
    create_icon_button,
)
from crfcnv_dashboard.views.data_options import AUTOMATIC
from crfcnv_dashboard.views.table import (
    Column,
    TablePanel,
    create_number_column,
    create_text_column,
)
from crfcnv_dashboard.workspace import UPLOAD_KEY

# A comma starts a new item only before `role=`, so `value=A,B` is one item.
COLUMN_ROLE_SEPARATOR = re.compile(r",(?=\s*\w+\s*=)")
SCOPES = {"This sample": False, "All samples": True}
# The ground truth is attached under Model grid, together with its own option.
ATTACHMENT_OPTIONS = tuple(option for option in FILE_OPTIONS if option != "labels")
TABLE_STYLES = {"flex": "3 1 300px", "min-width": "0", "min-height": "150px", "height": "100%"}
OPTIONS_STYLES = {
    "flex": "2 1 270px",
    "min-width": "0",
    "max-height": "100%",
    "overflow": "hidden auto",
}


class SamplesPanel(pn.viewable.Viewer):
    """A table of the samples beside the options of the chosen one.

    A row that has probes is chosen by being the current sample.
    """

    def __init__(self, store: Store, loader: Loader) -> None:
        super().__init__()
        self._store = store
        self._loader = loader
        self._rows: list[tuple[str, Sample]] = []  # each with its project's key
        self._failed_file: Upload | None = None  # of the chosen row, if that has no probes
        self._chosen_index = 0
        self._is_updating = False

        self._scope_buttons = create_button_group(SCOPES, align="center", margin=(4, 6, 4, 0))
        self._table = TablePanel(self._choose_row, "row")
        self._summary = create_html_pane()
        self._notes = create_html_pane()
        self._file_names = {option: create_note(align="center") for option in ATTACHMENT_OPTIONS}
        self._detach_buttons = {
            option: create_icon_button(
                "close", f"Remove {OPTION_TITLES[option]}", partial(self._set_option, option, None)
            )
            for option in ATTACHMENT_OPTIONS
        }
        scales = {"Recognised": AUTOMATIC} | {title: name for name, title in SCALES.items()}
        self._scale_select = pmui.Select(label="Values", options=scales, **FIELD_OPTIONS)
        builds = {"None": AUTOMATIC} | {build: build for build in TRACK_BUILDS}
        self._gc_select = pmui.Select(label="Published GC track", options=builds, **FIELD_OPTIONS)
        self._columns_input = pmui.TextInput(
            label="Columns", placeholder="value=ratio, start=pos", **FIELD_OPTIONS
        )
        self._swap_switch = pmui.Switch(label="Dye swap", **FIELD_OPTIONS | {"margin": (4, 0)})
        self._controls = self._create_controls()

        subscribe = partial(store.subscribe, tab="Explore", panel="Samples")
        subscribe(self._clear_failed_file, "sample")
        subscribe(self._show_rows, "dataset", "project_titles")
        subscribe(self._show_chosen_row, "sample")

    def __panel__(self) -> pn.Row:
        options = pn.Column(
            pn.Row(self._scope_buttons, create_button("Remove", self._remove_samples)),
            self._summary,
            self._controls,
            self._notes,
            styles=OPTIONS_STYLES,
            sizing_mode="stretch_width",
        )
        return pn.Row(
            pn.Column(self._table, styles=TABLE_STYLES, sizing_mode="stretch_both"),
            options,
            sizing_mode="stretch_both",
            styles=WRAPPING_STYLES | {"gap": "0 16px", "min-height": "0"},
        )

    def _create_controls(self) -> pn.Column:
        set_option = self._set_option
        self._scale_select.param.watch(
            lambda event: set_option("scale", None if event.new == AUTOMATIC else event.new),
            "value",
        )
        self._gc_select.param.watch(
            lambda event: set_option("gc", None if event.new == AUTOMATIC else event.new), "value"
        )
        self._columns_input.param.watch(
            lambda event: set_option("columns", _parse_column_roles(event.new)), "value"
        )
        self._swap_switch.param.watch(lambda event: set_option("swap", event.new), "value")
        file_rows = [
            pn.Row(
                FilePicker(
                    self._store,
                    OPTION_TITLES[option],
                    partial(set_option, option),
                    margin=(2, 8, 2, 0),
                ),
                self._file_names[option],
                self._detach_buttons[option],
                sizing_mode="stretch_width",
            )
            for option in ATTACHMENT_OPTIONS
        ]
        fields = (self._swap_switch, self._gc_select, self._scale_select, self._columns_input)
        return pn.Column(*file_rows, *fields, sizing_mode="stretch_width")

    def _clear_failed_file(self) -> None:
        self._failed_file = None

    def _choose_row(self, row_index: int) -> None:
        _, sample = self._rows[row_index]
        self._failed_file = sample.file if sample.profile is None else None
        if sample.profile is not None:
            self._store.set_location(sample.name)
        self._show_chosen_row()

    def _show_rows(self) -> None:
        store = self._store
        self._rows = [(UPLOAD_KEY, sample) for sample in store.failed_uploads]
        self._rows += [(store.project_key, sample) for sample in store.dataset.list_samples()]
        samples = [sample for _, sample in self._rows]
        summary = format_count(len(store.dataset.profiles), "sample")
        if error_count := sum(bool(sample.error) for sample in samples):
            summary += f", {format_count(error_count, 'failure')}"
        self._table.show_columns(_build_sample_columns(samples), summary)
        self._show_chosen_row()

    def _show_chosen_row(self) -> None:
        samples = [sample for _, sample in self._rows]
        failed_indices = [
            index
            for index, row in enumerate(samples)
            if row.profile is None and row.file is self._failed_file
        ]
        current_indices = [
            index
            for index, row in enumerate(samples)
            if row.identity and row.name == self._store.sample
        ]
        self._chosen_index = self._table.table.selected_row = (failed_indices or current_indices)[0]
        sample = samples[self._chosen_index]
        error = f'<p class="failure">{escape(format_message(sample.error))}</p>'
        self._summary.object = f"<b>{escape(sample.name)}</b>{error if sample.error else ''}"
        notes = () if sample.profile is None else sample.profile.notes
        self._notes.object = "".join(f"<p>{escape(format_message(note))}</p>" for note in notes)
        self._controls.visible = sample.file is not None
        self._show_options(sample)

    def _show_options(self, sample: Sample) -> None:
        options = sample.options
        for option in ATTACHMENT_OPTIONS:
            source = getattr(options, option)
            set_text(self._file_names[option], getattr(source, "name", source) or "None")
            self._detach_buttons[option].visible = source is not None
        self._is_updating = True
        self._scale_select.value = options.scale or AUTOMATIC
        self._columns_input.value = _format_column_roles(options.columns)
        self._gc_select.value = parse_track_build(options.gc) or AUTOMATIC
        self._swap_switch.value = options.swap
        self._is_updating = False

    def _get_scope(self) -> tuple[str, list[str]]:
        """Return the key of the chosen row's project, and the samples that a change applies to."""
        key, chosen = self._rows[self._chosen_index]
        if not self._scope_buttons.value:
            return key, [chosen.name]
        return key, [sample.name for row_key, sample in self._rows if row_key == key]

    def _set_option(self, option: str, value: Any) -> None:
        if not self._is_updating:
            self._loader.update_read_option(*self._get_scope(), option, value)

    def _remove_samples(self) -> None:
        self._loader.remove_samples(*self._get_scope())


def _build_sample_columns(samples: list[Sample]) -> list[Column]:
    probe_counts = [float("nan") if row.profile is None else len(row.profile) for row in samples]
    return [
        create_text_column("Sample", [sample.name for sample in samples]),
        create_text_column("File", [sample.file.name if sample.file else "" for sample in samples]),
        create_number_column("Probes", probe_counts),
        create_text_column("Status", map(_describe_status, samples)),
    ]


def _describe_status(sample: Sample) -> str:
    if sample.profile is None:
        return "Failed"
    options = get_changed_options(sample.options)
    phrases = [describe_option(name, options[name]) for name in options if name in OPTION_TITLES]
    if sample.error:
        phrases.insert(0, "The last change failed")
    return "; ".join(phrases) or ("Read" if len(sample.profile) else "No usable value")


def _format_column_roles(columns: Mapping[str, str | int]) -> str:
    return ", ".join(f"{role}={name}" for role, name in columns.items())


def _parse_column_roles(text: str) -> dict[str, str]:
    items = [item for item in COLUMN_ROLE_SEPARATOR.split(text) if item.strip()]
    pairs = (item.partition("=") for item in items)
    return {role.strip(): name.strip() for role, _, name in pairs}
