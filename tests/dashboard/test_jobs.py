import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from crfcnv_dashboard.jobs import BACKGROUND_THREAD_COUNT, Job, SessionThreads

from crfcnv_core.diagnostics import InputError
from crfcnv_core.inference.parallel import map_parallel


def run_scenario(scenario):
    """Run `scenario(job, delivered)` with a job that is refreshed as the Store does it."""
    delivered = []

    async def main():
        def refresh_job():
            job.start_pending_request()
            job.deliver_update()

        schedule_refresh = partial(asyncio.get_running_loop().call_soon, refresh_job)
        job = Job(schedule_refresh, delivered.append, SessionThreads().interactive)
        await asyncio.wait_for(scenario(job, delivered), 30)

    with ThreadPoolExecutor(1) as executor:  # Playwright may own this thread's event loop
        executor.submit(asyncio.run, main()).result()
    return delivered


async def wait_until(condition):
    while not condition():
        await asyncio.sleep(0.005)


def test_superseded_request_stops_and_is_never_delivered():
    started, released, steps = threading.Event(), threading.Event(), []

    def iter_blocking_items():
        for step in range(100):
            steps.append(step)
            started.set()
            released.wait()
            yield "stale"

    async def run_requests(job, delivered):
        job.stream(iter_blocking_items(), lambda results, is_complete: delivered.extend(results))
        await wait_until(started.is_set)
        stale_task = job.task
        job.run(lambda: "fresh", delivered.append)
        await wait_until(lambda: delivered)
        released.set()
        await stale_task

    assert run_scenario(run_requests) == ["fresh"]
    assert steps == [0]


def test_slow_stream_delivers_empty_then_partial_then_complete_results():
    semaphore = threading.Semaphore(0)

    async def run_stream(job, delivered):
        items = (item for item in (1, 2) if semaphore.acquire())
        job.stream(items, lambda results, is_complete: delivered.append(([*results], is_complete)))
        for count in (1, 2):
            await wait_until(lambda count=count: len(delivered) == count)
            assert job.is_busy
            semaphore.release()
        await wait_until(lambda: delivered[-1][1])
        assert not job.is_busy

    delivered = run_scenario(run_stream)
    assert delivered[:2] == [([], False), ([1], False)]
    assert delivered[-1] == ([1, 2], True)


@pytest.mark.parametrize(
    ("error", "expected"),
    [(InputError("a.tsv: it is empty."), "a.tsv: it is empty."), (KeyError("/secret"), "KeyError")],
)
def test_exception_is_reported_without_server_details(error, expected):
    def raise_error():
        raise error

    async def run_failing_request(job, delivered):
        job.run(raise_error, delivered.append)
        await wait_until(lambda: delivered)

    (message,) = run_scenario(run_failing_request)
    assert expected in message
    assert "/secret" not in message


def test_a_session_that_blocks_all_its_threads_does_not_delay_another():
    busy_session, other_session = SessionThreads(), SessionThreads()
    released = threading.Event()
    for _ in range(2 * BACKGROUND_THREAD_COUNT):
        busy_session.background.submit(list, map_parallel(released.wait, [60] * 256))
    future = other_session.background.submit(list, map_parallel(abs, [-1, -2, -3]))
    try:
        assert future.result(timeout=30) == [1, 2, 3]
    finally:
        released.set()
