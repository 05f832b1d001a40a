"""The base class of the lessons, and their widgets."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from crfcnv_core.project.cache import ResultCache
from crfcnv_dashboard.learn.markup import STYLESHEET
from crfcnv_dashboard.learn.pages import read_pages, render_page
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import (
    CARD_STYLES,
    WRAPPING_STYLES,
    create_button_group,
    create_card,
)
from crfcnv_dashboard.views.controls import link_widget

# Shared by all sessions, since the experiments do not depend on the data that is open.
EXPERIMENT_CACHE = ResultCache(max_bytes=100_000_000)

SLIDER_LAYOUT = {
    "size": "small",
    "margin": (0, 18),
    "sizing_mode": "stretch_width",
    "align": "center",
    "min_width": 130,
}
# A lesson fills the window below the header and the menu. The minimum fits 1280 x 720 pixels.
LESSON_HEIGHT = "max(100vh - 122px, 590px)"
TEXT_CARD_STYLES = CARD_STYLES | {
    "padding": "8px 16px 12px",
    "flex": "1 1 34%",
    "min-width": "min(400px, 95%)",
    "height": f"calc({LESSON_HEIGHT} - 10px)",
}
FIGURE_COLUMN_STYLES = {"flex": "1 1 64%", "min-width": "min(740px, 100%)", "height": LESSON_HEIGHT}
FIXED_HEIGHT_STYLES = {"flex": "none"}
TOGGLE_SX = {
    "flexWrap": "wrap",
    "& .MuiToggleButton-root": {
        "py": "3px",
        "px": "11px",
        "fontSize": "14px",
        "whiteSpace": "nowrap",
        "width": "auto",
    },
}


class Lesson:
    """A page of text on the left; controls and their figures on the right.

    A subclass has its pages in text/<key>.toml, passes each control through `register_control`,
    implements `update`, and ends its constructor with `build_layout`.

    Args:
        store: The session's state.
        key: The lesson's value of `lesson=` in the URL.

    Attributes:
        pages: The lesson's text.
        page_toggle: Its value is the number of the open page, from 1.
        job: Runs the lesson's slow work off the server's event loop.
        layout: The root component.
    """

    layout: pn.Row

    def __init__(self, store: Store, key: str) -> None:
        self._store = store
        self._key = key
        self.job = store.create_job()
        self._text_job = store.create_job()
        self._text_pane = create_text_pane(sizing_mode="stretch_both")
        self.pages = read_pages(key)
        page_numbers = {page.label: number for number, page in enumerate(self.pages, 1)}
        self.page_toggle = self.register_control(
            "page", create_button_group(page_numbers, margin=(2, 0, 6, 0))
        )
        self.page_toggle.param.watch(lambda event: self._show_page(), "value")

    def update(self) -> None:
        """Recompute the figures from the current values of the controls."""
        raise NotImplementedError

    def register_control[Widget: pn.widgets.Widget](self, name: str, widget: Widget) -> Widget:
        """Return `widget`, which now calls `update`, and is in links as `view.<key>.<name>`."""
        link_widget(self._store, f"{self._key}.{name}", widget)
        widget.param.watch(lambda event: self.update(), "value")
        return widget

    def restrict_to_pages[Component: pn.viewable.Viewable](
        self, component: Component, *page_numbers: int
    ) -> Component:
        """Return `component`, which is now visible only on these pages."""

        def update_visibility(*events: Any) -> None:
            component.visible = self.page_toggle.value in page_numbers

        self.page_toggle.param.watch(update_visibility, "value")
        update_visibility()
        return component

    def build_layout(self, controls: Sequence[Any], *body: Any) -> None:
        """Set `layout`, and show the first result.

        Args:
            controls: Widgets, shown in a row.
            *body: Components shown beneath the controls. One should take the free height.
        """
        self.layout = pn.Row(
            create_card(self.page_toggle, self._text_pane, styles=TEXT_CARD_STYLES),
            pn.Column(
                create_toolbar(*controls),
                *body,
                sizing_mode="stretch_width",
                styles=FIGURE_COLUMN_STYLES,
                css_classes=["lesson-figures"],
            ),
            sizing_mode="stretch_width",
            styles=WRAPPING_STYLES,
        )
        self._show_page()
        self.update()

    def _show_page(self) -> None:
        page = self.pages[self.page_toggle.value - 1]
        self._text_job.run(
            partial(EXPERIMENT_CACHE.get_or_compute, render_page, page),
            partial(setattr, self._text_pane, "object"),
        )


def create_text_pane(
    html: str = "", height: int | None = None, margin: int = 0, sizing_mode: str = "stretch_width"
) -> pn.pane.HTML:
    """Return a pane with the lessons' stylesheet. Sizes are in pixels."""
    return pn.pane.HTML(
        html,
        disable_math=True,
        height=height,
        margin=margin,
        sizing_mode=sizing_mode,
        stylesheets=[STYLESHEET],
    )


def create_flexible_card(*children: Any) -> pn.Column:
    """Return a card that takes the free height of the lesson."""
    styles = CARD_STYLES | {"min-height": "0"}
    return create_card(*children, sizing_mode="stretch_both", styles=styles)


def create_row(*children: Any) -> pn.Row:
    """Return a full-width row that is as high as its content."""
    return pn.Row(*children, sizing_mode="stretch_width", styles=FIXED_HEIGHT_STYLES)


def create_toolbar(*controls: Any) -> pn.Row:
    """Return a row of controls, which wraps in a narrow window."""
    styles = WRAPPING_STYLES | FIXED_HEIGHT_STYLES
    return pn.Row(*controls, min_height=48, sizing_mode="stretch_width", styles=styles)


def create_toggle(options: Mapping[str, Any]) -> pmui.RadioButtonGroup:
    """Return large, mutually exclusive buttons for `options`, a mapping from label to value."""
    return create_button_group(options, sx=TOGGLE_SX, margin=5, align="center")


def create_slider(label: str, start: int, end: int, value: int) -> pmui.IntSlider:
    """Return a slider over the integers from `start` to `end`, inclusive."""
    return pmui.IntSlider(label=label, start=start, end=end, value=value, **SLIDER_LAYOUT)


def create_discrete_slider(
    label: str, options: Mapping[str, float], value: float
) -> pmui.DiscreteSlider:
    """Return a slider over `options`, a mapping from label to value."""
    return pmui.DiscreteSlider(label=label, options=dict(options), value=value, **SLIDER_LAYOUT)
