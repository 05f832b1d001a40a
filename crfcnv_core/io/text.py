"""Delimited text: detection of the delimiter and header. `text_body` parses the data rows."""

import re
from collections import Counter
from itertools import islice, takewhile

from crfcnv_core.io.table import NUMBER_PATTERN, PREVIEW_ROW_COUNT, HeaderPredicate, Table
from crfcnv_core.io.text_body import COMMENT_LINE, TextBody, split_line

DELIMITERS = "\t;,|"  # in order of preference; a space is the last resort
# These limits are set by hand. They bound the cost of detection on a large or malformed file.
HEADER_SEARCH_LINES = 300  # lines in which the header must lie, after any leading comments
HEADER_SEARCH_BYTES = 1 << 22  # the same range, in bytes
DELIMITER_SAMPLE_LINES = 20  # lines at the end of that range on which delimiters are scored
DELIMITER_SAMPLE_LENGTH = 1000  # characters of each such line
MAX_SCORED_CELLS = 50  # leading cells by which a row is scored as a header
SUMMARY_SEARCH_BYTES = 100_000  # length of the suffix that is searched for summary rows
MAX_SUMMARY_ROWS = 2  # a longer run is a sample that is named like a summary row

# A SAM header, as GATK writes; or all but the last ten comments, of which one may be the header.
LONG_PREAMBLE = re.compile(
    rb"(?:@[A-Z]{2}\t[^\r\n]*\r?\n)++"
    rb'|(?:"?[#!][^\r\n]*\r?\n(?=(?:"?[#!][^\r\n]*\r?\n){10}))*+'
)
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
SUMMARY_ROW = re.compile(rb'(?i)"?((grand )?totals?|sum|average|mean):?"?[\t;,]')


def parse_text_table(data: bytes, is_known_column: HeaderPredicate) -> Table:
    """Detect the delimiter, preamble and header of a delimited text file.

    Args:
        data: The file's content, in UTF-8.
        is_known_column: Recognises the names that a header is expected to contain.

    Returns:
        A table whose data rows are not parsed yet.
    """
    data = _strip_summary_rows(data)
    long_preamble = LONG_PREAMBLE.match(data)
    search_start = long_preamble.end() if long_preamble else 0
    line_matches = LINE.finditer(data, search_start, search_start + HEADER_SEARCH_BYTES)
    raw_lines = [match[0] for match in islice(line_matches, HEADER_SEARCH_LINES)]
    lines = [line.decode(errors="replace").rstrip("\r\n") for line in raw_lines]

    delimiter = _detect_delimiter(lines, is_known_column)
    rows = [split_line(line, delimiter) for line in lines]
    content_indices = [
        index
        for index, line in enumerate(lines)
        if not COMMENT_LINE.match(line) and any(rows[index])
    ]
    header_index, body_index = _locate_header_and_body(rows, content_indices, is_known_column)
    preview_rows = list(islice(filter(any, rows[body_index:]), PREVIEW_ROW_COUNT))
    body_rows = [rows[index] for index in content_indices if index >= body_index]
    width = _compute_modal_width(body_rows or preview_rows)
    if header_index is None:
        header = _create_empty_header(preview_rows, width)
        header_line, preamble_lines = b"", raw_lines[:body_index]
    else:
        header = _align_header(rows[header_index], preview_rows, width)
        header_line = raw_lines[header_index].rstrip(b"\r\n")
        preamble_lines = raw_lines[:header_index]

    body = TextBody(
        data=data,
        offset=search_start + sum(map(len, raw_lines[:body_index])),
        delimiter=delimiter,
        column_count=len(header),
        first_line_number=data.count(b"\n", 0, search_start) + body_index + 1,
        header_line=header_line,
        preview_rows=[row[: len(header)] for row in preview_rows if len(row) >= len(header)],
    )
    preamble = b"".join([data[:search_start], *preamble_lines]).decode(errors="replace")
    return Table(header, body.preview_rows, body.load_columns, preamble, body.first_line_number)


def _strip_summary_rows(data: bytes) -> bytes:
    """Remove a spreadsheet's trailing totals, which would otherwise be read as probes."""
    last_lines = data[-SUMMARY_SEARCH_BYTES:].rstrip().rsplit(b"\n", MAX_SUMMARY_ROWS + 1)[1:]
    summary_rows = list(takewhile(SUMMARY_ROW.match, reversed(last_lines)))
    if 0 < len(summary_rows) < len(last_lines):
        return data[: data.rindex(summary_rows[-1])]
    return data


def _detect_delimiter(lines: list[str], is_known_column: HeaderPredicate) -> str:
    """Return the delimiter that yields the most numbers and recognised column names."""
    sample_lines = [line[:DELIMITER_SAMPLE_LENGTH] for line in lines if line.strip()]
    sample_lines = sample_lines[-DELIMITER_SAMPLE_LINES:]

    def count_recognised_cells(delimiter: str) -> list[int]:
        rows = (split_line(line, delimiter) for line in sample_lines)
        return [
            sum(bool(NUMBER_PATTERN.fullmatch(cell)) or is_known_column(cell) for cell in row)
            for row in rows
            if len(row) > 1
        ]

    def score_delimiter(delimiter: str) -> int:
        return sum(count_recognised_cells(delimiter))

    best_delimiter = max(DELIMITERS, key=score_delimiter)
    tabular_line_count = sum(count > 1 for count in count_recognised_cells(best_delimiter))
    if 2 * tabular_line_count > len(sample_lines):
        return best_delimiter
    return max(best_delimiter, " ", key=score_delimiter)  # last, because names contain spaces


def _compute_modal_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _locate_header_and_body(
    rows: list[list[str]], content_indices: list[int], is_known_column: HeaderPredicate
) -> tuple[int | None, int]:
    """Return the index of the header row, or None, and the index of the first data row."""
    width = _compute_modal_width([rows[index] for index in content_indices[-PREVIEW_ROW_COUNT:]])

    def score_header(index: int) -> int:
        # A comment can be the header only if it has the table's width; otherwise it is prose.
        if len(rows[index]) != width and index not in content_indices:
            return 0
        return len(set(filter(is_known_column, rows[index][:MAX_SCORED_CELLS])))

    scores = [score_header(index) for index in range(len(rows))]
    if max(scores, default=0) > 1:
        header_index = scores.index(max(scores))
        return header_index, header_index + 1
    return _locate_unrecognised_header(rows, content_indices, width)


def _locate_unrecognised_header(
    rows: list[list[str]], content_indices: list[int], width: int
) -> tuple[int | None, int]:
    """Use the row above the first numeric row as the header, if it names enough columns."""
    if not content_indices:
        return None, len(rows)
    numeric_indices = (
        index
        for index in content_indices
        if len(rows[index]) == width and any(map(NUMBER_PATTERN.fullmatch, rows[index]))
    )
    body_index = next(numeric_indices, None)
    if body_index is None:
        return content_indices[0], content_indices[0] + 1
    header_index = max((index for index in content_indices if index < body_index), default=None)
    if header_index is not None and sum(map(bool, rows[header_index])) >= max(width - 1, 2):
        return header_index, body_index
    return None, body_index


def _create_empty_header(preview_rows: list[list[str]], width: int) -> list[str]:
    has_trailing_delimiter = width > 3 and not any(row[-1] for row in preview_rows)
    return [""] * (width - 1 if has_trailing_delimiter else width)


def _align_header(header: list[str], preview_rows: list[list[str]], width: int) -> list[str]:
    """Pad or trim `header` to the `width` of the data rows."""
    if width == len(header) + 1:
        # R writes no name for its column of row names; other tools end each row with a delimiter.
        has_row_names = any(any(row[len(header) :]) for row in preview_rows)
        return ["", *header] if has_row_names else [*header, ""]
    return header if any(header[width:]) else header[:width]
