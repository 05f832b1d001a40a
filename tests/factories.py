"""Small synthetic samples with events at chosen probes."""

import numpy as np

from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile

AUTOSOMES = tuple(str(number) for number in range(1, 9))
PROBE_SPACING = 10_000


def make_profile(*events, names=AUTOSOMES, probes=300, noise=0.12, seed=0, name="s", **columns):
    """An event is (chromosome, first probe, stop probe, log2); at -20 it has no reads."""
    log2 = np.random.default_rng(seed).normal(0, noise, (len(names), probes))
    for chromosome, first, stop, level in events:
        region = log2[names.index(chromosome), first:stop]
        region[:] = level if level == EMPTY_BIN_LOG2 else region + level
    start = np.tile(np.arange(probes) * PROBE_SPACING, len(names))
    return Profile.from_arrays(log2.ravel(), np.repeat(names, probes), start, name=name, **columns)


def list_variants(calls):
    """Each as (chromosome, first probe, stop probe, copy number)."""
    profile, variants = calls.profile, []
    for segment in np.flatnonzero(calls.variant_mask):
        chromosome = calls.chromosome_index[segment]
        first, stop = (calls.bounds[segment : segment + 2] - profile.offsets[chromosome]).tolist()
        copy_number = int(calls.copy_number[segment])
        variants.append((profile.chromosomes[chromosome], first, stop, copy_number))
    return variants


def match_variants(actual, expected, probes=2):
    """Whether the variants are the same, with breakpoints within so many probes."""
    return len(actual) == len(expected) and all(
        (a[0], a[3]) == (b[0], b[3]) and max(abs(a[1] - b[1]), abs(a[2] - b[2])) <= probes
        for a, b in zip(actual, expected, strict=True)
    )
