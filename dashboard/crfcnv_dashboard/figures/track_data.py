"""The view model of the genome and chromosome figures: one sample and its calls as tables.

Table positions (`x`, `left`, `right`) are in Mb along the chromosome given by `chromosome_index`.
The tracks beneath the probes are numbered from the top, and each is one unit high.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcnv_core.calls import Calls
from crfcnv_core.cohort.matrices import compute_relative_copy_numbers
from crfcnv_core.evaluation.label_error import find_label_errors, format_breakpoint_count
from crfcnv_core.genome import annotation
from crfcnv_core.genome.annotation import Cytoband, load_cytobands
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.methods import METHODS, Method
from crfcnv_core.profile import Profile
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.states import NEUTRAL, merge_states
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.alleles import BAF_TRACK_TITLES, locate_bafs
from crfcnv_dashboard.figures.columns import Table, build_table, concatenate_tables

# Chromosome, start and end (bases, 0-based, half-open), then a gene name or a copy number.
type Interval = tuple[str, int, int, Any]

BASES_PER_MB = 1e6
REPEAT_SUFFIX = "′"  # appended to a method's key once for each earlier result of that method

# Display constants, set by eye.
MIN_AXIS_LIMIT = 0.8  # the log2 axis extends at least this far on each side of zero
MAX_AXIS_LIMIT = 3.0  # and at most this far
AXIS_SAMPLE_SIZE = 50_000  # maximum number of probes from which the axis limits are estimated
CHROMOSOME_MARGIN = 0.01  # on each side, as a fraction of the chromosome's probed length
TRACK_CENTRE = 0.5  # from the top of a track to the centre of its title and blocks, in tracks
BLOCK_HEIGHT = 0.76
MAX_TITLE_LENGTH = 16  # characters of a user's track name that fit beside the tracks
NEUTRAL_BLOCK_HEIGHT = 0.02  # a segment that is not a variant is drawn as a line
BLOCK_TEXT_COLOUR = "#ffffff"
LOH_COLOUR = "#b8860b"  # of a copy-neutral variant
# Hexadecimal alpha of a cytoband, by Giemsa stain.
STAIN_ALPHAS = {"gneg": "18", "gpos25": "40", "gpos50": "60", "gpos75": "80", "gpos100": "a0"}


class Track(NamedTuple):
    """One row beneath the probes."""

    title: str
    colour: str  # of the title
    blocks: Table  # one row per labelled rectangle


@dataclass(frozen=True, eq=False)
class TrackData:
    """One sample with its calls and annotations.

    Attributes:
        profile: The sample.
        calls: Calls by method key, or None while they are pending. The first available entry is
            the primary method, which colours the probes.
        state_count: Number of states to which the ground-truth labels are merged, if any.
        show_posterior: Whether to add a track for the probability of gain and loss.
        build: Genome build of the cytobands; by default that of `profile`.
        genes: Intervals with gene names.
        labels: The user's labelled intervals, with copy numbers.
        failed_methods: The keys of `calls` that are None because the method failed.
        user_tracks: The user's BED tracks, each drawn as a row.
    """

    profile: Profile
    calls: Mapping[str, Calls | None]
    state_count: int | None = None
    show_posterior: bool = True
    build: str | None = None
    genes: Sequence[Interval] = ()
    labels: Sequence[Interval] = ()
    failed_methods: Sequence[str] = ()
    user_tracks: Sequence[annotation.Track] = ()

    @cached_property
    def available_calls(self) -> dict[str, Calls]:
        """The entries of `calls` that are not pending."""
        return {method: calls for method, calls in self.calls.items() if calls is not None}

    @cached_property
    def posterior_calls(self) -> Calls | None:
        """The calls whose posterior is drawn: the first that have one."""
        if not self.show_posterior:
            return None
        candidates = self.available_calls.values()
        return next((calls for calls in candidates if calls.posterior is not None), None)

    @cached_property
    def log2_limits(self) -> tuple[float, float]:
        """The bounds of the log2 axis. They depend on the probes alone, not on any setting."""
        profile = self.profile
        # An absent Y would stretch the axis for every other chromosome.
        is_included = [normalise_chromosome_name(name) != "Y" for name in profile.chromosomes]
        values = (
            profile.log2[profile.expand_to_probes(is_included)]
            if any(is_included)
            else profile.log2
        )
        values = values[:: len(values) // AXIS_SAMPLE_SIZE + 1]
        values = np.append(values[np.abs(values) <= MAX_AXIS_LIMIT], 0)
        # About four probes lie beyond each quantile; a fixed fraction would crowd dense data.
        tail_fraction = np.clip(4 / len(values), 2e-4, 2e-3)
        quantiles = np.quantile(values, [tail_fraction, 1 - tail_fraction])
        padded_limits = np.ceil(np.abs(quantiles) * 12) / 10  # plus 20%, rounded up to 0.1
        low, high = padded_limits.clip(MIN_AXIS_LIMIT, MAX_AXIS_LIMIT).tolist()
        return -low, high

    def build_probe_table(self, indices: np.ndarray) -> Table:
        """Return one row for each of the probes with these indices.

        Returns:
            The columns `chromosome_index`, `x`, `log2`, `gene`; `colour_index`, the primary
            method's relative copy number; `gain` and `loss`, posterior probabilities;
            `baf_height`, from `locate_bafs`; and
            `clip_side`, which is -1 below the axis, 0 on it and 1 above it.
        """
        profile = self.profile
        low, high = self.log2_limits
        log2 = profile.log2[indices]
        gain, loss = self._compute_variant_probabilities(indices)
        genes = np.full(len(indices), "", object) if profile.gene is None else profile.gene[indices]
        return {
            "chromosome_index": _find_run_indices(profile.offsets, indices).astype(np.int32),
            "x": (profile.start[indices] + profile.end[indices] + 1) / (2 * BASES_PER_MB),
            "log2": log2.astype(np.float32),
            "colour_index": self._compute_colour_indices(indices),
            "gain": gain,
            "loss": loss,
            "baf_height": locate_bafs(profile, indices, int(self.posterior_calls is not None)),
            "gene": genes,
            "clip_side": (log2 > high).astype(np.int8) - (log2 < low),
        }

    @cached_property
    def level_table(self) -> Table:
        """Every method's segment levels, with the primary method's last so that they lie on top."""
        tables = [
            build_table(
                **locate_segments(calls),
                y=calls.log2.clip(*self.log2_limits),
                colour=describe_method(method).colour,
                track=track_index,
            )
            for track_index, (method, calls) in enumerate(self.available_calls.items())
        ]
        if not tables:
            return build_table(chromosome_index=[], left=[], right=[], y=[], colour="", track=[])
        return concatenate_tables(tables[::-1])

    @cached_property
    def tracks(self) -> list[Track]:
        """The tracks from top to bottom. That of the posterior is first, and has no blocks."""
        tracks = []
        if self.posterior_calls is not None:
            colour = METHODS[self.posterior_calls.method].colour
            tracks.append(Track("P(gain or loss)", colour, self._build_empty_blocks()))
        if self.profile.alleles is not None:
            empty_blocks = self._build_empty_blocks()
            tracks += [Track(title, style.TEXT_COLOUR, empty_blocks) for title in BAF_TRACK_TITLES]
        if self.profile.label_mask.any():
            tracks.append(self._build_truth_track())
        if self.profile.breakpoint_labels:
            tracks.append(self._build_breakpoint_label_track())
        tracks += [self._build_method_track(method) for method in self.calls]
        if self.labels:
            tracks.append(self._build_label_track())
        tracks += map(self._build_user_track, self.user_tracks)
        if self.genes:
            tracks.append(self._build_gene_track())
        build = self.build or self.profile.build
        if cytobands := load_cytobands(build):
            blocks = self._build_cytoband_blocks(cytobands)
            tracks.append(Track(f"Cytobands, {build}", style.TEXT_COLOUR, blocks))
        return tracks

    @cached_property
    def block_table(self) -> Table:
        """The blocks of all tracks, with the further columns `track` and `y`."""
        if not self.tracks:
            return build_table(**self._build_empty_blocks(), track=[], y=[])
        tables = [
            build_table(**track.blocks, track=track_index, y=track_index + TRACK_CENTRE)
            for track_index, track in enumerate(self.tracks)
        ]
        return concatenate_tables(tables)

    @property
    def title_table(self) -> Table:
        """The title of each track."""
        return build_table(
            y=np.arange(len(self.tracks)) + TRACK_CENTRE,
            text=[track.title for track in self.tracks],
            colour=[track.colour for track in self.tracks],
        )

    def _compute_colour_indices(self, indices: np.ndarray) -> np.ndarray:
        primary_calls = next(iter(self.available_calls.values()), None)
        if primary_calls is None:
            return np.full(len(indices), NEUTRAL, np.int8)
        segment_indices = _find_run_indices(primary_calls.bounds, indices)
        return compute_relative_copy_numbers(primary_calls)[segment_indices].astype(np.int8)

    def _compute_variant_probabilities(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return P(gain) and P(loss) relative to the germline copy number; zeros if not drawn."""
        calls = self.posterior_calls
        if calls is None or calls.posterior is None:
            zeros = np.zeros(len(indices), np.float32)
            return zeros, zeros
        normal_copy_number = calls.normal_copy_number[_find_run_indices(calls.bounds, indices)]
        change = np.array(calls.states) - normal_copy_number[:, None]
        posterior = calls.posterior[indices]
        gain = (posterior * (change > 0)).sum(1, dtype=np.float32)
        loss = (posterior * (change < 0)).sum(1, dtype=np.float32)
        return gain, loss

    def _build_truth_track(self) -> Track:
        labelled = self.profile.select_probes(self.profile.label_mask)
        copy_number = labelled.copy_number
        assert copy_number is not None
        if self.state_count:
            copy_number = merge_states(copy_number, self.state_count)
        bounds = find_run_bounds(copy_number, labelled.offsets)
        means = np.add.reduceat(labelled.log2, bounds[:-1]) / np.diff(bounds)
        segments = Calls(labelled, "", bounds, copy_number[bounds[:-1]], means)
        blocks = _build_segment_blocks(segments, "Truth", style.TEXT_COLOUR)
        # `labelled` lacks the chromosomes that have no label, so its indices differ.
        profile_indices = np.array(
            [self.profile.chromosomes.index(c) for c in labelled.chromosomes]
        )
        blocks["chromosome_index"] = profile_indices[blocks["chromosome_index"]]
        return Track("Truth", style.TEXT_COLOUR, blocks)

    def _build_breakpoint_label_track(self) -> Track:
        """A label is red where the primary method violates it."""
        labels, calls = self.profile.breakpoint_labels, next(iter(self.calls.values()), None)
        is_error = np.zeros(len(labels), bool)
        if calls is not None:
            is_error = find_label_errors(replace(calls, profile=self.profile))
        counts = list(map(format_breakpoint_count, labels))
        blocks = _build_blocks(
            self._locate_intervals([label[1:] for label in labels]),
            colour=np.where(is_error, style.GAIN_COLOUR, style.TEXT_COLOUR),
            text=np.strings.add(counts, np.where(is_error, " ✗", "")),
            tooltip=np.strings.add(
                [f"Labelled breakpoints: {count}" for count in counts],
                np.where(is_error, ", which the calls violate", ""),
            ),
        )
        return Track("Breakpoints", style.TEXT_COLOUR, blocks)

    def _build_method_track(self, method_key: str) -> Track:
        method, calls = describe_method(method_key), self.calls[method_key]
        title = shorten_title(method.title)
        if method_key in self.failed_methods:
            return Track(title, method.colour, self._build_failure_blocks())
        if calls is None:
            return Track(f"{title} …", method.colour, self._build_empty_blocks())
        blocks = _build_segment_blocks(calls, method.title, method.colour)
        return Track(title, method.colour, blocks)

    def _build_failure_blocks(self) -> Table:
        left, right = compute_chromosome_extents(self.profile)
        spans = {"chromosome_index": np.arange(len(left)), "left": left, "right": right}
        text = "Failed: see the notes"
        return _build_blocks(spans, style.GRID_COLOUR, text, text, style.TEXT_COLOUR)

    def _build_label_track(self) -> Track:
        copy_numbers = np.array([label[3] for label in self.labels])
        blocks = _build_blocks(
            self._locate_intervals(self.labels),
            colour=style.get_copy_number_colours(copy_numbers),
            text=copy_numbers,
            tooltip=[f"Your label: copy number {copy_number}" for copy_number in copy_numbers],
        )
        return Track("Your labels", style.ACCENT_COLOUR, blocks)

    def _build_gene_track(self) -> Track:
        return self._build_interval_track("Genes", self.genes)

    def _build_user_track(self, track: annotation.Track) -> Track:
        return self._build_interval_track(track.name[:MAX_TITLE_LENGTH], track.drawn_intervals)

    def _build_interval_track(self, title: str, intervals: Sequence[Interval]) -> Track:
        names = [interval[3] for interval in intervals]
        spans = self._locate_intervals(intervals)
        blocks = _build_blocks(spans, style.ACCENT_COLOUR + "38", names, names, style.TEXT_COLOUR)
        blocks["label_width"] = _compute_label_widths(spans)
        return Track(title, style.TEXT_COLOUR, blocks)

    def _build_cytoband_blocks(self, cytobands: Sequence[Cytoband]) -> Table:
        names = [band.name for band in cytobands]
        colours = [_get_stain_colour(band.stain) for band in cytobands]
        spans = self._locate_intervals(cytobands)
        return _build_blocks(spans, colours, names, names, style.TEXT_COLOUR)

    def _build_empty_blocks(self) -> Table:
        return _build_blocks(self._locate_intervals([]), "", "", "")

    def _locate_intervals(self, intervals: Sequence[tuple[Any, ...]]) -> Table:
        """Return the intervals' spans, with index -1 for a chromosome that the profile lacks."""
        names = map(normalise_chromosome_name, self.profile.chromosomes)
        index_by_name = {name: index for index, name in enumerate(names)}
        indices = [index_by_name.get(normalise_chromosome_name(row[0]), -1) for row in intervals]
        return {
            "chromosome_index": np.array(indices, int),
            "left": np.array([row[1] for row in intervals]) / BASES_PER_MB,
            "right": np.array([row[2] for row in intervals]) / BASES_PER_MB,
        }


def describe_method(method_key: str) -> Method:
    """Return the title and colour for a method's name followed by any number of REPEAT_SUFFIX."""
    name = method_key.rstrip(REPEAT_SUFFIX)
    method, suffix = METHODS[name], method_key.removeprefix(name)
    if not suffix:
        return method
    return replace(method, title=method.title + suffix, colour=style.TEXT_COLOUR)


def shorten_title(title: str) -> str:
    """Return a method's `title` without the attribution that follows a comma."""
    return title.partition(",")[0]


def compute_chromosome_extents(profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Return where each chromosome's probes start and end, in Mb, with a margin."""
    left = profile.start[profile.offsets[:-1]] / BASES_PER_MB
    right = profile.end[profile.offsets[1:] - 1] / BASES_PER_MB
    margin = (right - left) * CHROMOSOME_MARGIN
    return left - margin, right + margin


def locate_segments(calls: Calls) -> Table:
    """Return the `chromosome_index`, `left` and `right` (Mb) of each segment."""
    start, end = calls.spans
    return {
        "chromosome_index": calls.chromosome_index,
        "left": start / BASES_PER_MB,
        "right": end / BASES_PER_MB,
    }


def _find_run_indices(bounds: np.ndarray, probe_indices: np.ndarray) -> np.ndarray:
    """Return the index of the segment or chromosome that contains each probe."""
    return np.searchsorted(bounds, probe_indices, "right") - 1


def _get_stain_colour(stain: str) -> str:
    if stain == "acen":  # the centromere
        return style.GAIN_COLOUR + "70"
    return style.TEXT_COLOUR + STAIN_ALPHAS.get(stain, "30")


def _build_segment_blocks(calls: Calls, title: str, method_colour: str) -> Table:
    """Draw variants as labelled blocks, and other segments as a line in the method's colour."""
    relative_copy_number = compute_relative_copy_numbers(calls)
    is_changed = relative_copy_number != NEUTRAL
    is_variant = is_changed | calls.variant_mask
    variant_colours = style.get_copy_number_colours(relative_copy_number)
    variant_colours = np.where(is_changed, variant_colours, LOH_COLOUR).tolist()
    texts = _format_copy_numbers(calls)
    segments = zip(texts, calls.log2, np.diff(calls.bounds), strict=True)
    blocks = _build_blocks(
        locate_segments(calls),
        colour=np.where(is_variant, variant_colours, method_colour + "90"),
        text=np.where(is_variant, texts, ""),
        tooltip=[
            f"{title}: copy number {copy_number}, log₂ {log2:.2f}, {probe_count:,} probes"
            for copy_number, log2, probe_count in segments
        ],
    )
    blocks["height"] = np.where(is_variant, BLOCK_HEIGHT, NEUTRAL_BLOCK_HEIGHT)
    return blocks


def _format_copy_numbers(calls: Calls) -> list[str]:
    """Return each segment's copy number, as major + minor where the alleles show them."""
    minors = (
        np.full(len(calls), np.nan) if calls.minor_copy_number is None else calls.minor_copy_number
    )
    return [
        f"{total - minor:.0f}+{minor:.0f}" if minor >= 0 else str(total)
        for total, minor in zip(calls.copy_number.tolist(), minors.tolist(), strict=True)
    ]


def _build_blocks(
    spans: Table,
    colour: ArrayLike,
    text: ArrayLike,
    tooltip: ArrayLike,
    text_colour: str = BLOCK_TEXT_COLOUR,
) -> Table:
    return build_table(
        **spans,
        colour=colour,
        text=np.asarray(text).astype(str),
        tooltip=tooltip,
        text_colour=text_colour,
        label_width=spans["right"] - spans["left"],
        height=BLOCK_HEIGHT,
    )


def _compute_label_widths(spans: Table) -> np.ndarray:
    """Return the distance from each interval's midpoint to the nearest other midpoint, in Mb."""
    chromosome_spacing = 1e6  # Mb; larger than any chromosome
    midpoints = (spans["left"] + spans["right"]) / 2
    midpoints += spans["chromosome_index"] * chromosome_spacing
    order = np.argsort(midpoints)
    gaps = np.diff(midpoints[order], prepend=-chromosome_spacing, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])[np.argsort(order)]
