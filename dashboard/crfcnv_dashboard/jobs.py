"""Cancellable jobs that run off the event loop and stream their results to a session."""

import asyncio
import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from time import monotonic, sleep
from typing import Any, NamedTuple

from crfcnv_core.inference.parallel import THREAD_COUNT, THREAD_NAME_PREFIX, set_thread_pool
from crfcnv_dashboard.messages import describe_error

# Threads of one session. Long jobs have their own, so that they never delay a control's response.
INTERACTIVE_THREAD_COUNT = 8
BACKGROUND_THREAD_COUNT = 2

# Times are in seconds. All of these values were set by hand.
INITIAL_UPDATE_INTERVAL = 0.15  # a job that finishes within this time shows no partial results
MAX_UPDATE_INTERVAL = 0.6  # the longest interval between two repaints of a stream
UPDATE_BACKOFF_FACTOR = 1.5  # growth of the interval after each repaint
POLL_INTERVAL = 0.03  # between checks for new results, once a repaint is due
TIME_SLICE = 0.1  # a job yields its thread to the session's other jobs after this time
RELEASE_DELAY = 3.0  # for the server to drop its references to a closed session

_EXHAUSTED = object()


class SessionThreads:
    """The threads of one session.

    Sessions share no work queue, so the operating system divides the cores between them, however
    long one session's computations take.

    Attributes:
        interactive: Runs the jobs that respond to a control.
        background: Runs long jobs.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREAD_COUNT, THREAD_NAME_PREFIX)
        create_executor = partial(
            ThreadPoolExecutor, initializer=partial(set_thread_pool, self._pool)
        )
        self.interactive = create_executor(INTERACTIVE_THREAD_COUNT, "crfcnv-interactive")
        self.background = create_executor(BACKGROUND_THREAD_COUNT, "crfcnv-background")

    def close(self) -> None:
        """End the threads after their current items, then release free memory. Does not block."""
        threading.Thread(target=self._shut_down, name="crfcnv-release", daemon=True).start()

    def _shut_down(self) -> None:
        # The pool goes last: other sessions may be waiting for a shared result that needs it.
        for executor in (self.interactive, self.background, self._pool):
            executor.shutdown()
        sleep(RELEASE_DELAY)
        gc.collect()  # a data set and its cached results refer to each other
        if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
            libc.malloc_trim(0)  # otherwise glibc keeps the freed pages


def compute_or_describe_error[Result](compute: Callable[[], Result]) -> Result | str:
    """Return `compute()` or its error message, so that one failure does not end a stream."""
    try:
        return compute()
    except Exception as error:
        return describe_error(error)


class _Request(NamedTuple):
    items: Iterable[Any]
    on_results: Callable[[list[Any], bool], None]
    on_error: Callable[[str], object]


class _Update(NamedTuple):
    generation: int
    is_partial: bool
    apply: Callable[[], None]


class Job:
    """A slot for one computation at a time. A new request cancels the previous one.

    The results of a cancelled request are never delivered.

    Args:
        schedule_refresh: Asks the session to call `deliver_update` and `start_pending_request`
            on the event loop.
        on_error: Receives a message for the user if the computation raises an exception.
        executor: Runs the computations.

    Attributes:
        is_busy: Whether the latest delivered update came from an unfinished computation.
        task: The asyncio task of the latest request that was started.
    """

    def __init__(
        self,
        schedule_refresh: Callable[[], None],
        on_error: Callable[[str], None],
        executor: Executor,
    ) -> None:
        self.is_busy = False
        self.task: asyncio.Task[None] | None = None
        self._schedule_refresh = schedule_refresh
        self._on_error = on_error
        self._executor = executor
        self._generation = 0  # incremented by each request and each cancellation
        self._pending_request: _Request | None = None
        self._pending_update: _Update | None = None

    def cancel(self) -> None:
        """Stop the current request after its current item, and discard its results."""
        self._generation += 1
        self._pending_request = None
        self._pending_update = None
        self.is_busy = False

    def run[Result](
        self,
        compute: Callable[[], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """Call `compute` on a worker thread, then `on_result` during a refresh of the session.

        `on_error` is as in `stream`.
        """

        def iter_result() -> Iterator[Result]:
            yield compute()

        def forward_result(results: list[Result], is_complete: bool) -> None:
            if is_complete:
                on_result(results[0])

        self.stream(iter_result(), forward_result, on_error)

    def stream[Result](
        self,
        items: Iterable[Result],
        on_results: Callable[[list[Result], bool], None],
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """Consume a lazy iterable on a worker thread, and report its progress.

        Args:
            items: Computes one result per iteration.
            on_results: Called with the results so far and whether they are complete. After
                INITIAL_UPDATE_INTERVAL it is called even with no results, so that a view can
                clear stale content. If `items` raises, the results are never marked complete.
            on_error: Replaces the job's `on_error`, so that a view can show the failure in place.
        """
        self._generation += 1
        self._pending_request = _Request(items, on_results, on_error or self._on_error)
        self._schedule_refresh()

    def start_pending_request(self) -> None:
        """Start the latest request. Unlike `run` and `stream`, this requires the event loop."""
        if self._pending_request:
            consumer = self._consume_results(self._generation, self._pending_request)
            self.task = asyncio.create_task(consumer)
            self._pending_request = None

    def deliver_update(self) -> None:
        """Pass the latest results to their callback, unless their request has been superseded."""
        update, self._pending_update = self._pending_update, None
        if update and update.generation == self._generation:
            self.is_busy = update.is_partial
            update.apply()

    async def _consume_results(self, generation: int, request: _Request) -> None:
        """Run time slices until the request ends, posting updates at growing intervals."""
        results: list[Any] = []
        run_slice = partial(self._run_time_slice, generation, iter(request.items), results)
        submit_slice = partial(
            asyncio.get_running_loop().run_in_executor, self._executor, run_slice
        )
        posted_count = -1  # so that the first update is posted even if it has no results
        update_interval = INITIAL_UPDATE_INTERVAL
        next_update_time = monotonic() + update_interval

        slice_future = submit_slice()
        while generation == self._generation:
            await asyncio.wait([slice_future], timeout=next_update_time - monotonic())
            if slice_future.done():
                if error := slice_future.exception():
                    report = partial(self._report_error, request, results, describe_error(error))
                    self._post_update(_Update(generation, False, report))
                    return
                if slice_future.result():
                    report = partial(request.on_results, results, True)
                    self._post_update(_Update(generation, False, report))
                    return
                slice_future = submit_slice()
            if monotonic() < next_update_time:
                continue
            next_update_time = monotonic() + POLL_INTERVAL
            snapshot = results.copy()
            if len(snapshot) > posted_count:
                report = partial(request.on_results, snapshot, False)
                self._post_update(_Update(generation, True, report))
                posted_count = len(snapshot)
                if snapshot:
                    update_interval *= UPDATE_BACKOFF_FACTOR
                    update_interval = min(update_interval, MAX_UPDATE_INTERVAL)
                    next_update_time += update_interval
        slice_future.cancel()

    def _run_time_slice(self, generation: int, iterator: Iterator[Any], results: list[Any]) -> bool:
        """Append items to `results` for TIME_SLICE; return whether `iterator` is exhausted."""
        deadline = monotonic() + TIME_SLICE
        while generation == self._generation and monotonic() < deadline:
            item = next(iterator, _EXHAUSTED)
            if item is _EXHAUSTED:
                return True
            results.append(item)
        return False

    def _report_error(self, request: _Request, results: list[Any], message: str) -> None:
        request.on_results(results, False)
        request.on_error(message)

    def _post_update(self, update: _Update) -> None:
        """Replace any undelivered update: a busy or loading session needs only the latest."""
        if update.generation == self._generation:
            self._pending_update = update
            self._schedule_refresh()
