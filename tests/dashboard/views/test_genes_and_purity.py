"""Gene names and the purity field, in a browser."""

import numpy as np
import pandas as pd
import pytest
from crfcnv_dashboard.views.metric_cards import describe_purity

from crfcnv_core.calls import CalibrationQuality, PurityEstimate

pytestmark = pytest.mark.slow


@pytest.fixture
def dashboard(open_dashboard, tmp_path):
    """One chromosome of 600 probes, 100 kb apart, with a loss, and a gain that contains MYC."""
    log2 = np.random.default_rng(0).normal(0, 0.1, 600)
    log2[100:180] -= 1
    log2[400:440] += 0.58
    genes = np.resize(np.array(["CGH", "Antitarget", "Background"], object), 600)
    genes[410:413] = "MYC"
    table = {"chromosome": 8, "position": np.arange(1, 601) * 100_000, "log2": log2, "gene": genes}
    pd.DataFrame(table).to_csv(tmp_path / "case.tsv", sep="\t", index=False)
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.upload_files(tmp_path / "case.tsv")
    dashboard.page.get_by_role("cell", name="MYC").wait_for()
    return dashboard


def test_search_selects_the_call_and_a_track_adds_to_the_files_genes(dashboard, tmp_path):
    selected_genes = dashboard.page.locator("tbody tr[aria-selected] td:last-child")
    dashboard.enter_text("Region or gene", "myc")
    assert selected_genes.inner_text() == "MYC"

    track_path = tmp_path / "genes.bed"
    track_path.write_text("chr8\t42000000\t42500000\tPVT1\nchr8\t43000000\t43100000\tAntitarget\n")
    dashboard.click_button("More options")
    dashboard.upload_files(track_path, label="Gene track")
    dashboard.page.get_by_role("cell", name="PVT1").wait_for()
    assert set(selected_genes.inner_text().split(", ")) == {"MYC", "PVT1"}
    drawn_names = set(dashboard.get_column("chromosome-blocks", "text"))
    assert not drawn_names & {"CGH", "Antitarget", "Background"}


def test_purity_is_entered_as_it_is_shown(dashboard):
    dashboard.click_tab("Calibration")
    for text, expected in (("60%", "60%"), ("0.7", "70%"), ("80", "80%")):
        dashboard.enter_text("Purity", text)
        dashboard.page.locator(".metric-card b", has_text=expected).wait_for()
        assert dashboard.page.get_by_role("textbox", name="Purity").input_value() == expected


def test_purity_is_described_with_its_interval_and_runner_ups():
    solutions = (PurityEstimate(0.41, 0.38, 0.45, 0.7), PurityEstimate(0.82, 0.8, 0.85, 0.25))
    quality = CalibrationQuality(0, 0.1, 0, 0.41, (), 0, "female", 3, solutions)
    assert describe_purity(quality) == ("41%", "90% interval: 38% to 45%. Or 82% (P = 0.25).")
    assert describe_purity(quality._replace(purity=None, solutions=()))[0] == "unknown"
