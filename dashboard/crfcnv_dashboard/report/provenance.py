"""The report's record of its inputs, settings, training and notes, as plain text."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.io.models import format_model
from crfcnv_core.project.curation import Labels
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.run import Run
from crfcnv_core.project.spike_ins import SPIKE_IN_TRAINING_NOTE, SpikeInTrainedRun

SIGNIFICANT_DIGITS = 4


def list_input_checksums(dataset: Dataset) -> list[tuple[str, str]]:
    """Return each input's base name and SHA-256; without files, the SHA-256 of the values."""
    if dataset.checksums:
        return [(Path(path).name, checksum) for path, checksum in dataset.checksums.items()]
    digest = hashlib.sha256()
    for profile in dataset.profiles:
        digest.update(profile.log2.astype("<f8").tobytes())
    return [("log₂ ratios, as float64", digest.hexdigest())]


def format_settings(run: Run) -> str:
    """Return the user's settings as `--set` takes them, rounded, then the per-sample overrides."""
    values = {name: getattr(run.caller, name) for name in run.caller.get_settings()}
    settings = [
        f"{name}={_format_value(value)}"
        for name, value in values.items()
        if isinstance(value, bool | int | float | str)
    ]
    overrides = [f"{row.sample}: {row.setting}={_format_value(row.value)}" for row in run.overrides]
    return " ".join(settings + overrides)


def describe_training(run: Run) -> str:
    """Return sentences on where the model came from and on the user's labels that it used."""
    sentences = []
    if run.is_pretrained:
        checksum = hashlib.sha256(format_model(run.caller).encode()).hexdigest()
        sentences.append(f"A saved model, used as it is (SHA-256 {checksum}).")
    elif isinstance(run, SpikeInTrainedRun):
        sentences.append(SPIKE_IN_TRAINING_NOTE)
    elif run.folds:
        sentences.append("Trained on this data's labels, never on those of what it calls.")
        sentences.append(f"{SCHEMES[run.scheme]}.")
    elif not run.training_labels:
        sentences.append("Not trained on this data.")
    if run.training_labels:
        sentences.append(f"Retrained on these labels: {_format_labels(run.training_labels)}.")
    if run.labels:
        sentences.append(f"Constrained by these labels: {_format_labels(run.labels)}.")
    return " ".join(sentences)


def collect_notes(calls: Sequence[Calls]) -> list[str]:
    """Return each distinct note once, prefixed by its samples unless it applies to all."""
    samples_by_note: dict[str, dict[str, None]] = {}  # the values are ordered sets
    for sample_calls in calls:
        for note in (*sample_calls.profile.notes, *sample_calls.notes):
            samples_by_note.setdefault(note, {})[sample_calls.profile.name] = None
    sample_count = len({sample_calls.profile.name for sample_calls in calls})
    return [
        note if len(names) == sample_count else f"{', '.join(names)}: {note}"
        for note, names in samples_by_note.items()
    ]


def _format_value(value: object) -> str:
    return f"{value:.{SIGNIFICANT_DIGITS}g}" if isinstance(value, float) else str(value)


def _format_labels(labels: Labels) -> str:
    return "; ".join(
        f"{label.sample} {label.chromosome}:{label.start + 1}-{label.end} = {label.copy_number}"
        for label in labels
    )
