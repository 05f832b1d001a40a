"""Genes, bands and BED tracks on the page, and in what it exports."""

import numpy as np
import pandas as pd
import pytest
from crfcnv.cli import main

pytestmark = pytest.mark.slow

MB = 1_000_000


def test_build_and_tracks_reach_the_table_the_plot_and_the_exports(
    open_dashboard, browser, benchmark_data_directory, tmp_path
):
    start = np.tile(np.arange(100) * MB, 3)
    log2 = np.random.default_rng(0).normal(0, 0.05, 300)
    log2[120:140] -= 1
    log2[257:260] += 2
    chromosome = np.repeat(["chr7", "chr8", "chr12"], 100)
    table = pd.DataFrame(
        {"chromosome": chromosome, "start": start, "end": start + MB, "log2": log2}
    )
    table.to_csv(tmp_path / "case.tsv", sep="\t", index=False)
    (tmp_path / "<b>dose.bed").write_text(f"12\t{58 * MB}\t{59 * MB}\t<i>sensitive\n")
    (tmp_path / "common.bed").write_text(f"8\t{25 * MB}\t{45 * MB}\n")

    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.upload_files(tmp_path / "case.tsv")
    dashboard.wait_for_text("2 variants")
    dashboard.click_button("More options")
    dashboard.select_option("Genome build", "hg38")
    dashboard.wait_for_text("arr[GRCh38] 8p21.3p11.21(20,000,001_40,000,000)x1")
    dashboard.wait_until("getModel('chromosome-names').data.text.includes('Genes')")
    dashboard.enter_text("Region or gene", "cdk4")
    dashboard.wait_for_text("12:57,747,727-")

    dashboard.upload_files(tmp_path / "<b>dose.bed", label="Add a track")
    dashboard.wait_for_text("<i>sensitive")
    dashboard.select_option("Use of the next track", "Drop calls that it covers")
    dashboard.upload_files(tmp_path / "common.bed", label="Add a track")
    dashboard.wait_for_text("1 variant, 1 filtered out by tracks")
    dashboard.wait_until("getModel('chromosome-names').data.text.includes('common')")

    project_path = tmp_path / "case.crfcnv"
    project_path.write_bytes(dashboard.download_file("Save project").read_bytes())
    dashboard.click_button("Export")
    genes = pd.read_csv(dashboard.download_file("Gene table"), sep="\t", index_col="gene")
    assert genes.status["CDK4"] == "amplified"
    report_path = tmp_path / "report.html"
    report_path.write_bytes(dashboard.download_file("Report").read_bytes())
    exported_calls = dashboard.download_file(r"^\.tsv").read_text()
    assert main(["call", str(project_path), "-o", str(tmp_path / "calls.tsv")]) == 0
    assert (tmp_path / "calls.tsv").read_text() == exported_calls
    with browser.new_page() as report:
        report.goto(report_path.as_uri())
        report.get_by_text("_b_dose 33.3%").wait_for()
