"""Layout components that the views share. User-supplied text reaches HTML only through `escape`."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, TypedDict, Unpack

import panel as pn
import panel_material_ui as pmui

STYLESHEET = Path(__file__).with_name("page.css").read_text()
MUTED_COLOUR = "var(--mui-palette-text-secondary)"
CARD_STYLES = {
    "background": "var(--mui-palette-background-paper)",
    "border": "1px solid var(--mui-palette-divider)",
    "border-radius": "10px",
    "padding": "8px 12px",
}
WRAPPING_STYLES = {"flex-wrap": "wrap"}  # for a row that may not fit in a narrow window
NOTE_STYLES = {"color": MUTED_COLOUR, "font-size": "12px", "line-height": "1.35"}
HEADING_STYLES = {"font-weight": "500", "font-size": "14px"}
BUTTON_GROUP_SX = {
    "& .MuiToggleButton-root": {
        "py": "2px",
        "px": "10px",
        "fontSize": "12px",
        "whiteSpace": "nowrap",
        "@media (max-width: 599px)": {"px": "6px", "fontSize": "11px"},
    }
}


class LayoutOptions(TypedDict, total=False):
    """Panel layout parameters that override the defaults of a component."""

    align: str
    css_classes: list[str]
    margin: int | tuple[int, ...]
    sizing_mode: str
    styles: dict[str, str]
    stylesheets: list[str]
    width: int


def create_card(*children: Any, title: str = "", **layout: Unpack[LayoutOptions]) -> pn.Column:
    """Return a bordered column of `children`, under a heading if `title` is given."""
    if title:
        children = (create_heading(title), *children)
    defaults = {"styles": CARD_STYLES, "margin": 5, "sizing_mode": "stretch_width"}
    return pn.Column(*children, **(defaults | layout))


def create_note(text: str = "", **layout: Unpack[LayoutOptions]) -> pn.pane.HTML:
    """Return a pane of small, muted plain text."""
    defaults = {"styles": NOTE_STYLES, "margin": (2, 0), "sizing_mode": "stretch_width"}
    return pn.pane.HTML(escape(text), disable_math=True, **(defaults | layout))


def create_caption(**layout: Unpack[LayoutOptions]) -> pn.pane.HTML:
    """Return an empty note that takes the free width of a wrapping row, or else its own line."""
    defaults: LayoutOptions = {"align": "center", "styles": NOTE_STYLES | {"flex": "1 1 130px"}}
    return create_note(**(defaults | layout))


def create_heading(text: str = "", **layout: Unpack[LayoutOptions]) -> pn.pane.HTML:
    """Return a plain-text heading."""
    defaults: LayoutOptions = {"styles": HEADING_STYLES}
    return create_note(text, **(defaults | layout))


def set_text(pane: pn.pane.HTML, text: str) -> None:
    """Show `text` in a note, caption or heading, escaping any HTML."""
    pane.object = escape(text)


def create_html_pane(**layout: Unpack[LayoutOptions]) -> pn.pane.HTML:
    """Return an empty pane for HTML that uses page.css. The caller must escape its content."""
    defaults = {"margin": 0, "sizing_mode": "stretch_width", "stylesheets": [STYLESHEET]}
    return pn.pane.HTML(disable_math=True, **(defaults | layout))


def create_plot_pane(figure: Any, **layout: Unpack[LayoutOptions]) -> pn.pane.Bokeh:
    """Return a pane for a Bokeh `figure`, with the figure's sizing mode."""
    defaults = {"margin": 0, "sizing_mode": figure.sizing_mode}
    return pn.pane.Bokeh(figure, **(defaults | layout))


def create_button_group(
    options: Sequence[Any] | Mapping[str, Any],
    *,
    value: Any = None,
    sx: dict[str, Any] | None = None,
    **layout: Unpack[LayoutOptions],
) -> pmui.RadioButtonGroup:
    """Return a row of mutually exclusive buttons.

    Args:
        options: Values, or values by label. Labels are not escaped, so never pass user text.
        value: The initial value; by default the first option.
        sx: Material UI styles that replace BUTTON_GROUP_SX.
        **layout: Panel layout parameters.
    """
    defaults = {"size": "small", "margin": (2, 4), "sx": sx or BUTTON_GROUP_SX}
    if value is not None:
        defaults["value"] = value
    return pmui.RadioButtonGroup(options=options, **(defaults | layout))


class ViewStack(pn.Column):
    """Shows one view at a time. Each is built when first shown, and then keeps its state.

    Args:
        factories: The function that builds each view, by name.
        margin: In pixels.
    """

    def __init__(self, factories: Mapping[str, Callable[[], Any]], margin: int = 0) -> None:
        super().__init__(margin=margin, sizing_mode="stretch_both")
        self._factories = factories
        self._containers: dict[str, pn.Column] = {}

    def show_view(self, name: str) -> None:
        """Show the view called `name`, and hide the others."""
        is_new = name not in self._containers
        if is_new:
            styles = {"min-height": "0", "overflow": "hidden auto"}
            view = self._factories[name]()
            self._containers[name] = pn.Column(view, sizing_mode="stretch_both", styles=styles)
        for container_name, container in self._containers.items():
            container.visible = container_name == name
        if is_new:
            self.append(self._containers[name])
