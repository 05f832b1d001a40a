"""A row of the hyperparameter grid that is computed lazily and shared between threads."""

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count, islice

from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.evaluation.cross_validation import Fold, GridResult, fit_regularisation_path

# An unfinished row holds all its training features, so only this many stay open. Set by hand.
MAX_ACTIVE_SWEEPS = 12
# Large data keeps fewer: a row holds about 100 bytes for each probe of the data set, and this
# bounds the probes of all open rows. The grid and the current sample's calls need one row each.
MAX_ACTIVE_PROBES = 4_000_000
MIN_ACTIVE_SWEEPS = 2

type SweepCache = Callable[[GridRow], Iterator[GridResult]]


class GridRow:
    """The regularisation path for one fold and u. Several threads can iterate as it grows.

    Args:
        caller: The CRF to fit, with the row's u.
        fold: The training and validation samples.
        active_sweeps: From `create_sweep_cache`; gives the iterator of the remaining results.
    """

    def __init__(self, caller: LinearCRF, fold: Fold, active_sweeps: SweepCache) -> None:
        self._caller = caller
        self._fold = fold
        self._active_sweeps = active_sweeps
        self._results: list[GridResult | Exception | None] = []  # None ends a complete row
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[GridResult]:
        for index in count():
            if index == len(self._results):
                self._compute_result(index)
            result = self._results[index]
            if isinstance(result, Exception):
                raise result
            if result is None:
                return
            yield result

    def _compute_result(self, index: int) -> None:
        with self._lock:
            if index == len(self._results):
                try:
                    self._results.append(next(self._active_sweeps(self), None))
                except Exception as error:
                    self._results.append(error)

    def _resume_sweep(self) -> Iterator[GridResult]:
        path = fit_regularisation_path(self._caller, self._fold, self._caller.u)
        return islice(path, len(self._results), None)


def create_sweep_cache(probe_count: int) -> SweepCache:
    """Return a function from a row to its open iterator. An evicted iterator is restarted.

    Args:
        probe_count: The number of probes in all samples of the data set.
    """
    sweep_count = max(MAX_ACTIVE_PROBES // max(probe_count, 1), MIN_ACTIVE_SWEEPS)
    return lru_cache(min(sweep_count, MAX_ACTIVE_SWEEPS))(GridRow._resume_sweep)
