"""Every use of the internals of Panel, panel-material-ui, Bokeh and HoloViews.

The browser's side is panel_workarounds.js. Check both files when upgrading those libraries. The
documented subclass interface of JSComponent (`_esm`, `_stylesheets`, `_send_msg`, `_handle_msg`)
does not count as internal.

The panel-material-ui workarounds are mixins, so that reports need not import that library.
"""

import logging
from pathlib import Path
from traceback import walk_tb
from typing import Any

import panel as pn
import param
from bokeh.document import Document
from panel.custom import JSComponent
from panel.util import edit_readonly
from tornado.websocket import WebSocketClosedError
lazy from holoviews.plotting.bokeh import BokehRenderer

FILTERED_LOGGERS = ("asyncio", "bokeh.server.protocol_handler", "tornado.application")
# The Bokeh model types that figures/style.py styles.
PRESTYLED_MODELS = ("Axis", "ColorBar", "Grid", "Legend", "Plot", "Title")


def install_log_filters() -> None:
    """Stop logging the errors that occur when a tab closes with a message in transit."""
    for name in FILTERED_LOGGERS:
        logging.getLogger(name).addFilter(_should_log_record)


def _should_log_record(record: logging.LogRecord) -> bool:
    _, error, traceback = record.exc_info or (None, None, None)
    if isinstance(error, AssertionError):
        function_names = [frame.f_code.co_qualname for frame, _ in walk_tb(traceback)]
        return function_names[-1:] != ["ServerConnection.session"]
    return not isinstance(error, WebSocketClosedError)


def release_document_views(document: Document) -> None:
    """Remove the views of `document`, which Panel leaks if the browser never connected."""
    for reference, (_, _, view_document, _) in list(pn.state._views.items()):
        if view_document is document:
            del pn.state._views[reference]


def can_update_document(document: Document) -> bool:
    """Return whether changes to the current session's `document` will reach the browser.

    Changes made before the browser connects are part of its first paint. Panel drops those made
    between the connection and the end of loading.
    """
    return pn.state.loaded or not document.session_context.session.connection_count


def disable_debounce(widget: pn.widgets.Widget) -> None:
    """Process the browser's changes to `widget` immediately, without Panel's batching delay."""
    widget._debounce = 0


class BrowserWorkarounds(JSComponent):
    """An invisible component that applies panel_workarounds.js to the page that contains it."""

    _esm = Path(__file__).with_suffix(".js").read_text()

    def __init__(self) -> None:
        super().__init__(width=0, height=0, margin=0)


class PageWorkaroundsMixin(param.Parameterized):
    """Detaches a `pmui.Page` from Panel's global busy flag, and stops it restyling figures."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        with edit_readonly(self):
            self.busy = False  # removes any reference to the flag, which keeps closed pages alive

    def _process_param_change(self, params: dict[str, Any]) -> dict[str, Any]:
        """Ignore `busy`: all sessions share it, so each click would traverse all their models."""
        changes = {name: value for name, value in params.items() if name != "busy"}
        return super()._process_param_change(changes)

    def get_root(self, *args: Any, **kwargs: Any) -> Any:
        """Return the root model, with PRESTYLED_MODELS exempt from the page's theme.

        Otherwise the browser restyles every figure, and sends each change to the server.
        """
        root = super().get_root(*args, **kwargs)
        root.data._custom_theme = {name: [] for name in PRESTYLED_MODELS}
        return root


class UploadHooksMixin(param.Parameterized):
    """Makes a `pmui.FileInput` limit the size of a whole upload, and retain no file.

    A subclass implements `receive_files` and `reject_upload`.

    Args:
        max_upload_bytes: Limit on the total size of the files of one upload.
    """

    def __init__(self, max_upload_bytes: int, **params: Any) -> None:
        super().__init__(**params)
        self._upload_byte_limit = max_upload_bytes
        self._upload_byte_count = 0

    def receive_files(self, files: list[tuple[str, bytes]]) -> None:
        """Handle the (name, content) pairs of a finished upload. Empty files are omitted."""
        raise NotImplementedError

    def reject_upload(self, file_name: str) -> None:
        """Handle an upload that exceeded the limit while sending `file_name`."""
        raise NotImplementedError

    def _process_chunk(self, msg: dict[str, Any]) -> None:
        was_within_limit = self._upload_byte_count <= self._upload_byte_limit
        self._upload_byte_count += len(msg["data"])
        if self._upload_byte_count <= self._upload_byte_limit:
            super()._process_chunk(msg)
        elif was_within_limit:
            self._buffer.clear()
            self._file_buffer.clear()
            self.reject_upload(msg["name"])

    def _flush_buffer(self) -> None:
        files = [(file["filename"], file["value"]) for file in self._buffer]
        was_rejected = self._upload_byte_count > self._upload_byte_limit
        self._upload_byte_count = 0
        self._buffer.clear()
        if not was_rejected:
            self.receive_files(files)


class HoloViewsPlot:
    """A HoloViews heatmap, rendered to Bokeh models.

    Keep a reference to it: it owns the subscriptions to the heatmap's streams.

    Args:
        dynamic_map: A `holoviews.DynamicMap` that has a colour bar.

    Attributes:
        figure: The Bokeh figure.
        colour_bar: The figure's Bokeh ColorBar.
    """

    def __init__(self, dynamic_map: Any) -> None:
        self._plot = BokehRenderer.instance(webgl=False).get_plot(dynamic_map)
        # The default, Bokeh's global document, would keep the session alive.
        self._plot.document = pn.state.curdoc
        self.figure = self._plot.state
        self.colour_bar = self._plot.handles["colorbar"]
