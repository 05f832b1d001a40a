"""The whole-genome figure of one sample."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
from bokeh import events, models

from crfcnv_core.calls import Calls
from crfcnv_core.profile import Profile
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, select_rows, update_sources
from crfcnv_dashboard.figures.downsampling import deduplicate_intervals, downsample_min_max
from crfcnv_dashboard.figures.elements import add_highlight_box, add_interval_labels
from crfcnv_dashboard.figures.probes import (
    EMPTY_TRACK_DATA,
    LEVEL_RESOLUTION,
    ModelProperties,
    ProbeFigure,
    build_log2_axis_properties,
)
from crfcnv_dashboard.figures.track_data import BASES_PER_MB, TrackData, compute_chromosome_extents

DEFAULT_HEIGHT = 130  # pixels
NAME_BAND_FRACTION = 0.22  # of the frame's height, left free for the chromosome names
STRIPE_ALPHA = 0.08  # background of every other chromosome


class GenomeFigure(ProbeFigure):
    """All chromosomes end to end, with the segment levels of one method."""

    def __init__(self, **layout: Unpack[style.LayoutOptions]) -> None:
        self._probe_indices = np.arange(0)
        tables = build_genome_tables(EMPTY_TRACK_DATA, self._probe_indices)
        layout.setdefault("height", DEFAULT_HEIGHT)
        super().__init__("genome", tables, marker_sizes=(2.5, 7), **layout)
        plot = self.figure
        plot.yaxis.ticker.desired_num_ticks = 3
        plot.xaxis.visible = False
        plot.styles = {"cursor": "pointer"}
        plot.add_tools(models.SaveTool(filename="genome"))
        self.named_models["chromosome_box"] = add_highlight_box(plot, 0.14)
        self._add_chromosomes()
        self._apply_properties(build_genome_properties(EMPTY_TRACK_DATA))

    def show(self, profile: Profile, calls: Calls | None = None) -> None:
        """Display `profile`, coloured by `calls` if they are given."""
        if profile is not self.track_data.profile:
            self._probe_indices = _downsample_genome(profile)
        calls_by_method = {} if calls is None else {calls.method: calls}
        self.track_data = TrackData(profile, calls_by_method, show_posterior=False)
        update_sources(self.sources, build_genome_tables(self.track_data, self._probe_indices))
        self._apply_properties(build_genome_properties(self.track_data))

    def highlight_region(
        self, chromosome: str, start: float | None = None, end: float | None = None
    ) -> None:
        """Highlight `chromosome` and, more darkly, its bases from `start` to `end` if given."""
        index = self.track_data.profile.chromosomes.index(chromosome)
        data = self.sources["chromosomes"].data
        self.named_models["chromosome_box"].update(
            left=data["left"][index], right=data["right"][index], visible=True
        )
        self._move_region_box(start, end, data["shift"][index])

    def on_chromosome_click(self, callback: Callable[[str], object]) -> None:
        """Register `callback`, which receives the name of a clicked chromosome."""

        def handle_tap(event: events.Tap) -> None:
            if names := self.track_data.profile.chromosomes:
                boundaries = self.sources["chromosomes"].data["right"][:-1]
                callback(names[np.searchsorted(boundaries, event.x)])

        self.figure.on_event(events.Tap, handle_tap)

    def _add_chromosomes(self) -> None:
        plot, source = self.figure, self.sources["chromosomes"]
        plot.extra_y_ranges["frame"] = models.Range1d(0, 1)
        plot.quad(
            "left",
            "right",
            1,
            0,
            source=source,
            y_range_name="frame",
            color=style.TEXT_COLOUR,
            fill_alpha="stripe",
            line_alpha=0,
            level="underlay",
        )
        add_interval_labels(plot, source, y=0.09, y_range_name="frame")


def build_genome_tables(track_data: TrackData, probe_indices: np.ndarray) -> dict[str, Table]:
    """Return the figure's tables, with positions in Mb along the concatenated genome.

    Args:
        track_data: The sample and its calls; only the primary method's levels are used.
        probe_indices: The probes to draw.

    Returns:
        The tables "probes", "levels" and "chromosomes".
    """
    chromosomes = _build_chromosome_table(track_data.profile)
    shifts = chromosomes["shift"]

    probes = track_data.build_probe_table(probe_indices)
    genome_probes = {key: probes[key] for key in ("log2", "colour_index", "clip_side")}
    genome_probes["x"] = (probes["x"] + shifts[probes["chromosome_index"]]).astype(np.float32)

    levels = select_rows(track_data.level_table, track_data.level_table["track"] == 0)
    level_shifts = shifts[levels["chromosome_index"].astype(int)]
    left, right = levels["left"] + level_shifts, levels["right"] + level_shifts
    rows = deduplicate_intervals(left, right, levels["y"] // LEVEL_RESOLUTION, right.max(initial=1))
    genome_levels = select_rows(levels | {"left": left, "right": right}, rows)
    return {"probes": genome_probes, "levels": genome_levels, "chromosomes": chromosomes}


def build_genome_properties(track_data: TrackData) -> ModelProperties:
    """Return the axis properties of a `GenomeFigure` that shows `track_data`."""
    end = _build_chromosome_table(track_data.profile)["right"].max(initial=1 / BASES_PER_MB)
    properties = build_log2_axis_properties(track_data, NAME_BAND_FRACTION)
    return properties | {"x_range": {"start": 0, "end": float(end)}}


def _build_chromosome_table(profile: Profile) -> Table:
    """`shift` converts a position on a chromosome to one on the genome axis, in Mb."""
    left, right = compute_chromosome_extents(profile)
    shifts = np.cumsum(right - left) - right
    return {
        "left": left + shifts,
        "right": right + shifts,
        "shift": shifts,
        "label_width": right - left,
        "text": np.array([name.removeprefix("chr") for name in profile.chromosomes], object),
        "stripe": np.arange(len(shifts)) % 2 * STRIPE_ALPHA,
    }


def _downsample_genome(profile: Profile) -> np.ndarray:
    shifts = (_build_chromosome_table(profile)["shift"] * BASES_PER_MB).astype(np.int64)
    return downsample_min_max(profile.start + profile.expand_to_probes(shifts), profile.log2)
