"""Reader for the segments of any tool: SEG, `.cns`, BED, or a table with a header."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.assemblies import find_stated_build
from crfcnv_core.io.columns import (
    SCALE_HEADERS,
    SEGMENT_HEADERS,
    find_column_roles,
    is_metadata_column,
    normalise_header,
)
from crfcnv_core.io.coordinates import has_segment_widths
from crfcnv_core.io.intervals import BED_NAME_COLUMN, IntervalTable, read_intervals
from crfcnv_core.io.labels import SEGMENT_MEAN_HEADERS, parse_copy_numbers, read_labels
from crfcnv_core.io.nomenclature import is_missing
from crfcnv_core.io.source import Source, get_base_name, get_source_name
from crfcnv_core.io.table import PREVIEW_ROW_COUNT, Table

# Normalised headers, in order of preference.
COPY_NUMBER_HEADERS = ("copynumber", "cn", "totalcn", "tcnem", "tcn", "cnt", "call")
ALLELE_HEADERS = (("nmajor", "nminor"), ("majorcopynumber", "minorcopynumber"))
LOG2_HEADERS = (
    *SEGMENT_MEAN_HEADERS,
    *("segmedianlogr", "cnlrmedian", "log2copyratioposterior50"),
    *SCALE_HEADERS["log2"].split(),
)
PROBE_COUNT_HEADERS = ("probes", "nummark", "numprobes", "nummarkers", "numpointscopyratio")
# The comment with which our BED output names each analysed sample, even one with no variant.
BED_SAMPLE_COMMENT = re.compile(r"^# crfcnv: (\S+): \S+ variants? by ", re.MULTILINE)


class SegmentTable(NamedTuple):
    """The rows of a file of segments. Arrays have shape (rows,), with NaN for an unknown value.

    Attributes:
        sample_names: Every sample, in file order, including those with no row.
        samples: The sample of each row.
        intervals: Chromosome, start and end: 0-based, half-open.
        copy_number: Total copy numbers.
        log2: Log2 ratios.
        expected: The copy number that is no variant.
        probe_count: Number of probes.
        build: The genome build, if stated.
        is_sparse: Whether the format lists only variants.
    """

    sample_names: list[str]
    samples: list[str]
    intervals: list[tuple[str, int, int]]
    copy_number: np.ndarray
    log2: np.ndarray
    expected: np.ndarray
    probe_count: np.ndarray
    build: str | None = None
    is_sparse: bool = False


def is_segment_table(file_name: str, table: Table) -> bool:
    """Return whether the rows of `table`, from the file `file_name`, are segments, not probes."""
    header_keys = set(map(normalise_header, table.header))
    roles = find_column_roles(table.header) if table.has_header else {"start": 1, "end": 2}
    has_interval = roles.keys() >= {"start", "end"}
    if table.preamble.startswith("# crfcnv") or (has_interval and header_keys & SEGMENT_HEADERS):
        return True
    widths = _read_preview_widths(table, roles) if has_interval else np.zeros(0)
    if len(widths) == PREVIEW_ROW_COUNT and np.ptp(widths) <= 1:  # bins, as in ichorCNA's .cna.seg
        return False
    has_calls = bool(header_keys & {*COPY_NUMBER_HEADERS, ALLELE_HEADERS[0][0]})
    return (
        file_name.lower().endswith((".cns", ".seg"))
        or (has_interval and has_calls and not roles.keys() & SCALE_HEADERS.keys())
        or (len(widths) > 0 and has_segment_widths(widths))
    )


def read_segment_table(source: Source) -> SegmentTable:
    """Read a table of segments. Without a sample column, the sample is named after the file.

    Raises:
        InputError: The file is invalid. Use `prefix_errors` to add its name to the message.
    """
    track = read_intervals(source)
    file_name = get_base_name(get_source_name(source))
    missing = np.full(len(track.intervals), np.nan)
    intervals, copy_number, log2 = track.intervals, missing, missing
    samples = _read_samples(track)
    if track.table.has_header or file_name.lower().endswith(".seg"):
        copy_number, log2 = _read_copy_numbers(track), _read_numbers(track, LOG2_HEADERS)
        if np.isnan(np.fmin(copy_number, log2)).all() and intervals:
            log2 = _read_last_column(track, file_name)
    elif _has_bedgraph_values(track):
        log2 = _read_column(track, BED_NAME_COLUMN)
    else:
        labels = read_labels(source)
        samples = [label.sample or "" for label in labels]
        intervals = [label[1:4] for label in labels]
        copy_number = np.array([label.copy_number for label in labels], float)
        log2 = np.full(len(labels), np.nan)

    default_name = Path(file_name).stem
    samples = [name or default_name for name in samples]
    commented_names = BED_SAMPLE_COMMENT.findall(track.table.preamble)
    return SegmentTable(
        sample_names=list(dict.fromkeys(commented_names + samples)),
        samples=samples,
        intervals=intervals,
        copy_number=copy_number,
        log2=log2,
        expected=_read_numbers(track, ("expected",))[: len(samples)],
        probe_count=_read_numbers(track, PROBE_COUNT_HEADERS)[: len(samples)],
        build=find_stated_build(track.table.preamble),
        is_sparse=bool(commented_names),
    )


def _read_preview_widths(table: Table, roles: dict[str, int]) -> np.ndarray:
    indices = roles["start"], roles["end"]
    pairs = ([row[i] for i in indices if i < len(row)] for row in table.preview_rows)
    numeric_pairs = [p for p in pairs if len(p) == 2 and all(map(str.isdecimal, p))]
    return np.array([float(end) - float(start) for start, end in numeric_pairs])


def _read_samples(track: IntervalTable) -> list[str]:
    """Read the sample column; as in SEG, a column before the chromosome is one under any name."""
    index = track.roles.get("sample")
    if index is None and track.roles["chromosome"] == 1:
        index = None if is_metadata_column(track.table.header[0]) else 0
    if index is None:
        return [""] * len(track.intervals)
    return ["" if is_missing(name) else name for name in track.read_strings(index)]


def _read_column(track: IntervalTable, column_index: int) -> np.ndarray:
    return track.table.read_column(column_index, "float")[track.row_indices]


def _read_numbers(track: IntervalTable, headers: tuple[str, ...]) -> np.ndarray:
    """Read the first of `headers` that the table has, or return NaN for each row."""
    for header in headers:
        if header in track.header_keys:
            return _read_column(track, track.header_keys.index(header))
    return np.full(len(track.intervals), np.nan)


def _read_copy_numbers(track: IntervalTable) -> np.ndarray:
    """Read total copy numbers, as numbers or terms such as "gain", or else sum the alleles'."""
    keys, table = track.header_keys, track.table
    for header in COPY_NUMBER_HEADERS[:-1]:
        if header in keys and table.is_numeric(keys.index(header)):
            return _read_column(track, keys.index(header)).clip(0)  # an estimate may be negative
    for major, minor in ALLELE_HEADERS:
        if major in keys and minor in keys:
            return _read_numbers(track, (major,)) + _read_numbers(track, (minor,))
    # GATK's "call" is a sign, which its log2 column makes unnecessary.
    for header in () if set(keys) & set(LOG2_HEADERS) else COPY_NUMBER_HEADERS:
        if header in keys and not table.is_numeric(keys.index(header)):
            with table.locate_cell_errors(keys.index(header)):
                column = table.read_column(keys.index(header), "string")
                return parse_copy_numbers(column)[track.row_indices]
    return np.full(len(track.intervals), np.nan)


def _read_last_column(track: IntervalTable, file_name: str) -> np.ndarray:
    """The value of a SEG file comes last, under any name."""
    index = len(track.header_keys) - 1
    is_value = index not in track.roles.values() and track.header_keys[index] not in SEGMENT_HEADERS
    if not (is_value and file_name.lower().endswith(".seg")):
        listing = track.table.format_column_names(range(index + 1))
        raise InputError(f"the segments have no copy_number or log2 values, only {listing}.")
    return _read_column(track, index)


def _has_bedgraph_values(track: IntervalTable) -> bool:
    """Return whether column 4 holds numbers that cannot be copy numbers, and is the last."""
    if len(track.header_keys) != BED_NAME_COLUMN + 1 or not track.table.is_numeric(BED_NAME_COLUMN):
        return False
    values = _read_column(track, BED_NAME_COLUMN)
    return bool(((values < 0) | (np.floor(values) < values)).any())
