import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from crfcnv_core.project.cache import ResultCache


def test_cache_computes_once_and_evicts_least_recently_used():
    computed_keys, barrier = [], threading.Barrier(4)
    cache = ResultCache(2_500_000)

    def allocate_megabyte(key):
        computed_keys.append(key)
        return np.zeros(10**6, np.int8)

    def request_concurrently(_):
        barrier.wait()
        return cache.get_or_compute(allocate_megabyte, "a")

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(request_concurrently, range(4)))
    assert len(set(map(id, results))) == 1
    for key in "bacab":
        cache.get_or_compute(allocate_megabyte, key)
    assert computed_keys == list("abcb")


def test_oversized_result_is_kept_alone():
    cache = ResultCache(100_000)
    cache.get_or_compute(np.zeros, 1)
    cache.get_or_compute(np.zeros, 10**6)
    assert cache.contains(np.zeros, 10**6)
    assert not cache.contains(np.zeros, 1)


def test_exception_is_not_cached():
    cache = ResultCache(100_000)
    for _ in range(2):
        with pytest.raises(ValueError, match="invalid literal"):
            cache.get_or_compute(int, "x")
    assert not cache.contains(int, "x")
