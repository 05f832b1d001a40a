"""The lessons' HTML and CSS, sized for a projector.

Nothing here is escaped: a lesson shows only its own text and numbers, never the user's.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crfcnv_dashboard.figures import style
from crfcnv_dashboard.views.components import CARD_STYLES, MUTED_COLOUR

STATE_NAMES = ("loss", "neutral", "gain")
STATE_COLOURS = (style.LOSS_COLOUR, style.NEUTRAL_COLOUR, style.GAIN_COLOUR)
MARK_COLOUR = "#E69F00"  # for whatever is neither a loss nor a gain: a mistake, or LOH
STATE_KEY = dict(zip(STATE_NAMES, STATE_COLOURS, strict=True))

_ACCENT = style.ACCENT_COLOUR
_CARD_CSS = "; ".join(f"{key}: {value}" for key, value in CARD_STYLES.items())
STYLESHEET = f"""
:host {{ font-size: 14px; line-height: 1.35; color: var(--mui-palette-text-primary) }}
:host > div {{ width: 100% }}
h2 {{ font-size: 1.4em; font-weight: 500; line-height: 1.2; margin: 2px 0 8px }}
h3 {{ font-size: 14px; font-weight: 500; margin: 0 0 2px }}
p {{ margin: 0 0 0.5em }}
b, dfn {{ font-weight: 600; font-style: normal }}
var {{ font-family: "STIX Two Text", "Times New Roman", serif; font-size: 1.13em; line-height: 1 }}
sub {{ line-height: 0 }}
small, thead th {{ color: {MUTED_COLOUR}; font-size: 13px }}
svg {{ display: block; max-width: 100% }}
.page {{
  position: absolute; inset: 0; display: flex; flex-direction: column; gap: 6px;
  font-size: clamp(15px, min(2.1vh, 1.18vw), 22px); line-height: 1.4;
}}
.prose {{ flex: 1; overflow-y: auto }}
.equations {{ border-top: 1px solid {style.GRID_COLOUR}; padding-top: 4px }}
.equations small {{ font-size: 0.87em }}
.equations svg {{ margin: 1px 0 5px }}
.exercise {{ background: {_ACCENT}1f; border-radius: 8px; padding: 8px 12px }}
summary {{ color: var(--mui-palette-primary-main); font-weight: 500; cursor: pointer }}
.key {{ display: flex; flex-wrap: wrap; gap: 0 14px; justify-content: end; font-size: 13px }}
.key i {{ vertical-align: -2px }}
.metrics {{ display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 10px }}
.metric {{ {_CARD_CSS}; line-height: 1.3 }}
.metric > * {{ display: block }}
.metric b {{ font-size: 21px; font-weight: 500; font-variant-numeric: tabular-nums }}
.metric.current {{ border-color: {_ACCENT}; box-shadow: inset 0 0 0 1px {_ACCENT} }}
table {{ border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }}
small, th {{ font-weight: 400 }}
td, th {{ text-align: right; padding: 1px 6px; vertical-align: bottom }}
tbody {{ white-space: nowrap }}
th:first-child {{ text-align: left }}
tr.current, mark {{ background: {_ACCENT}33; color: inherit }}
mark {{ padding: 1px 4px; margin: 0 -4px; border-radius: 4px; font-weight: 600 }}
i.state {{ display: inline-block; width: 13px; height: 13px; border-radius: 3px; margin: 0 1px }}
"""


class Metric(NamedTuple):
    """The content of one metric card."""

    heading: str
    value: str
    unit: str
    remark: str = ""


def render_key(colours: Mapping[str, str]) -> str:
    """Return a figure's key, from the CSS colour of each label."""
    entries = (f"<span>{render_swatch(colour)} {label}</span>" for label, colour in colours.items())
    return f"<div class=key>{''.join(entries)}</div>"


def render_swatch(colour: str) -> str:
    """Return a small square of the CSS `colour`."""
    return f"<i class=state style='background:{colour}'></i>"


def render_metric_cards(metrics: Iterable[Metric], highlighted_index: int | None = None) -> str:
    """Return a row of cards, with an outline around the one at `highlighted_index`."""
    cards = []
    for index, metric in enumerate(metrics):
        classes = "metric current" if index == highlighted_index else "metric"
        cards.append(
            f"<div class='{classes}'><small>{metric.heading}</small>"
            f"<b>{metric.value} <small>{metric.unit}</small></b>"
            f"<small>{metric.remark}</small></div>"
        )
    return f"<div class=metrics>{''.join(cards)}</div>"


def render_state_swatches(states: Iterable[int]) -> str:
    """Return a coloured square for each state index."""
    return "".join(render_swatch(STATE_COLOURS[state]) for state in states)


def render_state_row(state: int, values: Iterable[float]) -> list[str]:
    """Return the cells of a table row: the state's colour and name, then `values`."""
    return [render_state_label(state), *map(format_number, values)]


def render_state_label(state: int) -> str:
    """Return the colour and the name of a state index."""
    return f"{render_state_swatches([state])} {STATE_NAMES[state]}"


def format_number(value: float, decimals: int = 2) -> str:
    """Return `value` with thousands separators and a typographic minus sign."""
    return f"{value:z,.{decimals}f}".replace("-", "−")
