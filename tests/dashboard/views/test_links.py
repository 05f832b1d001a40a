"""Copy link, in a browser."""

import pytest

pytestmark = pytest.mark.slow


def test_link_holds_the_selection_and_the_controls_of_compare(open_dashboard):
    first = open_dashboard(dataset="coriell-pair", methods="cbs,hmm", panel="Calls")
    first.wait_for_text("variant")
    first.click_button("Next call")
    selected_row = first.page.locator("tbody tr[aria-selected]").inner_text()
    first.click_tab("Compare")
    first.click_button("All boundaries")
    first.select_option("Setting", "CBS: Gain above")
    first.wait_until_idle()

    second = open_dashboard(**first.copy_link())
    second.wait_for_text("Every segment boundary is a breakpoint")
    second.wait_until("getModel('sweep').below[0].axis_label === 'Gain above'")
    second.click_tab("Explore")
    assert second.page.locator("tbody tr[aria-selected]").inner_text() == selected_row


def test_values_that_a_control_cannot_show_are_reported_and_not_used(open_dashboard):
    invalid_items = {"crf.u": "20", "crf.sigma2": "99999", "view.compare.rule": "none"}
    dashboard = open_dashboard(dataset="coriell-pair", tab="Compare", **invalid_items)
    dashboard.wait_for_text("invalid link parameters: crf.u=20, crf.sigma2=99999")
    dashboard.wait_for_text("invalid link parameters: view.compare.rule=none")
    dashboard.wait_for_text("Dependence length u: 1")
    assert not dashboard.copy_link().keys() & invalid_items.keys()


def test_without_a_clipboard_the_page_points_to_the_address_bar(open_dashboard):
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    dashboard.evaluate_script("delete Navigator.prototype.clipboard")
    dashboard.click_button("Copy link")
    dashboard.wait_for_text("copy the address bar instead")
    assert "sample=GM05296" in dashboard.page.url
    assert dashboard.page.get_by_text("The link is copied").count() == 0
