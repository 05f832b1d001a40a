"""The columns of a table that hold allele fractions or counts, and FACETS's snp-pileup."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.bins import encode_positions
from crfcnv_core.io.arrow_columns import CellError
from crfcnv_core.io.columns import (
    ALLELE_HEADERS,
    find_column_roles,
    normalise_header,
    split_sample_prefix,
)
from crfcnv_core.io.samples import ProbeColumns
from crfcnv_core.io.table import ColumnData, ColumnType, Table
from crfcnv_core.profile import Profile

COUNT_PAIRS = (("ref_count", "alt_count"), ("normal_ref_count", "normal_alt_count"))
NON_POLYMORPHIC_BAF = 2  # PennCNV's code for a probe with no SNP
MAX_BAF_OVERSHOOT = 0.5  # normalisation may leave a BAF this far outside 0 to 1

# Set by hand, after the defaults of FACETS.
MIN_PILEUP_NORMAL_DEPTH = 20
PILEUP_WINDOW = 250  # bases; loci within one share reads, so one of them is kept
PILEUP_RELATIVE_VARIANCE = 0.01  # of a depth ratio, beyond the Poisson variance


def find_sample_baf_columns(table: Table, value_columns: dict[int, str]) -> dict[int, int]:
    """Return, by the index of a sample's value column, that of its `NAME.B Allele Freq`."""
    baf_keys = ALLELE_HEADERS["baf"].split()
    indices = {
        sample: index
        for index, name in enumerate(table.header)
        for sample, key in split_sample_prefix(name)
        if key in baf_keys
    }
    return {index: indices[name] for index, name in value_columns.items() if name in indices}


def parse_allele_column(table: Table, role: str, column_index: int, data: ColumnData) -> np.ndarray:
    """Validate the parsed column `column_index`, whose `role` is a key of ALLELE_HEADERS.

    Returns:
        (rows,) values, NaN where they are missing.
    """
    values = data[column_index]
    if role == "baf":
        values = np.where(values == NON_POLYMORPHIC_BAF, np.nan, values)
        is_invalid, expected = abs(values - 0.5) > 0.5 + MAX_BAF_OVERSHOOT, "a fraction from 0 to 1"
    elif role == "germline_genotype":
        is_invalid, expected = ~np.isin(values, (0, 0.5, 1)) & ~np.isnan(values), "0, 0.5 or 1"
    else:
        is_invalid, expected = (values < 0) | np.isinf(values), "a count of reads"
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        with table.locate_cell_errors(column_index):
            raise CellError(row_index, f"{values[row_index]:g}", expected)
    return values


def read_allele_columns(
    table: Table, roles: dict[str, int], data: ColumnData, baf_columns: Mapping[int, int] = {}
) -> ProbeColumns:
    """Return the (rows,) columns of `data` whose role in `roles` is a key of ALLELE_HEADERS.

    Each of the `baf_columns` of a wide table is included, for `pop_sample_bafs`.
    """
    sample_bafs = {
        f"baf {value_index}": parse_allele_column(table, "baf", index, data)
        for value_index, index in baf_columns.items()
    }
    return sample_bafs | {
        role: parse_allele_column(table, role, index, data)
        for role, index in roles.items()
        if role in ALLELE_HEADERS
    }


def pop_sample_bafs(columns: ProbeColumns, value_indices: Iterable[int]) -> dict[int, ProbeColumns]:
    """Remove the BAFs of a wide table from `columns`; return each under "baf", by value column."""
    return {
        index: {"baf": columns.pop(key)} if (key := f"baf {index}") in columns else {}
        for index in value_indices
    }


def tabulate_alleles(profile: Profile) -> ProbeColumns:
    """Return the (SNPs,) columns from which the alleles of `profile` are read back, if any."""
    if (alleles := profile.alleles) is None:
        return {}
    columns = {} if np.isnan(alleles.genotype).all() else {"germline_genotype": alleles.genotype}
    if alleles.depth is None:
        return {"baf": alleles.baf} | columns
    alt_count = (alleles.baf * alleles.depth).round(6)
    return {"ref_count": alleles.depth - alt_count, "alt_count": alt_count} | columns


def convert_pileup(table: Table) -> Table:
    """Convert snp-pileup's counts to log2 ratios and allele counts; return any other table as is.

    File 1 is the normal, and each further file is a tumour.
    """
    indices = {normalise_header(name): index for index, name in enumerate(table.header)}
    if not indices.keys() >= {"chromosome", "position", "file1r", "file1a"}:
        return table
    numbers = [n for n in range(1, len(indices)) if indices.keys() >= {f"file{n}r", f"file{n}a"}]
    if len(numbers) < 2:
        raise InputError("the pileup has one file; run snp-pileup on the normal and the tumour.")
    roles = find_column_roles(table.header)
    count_indices = [indices[f"file{number}{allele}"] for number in numbers for allele in "ra"]
    column_types: dict[int, ColumnType] = dict.fromkeys(count_indices, "float")
    column_types[roles["chromosome"]], column_types[roles["position"]] = "string", "integer"
    data = table.read_columns(column_types)
    chromosome, position = data[roles["chromosome"]], data[roles["position"]]
    counts = [parse_allele_column(table, "ref_count", index, data) for index in count_indices]
    normal, *tumours = np.reshape(counts, (len(numbers), 2, -1))
    rows = _select_pileup_rows(chromosome.codes, position, normal)
    normal, names = normal[:, rows], np.array(chromosome.categories)[chromosome.codes[rows]]
    frames = []
    for number, tumour in zip(numbers[1:], tumours, strict=True):
        depth, normal_depth = tumour[:, rows].sum(axis=0) + 0.5, normal.sum(axis=0) + 0.5
        log2 = np.log2(depth / normal_depth)
        log2 -= np.nanmedian(log2)
        # The tumour's own depth would give a higher weight to the positive errors.
        expected_depth = normal_depth * np.nanmedian(depth / normal_depth)
        variance = 1 / expected_depth + 1 / normal_depth + PILEUP_RELATIVE_VARIANCE
        columns = {"chromosome": names, "position": position[rows], "log2": log2}
        columns |= dict(zip(np.ravel(COUNT_PAIRS), [*tumour[:, rows], *normal], strict=True))
        if len(tumours) > 1:
            columns["sample"] = np.full(len(rows), f"File{number}")
        frames.append(pa.table(columns | {"weight": 1 / variance}))
    merged = pa.concat_tables(frames)
    note = (
        f"Took File1 as the normal, and kept {len(rows):,} of {len(position):,} loci: "
        f"one in {PILEUP_WINDOW} bases, with at least {MIN_PILEUP_NORMAL_DEPTH} normal reads."
    )
    return replace(Table.from_arrow(merged.column_names, merged.columns), notes=(note,))


def _select_pileup_rows(codes: np.ndarray, position: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return the covered row of each window that has most reads of the normal's rarer allele."""
    rows = np.flatnonzero((normal.sum(axis=0) >= MIN_PILEUP_NORMAL_DEPTH) & (position >= 0))
    if not len(rows):
        raise InputError(f"no locus has {MIN_PILEUP_NORMAL_DEPTH} reads in File1, the normal.")
    rows = rows[np.argsort(-normal[:, rows].min(axis=0), stable=True)]
    windows = encode_positions(codes[rows], (position[rows] // PILEUP_WINDOW).astype(np.int64))
    return rows[np.unique(windows, return_index=True)[1]]
