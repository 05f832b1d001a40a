"""The value columns of a probe table: which are samples, on what scale, and which cells count."""

import numpy as np

from crfcnv_core.diagnostics import Diagnostic, Option
from crfcnv_core.io.formats import InputFormat
from crfcnv_core.io.profiles import find_attribute_columns
from crfcnv_core.io.sample_columns import select_sample_columns
from crfcnv_core.io.samples import (
    ProbeColumns,
)
from crfcnv_core.io.scales import (
    DEPTH_SCALES,
    LOGGED_DEPTH,
    SCALE_TITLES,
    convert_logged_depth,
    resolve_scale,
    select_impossible_values,
)
from crfcnv_core.io.schema import Schema
from crfcnv_core.io.table import Table

type ValueColumns = dict[int, np.ndarray]  # (rows,) values by column index


def resolve_values(
    table: Table,
    file_format: InputFormat,
    schema: Schema,
    columns: ProbeColumns,
    values: ValueColumns,
    stated_scale: str | None,
    default_scale: str | None,
) -> tuple[ValueColumns, str, str]:
    """Select the columns that are samples, and determine their scale.

    Args:
        table: The table, for its column names.
        file_format: Its format.
        schema: The roles of its columns.
        columns: (rows,) coordinates.
        values: (rows,) values of each of the schema's value columns.
        stated_scale: The scale that the user gives.
        default_scale: The scale to use, in place of inference, if the file declares none.

    Returns:
        The samples' values, a key of SCALE_TITLES, and a note for the user on both.
    """
    widths = columns["end"] - columns["start"]
    if schema.has_unknown_columns:
        sample_indices = select_sample_columns(table, values, widths, bool(stated_scale))
        values = {index: values[index] for index in sample_indices}
    declared_scale = stated_scale or schema.scale
    if declared_scale == "auto" and default_scale:
        declared_scale = stated_scale = default_scale
    scale = resolve_scale(
        declared_scale, list(values.values()), widths, file_format, bool(stated_scale)
    )
    title, description = SCALE_TITLES[scale], _describe_columns(table, schema, list(values))
    if scale == declared_scale or stated_scale:
        return values, scale, f"Took {title} from {description}."
    note = Diagnostic(f"Assumed {title} in {description}; ", Option("scale"), " overrides that.")
    return values, scale, note


def clean_values(
    columns: ProbeColumns, values_by_index: ValueColumns, scale: str, notes: list[str]
) -> ValueColumns:
    """Replace impossible values and the depth of zero-width targets by NaN.

    Args:
        columns: (rows,) coordinates.
        values_by_index: (rows,) values of each sample column.
        scale: Their scale, a key of SCALE_TITLES.
        notes: Messages for the user, to which this appends.

    Returns:
        The values, with logged depth converted to linear depth.
    """
    zero_width_mask = columns["end"] == columns["start"]
    # A table in which every row has zero width describes single bases.
    has_zero_width_targets = zero_width_mask.any() and not zero_width_mask.all()
    impossible_count, example = 0, np.nan
    cleaned = {}
    for index, values in values_by_index.items():
        if (impossible_mask := select_impossible_values(values, scale)).any():
            impossible_count += int(impossible_mask.sum())
            example = values[impossible_mask].max()
            values = np.where(impossible_mask, np.nan, values)
        if has_zero_width_targets and scale in {*DEPTH_SCALES, LOGGED_DEPTH}:
            values = np.where(zero_width_mask, np.nan, values)
        cleaned[index] = convert_logged_depth(values) if scale == LOGGED_DEPTH else values
    if impossible_count:
        notes.append(
            f"Impossible values, such as {example:g}, taken as missing: {impossible_count:,}."
        )
    return cleaned


def _describe_columns(table: Table, schema: Schema, value_indices: list[int]) -> str:
    noun = "columns" if len(value_indices) > 1 else "column"
    description = f"{noun} {table.format_column_names(value_indices)}"
    used_indices = {*schema.roles.values(), *value_indices, *find_attribute_columns(table).values()}
    used_indices.update(schema.baf_columns.values())
    ignored_indices = [
        index
        for index, name in enumerate(table.header)
        if (name or index in schema.value_columns) and index not in used_indices
    ]
    if not ignored_indices:
        return description
    return f"{description} (and not {table.format_column_names(ignored_indices)})"
