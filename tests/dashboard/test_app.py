"""The server: its limits, the release of closed sessions, and login."""

import time
from pathlib import Path
from urllib.request import urlopen

import pytest

from benchmarks.dashboard_page import DashboardPage, start_server

# The real server with a small upload limit, fast session expiry, and a route that counts the
# live objects that belong to sessions.
INSTRUMENTED_SERVER_SCRIPT = """
import gc, sys
from tornado.web import RequestHandler
from crfcnv_dashboard import app, loading, state
from crfcnv_dashboard.figures.grid_heatmap import GridHeatmap
from crfcnv_dashboard.views import controls, template

class LiveObjectHandler(RequestHandler):
    def get(self):
        gc.collect()
        session_types = (state.Store, template.PageTemplate, GridHeatmap)
        object_count = sum(type(item) in session_types for item in gc.get_objects())
        self.write(str(object_count + len(loading.WORKSPACES)))

controls.MAX_UPLOAD_BYTES = 10_000
server_options = {
    "extra_patterns": [("/live-objects", LiveObjectHandler)],
    "check_unused_sessions_milliseconds": 500,
    "unused_session_lifetime_milliseconds": 8000,
}
app.serve_dashboard("coriell", port=int(sys.argv[-1]), server_options=server_options)
"""


def write_table(path, row_count):
    rows = "".join(f"1,{index + 1},0.{index}\n" for index in range(row_count))
    path.write_text("chromosome,position,log2\n" + rows)
    return path


def count_live_objects(server):
    with urlopen(f"{server.url}live-objects") as response:
        return int(response.read())


@pytest.mark.slow
def test_dataset_fallback_upload_limit_and_session_release(browser, tmp_path):
    (tmp_path / "snijders.RData").write_text("corrupt, so that no download is attempted")
    command = ("-c", INSTRUMENTED_SERVER_SCRIPT)
    with start_server(command=command, CRFCNV_DATA=str(tmp_path)) as server:
        dashboard = DashboardPage(browser, server).open(methods="hmm")
        dashboard.wait_for_text("snijders.RData: the SHA-256 checksum is wrong")
        dashboard.wait_for_text("Simulated tumours")
        dashboard.upload_files(write_table(tmp_path / "large.csv", 2000))
        dashboard.wait_for_text("large.csv: the upload exceeds the limit of 0.01 MB")
        dashboard.upload_files(write_table(tmp_path / "small.csv", 50))
        dashboard.wait_for_text("Read small.csv")
        dashboard.click_button("Export")
        dashboard.wait_for_text("crfcnv call small.csv")

        dashboard.wait_until_idle()
        assert count_live_objects(server) == 4
        assert dashboard.close() == []
        urlopen(f"{server.url}?methods=hmm").close()  # a session whose browser never connects
        for _ in range(40):
            time.sleep(1)
            if not count_live_objects(server):
                break
        assert count_live_objects(server) == 0


def test_panel_serve_with_basic_auth(browser):
    app_directory = Path(__file__).parents[2] / "dashboard"
    options = ("--address", "127.0.0.1", "--basic-auth", "chalk", "--cookie-secret", "x" * 32)
    with start_server(*options, command=("-m", "panel", "serve", str(app_directory))) as server:
        with urlopen(f"{server.url}dashboard") as response:
            assert "/login" in response.url
        dashboard = DashboardPage(browser, server)
        # Posted directly, because Panel's login form fetches its logo from an external server.
        form = {"username": "student", "password": "chalk"}
        dashboard.context.request.post(f"{server.url}login", form=form, max_redirects=0)
        dashboard.page.goto(f"{server.url}dashboard?methods=hmm")
        dashboard.wait_until("isAnyCanvasDrawn() && getModel('genome-levels').get_length() > 0")
        assert dashboard.close() == []
