"""An HMM with Gaussian emissions: likelihood, decoding and Baum-Welch estimation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcnv_core.inference import chain, simd
from crfcnv_core.inference.jit import ensure_contiguous, jit

Decoding = Literal["viterbi", "posterior"]

# The next five constants were set by hand.
# Lower limit on a state's SD relative to its prior's, so that it cannot collapse onto one value.
MIN_SD_RATIO = 0.7
# Upper limit on that ratio, so that a state cannot absorb its neighbour.
MAX_SD_RATIO = 3.0
# A mean moves at most 1 / this of the gap to its neighbour's prior; above 2, the order is kept.
MEAN_SHIFT_DIVISOR = 2.5
# Values are clipped this many SDs beyond the outermost means.
CLIP_SD = 3
# Baum-Welch stops when the log-likelihood per probe changes by no more than this.
CONVERGENCE_TOLERANCE = 1e-5
# Added to every prior strength, so that an unused state keeps its prior instead of giving 0 / 0.
MIN_PRIOR_STRENGTH = 1e-9
# The exponential of this is still a normal float64.
MIN_LOG_DENSITY = -700


@dataclass(frozen=True, eq=False)
class Model:
    """The parameters of a Gaussian HMM, with an optional outlier component.

    Attributes:
        means: (states,) increasing emission means, in log2.
        sds: (states,) emission standard deviations.
        start: (states,) probabilities at a chromosome's first probe.
        transition: (states, states) probabilities from the row's state to the column's.
        outlier_probability: Scalar or (probes,) probability that a value comes from
            `outlier_distribution`, whatever the state.
        outlier_distribution: Mean and standard deviation of the outliers' Gaussian.
    """

    means: np.ndarray
    sds: np.ndarray
    start: np.ndarray
    transition: np.ndarray
    outlier_probability: float | np.ndarray = 0.0
    outlier_distribution: tuple[float, float] = (0.0, 1.0)

    def compute_emissions(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Evaluate each state's emission density.

        Args:
            values: (probes,) log2 ratios.

        Returns:
            The (probes, states) log densities, and the (probes, states) probability that the
            value is not an outlier, which is None without an outlier component.
        """
        log_densities = compute_log_densities(values, self.means, self.sds)
        if not np.any(self.outlier_probability):
            return log_densities, None
        outlier_probability = np.reshape(self.outlier_probability, (-1, 1))
        outlier_mean, outlier_sd = self.outlier_distribution
        outlier_log_density = compute_log_densities(values, [outlier_mean], [outlier_sd])

        # In place, to avoid allocating further (probes, states) arrays.
        log_densities.clip(MIN_LOG_DENSITY, out=log_densities)
        inlier_density = np.exp(log_densities, out=log_densities)
        inlier_density *= 1 - outlier_probability
        density = inlier_density + outlier_probability * np.exp(outlier_log_density)
        inlier_probability = np.divide(inlier_density, density, out=inlier_density)
        return np.log(density, out=density), inlier_probability

    def scores(self, values: np.ndarray, offsets: np.ndarray) -> chain.LogPotentials:
        """Return the log-potentials of `values`, for `decode`.

        Args:
            values: (probes,) log2 ratios.
            offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.
        """
        log_densities, _ = self.compute_emissions(values)
        return self.build_potentials(log_densities, offsets)

    def build_potentials(self, unary: np.ndarray, offsets: np.ndarray) -> chain.LogPotentials:
        """Combine emissions with the start and transition probabilities.

        Args:
            unary: (probes, states) log densities. Modified in place and shared with the result,
                because a copy takes as long as Viterbi decoding.
            offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.

        Returns:
            Log-potentials with a single transition matrix.
        """
        unary[offsets[:-1]] += np.log(self.start)
        transition_index = np.zeros(len(unary), np.int32)
        return chain.LogPotentials(unary, np.log(self.transition)[None], transition_index, offsets)

    def log_likelihood(self, values: np.ndarray, offsets: np.ndarray) -> float:
        """Return log p(`values`) by the forward algorithm. The arguments are those of `scores`."""
        return chain.compute_posterior(self.scores(values, offsets)).log_z

    def clip_values(self, values: np.ndarray) -> np.ndarray:
        """Return (probes,) `values` clipped to CLIP_SD beyond the outermost means.

        Far from every mean, the widest state is otherwise the most likely, whatever its sign.
        """
        lower_limit = self.means[0] - CLIP_SD * self.sds[0]
        upper_limit = self.means[-1] + CLIP_SD * self.sds[-1]
        return values.clip(lower_limit, upper_limit)


class Prior(NamedTuple):
    """Conjugate priors. Each strength is a pseudo-count of probes; 0 gives maximum likelihood.

    Attributes:
        model: The prior means of all parameters.
        mean_strength: Scalar or (states,), for the emission means.
        sd_strength: For each emission variance.
        transition_strength: For each row of transitions, and for the start probabilities.
    """

    model: Model
    mean_strength: float | np.ndarray = 0.0
    sd_strength: float = 0.0
    transition_strength: float = 0.0


def iter_baum_welch(
    model: Model, prior: Prior, values: np.ndarray, offsets: np.ndarray
) -> Iterator[tuple[Model, float]]:
    """Run Baum-Welch (MAP expectation-maximisation) until the log-likelihood converges.

    Args:
        model: Initial parameters. The outlier component is not re-estimated.
        prior: Regularises the parameters, and bounds the means and SDs.
        values: (probes,) log2 ratios.
        offsets: (chromosomes + 1,) first probe of each chromosome, then the probe count.

    Yields:
        Each iterate and its log-likelihood, starting with `model` itself.
    """
    previous_log_likelihood = -np.inf
    while True:
        log_densities, inlier_probability = model.compute_emissions(values)
        log_likelihood, marginals, transition_counts = chain.compute_posterior(
            model.build_potentials(log_densities, offsets), count_transitions=True
        )
        yield model, log_likelihood
        if abs(log_likelihood - previous_log_likelihood) <= CONVERGENCE_TOLERANCE * len(values):
            return
        previous_log_likelihood = log_likelihood

        strength = prior.transition_strength
        start_counts = marginals[offsets[:-1]].sum(axis=0)
        start = compute_dirichlet_mean(prior.model.start, strength, start_counts)
        transition = compute_dirichlet_mean(prior.model.transition, strength, transition_counts[0])
        weights = marginals if inlier_probability is None else marginals * inlier_probability
        means, sds = _estimate_emissions(values, weights, prior)
        model = replace(model, means=means, sds=sds, start=start, transition=transition)


def _estimate_emissions(
    values: np.ndarray, responsibilities: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray]:
    """Return the M-step's means and SDs, given (probes, states) responsibilities."""
    powers = np.stack([np.ones(len(values)), values, values**2])
    counts, sums, square_sums = powers @ responsibilities
    prior_means, prior_sds = prior.model.means, prior.model.sds

    mean_strength = prior.mean_strength + MIN_PRIOR_STRENGTH
    means = (sums + mean_strength * prior_means) / (counts + mean_strength)
    max_shifts = np.diff(prior_means) / MEAN_SHIFT_DIVISOR
    means = means.clip(
        prior_means - np.append(np.inf, max_shifts), prior_means + np.append(max_shifts, np.inf)
    )

    residual_squares = (square_sums - 2 * means * sums + means**2 * counts).clip(0)
    prior_squares = (prior.sd_strength + MIN_PRIOR_STRENGTH) * prior_sds**2
    total_counts = counts + prior.sd_strength + MIN_PRIOR_STRENGTH
    sds = np.sqrt((residual_squares + prior_squares) / total_counts)
    return means, sds.clip(MIN_SD_RATIO * prior_sds, MAX_SD_RATIO * prior_sds)


def compute_dirichlet_mean(prior: np.ndarray, strength: float, counts: np.ndarray) -> np.ndarray:
    """Compute the mean of each row's Dirichlet posterior.

    Args:
        prior: (..., categories) prior mean probabilities.
        strength: Pseudo-count of each row's prior.
        counts: (..., categories) observed or expected counts.

    Returns:
        (..., categories) probabilities. A row without counts equals its prior.
    """
    concentration = counts + (strength + MIN_PRIOR_STRENGTH) * prior
    return concentration / concentration.sum(axis=-1, keepdims=True)


def build_transition_matrix(
    stationary: np.ndarray, redraw_probability: float | np.ndarray
) -> np.ndarray:
    """Build transitions that keep the state, or else redraw it from `stationary`.

    Args:
        stationary: (states,) stationary distribution.
        redraw_probability: Scalar, or (matrices,) for a stack of matrices.

    Returns:
        (states, states) or (matrices, states, states) probabilities.
    """
    probability = np.asarray(redraw_probability)[..., None, None]
    return (1 - probability) * np.eye(len(stationary)) + probability * stationary


def decode(
    potentials: chain.LogPotentials, decoding: Decoding
) -> tuple[np.ndarray, np.ndarray, float]:
    """Assign a state to each probe.

    Args:
        potentials: Result of `Model.scores`.
        decoding: "viterbi" for the most probable path, or "posterior" for the most probable
            state of each probe.

    Returns:
        The (probes,) state indices, the (probes, states) marginals and the log-likelihood.
    """
    log_likelihood, marginals, _ = chain.compute_posterior(potentials)
    path = chain.decode_viterbi(potentials) if decoding == "viterbi" else marginals.argmax(axis=1)
    return path, marginals, log_likelihood


def compute_log_densities(values: np.ndarray, means: ArrayLike, sds: ArrayLike) -> np.ndarray:
    """Evaluate Gaussian log densities.

    Args:
        values: (probes,) observations.
        means: (states,) means; at most `simd.LANES`.
        sds: (states,) standard deviations.

    Returns:
        (probes, states) log densities.
    """
    sds = ensure_contiguous(sds)
    log_normalisers = -np.log(sds * np.sqrt(2 * np.pi))
    # NumPy requests huge pages, which fill faster than the kernel's own allocation would.
    # The padding receives the lanes that the last vector store writes past the last row.
    output = np.empty((len(values) + simd.LANES, len(sds)))
    _fill_log_densities(
        ensure_contiguous(values), ensure_contiguous(means), log_normalisers, 0.5 / sds**2, output
    )
    return output[: len(values)]


@jit
def _fill_log_densities(
    values: np.ndarray,
    means: np.ndarray,
    log_normalisers: np.ndarray,
    half_precisions: np.ndarray,
    output: np.ndarray,
) -> None:
    state_count = len(means)
    mean = simd.load_masked(means, 0, state_count, 0.0)
    log_normaliser = simd.load_masked(log_normalisers, 0, state_count, 0.0)
    half_precision = simd.load_masked(half_precisions, 0, state_count, 0.0)
    for i in range(len(values)):
        residual = mean - values[i]
        simd.store(output, i * state_count, log_normaliser - half_precision * residual * residual)
