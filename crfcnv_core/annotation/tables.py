"""The tables that summarise a sample's segments: by gene, by chromosome arm, and as a whole."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TextIO

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.annotation import Gene, load_cytobands
from crfcnv_core.genome.chromosomes import get_chromosome_sort_key, normalise_chromosome_name
from crfcnv_core.genome.overlaps import IntervalIndex, Intervals, Overlaps
from crfcnv_core.io.atomic import PathLike, check_output_path
from crfcnv_core.io.escaping import format_cells, mask_missing_integers, write_columns, write_rows
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.states import NEUTRAL

type Columns = dict[str, np.ndarray]

# A gain is an amplification above this multiple of the sample's median copy number, or of two if
# that is more. That is from 5 copies in a diploid genome and from 9 in a doubled one, as in COSMIC.
AMPLIFICATION_RATIO = 2
STATUSES = ("homozygously deleted", "amplified", "lost", "gained", "LOH", "neutral")  # by priority


def build_gene_columns(sample: SampleSegments) -> Columns:
    """Summarise the segments on each of `sample.genes`.

    A gene that several segments overlap takes the one whose status is first in STATUSES, so that
    a deletion of a few exons is not lost. Among those, it takes the longest overlap.

    Returns:
        (genes,) columns in genome order, with 1-based coordinates. Where no segment overlaps a
        gene, its `status` is empty and its numbers are missing.

    Raises:
        InputError: No genes are known.
    """
    if len(sample) and not sample.genes:
        raise InputError(
            f"{sample.name}: no genes are known; give a BED or GTF file as ",
            Option("genes"),
            ", or hg19 or hg38 as ",
            Option("build"),
            ".",
        )
    genes = sort_genes(sample.genes)
    overlaps, rows = select_gene_overlaps(sample, Intervals.from_rows(genes))
    return _build_region_columns(sample, "gene", genes, overlaps, rows)


def sort_genes(genes: Sequence[Gene]) -> list[Gene]:
    """Return `genes` in genome order, whatever the spelling of their chromosomes."""
    sort_keys = {name: get_chromosome_sort_key(name)[:2] for name in {row[0] for row in genes}}
    return sorted(genes, key=lambda gene: (sort_keys[gene.chromosome], gene.start))


def select_gene_overlaps(sample: SampleSegments, genes: Intervals) -> tuple[Overlaps, np.ndarray]:
    """Return the overlaps of `genes` with segments, and the index of each covered gene's own."""
    overlaps = IntervalIndex(sample.intervals).find_overlaps(genes)
    gene_index, segment_index, length = overlaps
    order = np.lexsort([-length, classify_segments(sample)[segment_index], gene_index])
    _, first_rows = np.unique(gene_index[order], return_index=True)
    return overlaps, order[first_rows]


def build_arm_columns(sample: SampleSegments) -> Columns:
    """Summarise the segments on each chromosome arm, by the state at the median of its bases.

    Returns:
        (arms,) columns like those of `build_gene_columns`, with `log2` as the mean over the bases.
        `covered_fraction` is the part of the arm that lies in segments, and `gained_fraction` and
        `lost_fraction` are fractions of that part.

    Raises:
        InputError: The build has no cytobands.
    """
    if not (arms := _list_arms(sample.build)):
        raise InputError(
            f"{sample.name}: the chromosome arms of {sample.build or 'an unknown build'} are not "
            "known; give hg19, hg38 or hs1 as ",
            Option("build"),
            ".",
        )
    intervals = Intervals.from_rows(arms)
    overlaps = IntervalIndex(sample.intervals).find_overlaps(intervals)
    arm_index, segment_index, length = overlaps
    change = sample.change[segment_index]
    covered_length = np.bincount(arm_index, length, len(arms))
    order = np.lexsort([~sample.variant_mask[segment_index], change, arm_index])
    midpoints = (covered_length.cumsum() - covered_length / 2)[covered_length > 0]
    median_rows = order[length[order].cumsum().searchsorted(midpoints)]

    def compute_means(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(arm_index, values * length, len(arms))
        return sums / np.where(covered_length, covered_length, np.nan)

    return _build_region_columns(sample, "arm", arms, overlaps, median_rows) | {
        "log2": compute_means(sample.columns["log2"][segment_index]),
        "gained_fraction": compute_means(change > 0),
        "lost_fraction": compute_means(change < 0),
        "covered_fraction": covered_length / (intervals.end - intervals.start),
    }


def check_table_path(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Raise InputError unless `path` is a writable .tsv file that is none of `inputs`."""
    if Path(path).suffix.lower() != ".tsv":
        raise InputError(f"{path}: the table's name must end in .tsv.")
    check_output_path(path, inputs)


def write_gene_table(samples: Iterable[SampleSegments], file: TextIO) -> None:
    """Write `build_gene_columns` of each of `samples` to `file`."""
    _write_table(map(build_gene_columns, samples), file)


def write_arm_table(samples: Iterable[SampleSegments], file: TextIO) -> None:
    """Write `build_arm_columns` of each of `samples` to `file`."""
    _write_table(map(build_arm_columns, samples), file)


def write_quality_table(samples: Iterable[SampleSegments], file: TextIO) -> None:
    """Write a row of quality figures for each of `samples` to `file`, with NA for unknown ones."""
    rows = [{"sample": sample.name, **sample.get_quality_columns()} for sample in samples]
    header = list(dict.fromkeys(name for row in rows for name in row))
    write_rows(file, [header])
    write_rows(
        file, ([_format_quality_cell(name, row.get(name)) for name in header] for row in rows)
    )


# The writer of each table, by the name of its option.
TABLE_WRITERS = {
    "quality": write_quality_table,
    "gene_table": write_gene_table,
    "arm_table": write_arm_table,
}


def _write_table(sample_columns: Iterable[Columns], file: TextIO) -> None:
    """Hold one sample's rows at a time, since a cohort has millions."""
    for sample_index, columns in enumerate(sample_columns):
        if not sample_index:
            write_rows(file, [columns])
        write_columns(file, columns.values())


def _format_quality_cell(name: str, value: float | str | None) -> float | str:
    is_unknown = name in {"purity", "ploidy"} and isinstance(value, str)  # a word among numbers
    return format_cells(np.array([np.nan if is_unknown or value is None else value]))[0]


def _list_arms(build: str | None) -> list[Gene]:
    """Return the arms, except the acrocentric short arms, which no probe measures."""
    arms = []
    for (chromosome, letter), group in groupby(
        load_cytobands(build), lambda band: (band.chromosome, band.name[0])
    ):
        bands = list(group)
        if all(band.stain != "stalk" for band in bands):
            name = normalise_chromosome_name(chromosome) + letter
            arms.append(Gene(chromosome, bands[0].start, bands[-1].end, name))
    return arms


def classify_segments(sample: SampleSegments) -> np.ndarray:
    """Return the (segments,) index into STATUSES."""
    copy_number, change = sample.columns["copy_number"], sample.change
    _, start, end = sample.intervals
    baseline = NEUTRAL
    if len(sample):
        median = np.quantile(copy_number, 0.5, weights=end - start, method="inverted_cdf")
        baseline = max(int(median), NEUTRAL)
    conditions = [
        (change < 0) & (copy_number == 0),
        (change > 0) & (copy_number.astype(int) > AMPLIFICATION_RATIO * baseline),
        change < 0,
        change > 0,
        sample.variant_mask,
    ]
    return np.select(conditions, range(len(conditions)), len(conditions))


def _build_region_columns(
    sample: SampleSegments, kind: str, regions: Sequence[Gene], overlaps: Overlaps, rows: np.ndarray
) -> Columns:
    """`rows` indexes the one pair of `overlaps` that represents each region that has any."""
    region_index, segment_index, _ = overlaps
    chosen = np.full(len(regions), len(sample))  # past the last segment, where a filler is appended
    chosen[region_index[rows]] = segment_index[rows]

    def select_values(values: np.ndarray, filler: float | str = np.nan) -> np.ndarray:
        return np.append(values, filler)[chosen]

    state = 2 * sample.change + sample.variant_mask  # also tells LOH from neutral
    is_breakpoint = (np.diff(region_index) == 0) & (np.diff(state[segment_index]) != 0)
    chromosome, start, end = Intervals.from_rows(regions)
    spellings = {
        normalise_chromosome_name(name): name for name in set(sample.columns["chromosome"])
    }
    renamed = {
        name: spellings.get(normalise_chromosome_name(name), name) for name in set(chromosome)
    }
    return {
        "sample": np.full(len(regions), sample.name, object),
        kind: np.array([region.name for region in regions], object),
        "copy_number": mask_missing_integers(select_values(sample.columns["copy_number"])),
        "log2": select_values(sample.columns["log2"]),
        "status": select_values(np.array(STATUSES, object)[classify_segments(sample)], ""),
        "split": np.isin(np.arange(len(regions)), region_index[1:][is_breakpoint]),
        "minor_copy_number": mask_missing_integers(
            select_values(sample.get_column("minor_copy_number", np.nan))
        ),
        "chromosome": np.array([renamed[name] for name in chromosome], object),
        "start": start + 1,
        "end": end,
    }
