"""The Calls and Disagreements panels: tables of regions of the current sample."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import format_count
from crfcnv_core.evaluation.disagreements import find_disagreements
from crfcnv_core.genome.regions import Region
from crfcnv_core.methods import METHODS
from crfcnv_core.project.reviews import find_best_overlap
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.controls import create_method_select
from crfcnv_dashboard.views.table import (
    Column,
    TablePanel,
    create_number_column,
    create_text_column,
)

# The title and the decimal count of each output column that the Calls panel shows.
CALL_COLUMNS = {
    "probes": ("Probes", 0),
    "copy_number": ("Copies", 0),
    "log2": ("log₂", 2),
    "confidence": ("Confidence", 2),
}
MAX_LISTED_GENES = 2  # in a cell; its tooltip and the filter have all of them


class _RegionRows(NamedTuple):
    regions: list[Region]  # of each row
    columns: list[Column]
    summary: str


class _RegionTablePanel(TablePanel):
    """A table whose highlighted row follows `store.selection`, and sets it when clicked.

    `create_task` reads the store during a refresh, and returns the function that a job runs.
    """

    def __init__(
        self,
        store: Store,
        panel_name: str,
        create_task: Callable[[], Callable[[], _RegionRows]],
        *,
        row_name: str,
        tools: Sequence[Any] = (),
        has_filters: bool = False,
    ) -> None:
        super().__init__(self._select_row, row_name, tools, has_filters)
        self._store = store
        self._regions: list[Region] = []
        job = store.create_job()

        def update_rows() -> None:
            job.run(create_task(), self._show_rows)

        subscribe = partial(store.subscribe, tab="Explore", panel=panel_name)
        subscribe(update_rows, "visible_calls", "call_errors", "preferred_method", "annotator")
        subscribe(self._highlight_selection, "selection")

    def _select_row(self, row_index: int) -> None:
        self._store.select_region(self._regions[row_index])

    def _show_rows(self, rows: _RegionRows) -> None:
        self._regions = rows.regions
        self.show_columns(rows.columns, rows.summary)
        self._highlight_selection()

    def _highlight_selection(self) -> None:
        index = find_best_overlap(self._regions, self._store.selection)
        self.table.selected_row = -1 if index is None else index


def create_calls_panel(store: Store) -> TablePanel:
    """Return the table of the primary method's variants."""

    def create_task() -> Callable[[], _RegionRows]:
        if message := store.call_errors.get(store.primary_method):
            return partial(_RegionRows, [], [], f"Failed: {message}")
        calls = store.visible_calls.get(store.primary_method)
        return partial(_build_call_rows, calls, store.annotator)

    tools = [create_method_select(store)]
    return _RegionTablePanel(
        store, "Calls", create_task, row_name="call", tools=tools, has_filters=True
    )


def create_disagreements_panel(store: Store) -> TablePanel:
    """Return the table of regions where the methods call different copy numbers."""

    def create_task() -> Callable[[], _RegionRows]:
        return partial(_build_disagreement_rows, store.visible_calls)

    return _RegionTablePanel(store, "Disagreements", create_task, row_name="region")


def _build_call_rows(calls: Calls | None, annotator: Annotator) -> _RegionRows:
    if not calls:
        return _RegionRows([], [], "Calling…" if calls is None else "Not analysed")
    segments = annotator.annotate(calls)
    variants = segments.select_segments(segments.align_values(calls.listed_mask)).columns
    starts = (variants["start"] - 1).tolist()  # output columns are 1-based
    ends = variants["end"].tolist()
    regions = list(map(Region, variants["chromosome"], starts, ends, strict=True))
    columns = _create_region_columns(regions)
    for name, (title, decimals) in CALL_COLUMNS.items():
        if name in variants:
            columns.append(create_number_column(title, variants[name], decimals))
    if "review" in variants:
        columns += [
            create_text_column(name.capitalize(), variants[name]) for name in ("review", "comment")
        ]
    columns += _create_annotation_columns(variants)
    variant_count = int(segments.variant_mask.sum())
    summary = format_count(variant_count, "variant") if variant_count else "No variants"
    if rejected_count := len(regions) - variant_count:
        summary += f", {rejected_count:,} rejected"
    if filtered_count := len(calls) - len(segments):
        summary += f", {filtered_count:,} filtered out by tracks"
    return _RegionRows(regions, columns, summary)


def _create_annotation_columns(variants: Mapping[str, np.ndarray]) -> list[Column]:
    columns = []
    for name, values in variants.items():
        prefix, _, track_name = name.partition("_")
        if name == "genes" or prefix == "names":
            names = [cell.split(",") for cell in values]
            column = create_text_column(track_name or "Genes", map(", ".join, names))
            column["texts"] = list(map(_summarise_genes, names))
            columns.append(column)
        elif prefix == "overlap":
            columns.append(create_number_column(f"In {track_name} (%)", 100 * values))
        elif name == "cytoband":
            columns.append(create_text_column("Band", values))
    if "iscn" in variants:  # the widest column, so it is the last
        columns.append(create_text_column("ISCN-style, for research", variants["iscn"]))
    return columns


def _summarise_genes(names: Sequence[str]) -> str:
    listed_names = ", ".join(names[:MAX_LISTED_GENES])
    unlisted_count = len(names) - MAX_LISTED_GENES
    return f"{listed_names} +{unlisted_count:,}" if unlisted_count > 0 else listed_names


def _build_disagreement_rows(visible_calls: Mapping[str, Calls | None]) -> _RegionRows:
    ready_calls = {method: calls for method, calls in visible_calls.items() if calls is not None}
    if len(ready_calls) < 2:
        return _RegionRows([], [], "A comparison needs the calls of two methods")
    disagreements = find_disagreements(ready_calls)
    if not disagreements:
        return _RegionRows([], [], "The methods agree")
    regions = [Region(row.chromosome, row.start, row.end) for row in disagreements]
    columns = _create_region_columns(regions)
    columns.append(create_number_column("Probes", [row.probe_count for row in disagreements]))
    for method in ready_calls:
        copy_numbers = [row.copy_numbers[method] for row in disagreements]
        columns.append(create_number_column(METHODS[method].title, copy_numbers))
    return _RegionRows(regions, columns, "Where the methods differ, ranked by probes × difference")


def _create_region_columns(regions: Sequence[Region]) -> list[Column]:
    sizes_kb = [(region.end - region.start) / 1e3 for region in regions]
    size_column = create_number_column("Size", sizes_kb, 3)
    size_column["texts"] = [region.formatted_size for region in regions]
    return [create_text_column("Region", regions), size_column]
