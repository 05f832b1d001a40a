"""The segment model: a hidden Markov model over blocks of probes, whose state is the true level.

    block mean = level + white noise + waves + drift + artefact

The level is constant along a segment, and is redrawn from the prior at each breakpoint. A block may
also be a focal event, with a level of its own that the segment around it does not share.
Calibration runs this model under every solution, and decoding runs it under their posterior.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.levels import LEVELS, compute_gaussian_density, normalise_levels
from crfcnv_core.calibration.noise_model import NoiseModel
from crfcnv_core.calibration.residuals import compute_loss_noise_scale
from crfcnv_core.calibration.segment_kernels import compute_level_posterior, find_map_segments
from crfcnv_core.calibration.state_means import MIN_STATE_MEAN
from crfcnv_core.profile import Profile

# These priors were set by hand on simulated samples and on the real sets: see docs/accuracy.md.

# Focal events: the median length in probes, and the length in bases at which the prior falls by e.
FOCAL_PROBES = 30
FOCAL_LENGTH = 6e6
RELIABLE_FOCAL_PROBES = 5  # that median where single probes can be trusted, as exons are
# Artefacts, such as GC-rich regions and cross-hybridising clones: their number in a sample, their
# median length as a fraction of its probes, and the length at which the prior falls by e.
ARTEFACT_COUNT = 4.0
ARTEFACT_PROBE_FRACTION = 0.004
ARTEFACT_LENGTH = 20e6
# A sample with fewer probes covers part of a genome, and has as many artefacts per probe as this.
MIN_GENOME_PROBES = 2000
# An artefact's height is a mixture of two Gaussians, of variance ARTEFACT_SD² + (ratio × wave SD)²:
# their probabilities and ratios. The second is for the crests of skewed waves.
ARTEFACT_MIXTURE = ((0.85, 1.5), (0.15, 6.0))
ARTEFACT_SD = 0.11
# Drift is the slow part of the waves, which one correlation length misses: its SD in a long block,
# in general and in corrected depth, and the length in bases at which it has half that variance.
DRIFT_SD = 0.023
CORRECTED_DRIFT_SD = 0.0
DRIFT_LENGTH = 30e6
RESPONSE_SD = 0.04  # of a block's response, relative to its level
CLEAR_CHANGE = 0.8  # the probability at which a change of copy number always starts a segment
MAX_PROBABILITY = 0.3  # of a change, a focal event or an artefact at one block
# A breakpoint that was chosen from the data at a step of z SDs stands for about
# 1 + POSITION_COUNT_SCALE / z² positions, since its neighbours fit nearly as well.
POSITION_COUNT_SCALE = 4.0
# Pseudo-observed breakpoints and focal events in a sample.
PSEUDO_BREAKPOINT_COUNT = 10
PSEUDO_FOCAL_COUNT = 1.5


class Blocks(NamedTuple):
    """Consecutive runs of probes within chromosomes. Each field is (blocks,).

    Attributes:
        mean: Centred, weighted mean log2 ratio.
        weight_sum: Sum of the probe weights.
        probe_count: Number of probes.
        length: Length in bases.
        start_positions: Number of probes for which the block's start stands as a breakpoint; 0 at
            the start of a chromosome.
    """

    mean: np.ndarray
    weight_sum: np.ndarray
    probe_count: np.ndarray
    length: np.ndarray
    start_positions: np.ndarray

    def select_blocks(self, selection: np.ndarray | slice) -> Blocks:
        """Return the blocks under a mask or slice."""
        return Blocks._make(column[selection] for column in self)


class SampleModel(NamedTuple):
    """The parameters of the segment model that do not depend on the solution.

    Attributes:
        profile: The sample.
        noise: White noise and waves.
        breakpoint_rate: Breakpoints of broad segments, per probe.
        focal_rate: Focal events per probe.
        artefact_probability: Probability that the sample has drift and artefacts at all.
        has_heavy_tails: False if the weights already account for the noisy probes.
    """

    profile: Profile
    noise: NoiseModel
    breakpoint_rate: float
    focal_rate: float
    artefact_probability: float = 1.0
    has_heavy_tails: bool = True


class BlockModel(NamedTuple):
    """The terms of the segment model on some blocks, in float32.

    Attributes:
        change: (blocks,) probability that the level is redrawn at the block.
        likelihood: (blocks, levels) density of the block's mean given its segment's level.
        focal_likelihood: (blocks, levels) probability that the block is a focal event, times the
            density of its mean given that event's level.
    """

    change: np.ndarray
    likelihood: np.ndarray
    focal_likelihood: np.ndarray


class LevelPriors(NamedTuple):
    """Priors over (copy number, level), each (6, levels) float32.

    Attributes:
        broad: Of a new segment, including neutral ones.
        focal: Of a focal event.
    """

    broad: np.ndarray
    focal: np.ndarray


class BlockPosterior(NamedTuple):
    """The result of the segment model.

    Attributes:
        is_start: (blocks,) whether a segment of the MAP segmentation starts at the block.
        probabilities: (blocks, 6) posterior of each block's copy number.
    """

    is_start: np.ndarray
    probabilities: np.ndarray


def build_block_model(blocks: Blocks, wave_variance: np.ndarray, sample: SampleModel) -> BlockModel:
    """Evaluate the model on blocks of whole chromosomes.

    Args:
        blocks: The observations.
        wave_variance: (blocks,) the variance that waves add to each mean.
        sample: The parameters.
    """
    drift_sd = CORRECTED_DRIFT_SD if sample.profile.is_corrected_depth else DRIFT_SD
    drift_variance = drift_sd**2 * blocks.length / (blocks.length + DRIFT_LENGTH)
    slow_variance = wave_variance + sample.artefact_probability * drift_variance
    gaussian_variance = sample.noise.sd**2 / blocks.weight_sum
    tail_variance = sample.noise.compute_white_variance(blocks.weight_sum) - gaussian_variance
    tail_variance *= sample.has_heavy_tails
    white_variance = gaussian_variance + sample.artefact_probability * tail_variance
    loss_factor = compute_loss_noise_scale(LEVELS) ** (2 * sample.artefact_probability)
    variance = np.outer(white_variance.astype(np.float32), loss_factor)
    variance += slow_variance[:, None].astype(np.float32) + (RESPONSE_SD * LEVELS) ** 2
    mean = blocks.mean.clip(MIN_STATE_MEAN, LEVELS[-1])
    density = compute_gaussian_density(mean, variance)

    genome_probes = max(len(sample.profile), MIN_GENOME_PROBES)
    artefact_probability = _compute_event_probability(
        blocks,
        sample.artefact_probability * ARTEFACT_COUNT / genome_probes,
        ARTEFACT_PROBE_FRACTION * genome_probes,
        ARTEFACT_LENGTH,
    )
    likelihood = (1 - artefact_probability) * density
    if sample.artefact_probability:
        for fraction, ratio in ARTEFACT_MIXTURE:
            artefact_variance = ARTEFACT_SD**2 + (ratio * sample.noise.wave_sd) ** 2
            artefact = compute_gaussian_density(mean, variance + artefact_variance)
            likelihood += fraction * artefact_probability * artefact

    focal_probes = RELIABLE_FOCAL_PROBES if sample.profile.has_known_variance else FOCAL_PROBES
    focal = _compute_event_probability(blocks, sample.focal_rate, focal_probes, FOCAL_LENGTH)
    change = np.minimum(sample.breakpoint_rate * blocks.start_positions, MAX_PROBABILITY)
    change[blocks.start_positions == 0] = 1
    return BlockModel(change.astype(np.float32), likelihood, focal * density)


def _compute_event_probability(
    blocks: Blocks, rate: float, median_probes: float, decay_length: float
) -> np.ndarray:
    """Return the (blocks, 1) probability of an event that covers exactly each block.

    Events start at `rate` per probe, and their probe counts have a Lomax distribution. One that
    reaches the end of a chromosome may start or end anywhere beyond it.
    """
    starts, ends = blocks.start_positions, np.append(blocks.start_positions[1:], 0)
    survival = median_probes / (median_probes + blocks.probe_count)
    start_probability = rate * np.where(starts > 0, starts, median_probes)
    end_probability = np.where(ends > 0, ends * survival**2 / median_probes, survival)
    probability = np.minimum(start_probability * end_probability, MAX_PROBABILITY)
    probability *= np.exp(-np.minimum(blocks.length / decay_length, 30))
    return probability[:, None].astype(np.float32)


def decode_blocks(model: BlockModel, priors: LevelPriors) -> BlockPosterior:
    """Segment the blocks of `model` under `priors`, and give each a posterior copy number."""
    level_prior = priors.broad.sum(axis=0)
    state_given_level = priors.broad / level_prior
    # A focal event differs from its segment in copy number, unless both are amplified.
    is_allowed = (1 - state_given_level).clip(0)
    is_allowed[-1] = 1
    is_allowed /= priors.focal.sum(axis=1) @ is_allowed
    focal_by_state = model.focal_likelihood @ priors.focal.T
    likelihood = model.likelihood + focal_by_state @ is_allowed
    posterior = normalise_levels(compute_level_posterior(level_prior, model.change, likelihood))
    is_start = find_map_segments(level_prior, model.change, likelihood)

    # Given a level, the block is either part of its segment or a focal event.
    responsibility = posterior / likelihood
    broad = (responsibility * model.likelihood) @ state_given_level.T
    focal = (responsibility @ is_allowed.T) * focal_by_state
    probabilities = normalise_levels(broad + focal)
    # Focal events lie inside the MAP segments, so their ends are added. So is any bound at which
    # the copy number clearly changes, whichever side is the focal one.
    is_focal = focal.sum(axis=1) > 0.5
    min_change_probability = abs(np.diff(probabilities, axis=0)).sum(axis=1) / 2
    is_start[1:] |= is_focal[1:] | is_focal[:-1] | (min_change_probability > CLEAR_CHANGE)
    return BlockPosterior(is_start, probabilities)


def measure_lengths(profile: Profile, bounds: np.ndarray) -> np.ndarray:
    """Return the (runs,) lengths in bases of the runs of probes within (runs + 1,) `bounds`."""
    return profile.end[bounds[1:] - 1] - profile.start[bounds[:-1]]


def count_start_positions(mean: np.ndarray, probe_count: np.ndarray, sd: float) -> np.ndarray:
    """Return the (runs,) number of positions for which the start of each run stands.

    Args:
        mean: (runs,) means of consecutive runs, whose bounds were chosen to fit the data.
        probe_count: (runs,) their lengths.
        sd: SD of the white noise.
    """
    z_squared = (np.diff(mean, prepend=0) / sd) ** 2
    limit = np.minimum(probe_count, np.roll(probe_count, 1))
    return 1 + POSITION_COUNT_SCALE / (z_squared + POSITION_COUNT_SCALE / limit)


def estimate_event_rates(
    profile: Profile, segment_count: int, focal_count: float
) -> tuple[float, float]:
    """Estimate a sample's rates from a provisional segmentation, with pseudo-observed events.

    Args:
        profile: The sample.
        segment_count: Number of its segments.
        focal_count: Number of focal events among them.

    Returns:
        Breakpoints of broad segments, and focal events, each per probe.
    """
    breakpoint_count = max(segment_count - len(profile.chromosomes) - 2 * focal_count, 0)
    return (
        (breakpoint_count + PSEUDO_BREAKPOINT_COUNT) / len(profile),
        (focal_count + PSEUDO_FOCAL_COUNT) / len(profile),
    )
