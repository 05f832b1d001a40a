"""The expected log2 ratio of copy numbers 0 to 5 in one sample, and the constraints on it."""

from typing import NamedTuple

import numpy as np

from crfcnv_core.calibration.imm_filter import FilterParameters
from crfcnv_core.calibration.initial_segmentation import InitialSegmentation
from crfcnv_core.calibration.noise_model import MIN_SEGMENT_SD, NoiseModel
from crfcnv_core.states import NEUTRAL

STATE_COUNT = 6
COPY_NUMBERS = np.arange(STATE_COUNT)

# Tuned constants: set by hand on simulated samples.

# Pseudo-observed segments of each copy number, in the chain's estimates of their frequencies.
STATE_PSEUDOCOUNTS = np.array([0.25, 1.5, 4, 1.5, 0.4, 0.15])
# State mean of a pure homozygous deletion. Lower segment means are clipped to it.
MIN_STATE_MEAN = -2.5
# Below this state mean, background signal dominates and segments vary more...
DEEP_LOSS_LOG2 = -1.4
# ...by this much SD per log2 unit.
DEEP_LOSS_SD_SLOPE = 0.3
# Mean length of an altered segment by copy number, relative to all: the extremes are short.
RELATIVE_SEGMENT_LENGTHS = np.array([0.3, 1, 1, 1, 1, 0.3])
# Length of the pseudo-observed neutral segment in the estimate of the mean length.
PRIOR_NEUTRAL_LENGTH = 500
# Length of the pseudo-observed altered segment.
PRIOR_ALTERED_LENGTH = 50


class LevelPrior(NamedTuple):
    """A Gaussian prior on one state mean, learned from labels. Model files store it positionally.

    Attributes:
        copy_number: The state.
        mean: Its mean log2 ratio in the labelled samples, relative to the centre.
        sd: SD of the prior.
    """

    copy_number: int
    mean: float
    sd: float


class CalibrationConstraints(NamedTuple):
    """What settings and labels determine about a sample.

    Attributes:
        centre: Log2 ratio of two copies, or None to estimate it.
        purity: Fraction of cells with the alterations, or None to estimate it.
        level_priors: Priors on individual state means.
        ploidy: Mean copy number of those cells, or None to estimate it from allele fractions.
    """

    centre: float | None = None
    purity: float | None = None
    level_priors: tuple[LevelPrior, ...] = ()
    ploidy: float | None = None


class StateMeans(NamedTuple):
    """The state means of one sample, and the dispersion of its segments about them.

    Attributes:
        means: (6,) increasing log2 ratios of COPY_NUMBERS, relative to `centre`.
        centre: Log2 ratio of two copies.
        relative_segment_sd: Between-segment SD per unit of |state mean|.
        map_gain: Mean of three copies under the single most probable solution.
    """

    means: np.ndarray
    centre: float = 0.0
    relative_segment_sd: float = 0.06
    map_gain: float = np.log2(1.5)

    @property
    def segment_variance(self) -> np.ndarray:
        """The variance of true segment means about each state mean, (6,)."""
        return compute_segment_variance(self.means, self.relative_segment_sd, 0.0)

    def extrapolate_copy_number(self, level: np.ndarray) -> np.ndarray:
        """Return the fractional copy number at each centred log2 `level`, for amplifications."""
        return NEUTRAL + (2**level - 1) / (2**self.map_gain - 1)

    def build_filter_parameters(
        self, noise: NoiseModel, neutral_length: float, altered_length: float
    ) -> FilterParameters:
        """Build the switching state-space model of a genome with these state means.

        Args:
            noise: White noise and waves.
            neutral_length: Mean length of a neutral segment, in probes.
            altered_length: Mean length of an altered segment, in probes.

        Returns:
            Parameters whose per-state fields are (6, 1).
        """
        entry_probability = STATE_PSEUDOCOUNTS / STATE_PSEUDOCOUNTS.sum()
        lengths = altered_length * RELATIVE_SEGMENT_LENGTHS
        # Shortened, because one neutral segment may follow another.
        lengths[NEUTRAL] = neutral_length * (1 - entry_probability[NEUTRAL])
        return FilterParameters(
            state_mean=self.means[:, None],
            segment_variance=(self.segment_variance + MIN_SEGMENT_SD**2)[:, None],
            observation_variance=np.full((STATE_COUNT, 1), noise.sd**2),
            exit_probability=1 / lengths[:, None],
            entry_probability=entry_probability[:, None],
            wave_sd=noise.wave_sd,
            correlation_length=noise.correlation_length,
        )

    def classify_segments(self, segments: InitialSegmentation) -> np.ndarray:
        """Return the (segments,) most probable copy numbers of `segments`, which are centred."""
        mean = segments.mean.clip(self.means[0], self.means[-1])[:, None]
        z_squared = (mean - self.means) ** 2 / segments.mean_variance[:, None]
        return (np.log(STATE_PSEUDOCOUNTS) - z_squared / 2).argmax(axis=1)


def estimate_mean_lengths(copy_number: np.ndarray, bounds: np.ndarray) -> tuple[float, float]:
    """Estimate the mean segment lengths, with one pseudo-observed segment of each class.

    Args:
        copy_number: (segments,) copy numbers.
        bounds: (segments + 1,) first probe of each segment, then the probe count.

    Returns:
        Neutral probes and altered probes, each per altered segment.
    """
    is_altered = copy_number != NEUTRAL
    neutral_probes, altered_probes = np.bincount(is_altered, np.diff(bounds), 2)
    segment_count = is_altered.sum() + 1
    return (
        (neutral_probes + PRIOR_NEUTRAL_LENGTH) / segment_count,
        (altered_probes + PRIOR_ALTERED_LENGTH) / segment_count,
    )


def compute_segment_variance(
    means: np.ndarray, relative_sd: np.ndarray | float, constant_sd: np.ndarray | float
) -> np.ndarray:
    """Return the variance of true segment means about each state mean. Arguments broadcast.

    Args:
        means: State means, relative to the centre.
        relative_sd: SD per unit of |state mean|.
        constant_sd: SD common to all states.
    """
    deep_loss_sd = DEEP_LOSS_SD_SLOPE * (DEEP_LOSS_LOG2 - means).clip(min=0)
    return (relative_sd * abs(means) + deep_loss_sd) ** 2 + constant_sd**2
