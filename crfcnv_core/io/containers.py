"""Conversion of any container to a `Table`: text, xlsx, Parquet, wiggle or a DataFrame."""

import csv
import io
import os
import re
import zipfile
from dataclasses import replace

import pyarrow as pa
lazy import pandas as pd
lazy from bs4.dammit import UnicodeDammit
lazy from pyarrow import parquet
lazy from python_calamine import CalamineError, CalamineWorkbook

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.arrow_columns import create_buffer_reader
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.source import (
    ZIP_MAGIC,
    Source,
    Upload,
    get_size_limit,
    read_content,
    translate_read_errors,
)
from crfcnv_core.io.table import MAX_ROWS, HeaderPredicate, Table, check_count
from crfcnv_core.io.text import parse_text_table
from crfcnv_core.io.wig import is_wiggle, parse_wiggle

WORKBOOK_CELL_BYTES = 32  # approximate memory per cell while a sheet is loaded
PARQUET_CELL_BYTES = 8  # one float64 per cell
SIGNATURE_BYTES = 4096  # length of the prefix that is matched against UNSUPPORTED_SIGNATURES
SEGMENTS_MESSAGE = (
    "the file holds segments or calls, not probes; give the probe-level file that they came from"
)
UNSUPPORTED_SIGNATURES = {
    rb"\s*<(!doctype|html|\?xml|head|body)": "the file is a web page; download the raw file",
    rb"##fileformat=VCF": SEGMENTS_MESSAGE,
    rb"\S+\s+numsnp=": SEGMENTS_MESSAGE,  # PennCNV calls
    rb"version https://git-lfs": "the file is a Git LFS pointer; run `git lfs pull` for the data",
    rb"\s*\{": "the file is JSON, not a table",
    rb"(?s).*\x00": "the file is not a table in text, xlsx or Parquet format",
}
CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Z]{1,9})(\d{1,12})""", re.I)


def open_table(source: Source, is_known_column: HeaderPredicate) -> Table:
    """Detect the container of `source` from its content, and open it.

    Args:
        source: A path, an upload or a DataFrame.
        is_known_column: Recognises column names, to locate the header and choose a sheet.

    Raises:
        InputError: The container is unsupported, corrupt or too large.
    """
    if not isinstance(source, str | os.PathLike | Upload):
        return _convert_data_frame(source)
    data = read_content(source)
    if data.startswith(b"PAR1"):
        return _parse_parquet(data, get_size_limit(source))
    if data.startswith(ZIP_MAGIC):
        return _parse_workbook(data, get_size_limit(source), is_known_column)
    if not data.isascii():
        data = _transcode_to_utf8(data)
    for pattern, message in UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, data[:SIGNATURE_BYTES], re.I):
            raise InputError(f"{message}.")
    if len(data) > MAX_ROWS:  # a shorter file cannot exceed the limit
        check_count(data.count(b"\n"), MAX_ROWS, "lines")
    return parse_wiggle(data) if is_wiggle(data) else parse_text_table(data, is_known_column)


def _transcode_to_utf8(data: bytes) -> bytes:
    """Decode by the byte-order mark if there is one, else by the first encoding that is valid."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
    return (text or "").encode()


def _convert_data_frame(frame: pd.DataFrame) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a path or a DataFrame, not {type(frame).__name__}.")
    if index_names := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    columns = []
    for _, series in frame.items():
        values = series if series.dtype.kind in "iuf" else series.astype("string")
        columns.append(pa.table({"": values}).column(0))
    return Table.from_arrow([str(name).strip() for name in frame.columns], columns)


def _parse_parquet(data: bytes, size_limit: int) -> Table:
    stream = create_buffer_reader(data)
    with translate_read_errors("Parquet file"):
        file = parquet.ParquetFile(stream)
        check_count(file.metadata.num_rows, MAX_ROWS, "rows")
        cell_count = file.metadata.num_rows * file.metadata.num_columns
        check_count(cell_count, size_limit // PARQUET_CELL_BYTES, "cells")
        # Dictionary encoding keeps repeated strings as compact in memory as in the file.
        string_columns = [
            column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"
        ]
        table = parquet.ParquetFile(stream, read_dictionary=string_columns).read()
        table.validate(full=True)
        return Table.from_arrow([name.strip() for name in table.column_names], table.columns)


def _parse_workbook(data: bytes, size_limit: int, is_known_column: HeaderPredicate) -> Table:
    """Return the first of the sheets with the most recognised column names."""
    tables = {
        name: parse_text_table(_format_sheet(rows), is_known_column)
        for name, rows in _load_sheets(data, size_limit).items()
        if rows
    }
    if not tables:
        raise InputError("the workbook is empty.")
    sheet_name = max(tables, key=lambda name: sum(map(is_known_column, tables[name].header)))
    if len(tables) == 1:
        return tables[sheet_name]
    note = (
        f"Read the sheet {format_truncated(sheet_name)} alone; "
        f"save any of the other {len(tables) - 1} as a file."
    )
    return replace(tables[sheet_name], notes=(note,))


def _load_sheets(data: bytes, size_limit: int) -> dict[str, list[list]]:
    with translate_read_errors("xlsx workbook", CalamineError):
        check_count(_count_spanned_cells(data), size_limit // WORKBOOK_CELL_BYTES, "cells")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        rows_by_sheet = {}
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows_by_sheet[name] = sheet.to_python(skip_empty_area=False)
        return rows_by_sheet


def _count_spanned_cells(data: bytes) -> int:
    """Sum the areas of the sheets' bounding rectangles, which are loaded as dense arrays."""
    cell_count = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member_name in archive.namelist():
            references = CELL_REFERENCE.findall(archive.read(member_name))
            column_labels = {label.upper() for label, _ in references}
            column_count = max(map(_parse_column_label, column_labels), default=0)
            row_count = max((int(row_number) for _, row_number in references), default=0)
            cell_count += column_count * row_count
    return cell_count


def _parse_column_label(label: bytes) -> int:
    """Convert A to 1, Z to 26, AA to 27, and so on."""
    number = 0
    for letter in label:
        number = 26 * number + letter - ord("A") + 1
    return number


def _format_sheet(rows: list[list]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t").writerows(map(_format_sheet_cell, row) for row in rows)
    return buffer.getvalue().encode()


def _format_sheet_cell(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")  # xlsx stores integers as floats
    return " ".join(str(value).splitlines())
