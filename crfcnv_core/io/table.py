"""The lazily parsed table to which every input container is converted."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

import pyarrow as pa

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.arrow_columns import CellError, convert_to_categorical, convert_to_floats
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.nomenclature import is_missing

ColumnType = Literal["string", "float", "integer"]
ColumnData = dict[int, Any]  # by column index: a CategoricalColumn or a (rows,) float64 array
HeaderPredicate = Callable[[str], bool]  # whether a cell is a recognised column name

MAX_ROWS = 100_000_000  # a fixed cap on memory use
PREVIEW_ROW_COUNT = 50  # rows from which the content of a column is inferred; set by hand
MAX_LISTED_COLUMNS = 8  # column names that a one-line message lists
# A number in any locale: it may have thousands separators, a decimal comma or a percent sign.
NUMBER_PATTERN = re.compile(
    r"\s*[-+−]?(?:[.,]?\d[\d.,'’ \xa0\u2009\u202f]*(?:e[-+]?\d+)?%?|inf|infinity)\s*", re.I
)


def check_count(count: int, limit: int, noun: str) -> None:
    """Raise InputError if `count` exceeds `limit`. The plural `noun` names what was counted."""
    if count > limit:
        raise InputError(f"the file has {count:,} {noun}, and the limit is {limit:,}.")


@dataclass(frozen=True)
class Table:
    """A table whose columns are parsed only on request.

    Attributes:
        header: Column names; all empty if the file has no header.
        preview_rows: Up to PREVIEW_ROW_COUNT leading rows, as text.
        load_columns: Returns the requested columns, as Arrow arrays or already converted.
        preamble: The lines above the header.
        first_line_number: 1-based line of row 0, if the file has one line per row.
        notes: Messages for the user about how the container was read.
    """

    header: list[str]
    preview_rows: list[list[str]]
    load_columns: Callable[[dict[int, ColumnType]], dict[int, Any]]
    preamble: str = ""
    first_line_number: int | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_arrow(cls, header: list[str], columns: list[pa.ChunkedArray]) -> Self:
        """Create a table from equally long `columns`, one for each name in `header`."""
        check_count(max(map(len, columns), default=0), MAX_ROWS, "rows")
        previews = [column[:PREVIEW_ROW_COUNT].to_pylist() for column in columns]
        preview_rows = [
            ["" if cell is None else str(cell) for cell in row]
            for row in zip(*previews, strict=True)
        ]
        return cls(header, preview_rows, lambda types: {index: columns[index] for index in types})

    @property
    def has_header(self) -> bool:
        """Whether any column has a name."""
        return any(self.header)

    def read_columns(self, column_types: dict[int, ColumnType]) -> ColumnData:
        """Parse columns.

        Args:
            column_types: The type of each requested column, by index.

        Returns:
            A CategoricalColumn for each string column, and (rows,) float64 values for each float
            or integer column, with NaN for missing cells.
        """
        columns = self.load_columns(column_types)
        for index, column_type in column_types.items():
            if not isinstance(columns[index], pa.ChunkedArray):
                continue
            with self.locate_cell_errors(index):
                if column_type == "string":
                    columns[index] = convert_to_categorical(columns[index])
                else:
                    columns[index] = convert_to_floats(columns[index], column_type == "integer")
        # Otherwise Arrow's pool retains about as much memory as the file's size.
        pa.default_memory_pool().release_unused()
        return columns

    def read_column(self, column_index: int, column_type: ColumnType) -> Any:
        """Parse the single column `column_index` as `column_type`; see `read_columns`."""
        return self.read_columns({column_index: column_type})[column_index]

    @contextmanager
    def locate_cell_errors(self, column_index: int) -> Iterator[None]:
        """Add the line and the column `column_index` to a CellError raised in the block."""
        column = self.describe_column(column_index)
        try:
            yield
        except CellError as error:
            if self.first_line_number:
                location = f"line {self.first_line_number + error.row_index}"
            else:
                location = f"row {error.row_index + 1}"
            raise InputError(f"{location} of {column} {error}.") from None
        except MemoryError:  # Arrow's is also an ArrowException
            raise
        except pa.ArrowException:
            raise InputError(f"{column} holds neither text nor numbers.") from None

    def describe_column(self, column_index: int) -> str:
        """Return "column 'name'", or "column 4" if the column has no name."""
        return f"column {self.format_column_names([column_index])}"

    def format_column_names(self, column_indices: Iterable[int]) -> str:
        """Return a truncated list of the columns' quoted names or 1-based numbers."""
        names = [
            format_truncated(self.header[index]) if self.header[index] else str(index + 1)
            for index in column_indices
        ]
        listing = ", ".join(names[:MAX_LISTED_COLUMNS])
        omitted_count = len(names) - MAX_LISTED_COLUMNS
        return f"{listing} and {omitted_count} more" if omitted_count > 0 else listing

    def is_numeric(self, column_index: int) -> bool:
        """Return whether at least half of the column's non-missing preview cells are numbers."""
        cells = [row[column_index] for row in self.preview_rows if column_index < len(row)]
        present_cells = [cell for cell in cells if not is_missing(cell)]
        number_count = sum(bool(NUMBER_PATTERN.fullmatch(cell)) for cell in present_cells)
        return 2 * number_count >= len(present_cells)
