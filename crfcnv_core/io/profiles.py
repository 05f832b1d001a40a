"""Writer for profiles, as a long table of probes, and reader for its per-sample columns."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import repeat
from typing import Any, TextIO

import msgspec
import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.allele_columns import tabulate_alleles
from crfcnv_core.io.arrow_columns import CellError
from crfcnv_core.io.atomic import PathLike, open_atomic
from crfcnv_core.io.escaping import MISSING_CELL, escape_formula, format_cells, write_rows
from crfcnv_core.io.table import ColumnData, Table
from crfcnv_core.profile import PROBE_COLUMNS, Alleles, Profile

OPTIONAL_COLUMNS = [name for name in PROBE_COLUMNS if name not in {"start", "end", "log2"}]
# The scalar fields of Profile. Each has a column if it differs from its default in any sample.
ATTRIBUTE_FIELDS = {
    field.name: field
    for field in fields(Profile)
    if (isinstance(field.default, str | float | int) or field.name == "build")
    and field.name not in {"missing_count", "source_digest"}  # they describe the original file
}
ATTRIBUTE_PREFIX = "crfcnv_"  # so that a user's own `sex` column is not interpreted
CHUNK_PROBE_COUNT = 100_000  # probes formatted at a time, which bounds memory use
GZIP_LEVEL = 6  # the default of the gzip command


def write_profiles(
    profiles: Sequence[Profile], path: PathLike, inputs: Sequence[PathLike] = ()
) -> None:
    """Write a long table, 1-based and at full precision, that reads back as the same profiles.

    Args:
        profiles: The samples.
        path: The output file: `.tsv` or `.txt`, optionally followed by `.gz`.
        inputs: Files that must not be overwritten.
    """
    if not re.search(r"(?i)\.(tsv|txt)(\.gz)?$", str(path)):
        raise InputError(f"{path}: the output's name must end in .tsv or .tsv.gz.")
    profiles = list(profiles)
    column_names = _choose_probe_columns(profiles)
    attribute_names = [
        name
        for name, field in ATTRIBUTE_FIELDS.items()
        if any(getattr(profile, name) != field.default for profile in profiles)
    ]
    allele_names = list({name: None for profile in profiles for name in tabulate_alleles(profile)})
    attribute_headers = [ATTRIBUTE_PREFIX + name for name in attribute_names]
    with _open_output(path, inputs) as file:
        write_rows(
            file, [["sample", "chromosome", *column_names, *allele_names, *attribute_headers]]
        )
        for profile in profiles:
            _write_profile(file, profile, column_names, allele_names, attribute_names)


def find_attribute_columns(table: Table) -> dict[str, int]:
    """Return the column index in `table` of each Profile field that `write_profiles` stored."""
    headers = {ATTRIBUTE_PREFIX + name: name for name in ATTRIBUTE_FIELDS}
    return {headers[name]: index for index, name in enumerate(table.header) if name in headers}


def parse_sample_attributes(
    table: Table, sample_column_index: int | None, data: ColumnData
) -> dict[str, dict[str, Any]]:
    """Parse the Profile fields that `write_profiles` stored, from each sample's first row.

    Args:
        table: The table.
        sample_column_index: Index of its sample column, if it has one.
        data: That column and those of `find_attribute_columns`, as strings.

    Returns:
        The values by sample name and field name; empty if the table stores none.
    """
    column_indices = find_attribute_columns(table)
    if sample_column_index is None or not column_indices:
        return {}
    samples = data[sample_column_index]
    attributes: dict[str, dict[str, Any]] = {}
    for code, row_index in zip(*np.unique(samples.codes, return_index=True), strict=True):
        if not (sample := samples.categories[code]):
            continue
        attributes[sample] = {}
        for name, column_index in column_indices.items():
            codes, cells = data[column_index]
            with table.locate_cell_errors(column_index):
                attributes[sample][name] = _parse_attribute(
                    name, cells[codes[row_index]], row_index
                )
    return attributes


def _parse_attribute(name: str, cell: str, row_index: int) -> Any:
    field = ATTRIBUTE_FIELDS[name]
    if cell in {"", MISSING_CELL}:
        return field.default
    try:
        return msgspec.convert(cell, field.type, strict=False)
    except msgspec.ValidationError:
        raise CellError(row_index, cell, f"a value of {name}") from None


def _choose_probe_columns(profiles: Sequence[Profile]) -> list[str]:
    has_bins = any((profile.end > profile.start + 1).any() for profile in profiles)
    required_names = ["position", "end", "log2"] if has_bins else ["position", "log2"]
    optional_names = [
        name
        for name in OPTIONAL_COLUMNS
        if any(getattr(profile, name) is not None for profile in profiles)
    ]
    return required_names + optional_names


def _write_profile(
    file: TextIO,
    profile: Profile,
    column_names: list[str],
    allele_names: list[str],
    attribute_names: list[str],
) -> None:
    sample_cells = repeat(escape_formula(profile.name))
    attributes = (getattr(profile, name) for name in attribute_names)
    attribute_columns = [
        repeat(MISSING_CELL if value is None else escape_formula(str(value)))
        for value in attributes
    ]
    probe_alleles, other_alleles = _split_alleles(profile, allele_names)
    for chromosome, probes in profile.iter_chromosomes():
        chromosome_cells = repeat(escape_formula(chromosome))
        for first in range(probes.start, probes.stop, CHUNK_PROBE_COUNT):
            chunk = slice(first, min(first + CHUNK_PROBE_COUNT, probes.stop))
            columns = (_format_probe_column(profile, name, chunk) for name in column_names)
            alleles = (format_cells(values[chunk], decimals=None) for values in probe_alleles)
            rows = zip(
                sample_cells, chromosome_cells, *columns, *alleles, *attribute_columns, strict=False
            )
            write_rows(file, rows)
    if profile.alleles is not None:  # a SNP at no probe's position has a row with no log2 ratio
        snps = profile.alleles.select_snps(~_select_probe_snps(profile.alleles, profile))
        names = format_cells(
            np.array(profile.chromosomes)[profile.chromosome_index[snps.probe_index]]
        )
        loci = dict.fromkeys(("position", "end"), format_cells(snps.position + 1))
        cells = (loci.get(name, repeat(MISSING_CELL)) for name in column_names)
        alleles = (format_cells(values, decimals=None) for values in other_alleles)
        write_rows(
            file, zip(sample_cells, names, *cells, *alleles, *attribute_columns, strict=False)
        )


def _select_probe_snps(alleles: Alleles, profile: Profile) -> np.ndarray:
    """Return a mask of the SNPs that share a probe's row: the first at that probe's position."""
    is_first = np.diff(alleles.probe_index, prepend=-1) > 0
    return is_first & (alleles.position == profile.start[alleles.probe_index])


def _split_alleles(profile: Profile, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns `names` at every probe, and at the SNPs that need rows of their own."""
    at_probes, alleles = np.full((len(names), len(profile)), np.nan), profile.alleles
    if alleles is None:
        return at_probes, at_probes[:, :0]
    columns, mask = tabulate_alleles(profile), _select_probe_snps(alleles, profile)
    values = np.array([columns.get(name, np.full(len(mask), np.nan)) for name in names])
    at_probes[:, alleles.probe_index[mask]] = values[:, mask]
    return at_probes, values[:, ~mask]


def _format_probe_column(profile: Profile, name: str, chunk: slice) -> Iterable:
    if name == "position":
        return format_cells(profile.start[chunk] + 1)
    values = getattr(profile, name)
    if values is None:
        return repeat(MISSING_CELL)
    if name == "copy_number":
        return [label if label >= 0 else MISSING_CELL for label in format_cells(values[chunk])]
    return format_cells(values[chunk], decimals=None)


@contextmanager
def _open_output(path: PathLike, inputs: Sequence[PathLike]) -> Iterator[TextIO]:
    """Open `path` atomically, with reproducible gzip compression if it ends in `.gz`."""
    with open_atomic(path, inputs) as file:
        if str(path).lower().endswith(".gz"):
            gzip_file = gzip.GzipFile("", "wb", GZIP_LEVEL, file.buffer, mtime=0)
            with io.TextIOWrapper(gzip_file, "utf-8", newline="") as compressed_file:
                yield compressed_file
        else:
            yield file
