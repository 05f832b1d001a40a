"""Calling each probe by a threshold, compared with an HMM that also uses its neighbours."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.hmm.model import Model, build_transition_matrix, decode
from crfcnv_core.states import NEUTRAL, compute_expected_log2

# The example is constructed by hand. States are 0 for loss, 1 for neutral and 2 for gain.
TRUE_STATES = np.repeat([1, 0, 1, 2, 1], [40, 30, 50, 45, 35])
STATE_MEANS = compute_expected_log2(NEUTRAL + np.arange(-1, 2), purity=1)
THRESHOLDS = tuple(step / 20 for step in range(1, 21))  # log2
NOISE_SDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)  # log2
START_PROBABILITIES = np.array([0.25, 0.5, 0.25])
TRANSITION = build_transition_matrix(START_PROBABILITIES, 0.03)


class ErrorCounts(NamedTuple):
    """The probes whose call differs from TRUE_STATES."""

    false_count: int  # neutral probes that are called a loss or a gain
    missed_count: int  # lost or gained probes that are called anything else


def simulate_log2(noise_sd: float) -> np.ndarray:
    """Return the (probes,) log2 ratios of TRUE_STATES. `noise_sd` scales one fixed noise vector."""
    return np.random.default_rng(0).normal(STATE_MEANS[TRUE_STATES], noise_sd)


def call_by_threshold(log2: np.ndarray, threshold: float) -> np.ndarray:
    """Return (probes,) states: loss below `-threshold`, gain above `threshold`, or else neutral."""
    return np.digitize(log2, [-threshold, threshold])


def call_by_hmm(log2: np.ndarray, noise_sd: float) -> np.ndarray:
    """Return the (probes,) Viterbi states of an HMM with the true means and `noise_sd`."""
    model = Model(STATE_MEANS, np.full(3, noise_sd), START_PROBABILITIES, TRANSITION)
    path, _, _ = decode(model.scores(log2, np.array([0, len(log2)])), "viterbi")
    return path


def count_errors(states: np.ndarray) -> ErrorCounts:
    """Compare the (probes,) called `states` with TRUE_STATES."""
    is_wrong, is_neutral = states != TRUE_STATES, TRUE_STATES == 1
    return ErrorCounts(int(is_wrong[is_neutral].sum()), int(is_wrong[~is_neutral].sum()))
