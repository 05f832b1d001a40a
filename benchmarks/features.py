"""Every feature of the Python interface, and the data that it is timed on."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Any

import crfcnv
import pyarrow as pa
from crfcnv.results import Result
from pyarrow import csv

from benchmarks.measure import MAX_REPEATS, Cost, measure_function
from benchmarks.runner import SMALL_PROBE_COUNT
from benchmarks.workload import Workload
from crfcnv_core.evaluation.disagreements import find_disagreements
from crfcnv_core.io.write import OUTPUT_FORMATS
from crfcnv_core.methods import METHODS, create_caller

FIXED_HYPERPARAMETERS = {"u": 1, "sigma2": 4.0}  # one fit; the grid is timed beside CRFsuite
MAX_TRAINING_PROBES = 200_000

type Task = Callable[[], Any]


class BenchmarkData:
    """The simulated samples of a workload.

    Args:
        workload: The size and seed.
        parent_directory: Where to create the workload's own directory.

    Attributes:
        labelled_profiles: The samples with their true copy numbers.
        profiles: The samples without labels.
    """

    def __init__(self, workload: Workload, parent_directory: Path) -> None:
        self.workload = workload
        self.directory = parent_directory / "-".join(map(str, workload))
        self.directory.mkdir(exist_ok=True)
        self.labelled_profiles = crfcnv.simulate(**workload.simulation_options)
        self.profiles = [replace(profile, copy_number=None) for profile in self.labelled_profiles]

    @cached_property
    def files(self) -> list[Path]:
        """A table for each sample, with four decimals, as arrays are published."""
        paths = [self.directory / f"{profile.name}.tsv" for profile in self.profiles]
        for profile, path in zip(self.profiles, paths, strict=True):
            if not path.exists():
                chromosome = profile.expand_to_probes(list(map(int, profile.chromosomes)))
                columns = {"chrom": chromosome, "pos": profile.end, "log2": profile.log2.round(4)}
                csv.write_csv(pa.table(columns), path, csv.WriteOptions(delimiter="\t"))
        return paths

    @cached_property
    def result(self) -> Result:
        """The default method's calls."""
        return crfcnv.call(self.labelled_profiles)


def _prepare_call(data: BenchmarkData, method: str) -> Task:
    profiles, model = data.profiles, create_caller(method)
    if METHODS[method].needs_depth:
        profiles = [replace(profile, depth=100 * 2**profile.log2) for profile in profiles]
    if METHODS[method].needs_labels:
        model = model.fit(crfcnv.simulate(seed=data.workload.seed + 1))
    return partial(crfcnv.call, profiles, model=model)


def _prepare_cohort_call(data: BenchmarkData) -> Task | None:
    if data.workload.sample_count == 1:
        return None
    return partial(crfcnv.call, data.profiles, model=create_caller("crf", cohort=True))


def _prepare_training(data: BenchmarkData, method: str) -> Task | None:
    if data.workload.total_probe_count > MAX_TRAINING_PROBES:
        return None
    settings = FIXED_HYPERPARAMETERS if hasattr(create_caller(method), "sigma2") else {}
    return partial(crfcnv.train, data.labelled_profiles, method, **settings)


def _prepare_disagreements(data: BenchmarkData) -> Task:
    pairs = list(zip(data.result, crfcnv.call(data.profiles, "cbs"), strict=True))
    return lambda: [find_disagreements({"crf": crf, "cbs": cbs}) for crf, cbs in pairs]


def _write_tabular_formats(result: Result, directory: Path) -> None:
    for suffix in set(OUTPUT_FORMATS) - {"vcf"}:
        result.write(directory / f"calls.{suffix}")


# Each does the untimed setup and returns the task to time, or None if it does not apply.
FEATURES: dict[str, Callable[[BenchmarkData], Task | None]] = {
    "simulate": lambda data: partial(crfcnv.simulate, **data.workload.simulation_options),
    "read": lambda data: partial(crfcnv.read, data.files),
    **{f"call {method}": partial(_prepare_call, method=method) for method in METHODS},
    "call crf, as a cohort": _prepare_cohort_call,
    **{
        f"train {method}": partial(_prepare_training, method=method)
        for method in ("crf", "paper-crf", "cbs", "hmm")
    },
    "explain a call": lambda data: partial(
        create_caller().explain_region, data.profiles[0], 10, 20
    ),
    "disagreements": _prepare_disagreements,
    "score": lambda data: data.result.score,
    "table": lambda data: data.result.table,
    "write every format but VCF": lambda data: partial(
        _write_tabular_formats, data.result, data.directory
    ),
    "write VCF": lambda data: partial(data.result.write, data.directory / "calls.vcf"),
    "plot": lambda data: data.result.plot,
    "heatmap": lambda data: data.result.heatmap,
}


def measure_features(
    workload: Workload, directory: Path, names: Collection[str] = ()
) -> dict[str, Cost]:
    """Measure features, each after a warm-up on other, small data.

    Args:
        workload: The data to simulate.
        directory: Where to write files.
        names: Keys of FEATURES; all of them if empty.

    Returns:
        The cost of each feature that applies to the workload.
    """
    warm_up_workload = Workload(min(workload.sample_count, 3), SMALL_PROBE_COUNT, workload.seed + 1)
    warm_up_data = BenchmarkData(warm_up_workload, directory)
    data = BenchmarkData(workload, directory)
    costs = {}
    for name in names or FEATURES:
        if (warm_up := FEATURES[name](warm_up_data)) and (task := FEATURES[name](data)):
            warm_up()
            costs[name] = measure_function(task)
    return costs


def measure_time_ratio(smaller: Workload, directory: Path, larger: Workload, name: str) -> float:
    """Return the time of feature `name` on `larger` over that on `smaller`.

    The two are measured alternately, so that drift in the machine's speed cancels.
    """
    tasks = [FEATURES[name](BenchmarkData(workload, directory)) for workload in (smaller, larger)]
    ratios = []
    for _ in range(MAX_REPEATS):
        smaller_cost, larger_cost = (measure_function(task) for task in tasks if task)
        ratios.append(larger_cost.seconds / smaller_cost.seconds)
    return median(ratios)


def write_files(workload: Workload, directory: Path) -> list[Path]:
    """Write a table for each sample of `workload` under `directory`, and return the paths."""
    return BenchmarkData(workload, directory).files


def measure_report(workload: Workload | str, directory: Path) -> tuple[Cost, float]:
    """Measure the report of a workload, or of the built-in data set of that name.

    Returns:
        The cost, including the calls, and the file's size in megabytes.
    """
    if isinstance(workload, str):
        profiles = crfcnv.dataset(workload)
    else:
        profiles = BenchmarkData(workload, directory).profiles
    path = directory / "report.html"
    crfcnv.report(crfcnv.simulate(3), path)  # warm-up
    cost = measure_function(partial(crfcnv.report, profiles, path), time_budget=0)
    return cost, path.stat().st_size / 1e6
