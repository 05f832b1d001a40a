"""A server on loopback, and browser pages that fail the test on any error or external request."""

import pytest

from benchmarks.dashboard_page import DashboardPage, start_server


@pytest.fixture(scope="session")
def server():
    with start_server() as running_server:
        yield running_server


@pytest.fixture
def open_dashboard(browser, request):
    """`open_dashboard(tab="Learn")` opens that URL query, and returns the DashboardPage."""
    dashboards = []

    def open_page(server=None, size=(1440, 900), **query):
        dashboard = DashboardPage(browser, server or request.getfixturevalue("server"), size)
        dashboards.append(dashboard)
        return dashboard.open(**query)

    yield open_page
    if errors := [error for dashboard in dashboards for error in dashboard.close()]:
        pytest.fail("\n".join(errors))
