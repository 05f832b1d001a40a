"""The maximal arc of a segment, by branch and bound.

`cumulative_sum[i]` and `cumulative_weight[i]` total the weighted, centred values and the weights
of the first i probes. The arc (i, j) contains probes i:j. With weight V, in a segment of weight W,
its score is the sum of squares that it explains:

    (cumulative_sum[j] - cumulative_sum[i])² W / (V (W - V))
"""

import numpy as np

from crfcnv_core.inference.jit import jit

# Positions in a leaf of the search tree, which is searched exhaustively. Affects only speed.
LEAF_SIZE = 8


@jit
def find_maximal_arc(
    cumulative_sum: np.ndarray, cumulative_weight: np.ndarray, min_width: int
) -> tuple[float, int, int]:
    """Find the arc with the highest score, exactly.

    Args:
        cumulative_sum: (probes + 1,) see the module's docstring.
        cumulative_weight: (probes + 1,) likewise.
        min_width: Minimum number of probes both inside and outside the arc.

    Returns:
        The score and the arc's ends i and j, with 1 <= i < j <= probes.
    """
    probe_count = len(cumulative_sum) - 1
    total_weight = min_probe_weight = cumulative_weight[probe_count]
    for i in range(probe_count):
        min_probe_weight = min(min_probe_weight, cumulative_weight[i + 1] - cumulative_weight[i])
    best_score, best_i, best_j = find_extreme_arc(cumulative_sum, cumulative_weight, probe_count)
    best_score /= total_weight  # the search omits this constant factor
    leaf_count, node_min, node_max = _build_min_max_tree(cumulative_sum)
    padded_size = leaf_count * LEAF_SIZE

    # Each entry: an upper bound on the score, the nodes that contain i and j, and their size.
    stack = [(np.inf, 1, 1, padded_size)]
    while stack:
        bound, i_node, j_node, size = stack.pop()
        if bound <= best_score:
            continue
        if size == LEAF_SIZE:
            first_i = (i_node - leaf_count) * LEAF_SIZE + 1
            first_j = (j_node - leaf_count) * LEAF_SIZE + 1
            for i in range(first_i, min(first_i + LEAF_SIZE, probe_count + 1)):
                stop_j = min(first_j + LEAF_SIZE, probe_count + 1, i + probe_count - min_width + 1)
                for j in range(max(first_j, i + min_width), stop_j):
                    arc_weight = cumulative_weight[j] - cumulative_weight[i]
                    numerator = (cumulative_sum[j] - cumulative_sum[i]) ** 2
                    denominator = arc_weight * (total_weight - arc_weight)
                    if numerator > best_score * denominator:
                        best_score, best_i, best_j = numerator / denominator, i, j
            continue

        size //= 2
        first_sibling = len(stack)
        for i_child in range(2 * i_node, 2 * i_node + 2):
            for j_child in range(max(i_child, 2 * j_node), 2 * j_node + 2):
                first_i = i_child * size - padded_size + 1
                first_j = j_child * size - padded_size + 1
                if first_j > probe_count:
                    continue
                last_i = min(first_i + size - 1, probe_count)
                last_j = min(first_j + size - 1, probe_count)
                min_weight = max(
                    cumulative_weight[first_j] - cumulative_weight[last_i],
                    min_width * min_probe_weight,
                )
                max_weight = min(
                    cumulative_weight[last_j] - cumulative_weight[first_i],
                    total_weight - min_width * min_probe_weight,
                )
                max_difference = max(
                    node_max[j_child] - node_min[i_child], node_max[i_child] - node_min[j_child]
                )
                bound = max_difference**2 / min(
                    min_weight * (total_weight - min_weight),
                    max_weight * (total_weight - max_weight),
                )
                if bound > best_score:
                    stack.append((bound, i_child, j_child, size))
                    # Keep the sibling with the highest bound on top, to be searched first.
                    if len(stack) > first_sibling + 1 and bound < stack[-2][0]:
                        stack[-1], stack[-2] = stack[-2], stack[-1]
    return best_score * total_weight, best_i, best_j


@jit
def find_extreme_arc(
    cumulative_sum: np.ndarray, cumulative_weight: np.ndarray, probe_count: int
) -> tuple[float, int, int]:
    """Find the arc between the minimum and maximum of `cumulative_sum`.

    As in DNAcopy, this arc is a candidate whatever its length.

    Args:
        cumulative_sum: At least (probes + 1,); see the module's docstring.
        cumulative_weight: Likewise.
        probe_count: Number of probes in the segment.

    Returns:
        The score and the arc's ends i and j.
    """
    argmin = argmax = probe_count
    for i in range(probe_count, 0, -1):
        argmin = i if cumulative_sum[i] <= cumulative_sum[argmin] else argmin
        argmax = i if cumulative_sum[i] >= cumulative_sum[argmax] else argmax
    i, j = min(argmin, argmax), max(argmin, argmax)
    if i == j:
        return 0.0, i, j
    total_weight = cumulative_weight[probe_count]
    arc_weight = cumulative_weight[j] - cumulative_weight[i]
    arc_sum = cumulative_sum[j] - cumulative_sum[i]
    return arc_sum**2 * total_weight / (arc_weight * (total_weight - arc_weight)), i, j


@jit
def _build_min_max_tree(cumulative_sum: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """Return a segment tree over `cumulative_sum[1:]`; node k has children 2k and 2k + 1."""
    leaf_count = 1
    while leaf_count * LEAF_SIZE < len(cumulative_sum) - 1:
        leaf_count *= 2
    node_min, node_max = np.empty(2 * leaf_count), np.empty(2 * leaf_count)
    for leaf in range(leaf_count):
        minimum, maximum = np.inf, -np.inf
        for i in range(leaf * LEAF_SIZE + 1, min((leaf + 1) * LEAF_SIZE + 1, len(cumulative_sum))):
            minimum = min(minimum, cumulative_sum[i])
            maximum = max(maximum, cumulative_sum[i])
        node_min[leaf_count + leaf] = minimum
        node_max[leaf_count + leaf] = maximum
    for node in range(leaf_count - 1, 0, -1):
        node_min[node] = min(node_min[2 * node], node_min[2 * node + 1])
        node_max[node] = max(node_max[2 * node], node_max[2 * node + 1])
    return leaf_count, node_min, node_max
