"""Simulated cohorts of segments, built without the code under test."""

import numpy as np
import pandas as pd

# Megabases of the human autosomes, rounded.
HUMAN_LENGTHS = (
    *(249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135),
    *(134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51),
)
BIN_WIDTH = 100_000
BIN_OFFSETS = np.append(0, np.cumsum(HUMAN_LENGTHS)) * 10


def make_segments(*rows, columns=("sample", "chromosome", "start", "end", "copy_number")):
    return pd.DataFrame(rows, columns=list(columns))


def simulate_copy_numbers(sample_count, seed, drivers=(), focal_mean=12, arm_mean=6):
    """Return (samples, bins) copy numbers with passengers, whose burden varies severalfold.

    A driver is (bin, change, fraction of the samples): an event of random ends that covers the bin.
    """
    rng = np.random.default_rng(seed)
    copy_numbers = np.full((sample_count, BIN_OFFSETS[-1]), 2, np.int8)
    for row in copy_numbers:
        burden = rng.gamma(2, 0.5)
        for chromosome in rng.integers(22, size=rng.poisson(arm_mean * burden)):
            start, end = BIN_OFFSETS[chromosome : chromosome + 2]
            centromere = start + int(0.38 * (end - start))
            first, stop = [(start, centromere), (centromere, end), (start, end)][rng.integers(3)]
            row[first:stop] += rng.choice([-1, 1])
        for start in rng.integers(len(row), size=rng.poisson(focal_mean * burden)):
            row[start : start + int(rng.lognormal(2.7, 1)) + 1] += rng.choice([-1, 1])
        for driver_bin, change, fraction in drivers:
            if rng.random() < fraction:
                left, right = rng.integers(1, 15, 2)
                row[driver_bin - left : driver_bin + right] += change
    return copy_numbers.clip(0)


def convert_to_segments(copy_numbers):
    """Return the runs of `copy_numbers` as a 1-based table with an `expected` column."""
    tables = []
    for index, row in enumerate(copy_numbers):
        bounds = np.union1d(np.flatnonzero(np.diff(row)) + 1, BIN_OFFSETS)
        chromosome = BIN_OFFSETS.searchsorted(bounds[:-1], "right")
        start, end = np.array([bounds[:-1], bounds[1:]]) - BIN_OFFSETS[chromosome - 1]
        columns = (
            chromosome,
            start * BIN_WIDTH + 1,
            end * BIN_WIDTH,
            end - start,
            row[bounds[:-1]],
        )
        tables.append(np.column_stack([np.full(len(start), index), *columns]))
    names = ["sample", "chromosome", "start", "end", "probes", "copy_number"]
    table = pd.DataFrame(np.concatenate(tables), columns=names)
    return table.assign(sample="S" + table["sample"].astype(str), expected=2)
