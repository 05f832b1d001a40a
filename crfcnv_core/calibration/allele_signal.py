"""One sample's allele signal: its noise, its own breakpoints, and its likelihood in any block."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.allele_noise import (
    COARSE_IMBALANCES,
    COUNT_CODES,
    FRACTION_CODES,
    HOMOZYGOUS_COLUMN,
    IMBALANCES,
    NO_SIGNAL_COLUMN,
    AlleleNoise,
    refine_allele_noise,
)
from crfcnv_core.inference.chain import LogPotentials, decode_viterbi
from crfcnv_core.inference.jit import ensure_contiguous, jit
from crfcnv_core.profile import Alleles, Profile
from crfcnv_core.runs import compute_offsets, find_run_bounds, isin_sorted, subdivide_runs

# Linkage disequilibrium makes runs of homozygous SNPs of up to this many bases in most people.
MIN_HOMOZYGOUS_RUN = 3e6

# Set by hand on simulated samples.

SHORT_RUN_PROBABILITY = 0.05  # that a shorter block is such a run
# The gaps between SNPs with a BAF this near 0.5 show the length of such runs, by two quantiles.
HETEROZYGOUS_RADIUS, GAP_SURVIVALS = 0.27, np.array([0.1, 0.02])
MAX_GAP_EXPONENT = 2.5  # 1 / the Weibull shape, which is 1 for independent SNPs
MAX_COVERED_GAP = 500_000  # bases of a gap between probes, such as a centromere, that count
# Probability that a short block's BAFs are an artefact, and the bases at which it falls by e.
ARTEFACT_PROBABILITY, ARTEFACT_LENGTH = 2e-3, 5e5
MIN_LIKELIHOOD = 1e-20  # of a block, relative to the sum over its imbalances
# A segment's imbalance d differs from its state's, since the noise varies along the genome and the
# platform's response is not linear. The SD of √(d² + SD²) has these parts per unit SD and d...
NOISE_TOLERANCE, IMBALANCE_TOLERANCE = 0.08, 0.04
# ...and is a mixture with these probabilities and multiples.
TOLERANCE_MIXTURE = ((0.85, 1.0), (0.15, 2.5))
NOISE_SEGMENT_COUNT = 60  # the noise is fitted on this many of the largest segments
WINDOW_COUNT, MIN_WINDOW_SNPS = 4000, 8  # of the search for breakpoints of the imbalance
BREAKPOINT_PENALTY = 9.0  # in that search, in log odds


class AlleleSignal(NamedTuple):
    """The SNPs that may be heterozygous, with their fitted model.

    Attributes:
        snp_offsets: (probes + 1,) index of each probe's first SNP, then the SNP count.
        outer_counts: (2, probes) how many of each probe's SNPs lie before it, and how many after.
        rows: (SNPs,) int32 row of `table`.
        table: (rows, columns) log-likelihoods at IMBALANCES, then at NO_SIGNAL_COLUMN.
        tolerance: (columns, columns) distribution of a segment's column, given its state's.
        heterozygous_sd: SD of a balanced heterozygous SNP's BAF.
        covered_bases: (probes + 1,) cumulative length, without the wide gaps.
        is_matched: Whether a normal gave the genotype of most SNPs.
        longest_chance_run: The most SNPs that linkage disequilibrium is expected to put in a run.
        noise: The noise model.
    """

    snp_offsets: np.ndarray
    outer_counts: np.ndarray
    rows: np.ndarray
    table: np.ndarray
    tolerance: np.ndarray
    heterozygous_sd: float
    covered_bases: np.ndarray
    is_matched: bool
    longest_chance_run: float
    noise: AlleleNoise

    def find_inner_snps(self, bounds: np.ndarray) -> np.ndarray:
        """Return the (2, blocks) first and stop SNP within `bounds`, without those in the gaps.

        A SNP between two blocks may belong to either, and would otherwise veto a deleted exon.
        """
        first, stop = bounds[:-1], bounds[1:]
        before, after = self.outer_counts
        return np.array(
            [self.snp_offsets[first] + before[first], self.snp_offsets[stop] - after[stop - 1]]
        )

    def count_snps(self, bounds: np.ndarray) -> np.ndarray:
        """Return the (blocks,) number of SNPs within (blocks + 1,) probe `bounds`."""
        return np.diff(self.find_inner_snps(bounds), axis=0)[0]

    def measure_coverage(self, bounds: np.ndarray) -> np.ndarray:
        """Return the (blocks,) bases that the probes within `bounds` cover."""
        return np.diff(self.covered_bases[bounds])

    def select_short_blocks(self, bounds: np.ndarray) -> np.ndarray:
        """Return whether each block within `bounds` may lack heterozygous SNPs without any LOH."""
        is_short = self.measure_coverage(bounds) < MIN_HOMOZYGOUS_RUN
        is_short |= self.count_snps(bounds) < self.longest_chance_run
        return is_short & (not self.is_matched)

    def scale_tolerance(self, factor: float) -> AlleleSignal:
        """Return the signal with `factor` times the default tolerance."""
        return self._replace(tolerance=_build_tolerance(self.heterozygous_sd, factor))

    def select_breakpoints(
        self, bounds: np.ndarray, state: np.ndarray, is_homozygous: np.ndarray
    ) -> np.ndarray:
        """Drop the short runs of homozygosity from a path, since they would fragment a segment.

        Args:
            bounds: (runs + 1,) probe bounds of the path's runs.
            state: (runs,) their states.
            is_homozygous: (runs,) whether that state has no heterozygous band.

        Returns:
            (runs,) whether the start of each run remains a breakpoint.
        """
        is_kept = ~(is_homozygous & self.select_short_blocks(bounds))
        is_kept[is_kept] = np.diff(state[is_kept], prepend=-1) != 0
        return is_kept

    def sum_log_likelihoods(self, bounds: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Return the (blocks, columns) sums of the SNPs' rows of `table`, within `bounds`."""
        snp_bounds = self.snp_offsets[bounds]
        return self._sum_snp_ranges(snp_bounds[:-1], snp_bounds[1:], table)

    def _sum_snp_ranges(self, first: np.ndarray, stop: np.ndarray, table: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(first), table.shape[1]), np.float32)
        _sum_rows(ensure_contiguous(table, np.float32), self.rows, first, stop, sums)
        return sums

    def compute_likelihoods(self, bounds: np.ndarray) -> np.ndarray:
        """Return each block's (blocks, columns) likelihood under a state with that column."""
        first, stop = self.find_inner_snps(bounds)
        sums = self._sum_snp_ranges(first, stop, self.table)
        likelihood = np.exp(np.maximum(sums - sums.max(axis=1, keepdims=True), -50))
        likelihood = likelihood / likelihood.sum(axis=1, keepdims=True) @ self.tolerance.T
        length = self.measure_coverage(bounds)
        floor = ARTEFACT_PROBABILITY * np.exp(-np.minimum(length / ARTEFACT_LENGTH, 50))
        floor *= likelihood.max(axis=1)
        is_short = self.select_short_blocks(bounds)
        floor += SHORT_RUN_PROBABILITY * is_short * likelihood[:, HOMOZYGOUS_COLUMN]
        return likelihood + (floor[:, None] + MIN_LIKELIHOOD).astype(np.float32)


def fit_allele_signal(
    profile: Profile, alleles: Alleles, bounds: np.ndarray
) -> tuple[AlleleSignal, np.ndarray]:
    """Fit the noise of the allele fractions, and find the breakpoints that only they show.

    Args:
        profile: The sample.
        alleles: The SNPs to use, of which some may be heterozygous.
        bounds: (segments + 1,) bounds of the initial segmentation of the log2 ratios.

    Returns:
        The signal, and `bounds` with the further breakpoints.
    """
    codes = FRACTION_CODES if alleles.depth is None else COUNT_CODES
    code_count, snp_codes = len(codes.baf), codes.encode_snps(alleles.baf, alleles.depth)
    is_heterozygous, is_unknown = alleles.genotype == 0.5, np.isnan(alleles.genotype)
    is_used = is_heterozygous | is_unknown
    homozygous_counts = np.bincount(snp_codes[~is_used], minlength=code_count)
    unknown_counts = np.bincount(snp_codes[is_unknown], minlength=code_count)
    noise = AlleleNoise.from_histogram(codes, homozygous_counts + unknown_counts)
    probe_index, position = alleles.probe_index[is_used], alleles.position[is_used]
    outer_masks = position < profile.start[probe_index], position >= profile.end[probe_index]
    signal = AlleleSignal(
        snp_offsets=compute_offsets(np.bincount(probe_index, None, len(profile))),
        outer_counts=np.array(
            [np.bincount(probe_index[mask], None, len(profile)) for mask in outer_masks]
        ),
        rows=(snp_codes + np.int32(code_count) * is_heterozygous)[is_used],
        table=np.zeros(0),
        tolerance=np.zeros(0),
        heterozygous_sd=0.0,
        covered_bases=_accumulate_coverage(profile),
        is_matched=bool(is_heterozygous.sum() > is_unknown.sum()),
        longest_chance_run=_estimate_longest_chance_run(alleles.baf[is_used]),
        noise=noise,
    )
    windows = subdivide_runs(bounds, max(len(profile) / NOISE_SEGMENT_COUNT, 1))
    signal = _fit_noise(signal, windows, homozygous_counts, round_count=2)
    bounds = _add_imbalance_breakpoints(signal, bounds, profile.offsets)
    signal = _fit_noise(signal, bounds, homozygous_counts, round_count=1)

    variance = np.exp(2 * signal.noise.log_centre_sd) / signal.noise.compression**2
    if alleles.depth is not None:
        variance += 0.25 / np.median(alleles.depth[is_used])
    table = signal.noise.build_table(IMBALANCES)
    return signal._replace(table=table, heterozygous_sd=np.sqrt(variance)).scale_tolerance(
        1
    ), bounds


def find_columns(imbalance: np.ndarray) -> np.ndarray:
    """Return the table's column for each `imbalance`, which is NaN where there is no DNA."""
    column = np.where(np.isnan(imbalance), NO_SIGNAL_COLUMN, imbalance / IMBALANCES[1] + 0.5)
    return column.astype(np.int64)


def _estimate_longest_chance_run(baf: np.ndarray) -> float:
    """Extrapolate a Weibull distribution of the gaps between heterozygous SNPs to the largest."""
    gaps = np.diff(np.flatnonzero(abs(baf - 0.5) < HETEROZYGOUS_RADIUS))
    if len(gaps) < 1 / min(GAP_SURVIVALS):
        return 0.0
    values, counts = np.unique(gaps, return_counts=True)
    low, high = np.interp(1 - GAP_SURVIVALS, counts.cumsum() / len(gaps), values)
    hazards = -np.log(GAP_SURVIVALS)
    exponent = np.clip(np.log(high / low) / np.log(hazards[1] / hazards[0]), 1, MAX_GAP_EXPONENT)
    return float(high * (np.log(len(gaps)) / hazards[1]) ** exponent)


def _accumulate_coverage(profile: Profile) -> np.ndarray:
    spacing = np.diff(profile.start, append=0)
    width = profile.end - profile.start
    last_probes = profile.offsets[1:] - 1
    spacing[last_probes] = width[last_probes]
    return compute_offsets(np.minimum(spacing, width + MAX_COVERED_GAP))


def _fit_noise(
    signal: AlleleSignal, bounds: np.ndarray, homozygous_counts: np.ndarray, round_count: int
) -> AlleleSignal:
    """Refine the noise model, on the largest of the segments within `bounds`."""
    snp_bounds, row_count = signal.snp_offsets[bounds], 2 * len(homozygous_counts)
    largest = np.argsort(-np.diff(snp_bounds), stable=True)[:NOISE_SEGMENT_COUNT]
    segment_rows = (signal.rows[snp_bounds[j] : snp_bounds[j + 1]] for j in largest)
    histograms = np.array([np.bincount(rows, None, row_count) for rows in segment_rows], np.float32)
    noise = signal.noise
    for _ in range(round_count):
        noise = refine_allele_noise(noise, histograms, homozygous_counts)
    return signal._replace(noise=noise)


def _add_imbalance_breakpoints(
    signal: AlleleSignal, bounds: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Decode a chain over windows of SNPs whose state is the imbalance; add its breakpoints."""
    probes_per_snp = bounds[-1] / len(signal.rows)
    window_probes = max(bounds[-1] / WINDOW_COUNT, MIN_WINDOW_SNPS * probes_per_snp, 1)
    windows = subdivide_runs(bounds, window_probes)
    unary = signal.sum_log_likelihoods(windows, signal.noise.build_table(COARSE_IMBALANCES)[:, :-1])
    # A change is almost free where the log2 ratio changes too.
    pairwise = np.multiply.outer([BREAKPOINT_PENALTY, 1], np.eye(len(COARSE_IMBALANCES)))
    is_bound = isin_sorted(windows[:-1], bounds)
    window_offsets = windows.searchsorted(offsets)
    path = decode_viterbi(LogPotentials(unary, pairwise, is_bound, window_offsets))
    run_windows = find_run_bounds(path, window_offsets)
    runs, state = windows[run_windows], path[run_windows[:-1]]
    is_kept = signal.select_breakpoints(runs, state, COARSE_IMBALANCES[state] > 0.45)
    return np.union1d(bounds, runs[:-1][is_kept])


def _build_tolerance(sd: float, factor: float) -> np.ndarray:
    """Return `AlleleSignal.tolerance` for heterozygous SNPs whose BAFs have the SD `sd`."""
    spread = np.hypot(IMBALANCES, sd)
    scale = factor * np.hypot(NOISE_TOLERANCE * sd, IMBALANCE_TOLERANCE * IMBALANCES)[:, None]
    tolerance = np.zeros((NO_SIGNAL_COLUMN + 1,) * 2, np.float32)
    for probability, multiple in TOLERANCE_MIXTURE:
        z_squared = ((spread - spread[:, None]) / (multiple * scale)) ** 2
        density = np.exp(-np.minimum(z_squared / 2, 30)) * (z_squared < 60)
        tolerance[:-1, :-1] += probability * density / density.sum(axis=1, keepdims=True)
    tolerance[-1] = 1 / len(tolerance)  # background signal may resemble any imbalance
    return tolerance


@jit
def _sum_rows(
    table: np.ndarray, rows: np.ndarray, first: np.ndarray, stop: np.ndarray, sums: np.ndarray
) -> None:
    for block in range(len(sums)):
        for snp in range(first[block], stop[block]):
            for column in range(table.shape[1]):
                sums[block, column] += table[rows[snp], column]
