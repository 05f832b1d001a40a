"""Fixtures for what a machine may lack. Each skips with the remedy; CI allows no skip."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CRFCNV_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def benchmark_data_directory():
    directory = Path(os.environ.get("CRFCNV_DATA", "missing")).resolve()
    if not (directory / "coriell.tsv.gz").exists():
        pytest.skip("set CRFCNV_DATA to the directory of benchmark sets")
    return directory


@pytest.fixture(scope="session")
def find_program():
    def find_executable(name, package=None):
        beside_python = shutil.which(name, path=sysconfig.get_path("scripts"))
        return beside_python or shutil.which(name) or pytest.skip(f"install {package or name}")

    return find_executable


@pytest.fixture(scope="session")
def browser(find_program):
    from playwright.sync_api import sync_playwright

    path = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
