"""Assembling a cohort from files of segments and from calls, for every interface."""

from collections.abc import Iterable

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis, create_extent_profile
from crfcnv_core.cohort.genes import add_new_genes
from crfcnv_core.cohort.recurrence import DEFAULT_MAX_Q_VALUE
from crfcnv_core.cohort.segment_files import SegmentOptions, read_segment_file
from crfcnv_core.cohort.segments import CohortSegments, SegmentedSample
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene, extract_genes
from crfcnv_core.io.source import Source


class CohortBuilder:
    """Collects samples one at a time, retaining only their segments and gene names.

    Args:
        options: How to read files of segments. Its build overrides that of every sample.
        annotator: Gives the genes.

    Attributes:
        notes: What was assumed and left out, in order and without duplicates; the values are None.
    """

    def __init__(self, options: SegmentOptions, annotator: Annotator) -> None:
        self.notes: dict[str, None] = {}
        self._options = options
        self._annotator = annotator
        self._samples: list[SegmentedSample] = []
        self._file_genes: list[Gene] = []

    def add_segment_file(self, source: Source) -> bool:
        """Add the samples of `source` and return True, unless it does not hold segments."""
        segment_file = read_segment_file(source, self._options)
        if segment_file is not None:
            self._samples += segment_file.samples
            self.notes |= dict.fromkeys(segment_file.notes)
        return segment_file is not None

    def add_calls(self, calls: Iterable[Calls]) -> None:
        """Add a sample for each of `calls`."""
        for sample_calls in calls:
            self._samples.append(SegmentedSample.from_calls(sample_calls))
            add_new_genes(self._file_genes, extract_genes(sample_calls.profile))

    def build_analysis(
        self, seed: int = 0, max_q_value: float = DEFAULT_MAX_Q_VALUE
    ) -> CohortAnalysis:
        """Combine the samples. The first use of a build may download its genes.

        Raises:
            InputError: No sample has a segment, or the samples cannot be combined.
        """
        if not any(len(sample.rows) for sample in self._samples):
            raise InputError("The cohort has no segments.")
        segments = CohortSegments.from_samples(self._samples, self._options.build)
        listed_genes, notes = self._annotator.list_genes(create_extent_profile(segments))
        self.notes |= dict.fromkeys(notes)
        genes = list(listed_genes)
        if not self._annotator.genes:
            add_new_genes(genes, self._file_genes)
        return CohortAnalysis(segments, genes, seed, max_q_value)
