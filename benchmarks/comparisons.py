"""Both sides of each comparison with a peer, on the same data.

`time_*` functions return a peer's seconds, and `measure_*` functions return crfcnv's cost.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import crfcnv
import numpy as np
from pyarrow import csv

from benchmarks import peers
from benchmarks.features import BenchmarkData
from benchmarks.measure import Cost, measure_function, read_peak_megabytes
from benchmarks.workload import Workload
from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.caller import select_labelled_probes
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    U_GRID,
    Fold,
    create_folds,
    search_grid,
)
from crfcnv_core.hmm.model import Model, build_transition_matrix
from crfcnv_core.inference import chain
from crfcnv_core.inference.window_medians import compute_window_medians
from crfcnv_core.states import merge_states

# An arbitrary four-state model; the timings do not depend on its values.
STATIONARY_DISTRIBUTION = np.array([0.2, 0.5, 0.2, 0.1])
HMM = Model(
    np.array([-0.4, 0, 0.3, 0.7]),
    np.full(4, 0.15),
    STATIONARY_DISTRIBUTION,
    build_transition_matrix(STATIONARY_DISTRIBUTION, 0.01),
)


def time_dnacopy(workload: Workload, directory: Path) -> float:
    """Return DNAcopy's seconds to segment the workload."""
    segmentations = peers.run_dnacopy(BenchmarkData(workload, directory).profiles)
    return sum(segmentation.seconds for segmentation in segmentations)


def time_cnvkit(workload: Workload, directory: Path, method: str) -> float:
    """Return the seconds that CNVkit's `method` takes to segment the workload."""
    [warm_up] = crfcnv.simulate(1, chromosomes=1)
    profiles = BenchmarkData(workload, directory).profiles
    _, *segmentations = peers.run_cnvkit([warm_up, *profiles], method)
    return sum(segmentation.seconds for segmentation in segmentations)


def time_pyarrow(workload: Workload, directory: Path) -> float:
    """Return PyArrow's seconds to parse the table of a single-sample workload."""
    [path] = BenchmarkData(workload, directory).files
    parse_options = csv.ParseOptions(delimiter="\t")
    return measure_function(partial(csv.read_csv, path, parse_options=parse_options)).seconds


def time_hmmlearn(workload: Workload, directory: Path) -> dict[str, float]:
    """Return hmmlearn's seconds for "viterbi" and "posteriors" on a single-sample workload."""
    [profile] = BenchmarkData(workload, directory).profiles
    return peers.time_hmmlearn(profile, HMM.start, HMM.transition, HMM.means, HMM.sds)


def measure_hmm(workload: Workload, directory: Path) -> dict[str, Cost]:
    """Return the costs of "viterbi" and "posteriors", including emissions as hmmlearn does."""
    [profile] = BenchmarkData(workload, directory).profiles

    def run_inference(infer: Callable, values: np.ndarray, offsets: np.ndarray) -> None:
        infer(HMM.scores(values, offsets))

    costs = {}
    for task, infer in (("viterbi", chain.decode_viterbi), ("posteriors", chain.compute_posterior)):
        run_inference(infer, profile.log2[:9], np.array([0, 9]))  # warm-up
        costs[task] = measure_function(partial(run_inference, infer, profile.log2, profile.offsets))
    return costs


def measure_grid_search(workload: Workload | str, use_adaptive_crf: bool = False) -> Cost:
    """Measure every fit of the grid, with features and validation.

    Args:
        workload: Simulated data, or the name of a built-in data set.
        use_adaptive_crf: Whether to fit the adaptive CRF instead of the paper's.

    Returns:
        The time of the search, and the peak memory of the whole process.
    """
    paper_crf, folds = _create_protocol(workload)
    caller = AdaptiveCRF() if use_adaptive_crf else paper_crf
    list(search_grid(caller, create_folds(crfcnv.simulate(3)), [1], [1.0]))  # warm-up
    cost = measure_function(lambda: list(search_grid(caller, folds)), time_budget=2)
    return Cost(cost.seconds, read_peak_megabytes())


def time_crfsuite(workload: Workload | str, stride: int) -> float:
    """Return CRFsuite's seconds for the same grid, extrapolated from one fit in every `stride`."""
    caller, folds = _create_protocol(workload)
    fits = [(fold, u, sigma2) for fold in folds for u in U_GRID for sigma2 in SIGMA2_GRID]
    timed_fits = fits[stride // 2 :: stride]
    sigma2_by_row: dict[tuple[Fold, int], list[float]] = {}
    for fold, u, sigma2 in timed_fits:
        sigma2_by_row.setdefault((fold, u), []).append(sigma2)
    seconds = sum(
        peers.time_crfsuite(_build_sequences(fold, u, caller.states), sigma2_values)
        for (fold, u), sigma2_values in sigma2_by_row.items()
    )
    return seconds * len(fits) / len(timed_fits)


def _create_protocol(workload: Workload | str) -> tuple[PaperCRF, list[Fold]]:
    """The paper's rotation on a built-in data set, or its single split of simulated samples."""
    if isinstance(workload, str):
        return PaperCRF(states=3), create_folds(crfcnv.dataset(workload))
    profiles = crfcnv.simulate(**workload.simulation_options)
    training_count = workload.sample_count // 2
    return PaperCRF(states=6), [Fold(profiles[:training_count], profiles[training_count:], [])]


def _build_sequences(fold: Fold, u: int, state_count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The window medians and labels of each training chromosome."""
    sequences = []
    for profile in select_labelled_probes(fold.train):
        medians = compute_window_medians(profile.log2, profile.offsets, u, u)
        labels = merge_states(np.asarray(profile.copy_number), state_count)
        sequences += [(medians[probes], labels[probes]) for _, probes in profile.iter_chromosomes()]
    return sequences
