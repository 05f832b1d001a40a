"""The view model of the cohort figures. Positions are in Mb along the cohort's genome axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bokeh.palettes import interp_palette

from crfcnv_core.cohort.frequencies import DIRECTIONS, compute_frequencies
from crfcnv_core.cohort.recurrence import RecurrentRegion
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.regions import Region, RegionType
from crfcnv_core.states import NEUTRAL
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.columns import Table, build_table
from crfcnv_dashboard.figures.track_data import BASES_PER_MB

DIRECTION_COLOURS = {"gain": style.GAIN_COLOUR, "loss": style.LOSS_COLOUR}
# Neutral is translucent, so that it suits both themes and still differs from missing data.
LEVEL_COLOURS = (
    *style.COPY_NUMBER_COLOURS[:2],
    style.NEUTRAL_COLOUR + "30",
    *style.COPY_NUMBER_COLOURS[3:],
)
LEVEL_LABELS = ("Homozygous deletion", "Loss", "Neutral", "Gain, +1", "+2", "+3 or more")
MIN_FLANK_FRACTION = 0.02  # of the chromosome, shown on each side of a gene; set by eye
COLOURS_PER_STEP = 32  # of a continuous colour scale


class ColourScale(NamedTuple):
    """The colours of a measure, at equal steps from `low` to `high`."""

    title: str
    palette: tuple[str, ...]
    low: float
    high: float


def _interpolate_colours(colours: tuple[str, ...]) -> tuple[str, ...]:
    return interp_palette(colours, COLOURS_PER_STEP * (len(colours) - 1) + 1)


COLOUR_SCALES = {
    "log2": ColourScale("log₂ ratio", _interpolate_colours(LEVEL_COLOURS[:5]), -1.2, 1.2),
    "calls": ColourScale("Copy number", LEVEL_COLOURS, -0.5, 5.5),
    "expected": ColourScale("Expected copy number", _interpolate_colours(LEVEL_COLOURS), 0, 5),
}


def build_chromosome_table(cohort: CohortSegments) -> Table:
    """Return each chromosome's span and name. Adding `shift` to a position puts it on the axis."""
    bounds = cohort.axis_bounds / BASES_PER_MB
    return {
        "left": bounds[:-1],
        "right": bounds[1:],
        "shift": cohort.axis_shifts / BASES_PER_MB,
        "label_width": np.diff(bounds),
        "text": np.array([name.removeprefix("chr") for name in cohort.chromosomes], object),
    }


def build_frequency_table(cohort: CohortSegments) -> Table:
    """Return steps that hold from each `x` to the next. `loss` is negative, to point down."""
    frequencies = compute_frequencies(cohort)
    starts = frequencies.start + cohort.axis_shifts[frequencies.chromosome_index]
    return {
        "x": np.append(starts, cohort.axis_bounds[-1]) / BASES_PER_MB,
        "gain": np.append(frequencies.gain, 0).astype(np.float32),
        "loss": -np.append(frequencies.loss, 0).astype(np.float32),
    }


def compute_frequency_limit(frequency_table: Table) -> float:
    """Return the highest frequency in `frequency_table`, rounded up to a positive tenth."""
    highest = float(max(frequency_table["gain"].max(), -frequency_table["loss"].min()))
    return max(np.ceil(round(10 * highest, 4)), 1) / 10


def build_variant_table(cohort: CohortSegments, row_order: np.ndarray) -> Table:
    """Return the gains and losses, the shortest last so that they are drawn on top.

    Args:
        cohort: The segments.
        row_order: (samples,) the sample index of each row. Row i lies at `y` = -i.
    """
    rows = cohort.rows[cohort.rows["level"] != NEUTRAL]
    rows = rows[np.argsort(rows["start"] - rows["end"])]
    shift = cohort.axis_shifts[rows["chromosome_index"]]
    return {
        "left": (rows["start"] + shift) / BASES_PER_MB,
        "right": (rows["end"] + shift) / BASES_PER_MB,
        "y": -np.argsort(row_order).astype(np.int32)[rows["sample_index"]],
        "level": rows["level"],
    }


def build_coverage_table(cohort: CohortSegments, row_order: np.ndarray) -> Table:
    """Return rectangles over the runs of rows, in `row_order`, with data on each chromosome."""
    padded = np.pad(cohort.coverage_mask[row_order].T.astype(int), ((0, 0), (1, 1)))
    chromosome_index, first_row = np.nonzero(np.diff(padded) > 0)
    _, stop_row = np.nonzero(np.diff(padded) < 0)
    return {
        "left": cohort.axis_bounds[chromosome_index] / BASES_PER_MB,
        "right": cohort.axis_bounds[chromosome_index + 1] / BASES_PER_MB,
        "top": 0.5 - first_row,
        "bottom": 0.5 - stop_row,
    }


def build_region_table(cohort: CohortSegments, regions: Sequence[RecurrentRegion]) -> Table:
    """Return each recurrent region's span, with `y` at the frequency of its peak."""
    spans = locate_regions(cohort, [item.region for item in regions])
    peaks = locate_regions(cohort, [item.peak for item in regions])
    return build_table(
        **spans,
        x=(peaks["left"] + peaks["right"]) / 2,
        y=[DIRECTIONS[item.direction] * item.total_frequency for item in regions],
        colour=[DIRECTION_COLOURS[item.direction] for item in regions],
        is_focal=[item.scale == "focal" for item in regions],
    )


def locate_regions(cohort: CohortSegments, regions: Sequence[Region | Gene]) -> Table:
    """Return each region's `left` and `right`: NaN if it lies outside the cohort's extents."""
    index = np.array([cohort.find_chromosome(region[0]) for region in regions], int)
    bounds = np.array([region[1:3] for region in regions], float).reshape(-1, 2)
    extents = np.append(cohort.extents, [[0, 0]], axis=0)[index]  # index -1 is an empty extent
    bounds = bounds.clip(extents[:, :1], extents[:, 1:])
    bounds[bounds[:, 0] >= bounds[:, 1]] = np.nan
    left, right = (bounds.T + np.append(cohort.axis_shifts, 0)[index]) / BASES_PER_MB
    return {"left": left, "right": right}


def compute_axis_window(
    cohort: CohortSegments, region: Region, region_type: RegionType = "point"
) -> tuple[float, float]:
    """Return the part of the genome axis, in bases, that shows `region`: a point has flanks."""
    index = cohort.find_chromosome(region.chromosome)
    low, high = cohort.extents[index]
    flank = 0.0
    if region_type == "point":
        flank = max(region.end - region.start, MIN_FLANK_FRACTION * (high - low))
    bounds = np.clip([region.start - flank, region.end + flank], low, high)
    if bounds[0] == bounds[1]:  # beyond the data
        bounds = np.array([low, high])
    start, end = (bounds + cohort.axis_shifts[index]).tolist()
    return start, end


def select_spaced_labels(x: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Choose labels that do not collide, preferring earlier ones.

    Args:
        x: (labels,) centres.
        widths: (labels,) widths, in the unit of `x`.

    Returns:
        (labels,) mask of the labels to draw.
    """
    mask = np.zeros(len(x), bool)
    for index in range(len(x)):
        mask[index] = (2 * np.abs(x[mask] - x[index]) >= widths[mask] + widths[index]).all()
    return mask
