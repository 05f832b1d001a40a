"""Assembles the dashboard of one session, and starts the server."""

import gc
import socket
import sys
from collections.abc import Mapping
from typing import Any

import panel as pn
from bokeh.settings import settings
lazy from IPython.display import IFrame

from crfcnv_core.diagnostics import InputError
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.loading import load_builtin_dataset
from crfcnv_core.project.project import Project
from crfcnv_dashboard import panel_workarounds
from crfcnv_dashboard.loading import DEFAULT_DATASET, Loader
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.alterations import AlterationsBar
from crfcnv_dashboard.views.components import ViewStack
from crfcnv_dashboard.views.explore import ExploreTab
from crfcnv_dashboard.views.header import Header
from crfcnv_dashboard.views.recovery import create_recovery_view
from crfcnv_dashboard.views.sidebar import Sidebar
from crfcnv_dashboard.views.template import PageTemplate
lazy from crfcnv_dashboard.learn.tab import LearnTab
lazy from crfcnv_dashboard.views.cohort import CohortTab
lazy from crfcnv_dashboard.views.compare import CompareTab

LOOPBACK_ADDRESS = "127.0.0.1"
# How long a session outlives its page. A reload must connect in this time to keep its uploads.
SESSION_LIFETIME_MILLISECONDS = 45_000
NOTEBOOK_FRAME_HEIGHT = 820  # pixels
DISCONNECT_MESSAGE = (
    "The server is disconnected. Reload when it is running again: this tab keeps your edits."
)

panel_workarounds.install_log_filters()
# Every session builds the same document, and validating it adds about 10% to the build time.
settings.perform_document_validation = False


def create(default_dataset: Project | Dataset | str = DEFAULT_DATASET) -> PageTemplate:
    """Build the dashboard for the current session.

    Args:
        default_dataset: A project, a data set or a built-in one's name, that opens unless the URL
            has a `dataset` key.
    """
    pn.extension(
        respect_explicit_sizing=True, notifications=True, disconnect_notification=DISCONNECT_MESSAGE
    )
    pn.state.notifications.position = "bottom-left"
    store = Store()
    if isinstance(default_dataset, Dataset):
        default_dataset = Project.from_dataset(default_dataset)
    loader = Loader(store, default_dataset, _read_url_query())
    tabs = ViewStack(
        {
            "Explore": lambda: ExploreTab(store, loader),
            "Compare": lambda: CompareTab(store),
            "Cohort": lambda: CohortTab(store),
            "Learn": lambda: LearnTab(store),
            "Recovery": lambda: create_recovery_view(store, loader),
        },
        margin=5,
    )
    main = pn.Column(AlterationsBar(store, loader), tabs, sizing_mode="stretch_both")
    template = PageTemplate(Header(store, loader), Sidebar(store, loader), main)
    store.is_dark = template.dark_theme
    template.param.watch(lambda event: store.param.update(is_dark=event.new), "dark_theme")
    store.subscribe(lambda: template.param.update(dark_theme=store.is_dark), "is_dark")

    def show_tab() -> None:
        tabs.show_view("Recovery" if store.recovery else store.tab)
        template.set_sidebar_relevant(store.tab != "Learn" and not store.recovery)

    def release_session(session_context: Any) -> None:
        loader.close()
        store.close()
        panel_workarounds.release_document_views(store.document)

    store.subscribe(show_tab, "tab", "recovery")
    pn.state.onload(store.schedule_refresh)
    pn.state.on_session_destroyed(release_session)
    return template


def serve_dashboard(
    default_dataset: Project | Dataset | str = DEFAULT_DATASET,
    *,
    port: int = 5006,
    address: str = LOOPBACK_ADDRESS,
    open_browser: bool = False,
    server_options: Mapping[str, Any] | None = None,
) -> None:
    """Serve the dashboard until interrupted.

    Args:
        default_dataset: A project, a data set or a built-in one's name, that sessions open with.
        port: TCP port to listen on.
        address: Network address to listen on.
        open_browser: Whether to open the dashboard in the default browser.
        server_options: Further keywords of `panel.serve`, such as `websocket_origin`.
    """
    if isinstance(default_dataset, str):
        try:
            default_dataset = load_builtin_dataset(default_dataset)
        except InputError as error:
            # Each session also reports the error, and falls back to DEFAULT_DATASET.
            print(error, file=sys.stderr)
    # Building a session triggers garbage collections, which need not traverse the libraries.
    gc.freeze()
    pn.serve(
        lambda: create(default_dataset),
        port=port,
        address=address,
        show=open_browser,
        title="crfcnv",
        **{
            "unused_session_lifetime_milliseconds": SESSION_LIFETIME_MILLISECONDS,
            **(server_options or {}),
        },
    )


def embed_dashboard(default_dataset: Project | Dataset | str = DEFAULT_DATASET) -> IFrame:
    """Start a server on a background thread, for display in a notebook.

    Args:
        default_dataset: A project, a data set or a built-in one's name, to open with.

    Returns:
        An inline frame that shows the dashboard.
    """
    with socket.create_server((LOOPBACK_ADDRESS, 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    serve_dashboard(default_dataset, port=port, server_options={"threaded": True, "verbose": False})
    url = f"http://{LOOPBACK_ADDRESS}:{port}/"
    return IFrame(url, "100%", NOTEBOOK_FRAME_HEIGHT, extras=['allow="clipboard-write"'])


def _read_url_query() -> dict[str, str]:
    """Return the last value of each key in the query string of the session's URL."""
    arguments = pn.state.session_args
    return {key: values[-1].decode(errors="replace") for key, values in arguments.items()}
