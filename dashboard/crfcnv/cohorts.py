"""The Python interface to cohorts: frequencies, recurrent regions and the gene matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import pandas as pd
lazy from crfcnv_dashboard.report.plots import Plot, plot_cohort

from crfcnv.results import render_html
from crfcnv.settings import Settings
from crfcnv.sources import Data, flatten_sources, read_samples
from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.cohort.genes import build_gene_matrix
from crfcnv_core.cohort.inputs import CohortBuilder
from crfcnv_core.cohort.output import GENE_HEADER, write_gene_matrix, write_table
from crfcnv_core.cohort.recurrence import DEFAULT_MAX_Q_VALUE, check_test_options
from crfcnv_core.cohort.segment_files import SegmentOptions
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.source import Source
from crfcnv_core.methods import call_samples
from crfcnv_core.preprocessing.pipeline import ReadOptions, list_input_files
from crfcnv_core.profile import Profile
from crfcnv_core.project.pipeline import list_model_files, select_caller


@dataclass(frozen=True, repr=False)
class Cohort:
    """The result of `cohort`. Its tables have 1-based, closed coordinates.

    Attributes:
        analysis: The segments, genes and recurrent regions.
        notes: What was assumed and left out.
        files: The input files, which no output may overwrite.
    """

    analysis: CohortAnalysis
    notes: Sequence[str]
    files: Sequence[PathLike]

    def regions(self) -> pd.DataFrame:
        """Return the recurrent regions: the broad ones, then the focal ones, each by q-value."""
        return pd.DataFrame(self.analysis.build_region_columns())

    def frequencies(self) -> pd.DataFrame:
        """Return the fractions of samples with a gain and a loss between any two breakpoints."""
        return pd.DataFrame(self.analysis.build_frequency_columns())

    def carriers(self, region: str) -> pd.DataFrame:
        """Return the gains and losses that overlap a chromosome, span or gene."""
        return pd.DataFrame(
            self.analysis.build_carrier_columns(self.analysis.find_region(str(region))[0])
        )

    def gene_matrix(self) -> pd.DataFrame:
        """Return genes by samples: from -2 (homozygously deleted) to 2 (amplified), or missing."""
        segments = self.analysis.segments
        names, matrix = build_gene_matrix(segments, self.analysis.genes)
        index = pd.Index(names, name=GENE_HEADER)
        return pd.DataFrame(matrix, index, list(segments.sample_names)).astype("Int8")

    def write(self, path: PathLike) -> None:
        """Write `regions` to a .tsv file."""
        write_table(self.analysis.build_region_columns(), path, self.files)

    def write_gene_matrix(self, path: PathLike) -> None:
        """Write `gene_matrix` in cBioPortal's format for discrete copy numbers."""
        segments = self.analysis.segments
        names, matrix = build_gene_matrix(segments, self.analysis.genes)
        write_gene_matrix(names, segments.sample_names, matrix, path, self.files)

    def plot(self, region: str | None = None, clustered: bool = False) -> Plot:
        """Plot the frequencies, regions and calls on the genome, or a chromosome, span or gene."""
        return replace(
            plot_cohort(self.analysis, cluster=clustered, region=region), files=self.files
        )

    def _repr_html_(self) -> str:
        return self.plot()._repr_html_() + render_html(self.regions(), self.notes)


def cohort(  # type: ignore[misc]  # `seed` hides the setting of CBS
    data: Data | Sequence[Calls],
    method: str | None = None,
    *,
    model: Caller | PathLike | None = None,
    build: str | None = None,
    genes: Source | None = None,
    loss_threshold: float = SegmentOptions.loss_threshold,
    gain_threshold: float = SegmentOptions.gain_threshold,
    max_q: float = DEFAULT_MAX_Q_VALUE,
    seed: int = 0,
    **settings: Unpack[Settings],
) -> Cohort:
    """Summarise the gains and losses of many samples.

    Args:
        data: Any mix of results of `call`, files or DataFrames of segments, and probes.
        method: The key of METHODS with which probes are called; by default the model's, or crf.
        model: A model from `train`, or the path of a saved one.
        build: The genome build, which gives genes and cytobands.
        genes: A BED or GTF file of genes, in place of the build's.
        loss_threshold: A segment with no copy number is lost below this log2 ratio.
        gain_threshold: It is gained above this log2 ratio.
        max_q: The highest q-value of a region that is listed.
        seed: Seed of the permutation test.
        **settings: The method's settings: see `crfcnv.settings.Settings`.
    """
    check_test_options(seed, max_q)
    caller = select_caller(method, model, settings)
    annotator = Annotator.from_sources(genes)
    options = SegmentOptions(loss_threshold, gain_threshold, build)
    builder = CohortBuilder(options, annotator)
    sources: list[Any] = list(flatten_sources(data))
    files = [*list_input_files([*sources, genes], ReadOptions()), *list_model_files(model)]
    profiles: list[Profile] = []
    for source in sources:
        if isinstance(source, Calls):
            builder.add_calls([source])
            files += source.profile.files
        elif isinstance(source, Profile):
            profiles.append(source)
        elif not builder.add_segment_file(source):
            profiles += read_samples(source, ReadOptions(build=build, ignore_labels=True))
    files += [file for profile in profiles for file in profile.files]
    builder.add_calls(call_samples(caller, profiles) if profiles else ())
    analysis = builder.build_analysis(seed, max_q)
    return Cohort(analysis, list(builder.notes), files)
