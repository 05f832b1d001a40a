"""The final segments: the segment model, run on the breakpoints that other stages propose.

The chain sees one step at a time, and only whole copy numbers. The segment model weighs each
proposed block as a whole, as part of a clonal or subclonal segment, a focal event or an artefact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crfcnv_core.adaptive.decoding import Breakpoints
from crfcnv_core.adaptive.short_events import MAX_SHORT_PROBES, Outliers
from crfcnv_core.adaptive.window_scan import scan_windows
from crfcnv_core.calibration.calibrate import Calibration
from crfcnv_core.calibration.residuals import compute_loss_noise_scale
from crfcnv_core.calibration.segment_model import (
    FOCAL_LENGTH,
    BlockModel,
    BlockPosterior,
    Blocks,
    SampleModel,
    build_block_model,
    count_start_positions,
    decode_blocks,
    estimate_event_rates,
    measure_lengths,
)
from crfcnv_core.calibration.winsorisation import MIN_LOG2, compute_winsorised_cumsums
from crfcnv_core.inference.parallel import split_into_chunks
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets, isin_sorted
from crfcnv_core.states import NEUTRAL, UNLABELLED

# Times (noise SD / step)², half of a change point's 90% interval in probes (Yao 1987).
INTERVAL_SCALE = 7.7
MIN_INTERVAL_RADIUS = 2
# Density, times √2π, of a block that is too short to call, at any level. It exceeds that of a
# breakpoint, so such a block joins a neighbour.
UNCALLABLE_DENSITY = 0.3
MAX_RELATIVE_GAP = 32  # a wider gap between two probes attracts no more breakpoints
FLANK_PROBE_RANGE = (3, 32)  # a flank is half a correlation length, within these limits
# In depth whose variance other samples have shown: the fraction of outliers that are noise, and
# the focal events for each one that the chain finds. Set by hand on the exon sets.
CALIBRATED_OUTLIER_FRACTION = 0.02
CALIBRATED_FOCAL_FACTOR = 3
CHUNK_BLOCKS = 4096  # decoded at once, which bounds the memory


class Segments(NamedTuple):
    """The final segments of one sample.

    Attributes:
        breakpoints: Their starts, with intervals, and their states.
        probabilities: (segments, states) posterior of each one's copy number.
        candidates: Indices of single probes that lie at another copy number but are not called.
    """

    breakpoints: Breakpoints
    probabilities: np.ndarray
    candidates: np.ndarray


class ProposedBlocks(NamedTuple):
    """The blocks between all proposed breakpoints of one sample.

    Attributes:
        breakpoints: Their starts, with intervals.
        blocks: Their summaries.
        models: For each chunk of whole chromosomes, its slice of the blocks and their model.
        candidates: Indices of single probes that lie at another copy number.
    """

    breakpoints: Breakpoints
    blocks: Blocks
    models: Iterator[tuple[slice, BlockModel]]
    candidates: np.ndarray

    def select_segments(
        self, is_start: np.ndarray, state: np.ndarray, probabilities: np.ndarray
    ) -> Segments:
        """Return the segments that start at the blocks under `is_start`, given their states."""
        breakpoints = self.breakpoints.select_segments(is_start)._replace(state=state)
        is_called = np.isin(self.candidates, breakpoints.position)
        return Segments(breakpoints, probabilities, self.candidates[~is_called])


def get_min_call_probes(profile: Profile, u: int) -> int:
    """Return the fewest probes of a call on `profile` at dependence length `u`."""
    return max(u + (not profile.has_known_variance), 1)


def propose_blocks(
    profile: Profile,
    calibration: Calibration,
    chain_segments: Breakpoints,
    copy_numbers: tuple[int, ...],
    u: int,
    labels: np.ndarray | None = None,
) -> ProposedBlocks:
    """Collect the breakpoints that any stage proposes, and model the blocks between them.

    Args:
        profile: The sample.
        calibration: Its calibration.
        chain_segments: The segments of the chain's best path.
        copy_numbers: The copy number of each state.
        u: Dependence length, in probes.
        labels: (probes,) copy numbers among `copy_numbers` that must be called, or negative.
    """
    min_probes = get_min_call_probes(profile, u)
    summariser = _BlockSummariser(profile, calibration)
    proposals = _add_initial_breakpoints(chain_segments, calibration)
    outliers = summariser.find_outliers(np.append(proposals.position, len(profile)))
    exact_bounds = outliers.propose_bounds(include_isolated=min_probes == 1)
    if _has_calibrated_depth(profile):
        exact_bounds = summariser.find_windows(np.append(proposals.position, len(profile)))
    if labels is not None:
        exact_bounds = np.append(exact_bounds, np.flatnonzero(np.diff(labels)) + 1)
    exact_bounds = exact_bounds[exact_bounds < len(profile)]
    proposals = _merge_proposals(proposals, exact_bounds, np.zeros_like(exact_bounds))

    blocks = summariser.summarise_blocks(np.append(proposals.position, len(profile)))
    blocks, wave_variance = summariser.remove_waves(blocks)
    sample = _build_sample_model(profile, calibration, chain_segments, copy_numbers)
    models = _iter_block_models(blocks, wave_variance, sample, outliers, min_probes)
    return ProposedBlocks(proposals, blocks, models, outliers.list_candidates())


def decode_segments(
    proposed: ProposedBlocks,
    calibration: Calibration,
    copy_numbers: tuple[int, ...],
    labels: np.ndarray | None = None,
) -> Segments:
    """Choose among the `proposed` breakpoints, and give each segment a copy number.

    The other arguments are those of `propose_blocks`.
    """
    proposals, blocks = proposed.breakpoints, proposed.blocks
    chunks = (decode_blocks(model, calibration.level_priors) for _, model in proposed.models)
    posterior = BlockPosterior._make(map(np.concatenate, zip(*chunks, strict=True)))
    lowest, highest = copy_numbers[0], copy_numbers[-1]
    probabilities = np.add.reduceat(posterior.probabilities, [0, *copy_numbers[1:]], axis=1)
    # The posterior median: unlike the mode, it is a gain only if a gain is more probable than not.
    cumulative = average_blocks(probabilities, blocks, posterior.is_start).cumsum(axis=1)
    state = (cumulative >= 0.5).argmax(axis=1)
    state = state[posterior.is_start.cumsum() - 1]

    label = np.full(len(state), UNLABELLED) if labels is None else labels[proposals.position]
    is_labelled = label >= 0
    state[is_labelled] = label[is_labelled].clip(lowest, highest) - lowest
    probabilities[is_labelled] = np.eye(len(copy_numbers))[state[is_labelled]]
    # A step within a copy number is a subclone, unless it is drift of the neutral level.
    is_step = posterior.is_start & (state != NEUTRAL - lowest)
    is_step &= ~is_labelled & ~np.roll(is_labelled, 1)
    is_start = is_step | (state != np.roll(state, 1)) | (blocks.start_positions == 0)
    probabilities = average_blocks(probabilities, blocks, is_start)
    return proposed.select_segments(is_start, state[is_start], probabilities)


class _BlockSummariser:
    """Robust means of any runs of one sample's probes."""

    def __init__(self, profile: Profile, calibration: Calibration) -> None:
        self.profile, self.noise = profile, calibration.noise
        self.values, self.weight = calibration.values.clip(MIN_LOG2), calibration.probes.weight
        self.cumsums = compute_winsorised_cumsums(self.values, self.weight, self.noise.sd)

    def summarise_blocks(self, bounds: np.ndarray) -> Blocks:
        """Return the blocks within `bounds`, which include those of the chromosomes."""
        value_sum, weight_sum = (np.diff(cumsum[bounds]) for cumsum in self.cumsums)
        mean, probe_count = value_sum / weight_sum, np.diff(bounds)
        # Winsorising about a running median of five would erase a shorter block.
        short = np.flatnonzero(probe_count <= MAX_SHORT_PROBES)
        ends = np.array([bounds[short], bounds[short + 1] - 1])
        mean[short] = np.average(self.values[ends], axis=0, weights=self.weight[ends])
        positions = count_start_positions(mean, probe_count, self.noise.sd)
        positions *= _measure_gaps(self.profile, bounds[:-1])
        positions[isin_sorted(bounds[:-1], self.profile.offsets)] = 0
        lengths = measure_lengths(self.profile, bounds)
        return Blocks(mean, weight_sum, probe_count, lengths, positions)

    def remove_waves(self, blocks: Blocks) -> tuple[Blocks, np.ndarray]:
        """Subtract the wave that each block's flanks show, where its neighbours are long enough.

        Returns:
            The blocks, and the (blocks,) variance that waves still add to their means.
        """
        flank = int(np.clip(self.noise.correlation_length / 2, *FLANK_PROBE_RANGE))
        is_long, is_inner = blocks.probe_count >= 4 * flank, blocks.start_positions > 0
        flanked = 1 + np.flatnonzero(is_long[:-2] & is_long[2:] & is_inner[1:-1] & is_inner[2:])
        bounds = compute_offsets(blocks.probe_count)
        starts = np.array([bounds[flanked] - flank, bounds[flanked + 1]])
        value_sum, weight_sum = (cumsum[starts + flank] - cumsum[starts] for cumsum in self.cumsums)
        residual = value_sum / weight_sum - blocks.mean[[flanked - 1, flanked + 1]]
        slope, explained = self.noise.regress_on_flanks(blocks.probe_count[flanked], flank)
        mean, variance = blocks.mean.copy(), self.noise.compute_wave_variance(blocks.probe_count)
        mean[flanked] -= slope * residual.mean(axis=0)
        variance[flanked] -= explained
        return blocks._replace(mean=mean), variance

    def find_outliers(self, bounds: np.ndarray) -> Outliers:
        """Return the outliers about the means of the blocks within `bounds`."""
        means = self.summarise_blocks(bounds).mean
        sds = self.noise.total_sd * compute_loss_noise_scale(means)
        return Outliers(self.values, self.weight, bounds, means, sds)

    def find_windows(self, bounds: np.ndarray) -> np.ndarray:
        """Return the bounds of short windows that deviate from the blocks within `bounds`."""
        residual = self.values - self.summarise_blocks(bounds).mean.repeat(np.diff(bounds))
        return scan_windows(residual, self.weight / self.noise.total_sd**2, bounds)


def _has_calibrated_depth(profile: Profile) -> bool:
    """Return whether `profile` is read depth with weights from a cohort or a panel of normals.

    Those account for its heavy tails. An array's outliers, such as dust, are the sample's own.
    """
    return profile.has_known_variance and profile.depth is not None and profile.weight is not None


def _measure_gaps(profile: Profile, probes: np.ndarray) -> np.ndarray:
    """Return the gap before each of `probes` in mean gaps, from 1 to MAX_RELATIVE_GAP."""
    mean_gap = measure_lengths(profile, profile.offsets).sum() / len(profile)
    gap = profile.start[probes] - profile.start[probes - 1]
    return np.clip(gap / mean_gap / 2, 1, MAX_RELATIVE_GAP)


def _add_initial_breakpoints(proposals: Breakpoints, calibration: Calibration) -> Breakpoints:
    """Add those of the initial segmentation that the chain lacks, such as subclonal steps."""
    segments = calibration.segments
    position, step = segments.bounds[1:-1], abs(np.diff(segments.mean)).clip(0.01)
    radius = (INTERVAL_SCALE * (segments.noise.sd / step) ** 2).astype(np.int64)
    known = np.append(proposals.position, segments.bounds[-1])
    after = known.searchsorted(position)
    distance = np.minimum(known[after] - position, position - known[after - 1])
    is_new = distance > np.maximum(radius, MIN_INTERVAL_RADIUS)
    return _merge_proposals(proposals, position[is_new], radius[is_new])


def _merge_proposals(
    proposals: Breakpoints, position: np.ndarray, radius: np.ndarray
) -> Breakpoints:
    """Add breakpoints at new positions, each within `radius` probes. Their states are unset."""
    additions = position, position - radius, position + radius, np.zeros_like(position)
    columns = list(map(np.append, proposals, additions, strict=True))
    _, first_index = np.unique(columns[0], return_index=True)
    return Breakpoints._make(column[first_index] for column in columns)


def _build_sample_model(
    profile: Profile,
    calibration: Calibration,
    chain_segments: Breakpoints,
    copy_numbers: tuple[int, ...],
) -> SampleModel:
    """Take the rates of events from the chain's path, so that trained weights move them too."""
    lengths = measure_lengths(profile, np.append(chain_segments.position, len(profile)))
    is_altered = chain_segments.state != copy_numbers.index(NEUTRAL)
    focal_count = int(np.count_nonzero(is_altered & (lengths < FOCAL_LENGTH / 2)))
    breakpoint_rate, focal_rate = estimate_event_rates(profile, len(lengths), focal_count)
    is_calibrated = _has_calibrated_depth(profile)
    return SampleModel(
        profile,
        calibration.noise,
        breakpoint_rate,
        focal_rate * (CALIBRATED_FOCAL_FACTOR if is_calibrated else 1),
        artefact_probability=1 - calibration.ideal_probability,
        has_heavy_tails=not is_calibrated,
    )


def _iter_block_models(
    blocks: Blocks,
    wave_variance: np.ndarray,
    sample: SampleModel,
    outliers: Outliers,
    min_probes: int,
) -> Iterator[tuple[slice, BlockModel]]:
    is_chromosome_start = blocks.start_positions == 0
    is_uncallable = blocks.probe_count < min_probes
    is_uncallable_contig = is_uncallable & is_chromosome_start & np.roll(is_chromosome_start, -1)
    blocks = blocks._replace(mean=np.where(is_uncallable_contig, 0, blocks.mean))
    outlier_density = _compute_outlier_density(blocks, outliers, sample.noise.total_sd)
    outlier_density *= 1 if sample.has_heavy_tails else CALIBRATED_OUTLIER_FRACTION
    outlier_density[is_uncallable] = UNCALLABLE_DENSITY

    chromosome_offsets = np.flatnonzero(np.append(is_chromosome_start, True))
    for offsets in split_into_chunks(chromosome_offsets, CHUNK_BLOCKS):
        chunk = slice(offsets[0], offsets[-1])
        model = build_block_model(blocks.select_blocks(chunk), wave_variance[chunk], sample)
        model.likelihood[:] += outlier_density[chunk, None]
        model.focal_likelihood[is_uncallable[chunk]] = 0
        yield chunk, model


def _compute_outlier_density(blocks: Blocks, outliers: Outliers, sd: float) -> np.ndarray:
    """Return the (blocks,) density, times √2π, of each short block as a run of outliers."""
    step = np.where(blocks.start_positions == 0, np.inf, abs(np.diff(blocks.mean, prepend=0)))
    residual = np.minimum(step, np.roll(step, -1)).clip(sd, -MIN_LOG2)
    z = residual * np.sqrt(blocks.weight_sum / blocks.probe_count) / sd
    density = outliers.estimate_probability(z, blocks.probe_count) / residual
    return density * (blocks.probe_count <= MAX_SHORT_PROBES)


def average_blocks(values: np.ndarray, blocks: Blocks, is_start: np.ndarray) -> np.ndarray:
    """Average (blocks, states) `values` over the probes of each segment."""
    starts, probe_count = np.flatnonzero(is_start), blocks.probe_count[:, None]
    return np.add.reduceat(values * probe_count, starts) / np.add.reduceat(probe_count, starts)
