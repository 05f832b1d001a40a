"""Parsing of the data rows of delimited text with Arrow, with a fallback for irregular files."""

import csv
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from crfcnv_core.diagnostics import InputError
from crfcnv_core.inference.parallel import THREAD_COUNT
from crfcnv_core.io.arrow_columns import DICTIONARY_TYPE, convert_to_floats, create_buffer_reader
from crfcnv_core.io.table import ColumnType

MIN_BLOCK_BYTES = 1 << 20  # Arrow's default block size
BLOCK_BYTES_PER_COLUMN = 4096  # enlarges the blocks of a wide table, so that each holds many rows

COMMENT_LINE = re.compile(r"""["'\s]*(?:[#@!]|track\s|browser\s|//|\x1a|$)""")
UNAMBIGUOUS_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")
# Text, or an integer below a million whose thousands are separated by a dot.
DOT_GROUPING_CANDIDATE = re.compile(r"\D*|0|[1-9]\d{0,2}(\.\d{3})?")


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped, unquoted cells of `line`. A space `delimiter` matches any whitespace."""
    if delimiter == " ":
        line = " ".join(line.split())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        raise InputError(
            f"a line of {len(line):,} characters has a cell above the limit of "
            f"{csv.field_size_limit():,} characters."
        ) from None


@dataclass(frozen=True)
class TextBody:
    """The unparsed data rows of a text table.

    Attributes:
        data: The whole file, in UTF-8.
        offset: Byte offset of the first data row.
        delimiter: The cell separator.
        column_count: Expected number of cells in a row.
        first_line_number: 1-based line of the first data row.
        header_line: The header, whose repetitions in concatenated files are skipped.
        preview_rows: The leading data rows, as text.
    """

    data: bytes
    offset: int
    delimiter: str
    column_count: int
    first_line_number: int
    header_line: bytes
    preview_rows: list[list[str]]

    def load_columns(self, column_types: dict[int, ColumnType]) -> dict[int, pa.ChunkedArray]:
        """Parse columns.

        Args:
            column_types: The type of each requested column, by index.

        Returns:
            The columns by index, with one row per line. The numeric columns of an irregular file
            are returned as text, for `convert_to_floats` to parse.
        """
        columns = self._parse_strictly(column_types)
        if columns is not None:
            return columns
        try:
            table = self._parse_csv(self._repair_rows(), column_types, pa.string())
        except pa.ArrowInvalid:
            raise InputError("the file cannot be parsed as delimited text.") from None
        return dict(zip(column_types, table.columns, strict=True))

    def _parse_strictly(
        self, column_types: dict[int, ColumnType]
    ) -> dict[int, pa.ChunkedArray] | None:
        """The fast path. Return None if Arrow rejects the rows or may have misread them."""
        body = memoryview(self.data)[self.offset :]
        decimal_point = self._detect_decimal_point(column_types)
        try:
            table = self._parse_csv(body, column_types, pa.float64(), decimal_point)
        except pa.ArrowInvalid:
            return None
        has_quotes = self.data.find(b'"', self.offset) >= 0
        if has_quotes and table.num_rows != self._count_lines():  # a quotation spans lines
            return None
        columns = dict(zip(column_types, table.columns, strict=True))
        for index, column_type in column_types.items():
            if self._may_have_grouping_dots(index, column_type, columns[index]):
                return None
        return columns

    def _detect_decimal_point(self, column_types: dict[int, ColumnType]) -> str:
        if self.delimiter == ",":
            return "."
        indices = [index for index, column_type in column_types.items() if column_type == "float"]
        cells = (row[index] for row in self.preview_rows for index in indices)
        return "," if any(map(UNAMBIGUOUS_DECIMAL_COMMA.fullmatch, cells)) else "."

    def _may_have_grouping_dots(
        self, column_index: int, column_type: ColumnType, column: pa.ChunkedArray
    ) -> bool:
        """Detect positions such as 12.000, and counts such as 1.234 beside 987."""
        if column_type == "string":
            return False
        if not all(
            DOT_GROUPING_CANDIDATE.fullmatch(row[column_index]) for row in self.preview_rows
        ):
            return False
        if column_type == "integer" and any("." in row[column_index] for row in self.preview_rows):
            return True
        values = convert_to_floats(column)
        fractional_mask = np.floor(values) < values
        return bool(fractional_mask.any() and (values[~fractional_mask] >= 100).any())

    def _count_lines(self) -> int:
        newline_count = self.data.count(b"\n", self.offset)
        return newline_count if self.data.endswith(b"\n") else newline_count + 1

    def _parse_csv(
        self,
        body: bytes | memoryview,
        column_types: dict[int, ColumnType],
        numeric_type: pa.DataType,
        decimal_point: str = ".",
    ) -> pa.Table:
        arrow_types = {
            str(index): DICTIONARY_TYPE if column_type == "string" else numeric_type
            for index, column_type in column_types.items()
        }
        return pyarrow.csv.read_csv(
            create_buffer_reader(body),
            pyarrow.csv.ReadOptions(
                column_names=[str(index) for index in range(self.column_count)],
                use_threads=THREAD_COUNT > 1,
                block_size=max(MIN_BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * self.column_count),
            ),
            # Empty lines become empty rows, so that a row index determines a line number.
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=arrow_types,
                decimal_point=decimal_point,
                include_columns=list(arrow_types),
            ),
        )

    def _repair_rows(self) -> bytes:
        """Return the data rows, each either empty or with exactly `column_count` cells."""
        lines = self.data[self.offset :].splitlines()
        delimiter = self.delimiter.encode()
        for index, line in enumerate(lines):
            if line == self.header_line:
                lines[index] = line = b""
            if delimiter == b" ":
                lines[index] = line = b" ".join(line.split())
            if line.count(delimiter) != self.column_count - 1 or b'"' in line:
                text = line.decode(errors="replace")
                lines[index] = self._repair_row(text, self.first_line_number + index).encode()
        return b"\n".join([*lines, b""]) or b"\n"

    def _repair_row(self, line: str, line_number: int) -> str:
        """Empty a comment line, strip trailing delimiters, and reject any other irregular line."""
        sentinel = "end"  # an unclosed quotation absorbs it into the preceding cell
        cells = split_line(line + self.delimiter + sentinel, self.delimiter)
        has_balanced_quotes = cells.pop() == sentinel
        if has_balanced_quotes and len(cells) == self.column_count:
            return line
        if COMMENT_LINE.match(line) or (has_balanced_quotes and not any(cells)):
            return ""
        if not has_balanced_quotes:
            raise InputError(
                f"line {line_number} has an unclosed quotation mark, or a cell with a line break."
            )
        extra_cells = cells[self.column_count :]
        if extra_cells and not any(extra_cells):
            return line.rsplit(self.delimiter, len(extra_cells))[0]
        raise InputError(
            f"line {line_number} has {len(cells)} columns where the table has {self.column_count}; "
            "fix or remove the line, or copy the file again if it is truncated."
        )
