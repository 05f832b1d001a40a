"""The adaptive CRF's features, which are all invariant to the sample's scale.

Training needs every feature at every probe. Calling needs only their weighted sum, which takes a
fifth of the memory. Both are computed from the same sparse terms.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.adaptive.emissions import MAX_PROBE_LOG_ODDS, RANGE_CLIP_SD, compute_emissions
from crfcnv_core.adaptive.weights import (
    CHROMOSOME_END,
    EMISSION,
    FEATURE_SCALE,
    FOCAL_EVENT,
    GAIN_BIAS,
    GAUSSIAN_EMISSION,
    LOSS_BIAS,
    build_weight_index,
)
from crfcnv_core.calibration.calibrate import Calibration
from crfcnv_core.calibration.initial_segmentation import SHORT_SEGMENT_PROBES
from crfcnv_core.calibration.state_means import STATE_COUNT, STATE_PSEUDOCOUNTS
from crfcnv_core.crf.linear import UNCONSTRAINED, Features, WeightIndex
from crfcnv_core.inference.chain import LogPotentials
from crfcnv_core.inference.jit import ensure_contiguous, jit
from crfcnv_core.inference.parallel import split_into_chunks
from crfcnv_core.preprocessing.dropouts import ZERO_COVERAGE_LOG2
from crfcnv_core.profile import Profile
from crfcnv_core.runs import isin_sorted
from crfcnv_core.states import NEUTRAL

# Tuned constants: set by hand on simulated samples.

# Probes that are scored at once, unless one chromosome has more.
CHUNK_PROBES = 30_000
# Classes of gaps between probes. Each holds gaps twice as wide as the previous one.
GAP_CLASS_COUNT = 7
# Log odds of the lowest state at each probe of a run of empty bins.
ZERO_COVERAGE_LOG_ODDS = 20.0
# A focal event is a segment of this many probes, up to SHORT_SEGMENT_PROBES...
MIN_FOCAL_EVENT_PROBES = 3
# ...whose steps on both sides exceed this z-score.
FOCAL_EVENT_Z = 10.0
# Its log odds against its neighbours' states. Its capped emissions alone would not offset the
# cost of two transitions.
FOCAL_EVENT_LOG_ODDS = 30.0
# Length of each pseudo-observed segment in the estimate of the transition rates.
PSEUDO_SEGMENT_PROBES = 60
# Factor on the Gaussian emissions. Their weight starts at zero, so it has further to go.
GAUSSIAN_EMISSION_SCALE = 8.0


class FeatureTerm(NamedTuple):
    """A sparse block of unary features: at `probes`, feature f is `factors[f] * values`.

    Attributes:
        probes: Indices into the chunk.
        values: Broadcasts to (probes, states).
        factors: A scalar or (states,) factor for each feature index that the term adds to.
    """

    probes: slice | np.ndarray
    values: np.ndarray | float
    factors: dict[int, np.ndarray | float]

    def combine_factors(self, weights: np.ndarray) -> np.ndarray | float:
        """Return the scalar or (states,) factor of `values` in the potentials under `weights`."""
        weighted = (weights[feature] * factor for feature, factor in self.factors.items())
        return FEATURE_SCALE * sum(weighted)


class FeatureChunk(NamedTuple):
    """The features of consecutive whole chromosomes.

    Attributes:
        offsets: (chromosomes + 1,) chromosome bounds, from 0.
        unary_terms: The first is the emissions, which cover every probe and state.
        pairwise: (GAP_CLASS_COUNT, features) pairwise features.
        gap_class: (probes,) the row of `pairwise` for the transition into each probe.
        weight_index: The weight of each feature.
    """

    offsets: np.ndarray
    unary_terms: list[FeatureTerm]
    pairwise: np.ndarray
    gap_class: np.ndarray
    weight_index: WeightIndex

    def build_dense_features(self) -> Features:
        """Return every feature at every probe, with no state fixed."""
        probe_count = len(self.gap_class)
        unary = np.zeros((probe_count, *self.weight_index.unary.shape))
        for probes, values, factors in self.unary_terms:
            for feature, factor in factors.items():
                unary[probes, feature] += FEATURE_SCALE * factor * values
        fixed_states = np.full(probe_count, UNCONSTRAINED, np.int8)
        return Features(unary, self.pairwise[..., None], self.gap_class, fixed_states, self.offsets)

    def compute_potentials(self, weights: np.ndarray) -> LogPotentials:
        """Return the log-potentials under `weights`, without building the dense features."""
        emissions, *other_terms = self.unary_terms
        unary = np.asarray(emissions.combine_factors(weights) * emissions.values)
        for term in other_terms:
            factor = term.combine_factors(weights)
            if np.count_nonzero(factor):
                unary[term.probes] += factor * term.values
        pairwise_weights = weights[self.weight_index.pairwise] * self.weight_index.pairwise_scale
        pairwise = np.einsum("kg,gst->kst", self.pairwise, pairwise_weights)
        return LogPotentials(unary, pairwise, self.gap_class, self.offsets)


class _FocalEvent(NamedTuple):
    start: int
    stop: int
    state_factors: np.ndarray  # (states,): -1 for a differing neighbour's state, else 0


class FeatureBuilder:
    """Builds the features of one calibrated sample, a chunk at a time.

    Args:
        profile: The sample, relative to its germline.
        calibration: Its calibration.
        u: Dependence length, in probes.
        copy_numbers: The copy number of each state: consecutive, including 2.

    Attributes:
        state_means: (states,) log2 ratios, relative to the centre.
        state_sds: (states,) scale of the white noise.
        values: (probes,) centred log2 ratios, with the segment offsets clipped.
    """

    def __init__(
        self, profile: Profile, calibration: Calibration, u: int, copy_numbers: tuple[int, ...]
    ) -> None:
        self.profile = profile
        self.calibration = calibration
        self.u = u
        self.copy_numbers = copy_numbers
        self._filter_parameters = calibration.filter_parameters.select_states(copy_numbers)
        self.state_means = calibration.state_means.means[list(copy_numbers)]
        self.state_sds = np.sqrt(self._filter_parameters.observation_variance[:, 0])
        self.values = calibration.clip_segment_offsets()

        lowest, highest = copy_numbers[0], copy_numbers[-1]
        segment_copy_number = calibration.segment_copy_number.clip(lowest, highest)
        self._pairwise = self._compute_pairwise_features(segment_copy_number)
        self._focal_events = self._find_focal_events(segment_copy_number)

    def split_chromosomes(self) -> list[np.ndarray]:
        """Return the chromosome offsets of each chunk of about CHUNK_PROBES probes."""
        return split_into_chunks(self.profile.offsets, CHUNK_PROBES)

    def build_chunk(self, chunk_offsets: np.ndarray, with_gaussian: bool = True) -> FeatureChunk:
        """Compute the features between `chunk_offsets`, consecutive offsets of the profile.

        Without `with_gaussian`, the feature GAUSSIAN_EMISSION is zero, which saves its time.
        """
        probes = slice(chunk_offsets[0], chunk_offsets[-1])
        offsets = chunk_offsets - chunk_offsets[0]
        values, weight = self.values[probes], self.calibration.probes.weight[probes]
        emissions = compute_emissions(
            values,
            weight,
            offsets,
            self._filter_parameters,
            self.calibration.degrees_of_freedom,
            self.u,
        )
        empty_bins = np.flatnonzero(values < ZERO_COVERAGE_LOG2)
        is_lowest_state = self.state_means == self.state_means[0]
        is_altered_state = self.state_means != 0
        unary_terms = [
            FeatureTerm(slice(None), emissions, {EMISSION: 1.0}),
            self._build_bias_term(weight),
            FeatureTerm(empty_bins, ZERO_COVERAGE_LOG_ODDS, {FOCAL_EVENT: is_lowest_state}),
            *self._build_focal_terms(probes),
            FeatureTerm(offsets[:-1], 1.0, {CHROMOSOME_END: is_altered_state}),
            FeatureTerm(offsets[1:] - 1, 1.0, {CHROMOSOME_END: is_altered_state}),
        ]
        if with_gaussian:
            # The difference, so that this one weight turns the chain into an HMM.
            difference = self._compute_gaussian_emissions(probes) - emissions
            factors: dict[int, np.ndarray | float] = {GAUSSIAN_EMISSION: GAUSSIAN_EMISSION_SCALE}
            unary_terms.append(FeatureTerm(slice(None), difference, factors))
        gap_class = _classify_gaps(ensure_contiguous(self.profile.start[probes], np.int64), offsets)
        weight_index = build_weight_index(self.copy_numbers)
        return FeatureChunk(offsets, unary_terms, self._pairwise, gap_class, weight_index)

    def _compute_gaussian_emissions(self, probes: slice) -> np.ndarray:
        """Return (probes, states) log densities of independent values, as in a Gaussian HMM."""
        means, sd = self.state_means, self.calibration.noise.total_sd
        limit = RANGE_CLIP_SD * sd
        values = self.values[probes, None].clip(means[0] - limit, means[-1] + limit)
        precision = self.calibration.probes.weight[probes, None] / sd**2
        return (-precision * (values - means) ** 2 / 2).astype(np.float32)

    def _build_bias_term(self, weight: np.ndarray) -> FeatureTerm:
        """Scale each state's bias by the evidence that one probe typically gives for it."""
        z_squared = np.minimum((self.state_means / self.state_sds) ** 2, MAX_PROBE_LOG_ODDS)
        bias = z_squared / self.calibration.noise.variance_inflation / 4
        factors: dict[int, np.ndarray | float] = {
            LOSS_BIAS: np.where(self.state_means < 0, bias, 0),
            GAIN_BIAS: np.where(self.state_means > 0, bias, 0),
        }
        return FeatureTerm(slice(None), weight[:, None], factors)

    def _build_focal_terms(self, chunk: slice) -> list[FeatureTerm]:
        """Divide FOCAL_EVENT_LOG_ODDS among the probes of each focal event in `chunk`."""
        return [
            FeatureTerm(
                slice(event.start - chunk.start, event.stop - chunk.start),
                FOCAL_EVENT_LOG_ODDS / (event.stop - event.start),
                {FOCAL_EVENT: event.state_factors},
            )
            for event in self._focal_events
            if chunk.start <= event.start < chunk.stop
        ]

    def _find_focal_events(self, copy_number: np.ndarray) -> list[_FocalEvent]:
        """Find the short initial segments that differ greatly from each of their neighbours."""
        segments = self.calibration.segments
        bounds, variance = segments.bounds, segments.mean_variance
        is_chromosome_bound = isin_sorted(bounds, self.profile.offsets)
        step_variance = variance[1:] + variance[:-1]
        is_sharp = is_chromosome_bound.copy()
        is_sharp[1:-1] |= np.diff(segments.mean) ** 2 > FOCAL_EVENT_Z**2 * step_variance
        lengths = np.diff(bounds)
        is_short = (lengths >= MIN_FOCAL_EVENT_PROBES) & (lengths <= SHORT_SEGMENT_PROBES)

        events = []
        for j in np.flatnonzero(is_short & is_sharp[:-1] & is_sharp[1:]):
            first = j if is_chromosome_bound[j] else j - 1
            last = j if is_chromosome_bound[j + 1] else j + 1
            penalised = {copy_number[first], copy_number[last]} - {copy_number[j]}
            factors = np.array([-1 if number in penalised else 0 for number in self.copy_numbers])
            events.append(_FocalEvent(bounds[j], bounds[j + 1], factors))
        return events

    def _compute_pairwise_features(self, copy_number: np.ndarray) -> np.ndarray:
        """Return the features, in the order of `build_weight_index`, for each gap class.

        A reversible Markov chain fitted to the initial segmentation scores a transition from s to
        t as log(transitions(s, t) / √(probes(s) · probes(t))). The rate features factorise that.
        """
        bounds, mask = self.calibration.segments.bounds, self.calibration.calibration_segment_mask
        is_breakpoint = ~isin_sorted(bounds[1:-1], self.profile.offsets)
        is_transition = mask[1:] & is_breakpoint & (copy_number[1:] != copy_number[:-1])
        state_pairs = np.array([copy_number[:-1][is_transition], copy_number[1:][is_transition]])

        # Per copy number: the segment ends at a transition, and the probes.
        end_counts = np.bincount(state_pairs.ravel(), minlength=STATE_COUNT)
        end_counts = end_counts + 2 * STATE_PSEUDOCOUNTS
        probe_counts = np.bincount(copy_number[mask], np.diff(bounds)[mask], STATE_COUNT)
        probe_counts = probe_counts + PSEUDO_SEGMENT_PROBES * STATE_PSEUDOCOUNTS
        transition_count, probe_count = end_counts.sum() / 2, probe_counts.sum()
        between_altered_count = (state_pairs != NEUTRAL).all(axis=0).sum() + 1
        state_rates = end_counts / transition_count / np.sqrt(probe_counts / probe_count)

        sample_rates = [
            np.log(transition_count / probe_count),
            np.log(between_altered_count / transition_count),
            *np.log(state_rates)[list(self.copy_numbers)],
        ]
        log_gap_ratios = np.arange(GAP_CLASS_COUNT) * np.log(2)
        return np.array([[1, 1, log_gap_ratio, *sample_rates] for log_gap_ratio in log_gap_ratios])


@jit
def _classify_gaps(start: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the class k of the gap before each probe: it exceeds 1.5 × 2^k mean gaps, or k = 0."""
    gap_class = np.zeros(len(start), np.int32)
    for chromosome in range(len(offsets) - 1):
        first, stop = offsets[chromosome], offsets[chromosome + 1]
        min_wide_gap = 3 * (start[stop - 1] - start[first]) // (stop - first) + 1
        for i in range(first + 1, stop):
            gap = start[i] - start[i - 1]
            while gap_class[i] < GAP_CLASS_COUNT - 1 and gap > min_wide_gap << gap_class[i]:
                gap_class[i] += 1
    return gap_class
