"""What the Python interface returns. Each type displays itself in a notebook."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from crfcnv_dashboard.report.plots import Plot, plot_calls, plot_cohort, plot_grid

from crfcnv_core.annotation.annotator import DEFAULT_EXCLUDE_OVERLAP, Annotator
from crfcnv_core.annotation.tables import build_arm_columns, build_gene_columns
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.comparison import evaluate_method
from crfcnv_core.evaluation.cross_validation import GridResult, aggregate_folds, select_best_result
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, MAX_TOLERANCE, score_calls
from crfcnv_core.evaluation.training import build_grid_columns
from crfcnv_core.evaluation.uncertainty import estimate_measure, list_measures
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.profiles import write_profiles
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.io.source import Source
from crfcnv_core.io.write import write_calls
from crfcnv_core.profile import Profile
lazy from crfcnv_core.cohort.inputs import CohortBuilder
lazy from crfcnv_core.cohort.segment_files import SegmentOptions

# A table in a notebook is truncated to this many rows.
MAX_DISPLAYED_ROWS = 12


class Samples(list[Profile]):
    """A list of profiles that can also be indexed by sample name.

    Attributes:
        files: The input files, which no output may overwrite.
    """

    def __init__(self, profiles: Iterable[Profile] = (), files: Sequence[PathLike] = ()) -> None:
        super().__init__(profiles)
        profile_files = [file for profile in self for file in profile.files]
        other_files = [Path(file).absolute() for file in files]
        self.files = tuple(dict.fromkeys(profile_files + other_files))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return {profile.name: profile for profile in self}[key]
        item = super().__getitem__(key)
        return Samples(item, self.files) if isinstance(key, slice) else item

    @property
    def notes(self) -> list[str]:
        """What was read, assumed and excluded, without duplicates."""
        return list(dict.fromkeys(note for profile in self for note in profile.notes))

    def summary(self) -> pd.DataFrame:
        """Return each sample's counts of probes, chromosomes, missing values and labels."""
        rows = [
            (
                profile.name,
                len(profile),
                len(profile.chromosomes),
                profile.missing_count,
                profile.label_mask.sum(),
            )
            for profile in self
        ]
        columns = ["sample", "probes", "chromosomes", "missing", "labelled"]
        return pd.DataFrame(rows, columns=columns)

    def write(self, path: PathLike) -> None:
        """Write the probes to a .tsv or .tsv.gz `path` that `read` loads as the same samples."""
        write_profiles(self, path, self.files)

    def _repr_html_(self) -> str:
        return render_html(self.summary(), self.notes)


class Result(list[Calls]):
    """A list of each sample's calls.

    Attributes:
        files: The input files, which no output may overwrite.
        annotator: Annotates and filters the calls in the tables and files; see `annotate`.
    """

    def __init__(
        self,
        calls: Iterable[Calls],
        files: Sequence[PathLike] = (),
        annotator: Annotator | None = None,
    ) -> None:
        super().__init__(calls)
        self.files = files
        self.annotator = annotator or Annotator()

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return Result(item, self.files, self.annotator) if isinstance(key, slice) else item

    @property
    def notes(self) -> list[str]:
        """The warnings of the method and of the annotation, without duplicates."""
        sources = chain[Calls | SampleSegments](self, map(self.annotator.annotate, self))
        return list(dict.fromkeys(note for source in sources for note in source.notes))

    def annotate(
        self,
        *,
        genes: Source | None = None,
        tracks: Source | Sequence[Source] = (),
        exclude: Source | Sequence[Source] = (),
        include: Source | Sequence[Source] = (),
        exclude_overlap: float = DEFAULT_EXCLUDE_OVERLAP,
    ) -> Result:
        """Choose the genes and tracks for the tables and files, replacing any earlier choice.

        Args:
            genes: A BED or GTF file, in place of the genes of the input and of the build.
            tracks: BED files whose overlap with each segment becomes a column.
            exclude: BED files. A variant is dropped if one covers `exclude_overlap` of it.
            include: BED files. A variant is dropped unless it overlaps one.
            exclude_overlap: A fraction of a variant's bases.

        Returns:
            The same calls, with that annotation.
        """
        annotator, files = read_annotation(genes, tracks, exclude, include, exclude_overlap)
        return Result(self, [*self.files, *files], annotator)

    def table(self) -> pd.DataFrame:
        """Return every segment, as in the .tsv output: 1-based, closed coordinates."""
        return _concatenate_segments(map(self.annotator.annotate, self))

    def variants(self) -> pd.DataFrame:
        """Return the rows of `table` that differ from the germline."""
        samples = list(map(self.annotator.annotate, self))
        variant_mask = np.concatenate([sample.variant_mask for sample in samples])
        return _concatenate_segments(samples)[variant_mask].reset_index(drop=True)

    def gene_table(self) -> pd.DataFrame:
        """Return the copy number and status of each gene in each sample."""
        tables = map(build_gene_columns, map(self.annotator.annotate, self))
        return pd.concat(map(pd.DataFrame, tables), ignore_index=True)

    def arm_table(self) -> pd.DataFrame:
        """Return the copy number and status of each chromosome arm in each sample."""
        tables = map(build_arm_columns, map(self.annotator.filter_calls, self))
        return pd.concat(map(pd.DataFrame, tables), ignore_index=True)

    def quality(self) -> pd.DataFrame:
        """Return each sample's quality metrics and the fraction of its genome that is altered."""
        samples = map(self.annotator.filter_calls, self)
        return pd.DataFrame([{"sample": row.name, **row.get_quality_columns()} for row in samples])

    def score(
        self, extent: int = DEFAULT_TOLERANCE, *, states: int | None = None, paper: bool = False
    ) -> pd.Series:
        """Score the calls against the samples' labels.

        Args:
            extent: Tolerance for matching breakpoints, in probes.
            states: Merge the extreme copy numbers to this many states before scoring.
            paper: Whether to join each sample's chromosomes into one sequence, as the paper does.

        Returns:
            The MAE of copy number per probe, and the precision, recall and F of the breakpoints.
            Against breakpoint labels, the label error: the fraction that the calls violate.
        """
        if extent not in range(MAX_TOLERANCE + 1):
            raise InputError(f"extent must be from 0 to {MAX_TOLERANCE}, not {extent!r}.")
        score = score_calls(self, state_count=states, join_chromosomes=paper)
        metrics = {}
        if score.probe_count:
            metrics = {
                "MAE": score.mae,
                "precision": score.compute_precision(extent),
                "recall": score.compute_recall(extent),
                "F": score.compute_f_score(extent),
            }
        if score.label_count:
            metrics["label error"] = score.label_error
        if not metrics:
            raise InputError("These samples have no labels to score against.")
        return pd.Series(metrics, name=self[0].method)

    def score_intervals(
        self, extent: int = DEFAULT_TOLERANCE, *, states: int | None = None, paper: bool = False
    ) -> pd.DataFrame:
        """Return each measure's value and 95% bootstrap interval over the labelled samples.

        The limits are NaN with fewer than five samples. The arguments are those of `score`.
        """
        self.score(extent, states=states, paper=paper)  # raises the errors
        evaluation = evaluate_method("", self, state_count=states, join_chromosomes=paper)
        measures = list_measures(evaluation.score)
        rows = [estimate_measure(evaluation.sample_scores, name, extent) for name in measures]
        return pd.DataFrame(rows, [name if name.isupper() else name.lower() for name in measures])

    def write(self, path: PathLike) -> list[Path]:
        """Write the calls to a `path` that ends in .tsv, .seg, .gistic.seg, .bed, .cns or .vcf.

        Returns:
            The files written; several if the format holds one sample a file.
        """
        return write_calls(self, path, self.files, self.annotator.annotate)

    def plot(
        self, chromosome: str | None = None, sample: str | None = None, *, region: str | None = None
    ) -> Plot:
        """Plot the probes and calls.

        Args:
            chromosome: The chromosome to show. By default a static figure shows the genome.
            sample: The sample to show; by default the first.
            region: A gene, or a span such as `8:120-130Mb`, to show in place of a chromosome.
        """
        if chromosome is not None and region is not None:
            raise InputError(f"Give chromosome ({chromosome!r}) or region ({region!r}), not both.")
        plot = plot_calls(self, chromosome if region is None else region, sample, self.annotator)
        return replace(plot, files=self.files)

    def heatmap(self, measure: str = "calls", clustered: bool = False) -> Plot:
        """Plot samples against position.

        Args:
            measure: What the colour shows: `calls`, `log2` or `expected` copy number.
            clustered: Whether to order the samples by hierarchical clustering.
        """
        builder = CohortBuilder(SegmentOptions(), self.annotator)
        builder.add_calls(self)
        plot = plot_cohort(builder.build_analysis(), self, measure, clustered)
        return replace(plot, files=self.files)

    def _repr_html_(self) -> str:
        return self.plot()._repr_html_() + render_html(self.variants(), self.notes)


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """The result of `cross_validate`.

    Attributes:
        fold_results: The grid of each fold, scored on its validation set; empty unless a CRF.
        test: The calls on each fold's test set, by the model that its validation set selected.
    """

    fold_results: list[list[GridResult]]
    test: Result

    def table(self, extent: int = DEFAULT_TOLERANCE) -> pd.DataFrame:
        """Return a row for each fit, with F for breakpoints matched within `extent` probes."""
        return pd.DataFrame(build_grid_columns(self.fold_results, extent))

    def chosen(self) -> pd.DataFrame:
        """Return the row of `table` that each fold selected."""
        best_results = [[select_best_result(results)] for results in self.fold_results]
        return pd.DataFrame(build_grid_columns(best_results, DEFAULT_TOLERANCE))

    def plot(self, measure: str = "MAE", extent: int = DEFAULT_TOLERANCE) -> Plot:
        """Plot `measure` (MAE, or F at tolerance `extent`) over the grid, for all folds."""
        if not self.fold_results:
            raise InputError(f"{self.test[0].method} has no grid of u and σ²: use .test.score().")
        return plot_grid(aggregate_folds(chain(*self.fold_results)), extent, measure)

    def _repr_html_(self) -> str:
        scores = render_html(self.test.score_intervals().reset_index(names="measure"), [])
        if not self.fold_results:
            return scores
        return self.plot()._repr_html_() + render_html(self.chosen(), []) + scores


def read_annotation(
    genes: Source | None,
    tracks: Source | Sequence[Source],
    exclude: Source | Sequence[Source],
    include: Source | Sequence[Source],
    exclude_overlap: float,
) -> tuple[Annotator, list[Path]]:
    """Read the arguments of `Result.annotate`. Also return those that are files."""
    tracks, exclude, include = (
        list(sources) if isinstance(sources, list | tuple) else [sources]
        for sources in (tracks, exclude, include)
    )
    annotator = Annotator.from_sources(genes, tracks, exclude, include, exclude_overlap)
    sources = [genes, *tracks, *exclude, *include]
    files = [Path(file).absolute() for file in sources if isinstance(file, str | os.PathLike)]
    return annotator, files


def _concatenate_segments(samples: Iterable[SampleSegments]) -> pd.DataFrame:
    tables = []
    # Methods differ in their columns. Each group with equal columns makes one DataFrame.
    for names, group in groupby((sample.columns for sample in samples), tuple):
        rows = list(group)
        tables.append(
            pd.DataFrame({name: np.concatenate([row[name] for row in rows]) for name in names})
        )
    return pd.concat(tables, ignore_index=True)


def render_html(table: pd.DataFrame, notes: Iterable[str]) -> str:
    """Return the first rows of `table` and the `notes`, as escaped HTML for a notebook."""
    html = table.to_html(
        index=False, max_rows=MAX_DISPLAYED_ROWS, border=0, classes="mathjax_ignore"
    )
    return html + "".join(f'<p class="mathjax_ignore">{escape(note)}</p>' for note in notes)
