"""The layout at several window sizes."""

from itertools import combinations

import pytest

pytestmark = pytest.mark.slow

WINDOW_SIZES = ((390, 844), (768, 1024), (1280, 720), (1440, 900))
PROBE_AXIS_HEIGHT = """(view => {
    const [low, high] = getModel('chromosome').left[0].bounds
    return view.frame.y_scale.compute(low) - view.frame.y_scale.compute(high)
})(getView('chromosome'))"""
TRUNCATED_TEXTS = """elements => elements
    .filter(element => getComputedStyle(element).textOverflow === 'ellipsis')
    .filter(element => element.scrollWidth > element.clientWidth + 1)
    .map(element => element.textContent)"""


def are_overlapping(first, second):
    """Return whether two bounding boxes share more than one pixel in both dimensions."""
    return all(
        min(first[start] + first[size], second[start] + second[size])
        > max(first[start], second[start]) + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def count_visible_rows(dashboard):
    container = dashboard.page.locator(".scroll-container:visible").bounding_box()
    rows = (row.bounding_box() for row in dashboard.page.locator("tbody tr:visible").all())
    return sum(row["y"] + row["height"] <= container["y"] + container["height"] for row in rows)


def test_a_small_window_has_room_for_the_probes_the_table_and_the_notes(open_dashboard):
    dashboard = open_dashboard(size=(1280, 720), dataset="coriell-pair", panel="Calls", lead="hmm")
    dashboard.wait_for_text("variants")
    dashboard.click_button("Next call")
    dashboard.wait_for_text("Why this call?")
    dashboard.wait_until_idle()
    probe_height = dashboard.evaluate_script(PROBE_AXIS_HEIGHT)
    assert probe_height >= 120
    assert count_visible_rows(dashboard) >= 5
    assert dashboard.page.get_by_text("Notes", exact=True).bounding_box()["y"] < 600

    dashboard.click_button("Expand")
    dashboard.wait_until_idle()
    assert dashboard.page.locator(".scroll-container").bounding_box()["height"] > 500
    row_count = dashboard.page.locator("tbody tr").count()
    dashboard.page.get_by_label("Filter Size").fill("900 Mb")
    dashboard.wait_for_text(f"0 of {row_count} rows")
    dashboard.click_button("Clear filters")
    assert dashboard.page.locator("tbody tr").count() == row_count
    dashboard.click_button("Collapse")
    dashboard.wait_until(f"Math.abs({PROBE_AXIS_HEIGHT} - {probe_height}) < 2")


def test_header_controls_are_reachable_and_no_text_is_truncated(open_dashboard):
    dashboard = open_dashboard(dataset="coriell-pair", theme="dark")
    page = dashboard.page
    controls = page.locator("header").locator("button, [role=button], [role=combobox]")
    for width, height in WINDOW_SIZES:
        page.set_viewport_size({"width": width, "height": height})
        for tab in ("Compare", "Explore"):
            dashboard.click_tab(tab)
            dashboard.wait_until_idle()
            assert page.locator("div, span, label").evaluate_all(TRUNCATED_TEXTS) == []
        boxes = [control.bounding_box() for control in controls.locator("visible=true").all()]
        assert len(boxes) >= 10
        assert page.locator("header").bounding_box()["height"] < 110  # at most two rows
        assert all(0 <= box["x"] <= width - box["width"] for box in boxes)
        assert not any(are_overlapping(*pair) for pair in combinations(boxes, 2))


def test_notifications_end_below_the_sidebar_or_the_main_area(open_dashboard):
    dashboard = open_dashboard(dataset="coriell-pair", methods="hmm", panel="Calls")
    for width, height in WINDOW_SIZES[::2]:
        dashboard.page.set_viewport_size({"width": width, "height": height})
        dashboard.enter_text("Region or gene", f"gene{width}")
        notification = dashboard.page.get_by_role("alert").filter(has_text=f"gene{width}")
        notification.hover()  # waits for the end of its animation, and suspends its timeout
        dashboard.wait_until_idle()
        main_area = dashboard.page.locator(".main-scroll").bounding_box()
        assert not are_overlapping(notification.bounding_box(), main_area)
