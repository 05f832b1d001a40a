"""Train the shipped weights on simulated samples: `python -m crfcnv_core.adaptive.train`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from crfcnv_core.adaptive.features import FeatureBuilder
from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.adaptive.supervision import find_inconsistent_labels
from crfcnv_core.adaptive.weights import (
    FEATURE_GROUPS,
    FEATURE_SCALE,
    HMM_WEIGHTS,
    LOWER_BOUNDS,
    UNSHIPPED_GROUPS,
    WEIGHTS_PATH,
)
from crfcnv_core.crf.linear import Derivatives, NegativeLogLikelihood
from crfcnv_core.crf.optimise import Prior, solve_newton_path
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.platforms import simulate_platform_cohort
from crfcnv_core.simulate.tumours import simulate_tumours
from crfcnv_core.states import UNLABELLED

# Samples with platform artefacts. Few of them are ideal, so half as many ideal tumours are added.
SAMPLE_COUNT = 240
PLATFORM_SEED = 0
# Differs from the seed of the dashboard's default dataset, on which the model is scored.
TUMOUR_SEED = 1000
# A prior variance of 1 on the weights of the unscaled features.
SIGMA2 = 1 / FEATURE_SCALE**2
# Limit for `find_inconsistent_labels`, set by hand. Simulated labels are correct, so a mismatch
# is a calibration error, for which the weights must not compensate.
MAX_LABEL_Z = 2.5


def build_training_likelihood(sample_count: int = SAMPLE_COUNT) -> NegativeLogLikelihood:
    """Return the loss on `sample_count` platform samples and half as many ideal tumours."""
    model = AdaptiveCRF()
    profiles = [
        *simulate_platform_cohort(sample_count, PLATFORM_SEED),
        *simulate_tumours(sample_count // 2, TUMOUR_SEED),
    ]
    builders = map(model.create_feature_builder, profiles)
    return model.build_loss([_remove_inconsistent_chromosomes(builder) for builder in builders])


def _remove_inconsistent_chromosomes(builder: FeatureBuilder) -> Profile:
    """Unlabel whole chromosomes, since complete labels train faster than partial ones."""
    profile, is_inconsistent = builder.profile, find_inconsistent_labels(builder, MAX_LABEL_Z)
    assert profile.copy_number is not None
    mask = profile.expand_to_probes(np.logical_or.reduceat(is_inconsistent, profile.offsets[:-1]))
    return replace(profile, copy_number=np.where(mask, np.int8(UNLABELLED), profile.copy_number))


def train_weights(
    likelihood: NegativeLogLikelihood,
    excluded_group: str | None = None,
    initial_weights: np.ndarray = HMM_WEIGHTS,
) -> tuple[float, ...]:
    """Find the MAP weights, with UNSHIPPED_GROUPS fixed at zero.

    A bias at every probe would outweigh long, weak events on dense arrays, and the Gaussian
    emissions would follow outliers.

    Args:
        likelihood: From `build_training_likelihood`.
        excluded_group: One of FEATURE_GROUPS to fix at zero too, for an ablation.
        initial_weights: (weights,) starting point of Newton's method.

    Returns:
        The weights, rounded to two decimals.
    """
    is_free = np.array(
        [group not in {excluded_group, *UNSHIPPED_GROUPS} for group in FEATURE_GROUPS]
    )

    def compute_masked_loss(weights: np.ndarray, with_hessian: bool) -> Derivatives:
        value, gradient, hessian = likelihood(weights * is_free, with_hessian)
        if with_hessian:
            hessian = hessian * np.outer(is_free, is_free)
        return Derivatives(value, gradient * is_free, hessian)

    prior = Prior(HMM_WEIGHTS, LOWER_BOUNDS)
    weights = next(solve_newton_path(compute_masked_loss, prior, [SIGMA2] * 2, initial_weights))
    return tuple(np.where(is_free, weights, 0).round(2).tolist())


def main() -> None:
    """Overwrite the shipped weights."""
    weights = train_weights(build_training_likelihood())
    Path(str(WEIGHTS_PATH)).write_text(json.dumps(weights) + "\n")


if __name__ == "__main__":
    main()
