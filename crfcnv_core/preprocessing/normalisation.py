"""From values on any scale to log2 ratios: centred, and corrected for GC and mappability bias."""

from collections.abc import Sequence

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.bins import encode_bins, encode_positions
from crfcnv_core.io.probes import ProbeColumns
from crfcnv_core.io.scales import DEPTH_SCALES, LOG_BASES, MISSING_VALUE_SENTINEL
from crfcnv_core.profile import EMPTY_BIN_LOG2

# Column roles whose bias is corrected, in order of correction, with their titles.
COVARIATE_TITLES = {"mappability": "mappability", "gc": "GC content"}
# Column roles that can mark a bin as unmeasurable.
MASKING_ROLES = {*COVARIATE_TITLES, "use", "blacklist"}

# Bins of lower mappability are masked. Set by hand.
MIN_MAPPABILITY = 0.5
# A covariate's trend is fitted on at least and at most this many bins. Set by hand.
MIN_TREND_BINS = 300
MAX_TREND_BINS = 20_000
# The trend is linear between this many evenly spaced knots, and constant beyond them.
KNOT_COUNT = 20
# Bins at each extreme of the covariate that lie beyond the knots, so that no outlier moves those.
EXTREME_BIN_COUNT = 3
# Prior SD of the trend's second difference at a knot, in log2. Set by hand on real read depth.
TREND_CURVATURE_SD = 0.015
# A region of this many bases has about one copy number, and the SD of its level is about this.
REGION_WIDTH = 20_000_000
REGION_SD = 0.3
TREND_ITERATION_COUNT = 8  # of reweighted least squares
# Two files that share a smaller fraction of bins have different binnings. Set by hand.
MIN_SHARED_BIN_FRACTION = 0.5


def convert_to_log2(columns: ProbeColumns, scale: str) -> np.ndarray:
    """Convert one sample's values to the log2 scale, without centring.

    Args:
        columns: "value", each (n,); also "start" and "end" if `scale` is "counts", which are
            divided by the bin width. A zero in an optional "depth" column means zero coverage.
        scale: A key of SCALES.

    Returns:
        (n,) log2 values: minus infinity for zero coverage, NaN for a missing value.
    """
    values = columns["value"]
    with np.errstate(divide="ignore", over="ignore"):
        if scale == "log2":
            log2 = values
        elif scale in LOG_BASES:
            log2 = values * np.log2(LOG_BASES[scale])
        else:
            log2 = _convert_linear_to_log2(values, scale)
    if scale == "counts":
        log2 -= np.log2(np.maximum(columns["end"] - columns["start"], 1))
    if "depth" in columns:
        return np.where(columns["depth"] == 0, -np.inf, log2)
    return log2


def _convert_linear_to_log2(values: np.ndarray, scale: str) -> np.ndarray:
    values = np.where(values == MISSING_VALUE_SENTINEL, np.nan, values)
    if scale in DEPTH_SCALES and (values < 0).any():
        raise InputError(
            f"depth cannot be negative, but the minimum value is {np.nanmin(values):g}; "
            "for log ratios, set ",
            Option("scale", "log2"),
            ".",
        )
    log2 = np.log2(values.clip(0))
    return log2 - 1 if scale == "copies" else log2


def select_measurable_bins(columns: ProbeColumns) -> np.ndarray:
    """Mask out assembly gaps and repeats, where zero coverage is no evidence of a deletion.

    Args:
        columns: One sample's (n,) columns; those in MASKING_ROLES are used if present.

    Returns:
        (n,) mask of the measurable bins.
    """
    mask = columns["use"].copy() if "use" in columns else np.ones(len(columns["value"]), bool)
    if "gc" in columns:
        mask &= _convert_to_fraction(columns["gc"]) > 0
    if "mappability" in columns:
        mask &= _convert_to_fraction(columns["mappability"]) >= MIN_MAPPABILITY
    if "blacklist" in columns:
        mask &= ~(columns["blacklist"] > 0)  # NaN is not blacklisted
    return mask


def _convert_to_fraction(values: np.ndarray) -> np.ndarray:
    """Accept fractions or percentages, in which a negative number is a missing value."""
    divisor = 100 if (values > 1).any() else 1
    return np.where(values < 0, np.nan, values) / divisor


def _select_baseline_bins(log2: np.ndarray, autosome_mask: np.ndarray) -> np.ndarray:
    """Select the covered autosomal bins, or all covered bins if none is autosomal."""
    covered_mask = (log2 > EMPTY_BIN_LOG2) & (log2 < np.inf)
    baseline_mask = covered_mask & autosome_mask
    return baseline_mask if baseline_mask.any() else covered_mask


def centre_on_median(log2: np.ndarray, autosome_mask: np.ndarray) -> np.ndarray:
    """Subtract the median of the covered autosomal bins.

    Args:
        log2: (n,) log2 depths or ratios.
        autosome_mask: (n,) mask of the autosomal bins.

    Returns:
        (n,) centred values; all NaN if no bin has coverage.
    """
    baseline_mask = _select_baseline_bins(log2, autosome_mask)
    median = np.median(log2[baseline_mask]) if baseline_mask.any() else np.nan
    return log2 - median


def correct_covariate_bias(
    log2: np.ndarray, covariate: np.ndarray, autosome_mask: np.ndarray, columns: ProbeColumns
) -> np.ndarray:
    """Subtract the trend of `log2` along `covariate`: a robust, penalised linear spline.

    The knots are evenly spaced, so the trend also follows the few bins of extreme GC content. Each
    region has its own intercept, so a gain of a GC-rich chromosome is not taken for a trend.

    Args:
        log2: (n,) log2 ratios.
        covariate: (n,) GC content or mappability.
        autosome_mask: (n,) mask of the bins on which to fit the trend.
        columns: (n,) columns "chromosome_index" and "start".

    Returns:
        (n,) corrected ratios, or `log2` itself below MIN_TREND_BINS usable bins.
    """
    bins = np.flatnonzero(_select_baseline_bins(log2, autosome_mask) & np.isfinite(covariate))
    if len(bins) < MIN_TREND_BINS:
        return log2
    region_keys = encode_positions(columns["chromosome_index"], columns["start"] // REGION_WIDTH)
    # Sorted by every key, so that row order has no effect.
    bins = bins[np.lexsort((region_keys[bins], log2[bins], covariate[bins]))]
    bins = bins[:: 1 + len(bins) // MAX_TREND_BINS]
    x, y = covariate[bins], log2[bins] - np.median(log2[bins])
    knots = np.linspace(x[EXTREME_BIN_COUNT], x[-1 - EXTREME_BIN_COUNT], KNOT_COUNT)
    if knots[0] == knots[-1]:
        return log2
    trend = _fit_spline(x, y, np.unique_inverse(region_keys[bins]).inverse_indices, knots)
    offset = np.median(y - np.interp(x, knots, trend))  # keeps the median of `log2`
    return log2 - np.interp(covariate, knots, trend + offset)


def _fit_spline(x: np.ndarray, y: np.ndarray, region: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the trend at `knots`, with a random intercept for each region and Student-t errors."""
    identity = np.eye(len(knots))
    design = np.array([*(np.interp(x, knots, row) for row in identity), y])  # ends with y
    second_differences = np.diff(identity, 2, axis=0) / TREND_CURVATURE_SD
    penalty = second_differences.T @ second_differences
    residual = y
    for _ in range(TREND_ITERATION_COUNT):
        scale = 2 * np.median(abs(residual)) + 1e-3  # 1.35 SD, and positive without noise
        weight = 3 / (scale**2 + residual**2)
        weighted_design = design * weight
        region_sums = np.array([np.bincount(region, row) for row in weighted_design])
        region_means = region_sums / (np.bincount(region, weight) + REGION_SD**-2)
        gram = weighted_design @ design.T - region_means @ region_sums.T
        trend = np.linalg.solve(gram[:-1, :-1] + penalty, gram[:-1, -1])
        coefficients = np.append(-trend, 1)
        residual = coefficients @ design - (coefficients @ region_means)[region]
    return trend


def align_bins(
    sample: ProbeColumns,
    sample_chromosomes: Sequence[str],
    track: ProbeColumns,
    track_chromosomes: Sequence[str],
) -> np.ndarray:
    """Look up a track's value at each bin of a sample.

    Starts may differ by one base, since tools disagree on whether coordinates are 0- or 1-based.

    Args:
        sample: (n,) columns "chromosome_index", "start" and "end".
        sample_chromosomes: The names that the sample's "chromosome_index" refers to.
        track: The same columns and "value", of a GC track or a normal sample, in any row order.
        track_chromosomes: The names that the track's "chromosome_index" refers to.

    Returns:
        (n,) values of the track; NaN where it lacks the bin.

    Raises:
        InputError: Under MIN_SHARED_BIN_FRACTION of the sample's bins match in start and width.
    """
    sample_keys, track_keys = encode_bins(
        [sample_chromosomes, track_chromosomes],
        [sample["chromosome_index"], track["chromosome_index"]],
        [sample["start"], track["start"]],
    )
    track_index = _find_nearest_bins(sample_keys, track_keys, track["value"])
    start_matches = abs(track_keys[track_index] - sample_keys) <= 1

    sample_width = sample["end"] - sample["start"]
    track_width = track["end"][track_index] - track["start"][track_index]
    is_point = np.minimum(track_width, sample_width) == 1
    width_matches = (abs(track_width - sample_width) <= 1) | is_point
    shared_mask = start_matches & width_matches
    if shared_mask.mean() < MIN_SHARED_BIN_FRACTION:
        raise InputError(
            f"the file has only {shared_mask.sum():,} of the sample's {len(shared_mask):,} bins; "
            "make both files with the same bin size and genome build."
        )
    return np.where(start_matches, track["value"][track_index], np.nan)


def _find_nearest_bins(
    sample_keys: np.ndarray, track_keys: np.ndarray, track_values: np.ndarray
) -> np.ndarray:
    """Index the track bin with each key, or else the first one at or after the key minus 1."""
    order = np.lexsort((track_values, track_keys))  # ties by value, so row order has no effect
    sorted_keys, last_index = track_keys[order], len(order) - 1
    exact_index = order[sorted_keys.searchsorted(sample_keys).clip(max=last_index)]
    adjacent_index = order[sorted_keys.searchsorted(sample_keys - 1).clip(max=last_index)]
    return np.where(track_keys[exact_index] == sample_keys, exact_index, adjacent_index)
