"""The tables of measurements that have an upper limit: start-up, memory, scaling, the dashboard."""

import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryDirectory

from benchmarks.measure import measure_command
from benchmarks.peer_section import COMPARED_FEATURES
from benchmarks.runner import (
    CRFCNV_EXECUTABLE,
    LARGE_PROBE_COUNT,
    Runner,
    measure_command_cached,
    run_cached,
)
from benchmarks.tables import format_table, format_target
from benchmarks.workload import Workload
from crfcnv_core.inference.parallel import CORE_COUNT
lazy from benchmarks.page import measure_page

PLOTTING_LIBRARIES = {"bokeh", "holoviews", "matplotlib", "panel"}
# A cost may grow this much faster than its input.
SCALING_TOLERANCE = 1.2
# Smaller costs are raised to these before a ratio is taken, since they are mostly noise.
MIN_MEASURABLE_COST = {"seconds": 0.005, "megabytes": 10}

type TargetRow = tuple[str, float, str, float | None]  # description, value, unit, upper limit


def run_target_section(runner: Runner) -> Iterator[str]:
    """Yield the table of the targets that involve no peer."""
    groups = (_measure_startup, _measure_large_inputs, _measure_reports, _measure_scaling)
    yield _format_target_table("Other targets", (row for group in groups for row in group(runner)))


def run_page_section(runner: Runner) -> Iterator[str]:
    """Yield the table of the dashboard's latency and memory."""
    rows = run_cached("target_section:measure_page_rows", runner.quick, runner.seed)
    yield _format_target_table("The dashboard", rows)


def measure_page_rows(quick: bool, seed: int) -> list[TargetRow]:
    """Return `measure_page` as plain tuples, which unpickle without importing its module."""
    return [tuple(measurement) for measurement in measure_page(quick, seed)]


def _measure_startup(runner: Runner) -> Iterator[TargetRow]:
    workload = runner.single_sample_workloads[0]
    arguments = ("call", *runner.write_files(workload), "-o", runner.directory / "calls.tsv")
    yield "`crfcnv --help`", measure_command_cached(CRFCNV_EXECUTABLE, "--help").seconds, "s", 0.3
    yield f"`crfcnv call`, {workload}", runner.measure_call_command(workload).seconds, "s", 1.5
    plotting_imports = PLOTTING_LIBRARIES & _trace_imports(arguments)
    yield "Plotting libraries that it imports", len(plotting_imports), "", 0
    if not runner.quick:
        with TemporaryDirectory() as empty_cache:
            cost = measure_command(
                CRFCNV_EXECUTABLE, *arguments, time_budget=0, NUMBA_CACHE_DIR=empty_cache
            )
        yield "The first `crfcnv call`", cost.seconds, "s", None


def _measure_large_inputs(runner: Runner) -> Iterator[TargetRow]:
    paper_grid, adaptive_grid = (
        run_cached("comparisons:measure_grid_search", "coriell", adaptive, thread_count=CORE_COUNT)
        for adaptive in (False, True)
    )
    yield "The Coriell grid, whole process", paper_grid.megabytes, "MB", 500
    yield "The Coriell grid for `crf`, 558 fits", adaptive_grid.seconds, "s", None
    workload = runner.create_workload(LARGE_PROBE_COUNT)
    megabytes = runner.measure_features(workload, *COMPARED_FEATURES)["call crf"].megabytes
    yield f"`crf`, {workload}", megabytes * 1e6 / workload.probe_count, "bytes a probe", 200
    read_seconds = runner.measure_features(workload, "read")["read"].seconds
    pyarrow_seconds = runner.run_function("comparisons:time_pyarrow", workload)
    yield f"Reading {workload}", read_seconds, "s", max(0.4, 1.5 * pyarrow_seconds)


def _measure_reports(runner: Runner) -> Iterator[TargetRow]:
    workload = runner.single_sample_workloads[2]
    _, coriell_megabytes = runner.run_function("features:measure_report", "coriell")
    _, large_megabytes = runner.run_function("features:measure_report", workload)
    arguments = ("report", "--dataset=coriell", "-o", runner.directory / "r.html")
    cost = measure_command_cached(CRFCNV_EXECUTABLE, *arguments, time_budget=30)
    yield "The Coriell report, whole process", cost.seconds, "s", 5
    yield "The Coriell report", coriell_megabytes, "MB", 5
    yield f"The report of {workload}", large_megabytes, "MB", 15


def _measure_scaling(runner: Runner) -> Iterator[TargetRow]:
    _, medium, large, largest = runner.single_sample_workloads
    small_cohort, medium_cohort, large_cohort = runner.cohort_workloads
    yield _measure_worst_scaling(runner, "seconds", medium, large)
    yield _measure_worst_scaling(runner, "seconds", small_cohort, medium_cohort)
    yield _measure_worst_scaling(runner, "seconds", medium_cohort, large_cohort)
    yield _measure_worst_scaling(runner, "megabytes", large, largest)
    large_cost, medium_cost = map(runner.measure_call_command, (large_cohort, medium_cohort))
    file_counts = f"{medium_cohort.sample_count} to {large_cohort.sample_count:,} files"
    memory_ratio = large_cost.megabytes / medium_cost.megabytes
    yield f"Memory of `crfcnv call`, {file_counts}", memory_ratio, "×", SCALING_TOLERANCE


def _measure_worst_scaling(
    runner: Runner, field: str, smaller: Workload, larger: Workload
) -> TargetRow:
    """The feature whose Cost `field` grows most, against a limit of nearly linear growth."""
    smaller_costs, larger_costs = (
        runner.measure_features(workload) | {"crfcnv call": runner.measure_call_command(workload)}
        for workload in (smaller, larger)
    )
    ratios = {}
    for name, cost in larger_costs.items():
        baseline = max(getattr(smaller_costs[name], field), MIN_MEASURABLE_COST[field])
        ratios[name] = getattr(cost, field) / baseline
    limit = SCALING_TOLERANCE * larger.total_probe_count / smaller.total_probe_count
    if larger.sample_count > smaller.sample_count:
        del ratios["write VCF"]  # quadratic: it has a cell for each sample at each variant
    if field == "seconds" and not runner.quick:
        for name in runner.measure_features(larger):
            if ratios.get(name, 0) > limit:  # measure again, with drift cancelled
                ratios[name] = runner.run_function(
                    "features:measure_time_ratio", smaller, larger, name
                )
    worst = max(ratios, key=ratios.__getitem__)
    quantity = "Time" if field == "seconds" else "Memory"
    return f"{quantity}, {smaller} to {larger}, at worst ({worst})", ratios[worst], "×", limit


def _trace_imports(arguments: Sequence[object]) -> set[str]:
    command = [sys.executable, "-X", "importtime", CRFCNV_EXECUTABLE, *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def _format_target_table(title: str, rows: Iterable[TargetRow]) -> str:
    table_rows = []
    for description, value, unit, limit in rows:
        outcome = None if limit is None else format_target(f"{limit:g}", value <= limit)
        table_rows.append([description, value, unit, outcome])
    return format_table(title, ["Work", "Measured", "Unit", "At most"], table_rows)
