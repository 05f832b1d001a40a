"""The style that journals ask for, and the export of a figure to PDF, SVG or PNG."""

import io
import threading
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from crfcnv_dashboard.figures.cohort_tables import select_spaced_labels
from crfcnv_dashboard.figures.columns import Table

WIDTH = 180 / 25.4  # inches; two columns of a journal
FONT_SIZE = 7  # points; journals ask for 5 to 7 at the final size
SMALL_FONT_SIZE = 5.5
LINE_WIDTH = 0.5  # points
RESOLUTION = 450  # dots per inch, of a PNG and of the dense layers of a PDF or SVG
TEXT_COLOUR = "#1d232b"
RULE_COLOUR = "#b9bfc8"
MAX_NAME_LENGTH = 28  # characters of a sample's name in a tick label
AXIS_WIDTH = 0.8 * WIDTH * 72  # points; a lower bound, for deciding which labels fit
CHARACTER_WIDTH = 0.62  # as a fraction of the font size; that of a digit in DejaVu Sans

RC_PARAMS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.family": ["sans-serif", "DejaVu Sans"],  # the second supplies any missing glyph
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # users' text is never TeX
    "text.usetex": False,
    "pdf.fonttype": 42,  # TrueType, so that text stays editable; publishers reject Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "crfcnv",  # reproducible identifiers
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 10),
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], LINE_WIDTH),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    **dict.fromkeys(
        ["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"],
        TEXT_COLOUR,
    ),
}
# Each format's metadata without a date, so that the same figure gives the same file.
FORMAT_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
_RC_LOCK = threading.Lock()  # matplotlib's settings are global


def render_figure(draw: Callable[[], Figure], file_format: str) -> bytes:
    """Call `draw` under RC_PARAMS, and return its figure in a format of FORMAT_METADATA."""
    buffer = io.BytesIO()
    with _RC_LOCK, mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(RC_PARAMS)
        metadata = FORMAT_METADATA[file_format]
        draw().savefig(buffer, format=file_format, dpi=RESOLUTION, metadata=metadata)
    return buffer.getvalue()


def create_rows(heights: Sequence[float], margin: float = 0.6) -> tuple[Figure, list[Axes]]:
    """Return a full-width figure with a row of each of `heights`, plus `margin`, in inches."""
    figure = Figure(figsize=(WIDTH, sum(heights) + margin), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.02, hspace=0)  # type: ignore[union-attr, call-arg]
    axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)
    return figure, list(axes[:, 0])


def draw_rectangles(
    axes: Axes, table: Table, colours: ColorType | Sequence[ColorType], outline_width: float = 0
) -> PolyCollection:
    """Draw the `left`, `right`, `bottom` and `top` of `table`; an outline shows thin ones."""
    left, right, bottom, top = np.broadcast_arrays(
        *(table[side] for side in ("left", "right", "bottom", "top"))
    )
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]], float)
    collection = PolyCollection(
        list(corners.transpose(2, 0, 1)),
        facecolors=colours,
        edgecolors="face",
        linewidths=outline_width,
    )
    axes.add_collection(collection, autolim=False)
    return collection


def measure_labels(axes: Axes, texts: Sequence[str], font_size: float) -> np.ndarray:
    """Return the approximate (labels,) widths of `texts`, with padding, in the x unit of `axes`."""
    character_counts = np.array([len(text) + 0.4 for text in texts])
    return character_counts * CHARACTER_WIDTH * font_size * np.ptp(axes.get_xlim()) / AXIS_WIDTH


def label_chromosomes(axes: Axes, chromosomes: Table) -> None:
    """Name the `chromosomes` along the x axis, moving crowded names to a second line."""
    centres, names = (chromosomes["left"] + chromosomes["right"]) / 2, chromosomes["text"]
    widths = measure_labels(axes, names.tolist(), FONT_SIZE)
    is_first_line = select_spaced_labels(centres, widths)
    is_shown = is_first_line.copy()
    is_shown[~is_first_line] = select_spaced_labels(centres[~is_first_line], widths[~is_first_line])
    labels = np.where(is_first_line, names, "\n" + names)
    axes.set_xticks(centres[is_shown], labels[is_shown])
    axes.tick_params(axis="x", length=0, labelbottom=True)
    axes.set_xlabel("Chromosome")


def draw_boundaries(axes: Axes, chromosomes: Table) -> None:
    """Draw a vertical rule between each pair of `chromosomes`."""
    positions, transform = chromosomes["right"][:-1], axes.get_xaxis_transform()
    axes.vlines(positions, 0, 1, transform=transform, color=RULE_COLOUR, linewidth=0.35)


def truncate_name(name: str) -> str:
    """Return `name` on one line of at most MAX_NAME_LENGTH characters."""
    name = " ".join(name.split())
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 1] + "…"
