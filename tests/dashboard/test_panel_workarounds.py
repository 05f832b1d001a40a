"""Each workaround, so that a library upgrade that changes the internals fails here."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import holoviews as hv
import panel as pn
import panel_material_ui as pmui
import pytest
from bokeh.document import Document
from bokeh.models import ColorBar
from bokeh.server.connection import ServerConnection
from crfcnv_dashboard import panel_workarounds
from crfcnv_dashboard.views.template import PageTemplate
from panel.io import document as panel_document
from panel.io.state import set_curdoc


class FakeConnection:
    _socket = 0
    protocol = SimpleNamespace(create=lambda message_type, events: events)


class RecordingFileInput(panel_workarounds.UploadHooksMixin, pmui.FileInput):
    def __init__(self, max_upload_bytes, events):
        super().__init__(max_upload_bytes, multiple=True)
        self._recorded_events = events

    def receive_files(self, files):
        self._recorded_events.append(files)

    def reject_upload(self, file_name):
        self._recorded_events.append(f"rejected {file_name}")

    def simulate_upload(self, **contents):
        for name, data in contents.items():
            chunk = {"chunk": 1, "total_chunks": 1, "mime_type": "text/plain"}
            self._process_chunk(chunk | {"name": name, "data": data})
        self._flush_buffer()


def test_panel_sends_a_message_queued_while_another_completes(monkeypatch):
    sent_events, document, connections = [], Document(), [FakeConnection()]

    async def main():
        write_future = asyncio.get_running_loop().create_future()

        def write_message(connection, msg):
            sent_events.extend(msg)
            return [write_future]

        monkeypatch.setitem(panel_document.extra_socket_handlers, int, write_message)
        panel_document.schedule_write_events(document, connections, ["marker"])
        while not sent_events:
            await asyncio.sleep(0)
        write_future.set_result(None)
        panel_document.schedule_write_events(document, connections, ["calls"])
        for _ in range(20):
            await asyncio.sleep(0)

    with ThreadPoolExecutor(1) as executor:  # Playwright may own this thread's event loop
        executor.submit(asyncio.run, asyncio.wait_for(main(), 30)).result()
    assert sent_events == ["marker", "calls"]


def test_log_filter_drops_only_the_errors_of_a_closed_tab(caplog):
    panel_workarounds.install_log_filters()
    detached_connection = SimpleNamespace(_session=None)
    for message, function in (("closed", ServerConnection.session.fget), ("real", len)):
        try:
            function(detached_connection)
        except AssertionError, TypeError:
            logging.getLogger("tornado.application").exception(message)
    assert caplog.messages == ["real"]


def test_views_of_only_the_given_document_are_released():
    released, retained = Document(), Document()
    references = [pn.Row().get_root(document).ref["id"] for document in (released, retained)]
    panel_workarounds.release_document_views(released)
    assert [reference in pn.state._views for reference in references] == [False, True]


@pytest.mark.parametrize(
    ("connection_count", "is_loaded", "expected"),
    [(0, False, True), (1, False, False), (1, True, True)],
)
def test_document_is_not_updated_while_the_browser_loads(
    monkeypatch, connection_count, is_loaded, expected
):
    monkeypatch.setattr(type(pn.state), "loaded", is_loaded)
    session = SimpleNamespace(connection_count=connection_count)
    document = SimpleNamespace(session_context=SimpleNamespace(session=session))
    assert panel_workarounds.can_update_document(document) == expected


def test_debounce_is_disabled_for_one_widget():
    slider = pmui.IntSlider()
    panel_workarounds.disable_debounce(slider)
    assert slider._debounce == 0 < pmui.IntSlider()._debounce


def test_page_ignores_the_busy_flag_and_does_not_restyle_figures():
    page = PageTemplate(pn.Row(), pn.Row(), pn.Row())
    assert "busy" in pmui.Page()._process_param_change({"busy": True})
    assert "busy" not in page._process_param_change({"busy": True})
    theme = page.get_root(Document()).data._custom_theme
    assert theme == {name: [] for name in panel_workarounds.PRESTYLED_MODELS}


def test_upload_limit_covers_all_files_and_resets_for_the_next_upload():
    events = []
    file_input = RecordingFileInput(10, events)
    file_input.simulate_upload(a=b"123456", b=b"123456", c=b"1")
    file_input.simulate_upload(d=b"12345", e=b"67890")
    assert events == ["rejected b", [("d", b"12345"), ("e", b"67890")]]
    assert not file_input.value
    assert not file_input._buffer


def test_holoviews_plot_exposes_its_models_and_uses_the_session_document():
    hv.extension("bokeh")
    document = Document()
    dynamic_map = hv.DynamicMap(lambda: hv.HeatMap([(0, 0, 1), (0, 1, 2)]).opts(colorbar=True))
    with set_curdoc(document):
        plot = panel_workarounds.HoloViewsPlot(dynamic_map)
    assert plot.figure.select_one(ColorBar) is plot.colour_bar
    assert plot._plot.document is document


def test_layout_is_deferred_and_the_loading_overlay_ignores_clicks(open_dashboard):
    dashboard = open_dashboard(methods="hmm", panel="Calls")
    dashboard.wait_until_idle()
    layout_counts = dashboard.evaluate_script("""async () => {
        const root = getView('chromosome').root
        const updateLayout = root.update_layout.bind(root)
        let count = 0
        root.update_layout = () => { count += 1; updateLayout() }
        for (let index = 0; index < 5; index++) root.invalidate_layout()
        const immediateCount = count
        await new Promise(requestAnimationFrame)
        return [immediateCount, count]
    }""")
    assert layout_counts == [0, 1]
    overlay_style = "getComputedStyle(document.querySelector('#loader'))"
    assert dashboard.evaluate_script(f"{overlay_style}.pointerEvents") == "none"


def test_plots_are_laid_out_at_their_final_size_when_results_are_cached(open_dashboard):
    """On the second load, no update from the server triggers another layout."""
    for _ in range(2):
        dashboard = open_dashboard(crf="paper-crf", lead="paper-crf", methods="paper-crf,hmm")
        dashboard.wait_for_text("is best")
        dashboard.wait_until_idle()
    for name in ("heatmap", "chromosome"):
        layout_height = dashboard.evaluate_script(f"getView('{name}').layout.bbox.height")
        assert layout_height == dashboard.evaluate_script(f"getView('{name}').bbox.height")
