"""Access to browser features: downloads, the clipboard and sessionStorage."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent


class BrowserBridge(JSComponent):
    """An invisible component that runs bridge.js.

    Args:
        restore_snapshot: Called after loading, with the tab's stored snapshot or "", and
            whether the page was reloaded rather than navigated to.
    """

    snapshot = param.String(doc="Stored in the browser tab whenever it changes.")

    _esm = Path(__file__).with_suffix(".js").read_text()

    def __init__(self, restore_snapshot: Callable[[str, bool], object]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._restore_snapshot = restore_snapshot
        self._on_copy_result: Callable[[bool], object] | None = None

    def download_file(self, file_name: str, content: bytes) -> None:
        """Make the browser save `content` as `file_name`."""
        self._send_msg({"fileName": file_name, "content": content})

    def copy_link(self, query: dict[str, str], on_result: Callable[[bool], object]) -> None:
        """Put the page's URL with `query` in the address bar and on the clipboard.

        `on_result` receives whether the browser allowed the write to the clipboard.
        """
        self._on_copy_result = on_result
        self._send_msg({"query": query})

    def _handle_msg(self, message: Any) -> None:
        if "isCopied" in message:
            if self._on_copy_result:
                self._on_copy_result(bool(message["isCopied"]))
            return
        snapshot, is_reload = str(message["snapshot"]), bool(message["isReload"])
        pn.state.onload(partial(self._restore_snapshot, snapshot, is_reload))
