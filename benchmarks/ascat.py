"""Allele-specific calling beside ASCAT, on one simulated tumour with a matched normal."""

import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import crfcnv
import pandas as pd

from benchmarks.measure import Cost, measure_function
from benchmarks.workload import Workload
from crfcnv_core.adaptive.model import AdaptiveCRF

ASCAT_SCRIPT = Path(__file__).with_name("ascat.R")


def time_ascat(workload: Workload, directory: Path) -> float:
    """Return ASCAT's seconds in `ascat.aspcf` and `ascat.runAscat`, which also draws its plots."""
    [profile] = crfcnv.simulate(**workload.simulation_options, alleles=True)
    loci = {"chrs": profile.chromosome_index + 1, "pos": profile.start + 1}
    values = {
        "logr": profile.log2,
        "baf": profile.alleles.baf,
        "germline": profile.alleles.genotype,
    }
    with TemporaryDirectory(dir=directory) as input_directory:
        for name, column in values.items():
            frame = pd.DataFrame(loci | {"S": column}).rename("SNP{}".format)
            frame.to_csv(Path(input_directory, f"{name}.tsv"), sep="\t", float_format="%.4f")
        return float(subprocess.check_output(["Rscript", ASCAT_SCRIPT, input_directory]))


def measure_allelic_call(workload: Workload, directory: Path) -> Cost:
    """Return the cost of calling the same sample, once the kernels are loaded."""
    AdaptiveCRF().call(crfcnv.simulate(1, alleles=True)[0])
    [profile] = crfcnv.simulate(**workload.simulation_options, alleles=True)
    return measure_function(partial(AdaptiveCRF().call, profile))
