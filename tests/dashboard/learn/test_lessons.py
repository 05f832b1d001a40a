"""Each lesson, opened by its URL and driven through its controls."""

import pytest
from crfcnv_dashboard.learn.markup import MARK_COLOUR
from crfcnv_dashboard.learn.pages import read_pages
from crfcnv_dashboard.learn.tab import LESSONS
from playwright.sync_api import expect

PROJECTOR_SIZE = (1280, 720)
# The elements that are outside the window, or that overflow their box.
FIND_MISFITS_JS = """elements => elements.filter(element => {
    const {top, right, bottom} = element.getBoundingClientRect()
    const overflows = element.matches(".prose, .lesson-figures")
        && element.scrollHeight > element.clientHeight + 1
    return overflows || top < 0 || right > innerWidth || bottom > innerHeight
}).map(element => `${element.tagName} ${element.className}`)"""


@pytest.fixture
def open_lesson(open_dashboard):
    def open_page(name, **controls):
        query = {f"view.{name}.{key}": value for key, value in controls.items()}
        dashboard = open_dashboard(size=PROJECTOR_SIZE, tab="Learn", lesson=name, **query)
        dashboard.page.get_by_role("math").locator("svg path").first.wait_for(state="attached")
        dashboard.wait_until_idle()
        return dashboard

    return open_page


def build_column_expression(source_name, column_name):
    return f"Array.from(getModel({source_name!r}).data[{column_name!r}])"


def test_next_visits_every_page_and_each_fits_a_projector_with_its_answer(open_lesson):
    dashboard = open_lesson("problem")
    browser_page = dashboard.page
    expect(browser_page.get_by_role("button", name="Previous")).to_be_disabled()
    selector = ".prose, .exercise, .lesson-figures, .metric, table, canvas, button, .MuiSlider-root"
    for index, page in enumerate(page for key in LESSONS for page in read_pages(key)):
        if index:
            dashboard.click_button("Next")
        browser_page.get_by_role("heading", name=page.title).wait_for()
        expect(browser_page.locator("details")).not_to_have_attribute("open", "")
        browser_page.get_by_text("Show the answer").click()
        dashboard.wait_until_idle()
        elements = browser_page.locator(selector).locator("visible=true")
        assert elements.evaluate_all(FIND_MISFITS_JS) == [], page.title
    expect(browser_page.get_by_role("button", name="Next")).to_be_disabled()
    dashboard.click_button("Previous")
    dashboard.wait_for_text("Same ratios, different genomes")
    dashboard.click_button("Previous")
    dashboard.wait_for_text("Neighbours, then other people")


@pytest.mark.slow
def test_the_threshold_and_the_noise_change_the_mistakes(open_lesson):
    dashboard = open_lesson("problem", page=2, threshold=0.4)
    dashboard.move_slider("Threshold")
    dashboard.wait_for_text("19 of 200 probes wrong")
    assert dashboard.get_column("problem-thresholds", "y") == [-0.45, 0.45]
    with dashboard.expect_change(build_column_expression("problem-points", "y")):
        dashboard.move_slider("Noise", "Home")


@pytest.mark.slow
def test_baum_welch_improves_on_dice_and_on_copy_number(open_lesson):
    dashboard = open_lesson("casino", page=3)
    dashboard.wait_for_text("57% of states right")
    with dashboard.expect_change(build_column_expression("casino-tracks", "top")):
        dashboard.move_slider("Baum–Welch step", "End")
    dashboard.wait_for_text("85% of states right")
    assert set(dashboard.get_column("casino-points", "y")) == {1, 2, 3, 4, 5, 6}
    with dashboard.expect_change(build_column_expression("casino-likelihoods", "y")):
        dashboard.click_button("Copy number")
    dashboard.wait_for_text("98% of states right")
    assert min(dashboard.get_column("casino-points", "y")) < 0


@pytest.mark.slow
def test_the_trellis_fills_cell_by_cell_and_matches_enumeration(open_lesson):
    dashboard = open_lesson("trellis")
    filled_count = build_column_expression("trellis-cells", "text") + ".filter(Boolean).length"
    dashboard.wait_for_text("There are 9, and the best is −2.010")
    dashboard.wait_for_text("The best is −2.010")
    expect(dashboard.page.locator("mark")).to_have_text(["−2.30", "−0.11", "−2.30", "0.69"])
    dashboard.move_slider("Cell")
    dashboard.wait_until(f"{filled_count} == 9")
    dashboard.click_figure("trellis", 7, 1)
    dashboard.wait_for_text("trace it back")
    dashboard.wait_for_text("There are 2,187")
    dashboard.click_button("Backward")
    dashboard.wait_for_text("Probe 1, neutral")
    dashboard.wait_for_text("paths that leave this cell")
    dashboard.click_button("Posterior")
    dashboard.wait_for_text("The most probable of all 6,561 paths")
    end_states = dashboard.get_column("trellis-edges", "y1")
    assert (end_states[:7], end_states[7:]) == ([0, 1, 1, 1, 1, 1, 1], [0, 1, 1, 2, 2, 1, 1])


@pytest.mark.slow
def test_the_crf_shows_its_graph_and_features_and_each_stage_changes_it(open_lesson):
    dashboard = open_lesson("hmm-to-crf")
    crf_edges = dashboard.page.get_by_role("img", name="The CRF's graph").locator("line")
    expect(dashboard.page.get_by_role("img", name="The HMM's graph")).to_be_visible()
    expect(crf_edges).to_have_count(1 + 5)
    dashboard.click_button("+ Window median")
    expect(crf_edges).to_have_count(1 + 3 + 4 + 5 + 4 + 3)
    dashboard.click_button("Features")
    dashboard.wait_for_text("median(0.06, 0.16, −2.04, 0.11, 0.00) = 0.06")
    expect(dashboard.page.locator("tr.current")).to_contain_text("neutral")
    dashboard.click_button("Copy the HMM")
    expect(dashboard.page.locator("tr.current")).to_contain_text("loss")
    dashboard.click_figure("rewriting", 130, 0)
    dashboard.wait_for_text("Scores at probe 130")
    dashboard.click_button("Training")
    for stage in ("Train", "+ Window median", "+ Step size", "+ Isolated values", "Omit κ"):
        with dashboard.expect_change(build_column_expression("rewriting-tracks", "top")):
            dashboard.click_button(stage)
        expect(dashboard.page.locator(".metric.current")).to_contain_text(stage)


@pytest.mark.slow
def test_u_widens_the_window_and_sigma2_weakens_regularisation(open_lesson):
    dashboard = open_lesson("knobs")
    dashboard.wait_for_text("Probe 30: value 1.75, median m = 0.23")
    dashboard.click_figure("hyperparameters", 20, 0)
    dashboard.wait_for_text("Probe 20")
    with dashboard.expect_change(build_column_expression("hyperparameters-medians", "y")):
        dashboard.move_slider("Dependence length u")
    window = "getModel('hyperparameters-window')"
    dashboard.wait_until(f"{window}.left == 17.5 && {window}.right == 22.5")
    dashboard.click_button("Overfitting")
    dashboard.wait_for_text("Error on the 80 training probes")
    regularised_max = max(dashboard.get_column("hyperparameters-weights", "top"))
    dashboard.click_figure("hyperparameters-validation", 30, 1)
    dashboard.wait_for_text("Error on the 80 training probes: 0.000")
    weights = build_column_expression("hyperparameters-weights", "top")
    dashboard.wait_until(f"Math.max(...{weights}) > {3 * regularised_max}")
    with dashboard.expect_change(
        build_column_expression("hyperparameters-validation-current", "x")
    ):
        dashboard.move_slider("Penalty variance", "Home")
    assert len(dashboard.get_column("hyperparameters-validation-cells", "MAE")) == 31 * 6


@pytest.mark.slow
def test_perturbations_lower_detection_and_the_papers_crf_misses_one_probe(open_lesson):
    dashboard = open_lesson("break", severity=1)
    dashboard.wait_for_text("3% outliers. First to fail, at severity 1: Gaussian HMM")
    expect(dashboard.page.locator("h3", has_text="fails")).to_have_text(["Gaussian HMM: fails"])
    dashboard.click_button("One-probe loss")
    dashboard.wait_for_text("0% outliers")
    for method, detected_count in (("Paper's CRF: fails", 0), ("Gaussian HMM", 6)):
        dashboard.wait_for_text(f"{method}{detected_count} of 6 found, 0 false")
    rates = build_column_expression("robustness-robust-hmm-cells", "value")
    hmm_rates = build_column_expression("robustness-hmm-cells", "value")
    dashboard.wait_until(f"{rates}.length == 30 && {hmm_rates}[24] == 1")
    unperturbed_sum = sum(dashboard.evaluate_script(rates))
    dashboard.click_figure("robustness-cbs", 5, 2)
    dashboard.click_button("Normal cells")
    dashboard.move_slider("Severity", "End")
    dashboard.wait_for_text("80% normal cells")
    dashboard.wait_until(
        f"{rates}.length == 30 && {rates}.reduce((a, b) => a + b) < {unperturbed_sum / 2}"
    )
    with dashboard.expect_change(build_column_expression("robustness-points", "y")):
        dashboard.click_button("Real noise")
    query = dashboard.copy_link()
    assert (query["view.break.length"], query["view.break.amplitude"]) == ("25", "0.5")


@pytest.mark.slow
def test_each_stage_of_read_depth_changes_the_map(open_lesson):
    dashboard = open_lesson("depth")
    dashboard.wait_for_text("bins differ from the truth")
    for stage in ("HMM", "Each bin alone", "HMM and site multipliers"):
        with dashboard.expect_change("Array.from(getModel('depth-image').data.image[0])"):
            dashboard.click_button(stage)


@pytest.mark.slow
def test_read_depth_on_glycophorin(open_lesson, benchmark_data_directory):
    dashboard = open_lesson("depth", data="glycophorin")
    dashboard.wait_for_text("bins differ from Leffler et al.")
    assert dashboard.get_column("depth-image", "dh") == [200]
    assert 144 < dashboard.get_column("depth-image", "x")[0] < 146


@pytest.mark.slow
def test_allele_fractions_reveal_loh_in_one_of_two_identical_profiles(open_lesson):
    dashboard = open_lesson("alleles")
    for source, column in (("points", "y"), ("tracks", "colour")):
        first, second = (dashboard.get_column(f"alleles-{n}-{source}", column) for n in (1, 2))
        assert first == second != []
    with dashboard.expect_change(build_column_expression("alleles-2-tracks", "colour")):
        dashboard.click_button("Add allele fractions")
    assert MARK_COLOUR in dashboard.get_column("alleles-2-tracks", "colour")
    assert MARK_COLOUR not in dashboard.get_column("alleles-1-tracks", "colour")


@pytest.mark.slow
def test_a_link_and_a_reload_restore_the_lesson_and_its_controls(open_dashboard):
    dashboard = open_dashboard(tab="Learn", lesson="<b>none</b>")
    dashboard.wait_for_text("Counting copies of DNA")
    for label in ("2. The casino", "Learning", "Copy number"):
        dashboard.click_button(label)
    dashboard.move_slider("Baum–Welch step", "End")
    dashboard.wait_for_text("98% of states right")
    dashboard.wait_until_idle()
    dashboard.page.reload()
    dashboard.wait_for_text("Learning with no answers")
    dashboard.wait_for_text("Baum–Welch step: 30")
    dashboard.wait_for_text("98% of states right")

    linked = open_dashboard(**dashboard.copy_link())
    linked.wait_for_text("Baum–Welch step: 30")
    linked.wait_for_text("98% of states right")


@pytest.mark.slow
def test_the_headers_data_controls_are_hidden_only_in_the_lessons(open_lesson):
    dashboard = open_lesson("problem")
    data_controls = [
        dashboard.page.get_by_role("combobox", name="Data set"),
        dashboard.page.locator("label", has_text="Upload").first,
        dashboard.page.get_by_role("button", name="Save project").first,
        dashboard.page.get_by_role("button", name="Export").first,
    ]
    for control in data_controls:
        expect(control).to_be_hidden()
    dashboard.click_tab("Explore")
    for control in data_controls:
        control.wait_for()
