"""The notebooks use only the public API, and run."""

import ast
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

NOTEBOOK_PATHS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
parametrize_notebooks = pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)


def get_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@parametrize_notebooks
def test_notebook_has_no_stored_output_and_imports_only_public_api(path):
    for cell in get_code_cells(nbformat.read(path, 4)):
        assert (cell.outputs, cell.execution_count) == ([], None)
        for node in ast.parse(cell.source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", node.names[0].name)
                assert module in {"crfcnv", "pandas", "IPython.display"}


@parametrize_notebooks
def test_notebook_runs_and_outputs_html(path, tmp_path, request, monkeypatch):
    notebook = nbformat.read(path, 4)
    if any('"coriell"' in cell.source for cell in get_code_cells(notebook)):
        data_directory = request.getfixturevalue("benchmark_data_directory")
        monkeypatch.setenv("CRFCNV_DATA", str(data_directory))
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    outputs = [output for cell in get_code_cells(notebook) for output in cell.outputs]
    assert [output for output in outputs if "text/html" not in output.get("data", {})] == []
    assert any("<iframe" in output.data["text/html"] for output in outputs)


def test_the_tumour_notebook_writes_its_gene_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = get_code_cells(nbformat.read(NOTEBOOK_PATHS[4], 4))
    exec("\n".join(cell.source for cell in cells), {})
    genes = pd.read_csv("gene-table.tsv", sep="\t")
    assert genes.status.tolist() == ["LOH", "lost", "neutral", "LOH"]  # as simulated
    assert Path("tumour.pdf").read_bytes().startswith(b"%PDF")
