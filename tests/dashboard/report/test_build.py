import hashlib
from dataclasses import replace

import crfcnv
import numpy as np
import pytest
from playwright.sync_api import expect

from crfcnv_core.profile import Profile

MARKUP = "</script></title><img src=x onerror=alert(1)>$$a$$'\"\\{{ 7*7 }}"
X_RANGE = "getModel('chromosome').x_range"


def get_screen_position(page, figure_name, x, y):
    """Scroll a figure into view, and return the screen position of its data coordinates."""
    return page.evaluate(f"""(view => {{
        view.el.scrollIntoView({{block: "center"}})
        const {{left, top}} = view.canvas_view.el.getBoundingClientRect()
        return [left + view.frame.x_scale.compute({x}), top + view.frame.y_scale.compute({y})]
    }})(getView({figure_name!r}))""")


def test_the_coriell_report_is_small_and_works_offline(
    benchmark_data_directory, tmp_path, open_offline
):
    source, path = benchmark_data_directory / "coriell.tsv.gz", tmp_path / "report.html"
    crfcnv.report(source, path)
    assert path.stat().st_size < 5e6
    assert str(benchmark_data_directory) not in path.read_text("utf-8")
    page = open_offline(path)
    provenance = page.locator("#provenance")
    expect(provenance).to_contain_text(hashlib.sha256(source.read_bytes()).hexdigest())
    expect(provenance).to_contain_text(f"crfcnv {crfcnv.__version__}")
    expect(provenance).to_contain_text("u=1 sigma2=3.689")
    expect(page.locator("#accuracy tbody tr")).to_have_count(4)
    assert page.evaluate("getModel('heatmap-cells').get_length()") == 186
    assert page.evaluate("getModel('f-curves-points').get_length()") == 4 * 11

    selected_sample = page.locator("#sample option:checked")
    selected_chromosome = page.locator("#chromosome option:checked")
    page.select_option("#sample", label="GM05296")
    page.locator("#variants tr", has=page.get_by_role("cell", name="11", exact=True)).first.click()
    expect(selected_chromosome).to_have_text("11")
    start, end = page.evaluate(f"[{X_RANGE}.start, {X_RANGE}.end]")
    assert 15 < start < 35 and 40 < end < 60  # the known loss lies at 35 to 40 Mb
    page.mouse.move(*get_screen_position(page, "chromosome", 37, 0))
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"{X_RANGE}.start > {start}")

    page.mouse.click(*get_screen_position(page, "genome", 300, 0))
    expect(selected_chromosome).to_have_text("2")
    page.mouse.click(*get_screen_position(page, "cohort", 200, -6))
    expect(selected_sample).to_have_text("GM13330")
    expect(selected_chromosome).to_have_text("1")
    page.locator("#quality tr", has_text="GM01524").click()
    expect(selected_sample).to_have_text("GM01524")


def test_markup_in_user_text_is_displayed_literally(tmp_path, open_offline):
    log2 = np.random.default_rng(0).normal(0, 0.1, 200) + (np.arange(200) // 50 == 1)
    profile = Profile.from_arrays(log2, MARKUP, name=MARKUP, gene=[MARKUP] * 200, notes=(MARKUP,))
    path = tmp_path / "report.html"
    crfcnv.report([profile, replace(profile, name="other")], path, ["cbs"], title=MARKUP)
    page = open_offline(path)
    assert page.title() == MARKUP
    for selector in (
        "h1",
        "#summary-sample",
        "#variants td >> nth=0",
        "#quality tbody th >> nth=0",
    ):
        assert page.inner_text(selector) == MARKUP
    gene_track_y = "view.frame.y_scale.invert(view.frame.y_scales.get('tracks').compute(1.72))"
    for hover_target in (
        ("chromosome", 11e-6, log2[10]),
        ("chromosome", 1e-4, gene_track_y),
        ("cohort", 5e-6, 0),
    ):
        page.mouse.move(*get_screen_position(page, *hover_target), steps=3)
        expect(page.locator(".bk-tooltip-row-value:visible", has_text=MARKUP).first).to_be_visible()
        page.mouse.move(0, 0)
    assert page.locator("img").count() == 0


def test_unlabelled_data_has_no_accuracy_and_an_empty_sample_is_not_analysed(
    tmp_path, open_offline
):
    profiles = [Profile.from_arrays(np.zeros(20)), Profile.from_arrays([], name="empty")]
    path = tmp_path / "report.html"
    crfcnv.report(profiles, path)
    page = open_offline(path)
    expect(page.locator("#accuracy")).to_have_count(0)
    expect(page.locator("#count")).to_contain_text("No variants")
    page.select_option("#sample", label="empty")
    expect(page.locator("#count")).to_contain_text("not analysed")


def test_a_saved_model_is_used_without_training(tmp_path):
    samples = crfcnv.simulate(3, chromosomes=3)
    model_path, report_path = tmp_path / "model.json", tmp_path / "report.html"
    crfcnv.save_model(crfcnv.train(samples, "hmm"), model_path)
    crfcnv.report(samples, report_path, ["cbs"], model=model_path)
    html = report_path.read_text("utf-8")
    assert f"as it is (SHA-256 {hashlib.sha256(model_path.read_bytes()).hexdigest()})" in html
    assert str(tmp_path) not in html


def test_a_method_that_cannot_run_is_named_and_the_others_are_reported(tmp_path, open_offline):
    profile = Profile.from_arrays(np.zeros(20))
    genes_path, report_path = tmp_path / "genes.bed", tmp_path / "report.html"
    genes_path.write_text("chr1\t2\t9\tTP53\n")
    crfcnv.report(profile, report_path, ["paper-crf", "cbs"], genes=genes_path)
    page = open_offline(report_path)
    expect(page.get_by_text("Paper's CRF is left out")).to_contain_text("needs training")
    assert page.evaluate("getModel('chromosome-blocks').data.text") == ["", "TP53"]
    with pytest.raises(crfcnv.InputError, match="needs training"):
        crfcnv.report(profile, report_path, ["paper-crf"])
