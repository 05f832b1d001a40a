"""The interacting-multiple-model (IMM) filter of Blom & Bar-Shalom (1988), with Student-t noise.

    value = state_mean[state] + segment_offset + wave + white noise / sqrt(weight)

Each copy-number state has one Kalman filter over (wave, segment_offset). A transition keeps the
wave and redraws the offset. Paths that meet in a state are merged by moment matching.

The recurrence is sequential, so the SIMD lanes hold independent runs: either many regions under
one parameter set, or one region under many parameter sets. All arithmetic is in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from crfcnv_core.inference import simd
from crfcnv_core.inference.jit import ensure_contiguous, jit, jit_inline
from crfcnv_core.inference.simd import SINGLE_LANES, load, store

type Vector = Any  # a SIMD value of SINGLE_LANES float32 elements, which exists only in kernels

# Added to probabilities, so that they are never zero or denormal.
EPSILON = 1e-15
# Cap on the probability of a transition within one observation, which may be a long block.
MAX_EXIT_PROBABILITY = 0.5

# Columns of the `lanes` array.
START, DIRECTION, STEP_COUNT, BURN_IN = range(4)

# The kernels store records as consecutive vectors. These are the fields' element offsets:
# in a packed row of `Observations`,
VALUE, WEIGHT, PROBE_COUNT, IS_CHROMOSOME_START = range(0, 4 * SINGLE_LANES, SINGLE_LANES)
# in one state's packed `FilterParameters`,
(
    STATE_MEAN,
    SEGMENT_VARIANCE,
    OBSERVATION_VARIANCE,
    EXIT_PROBABILITY,
    ENTRY_PROBABILITY,
    WAVE_SD,
    CORRELATION_LENGTH,
) = range(0, 7 * SINGLE_LANES, SINGLE_LANES)
# and in one state's Kalman filter.
FILTER_FIELD_COUNT = 6
PROBABILITY, WAVE, OFFSET, WAVE_VARIANCE, COVARIANCE, OFFSET_VARIANCE = range(
    0, FILTER_FIELD_COUNT * SINGLE_LANES, SINGLE_LANES
)


class Observations(NamedTuple):
    """Single probes, or the means of blocks of probes. Each field is (observations,).

    Attributes:
        value: Centred log2 ratio.
        weight: Precision weight; for a block, the sum over its probes.
        probe_count: Number of probes.
        is_chromosome_start: Whether the filters restart at the observation.
    """

    value: np.ndarray
    weight: np.ndarray
    probe_count: np.ndarray
    is_chromosome_start: np.ndarray


class FilterParameters(NamedTuple):
    """Parameters of the switching state-space model. Each field broadcasts to (states, lanes).

    Attributes:
        state_mean: Expected log2 ratio, relative to the centre.
        segment_variance: Variance of a segment's offset from its state mean.
        observation_variance: Squared scale of the white noise at weight 1.
        exit_probability: Probability per probe that a segment ends.
        entry_probability: Probability that a new segment has the state.
        wave_sd: As in `NoiseModel`; the same for all states.
        correlation_length: As in `NoiseModel`; the same for all states.
    """

    state_mean: np.ndarray
    segment_variance: np.ndarray
    observation_variance: np.ndarray
    exit_probability: np.ndarray
    entry_probability: np.ndarray
    wave_sd: np.ndarray | float
    correlation_length: np.ndarray | float

    def select_states(self, states: tuple[int, ...]) -> FilterParameters:
        """Return the parameters of the rows `states`, with the entry probabilities renormalised."""
        rows = list(states)
        entry_probability = self.entry_probability[rows]
        return self._replace(
            state_mean=self.state_mean[rows],
            segment_variance=self.segment_variance[rows],
            observation_variance=self.observation_variance[rows],
            exit_probability=self.exit_probability[rows],
            entry_probability=entry_probability / entry_probability.sum(),
        )


def run_imm_filter(
    observations: Observations,
    parameters: FilterParameters,
    lanes: np.ndarray,
    degrees_of_freedom: int,
    max_log_odds: float = 30.0,
    state_likelihood: np.ndarray | None = None,
) -> np.ndarray:
    """Run the filter along each lane.

    Args:
        observations: The series that the lanes index.
        parameters: One parameter set for all lanes, or one per lane.
        lanes: (lanes, 4) integers: the first observation, the direction (1 or -1), the number of
            steps, and how many of those are burn-in.
        degrees_of_freedom: Of the Student-t noise; odd and at most 61.
        max_log_odds: Cap on the decrease of one observation's log density from its peak.
        state_likelihood: (observations, states) float32. If given, it is multiplied in place by
            each observation's predictive density under each state, except during burn-in.

    Returns:
        (steps, lanes) density of each observation given those before it, up to a constant factor.
    """
    lane_count, state_count = len(lanes), len(parameters.state_mean)
    # Lanes are repeated as padding, up to a whole number of batches: (batches, SINGLE_LANES).
    padded_count = lane_count + -lane_count % SINGLE_LANES
    lane_index = (np.arange(padded_count) % lane_count).reshape(-1, SINGLE_LANES)
    batch_lanes = lanes[lane_index]
    step_count = batch_lanes[..., STEP_COUNT].max()
    first_padding_lane = 1 + (lane_count - 1) % SINGLE_LANES
    batch_lanes[-1, first_padding_lane:, BURN_IN] = step_count  # padding must write no output

    if state_likelihood is None:
        state_likelihood = np.empty((0, state_count), np.float32)
    predictive_density = np.ones((step_count, padded_count), np.float32)
    _filter_batches(
        Observations._make(ensure_contiguous(column, np.float32) for column in observations),
        _pack_parameters(parameters, lane_count, lane_index),
        ensure_contiguous(batch_lanes, np.int64),
        degrees_of_freedom,
        min_robust_weight=np.exp(-2 * max_log_odds / (degrees_of_freedom + 1)),
        rows=np.empty((step_count, len(observations), SINGLE_LANES), np.float32),
        filters=np.empty((state_count, FILTER_FIELD_COUNT, SINGLE_LANES), np.float32),
        batch_likelihood=np.empty((step_count, state_count, SINGLE_LANES), np.float32),
        predictive_density=predictive_density,
        state_likelihood=state_likelihood,
    )
    return predictive_density[:, :lane_count]


def _pack_parameters(
    parameters: FilterParameters, lane_count: int, lane_index: np.ndarray
) -> np.ndarray:
    """Return the parameters as (batches, states, fields, SINGLE_LANES)."""
    table = np.empty((len(parameters.state_mean), len(parameters), lane_count), np.float32)
    for field_index, field in enumerate(parameters):
        table[:, field_index] = field
    return ensure_contiguous(table[..., lane_index].transpose(2, 0, 1, 3), np.float32)


@jit
def _filter_batches(
    observations: Observations,
    parameters: np.ndarray,
    lanes: np.ndarray,
    degrees_of_freedom: int,
    min_robust_weight: float,
    rows: np.ndarray,
    filters: np.ndarray,
    batch_likelihood: np.ndarray,
    predictive_density: np.ndarray,
    state_likelihood: np.ndarray,
) -> None:
    """Gather, filter and scatter each batch, with `rows` to `batch_likelihood` as scratch."""
    for batch in range(len(lanes)):
        step_count = _gather_observations(observations, lanes[batch], rows)
        _filter_batch(
            rows[:step_count],
            parameters[batch],
            degrees_of_freedom,
            min_robust_weight,
            filters,
            batch_likelihood,
            predictive_density,
            batch * SINGLE_LANES,
        )
        if len(state_likelihood):
            _scatter_likelihood(batch_likelihood, lanes[batch], state_likelihood)


@jit_inline
def _gather_observations(observations: Observations, lanes: np.ndarray, rows: np.ndarray) -> int:
    """Pack a batch into `rows` and return its step count. A shorter lane repeats its last row."""
    step_count = 0
    for lane in range(SINGLE_LANES):
        step_count = max(step_count, lanes[lane, STEP_COUNT])
    for step in range(step_count):
        for lane in range(SINGLE_LANES):
            lane_step = min(step, lanes[lane, STEP_COUNT] - 1)
            # An unsigned index spares the check for negative indices.
            i = np.uint64(lanes[lane, START] + lanes[lane, DIRECTION] * lane_step)
            rows[step, 0, lane] = observations.value[i]
            rows[step, 1, lane] = observations.weight[i]
            rows[step, 2, lane] = observations.probe_count[i]
            rows[step, 3, lane] = observations.is_chromosome_start[i]
    return step_count


@jit_inline
def _scatter_likelihood(
    batch_likelihood: np.ndarray, lanes: np.ndarray, state_likelihood: np.ndarray
) -> None:
    """Multiply `state_likelihood` by a batch's densities after burn-in."""
    for lane in range(SINGLE_LANES):
        for step in range(lanes[lane, BURN_IN], lanes[lane, STEP_COUNT]):
            i = np.uint64(lanes[lane, START] + lanes[lane, DIRECTION] * step)
            for state in range(batch_likelihood.shape[1]):
                state_likelihood[i, state] *= batch_likelihood[step, state, lane]


@jit_inline
def _filter_batch(
    rows: np.ndarray,
    parameters: np.ndarray,
    degrees_of_freedom: int,
    min_robust_weight: float,
    filters: np.ndarray,
    batch_likelihood: np.ndarray,
    predictive_density: np.ndarray,
    first_lane: int,
) -> None:
    """Run the recurrence on one vector of lanes: mix, predict and update at each step."""
    zero = simd.splat(np.float32(0))
    for index in range(0, filters.size, SINGLE_LANES):
        store(filters, index, zero)
    wave_sd = load(parameters, WAVE_SD)
    correlation_length = load(parameters, CORRELATION_LENGTH)
    total_probability = zero
    for step in range(len(rows)):
        row = rows[step]
        value, weight, probe_count = load(row, VALUE), load(row, WEIGHT), load(row, PROBE_COUNT)
        continues = 1.0 - load(row, IS_CHROMOSOME_START) if step else zero  # 1 or 0 in each lane

        # AR(1) coefficients that give block means of the waves the correct long-run variance.
        scaled_length = probe_count / correlation_length
        decay = continues / (1.0 + scaled_length)
        process_variance = wave_sd * wave_sd / (1.0 + 0.5 * scaled_length) * (1.0 - decay * decay)

        exits = _remove_exits(filters, parameters, probe_count, continues, total_probability)
        total_probability = zero
        for state in range(len(filters)):
            state_filter, state_parameters = filters[state], parameters[state]
            prior, wave, offset, wave_variance, covariance, offset_variance = _mix_entries(
                state_filter, state_parameters, exits
            )

            # Predict. The offset is constant within a segment.
            wave = decay * wave
            wave_variance = decay * decay * wave_variance + process_variance
            covariance = decay * covariance
            innovation = value - load(state_parameters, STATE_MEAN) - wave - offset
            variance = simd.absolute(wave_variance + covariance + covariance + offset_variance)
            precision = weight / (variance * weight + load(state_parameters, OBSERVATION_VARIANCE))

            # Update. The Student-t weight reduces the gain for an outlier.
            robust_weight = 1.0 / (
                1.0 + innovation * innovation * precision * (1 / degrees_of_freedom)
            )
            likelihood = _compute_student_t_density(
                precision, simd.maximum(robust_weight, min_robust_weight), degrees_of_freedom
            )
            probability = prior * likelihood + EPSILON
            gain = robust_weight * precision
            wave_loading = wave_variance + covariance  # each component's covariance with the value
            offset_loading = covariance + offset_variance
            total_probability += probability
            store(batch_likelihood[step], state * SINGLE_LANES, likelihood)
            store(state_filter, PROBABILITY, probability)
            store(state_filter, WAVE, wave + wave_loading * gain * innovation)
            store(state_filter, OFFSET, offset + offset_loading * gain * innovation)
            store(state_filter, WAVE_VARIANCE, wave_variance - wave_loading * wave_loading * gain)
            store(state_filter, COVARIANCE, covariance - wave_loading * offset_loading * gain)
            offset_variance = offset_variance - offset_loading * offset_loading * gain
            store(state_filter, OFFSET_VARIANCE, offset_variance)
        store(predictive_density[step], first_lane, total_probability)


@jit_inline
def _remove_exits(
    filters: np.ndarray,
    parameters: np.ndarray,
    probe_count: Vector,
    continues: Vector,
    total_probability: Vector,
) -> tuple[Vector, Vector, Vector]:
    """Normalise the state probabilities and subtract the mass of the segments that end here.

    Returns:
        That mass, and its unnormalised first and second moments of the wave.
    """
    exit_mass = 1.0 - continues + EPSILON
    normaliser = continues / (total_probability + EPSILON)
    wave_sum = wave_square_sum = simd.splat(np.float32(0))
    for state in range(len(filters)):
        state_filter = filters[state]
        probability = load(state_filter, PROBABILITY) * normaliser
        wave = load(state_filter, WAVE)
        exit_probability = load(parameters[state], EXIT_PROBABILITY) * probe_count
        mass = probability * simd.minimum(exit_probability, MAX_EXIT_PROBABILITY)
        store(state_filter, PROBABILITY, probability - mass)
        exit_mass += mass
        wave_sum += mass * wave
        wave_square_sum += mass * (load(state_filter, WAVE_VARIANCE) + wave * wave)
    return exit_mass, wave_sum, wave_square_sum


@jit_inline
def _mix_entries(
    state_filter: np.ndarray, state_parameters: np.ndarray, exits: tuple[Vector, Vector, Vector]
) -> tuple[Vector, Vector, Vector, Vector, Vector, Vector]:
    """Moment-match a state's continuing and new segments; return the fields of its filter."""
    exit_mass, exit_wave_sum, exit_wave_square_sum = exits
    stay_mass = load(state_filter, PROBABILITY)
    wave, offset = load(state_filter, WAVE), load(state_filter, OFFSET)
    entry_probability = load(state_parameters, ENTRY_PROBABILITY)
    prior = stay_mass + entry_probability * exit_mass
    stay_weight = stay_mass / prior
    entry_weight = entry_probability / prior

    mixed_wave = stay_weight * wave + entry_weight * exit_wave_sum
    mixed_offset = stay_weight * offset  # a new segment's offset has mean 0
    wave_variance = (
        stay_weight * (load(state_filter, WAVE_VARIANCE) + wave * wave)
        + entry_weight * exit_wave_square_sum
        - mixed_wave * mixed_wave
    )
    covariance = (
        stay_weight * (load(state_filter, COVARIANCE) + wave * offset) - mixed_wave * mixed_offset
    )
    offset_variance = (
        stay_weight * (load(state_filter, OFFSET_VARIANCE) + offset * offset)
        - mixed_offset * mixed_offset
    )
    offset_variance += (1.0 - stay_weight) * load(state_parameters, SEGMENT_VARIANCE)
    return prior, mixed_wave, mixed_offset, wave_variance, covariance, offset_variance


@jit_inline
def _compute_student_t_density(
    precision: Vector, robust_weight: Vector, degrees_of_freedom: int
) -> Vector:
    """Return √precision × robust_weight^((ν + 1) / 2), by binary exponentiation over five bits."""
    exponent = (degrees_of_freedom + 1) // 2
    density = simd.sqrt(precision)
    power = robust_weight
    for bit in range(5):
        if exponent >> bit & 1:
            density *= power
        power *= power
    return density
