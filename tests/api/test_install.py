"""The package works away from the checkout, with only the dependencies that it declares."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.dashboard_page import DashboardPage, start_server

ROOT = Path(__file__).parents[2]


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def test_install_from_wheel_and_git_url(tmp_path, monkeypatch, browser, find_program):
    find_program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("clone the repository with git")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CRFCNV_DATA", raising=False)
    run_command(
        "git", "clone", "-q", ROOT, "clone"
    )  # building in the checkout would leave files there
    run_command(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "clone")
    run_command(sys.executable, "-m", "venv", "env")
    python, crfcnv = tmp_path / "env/bin/python", tmp_path / "env/bin/crfcnv"
    monkeypatch.setattr(sys, "executable", str(python))

    for source in (*Path("dist").glob("*.whl"), f"git+{ROOT.as_uri()}"):
        run_command(python, "-m", "pip", "uninstall", "-y", "crfcnv")
        run_command(python, "-m", "pip", "install", "--no-compile", source)
        run_command(crfcnv, "call", "--dataset", "coriell-pair", "-o", "calls.tsv")
        assert "GM05296\t11\t" in Path("calls.tsv").read_text()
        Path("calls.tsv").unlink()
        with start_server(command=(str(crfcnv), "serve")) as server:
            dashboard = DashboardPage(browser, server).open()
            dashboard.wait_until("getModel('chromosome-probes').get_length() > 0")
            assert dashboard.close() == []
