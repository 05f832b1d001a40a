"""Parsing of a table's coordinate columns, and inference of their convention."""

import re
from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.io.arrow_columns import CategoricalColumn, CellError
from crfcnv_core.io.columns import get_bases_per_unit
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.table import ColumnData, ColumnType, Table

INTEGER_ROLES = {"start", "end", "position"}
STRING_ROLES = {"sample", "chromosome", "locus", "gene", "build", "use", "on_target", "copy_number"}
LOCUS_PATTERN = re.compile(r"(\S+):([\d,]+)(?:-([\d,]+))?")
MAX_POSITION = 10**12  # bases; beyond any chromosome, and within the 40 bits of a position key
MIN_MEAN_SEGMENT_WIDTH = 10**7  # bases; set by hand, above the width of any usual bin
BASE_INFERENCE_BIN_COUNT = 2000  # bins from which the coordinate base is inferred; set by hand


class Coordinates(NamedTuple):
    """Each row's coordinates, in the file's own convention (0-based or 1-based).

    Attributes:
        chromosome: Chromosome names, as written.
        start: (rows,) float64 positions in bases, with NaN for missing cells.
        end: Like `start`; None if the table gives single positions.
    """

    chromosome: CategoricalColumn
    start: np.ndarray
    end: np.ndarray | None


def get_column_types(table: Table, roles: dict[str, int]) -> dict[int, ColumnType]:
    """Return the type as which to parse each column of `table` that `roles` refers to."""
    column_types: dict[int, ColumnType] = {}
    for role, index in roles.items():
        if role in STRING_ROLES:
            column_types[index] = "string"
        elif role in INTEGER_ROLES and get_bases_per_unit(table.header[index]) == 1:
            column_types[index] = "integer"
        else:
            column_types[index] = "float"
    return column_types


def parse_coordinates(table: Table, roles: dict[str, int], data: ColumnData) -> Coordinates:
    """Validate the coordinate columns and convert them to bases.

    Args:
        table: The table, for units and error locations.
        roles: Column index by role: "locus", or "chromosome" with "start" or "position".
        data: Those columns, parsed as `get_column_types` specifies.

    Raises:
        InputError: A position is negative, fractional or too large, or an end precedes its start.
    """
    if "locus" in roles:
        return _parse_loci(data[roles["locus"]])
    start_index = roles["start"] if "start" in roles else roles["position"]
    start = _convert_to_bases(table, data, start_index)
    end = _convert_to_bases(table, data, roles["end"]) if "end" in roles else None
    # In 1-based coordinates, an interval of zero width ends one base before it starts.
    if end is not None and (reversed_mask := end < start - 1).any():
        row_index = int(reversed_mask.argmax())
        expected = f"an end for the start {start[row_index]:.0f}"
        with table.locate_cell_errors(roles["end"]):
            raise CellError(row_index, f"{end[row_index]:.0f}", expected)
    return Coordinates(data[roles["chromosome"]], start, end)


def merge_pseudoautosomal_rows(
    coordinates: Coordinates, row_mask: np.ndarray, notes: list[str]
) -> tuple[Coordinates, np.ndarray]:
    """Move the rows of chromosome XY, whose positions are those of X, to X.

    A position under both names keeps its XY row, which is relative to two copies in either sex.

    Args:
        coordinates: The rows' coordinates, with canonical chromosome names.
        row_mask: (rows,) mask of the usable rows.
        notes: Messages for the user, to which this appends.

    Returns:
        The new coordinates and row mask.
    """
    codes, names = coordinates.chromosome
    keys = list(map(normalise_chromosome_name, names))
    if "XY" not in keys:
        return coordinates, row_mask
    xy_index = keys.index("XY")
    x_name = names[xy_index].removesuffix("Y")
    if "X" in keys:
        x_name = names[keys.index("X")]
        duplicate_mask = row_mask & (codes == keys.index("X"))
        duplicate_mask &= np.isin(coordinates.start, coordinates.start[codes == xy_index])
        if duplicate_count := duplicate_mask.sum():
            notes.append(f"Rows of X dropped for having a position of XY: {duplicate_count:,}.")
            row_mask = row_mask & ~duplicate_mask
    merged_names = [x_name if index == xy_index else name for index, name in enumerate(names)]
    chromosome = coordinates.chromosome.rename_categories(merged_names)
    return coordinates._replace(chromosome=chromosome), row_mask


def has_segment_widths(widths: np.ndarray) -> bool:
    """Return whether the (rows,) `widths`, in bases, are too large and variable for bins."""
    return bool(widths.mean() > MIN_MEAN_SEGMENT_WIDTH and widths.std() > widths.mean() / 2)


def infer_coordinate_base(start: np.ndarray, end: np.ndarray, default: int = 1) -> int:
    """Infer whether bins are 0-based and half-open, or 1-based and closed.

    Args:
        start: (bins,) starts as written, in any order.
        end: (bins,) ends as written.
        default: The base if too few bins are adjacent to show it.

    Returns:
        The number of the first base, 0 or 1.
    """
    rank = min(BASE_INFERENCE_BIN_COUNT, len(start) - 1)
    lowest_mask = start <= np.partition(start, rank)[rank]  # independent of row order
    start, end = start[lowest_mask], end[lowest_mask]
    if 2 * (start == end).sum() > len(start):  # these would be empty if half-open
        return default
    if start.min() == 0:
        return 0
    nonempty_mask = end > start
    start, end = start[nonempty_mask], end[nonempty_mask]
    half_open_count = np.isin(end, start).sum()
    closed_count = np.isin(end + 1, start).sum()
    if half_open_count > closed_count:
        return 0
    return 1 if 2 * closed_count >= len(start) else default


def _convert_to_bases(table: Table, data: ColumnData, column_index: int) -> np.ndarray:
    positions = data[column_index]
    bases_per_unit = get_bases_per_unit(table.header[column_index])
    if bases_per_unit > 1:
        # Clipping prevents overflow and leaves invalid values invalid.
        positions = (positions.clip(-1, MAX_POSITION) * bases_per_unit).round()
    invalid_mask = (positions < 0) | (positions > MAX_POSITION) | (np.floor(positions) < positions)
    if invalid_mask.any():
        row_index = int(invalid_mask.argmax())
        with table.locate_cell_errors(column_index):
            raise CellError(
                row_index,
                f"{data[column_index][row_index]:.12g}",
                f"a position from 0 to {MAX_POSITION:,} in whole bases (for other units, end the "
                "column's name with kb or Mb)",
            )
    return positions


def _parse_loci(loci: CategoricalColumn) -> Coordinates:
    """Parse cells such as `chr1:100-159`. Any other cell is an unmapped probe."""
    matches = [LOCUS_PATTERN.fullmatch(locus) for locus in loci.categories]
    bounds = np.array([_parse_locus_bounds(match) for match in matches]).reshape(-1, 2)
    if (invalid_mask := (bounds > MAX_POSITION).any(axis=1)).any():
        locus = format_truncated(loci.categories[invalid_mask.argmax()])
        raise InputError(f"the locus {locus} exceeds the maximum position, {MAX_POSITION:,}.")
    start, end = np.sort(bounds)[loci.codes].T
    chromosome = loci.rename_categories([match[1] if match else "" for match in matches])
    return Coordinates(chromosome, start, end)


def _parse_locus_bounds(match: re.Match | None) -> list[float]:
    if match is None:
        return [np.nan, np.nan]
    start, end = match[2], match[3] or match[2]
    return [float(bound.replace(",", "") or 0) for bound in (start, end)]
