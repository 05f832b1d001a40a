"""Cohort correction: each probe's bias and variance, learned from the other samples.

    log2[sample, probe] = level of the sample's segment + bias + noise

The bias is a sum of factors, such as capture efficiency and GC waves, on which each sample has its
own loadings. Calling estimates the levels and `factor_model` the bias, in alternation. A variant is
part of its carriers' levels, so it is preserved however many samples have it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from crfcnv_core.calls import CalibrationQuality, Calls
from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.preprocessing.cohort_reference import MIN_INFORMATIVE_LOG2, CohortReference
from crfcnv_core.preprocessing.dropouts import UNMEASURABLE_WEIGHT, ZERO_COVERAGE_LOG2
from crfcnv_core.preprocessing.factor_model import fit_loadings, predict_leave_one_out
from crfcnv_core.preprocessing.memory import get_available_memory
from crfcnv_core.preprocessing.probe_index import ProbeIndex, stack_rows
from crfcnv_core.preprocessing.probe_variance import (
    MIN_VARIANCE_SAMPLES,
    VarianceFactors,
    estimate_variance,
)
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_run_medians

MIN_SAMPLE_COUNT = 3  # with two, nothing shows which sample has a variant

# Tuned constants: set by hand on the neuroblastoma, melanoma and exon sets.

# Rounds of calling and correction stop at this count, or once the fraction of a sample's probes
# that lie in variants changes by less than this, on average.
MAX_ROUND_COUNT = 5
CONVERGENCE_FRACTION = 0.01
MAX_FACTOR_COUNT = 12
SAMPLES_PER_FACTOR = 2
# The loadings are fitted on about this many probes of each sample.
FIT_PROBE_COUNT = 8000
# A call of at most this many probes counts as noise, so that a probe's outliers make it unreliable.
MAX_OUTLIER_PROBES = 2
DEGREES_OF_FREEDOM = 8  # of the Student's t by which outliers lose their weight
# Weight of a probe in a variant, whose level has absorbed any bias as long as itself.
VARIANT_WEIGHT = 0.2
# A sample counts as corrected if its bias has this fraction of its noise variance. Samples that
# share nothing have under 0.01.
MIN_BIAS_VARIANCE = 0.03
# If the median sample of ratios has a probe at this z-score, the platform's probes can fail at
# random, and a single one is not reliable.
OUTLIER_Z = 5.0

# Peak memory beyond the input: for each sample and probe, a float64 log2 ratio and a float32
# weight; and a constant for the matrices of one chunk and the calls in progress.
BYTES_PER_VALUE = 12
WORKING_BYTES = 300e6

type CallSamples = Callable[[Iterable[Profile]], Iterable[Calls]]


def remove_probe_effects(profiles: Sequence[Profile], call_samples: CallSamples) -> list[Profile]:
    """Subtract each sample's bias, and weight its probes by their inverse variance.

    A sample's own value at a probe enters neither the bias nor the variance factor there.

    Args:
        profiles: The cohort. Probes are matched by chromosome and start, and may differ.
        call_samples: Calls each profile, lazily and in order, with a CalibrationQuality.

    Returns:
        The corrected profiles, in order and with the same probes. With too few non-empty samples
        they are uncorrected, and carry a note.

    Raises:
        InputError: The correction needs more memory than is available.
    """
    sample_indices = [index for index, profile in enumerate(profiles) if len(profile)]
    if len(sample_indices) < MIN_SAMPLE_COUNT:
        note = (
            f"Probe effects were not removed: a cohort needs {MIN_SAMPLE_COUNT} samples, "
            f"and this one has {len(sample_indices)}."
        )
        return [replace(profile, notes=(*profile.notes, note)) for profile in profiles]

    samples = [profiles[index] for index in sample_indices]
    index = ProbeIndex(samples)
    required_bytes = _check_memory(len(samples), len(index))
    cohort = _Cohort(samples, index, call_samples)
    previous_fractions = np.full(len(samples), np.inf)
    for _ in range(MAX_ROUND_COUNT):
        variant_fractions = cohort.update(call_samples)
        if abs(variant_fractions - previous_fractions).mean() < CONVERGENCE_FRACTION:
            break
        previous_fractions = variant_fractions
    note = (
        f"Removed the probe effects of {len(samples):,} samples at {len(index):,} probes, with "
        f"{required_bytes / 1e9:.1f} GB of memory beyond the input."
    )
    corrected = list(profiles)
    for sample_index, profile in zip(sample_indices, cohort.pop_profiles(), strict=True):
        corrected[sample_index] = replace(profile, notes=(*profile.notes, note))
    return corrected


def _check_memory(sample_count: int, probe_count: int) -> float:
    """Return the bytes that the correction needs; an error if they are not available."""
    required_bytes = BYTES_PER_VALUE * sample_count * probe_count + WORKING_BYTES
    if required_bytes > (available_bytes := get_available_memory()):
        raise InputError(
            Option("cohort"),
            f" needs {required_bytes / 1e9:.1f} GB of memory for {sample_count:,} samples at "
            f"{probe_count:,} distinct probes, and {available_bytes / 1e9:.1f} GB is available; "
            "correct the samples in smaller batches, each from one platform.",
        )
    return required_bytes


class _Cohort:
    """The samples, and for each a float32 row of biases and one of weights."""

    def __init__(self, samples: list[Profile], index: ProbeIndex, call_samples: CallSamples):
        self.samples, self.index, self.reference = samples, index, None
        bias = np.zeros(len(index), np.float32)
        if all(sample.depth is not None and sample.reference_sex == "none" for sample in samples):
            self.reference = CohortReference(
                samples, index, lambda p: next(iter(call_samples([p])))
            )
            bias = self.reference.bias
        self.bias_rows: list[np.ndarray] = [bias] * len(samples)
        self.weight_rows: dict[int, np.ndarray] = {}
        self.has_outliers = False

    def pop_profiles(self) -> Iterator[Profile]:
        """Yield the corrected samples, releasing the rows of each."""
        for row, sample in enumerate(self.samples):
            profile = self._correct_sample(row)
            self.bias_rows[row] = self.weight_rows[row] = np.zeros(0)
            yield replace(profile, depth=sample.depth)

    def update(self, call_samples: CallSamples) -> np.ndarray:
        """Call the corrected samples, then estimate the biases and weights again.

        Returns:
            (samples,) the fraction of the probes that were called as variants.
        """
        residual_rows, precision_rows, variant_fractions = [], [], []
        rows = range(len(self.samples))
        for row, calls in zip(rows, call_samples(map(self._correct_sample, rows)), strict=True):
            sample = self._subtract_bias(row)
            variant_fractions.append(calls.variant_mask @ np.diff(calls.bounds) / len(sample))
            residual, precision = _compute_residuals(sample, calls)
            residual_rows.append(self.index.create_row(sample, residual) + self.bias_rows[row])
            precision_rows.append(self.index.create_row(sample, precision, 0))
            self.bias_rows[row] = self.weight_rows[row] = np.zeros(0)
        self.bias_rows = self._predict_biases(residual_rows, precision_rows)
        self._estimate_weights(residual_rows)
        return np.array(variant_fractions)

    def _subtract_bias(self, row: int) -> Profile:
        sample = self.samples[row]
        if self.reference is not None:
            sample = self.reference.fill_empty_bins(sample)
        bias = self.bias_rows[row][self.index.find_columns(sample)]
        return replace(sample, log2=sample.log2 - bias * (sample.log2 > ZERO_COVERAGE_LOG2))

    def _correct_sample(self, row: int) -> Profile:
        sample = self._subtract_bias(row)
        columns = self.index.find_columns(sample)
        if row in self.weight_rows:
            has_known_variance = len(self.samples) >= MIN_VARIANCE_SAMPLES and (
                sample.depth is not None or not self.has_outliers
            )
            weight = self.weight_rows[row][columns]
            bias_variance = np.mean(self.bias_rows[row][columns] ** 2 * weight)
            sample = replace(
                sample,
                weight=weight,
                is_bias_corrected=bool(bias_variance > MIN_BIAS_VARIANCE)
                or sample.is_bias_corrected,
                has_known_variance=has_known_variance or sample.has_known_variance,
            )
        if self.reference is None:
            return sample
        weight = 1 / estimate_variance(sample) if sample.weight is None else sample.weight
        is_measurable = self.reference.is_measurable[columns]
        return replace(sample, weight=np.where(is_measurable, weight, UNMEASURABLE_WEIGHT))

    def _predict_biases(
        self, residual_rows: list[np.ndarray], precision_rows: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the rows of biases, which overwrite `precision_rows`."""

        def stack_columns(columns: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            residuals = np.nan_to_num(stack_rows(residual_rows, columns), copy=False)
            return residuals, stack_rows(precision_rows, columns)

        factor_count = min(MAX_FACTOR_COUNT, len(self.samples) // SAMPLES_PER_FACTOR)
        loadings = fit_loadings(*stack_columns(self._select_fit_columns()), factor_count)
        for chunk in self.index.iter_chunks():
            biases = predict_leave_one_out(loadings, *stack_columns(chunk))
            for row, bias in zip(precision_rows, biases, strict=True):
                row[chunk] = bias
        return precision_rows

    def _select_fit_columns(self) -> np.ndarray:
        """Sample the columns evenly, and more densely on a platform with fewer probes."""
        rate = np.zeros(len(self.index))
        for sample in self.samples:
            columns = self.index.find_columns(sample)
            rate[columns] = rate[columns].clip(min(FIT_PROBE_COUNT / len(sample), 1))
        return np.flatnonzero(np.diff(np.floor(rate.cumsum()), prepend=0))

    def _estimate_weights(self, residual_rows: list[np.ndarray]) -> None:
        """Set the rows of weights, which overwrite `residual_rows`."""

        def standardise_row(row: int) -> tuple[np.ndarray, np.ndarray]:
            sample = self._subtract_bias(row)
            error = residual_rows[row] - self.bias_rows[row]
            variance = estimate_variance(sample, error[self.index.find_columns(sample)])
            variance_row = self.index.create_row(sample, variance)
            return error / np.sqrt(variance_row), variance_row

        factors = VarianceFactors(len(self.index))
        for row in range(len(self.samples)):
            factors.add_sample(standardise_row(row)[0])
        outlier_counts = []
        for row, weight_row in enumerate(residual_rows):
            z, variance = standardise_row(row)
            weight_row[:] = 1 / (variance * factors.estimate_factors(z))
            self.weight_rows[row] = weight_row
            outlier_counts.append(np.count_nonzero(z**2 * variance * weight_row > OUTLIER_Z**2))
        self.has_outliers = bool(np.median(outlier_counts) >= 1)


def _compute_residuals(sample: Profile, calls: Calls) -> tuple[np.ndarray, np.ndarray]:
    """Return the (probes,) residuals from the called levels, NaN if unknown, and precisions."""
    assert isinstance(calls.quality, CalibrationQuality)
    centre = calls.quality.centre
    is_variant = calls.variant_mask & (np.diff(calls.bounds) > MAX_OUTLIER_PROBES)
    has_own_level = is_variant | ~sample.autosome_mask[calls.bounds[:-1]]
    levels = np.where(has_own_level, compute_run_medians(sample.log2, calls.bounds), centre)
    levels[levels - centre < MIN_INFORMATIVE_LOG2] = np.nan
    residual = sample.log2 - calls.expand_to_probes(levels)
    residual[sample.log2 < ZERO_COVERAGE_LOG2] = np.nan
    variance = estimate_variance(sample, residual)
    precision = (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * variance + residual**2)
    precision *= calls.expand_to_probes(np.where(is_variant, VARIANT_WEIGHT, 1))
    return residual, np.nan_to_num(precision)
