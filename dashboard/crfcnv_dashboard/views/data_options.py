"""The sidebar's "More options": cross-validation and annotation."""

from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.genome.annotation import Gene, Track
from crfcnv_core.io.genes import read_genes, read_track
from crfcnv_core.io.source import Upload
from crfcnv_core.project.project import TrackFile
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_note, set_text
from crfcnv_dashboard.views.controls import (
    FIELD_OPTIONS,
    MAX_UPLOAD_BYTES,
    FilePicker,
    add_help_text,
    bind_parameter,
    bind_widget,
    create_icon_button,
)

AUTOMATIC = "auto"  # stands for None in a select
TRACK_ROLE_TITLES = {
    "tracks": "Report its overlap",
    "exclude": "Drop calls that it covers",
    "include": "Keep only calls that overlap it",
}


def build_data_options(store: Store, loader: Loader) -> list[Any]:
    """Return the components of the section, bound to `store` and `loader`."""
    schemes = {title: name for name, title in SCHEMES.items()}
    scheme_select = pmui.Select(label="Cross-validation", options=schemes, **FIELD_OPTIONS)
    bind_parameter(store, scheme_select, "scheme")
    return [
        add_help_text(scheme_select, "How labelled samples are held out."),
        add_help_text(_create_build_select(store), "For cytobands and genes. It is never guessed."),
        add_help_text(_create_gene_picker(store), "To draw genes, and to go to one by name."),
        _create_track_picker(store),
        create_note(f"An upload may hold {MAX_UPLOAD_BYTES / 1e6:g} MB."),
    ]


def _create_build_select(store: Store) -> pmui.Select:
    builds = {build: build for build in store.param.build.objects if build}
    options = {"As the file states": AUTOMATIC} | builds
    select = pmui.Select(label="Genome build", options=options, **FIELD_OPTIONS)

    def set_build(build: str) -> None:
        store.build = None if build == AUTOMATIC else build

    bind_widget(store, select, lambda: store.build or AUTOMATIC, set_build, ["build"])
    return select


def _create_gene_picker(store: Store) -> pn.Column:
    job = store.create_job()

    def load_genes(file: Upload) -> None:
        job.run(lambda: tuple(read_genes(file)), partial(set_genes, file))

    def set_genes(file: Upload | None, genes: tuple[Gene, ...]) -> None:
        project = replace(store.get_project(), gene_file=file, genes=genes)
        store.set_project(project.log_edit(f"Gene track: {file.name if file else 'removed'}"))

    def show_file() -> None:
        remove_button.visible = store.gene_file is not None
        set_text(file_name, store.gene_file.name if store.gene_file else "")

    file_name = create_note()
    remove_button = create_icon_button(
        "close", "Remove the gene track", partial(set_genes, None, ())
    )
    store.subscribe(show_file, "gene_file")
    picker = FilePicker(store, "Gene track (BED, GTF)", load_genes)
    return pn.Column(pn.Row(picker, remove_button), file_name, sizing_mode="stretch_width")


def _create_track_picker(store: Store) -> pn.Column:
    def load_track(file: Upload) -> None:
        track_file = TrackFile(file, role_select.value)
        store.create_job().run(partial(read_track, file), partial(add_track, track_file))

    def add_track(track_file: TrackFile, track: Track) -> None:
        tracks = (*store.tracks, track)
        project = replace(
            store.get_project(), track_files=(*store.track_files, track_file), tracks=tracks
        )
        store.set_project(project.log_edit(f"Track added: {describe_track(track_file)}"))

    def remove_tracks() -> None:
        project = replace(store.get_project(), track_files=(), tracks=())
        store.set_project(project.log_edit("Tracks removed"))

    def describe_track(track_file: TrackFile) -> str:
        return f"{track_file.file.name} ({TRACK_ROLE_TITLES[track_file.role].lower()})"

    def show_files() -> None:
        remove_button.visible = bool(store.track_files)
        set_text(file_names, ", ".join(map(describe_track, store.track_files)))

    roles = {title: role for role, title in TRACK_ROLE_TITLES.items()}
    role_select = pmui.Select(label="Use of the next track", options=roles, **FIELD_OPTIONS)
    file_names = create_note()
    remove_button = create_icon_button("close", "Remove the tracks", remove_tracks)
    store.subscribe(show_files, "track_files")
    picker = FilePicker(store, "Add a track (BED)", load_track)
    return pn.Column(
        role_select, pn.Row(picker, remove_button), file_names, sizing_mode="stretch_width"
    )
