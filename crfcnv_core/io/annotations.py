"""The columns of a probe table other than its coordinates and values."""

import re

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.allele_columns import read_allele_columns
from crfcnv_core.io.arrow_columns import CategoricalColumn
from crfcnv_core.io.columns import normalise_header
from crfcnv_core.io.formats import InputFormat
from crfcnv_core.io.labels import parse_copy_numbers
from crfcnv_core.io.samples import ProbeColumns
from crfcnv_core.io.schema import Schema
from crfcnv_core.io.table import ColumnData, Table

NUMERIC_ANNOTATION_ROLES = ("weight", "depth", "gc", "mappability", "blacklist")
FALSE_VALUES = {"false", "f", "0", "no"}
OFF_TARGET_GENES = {"Antitarget", "Background"}  # CNVkit's names


def read_annotations(
    table: Table, schema: Schema, data: ColumnData, notes: list[str]
) -> ProbeColumns:
    """Return the (rows,) annotations by role, from the parsed `data`, and append to `notes`."""
    parsed = {role: data[index] for role, index in schema.roles.items()}
    annotations = {
        role: parsed[role]
        for role in NUMERIC_ANNOTATION_ROLES
        if role in parsed and not np.isnan(parsed[role]).all()
    }
    if "gene" in parsed:
        annotations["gene"] = parsed["gene"].map_categories(str, object)
        if not OFF_TARGET_GENES.isdisjoint(parsed["gene"].categories):
            off_target_mask = parsed["gene"].map_categories(OFF_TARGET_GENES.__contains__, bool)
            annotations["on_target"] = ~off_target_mask
    for role in parsed.keys() & {"use", "on_target"}:
        annotations[role] = parsed[role].map_categories(
            lambda cell: cell.lower() not in FALSE_VALUES, bool
        )
    if "copy_number" in parsed:
        column_index = schema.roles["copy_number"]
        if _has_fractional_copy_numbers(parsed["copy_number"]):
            notes.append(f"Took no labels from {table.describe_column(column_index)}: not whole.")
        else:
            with table.locate_cell_errors(column_index):
                annotations["copy_number"] = parse_copy_numbers(parsed["copy_number"])
    return annotations | read_allele_columns(table, schema.roles, data, schema.baf_columns)


def find_header_indices(table: Table, header_keys: str) -> list[int]:
    """Return the indices of the columns named by the space-separated normalised `header_keys`."""
    if not (keys := header_keys.split()):
        return []
    return [index for index, name in enumerate(table.header) if normalise_header(name) in keys]


def exclude_flagged_rows(
    table: Table, file_format: InputFormat, data: ColumnData, row_mask: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Return the (rows,) `row_mask` without controls and failed spots, and append to `notes`.

    A spot that saturates one channel is kept: its ratio is a bound, which understates the change.
    """
    masks = [data[index] != 0 for index in find_header_indices(table, file_format.flag_headers)]
    if channel_indices := find_header_indices(table, file_format.saturation_headers):
        masks.append(np.sum([data[index] != 0 for index in channel_indices], axis=0) > 1)
    if not masks:
        return row_mask
    flagged_mask = np.any(masks, axis=0) & row_mask
    usable_mask = row_mask & ~flagged_mask
    if not usable_mask.any():
        raise InputError("all probes are controls or are flagged.")
    if flagged_mask.any():
        notes.append(f"Control or flagged probes dropped: {flagged_mask.sum():,}.")
    return usable_mask


def _has_fractional_copy_numbers(column: CategoricalColumn) -> bool:
    """Detect another caller's estimates. A single fraction is treated as a typing error."""
    return sum(bool(re.fullmatch(r"\d+[.,]0*[1-9]\d*", cell)) for cell in column.categories) > 1
