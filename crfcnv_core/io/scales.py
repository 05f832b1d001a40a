"""The scale of a file's values: its inference, and the values that are impossible on it."""

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.formats import GENERIC_TABLE, InputFormat
from crfcnv_core.profile import EMPTY_BIN_LOG2

SCALES = {
    "log2": "log2 ratios",
    "log10": "log10 ratios",
    "ln": "natural-log ratios",
    "ratio": "linear ratios (1 is neutral)",
    "copies": "copy numbers (2 is neutral)",
    "depth": "read depth",
    "counts": "read counts",
}
LOGGED_DEPTH = "log2-depth"  # a scale that the reader converts to "depth"
SCALE_TITLES = SCALES | {LOGGED_DEPTH: "log2 depth or intensity"}
LOG_BASES = {"log2": 2, "log10": 10, "ln": np.e}
DEPTH_SCALES = {"depth", "counts"}

# A missing value on a linear scale, as Control-FREEC, COBALT and HMMcopy write it.
MISSING_VALUE_SENTINEL = -1
# A lower number is a missing-value code such as -99. Tools write zero coverage as -20 to -30.
MIN_MEASUREMENT = -90
# The exception: QDNAseq writes zero coverage as the log2 of the smallest normal float64.
UNDERFLOW_LOG2 = -1022
# A linear ratio or copy number from here on is a missing-value code such as 999.
MAX_LINEAR_RATIO = 999
# No bin has 2 ** 40 reads, so values with a higher median are not logarithms.
MAX_LOGGED_DEPTH = 40

# Thresholds of scale inference, set by hand around the neutral value of each scale.
# A greater fraction of negative values means log ratios.
MAX_LINEAR_NEGATIVE_FRACTION = 0.05
# The median of linear ratios lies near 1.
RATIO_MEDIAN_RANGE = (0.7, 1.4)
# The median of copy numbers lies near 2.
COPY_NUMBER_MEDIAN_RANGE = (1.7, 2.3)
# The median GC fraction of a genome is above this.
MIN_GC_MEDIAN = 0.2
# Non-negative values are log ratios only if all are below this.
MAX_NON_NEGATIVE_LOG2 = 4
# A shorter series can have any distribution by chance, or lie within one variant.
SHORT_SERIES_LENGTH = 50
# Log2 values with a higher median, which is fourfold, are not relative to a normal sample.
MAX_LOG2_RATIO_MEDIAN = 2
# The usual medians of log2 read counts and log2 array intensities.
LOGGED_DEPTH_MEDIAN_RANGE = (5, 16)
# Adjacent bins of linear depth in that range differ by more than this fraction of the median.
MIN_LINEAR_RELATIVE_NOISE = 0.025
# Adjacent bins show whether values grow with width if their log2 widths differ by this much.
MIN_LOG2_WIDTH_STEP = 0.25
# The number of such pairs that the comparison needs.
MIN_UNEVEN_PAIRS = 10


def resolve_scale(
    declared_scale: str,
    value_columns: list[np.ndarray],
    widths: np.ndarray,
    file_format: InputFormat,
    is_stated: bool,
) -> str:
    """Determine the scale from what is declared and from the values.

    Args:
        declared_scale: The scale that the user, the format or a header gives, or "auto".
        value_columns: (rows,) values of each sample column.
        widths: (rows,) bin widths, in bases.
        file_format: The file's format.
        is_stated: Whether the user gave `declared_scale`.

    Returns:
        A key of SCALE_TITLES.

    Raises:
        InputError: The values contradict the scale, or fit two scales equally well.
    """
    scale = declared_scale
    if scale == "auto":
        scale = _infer_scale(_pool_measurements(value_columns), file_format)
    if scale == "log2" and not file_format.is_corrected and _is_logged_depth(value_columns):
        return LOGGED_DEPTH
    # A header such as "coverage" is used both for means and for sums.
    is_certain = is_stated or file_format.scale or file_format.value_headers
    if scale == "depth" and not is_certain and _grows_with_width(value_columns, widths):
        return "counts"
    return scale


def select_impossible_values(values: np.ndarray, scale: str) -> np.ndarray:
    """Return a mask of the (rows,) `values` that are missing-value codes on `scale`."""
    if scale in DEPTH_SCALES:
        return np.zeros(len(values), bool)
    if scale in {"ratio", "copies"}:
        return (values >= MAX_LINEAR_RATIO) | (values < MIN_MEASUREMENT)
    maximum = MAX_LOGGED_DEPTH
    if scale in LOG_BASES:
        maximum = -EMPTY_BIN_LOG2 / np.log2(LOG_BASES[scale])
    is_zero_coverage = (values == UNDERFLOW_LOG2) | (values == -np.inf)
    return (values > maximum) | ((values < MIN_MEASUREMENT) & ~is_zero_coverage)


def convert_logged_depth(values: np.ndarray) -> np.ndarray:
    """Return the linear depth of (rows,) log2 `values`, with 0 for zero coverage."""
    return np.where(values <= EMPTY_BIN_LOG2, 0, np.exp2(values))


def _pool_measurements(value_columns: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate(value_columns)
    return values[(values >= MIN_MEASUREMENT) & (values < np.inf)]


def _infer_scale(values: np.ndarray, file_format: InputFormat) -> str:
    """Infer the scale from the signs and the median of the values."""
    if not len(values):
        return "log2"
    negative_fraction = np.mean((values < 0) & (values != MISSING_VALUE_SENTINEL))
    if negative_fraction > MAX_LINEAR_NEGATIVE_FRACTION:
        return "log2"
    median = np.median(values)
    if median < RATIO_MEDIAN_RANGE[0]:
        return _infer_low_median_scale(values, median)
    if median < RATIO_MEDIAN_RANGE[1]:
        return "ratio"
    if COPY_NUMBER_MEDIAN_RANGE[0] < median < COPY_NUMBER_MEDIAN_RANGE[1]:
        return "copies"
    if median < LOGGED_DEPTH_MEDIAN_RANGE[1] and (np.floor(values) < values).any():
        if file_format.has_logged_depth:
            return LOGGED_DEPTH
        if file_format is GENERIC_TABLE:
            _check_depth_is_linear(values, median)
    return "depth"


def _infer_low_median_scale(values: np.ndarray, median: float) -> str:
    """Distinguish log ratios with few negative values from shallow depth and from GC content."""
    negative_values = values[values < 0]
    if len(negative_values):
        is_fraction = values.max() <= 1 and (negative_values == MISSING_VALUE_SENTINEL).all()
        if is_fraction and median > MIN_GC_MEDIAN:
            raise InputError(
                f"the values (median {median:.2f}) look like GC content; pass the file with ",
                Option("gc"),
                " instead.",
            )
        return "log2"
    # Only a noise-free or a very short series of log ratios has no negative value.
    is_noise_free_or_short = median == 0 or len(values) < SHORT_SERIES_LENGTH
    return "log2" if is_noise_free_or_short and values.max() < MAX_NON_NEGATIVE_LOG2 else "depth"


def _check_depth_is_linear(values: np.ndarray, median: float) -> None:
    if len(values) < SHORT_SERIES_LENGTH or median < LOGGED_DEPTH_MEDIAN_RANGE[0]:
        return
    if np.median(abs(np.diff(values))) < MIN_LINEAR_RELATIVE_NOISE * median:
        raise InputError(
            f"the values (median {median:.2f}) may be depth or its logarithm; set ",
            Option("scale", "depth"),
            " or ",
            Option("scale", "log2"),
            ".",
        )


def _is_logged_depth(value_columns: list[np.ndarray]) -> bool:
    # Counting is several times faster than a median, which ordinary log2 ratios do not need.
    high_count = sum(np.count_nonzero(values > MAX_LOG2_RATIO_MEDIAN) for values in value_columns)
    if high_count < SHORT_SERIES_LENGTH:
        return False
    values = _pool_measurements(value_columns)
    if 2 * high_count <= len(values) or not len(values):
        return False
    if (median := np.median(values)) > MAX_LOGGED_DEPTH:
        raise InputError(
            f"the values (median {median:g}) are too large for log2 values; for read depth, set ",
            Option("scale", "depth"),
            ".",
        )
    return True


def _grows_with_width(value_columns: list[np.ndarray], widths: np.ndarray) -> bool:
    """Return whether adjacent bins agree better after division by their widths."""
    width_steps = np.diff(np.log2(widths.clip(1)))
    pair_indices = np.flatnonzero(abs(width_steps) > MIN_LOG2_WIDTH_STEP)
    if len(pair_indices) < MIN_UNEVEN_PAIRS:
        return False
    with np.errstate(all="ignore"):  # pairs with an empty or missing bin are excluded below
        value_steps = np.log2(
            [values[pair_indices + 1] / values[pair_indices] for values in value_columns]
        )
    slopes = (value_steps / width_steps[pair_indices])[np.isfinite(value_steps)]
    return len(slopes) >= MIN_UNEVEN_PAIRS and bool(np.median(slopes) > 1 / 2)
