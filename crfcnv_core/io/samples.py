"""Splitting of a long probe table into samples, and operations on one sample's columns."""

from itertools import pairwise

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.bins import encode_positions
from crfcnv_core.io.arrow_columns import CategoricalColumn, CellError
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.table import check_count
from crfcnv_core.runs import compute_offsets

MAX_SAMPLES = 20_000  # a fixed cap, which must fit the int16 sort key of `split_long_table`
COORDINATE_KEYS = ("chromosome_index", "start", "end")

ProbeColumns = dict[str, np.ndarray]  # (probes,) arrays; `ProbeTable.samples` lists the keys


def get_sample_indices(sample_column: CategoricalColumn, row_mask: np.ndarray) -> np.ndarray:
    """Return the (rows,) codes of `sample_column`.

    Raises:
        CellError: A row in the (rows,) `row_mask` has no sample name.
    """
    codes, names = sample_column
    check_count(len(names), MAX_SAMPLES, "samples")
    if "" in names and (unnamed_mask := row_mask & (codes == names.index(""))).any():
        raise CellError(int(unnamed_mask.argmax()), "", "a sample name")
    return codes


def split_long_table(columns: ProbeColumns, names: list[str]) -> dict[str, ProbeColumns]:
    """Split a table that has a column of sample names.

    Args:
        columns: (rows,) coordinates, annotations, values and "sample_index".
        names: The sample names to which "sample_index" refers.

    Returns:
        The columns of each sample that has rows, in the order of `names`.
    """
    columns = dict(columns)
    codes = columns.pop("sample_index")
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes.astype(np.int16), stable=True)  # a radix sort
        codes, columns = codes[order], take_rows(columns, order)
    offsets = codes.searchsorted(np.arange(len(names) + 1, dtype=codes.dtype))
    return {
        name: _drop_missing_annotations(take_rows(columns, slice(first, stop)))
        for name, (first, stop) in zip(names, pairwise(offsets), strict=True)
        if stop > first
    }


def _drop_missing_annotations(columns: ProbeColumns) -> ProbeColumns:
    """Remove the numeric annotations that only the table's other samples have."""
    return {
        key: column
        for key, column in columns.items()
        if key in {"value", "copy_number"} or column.dtype.kind != "f" or not np.isnan(column).all()
    }


def check_name_spellings(samples: dict[str, ProbeColumns]) -> None:
    """Raise InputError if two names differ only in case and their samples share no position."""
    first_names: dict[str, str] = {}
    for name in samples:
        first_name = first_names.setdefault(name.casefold(), name)
        if first_name == name:
            continue
        first_keys, keys = (
            encode_positions(columns["chromosome_index"], columns["start"])
            for columns in (samples[first_name], samples[name])
        )
        if not np.isin(keys, first_keys).any():
            raise InputError(
                f"the samples {format_truncated(first_name)} and {format_truncated(name)} differ "
                f"only in case, with {len(first_keys):,} and {len(keys):,} rows at different "
                "positions; use one spelling, or two distinct names."
            )


def rescale_off_target_depth(columns: ProbeColumns, is_summed: bool) -> ProbeColumns:
    """Scale off-target depth, which is far lower, so that its median is that of the targets.

    Args:
        columns: One sample's columns, which include the mask "on_target".
        is_summed: Whether the values are sums over the bin, and not means.
    """
    values, target_mask = columns["value"], columns["on_target"]
    depth = values / (columns["end"] - columns["start"]).clip(1) if is_summed else values
    covered_mask = (depth > 0) & (depth < np.inf)
    on_target, off_target = depth[covered_mask & target_mask], depth[covered_mask & ~target_mask]
    if not len(on_target) or not len(off_target):
        return columns
    factor = np.median(on_target) / np.median(off_target)
    return columns | {"value": np.where(target_mask | ~covered_mask, values, factor * values)}


def merge_replicates(columns: ProbeColumns) -> ProbeColumns:
    """Return `columns` with one row per interval, holding the median of its non-missing values."""
    values = columns["value"]
    order = np.lexsort([values, *(columns[key] for key in reversed(COORDINATE_KEYS))])
    order = order[~np.isnan(values[order])]
    intervals = np.stack([columns[key][order] for key in COORDINATE_KEYS])
    _, replicate_counts = np.unique(intervals, axis=1, return_counts=True)
    group_starts = compute_offsets(replicate_counts)[:-1]
    lower_rows = order[group_starts + (replicate_counts - 1) // 2]
    upper_rows = order[group_starts + replicate_counts // 2]
    medians = values[lower_rows] / 2 + values[upper_rows] / 2
    return take_rows(columns, lower_rows) | {"value": medians}


def take_rows(columns: ProbeColumns, rows: slice | np.ndarray) -> ProbeColumns:
    """Return the `rows`, given as a slice, indices or a mask, of each of the `columns`."""
    return {key: column[rows] for key, column in columns.items()}
