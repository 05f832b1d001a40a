"""Formats diagnostics and exceptions for display in the dashboard."""

import logging
from typing import Any

from crfcnv_core.diagnostics import InputError, Option, format_diagnostic
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.labels import Label
from crfcnv_core.io.source import Upload

# The title of each reading option that a sample can have.
OPTION_TITLES = {
    "columns": "Columns",
    "scale": "Values",
    "swap": "Dye swap",
    "reference": "Reference",
    "normal": "Matched normal",
    "alleles": "Allele counts",
    "normal_alleles": "Normal alleles",
    "gc": "GC",
    "labels": "Ground truth",
}
# The control that sets each option that a Diagnostic may name.
CONTROL_NAMES = {option: f"Samples › {title}" for option, title in OPTION_TITLES.items()} | {
    "labels": "Model grid › Add ground truth",
    "build": "More options › Genome build",
    "sex": "Calibration › Sex",
    "reference_sex": "Reference's sex",
    "genes": "More options › Gene track",
    "rest_neutral": "“All else has two copies”",
}


def format_message(message: str) -> str:
    """Return `message` with each option of a Diagnostic replaced by the name of its control."""
    return format_diagnostic(message, _format_option)


def describe_option(option: str, value: Any) -> str:
    """Return the reading option `option` and its `value`, such as "GC: hg38.wig"."""
    title = OPTION_TITLES[option]
    if isinstance(value, Upload):
        return f"{title}: {value.name}"
    if isinstance(value, dict):
        value = ", ".join(f"{role}={column}" for role, column in value.items())
    return title if value is True else f"{title}: {value or 'reset'}"


def describe_label(label: Label) -> str:
    """Return a noun phrase for `label`, for the history."""
    region = Region(label.chromosome, label.start, label.end)
    return f"the label of copy number {label.copy_number} at {region} in {label.sample}"


def describe_error(error: BaseException) -> str:
    """Return a message for the user.

    Any error other than an InputError is logged, and only its type is shown: its text may hold
    details of the server.
    """
    if isinstance(error, InputError):
        return format_message(error.diagnostic)
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"The computation failed with {type(error).__name__}: see the server log for details."


def _format_option(option: Option) -> str:
    control_name = CONTROL_NAMES.get(option.parameter, option.parameter)
    return control_name if option.value is None else f"{control_name} ({option.value})"
