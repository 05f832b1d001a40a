"""The union of a cohort's probes, which gives every sample the same columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from crfcnv_core.genome.bins import POSITION_BITS, encode_positions
from crfcnv_core.genome.chromosomes import get_chromosome_sort_key, normalise_chromosome_name
from crfcnv_core.profile import Profile

CHUNK_PROBES = 2048  # columns of all samples that are held as one matrix, which bounds the memory


class ProbeIndex:
    """Matches probes by chromosome and start, and by their order if several share a start.

    It stores nothing for each sample, so its size does not grow with the cohort.

    Args:
        profiles: The cohort.

    Attributes:
        keys: (columns,) increasing keys, as from `encode_positions`.
    """

    def __init__(self, profiles: Sequence[Profile]) -> None:
        spellings = {name for profile in profiles for name in profile.chromosomes}
        names = sorted(set(map(normalise_chromosome_name, spellings)), key=get_chromosome_sort_key)
        codes = {name: code for code, name in enumerate(names)}
        self._codes = {name: codes[normalise_chromosome_name(name)] for name in spellings}
        self.keys = np.zeros(0, np.int64)
        for keys in map(self._encode_probes, profiles):
            if not np.array_equal(keys, self.keys):
                merged = np.sort(np.append(self.keys, keys), stable=True)  # merges two sorted runs
                self.keys = merged[np.diff(merged, prepend=-1) > 0]

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def chromosome_index(self) -> np.ndarray:
        """(columns,) the number of each column's chromosome."""
        return self.keys >> POSITION_BITS

    def find_columns(self, profile: Profile) -> np.ndarray:
        """Return the (probes,) column of each probe of `profile`, which is in the cohort."""
        keys = self._encode_probes(profile)
        if np.array_equal(keys, self.keys):
            return np.arange(len(keys))
        return self.keys.searchsorted(keys)

    def create_row(self, profile: Profile, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Return a (columns,) float32 row with the (probes,) `values`, and `fill` elsewhere."""
        row = np.full(len(self), fill, np.float32)
        row[self.find_columns(profile)] = values
        return row

    def iter_chunks(self) -> Iterator[slice]:
        """Yield slices that tile the columns."""
        return (slice(start, start + CHUNK_PROBES) for start in range(0, len(self), CHUNK_PROBES))

    def _encode_probes(self, profile: Profile) -> np.ndarray:
        codes = profile.expand_to_probes([self._codes[name] for name in profile.chromosomes])
        keys = encode_positions(codes, profile.start)
        is_new = np.diff(keys, prepend=-1) != 0
        if is_new.all():
            return keys
        # Each repeat moves to the next free base.
        probes = np.arange(len(keys))
        for _, rows in profile.iter_chromosomes():
            keys[rows] = np.maximum.accumulate(keys[rows] - probes[rows]) + probes[rows]
        return keys


def stack_rows(rows: Sequence[np.ndarray], columns: slice | np.ndarray) -> np.ndarray:
    """Return the (rows, selected columns) float64 matrix."""
    return np.array([row[columns] for row in rows], np.float64)


def share_probe_columns(profiles: Iterable[Profile]) -> Iterator[Profile]:
    """Yield `profiles`, each with the previous one's arrays of positions and genes if equal.

    In a cohort, their copies would otherwise take most of the memory.
    """
    previous = None
    for profile in profiles:
        shared = {
            name: column
            for name in ("start", "end", "gene")
            if (column := getattr(previous, name, None)) is not None
            and np.array_equal(column, getattr(profile, name))
        }
        previous = replace(profile, **shared)
        yield previous
