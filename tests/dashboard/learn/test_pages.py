"""The lessons' text defines what it uses, and agrees with the manual."""

import re
from pathlib import Path

import pytest
from crfcnv_dashboard.learn.pages import expand_markup, read_pages
from crfcnv_dashboard.learn.tab import LESSONS

PAGES = [page for key in LESSONS for page in read_pages(key)]
MANUAL = " ".join((Path(__file__).parents[3] / "docs/teaching.md").read_text().split())
GREEK_LETTERS = {
    "alpha": "α",
    "beta": "β",
    "delta": "δ",
    "kappa": "κ",
    "mu": "μ",
    "pi": "π",
    "rho": "ρ",
    "sigma": "σ",
}


def get_prose(page):
    captions = [caption for caption, _ in page.equations]
    return " ".join(" ".join([page.text, *captions, page.question, page.answer]).split())


def find_symbols(tex):
    tex = re.sub(r"\\text\{.*?\}", "", tex)
    tex = re.sub(r"\\([a-z]+)", lambda match: GREEK_LETTERS.get(match[1], ""), tex)
    return set(re.findall(r"[^\W\d_]", tex))


def test_markup_expands_terms_symbols_and_subscripts():
    assert expand_markup("A *path* has $a_{jk}$ and $x_i$.") == (
        "A <dfn>path</dfn> has <var>a<sub>jk</sub></var> and <var>x<sub>i</sub></var>."
    )


def test_no_term_is_used_before_the_page_that_defines_it():
    earlier_text, defined_terms = "", set()
    for page in PAGES:
        for term in re.findall(r"\*(.+?)\*", get_prose(page)):
            assert not re.search(rf"\b{term}\b", earlier_text), term
            defined_terms.add(term)
        earlier_text += f" {get_prose(page)}"
    assert {"probe", "posterior", "MAE", "waves", "CBS", "Viterbi", "feature"} <= defined_terms


def test_each_symbol_of_an_equation_is_introduced_and_is_in_the_manuals_table():
    introduced_symbols = set()
    for page in PAGES:
        introduced_symbols |= find_symbols("".join(re.findall(r"\$(.+?)\$", get_prose(page))))
        for _, tex in page.equations:
            assert find_symbols(tex) <= introduced_symbols, tex
    notation = MANUAL.partition("## Notation")[2].partition("## ")[0]
    assert introduced_symbols == find_symbols("".join(re.findall(r"\$(.+?)\$", notation)))


@pytest.mark.parametrize("key", LESSONS)
def test_the_manuals_answer_key_is_the_lessons_own(key):
    for page in read_pages(key):
        assert " ".join(f"**{page.question}** {page.answer}".split()) in MANUAL
