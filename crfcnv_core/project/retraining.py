"""What retraining on the user's labels would change, before it is applied."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.labels import Label, is_label_for_sample
from crfcnv_core.preprocessing.labelling import apply_labels
from crfcnv_core.preprocessing.pseudoautosomal import PAR_CHROMOSOME
from crfcnv_core.profile import Profile
from crfcnv_core.project.run import Run
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.states import merge_states


class CallChange(NamedTuple):
    """A run of probes whose copy number retraining changes.

    Attributes:
        sample: The sample's name.
        region: From the first of the probes to the last.
        probe_count: Their number.
        old_copy_number: The call before retraining.
        new_copy_number: The call after it.
    """

    sample: str
    region: Region
    probe_count: int
    old_copy_number: int
    new_copy_number: int


class RetrainingPreview(NamedTuple):
    """The effect of retraining.

    Attributes:
        changes: The changes in all samples.
        unused_labels: See `list_unused_labels`.
    """

    changes: list[CallChange]
    unused_labels: list[Label]


def preview_retraining(current: Run, retrained: Run) -> RetrainingPreview | None:
    """Compare two runs on one data set, of which the second is trained on all of their labels.

    Returns:
        None if the only difference is labels with which the current model already agrees, since
        those must not move it.
    """
    has_outdated_label = not set(current.training_labels) <= set(current.labels)
    if not (current.is_pretrained or has_outdated_label or _has_new_disagreement(current)):
        return None
    changes = list(_iter_call_changes(current, retrained))
    return RetrainingPreview(changes, list_unused_labels(retrained))


def _iter_call_changes(current: Run, retrained: Run) -> Iterator[CallChange]:
    for profile in current.dataset.profiles:
        old, new = (run.get_unreviewed_calls(profile).path for run in (current, retrained))
        bounds = np.union1d(*(find_run_bounds(path, profile.offsets) for path in (old, new)))
        for run in np.flatnonzero(old[bounds[:-1]] != new[bounds[:-1]]):
            start, stop = bounds[run : run + 2].tolist()
            chromosome = profile.chromosomes[profile.offsets.searchsorted(start, "right") - 1]
            region = Region(chromosome, int(profile.start[start]), int(profile.end[stop - 1]))
            copy_numbers = int(old[start]), int(new[start])
            yield CallChange(profile.name, region, stop - start, *copy_numbers)


def _has_new_disagreement(run: Run) -> bool:
    """Return whether any label that `run` was not trained on differs from its model's own calls."""
    assert isinstance(run.caller, LinearCRF)
    unconstrained, state_count = replace(run, labels=()), run.caller.states
    new_labels = [label for label in run.labels if label not in run.training_labels]
    for profile in run.dataset.profiles:
        if (labelled := _keep_labels(profile, new_labels)).copy_number is not None:
            paths = labelled.copy_number, unconstrained.get_unreviewed_calls(profile).path
            labels, calls = (merge_states(path, state_count) for path in paths)
            if (labels != calls)[labelled.label_mask].any():
                return True
    return False


def list_unused_labels(run: Run) -> list[Label]:
    """Return the training labels of `run` that cover no probe, or that training rejected."""
    unused = []
    for profile in run.dataset.profiles:
        labels = [row for row in run.training_labels if is_label_for_sample(row, profile.name)]
        rejected = getattr(run.get_model(profile), "rejected_labels", ()) if labels else ()
        for label in labels:
            chromosomes = {normalise_chromosome_name(label.chromosome)}
            if chromosomes <= {"X", "Y"}:
                chromosomes.add(PAR_CHROMOSOME)
            is_rejected = any(
                row.sample == profile.name
                and normalise_chromosome_name(row.chromosome) in chromosomes
                and min(row.end, label.end) > max(row.start, label.start)
                for row in rejected
            )
            if is_rejected or _keep_labels(profile, [label]).copy_number is None:
                unused.append(label)
    return unused


def _keep_labels(profile: Profile, labels: list[Label]) -> Profile:
    """Return `profile` with no copy numbers other than those of `labels`, or None for them all."""
    return apply_labels(replace(profile, copy_number=None), labels)
