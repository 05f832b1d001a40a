"""Colours, fonts and the base figure.

Backgrounds are transparent and every colour is legible on white and on near-black, so a figure
needs no redraw when the theme changes.
"""

from typing import Any, TypedDict, Unpack

import numpy as np
from bokeh import models
from bokeh.core.properties import value
from bokeh.plotting import figure
from numpy.typing import ArrayLike

FONT = "Roboto, system-ui, sans-serif"
TEXT_COLOUR = "#78818f"  # also for ground-truth labels and marks that belong to no method
GRID_COLOUR = "#78818f2e"  # also for outlines
PROBE_COLOUR = "#8f98a6"
ACCENT_COLOUR = "#0f8b8d"  # the selected or current item
LOSS_COLOUR = "#3d8bd9"
NEUTRAL_COLOUR = "#aab1bc"
GAIN_COLOUR = "#e5584f"
# Indexed by copy number; the last entry is for 5 or more copies.
COPY_NUMBER_COLOURS = ("#1f55b5", LOSS_COLOUR, NEUTRAL_COLOUR, GAIN_COLOUR, "#c22f3a", "#96204d")
SURFACE_COLOURS = {"light": "#ffffff", "dark": "#181d25"}  # cards, by theme
BACKGROUND_COLOURS = {"light": "#f3f5f8", "dark": "#0f1319"}  # behind the cards, by theme


class LayoutOptions(TypedDict, total=False):
    """The Bokeh figure properties with which a caller fits a figure into its layout."""

    height: int | None
    min_height: int
    sizing_mode: str
    toolbar_location: str | None


class FigureOptions(LayoutOptions, total=False):
    """The further Bokeh figure properties that the figure classes set."""

    x_range: models.Range | tuple[float, float]
    y_range: models.Range | tuple[float, float]
    x_axis_label: str | models.PlainText
    y_axis_label: str
    min_border_left: int
    tools: str | list[models.Tool]


def get_copy_number_colours(copy_number: ArrayLike) -> list[str]:
    """Return the colour of each copy number, clipped to the range 0 to 5."""
    return np.take(COPY_NUMBER_COLOURS, np.asarray(copy_number, int), mode="clip").tolist()


def create_figure(name: str, **options: Unpack[FigureOptions]) -> figure:
    """Return a styled figure, by default as wide as its parent and with no tools.

    Args:
        name: Bokeh model name, by which scripts and browser tests find the figure.
        **options: Bokeh figure properties.
    """
    defaults = {
        "sizing_mode": "stretch_width",
        "height": 260,
        "tools": "",
        "toolbar_location": None,
    }
    plot = figure(name=name, **defaults | options)
    apply_style(plot)
    return plot


def apply_style(plot: models.Plot) -> None:
    """Style `plot` in place. Call it again after adding a legend, an axis or a colour bar."""
    plot.update(background_fill_alpha=0, border_fill_alpha=0, outline_line_color=None)
    plot.toolbar.update(logo=None, autohide=True)
    if plot.title:
        plot.title.update(**get_text_properties(size="13px", weight="bold"))
    for grid in plot.grid:
        if grid.grid_line_color:
            grid.grid_line_color = GRID_COLOUR
    for axis in plot.axis:
        axis.update(
            axis_line_color=GRID_COLOUR,
            major_tick_line_color=GRID_COLOUR,
            minor_tick_line_color=None,
            major_label_policy=models.NoOverlap(),
            major_tick_in=0,
            major_tick_out=4,
            axis_label_standoff=4,
            **get_text_properties("major_label_"),
            **get_text_properties("axis_label_", "12px"),
        )
    for legend in plot.legend:
        legend.update(
            background_fill_alpha=0, border_line_color=None, **get_text_properties("label_", "12px")
        )
    for colour_bar in plot.select(models.ColorBar):
        colour_bar.update(
            background_fill_alpha=0,
            major_tick_line_color=None,
            **get_text_properties("major_label_"),
            **get_text_properties("title_"),
        )


def get_text_properties(
    prefix: str = "", size: str = "11px", weight: str = "normal"
) -> dict[str, str]:
    """Return Bokeh's text properties for an annotation.

    Args:
        prefix: Property prefix of a part of a model, such as "axis_label_".
        size: CSS font size.
        weight: "normal" or "bold".
    """
    properties = {"color": TEXT_COLOUR, "font": FONT, "font_size": size, "font_style": weight}
    return {f"{prefix}text_{key}": setting for key, setting in properties.items()}


def get_glyph_text_properties(size: str = "11px", weight: str = "normal") -> dict[str, Any]:
    """Return `get_text_properties` for a glyph, where a bare font string would name a column."""
    return get_text_properties(size=size, weight=weight) | {"text_font": value(FONT)}
