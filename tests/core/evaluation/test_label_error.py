import crfcnv
import numpy as np
import pytest

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import create_folds
from crfcnv_core.evaluation.label_error import find_label_errors
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.evaluation.training import train_model
from crfcnv_core.io.labels import read_labels
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import create_caller
from crfcnv_core.preprocessing.labelling import label_profiles
from crfcnv_core.profile import Profile

HEADER = "sample\tchromosome\tstart\tend\tmin_breakpoints\tmax_breakpoints\n"
# Probes at the 1-based positions 1, 11, ..., 91 of three chromosomes.
PROFILE = Profile.from_arrays(
    np.zeros(30), np.repeat(["chr1", "chr2", "chrX"], 10), np.tile(np.arange(10) * 10, 3), name="a"
)


def create_upload(*rows):
    return Upload("labels.tsv", (HEADER + "".join(row + "\n" for row in rows)).encode())


def attach_labels(*rows, rest_neutral=False):
    return label_profiles([PROFILE], create_upload(*rows), rest_neutral)[0]


def test_a_breakpoint_lies_midway_between_its_probes():
    profile = attach_labels(
        "a\t1\t26\t26\t1\t1",
        "a\t1\t27\t55\t0\t0",
        "a\t1\t1\t100\t1\t1",
        "a\t1\t1\t100\t1\t",
        "a\t2\t1\t100\t1\tInf",
        "a\t23\t1\t100\t0\t0",
        "a\t9\t1\t100\t1\t1",
        "b\t1\t1\t100\t0\t0",
    )
    calls = Calls.from_path(profile, "test", np.repeat([2, 3, 2, 1], [3, 3, 14, 10]))
    assert find_label_errors(calls).tolist() == [False, False, True, False, True, False]
    assert score_calls([calls]).label_error == score_calls([calls]).error == 2 / 6
    assert "Attached 6 breakpoint labels" in profile.notes[-1] and profile.copy_number is None


def test_the_python_interface_reports_the_label_error():
    profile = attach_labels("a\t1\t1\t100\t0\t0", "a\t2\t1\t100\t1\t")
    assert crfcnv.call([profile]).score().to_dict() == {"label error": 0.5}


@pytest.mark.parametrize("limits", ["2\t1", "-1\t", "0.5\t1", "\t1", "0\t1.5"])
def test_invalid_limits_name_the_file_and_the_interval(limits):
    with pytest.raises(InputError, match=r"labels\.tsv: .*1:5-50.* min_breakpoints"):
        attach_labels(f"a\t1\t5\t50\t{limits}")


def test_breakpoint_labels_are_refused_where_copy_numbers_are_required():
    row = "a\t1\t5\t50\t0\t0"
    with pytest.raises(InputError, match="does not apply to breakpoint labels"):
        attach_labels(row, rest_neutral=True)
    with pytest.raises(InputError, match="do not constrain calls"):
        read_labels(create_upload(row))
    with pytest.raises(InputError, match="needs copy-number labels"):
        train_model(create_caller("hmm"), [attach_labels(row)])


def test_folds_by_chromosome_share_no_breakpoint_label():
    profile = attach_labels(*(f"a\t{name}\t1\t100\t0\t0" for name in "12X"))
    for fold in create_folds([profile]):
        parts = [part[0].labelled_chromosomes for part in (fold.train, fold.validate, fold.test)]
        assert sorted(name for part in parts for name in part) == ["chr1", "chr2", "chrX"]
