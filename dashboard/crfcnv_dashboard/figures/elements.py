"""Axes, labels and highlights that several figures use."""

from bokeh import models
from bokeh.transform import transform

from crfcnv_dashboard.figures import style

POSITION_AXIS_LABEL = "Position on chromosome {} (Mb)"
MAX_TICK_COUNT = 30  # on an axis of names

# Centres each label on the visible part of its interval, or hides it (NaN) if it does not fit.
# It assumes characters of 6.5 pixels; `source.frameWidth` is the length of the axis in pixels.
_CENTRE_LABELS_JS = """
const {left, right, label_width, text} = source.data, {start, end} = x_range
const characterWidth = 6.5 * (end - start) / (source.frameWidth ?? 1000)
return Float64Array.from(xs, (_, i) => {
    const from = Math.max(left[i], start), to = Math.min(right[i], end)
    const hiddenWidth = right[i] - left[i] - (to - from)
    const fits = label_width[i] - hiddenWidth > characterWidth * (text[i].length + 0.3)
    return to > from && fits ? (from + to) / 2 : NaN
})
"""


def set_tick_names(axis: models.Axis, source: models.ColumnDataSource) -> None:
    """Label each integer tick `t` with `source.data["name"][abs(t)]`, never parsed as TeX."""
    axis.ticker = models.AdaptiveTicker(min_interval=1, desired_num_ticks=MAX_TICK_COUNT)
    axis.formatter = models.CustomJSTickFormatter(
        args={"source": source},
        code="return (source.data.name[Math.abs(tick)] ?? '').replace(/(.{24}).+/s, '$1…')",
    )


def set_position_axis_label(axis: models.Axis, chromosome: str | None) -> None:
    """Label a position axis as plain text, since Bokeh typesets a string that contains `$$`.

    Args:
        axis: The x axis.
        chromosome: Name of the chromosome shown, or None for the whole genome.
    """
    if chromosome is None:
        text = "Chromosome"
    else:
        text = POSITION_AXIS_LABEL.format(chromosome.removeprefix("chr"))
    if getattr(axis.axis_label, "text", None) != text:
        axis.axis_label = models.PlainText(text)


def create_redraw_callback(source: models.ColumnDataSource) -> models.CustomJS:
    """Return a browser-side callback that re-evaluates the transforms of `source`'s glyphs."""
    return models.CustomJS(args={"source": source}, code="source.change.emit()")


def add_interval_labels(
    plot: models.Plot,
    source: models.ColumnDataSource,
    y: float | str,
    y_range_name: str,
    size: str = "11px",
    colour: str = style.TEXT_COLOUR,
) -> models.GlyphRenderer:
    """Add labels that stay centred on the visible part of their intervals, where they fit.

    Args:
        plot: The figure to draw on.
        source: Has the columns `left`, `right`, `label_width` (all in x units) and `text`.
        y: Vertical position, or the name of a column.
        y_range_name: The range to which `y` refers.
        size: CSS font size.
        colour: Text colour, or the name of a column.

    Returns:
        The text renderer.
    """
    centre_labels = models.CustomJSTransform(
        args={"source": source, "x_range": plot.x_range}, v_func=_CENTRE_LABELS_JS
    )
    redraw = create_redraw_callback(source)
    plot.x_range.js_on_change("start", redraw)
    plot.x_range.js_on_change("end", redraw)
    resize_code = "source.frameWidth = cb_obj.inner_width; source.change.emit()"
    plot.js_on_change("inner_width", models.CustomJS(args={"source": source}, code=resize_code))
    return plot.text(
        x=transform("left", centre_labels),
        y=y,
        y_range_name=y_range_name,
        text="text",
        source=source,
        text_align="center",
        text_baseline="middle",
        **style.get_glyph_text_properties(size) | {"text_color": colour},
    )


def add_margin_labels(
    plot: models.Plot, source: models.ColumnDataSource, y_range_name: str = "default"
) -> models.Text:
    """Add labels in the left margin, aligned to the edge of the frame, and return their glyph.

    Args:
        plot: The figure to draw on.
        source: Has the columns `y`, `text` and `colour`.
        y_range_name: The range to which `y` refers.
    """
    pin_to_edge = models.CustomJSTransform(
        args={"x_range": plot.x_range}, v_func="return Float64Array.from(xs, () => x_range.start)"
    )
    plot.x_range.js_on_change("start", create_redraw_callback(source))
    renderer = plot.text(
        x=transform("y", pin_to_edge),
        y="y",
        y_range_name=y_range_name,
        source=source,
        level="overlay",  # the only level that is not clipped to the frame
        x_offset=-6,
        text_align="right",
        text_baseline="middle",
        **style.get_glyph_text_properties() | {"text_color": "colour"},
    )
    return renderer.glyph


def add_highlight_box(plot: models.Plot, fill_alpha: float) -> models.BoxAnnotation:
    """Add a hidden full-height box in the accent colour beneath the glyphs, and return it."""
    box = models.BoxAnnotation(
        visible=False,
        level="underlay",
        fill_color=style.ACCENT_COLOUR,
        fill_alpha=fill_alpha,
        line_color=style.ACCENT_COLOUR,
        line_alpha=0.5,
    )
    plot.add_layout(box)
    return box


def compute_axis_range(
    low: float, high: float, bottom_fraction: float, top_fraction: float
) -> dict[str, float]:
    """Return the `start` and `end` of a y range that confines some values to a horizontal band.

    Args:
        low: Value to draw at `bottom_fraction`.
        high: Value to draw at `top_fraction`.
        bottom_fraction: Bottom of the band, as a fraction of the frame's height.
        top_fraction: Top of the band, likewise.
    """
    span = (high - low) / (top_fraction - bottom_fraction)
    return {"start": low - bottom_fraction * span, "end": low + (1 - bottom_fraction) * span}
