"""The kernel for the feature functions of Yin & Li (2010)."""

import numpy as np

from crfcnv_core.inference import simd
from crfcnv_core.inference.jit import jit
from crfcnv_core.inference.simd import LANES

UNARY_FEATURE_COUNT = 3  # f, g and l


@jit
def compute_feature_values(
    centred: np.ndarray,
    trailing: np.ndarray,
    leading: np.ndarray,
    offsets: np.ndarray,
    levels: np.ndarray,
    half_gaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the unary features f, g and l, and the pairwise feature h, for S states.

    Let d be the distance from a median to a state's level, and w half the gap to the next level on
    that side. Then f is the centred median and g its square; l = w / (w + d) at a chromosome's
    first probe; and h = (w⁻ + w⁺) / (w⁻ + w⁺ + d⁻ + d⁺), from the medians around a transition.

    Args:
        centred: (n,) median of probes i − u to i + u.
        trailing: (n,) median of probes i − u to i.
        leading: (n,) median of probes i to i + u.
        offsets: (chromosomes + 1,) index of each chromosome's first probe, then n.
        levels: (S + 2,) a_0 to a_(S+1); state k has the level `levels[k + 1]`.
        half_gaps: (S + 1,) half the difference between adjacent levels; positive.

    Returns:
        (n, 3, S) unary features, and (n, 1, S * S) features of the transition into each probe.
    """
    probe_count, state_count = len(centred), len(levels) - 2
    unary = np.zeros((probe_count, UNARY_FEATURE_COUNT, state_count))
    pairwise = np.zeros((probe_count + LANES, 1, state_count * state_count))  # padded for stores
    numerators, denominators = np.empty(state_count), np.empty(state_count)
    for chromosome in range(len(offsets) - 1):
        start = offsets[chromosome]
        for i in range(start, offsets[chromosome + 1]):
            for k in range(state_count):
                unary[i, 0, k], unary[i, 1, k] = centred[i], centred[i] ** 2
                is_above = leading[i] >= levels[k + 1]
                numerators[k] = half_gaps[k + is_above]
                denominators[k] = numerators[k] + abs(leading[i] - levels[k + 1])
            leading_numerators = simd.load_masked(numerators, 0, state_count, 0.0)
            leading_denominators = simd.load_masked(denominators, 0, state_count, 1.0)
            for j in range(state_count):
                median = centred[i] if i == start else trailing[i - 1]
                is_above = median >= levels[j + 1]
                numerator = half_gaps[j + is_above]
                denominator = numerator + abs(median - levels[j + 1])
                if i == start:
                    unary[i, 2, j] = numerator / denominator
                else:
                    row = (numerator + leading_numerators) / (denominator + leading_denominators)
                    simd.store(pairwise, (i * state_count + j) * state_count, row)
    return unary, pairwise[:probe_count]
