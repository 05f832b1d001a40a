"""Reader for files of intervals, such as labels and genes: BED, SEG or a table with a header."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.columns import (
    SEGMENT_HEADERS,
    find_column_roles,
    is_known_column,
    normalise_header,
)
from crfcnv_core.io.containers import open_table
from crfcnv_core.io.coordinates import get_column_types, parse_coordinates
from crfcnv_core.io.formats import BED, BEDGRAPH, INTERVAL_ROLES
from crfcnv_core.io.nomenclature import is_missing
from crfcnv_core.io.source import Source, get_base_name, get_source_name
from crfcnv_core.io.table import Table, check_count

MAX_INTERVALS = 2_000_000  # a fixed cap, since each interval becomes a Python object
BED_NAME_COLUMN = 3
SEG_COLUMN_ORDER = ("sample", *INTERVAL_ROLES)


class IntervalTable(NamedTuple):
    """A table with parsed coordinates.

    Attributes:
        table: The table, for reading further columns.
        header_keys: Its normalised header.
        roles: Column index by role.
        row_indices: (intervals,) indices of the rows that have coordinates.
        intervals: Chromosome, start and end of those rows: 0-based, half-open.
        is_seg: Whether the file's suffix is `.seg`.
    """

    table: Table
    header_keys: list[str]
    roles: dict[str, int]
    row_indices: np.ndarray
    intervals: list[tuple[str, int, int]]
    is_seg: bool = False

    def read_strings(self, column_index: int) -> list[str]:
        """Return the cell in the column `column_index` for each interval."""
        column = self.table.read_column(column_index, "string")
        return column.map_categories(str, object)[self.row_indices].tolist()


def read_intervals(source: Source) -> IntervalTable:
    """Read the intervals of `source`, skipping rows without coordinates.

    Raises:
        InputError: The file is invalid. Use `prefix_errors` to add its name to the message.
    """
    table = open_table(source, is_known_column)
    if not table.header:
        return IntervalTable(table, [], {}, np.arange(0), [])
    file_name = get_base_name(get_source_name(source)).lower()
    header_keys = [normalise_header(name) for name in table.header]
    roles = _infer_interval_roles(file_name, table, header_keys)
    coordinate_roles = {role: roles[role] for role in INTERVAL_ROLES}
    data = table.read_columns(get_column_types(table, coordinate_roles))
    chromosome, start, end = parse_coordinates(table, coordinate_roles, data)
    assert end is not None

    mapped_mask = ~np.isnan(start + end) & ~chromosome.map_categories(is_missing, bool)
    row_indices = np.flatnonzero(mapped_mask)
    if not len(row_indices) and not np.isnan(np.fmax(start, end)).all():
        raise InputError("the table has no rows with a chromosome, a start and an end.")
    check_count(len(row_indices), MAX_INTERVALS, "intervals")
    if not _is_zero_based(file_name, header_keys):
        start = np.maximum(start - 1, 0)
    intervals = zip(
        chromosome.map_categories(str, object)[row_indices].tolist(),
        start[row_indices].astype(int).tolist(),
        np.maximum(start, end)[row_indices].astype(int).tolist(),
        strict=True,
    )
    is_seg = file_name.endswith(".seg")
    return IntervalTable(table, header_keys, roles, row_indices, list(intervals), is_seg)


def _infer_interval_roles(file_name: str, table: Table, header_keys: list[str]) -> dict[str, int]:
    roles = find_column_roles(table.header)
    column_count = len(header_keys)
    if file_name.endswith(".seg") and not roles.keys() >= set(INTERVAL_ROLES):
        roles |= {role: index for index, role in enumerate(SEG_COLUMN_ORDER[:column_count])}
    elif not any(header_keys):
        roles = {role: index for index, role in enumerate(INTERVAL_ROLES[:column_count])}
    for role in INTERVAL_ROLES:
        if role not in roles:
            raise InputError(
                f"the table has no {role} column; give BED, SEG or a table of intervals."
            )
    if "id" in header_keys and (header_keys[0] == "id" or SEGMENT_HEADERS & set(header_keys)):
        roles.setdefault("sample", header_keys.index("id"))
    return roles


def _is_zero_based(file_name: str, header_keys: list[str]) -> bool:
    is_bed = any(layout.matches_file(file_name, set(header_keys)) for layout in (BED, BEDGRAPH))
    if is_bed or file_name.endswith(".cns"):
        return True
    return not any(header_keys) and not file_name.endswith(".seg")  # headerless: assume BED
