"""The workloads of one benchmark run. Each measurement is made once, for all the tables."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, measure_command, run_in_subprocess
from benchmarks.workload import Workload
from crfcnv_core.inference.parallel import CORE_COUNT

CRFCNV_EXECUTABLE = Path(sys.executable).with_name("crfcnv")
SMALL_PROBE_COUNT = 2000  # about that of a Coriell array
LARGE_PROBE_COUNT = 1_000_000
# A quick run divides the sizes by these.
QUICK_PROBE_DIVISOR = 50
QUICK_SAMPLE_DIVISOR = 25

run_cached = cache(run_in_subprocess)
measure_command_cached = cache(measure_command)


@dataclass(frozen=True)
class Runner:
    """Creates workloads and measures them in new processes.

    Attributes:
        seed: Seed of the simulations.
        directory: Temporary directory for inputs and outputs.
        quick: Whether to reduce all sizes, as a smoke test.
    """

    seed: int
    directory: Path
    quick: bool

    def create_workload(
        self, probe_count: int, sample_count: int = 1, has_artefacts: bool = False
    ) -> Workload:
        """Return the Workload with these fields, reduced in a quick run."""
        if self.quick:
            probe_count = max(probe_count // QUICK_PROBE_DIVISOR, SMALL_PROBE_COUNT)
            sample_count = max(sample_count // QUICK_SAMPLE_DIVISOR, min(sample_count, 2))
        return Workload(sample_count, probe_count, self.seed, has_artefacts)

    @property
    def single_sample_workloads(self) -> list[Workload]:
        """Workloads of increasing probe count."""
        probe_counts = (SMALL_PROBE_COUNT, 200_000, 2_000_000, 10_000_000)
        return [self.create_workload(probe_count) for probe_count in probe_counts]

    @property
    def cohort_workloads(self) -> list[Workload]:
        """Workloads of increasing sample count."""
        return [self.create_workload(SMALL_PROBE_COUNT, count) for count in (10, 100, 1000)]

    def run_function(
        self,
        function_path: str,
        workload: Workload | str,
        *arguments: Any,
        thread_count: int = CORE_COUNT,
    ) -> Any:
        """Return the cached result of "module:function"(workload, directory, *arguments)."""
        return run_cached(
            function_path, workload, self.directory, *arguments, thread_count=thread_count
        )

    def measure_features(
        self, workload: Workload, *names: str, thread_count: int = CORE_COUNT
    ) -> dict[str, Cost]:
        """Return the costs of the named keys of `features.FEATURES`, or else of all."""
        return self.run_function(
            "features:measure_features", workload, names, thread_count=thread_count
        )

    def write_files(self, workload: Workload) -> list[Path]:
        """Write a table for each sample of `workload`, and return the paths."""
        return self.run_function("features:write_files", workload)

    def measure_call_command(
        self, workload: Workload, method: str = "crf", thread_count: int = CORE_COUNT
    ) -> Cost:
        """Return the cost of `crfcnv call --method METHOD`, with a file for each sample."""
        small_workload = self.create_workload(SMALL_PROBE_COUNT)
        self.measure_features(small_workload, "read", f"call {method}")  # compiles the kernels
        arguments = [*self.write_files(workload), "-o", self.directory / "calls.tsv"]
        return measure_command_cached(
            CRFCNV_EXECUTABLE, "call", *arguments, "--method", method, thread_count=thread_count
        )
