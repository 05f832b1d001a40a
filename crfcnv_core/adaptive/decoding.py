"""From log-potentials to segments: Viterbi, then a position and an interval per breakpoint."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.inference.chain import LogPotentials, decode_viterbi
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.runs import find_run_bounds, isin_sorted

# Tuned constants: set by hand on simulated samples.

# Target mass of a credible interval. A sharp breakpoint's single position holds more than 90%, so
# the other intervals must hold less for 90% coverage on average.
INTERVAL_MASS = 0.86
# Utility of placing a breakpoint 0, 1, 2... probes from its true position.
BREAKPOINT_UTILITY = np.array([1.0, 0.4, 0.4, 0.15, 0.15, 0.15])
# Positions whose log odds against the best exceed this are given probability 0.
PRUNING_LOG_ODDS = 15
# A breakpoint at a step of z SDs has about √(1 + POSITION_COUNT_SCALE / z²) plausible positions...
POSITION_COUNT_SCALE = 8
# ...with z² at least this.
MIN_STEP_Z_SQUARED = 0.1
# A breakpoint is searched within this many probes of its Viterbi position...
MIN_SEARCH_RADIUS = 10
# ...plus this many per unit of (noise SD / smallest step between states)²...
SEARCH_RADIUS_SCALE = 60
# ...with that step at least this.
MIN_SEARCH_STEP = 0.05


class Breakpoints(NamedTuple):
    """The start of every segment, including each chromosome's first. Each field is (segments,).

    Attributes:
        position: Index of the segment's first probe.
        low: Lowest such index in the 90% credible interval.
        high: Highest such index in that interval.
        state: State of the segment.
    """

    position: np.ndarray
    low: np.ndarray
    high: np.ndarray
    state: np.ndarray

    def select_segments(self, mask: np.ndarray) -> Breakpoints:
        """Keep the rows under (segments,) `mask`; every other segment joins its predecessor."""
        return Breakpoints._make(column[mask] for column in self)

    def shift_positions(self, offset: int) -> Breakpoints:
        """Return the breakpoints with `offset` added to every probe index."""
        return Breakpoints(
            self.position + offset, self.low + offset, self.high + offset, self.state
        )


def decode_path(
    potentials: LogPotentials, state_means: np.ndarray, state_sds: np.ndarray
) -> np.ndarray:
    """Run Viterbi with a bonus on small steps.

    Viterbi scores one position of a breakpoint, although the probability of a small step is
    divided among many. The bonus approximates the sum over them.

    Args:
        potentials: Log-potentials of whole chromosomes.
        state_means: (states,) log2 ratios.
        state_sds: (states,) scale of the white noise.

    Returns:
        (probes,) states.
    """
    z_squared = np.subtract.outer(state_means, state_means) ** 2 / np.outer(state_sds, state_sds)
    log_positions = np.log1p(POSITION_COUNT_SCALE / np.maximum(z_squared, MIN_STEP_Z_SQUARED)) / 2
    bonus = np.where(z_squared > 0, log_positions, 0)
    return decode_viterbi(potentials._replace(pairwise=potentials.pairwise + bonus))


def compute_search_radius(state_means: np.ndarray, noise_sd: float) -> int:
    """Return how many probes a breakpoint may move, given (states,) means and the noise SD."""
    smallest_step = np.diff(state_means).clip(min=MIN_SEARCH_STEP).min()
    return MIN_SEARCH_RADIUS + int(SEARCH_RADIUS_SCALE * (noise_sd / smallest_step) ** 2)


def localise_breakpoints(
    potentials: LogPotentials, path: np.ndarray, search_radius: int
) -> Breakpoints:
    """Place each breakpoint by expected utility, under its posterior given the adjacent states.

    Args:
        potentials: Log-potentials of whole chromosomes.
        path: (probes,) decoded states.
        search_radius: Largest move, in probes. A breakpoint never passes its neighbours.

    Returns:
        The segments of `path`, with moved starts and credible intervals.
    """
    bounds = find_run_bounds(path, potentials.offsets)
    state = path[bounds[:-1]]
    breakpoints = Breakpoints(bounds, bounds.copy(), bounds.copy(), state)
    _update_breakpoints(
        potentials.unary,
        potentials.pairwise,
        potentials.transition_index,
        breakpoints,
        np.flatnonzero(~isin_sorted(bounds, potentials.offsets)),
        search_radius,
    )
    return Breakpoints(bounds[:-1], breakpoints.low[:-1], breakpoints.high[:-1], state)


@jit
def _update_breakpoints(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    breakpoints: Breakpoints,
    movable_indices: np.ndarray,
    search_radius: int,
) -> None:
    """Update `breakpoints`, whose positions end with the probe count, from left to right."""
    position, low, high, state = breakpoints
    scratch = np.empty(2 * search_radius + 1)
    for j in movable_indices:
        start = max(position[j - 1] + 1, position[j] - search_radius)
        stop = min(position[j + 1], position[j] + search_radius + 1)
        probability = scratch[: stop - start]
        total_mass = _fill_position_posterior(
            unary[start:stop],
            pairwise,
            transition_index[start:stop],
            state[j - 1],
            state[j],
            probability,
        )
        best = _maximise_expected_utility(probability)
        left, right = _find_credible_interval(probability, total_mass, best)
        position[j], low[j], high[j] = start + best, start + left, start + right


@jit_inline
def _fill_position_posterior(
    unary: np.ndarray,
    pairwise: np.ndarray,
    transition_index: np.ndarray,
    left_state: int,
    right_state: int,
    probability: np.ndarray,
) -> float:
    """Fill in the unnormalised probability of a transition into each probe; return the sum."""
    unary_sum, max_score = 0.0, -np.inf
    for k in range(len(probability)):  # first in logs
        probability[k] = unary_sum + pairwise[transition_index[k], left_state, right_state]
        max_score = max(max_score, probability[k])
        unary_sum += unary[k, left_state] - unary[k, right_state]
    total_mass = 0.0
    for k in range(len(probability)):
        score = probability[k]
        probability[k] = np.exp(score - max_score) if score > max_score - PRUNING_LOG_ODDS else 0.0
        total_mass += probability[k]
    return total_mass


@jit_inline
def _maximise_expected_utility(probability: np.ndarray) -> int:
    radius = len(BREAKPOINT_UTILITY) - 1
    best, max_utility = 0, 0.0
    for k in range(len(probability)):
        if not probability[k]:
            continue
        utility = 0.0
        for true_position in range(max(k - radius, 0), min(k + radius + 1, len(probability))):
            utility += probability[true_position] * BREAKPOINT_UTILITY[abs(true_position - k)]
        if utility > max_utility:
            best, max_utility = k, utility
    return best


@jit_inline
def _find_credible_interval(
    probability: np.ndarray, total_mass: float, best: int
) -> tuple[int, int]:
    """Trim the less probable end, never `best`, while the mass gets closer to INTERVAL_MASS."""
    left, right, mass = 0, len(probability) - 1, total_mass
    while left < right:
        trims_left = right == best or (left < best and probability[left] <= probability[right])
        trimmed_mass = probability[left if trims_left else right]
        if mass - trimmed_mass / 2 < INTERVAL_MASS * total_mass:
            break
        mass -= trimmed_mass
        if trims_left:
            left += 1
        else:
            right -= 1
    return left, right
