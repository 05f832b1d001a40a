"""The report as its reader uses it: the summary, the search, the table, printing and Firefox."""

import asyncio
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import crfcnv
import numpy as np
import pytest
from crfcnv_dashboard.report.build import render_report
from crfcnv_dashboard.report.viewer import InitialView
from factories import PROBE_SPACING, make_profile
from playwright.sync_api import expect
from tornado.websocket import websocket_connect

from crfcnv_core.project.loading import create_report_dataset
from crfcnv_core.project.run import create_runs

X_RANGE = "[getModel('chromosome').x_range.start, getModel('chromosome').x_range.end]"
# More calls than the table shows at first, each with its own start, at a purity of 0.5.
EVENTS = [
    (str(chromosome), first + chromosome, first + chromosome + 12, (0.32, -0.42)[first % 80 > 20])
    for chromosome in range(1, 9)
    for first in range(10, 330, 40)
]
# No request leaves the machine: Firefox resolves no name and uses no proxy.
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
FIREFOX_TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    """Opens on the second sample and the second method. Each 20 probes are a gene."""
    genes = np.array([f"G{index // 20}" for index in range(8 * 400)], object)
    profiles = [
        make_profile(probes=400, name="normal", gene=genes),
        make_profile(
            *EVENTS, ("8", 360, 380, 2.5), probes=400, noise=0.05, name="case", gene=genes
        ),
    ]
    runs = create_runs(create_report_dataset(profiles), ["crf", "cbs"], {"sigma2": 2 / 3})
    path = tmp_path_factory.mktemp("report") / "report.html"
    view = InitialView("case", "3", (1_000_000, 2_000_000), "cbs")
    path.write_text(render_report(runs, initial_view=view), "utf-8")
    return path


def test_it_opens_on_the_given_view_with_a_summary(report_path, open_offline):
    page = open_offline(report_path)
    expect(page.locator("#summary h2")).to_have_text("case by CBS")
    expect(page.locator("#chromosome option:checked")).to_have_text("3")
    assert page.evaluate(X_RANGE) == [1, 2]
    assert re.search(r"Purity.*5\d%.*Ploidy.*Sex.*noise 0.05", page.inner_text("#facts"), re.S)
    page.locator("#findings").get_by_text("G158 at 8:3,600,001").click()
    expect(page.locator("#chromosome option:checked")).to_have_text("8")
    assert f"Made on {date.today().year}-" in page.inner_text("body")
    assert "sigma2=0.6667 " in page.inner_text("#provenance")
    assert "contradicted" not in page.inner_text("#provenance")


def test_calls_are_counted_sorted_and_filtered(report_path, open_offline):
    page = open_offline(report_path)
    rows = page.locator("#variants tbody tr")
    expect(page.locator("#count")).to_have_text("65 calls")
    page.get_by_role("button", name="Show all 65 calls").click()
    expect(rows).to_have_count(65)
    for _ in range(2):
        page.get_by_role("button", name="log₂ ratio").click()
    expect(rows.first).to_contain_text("G158")
    for query, count in (("g158", 1), ("chr2", 8), ("2:0-1Mb", 3), ("lost", 32), ("absent", 0)):
        page.fill("#filter", query)
        expect(rows).to_have_count(count)
        expect(page.locator("#count")).to_contain_text(f"{count} of 65 calls")


def test_the_search_finds_genes_and_regions_of_a_real_panel(
    benchmark_data_directory, tmp_path, open_offline
):
    crfcnv.report(
        benchmark_data_directory / "formats/tumour-panel.cnr.gz", tmp_path / "r.html", "crf"
    )
    page = open_offline(tmp_path / "r.html")
    for query, chromosome, position in (("cdkn2a", "chr9", 21.98), ("8:120-130Mb", "chr8", 125)):
        page.fill("#search", query)
        page.press("#search", "Enter")
        expect(page.locator("#chromosome option:checked")).to_have_text(chromosome)
        start, end = page.evaluate(X_RANGE)
        assert position - 16 < start < position < end < position + 16
    page.fill("#search", "<b>absent")
    page.press("#search", "Enter")
    expect(page.locator("#search-message")).to_contain_text("“<b>absent” is no chromosome")


def test_the_printed_report_has_every_call_at_a_readable_size(
    report_path, tmp_path, open_offline, find_program
):
    page = open_offline(report_path)
    page.locator("#variants tbody tr").last.scroll_into_view_if_needed()
    page.pdf(path=tmp_path / "report.pdf", format="A4", prefer_css_page_size=True)
    command = [find_program("pdftotext", "poppler-utils"), "-bbox", tmp_path / "report.pdf", "-"]
    boxes = subprocess.check_output(command, text=True)
    words = re.findall(r'yMin="(\S+)" xMax="\S+" yMax="(\S+)">(.*?)<', boxes)
    heights = {text: float(bottom) - float(top) for top, bottom, text in words}
    assert all(heights[f"{event[1] * PROBE_SPACING + 1:,}"] > 8 for event in EVENTS)  # points
    assert heights.keys() >= {"Sex", "G158", "Provenance"}
    assert not heights.keys() & {"Filter", "Click", "Show"}
    expect(page.locator(".print-copy")).to_have_count(0)


async def evaluate_in_firefox(address, url, expression):
    """Open `url` over WebDriver BiDi, and return the value of the promise `expression`."""
    connection = await websocket_connect(f"{address}/session")

    async def send_command(method, **parameters):
        await connection.write_message(
            json.dumps({"id": 1, "method": method, "params": parameters})
        )
        return json.loads(await connection.read_message())["result"]

    await send_command("session.new", capabilities={})
    context = (await send_command("browsingContext.create", type="tab"))["context"]
    await send_command("browsingContext.navigate", context=context, url=url, wait="complete")
    target = {"context": context}
    reply = await send_command(
        "script.evaluate", expression=expression, target=target, awaitPromise=True
    )
    connection.close()
    return reply["result"]["value"]


def test_it_works_in_firefox(report_path, tmp_path, find_program):
    preferences = (
        f'user_pref("{key}", {json.dumps(value)});' for key, value in FIREFOX_PREFERENCES.items()
    )
    (tmp_path / "user.js").write_text("\n".join(preferences))
    script = """(async () => {
        while (!getElement("count").textContent) await new Promise(done => setTimeout(done, 50))
        getElement("search").value = "G158"
        getElement("search").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}))
        await Bokeh.index.roots[0].ready
        dispatchEvent(new Event("beforeprint"))
        const isDrawn = canvas =>
            canvas.getContext("2d").getImageData(0, 0, 400, 100).data.some(Boolean)
        const plots = [...document.querySelectorAll(".print-copy")].filter(isDrawn)
        const rows = document.querySelectorAll("#variants tbody tr")
        return `${getElement("chromosome").selectedOptions[0].text} ${rows.length} ${plots.length}`
    })()"""
    command = [find_program("firefox-esr"), "--headless", "--no-remote", "--profile", tmp_path]
    with subprocess.Popen(
        [*command, "--remote-debugging-port=0"], stderr=subprocess.PIPE, text=True
    ) as firefox:
        try:
            address = next(
                match[0] for line in firefox.stderr if (match := re.search(r"ws://\S+", line))
            )
            evaluation = evaluate_in_firefox(address, report_path.as_uri(), script)
            # Playwright's event loop may be running in this thread.
            with ThreadPoolExecutor(1) as executor:
                task = asyncio.wait_for(evaluation, FIREFOX_TIMEOUT_SECONDS)
                assert executor.submit(asyncio.run, task).result() == "8 65 3"
        finally:
            firefox.terminate()
