"""The permutation tests, vectorised over PERMUTATION_LANES permutations at a time.

The values are shuffled once into a circular pool. Each batch shuffles the positions, and lane l
reads the pool at each position + l. Every lane is therefore a uniform permutation, and one random
number and one contiguous load serve all lanes. An exceedance is a permutation whose statistic
reaches the observed one.
"""

import math

import numpy as np

from crfcnv_core.cbs.arcs import find_extreme_arc
from crfcnv_core.cbs.significance import PERMUTATION_COUNT, compute_stopping_boundary
from crfcnv_core.inference.jit import jit

# Permutations in a batch: a whole number of vector registers of float32.
PERMUTATION_LANES = 64
# DNAcopy's factor on the observed statistic, so that a tie up to rounding is an exceedance.
TIE_FACTOR = 0.99999
# A test stops once the odds against the opposite result are e^14, about a million to one.
MIN_CHERNOFF_EXPONENT = 14.0
# Largest ratio of arc weights under one chord, which then lies within 5% of the curve.
MAX_CHORD_WEIGHT_RATIO = 3.6
# Lowers each chord enough to cover the screen's float32 rounding error.
CHORD_SAFETY_FACTOR = 0.999


@jit
def is_arc_significant(
    values: np.ndarray,
    weights: np.ndarray,
    score: float,
    length_range: tuple[int, int],
    max_exceedances: int,
    boundary_cache: np.ndarray,
    rng_state: np.ndarray,
) -> bool:
    """Run the sequential permutation test of the maximal arc.

    Args:
        values: (probes,) weighted residuals with unit variance.
        weights: (probes,) weights, which stay in position while the values are permuted.
        score: Observed arc score, on the scale of `values`.
        length_range: Shortest and longest circular arc considered, in probes.
        max_exceedances: Largest significant count in PERMUTATION_COUNT permutations.
        boundary_cache: Row `max_exceedances` holds the stopping boundary; filled here if zero.
        rng_state: (1,) uint64 generator state, advanced in place.

    Returns:
        Whether at most `max_exceedances` permutations have an arc that reaches `score`.
    """
    probe_count = len(values)
    max_length = length_range[1]
    wrapped_count = probe_count + max_length  # arcs may wrap around the end
    pool, order = _create_pool(values, rng_state)
    root_weights = np.empty(wrapped_count)
    cumulative_weight = np.zeros(wrapped_count + 1)
    cumulative_sum = np.zeros(wrapped_count + 1)
    max_weight = max_square = 0.0
    for i in range(wrapped_count):
        weight = weights[i % probe_count]
        root_weights[i] = math.sqrt(weight)
        cumulative_weight[i + 1] = cumulative_weight[i] + weight
        max_weight = max(max_weight, weight)
        max_square = max(max_square, values[i % probe_count] ** 2)
    chords = _compute_chords(cumulative_weight, probe_count, score, max_length)

    # When all lengths are considered, the extreme arc may be one probe, which the screen ignores.
    has_all_lengths = max_length == probe_count // 2
    single_probe_threshold = score * (1 - max_weight / cumulative_weight[probe_count])
    bypass_screen = has_all_lengths and max_square >= single_probe_threshold

    exceedance_count = permutation_count = 0
    while True:
        _shuffle_prefix(order, probe_count, rng_state)
        excess = _screen_permutations(pool, order, root_weights, chords)
        for lane in range(min(probe_count, PERMUTATION_LANES)):
            permutation_count += 1
            if bypass_screen or excess[lane] > 0:
                for i in range(wrapped_count):
                    value = pool[order[i if i < probe_count else i - probe_count] + lane]
                    cumulative_sum[i + 1] = cumulative_sum[i] + root_weights[i] * value
                is_extreme_exceedance = (
                    has_all_lengths
                    and find_extreme_arc(cumulative_sum, cumulative_weight, probe_count)[0] >= score
                )
                if is_extreme_exceedance or _has_exceeding_arc(
                    cumulative_sum, cumulative_weight, probe_count, score, length_range
                ):
                    exceedance_count += 1
                if exceedance_count > max_exceedances:
                    return False
                if _check_early_stop(exceedance_count, permutation_count, max_exceedances) > 0:
                    return False
            if boundary_cache[max_exceedances, exceedance_count] == 0:
                # A race between threads is harmless, because they write equal values.
                for index, stop in enumerate(compute_stopping_boundary(max_exceedances + 1)):
                    boundary_cache[max_exceedances, index] = stop
            if permutation_count >= boundary_cache[max_exceedances, exceedance_count]:
                return True


@jit
def is_sum_significant(
    values: np.ndarray,
    weights: np.ndarray,
    observed_sum: float,
    max_exceedances: int,
    rng_state: np.ndarray,
) -> bool:
    """Run a two-sided, two-sample permutation test.

    Args:
        values: (probes,) weighted residuals of both groups, with unit variance.
        weights: (group probes,) weights of one group's positions.
        observed_sum: Absolute weighted sum of that group, on the scale of `values`.
        max_exceedances: Largest significant count in PERMUTATION_COUNT permutations.
        rng_state: (1,) uint64 generator state, advanced in place.

    Returns:
        Whether at most `max_exceedances` random groups reach `observed_sum`.
    """
    pool, order = _create_pool(values, rng_state)
    exceedance_count = permutation_count = 0
    while True:
        _shuffle_prefix(order, len(weights), rng_state)
        sums = np.zeros(len(pool) - len(order), np.float32)
        for i in range(len(weights)):
            position = np.uint32(order[i])
            root_weight = np.float32(math.sqrt(weights[i]))
            for lane in range(len(sums)):
                sums[lane] += root_weight * pool[position + lane]
        remaining = PERMUTATION_COUNT - permutation_count
        for lane in range(min(len(values), PERMUTATION_LANES, remaining)):
            exceedance_count += abs(sums[lane]) >= TIE_FACTOR * observed_sum
            permutation_count += 1
        decision = _check_early_stop(exceedance_count, permutation_count, max_exceedances)
        if decision > 0 or exceedance_count > max_exceedances:
            return False
        if decision < 0 or permutation_count == PERMUTATION_COUNT:
            return True


@jit
def _check_early_stop(exceedance_count: int, permutation_count: int, max_exceedances: int) -> int:
    """By Chernoff's bound: 1 if the full count will pass the maximum, -1 if not, 0 if undecided."""
    expected = permutation_count * (max_exceedances + 0.5) / PERMUTATION_COUNT
    log_ratio = math.log(max(exceedance_count, 1) / expected)
    chernoff_exponent = expected - exceedance_count + exceedance_count * log_ratio
    if chernoff_exponent < MIN_CHERNOFF_EXPONENT:
        return 0
    return 1 if exceedance_count > expected else -1


@jit
def _compute_chords(
    cumulative_weight: np.ndarray, probe_count: int, score: float, max_length: int
) -> np.ndarray:
    """Return (chords, 2) slopes and intercepts below the sum that each arc weight needs."""
    total_weight = min_weight = cumulative_weight[probe_count]
    max_weight = 0.0
    for i in range(probe_count):
        min_weight = min(min_weight, cumulative_weight[i + 2] - cumulative_weight[i])
        max_weight = max(max_weight, cumulative_weight[i + max_length] - cumulative_weight[i])
    weight_ratio = 1.001 * max_weight / min_weight  # above 1, so that no chord has zero length
    chord_count = int(math.log(weight_ratio) / math.log(MAX_CHORD_WEIGHT_RATIO)) + 1
    chords = np.empty((chord_count, 2))
    start_weight = min_weight
    for index in range(chord_count):
        end_weight = min(start_weight * weight_ratio ** (1 / chord_count), total_weight)
        start_sum = math.sqrt(score * start_weight * (1 - start_weight / total_weight))
        end_sum = math.sqrt(score * end_weight * max(1 - end_weight / total_weight, 0.0))
        slope = (end_sum - start_sum) / (end_weight - start_weight)
        chords[index, 0] = slope
        chords[index, 1] = start_sum * CHORD_SAFETY_FACTOR - slope * start_weight
        start_weight = end_weight
    return chords


@jit
def _screen_permutations(
    pool: np.ndarray, order: np.ndarray, root_weights: np.ndarray, chords: np.ndarray
) -> np.ndarray:
    """Return each lane's total excess over the chords; a lane with none has no exceeding arc."""
    # Against a linear threshold, the best arc of two or more probes is a maximum-subarray
    # problem, which Kadane's algorithm solves in one pass for each sign.
    probe_count = len(order)
    # Not PERMUTATION_LANES: LLVM unrolls a loop of constant length instead of vectorising it.
    lane_count = len(pool) - probe_count
    best_gains = np.zeros(lane_count, np.float32)
    best_losses = np.zeros(lane_count, np.float32)
    excess = np.zeros(lane_count, np.float32)
    for chord in range(len(chords)):
        for lane in range(lane_count):
            best_gains[lane] = best_losses[lane] = -np.inf
        intercept = np.float32(chords[chord, 1])
        for i in range(len(root_weights)):
            position = np.uint32(order[i if i < probe_count else i - probe_count])
            root_weight = np.float32(root_weights[i])
            drift = np.float32(chords[chord, 0] * root_weights[i] ** 2)
            for lane in range(lane_count):
                value = root_weight * pool[position + lane]
                gain_step = value - drift
                loss_step = -value - drift
                gain = best_gains[lane] + gain_step
                loss = best_losses[lane] + loss_step
                best_gains[lane] = gain if gain > gain_step else gain_step
                best_losses[lane] = loss if loss > loss_step else loss_step
                margin = (gain if gain > loss else loss) - intercept
                excess[lane] += margin if margin > 0 else np.float32(0)
    return excess


@jit
def _has_exceeding_arc(
    cumulative_sum: np.ndarray,
    cumulative_weight: np.ndarray,
    probe_count: int,
    score: float,
    length_range: tuple[int, int],
) -> bool:
    """Check every circular arc; the cumulative arrays wrap around by the longest length."""
    total_weight = cumulative_weight[probe_count]
    for length in range(length_range[0], length_range[1] + 1):
        end_sum, end_weight = cumulative_sum[length:], cumulative_weight[length:]
        arc_count = 0  # counted without an early exit, so that the loop vectorises
        for i in range(probe_count):
            arc_weight = end_weight[i] - cumulative_weight[i]
            threshold = score / total_weight * arc_weight * (total_weight - arc_weight)
            arc_count += (end_sum[i] - cumulative_sum[i]) ** 2 >= threshold
        if arc_count:
            return True
    return False


@jit
def _create_pool(values: np.ndarray, rng_state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shuffled values, wrapped by PERMUTATION_LANES, and the shuffled positions."""
    probe_count = len(values)
    order = np.empty(probe_count, np.int32)
    for i in range(probe_count):
        order[i] = i
    _shuffle_prefix(order, probe_count, rng_state)
    pool = np.empty(probe_count + PERMUTATION_LANES, np.float32)
    for i in range(len(pool)):
        pool[i] = values[order[i]] if i < probe_count else pool[i - probe_count]
    return pool, order


@jit
def _shuffle_prefix(order: np.ndarray, prefix_length: int, rng_state: np.ndarray) -> None:
    """Run a partial Fisher-Yates shuffle, with the SplitMix64 generator."""
    state = rng_state[0]
    for i in range(prefix_length):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        # Multiply and shift maps the high 32 bits onto the remaining indices.
        j = i + np.int64(((bits >> np.uint64(32)) * np.uint64(len(order) - i)) >> np.uint64(32))
        order[i], order[j] = order[j], order[i]
    rng_state[0] = state
