"""The B-allele track and the ploidy heatmap, in a browser."""

import pytest

pytestmark = pytest.mark.slow


def test_a_click_on_the_heatmap_recalls_the_sample_at_that_ploidy(open_dashboard):
    dashboard = open_dashboard(dataset="simulated-alleles")
    dashboard.wait_until("getModel('chromosome-blocks').data.text.some(t => t.includes('+'))")
    assert "B allele" in dashboard.get_column("chromosome-names", "text")
    assert max(dashboard.get_column("chromosome-probes", "baf_height")) < 5
    dashboard.click_tab("Calibration")
    dashboard.wait_until("getModel('ploidy-solutions').data.ploidy.length > 0")
    dashboard.wait_until_idle()
    dashboard.click_figure("ploidy", 5.0, 0.3)
    dashboard.wait_until("Math.abs(getModel('ploidy-solutions').data.ploidy[0] - 5) < 0.4")
    assert dashboard.get_column("ploidy-solutions", "purity")[0] == pytest.approx(0.3, abs=0.03)
