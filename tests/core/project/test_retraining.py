from dataclasses import replace

from factories import PROBE_SPACING, make_profile

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.io.labels import Label
from crfcnv_core.methods import create_caller
from crfcnv_core.profile import BreakpointLabel
from crfcnv_core.project.curation import Curation, Override
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.retraining import list_unused_labels, preview_retraining
from crfcnv_core.project.run import Run

GAINS = [("2", 50, 200, 0.58), ("4", 0, 80, 0.58)]
DATASET = Dataset("test", (make_profile(*GAINS, name="a"), make_profile(*GAINS, name="b", seed=1)))


def create_label(chromosome, first, stop, copy_number):
    return Label("a", chromosome, first * PROBE_SPACING, stop * PROBE_SPACING, copy_number)


def create_runs(*labels, overrides=()):
    """The runs before and after retraining."""
    curations = (Curation(labels, trained, overrides=overrides) for trained in ((), labels))
    return [Run.from_curation(DATASET, AdaptiveCRF(), "rotation", c) for c in curations]


def test_the_preview_lists_each_changed_region_and_no_other():
    current, retrained = create_runs(create_label("2", 50, 200, 4))
    (change,), unused_labels = preview_retraining(current, retrained)
    assert (change.sample, change.region.chromosome, change.region.start) == ("a", "4", 0)
    assert (change.old_copy_number, change.new_copy_number) == (3, 4) and not unused_labels


def test_a_label_that_agrees_with_the_calls_needs_no_retraining():
    assert preview_retraining(*create_runs(create_label("2", 60, 190, 3))) is None


def test_inconsistent_labels_and_those_without_probes_are_unused():
    unused = [create_label("7", 0, 200, 3), create_label("8", 400, 500, 1)]
    assert list_unused_labels(create_runs(create_label("2", 60, 190, 3), *unused)[1]) == unused


def test_retraining_uses_the_stated_calibration_of_a_labelled_sample():
    label = create_label("7", 0, 200, 1)
    assert list_unused_labels(create_runs(label)[1]) == [label]
    _, retrained = create_runs(label, overrides=(Override("a", "centre", 0.58),))
    assert not list_unused_labels(retrained)


def test_a_method_that_needs_copy_numbers_runs_untrained_on_breakpoint_labels():
    labels = tuple(BreakpointLabel(None, name, 0, 10**7, 0, 0) for name in "12345")
    dataset = Dataset("test", (replace(DATASET.profiles[0], breakpoint_labels=labels),))
    assert dataset.has_labels and "paper-crf" not in dataset.default_methods
    run = Run(dataset, create_caller("hmm"))
    assert run.get_model(dataset.profiles[0]) == run.caller
