"""The paper's grid search on so few labels that weak regularisation overfits."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.crf import linear
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.evaluation.cross_validation import (
    U_GRID,
    Fold,
    GridResult,
    fit_regularisation_path,
)
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.teaching.simulation import simulate_array

# Set by hand, so that the validation error has a minimum inside the grid.
PROBES_PER_CHROMOSOME = 80
NOISE_SD = 0.25
OUTLIER_FRACTION = 0.03
TRAINING_PROFILE = simulate_array(
    1, 1, PROBES_PER_CHROMOSOME, NOISE_SD, outlier_fraction=OUTLIER_FRACTION
)
VALIDATION_PROFILE = simulate_array(
    100, 30, PROBES_PER_CHROMOSOME, NOISE_SD, outlier_fraction=OUTLIER_FRACTION
)


class GridFit(NamedTuple):
    """One model of the grid, scored on both profiles."""

    validation: GridResult
    training: GridResult
    training_path: np.ndarray  # (probes,) copy numbers called on TRAINING_PROFILE


class ProbeFeatures(NamedTuple):
    """The features of one probe and of the transition into it."""

    window: slice  # the probes whose median it uses
    medians: np.ndarray  # (probes,) the window median of every probe
    transition_features: np.ndarray  # (states, states) the paper's h
    unary_potentials: np.ndarray  # (states,)


def fit_grid() -> list[GridFit]:
    """Return the three-state paper's CRF at each grid cell, by ascending u, then ascending σ²."""
    fold = Fold([TRAINING_PROFILE], [VALIDATION_PROFILE], [])
    fits = []
    for u in U_GRID:
        for validation in fit_regularisation_path(PaperCRF(states=3), fold, u):
            calls = validation.model.call(TRAINING_PROFILE)
            training = GridResult(validation.model, score_calls([calls]))
            fits.append(GridFit(validation, training, calls.path))
    return fits


def compute_probe_features(model: LinearCRF, probe_index: int) -> ProbeFeatures:
    """Return what a trained paper's CRF computes at one probe of TRAINING_PROFILE."""
    features = next(model.iter_features(TRAINING_PROFILE, training=True))
    potentials = linear.compute_potentials(
        features, model.build_weight_index(), model.get_weights()
    )
    state_count = len(model.get_copy_numbers())
    window_start = max(probe_index - model.u, 0)
    window_stop = min(probe_index + model.u + 1, len(TRAINING_PROFILE))
    return ProbeFeatures(
        window=slice(window_start, window_stop),
        medians=features.unary[:, 0, 0],
        transition_features=features.pairwise[probe_index, 0].reshape(state_count, state_count),
        unary_potentials=potentials.unary[probe_index],
    )
