"""Files of segments as samples of a cohort: which segments are gains, and which are losses."""

import os
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from crfcnv_core.cohort.segments import (
    SEGMENT_DTYPE,
    SegmentedSample,
    compute_base_median,
    compute_levels,
    scale_to_ploidy,
)
from crfcnv_core.diagnostics import Diagnostic, InputError, Option
from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import normalise_chromosome_name, select_autosomes
from crfcnv_core.genome.overlaps import Intervals
from crfcnv_core.io.columns import is_known_column
from crfcnv_core.io.containers import open_table
from crfcnv_core.io.nomenclature import canonicalise_chromosome_names
from crfcnv_core.io.segment_tables import SegmentTable, is_segment_table, read_segment_table
from crfcnv_core.io.source import (
    Source,
    Upload,
    get_base_name,
    get_source_name,
    prefix_errors,
    read_content,
)
from crfcnv_core.io.variant_lists import is_variant_list, parse_variant_list
from crfcnv_core.profile import EMPTY_BIN_LOG2
from crfcnv_core.states import CNVKIT_THRESHOLDS, MAX_COPY_NUMBER, NEUTRAL

MIN_TILED_BASES = 2.4e9  # for each sample; about 90% of the measurable human autosomes
AUTOSOME = ""  # among chromosome types; that of any other chromosome is its normalised name


@dataclass(frozen=True)
class SegmentOptions:
    """How to read segments.

    Attributes:
        loss_threshold: A segment with no copy number is lost below this log2 ratio.
        gain_threshold: It is gained above this log2 ratio.
        build: The genome build, which replaces any that the file states.
    """

    loss_threshold: float = CNVKIT_THRESHOLDS[1]
    gain_threshold: float = CNVKIT_THRESHOLDS[2]
    build: str | None = None

    def __post_init__(self) -> None:
        if not self.loss_threshold < 0:
            raise InputError(Option("loss_threshold"), f" is {self.loss_threshold}, not below 0.")
        if not self.gain_threshold > 0:
            raise InputError(Option("gain_threshold"), f" is {self.gain_threshold}, not above 0.")


class SegmentFile(NamedTuple):
    """The samples of one file, and messages on what was assumed in reading them."""

    samples: list[SegmentedSample]
    notes: list[str]


def read_segment_file(source: Source, options: SegmentOptions) -> SegmentFile | None:
    """Read the segments in `source`, or return None if it does not hold segments.

    Raises:
        InputError: The file is unreadable, or its segments are invalid.
    """
    name = get_source_name(source)
    with prefix_errors(source):
        if isinstance(source, str | os.PathLike | Upload):
            content = read_content(source)
            if is_variant_list(content):
                return _split_samples(parse_variant_list(content), options)
            source = Upload(name, content, len(content))  # so that it is decompressed only once
        try:
            table = open_table(source, is_known_column)
        except InputError:
            return None  # the reader of probes accepts more containers, and gives the reason
        if not is_segment_table(get_base_name(name), table):
            return None
        return _split_samples(read_segment_table(source), options)


def _split_samples(table: SegmentTable, options: SegmentOptions) -> SegmentFile:
    build = normalise_build_name(options.build) if options.build else table.build
    chromosomes, rows, notes = _convert_rows(table, build)
    is_valid = ~np.isnan(np.fmin(table.copy_number, table.log2))
    is_valid &= np.array(list(map(bool, chromosomes)), bool)[rows["chromosome_index"]]
    if not (is_valid.any() or table.is_sparse):
        raise InputError("no segment has both coordinates and a copy_number or log2 value.")
    if not is_valid.all():
        notes.append(f"Segments dropped for having no value or chromosome: {(~is_valid).sum():,}.")
    order = np.flatnonzero(is_valid)[rows["sample_index"][is_valid].argsort(stable=True)]
    rows, has_expected = rows[order], bool(np.isfinite(table.expected).any())
    expected = np.nan_to_num(table.expected[order].clip(0, MAX_COPY_NUMBER), nan=NEUTRAL)

    keys = np.array(list(map(normalise_chromosome_name, chromosomes)), object)
    types = np.where(select_autosomes(chromosomes), AUTOSOME, keys)[rows["chromosome_index"]]
    is_neutral = _compute_levels(rows, expected, options) == NEUTRAL
    # A polyploid genome may have no segment of two copies.
    has_whole_genomes = (rows["end"] - rows["start"]).sum() > MIN_TILED_BASES * len(
        table.sample_names
    )
    is_sparse = table.is_sparse or not (is_neutral[types == AUTOSOME].any() or has_whole_genomes)
    bounds = rows["sample_index"].searchsorted(np.arange(len(table.sample_names) + 1))
    samples = []
    for name, (first, stop) in zip(table.sample_names, pairwise(bounds), strict=True):
        germline = expected[first:stop] if has_expected else None
        sample_rows = _assign_levels(
            rows[first:stop], germline, types[first:stop], is_sparse, options
        )
        if len(sample_rows) or table.is_sparse:
            samples.append(SegmentedSample(name, chromosomes, sample_rows, build, is_sparse))

    if np.isnan(rows["copy_number"]).any():
        notes.append(_describe_thresholds(options))
    if is_sparse:
        notes.append("The file lists only variants, so the rest of each genome counts as neutral.")
    elif not has_expected and np.isin(types, ["X", "Y"]).any():
        notes.append("The file gives no sex: X is relative to its own median, and Y is left out.")
    return SegmentFile(samples, notes)


def _convert_rows(
    table: SegmentTable, build: str | None
) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """Return the chromosomes ("" for unmapped rows), the records without levels, and notes."""
    names, start, end = Intervals.from_rows(table.intervals)
    unique_names, codes = np.unique(names.astype(str), return_inverse=True)
    spellings, notes = canonicalise_chromosome_names(
        unique_names.tolist(), build, lambda index: ((start + end) // 2)[codes == index]
    )
    chromosomes, chromosome_indices = np.unique(np.array(spellings, str), return_inverse=True)
    index_by_sample = {name: index for index, name in enumerate(table.sample_names)}
    rows = np.zeros(len(start), SEGMENT_DTYPE)
    rows["sample_index"] = [index_by_sample[name] for name in table.samples]
    rows["chromosome_index"] = chromosome_indices[codes]
    rows["start"], rows["end"] = start, end
    rows["copy_number"] = table.copy_number.clip(max=MAX_COPY_NUMBER).round()
    rows["log2"] = table.log2.clip(EMPTY_BIN_LOG2, -EMPTY_BIN_LOG2)
    rows["probe_count"] = table.probe_count.clip(0, np.iinfo(np.int32).max)
    return tuple(chromosomes.tolist()), rows, notes


def _compute_levels(rows: np.ndarray, baseline: np.ndarray, options: SegmentOptions) -> np.ndarray:
    """Compare copy numbers with the (segments,) `baseline`, or else threshold the log2 ratios."""
    deletion, _, _, *amplification = CNVKIT_THRESHOLDS
    loss_thresholds = np.minimum([deletion, 0], options.loss_threshold).astype(np.float32)
    gain_thresholds = np.maximum([0, *amplification], options.gain_threshold).astype(np.float32)
    log2 = rows["log2"][:, None]
    log2_levels = NEUTRAL + (log2 > gain_thresholds).sum(1) - (log2 < loss_thresholds).sum(1)
    copy_number = np.nan_to_num(rows["copy_number"], nan=-1).astype(int)
    levels = compute_levels(copy_number, baseline.astype(int))
    return np.where(copy_number >= 0, levels, log2_levels)


def _assign_levels(
    rows: np.ndarray,
    expected: np.ndarray | None,
    chromosome_types: np.ndarray,
    is_sparse: bool,
    options: SegmentOptions,
) -> np.ndarray:
    """Return one sample's `rows` with levels relative to its ploidy, and to its sex if known."""
    is_x, is_y = chromosome_types == "X", chromosome_types == "Y"
    autosomal_rows = rows[(chromosome_types == AUTOSOME) & (not is_sparse)]
    centred, baseline = rows.copy(), np.full(len(rows), NEUTRAL) if expected is None else expected
    baseline = scale_to_ploidy(baseline, autosomal_rows)
    if expected is None and is_sparse:
        baseline[(is_x | is_y) & (rows["copy_number"] == NEUTRAL)] = 1  # or it would not be listed
    elif expected is None:
        baseline[is_x] = np.fmax(compute_base_median(rows[is_x], "copy_number"), 1)
        centred["log2"][is_x] -= compute_base_median(rows[is_x], "log2")
    rows["level"] = _compute_levels(centred, baseline, options)
    return rows[~is_y] if expected is None and not is_sparse else rows


def _describe_thresholds(options: SegmentOptions) -> Diagnostic:
    return Diagnostic(
        f"Segments are lost below a log2 ratio of {options.loss_threshold:g} and gained above "
        f"{options.gain_threshold:g}; change that with ",
        Option("loss_threshold"),
        " and ",
        Option("gain_threshold"),
        ".",
    )
