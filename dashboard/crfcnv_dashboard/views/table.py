"""A table that sorts and filters in the browser.

Panel's Tabulator is not used: it takes about half a second to load, and fails in a hidden panel.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import panel as pn
import param
from numpy.typing import ArrayLike
from panel.custom import JSComponent

from crfcnv_dashboard.views.components import WRAPPING_STYLES, create_caption, set_text
from crfcnv_dashboard.views.controls import create_icon_button


class Column(TypedDict):
    """One column, as table.js receives it.

    Attributes:
        title: The header text.
        values: One string or number per row; None for a missing number.
        decimals: Decimals to display, or None for a text column.
        texts: What each cell shows, if not its value. Sorting and filtering use the values.
    """

    title: str
    values: list[Any]
    decimals: int | None
    texts: NotRequired[list[str]]


def create_text_column(title: str, values: Iterable[Any]) -> Column:
    """Return a column that shows `str(value)` for each row."""
    return Column(title=title, values=list(map(str, values)), decimals=None)


def create_number_column(title: str, values: ArrayLike, decimals: int = 0) -> Column:
    """Return a column of `values`, shape (rows,), rounded to `decimals`. NaN is shown as empty."""
    rounded = np.round(np.asarray(values, float), decimals).tolist()
    cells = [None if math.isnan(value) else value for value in rounded]
    return Column(title=title, values=cells, decimals=decimals)


class Table(JSComponent):
    """The component that table.js renders.

    Args:
        on_row_select: Receives the index of the chosen row, before sorting and filtering.
        has_filters: Whether each column has a filter input.
    """

    columns = param.List(doc="A list of Column.")
    selected_row = param.Integer(-1, doc="Index of the highlighted row, or -1.")
    has_filters = param.Boolean()

    _esm = Path(__file__).with_suffix(".js").read_text()
    _stylesheets = [Path(__file__).with_suffix(".css").read_text()]  # noqa: RUF012

    def __init__(self, on_row_select: Callable[[int], object], has_filters: bool) -> None:
        super().__init__(sizing_mode="stretch_both", margin=0, has_filters=has_filters)
        self._on_row_select = on_row_select

    def move_selection(self, offset: int) -> None:
        """Select the row that is `offset` rows further on in the displayed order."""
        self._send_msg(offset)

    def _handle_msg(self, row_index: Any) -> None:
        if self.columns and row_index in range(len(self.columns[0]["values"])):
            self._on_row_select(row_index)


class TablePanel(pn.viewable.Viewer):
    """A Table under a toolbar, which has a summary and buttons for the previous and next row.

    Args:
        on_row_select: Receives the index of the chosen row.
        row_name: What a row is, for the labels of the buttons.
        tools: Components for the start of the toolbar.
        has_filters: Whether each column has a filter input.
    """

    def __init__(
        self,
        on_row_select: Callable[[int], object],
        row_name: str,
        tools: Sequence[Any] = (),
        has_filters: bool = False,
    ) -> None:
        super().__init__()
        self.table = Table(on_row_select, has_filters)
        self._summary = create_caption(margin=(0, 6))
        select_previous = partial(self.table.move_selection, -1)
        select_next = partial(self.table.move_selection, 1)
        self._toolbar = pn.Row(
            *tools,
            self._summary,
            create_icon_button("keyboard_arrow_up", f"Previous {row_name}", select_previous),
            create_icon_button("keyboard_arrow_down", f"Next {row_name}", select_next),
            sizing_mode="stretch_width",
            styles=WRAPPING_STYLES,
        )

    def __panel__(self) -> pn.Column:
        return pn.Column(self._toolbar, self.table, sizing_mode="stretch_both")

    def show_columns(self, columns: list[Column], summary: str) -> None:
        """Replace the content of the table, and the plain-text `summary` above it."""
        set_text(self._summary, summary)
        self.table.columns = columns
