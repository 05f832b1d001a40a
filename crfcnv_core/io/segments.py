"""The per-segment data that writers retain, so that each sample's probes can be freed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.overlaps import Intervals
from crfcnv_core.genome.reference_tables import find_contig_lengths
from crfcnv_core.io.escaping import sanitise_identifier
from crfcnv_core.profile import Profile

# The columns that a last bin of fixed width can extend past the end of its chromosome.
END_COLUMNS = ("end", "end_low", "end_high")


@dataclass(frozen=True)
class SampleSegments:
    """One sample's calls, without its probes.

    Attributes:
        name: Sample name.
        method: Name of the calling method.
        build: Genome build, if known.
        columns: (segments,) columns of the `.tsv` output: 1-based, closed.
        normal_copy_number: (segments,) copy number that is not a variant.
        variant_mask: (segments,) mask of the variants.
        call_indices: (segments,) index of each segment in its `Calls`, or None unless filtered.
        centre: Log2 ratio of two copies.
        quality: The method's figures on the whole sample, by column name.
        contig_lengths: Bases in each of the sample's chromosomes, where that is known.
        genes: The genes with which the segments were annotated.
        notes: Messages for the user about the annotation.
    """

    name: str
    method: str
    build: str | None
    columns: dict[str, np.ndarray]
    normal_copy_number: np.ndarray
    variant_mask: np.ndarray
    call_indices: np.ndarray | None = None
    centre: float = 0.0
    quality: Mapping[str, float | str] = field(default_factory=dict)
    contig_lengths: Mapping[str, int] = field(default_factory=dict)
    genes: Sequence[Gene] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def from_calls(cls, calls: Calls, build: str | None = None) -> Self:
        """Extract the segments of `calls`. A `build` overrides that of their profile."""
        build = build or calls.profile.build
        lengths, notes = _resolve_contig_lengths(calls.profile, build)
        columns = calls.get_columns()
        if lengths:
            limits = [lengths.get(name, np.iinfo(np.int64).max) for name in columns["chromosome"]]
            for name in columns.keys() & END_COLUMNS:
                columns[name] = np.minimum(columns[name], limits)
        return cls(
            calls.profile.name,
            calls.method,
            build,
            columns,
            calls.normal_copy_number,
            calls.variant_mask,
            centre=calls.centre,
            quality=calls.get_quality_columns(),
            contig_lengths=lengths,
            notes=notes,
        )

    def __len__(self) -> int:
        return len(self.variant_mask)

    @property
    def is_analysed(self) -> bool:
        """Whether the sample had a usable probe, even if a filter has left no segment."""
        return len(self) > 0 or self.call_indices is not None

    @property
    def intervals(self) -> Intervals:
        """The segments, 0-based and half-open."""
        return Intervals(self.columns["chromosome"], self.columns["start"] - 1, self.columns["end"])

    @property
    def change(self) -> np.ndarray:
        """(segments,) copies gained, or lost if negative. It is 0 at copy-neutral LOH."""
        return self.columns["copy_number"].astype(int) - self.normal_copy_number

    def get_column(self, name: str, default: float | str) -> np.ndarray:
        """Return the (segments,) column `name`, or `default` for each segment if it is absent."""
        return self.columns.get(name, np.full(len(self), default))

    def add_columns(self, columns: Mapping[str, np.ndarray]) -> Self:
        """Return a copy with the (segments,) `columns` added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def select_segments(self, mask: np.ndarray) -> Self:
        """Return a copy with the segments under the (segments,) `mask`."""
        indices = np.arange(len(self)) if self.call_indices is None else self.call_indices
        return replace(
            self,
            columns={name: column[mask] for name, column in self.columns.items()},
            normal_copy_number=self.normal_copy_number[mask],
            variant_mask=self.variant_mask[mask],
            call_indices=indices[mask],
        )

    def align_values(self, values: np.ndarray) -> np.ndarray:
        """Reduce `values`, one for each segment of the original `Calls`, to these segments."""
        return values if self.call_indices is None else values[self.call_indices]

    def get_quality_columns(self) -> dict[str, float | str]:
        """Return `quality`, and the fraction of the segments' bases that are gained or lost."""
        _, start, end = self.intervals
        fraction = np.average(self.change != 0, weights=end - start) if len(self) else np.nan
        return {**self.quality, "fraction_genome_altered": float(fraction)}

    def format_status(self) -> str:
        """Return a phrase that distinguishes "no variants" from "not analysed"."""
        if not self.is_analysed:
            return "not analysed, as it has no usable probe"
        variant_count = int(self.variant_mask.sum())
        noun = "variant" if variant_count == 1 else "variants"
        return f"{variant_count or 'no'} {noun} by {self.method}"


def make_unique_name(name: str, used_names: set[str]) -> str:
    """Return the first unused name of `name`, `name-2`, `name-3` and so on.

    Args:
        name: The preferred name.
        used_names: Sanitised names in use. The sanitised result is added to it.
    """
    candidate, number = name, 1
    while sanitise_identifier(candidate) in used_names:
        number += 1
        candidate = f"{name}-{number}"
    used_names.add(sanitise_identifier(candidate))
    return candidate


def _resolve_contig_lengths(
    profile: Profile, build: str | None
) -> tuple[dict[str, int], tuple[str, ...]]:
    """Return the lengths that the input or else `build` states, and a note if probes exceed one."""
    stated = {**find_contig_lengths(build, profile.chromosomes), **profile.contig_lengths}
    if not stated:
        return {}, ()
    lengths, exceeded = {}, []
    for name, probes in profile.iter_chromosomes():
        if name not in stated:
            continue
        lengths[name] = stated[name]
        if profile.start[probes.stop - 1] >= stated[name]:
            lengths[name] = int(profile.end[probes].max())  # so that no call is clipped away
            exceeded.append(name)
    if not exceeded:
        return lengths, ()
    note = (
        f"Probes lie beyond the end of {exceeded[0]}, which has {stated[exceeded[0]]:,} bases in "
        f"{build or 'the header'}. If the build is wrong, so are the genes and bands."
    )
    return lengths, (note,)
