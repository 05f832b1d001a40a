"""Calling from read depth in three stages: independent bins, the HMM, then site multipliers."""

from collections.abc import Sequence

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.hmm.depth import DepthHMM
from crfcnv_core.hmm.depth_emissions import COPY_NUMBERS, compute_log_likelihoods
from crfcnv_core.methods import call_samples
from crfcnv_core.profile import Profile

STAGE_TITLES = ("Each bin alone", "HMM", "HMM and site multipliers")
# Both have the default prior and switch rate, so that the stages differ in nothing else.
BASIC_HMM = DepthHMM(multipliers=False, reestimate=False)
FULL_HMM = DepthHMM()


def call_bins_independently(profile: Profile) -> Calls:
    """Return the MAP copy number of each bin, by Bayes' rule on that bin's depth alone."""
    log_likelihoods = compute_log_likelihoods(profile, BASIC_HMM.estimate_initial_coverage(profile))
    log_joint = log_likelihoods + np.log(BASIC_HMM.stationary_distribution)
    posterior = np.exp(log_joint - np.logaddexp.reduce(log_joint, 1, keepdims=True))
    states = tuple(COPY_NUMBERS.tolist())
    return Calls.from_path(
        profile, BASIC_HMM.name, log_joint.argmax(1), states=states, posterior=posterior
    )


def call_all_stages(profiles: Sequence[Profile]) -> list[list[Calls]]:
    """Return the calls of every profile, for each of STAGE_TITLES."""
    return [
        [call_bins_independently(profile) for profile in profiles],
        list(call_samples(BASIC_HMM, profiles)),
        list(call_samples(FULL_HMM, profiles)),
    ]


def count_miscalled_bins(calls: Sequence[Calls]) -> int:
    """Return the number of bins, over all samples, whose call differs from their label."""
    return sum(int((sample.path != sample.profile.copy_number).sum()) for sample in calls)
