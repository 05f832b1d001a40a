import pytest
from cohorts import BIN_OFFSETS, convert_to_segments, simulate_copy_numbers
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

X_RANGE = "getModel('cohort').x_range"
Y_RANGE = "getModel('cohort').y_range"
NAMES = "getModel('cohort-rows').data.name"


def test_controls_update_the_heatmap_and_a_click_opens_the_call(open_dashboard):
    dashboard = open_dashboard(tab="Cohort", **{"view.cohort.measure": "log2"})
    dashboard.wait_for_text("mean log₂ ratio")
    assert dashboard.evaluate_script(NAMES) == sorted(dashboard.evaluate_script(NAMES))
    assert 0 < max(dashboard.get_column("cohort-frequencies", "gain")) < 1
    with dashboard.expect_change("getModel('cohort-cells').data.image[0].slice(0, 99)"):
        dashboard.click_button("Expected copy number")
    with dashboard.expect_change(NAMES):
        dashboard.click_button("Clustered")
    with dashboard.expect_change("getModel('cohort-cells').data.dw[0]"):
        dashboard.enter_text("Region", "7")
    dashboard.click_button("Calls")
    dashboard.wait_for_text("Each bar is a call")
    dashboard.wait_until_idle()

    columns = (dashboard.get_column("cohort-variants", name) for name in ("left", "right", "y"))
    start, end = dashboard.evaluate_script(f"[{X_RANGE}.start, {X_RANGE}.end]")
    calls = zip(*columns, strict=True)
    left, right, y = next(call for call in calls if start <= call[0] and call[1] <= end)
    sample = dashboard.evaluate_script(NAMES)[-y]
    shift = dashboard.get_column("cohort-chromosomes", "shift")[6]
    dashboard.click_figure("cohort", (left + right) / 2, y)
    dashboard.wait_for_text(
        f"7:{round((left - shift) * 1e6) + 1:,}-{round((right - shift) * 1e6):,}"
    )
    assert dashboard.page.get_by_role("combobox", name="Sample").inner_text() == sample


def test_uploaded_segments_give_regions_carriers_round_ticks_and_zoom(
    open_dashboard, tmp_path, benchmark_data_directory
):
    copy_numbers = simulate_copy_numbers(60, 0, drivers=[(BIN_OFFSETS[7] + 1288, 3, 0.3)])
    table = convert_to_segments(copy_numbers)
    table.assign(sample="<img src=x>" + table["sample"]).to_csv(tmp_path / "study.csv", index=False)
    dashboard = open_dashboard(tab="Cohort", build="hg19")
    page = dashboard.page
    dashboard.upload_files(tmp_path / "study.csv", label="Segments")
    page.get_by_role("cell", name="focal gain").click()
    carrier_count = int((copy_numbers[:, BIN_OFFSETS[7] + 1288] > 2).sum())
    dashboard.wait_for_text(f"{carrier_count} of 60 samples")
    expect(page.get_by_role("cell", name="<img src=x>S")).to_have_count(carrier_count)
    dashboard.wait_until("getModel('cohort-genes').data.text.includes('MYC')")
    axis_view = "Bokeh.index.find_one(getModel('cohort').below[0])"
    labels = dashboard.evaluate_script(
        f"{axis_view}.compute_labels({axis_view}.tick_coords.major[0]).items.map(item => item.text)"
    )
    assert labels == [str(position) for position in range(126, 133)]

    page.mouse.move(
        *dashboard.get_screen_position(
            "cohort", dashboard.evaluate_script(f"{X_RANGE}.start") + 1, -30
        )
    )
    with dashboard.expect_change(f"{X_RANGE}.end"), dashboard.expect_change(f"{Y_RANGE}.end"):
        page.mouse.wheel(0, -200)


def test_an_invalid_segment_file_is_reported_in_the_tab(open_dashboard, tmp_path):
    (tmp_path / "probes.tsv").write_text("chromosome\tposition\tlog2\n1\t5\t0\n")
    dashboard = open_dashboard(tab="Cohort")
    dashboard.upload_files(tmp_path / "probes.tsv", label="Segments")
    dashboard.wait_for_text("probes.tsv holds no segments")
