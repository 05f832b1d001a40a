"""An HMM rewritten as a CRF (Yin & Li's Appendix A), then given features that no HMM can have."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from crfcnv_core.crf import linear, optimise
from crfcnv_core.evaluation.metrics import Score, score_path
from crfcnv_core.hmm.model import Model, compute_dirichlet_mean, decode
from crfcnv_core.hmm.supervised import count_transitions
from crfcnv_core.inference import chain
from crfcnv_core.inference.jit import ensure_contiguous
from crfcnv_core.inference.window_medians import compute_window_medians
from crfcnv_core.profile import Profile
from crfcnv_core.teaching.simulation import get_true_states, simulate_array

STATE_COUNT = 3
# Set by hand on the simulated samples.
WINDOW_RADIUS = 2  # probes on each side
ISOLATION_THRESHOLD = 0.45  # log2; a value this far from both of its neighbours is isolated
PENALTY_VARIANCE = 100.0  # σ² of the L2 penalty

# Each stage of training enables one more group of features.
FEATURE_GROUPS = ("probe value", "window median", "step size", "isolated value")
# The group of each feature, in the order of `build_features`.
UNARY_GROUPS = np.array([0, 0, 0, 1, 1, 3, 3])
PAIRWISE_GROUPS = np.array([0, 2])
CHAIN_START_FEATURE = 2  # index of the unary feature that is 1 at a first probe

UNARY_WEIGHT_COUNT = len(UNARY_GROUPS) * STATE_COUNT
WEIGHT_COUNT = UNARY_WEIGHT_COUNT + len(PAIRWISE_GROUPS) * STATE_COUNT**2
WEIGHT_INDEX = linear.WeightIndex(
    unary=np.arange(UNARY_WEIGHT_COUNT).reshape(-1, STATE_COUNT),
    pairwise=np.arange(UNARY_WEIGHT_COUNT, WEIGHT_COUNT).reshape(-1, STATE_COUNT, STATE_COUNT),
    # The step size applies only to changes of state.
    pairwise_scale=np.stack([np.ones((STATE_COUNT, STATE_COUNT)), 1 - np.eye(STATE_COUNT)]),
)


# The waves and outliers violate the HMM's assumptions.
_simulate_profile = partial(simulate_array, noise_sd=0.16, wave_sd=0.1, outlier_fraction=0.03)
# The seed was selected so that each stage removes a mistake. Scores use the test profile.
EXAMPLE_PROFILE = _simulate_profile(3535, 1, 150)


class Prediction(NamedTuple):
    """One model, and its output on the test profile and on EXAMPLE_PROFILE."""

    path: np.ndarray  # (probes,) Viterbi states
    posterior: np.ndarray  # (probes, STATE_COUNT)
    score: Score
    example_path: np.ndarray
    example_posterior: np.ndarray
    weights: np.ndarray  # (WEIGHT_COUNT,); for the HMM, those of the equivalent CRF
    group_count: int  # of FEATURE_GROUPS


class Comparison(NamedTuple):
    """The predictions of the HMM and of each CRF."""

    test_profile: Profile
    hmm: Prediction
    copied: Prediction  # the CRF with the HMM's weights
    without_constant: Prediction  # the same, but without the Gaussian's constant term
    stages: list[Prediction]  # trained CRFs, each with one more of FEATURE_GROUPS

    @property
    def predictions(self) -> list[Prediction]:
        """Those of every CRF: `copied`, the `stages`, and then `without_constant`."""
        return [self.copied, *self.stages, self.without_constant]

    def count_wrong_probes(self, prediction: Prediction) -> int:
        """Return the number of test probes whose state `prediction` calls wrongly."""
        return int((prediction.path != get_true_states(self.test_profile)).sum())


class ScoreTerms(NamedTuple):
    """The features of one probe that follows a neutral probe, and their weights."""

    values: np.ndarray  # (features,) the constant 1, then each enabled group's features
    weights: np.ndarray  # (STATE_COUNT, features)

    @property
    def scores(self) -> np.ndarray:
        """(STATE_COUNT,) what entering each state adds to a path's score."""
        return self.weights @ self.values


def compare() -> Comparison:
    """Fit every model to one simulated profile, and evaluate it on another."""
    training_profile, test_profile = _simulate_profile(1, 60, 200), _simulate_profile(2, 60, 200)
    hmm = _estimate_hmm(training_profile)
    hmm_weights = convert_hmm_to_weights(hmm)

    def predict(
        build_potentials: Callable[[Profile], chain.LogPotentials],
        weights: np.ndarray,
        group_count: int = 1,
    ) -> Prediction:
        path, posterior, _ = decode(build_potentials(test_profile), "viterbi")
        score = score_path(get_true_states(test_profile), path, test_profile.offsets)
        example_path, example_posterior, _ = decode(build_potentials(EXAMPLE_PROFILE), "viterbi")
        return Prediction(
            path, posterior, score, example_path, example_posterior, weights, group_count
        )

    def predict_with_crf(weights: np.ndarray, group_count: int = 1) -> Prediction:
        def build_potentials(profile: Profile) -> chain.LogPotentials:
            features = build_features(profile, group_count)
            return linear.compute_potentials(features, WEIGHT_INDEX, weights)

        return predict(build_potentials, weights, group_count)

    return Comparison(
        test_profile,
        hmm=predict(lambda profile: hmm.scores(profile.log2, profile.offsets), hmm_weights),
        copied=predict_with_crf(hmm_weights),
        without_constant=predict_with_crf(convert_hmm_to_weights(hmm, include_constant=False)),
        stages=[
            predict_with_crf(weights, group_count)
            for group_count, weights in enumerate(_train_stages(training_profile), 1)
        ],
    )


def compute_score_terms(crf: Prediction, probe_index: int) -> ScoreTerms:
    """Return the terms of `crf` at a probe of EXAMPLE_PROFILE other than the first."""
    features = build_features(EXAMPLE_PROFILE, crf.group_count)
    values = np.append(features.pairwise[probe_index, :, 0], features.unary[probe_index, :, 0])
    pairwise_weights = crf.weights[WEIGHT_INDEX.pairwise] * WEIGHT_INDEX.pairwise_scale
    weights = np.vstack([pairwise_weights[:, 1], crf.weights[WEIGHT_INDEX.unary]])
    groups = np.append(PAIRWISE_GROUPS, UNARY_GROUPS)
    is_shown = groups < crf.group_count
    is_shown[len(PAIRWISE_GROUPS) + CHAIN_START_FEATURE] = False
    order = np.flatnonzero(is_shown)[np.argsort(groups[is_shown], kind="stable")]
    return ScoreTerms(values[order], weights[order].T)


def convert_hmm_to_weights(hmm: Model, include_constant: bool = True) -> np.ndarray:
    """Return the (WEIGHT_COUNT,) CRF weights that are equivalent to a Gaussian HMM.

    Expanding log N(x; μ, s²) = (μ/s²)·x − x²/2s² + κ gives two weights and a constant. Yin & Li
    have no feature for κ. But a path enters a state once at each probe, so κ can be added to the
    start weights and the transition weights.

    Args:
        hmm: A model with STATE_COUNT states and no outlier component.
        include_constant: Whether to add κ. Without it, the two models differ.
    """
    constant = np.zeros(STATE_COUNT)
    if include_constant:
        constant = -(hmm.means**2) / (2 * hmm.sds**2) - np.log(hmm.sds * np.sqrt(2 * np.pi))
    weights = np.zeros(WEIGHT_COUNT)
    weights[WEIGHT_INDEX.unary[0]] = hmm.means / hmm.sds**2
    weights[WEIGHT_INDEX.unary[1]] = -1 / (2 * hmm.sds**2)
    weights[WEIGHT_INDEX.unary[CHAIN_START_FEATURE]] = np.log(hmm.start) + constant
    weights[WEIGHT_INDEX.pairwise[0]] = np.log(hmm.transition) + constant
    return weights


def build_features(profile: Profile, group_count: int = 1) -> linear.Features:
    """Return the features of `profile`, with zeros beyond the first `group_count` groups."""
    log2, offsets = ensure_contiguous(profile.log2), profile.offsets
    probe_indices = np.arange(len(log2))
    is_chain_start = np.isin(probe_indices, offsets)
    median = compute_window_medians(log2, offsets, WINDOW_RADIUS, WINDOW_RADIUS)
    neighbour_distance = np.minimum(abs(log2 - np.roll(log2, 1)), abs(log2 - np.roll(log2, -1)))
    isolated = np.where(neighbour_distance > ISOLATION_THRESHOLD, log2, 0)
    median_before = np.roll(compute_window_medians(log2, offsets, 2 * WINDOW_RADIUS, 0), 1)
    median_after = compute_window_medians(log2, offsets, 0, 2 * WINDOW_RADIUS)

    unary = np.column_stack(
        [log2, log2**2, is_chain_start, median, median**2, isolated, isolated**2]
    )
    pairwise = np.column_stack([np.ones(len(log2)), median_after - median_before])
    unary[:, group_count <= UNARY_GROUPS] = 0
    pairwise[:, group_count <= PAIRWISE_GROUPS] = 0
    return linear.Features(
        unary=unary[..., None].repeat(STATE_COUNT, 2),
        pairwise=pairwise[..., None],
        transition_index=probe_indices,
        fixed_states=np.full(len(log2), linear.UNCONSTRAINED, np.int8),
        offsets=offsets,
    )


def _estimate_hmm(profile: Profile) -> Model:
    """Return the maximum-likelihood HMM of the labels, with smoothed transition counts."""
    states = get_true_states(profile)
    log2_by_state = [profile.log2[states == state] for state in range(STATE_COUNT)]
    state_frequencies = np.bincount(states) / len(states)
    transition_counts = count_transitions(states, profile.offsets, STATE_COUNT)
    return Model(
        means=np.array([values.mean() for values in log2_by_state]),
        sds=np.array([values.std() for values in log2_by_state]),
        start=state_frequencies,
        transition=compute_dirichlet_mean(state_frequencies, 1, transition_counts),
    )


def _train_stages(profile: Profile) -> Iterator[np.ndarray]:
    """Yield the MAP weights with one, two and more of FEATURE_GROUPS."""
    prior = optimise.Prior(np.zeros(WEIGHT_COUNT), np.full(WEIGHT_COUNT, -np.inf))
    states = get_true_states(profile)
    for group_count in range(1, len(FEATURE_GROUPS) + 1):
        features = build_features(profile, group_count)._replace(fixed_states=states)
        loss = linear.NegativeLogLikelihood([features], WEIGHT_INDEX, WEIGHT_COUNT)
        yield next(optimise.solve_newton_path(loss, prior, [PENALTY_VARIANCE]))
