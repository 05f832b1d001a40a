import pytest
from crfcnv_dashboard.messages import OPTION_TITLES, describe_error, format_message

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.source import Upload
from crfcnv_core.project.sample_list import FILE_OPTIONS, add_files


def test_read_error_names_the_control():
    (sample,) = add_files([], [Upload("a.tsv", b"chr\tpos\tx\n1\t5\ta\n")])
    assert format_message(sample.error).endswith("with Samples › Columns (value=NAME).")


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("gc"), "Samples › GC"),
        (Option("scale", "log2"), "Samples › Values (log2)"),
        (Option("rest_neutral"), "“All else has two copies”"),
    ],
)
def test_option_is_formatted_as_its_control(option, expected):
    assert describe_error(InputError("Set ", option, ".")) == f"Set {expected}."


def test_every_file_option_has_a_title():
    assert set(FILE_OPTIONS) <= OPTION_TITLES.keys()
