"""Sample-by-position matrices on columns of equal width, for the cohort heatmap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from crfcnv_core.calls import Calls
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.cohort.segments import (
    compute_relative_copy_numbers as compute_relative_copy_numbers,
)

MEASURES = {"log2": "Raw values", "calls": "Calls", "expected": "Expected copy number"}
COLUMN_COUNT = 1000  # about one for each pixel of the heatmap


class CohortMatrices(NamedTuple):
    """A window of the genome axis in every sample.

    Attributes:
        segments: The whole cohort.
        window: The start and end on its genome axis, in bases.
        measures: A (samples, COLUMN_COUNT) matrix for each key of MEASURES; NaN without data.
    """

    segments: CohortSegments
    window: tuple[float, float]
    measures: dict[str, np.ndarray]


def build_cohort_matrices(
    calls: Sequence[Calls] = (),
    segments: CohortSegments | None = None,
    window: tuple[float, float] | None = None,
) -> CohortMatrices:
    """Summarise every sample on the same columns.

    A cell is the mean of its probes, or the nearest probe if it has none. For "calls", and for
    every measure without `calls`, it is the value of the segment at its centre.

    Args:
        calls: One method's calls on each sample; may be empty if `segments` is given.
        segments: The segments of the same samples; by default they are built from `calls`.
        window: The start and end on the genome axis, in bases; by default the whole axis.
    """
    segments = segments or CohortSegments.from_calls(calls)
    window = window or (0, float(segments.axis_bounds[-1]))
    edges = np.linspace(window[0], window[1], COLUMN_COUNT + 1)
    measures = _sample_segments(segments, (edges[:-1] + edges[1:]) / 2)
    for row, sample_calls in enumerate(calls):
        if len(sample_calls):
            means = _average_probes(sample_calls, segments, edges)
            measures["log2"][row], measures["expected"][row] = means
    return CohortMatrices(segments, window, measures)


def compute_cluster_order(matrix: np.ndarray) -> np.ndarray:
    """Order rows by complete-linkage hierarchical clustering on Euclidean distance.

    Args:
        matrix: (samples, columns) values. NaN is imputed with the column's median.

    Returns:
        (samples,) row indices in the leaf order of the dendrogram.
    """
    if len(matrix) < 3 or not matrix.size:
        return np.arange(len(matrix))
    column_medians = np.ma.median(np.ma.masked_invalid(matrix), axis=0).filled(0)
    imputed = np.where(np.isnan(matrix), column_medians, matrix)
    return leaves_list(linkage(imputed, "complete"))


def _sample_segments(segments: CohortSegments, centres: np.ndarray) -> dict[str, np.ndarray]:
    """Return each measure of the segment that contains each of the (columns,) `centres`."""
    rows = segments.rows
    shift = segments.axis_shifts[rows["chromosome_index"]]
    first, stop = (centres.searchsorted(rows[side] + shift) for side in ("start", "end"))
    row_index = np.repeat(np.arange(len(rows)), stop - first)
    column_index = np.arange(len(row_index)) + (stop - np.cumsum(stop - first))[row_index]
    measures = {}
    for measure, field in (("log2", "log2"), ("calls", "level"), ("expected", "copy_number")):
        matrix = np.full((len(segments.sample_names), len(centres)), np.nan, np.float32)
        matrix[rows["sample_index"][row_index], column_index] = rows[field][row_index]
        measures[measure] = matrix
    return measures


def _average_probes(calls: Calls, segments: CohortSegments, edges: np.ndarray) -> list[np.ndarray]:
    """Return the (columns,) mean log2 ratios and posterior mean copy numbers of one sample."""
    profile = calls.profile
    shifts = segments.axis_shifts[list(map(segments.find_chromosome, profile.chromosomes))]
    position = profile.start + profile.expand_to_probes(shifts)
    bounds, centres = position.searchsorted(edges), (edges[:-1] + edges[1:]) / 2
    is_empty = np.diff(bounds) == 0
    nearest = np.rint(np.interp(centres, position, np.arange(len(position)))).astype(int)
    first = np.where(is_empty, nearest, bounds[:-1])
    stop = np.where(is_empty, nearest + 1, bounds[1:])
    probe_chromosome, column_chromosome = (
        segments.axis_bounds.searchsorted(points, "right")
        for points in (position[nearest], centres)
    )
    is_outside = is_empty & (probe_chromosome != column_chromosome)
    means = []
    for values in (profile.log2, _compute_posterior_means(calls)):
        sums = np.append(0, np.cumsum(values))
        means.append(np.where(is_outside, np.nan, (sums[stop] - sums[first]) / (stop - first)))
    return means


def _compute_posterior_means(calls: Calls) -> np.ndarray:
    """Return each probe's posterior mean copy number, or its call if there is no posterior."""
    if calls.posterior is None:
        return calls.path.astype(float)
    return calls.posterior @ np.array(calls.states, float)
