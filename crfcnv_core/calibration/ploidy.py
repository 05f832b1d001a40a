"""The choice of purity and ploidy: a coarse grid, then a finer one around each of its peaks."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.allelic_states import (
    build_germline_prior,
    build_tumour_priors,
    compute_doubling_weight,
)
from crfcnv_core.calibration.ploidy_likelihood import Grid, SegmentEvidence
from crfcnv_core.calibration.purity import MAX_RUNNER_UP_COUNT, MIN_REPORTED_PROBABILITY
from crfcnv_core.calibration.solutions import GERMLINE_PROBABILITY, PURITIES
from crfcnv_core.calibration.state_means import CalibrationConstraints
from crfcnv_core.calls import PurityEstimate
from crfcnv_core.states import NEUTRAL

# Set by hand on simulated samples.

# Below a purity of 0.07, the imbalance of a one-copy loss is within the tolerance of none.
COARSE_GRID = Grid(
    PURITIES[PURITIES > 0.07], np.geomspace(1.1, 6.5, 54), np.geomspace(0.38, 1.15, 9)
)
READ_DEPTH_COMPRESSIONS = np.array([0.87, 1.0])
# Log-normal priors, as (median, SD of the logarithm).
ARRAY_COMPRESSION_PRIOR, READ_DEPTH_COMPRESSION_PRIOR = (0.62, 0.3), (1.0, 0.06)
PLOIDY_PRIOR = (2.5, 0.35)
# SDs of the logarithm of a ploidy that the user gives, and of a given centre.
FIXED_PLOIDY_SD, FIXED_CENTRE_SD = 0.03, 0.01
CANDIDATE_COUNT = 6  # peaks that are refined, if they lie within these log odds of the best:
CANDIDATE_LOG_ODDS = 20.0
# Two solutions are one mode if their purities and their ploidies differ by less than these factors.
MODE_FACTORS = (1.3, 1.12)
ZOOM_STEPS = np.linspace(-1.5, 1.5, 7)  # of a finer grid, in steps of the preceding one
TYPICAL_BASELINE_FRACTION = 0.4  # of a tumour's segments, under ALLELE_FREQUENCIES
MAX_BASELINE_EXCESS = 0.85
INTERVAL_Z = 1.645  # of a 90% interval


class Solution(NamedTuple):
    """One mode of the posterior, by its means.

    Attributes:
        purity: Fraction of tumour cells; 1 for a germline solution.
        ploidy: Their mean copy number, before rounding.
        compression: The factor on the log2 ratios.
        centre: The level of two copies, relative to the mode of the segments.
        purity_sd: Posterior SD of `purity`.
        log_mass: Log posterior mass, up to a constant.
        is_somatic: False for a germline solution.
    """

    purity: float
    ploidy: float
    compression: float
    centre: float
    purity_sd: float
    log_mass: float
    is_somatic: bool


class PloidyFit(NamedTuple):
    """The solutions of one sample.

    Attributes:
        best: The most probable solution.
        prior: (P,) its prior over `allelic_states.POPULATIONS`.
        estimates: The somatic solutions, most probable first; none if `best` is not somatic.
        log_posterior: (purities, ploidies) on COARSE_GRID, without constraints; at most 0.
    """

    best: Solution
    prior: np.ndarray
    estimates: tuple[PurityEstimate, ...]
    log_posterior: np.ndarray


class _Search(NamedTuple):
    """The posterior density under one prior over populations."""

    evidence: SegmentEvidence
    priors: np.ndarray
    compression_prior: tuple[float, float]
    constraints: CalibrationConstraints
    is_somatic: bool = True

    def compute_log_posterior(self, grid: Grid) -> np.ndarray:
        """Return the log density per unit of purity, log ploidy and log compression."""
        log_density = self.evidence.compute_log_likelihoods(grid, self.priors)
        log_density += _compute_log_normal(grid.compression, *self.compression_prior)
        ploidy, centre = self.constraints.ploidy, self.constraints.centre
        if not self.is_somatic:
            ploidy = NEUTRAL
        ploidy_prior = PLOIDY_PRIOR if ploidy is None else (ploidy, FIXED_PLOIDY_SD)
        log_density += _compute_log_normal(grid.ploidy, *ploidy_prior)[:, None]
        if centre is not None:
            log_density -= (
                (self.evidence.compute_centres(grid) - centre) / FIXED_CENTRE_SD
            ) ** 2 / 2
        return log_density

    def summarise_mode(self, grid: Grid) -> Solution:
        """Integrate the posterior over `grid`, which is uniform in purity and log ploidy."""
        log_density = self.compute_log_posterior(grid)
        mass = np.exp(np.maximum(log_density - log_density.max(), -50))
        total = mass.sum()
        mass /= total
        steps = map(_get_step, (grid.purity, np.log(grid.ploidy), np.log(grid.compression)))
        purity_mass = mass.sum(axis=(1, 2))
        purity = float(np.clip(purity_mass @ grid.purity, grid.purity[0], grid.purity[-1]))
        return Solution(
            purity=purity,
            ploidy=float(mass.sum(axis=(0, 2)) @ grid.ploidy),
            compression=float(mass.sum(axis=(0, 1)) @ grid.compression),
            centre=float((mass * self.evidence.compute_centres(grid)).sum()),
            purity_sd=float(np.sqrt(purity_mass @ (grid.purity - purity) ** 2)),
            log_mass=float(log_density.max() + np.log(total * np.prod(list(steps)))),
            is_somatic=self.is_somatic,
        )

    def refine_peak(
        self, purity: float, ploidy: float, compression: float, scale: float
    ) -> Solution:
        """Summarise a grid around a peak, whose steps are `scale` times those of COARSE_GRID."""
        offsets, coarse = scale * ZOOM_STEPS, COARSE_GRID
        purities = np.array([purity])
        if self.constraints.purity is None:
            purities = purity + offsets * np.interp(
                purity, coarse.purity, np.gradient(coarse.purity)
            )
            purities -= max(purities[-1] - 1, 0)
        ploidies = ploidy * (coarse.ploidy[1] / coarse.ploidy[0]) ** offsets
        compressions = compression * (coarse.compression[1] / coarse.compression[0]) ** (
            offsets / 1.5
        )
        return self.summarise_mode(Grid(purities, ploidies, compressions))


def fit_ploidy(
    evidence: SegmentEvidence,
    germline_evidence: SegmentEvidence,
    is_read_depth: bool,
    constraints: CalibrationConstraints,
) -> PloidyFit:
    """Weigh the solutions of one sample.

    Args:
        evidence: Its segments.
        germline_evidence: The same, with the scatter of levels that balanced segments show.
        is_read_depth: Whether the log2 ratios come from read depth.
        constraints: Values to fix. The centre is relative to the mode of the segments.
    """
    excess = (evidence.estimate_baseline_fraction() - TYPICAL_BASELINE_FRACTION) / (
        1 - TYPICAL_BASELINE_FRACTION
    )
    priors = build_tumour_priors(float(np.clip(excess, 0, MAX_BASELINE_EXCESS)))
    grid, compression_prior = COARSE_GRID, ARRAY_COMPRESSION_PRIOR
    if is_read_depth:
        grid = grid._replace(compression=READ_DEPTH_COMPRESSIONS)
        compression_prior = READ_DEPTH_COMPRESSION_PRIOR
    search = _Search(evidence, priors, compression_prior, CalibrationConstraints())
    log_posterior = search.compute_log_posterior(grid)
    surface = log_posterior.max(axis=2)

    search = search._replace(constraints=constraints)
    if constraints.purity is not None:
        grid = grid._replace(purity=np.array([constraints.purity]))
    if (constraints.purity, constraints.ploidy, constraints.centre) != (None, None, None):
        log_posterior = search.compute_log_posterior(grid)
    modes = _list_modes(search, grid, log_posterior)
    if constraints.purity is None and abs((constraints.ploidy or NEUTRAL) - NEUTRAL) < 0.1:
        modes.append(_fit_germline(search._replace(evidence=germline_evidence), grid))
    modes.sort(key=lambda mode: -mode.log_mass)
    best = modes[0]
    if not best.is_somatic:
        return PloidyFit(best, build_germline_prior(), (), surface - surface.max())
    zoomed = search.refine_peak(best.purity, best.ploidy, best.compression, 0.5)
    best = modes[0] = zoomed._replace(log_mass=best.log_mass, purity_sd=best.purity_sd)
    prior = priors[0] + compute_doubling_weight(best.ploidy) * (priors[1] - priors[0])
    return PloidyFit(best, prior, _list_estimates(modes), surface - surface.max())


def _list_modes(search: _Search, grid: Grid, log_posterior: np.ndarray) -> list[Solution]:
    """Refine the highest peaks of `log_posterior` on `grid`, and drop those that coincide."""
    surface = log_posterior.max(axis=2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(surface, 1, "edge"), (3, 3))
    is_peak = (surface == windows.max(axis=(2, 3))) & (surface > surface.max() - CANDIDATE_LOG_ODDS)
    modes: list[Solution] = []
    for row, column in np.argwhere(is_peak)[np.argsort(-surface[is_peak], stable=True)]:
        purity, ploidy = grid.purity[row], grid.ploidy[column]
        if len(modes) < CANDIDATE_COUNT and _is_distinct(purity, ploidy, modes):
            compression = grid.compression[log_posterior[row, column].argmax()]
            modes.append(search.refine_peak(purity, ploidy, compression, 1.0))
    distinct: list[Solution] = []
    for mode in sorted(modes, key=lambda mode: -mode.log_mass):
        if _is_distinct(mode.purity, mode.ploidy, distinct):
            distinct.append(mode)
    return distinct


def _is_distinct(purity: float, ploidy: float, modes: list[Solution]) -> bool:
    ratios = ([purity / mode.purity, ploidy / mode.ploidy] for mode in modes)
    return all((abs(np.log(pair)) > np.log(MODE_FACTORS)).any() for pair in ratios)


def _fit_germline(search: _Search, grid: Grid) -> Solution:
    search = search._replace(priors=np.array([build_germline_prior()] * 2), is_somatic=False)
    ploidies = NEUTRAL * np.exp(FIXED_PLOIDY_SD * np.linspace(-5, 5, 41))
    solution = search.summarise_mode(Grid(np.ones(1), ploidies, grid.compression))
    log_odds = np.log(GERMLINE_PROBABILITY / (1 - GERMLINE_PROBABILITY))
    return solution._replace(log_mass=solution.log_mass + log_odds)


def _list_estimates(modes: list[Solution]) -> tuple[PurityEstimate, ...]:
    """Convert the somatic ones among `modes`, which are sorted, to what `Calls` reports."""
    mass = np.exp([max(mode.log_mass - modes[0].log_mass, -50) for mode in modes])
    estimates = [
        PurityEstimate(
            mode.purity,
            max(mode.purity - INTERVAL_Z * mode.purity_sd, 0.0),
            min(mode.purity + INTERVAL_Z * mode.purity_sd, 1.0),
            probability,
            mode.ploidy,
        )
        for mode, probability in zip(modes, (mass / mass.sum()).tolist(), strict=True)
        if mode.is_somatic and probability > MIN_REPORTED_PROBABILITY
    ]
    return tuple(estimates[: MAX_RUNNER_UP_COUNT + 1])


def _compute_log_normal(values: np.ndarray, median: float, sd: float) -> np.ndarray:
    """Return the log density of the logarithm of `values`."""
    return -((np.log(values / median) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def _get_step(axis: np.ndarray) -> float:
    return float(axis[1] - axis[0]) if len(axis) > 1 else 1.0
