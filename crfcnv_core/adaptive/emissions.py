"""The predictive log-likelihood of each probe under each state, from the IMM filter."""

import numpy as np

from crfcnv_core.calibration.imm_filter import (
    STEP_COUNT,
    FilterParameters,
    Observations,
    run_imm_filter,
)
from crfcnv_core.inference.jit import jit, jit_inline
from crfcnv_core.inference.window_medians import compute_window_medians
from crfcnv_core.runs import subdivide_runs

# Tuned constants: set by hand on simulated samples.

# Cap on the log odds of one probe against a state, which bounds the influence of outliers.
MAX_PROBE_LOG_ODDS = 7.0
# Largest deviation of a value from the median of its window, in SDs.
WINDOW_CLIP_SD = 4.0
# Largest distance of a value beyond the extreme state means, in SDs. Further values would fit no
# state, instead of favouring the extreme one.
RANGE_CLIP_SD = 2
# Probes per SIMD lane, without burn-in.
LANE_PROBES = 512
# Probes that are filtered before a lane's own, so that its filters converge.
BURN_IN_PROBES = 128
# Lanes per run of the filter, which bounds its memory.
MAX_LANE_COUNT = 256


def compute_emissions(
    values: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    parameters: FilterParameters,
    degrees_of_freedom: int,
    u: int,
) -> np.ndarray:
    """Compute each value's log density under each state, given the values before it.

    If there are waves, this is averaged with the log density given the values after it.

    Args:
        values: (probes,) centred log2 ratios.
        weight: (probes,) precision weights.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        parameters: One parameter set, with (states, 1) fields.
        degrees_of_freedom: Of the Student-t noise.
        u: Half-width, in probes, of the window about whose median each value is winsorised.

    Returns:
        (probes, states) float32 log densities, up to a constant.
    """
    means = parameters.state_mean[:, 0]
    sds = np.sqrt(parameters.observation_variance[:, 0])
    neutral_sd = sds[means == 0].item()
    values = _winsorise_to_window_median(values, weight, WINDOW_CLIP_SD * neutral_sd, offsets, u)
    values = values.clip(means[0] - RANGE_CLIP_SD * sds[0], means[-1] + RANGE_CLIP_SD * sds[-1])
    observations = Observations(
        value=values.astype(np.float32),
        weight=weight.astype(np.float32),
        probe_count=np.ones(len(values), np.float32),
        is_chromosome_start=np.zeros(len(values), np.float32),  # no lane spans two chromosomes
    )
    direction_count = 2 if parameters.wave_sd else 1
    lanes = _build_lanes(offsets, direction_count)
    likelihood = np.ones((len(values), len(means)), np.float32)
    for first_lane in range(0, len(lanes), MAX_LANE_COUNT):
        run_imm_filter(
            observations,
            parameters,
            lanes[first_lane : first_lane + MAX_LANE_COUNT],
            degrees_of_freedom,
            MAX_PROBE_LOG_ODDS,
            state_likelihood=likelihood,
        )
    log_likelihood = np.log(likelihood, out=likelihood)
    log_likelihood /= direction_count
    return log_likelihood


def _build_lanes(offsets: np.ndarray, direction_count: int) -> np.ndarray:
    """Split the chromosomes into lanes, sorted by length since a batch runs for its longest."""
    bounds = subdivide_runs(offsets, LANE_PROBES)
    start, stop = bounds[:-1], bounds[1:]
    next_chromosome = np.searchsorted(offsets, stop)
    direction = np.ones_like(start)
    burn_in = np.minimum(start - offsets[next_chromosome - 1], BURN_IN_PROBES)
    lanes = np.array([start - burn_in, direction, stop - start + burn_in, burn_in]).T
    if direction_count == 2:
        burn_in = np.minimum(offsets[next_chromosome] - stop, BURN_IN_PROBES)
        backward = np.array([stop - 1 + burn_in, -direction, stop - start + burn_in, burn_in]).T
        lanes = np.concatenate([lanes, backward])
    return lanes[np.argsort(lanes[:, STEP_COUNT])]


@jit
def _winsorise_to_window_median(
    values: np.ndarray, weight: np.ndarray, clip_limit: float, offsets: np.ndarray, u: int
) -> np.ndarray:
    """Clip each value to within `clip_limit` / √weight of the median of it and ±u probes."""
    winsorised = np.empty(len(values))
    distant_counts = np.zeros(len(values), np.int64)
    for chromosome in range(len(offsets) - 1):
        probes = slice(offsets[chromosome], offsets[chromosome + 1])
        x, w, distant_count = values[probes], weight[probes], distant_counts[probes]
        _count_distant_neighbours(x, w, clip_limit, u, distant_count)
        for i in range(len(x)):
            value = x[i]
            start, stop = max(i - u, 0), min(i + u + 1, len(x))
            # The median can be distant only if half of the window is, which is rare.
            if 2 * distant_count[i] >= stop - start:
                window_offsets = np.array([0, stop - start])
                median = compute_window_medians(x[start:stop], window_offsets, u, u)[i - start]
                max_deviation = clip_limit / np.sqrt(w[i])
                value = min(max(value, median - max_deviation), median + max_deviation)
            winsorised[offsets[chromosome] + i] = value
    return winsorised


@jit_inline
def _count_distant_neighbours(
    values: np.ndarray, weight: np.ndarray, clip_limit: float, u: int, counts: np.ndarray
) -> None:
    """Add to `counts` the number of values within ±u probes beyond each probe's clip limit."""
    for lag in range(1, u + 1):  # two loops over shifted views, so that each vectorises
        later_values, later_weight, later_counts = values[lag:], weight[lag:], counts[lag:]
        for i in range(len(values) - lag):
            counts[i] += (later_values[i] - values[i]) ** 2 * weight[i] > clip_limit**2
        for i in range(len(values) - lag):
            later_counts[i] += (later_values[i] - values[i]) ** 2 * later_weight[i] > clip_limit**2
