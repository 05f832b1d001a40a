"""Formatting of values as TSV cells, and escaping of user-supplied text."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

import numpy as np

MISSING_CELL = "NA"
MAX_QUOTED_LENGTH = 40  # characters of a value that a one-line message quotes


def escape_formula(text: str) -> str:
    """Return `text` on one line, with an apostrophe before a formula or comment prefix."""
    text = _replace_control_characters(text)
    return f"'{text}" if re.match(r'"*[-=+@#].', text) else text


def sanitise_identifier(text: str) -> str:
    """Return `text` as one escaped token, for formats that split at spaces or lack quoting."""
    text = _replace_control_characters(text)
    return escape_formula(re.sub(r"""[\s,"`()\[\]{}<>\\]""", "_", text))


def format_truncated(value: object) -> str:
    """Return `value` quoted for a message, truncated to MAX_QUOTED_LENGTH characters."""
    text = str(value)
    if len(text) > MAX_QUOTED_LENGTH:
        text = f"{text[:MAX_QUOTED_LENGTH]}…"
    return repr(text)


def format_cells(values: np.ndarray, decimals: int | None = 4) -> list[Any]:
    """Convert a column to cells for `write_rows`.

    Args:
        values: (rows,) strings or numbers.
        decimals: Decimals to which floats are rounded; None keeps full precision.

    Returns:
        One cell per row. Strings are escaped, and NaN or a masked value becomes MISSING_CELL.
    """
    if isinstance(values, np.ma.MaskedArray):
        cells = np.array(format_cells(values.data, decimals), object)
        return np.where(np.ma.getmaskarray(values), MISSING_CELL, cells).tolist()
    if values.dtype.kind in "OU":
        escaped = {value: escape_formula(str(value)) for value in set(values.tolist())}
        return [escaped[value] for value in values.tolist()]
    if values.dtype.kind != "f":
        return values.tolist()
    values = values.astype(np.float64)
    if decimals is not None:
        values = values.round(decimals) + 0.0  # adding zero converts -0.0 to 0.0
    # Only NaN differs from itself, and the comparison is faster than a call to isnan.
    return [value if value == value else MISSING_CELL for value in values.tolist()]


def write_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Write `rows` of cells to `file`, tab-separated and with LF line endings."""
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


def write_columns(file: TextIO, columns: Iterable[np.ndarray]) -> None:
    """Write (rows,) `columns` to `file` as rows of the cells from `format_cells`."""
    write_rows(file, zip(*map(format_cells, columns), strict=True))


def mask_missing_integers(values: np.ndarray) -> np.ndarray:
    """Convert (n,) whole numbers to integers that are masked where they were NaN."""
    return np.ma.masked_array(np.nan_to_num(values).astype(int), np.isnan(values))


def _replace_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text).strip()
