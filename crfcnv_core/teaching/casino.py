"""Baum-Welch on one hidden path, observed as dice rolls and as log2 ratios."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from crfcnv_core.hmm.model import (
    Model,
    Prior,
    build_transition_matrix,
    compute_dirichlet_mean,
    decode,
    iter_baum_welch,
)
from crfcnv_core.inference import chain

# The example is constructed by hand. State 0 is the fair die, or two copies; state 1 is the
# loaded die, or three copies.
SEED = 6
SEQUENCE_LENGTH = 300
ITERATION_COUNT = 30
FACE_COUNT = 6
OFFSETS = np.array([0, SEQUENCE_LENGTH])
START_PROBABILITIES = np.full(2, 0.5)
TRUE_TRANSITION = build_transition_matrix(START_PROBABILITIES, 0.1)  # one switch in 20 rolls
INITIAL_TRANSITION = build_transition_matrix(START_PROBABILITIES, 0.4)
TRUE_FACE_PROBABILITIES = np.array([[1 / 6] * 6, [0.1] * 5 + [0.5]])
INITIAL_FACE_PROBABILITIES = np.array([[1 / 6] * 6, [0.16] * 5 + [0.2]])
TRUE_GAUSSIAN_MODEL = Model(
    np.array([0.0, 0.5]), np.full(2, 0.25), START_PROBABILITIES, TRUE_TRANSITION
)
INITIAL_GAUSSIAN_MODEL = Model(
    np.array([0.17, 0.23]), np.full(2, 0.5), START_PROBABILITIES, INITIAL_TRANSITION
)
# It has no strength, and only bounds the estimates.
GAUSSIAN_PRIOR = Prior(
    Model(np.array([-0.2, 0.8]), np.full(2, 0.25), START_PROBABILITIES, INITIAL_TRANSITION)
)


class DecodedModel(NamedTuple):
    """A model's parameters, and its inferences from the observations."""

    emission: np.ndarray  # (2, len(support)) probability or density
    transition: np.ndarray  # (2, 2)
    path: np.ndarray  # (SEQUENCE_LENGTH,) Viterbi states
    posterior: np.ndarray  # (SEQUENCE_LENGTH, 2)
    log_likelihood: float


class Experiment(NamedTuple):
    """Observations, and the models that Baum-Welch estimates from them without `hidden_path`."""

    observations: np.ndarray  # (SEQUENCE_LENGTH,)
    hidden_path: np.ndarray  # (SEQUENCE_LENGTH,)
    support: np.ndarray  # the values at which the emissions are tabulated
    true_model: DecodedModel
    iterations: list[DecodedModel]  # the initial model, then ITERATION_COUNT updates


def run_dice_experiment() -> Experiment:
    """Return Baum-Welch with categorical emissions, on rolls from 1 to 6."""
    rng = np.random.default_rng(SEED)
    hidden_path = _sample_hidden_path(rng)
    faces = np.array([rng.choice(FACE_COUNT, p=TRUE_FACE_PROBABILITIES[s]) for s in hidden_path])

    def build_potentials(emission: np.ndarray, transition: np.ndarray) -> chain.LogPotentials:
        return chain.build_homogeneous_potentials(
            np.log(emission.T[faces]), np.log(START_PROBABILITIES), np.log(transition), OFFSETS
        )

    emission, transition = INITIAL_FACE_PROBABILITIES, INITIAL_TRANSITION
    iterations = []
    for _ in range(ITERATION_COUNT + 1):
        potentials = build_potentials(emission, transition)
        iterations.append(DecodedModel(emission, transition, *decode(potentials, "viterbi")))
        _, marginals, transition_counts = chain.compute_posterior(
            potentials, count_transitions=True
        )
        emission = compute_dirichlet_mean(emission, 0, marginals.T @ np.eye(FACE_COUNT)[faces])
        transition = compute_dirichlet_mean(transition, 0, transition_counts[0])

    inferences = decode(build_potentials(TRUE_FACE_PROBABILITIES, TRUE_TRANSITION), "viterbi")
    true_model = DecodedModel(TRUE_FACE_PROBABILITIES, TRUE_TRANSITION, *inferences)
    return Experiment(faces + 1, hidden_path, np.arange(1, FACE_COUNT + 1), true_model, iterations)


def run_log_ratio_experiment() -> Experiment:
    """Return Baum-Welch with Gaussian emissions, on the hidden path of `run_dice_experiment`."""
    rng = np.random.default_rng(SEED)
    hidden_path = _sample_hidden_path(rng)
    log2 = rng.normal(TRUE_GAUSSIAN_MODEL.means[hidden_path], TRUE_GAUSSIAN_MODEL.sds[hidden_path])
    support = np.linspace(-0.9, 1.4, 93)

    def decode_model(model: Model) -> DecodedModel:
        log_densities, _ = model.compute_emissions(support)
        inferences = decode(model.scores(log2, OFFSETS), "viterbi")
        return DecodedModel(np.exp(log_densities.T), model.transition, *inferences)

    estimates = iter_baum_welch(INITIAL_GAUSSIAN_MODEL, GAUSSIAN_PRIOR, log2, OFFSETS)
    iterations = [decode_model(model) for model, _ in islice(estimates, ITERATION_COUNT + 1)]
    iterations += iterations[-1:] * (ITERATION_COUNT + 1 - len(iterations))  # after convergence
    return Experiment(log2, hidden_path, support, decode_model(TRUE_GAUSSIAN_MODEL), iterations)


def _sample_hidden_path(rng: np.random.Generator) -> np.ndarray:
    prior = TRUE_GAUSSIAN_MODEL.build_potentials(np.zeros((SEQUENCE_LENGTH, 2)), OFFSETS)
    return chain.sample_paths(prior, 1, rng)[0]
