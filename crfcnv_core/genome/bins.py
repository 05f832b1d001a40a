"""Probes or bins as positions: their midpoints, and keys that sort and match them."""

from collections.abc import Sequence

import numpy as np

from crfcnv_core.genome.chromosomes import normalise_chromosome_name

POSITION_BITS = 40


def encode_positions(chromosome_index: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Encode positions as keys that sort by chromosome, then by start.

    Args:
        chromosome_index: (n,) integers.
        start: (n,) positions in bases, below 2 ** POSITION_BITS.

    Returns:
        (n,) int64 keys.
    """
    return (chromosome_index.astype(np.int64) << POSITION_BITS) + start


def encode_bins(
    chromosome_names: Sequence[Sequence[str]],
    chromosome_indices: Sequence[np.ndarray],
    starts: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """Encode the bins of several samples, so that bins with the same start have the same key.

    Args:
        chromosome_names: Each sample's chromosome names, in any spelling.
        chromosome_indices: For each sample, the (bins,) index into its names.
        starts: For each sample, the (bins,) start positions.

    Returns:
        For each sample, (bins,) keys as from `encode_positions`.
    """
    normalised = [list(map(normalise_chromosome_name, names)) for names in chromosome_names]
    codes = {name: code for code, name in enumerate(sorted(set().union(*normalised)))}
    return [
        encode_positions(np.array([codes[name] for name in names], np.int64)[index], start)
        for names, index, start in zip(normalised, chromosome_indices, starts, strict=True)
    ]


def compute_midpoints(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Compute the position that decides whether a probe lies in a region.

    Only the part before the next probe starts counts, so overlapping probes stay in order.

    Args:
        start: (n > 0,) sorted starts of one chromosome's probes.
        end: (n,) their ends.

    Returns:
        (n,) sorted positions.
    """
    clipped_end = np.minimum(end, np.append(start[1:], end[-1]))
    return np.maximum((start + clipped_end - 1) // 2, start)
