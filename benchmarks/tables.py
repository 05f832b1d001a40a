"""Markdown tables."""

from collections.abc import Iterable, Sequence
from math import floor, log10

from benchmarks.measure import Cost


def format_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a heading and a table. All columns but the first are right-aligned."""
    alignment = ["---"] + ["---:"] * (len(header) - 1)
    lines = [f"| {' | '.join(map(_format_cell, row))} |\n" for row in (header, alignment, *rows)]
    return f"### {title}\n\n" + "".join(lines)


def format_number(value: float) -> str:
    """Return `value` to two significant digits below 1, and to at least three otherwise."""
    if not value > 0:
        return "0"
    significant_digits = 3 if value >= 1 else 2
    decimals = max(significant_digits - 1 - floor(log10(value)), 0)
    return f"{value:,.{decimals}f}"


def format_duration(seconds: float) -> str:
    """Return the duration in seconds, or in milliseconds if it is below one second."""
    return f"{format_number(seconds)} s" if seconds >= 1 else f"{format_number(seconds * 1000)} ms"


def format_target(target: str, is_met: bool) -> str:
    """Return the target and whether it is met."""
    return f"{target}: {'met' if is_met else '**missed**'}"


def _format_cell(value: object) -> str:
    if isinstance(value, Cost):
        return f"{format_duration(value.seconds)}, {value.megabytes:,.0f} MB"
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else str(value)
