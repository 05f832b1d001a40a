"""What one visitor's large upload costs another: `python -m benchmarks.page_fairness`."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy from playwright.sync_api import sync_playwright

from benchmarks.dashboard_page import DashboardPage, Server, start_server
from benchmarks.page import CHROMOSOME_COUNT, Measurement, read_memory_megabytes
from crfcnv_core.simulate.tumours import simulate_tumours

LARGE_SAMPLE_COUNT = 30
LARGE_PROBE_COUNT = 100_000
RELEASE_SECONDS = 120  # after the tab closes, by which its memory must be returned
START_QUERY = {"dataset": "coriell-pair", "methods": "hmm", "panel": "Calls"}  # starts no grid


def measure_fairness(browser: Any, seed: int) -> Iterator[Measurement]:
    """Time a small grid alone and beside a large one, then measure the memory that remains."""
    with TemporaryDirectory() as directory, start_server() as server:
        paths = [Path(directory, f"{name}.tsv") for name in ("warm-up", "alone", "beside", "large")]
        warm_up_path, alone_path, beside_path, large_path = paths
        for index, path in enumerate(paths[:3]):
            _write_tumours(path, 15, 2000, seed + index)  # distinct, so that no result is cached
        _write_tumours(large_path, LARGE_SAMPLE_COUNT, LARGE_PROBE_COUNT, seed)

        _time_grid(browser, server, warm_up_path)
        alone_seconds = _time_grid(browser, server, alone_path)
        initial_megabytes = read_memory_megabytes(server)
        large = _open_grid(browser, server, large_path)
        large.wait_until("getModel('genome-levels').get_length() > 0")
        ratio = _time_grid(browser, server, beside_path) / alone_seconds
        yield Measurement("A grid beside one of 30 × 100,000 probes, against alone", ratio, "×", 3)

        large.close()
        time.sleep(RELEASE_SECONDS)
        peak_megabytes = read_memory_megabytes(server, "VmHWM")
        yield Measurement("Server's peak memory with that upload", peak_megabytes, "MB")
        growth = read_memory_megabytes(server) - initial_megabytes
        yield Measurement("Its growth, two minutes after that tab closes", growth, "MB", 200)


def _write_tumours(path: Path, sample_count: int, probe_count: int, seed: int) -> None:
    profiles = simulate_tumours(sample_count, seed, probes=probe_count // CHROMOSOME_COUNT)
    with path.open("w") as file:
        file.write("sample\tchromosome\tposition\tlog2\tcopy_number\n")
        for profile in profiles:
            assert profile.copy_number is not None
            for chromosome, probes in profile.iter_chromosomes():
                rows = zip(profile.log2[probes], profile.copy_number[probes], strict=True)
                file.writelines(
                    f"{profile.name}\t{chromosome}\t{1000 * number}\t{log2:.3f}\t{copy_number}\n"
                    for number, (log2, copy_number) in enumerate(rows, 1)
                )


def _open_grid(browser: Any, server: Server, path: Path) -> DashboardPage:
    """Upload labelled samples in a new session, and wait until their grid search has started."""
    dashboard = DashboardPage(browser, server).open(**START_QUERY)
    dashboard.upload_files(path)
    dashboard.wait_for_text("validation MAE")
    return dashboard


def _time_grid(browser: Any, server: Server, path: Path) -> float:
    dashboard = _open_grid(browser, server, path)
    start_time = time.perf_counter()
    dashboard.wait_for_text("is best")
    seconds = time.perf_counter() - start_time
    dashboard.wait_until_idle()
    dashboard.close()
    return seconds


def main() -> None:
    """Print each measurement as it completes."""
    with sync_playwright() as playwright:
        chromium_path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium_path, args=["--disable-gpu"])
        for measurement in measure_fairness(browser, seed=0):
            print(measurement, flush=True)


if __name__ == "__main__":
    main()
