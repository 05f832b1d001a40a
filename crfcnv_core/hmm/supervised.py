"""Supervised estimation of a Gaussian HMM's parameters, by counting labelled probes."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.hmm.model import Model, build_transition_matrix, compute_dirichlet_mean
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_core.profile import Profile
from crfcnv_core.states import STATE_RANGES

# All of these constants were set by hand.
# Floor of the noise SD, in log2: that of constant data is 0.
MIN_NOISE_SD = 0.01
# Smallest gap between adjacent state means, in noise SDs.
MIN_MEAN_GAP_SD = 0.25
# Limits on the factor by which one sample scales the state means.
SCALE_FACTOR_RANGE = (0.3, 3)
# Quantiles of the training samples' scale factors that are kept; earlier ones win ties.
SCALE_FACTOR_QUANTILES = (0.5, 0.25, 0.75, 0.1, 0.9, 0, 1)
# Residuals are winsorised at this many noise SDs.
RESIDUAL_CLIP_SD = 5
# Pseudo-count of probes for a relative SD of 1.
SD_PRIOR_STRENGTH = 10
# Pseudo-count of steps for each row of the prior transition matrix.
TRANSITION_PRIOR_STRENGTH = 10
# Probability per probe that the prior transition matrix redraws the state.
PRIOR_REDRAW_PROBABILITY = 0.01


class LearnedParameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """HMM parameters from labels, in a form that transfers across noise levels and purities.

    Attributes:
        copy_numbers: The copy number of each state, increasing.
        means: Each state's log2 ratio.
        relative_sds: Each state's standard deviation, in units of the sample's noise SD.
        start: Each state's initial probability.
        transition: Probabilities from the row's state to the column's.
        scale_factors: Multipliers of `means` observed among the training samples.
        stiffness: Log10 penalty on changes of state; added to the `stiffness` setting.
    """

    copy_numbers: tuple[int, ...]
    means: tuple[float, ...]
    relative_sds: tuple[float, ...]
    start: tuple[float, ...]
    transition: tuple[tuple[float, ...], ...]
    scale_factors: tuple[float, ...]
    stiffness: Annotated[int, msgspec.Meta(ge=0, le=12)] = 0

    def __post_init__(self) -> None:
        state_count, max_state_count = len(self.copy_numbers), max(STATE_RANGES)
        if not 0 < state_count <= max_state_count:
            raise ValueError(f"copy_numbers has {state_count} states, not 1 to {max_state_count}")
        positive_fields = {
            "relative_sds": self.relative_sds,
            "start": self.start,
            **{f"transition[{index}]": row for index, row in enumerate(self.transition)},
        }
        fields = {"means": self.means, "transition": self.transition, **positive_fields}
        for name, values in fields.items():
            if len(values) != state_count:
                raise ValueError(f"{name} has length {len(values)}, not {state_count}")
        for name, values in positive_fields.items():
            if not min(values) > 0:
                raise ValueError(f"{name} must be positive, but contains {min(values)}")
        if not self.scale_factors:
            raise ValueError("scale_factors is empty")

    def build_models(self, noise_sd: float) -> list[Model]:
        """Return a model for each scale factor, for a sample with this noise SD in log2."""
        means, relative_sds, start = np.array([self.means, self.relative_sds, self.start])
        transition = np.array(self.transition)
        return [
            Model(means * scale_factor, relative_sds * noise_sd, start, transition)
            for scale_factor in self.scale_factors
        ]


def estimate_parameters(profiles: Sequence[Profile]) -> LearnedParameters:
    """Estimate the parameters of the states that occur in the labels.

    Args:
        profiles: Samples in which every probe is labelled.

    Returns:
        The parameters, with a stiffness of 0.

    Raises:
        InputError: The labels are negatively correlated with the log2 ratios.
    """
    values = np.concatenate([profile.log2 for profile in profiles])
    labels = np.concatenate([np.asarray(profile.copy_number) for profile in profiles])
    if (labels - labels.mean()) @ values < 0:
        raise InputError(
            "the labels disagree with the data: a higher copy_number must have higher log2 values."
        )
    copy_numbers, state_index = np.unique(labels, return_inverse=True)
    state_count = len(copy_numbers)
    probe_counts = np.bincount(state_index)
    paths = np.split(state_index, np.cumsum([len(profile) for profile in profiles])[:-1])

    medians = np.array([np.median(values[state_index == state]) for state in range(state_count)])
    min_gap = MIN_MEAN_GAP_SD * estimate_positive_noise_sd(values)
    means = _enforce_increasing(medians, int(probe_counts.argmax()), min_gap)

    scale_factors, squared_residuals = [], []
    transition_counts = np.zeros((state_count, state_count), np.int64)
    for profile, path in zip(profiles, paths, strict=True):
        scale_factor, residuals = _fit_scale_factor(profile.log2, means[path])
        scale_factors.append(scale_factor)
        squared_residuals.append(residuals**2)
        transition_counts += count_transitions(path, profile.offsets, state_count)

    square_sums = np.bincount(state_index, np.concatenate(squared_residuals))
    relative_sds = np.sqrt((square_sums + SD_PRIOR_STRENGTH) / (probe_counts + SD_PRIOR_STRENGTH))
    frequencies = probe_counts / probe_counts.sum()
    transition = compute_dirichlet_mean(
        build_transition_matrix(frequencies, PRIOR_REDRAW_PROBABILITY),
        TRANSITION_PRIOR_STRENGTH,
        transition_counts,
    )
    quantiles = np.quantile(scale_factors, SCALE_FACTOR_QUANTILES).tolist()
    return LearnedParameters(
        copy_numbers=tuple(copy_numbers.tolist()),
        means=tuple(means.tolist()),
        relative_sds=tuple(relative_sds.tolist()),
        start=tuple(frequencies.tolist()),
        transition=tuple(map(tuple, transition.tolist())),
        scale_factors=tuple(dict.fromkeys(quantiles)),
    )


def estimate_positive_noise_sd(values: np.ndarray) -> float:
    """Return the noise SD of (probes,) log2 `values`, and at least MIN_NOISE_SD."""
    return max(estimate_noise_sd(values), MIN_NOISE_SD)


def count_transitions(path: np.ndarray, offsets: np.ndarray, state_count: int) -> np.ndarray:
    """Count the transitions within chromosomes.

    Args:
        path: (probes,) state indices.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        state_count: Number of states.

    Returns:
        (states, states) counts from the row's state to the column's.
    """
    pair_index = np.delete(path[:-1] * state_count + path[1:], offsets[1:-1] - 1)
    return np.bincount(pair_index, minlength=state_count**2).reshape(state_count, state_count)


def _fit_scale_factor(values: np.ndarray, expected: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the ridge estimate, shrunk towards 1, and the winsorised standardised residuals."""
    scale_factor = np.clip((expected @ values + 1) / (expected @ expected + 1), *SCALE_FACTOR_RANGE)
    residuals = (values - scale_factor * expected) / estimate_positive_noise_sd(values)
    return scale_factor, residuals.clip(-RESIDUAL_CLIP_SD, RESIDUAL_CLIP_SD)


def _enforce_increasing(means: np.ndarray, anchor_index: int, min_gap: float) -> np.ndarray:
    """Move means away from the anchor until adjacent ones increase by at least `min_gap`."""
    ramp = min_gap * np.arange(len(means))
    detrended = means - ramp
    below = np.minimum.accumulate(detrended[anchor_index::-1])[::-1]
    above = np.maximum.accumulate(detrended[anchor_index:])
    return ramp + np.append(below[:-1], above)
