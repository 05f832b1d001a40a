"""The segments of many samples in one flat table, from calls or from files of segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import (
    get_chromosome_sort_key,
    normalise_chromosome_name,
    select_autosomes,
)
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.runs import compute_offsets, find_run_bounds
from crfcnv_core.states import NEUTRAL

MIN_PLOIDY_BASES = 10**9  # a third of a human genome; less may lie wholly within one gain

# One segment, 0-based and half-open. `level` is the copy number shifted so that the sample's
# baseline is 2; only a homozygous deletion has level 0. Unknown values are NaN.
SEGMENT_DTYPE = np.dtype(
    [
        ("sample_index", np.int32),
        ("chromosome_index", np.int32),
        ("start", np.int64),
        ("end", np.int64),
        ("level", np.int16),
        ("copy_number", np.float32),
        ("log2", np.float32),
        ("probe_count", np.float32),
    ]
)


class SegmentedSample(NamedTuple):
    """One sample's segments, in any order.

    Attributes:
        name: The sample's name.
        chromosomes: The names to which `rows["chromosome_index"]` refers, in any spelling.
        rows: (segments,) records of SEGMENT_DTYPE. Their `sample_index` is ignored.
        build: The genome build, if stated.
        is_sparse: Whether `rows` lists only variants, so that the rest of the genome is neutral.
    """

    name: str
    chromosomes: Sequence[str]
    rows: np.ndarray
    build: str | None = None
    is_sparse: bool = False

    @classmethod
    def from_calls(cls, calls: Calls) -> Self:
        """Extract the segments of `calls`, so that its probes can be freed."""
        rows = np.zeros(len(calls), SEGMENT_DTYPE)
        rows["chromosome_index"] = calls.chromosome_index
        rows["start"], rows["end"] = calls.spans
        rows["copy_number"] = calls.copy_number
        rows["log2"] = calls.log2
        rows["probe_count"] = np.diff(calls.bounds)
        is_autosomal = select_autosomes(calls.profile.chromosomes)[calls.chromosome_index]
        baseline = scale_to_ploidy(calls.normal_copy_number, rows[is_autosomal])
        rows["level"] = compute_levels(calls.copy_number.astype(int), baseline)
        return cls(calls.profile.name, calls.profile.chromosomes, rows, calls.profile.build)


@dataclass(frozen=True, eq=False, repr=False)
class CohortSegments:
    """Every sample's segments, including the neutral ones.

    The genome axis puts the chromosomes' extents end to end.

    Attributes:
        sample_names: Unique names.
        chromosomes: Names in genome order, each in the first spelling that a sample has.
        rows: (segments,) records of SEGMENT_DTYPE, sorted by sample, chromosome and start. The
            segments of one sample do not overlap.
        extents: (chromosomes, 2) the lowest start and the highest end on each chromosome.
        build: The genome build, if any sample states one.
    """

    sample_names: tuple[str, ...]
    chromosomes: tuple[str, ...]
    rows: np.ndarray
    extents: np.ndarray
    build: str | None

    @classmethod
    def from_samples(cls, samples: Sequence[SegmentedSample], build: str | None = None) -> Self:
        """Combine one or more samples. Repeated names are numbered; a `build` overrides theirs.

        Raises:
            InputError: The builds differ, or a segment lies inside another of the same sample.
        """
        stated_builds = [build] if build else [sample.build for sample in samples]
        builds = sorted({normalise_build_name(name) for name in stated_builds if name})
        if len(builds) > 1:
            raise InputError(f"The samples mix genome builds ({', '.join(builds)}).")
        used_names: set[str] = set()
        names = tuple(make_unique_name(sample.name, used_names) for sample in samples)
        chromosomes, rows = _concatenate_samples(samples)
        rows = _trim_overlaps(_sort_rows(rows), names, chromosomes)
        extents = np.tile([np.iinfo(np.int64).max, 0], (len(chromosomes), 1))
        np.minimum.at(extents[:, 0], rows["chromosome_index"], rows["start"])
        np.maximum.at(extents[:, 1], rows["chromosome_index"], rows["end"])
        sparse_mask = np.array([sample.is_sparse for sample in samples])
        if sparse_mask.any():
            rows = _fill_neutral_gaps(rows, sparse_mask, extents)
        return cls(names, chromosomes, rows, extents, next(iter(builds), None))

    @classmethod
    def from_calls(cls, calls: Sequence[Calls], build: str | None = None) -> Self:
        """Combine one method's `calls` on each sample. A `build` overrides their own."""
        return cls.from_samples(list(map(SegmentedSample.from_calls, calls)), build)

    @cached_property
    def coverage_mask(self) -> np.ndarray:
        """(samples, chromosomes) whether a sample has any segment on a chromosome."""
        mask = np.zeros((len(self.sample_names), len(self.chromosomes)), bool)
        mask[self.rows["sample_index"], self.rows["chromosome_index"]] = True
        return mask

    @cached_property
    def axis_bounds(self) -> np.ndarray:
        """(chromosomes + 1,) the bounds of the chromosomes on the genome axis, in bases."""
        return compute_offsets(self.extents[:, 1] - self.extents[:, 0])

    @cached_property
    def axis_shifts(self) -> np.ndarray:
        """(chromosomes,) what converts a position on a chromosome to one on the genome axis."""
        return self.axis_bounds[:-1] - self.extents[:, 0]

    @cached_property
    def _chromosome_indices(self) -> dict[str, int]:
        return {normalise_chromosome_name(name): i for i, name in enumerate(self.chromosomes)}

    def find_chromosome(self, name: str) -> int:
        """Return the index of the chromosome `name`, in any spelling, or -1 if it is absent."""
        return self._chromosome_indices.get(normalise_chromosome_name(name), -1)

    def locate_axis_position(self, axis_position: float) -> Region:
        """Return the single base nearest to `axis_position` on the genome axis, in bases."""
        clipped = int(np.clip(axis_position, 0, self.axis_bounds[-1] - 1))
        index = np.searchsorted(self.axis_bounds, clipped, "right") - 1
        position = int(clipped - self.axis_shifts[index])
        return Region(self.chromosomes[index], position, position + 1)

    def find_variants(self, region: Region) -> np.ndarray:
        """Return the records of the gains and losses that overlap `region`."""
        rows = self.rows
        is_on_chromosome = rows["chromosome_index"] == self.find_chromosome(region.chromosome)
        is_overlapping = (rows["start"] < region.end) & (rows["end"] > region.start)
        return rows[is_on_chromosome & is_overlapping & (rows["level"] != NEUTRAL)]


def compute_relative_copy_numbers(calls: Calls) -> np.ndarray:
    """Return the (segments,) levels of `calls`: see `compute_levels`."""
    return compute_levels(calls.copy_number.astype(int), calls.normal_copy_number)


def compute_levels(copy_number: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Shift copy numbers so that the baseline is 2: a male's single X is neutral.

    Args:
        copy_number: (segments,) integers; negative where unknown, which counts as neutral.
        baseline: (segments,) the copy number that is no variant.

    Returns:
        (segments,) levels. A homozygous deletion, and nothing else, has level 0.
    """
    levels = np.maximum(copy_number - baseline + NEUTRAL, 1)
    levels[(copy_number == 0) & (baseline > 0)] = 0
    levels[copy_number < 0] = NEUTRAL
    return levels


def scale_to_ploidy(germline_copy_number: np.ndarray, autosomal_rows: np.ndarray) -> np.ndarray:
    """Return the baselines of one sample, so that a doubled genome is not gained everywhere.

    Args:
        germline_copy_number: (segments,) the copy number that is no variant in a diploid sample.
        autosomal_rows: The sample's records on autosomes, whose median is its ploidy.

    Returns:
        (segments,) integers, which are never below `germline_copy_number`.
    """
    ploidy = NEUTRAL
    if (autosomal_rows["end"] - autosomal_rows["start"]).sum() >= MIN_PLOIDY_BASES:
        ploidy = np.fmax(compute_base_median(autosomal_rows, "copy_number"), NEUTRAL)
    return np.rint(germline_copy_number * (ploidy / NEUTRAL)).astype(int)


def compute_base_median(rows: np.ndarray, field: str) -> float:
    """Return the median of `field` over the bases of `rows`, or NaN if none has a value."""
    rows = rows[np.isfinite(rows[field])]
    if not len(rows):
        return np.nan
    rows = rows[rows[field].argsort()]
    cumulative_length = np.cumsum(rows["end"] - rows["start"])
    return rows[field][cumulative_length.searchsorted(cumulative_length[-1] / 2)]


def find_chromosome_starts(rows: np.ndarray) -> np.ndarray:
    """Return the (segments,) mask of each sample's first record on each chromosome."""
    is_first = np.ones(len(rows), bool)
    is_first[1:] = np.diff(rows["sample_index"]) | np.diff(rows["chromosome_index"])
    return is_first


def find_segment_runs(rows: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the runs of consecutive selected segments, within one sample and chromosome.

    Args:
        rows: (segments,) sorted records.
        mask: (segments,) the selection.

    Returns:
        (runs,) the index of each run's first segment, and (runs,) that of its last.
    """
    offsets = np.append(np.flatnonzero(find_chromosome_starts(rows)), len(rows))
    bounds = find_run_bounds(mask, offsets)
    is_selected = mask[bounds[:-1]]
    return bounds[:-1][is_selected], bounds[1:][is_selected] - 1


def _concatenate_samples(samples: Sequence[SegmentedSample]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the chromosomes that have segments, and the records with cohort-wide indices."""
    rows = np.concatenate([sample.rows for sample in samples])
    row_counts = [len(sample.rows) for sample in samples]
    rows["sample_index"] = np.repeat(np.arange(len(samples)), row_counts)
    names = [name for sample in samples for name in sample.chromosomes]
    name_offsets = compute_offsets([len(sample.chromosomes) for sample in samples])
    name_indices = name_offsets[rows["sample_index"]] + rows["chromosome_index"]
    keys = {name: normalise_chromosome_name(name) for name in set(names)}
    spellings = {keys[names[index]]: names[index] for index in np.unique(name_indices)[::-1]}
    chromosomes = sorted(spellings.values(), key=get_chromosome_sort_key)
    ranks = {keys[name]: rank for rank, name in enumerate(chromosomes)}
    rows["chromosome_index"] = np.array([ranks.get(keys[name], -1) for name in names])[name_indices]
    return tuple(chromosomes), rows


def _sort_rows(rows: np.ndarray) -> np.ndarray:
    return rows[np.lexsort([rows[k] for k in ("end", "start", "chromosome_index", "sample_index")])]


def _trim_overlaps(
    rows: np.ndarray, sample_names: Sequence[str], chromosomes: Sequence[str]
) -> np.ndarray:
    """Start each segment at or after the end of the previous one, as probes may overlap."""
    previous_end = np.where(find_chromosome_starts(rows), 0, np.roll(rows["end"], 1))
    is_nested = (rows["end"] <= previous_end) & (previous_end - rows["start"] > 1)
    if is_nested.any():
        row = rows[is_nested.argmax()]
        region = Region(chromosomes[row["chromosome_index"]], row["start"], row["end"])
        raise InputError(
            f"The segment {region} of sample {format_truncated(sample_names[row['sample_index']])} "
            "lies inside another; give one segmentation for each sample name."
        )
    rows["start"] = np.maximum(rows["start"], previous_end)
    return rows[rows["start"] < rows["end"]]


def _fill_neutral_gaps(
    rows: np.ndarray, sparse_mask: np.ndarray, extents: np.ndarray
) -> np.ndarray:
    """Add neutral segments, so that the samples in `sparse_mask` tile every chromosome."""
    sentinels = np.zeros((sparse_mask.sum(), *extents.shape), SEGMENT_DTYPE)
    sentinels["sample_index"] = np.flatnonzero(sparse_mask)[:, None, None]
    sentinels["chromosome_index"] = np.arange(len(extents))[:, None]
    sentinels["start"] = sentinels["end"] = extents
    padded = _sort_rows(np.append(rows[sparse_mask[rows["sample_index"]]], sentinels))
    gaps = padded.copy()
    gaps["start"], gaps["end"] = np.roll(padded["end"], 1), padded["start"]
    gaps["level"] = NEUTRAL
    gaps["copy_number"] = gaps["log2"] = gaps["probe_count"] = np.nan
    is_gap = ~find_chromosome_starts(padded) & (gaps["start"] < gaps["end"])
    return _sort_rows(np.append(rows, gaps[is_gap]))
