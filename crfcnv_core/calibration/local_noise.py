"""Noise whose variance changes along the genome: a hidden Markov model over its SD.

The observations are the differences of adjacent probes, which a change of copy number affects only
once. The state is constant within a block of probes.
"""

import numpy as np

from crfcnv_core.calibration.noise_model import MIN_NOISE_SD
from crfcnv_core.inference.jit import jit
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile

# Tuned constants: set by hand on simulated samples.

BLOCK_PROBES = 8
# The states: SDs relative to that of the quiet regions.
RELATIVE_SDS = np.array([1, 1.7, 2.4, 3.4, 4.8, 6.8, 10, 15], np.float32)
STATE_COUNT = len(RELATIVE_SDS)
# Their probabilities are fitted on at most this many blocks, with these pseudo-observations.
MAX_FIT_BLOCKS, PRIOR_ITERATION_COUNT = 4000, 3
PSEUDO_BLOCK_COUNTS = np.array([10] + [0.1] * (STATE_COUNT - 1), np.float32)
# A block takes this quantile of its state's posterior: too low a variance makes false calls.
STATE_QUANTILE = 0.8
SWITCH_PROBABILITY = 0.02  # that the state is redrawn at a block
# Differences that are breakpoints or outliers: their fraction, and their SD in log2.
OUTLIER_FRACTION, OUTLIER_SD = 0.03, 0.7
# Adjacent differences share a probe, so each counts as this much of an observation.
INFORMATION_FRACTION = 2 / 3
# The likelihood is tabulated at this many sizes of a difference, up to MAX_Z quiet SDs.
TABLE_SIZE, MAX_Z = 192, 48
# The quiet SD is a quantile over windows of this many probes, of which this many are sampled.
WINDOW_PROBES, MAX_WINDOW_COUNT = 24, 500
QUIET_QUANTILE = 0.25
QUIET_QUANTILE_SCALE = 0.70  # that quantile of the windows' mean |difference|, for white noise


def downweight_noisy_regions(
    profile: Profile, weight: np.ndarray, calibration_probes: slice | np.ndarray
) -> None:
    """Divide `weight`, in place, by the local variance relative to that of the quiet regions.

    Args:
        profile: A sample of n probes.
        weight: (n,) positive precision weights.
        calibration_probes: Slice or (n,) mask of the probes that define the quiet regions.
    """
    differences = np.empty(len(profile), np.float32)
    _fill_differences(profile.log2, weight, differences)
    differences[profile.offsets[:-1]] = np.nan
    quiet_sd = _estimate_quiet_sd(differences[calibration_probes])
    if quiet_sd is None:
        return
    likelihood = np.ones((-(-len(profile) // BLOCK_PROBES), STATE_COUNT), np.float32)
    bin_width = MAX_Z * quiet_sd / TABLE_SIZE
    _multiply_likelihoods(differences, bin_width, _tabulate_likelihood(quiet_sd), likelihood)
    prior, middle = PSEUDO_BLOCK_COUNTS / PSEUDO_BLOCK_COUNTS.sum(), len(likelihood) // 2
    fitted_blocks = likelihood[max(middle - MAX_FIT_BLOCKS // 2, 0) :][:MAX_FIT_BLOCKS]
    for _ in range(PRIOR_ITERATION_COUNT):
        _, occupancy = _decode_states(fitted_blocks, prior, SWITCH_PROBABILITY, STATE_QUANTILE)
        prior = (occupancy + PSEUDO_BLOCK_COUNTS) / (occupancy + PSEUDO_BLOCK_COUNTS).sum()
    states, _ = _decode_states(likelihood, prior, SWITCH_PROBABILITY, STATE_QUANTILE)
    if states.any():
        # A noisy region may end inside the next block.
        padded = np.pad(states, 1)
        states = np.maximum(states, np.maximum(padded[:-2], padded[2:]))
        weight /= (RELATIVE_SDS[states] ** 2).repeat(BLOCK_PROBES)[: len(weight)]


def _estimate_quiet_sd(differences: np.ndarray) -> float | None:
    """Return the noise SD of the quieter windows, or None if no window is complete."""
    windows = differences[: len(differences) // WINDOW_PROBES * WINDOW_PROBES]
    windows = windows.reshape(-1, WINDOW_PROBES)[
        :: 1 + len(windows) // WINDOW_PROBES // MAX_WINDOW_COUNT
    ]
    counts = np.count_nonzero(windows > 0, axis=1)  # a constant stretch has no information
    is_usable = counts > WINDOW_PROBES / 2
    if not is_usable.any():
        return None
    means = np.sort(np.nansum(windows[is_usable], axis=1) / counts[is_usable])
    return max(float(means[int(QUIET_QUANTILE * len(means))]) / QUIET_QUANTILE_SCALE, MIN_NOISE_SD)


def _tabulate_likelihood(quiet_sd: float) -> np.ndarray:
    """Return the (sizes + 1, states) relative likelihoods; the last row is for a missing value."""
    size = (np.arange(TABLE_SIZE)[:, None] + 0.5) * (MAX_Z * quiet_sd / TABLE_SIZE)
    sd = quiet_sd * RELATIVE_SDS
    density = np.exp(-0.5 * (size / sd) ** 2) / sd
    outlier_sd = OUTLIER_SD + sd
    density += OUTLIER_FRACTION / outlier_sd / (1 + (size / outlier_sd) ** 2)
    likelihood = (density / density.max(axis=1, keepdims=True)) ** INFORMATION_FRACTION
    return np.vstack([likelihood, np.ones(STATE_COUNT)], dtype=np.float32)


@jit
def _fill_differences(log2: np.ndarray, weight: np.ndarray, differences: np.ndarray) -> None:
    """Set each probe's standardised |difference| from the previous one; NaN without coverage."""
    previous, current, out = log2[:-1], log2[1:], differences[1:]
    for i in range(len(out)):
        precision = np.float32(weight[i] * weight[i + 1]) / np.float32(weight[i] + weight[i + 1])
        size = np.float32(abs(current[i] - previous[i])) * np.sqrt(precision)
        out[i] = size if min(previous[i], current[i]) > ZERO_COVERAGE_LOG2 else np.nan


@jit
def _multiply_likelihoods(
    differences: np.ndarray, bin_width: float, table: np.ndarray, likelihood: np.ndarray
) -> None:
    """Multiply each block's row of `likelihood` by the rows of `table` for its differences."""
    for i in range(len(differences)):
        position = differences[i] / bin_width
        row = TABLE_SIZE if np.isnan(position) else int(min(position, TABLE_SIZE - 1))
        for state in range(STATE_COUNT):
            likelihood[i // BLOCK_PROBES, state] *= table[row, state]


@jit
def _decode_states(
    likelihood: np.ndarray, prior: np.ndarray, switch: float, quantile: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's state at a posterior `quantile`, and each state's expected count."""
    block_count = len(likelihood)
    stay, redraw = np.float32(1 - switch), np.float32(switch)
    forward, message = np.empty_like(likelihood), prior.copy()
    for block in range(block_count):
        total = np.float32(0)
        for state in range(STATE_COUNT):
            forward[block, state] = message[state] * likelihood[block, state]
            total += forward[block, state]
        for state in range(STATE_COUNT):
            message[state] = stay / total * forward[block, state] + redraw * prior[state]
    states, occupancy = np.zeros(block_count, np.int8), np.zeros_like(prior)
    message[:] = 1
    for block in range(block_count - 1, -1, -1):
        total = evidence = np.float32(0)
        for state in range(STATE_COUNT):
            total += forward[block, state] * message[state]
            evidence += prior[state] * likelihood[block, state] * message[state]
        state, cumulative = 0, forward[block, 0] * message[0]
        while cumulative < quantile * total and state < STATE_COUNT - 1:
            state += 1
            cumulative += forward[block, state] * message[state]
        states[block] = state
        for state in range(STATE_COUNT):
            occupancy[state] += forward[block, state] * message[state] / total
            message[state] = stay / evidence * likelihood[block, state] * message[state] + redraw
    return states, occupancy
