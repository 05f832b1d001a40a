"""Errors and notes for users. Each interface words the options that they mention in its own way."""

from collections.abc import Callable
from typing import NamedTuple, Self


class Option(NamedTuple):
    """A reading option or a setting that a message recommends.

    Attributes:
        parameter: Its name in the Python interface, such as `rest_neutral`.
        value: The value to give it, if the message recommends one.
    """

    parameter: str
    value: str | None = None


class Diagnostic(str):
    """A message worded for the Python interface, which keeps its options for other interfaces.

    Attributes:
        parts: The text and the options of the message, in order.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        flattened: list[str | Option] = []
        for part in parts:
            flattened += part.parts if isinstance(part, Diagnostic) else [part]
        message = super().__new__(cls, _join_parts(flattened, _format_keyword))
        message.parts = tuple(flattened)
        return message


class InputError(ValueError):
    """Bad input. The message names the file, column or parameter, and the cause.

    Attributes:
        diagnostic: The message, made from the same parts as a `Diagnostic`.
    """

    def __init__(self, *parts: str | Option) -> None:
        self.diagnostic = Diagnostic(*parts)
        super().__init__(self.diagnostic)


def format_diagnostic(message: str, format_option: Callable[[Option], str]) -> str:
    """Word a message for one interface.

    Args:
        message: A `Diagnostic`, or plain text, which is returned unchanged.
        format_option: Gives the interface's name for an option, such as a flag or a control.

    Returns:
        The message as plain text.
    """
    return _join_parts(message.parts, format_option) if isinstance(message, Diagnostic) else message


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, such as "1 label" or "1,200 labels"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _join_parts(
    parts: list[str | Option] | tuple[str | Option, ...], format_option: Callable[[Option], str]
) -> str:
    return "".join(format_option(part) if isinstance(part, Option) else part for part in parts)


def _format_keyword(option: Option) -> str:
    if option.value is None:
        return f"`{option.parameter}`"
    key, is_mapping, value = option.value.partition("=")
    argument = f'{{"{key}": "{value}"}}' if is_mapping else f'"{option.value}"'
    return f"`{option.parameter}={argument}`"
