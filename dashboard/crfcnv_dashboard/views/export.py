"""The export dialog: calls, report, model, labels, and the command that reproduces the calls."""

import io
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from html import escape

import panel as pn

from crfcnv_core.annotation.tables import TABLE_WRITERS
from crfcnv_core.calls import Calls
from crfcnv_core.io.labels import format_labels
from crfcnv_core.io.models import format_model
from crfcnv_core.io.write import OUTPUT_FORMATS, render_calls
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.permalinks import LABELS_FILE_NAME, MODEL_FILE_NAME, build_command
from crfcnv_dashboard.report.project import render_project_report
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.bridge import BrowserBridge
from crfcnv_dashboard.views.components import (
    WRAPPING_STYLES,
    create_button_group,
    create_heading,
    create_note,
)
from crfcnv_dashboard.views.controls import create_button, create_method_select
from crfcnv_dashboard.views.figure_export import create_figure_controls
from crfcnv_dashboard.views.saving import get_project_file_name

ALL_SAMPLES = "All samples"
CURRENT_SAMPLE = "This sample"
CODE_STYLE = (
    "display: block; padding: 10px 12px; border-radius: 6px; user-select: all; font-size: 12px; "
    "overflow-wrap: anywhere; background: var(--mui-palette-action-hover)"
)


class ExportPanel(pn.viewable.Viewer):
    """The content of the export dialog. It sends files to the browser through `bridge`."""

    def __init__(self, store: Store, loader: Loader, bridge: BrowserBridge) -> None:
        super().__init__()
        self._loader = loader
        self._store = store
        self._bridge = bridge
        self._command_job = store.create_job()
        self._scope_buttons = create_button_group(
            [ALL_SAMPLES, CURRENT_SAMPLE], align="center", width=220
        )
        self._command = create_note(styles={}, margin=(4, 0))
        self._labels_button = create_button("Labels", self._download_labels, icon="label")
        dependencies = ("runs", "preferred_method", "sample", "chromosome", "annotator")
        store.subscribe(self._update_command, *dependencies, is_export_open=True)

    def __panel__(self) -> pn.Column:
        format_buttons = [
            create_button(
                f".{suffix}", partial(self._download_calls, suffix), description=output_format.title
            )
            for suffix, output_format in OUTPUT_FORMATS.items()
        ]
        table_buttons = [
            create_button(name.replace("_", " ").capitalize(), partial(self._download_table, name))
            for name in TABLE_WRITERS
        ]
        report_button = create_button(
            "Report", self._download_report, icon="article", variant="contained", align="start"
        )
        return pn.Column(
            create_heading("Calls"),
            pn.Row(
                create_method_select(self._store),
                self._scope_buttons,
                styles=WRAPPING_STYLES,
                sizing_mode="stretch_width",
            ),
            pn.Row(*format_buttons, styles=WRAPPING_STYLES, sizing_mode="stretch_width"),
            pn.Row(*table_buttons, styles=WRAPPING_STYLES, sizing_mode="stretch_width"),
            create_heading("Report", margin=(16, 0, 0, 0)),
            create_note(
                "One interactive HTML file, with every sample and method, that opens offline."
            ),
            report_button,
            create_heading("Reproduce this sample's calls", margin=(16, 0, 0, 0)),
            self._command,
            pn.Row(create_button("Model", self._download_model, icon="tune"), self._labels_button),
            create_heading("Figure for a paper", margin=(16, 0, 0, 0)),
            create_figure_controls(self._store, self._start_download),
            styles={"width": "min(520px, 100vw - 112px)"},
        )

    def _update_command(self) -> None:
        store = self._store
        self._labels_button.disabled = not store.curation.labels
        self._command.object = "…"
        run = store.runs[store.primary_method]
        has_annotation = store.build or store.gene_file or store.track_files
        if store.dataset.cli_arguments and not run.reviews and not has_annotation:
            build = partial(build_command, run, store.profile, store.chromosome)
            self._command_job.run(build, self._show_command)
        else:  # only a project holds reviews, tracks, stored calls and each sample's own options
            self._command_job.cancel()
            file_name = get_project_file_name(store.dataset)
            self._show_command(shlex.join(["crfcnv", "call", f"./{file_name}", "-o", "calls.tsv"]))

    def _show_command(self, command: str) -> None:
        self._command.object = f'<code style="{CODE_STYLE}">{escape(command)}</code>'

    def _start_download(self, render_file: Callable[[], tuple[str, bytes]]) -> None:
        """Render a (name, content) pair in a new job, so that downloads never cancel each other."""
        self._store.create_job().run(render_file, lambda file: self._bridge.download_file(*file))

    def _iter_calls(self) -> Iterator[Calls]:
        """Read the store now, and call the chosen samples when a job iterates."""
        store = self._store
        is_single_sample = self._scope_buttons.value == CURRENT_SAMPLE
        profiles = [store.profile] if is_single_sample else store.dataset.profiles
        return map(store.runs[store.primary_method].get_calls, profiles)

    def _download_calls(self, suffix: str) -> None:
        annotate = self._store.annotator.annotate
        self._start_download(partial(render_calls, self._iter_calls(), suffix, annotate=annotate))

    def _download_table(self, name: str) -> None:
        samples = map(self._store.annotator.annotate, self._iter_calls())

        def render_table() -> tuple[str, bytes]:
            TABLE_WRITERS[name](samples, text_buffer := io.StringIO())
            return f"{name}.tsv", text_buffer.getvalue().encode(errors="replace")

        self._start_download(render_table)

    def _download_report(self) -> None:
        project = self._loader.workspace.get_open_project()
        self._start_download(lambda: ("report.html", render_project_report(project).encode()))

    def _download_model(self) -> None:
        store = self._store
        run = store.runs[store.primary_method]
        get_model = partial(run.get_model, store.profile, store.chromosome)
        self._start_download(lambda: (MODEL_FILE_NAME, format_model(get_model()).encode()))

    def _download_labels(self) -> None:
        content = format_labels(
            self._store.curation.labels, self._store.dataset.identities
        ).encode()
        self._bridge.download_file(LABELS_FILE_NAME, content)
