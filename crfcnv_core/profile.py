"""One sample's probes. Coordinates are 0-based and half-open everywhere inside the project."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.bins import POSITION_BITS, encode_positions
from crfcnv_core.genome.chromosomes import Sex, get_chromosome_sort_key, is_autosome
from crfcnv_core.runs import compute_offsets
from crfcnv_core.states import MAX_COPY_NUMBER, UNLABELLED

EMPTY_BIN_LOG2 = -20.0  # of a bin with no reads, as in CNVkit; no value lies further from zero
PROBE_COLUMNS = ("start", "end", "log2", "weight", "copy_number", "depth", "gene")


class Alleles(NamedTuple):
    """The allele fractions of one sample, in genome order. Each array is (SNPs,).

    Attributes:
        probe_index: The profile's probe that contains the SNP, or else is nearest to it.
        position: The SNP's 0-based position.
        baf: B-allele fraction, from 0 to 1.
        genotype: That of the matched normal: 0, 0.5 or 1, and NaN where it is unknown.
        depth: Reads of both alleles, or None if the fractions do not come from counts.
    """

    probe_index: np.ndarray
    position: np.ndarray
    baf: np.ndarray
    genotype: np.ndarray
    depth: np.ndarray | None = None

    def select_snps(self, selection: np.ndarray | slice) -> Alleles:
        """Return the SNPs under a mask, an index or a slice."""
        columns: list[Any] = [None if column is None else column[selection] for column in self]
        return Alleles(*columns)

    def select_probes(self, mask: np.ndarray) -> Alleles:
        """Return the SNPs of the probes under the (probes,) `mask`, indexed among those probes."""
        selected = self.select_snps(mask[self.probe_index])
        return selected._replace(probe_index=mask.cumsum()[selected.probe_index] - 1)


class BreakpointLabel(NamedTuple):
    """An interval with a known number of breakpoints.

    Attributes:
        sample: Sample name, or None for every sample.
        chromosome: Chromosome name. In a Profile, it has the profile's spelling.
        start: First base, 0-based.
        end: End, exclusive.
        min_breakpoints: The fewest breakpoints in the interval.
        max_breakpoints: The most, or None if there is no upper bound.
        sample_digest: `Profile.identity` of the sample. If given, the name is not matched.
    """

    sample: str | None
    chromosome: str
    start: int
    end: int
    min_breakpoints: int
    max_breakpoints: int | None
    sample_digest: str | None = None

    def allows_count(self, breakpoint_count: int) -> bool:
        """Return whether `breakpoint_count` breakpoints in the interval satisfy the label."""
        max_count = breakpoint_count if self.max_breakpoints is None else self.max_breakpoints
        return self.min_breakpoints <= breakpoint_count <= max_count


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """The n observed probes of one sample, in genome order.

    Every value is finite and no chromosome is empty, though the profile may be. `from_arrays`
    ensures that.

    Attributes:
        name: The sample's name.
        chromosomes: Chromosome names, as the input spells them.
        offsets: (chromosomes + 1,) chromosome c holds probes `offsets[c]:offsets[c + 1]`.
        start: (n,) first base of each probe.
        end: (n,) one past its last base.
        log2: (n,) log2 ratios.
        weight: (n,) positive, in proportion to the inverse variance.
        copy_number: (n,) labels for training and scoring; `UNLABELLED` where there is none.
        depth: (n,) raw read depth, when `log2` was made from it.
        gene: (n,) gene names.
        alleles: The allele fractions, whose loci may differ from those of the probes.
        missing_count: Number of probes left out for having no value or no weight.
        build: The genome build, if stated.
        notes: What was read, assumed and dropped.
        sex: The sex that read depth showed.
        reference_sex: That of the reference. With "none", X and Y are relative to two copies;
            with "matched", the reference is a normal sample of the same individual.
        is_bias_corrected: Whether GC content, a reference or a cohort has removed slow drift.
        has_known_variance: Whether counts, a reference or a cohort show how reliable each probe
            is, so that a single one may be called.
        files: The input files, which no output may replace.
        source_digest: `compute_digest` of the values in the input, before any reading option.
        contig_lengths: Bases in each chromosome, where the input states them.
        breakpoint_labels: Labels for training and scoring that state no copy number.
        cache: See `attach_cache`.
    """

    name: str
    chromosomes: tuple[str, ...]
    offsets: np.ndarray
    start: np.ndarray
    end: np.ndarray
    log2: np.ndarray
    weight: np.ndarray | None = None
    copy_number: np.ndarray | None = None
    depth: np.ndarray | None = None
    gene: np.ndarray | None = None
    alleles: Alleles | None = None
    missing_count: int = 0
    build: str | None = None
    notes: tuple[str, ...] = ()
    sex: Sex = "unknown"
    reference_sex: Sex | Literal["none", "matched"] = "unknown"
    is_bias_corrected: bool = False
    has_known_variance: bool = False
    files: tuple[Path, ...] = ()
    source_digest: str = ""
    contig_lengths: Mapping[str, int] = field(default_factory=dict)
    breakpoint_labels: tuple[BreakpointLabel, ...] = ()
    cache: dict[Any, Any] | None = field(default=None, init=False)

    @classmethod
    def from_arrays(
        cls,
        log2: ArrayLike,
        chromosome: ArrayLike = "1",
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        *,
        name: str = "sample",
        names: Sequence[str] | None = None,
        weight: ArrayLike | None = None,
        copy_number: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        gene: ArrayLike | None = None,
        build: str | None = None,
        notes: tuple[str, ...] = (),
        keep_ties: bool = False,
    ) -> Self:
        """Validate the columns, drop unobserved probes and sort, for every interface.

        Args:
            log2: (n,) log2 ratios. NaN is a missing value, and minus infinity a bin with no reads.
            chromosome: (n,) names, or one name for all probes; with `names`, indices into it.
            start: (n,) 0-based starts. By default, the row numbers.
            end: (n,) exclusive ends. By default, `start + 1`.
            name: The sample's name.
            names: The chromosome names that `chromosome` indexes.
            weight: (n,) inverse variances, on any scale. A probe of weight 0 is missing.
            copy_number: (n,) labels, NaN where there is none.
            depth: (n,) raw read depth.
            gene: (n,) gene names.
            build: The genome build.
            notes: Messages for the user.
            keep_ties: Keep probes at one position in the given order. Otherwise they are ordered
                by value, so that row order cannot affect a result.

        Returns:
            The profile.
        """
        values = _parse_numbers(name, "log2", log2, np.size(log2))
        row_count = len(values)
        sorted_names, chromosome_index = _index_chromosomes(name, chromosome, names, row_count)
        starts, ends = _parse_intervals(name, start, end, row_count)
        columns = {
            "chromosome_index": chromosome_index,
            "start": starts,
            "end": ends,
            "log2": values.clip(EMPTY_BIN_LOG2, -EMPTY_BIN_LOG2),
        }
        observed_mask = values < np.inf
        if weight is not None:
            columns["weight"] = weights = _parse_numbers(name, "weight", weight, row_count)
            observed_mask &= (weights > 0) & (weights < np.inf)
        if copy_number is not None:
            columns["copy_number"] = _parse_labels(name, copy_number, row_count)
        if depth is not None:
            columns["depth"] = _parse_numbers(name, "depth", depth, row_count)
        if gene is not None:
            _check_shape(name, "gene", np.shape(gene), row_count)
            columns["gene"] = np.asarray(gene, object)

        columns = _sort_observed_rows(columns, observed_mask, keep_ties)
        every_index = np.arange(len(sorted_names) + 1, dtype=np.int32)
        probe_counts = np.diff(columns.pop("chromosome_index").searchsorted(every_index))
        arrays: dict[str, Any] = {
            key: np.require(column, requirements=["C", "W"]) for key, column in columns.items()
        }
        return cls(
            name=name,
            **_drop_empty_chromosomes(sorted_names, probe_counts),
            missing_count=row_count - int(observed_mask.sum()),
            build=build,
            notes=notes,
            **arrays,
        )

    def __len__(self) -> int:
        return len(self.log2)

    def __repr__(self) -> str:
        return f"Profile({self.name!r}, {len(self):,} probes, {len(self.chromosomes)} chromosomes)"

    @property
    def identity(self) -> str:
        """An identifier of the sample that does not depend on its name or on normalisation."""
        return self.source_digest or compute_digest(self.log2)

    def iter_chromosomes(self) -> Iterator[tuple[str, slice]]:
        """Yield each chromosome's name and its slice of the probes."""
        for index, chromosome in enumerate(self.chromosomes):
            yield chromosome, slice(int(self.offsets[index]), int(self.offsets[index + 1]))

    def expand_to_probes(self, chromosome_values: ArrayLike) -> np.ndarray:
        """Repeat (chromosomes,) `chromosome_values` to give an (n,) value for each probe."""
        return np.repeat(chromosome_values, np.diff(self.offsets))

    @property
    def chromosome_index(self) -> np.ndarray:
        """(n,) each probe's index into `chromosomes`."""
        return self.expand_to_probes(np.arange(len(self.chromosomes)))

    @property
    def autosome_mask(self) -> np.ndarray:
        """(n,) whether each probe lies on an autosome."""
        return self.expand_to_probes(np.array(list(map(is_autosome, self.chromosomes)), bool))

    @property
    def is_corrected_depth(self) -> bool:
        """Whether this is read depth with its bias removed. On arrays, some drift remains."""
        return self.is_bias_corrected and self.depth is not None

    @property
    def label_mask(self) -> np.ndarray:
        """(n,) whether each probe has a label."""
        return np.zeros(len(self), bool) if self.copy_number is None else self.copy_number >= 0

    @property
    def has_labels(self) -> bool:
        """Whether the sample has a copy-number label or a breakpoint label."""
        return bool(self.breakpoint_labels or self.label_mask.any())

    @property
    def labelled_chromosomes(self) -> set[str]:
        """The names of the chromosomes with a label of either kind."""
        label_mask = self.label_mask
        names = {name for name, probes in self.iter_chromosomes() if label_mask[probes].any()}
        return names | {label.chromosome for label in self.breakpoint_labels}

    def attach_cache(self) -> Self:
        """Return a copy in whose `cache` a method may keep its calibration between fits.

        Any further copy starts without a cache, since its values may differ.
        """
        if self.cache is not None:
            return self
        copy = replace(self)
        object.__setattr__(copy, "cache", {})
        return copy

    def select_probes(self, mask: np.ndarray) -> Self:
        """Return the profile of the probes where the (n,) `mask` is true."""
        if mask.all():
            return self
        probe_counts = np.add.reduceat(mask, self.offsets[:-1], dtype=np.int64)
        columns = {key: getattr(self, key) for key in PROBE_COLUMNS}
        arrays = {key: column[mask] for key, column in columns.items() if column is not None}
        if self.alleles is not None:
            arrays["alleles"] = self.alleles.select_probes(mask)
        return replace(self, **_drop_empty_chromosomes(self.chromosomes, probe_counts), **arrays)


def compute_digest(values: np.ndarray) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of (n,) `values`, as float64."""
    return hashlib.sha256(np.ascontiguousarray(values, "<f8").data).hexdigest()[:16]


def _drop_empty_chromosomes(names: Sequence[str], probe_counts: np.ndarray) -> dict[str, Any]:
    """The fields `chromosomes` and `offsets`."""
    return {
        "chromosomes": tuple(
            name for name, count in zip(names, probe_counts, strict=True) if count
        ),
        "offsets": compute_offsets(probe_counts[probe_counts > 0]),
    }


def _index_chromosomes(
    sample: str, chromosome: ArrayLike, names: Sequence[str] | None, row_count: int
) -> tuple[list[str], np.ndarray]:
    """The names in genome order, and each row's index into them."""
    if names is None:
        unique_names, chromosome = np.unique(np.asarray(chromosome, str), return_inverse=True)
        names = unique_names.tolist()
    if np.size(chromosome) not in {1, row_count}:
        raise InputError(
            f"{sample}: there are {row_count} values but {np.size(chromosome)} chromosomes."
        )
    sorted_names = sorted(set(names), key=get_chromosome_sort_key)
    rank = {name: index for index, name in enumerate(sorted_names)}
    name_indices = np.ravel(chromosome) if row_count else np.zeros(0, int)
    ranks = np.array([rank[name] for name in names], np.int32).take(name_indices)
    return sorted_names, np.broadcast_to(ranks, row_count)


def _check_shape(sample: str, column: str, shape: tuple[int, ...], row_count: int) -> None:
    if shape != (row_count,):
        raise InputError(
            f"{sample}: {column} must be one column of {row_count} values, not of shape {shape}."
        )


def _parse_numbers(sample: str, column: str, values: ArrayLike, row_count: int) -> np.ndarray:
    try:
        numbers = np.ma.filled(np.asanyarray(values, np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{sample}: {column} must hold numbers ({error}).") from None
    _check_shape(sample, column, numbers.shape, row_count)
    return numbers


def _parse_positions(sample: str, column: str, values: ArrayLike, row_count: int) -> np.ndarray:
    positions = np.asarray(values)
    if positions.dtype.kind != "i" or positions.shape != (row_count,):
        positions = _parse_numbers(sample, column, values, row_count)
    # Published tables put unmapped clones at the 1-based position 0, which arrives here as -1.
    if row_count and not (positions.min() >= -1 and positions.max() < 2**POSITION_BITS):
        invalid = positions[~((positions >= -1) & (positions < 2**POSITION_BITS))][0]
        raise InputError(
            f"{sample}: a position in {column} is missing, negative or too large ({invalid})."
        )
    return np.maximum(positions.astype(np.int64, copy=False), 0)


def _parse_intervals(
    sample: str, start: ArrayLike | None, end: ArrayLike | None, row_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends, with every probe at least one base wide."""
    if start is None:
        starts = np.arange(row_count)
    else:
        starts = _parse_positions(sample, "start", start, row_count)
    ends = starts + 1 if end is None else _parse_positions(sample, "end", end, row_count)
    if (ends > starts).all():
        return starts, ends
    if (is_reversed := ends < starts).any():
        row = is_reversed.argmax()
        raise InputError(
            f"{sample}: a probe ends before it starts (start {starts[row]}, end {ends[row]})."
        )
    return starts, np.maximum(ends, starts + 1)


def _parse_labels(sample: str, copy_number: ArrayLike, row_count: int) -> np.ndarray:
    values = _parse_numbers(sample, "copy_number", copy_number, row_count)
    if (is_invalid := (values < UNLABELLED) | (np.floor(values) < values)).any():
        raise InputError(
            f"{sample}: copy_number must hold whole numbers from 0, or be empty, "
            f"not {values[is_invalid][0]:g}."
        )
    return np.fmax(values, UNLABELLED).clip(max=MAX_COPY_NUMBER).astype(np.int8)


def _sort_observed_rows(
    columns: dict[str, np.ndarray], observed_mask: np.ndarray, keep_ties: bool
) -> dict[str, np.ndarray]:
    keys = encode_positions(columns["chromosome_index"], columns["start"])
    descent_count = np.count_nonzero(keys[1:] <= keys[:-1])
    if not descent_count:
        if observed_mask.all():
            return columns
        return {name: column[observed_mask] for name, column in columns.items()}
    # The stable sort merges long runs quickly, and the other is quicker on shuffled rows.
    order = np.argsort(keys, stable=keep_ties or bool(descent_count < len(keys) / 10))
    if not observed_mask.all():
        order = order[observed_mask[order]]
    if not keep_ties:
        _order_ties_by_value(order, keys, columns)
    return {name: column.take(order) for name, column in columns.items()}


def _order_ties_by_value(
    order: np.ndarray, keys: np.ndarray, columns: dict[str, np.ndarray]
) -> None:
    """Reorder, in place, the entries of `order` whose rows share a position."""
    is_repeat = np.diff(keys[order]) == 0
    if not is_repeat.any():
        return
    is_tied = np.append(is_repeat, False) | np.append(False, is_repeat)
    rows = order[is_tied]
    values = [columns[name][rows] for name in reversed(PROBE_COLUMNS) if name in columns]
    values = [column.astype(str) if column.dtype == object else column for column in values]
    order[is_tied] = rows[np.lexsort([*values, keys[rows]])]
