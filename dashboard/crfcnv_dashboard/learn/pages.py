"""The text of the lessons, which text/<lesson key>.toml holds as a list of pages.

Text is HTML with two abbreviations: `*term*` marks a term's definition, and `$a_{jk}$` a symbol.
"""

import re
from html import escape
from pathlib import Path
from threading import Lock

import msgspec
lazy import ziamath

TEXT_DIRECTORY = Path(__file__).with_name("text")
EQUATION_FONT_SIZE = 18  # pixels
_ZIAMATH_LOCK = Lock()  # ziamath reads glyphs from one shared font file handle


class Page(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One screen of a lesson.

    Attributes:
        label: The text of the page's button.
        title: The heading.
        text: Paragraphs, separated by blank lines.
        equations: Pairs of a caption and TeX.
        question: An exercise that uses the lesson's controls.
        answer: Hidden until the reader reveals it.
    """

    label: str
    title: str
    text: str
    equations: tuple[tuple[str, str], ...]
    question: str
    answer: str


def read_pages(lesson_key: str) -> tuple[Page, ...]:
    """Return the pages of the lesson whose value of `lesson=` in the URL is `lesson_key`."""
    content = (TEXT_DIRECTORY / f"{lesson_key}.toml").read_bytes()
    return msgspec.toml.decode(content, type=dict[str, tuple[Page, ...]])["pages"]


def render_page(page: Page) -> str:
    """Return the HTML of `page`. Equations become SVG here, since MathJax would cost megabytes."""
    ziamath.config.svg2 = False  # no element ids, which would clash between equations
    with _ZIAMATH_LOCK:
        equations = "".join(
            f"<small>{expand_markup(caption)}</small><div role=math aria-label='{escape(tex)}'>"
            f"{ziamath.Latex(tex, size=EQUATION_FONT_SIZE, color='currentColor').svg()}</div>"
            for caption, tex in page.equations
        )
    paragraphs = "".join(f"<p>{expand_markup(text)}</p>" for text in page.text.split("\n\n"))
    return (
        f"<div class=page><div class=prose><h2>{page.title}</h2>{paragraphs}"
        f"<div class=equations>{equations}</div></div>"
        f"<div class=exercise><b>Try it.</b> {expand_markup(page.question)}"
        f"<details><summary>Show the answer</summary>{expand_markup(page.answer)}</details>"
        "</div></div>"
    )


def expand_markup(text: str) -> str:
    """Return `text` with its `*term*` and `$symbol$` abbreviations as HTML."""
    text = re.sub(r"\*([^*]+)\*", r"<dfn>\1</dfn>", text)
    text = re.sub(r"_(?:\{(.+?)\}|(\w))", r"<sub>\1\2</sub>", text)
    return re.sub(r"\$([^$]+)\$", r"<var>\1</var>", text)
