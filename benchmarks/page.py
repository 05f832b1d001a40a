"""Benchmarks of the dashboard in Chromium: `python -m benchmarks.page [--quick]`.

A latency runs from the browser's timestamp of the key or mouse event to the end of the repaint
that shows the server's response. Each reported time is a median.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import urlopen

lazy from crfcnv_dashboard.app import serve_dashboard
lazy from playwright.sync_api import sync_playwright

from benchmarks.dashboard_page import DashboardPage, Server, start_server
from crfcnv_core.io.profiles import write_profiles
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.profile import Profile
from crfcnv_core.project.loading import create_user_dataset
from crfcnv_core.simulate.tumours import simulate_tumours

CHROMOSOME_COUNT = 20  # of a simulated tumour
OUTLIER_LOG2 = 9.0  # the log2 ratio of one probe, which downsampling must keep
SESSION_EXPIRY_SECONDS = 35  # by this time, Bokeh's server has destroyed an unused session
HAS_CALLS = "getModel('genome-levels').get_length() > 0"
SERVE_SCRIPT = (
    "import sys; from benchmarks.page import serve_simulated_data; "
    "serve_simulated_data(*map(int, sys.argv[1:4]), port=int(sys.argv[-1]))"
)
TIMER_SCRIPT = """([eventType, sourceName, figureName, condition]) => {
  window.elapsed = null
  let startTime = null
  let hasResponse = sourceName === null
  addEventListener(eventType, event => startTime = event.timeStamp, {capture: true, once: true})
  const meetsCondition = new Function("data", `return ${condition}`)
  if (sourceName) getModel(sourceName).properties.data.change.connect(() => {
    hasResponse ||= startTime !== null && meetsCondition(getModel(sourceName).data)
  })
  getView(figureName).repainted.connect(() => {
    if (!hasResponse || startTime === null) return
    window.elapsed = performance.now() - startTime
    startTime = null
  })
}"""


class Measurement(NamedTuple):
    """One row of the benchmark table. `limit` is the target's upper bound, if there is one."""

    description: str
    value: float
    unit: str
    limit: float | None = None

    def __str__(self) -> str:
        limit_text = f" (at most {self.limit})" if self.limit else ""
        return f"{self.description}: {self.value:.3g} {self.unit}{limit_text}"


class _Timer(NamedTuple):
    """Times a DOM event to the first repaint after a data source meets a JavaScript condition."""

    event_type: str = "keydown"
    source_name: str | None = "chromosome-probes"  # None if the server need not respond
    figure_name: str = "chromosome"
    condition: str = "true"

    def start(self, dashboard: DashboardPage) -> None:
        dashboard.page.evaluate(TIMER_SCRIPT, list(self))

    def wait_for_milliseconds(self, dashboard: DashboardPage) -> float:
        dashboard.wait_until("elapsed !== null")
        return dashboard.evaluate_script("elapsed")

    def measure_milliseconds(self, dashboard: DashboardPage, action: Callable[[], object]) -> float:
        self.start(dashboard)
        action()
        milliseconds = self.wait_for_milliseconds(dashboard)
        dashboard.wait_until_idle()
        return milliseconds


def measure_page(quick: bool, seed: int) -> list[Measurement]:
    """Run the dashboard's benchmarks.

    Args:
        quick: Whether to run only a subset, with fewer repeats.
        seed: Of the simulated data.
    """
    return list(_iter_measurements(quick, seed))


def serve_simulated_data(sample_count: int, probe_count: int, seed: int, port: int) -> None:
    """Serve one unlabelled sample of `probe_count` probes, or labelled ones of default size."""
    if sample_count > 1:
        profiles = simulate_tumours(sample_count, seed)
    else:
        profiles = [_simulate_unlabelled_profile(probe_count, seed)]
    serve_dashboard(create_user_dataset(profiles, (), ReadOptions()), port=port)


def _start_simulated_server(
    sample_count: int, probe_count: int, seed: int
) -> AbstractContextManager[Server]:
    arguments = map(str, (sample_count, probe_count, seed))
    return start_server(*arguments, command=("-c", SERVE_SCRIPT))


def _simulate_unlabelled_profile(probe_count: int, seed: int) -> Profile:
    (profile,) = simulate_tumours(1, seed, probes=probe_count // CHROMOSOME_COUNT)
    profile.log2[probe_count // 50] = OUTLIER_LOG2  # on the first chromosome
    return replace(profile, copy_number=None)


def read_memory_megabytes(server: Server, field: str = "VmRSS") -> float:
    """Return a memory `field` of the server's /proc status file."""
    match = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    assert match
    return int(match[1]) / 1e3


def _close_and_check(*dashboards: DashboardPage) -> None:
    if errors := [error for dashboard in dashboards for error in dashboard.close()]:
        raise RuntimeError(f"The dashboard reported an error: {errors[0]}")


def _measure_slider(
    browser: Any, server: Server, dataset_name: str, repeat_count: int
) -> Iterator[Measurement]:
    dashboard = DashboardPage(browser, server).open()
    move_slider = partial(dashboard.move_slider, "Penalty")
    for crf in ("crf", "paper-crf"):
        dashboard.open(crf=crf, lead=crf).wait_for_text("is best")
        dashboard.wait_until_idle()
        times = [
            _Timer().measure_milliseconds(dashboard, move_slider) for _ in range(3 * repeat_count)
        ]
        yield Measurement(f"Slider to repaint, {crf} ({dataset_name})", median(times), "ms", 150)
    _close_and_check(dashboard)


def _measure_first_view(browser: Any, server: Server, repeat_count: int) -> Iterator[Measurement]:
    draw_times = []
    load_times = []
    for _ in range(repeat_count):
        dashboard = DashboardPage(browser, server)
        start_time = time.perf_counter()
        dashboard.page.goto(server.url)
        dashboard.wait_until(f"{HAS_CALLS} && isCanvasDrawn(getView('chromosome'))")
        draw_times.append(time.perf_counter() - start_time)
        dashboard.wait_until("Bokeh.documents[0].is_idle")
        load_times.append(time.perf_counter() - start_time)
        _close_and_check(dashboard)
    description = "Warm first view, with nothing in the browser's cache"
    yield Measurement(description, median(draw_times), "s", 3)
    yield Measurement("The same, until the page answers its controls", median(load_times), "s")


def _measure_upload(browser: Any, server: Server, seed: int, repeat_count: int) -> Measurement:
    dashboard = DashboardPage(browser, server).open()
    times = []
    with TemporaryDirectory() as directory:
        for index in range(repeat_count):
            path = Path(directory, f"upload{index}.tsv")
            profile = _simulate_unlabelled_profile(200_000, seed + index)
            write_profiles([replace(profile, name=path.stem)], path)
            dashboard.wait_until_idle()
            start_time = time.perf_counter()
            dashboard.upload_files(path)
            dashboard.wait_for_text(f"Read {path.name}")
            dashboard.wait_until(HAS_CALLS)
            times.append(time.perf_counter() - start_time)
    _close_and_check(dashboard)
    return Measurement("Upload of 200,000 probes, to its calls", median(times), "s", 3)


def _measure_zoom_and_pan(browser: Any, probe_count: int, seed: int) -> Iterator[Measurement]:
    with _start_simulated_server(1, probe_count, seed) as server:
        dashboard = DashboardPage(browser, server).open()
        dashboard.wait_for_text("variant")
        dashboard.wait_until_idle()
        drawn_log2 = dashboard.get_column("chromosome-probes", "log2")
        if OUTLIER_LOG2 not in drawn_log2:
            raise RuntimeError(f"The probe with log2 ratio {OUTLIER_LOG2} is not drawn.")
        is_downsampled = len(drawn_log2) < probe_count // CHROMOSOME_COUNT
        source_name = "chromosome-probes" if is_downsampled else None
        mouse = dashboard.page.mouse
        centre = sum(dashboard.get_visible_range()) / 2
        x, y = dashboard.get_screen_position("chromosome", centre, 0.4)

        def drag_horizontally(pixels: int) -> None:
            mouse.down()
            mouse.move(x + pixels, y)
            mouse.up()

        mouse.move(x, y)
        mouse.wheel(0, -300)  # leave the chromosome's ends, so that every move needs new probes
        dashboard.wait_until_idle()
        time_zoom = partial(_Timer("wheel", source_name).measure_milliseconds, dashboard)
        time_pan = partial(_Timer("pointermove", source_name).measure_milliseconds, dashboard)
        zoom_times = [time_zoom(partial(mouse.wheel, 0, -60)) for _ in range(5)]
        pan_times = [time_pan(partial(drag_horizontally, pixels)) for pixels in (40, -40) * 3]
        yield Measurement(f"Zoom, {probe_count:,} probes", median(zoom_times), "ms", 200)
        yield Measurement(f"Pan, {probe_count:,} probes", median(pan_times), "ms", 200)
        peak_megabytes = read_memory_megabytes(server, "VmHWM")
        yield Measurement(f"Server's peak memory, {probe_count:,} probes", peak_megabytes, "MB")
        _close_and_check(dashboard)


def _time_first_grid_cells(browser: Any, seed: int) -> float:
    """Time the paper's simulated protocol, in milliseconds from raising the state count to six."""
    with _start_simulated_server(150, 0, seed) as server:
        dashboard = DashboardPage(browser, server)
        dashboard.open(crf="paper-crf", methods="paper-crf", scheme="split", states=5)
        dashboard.wait_for_text("is best")
        dashboard.wait_until_idle()
        timer = _Timer("keydown", "heatmap-cells", "heatmap", "data.x.length > 0")
        timer.start(dashboard)
        dashboard.move_slider("States")
        milliseconds = timer.wait_for_milliseconds(dashboard)
        _close_and_check(dashboard)
    return milliseconds


def _measure_concurrent_sessions(
    browser: Any, server: Server, session_count: int = 20
) -> Measurement:
    dashboards = []
    for _ in range(session_count):
        dashboards.append(DashboardPage(browser, server).open())
        dashboards[-1].wait_for_text("is best")
    timer = _Timer()
    times: list[float] = []
    for _ in range(3):
        dashboards[-1].wait_until_idle()
        for dashboard in dashboards:
            timer.start(dashboard)
        for dashboard in dashboards:
            dashboard.move_slider("Penalty")
        times += map(timer.wait_for_milliseconds, dashboards)
    _close_and_check(*dashboards)
    description = f"Slider to repaint, with {session_count} concurrent sessions"
    return Measurement(description, median(times), "ms", 1000)


def _measure_memory_after_expiry(server: Server) -> Iterator[Measurement]:
    """Each HTTP request builds a session and starts its jobs, so no browser is needed."""
    megabytes = []
    for _ in range(2):
        for _ in range(50):
            urlopen(server.url).close()
        time.sleep(SESSION_EXPIRY_SECONDS)
        megabytes.append(read_memory_megabytes(server))
    yield Measurement("Server's memory after 50 expired sessions", megabytes[0], "MB")
    yield Measurement("Server's memory after 100", megabytes[1], "MB", round(1.1 * megabytes[0]))


def _measure_cold_start(browser: Any) -> Iterator[Measurement]:
    start_time = time.perf_counter()

    def record_stage(stage: str, limit: float | None = None) -> Measurement:
        seconds = time.perf_counter() - start_time
        return Measurement(f"After installing: {stage}", seconds, "s", limit)

    with TemporaryDirectory() as directory, start_server(NUMBA_CACHE_DIR=directory) as server:
        dashboard = DashboardPage(browser, server).open()
        yield record_stage("from the command to the probes", 20)
        dashboard.wait_until(HAS_CALLS)
        yield record_stage("to the first calls", 20)
        dashboard.wait_for_text("is best")
        dashboard.wait_until_idle()
        yield record_stage("to every method and cell")
        _close_and_check(dashboard)


def _iter_measurements(quick: bool, seed: int) -> Iterator[Measurement]:
    dataset_name = "coriell" if os.environ.get("CRFCNV_DATA") else "simulated"
    repeat_count = 1 if quick else 3
    probe_counts = (200_000,) if quick else (2_000, 200_000, 2_000_000, 10_000_000)
    with sync_playwright() as playwright:
        chromium_path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium_path, args=["--disable-gpu"])
        with start_server("--dataset", dataset_name) as server:
            yield from _measure_slider(browser, server, dataset_name, repeat_count)
            yield from _measure_first_view(browser, server, repeat_count)
            yield _measure_upload(browser, server, seed, repeat_count)
            if not quick:
                yield _measure_concurrent_sessions(browser, server)
                yield from _measure_memory_after_expiry(server)
        for probe_count in probe_counts:
            yield from _measure_zoom_and_pan(browser, probe_count, seed)
        if not quick:
            times = [_time_first_grid_cells(browser, seed + index) for index in range(3)]
            description = "First cells of the grid: six states, 50 + 50 samples"
            yield Measurement(description, median(times), "ms", 1000)
            yield from _measure_cold_start(browser)


def main() -> None:
    """Print each measurement as it completes."""
    for measurement in _iter_measurements("--quick" in sys.argv, seed=0):
        print(measurement, flush=True)


if __name__ == "__main__":
    main()
