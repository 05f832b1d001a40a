"""The histogram of a sample's local log2 levels, with the fitted mean of each state."""

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
from bokeh import events, models

from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, create_source

# Display constants, set by eye.
BIN_COUNT = 120
TARGET_BLOCK_COUNT = 2000  # the histogram is of block medians, whose modes are narrower
MIN_BLOCK_PROBES = 5
MAX_ABSOLUTE_LOG2 = 3  # medians beyond this do not widen the axis
RANGE_QUANTILES = (0.002, 0.998)  # of the medians, which the axis covers
MIN_LOG2_RANGE = (-0.6, 0.5)  # the axis always covers this range
RANGE_MARGIN = 0.2  # log2, on each side
MIN_LABEL_SPACING = 0.035  # between two copy numbers, as a fraction of the axis


def compute_level_histogram(profile: Profile) -> Table:
    """Return the histogram of the medians of blocks of autosomal probes (or else of all probes).

    Returns:
        The bin edges `left` and `right` (log2), and `top`: the square root of the count relative
        to the largest, so that a small variant is visible beside the neutral mode.
    """
    autosome_mask = profile.autosome_mask
    values = profile.log2[autosome_mask] if autosome_mask.any() else profile.log2
    block_size = max(len(values) // TARGET_BLOCK_COUNT, min(MIN_BLOCK_PROBES, len(values)), 1)
    blocks = values[: len(values) // block_size * block_size].reshape(-1, block_size)
    medians = np.median(blocks, axis=1)

    clipped_medians = medians.clip(-MAX_ABSOLUTE_LOG2, MAX_ABSOLUTE_LOG2)
    low, high = np.quantile(np.append(clipped_medians, 0), RANGE_QUANTILES)
    low = min(low, MIN_LOG2_RANGE[0]) - RANGE_MARGIN
    high = max(high, MIN_LOG2_RANGE[1]) + RANGE_MARGIN
    counts, edges = np.histogram(medians, BIN_COUNT, (low, high))
    return {"left": edges[:-1], "right": edges[1:], "top": np.sqrt(counts / counts.max(initial=1))}


class CalibrationFigure:
    """A histogram of levels, with a labelled vertical line at each state mean.

    Attributes:
        figure: The Bokeh figure.
    """

    def __init__(self, **layout: Unpack[style.LayoutOptions]) -> None:
        self._histogram = create_source("calibration-histogram", "left", "right", "top")
        self._state_means = create_source("state-means", "x", "text", "colour")
        layout.setdefault("toolbar_location", "right")
        self.figure = plot = style.create_figure(
            "calibration",
            x_range=models.Range1d(),
            y_range=(0, 1.2),
            x_axis_label="Local median of log₂ ratio",
            tools=[models.SaveTool(filename="levels")],
            **layout,
        )
        plot.yaxis.visible = plot.grid.visible = False
        plot.quad(
            "left",
            "right",
            "top",
            0,
            source=self._histogram,
            color=style.PROBE_COLOUR,
            line_alpha=0,
            fill_alpha=0.6,
        )
        plot.segment("x", 0, "x", 1.04, source=self._state_means, color="colour", line_width=1.5)
        plot.text(
            "x",
            1.05,
            "text",
            source=self._state_means,
            color="colour",
            text_align="center",
            text_font_size="12px",
        )

    def show(self, histogram: Table, state_means: Sequence[float]) -> None:
        """Display a sample.

        Args:
            histogram: The result of `compute_level_histogram`.
            state_means: Log2 ratio of each copy number from 0 up; empty if there is no fit.
        """
        copy_numbers = np.arange(len(state_means))
        self._histogram.data = histogram
        self.figure.x_range.update(start=histogram["left"][0], end=histogram["right"][-1])
        axis_length = histogram["right"][-1] - histogram["left"][0]
        self._state_means.data = {
            "x": list(state_means),
            "text": _label_state_means(state_means, axis_length),
            "colour": style.get_copy_number_colours(copy_numbers),
        }

    def on_level_click(self, callback: Callable[[float], object]) -> None:
        """Register `callback`, which receives a clicked log2 ratio, rounded to three decimals."""
        self.figure.on_event(events.Tap, lambda event: callback(round(event.x, 3)))
        self.figure.styles = {"cursor": "crosshair"}


def _label_state_means(state_means: Sequence[float], axis_length: float) -> list[str]:
    """Return each copy number as text, or "" where it would overprint one nearer to NEUTRAL."""
    labels = [""] * len(state_means)
    labelled_means: list[float] = []
    for copy_number in sorted(range(len(state_means)), key=lambda state: abs(state - NEUTRAL)):
        mean = state_means[copy_number]
        if all(abs(mean - other) >= MIN_LABEL_SPACING * axis_length for other in labelled_means):
            labels[copy_number] = str(copy_number)
            labelled_means.append(mean)
    return labels
