"""Annotating and filtering one sample's calls, for every interface."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

import numpy as np

from crfcnv_core.annotation.iscn import build_band_columns
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.annotation import Gene, Track
from crfcnv_core.genome.gene_sources import collect_genes
from crfcnv_core.io.escaping import sanitise_identifier
from crfcnv_core.io.genes import load_build_genes, read_genes, read_track
from crfcnv_core.io.segments import SampleSegments, make_unique_name
from crfcnv_core.io.source import Source
from crfcnv_core.profile import Profile

TrackRole = Literal["tracks", "exclude", "include"]  # the attribute of Annotator that lists a track
TRACK_ROLES = get_args(TrackRole)
DEFAULT_EXCLUDE_OVERLAP = 0.5  # the conventional overlap at which copy-number variants match


@dataclass(frozen=True, eq=False)
class Annotator:
    """What to annotate calls with, and which variants to drop. Reuse one for many samples.

    Attributes:
        genes: The user's genes, in place of the build's. Any others that a sample names are added.
        tracks: Tracks whose overlap with each segment is reported.
        exclude: A variant is dropped if one of these covers `exclude_overlap` of it.
        include: If there are any, a variant is dropped unless it overlaps one of these.
        exclude_overlap: A fraction of a variant's bases, above 0 and at most 1.
        build: The genome build, in place of each sample's own.
    """

    genes: Sequence[Gene] = ()
    tracks: Sequence[Track] = ()
    exclude: Sequence[Track] = ()
    include: Sequence[Track] = ()
    exclude_overlap: float = DEFAULT_EXCLUDE_OVERLAP
    build: str | None = None
    # By build, so that a batch attempts a failing download once.
    _shared_genes: dict[str | None, tuple[Track, tuple[str, ...]]] = field(
        default_factory=dict, init=False, repr=False
    )

    def __post_init__(self) -> None:
        if not 0 < self.exclude_overlap <= 1:
            raise InputError(
                Option("exclude_overlap"),
                f" must be above 0 and at most 1, not {self.exclude_overlap!r}.",
            )

    @classmethod
    def from_sources(
        cls,
        genes: Source | None = None,
        tracks: Iterable[Source] = (),
        exclude: Iterable[Source] = (),
        include: Iterable[Source] = (),
        exclude_overlap: float = DEFAULT_EXCLUDE_OVERLAP,
    ) -> Self:
        """Read the attributes of the same names from BED files or tables; `genes` may be a GTF."""
        return cls(
            () if genes is None else read_genes(genes),
            list(map(read_track, tracks)),
            list(map(read_track, exclude)),
            list(map(read_track, include)),
            exclude_overlap,
        )

    def list_tracks(self) -> list[Track]:
        """Return every track to draw: those that are reported, then those that filter."""
        return [*self.tracks, *self.exclude, *self.include]

    def filter_calls(self, calls: Calls) -> SampleSegments:
        """Return the segments of `calls`, less the variants that `exclude` and `include` drop."""
        sample = SampleSegments.from_calls(calls, self.build)
        intervals = sample.intervals
        is_passing = np.full(len(sample), not self.include)
        for track in self.include:
            is_passing |= track.index.compute_covered_fractions(intervals) > 0
        for track in self.exclude:
            is_passing &= track.index.compute_covered_fractions(intervals) < self.exclude_overlap
        is_dropped = sample.variant_mask & ~is_passing
        if not is_dropped.any():
            return sample
        note = (
            f"The tracks filtered out {is_dropped.sum()} of {sample.variant_mask.sum()} variants."
        )
        return replace(sample.select_segments(~is_dropped), notes=(*sample.notes, note))

    def annotate(self, calls: Calls) -> SampleSegments:
        """Filter `calls` and annotate them. The first use of a build may download its genes.

        Returns:
            The segments, with each of these columns that can be known: "genes" and "iscn" of the
            variants, "cytoband", and "overlap_TRACK" and "names_TRACK" for each of `tracks`.
        """
        sample = self.filter_calls(calls)
        gene_track, notes = self._load_gene_track(calls.profile)
        listed_mask = sample.align_values(calls.listed_mask)
        columns = {}
        if gene_track.intervals:
            columns["genes"] = _join_names(sample, listed_mask, gene_track)
        columns |= build_band_columns(sample)
        used_names: set[str] = set()
        for track in self.tracks:
            name = make_unique_name(sanitise_identifier(track.name), used_names)
            columns[f"overlap_{name}"] = track.index.compute_covered_fractions(sample.intervals)
            if any(interval.name for interval in track.intervals):
                columns[f"names_{name}"] = _join_names(sample, listed_mask, track)
        return replace(
            sample.add_columns(columns), genes=gene_track.intervals, notes=sample.notes + notes
        )

    def list_genes(self, profile: Profile) -> tuple[Sequence[Gene], tuple[str, ...]]:
        """Return the genes with which `profile` is annotated, and a note if a download failed."""
        track, notes = self._load_gene_track(profile)
        return track.intervals, notes

    def load_shared_genes(self, build: str | None) -> tuple[Track, tuple[str, ...]]:
        """Return `genes`, or else those of `build`, and a note if their download failed."""
        if build not in self._shared_genes:
            notes = []
            try:
                genes = self.genes or load_build_genes(build)
            except InputError as error:
                genes, notes = (), [f"The genes of {build} are not listed, since {error}"]
            self._shared_genes[build] = Track("genes", tuple(genes)), tuple(notes)
        return self._shared_genes[build]

    def _load_gene_track(self, profile: Profile) -> tuple[Track, tuple[str, ...]]:
        track, notes = self.load_shared_genes(self.build or profile.build)
        if profile.gene is None:
            return track, notes
        return Track("genes", tuple(collect_genes(profile, track.intervals))), notes


def _join_names(sample: SampleSegments, mask: np.ndarray, track: Track) -> np.ndarray:
    """Return the (segments,) names in each segment under `mask`, and "" for the others."""
    cells = np.full(len(sample), "", object)
    regions = sample.select_segments(mask).intervals
    cells[mask] = [",".join(names) for names in track.list_names(regions)]
    return cells
