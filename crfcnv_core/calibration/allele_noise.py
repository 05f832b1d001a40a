"""The distribution of a SNP's B-allele fraction (BAF), given the allelic imbalance around it.

At imbalance d, a heterozygous SNP lies in one of two bands, at 0.5 ± d. A homozygous SNP lies at 0
or 1 whatever d is. Without a matched normal the genotype is summed out. Fractions and counts are
quantised to a few hundred codes, so the log-likelihood of every SNP is a row of one small table.
"""

from typing import NamedTuple, Self

import numpy as np

# Set by hand on simulated samples.

FRACTION_STEPS = 100  # quantisation of an array's BAF; its noise SD is 0.02 at best
# Counts are rescaled to the nearest of these depths. Overdispersion dominates beyond the last.
DEPTHS = np.unique(np.geomspace(1, 192, 19).round().astype(np.int64))
OUTLIER_FRACTION = 0.004  # of SNPs, whose BAF is uniform
GENOTYPE_ERROR_FRACTION = 0.01  # of the SNPs that the normal shows as heterozygous
MIN_READ_ERROR = 0.002  # fraction of reads with the other allele
# The homozygous SNPs are a mixture of bands at these distances from 0 and from 1.
READ_ERRORS = np.array([MIN_READ_ERROR, 0.012])
ARRAY_OFFSETS = np.append(-0.1, np.arange(0, 0.31, 0.015))
HOMOZYGOUS_BAND_SD = 0.011
# With a smaller fraction of homozygous SNPs, the file was filtered and they show no compression.
MIN_HOMOZYGOUS_FRACTION = 0.15
# An array's band is Gaussian, except for this fraction, which is logistic with this scale in SDs.
# With heavier tails than the data have, two close bands would fit a balanced segment better.
TAIL_FRACTION, TAIL_SCALE = 0.1, 1.0
# The searched parameters: finite-difference step, lowest value and highest value.
SEARCH_RANGES = {
    "log_centre_sd": (0.15, np.log(0.008), np.log(0.2)),
    "bias": (0.008, -0.1, 0.1),
    "log_edge_sd": (0.25, np.log(0.008), np.log(0.2)),
}
BALANCED_PRIOR_WEIGHT = 20  # of no imbalance in that search, relative to any other
MAX_SEARCH_STEPS = 4  # by which one round may move a parameter
MIXTURE_ITERATIONS = 4  # of EM in one round

# Imbalances at which the noise is fitted, and at which segments are evaluated. In a table, the
# column of 0.5 has only homozygous SNPs, and one further column has no DNA and so a uniform BAF.
COARSE_IMBALANCES = np.linspace(0, 0.5, 32)
IMBALANCES = np.linspace(0, 0.5, 101)
HOMOZYGOUS_COLUMN, NO_SIGNAL_COLUMN = len(IMBALANCES) - 1, len(IMBALANCES)


class FractionCodes:
    """The quantisation of an array's BAFs, whose bands are censored at 0 and 1.

    Attributes:
        baf: (codes,) the BAF of each code.
        uniform: (codes,) the probability of each code under a uniform BAF.
        homozygous_bands: (bands, codes) the components of the homozygous SNPs' distribution.
        homozygous_imbalances: (bands,) their distances from 0.5.
    """

    parameter_names: tuple[str, ...] = tuple(SEARCH_RANGES)

    def __init__(self) -> None:
        self.baf = np.linspace(0, 1, FRACTION_STEPS + 1)
        self.uniform = np.full(len(self.baf), 1 / len(self.baf), np.float32)
        centres = np.append(ARRAY_OFFSETS, 1 - ARRAY_OFFSETS)
        sds = np.full(len(centres), HOMOZYGOUS_BAND_SD)
        self.homozygous_bands = self.compute_bands(centres, sds, sds)
        self.homozygous_imbalances = abs(centres - 0.5).clip(max=0.5)

    def encode_snps(self, baf: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
        """Return the (SNPs,) codes."""
        return (baf * FRACTION_STEPS + 0.5).astype(np.int32)

    def compute_bands(
        self, centre: np.ndarray, sd: np.ndarray, centre_sd: np.ndarray | float
    ) -> np.ndarray:
        """Return the (bands, codes) probabilities of bands with (bands,) `centre` and `sd`."""
        edges = (self.baf[1:] + self.baf[:-1]) / 2
        z = ((centre[:, None] - edges) / sd[:, None]).astype(np.float32)
        # Page's (1977) approximation of the normal distribution function, then a logistic one.
        core = 1 / (1 + np.exp((1.5976 * z + 0.070566 * z * z * z).clip(-30, 30)))
        tail = 1 / (1 + np.exp((z / TAIL_SCALE).clip(-30, 30)))
        cumulative = np.zeros((len(centre), len(self.baf) + 1), np.float32)
        cumulative[:, 1:-1], cumulative[:, -1] = core + TAIL_FRACTION * (tail - core), 1
        return abs(cumulative[:, 1:] - cumulative[:, :-1])


class CountCodes(FractionCodes):
    """The quantisation of read counts, whose bands are beta-binomial."""

    parameter_names = ("log_centre_sd", "bias")

    def __init__(self) -> None:
        self._first_codes = np.append(0, (DEPTHS + 1).cumsum()[:-1])
        self._depth = DEPTHS.repeat(DEPTHS + 1)
        self._alt_count = np.arange(len(self._depth)) - self._first_codes.repeat(DEPTHS + 1)
        self._ref_count = self._depth - self._alt_count
        log_factorial = np.append(0, np.log(np.arange(1, DEPTHS[-1] + 1)).cumsum())
        self._log_choices = log_factorial[self._depth] - log_factorial[self._alt_count]
        self._log_choices -= log_factorial[self._ref_count]
        self.baf = self._alt_count / self._depth
        self.uniform = (1 / (self._depth + 1)).astype(np.float32)
        centres = np.append(READ_ERRORS, 1 - READ_ERRORS)
        self.homozygous_bands = self.compute_bands(centres, centres, 0.02)
        self.homozygous_imbalances = np.full(len(centres), 0.5)

    def encode_snps(self, baf: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
        """Return the (SNPs,) codes."""
        assert depth is not None
        depth_index = np.sqrt(DEPTHS[1:] * DEPTHS[:-1]).searchsorted(depth)
        return (self._first_codes[depth_index] + baf * DEPTHS[depth_index] + 0.5).astype(np.int32)

    def compute_bands(
        self, centre: np.ndarray, sd: np.ndarray, centre_sd: np.ndarray | float
    ) -> np.ndarray:
        """Return the (bands, codes) probabilities. `centre_sd` is the overdispersion at 0.5."""
        concentration = 0.25 / centre_sd**2 - 1
        centre = centre.clip(MIN_READ_ERROR, 1 - MIN_READ_ERROR)[:, None]
        steps = np.arange(DEPTHS[-1])
        # The logarithms of rising factorials, which replace differences of log-gamma functions.
        rising = np.zeros((2, len(centre), len(steps) + 1), np.float32)
        factors = (np.array([centre, 1 - centre]) * concentration + steps) / concentration
        np.log(factors.astype(np.float32)).cumsum(axis=2, out=rising[..., 1:])
        normaliser = np.append(0, np.log1p(steps / concentration).cumsum())[self._depth]
        log_probability = rising[0].take(self._alt_count, 1) + rising[1].take(self._ref_count, 1)
        log_probability += (self._log_choices - normaliser).astype(np.float32)
        return np.exp(np.maximum(log_probability, -30))


FRACTION_CODES, COUNT_CODES = FractionCodes(), CountCodes()


class AlleleNoise(NamedTuple):
    """The noise of one sample's allele fractions.

    Attributes:
        codes: Their quantisation.
        homozygous_weights: (bands,) the mixture weight of each of `codes.homozygous_bands`.
        compression: The factor on every imbalance, which the homozygous SNPs show.
        heterozygosity: Fraction of heterozygous SNPs among those of unknown genotype.
        bias: Shift of a balanced heterozygous band from 0.5, such as reference bias.
        log_centre_sd: Log SD of that band; for counts, without the binomial part.
        log_edge_sd: Log SD of an array's heterozygous band at 0 or 1.
    """

    codes: FractionCodes
    homozygous_weights: np.ndarray
    compression: float = 1.0
    heterozygosity: float = 0.33
    bias: float = 0.0
    log_centre_sd: float = np.log(0.04)
    log_edge_sd: float = np.log(0.04)

    @classmethod
    def from_histogram(cls, codes: FractionCodes, counts: np.ndarray) -> Self:
        """Return starting values, given the (codes,) `counts` of SNPs that may be homozygous."""
        distance = abs(codes.baf - 0.5)
        order = distance.argsort()
        cumulative = ((counts + 1e-6 * (distance == 0.5)) * (distance > 0.25))[order].cumsum()
        median, upper = distance[order][
            cumulative.searchsorted(cumulative[-1] * np.array([0.5, 0.84]))
        ]
        scale = max(upper - median, 2 * HOMOZYGOUS_BAND_SD)
        weights = np.cosh((codes.homozygous_imbalances - median) / scale) ** -2
        return cls(codes, weights / weights.sum())

    def compute_heterozygous(self, imbalances: np.ndarray) -> np.ndarray:
        """Return the (imbalances, codes) probabilities of a heterozygous SNP."""
        fraction = 0.5 + np.append(-imbalances, imbalances)
        centrality = 4 * fraction * (1 - fraction)
        centre = 0.5 + self.compression * (fraction - 0.5) + self.bias * centrality
        centre_sd, edge_sd = np.exp([self.log_centre_sd, self.log_edge_sd])
        sd = edge_sd + (centre_sd - edge_sd) * centrality
        bands = self.codes.compute_bands(centre, sd, centre_sd)
        return (bands[: len(imbalances)] + bands[len(imbalances) :]) / 2

    def compute_probabilities(self, heterozygous: np.ndarray) -> np.ndarray:
        """Add the homozygous SNPs and the outliers to the result of `compute_heterozygous`.

        Returns:
            (imbalances, 2 × codes) probabilities: first for an unknown genotype, then for a
            heterozygous one.
        """
        homozygous = (self.homozygous_weights @ self.codes.homozygous_bands).astype(np.float32)
        background = homozygous + OUTLIER_FRACTION * self.codes.uniform
        excess = heterozygous - homozygous
        excess[-1] = 0
        fractions = self.heterozygosity, 1 - GENOTYPE_ERROR_FRACTION
        return np.hstack([background + np.float32(fraction) * excess for fraction in fractions])

    def build_table(self, imbalances: np.ndarray) -> np.ndarray:
        """Return the (2 × codes, imbalances + 1) float32 log-likelihoods, each row's maximum 0."""
        probabilities = self.compute_probabilities(self.compute_heterozygous(imbalances))
        table = np.log(np.vstack([probabilities, np.tile(self.codes.uniform, 2)]))
        return np.ascontiguousarray((table - table.max(axis=0)).T)


def refine_allele_noise(
    noise: AlleleNoise, histograms: np.ndarray, homozygous_counts: np.ndarray
) -> AlleleNoise:
    """Run one round of coordinate ascent on the likelihood, with each segment's imbalance free.

    Args:
        noise: The current estimate.
        histograms: (segments, 2 × codes) float32 SNP counts, in the order of `build_table`.
        homozygous_counts: (codes,) counts of the SNPs that the normal shows as homozygous.
    """

    def compute_log_likelihood(candidate: AlleleNoise) -> float:
        heterozygous = candidate.compute_heterozygous(COARSE_IMBALANCES)
        probabilities = candidate.compute_probabilities(heterozygous)
        return _weigh_imbalances(probabilities[:, observed], observed_histograms)[0]

    observed = np.flatnonzero(histograms.any(axis=0))
    observed_histograms = histograms[:, observed]
    noise = _refine_mixture(noise, histograms, homozygous_counts)
    for name in noise.codes.parameter_names:
        (step, lowest, highest), value = SEARCH_RANGES[name], getattr(noise, name)
        below, middle, above = (
            compute_log_likelihood(noise._replace(**{name: value + offset}))
            for offset in (-step, 0, step)
        )
        # Newton's step. The floor on the curvature leaves an unidentified parameter where it is.
        steps = (above - below) / 2 / max(2 * middle - below - above, 1.0)
        value += step * np.clip(steps, -MAX_SEARCH_STEPS, MAX_SEARCH_STEPS)
        noise = noise._replace(**{name: np.clip(value, lowest, highest)})
    return noise


def _weigh_imbalances(
    probabilities: np.ndarray, histograms: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the log-likelihood, and the (segments, imbalances) posterior."""
    log_likelihood = (histograms @ np.log(probabilities).T).astype(np.float64)
    maxima = log_likelihood.max(axis=1, keepdims=True)
    likelihood = np.exp(np.maximum(log_likelihood - maxima, -30))
    likelihood[:, 0] *= BALANCED_PRIOR_WEIGHT
    totals = likelihood.sum(axis=1, keepdims=True)
    return float((np.log(totals) + maxima).sum()), likelihood / totals


def _refine_mixture(
    noise: AlleleNoise, histograms: np.ndarray, homozygous_counts: np.ndarray
) -> AlleleNoise:
    """Update the heterozygosity and the homozygous SNPs' distribution by EM."""
    codes, code_count = noise.codes, len(homozygous_counts)
    heterozygous = noise.compute_heterozygous(COARSE_IMBALANCES)
    _, posterior = _weigh_imbalances(noise.compute_probabilities(heterozygous), histograms)
    counts = posterior.T @ histograms[:, :code_count]
    # Where every SNP is homozygous, the data say nothing about the heterozygosity.
    certain_counts, counts = homozygous_counts + counts[-1], counts[:-1]
    outliers = OUTLIER_FRACTION * codes.uniform
    weights, heterozygosity = noise.homozygous_weights, noise.heterozygosity
    for _ in range(MIXTURE_ITERATIONS):
        homozygous = weights @ codes.homozygous_bands
        heterozygous_part = heterozygosity * heterozygous[:-1]
        ratio = counts / (heterozygous_part + (1 - heterozygosity) * homozygous + outliers)
        code_ratio = (1 - heterozygosity) * ratio.sum(axis=0) + certain_counts / (
            homozygous + outliers
        )
        band_counts = weights * (codes.homozygous_bands @ code_ratio + 1)
        weights = band_counts / band_counts.sum()
        heterozygosity = float(((ratio * heterozygous_part).sum() + 1) / (counts.sum() + 3))

    compression = 1.0
    if band_counts.sum() > MIN_HOMOZYGOUS_FRACTION * (histograms.sum() + homozygous_counts.sum()):
        order = codes.homozygous_imbalances.argsort()
        cumulative = weights[order].cumsum() - weights[order] / 2
        compression = 2 * float(np.interp(0.5, cumulative, codes.homozygous_imbalances[order]))
    return noise._replace(
        homozygous_weights=weights, heterozygosity=heterozygosity, compression=compression
    )
