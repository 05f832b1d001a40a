"""Every view finishes, fails in its own place, and agrees with the others."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.dashboard_page import start_server
from crfcnv_core.datasets import DATASETS
from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.methods import create_caller
from crfcnv_core.project.loading import load_builtin_dataset

pytestmark = pytest.mark.slow

GRID_MAE = "Array.from(getModel('heatmap-cells').data.MAE)"
SCORE_PATTERN = re.compile(r"\d+\.\d+")
# CRFCNV_DATA lacks the published neuroblastoma files, and no test may download them.
DATASET_NAMES = [name for name in DATASETS if name != "neuroblastoma"]
# The real server, whose grid has every fold and σ² but only u = 1, to bound its duration.
SMALL_GRID_SERVER_SCRIPT = """
import sys
from crfcnv_dashboard import app
from crfcnv_dashboard.views import grid

grid.U_GRID = (1,)
app.serve_dashboard("simulated", port=int(sys.argv[-1]))
"""


@pytest.fixture(scope="module")
def small_grid_server():
    with start_server(command=("-c", SMALL_GRID_SERVER_SCRIPT)) as server:
        yield server


def write_labelled_samples(path, carrier_count):
    """Write 3 samples of 200 probes, of which the first `carrier_count` have a gain."""
    copy_numbers = np.full((3, 200), 2)
    copy_numbers[:carrier_count, 80:120] = 3
    noise = np.random.default_rng(0).normal(0, 0.1, 600)
    table = {
        "sample": np.repeat(["a", "b", "c"], 200),
        "chromosome": 1,
        "position": np.tile(np.arange(1, 201) * 100_000, 3),
        "log2": np.log2(copy_numbers.ravel() / 2) + noise,
        "copy_number": copy_numbers.ravel(),
    }
    pd.DataFrame(table).to_csv(path, sep="\t", index=False)
    return path


def get_card_scores(dashboard):
    """Return the numbers on each method's card, as text."""
    cards = dashboard.page.locator(".metric-card:has(i)").all_inner_texts()
    return {card.partition("\n")[0]: sorted(SCORE_PATTERN.findall(card)) for card in cards}


def get_table_scores(dashboard):
    """Return the numbers of Compare's table that the cards also show, as text."""
    headings = dashboard.page.locator("thead th:visible").all_inner_texts()
    interval_heading = "F" if "F" in headings else "Label error"
    scores = {}
    for row in dashboard.page.locator("tbody tr:visible").all():
        cells = dict(zip(headings, row.locator("th, td").all_inner_texts(), strict=True))
        scores[cells["Method"].removeprefix("● ")] = sorted(
            number
            for heading in cells.keys() & {"F", "MAE", "Label error"}
            for number in SCORE_PATTERN.findall(cells[heading])[
                : None if heading == interval_heading else 1
            ]
        )
    return scores


@pytest.mark.usefixtures("benchmark_data_directory")
@pytest.mark.parametrize("name", DATASET_NAMES)
def test_every_view_finishes_under_every_scheme_with_the_same_scores(
    small_grid_server, open_dashboard, name
):
    dataset = load_builtin_dataset(name)
    dashboard = open_dashboard(small_grid_server, dataset=name, panel="Model grid")
    dashboard.click_button("More options")
    for title in SCHEMES.values():
        dashboard.select_option("Cross-validation", title)
        dashboard.click_tab("Explore")
        dashboard.wait_until_idle()
        dashboard.wait_for_text("is best")
        dashboard.page.locator(".metric-card", has_text="…").first.wait_for(state="detached")
        card_scores = get_card_scores(dashboard)
        assert len(card_scores) == len(dataset.default_methods) and all(card_scores.values())

        dashboard.click_tab("Compare")
        dashboard.wait_until_idle()
        dashboard.wait_for_text("No method is scored on labels that trained it")
        dashboard.wait_until("getModel('sweep-points').get_length() === 6")
        assert get_table_scores(dashboard) == card_scores

        dashboard.click_tab("Cohort")
        dashboard.wait_until_idle()
        dashboard.wait_for_text("Click a row")


def test_one_split_scores_only_its_test_samples(open_dashboard):
    dataset = load_builtin_dataset("simulated")
    dashboard = open_dashboard(tab="Compare", methods="hmm", scheme="split")
    dashboard.wait_for_text("Only the test third is scored")
    expected_names = [profile.name for profile in dataset.profiles[10:]]
    assert dashboard.get_column("segment-counts-categories", "name") == expected_names


def test_a_failing_method_is_reported_in_its_own_views_and_the_others_finish(
    open_dashboard, tmp_path
):
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.upload_files(write_labelled_samples(tmp_path / "one carrier.tsv", carrier_count=1))
    reason = "the training labels are all copy number 2"
    dashboard.wait_for_text(f"Paper's CRF failed: {reason}")
    dashboard.page.locator(".metric-card", has_text=reason).wait_for()
    dashboard.page.locator(".metric-card", has_text=re.compile("Gaussian HMM.*MAE")).wait_for()
    assert "Failed: see the notes" in dashboard.get_column("chromosome-blocks", "text")
    assert dashboard.page.get_by_role("checkbox", name="Paper's CRF").is_checked()

    dashboard.click_button("Paper's CRF")
    dashboard.click_tab("Calls")
    dashboard.wait_for_text(f"Failed: {reason}")
    dashboard.click_tab("Model grid")
    dashboard.wait_for_text(f"validation MAE: failed: {reason}")
    dashboard.click_tab("Compare")
    dashboard.wait_for_text("Run time is to call")
    dashboard.wait_until_idle()
    assert set(get_table_scores(dashboard)) == {"Adaptive CRF", "CBS", "Gaussian HMM"}
    failures = dashboard.page.get_by_text(f"Paper's CRF failed: {reason}").locator("visible=true")
    assert failures.count() == 2  # below the scores, and below the sweep


def test_the_grid_follows_the_cohort_setting(open_dashboard):
    dashboard = open_dashboard(methods="crf", scheme="split", panel="Calls")
    dashboard.click_tab("Model grid")
    dashboard.wait_for_text("is best")
    previous_errors = dashboard.evaluate_script(GRID_MAE)
    dashboard.click_button("Method settings")
    with dashboard.expect_change(GRID_MAE):
        dashboard.page.get_by_label("Cohort", exact=True).click()
    dashboard.wait_for_text("is best")
    assert dashboard.evaluate_script(GRID_MAE) != previous_errors


def test_cbs_fields_show_the_tuned_thresholds_until_the_user_sets_one(open_dashboard):
    dataset = load_builtin_dataset("simulated")
    # The first sample is in group 0, so fold 1 tests it, and trains on group 1.
    tuned = create_caller("cbs", states=dataset.default_state_count).fit(dataset.profiles[5:10])
    dashboard = open_dashboard(methods="cbs", panel="Calls")
    dashboard.click_button("Method settings")
    dashboard.wait_for_text("Tuned on the training labels")
    loss_field = dashboard.page.get_by_role("textbox", name="Loss below")
    assert float(loss_field.input_value()) == pytest.approx(tuned.loss, rel=1e-3)
    assert tuned.loss != create_caller("cbs").loss
    dashboard.enter_text("Loss below", "-0.9")
    dashboard.wait_until_idle()
    assert loss_field.input_value() == "-0.9"


@pytest.mark.usefixtures("benchmark_data_directory")
def test_a_data_set_opens_with_its_own_methods_and_region(open_dashboard):
    dashboard = open_dashboard(
        dataset="glycophorin", methods="depth-hmm", panel="Calls", region="4:144.6-144.8Mb"
    )
    dashboard.click_tab("Cohort")
    dashboard.select_option("Data set", "All 15 Coriell lines")
    dashboard.page.get_by_role("checkbox", name="Read-depth HMM").wait_for(state="detached")
    dashboard.wait_until_idle()
    assert dashboard.page.get_by_role("checkbox", name="Paper's CRF").is_checked()
    query = dashboard.copy_link()
    assert (query["region"], query["methods"]) == ("3", "crf,paper-crf,cbs,hmm")
