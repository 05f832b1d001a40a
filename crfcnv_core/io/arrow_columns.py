"""Conversion of Arrow columns to NumPy arrays, and locale-tolerant number parsing.

Conversion reads the buffers directly, because Arrow's `to_numpy` imports pandas.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc  # slow to import, and well-formed files do not need it

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import MISSING_TEXT
from crfcnv_core.io.escaping import format_truncated

DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
# Patterns for Arrow's regular expression engine, RE2.
COMMA_GROUPED_NUMBER = r"^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
DOT_GROUPED_NUMBER = r"^[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
SPACE_GROUPED_DIGITS = r"(\d)[ '’\x{a0}\x{202f}](\d{3})(?:[ '’\x{a0}\x{202f}](\d{3}))?"
FLOAT_LITERAL = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


class CategoricalColumn(NamedTuple):
    """A dictionary-encoded string column: row i holds `categories[codes[i]]`.

    Attributes:
        codes: (rows,) int32 indices into `categories`.
        categories: The distinct strings.
    """

    codes: np.ndarray
    categories: list[str]

    def map_categories(self, function: Callable[[str], Any], dtype: type) -> np.ndarray:
        """Return a (rows,) array of `dtype`, calling `function` once per category."""
        return np.array([function(category) for category in self.categories], dtype)[self.codes]

    def rename_categories(self, names: list[str]) -> CategoricalColumn:
        """Return a column in which code i means `names[i]`, merging equal names."""
        code_by_name = {name: code for code, name in enumerate(dict.fromkeys(names))}
        if len(code_by_name) == len(names):
            return CategoricalColumn(self.codes, names)
        new_codes = np.array([code_by_name[name] for name in names], np.int32)
        return CategoricalColumn(new_codes[self.codes], list(code_by_name))


class CellError(InputError):
    """An invalid cell. `Table.locate_cell_errors` adds its line and column to the message.

    Args:
        row_index: 0-based index among the data rows.
        cell: The invalid value.
        expected: Noun phrase for a valid value, such as "a number".
    """

    def __init__(self, row_index: int, cell: object, expected: str) -> None:
        super().__init__(f"holds {format_truncated(cell)}, which is not {expected}")
        self.row_index = row_index


def create_buffer_reader(data: bytes | memoryview) -> pa.BufferReader:
    """Return a reader over a copy of `data` that Arrow owns.

    Arrow's threads abort the process if they free a Python object during interpreter shutdown.
    """
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return pa.BufferReader(buffer)


def convert_to_categorical(column: pa.ChunkedArray) -> CategoricalColumn:
    """Return `column` as stripped strings, with "" for null."""
    if column.type != DICTIONARY_TYPE:
        column = column.cast(pa.string()).dictionary_encode()
    array = column.combine_chunks()
    categories = [category.strip() for category in array.dictionary.to_pylist()]
    codes = _copy_buffers([array.indices], np.int32, null_value=len(categories))
    if array.null_count:
        categories.append("")
    return CategoricalColumn(codes, categories).rename_categories(categories)


def convert_to_floats(column: pa.ChunkedArray, expect_integers: bool = False) -> np.ndarray:
    """Convert a column of numbers, or of numbers as text in any common locale.

    Args:
        column: The column.
        expect_integers: Read an ambiguous comma or dot as a thousands separator.

    Returns:
        (rows,) float64 values, with NaN for missing cells.

    Raises:
        CellError: A cell is not a number.
    """
    if column.type != pa.float64():
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            column = column.cast(pa.float64(), safe=False)
        else:
            column = _parse_numbers(column.cast(pa.string()), expect_integers)
    return _copy_buffers(column.chunks, np.float64, null_value=np.nan)


def _copy_buffers(chunks: list[pa.Array], dtype: type, null_value: float) -> np.ndarray:
    values: np.ndarray = np.empty(sum(map(len, chunks)), dtype)
    offset = 0
    for chunk in filter(len, chunks):
        validity_buffer, data_buffer = chunk.buffers()
        source_rows = slice(chunk.offset, chunk.offset + len(chunk))
        destination = values[offset : offset + len(chunk)]
        destination[:] = np.frombuffer(data_buffer, dtype, source_rows.stop)[source_rows]
        if chunk.null_count:
            validity = np.unpackbits(np.frombuffer(validity_buffer, np.uint8), bitorder="little")
            destination[validity[source_rows] == 0] = null_value
        offset += len(chunk)
    return values


def _parse_numbers(column: pa.ChunkedArray, expect_integers: bool) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(column)
    missing_mask = pc.is_in(pc.utf8_lower(text), pa.array(sorted(MISSING_TEXT)))
    text = pc.if_else(missing_mask, None, text)
    text = _replace_pattern(text, "^[−–]", "-")
    text = _replace_pattern(text, SPACE_GROUPED_DIGITS, r"\1\2\3")
    text = _remove_grouping_commas(text, expect_integers)
    text = _convert_decimal_comma_locale(text, expect_integers)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        row_index = pc.index(pc.match_substring_regex(text, FLOAT_LITERAL), False).as_py()
        raise CellError(row_index, column[row_index].as_py(), "a number") from None


def _remove_grouping_commas(text: pa.ChunkedArray, expect_integers: bool) -> pa.ChunkedArray:
    """Read 1,234 as 1234 if every comma fits that pattern and other cells support the reading."""
    if not _is_only_used_for_grouping(text, ",", COMMA_GROUPED_NUMBER):
        return text
    # The evidence is a cell with no comma, with a decimal point, or with two commas.
    if expect_integers or _has_match(text, r"^[^,]*$|\.|,.*,"):
        return pc.replace_substring(text, ",", "")
    return text


def _convert_decimal_comma_locale(text: pa.ChunkedArray, expect_integers: bool) -> pa.ChunkedArray:
    """Convert 1.234,5 to 1234.5 if the column shows that locale."""
    # The evidence is a comma, two grouping dots, or an integer such as 987 beside 1.234.
    is_locale_used = _has_match(text, r",|\.\d{3}\.|^[1-9]\d\d$")
    if expect_integers and not is_locale_used:  # or every position is round, like 12.000
        is_locale_used = not _has_match(text, r"\d{4}|\.\d*[1-9]")
    if not is_locale_used:
        return text
    if expect_integers or _is_only_used_for_grouping(text, ".", DOT_GROUPED_NUMBER):
        grouped_mask = pc.match_substring_regex(text, DOT_GROUPED_NUMBER)
        text = pc.if_else(grouped_mask, pc.replace_substring(text, ".", ""), text)
    return pc.replace_substring(text, ",", ".")


def _is_only_used_for_grouping(text: pa.ChunkedArray, separator: str, pattern: str) -> bool:
    separator_mask = pc.match_substring(text, separator)
    grouped_mask = pc.match_substring_regex(text, pattern)
    return bool(pc.all(pc.equal(separator_mask, grouped_mask)).as_py())


def _has_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _replace_pattern(text: pa.ChunkedArray, pattern: str, replacement: str) -> pa.ChunkedArray:
    if not _has_match(text, pattern):  # matching is faster than replacing
        return text
    return pc.replace_substring_regex(text, pattern, replacement)
