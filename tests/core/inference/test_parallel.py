"""Chunking, and the ordering, prefetch and thread choice of the parallel map."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

from crfcnv_core.inference import parallel
from crfcnv_core.inference.parallel import map_parallel, split_into_chunks


@pytest.fixture(autouse=True)
def use_thread_pool(monkeypatch):
    """Take the threaded path on a single-core machine too."""
    monkeypatch.setattr(parallel, "THREAD_COUNT", 2)


def get_thread(item=None):
    return threading.current_thread()


def test_chunks_hold_whole_chains():
    chunks = split_into_chunks(np.array([0, 3, 6, 40, 42, 45]), 10)
    assert [chunk.tolist() for chunk in chunks] == [[0, 3, 6, 40], [40, 42, 45]]
    assert split_into_chunks(np.array([0]), 10) == []


@pytest.mark.parametrize("item_count", [0, 1, 2, 100])
def test_results_keep_the_order_of_the_items(item_count):
    assert list(map_parallel(str, range(item_count))) == list(map(str, range(item_count)))


def test_prefetch_is_bounded():
    items = count()
    results = map_parallel(str, items)
    assert next(results) == "0"
    results.close()
    assert next(items) == parallel.POOL_PREFETCH + 1


def test_single_and_small_items_run_on_the_calling_thread():
    assert list(map_parallel(get_thread, [0])) == [get_thread()]
    threads = map_parallel(get_thread, [0, 0, 1], should_run_inline=lambda item: item == 0)
    assert [thread is get_thread() for thread in threads] == [True, True, False]


def test_nested_map_stays_on_its_pool_thread():
    def is_nested_map_serial(item):
        return set(map_parallel(get_thread, range(3))) == {get_thread()}

    assert all(map_parallel(is_nested_map_serial, range(4)))


def test_executor_runs_every_item():
    with ThreadPoolExecutor(1, thread_name_prefix="custom") as executor:
        (thread,) = map_parallel(get_thread, [0], executor, should_run_inline=lambda item: True)
    assert thread.name.startswith("custom")
