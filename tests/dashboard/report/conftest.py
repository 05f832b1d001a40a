import numpy as np
import pytest

from benchmarks.dashboard_page import BROWSER_HELPERS
from crfcnv_core.calls import Calls
from crfcnv_core.profile import Profile


@pytest.fixture
def open_offline(browser):
    """Opens an HTML file with no network, and fails the test on any error, request or dialog."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.add_init_script(BROWSER_HELPERS)
    page = context.new_page()
    errors = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def record_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    def open_file(path):
        def record_external_request(request):
            if not request.url.startswith((path.as_uri(), "data:", "blob:")):
                errors.append(request.url)

        page.on("request", record_external_request)
        page.goto(path.as_uri())
        page.wait_for_function(
            "isAnyCanvasDrawn() && getModel('chromosome-probes')?.get_length() > 0"
        )
        return page

    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", record_console_error)
    page.on("dialog", record_dialog)
    yield open_file
    context.close()
    assert errors == []


@pytest.fixture(scope="module")
def dense_calls():
    """Two million probes with a short loss, a long gain and one extreme outlier."""
    probe_count = 2_000_000
    path = np.full(probe_count, 2)
    path[500_000:500_030] = 1
    path[1_200_000:1_500_000] = 3
    log2 = np.random.default_rng(0).normal(np.log2(path / 2), 0.25)
    log2[77_777] = 9
    profile = Profile.from_arrays(log2, "1", np.arange(probe_count) * 100)
    return Calls.from_path(profile, "crf", path)
