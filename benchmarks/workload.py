"""The size and seed of a benchmark's simulated input."""

from typing import Any, NamedTuple

CHROMOSOME_COUNT = 20  # the default of `crfcnv.simulate`


class Workload(NamedTuple):
    """The parameters of a simulated data set."""

    sample_count: int
    probe_count: int  # in each sample
    seed: int
    has_artefacts: bool = False  # waves and outliers, as real arrays have

    def __str__(self) -> str:
        samples = f"{self.sample_count:,} × " if self.sample_count > 1 else ""
        noun = "wavy probes" if self.has_artefacts else "probes"
        return f"{samples}{self.probe_count:,} {noun}"

    @property
    def total_probe_count(self) -> int:
        """The number of probes in all samples."""
        return self.sample_count * self.probe_count

    @property
    def simulation_options(self) -> dict[str, Any]:
        """The keywords of `crfcnv.simulate`."""
        options = {
            "samples": self.sample_count,
            "probes": self.probe_count // CHROMOSOME_COUNT,
            "seed": self.seed,
        }
        return options | ({"waves": 0.05, "outliers": 0.005} if self.has_artefacts else {})
