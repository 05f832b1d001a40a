"""One session's long computations do not hold up another's."""

import pytest

from benchmarks.dashboard_page import DashboardPage, start_server

# The real server, on which scoring or searching the grid of "simulated" never returns.
BLOCKING_SERVER_SCRIPT = """
import sys, threading
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.project.run import Run
from crfcnv_dashboard import app

def block_on_simulated_data(method):
    def call_or_block(run, *arguments):
        if run.dataset.builtin_name == "simulated":
            list(map_parallel(threading.Event().wait, [None] * 256))
        return method(run, *arguments)
    return call_or_block

Run.iter_grid_row = block_on_simulated_data(Run.iter_grid_row)
Run.get_test_calls = block_on_simulated_data(Run.get_test_calls)
app.serve_dashboard("simulated", port=int(sys.argv[-1]))
"""


@pytest.mark.slow
def test_a_grid_finishes_while_another_session_blocks_its_threads(browser):
    with start_server(command=("-c", BLOCKING_SERVER_SCRIPT)) as server:
        blocked = DashboardPage(browser, server).open(methods="hmm")
        blocked.wait_for_text("fitted 0 of")
        other = DashboardPage(browser, server)
        other.open(dataset="coriell-pair", crf="paper-crf", methods="hmm", scheme="split")
        other.wait_for_text("is best")
        blocked.wait_for_text("fitted 0 of")
        assert other.close() + blocked.close() == []
