"""The hot loops against the machine's arithmetic and memory limits (roofline), on one thread."""

from functools import partial

import crfcnv
import numpy as np

from benchmarks.measure import measure_function
from benchmarks.workload import Workload
from crfcnv_core.cbs import permutation
from crfcnv_core.crf.linear import compute_log_partition, concatenate_features
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.inference import chain

EXP_OPERATIONS = 26  # counted in `simd.exp`
# Two chords of ten operations each, in single precision, which counts half.
SCREEN_OPERATIONS = 10


def measure_machine_limits() -> tuple[float, float]:
    """Return the double-precision FLOP/s of a matrix product, and the bytes/s of a copy."""
    matrix, source, destination = np.ones((1000, 1000)), np.ones(2**24), np.ones(2**24)
    product_cost = measure_function(partial(np.matmul, matrix, matrix))
    copy_cost = measure_function(partial(np.copyto, destination, source))
    return 2 * len(matrix) ** 3 / product_cost.seconds, 2 * source.nbytes / copy_cost.seconds


def measure_loops(workload: Workload) -> dict[str, tuple[float, float, float]]:
    """Return each loop's seconds, required operations and required bytes, all per probe."""
    profiles = crfcnv.simulate(**workload.simulation_options)
    model = PaperCRF().fit(crfcnv.simulate(seed=workload.seed))
    features = concatenate_features(
        [chunk for profile in profiles for chunk in model.iter_features(profile)]
    )
    probe_count, _, state_count = features.unary.shape
    pair_count = state_count**2
    unary = np.random.default_rng(workload.seed).standard_normal((probe_count, state_count))
    potentials = chain.build_homogeneous_potentials(
        unary, np.zeros(state_count), 5 * np.eye(state_count), features.offsets
    )
    forward_backward_operations = 6 * pair_count + EXP_OPERATIONS * state_count
    feature_count = 3 * state_count + pair_count
    pool, order = permutation._create_pool(unary[:10_000, 0].copy(), np.zeros(1, np.uint64))
    screen = partial(
        permutation._screen_permutations, pool, order, np.ones(len(order)), np.ones((2, 2))
    )
    # The task, its number of probes, and the operations and bytes per probe.
    loops = {
        f"Viterbi, {state_count} states": (
            partial(chain.decode_viterbi, potentials),
            probe_count,
            2 * pair_count + state_count,
            8 * state_count + 5,
        ),
        f"Posteriors, {state_count} states": (
            partial(chain.compute_posterior, potentials),
            probe_count,
            forward_backward_operations,
            16 * state_count + 4,
        ),
        "The paper's gradient": (
            partial(
                compute_log_partition, features, model.build_weight_index(), model.get_weights()
            ),
            probe_count,
            forward_backward_operations + EXP_OPERATIONS * pair_count + 4 * feature_count,
            8 * feature_count,
        ),
        "CBS's screen, a permutation": (
            screen,
            len(order) * permutation.PERMUTATION_LANES,
            SCREEN_OPERATIONS,
            0,  # its data stays in the CPU cache
        ),
    }
    for task, *_ in loops.values():
        task()  # compiles the kernels
    return {
        name: (measure_function(task).seconds / count, operation_count, byte_count)
        for name, (task, count, operation_count, byte_count) in loops.items()
    }
