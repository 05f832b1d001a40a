"""The ideogram of one chromosome."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon, Rectangle

from crfcnv_core.genome.annotation import Cytoband
from crfcnv_dashboard.figures import style as page_style
from crfcnv_dashboard.figures.cohort_tables import select_spaced_labels
from crfcnv_dashboard.figures.track_data import BASES_PER_MB
from crfcnv_dashboard.publication import style

CENTROMERE_STAIN = "acen"
# The conventional grey of each Giemsa stain, from black at 0 to white at 1.
STAIN_GREYS = {"gneg": "1", "gpos25": "0.8", "gpos50": "0.6", "gpos75": "0.4", "gpos100": "0.15"}
OTHER_STAIN_COLOUR = "#d5dbe5"  # variable heterochromatin and stalks
CENTROMERE_COLOUR = "#a5484d"
BOTTOM, TOP = 0.12, 0.55  # of the chromosome, in a row of height 1


def draw_ideogram(
    axes: Axes, cytobands: Sequence[Cytoband], window: tuple[float, float] | None = None
) -> None:
    """Draw the sorted `cytobands` of a chromosome, with a frame on any `window`, given in Mb."""
    left, right = np.array([band[1:3] for band in cytobands]).T / BASES_PER_MB
    axes.set(xlim=(0, right[-1]), ylim=(0, 1))
    axes.set_axis_off()
    stains = [band.stain for band in cytobands]
    colours = STAIN_GREYS | {CENTROMERE_STAIN: CENTROMERE_COLOUR}
    spans = {"left": left, "right": right, "bottom": np.array(BOTTOM), "top": np.array(TOP)}
    bands = style.draw_rectangles(axes, spans, [colours.get(s, OTHER_STAIN_COLOUR) for s in stains])

    upper_edge = [(0, TOP), (right[-1], TOP)]
    if len(centromere := np.flatnonzero(np.array(stains) == CENTROMERE_STAIN)):
        first, last = centromere[[0, -1]]
        waist = (right[first], (BOTTOM + TOP) / 2)
        upper_edge[1:1] = [(left[first], TOP), waist, (right[last], TOP)]
    lower_edge = [(x, BOTTOM + TOP - y) for x, y in reversed(upper_edge)]
    outline = Polygon(
        upper_edge + lower_edge, fill=False, color=style.TEXT_COLOUR, linewidth=style.LINE_WIDTH
    )
    axes.add_patch(outline).set_clip_on(False)
    bands.set_clip_path(outline)

    # The band at the centre of the window is named first, then the widest.
    centre = np.mean(window) if window else -1
    order = np.lexsort([left - right, (left > centre) | (right <= centre)])
    names = [cytobands[index].name for index in order]
    x = (left + right)[order] / 2
    widths = 1.2 * style.measure_labels(axes, names, style.SMALL_FONT_SIZE)
    for index in np.flatnonzero(select_spaced_labels(x, widths)):
        axes.text(x[index], TOP + 0.14, names[index], size=style.SMALL_FONT_SIZE, ha="center")
    if window:
        corner, size = (window[0], BOTTOM - 0.07), (np.ptp(window), TOP - BOTTOM + 0.14)
        frame = Rectangle(corner, *size, fill=False, color=page_style.ACCENT_COLOUR, linewidth=1.2)
        axes.add_patch(frame).set_clip_on(False)
