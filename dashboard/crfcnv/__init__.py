"""crfcnv calls copy-number variants: `crfcnv.call("sample.cnr").table()`."""

# Lazy, so that `crfcnv --help` does not import NumPy or numba.
lazy from crfcnv._version import __version__ as __version__
lazy from crfcnv.api import (
    call,
    compare,
    cross_validate,
    dashboard,
    dataset,
    load_model,
    paper_tables,
    plot,
    read,
    report,
    save_model,
    simulate,
    train,
)
lazy from crfcnv.cohorts import cohort
lazy from crfcnv.estimates import measure_detection, measure_stability, spike_in
lazy from crfcnv_core.diagnostics import InputError
lazy from crfcnv_core.methods import METHODS
lazy from crfcnv_core.profile import Profile

__all__ = [
    "METHODS",
    "InputError",
    "Profile",
    "call",
    "cohort",
    "compare",
    "cross_validate",
    "dashboard",
    "dataset",
    "load_model",
    "measure_detection",
    "measure_stability",
    "paper_tables",
    "plot",
    "read",
    "report",
    "save_model",
    "simulate",
    "spike_in",
    "train",
]
