"""The graphical models of an HMM and of a CRF, as SVG."""

from collections.abc import Iterable

from crfcnv_dashboard.figures import style

# Coordinates in pixels, set by eye.
WIDTH, HEIGHT = 380, 124
STATE_Y, OBSERVATION_Y = 20, 103
NODE_RADIUS = 18
NODE_SPACING = 82
ARROW_LENGTH = 9
OFFSETS = range(-2, 3)  # of the probes that are drawn, from probe i
_LINE = f"stroke='{style.TEXT_COLOUR}' stroke-width=1.5"
_HIGHLIGHTED_LINE = f"stroke='{style.ACCENT_COLOUR}' stroke-width=3"


def render_hmm_graph() -> str:
    """Return a directed graph: each state produces the next state and its own observation."""
    edges = []
    for offset in OFFSETS:
        x = _get_x(offset)
        line = _HIGHLIGHTED_LINE if offset == 0 else _LINE
        edges.append(_render_arrow(x, STATE_Y, OBSERVATION_Y - STATE_Y, 90, line))
        if offset != OFFSETS[-1]:
            edges.append(_render_arrow(x, STATE_Y, NODE_SPACING, 0, _LINE))
    return _render_graph("The HMM's graph", edges)


def render_crf_graph(window_radius: int, has_step_feature: bool) -> str:
    """Return an undirected graph, with the observations that probe i's features use highlighted.

    Args:
        window_radius: Number of neighbours on each side that a state's features use.
        has_step_feature: Whether the transition into probe i also uses the observations.
    """
    edges = [_render_line(_get_x(OFFSETS[0]), _get_x(OFFSETS[-1]), STATE_Y, _LINE)]
    for offset in OFFSETS:
        line = _HIGHLIGHTED_LINE if offset == 0 else f"{_LINE} opacity=0.4"
        edges += [
            _render_line(_get_x(offset), _get_x(other), OBSERVATION_Y, line)
            for other in OFFSETS
            if abs(other - offset) <= window_radius
        ]
    if has_step_feature:
        x, line = _get_x(-0.5), f"{_HIGHLIGHTED_LINE} stroke-dasharray='3 4'"
        edges += [_render_line(x, _get_x(other), OBSERVATION_Y, line) for other in OFFSETS]
        edges.append(
            f"<rect x={x - 6} y={STATE_Y - 6} width=12 height=12 fill='{style.ACCENT_COLOUR}' />"
        )
    return _render_graph("The CRF's graph", edges)


def _get_x(offset: float) -> float:
    return WIDTH / 2 + NODE_SPACING * offset


def _render_line(start_x: float, end_x: float, end_y: float, line: str) -> str:
    """The line starts in the row of the states."""
    return f"<line x1={start_x} y1={STATE_Y} x2={end_x} y2={end_y} {line} />"


def _render_arrow(x: float, y: float, distance: float, degrees: float, line: str) -> str:
    """The arrow ends at the edge of a node that is `distance` from (x, y)."""
    tip = distance - NODE_RADIUS - 1
    path = f"M0 0H{tip}m-{ARROW_LENGTH} -5L{tip} 0l-{ARROW_LENGTH} 5"
    return f"<path d='{path}' transform='translate({x} {y}) rotate({degrees})' fill=none {line} />"


def _render_graph(title: str, edges: Iterable[str]) -> str:
    nodes = []
    for symbol, y, fill in (("y", STATE_Y, "#ffffff"), ("x", OBSERVATION_Y, "#d5d9e0")):
        for offset in OFFSETS:
            x, index = _get_x(offset), f"i{offset:+}".replace("-", "−").removesuffix("+0")
            nodes.append(
                f"<circle cx={x} cy={y} r={NODE_RADIUS} fill='{fill}' {_LINE} />"
                f"<text x={x} y={y + 3} text-anchor=middle font-size=16 font-style=italic "
                f"fill='{style.SURFACE_COLOURS['dark']}'>"
                f"{symbol}<tspan dy=4 font-size=11>{index}</tspan></text>"
            )
    return (
        f"<svg role=img aria-label=\"{title}\" viewBox='0 0 {WIDTH} {HEIGHT}' width=100% "
        f"height={HEIGHT}>{''.join(edges)}{''.join(nodes)}</svg>"
    )
