"""The probe-level chain with alleles: each copy number is split by imbalance, as a second term."""

import numpy as np

from crfcnv_core.adaptive.decoding import Breakpoints
from crfcnv_core.calibration.allele_noise import HOMOZYGOUS_COLUMN
from crfcnv_core.calibration.allelic_calibration import AllelicCalibration
from crfcnv_core.calibration.allelic_states import POPULATIONS
from crfcnv_core.inference.chain import LogPotentials
from crfcnv_core.runs import isin_sorted
from crfcnv_core.states import NEUTRAL

# Set by hand on simulated samples.

MAX_STATE_COUNT = 16  # the time is quadratic in it, and the segment model still has every state
MIN_COLUMN_DISTANCE = 5  # between two states of one copy number; closer ones fit the same probes
PRIOR_PROBE_FRACTION = 0.02  # weight of the prior, in the ranking of the populations
# Log odds that are added to a change of imbalance alone. The chain only proposes breakpoints.
PROPOSAL_BONUS = 1.0


class AllelicChain:
    """The S states of one sample's chain: its commonest pairs of copy number and imbalance.

    Args:
        calibration: The sample's calibration.
        copy_numbers: The copy number of each state of the chain without alleles.

    Attributes:
        base_state: (S,) index into `copy_numbers`; each occurs at least once.
        columns: (S,) column of the allele signal's table.
    """

    def __init__(self, calibration: AllelicCalibration, copy_numbers: tuple[int, ...]) -> None:
        self.signal, self.neutral_state = calibration.signal, copy_numbers.index(NEUTRAL)
        probe_counts = calibration.probe_counts
        prior = calibration.broad_prior + calibration.focal_prior
        rank = np.argsort(
            -probe_counts / probe_counts.sum() - PRIOR_PROBE_FRACTION * prior, stable=True
        )
        # A mosaic event takes the log2 term of the nearest level.
        solution = calibration.fit.best
        levels = POPULATIONS.compute_levels(solution.purity, solution.compression)[rank]
        means = calibration.absolute.state_means.means[list(copy_numbers)]
        base_states = abs(levels[:, None] - means).argmin(axis=1)
        pairs = list(zip(base_states.tolist(), calibration.columns[rank].tolist(), strict=True))
        states = [
            next((pair for pair in pairs if pair[0] == base), (base, 0))
            for base in range(len(copy_numbers))
        ]
        for base, column in pairs:
            distances = (abs(column - other) for state, other in states if state == base)
            if len(states) < MAX_STATE_COUNT and min(distances) >= MIN_COLUMN_DISTANCE:
                states.append((base, column))
        self.base_state, self.columns = np.array(states).T
        self._table = np.ascontiguousarray(self.signal.table[:, self.columns])

    def add_allele_term(self, potentials: LogPotentials, probes: slice) -> LogPotentials:
        """Return the potentials of the S states, given those without alleles at `probes`."""
        base, neutral = self.base_state, self.neutral_state
        unary = potentials.unary.take(base, axis=1)
        unary += self.signal.sum_log_likelihoods(
            np.arange(probes.start, probes.stop + 1), self._table
        )
        pairwise = potentials.pairwise[:, base[:, None], base]
        # A change of imbalance alone costs as much as a change of one copy from the neutral state.
        change = potentials.pairwise[:, neutral, [neutral - 1, neutral + 1]].mean(axis=1)
        is_imbalance_change = (base[:, None] == base) & ~np.eye(len(base), dtype=bool)
        pairwise += is_imbalance_change * (change[:, None, None] + PROPOSAL_BONUS)
        return potentials._replace(unary=unary, pairwise=pairwise)

    def sum_marginals(self, marginals: np.ndarray) -> np.ndarray:
        """Sum (probes, S) `marginals` over the imbalances of each copy number."""
        return marginals @ np.eye(self.base_state.max() + 1)[self.base_state]

    def convert_breakpoints(self, breakpoints: Breakpoints, offsets: np.ndarray) -> Breakpoints:
        """Drop the short runs of homozygosity, and replace each state by its `base_state`.

        Args:
            breakpoints: The segments of a path over the S states.
            offsets: (chromosomes + 1,) the sample's chromosome bounds.
        """
        state = breakpoints.state
        is_kept = self.signal.select_breakpoints(
            np.append(breakpoints.position, offsets[-1]),
            state,
            (self.base_state[state] == self.neutral_state)
            & (self.columns[state] == HOMOZYGOUS_COLUMN),
        )
        is_kept |= isin_sorted(breakpoints.position, offsets)
        return breakpoints._replace(state=self.base_state[state]).select_segments(is_kept)
