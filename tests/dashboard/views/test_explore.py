"""The controls of the Explore tab, in a browser, on the built-in data sets."""

import re

import pytest

from benchmarks.dashboard_page import DashboardPage, start_server

PAPER_CRF_QUERY = {"crf": "paper-crf", "lead": "paper-crf", "methods": "paper-crf,hmm"}
POSTERIOR = "Array.from(getModel('chromosome-probes').data.gain)"
GRID_MAE = "Array.from(getModel('heatmap-cells').data.MAE)"
TRACK_TITLES = "getModel('chromosome-names').data.text"


def open_and_wait_for_grid(open_dashboard, **query):
    dashboard = open_dashboard(**query)
    dashboard.wait_for_text("is best")
    dashboard.wait_until_idle()
    return dashboard


def get_first_f_score(dashboard):
    return float(re.findall(r"F (\S+)", dashboard.page.locator(".metric-cards").inner_text())[0])


def get_drawn_copy_numbers(dashboard):
    return set(dashboard.get_column("genome-probes", "colour_index"))


def get_current_cell(dashboard):
    return dashboard.get_column("heatmap-current", "u") + dashboard.get_column(
        "heatmap-current", "x"
    )


def test_sliders_and_heatmap_update_the_calls_and_scores(open_dashboard):
    dashboard = open_and_wait_for_grid(open_dashboard, **PAPER_CRF_QUERY)
    assert len(dashboard.evaluate_script(GRID_MAE)) == 186
    assert dashboard.get_column("heatmap-best", "MAE") == [min(dashboard.evaluate_script(GRID_MAE))]
    assert get_current_cell(dashboard) == [1, 9]
    dashboard.enter_text("Region or gene", "3:20-60Mb")
    dashboard.wait_until("Math.round(getModel('chromosome').x_range.start) == 20")
    for slider in ("Dependence length", "Penalty variance"):
        with dashboard.expect_change(POSTERIOR):
            dashboard.move_slider(slider)
    assert get_current_cell(dashboard) == [2, 10]
    assert [round(x) for x in dashboard.get_visible_range()] == [20, 60]

    dashboard.click_figure("heatmap", 20, 4)
    dashboard.wait_for_text("Dependence length u: 4")
    dashboard.wait_for_text("Penalty variance σ²: 42.9")
    assert get_current_cell(dashboard) == [4, 20]

    dashboard.wait_until_idle()
    previous_f_score = get_first_f_score(dashboard)
    dashboard.move_slider("Match extent", "Home")
    dashboard.wait_for_text("within 0 probes")
    assert get_first_f_score(dashboard) < previous_f_score

    with dashboard.expect_change(GRID_MAE):
        dashboard.click_button("Fold 2")
    dashboard.click_button("F")
    dashboard.wait_for_text("validation F")
    dashboard.wait_until_idle()
    assert dashboard.get_column("heatmap-best", "F") == [
        max(dashboard.get_column("heatmap-cells", "F"))
    ]

    assert get_drawn_copy_numbers(dashboard) - {1, 2, 3}
    with dashboard.expect_change("Array.from(getModel('genome-probes').data.colour_index)"):
        dashboard.move_slider("States", "Home")
    dashboard.wait_until("getModel('genome-levels').get_length() > 0")
    assert get_drawn_copy_numbers(dashboard) == {1, 2, 3}


@pytest.mark.slow
def test_adaptive_crf_sliders_and_method_settings_update_the_calls(open_dashboard):
    dashboard = open_and_wait_for_grid(
        open_dashboard, dataset="coriell-pair", methods="crf,cbs", scheme="rotation"
    )
    assert "Adaptive CRF" in dashboard.evaluate_script(TRACK_TITLES)
    for slider in ("Dependence length", "Penalty variance"):
        with dashboard.expect_change(POSTERIOR):
            dashboard.move_slider(slider, "End")
    dashboard.page.get_by_label("Robust HMM").check()
    dashboard.wait_until(f"{TRACK_TITLES}.includes('Robust HMM')")
    assert dashboard.page.get_by_label("Read-depth HMM").count() == 0

    dashboard.click_button("Method settings")
    dashboard.select_option("Method", "CBS")
    dashboard.enter_text("Significance", "7")
    dashboard.wait_for_text("Bad setting for cbs")
    with dashboard.expect_change("getModel('chromosome-blocks').data.text"):
        dashboard.enter_text("Gain above", "1.9")


def test_layout_fits_a_small_window_and_a_click_opens_a_chromosome(open_dashboard):
    dashboard = open_and_wait_for_grid(
        open_dashboard, size=(1280, 720), theme="dark", **PAPER_CRF_QUERY
    )
    bounds = "getView('chromosome').el.getBoundingClientRect()"
    assert dashboard.evaluate_script(f"{bounds}.bottom") <= 720
    assert dashboard.evaluate_script(f"{bounds}.right") <= 1280
    middle = (
        sum(dashboard.get_column("genome-chromosomes", side)[6] for side in ("left", "right")) / 2
    )
    dashboard.click_figure("genome", middle, 0)
    dashboard.wait_until("getModel('chromosome').below[0].axis_label.text.includes('chromosome 7')")
    with dashboard.expect_change("Array.from(getModel('genome-probes').data.log2)"):
        dashboard.click_button("Next sample")


@pytest.mark.slow
def test_copied_link_restores_the_view_and_invalid_parameters_are_reported(open_dashboard):
    first = open_dashboard(
        dataset="coriell-pair", methods="crf,hmm", panel="Calls", scheme="rotation"
    )
    first.select_option("Sample", "GM13330")
    first.enter_text("Region or gene", "4:150-180Mb")
    first.move_slider("Dependence length")
    first.wait_until("Math.round(getModel('chromosome').x_range.start) == 150")
    first.wait_until_idle()
    first.click_button("Copy link")
    first.wait_for_text("The link is copied")
    link = first.evaluate_script("navigator.clipboard.readText()")
    expected_tooltips = first.evaluate_script("getModel('chromosome-blocks').data.tooltip")

    second = open_dashboard(
        sample="nobody", states="9", **{"crf.weights": "1", "dataset": "/etc/passwd"}
    )
    second.wait_for_text("There is no data set")
    second.wait_for_text("invalid link parameters: sample=nobody, states=9, crf.weights=1")
    second.page.goto(link)
    second.wait_for_text("Dependence length u: 2")
    second.wait_for_text("variant")
    second.wait_until_idle()
    assert second.get_visible_range() == first.get_visible_range()
    assert second.evaluate_script("getModel('chromosome-blocks').data.tooltip") == expected_tooltips


@pytest.mark.slow
def test_coriell_opens_on_the_papers_grid(browser, benchmark_data_directory):
    with start_server("--dataset", "coriell") as server:
        dashboard = DashboardPage(browser, server).open()
        dashboard.wait_for_text("is best")
        assert {"Truth", "Paper's CRF", "CBS", "Gaussian HMM"} <= set(
            dashboard.evaluate_script(TRACK_TITLES)
        )
        with dashboard.expect_change(GRID_MAE):
            dashboard.click_button("Fold 1")
        assert dashboard.get_column("heatmap-best", "u") == [1]
        assert dashboard.get_column("heatmap-best", "x") == [9]
        assert dashboard.close() == []
