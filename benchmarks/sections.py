"""The sections of the benchmark. Each takes a Runner and yields Markdown tables."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Cost, measure_command
from benchmarks.peer_section import run_peer_section
from benchmarks.runner import CRFCNV_EXECUTABLE, SMALL_PROBE_COUNT, Runner, run_cached
from benchmarks.tables import format_number, format_table
from benchmarks.target_section import run_page_section, run_target_section
from benchmarks.workload import Workload

# Above this many probes only `call` is timed: the Python tables cover the other commands.
MAX_ALL_COMMANDS_PROBES = 200_000


def _run_python_section(runner: Runner) -> Iterator[str]:
    for title, workloads in (
        ("one sample", runner.single_sample_workloads),
        ("many samples", runner.cohort_workloads),
    ):
        columns = [runner.measure_features(workload) for workload in workloads]
        yield format_table(f"Python, {title}", ["Feature", *workloads], _transpose_costs(columns))


def _run_cli_section(runner: Runner) -> Iterator[str]:
    for title, workloads in (
        ("one sample", runner.single_sample_workloads),
        ("a file a sample", runner.cohort_workloads),
    ):
        rows = _transpose_costs([_measure_commands(runner, workload) for workload in workloads])
        yield format_table(f"The command line, {title}", ["Command", *workloads], rows)


def _measure_commands(runner: Runner, workload: Workload) -> dict[str, Cost]:
    costs = {
        f"`call --method {method}`": runner.measure_call_command(workload, method)
        for method in ("crf", "cbs")
    }
    if workload.total_probe_count > MAX_ALL_COMMANDS_PROBES:
        return costs
    measure = partial(measure_command, CRFCNV_EXECUTABLE, time_budget=0)
    table, model, report = (runner.directory / name for name in ("s.tsv", "m.json", "r.html"))
    options = [f"--{name}={value}" for name, value in workload.simulation_options.items()]
    costs["`simulate`"] = measure("simulate", *options, "-o", table)
    costs["`train, one fit`"] = measure("train", table, "-u1", "--sigma2=4", "-o", model)
    costs["`report`"] = measure("report", *runner.write_files(workload), "-o", report)
    return costs


def _transpose_costs(columns: list[dict[str, Cost]]) -> list[list[object]]:
    return [[name, *(column.get(name) for column in columns)] for name in columns[0]]


def _run_report_section(runner: Runner) -> Iterator[str]:
    workloads = ["coriell", *runner.single_sample_workloads, *runner.cohort_workloads]
    rows = (
        [workload, *runner.run_function("features:measure_report", workload)]
        for workload in workloads
    )
    yield format_table("The report", ["Data", "Calling and writing", "File, MB"], rows)


def _run_loop_section(runner: Runner) -> Iterator[str]:
    flops, bandwidth = run_cached("loops:measure_machine_limits", thread_count=1)
    workload = runner.create_workload(SMALL_PROBE_COUNT, 200)
    loops = run_cached("loops:measure_loops", workload, thread_count=1)
    rows = []
    for name, (seconds, operation_count, byte_count) in loops.items():
        lower_bounds = operation_count / flops, byte_count / bandwidth
        nanoseconds = [time * 1e9 for time in (seconds, *lower_bounds)]
        rows.append([name, *nanoseconds, f"{format_number(seconds / max(lower_bounds))}×"])
    limits = f"{flops / 1e9:.0f} GFLOP/s and {bandwidth / 1e9:.0f} GB/s"
    header = ["Loop", "ns a probe", "Arithmetic alone", "Memory alone", "From the limit"]
    yield format_table(f"Hot loops, on a core that reaches {limits}", header, rows)


SECTIONS = {
    "peers": run_peer_section,
    "targets": run_target_section,
    "python": _run_python_section,
    "cli": _run_cli_section,
    "report": _run_report_section,
    "page": run_page_section,
    "loops": _run_loop_section,
}
