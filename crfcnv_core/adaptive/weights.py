"""The adaptive CRF's weights: their order, their bounds, and the features that they multiply."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from crfcnv_core.crf.linear import WeightIndex
from crfcnv_core.states import NEUTRAL

WEIGHTS_PATH = files("crfcnv_data") / "adaptive-weights.json"


class WeightSpec(NamedTuple):
    """One weight. Its values here are those of an unscaled feature, before FEATURE_SCALE.

    Attributes:
        group: Display name of the feature group.
        lower_bound: A negative weight on evidence would invert the calls on unusual data.
        hmm_value: The value that makes the CRF roughly an HMM; the prior mean in `train`.
    """

    group: str
    lower_bound: float = -np.inf
    hmm_value: float = 0.0


STATE_BIAS, GAUSSIAN_VALUES = "State bias", "Probe values, as in an HMM"
UNSHIPPED_GROUPS = (STATE_BIAS, GAUSSIAN_VALUES)  # zero until the user's labels change them

# Model files store the weights positionally, so this order is part of their format.
EMISSION, LOSS_BIAS, GAIN_BIAS, FOCAL_EVENT, CHROMOSOME_END, GAUSSIAN_EMISSION = range(6)
UNARY_WEIGHTS = (
    WeightSpec("Probe values", lower_bound=0.0, hmm_value=0.9),
    WeightSpec(STATE_BIAS),
    WeightSpec(STATE_BIAS),
    WeightSpec("Empty bins and focal events", lower_bound=1.0, hmm_value=1.0),  # bound set by hand
    WeightSpec("Chromosome ends"),
    WeightSpec(GAUSSIAN_VALUES, lower_bound=0.0),
)
PAIRWISE_WEIGHTS = (
    WeightSpec("Transition cost"),  # any transition
    WeightSpec("Transition cost"),  # to or from a state two or more copies from neutral
    WeightSpec("Gaps between probes", lower_bound=0.0),
    WeightSpec("Sample transition rates", lower_bound=0.0, hmm_value=1.0),  # overall
    WeightSpec("Sample transition rates", lower_bound=0.0),  # between two altered states
    WeightSpec("Sample transition rates", lower_bound=0.0, hmm_value=1.0),  # of each state
)
WEIGHT_SPECS = UNARY_WEIGHTS + PAIRWISE_WEIGHTS

# Factor on every feature, which sets how far labels move the weights at a given σ². Set by hand;
# also part of the model file format.
FEATURE_SCALE = 0.07

FEATURE_GROUPS = [spec.group for spec in WEIGHT_SPECS]
LOWER_BOUNDS = np.array([spec.lower_bound for spec in WEIGHT_SPECS]) / FEATURE_SCALE
HMM_WEIGHTS = np.array([spec.hmm_value for spec in WEIGHT_SPECS]) / FEATURE_SCALE


@cache
def load_shipped_weights() -> tuple[float, ...]:
    """Return the weights that `crfcnv_core.adaptive.train` wrote, in the order of WEIGHT_SPECS."""
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=tuple[float, ...])


@cache
def build_weight_index(copy_numbers: tuple[int, ...]) -> WeightIndex:
    """Tie the features to the weights.

    Args:
        copy_numbers: The copy number of each state.

    Returns:
        The index. Pairwise features are in the order of PAIRWISE_WEIGHTS, whose last weight is
        shared by one feature per state.
    """
    copy_number = np.array(copy_numbers)
    state_count = len(copy_numbers)
    is_altered = copy_number != NEUTRAL
    is_extreme = (abs(copy_number - NEUTRAL) > 1).astype(float)

    # Each of these is a (states, states) factor, which is zero where a feature does not apply.
    any_transition = 1.0 - np.eye(state_count)
    extreme_state_count = any_transition * np.add.outer(is_extreme, is_extreme)
    between_altered = any_transition * np.outer(is_altered, is_altered)
    involves_state = [
        any_transition * np.logical_or.outer(is_state, is_state)
        for is_state in np.eye(state_count, dtype=bool)
    ]
    pairwise_scale = np.array(
        [
            any_transition,
            extreme_state_count,
            any_transition,
            any_transition,
            between_altered,
            *involves_state,
        ]
    )
    pairwise_weight = np.arange(len(pairwise_scale)).clip(max=len(PAIRWISE_WEIGHTS) - 1)
    return WeightIndex(
        unary=np.repeat(np.arange(len(UNARY_WEIGHTS))[:, None], state_count, axis=1),
        pairwise=np.full(pairwise_scale.shape, len(UNARY_WEIGHTS) + pairwise_weight[:, None, None]),
        pairwise_scale=FEATURE_SCALE * pairwise_scale,
    )
