"""The posterior over solutions, from the segment model's likelihood of a sample's autosomes."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.levels import discretise_gaussian
from crfcnv_core.calibration.noise_model import NoiseModel
from crfcnv_core.calibration.segment_kernels import compute_log_likelihoods
from crfcnv_core.calibration.segment_model import (
    BlockModel,
    Blocks,
    LevelPriors,
    SampleModel,
    build_block_model,
)
from crfcnv_core.calibration.solutions import IDEAL_DISPERSION, Solutions
from crfcnv_core.calls import PurityEstimate
from crfcnv_core.states import NEUTRAL

# Modes are the peaks of the posterior density of log(one-copy gain), under a Gaussian kernel of
# this SD. It is twice the spacing of the purities; a solution with half the step differs by 0.69.
MODE_BANDWIDTH = 0.13
MODE_GRID = np.arange(-5.5, 0, MODE_BANDWIDTH / 2)
MIN_REPORTED_PROBABILITY = 0.01  # of a runner-up
MAX_RUNNER_UP_COUNT = 3
INTERVAL_QUANTILES = (0.05, 0.95)
NEGLIGIBLE_PROBABILITY = 1e-7


class GenomePrior(NamedTuple):
    """What a sample's segments say about the next one, under any solution.

    Attributes:
        altered_fraction: Fraction of the broad segments that are not neutral.
        germline_fraction: Fraction of the focal events that are in all cells.
        neutral: (levels,) distribution of a neutral segment's level, unless the sample is ideal.
    """

    altered_fraction: float
    germline_fraction: float
    neutral: np.ndarray


class SolutionPosterior(NamedTuple):
    """The solutions of one sample.

    Attributes:
        solutions: The S candidates.
        probability: (S,) their posterior probabilities.
        genome: The prior with which they were fitted.
    """

    solutions: Solutions
    probability: np.ndarray
    genome: GenomePrior

    @property
    def ideal_probability(self) -> float:
        """The probability that the sample is ideal."""
        return min(float(self.probability @ self.solutions.is_ideal), 1.0)

    def average_level_priors(self) -> LevelPriors:
        """Return the priors of the segment model, averaged over the solutions."""
        plausible = np.flatnonzero(self.probability > NEGLIGIBLE_PROBABILITY)
        weight = self.probability[plausible].astype(np.float32)
        solutions, genome = self.solutions, self.genome
        broad, somatic, germline = (
            np.tensordot(weight, prior[plausible], 1)
            for prior in (solutions.broad, solutions.somatic_focal, solutions.germline_focal)
        )
        broad *= genome.altered_fraction
        ideal = self.ideal_probability
        neutral = ideal * _build_ideal_neutral() + (1 - ideal) * genome.neutral
        broad[NEUTRAL] += (1 - broad.sum()) * neutral
        return LevelPriors(broad, somatic + genome.germline_fraction * (germline - somatic))

    def list_modes(self) -> list[np.ndarray]:
        """Group the solutions that assign the same copy numbers, most probable group first.

        Returns:
            For each mode, the (S,) posterior probabilities, zero outside it.
        """
        log_gain = np.log(self.solutions.state_means[:, NEUTRAL + 1])
        grid_index = MODE_GRID.searchsorted(log_gain)
        histogram = np.bincount(grid_index, self.probability, len(MODE_GRID) + 1)
        slope = np.diff(np.convolve(histogram, np.exp(-0.5 * (np.arange(-6, 7) / 2) ** 2), "same"))
        minima = np.flatnonzero((slope[:-1] <= 0) & (slope[1:] > 0)) + 1
        mode_index = minima.searchsorted(grid_index)
        mass = np.bincount(mode_index, self.probability)
        ranked = np.argsort(-mass, stable=True)[: MAX_RUNNER_UP_COUNT + 1]
        return [self.probability * (mode_index == index) for index in ranked]


def fit_solutions(
    blocks: Blocks,
    wave_variance: np.ndarray,
    sample: SampleModel,
    genome: GenomePrior,
    solutions: Solutions,
) -> tuple[SolutionPosterior, BlockModel]:
    """Weigh every solution by the marginal likelihood of the blocks.

    Args:
        blocks: The observations.
        wave_variance: (blocks,) the variance that waves add to each mean.
        sample: The parameters that all solutions share.
        genome: The prior over segments that all solutions share.
        solutions: The candidates.

    Returns:
        The posterior, and the model of the blocks under the solutions that are not ideal.
    """
    real_model = build_block_model(blocks, wave_variance, sample)
    ideal_sample = sample._replace(noise=NoiseModel(sample.noise.sd), artefact_probability=0.0)
    ideal_model = build_block_model(blocks, np.zeros_like(wave_variance), ideal_sample)
    log_posterior = solutions.log_prior.copy()
    for mask, model, neutral in (
        (~solutions.is_ideal, real_model, genome.neutral),
        (solutions.is_ideal, ideal_model, _build_ideal_neutral()),
    ):
        broad, somatic, germline = solutions.level_marginals[:, mask]
        broad = genome.altered_fraction * broad
        priors = broad + (1 - broad.sum(axis=1, keepdims=True)) * neutral
        focal_priors = somatic + genome.germline_fraction * (germline - somatic)
        focal = focal_priors @ model.focal_likelihood.T
        log_posterior[mask] += compute_log_likelihoods(
            np.ascontiguousarray(priors), model.change, model.likelihood, focal
        )
    probability = np.exp(np.maximum(log_posterior - log_posterior.max(), -60))
    return SolutionPosterior(solutions, probability / probability.sum(), genome), real_model


def _build_ideal_neutral() -> np.ndarray:
    return discretise_gaussian(np.zeros(()), np.array(IDEAL_DISPERSION.constant_sd))


def summarise_purity(solutions: Solutions, modes: list[np.ndarray]) -> tuple[PurityEstimate, ...]:
    """Give the purity of each mode.

    Args:
        solutions: The candidates.
        modes: From `SolutionPosterior.list_modes`.

    Returns:
        The estimates, most probable first; none unless the first is more probable than not.
    """
    grid, grid_index = np.unique(solutions.purity, return_inverse=True)
    cell_edges = np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])
    estimates = []
    for mode in modes:
        mass = np.bincount(grid_index, mode * solutions.is_somatic)
        total = float(mass.sum())
        if total > MIN_REPORTED_PROBABILITY:
            cumulative = np.append(0, mass.cumsum()) / total
            low, high = np.interp(INTERVAL_QUANTILES, cumulative, cell_edges).tolist()
            purity = min(float(mass @ grid) / total, 1.0)
            estimates.append(PurityEstimate(purity, min(low, purity), max(high, purity), total))
    estimates.sort(key=lambda estimate: -estimate.probability)
    return tuple(estimates) if estimates and estimates[0].probability > 0.5 else ()
