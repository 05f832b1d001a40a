"""A first reference for raw read depth: the cohort's median, without the variants in that median.

Capture efficiency varies far more between targets than copy number does, so raw depth cannot be
called until most of it is removed.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.genome.chromosomes import is_autosome, normalise_chromosome_name
from crfcnv_core.preprocessing.panel_of_normals import MIN_REFERENCE_LOG2
from crfcnv_core.preprocessing.probe_index import ProbeIndex, stack_rows
from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile
from crfcnv_core.runs import compute_median, compute_run_medians

# A segment below this level has next to no reads, and says nothing of its probes. Set by hand.
MIN_INFORMATIVE_LOG2 = -2.5
# A step in the median is a variant if this many samples lack it, or else if it is this many bases
# long. A shorter step that all samples share is taken for a bias. Set by hand.
MIN_NON_CARRIERS = 2
MIN_SHARED_VARIANT_LENGTH = 10e6
# A short step must also exceed this many median absolute deviations of the median's probes. Under
# uneven capture, a depth near the sample's median does not show that it has two copies.
MIN_STEP_DEVIATIONS = 5.0
# The log2 depths that X and Y may have, and the biases that are tried for a whole chromosome.
GERMLINE_LOG2 = {"X": (0, -1), "Y": (-1,)}
CHROMOSOME_BIASES = np.array(sorted(np.linspace(-2, 2, 201), key=abs))
# Cost of a unit of that bias, relative to a unit of mean error: it only breaks ties.
CHROMOSOME_BIAS_PENALTY = 0.02
HALF_READ = 0.5  # the depth given to a bin with no reads


class CohortReference:
    """The median of a cohort of raw read depth.

    Args:
        samples: Non-empty profiles with a depth, each centred on its own median.
        index: Their probes.
        call_sample: Calls one profile.

    Attributes:
        bias: (columns,) float32 log2 depth of two copies.
        is_measurable: (columns,) whether two copies give enough reads.
    """

    def __init__(
        self, samples: Sequence[Profile], index: ProbeIndex, call_sample: Callable[[Profile], Calls]
    ) -> None:
        self._index = index
        rows = list(map(index.create_row, samples, _remove_germline_levels(samples), strict=True))
        with warnings.catch_warnings(action="ignore"):  # on Y, in a cohort of women
            chunks = [np.nanmedian(stack_rows(rows, chunk), 0) for chunk in index.iter_chunks()]
        median = np.nan_to_num(np.concatenate(chunks))
        template = max(samples, key=len)
        levels = _find_shared_variants(template, median, rows, index, call_sample)
        self.bias = (median - levels).astype(np.float32)
        self.is_measurable = self.bias > MIN_REFERENCE_LOG2

        # What reading added to each bin's log2 depth, for its width and GC content.
        sums, counts = np.zeros((2, len(index)))
        for sample in samples:
            offsets = _compute_depth_offsets(sample)
            row = index.create_row(sample, offsets - np.nanmedian(offsets))
            sums += np.nan_to_num(row)
            counts += ~np.isnan(row)
        self._depth_offsets = sums / np.maximum(counts, 1)

    def fill_empty_bins(self, sample: Profile) -> Profile:
        """Give a measurable bin with no reads half a read, and any other bin no value.

        The expected depth then decides whether an empty bin is a deletion or chance.
        """
        assert sample.depth is not None
        columns, log2, depth = self._index.find_columns(sample), sample.log2, sample.depth
        if (is_empty := depth == 0).any():
            floor = HALF_READ * depth.min(where=depth > 0, initial=1)
            offsets = np.nanmedian(_compute_depth_offsets(sample)) + self._depth_offsets[columns]
            log2 = np.where(is_empty, np.log2(floor) + offsets, log2)
            depth = np.where(is_empty, floor, depth)
        log2 = np.where(self.is_measurable[columns], log2, EMPTY_BIN_LOG2)
        return replace(sample, log2=log2, depth=depth)


def _compute_depth_offsets(sample: Profile) -> np.ndarray:
    """Return the (probes,) log2 ratio minus the log2 depth; NaN in a bin with no reads."""
    assert sample.depth is not None
    return sample.log2 - np.log2(np.where(sample.depth > 0, sample.depth, np.nan))


def _remove_germline_levels(samples: Sequence[Profile]) -> Iterator[np.ndarray]:
    """Yield each sample's log2 depths, with X and Y at the level of two copies; NaN if absent."""
    medians = [
        {
            normalise_chromosome_name(name): compute_median(sample.log2[rows])
            for name, rows in sample.iter_chromosomes()
            if not is_autosome(name)
        }
        for sample in samples
    ]
    biases = {
        name: _estimate_chromosome_bias([levels.get(name, -np.inf) for levels in medians], name)
        for name in GERMLINE_LOG2
    }
    for sample, levels in zip(samples, medians, strict=True):
        shifts = [
            0.0
            if name not in biases or name not in levels
            else biases[name] - levels[name]
            if levels[name] > MIN_INFORMATIVE_LOG2
            else np.nan
            for name in map(normalise_chromosome_name, sample.chromosomes)
        ]
        yield sample.log2 + sample.expand_to_probes(shifts)


def _estimate_chromosome_bias(levels: Sequence[float], name: str) -> float:
    """Return the shift that best takes the samples' `levels` on X or Y to whole copy numbers."""
    present = np.array([level for level in levels if level > MIN_INFORMATIVE_LOG2])
    if not len(present):
        return 0.0
    errors = present[:, None, None] - np.array(GERMLINE_LOG2[name])[:, None] - CHROMOSOME_BIASES
    cost = abs(errors).min(axis=1).mean(axis=0) + CHROMOSOME_BIAS_PENALTY * abs(CHROMOSOME_BIASES)
    return float(CHROMOSOME_BIASES[cost.argmin()])


def _find_shared_variants(
    template: Profile,
    median: np.ndarray,
    rows: Sequence[np.ndarray],
    index: ProbeIndex,
    call_sample: Callable[[Profile], Calls],
) -> np.ndarray:
    """Return the (columns,) level of the variants that most samples carry; 0 elsewhere."""
    template = template.select_probes(template.autosome_mask)
    levels = np.zeros(len(index))
    if not len(template):
        return levels
    columns = index.find_columns(template)
    log2 = median[columns]
    calls = call_sample(
        replace(template, log2=log2, weight=None, depth=None, has_known_variance=False)
    )
    start, end = calls.spans
    segment_levels = compute_run_medians(log2, calls.bounds)
    min_step = MIN_STEP_DEVIATIONS * np.median(abs(log2 - calls.expand_to_probes(segment_levels)))
    for segment in np.flatnonzero(calls.variant_mask):
        span = slice(columns[calls.bounds[segment]], columns[calls.bounds[segment + 1] - 1] + 1)
        level = segment_levels[segment]
        with warnings.catch_warnings(action="ignore"):  # a sample may lack the segment
            sample_levels = np.array([np.nanmedian(row[span]) for row in rows])
        # The samples of a polymorphism form clusters, whereas those of a bias are scattered.
        is_non_carrier, is_carrier = abs(sample_levels - [[0], [level]]) < min(abs(level), 1) / 3
        is_scattered = ~is_non_carrier & ~is_carrier & (sample_levels > MIN_INFORMATIVE_LOG2)
        non_carrier_count = is_non_carrier.sum() - is_scattered.sum()
        is_broad = end[segment] - start[segment] >= MIN_SHARED_VARIANT_LENGTH
        is_polymorphic = non_carrier_count >= MIN_NON_CARRIERS and abs(level) > min_step
        if is_polymorphic or (is_broad and level > MIN_INFORMATIVE_LOG2):
            levels[span] = level
    return levels
