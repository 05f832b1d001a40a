"""Selection of the samples among numeric columns whose headers do not say what they hold."""

from enum import StrEnum

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.scales import (
    MIN_MEASUREMENT,
    MISSING_VALUE_SENTINEL,
    RATIO_MEDIAN_RANGE,
    SHORT_SERIES_LENGTH,
)
from crfcnv_core.io.table import Table

# These thresholds are set by hand.
MAX_EXAMINED_ROWS = 2000  # evenly spaced rows from which the kind of a column is inferred
MIN_UNIT_STEP_FRACTION = 0.75  # of the rows, in which an identifier repeats or changes by 1
MIN_IDENTIFIER_RANGE = 3  # interquartile range; counts that spread so far take larger steps
MAX_MAGNITUDE_RATIO = 10  # between the medians of two columns that may be of different kinds


class ColumnKind(StrEnum):
    """What a column's values can be. The values are the wording for messages."""

    EMPTY = "no values"
    IDENTIFIER = "identifiers"
    WHOLE = "whole numbers"
    SIGNED = "signed numbers"
    FRACTION = "fractions of 1"
    POSITIVE = "positive numbers"


def select_sample_columns(
    table: Table, values_by_index: dict[int, np.ndarray], widths: np.ndarray, is_scale_stated: bool
) -> list[int]:
    """Exclude the columns that cannot be measurements of the same kind as the others.

    Args:
        table: The table, for its column names.
        values_by_index: (rows,) values of each candidate column.
        widths: (rows,) bin widths, in bases.
        is_scale_stated: Whether the user gave a scale, which then holds for every measurement.

    Returns:
        The indices of the sample columns.

    Raises:
        InputError: The columns are of several kinds, any of which could be the samples.
    """
    if len(values_by_index) == 1:
        return list(values_by_index)
    kinds = {index: _classify_column(values, widths) for index, values in values_by_index.items()}
    excluded_kinds = {ColumnKind.IDENTIFIER}
    kind_list = list(kinds.values())
    is_short = len(widths) < SHORT_SERIES_LENGTH
    if not is_short and kind_list.count(ColumnKind.SIGNED) >= kind_list.count(ColumnKind.WHOLE):
        excluded_kinds.add(ColumnKind.WHOLE)  # log ratios are never all whole
    if set(kind_list) <= {*excluded_kinds, ColumnKind.EMPTY}:
        return list(kinds)
    kinds = {index: kind for index, kind in kinds.items() if kind not in excluded_kinds}
    if not is_short and not is_scale_stated:
        _check_one_kind(table, kinds, values_by_index)
    return list(kinds)


def _subsample_measurements(values: np.ndarray) -> np.ndarray:
    values = values[:: len(values) // MAX_EXAMINED_ROWS + 1]
    return values[(values >= MIN_MEASUREMENT) & (values < np.inf)]


def _classify_column(column: np.ndarray, widths: np.ndarray) -> ColumnKind:
    values = _subsample_measurements(column)
    if not values.any():
        return ColumnKind.EMPTY
    if ((values < 0) & (values != MISSING_VALUE_SENTINEL)).any():
        return ColumnKind.SIGNED
    if (np.floor(values) < values).any():
        return ColumnKind.FRACTION if values.max() <= 1 else ColumnKind.POSITIVE
    return ColumnKind.IDENTIFIER if _is_identifier(column, values, widths) else ColumnKind.WHOLE


def _is_identifier(column: np.ndarray, subsample: np.ndarray, widths: np.ndarray) -> bool:
    """Detect the bin's width, and numbers of rows, exons or genes."""
    column, widths = column[:MAX_EXAMINED_ROWS], widths[:MAX_EXAMINED_ROWS]
    if widths.max() > 1 and (abs(column - widths) <= 1).all():
        return True
    with np.errstate(invalid="ignore"):  # infinite cells
        unit_step_count = np.count_nonzero(abs(np.diff(column)) <= 1)
    if unit_step_count <= MIN_UNIT_STEP_FRACTION * (len(column) - 1):
        return False
    return bool(np.ptp(np.quantile(subsample, [0.25, 0.75])) >= MIN_IDENTIFIER_RANGE)


def _check_one_kind(
    table: Table, kinds: dict[int, ColumnKind], values_by_index: dict[int, np.ndarray]
) -> None:
    groups: dict[str, list[int]] = {}
    for index, kind in kinds.items():
        if kind != ColumnKind.EMPTY:
            groups.setdefault(kind, []).append(index)
    if len(groups) == 1 and ColumnKind.SIGNED not in groups:
        (indices,) = groups.values()
        groups = _group_by_magnitude(table, {index: values_by_index[index] for index in indices})
    if len(groups) > 1:
        listing = "; ".join(
            f"{kind} in {table.format_column_names(indices)}" for kind, indices in groups.items()
        )
        raise InputError(
            f"the columns hold different kinds of value ({listing}); name the samples with ",
            Option("columns", "value=NAME,NAME"),
            ", or set ",
            Option("scale"),
            " if all are samples.",
        )


def _group_by_magnitude(
    table: Table, values_by_index: dict[int, np.ndarray]
) -> dict[str, list[int]]:
    """Separate ratios from depth. Otherwise a named column of low values is a failed sample."""
    medians = {
        index: np.median(_subsample_measurements(values))
        for index, values in values_by_index.items()
    }
    threshold = max(medians.values()) / MAX_MAGNITUDE_RATIO
    low, high = RATIO_MEDIAN_RANGE
    low_indices = [
        index
        for index, median in medians.items()
        if 0 < median < threshold and (not table.has_header or low < median < high)
    ]
    if not low_indices:
        return {}
    high_indices = [index for index in medians if index not in low_indices]
    return {"small numbers": low_indices, "large numbers": high_indices}
