"""A dashboard server and a Playwright page object, for the browser tests and benchmarks."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

SERVE_COMMAND = ("-m", "crfcnv", "serve", "--no-browser")
TIMEOUT_MILLISECONDS = 120_000  # allows for a fresh install, which first compiles its kernels
IDLE_MILLISECONDS = 400  # without a message for this long, the server counts as idle
STATIC_FILE_PATH = "static/js/bokeh.min.js"  # served without creating a session
# Global functions for scripts. Bokeh's views are in shadow roots, so they are found by model name.
BROWSER_HELPERS = """
window.getModel = name => [...Bokeh.documents[0].all_models].find(model => model.name === name)
window.getView = name => Bokeh.index.find_one(getModel(name))
window.isCanvasDrawn = view => {
  const canvas = view.canvas_view?.primary.canvas
  if (!canvas?.width || !view.el.offsetWidth) return false
  const strip = canvas.getContext("2d").getImageData(canvas.width / 4, 0, 40, canvas.height)
  return strip.data.some(Boolean)
}
window.isAnyCanvasDrawn = () =>
  !!window.Bokeh?.index && [...Bokeh.index.all_views()].some(isCanvasDrawn)
"""


@dataclass
class Server:
    """A running server process.

    Attributes:
        url: Its root URL, with a trailing slash.
        pid: Its process ID.
        log_path: The file that receives its standard output and error.
    """

    url: str
    pid: int
    log_path: Path

    def get_errors(self, log_offset: int = 0) -> list[str]:
        """Return the log after `log_offset` characters as one item if it has an error, or []."""
        log = self.log_path.read_text()[log_offset:]
        return [log] if "Traceback" in log or "ERROR" in log else []


@contextmanager
def start_server(
    *arguments: str, command: Sequence[str] = SERVE_COMMAND, **environment: str
) -> Iterator[Server]:
    """Run a server on a free loopback port for the duration of the context.

    Args:
        *arguments: Command-line arguments, after which `--port` is added.
        command: Arguments of the Python interpreter that start the server.
        **environment: Additional environment variables.
    """
    with socket.create_server(("127.0.0.1", 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    with TemporaryDirectory() as directory:
        log_path = Path(directory, "log")
        with log_path.open("w") as log_file:
            process = subprocess.Popen(
                [sys.executable, *command, *arguments, "--port", str(port)],
                stdout=log_file,
                stderr=log_file,
                env=os.environ | environment,
            )
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    raise RuntimeError(
                        f"The server exited with {process.returncode}:\n{log_path.read_text()}"
                    )
                time.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}/", process.pid, log_path)
        finally:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class DashboardPage:
    """The dashboard in an isolated browser context.

    Args:
        browser: A Playwright browser.
        server: The server to connect to.
        size: Width and height of the viewport, in pixels.

    Attributes:
        page: The Playwright page.
        context: The Playwright browser context.
        errors: Script errors, console errors, and requests to any other server.
    """

    def __init__(self, browser: Any, server: Server, size: tuple[int, int] = (1440, 900)) -> None:
        self.server = server
        self.errors: list[str] = []
        self._log_offset = len(server.log_path.read_text())
        self._message_count = 0
        self.context = browser.new_context(
            viewport={"width": size[0], "height": size[1]},
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.context.set_default_timeout(TIMEOUT_MILLISECONDS)
        self.context.add_init_script(BROWSER_HELPERS)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._record_console_error)
        self.page.on("request", self._record_external_request)
        self.page.on(
            "websocket", lambda websocket: websocket.on("framereceived", self._count_frame)
        )

    def _count_frame(self, frame: Any) -> None:
        self._message_count += 1

    def _record_console_error(self, message: Any) -> None:
        if message.type == "error":
            self.errors.append(message.text)

    def _record_external_request(self, request: Any) -> None:
        if not request.url.startswith((self.server.url, "data:", "blob:")):
            self.errors.append(f"external request: {request.url}")

    def open(self, **query: object) -> Self:
        """Load the dashboard with this URL query, and wait until its layout is stable."""
        self.page.goto(f"{self.server.url}?{urlencode(query)}")
        # A broken page also becomes idle, so require a drawn canvas too.
        self.wait_until("isAnyCanvasDrawn() && Bokeh.documents[0].is_idle")
        return self

    def close(self) -> list[str]:
        """Close the browser context, and return the errors of the browser and the server."""
        self.context.close()
        return self.errors + self.server.get_errors(self._log_offset)

    def evaluate_script(self, expression: str) -> Any:
        """Return the value of a JavaScript `expression`, which may use BROWSER_HELPERS."""
        return self.page.evaluate(expression)

    def get_column(self, source_name: str, column_name: str) -> list[Any]:
        """Return a column of the named ColumnDataSource."""
        return self.evaluate_script(f"Array.from(getModel({source_name!r}).data[{column_name!r}])")

    def get_visible_range(self) -> list[float]:
        """Return the start and end of the chromosome figure's x axis, in Mb."""
        x_range = "getModel('chromosome').x_range"
        return self.evaluate_script(f"[{x_range}.start, {x_range}.end]")

    def get_screen_position(self, figure_name: str, x: float, y: float) -> list[float]:
        """Return the viewport pixel of a figure's data coordinates, once it has stopped moving."""
        expression = f"""(view => {{
            const {{left, top}} = view.canvas_view.el.getBoundingClientRect()
            return [left + view.frame.x_scale.compute({x}), top + view.frame.y_scale.compute({y})]
        }})(getView({figure_name!r}))"""
        previous_position = None
        while (position := self.evaluate_script(expression)) != previous_position:
            previous_position = position
            self.page.wait_for_timeout(200)
        return position

    def wait_until(self, expression: str) -> None:
        """Wait until a JavaScript `expression` is truthy. An exception counts as false."""
        predicate = f"() => {{ try {{ return {expression} }} catch {{ return false }} }}"
        self.page.wait_for_function(predicate, polling=25)

    def wait_for_text(self, text: str) -> None:
        """Wait until a visible element contains `text`."""
        self.page.get_by_text(text).locator("visible=true").first.wait_for()

    def wait_until_idle(self) -> None:
        """Wait until no job is running and the server has sent nothing for IDLE_MILLISECONDS."""
        previous_count = None
        while previous_count != self._message_count:
            previous_count = self._message_count
            self.page.wait_for_timeout(IDLE_MILLISECONDS)
            # A server whose event loop is blocked is silent too, but does not answer a request.
            self.context.request.head(f"{self.server.url}{STATIC_FILE_PATH}")
            self.page.locator(".busy-indicator").wait_for(state="detached")

    @contextmanager
    def expect_change(self, expression: str) -> Iterator[None]:
        """On leaving the context, wait until `expression` differs from its value on entering."""
        self.evaluate_script(f"window.previousValue = JSON.stringify({expression})")
        yield
        self.wait_until(f"JSON.stringify({expression}) !== previousValue")

    def click_tab(self, title: str) -> None:
        """Click the tab or panel with exactly this `title`."""
        self.page.get_by_role("tab", name=title, exact=True).click()

    def click_button(self, label: str) -> None:
        """Click the button with exactly this `label`."""
        self.page.get_by_role("button", name=label, exact=True).click()

    def click_figure(self, figure_name: str, x: float, y: float) -> None:
        """Click the named figure at data coordinates."""
        self.page.mouse.click(*self.get_screen_position(figure_name, x, y))

    def move_slider(self, label: str, key: str = "ArrowRight") -> None:
        """Press `key` on the slider whose name contains `label`."""
        self.page.get_by_role("slider", name=label).press(key)

    def select_option(self, label: str, option: str) -> None:
        """Choose `option` in the last select whose name contains `label`."""
        self.page.get_by_role("combobox", name=label).last.click()
        self.page.locator(".MuiMenuItem-root", has_text=option).last.click()

    def enter_text(self, label: str, text: str) -> None:
        """Type `text` into the input whose name contains `label`, and press Enter."""
        text_box = self.page.get_by_role("textbox", name=label)
        text_box.fill(text)
        text_box.press("Enter")

    def copy_link(self) -> dict[str, str]:
        """Click "Copy link", and return the query of the URL on the clipboard."""
        self.click_button("Copy link")
        self.wait_for_text("The link is copied")
        url = self.evaluate_script("navigator.clipboard.readText()")
        return dict(parse_qsl(urlsplit(url).query))

    def upload_files(self, *paths: Path | str, label: str = "Upload") -> None:
        """Send files through the first upload button whose text contains `label`."""
        pickers = self.page.locator("label", has=self.page.locator("input[type=file]"))
        pickers.filter(has_text=label).first.locator("input").set_input_files(paths)

    def download_file(self, label: str) -> Path:
        """Click the button whose text ends with `label`, and return the downloaded file."""
        with self.page.expect_download() as download:
            self.page.locator(".MuiButton-root", has_text=re.compile(f"{label}$")).click()
        return download.value.path()
