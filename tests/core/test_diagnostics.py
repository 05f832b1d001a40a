import pickle

from crfcnv_core.diagnostics import InputError, Option, format_diagnostic


def format_flag(option):
    return f"--{option.parameter} {option.value}"


def test_options_survive_a_prefix_and_pickling():
    cause = InputError("set ", Option("scale", "log2"), ".")
    error = pickle.loads(pickle.dumps(InputError("a.tsv: ", cause.diagnostic)))
    assert str(error) == 'a.tsv: set `scale="log2"`.'
    assert format_diagnostic(error.diagnostic, format_flag) == "a.tsv: set --scale log2."


def test_users_text_is_never_taken_for_an_option():
    text = "the sample `scale` is empty"
    assert format_diagnostic(InputError(text).diagnostic, format_flag) == text
