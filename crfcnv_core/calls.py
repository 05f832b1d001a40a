"""What every method returns: segments over one profile's probes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
lazy import pandas as pd  # slow to import, and the command line does without it

from crfcnv_core.genome.chromosomes import Sex, select_autosomes
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_run_medians, find_run_bounds
from crfcnv_core.states import NEUTRAL

# The arrays of `Calls` with a value for each segment, apart from `intervals`, that may be None.
OPTIONAL_FIELDS = (
    "confidence",
    "germline_copy_number",
    "mean_copy_number",
    "minor_copy_number",
    "cell_fraction",
)


class BreakpointIntervals(NamedTuple):
    """90% credible intervals for each segment's start and end: (segments,), 1-based, closed."""

    start_low: np.ndarray
    start_high: np.ndarray
    end_low: np.ndarray
    end_high: np.ndarray


class PurityEstimate(NamedTuple):
    """One group of solutions that assign the same copy numbers.

    Attributes:
        purity: Posterior mean of the fraction of cells with the somatic events.
        low: Lower end of its 90% credible interval.
        high: Upper end of that interval.
        probability: Posterior probability of the group.
        ploidy: Mean copy number of those cells, which only allele fractions determine.
    """

    purity: float
    low: float
    high: float
    probability: float
    ploidy: float | None = None

    def format_solution(self) -> str:
        """Return the estimate in one phrase, such as "0.45 at ploidy 3.10 (P = 0.20)"."""
        ploidy = "" if self.ploidy is None else f" at ploidy {self.ploidy:.2f}"
        return f"{self.purity:.2f}{ploidy} (P = {self.probability:.2f})"


class AllelicQuality(NamedTuple):
    """What allele fractions add to the estimates of one sample.

    Attributes:
        ploidy: Mean called copy number of the autosomes, or None if it is undetermined.
        is_genome_doubled: Whether the major allele has two or more copies in most of them.
        loh_fraction: Fraction of the autosomes with loss of heterozygosity (LOH).
        purity_grid: (purities,) rows of `log_posterior`.
        ploidy_grid: (ploidies,) its columns.
        log_posterior: (purities, ploidies) log posterior of each solution, 0 at the best.
    """

    ploidy: float | None
    is_genome_doubled: bool
    loh_fraction: float
    purity_grid: np.ndarray
    ploidy_grid: np.ndarray
    log_posterior: np.ndarray

    def get_columns(self) -> dict[str, float | str]:
        """Return the figures by their names in the quality table."""
        doubled = "yes" if self.is_genome_doubled else "no"
        return {
            "ploidy": "undetermined" if self.ploidy is None else self.ploidy,
            "genome_doubled": "undetermined" if self.ploidy is None else doubled,
            "loh_fraction": self.loh_fraction,
        }


class CalibrationQuality(NamedTuple):
    """What the adaptive CRF estimated of one sample.

    Attributes:
        centre: Log2 ratio of two copies.
        noise: Standard deviation of the white noise, in log2.
        waviness: Standard deviation of the autocorrelated noise, in log2.
        purity: Fraction of the cells with the changes, or None without evidence of them.
        state_means: Log2 ratio of each copy number from 0.
        missing: Fraction of the probes with no value.
        sex: The stated or inferred sex.
        smallest_loss: About the fewest probes at which a one-copy loss is detected.
        solutions: The purity with its interval, then the runner-ups; none if `purity` is None.
        allelic: The ploidy and related figures, if allele fractions were used.
    """

    centre: float
    noise: float
    waviness: float
    purity: float | None
    state_means: tuple[float, ...]
    missing: float
    sex: Sex
    smallest_loss: int
    solutions: tuple[PurityEstimate, ...] = ()
    allelic: AllelicQuality | None = None

    def get_columns(self) -> dict[str, float | str]:
        """Return the figures by their names in the quality table."""
        best, *runner_ups = self.solutions or [None]
        return {
            "centre": self.centre,
            "noise": self.noise,
            "waviness": self.waviness,
            "purity": "unknown" if self.purity is None else self.purity,
            **{f"level_{index}": mean for index, mean in enumerate(self.state_means)},
            "missing": self.missing,
            "sex": self.sex,
            "smallest_loss": self.smallest_loss,
            "purity_low": best.low if best else np.nan,
            "purity_high": best.high if best else np.nan,
            "runner_up_purities": ", ".join(
                other.format_solution() for other in runner_ups if other
            ),
            **(self.allelic.get_columns() if self.allelic else {}),
        }


class HMMQuality(NamedTuple):
    """How an HMM fits one sample. The depth at two copies is known to the read-depth HMM alone."""

    log_likelihood: float
    mean_depth: float | None = None
    depth_variance: float | None = None

    def get_columns(self) -> dict[str, float | str]:
        """Return the figures by their names in the quality table."""
        return {name: value for name, value in self._asdict().items() if value is not None}


Quality = CalibrationQuality | HMMQuality


@dataclass(frozen=True, eq=False, repr=False)
class Calls:
    """One method's segments of one sample. They tile every chromosome.

    Attributes:
        profile: The sample.
        method: The method's name.
        bounds: (segments + 1,) segment i covers probes `bounds[i]:bounds[i + 1]`.
        copy_number: (segments,) called copy numbers.
        log2: (segments,) log2 ratios.
        states: The copy number of each column of `posterior`.
        posterior: (probes, states) marginal probabilities.
        confidence: (segments,) probability of the called copy number.
        intervals: The uncertainty of each segment's ends.
        germline_copy_number: (segments,) the copy number that is no variant, if not always 2.
        mean_copy_number: (segments,) posterior mean.
        minor_copy_number: (segments,) copies of the less frequent allele, if allele fractions were
            used; NaN where no SNP shows it.
        cell_fraction: (segments,) fraction of all cells that have the call; NaN if no variant.
        quality: Figures on the whole sample.
        notes: Messages for the user.
        candidates: Indices of single probes that suggest a variant, but are not called.
        review: (segments,) "accepted", "rejected", "edited" or "", if a user reviewed any call. A
            rejected call remains a segment, with the normal copy number.
        comment: (segments,) the reviewer's text, if a user reviewed any call.
    """

    profile: Profile
    method: str
    bounds: np.ndarray
    copy_number: np.ndarray
    log2: np.ndarray
    states: tuple[int, ...] = ()
    posterior: np.ndarray | None = None
    confidence: np.ndarray | None = None
    intervals: BreakpointIntervals | None = None
    germline_copy_number: np.ndarray | None = None
    mean_copy_number: np.ndarray | None = None
    minor_copy_number: np.ndarray | None = None
    cell_fraction: np.ndarray | None = None
    quality: Quality | None = None
    notes: tuple[str, ...] = ()
    candidates: tuple[int, ...] = ()
    review: np.ndarray | None = None
    comment: np.ndarray | None = None

    @classmethod
    def from_path(
        cls,
        profile: Profile,
        method: str,
        copy_numbers: np.ndarray,
        *,
        states: tuple[int, ...] = (),
        posterior: np.ndarray | None = None,
        quality: Quality | None = None,
        notes: tuple[str, ...] = (),
    ) -> Self:
        """Make a segment of each run of one copy number, at the median of its log2 ratios.

        Args:
            profile: The sample.
            method: The method's name.
            copy_numbers: (probes,) the copy number of each probe.
            states: The copy number of each column of `posterior`.
            posterior: (probes, states) marginal probabilities.
            quality: Figures on the whole sample.
            notes: Messages for the user.

        Returns:
            The calls.
        """
        bounds = find_run_bounds(copy_numbers, profile.offsets)
        return cls(
            profile,
            method,
            bounds,
            copy_number=copy_numbers[bounds[:-1]].astype(np.int8),
            log2=compute_run_medians(profile.log2, bounds),
            states=states,
            posterior=posterior,
            quality=quality,
            notes=notes,
        )

    def __len__(self) -> int:
        return len(self.copy_number)

    def __repr__(self) -> str:
        return f"Calls({self.profile.name!r}, {self.method}, {len(self)} segments)"

    def expand_to_probes(self, segment_values: np.ndarray) -> np.ndarray:
        """Repeat (segments, ...) `segment_values` to give (probes, ...) values."""
        return np.repeat(segment_values, np.diff(self.bounds), axis=0)

    @cached_property
    def path(self) -> np.ndarray:
        """(probes,) the copy number of each probe."""
        return self.expand_to_probes(self.copy_number)

    @property
    def chromosome_index(self) -> np.ndarray:
        """(segments,) each segment's index into the profile's chromosomes."""
        return np.searchsorted(self.profile.offsets, self.bounds[:-1], side="right") - 1

    @property
    def normal_copy_number(self) -> np.ndarray:
        """(segments,) the copy number that is no variant."""
        if self.germline_copy_number is None:
            return np.full(len(self), NEUTRAL, np.int8)
        return self.germline_copy_number

    @property
    def centre(self) -> float:
        """The log2 ratio of two copies: as calibrated, or else the median of those segments."""
        if isinstance(self.quality, CalibrationQuality):
            return self.quality.centre
        is_autosomal = select_autosomes(self.profile.chromosomes)[self.chromosome_index]
        weights = np.diff(self.bounds) * (is_autosomal & (self.copy_number == NEUTRAL))
        if not weights.any():
            return 0.0
        return float(np.quantile(self.log2, 0.5, weights=weights, method="inverted_cdf"))

    @property
    def variant_mask(self) -> np.ndarray:
        """(segments,) whether each segment is a variant, which includes copy-neutral LOH."""
        is_changed = self.copy_number != self.normal_copy_number
        if self.minor_copy_number is None:
            return is_changed
        return is_changed | ((self.minor_copy_number == 0) & (self.copy_number == NEUTRAL))

    @property
    def listed_mask(self) -> np.ndarray:
        """(segments,) whether a list of calls shows each segment: a variant or a rejected call."""
        return self.variant_mask if self.review is None else self.variant_mask | (self.review != "")

    @cached_property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's start and end, 0-based and half-open: never empty, never overlapping."""
        first_probe, chromosome = self.bounds[:-1], self.chromosome_index
        start = self.profile.start[first_probe]
        end = np.maximum.reduceat(self.profile.end, first_probe) if len(self) else start
        has_next = np.flatnonzero(chromosome[1:] == chromosome[:-1])
        if (start[has_next + 1] <= start[has_next]).any():  # a cut between probes at one position
            for index in has_next:
                start[index + 1] = max(start[index + 1], start[index] + 1)
        end[has_next] = np.minimum(end[has_next], start[has_next + 1])
        return start, np.maximum(end, start + 1)

    def get_columns(self) -> dict[str, np.ndarray]:
        """Return the (segments,) columns of the `.tsv` output, which is 1-based and closed."""
        start, end = self.spans
        columns = {
            "sample": np.full(len(self), self.profile.name, object),
            "chromosome": np.array(self.profile.chromosomes, object)[self.chromosome_index],
            "start": start + 1,
            "end": end,
            "probes": np.diff(self.bounds),
            "log2": self.log2,
            "copy_number": self.copy_number,
            "confidence": self.confidence,
            **(self.intervals._asdict() if self.intervals else {}),
            "expected": self.germline_copy_number,
            "mean_copy_number": self.mean_copy_number,
            "minor_copy_number": self.minor_copy_number,
            "cell_fraction": self.cell_fraction,
            "review": self.review,
            "comment": self.comment,
        }
        return {name: column for name, column in columns.items() if column is not None}

    def get_quality_columns(self) -> dict[str, float | str]:
        """Return the sample's figures by their names in the quality table."""
        return self.quality.get_columns() if self.quality else {}

    def table(self) -> pd.DataFrame:
        """Return the segments as a DataFrame with the columns of the `.tsv` output."""
        return pd.DataFrame(self.get_columns())
