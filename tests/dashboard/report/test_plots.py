import pytest
from crfcnv_dashboard.report.plots import plot_calls, plot_grid

from crfcnv_core.diagnostics import InputError

PROBES = "getModel('chromosome-probes').data"


def test_two_million_probes_make_a_small_file_with_full_detail_at_calls(
    dense_calls, tmp_path, open_offline
):
    path = tmp_path / "dense.html"
    plot_calls([dense_calls]).save(path)
    assert path.stat().st_size < 15e6
    page = open_offline(path)
    assert page.evaluate(f"{PROBES}.x.length") <= 4500
    assert page.evaluate(f"Math.max(...{PROBES}.log2)") == 9
    page.evaluate("getModel('chromosome').x_range.setv({start: 49.9, end: 50.1})")
    assert page.evaluate(f"{PROBES}.x.filter(x => x > 49.9 && x < 50.1).length") == 2000


def test_an_unknown_sample_or_chromosome_is_rejected(dense_calls):
    with pytest.raises(InputError, match="no sample 'other'"):
        plot_calls([dense_calls], sample="other")
    with pytest.raises(InputError, match="'2' is no chromosome"):
        plot_calls([dense_calls], region="2")


def test_an_invalid_measure_or_tolerance_is_rejected():
    with pytest.raises(InputError, match="no measure 'AUC'"):
        plot_grid([], measure="AUC")
    with pytest.raises(InputError, match="from 0 to 10, not 11"):
        plot_grid([], tolerance=11)
