import pytest

pytestmark = pytest.mark.slow

SEGMENT_COUNTS = "getModel('segment-counts-points').data.y"
SWEEP_DATA = "getModel('sweep-points').data"


def test_scores_follow_the_tolerance_and_the_counting_rule(open_dashboard):
    dashboard = open_dashboard(tab="Compare")
    dashboard.wait_for_text("No method is scored on labels that trained it")
    titles = dashboard.get_column("f-curves-points", "title")
    f_scores = dashboard.get_column("f-curves-points", "y")
    assert set(titles) == {"Adaptive CRF", "Paper's CRF", "CBS", "Gaussian HMM"}
    assert len(dashboard.evaluate_script(SEGMENT_COUNTS)) == 5 * 15
    row = dashboard.page.get_by_role("row", name="CBS")
    cbs_f_scores = f_scores[titles.index("CBS") :]  # by tolerance
    row.get_by_text(f"{cbs_f_scores[2]:.3f}").first.wait_for()
    assert float(row.get_by_role("cell").last.inner_text().replace(",", "")) > 0
    dashboard.move_slider("Match extent", "ArrowLeft")
    row.get_by_text(f"{cbs_f_scores[1]:.3f}").first.wait_for()
    for rule in ("All boundaries", "The paper's count"):
        with dashboard.expect_change(SEGMENT_COUNTS):
            dashboard.click_button(rule)

    dashboard.select_option("Setting", "CBS: Significance")
    dashboard.wait_until(f"{SWEEP_DATA}.title[0] === 'CBS' && {SWEEP_DATA}.label.at(-1) === '0.1'")
    segment_counts = dashboard.get_column("sweep-points", "y")
    assert segment_counts[0] < segment_counts[-1]


@pytest.mark.usefixtures("benchmark_data_directory")
def test_paper_tables_show_published_and_recomputed_values(open_dashboard):
    dashboard = open_dashboard(tab="Compare", dataset="coriell-pair")
    dashboard.click_button("Tables 2 and 3: Coriell")
    dashboard.wait_for_text("(0.638)")
    dashboard.wait_for_text("0.982")


def test_unlabelled_data_shows_segment_counts_and_estimated_scores(open_dashboard, tmp_path):
    rows = (f"1\t{1000 * (i + 1)}\t{(i // 40 == 1) + i % 3 / 10}" for i in range(120))
    path = tmp_path / "unlabelled.tsv"
    path.write_text("chromosome\tposition\tlog2\n" + "\n".join(rows))
    dashboard = open_dashboard(dataset="coriell-pair")
    dashboard.upload_files(path)
    dashboard.wait_for_text("unlabelled.tsv")
    dashboard.click_tab("Compare")
    dashboard.wait_for_text("Run time (ms)")
    dashboard.wait_until(f"{SEGMENT_COUNTS}.join() === '3,3,3'")
    dashboard.wait_for_text("Scores: estimates from planted events")
    dashboard.wait_for_text("bootstrap intervals over 15 samples")
    assert dashboard.page.get_by_role("columnheader", name="MAE").count() == 1
