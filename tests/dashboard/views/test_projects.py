"""A case in a browser: samples, review by keyboard, saving, reload and restart."""

import re
from dataclasses import replace

import pytest
from crfcnv.cli import main
from projects import INVALID_FILE, make_project, make_upload, review_call, save_project

from benchmarks.dashboard_page import DashboardPage, start_server

GAIN, LOSS = "2:10,100,000-14,000,000", "3:10,100,000-18,000,000"
# Drops this tab's claim on its session's data, as a restart of the server does.
EXPIRE_TOKEN_SCRIPT = """() => {
  const key = `crfcnv ${location.pathname}`
  sessionStorage.setItem(key, JSON.stringify({ ...JSON.parse(sessionStorage[key]), token: "" }))
}"""


@pytest.fixture
def paths(tmp_path):
    files = (
        make_upload("first.tsv", "Tumour", seed=1),
        make_upload("second.tsv", "Tumour", seed=2),
        make_upload("normal.tsv", "Normal", seed=3, has_events=False),
        INVALID_FILE,
    )
    for file in files:
        (tmp_path / file.name).write_bytes(file.content)
    return {file.name.partition(".")[0]: tmp_path / file.name for file in files}


@pytest.fixture
def dashboard(open_dashboard, paths):
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.upload_files(paths["first"])
    wait_for_row(dashboard, GAIN)
    return dashboard


def find_row(dashboard, *texts):
    pattern = re.compile(".*".join(map(re.escape, texts)))
    return dashboard.page.locator("tbody tr:visible", has_text=pattern)


def wait_for_row(dashboard, *texts):
    find_row(dashboard, *texts).first.wait_for()


def press_keys(dashboard, keys):
    for key in keys:
        dashboard.page.keyboard.press(key)


def test_keyboard_review_reaches_the_exports_and_the_saved_project(dashboard, paths, tmp_path):
    page = dashboard.page
    dashboard.upload_files(paths["second"])
    dashboard.wait_for_text("Read second.tsv")
    wait_for_row(dashboard, GAIN)
    press_keys(dashboard, "n[[}a")
    wait_for_row(dashboard, "2:9,900,000-14,100,000", "accepted")
    press_keys(dashboard, "nr")
    wait_for_row(dashboard, LOSS, "rejected")
    page.keyboard.type("c<b>rare artefact\n")
    wait_for_row(dashboard, LOSS, "rejected", "<b>rare artefact")
    dashboard.wait_for_text("1 variant, 1 rejected")

    project_path = tmp_path / "case.crfcnv"
    project_path.write_bytes(dashboard.download_file("Save project").read_bytes())
    dashboard.click_button("Export")
    dashboard.wait_for_text("crfcnv call ./project.crfcnv")
    table = dashboard.download_file(r"^\.tsv").read_text()
    assert "Tumour-2\t2\t9900000\t14100000" in table and "rejected\t<b>rare artefact" in table
    assert main(["call", str(project_path), "-o", str(tmp_path / "calls.tsv")]) == 0
    assert (tmp_path / "calls.tsv").read_text() == table

    page.get_by_label("Toggle theme").dispatch_event("click")
    dashboard.wait_until("JSON.parse(sessionStorage['crfcnv /']).is_dark")
    visible_range = dashboard.get_visible_range()
    page.reload()
    wait_for_row(dashboard, LOSS, "rejected", "artefact")
    dashboard.wait_until("getComputedStyle(document.documentElement).colorScheme === 'dark'")
    assert dashboard.get_visible_range() == pytest.approx(visible_range, abs=0.01)
    press_keys(dashboard, ["Control+z"] * 2)
    dashboard.wait_for_text("2 variants")
    dashboard.click_tab("History")
    wait_for_row(dashboard, f"Undid: Rejected the call at {LOSS} in Tumour-2")

    dashboard.upload_files(project_path)
    wait_for_row(dashboard, LOSS, "rejected", "artefact")
    dashboard.wait_for_text("Calls as saved by crfcnv")
    dashboard.click_button("Reset 2 reviewed calls")
    wait_for_row(dashboard, GAIN)
    project_path.write_bytes(project_path.read_bytes()[:5000])
    dashboard.upload_files(project_path)
    dashboard.wait_for_text("case.crfcnv: the project file is corrupt or truncated")


@pytest.mark.slow
def test_sample_list_confines_files_and_failures_to_their_sample(dashboard, paths):
    dashboard.upload_files(paths["bad"], paths["second"])
    dashboard.wait_for_text("bad.tsv: ")
    dashboard.click_tab("Samples")
    dashboard.wait_for_text("2 samples, 1 failure")
    dashboard.upload_files(paths["normal"], label="Reference")
    wait_for_row(dashboard, "Tumour-2", "second.tsv", "Reference: normal.tsv")
    dashboard.upload_files(paths["bad"], label="GC")
    wait_for_row(dashboard, "Tumour-2", "The last change failed; Reference: normal.tsv")
    wait_for_row(dashboard, "Tumour", "first.tsv", "Read")
    dashboard.click_button("Remove Reference")
    wait_for_row(dashboard, "Tumour-2", "Read")
    dashboard.upload_files(paths["normal"], label="Matched normal")
    wait_for_row(dashboard, "Tumour-2", "Matched normal: normal.tsv")
    dashboard.upload_files(paths["normal"], label="Reference")
    dashboard.wait_for_text("Give either Samples › Matched normal or Samples › Reference")
    dashboard.click_button("Remove Matched normal")
    wait_for_row(dashboard, "Tumour-2", "Read")
    find_row(dashboard, "bad.tsv", "Failed").click()
    dashboard.click_button("Remove")
    find_row(dashboard, "bad.tsv").wait_for(state="detached")

    dashboard.click_tab("Calibration")
    dashboard.enter_text("Centre", "0.1")
    dashboard.click_tab("Samples")
    dashboard.page.get_by_label("Dye swap", exact=True).click()
    dashboard.wait_for_text("= 0.1 is dropped")
    dashboard.click_button("Reset Dye swap")
    dashboard.page.get_by_text("is dropped").wait_for(state="detached")


def test_labels_follow_their_patient_and_can_be_deleted(dashboard, open_dashboard, paths, tmp_path):
    find_row(dashboard, LOSS).click()
    dashboard.click_button("0")
    wait_for_row(dashboard, "Tumour", LOSS)
    dashboard.click_button("Export")
    labels_path = tmp_path / "labels.tsv"
    labels_path.write_bytes(dashboard.download_file("Labels").read_bytes())

    other = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    other.upload_files(paths["second"], paths["first"])
    wait_for_row(other, GAIN)
    other.click_tab("Labels")
    other.upload_files(labels_path, label="Load labels")
    find_row(other, "Tumour-2", LOSS).click()
    other.click_button("Delete")
    find_row(other, LOSS).wait_for(state="detached")


@pytest.mark.slow
def test_lost_session_shows_no_calls_until_every_input_is_back(dashboard, paths):
    page = dashboard.page
    dashboard.click_tab("Samples")
    dashboard.upload_files(paths["normal"], label="Reference")
    wait_for_row(dashboard, "Reference: normal.tsv")
    dashboard.click_tab("Calls")
    dashboard.wait_until_idle()
    press_keys(dashboard, "nr")
    wait_for_row(dashboard, "rejected")
    dashboard.wait_until_idle()
    expected_rows = find_row(dashboard).all_inner_texts()

    page.evaluate(EXPIRE_TOKEN_SCRIPT)
    page.reload()
    dashboard.wait_for_text("first.tsv (SHA-256")
    dashboard.upload_files(paths["first"], paths["second"], label="Upload the files")
    dashboard.wait_for_text("No needed file has the content of second.tsv")
    assert [item.split()[0] for item in page.locator("li:visible").all_inner_texts()] == [
        "normal.tsv"
    ]
    assert not page.locator("canvas:visible").count() and not find_row(dashboard).count()
    assert page.get_by_role("button", name="Export").is_disabled()
    dashboard.upload_files(paths["normal"])
    wait_for_row(dashboard, "rejected")
    assert find_row(dashboard).all_inner_texts() == expected_rows


@pytest.mark.slow
def test_served_project_opens_at_its_saved_view(browser, tmp_path):
    project = review_call(make_project(make_upload("a.tsv", "A", "B")), "B", 1, decision="rejected")
    path = tmp_path / "case.crfcnv"
    path.write_bytes(save_project(replace(project, view={"sample": "B"})).content)
    with start_server(str(path)) as server:
        dashboard = DashboardPage(browser, server).open()
        wait_for_row(dashboard, LOSS, "rejected")
        assert dashboard.close() == []
