"""Revisions: where the trained chain disagrees with the untrained calls, and which of them wins.

A revision is accepted if its learned log odds exceed a margin. The weights start at zero and grow
only for revisions like those that labels confirmed, so a few labels change few calls.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit

from crfcnv_core.adaptive.decoding import Breakpoints
from crfcnv_core.adaptive.features import FeatureBuilder
from crfcnv_core.adaptive.segments import Segments, get_min_call_probes
from crfcnv_core.crf.linear import Derivatives
from crfcnv_core.crf.optimise import Prior, solve_newton_path
from crfcnv_core.runs import isin_sorted

# Set by hand on simulated samples. The last two are part of the model file format.

# Log odds against any revision before training.
MIN_MARGIN = 2.0
MAX_CONFIDENCE = 1 - 1e-4  # keeps the log odds of an untrained call finite
RANGE_CLIP_SD = 3  # values are clipped this far beyond the extreme state means
# Revisions are described by Gaussian basis functions of log2(probes), with these centres...
LOG2_PROBE_CENTRES = np.array([0, 2, 4, 6, 8])
# ...and with this height, at which one label accepts its own revision at the default σ².
BASIS_HEIGHT = 1.5

# One set of basis functions each for revisions that remove, move and add breakpoints.
REVISION_FEATURE_COUNT = 3 * len(LOG2_PROBE_CENTRES)


class Revisions(NamedTuple):
    """The runs between the breakpoints of both paths. Each field has a row for each run.

    Attributes:
        bounds: (runs + 1,) probe bounds.
        untrained_state: State in the untrained calls.
        chain_state: State in the trained chain's path.
        features: (runs, REVISION_FEATURE_COUNT), zero where the run is no revision.
        margin: Log odds in favour of `untrained_state` before training.
    """

    bounds: np.ndarray
    untrained_state: np.ndarray
    chain_state: np.ndarray
    features: np.ndarray
    margin: np.ndarray

    def select_states(self, weights: np.ndarray) -> np.ndarray:
        """Return the (runs,) final states under the (REVISION_FEATURE_COUNT,) `weights`."""
        is_accepted = self.features @ weights > self.margin
        return np.where(is_accepted, self.chain_state, self.untrained_state)


class RevisionFinder:
    """Compares paths of the chain with one sample's untrained calls.

    Args:
        builder: The calibrated sample.
        starts: (segments,) first probe of each untrained segment.
        states: (segments,) their states.
        confidence: (segments,) the probabilities of those states.
    """

    def __init__(
        self,
        builder: FeatureBuilder,
        starts: np.ndarray,
        states: np.ndarray,
        confidence: np.ndarray,
    ) -> None:
        self.builder, self.states = builder, states
        self.bounds = np.append(starts, len(builder.profile))
        confidence = confidence.clip(0.5, MAX_CONFIDENCE)
        self._log_odds_per_probe = np.log(confidence / (1 - confidence)) / np.diff(self.bounds)
        means, limit = builder.state_means, RANGE_CLIP_SD * builder.calibration.noise.sd
        self._values = builder.calibration.values.clip(means[0] - limit, means[-1] + limit)

    def find_revisions(self, chain: Breakpoints) -> Revisions:
        """Describe each run in which the segments `chain` differ from the untrained ones."""
        builder, profile = self.builder, self.builder.profile
        bounds = np.union1d(self.bounds, chain.position)
        starts, probe_counts = bounds[:-1], np.diff(bounds)
        segment = self.bounds.searchsorted(starts, "right") - 1
        old = self.states[segment]
        new = chain.state[chain.position.searchsorted(starts, "right") - 1]

        is_inner = ~isin_sorted(starts[1:], profile.offsets)
        is_breakpoint = (old[1:] != old[:-1]).astype(int)
        added_count = np.zeros(len(starts), int)
        added_count[1:] += is_inner * ((new[1:] != old[:-1]) - is_breakpoint)
        added_count[:-1] += is_inner * ((new[:-1] != old[1:]) - is_breakpoint)
        is_callable = (added_count <= 0) | (probe_counts >= get_min_call_probes(profile, builder.u))
        revised = np.flatnonzero((old != new) & is_callable)

        log2_probes = np.log2(probe_counts[revised]).clip(max=LOG2_PROBE_CENTRES[-1])
        features = np.zeros((len(starts), 3, len(LOG2_PROBE_CENTRES)))
        features[revised, np.sign(added_count[revised]) + 1] = BASIS_HEIGHT * np.exp(
            -((log2_probes[:, None] - LOG2_PROBE_CENTRES) ** 2) / 4
        )

        mean = np.add.reduceat(self._values, starts) / probe_counts
        old_error, new_error = (mean - builder.state_means[[old, new]]) ** 2
        variance = builder.calibration.noise.compute_mean_variance(probe_counts)
        margin = MIN_MARGIN + ((new_error - old_error) / (2 * variance)).clip(0)
        margin += self._log_odds_per_probe[segment] * probe_counts
        return Revisions(bounds, old, new, features.reshape(len(starts), -1), margin)


def fit_revision_weights(
    revisions: Sequence[Revisions], label_states: Sequence[np.ndarray], sigma2: float
) -> np.ndarray:
    """Fit a logistic regression of whether the chain or the untrained call agrees with the labels.

    Args:
        revisions: Those of each training sample.
        label_states: For each, the (probes,) labelled states, negative where there is none.
        sigma2: Variance of the Gaussian prior, whose mean is zero.

    Returns:
        (REVISION_FEATURE_COUNT,) MAP weights.
    """
    examples = []
    for runs, labels in zip(revisions, label_states, strict=True):
        for run in np.flatnonzero(runs.features.any(axis=1)).tolist():
            run_labels = labels[runs.bounds[run] : runs.bounds[run + 1]]
            new_count = np.count_nonzero(run_labels == runs.chain_state[run])
            if count := new_count + np.count_nonzero(run_labels == runs.untrained_state[run]):
                examples.append([new_count / count, runs.margin[run], *runs.features[run]])
    table = np.reshape(examples, (-1, 2 + REVISION_FEATURE_COUNT))
    target, margin, features = table[:, 0], table[:, 1], table[:, 2:]

    def compute_loss(weights: np.ndarray, with_hessian: bool) -> Derivatives:
        log_odds = features @ weights - margin
        probability = expit(log_odds)
        return Derivatives(
            float(np.logaddexp(0, log_odds).sum() - target @ log_odds),
            (probability - target) @ features,
            features.T * (probability * (1 - probability)) @ features,
        )

    mean = np.zeros(REVISION_FEATURE_COUNT)
    return next(solve_newton_path(compute_loss, Prior(mean, mean - np.inf), [sigma2]))


def revise_segments(
    builder: FeatureBuilder,
    segments: Segments,
    chain: Breakpoints,
    posterior: np.ndarray,
    weights: np.ndarray,
) -> Segments:
    """Apply the accepted revisions to one sample.

    Args:
        builder: The calibrated sample.
        segments: Its untrained segments.
        chain: The segments of the trained chain's best path.
        posterior: (probes, states) marginals of that chain.
        weights: From `fit_revision_weights`.
    """
    untrained = segments.breakpoints
    confidence = segments.probabilities[np.arange(len(untrained.state)), untrained.state]
    finder = RevisionFinder(builder, untrained.position, untrained.state, confidence)
    revisions = finder.find_revisions(chain)
    state = revisions.select_states(weights)
    is_accepted = state != revisions.untrained_state

    # Where both paths have a breakpoint, its interval is the untrained one.
    both = Breakpoints._make(map(np.append, untrained, chain, strict=True))
    starts, row = np.unique(both.position, return_index=True)
    is_start = (row < len(untrained.position)) & ~is_accepted & ~np.roll(is_accepted, 1)
    is_start |= (state != np.roll(state, 1)) | isin_sorted(starts, builder.profile.offsets)
    breakpoints = Breakpoints(starts, both.low[row], both.high[row], state)

    probe_counts = np.diff(revisions.bounds)[:, None]
    sums = segments.probabilities[untrained.position.searchsorted(starts, "right") - 1]
    sums = np.where(is_accepted[:, None], np.add.reduceat(posterior, starts), sums * probe_counts)
    first_runs = np.flatnonzero(is_start)
    probabilities = np.add.reduceat(sums, first_runs) / np.add.reduceat(probe_counts, first_runs)
    is_uncalled = ~is_accepted[starts.searchsorted(segments.candidates, "right") - 1]
    return Segments(
        breakpoints.select_segments(is_start), probabilities, segments.candidates[is_uncalled]
    )
