"""The B-allele track of the chromosome figure, and the heatmap of purity by ploidy."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
from bokeh import events, models
from bokeh.transform import linear_cmap

from crfcnv_core.calls import CalibrationQuality
from crfcnv_core.profile import Profile
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import create_source

# Display constants, set by eye.
BAF_TRACK_TITLES = ("1", "B allele", "", "0")  # it is as high as this many tracks
BAF_MARGIN = 0.4  # tracks, above a BAF of 1 and below one of 0
HIDDEN_TRACK_POSITION = 1000  # far below the frame; the report's JSON has no NaN
MIN_LOG_POSTERIOR = -100  # lower values are transparent
HEATMAP_PALETTE = [f"{style.ACCENT_COLOUR}{round(255 * (i / 31) ** 2):02x}" for i in range(32)]


def locate_bafs(profile: Profile, indices: np.ndarray, first_track: int) -> np.ndarray:
    """Return the height, in tracks, of one SNP of each of the probes at `indices`.

    A probe with several SNPs shows the one nearest to 0.5, since homozygous SNPs show nothing.
    """
    heights = np.full(len(indices), HIDDEN_TRACK_POSITION, np.float32)
    if (alleles := profile.alleles) is None or not len(indices):
        return heights
    rows = indices.searchsorted(alleles.probe_index).clip(max=len(indices) - 1)
    snps = np.flatnonzero(indices[rows] == alleles.probe_index)
    snps = snps[np.argsort(abs(alleles.baf[snps] - 0.5), stable=True)]
    shown_rows, first = np.unique(rows[snps], return_index=True)
    span = len(BAF_TRACK_TITLES) - 2 * BAF_MARGIN
    heights[shown_rows] = first_track + BAF_MARGIN + span * (1 - alleles.baf[snps[first]])
    return heights


class PloidyFigure:
    """The posterior of a sample's purity and ploidy, with its solutions marked.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(self, **layout: Unpack[style.LayoutOptions]) -> None:
        edges = "left", "right", "bottom", "top"
        self._cells = create_source("ploidy-cells", *edges, "log_posterior")
        self._solutions = create_source("ploidy-solutions", "ploidy", "purity", "marker")
        self.figure = plot = style.create_figure(
            "ploidy",
            x_range=models.Range1d(),
            y_range=(0, 1.06),
            x_axis_label="Ploidy",
            y_axis_label="Purity",
            **layout,
        )
        colour = linear_cmap("log_posterior", HEATMAP_PALETTE, MIN_LOG_POSTERIOR, 0)
        plot.quad(
            *edges[:2], "top", "bottom", source=self._cells, fill_color=colour, line_color=None
        )
        plot.scatter(
            "ploidy",
            "purity",
            marker="marker",
            source=self._solutions,
            size=13,
            line_color=style.GAIN_COLOUR,
            line_width=2,
            fill_color=None,
        )

    def show_solutions(self, quality: CalibrationQuality) -> None:
        """Display a sample that was called with alleles. A star marks the solution in use."""
        assert quality.allelic is not None
        surface, solutions = quality.allelic, quality.solutions
        x_edges, y_edges = map(_compute_edges, (surface.ploidy_grid, surface.purity_grid))
        rows, columns = np.nonzero(surface.log_posterior > MIN_LOG_POSTERIOR)
        self.figure.x_range.update(start=x_edges[0], end=x_edges[-1])
        self._cells.data = {
            "left": x_edges[columns],
            "right": x_edges[columns + 1],
            "bottom": y_edges[rows],
            "top": y_edges[rows + 1],
            "log_posterior": surface.log_posterior[rows, columns],
        }
        self._solutions.data = {
            "ploidy": [solution.ploidy for solution in solutions],
            "purity": [solution.purity for solution in solutions],
            "marker": ["circle" if index else "star" for index in range(len(solutions))],
        }

    def on_solution_click(self, callback: Callable[[float, float], object]) -> None:
        """Register `callback`, which receives a clicked purity and ploidy, to two decimals."""

        def handle_tap(event: events.Tap) -> None:
            callback(round(min(event.y, 1), 2), round(event.x, 2))

        self.figure.on_event(events.Tap, handle_tap)
        self.figure.styles = {"cursor": "crosshair"}


def _compute_edges(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2
