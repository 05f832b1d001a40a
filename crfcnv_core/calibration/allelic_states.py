"""The allele-specific states, the cell populations that are called as each, and their priors.

A state is a (total, minor) copy number. A population is a mixture of cells in one state with cells
in another, and so has one level and one imbalance under a given purity.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from crfcnv_core.states import NEUTRAL, compute_expected_log2

type State = tuple[int, int]

MAX_TOTAL = 8  # the states of this total include every amplification
STATES = [(total, minor) for total in range(MAX_TOTAL + 1) for minor in range(total // 2 + 1)]
STATE_TOTALS, STATE_MINORS = np.array(STATES).T
NORMAL_STATE, DOUBLED_STATE = (2, 1), (4, 2)

# Set by hand, after the published frequencies of states in tumours.

# Relative frequency of each copy number of one allele, without and with genome doubling.
ALLELE_FREQUENCIES = np.array(
    [
        [0.25, 1, 0.28, 0.06, 0.02, 0.008, 0.004, 0.002, 0.001],
        [0.22, 0.38, 1, 0.17, 0.1, 0.03, 0.015, 0.006, 0.003],
    ]
)
DOUBLING_PLOIDY_RANGE = (2.2, 3.4)  # over which the second row replaces the first
SUBCLONAL_PROBABILITY = 0.12  # of a segment
SUBCLONE_FRACTIONS = (0.6, 0.8)  # of the tumour cells that are in the called state
MAX_SUBCLONAL_TOTAL = 6
HOMOZYGOUS_RUN_PROBABILITY = 0.01
AMPLIFIED_TOTALS = (9, 10, 12, 16, 22, 32, 45, 64, 90, 127)
# In a germline sample: the probability of each kind of segment, and the fractions of a mosaic.
CONSTITUTIONAL_PROBABILITY, MOSAIC_PROBABILITY, GERMLINE_RUN_PROBABILITY = 0.03, 0.02, 0.04
CONSTITUTIONAL_FREQUENCIES = {(0, 0): 0.06, (1, 0): 0.44, (3, 1): 0.44, (4, 1): 0.02, (4, 2): 0.04}
MOSAIC_STATES = ((1, 0), (2, 0), (3, 1))
MOSAIC_FRACTIONS = (0.1, 0.135, 0.18, 0.23, 0.3, 0.38, 0.47, 0.57, 0.68, 0.8)
MIN_SIGNAL_COPIES = 0.25  # with less DNA, the BAF is background


class Kind(IntEnum):
    """Which cells of a population are in its called state."""

    CLONAL = 0  # all tumour cells
    SUBCLONAL = 1  # most tumour cells
    AMPLIFIED = 2  # all tumour cells, above MAX_TOTAL
    HOMOZYGOUS_RUN = 3  # all tumour cells, and the normal cells are homozygous too
    CONSTITUTIONAL = 4  # all cells, whatever the purity
    MOSAIC = 5  # some cells, whatever the purity


class Populations(NamedTuple):
    """P populations. Each field is (P,).

    Attributes:
        kind: A `Kind`.
        state: Index into STATES of the call.
        total: Total copy number of the cells with the call.
        other_state: Index into STATES of the other cells.
        fraction: Fraction of the cells with the call, among the tumour cells if it is somatic.
    """

    kind: np.ndarray
    state: np.ndarray
    total: np.ndarray
    other_state: np.ndarray
    fraction: np.ndarray

    @property
    def mean_total(self) -> np.ndarray:
        """The mean copy number of the two states."""
        return self.fraction * self.total + (1 - self.fraction) * STATE_TOTALS[self.other_state]

    def select_populations(self, selection: np.ndarray) -> Populations:
        """Return the populations under a mask or an index."""
        return Populations._make(column[selection] for column in self)

    def get_purities(self, purity: np.ndarray | float) -> np.ndarray:
        """Return the fraction of all cells to which each `fraction` refers."""
        return np.where(self.kind >= Kind.CONSTITUTIONAL, 1, purity)

    def compute_levels(self, purity: float, compression: float) -> np.ndarray:
        """Return the log2 ratios, relative to two copies."""
        return compression * compute_expected_log2(self.mean_total, self.get_purities(purity))

    def compute_imbalances(self, purity: np.ndarray | float) -> np.ndarray:
        """Return the distances of heterozygous BAFs from 0.5; NaN where there is no DNA."""
        purity = self.get_purities(purity)
        minor = self.fraction * STATE_MINORS[self.state]
        minor += (1 - self.fraction) * STATE_MINORS[self.other_state]
        copies = purity * self.mean_total + NEUTRAL * (1 - purity)
        imbalance = purity * abs(self.mean_total / 2 - minor) / copies.clip(MIN_SIGNAL_COPIES)
        imbalance = np.where(self.kind == Kind.HOMOZYGOUS_RUN, 0.5, imbalance)
        return np.where(copies < MIN_SIGNAL_COPIES, np.nan, imbalance)


def _list_neighbours(total: int, minor: int) -> Iterator[State]:
    """Yield the states that one event makes from (total, minor), or from which it makes that."""
    major = total - minor
    alleles = [(minor + step, major) for step in (-1, 1)]
    alleles += [(minor, major + step) for step in (-1, 1)]
    if total == NEUTRAL:
        alleles.append((1 - minor, 1 + minor))
    for pair in sorted({(min(pair), max(pair)) for pair in alleles}):
        if pair[0] >= 0 and 0 < sum(pair) <= MAX_SUBCLONAL_TOTAL:
            yield sum(pair), pair[0]


def _list_populations() -> Iterator[tuple[Kind, State, int, State, float]]:
    for state in STATES:
        total, minor = state
        yield Kind.CLONAL, state, total, state, 1
        if 0 < total <= MAX_SUBCLONAL_TOTAL:
            for other in _list_neighbours(total, minor):
                yield from ((Kind.SUBCLONAL, state, total, other, f) for f in SUBCLONE_FRACTIONS)
        if total and not minor:
            yield Kind.HOMOZYGOUS_RUN, state, total, state, 1
        if total == MAX_TOTAL and minor <= NEUTRAL:
            yield from ((Kind.AMPLIFIED, state, copies, state, 1) for copies in AMPLIFIED_TOTALS)
        if state in CONSTITUTIONAL_FREQUENCIES:
            yield Kind.CONSTITUTIONAL, state, total, state, 1
        if state in MOSAIC_STATES:
            yield from ((Kind.MOSAIC, state, total, NORMAL_STATE, f) for f in MOSAIC_FRACTIONS)


def _tabulate_populations() -> Populations:
    rows = [
        (kind, STATES.index(state), total, STATES.index(other), float(fraction))
        for kind, state, total, other, fraction in _list_populations()
    ]
    return Populations._make(map(np.array, zip(*rows, strict=True)))


POPULATIONS = _tabulate_populations()  # ordered by state, with the clonal one first
STATE_OFFSETS = POPULATIONS.state.searchsorted(np.arange(len(STATES)))
NORMAL_POPULATION = STATE_OFFSETS[STATES.index(NORMAL_STATE)]


def distribute_probability(kind: Kind, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return a (P,) distribution over the populations of one `kind`, in proportion to `weights`."""
    mass = (POPULATIONS.kind == kind) * weights
    return mass / mass.sum()


def compute_doubling_weight(ploidy: np.ndarray | float) -> np.ndarray:
    """Return the weight of the doubled genome's prior at each `ploidy`."""
    return np.asarray(np.interp(ploidy, DOUBLING_PLOIDY_RANGE, (0, 1)))


def build_tumour_priors(baseline_excess: float) -> np.ndarray:
    """Return the (2, P) priors of a broad segment, without and with genome doubling.

    Args:
        baseline_excess: Probability that is added to the unaltered state, in a quiet genome.
            A doubled genome is seldom quiet, so it gets half.
    """
    priors = []
    baselines = (NORMAL_STATE, baseline_excess), (DOUBLED_STATE, baseline_excess / 2)
    for frequencies, (baseline, excess) in zip(ALLELE_FREQUENCIES, baselines, strict=True):
        majors = STATE_TOTALS - STATE_MINORS
        states = frequencies[STATE_MINORS] * frequencies[majors] * (1 + (majors > STATE_MINORS))
        own, other = states[POPULATIONS.state], states[POPULATIONS.other_state]
        total_frequency = np.bincount(STATE_TOTALS, states)[STATE_TOTALS[POPULATIONS.state]]
        prior = (1 - SUBCLONAL_PROBABILITY) * distribute_probability(Kind.CLONAL, own)
        prior += SUBCLONAL_PROBABILITY * distribute_probability(Kind.SUBCLONAL, own * other)
        prior *= 1 - excess
        prior[STATE_OFFSETS[STATES.index(baseline)]] += excess
        runs = distribute_probability(Kind.HOMOZYGOUS_RUN, total_frequency)
        priors.append(prior + HOMOZYGOUS_RUN_PROBABILITY * (runs - prior))
    return np.array(priors)


def build_constitutional_prior() -> np.ndarray:
    """Return the (P,) distribution of a variant that is in all cells."""
    frequencies = np.array([CONSTITUTIONAL_FREQUENCIES.get(state, 0) for state in STATES])
    return distribute_probability(Kind.CONSTITUTIONAL, frequencies[POPULATIONS.state])


def build_germline_prior() -> np.ndarray:
    """Return the (P,) prior of a broad segment in a sample with no tumour."""
    is_neutral = POPULATIONS.total == NEUTRAL
    prior = CONSTITUTIONAL_PROBABILITY * build_constitutional_prior()
    prior += MOSAIC_PROBABILITY * distribute_probability(Kind.MOSAIC)
    prior += GERMLINE_RUN_PROBABILITY * distribute_probability(Kind.HOMOZYGOUS_RUN, is_neutral)
    prior[NORMAL_POPULATION] = 1 - prior.sum()
    return prior
