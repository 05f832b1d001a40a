"""Schema inference: which column of a probe table has which role."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.allele_columns import find_sample_baf_columns
from crfcnv_core.io.columns import (
    ALLELE_HEADERS,
    ROLE_HEADERS,
    SCALE_HEADERS,
    find_column_roles,
    infer_column_role,
    is_metadata_column,
    normalise_header,
    split_sample_and_scale,
    split_sample_prefix,
)
from crfcnv_core.io.coordinates import LOCUS_PATTERN
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.formats import INTERVAL_ROLES, InputFormat
from crfcnv_core.io.nomenclature import is_missing
from crfcnv_core.io.table import Table

VALUE_ROLES = ("value", *SCALE_HEADERS)
POSITION_ROLES = ("locus", "position", "start")
BED_STRAND_COLUMN = 5
VALUE_OPTION = Option("columns", "value=NAME")

# These thresholds apply to the preview rows, and are set by hand on example files.
MIN_POSITIONS_PER_SAMPLE_ID = 10  # an ID at so many positions denotes a sample, not a probe
MIN_VALUE_CHANGE_FRACTION = 0.6  # of rows; values change between positions, sample names rarely


@dataclass(frozen=True)
class Schema:
    """The roles of a probe table's columns.

    Attributes:
        roles: Column index by role, excluding the value columns.
        value_columns: Sample name by value column index; "" if the header names no sample.
        scale: Scale of the values, or "auto" if neither the format nor the header gives it.
        has_unknown_columns: Whether the value columns were chosen only for being numeric.
        baf_columns: By the index of a value column, that of the same sample's B-allele fractions.
    """

    roles: dict[str, int]
    value_columns: dict[int, str]
    scale: str
    has_unknown_columns: bool
    baf_columns: dict[int, int]


def infer_schema(
    table: Table, file_format: InputFormat, column_overrides: Mapping[str, str | int]
) -> Schema:
    """Assign roles to the columns of a probe table.

    Args:
        table: The table; only its header and preview rows are read.
        file_format: Its detected format.
        column_overrides: The user's columns by role, as comma-separated names or 1-based
            numbers. "" disables a role.

    Raises:
        InputError: An override is invalid, or a required column is absent or ambiguous.
    """
    overrides = _resolve_overrides(table, column_overrides)
    roles = _apply_overrides(_infer_roles(table, file_format), overrides)
    _check_coordinate_roles(table, roles)
    declared = _find_declared_values(table, file_format, overrides)
    named = declared or _find_named_values(table, roles)
    value_columns, scale = named or (_find_numeric_columns(table, roles), "auto")
    if "sample" in roles and len(value_columns) > 1:
        raise InputError(
            f"any of the columns {table.format_column_names(value_columns)} could hold the values; "
            "name one with ",
            VALUE_OPTION,
            ".",
        )
    used_roles = {*ROLE_HEADERS, "depth"}
    if file_format.is_corrected:
        used_roles.remove("gc")
    # An allele column describes one sample. The user's choice of BAFs, or of none, is final.
    if len(value_columns) > 1 or overrides.get("baf") == []:
        used_roles -= ALLELE_HEADERS.keys()
    elif "baf" in overrides:
        used_roles -= {"ref_count", "alt_count"}
    baf_columns = {} if "baf" in overrides else find_sample_baf_columns(table, value_columns)
    roles = {
        role: index
        for role, index in roles.items()
        if role in used_roles and index not in value_columns
    }
    _check_unique_headers(table, [*roles.values(), *value_columns])
    return Schema(roles, value_columns, file_format.scale or scale, not named, baf_columns)


def _resolve_overrides(
    table: Table, column_overrides: Mapping[str, str | int]
) -> dict[str, list[int]]:
    if unknown_roles := set(column_overrides) - {*ROLE_HEADERS, *VALUE_ROLES}:
        raise InputError(
            f"there is no column role {format_truncated(min(unknown_roles))}; "
            f"choose from {', '.join([*ROLE_HEADERS, 'value'])}."
        )
    return {role: _resolve_columns(table, str(names)) for role, names in column_overrides.items()}


def _resolve_columns(table: Table, selector: str) -> list[int]:
    """Convert comma-separated column names or 1-based numbers to column indices."""
    header_keys = [normalise_header(name) for name in table.header]
    names = [selector] if selector in table.header else selector.split(",")
    indices = []
    for name in filter(None, names):
        key = normalise_header(name)
        if name in table.header:
            indices.append(table.header.index(name))
        elif key and key in header_keys:
            indices.append(header_keys.index(key))
        elif name.isdecimal() and 1 <= int(name) <= len(table.header):
            indices.append(int(name) - 1)
        else:
            raise InputError(
                f"the table has no column {format_truncated(name)}, only {_list_columns(table)}."
            )
    return indices


def _infer_roles(table: Table, file_format: InputFormat) -> dict[str, int]:
    roles = find_column_roles(table.header)
    if "sample" in roles and _is_sample_column_a_value_column(table, roles):
        del roles["sample"]
    if "sample" not in roles and (id_index := _find_sample_id_column(table, roles)) is not None:
        roles["sample"] = id_index
    if "chromosome" in roles and roles.keys() & POSITION_ROLES:
        return roles
    if table.has_header and not roles.keys() & {"chromosome", "locus"}:
        roles |= _find_locus_column(table)
    column_order = file_format.column_order
    if not table.has_header and not column_order:
        column_order = _infer_bed_column_order(table, file_format)
    return roles | {role: index for index, role in enumerate(column_order[: len(table.header)])}


def _find_locus_column(table: Table) -> dict[str, int]:
    """Return the role of the first column of cells such as `chr1:101-200`, under any header."""
    for index, cells in enumerate(zip(*table.preview_rows, strict=True)):
        if 2 * sum(bool(LOCUS_PATTERN.fullmatch(cell)) for cell in cells) > len(cells):
            return {"locus": index}
    return {}


def _infer_bed_column_order(table: Table, file_format: InputFormat) -> tuple[str, ...]:
    start_count = len({tuple(row[:2]) for row in table.preview_rows})
    interval_count = len({tuple(row[:3]) for row in table.preview_rows})
    if interval_count > 2 * start_count:  # as with sample, chromosome, position
        raise InputError("the table is not in BED layout; add a header that names its columns.")
    column_count = len(table.header)
    if column_count > BED_STRAND_COLUMN + 1 and all(
        row[BED_STRAND_COLUMN] in {"+", "-", "."} for row in table.preview_rows
    ):
        return (*INTERVAL_ROLES, "gene", "score", "strand")
    value_index = file_format.value_index
    if value_index is None:
        has_name_column = column_count > 4 and not (
            table.is_numeric(3) and any(not is_missing(row[3]) for row in table.preview_rows)
        )
    else:
        has_name_column = column_count + value_index > 3
    return (*INTERVAL_ROLES, "gene") if has_name_column else INTERVAL_ROLES


def _is_sample_column_a_value_column(table: Table, roles: dict[str, int]) -> bool:
    """Detect a wide table in which a sample is named like the role, such as Patient or Case."""
    sample_index = roles["sample"]
    if roles.keys() & SCALE_HEADERS.keys() or not table.is_numeric(sample_index):
        return False
    position_index = roles.get("position", roles.get("start", 0))
    cells = [row[sample_index] for row in table.preview_rows]
    # Zero padding makes the strings compare in numeric order.
    positions = [row[position_index].zfill(20) for row in table.preview_rows]
    change_count = sum(
        cell != next_cell and position < next_position
        for (cell, position), (next_cell, next_position) in pairwise(
            zip(cells, positions, strict=True)
        )
    )
    is_mostly_distinct = len(set(cells)) > len(cells) / 2
    return is_mostly_distinct or change_count > MIN_VALUE_CHANGE_FRACTION * len(cells)


def _find_sample_id_column(table: Table, roles: dict[str, int]) -> int | None:
    """Return the index of the column ID if it identifies samples rather than probes."""
    header_keys = [normalise_header(name) for name in table.header]
    position_index = roles.get("position", roles.get("start"))
    has_value_column = bool(roles.keys() & SCALE_HEADERS.keys())
    rows = table.preview_rows
    if "id" not in header_keys or position_index is None or not has_value_column or not rows:
        return None
    id_index = header_keys.index("id")
    first_id = rows[0][id_index]
    positions = {row[position_index] for row in rows if row[id_index] == first_id}
    if len(positions) < MIN_POSITIONS_PER_SAMPLE_ID or is_missing(first_id):
        return None
    return id_index


def _apply_overrides(roles: dict[str, int], overrides: dict[str, list[int]]) -> dict[str, int]:
    use_counts = Counter(index for indices in overrides.values() for index in indices)
    if duplicates := [index for index, count in use_counts.items() if count > 1]:
        raise InputError(Option("columns"), f" names column {duplicates[0] + 1} twice.")
    replaced_roles = set(overrides)
    if any(overrides.get(role) for role in POSITION_ROLES):
        replaced_roles.update(POSITION_ROLES)
    roles = {
        role: index
        for role, index in roles.items()
        if role not in replaced_roles and index not in use_counts
    }
    roles |= {role: indices[0] for role, indices in overrides.items() if indices}
    if "chromosome" in roles:
        roles.pop("locus", None)
    if "start" in roles and "position" in roles:
        del roles["position" if "end" in roles else "start"]
    return roles


def _check_coordinate_roles(table: Table, roles: dict[str, int]) -> None:
    if "locus" in roles:
        return
    missing_roles = []
    if "chromosome" not in roles:
        missing_roles.append("chromosome")
    if not roles.keys() & POSITION_ROLES:
        missing_roles.append("position")
    if missing_roles:
        raise InputError(
            f"the table has no {' or '.join(missing_roles)} column, only {_list_columns(table)}; "
            "add the positions from the platform's annotation, or name the column with ",
            Option("columns", f"{missing_roles[0]}=NAME"),
            ".",
        )


def _check_unique_headers(table: Table, column_indices: list[int]) -> None:
    header_counts = Counter(table.header)
    for index in column_indices:
        if table.header[index] and header_counts[table.header[index]] > 1:
            raise InputError(f"{table.describe_column(index)} appears twice; rename or remove one.")


def _find_declared_values(
    table: Table, file_format: InputFormat, overrides: dict[str, list[int]]
) -> tuple[dict[int, str], str] | None:
    """Return the sample name by index, and the scale, of the user's or the format's columns."""
    for role in VALUE_ROLES:
        if indices := overrides.get(role):
            samples = {index: _parse_value_header(table.header[index])[0] for index in indices}
            _, header_scale = _parse_value_header(table.header[indices[0]])
            return samples, header_scale if role == "value" else role
    if file_format.value_index is not None and len(table.header) > len(INTERVAL_ROLES):
        return {len(table.header) + file_format.value_index: ""}, "auto"
    for value_key, scale in file_format.value_headers.items():
        if samples := {
            index: sample
            for index, name in enumerate(table.header)
            for sample, key in [("", normalise_header(name)), *split_sample_prefix(name)]
            if key == value_key and (not sample or file_format.has_sample_headers)
        }:
            return samples, scale
    return None


def _find_named_values(table: Table, roles: dict[str, int]) -> tuple[dict[int, str], str] | None:
    """Return the same for the columns whose headers name the most preferred scale."""
    samples_by_scale: dict[str, dict[int, str]] = {}
    for index in _list_unassigned_columns(table, roles):
        if sample_and_scale := split_sample_and_scale(table.header[index]):
            sample, scale = sample_and_scale
            samples_by_scale.setdefault(scale, {})[index] = sample
    for scale in SCALE_HEADERS:
        if scale in roles:
            return {roles[scale]: ""}, scale
        if scale in samples_by_scale:
            return samples_by_scale[scale], scale
    return None


def _list_unassigned_columns(table: Table, roles: dict[str, int]) -> list[int]:
    return sorted(set(range(len(table.header))) - set(roles.values()))


def _find_numeric_columns(table: Table, roles: dict[str, int]) -> dict[int, str]:
    """Return the header by index of each numeric column that may be a sample."""
    indices = _list_unassigned_columns(table, roles)
    if table.has_header:
        indices = [
            index for index in indices if _can_name_sample(table.header[index], "sample" in roles)
        ]
    indices = [index for index in indices if table.is_numeric(index)]
    if not indices:
        raise InputError(
            f"the table has no log2 or depth column, only {_list_columns(table)}; "
            "name the value column with ",
            VALUE_OPTION,
            ".",
        )
    # deepTools quotes its headers with apostrophes.
    return {index: re.sub(r"^'(.+)'$", r"\1", table.header[index]) for index in indices}


def _parse_value_header(name: str) -> tuple[str, str]:
    """Return the sample name ("" for none) and the scale that a value column's header implies."""
    role = infer_column_role(name)
    if role is None or role == "sample":
        return split_sample_and_scale(name) or (name, "auto")
    return "", role if role in SCALE_HEADERS else "auto"


def _can_name_sample(name: str, is_long_table: bool) -> bool:
    role = infer_column_role(name)
    has_other_role = role is not None and (is_long_table or role != "sample")
    return not has_other_role and not is_metadata_column(name)


def _list_columns(table: Table) -> str:
    return table.format_column_names(range(len(table.header))) or "comments"
