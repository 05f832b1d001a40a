"""Time and peak memory, in this process or a new one. Memory is read from Linux's /proc.

A child's peak starts at its parent's size, so the parent imports nothing large, not even NumPy.
"""

import ctypes
import os
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any, NamedTuple

from crfcnv_core.inference.parallel import CORE_COUNT

MAX_REPEATS = 5


class Cost(NamedTuple):
    """The median wall time and the maximum memory over the repeats of a measurement."""

    seconds: float
    megabytes: float


def measure_function(function: Callable[[], Any], time_budget: float = 0.25) -> Cost:
    """Measure a call in this process. Its memory is the growth of the resident set.

    Args:
        function: The work to measure.
        time_budget: Seconds after which no further repeat starts.
    """

    def measure_once() -> Cost:
        ctypes.CDLL(None).malloc_trim(0)  # otherwise reuse of freed memory would not be counted
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        initial_megabytes, start = read_peak_megabytes(), perf_counter()
        function()
        return Cost(perf_counter() - start, read_peak_megabytes() - initial_megabytes)

    return _repeat_measurement(measure_once, time_budget)


def measure_command(
    *arguments: object, thread_count: int = CORE_COUNT, time_budget: float = 2, **variables: str
) -> Cost:
    """Measure a whole process, from start to exit.

    Args:
        *arguments: The command line.
        thread_count: Threads that the process may use.
        time_budget: Seconds after which no further repeat starts.
        **variables: Additional environment variables.

    Raises:
        RuntimeError: If the command fails.
    """
    environment = _build_environment(thread_count) | variables

    def measure_once() -> Cost:
        with TemporaryFile("w+") as log:
            start = perf_counter()
            process = subprocess.Popen(
                list(map(str, arguments)), stdout=log, stderr=log, env=environment
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                log.seek(0)
                raise RuntimeError(f"{process.args} failed:\n{log.read()}")
        return Cost(perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)

    return _repeat_measurement(measure_once, time_budget)


def run_in_subprocess(function_path: str, *arguments: Any, thread_count: int = CORE_COUNT) -> Any:
    """Call this package's "module:function" in a new process, and return its result."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_call_function, function_path, arguments, thread_count).result()


def read_peak_megabytes() -> float:
    """Return the peak resident set size of this process."""
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def _call_function(function_path: str, arguments: tuple[Any, ...], thread_count: int) -> Any:
    os.environ.update(_build_environment(thread_count))
    return resolve_name(f"benchmarks.{function_path}")(*arguments)


def _build_environment(thread_count: int) -> dict[str, str]:
    """OMP_NUM_THREADS limits BLAS and Arrow to the same count as crfcnv's thread pool."""
    names = ("CRFCNV_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    return os.environ | dict.fromkeys(names, str(thread_count))


def _repeat_measurement(measure_once: Callable[[], Cost], time_budget: float) -> Cost:
    costs = [measure_once()]
    while len(costs) < MAX_REPEATS and sum(cost.seconds for cost in costs) < time_budget:
        costs.append(measure_once())
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
