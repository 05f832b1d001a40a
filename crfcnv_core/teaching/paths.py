"""A chain short enough to check each cell of its trellis by enumerating every path."""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from crfcnv_core.hmm.model import Model, build_transition_matrix
from crfcnv_core.inference import chain

type Recurrence = Literal["viterbi", "forward", "backward"]

STATIONARY_DISTRIBUTION = np.array([0.25, 0.5, 0.25])
EXAMPLE_MODEL = Model(
    means=np.array([-0.6, 0.0, 0.5]),
    sds=np.full(3, 0.2),
    start=STATIONARY_DISTRIBUTION,
    transition=build_transition_matrix(STATIONARY_DISTRIBUTION, 0.2),
)
# Constructed by hand so that the decodings differ: the Viterbi path has no gain, but the paths
# with a gain at the fifth and sixth probes have most of the posterior probability.
EXAMPLE_LOG2 = np.array([-0.66, -0.48, 0.02, 0.24, 0.44, 0.42, 0.25, -0.02])


class RecurrenceTerms(NamedTuple):
    """The log terms from which one cell is computed, for each state of the adjacent probe."""

    adjacent_cell: np.ndarray  # (states,)
    transition: np.ndarray  # (states,)
    emission: np.ndarray  # (states,)

    @property
    def total(self) -> np.ndarray:
        """(states,) the sums, whose maximum or log-sum-exp is the cell."""
        return self.adjacent_cell + self.transition + self.emission


def build_example_potentials() -> chain.LogPotentials:
    """Return the log potentials of EXAMPLE_MODEL on EXAMPLE_LOG2."""
    return EXAMPLE_MODEL.scores(EXAMPLE_LOG2, np.array([0, len(EXAMPLE_LOG2)]))


def compute_recurrence_terms(
    potentials: chain.LogPotentials, recurrence: Recurrence, probe_index: int, state: int
) -> RecurrenceTerms:
    """Return the terms of one trellis cell.

    Args:
        potentials: One chain.
        recurrence: The trellis to which the cell belongs.
        probe_index: The cell's column; not the one in which the recurrence starts.
        state: The cell's row.
    """
    unary, pairwise, transition_index, _ = potentials
    cells = getattr(chain.compute_trellis(potentials), recurrence)
    if recurrence == "backward":
        transition = pairwise[transition_index[probe_index + 1]]
        return RecurrenceTerms(cells[probe_index + 1], transition[state], unary[probe_index + 1])
    transition = pairwise[transition_index[probe_index]]
    emission = np.full(len(transition), unary[probe_index, state])
    return RecurrenceTerms(cells[probe_index - 1], transition[:, state], emission)


def enumerate_paths(potentials: chain.LogPotentials) -> tuple[np.ndarray, np.ndarray]:
    """Return all paths of one chain, (paths, probes), and their log scores, in descending order."""
    unary, pairwise, transition_index, _ = potentials
    probe_count, state_count = unary.shape
    paths = np.array(list(product(range(state_count), repeat=probe_count)))
    log_scores = unary[np.arange(probe_count), paths].sum(1)
    log_scores += pairwise[transition_index[1:], paths[:, :-1], paths[:, 1:]].sum(1)
    order = np.argsort(-log_scores, kind="stable")
    return paths[order], log_scores[order]


def compute_cell_by_enumeration(
    potentials: chain.LogPotentials, recurrence: Recurrence, probe_index: int, state: int
) -> tuple[float, int]:
    """Compute one trellis cell by brute force.

    Args:
        potentials: One chain.
        recurrence: The trellis to which the cell belongs.
        probe_index: The cell's column.
        state: The cell's row.

    Returns:
        The cell's log value, and the number of partial paths that it covers.
    """
    is_backward = recurrence == "backward"
    probes = slice(probe_index, None) if is_backward else slice(probe_index + 1)
    unary = potentials.unary[probes].copy()
    if is_backward:
        unary[0] = 0  # the probe's own emission belongs to the forward cell
    paths, log_scores = enumerate_paths(
        potentials._replace(unary=unary, transition_index=potentials.transition_index[probes])
    )
    states_at_probe = paths[:, 0] if is_backward else paths[:, -1]
    log_scores = log_scores[states_at_probe == state]
    value = log_scores.max() if recurrence == "viterbi" else np.logaddexp.reduce(log_scores)
    return float(value), len(log_scores)
