"""Bins on a regular grid: their width, and the restoration of merged and omitted rows."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.genome.bins import POSITION_BITS, encode_positions
from crfcnv_core.io.samples import ProbeColumns, take_rows
from crfcnv_core.io.scales import SHORT_SERIES_LENGTH
from crfcnv_core.io.table import MAX_ROWS, check_count
from crfcnv_core.runs import compute_offsets

# Runs of equal per-base depth are narrower than this many bases on average, and bins are not.
MAX_MEAN_RUN_WIDTH = 50
# Per-base depth is averaged over this many bases: several reads, so that bins are independent.
PER_BASE_BIN_WIDTH = 1000


class Grid(NamedTuple):
    """The layout of rows that each span whole bins.

    Attributes:
        bin_width: In bases.
        order: (rows,) row indices in genome order.
        bin_counts: (rows,) number of bins that each row spans, in that order.
        omitted_counts: (rows,) number of bins between each row and the next of its chromosome.
    """

    bin_width: int
    order: np.ndarray
    bin_counts: np.ndarray
    omitted_counts: np.ndarray


def infer_bin_width(columns: ProbeColumns) -> int:
    """Return the smallest distance between two starts on one chromosome, or 1 if there is none."""
    keys = np.sort(encode_positions(columns["chromosome_index"], columns["start"]))
    steps = np.diff(keys)
    steps = steps[(steps > 0) & (steps <= columns["start"].max())]
    return int(steps.min()) if len(steps) else 1


def find_grid(columns: ProbeColumns) -> Grid | None:
    """Return the grid of the most frequent width, or None if the rows do not lie on it."""
    widths, row_counts = np.unique_counts(columns["end"] - columns["start"])
    bin_width = int(widths[row_counts.argmax()])
    if bin_width <= 1 or widths.min() <= 0 or (columns["start"] % bin_width).any():
        return None
    keys = encode_positions(columns["chromosome_index"], columns["start"])
    order = np.argsort(keys, stable=True)
    start, end = columns["start"][order], columns["end"][order]
    has_successor = np.append(np.diff(columns["chromosome_index"][order]) == 0, False)
    gaps = np.where(has_successor, np.roll(start, -1) - end, 0)
    if (gaps < 0).any() or (gaps % bin_width).any():  # only a chromosome's last bin may be partial
        return None
    return Grid(bin_width, order, -((start - end) // bin_width), gaps // bin_width)


def restore_bins(
    columns: ProbeColumns,
    values_by_index: dict[int, np.ndarray],
    chromosomes: list[str],
    omits_zeros: bool,
    notes: list[str],
) -> tuple[ProbeColumns, dict[int, np.ndarray]]:
    """Give each bin of a regular grid its own row, so that a run of empty bins has its length.

    Args:
        columns: (rows,) coordinates and annotations.
        values_by_index: (rows,) linear values of each sample column.
        chromosomes: The names to which "chromosome_index" refers.
        omits_zeros: Whether the format lets a producer omit the bins that have no reads.
        notes: Messages for the user, to which this appends.

    Returns:
        `columns` and `values_by_index` with one row per bin. Runs of per-base depth are averaged
        over bins, and other rows that lie on no grid are unchanged.
    """
    grid = find_grid(columns)
    if grid is None:
        return _average_base_runs(columns, values_by_index, notes)
    if grid.bin_counts.max() == 1 and not grid.omitted_counts.any():
        return columns, values_by_index
    empty_mask = np.all([values == 0 for values in values_by_index.values()], axis=0)[grid.order]
    omitted_count = grid.omitted_counts.sum()
    if omitted_count + grid.bin_counts[empty_mask].sum() > grid.bin_counts[~empty_mask].sum():
        return columns, values_by_index  # targeted sequencing, which leaves most bins empty

    if merged_count := np.count_nonzero(grid.bin_counts > 1):
        notes.append(f"Rows split into bins of {grid.bin_width:,} bases: {merged_count:,}.")
    # A producer that writes some zeros omits only the bins that it has masked.
    are_zeros_omitted = omits_zeros and not empty_mask.any()
    if omitted_count and are_zeros_omitted:
        notes.append(f"Bins with no row, taken as having no reads: {omitted_count:,}.")
    elif omitted_count:
        notes.append(_describe_gaps(columns, chromosomes, grid))
    repeat_counts = grid.bin_counts + are_zeros_omitted * grid.omitted_counts
    check_count(int(repeat_counts.sum()), MAX_ROWS, f"bins of {grid.bin_width:,} bases")

    rows = np.repeat(grid.order, repeat_counts)
    columns = take_rows(columns, rows)
    start = columns["start"] + grid.bin_width * _count_within(repeat_counts)
    omitted_mask = start >= columns["end"]
    end = start + grid.bin_width
    columns |= {"start": start, "end": np.where(omitted_mask, end, end.clip(max=columns["end"]))}
    return columns, {
        index: np.where(omitted_mask, 0, values[rows]) for index, values in values_by_index.items()
    }


def _average_base_runs(
    columns: ProbeColumns, values_by_index: dict[int, np.ndarray], notes: list[str]
) -> tuple[ProbeColumns, dict[int, np.ndarray]]:
    """Bin the runs that `bedtools genomecov` and mosdepth write. Omitted bases have no reads."""
    widths = columns["end"] - columns["start"]
    covered_mask = np.any([values > 0 for values in values_by_index.values()], axis=0)
    covered_widths = widths[covered_mask]
    is_per_base = len(covered_widths) and 1 < covered_widths.mean() < MAX_MEAN_RUN_WIDTH
    if not is_per_base or covered_widths.sum() < SHORT_SERIES_LENGTH * PER_BASE_BIN_WIDTH:
        return columns, values_by_index
    keys = encode_positions(columns["chromosome_index"], columns["start"])
    order = np.argsort(keys, stable=True)
    start, end = keys[order], (keys + widths)[order]
    first_rows = np.unique(columns["chromosome_index"][order], return_index=True)[1]
    first_starts, last_ends = start[first_rows], np.maximum.reduceat(end, first_rows)
    is_targeted = 2 * covered_widths.sum() < (last_ends - first_starts).sum()
    if is_targeted or (start[1:] < end[:-1]).any():
        return columns, values_by_index

    first_starts -= columns["start"][order[first_rows]] % PER_BASE_BIN_WIDTH
    bin_counts = -((first_starts - last_ends) // PER_BASE_BIN_WIDTH)
    bin_start = first_starts.repeat(bin_counts) + PER_BASE_BIN_WIDTH * _count_within(bin_counts)
    bin_end = np.minimum(bin_start + PER_BASE_BIN_WIDTH, last_ends.repeat(bin_counts))
    run_bounds = np.column_stack([start, end]).ravel()
    means = {}
    for index, values in values_by_index.items():
        # The depth's integral is linear within a run, and constant between runs.
        sums = np.nan_to_num(values[order], posinf=0) * widths[order]
        integral = np.append(0, sums.cumsum()).repeat(2)[1:-1]
        bin_sums = np.diff(np.interp([bin_start, bin_end], run_bounds, integral), axis=0)[0]
        means[index] = bin_sums / (bin_end - bin_start)
    notes.append(f"Averaged per-base depth over bins of {PER_BASE_BIN_WIDTH:,} bases.")
    chromosome_index, position = np.divmod(bin_start, 1 << POSITION_BITS)
    bins = {"start": position, "end": position + bin_end - bin_start}
    return bins | {"chromosome_index": chromosome_index.astype(np.int32)}, means


def _count_within(lengths: np.ndarray) -> np.ndarray:
    """Return the index of each element within its run, for runs of the given `lengths`."""
    return np.arange(lengths.sum()) - compute_offsets(lengths)[:-1].repeat(lengths)


def _describe_gaps(columns: ProbeColumns, chromosomes: list[str], grid: Grid) -> str:
    longest_index = grid.omitted_counts.argmax()
    row = grid.order[longest_index]
    start = columns["end"][row]
    end = start + grid.bin_width * grid.omitted_counts[longest_index]
    return (
        f"Bins with no row, taken as masked: {grid.omitted_counts.sum():,}. If the producer omits "
        "bins with no reads, they may be homozygous deletions; the longest run is "
        f"{chromosomes[columns['chromosome_index'][row]]}:{start + 1}-{end}."
    )
