"""Each document's `python` and `console` examples run, in order, beside a simulated cohort.tsv."""

import re
import shlex
from pathlib import Path

import crfcnv
import pytest
from crfcnv.cli import main

ROOT = Path(__file__).parents[1]
DOCUMENT_PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE_PATTERN = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "document_path",
    [
        document_path
        for document_path in DOCUMENT_PATHS
        if EXAMPLE_PATTERN.search(document_path.read_text())
    ],
    ids=lambda path: path.name,
)
def test_examples_run(document_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crfcnv.simulate().write("cohort.tsv")
    namespace = {}
    for language, code in EXAMPLE_PATTERN.findall(document_path.read_text()):
        if language == "python":
            exec(code, namespace)
            continue
        commands = re.findall(r"^(?:\$ )?crfcnv (.*)", code.replace("\\\n", ""), re.MULTILINE)
        assert commands, f"no crfcnv command in {code!r}"
        for command in commands:
            assert main(shlex.split(command, comments=True)) == 0, command


@pytest.mark.parametrize("document_path", DOCUMENT_PATHS, ids=lambda path: path.name)
def test_link_targets_exist(document_path):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", document_path.read_text())
    assert [target for target in targets if not (document_path.parent / target).exists()] == []
