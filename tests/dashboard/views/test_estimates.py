"""An unlabelled upload in a browser: the grid, scores, detection map and stability."""

import crfcnv
import pytest

from tests.factories import make_profile

pytestmark = pytest.mark.slow


def test_an_unlabelled_upload_is_explored_on_planted_events(open_dashboard, tmp_path):
    profile = make_profile(("1", 30, 80, -1), names=("1", "2", "3", "4"), probes=100)
    crfcnv.read(profile).write(tmp_path / "unlabelled.tsv")
    dashboard = open_dashboard(dataset="coriell-pair")
    dashboard.upload_files(tmp_path / "unlabelled.tsv")
    dashboard.wait_for_text("Estimates from planted events")
    dashboard.wait_for_text("95% intervals over samples")
    assert dashboard.page.get_by_role("slider").count() == 4

    dashboard.click_button("Paper's CRF")
    dashboard.wait_for_text("Paper's CRF: trained on planted events")
    dashboard.click_tab("Model grid")
    dashboard.wait_for_text("validation MAE on planted events: ★ is best, ○ is as good")
    assert len(dashboard.get_column("heatmap-cells", "MAE")) == 186
    assert len(dashboard.get_column("heatmap-ties", "u")) > 1

    dashboard.click_figure("chromosome", 0.55, -1)
    dashboard.page.get_by_label("Stability across the grid").click()
    dashboard.wait_for_text("Paper's CRF calls a loss here at 42 of 42 settings.")

    dashboard.click_tab("Detection")
    row = dashboard.page.get_by_role("row", name="100%").first
    row.get_by_role("cell").last.get_by_text("100").wait_for()
