"""The table of crfcnv's times beside those of its peers."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Cost
from benchmarks.runner import (
    LARGE_PROBE_COUNT,
    SMALL_PROBE_COUNT,
    Runner,
    measure_command_cached,
    run_cached,
)
from benchmarks.tables import format_duration, format_number, format_table, format_target
from benchmarks.workload import Workload
from crfcnv_core.inference.parallel import CORE_COUNT

COMPARED_FEATURES = ("call crf", "call cbs", "call hmm")
END_TO_END_SCRIPT = Path(__file__).with_name("end_to_end.R")


class _Comparison(NamedTuple):
    description: str
    measure: Callable[..., Cost]  # crfcnv's cost, given the keyword `thread_count`
    peer_name: str
    peer_seconds: float
    target_speedup: float | None = None


def run_peer_section(runner: Runner) -> Iterator[str]:
    """Yield the table of speedups over the peers, on one thread and on all cores."""
    groups = (
        _compare_grid_search,
        _compare_calling,
        _compare_allelic_calling,
        _compare_hmm_inference,
        _compare_file_input,
    )
    rows = (_format_row(comparison) for group in groups for comparison in group(runner))
    header = ["Work", "Peer", "Its time", "One thread", f"{CORE_COUNT} threads", "Target"]
    yield format_table("Beside the peers", header, rows)


def _format_row(comparison: _Comparison) -> list[object]:
    description, measure, peer_name, peer_seconds, target = comparison
    serial_seconds = measure(thread_count=1).seconds
    parallel_seconds = measure(thread_count=CORE_COUNT).seconds
    timings = [
        f"{format_duration(seconds)}, **{format_number(peer_seconds / seconds)}×**"
        for seconds in (serial_seconds, parallel_seconds)
    ]
    outcome = None
    if target is not None:
        outcome = format_target(f"{target}×", peer_seconds / parallel_seconds >= target)
    return [description, peer_name, format_duration(peer_seconds), *timings, outcome]


def _compare_grid_search(runner: Runner) -> Iterator[_Comparison]:
    simulated = runner.create_workload(SMALL_PROBE_COUNT, 100)
    for description, workload, stride, target in (
        ("The Coriell grid, 558 fits", "coriell", 40 if runner.quick else 1, 50),
        ("The simulated protocol, 186 fits", simulated, 60 if runner.quick else 27, 25),
    ):
        peer_name = f"CRFsuite, scaled from one fit in {stride}" if stride > 1 else "CRFsuite"
        peer_seconds = run_cached("comparisons:time_crfsuite", workload, stride)
        measure = partial(run_cached, "comparisons:measure_grid_search", workload)
        yield _Comparison(description, measure, peer_name, peer_seconds, target)


def _compare_calling(runner: Runner) -> Iterator[_Comparison]:
    def compare_method(
        method: str, workload: Workload, peer_name: str, seconds: float, target: float | None = None
    ) -> _Comparison:
        measure_all = partial(runner.measure_features, workload, *COMPARED_FEATURES)
        measure = partial(_select_cost, measure_all, f"call {method}")
        return _Comparison(f"`{method}`, {workload}", measure, peer_name, seconds, target)

    large = runner.create_workload(LARGE_PROBE_COUNT)
    for workload in (
        runner.create_workload(SMALL_PROBE_COUNT, 20),
        runner.create_workload(200_000),
        large,
        runner.create_workload(SMALL_PROBE_COUNT, 20, has_artefacts=True),
        runner.create_workload(200_000, has_artefacts=True),
    ):
        seconds = runner.run_function("comparisons:time_dnacopy", workload)
        yield compare_method("crf", workload, "DNAcopy", seconds, 50 if workload == large else None)
        yield compare_method("cbs", workload, "DNAcopy", seconds, 10)
    seconds = runner.run_function("comparisons:time_cnvkit", large, "haar")
    yield compare_method("crf", large, "CNVkit's Haar", seconds, 1)
    medium = runner.create_workload(20_000)
    seconds = runner.run_function("comparisons:time_cnvkit", medium, "hmm")
    for method in ("crf", "hmm"):
        yield compare_method(method, medium, "CNVkit's HMM", seconds)


def _compare_allelic_calling(runner: Runner) -> Iterator[_Comparison]:
    for workload in map(runner.create_workload, (20_000, LARGE_PROBE_COUNT)):
        seconds = runner.run_function("ascat:time_ascat", workload)
        measure = partial(runner.run_function, "ascat:measure_allelic_call", workload)
        yield _Comparison(f"`crf` with alleles, {workload}", measure, "ASCAT", seconds, 25)


def _compare_hmm_inference(runner: Runner) -> Iterator[_Comparison]:
    workload = runner.create_workload(LARGE_PROBE_COUNT)
    measure_all = partial(runner.run_function, "comparisons:measure_hmm", workload)
    for task, seconds in runner.run_function("comparisons:time_hmmlearn", workload).items():
        measure = partial(_select_cost, measure_all, task)
        yield _Comparison(f"HMM {task}, {workload}", measure, "hmmlearn", seconds, 3)


def _compare_file_input(runner: Runner) -> Iterator[_Comparison]:
    workload = runner.create_workload(LARGE_PROBE_COUNT)
    [path] = runner.write_files(workload)
    r_cost = measure_command_cached("Rscript", END_TO_END_SCRIPT, path, runner.directory / "r.tsv")
    for method, target in (("crf", 8), ("cbs", 5)):
        description = f"`crfcnv call --method {method}`, {workload}"
        measure = partial(runner.measure_call_command, workload, method)
        yield _Comparison(description, measure, "An R script", r_cost.seconds, target)
    measure = partial(_select_cost, partial(runner.measure_features, workload, "read"), "read")
    seconds = runner.run_function("comparisons:time_pyarrow", workload)
    yield _Comparison(f"Reading {workload}", measure, "PyArrow alone", seconds)


def _select_cost(measure_all: Callable[..., dict[str, Cost]], name: str, thread_count: int) -> Cost:
    return measure_all(thread_count=thread_count)[name]
