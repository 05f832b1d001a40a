"""Reader and writer for labels: intervals with a known copy number or number of breakpoints."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.arrow_columns import CategoricalColumn, CellError
from crfcnv_core.io.escaping import (
    escape_formula,
    format_truncated,
    sanitise_identifier,
    write_rows,
)
from crfcnv_core.io.intervals import BED_NAME_COLUMN, MAX_INTERVALS, IntervalTable, read_intervals
from crfcnv_core.io.nomenclature import parse_copy_number
from crfcnv_core.io.source import Source, prefix_errors
from crfcnv_core.profile import BreakpointLabel
from crfcnv_core.states import CNVKIT_THRESHOLDS, MAX_COPY_NUMBER, NEUTRAL

SEGMENT_MEAN_HEADERS = ("segmean", "segmentmean", "meanlog2copyratio", "log2")
# Headers under which a label is a word, such as `gain`.
CALL_HEADERS = (
    "call",
    "label",
    "state",
    "status",
    "type",
    "svtype",
    "event",
)
DIGEST_HEADER = "sampledigest"
BREAKPOINT_HEADERS = ("minbreakpoints", "maxbreakpoints")
LOSS_THRESHOLD, GAIN_THRESHOLD = CNVKIT_THRESHOLDS[1:3]  # log2; they allow for normal cells
MAX_SEGMENT_MEAN = 10  # log2; above MAX_COPY_NUMBER, so clipping to it only prevents overflow


class Label(NamedTuple):
    """An interval with a known copy number. The field names are the header of a label file.

    Attributes:
        sample: Sample name, or None for every sample.
        chromosome: Chromosome name, in any spelling.
        start: First base, 0-based.
        end: End, exclusive.
        copy_number: Total copy number.
        sample_digest: `Profile.identity` of the sample. If given, the name is not matched.
    """

    sample: str | None
    chromosome: str
    start: int
    end: int
    copy_number: int
    sample_digest: str | None = None


def read_labels(source: Source) -> list[Label]:
    """Read a file of copy-number labels.

    Args:
        source: A BED, SEG or `.cns` file, or a table such as the `.tsv` output.

    Returns:
        The labels in file order, without the rows whose copy number is missing.
    """
    with prefix_errors(source):
        track = read_intervals(source)
        if _has_breakpoint_columns(track):
            raise InputError(
                "breakpoint labels do not constrain calls; attach them to the samples as their "
                "ground truth."
            )
        return _parse_copy_number_labels(track)


def read_any_labels(source: Source) -> list[Label] | list[BreakpointLabel]:
    """Read breakpoint labels if `source` has their columns, and otherwise as `read_labels` does."""
    with prefix_errors(source):
        track = read_intervals(source)
        if _has_breakpoint_columns(track):
            return _parse_breakpoint_labels(track)
        return _parse_copy_number_labels(track)


def _has_breakpoint_columns(track: IntervalTable) -> bool:
    return not set(track.header_keys).isdisjoint(BREAKPOINT_HEADERS)


def _read_sample_columns(track: IntervalTable) -> list[list[str]]:
    """Return the sample names and the sample digests, which are empty where there is no column."""
    keys = track.header_keys
    digest_index = keys.index(DIGEST_HEADER) if DIGEST_HEADER in keys else None
    return [
        [""] * len(track.intervals) if index is None else track.read_strings(index)
        for index in (track.roles.get("sample"), digest_index)
    ]


def _parse_breakpoint_labels(track: IntervalTable) -> list[BreakpointLabel]:
    if not set(BREAKPOINT_HEADERS) <= set(track.header_keys):
        raise InputError("breakpoint labels need the columns min_breakpoints and max_breakpoints.")
    limits = (
        track.table.read_column(track.header_keys.index(key), "float")[track.row_indices].tolist()
        for key in BREAKPOINT_HEADERS
    )
    labels = []
    for sample, digest, (chromosome, start, end), minimum, maximum in zip(
        *_read_sample_columns(track), track.intervals, *limits, strict=True
    ):
        is_bounded = maximum < np.inf
        is_valid = minimum.is_integer() and 0 <= minimum <= MAX_INTERVALS
        if not is_valid or (is_bounded and not (maximum.is_integer() and maximum >= minimum)):
            raise InputError(
                f"the label at {format_truncated(f'{chromosome}:{start + 1}-{end}')} has "
                f"min_breakpoints {minimum:g} and max_breakpoints {maximum:g}; they must be whole "
                "numbers from 0 in increasing order, of which the second may be empty."
            )
        counts = int(minimum), int(maximum) if is_bounded else None
        labels.append(
            BreakpointLabel(sample or None, chromosome, start, end, *counts, digest or None)
        )
    return labels


def _parse_copy_number_labels(track: IntervalTable) -> list[Label]:
    if not track.intervals:
        return []
    samples, digests = _read_sample_columns(track)
    if "sample" in track.roles or track.table.has_header:
        copy_numbers = _read_table_copy_numbers(track)
    else:
        samples, copy_numbers = _read_bed_labels(track)
    return [
        Label(sample or None, *interval, int(min(copy_number, MAX_COPY_NUMBER)), digest or None)
        for sample, interval, copy_number, digest in zip(
            samples, track.intervals, copy_numbers, digests, strict=True
        )
        if not np.isnan(copy_number)
    ]


def format_labels(labels: Iterable[Label], identities: Mapping[str, str] | None = None) -> str:
    """Return a TSV table that `read_labels` reads: 1-based, closed.

    Args:
        labels: The rows.
        identities: `Profile.identity` by sample name, for the `sample_digest` column.
    """
    rows = [
        (
            *(
                escape_formula(sample or ""),
                escape_formula(chromosome),
                start + 1,
                end,
                copy_number,
            ),
            digest or (identities or {}).get(sample or "", ""),
        )
        for sample, chromosome, start, end, copy_number, digest in labels
    ]
    buffer = io.StringIO()
    write_rows(buffer, [Label._fields, *rows])
    return buffer.getvalue()


def get_sample_aliases(sample: str) -> list[str | None]:
    """Return the values of `Label.sample` that match `sample`: None, it, and its escaped forms."""
    return list(dict.fromkeys((None, sample, escape_formula(sample), sanitise_identifier(sample))))


def is_label_for_sample(label: Label, sample: str) -> bool:
    """Return whether `label` applies to the sample named `sample`."""
    return label.sample in get_sample_aliases(sample)


def parse_copy_numbers(column: CategoricalColumn) -> np.ndarray:
    """Return the (rows,) float64 copy numbers of `column`, with NaN for missing cells.

    Raises:
        CellError: A cell is neither a non-negative integer nor a term such as "gain".
    """
    copy_numbers = [parse_copy_number(cell) for cell in column.categories]
    if None in copy_numbers:
        invalid_code = copy_numbers.index(None)
        row_index = int((column.codes == invalid_code).argmax())
        expected = "a copy number (a non-negative integer, or loss, neutral or gain)"
        raise CellError(row_index, column.categories[invalid_code], expected)
    return np.array(copy_numbers, np.float64)[column.codes]


def _read_table_copy_numbers(track: IntervalTable) -> np.ndarray:
    """Use the copy_number column, else a column of segment means, else SEG's last column."""
    if "copy_number" in track.roles:
        return _read_copy_number_column(track, track.roles["copy_number"])
    keys = track.header_keys
    mean_indices = [keys.index(name) for name in SEGMENT_MEAN_HEADERS if name in keys]
    call_indices = [keys.index(name) for name in CALL_HEADERS if name in keys]
    if mean_indices:
        column_index = mean_indices[0]
    elif call_indices and not track.table.is_numeric(call_indices[0]):
        column_index = call_indices[0]
    else:
        column_index = len(keys) - 1  # the value of a SEG file comes last, under any name
        if column_index in track.roles.values() or not track.is_seg:
            names = track.table.format_column_names(range(len(keys)))
            raise InputError(f"the table has no copy_number column, only {names}.")
    if track.table.is_numeric(column_index):
        values = track.table.read_column(column_index, "float")[track.row_indices]
        if mean_indices or ((values < 0) | (np.floor(values) < values)).any():
            return _convert_segment_means(values)
    return _read_copy_number_column(track, column_index)


def _convert_segment_means(log2: np.ndarray) -> np.ndarray:
    """Round to the nearest copy number, which is neutral only between the two thresholds."""
    nearest = (NEUTRAL * np.exp2(log2.clip(max=MAX_SEGMENT_MEAN))).round()
    altered = np.where(log2 < 0, nearest.clip(max=NEUTRAL - 1), nearest.clip(min=NEUTRAL + 1))
    return np.where((log2 >= LOSS_THRESHOLD) & (log2 <= GAIN_THRESHOLD), NEUTRAL, altered)


def _read_bed_labels(track: IntervalTable) -> tuple[list[str], np.ndarray]:
    """The name is `SAMPLE:CN3` (crfcnv), a sample (CNVkit) or a copy number."""
    column_count = len(track.header_keys)
    if column_count <= BED_NAME_COLUMN:
        raise InputError("the BED file has no copy numbers; put them in column 4.")
    names = track.read_strings(BED_NAME_COLUMN)
    matches = [match for name in names if (match := re.fullmatch(r"(.*):CN(\d{1,3})", name))]
    if len(matches) == len(names):
        return [match[1] for match in matches], np.array([float(match[2]) for match in matches])
    if column_count == 5 and any(map(_is_sample_name, set(names))):
        return names, _read_copy_number_column(track, BED_NAME_COLUMN + 1)
    return [""] * len(names), _read_copy_number_column(track, BED_NAME_COLUMN)


def _is_sample_name(cell: str) -> bool:
    """Return whether `cell` is not a copy number, or has a leading zero like 001."""
    return parse_copy_number(cell) is None or bool(re.match(r"0\d", cell))


def _read_copy_number_column(track: IntervalTable, column_index: int) -> np.ndarray:
    column = track.table.read_column(column_index, "string")
    with track.table.locate_cell_errors(column_index):
        return parse_copy_numbers(column)[track.row_indices]
