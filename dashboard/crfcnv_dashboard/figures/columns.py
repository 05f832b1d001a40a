"""Tables as dictionaries of equal-length arrays, and their transfer to Bokeh data sources."""

from collections.abc import Mapping, Sequence

import numpy as np
from bokeh import models
from numpy.typing import ArrayLike

type Table = dict[str, np.ndarray]


def build_table(**columns: ArrayLike) -> Table:
    """Return a table of `columns`, with scalars broadcast to the common length."""
    return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))


def select_rows(table: Table, rows: np.ndarray) -> Table:
    """Return the rows of `table` that `rows`, a mask or an index array, selects."""
    return {name: column[rows] for name, column in table.items()}


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Return the rows of one or more tables with the same columns, in order."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def create_source(name: str, *column_names: str) -> models.ColumnDataSource:
    """Return a data source with the Bokeh model name `name` and these empty columns."""
    return models.ColumnDataSource({column: [] for column in column_names}, name=name)


def update_sources(
    sources: Mapping[str, models.ColumnDataSource], tables: Mapping[str, Table]
) -> None:
    """Copy each table to the source with the same key, sending only the columns that changed."""
    for key, table in tables.items():
        data = sources[key].data
        columns = {name: _to_bokeh_column(column) for name, column in table.items()}
        changed_columns = {
            name: column
            for name, column in columns.items()
            if not np.array_equal(data.get(name), column)
        }
        if changed_columns:
            data.update(changed_columns)


def _to_bokeh_column(column: np.ndarray) -> np.ndarray | list[str]:
    """Numbers are sent as binary arrays; strings and empty columns as lists."""
    is_numeric = len(column) > 0 and column.dtype.kind not in "OU"
    return column.copy() if is_numeric else column.tolist()
