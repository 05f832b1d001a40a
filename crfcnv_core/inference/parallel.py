"""An ordered parallel map, on this process's thread pool or on any executor, such as Dask's."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice, pairwise

lazy import numpy as np

CORE_COUNT = os.process_cpu_count() or 1
THREAD_COUNT = int(os.environ.get("CRFCNV_THREADS") or CORE_COUNT)
THREAD_NAME_PREFIX = "crfcnv-pool"
THREAD_POOL = ThreadPoolExecutor(THREAD_COUNT, thread_name_prefix=THREAD_NAME_PREFIX)
# Tasks submitted ahead of the consumer on the thread pool: one running and one queued per thread.
POOL_PREFETCH = 2 * THREAD_COUNT
# The same for another executor. Set by hand, since `Executor` does not expose its worker count.
EXECUTOR_PREFETCH = 64

_thread_state = threading.local()


def set_thread_pool(pool: ThreadPoolExecutor) -> None:
    """Make `map_parallel` on the calling thread use `pool` in place of THREAD_POOL.

    The names of the threads of `pool` must start with THREAD_NAME_PREFIX.
    """
    _thread_state.pool = pool


def split_into_chunks(offsets: np.ndarray, chunk_size: int) -> list[np.ndarray]:
    """Group consecutive chains into chunks, without splitting a chain.

    Args:
        offsets: (chains + 1,) index of each chain's first probe, then the probe count.
        chunk_size: Target number of probes in a chunk. A long chain makes its chunk longer.

    Returns:
        For each chunk, the slice of `offsets` that delimits its chains.
    """
    chunk_index = offsets[:-1] // chunk_size
    chain_count = len(chunk_index)
    if not chain_count:
        return []
    boundaries = (chunk_index[1:] != chunk_index[:-1]).nonzero()[0] + 1
    return [offsets[start : stop + 1] for start, stop in pairwise([0, *boundaries, chain_count])]


def map_parallel[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None = None,
    should_run_inline: Callable[[Item], bool] | None = None,
) -> Iterator[Result]:
    """Apply `function` to each item in parallel, with bounded prefetch.

    Few items are in flight, so memory use is constant, and closing the iterator cancels the
    pending tasks. Without an `executor`, the map is serial inside a pool thread, where waiting for
    the pool could deadlock, and for a single item, which leaves the pool to the work inside it.

    Args:
        function: Must release the GIL to gain from the thread pool.
        items: Consumed lazily.
        executor: Runs every item, in place of the thread pool.
        should_run_inline: Whether an item is too small to gain from a thread. Such an item runs
            on the calling thread if no task is pending. Ignored with an `executor`.

    Yields:
        The results, in the order of `items`.
    """
    items, has_multiple_items = _peek_multiple(items)
    is_nested = threading.current_thread().name.startswith(THREAD_NAME_PREFIX)
    if executor is not None:
        yield from _map_with_prefetch(function, items, executor, EXECUTOR_PREFETCH, None)
    elif has_multiple_items and THREAD_COUNT > 1 and not is_nested:
        pool = getattr(_thread_state, "pool", THREAD_POOL)
        yield from _map_with_prefetch(function, items, pool, POOL_PREFETCH, should_run_inline)
    else:
        yield from map(function, items)


def _peek_multiple[Item](items: Iterable[Item]) -> tuple[Iterator[Item], bool]:
    """Return an equivalent iterator, and whether it has more than one item."""
    iterator = iter(items)
    head = list(islice(iterator, 2))
    # `chain` keeps its arguments alive, whereas an exhausted list iterator releases the items.
    return chain(iter(head), iterator), len(head) > 1


def _map_with_prefetch[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor,
    prefetch: int,
    should_run_inline: Callable[[Item], bool] | None,
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            if should_run_inline is not None and not pending and should_run_inline(item):
                yield function(item)
                continue
            pending.append(executor.submit(function, item))
            if len(pending) > prefetch:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
