"""Parser for fixedStep and variableStep wiggle tracks."""

import re
from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.arrow_columns import CategoricalColumn
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.nomenclature import is_missing
from crfcnv_core.io.table import ColumnData, ColumnType, Table

WIGGLE_PREAMBLE = "wiggle"  # marks a table as a wiggle track, for format detection
DETECTION_BYTES = 10_000  # length of the prefix in which the first declaration must lie
DECLARATION_LINE = re.compile(r"(?i)(fixed|variable)Step[ \t]+([^\r\n]*)")
METADATA_LINE = re.compile(r"(?:#|track\s|browser\s)[^\r\n]*")


class _Block(NamedTuple):
    """The bins that follow one declaration line."""

    chromosome: str
    start: np.ndarray
    end: np.ndarray
    values: np.ndarray


def is_wiggle(data: bytes) -> bool:
    """Return whether a wiggle declaration occurs near the start of `data`."""
    return bool(re.search(rb"(?im)^\s*(fixed|variable)Step\s", data[:DETECTION_BYTES]))


def parse_wiggle(data: bytes) -> Table:
    """Parse the UTF-8 track `data` as chromosome, start, end (1-based, closed) and value."""
    text = data.decode(errors="replace")
    declarations = list(DECLARATION_LINE.finditer(text))
    if not declarations:
        raise InputError("the wiggle declaration gives no chrom=, start= or step=.")
    end_offsets = [declaration.start() for declaration in declarations[1:]] + [len(text)]
    blocks = [
        _parse_block(text, declaration, end_offset)
        for declaration, end_offset in zip(declarations, end_offsets, strict=True)
    ]
    bin_counts = [len(block.values) for block in blocks]
    block_indices = np.repeat(np.arange(len(blocks), dtype=np.int32), bin_counts)
    chromosomes = [block.chromosome for block in blocks]
    columns = [
        CategoricalColumn(block_indices, chromosomes).rename_categories(chromosomes),
        np.concatenate([block.start for block in blocks]),
        np.concatenate([block.end for block in blocks]),
        np.concatenate([block.values for block in blocks]),
    ]

    def load_columns(column_types: dict[int, ColumnType]) -> ColumnData:
        for index, column_type in column_types.items():
            if (column_type == "string") != isinstance(columns[index], CategoricalColumn):
                raise InputError("a wiggle track holds only positions and values.")
        return {index: columns[index] for index in column_types}

    return Table(["chromosome", "start", "end", "value"], [], load_columns, WIGGLE_PREAMBLE)


def _parse_block(text: str, declaration: re.Match, end_offset: int) -> _Block:
    step_type, attribute_text = declaration.groups()
    attributes = {
        key.lower(): value for key, value in re.findall(r'(\w+)="?([^\s"]+)', attribute_text)
    }
    cells = METADATA_LINE.sub("", text[declaration.end() : end_offset]).split()
    try:
        values = np.array(cells, np.float64)
    except ValueError:
        values = np.array([_parse_value(cell, text, declaration.end()) for cell in cells])
    try:
        if step_type.lower() == "variable":
            start, values = values.reshape(-1, 2).T
        else:
            step = int(attributes.get("step", 1))
            start = int(attributes["start"]) + step * np.arange(len(values), dtype=float)
        end = start + int(attributes.get("span", 1)) - 1
        return _Block(attributes["chrom"], start, end, values)
    except KeyError, ValueError, OverflowError:
        line_number = _get_line_number(text, declaration.start())
        raise InputError(
            f"the block on line {line_number} needs chrom= and integers for "
            "start=, step= and span=, or a position before each value."
        ) from None


def _parse_value(cell: str, text: str, block_offset: int) -> float:
    try:
        return np.nan if is_missing(cell) else float(cell)
    except ValueError:
        line_number = _get_line_number(text, text.find(cell, block_offset))
        raise InputError(
            f"line {line_number} holds {format_truncated(cell)}, which is not a number."
        ) from None


def _get_line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
