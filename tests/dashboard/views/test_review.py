"""The review workflow in a browser: upload, select a call, explain, label, retrain and export."""

import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from crfcnv_core.io.write import OUTPUT_FORMATS

pytestmark = pytest.mark.slow

HTML_NAME = "<img src=x onerror=window.ran=1>$$x$$"
BLOCK_TOOLTIPS = "getModel('chromosome-blocks').data.tooltip"


def write_case(path, name="case 1", gene="MYC"):
    """Write 3 chromosomes of 300 probes, 100 kb apart, with a gain on 2 and a loss on 3."""
    log2 = np.random.default_rng(0).normal(0, 0.1, 900)
    log2[400:440] += 0.58
    log2[700:780] -= 1
    genes = np.full(900, "-", object)
    genes[410:413] = gene
    table = {
        "sample": name,
        "chromosome": np.repeat([1, 2, 3], 300),
        "position": np.tile(np.arange(1, 301) * 100_000, 3),
        "log2": log2,
        "gene": genes,
    }
    pd.DataFrame(table).to_csv(path, sep="\t", index=False)
    return path


@pytest.fixture
def dashboard(open_dashboard, tmp_path):
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.upload_files(write_case(tmp_path / "my case.tsv"))
    dashboard.wait_for_text("Read my case.tsv")
    dashboard.wait_for_text("2 variants")
    return dashboard


def get_table_rows(dashboard):
    return [row.split("\t") for row in dashboard.page.locator("tbody tr:visible").all_inner_texts()]


def test_review_from_upload_to_reproducible_export(dashboard, tmp_path):
    page = dashboard.page
    assert [(row[0], row[3], row[6]) for row in get_table_rows(dashboard)] == [
        ("2:10,100,000-14,000,000", "3", "MYC"),
        ("3:10,100,000-18,000,000", "1", ""),
    ]
    dashboard.click_button("Probes")
    assert get_table_rows(dashboard)[0][2] == "80"
    page.get_by_label("Filter Genes").fill("myc")
    assert len(get_table_rows(dashboard)) == 1
    dashboard.click_button("Next call")
    dashboard.wait_for_text("copy number 3 beats")
    dashboard.wait_for_text("2:10,100,000-14,000,000 · 3.9 Mb · 40 probes")
    assert page.locator(".contributions .bar").count() > 1
    start, end = dashboard.get_visible_range()
    assert 0 < start < 10 and 14 < end < 25

    dashboard.click_button("Select")
    dashboard.wait_until_idle()
    page.mouse.move(*dashboard.get_screen_position("chromosome", 15.05, 0.3))
    page.mouse.down()
    page.mouse.move(*dashboard.get_screen_position("chromosome", 16.05, 0.3), steps=4)
    page.mouse.up()
    dashboard.wait_for_text("· 10 probes")
    dashboard.wait_for_text("copy number 2 beats")
    dashboard.click_button("1")
    has_labelled_call = (
        f"{BLOCK_TOOLTIPS}.some(text => /Adaptive CRF: copy number 1.* 10 probes/.test(text))"
    )
    dashboard.wait_until(has_labelled_call)
    dashboard.click_button("Undo")
    dashboard.wait_until(f"!{has_labelled_call}")
    dashboard.click_button("1")
    dashboard.wait_until(has_labelled_call)
    dashboard.click_button("Retrain")
    dashboard.wait_for_text("Retraining would change")
    dashboard.click_button("Apply")
    dashboard.wait_for_text("Retrained")
    dashboard.wait_until_idle()

    page.reload()
    dashboard.wait_for_text("Retrained")
    dashboard.wait_until(has_labelled_call)

    dashboard.click_button("Export")
    dashboard.wait_for_text("--model model.json --labels labels.tsv")
    for label, name in (("Model", "model.json"), ("Labels", "labels.tsv")):
        shutil.copy(dashboard.download_file(label), tmp_path / name)
    files = {name: dashboard.download_file(rf"^\.{name}").read_text() for name in OUTPUT_FORMATS}
    assert "##fileformat=VCF" in files["vcf"] and all(files.values())
    assert "case 1" in dashboard.download_file("Report").read_text()
    command = shlex.split(page.locator("code").inner_text())
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    assert (tmp_path / "calls.tsv").read_text() == files["tsv"]

    page.keyboard.press("Escape")
    dashboard.click_button("Clear")
    dashboard.wait_until(f"!{has_labelled_call}")
    dashboard.upload_files(tmp_path / "model.json", label="Load labels")
    dashboard.wait_for_text("uses your loaded model")
    dashboard.upload_files(tmp_path / "labels.tsv", label="Load labels")
    dashboard.wait_until(has_labelled_call)


def test_gene_search_calibration_disagreements_and_ground_truth(dashboard, tmp_path):
    dashboard.enter_text("Region or gene", "myc")
    dashboard.wait_for_text("2:11,100,000-11,300,000")
    dashboard.enter_text("Region or gene", "TP53")
    dashboard.wait_for_text("no chromosome, region or known gene")
    dashboard.click_button("More options")
    gene_path = tmp_path / "genes.bed"
    gene_path.write_text("chr3\t5000000\t5200000\tTP53\n")
    dashboard.upload_files(gene_path, label="Gene track")
    dashboard.select_option("Genome build", "hg38")
    dashboard.wait_until("getModel('chromosome-names').data.text.includes('Cytobands, hg38')")
    dashboard.enter_text("Region or gene", "tp53")
    dashboard.wait_for_text("3:5,000,001-5,200,000")

    dashboard.click_tab("Calibration")
    dashboard.wait_until("Math.abs(getModel('state-means').data.x[2]) < 0.05")
    dashboard.enter_text("Purity", "0.5")
    dashboard.wait_until("getModel('state-means').data.x[1] > -0.6")
    dashboard.click_figure("calibration", 0.58, 0.5)
    dashboard.wait_until("Math.abs(getModel('state-means').data.x[2] - 0.58) < 0.05")
    with dashboard.page.expect_download() as download:
        dashboard.page.locator(".bk-tool-icon-save:visible").first.click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    dashboard.click_tab("Disagreements")
    dashboard.wait_for_text("ranked by probes")
    region, _, probes, adaptive, cbs, _ = get_table_rows(dashboard)[0]
    assert probes == "300" and adaptive != cbs
    dashboard.page.locator("tbody tr:visible").first.click()
    dashboard.wait_for_text(f"{region} ·")
    dashboard.click_button("Clear the selection")  # the scores are shown without one

    dashboard.click_tab("Model grid")
    dashboard.wait_for_text("need ground truth")
    truth_path = tmp_path / "truth.bed"
    truth_path.write_text("2\t10000000\t14000000\t3\n3\t10000000\t18000000\t1\n")
    dashboard.page.get_by_label("All else has two copies").check()
    dashboard.upload_files(truth_path, label="Add ground truth")
    dashboard.wait_for_text("Scores on held-out data")


def test_invalid_upload_keeps_the_dataset_and_names_are_escaped(dashboard, tmp_path):
    page = dashboard.page
    invalid_path = tmp_path / "<b>bad.tsv"
    invalid_path.write_text("just\tsome\nwords\there\n")
    dashboard.upload_files(invalid_path, shutil.copy(invalid_path, tmp_path / "worse.tsv"))
    dashboard.wait_for_text("<b>bad.tsv: ")
    dashboard.wait_for_text("worse.tsv: ")
    assert len(get_table_rows(dashboard)) == 2

    dashboard.upload_files(
        write_case(tmp_path / f"{HTML_NAME}.tsv", HTML_NAME, HTML_NAME), invalid_path
    )
    dashboard.wait_for_text(f"Read {HTML_NAME}.tsv")
    page.get_by_role("cell", name=HTML_NAME).click()
    dashboard.wait_for_text("beats")
    page.mouse.move(*dashboard.get_screen_position("chromosome", 11.2, 0.58))
    dashboard.click_button("3")
    page.get_by_role("cell", name=HTML_NAME).wait_for()
    for tab in ("Compare", "Cohort"):
        dashboard.click_tab(tab)
        dashboard.wait_until_idle()
    dashboard.click_button("Export")
    dashboard.wait_for_text(f"crfcnv call '{HTML_NAME}.tsv'")
    assert page.locator("img[src=x]").count() == 0
    assert dashboard.evaluate_script("window.ran") is None


def test_sessions_are_isolated(dashboard, open_dashboard):
    dashboard.move_slider("Dependence length")
    dashboard.click_button("Copy link")
    dashboard.wait_for_text("Your upload is not part of it")
    other = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Labels")
    other.wait_for_text("Dependence length u: 1")
    other.page.goto(dashboard.page.url)
    other.wait_for_text("sample=case 1")
    other.page.get_by_role("combobox", name="Data set").click()
    assert "case" not in other.page.locator(".MuiMenu-list").inner_text()


def test_rereading_keeps_the_view_and_an_inactive_upload_survives_a_reload(dashboard):
    dashboard.enter_text("Region or gene", "3:5-15Mb")
    dashboard.wait_until("getModel('chromosome').x_range.end < 16")
    dashboard.click_tab("Samples")
    dashboard.page.get_by_label("Dye swap", exact=True).click()
    dashboard.wait_for_text("for a dye swap")
    dashboard.wait_until_idle()
    assert dashboard.get_visible_range() == pytest.approx([5, 15], abs=0.01)

    dashboard.select_option("Data set", "Simulated tumours")
    dashboard.wait_for_text("Scores on held-out data")
    dashboard.wait_until_idle()
    dashboard.page.reload()
    dashboard.wait_for_text("Scores on held-out data")
    dashboard.wait_until_idle()
    dashboard.select_option("Data set", "Uploaded: my case.tsv")
    dashboard.wait_for_text("for a dye swap")
