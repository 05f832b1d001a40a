"""The recurrences of the segment model.

At block j the level either stays or, with probability `change[j]`, is redrawn from the prior. That
structure makes a step cost O(levels), where a general chain would cost O(levels²).
"""

import numpy as np

from crfcnv_core.calibration.levels import LEVEL_COUNT
from crfcnv_core.inference.jit import jit, jit_inline

MIN_PROBABILITY = np.float32(1e-30)  # keeps float32 values normal, and so fast
BEAM_WIDTH = 8  # starts of the current segment that `find_map_segments` follows


@jit_inline
def _advance(
    filtered: np.ndarray,
    stay: np.float32,
    change: np.float32,
    prior: np.ndarray,
    likelihood: np.ndarray,
    focal: np.float32,
) -> np.float32:
    """Predict and update the unnormalised distribution `filtered`; return its new sum."""
    total = np.float32(0)
    for level in range(LEVEL_COUNT):
        predicted = stay * filtered[level] + change * prior[level]
        filtered[level] = predicted * (likelihood[level] + focal) + MIN_PROBABILITY
        total += filtered[level]
    return total


@jit
def compute_log_likelihoods(
    priors: np.ndarray, change: np.ndarray, likelihood: np.ndarray, focal: np.ndarray
) -> np.ndarray:
    """Run the forward algorithm under each of S solutions. All arrays are float32.

    Args:
        priors: (S, levels) distribution of a new level.
        change: (blocks,) probability that the level is redrawn; 1 at a chromosome's start.
        likelihood: (blocks, levels) density of each block's mean, without a focal event.
        focal: (S, blocks) joint density of a focal event and the block's mean.

    Returns:
        (S,) log-likelihoods.
    """
    log_likelihoods = np.empty(len(priors))
    filtered = np.zeros(LEVEL_COUNT, np.float32)
    for solution in range(len(priors)):
        log_sum, product, total = 0.0, 1.0, np.float32(1)
        for j in range(len(change)):
            stay = (np.float32(1) - change[j]) / total
            prior = priors[solution]
            total = _advance(filtered, stay, change[j], prior, likelihood[j], focal[solution, j])
            product *= total  # type: ignore[assignment]
            if not 1e-100 < product < 1e100:  # a logarithm at every block would double the time
                log_sum, product = log_sum + np.log(product), 1.0
        log_likelihoods[solution] = log_sum + np.log(product)
    return log_likelihoods


@jit
def compute_level_posterior(
    prior: np.ndarray, change: np.ndarray, likelihood: np.ndarray
) -> np.ndarray:
    """Run the forward-backward algorithm. All arrays are float32.

    Args:
        prior: (levels,) distribution of a new level.
        change: (blocks,) probability that the level is redrawn.
        likelihood: (blocks, levels) density of each block's mean.

    Returns:
        (blocks, levels) posterior probabilities, each row in its own scale.
    """
    posterior = np.empty_like(likelihood)
    message, total = np.zeros(LEVEL_COUNT, np.float32), np.float32(1)
    for j in range(len(change)):
        stay = (np.float32(1) - change[j]) / total
        total = _advance(message, stay, change[j], prior, likelihood[j], np.float32(0))
        for level in range(LEVEL_COUNT):
            posterior[j, level] = message[level] / total
    for level in range(LEVEL_COUNT):
        message[level] = 1
    for j in range(len(change) - 1, -1, -1):
        redrawn = MIN_PROBABILITY
        for level in range(LEVEL_COUNT):
            posterior[j, level] *= message[level]
            message[level] *= likelihood[j, level]
            redrawn += prior[level] * message[level]
        stay = (np.float32(1) - change[j]) / redrawn
        for level in range(LEVEL_COUNT):
            message[level] = stay * message[level] + change[j]
    return posterior


@jit
def find_map_segments(prior: np.ndarray, change: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """Find the most probable segmentation, with each segment's level summed out.

    This is the semi-Markov Viterbi algorithm with beam search over the current segment's start.

    Args:
        prior: (levels,) distribution of a new level, in float32 like the others.
        change: (blocks,) probability that the level is redrawn.
        likelihood: (blocks, levels) density of each block's mean.

    Returns:
        (blocks,) whether a segment starts at the block.
    """
    filtered = np.zeros((BEAM_WIDTH, LEVEL_COUNT), np.float32)
    totals, scores = np.ones(BEAM_WIDTH, np.float32), np.full(BEAM_WIDTH, -1e300)
    starts, best_starts = np.zeros(BEAM_WIDTH, np.int64), np.empty(len(change), np.int64)
    best_score, zero, one = 0.0, np.float32(0), np.float32(1)
    for j in range(len(change)):
        newest = 0
        for beam in range(BEAM_WIDTH):
            scores[beam] += np.log(1.0 - change[j]) if change[j] < 1 else -1e300
            if scores[beam] < scores[newest]:
                newest = beam
        scores[newest], starts[newest] = best_score + np.log(change[j]), j
        best_score = -np.inf
        for beam in range(BEAM_WIDTH):
            stay, redraw = (zero, one) if beam == newest else (one / totals[beam], zero)
            totals[beam] = _advance(filtered[beam], stay, redraw, prior, likelihood[j], zero)
            scores[beam] += np.log(totals[beam])
            if scores[beam] > best_score:
                best_score, best_starts[j] = scores[beam], starts[beam]

    is_start, stop = np.zeros(len(change), np.bool_), len(change)
    while stop:
        stop = best_starts[stop - 1]
        is_start[stop] = True
    return is_start
