"""A thread-safe memoisation cache whose size is bounded in bytes."""

import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from cachetools.keys import hashkey

# Bytes charged for each entry in addition to its arrays. A generous estimate, set by hand.
ENTRY_OVERHEAD_BYTES = 20_000


class ResultCache:
    """Memoises function calls, evicting the least recently used results.

    Args:
        max_bytes: Limit on the total size of the results. A larger result is kept alone.
    """

    def __init__(self, max_bytes: int) -> None:
        self._results: LRUCache[Hashable, Any] = LRUCache(
            max_bytes, partial(_estimate_entry_bytes, max_bytes=max_bytes)
        )
        self._call_cached = cached(self._results, condition=threading.Condition())(_call_function)

    def get_or_compute[Result](
        self, function: Callable[..., Result], *arguments: Hashable
    ) -> Result:
        """Return `function(*arguments)`, computed once even if several threads ask concurrently.

        Do not call this inside `map_parallel`: it may wait for a thread that is itself waiting for
        that thread pool.
        """
        return self._call_cached(function, *arguments)

    def contains(self, function: Callable[..., Any], *arguments: Hashable) -> bool:
        """Return whether the result of `function(*arguments)` is cached."""
        return hashkey(function, *arguments) in self._results


def count_array_bytes(value: Any) -> int:
    """Return the bytes in an array, in an object's array attributes, or in a sequence of either."""
    if isinstance(value, list | tuple):
        return sum(map(count_array_bytes, value))
    # The attributes are copied to a list because another thread may add a cached property.
    attributes = list(vars(value).values()) if hasattr(value, "__dict__") else [value]
    return sum(array.nbytes for array in attributes if isinstance(array, np.ndarray))


def _call_function(function: Callable[..., Any], *arguments: Hashable) -> Any:
    return function(*arguments)


def _estimate_entry_bytes(result: Any, max_bytes: int) -> int:
    return min(ENTRY_OVERHEAD_BYTES + count_array_bytes(result), max_bytes)
