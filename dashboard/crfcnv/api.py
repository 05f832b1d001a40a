"""The Python interface.

Wherever a function takes `data`, that is a file, a DataFrame, an array of log2 ratios, a Profile,
or a list of these. Invalid input raises InputError.
"""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import chain
from typing import Unpack

lazy from crfcnv_dashboard.app import embed_dashboard
lazy from crfcnv_dashboard.report.plots import Plot, plot_comparison
lazy from IPython.display import IFrame

from crfcnv.results import CrossValidation, Result, Samples, read_annotation
from crfcnv.settings import Settings
from crfcnv.sources import Data, read_samples
from crfcnv_core.annotation.annotator import DEFAULT_EXCLUDE_OVERLAP
from crfcnv_core.caller import Caller
from crfcnv_core.datasets import load_dataset
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.training import train_model
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.models import load_model as load_model
from crfcnv_core.io.models import save_model as save_model
from crfcnv_core.io.source import Source
from crfcnv_core.methods import DEFAULT_METHOD, call_samples
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.project import pipeline, validation
from crfcnv_core.simulate.tumours import ValueRange, simulate_tumours
lazy from crfcnv.reporting import write_report
lazy from crfcnv_core.evaluation.paper_tables import (
    PaperTable,
    compute_coriell_tables,
    compute_simulated_tables,
)
lazy from crfcnv_core.project.loading import create_user_dataset


def read(
    data: Data,
    *,
    scale: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    swap: bool = False,
    reference: Source | None = None,
    normal: Source | None = None,
    gc: Source | None = None,
    labels: Source | None = None,
    rest_neutral: bool = False,
    ignore_labels: bool = False,
    build: str | None = None,
    alleles: Source | None = None,
    normal_alleles: Source | None = None,
) -> Samples:
    """Read samples. The format, columns and scale are inferred unless given.

    Args:
        data: The input.
        scale: What the values are: log2, log10, ln, ratio, copies, depth or counts.
        columns: The column for each role, by name or 1-based number: `{"value": "M"}`.
        swap: Whether the dyes were swapped, which negates the log ratios.
        reference: Normal samples to take ratios against: a file, or one sample's name.
        normal: A normal sample of the same individual, given like `reference` and instead of it.
        gc: A track of GC content to correct for, or "hg19" or "hg38" to download one.
        labels: Intervals of known copy number, used instead of a `copy_number` column.
        rest_neutral: Whether autosomal probes outside `labels` have two copies.
        ignore_labels: Whether to skip a `copy_number` column.
        build: The genome build, such as hg38.
        alleles: A VCF, GATK's allelic counts or a table of B-allele fractions.
        normal_alleles: The same for the matched normals, if `alleles` does not hold them.

    Returns:
        A profile for each sample, with unique names.
    """
    options = ReadOptions(
        scale=scale,
        columns=columns or {},
        swap=swap,
        reference=reference,
        normal=normal,
        gc=gc,
        labels=labels,
        rest_neutral=rest_neutral,
        ignore_labels=ignore_labels,
        build=build,
        alleles=alleles,
        normal_alleles=normal_alleles,
    )
    return read_samples(data, options)


def dataset(name: str) -> Samples:
    """Load the built-in data set `name`, such as simulated or coriell, downloading it if needed."""
    return Samples(load_dataset(name))


def simulate(
    samples: int = 15,
    seed: int = 0,
    *,
    chromosomes: int = 20,
    probes: int = 100,
    purity: ValueRange = (0.3, 0.7),
    noise: ValueRange = (0.1, 0.2),
    waves: float = 0.0,
    outliers: float = 0.0,
    alleles: bool = False,
) -> Samples:
    """Simulate labelled tumours with copy numbers 0 to 5.

    Args:
        samples: Number of samples.
        seed: Seed of the random draws.
        chromosomes: Number of chromosomes.
        probes: Number of probes on each chromosome.
        purity: Fraction of tumour cells, or the limits of a uniform draw for each sample.
        noise: Standard deviation of the log2 noise, or the limits of a uniform draw.
        waves: Standard deviation of the genomic waves, in log2.
        outliers: Fraction of probes that are outliers.
        alleles: Whether to add B-allele fractions, with copy-neutral LOH and genome doubling.
    """
    profiles = simulate_tumours(
        samples,
        seed,
        chromosomes=chromosomes,
        probes=probes,
        purity=purity,
        noise=noise,
        waves=waves,
        outliers=outliers,
        alleles=alleles,
    )
    return Samples(profiles)


def call(
    data: Data,
    method: str | None = None,
    *,
    model: Caller | PathLike | None = None,
    executor: Executor | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Call copy numbers. Labels do not affect the calls.

    Args:
        data: The samples.
        method: A key of METHODS; by default the model's method, or else crf.
        model: A model from `train`, or the path of a saved one.
        executor: Runs the samples; by default, this process's threads.
        **settings: The method's settings: see `crfcnv.settings.Settings`.

    Returns:
        The calls of each sample.
    """
    try:
        samples = read(data)  # with any labels, for `Result.score`
    except InputError:
        samples = read(data, ignore_labels=True)
    caller = pipeline.select_caller(method, model, settings)
    input_files = [*samples.files, *pipeline.list_model_files(model)]
    return Result(call_samples(caller, samples, executor), input_files)


def train(
    data: Data,
    method: str = DEFAULT_METHOD,
    *,
    scheme: str = "rotation",
    k: int = 5,
    executor: Executor | None = None,
    **settings: Unpack[Settings],
) -> Caller:
    """Train a model. A CRF's `u` and `sigma2` are chosen by cross-validation unless given.

    Args:
        data: Labelled samples. If they are too few to cross-validate, a warning is issued.
        method: A key of METHODS.
        scheme: The cross-validation scheme: rotation, split or k-fold.
        k: Number of folds for k-fold.
        executor: Runs the grid search; by default, this process's threads.
        **settings: The method's settings: see `crfcnv.settings.Settings`.

    Returns:
        The model, for `call` and `save_model`.
    """
    caller = pipeline.select_caller(method, None, settings)
    result = train_model(caller, read(data), settings, scheme=scheme, k=k, executor=executor)
    if not result.fold_results:
        for note in result.notes:
            warnings.warn(note, stacklevel=2)
    return result.model


def cross_validate(
    data: Data,
    method: str = "paper-crf",
    *,
    scheme: str | None = None,
    k: int = 5,
    executor: Executor | None = None,
    **settings: Unpack[Settings],
) -> CrossValidation:
    """Train and test a method on held-out samples. Each fold selects a CRF's u and σ².

    Args:
        data: Labelled samples.
        method: A key of METHODS.
        scheme: rotation, split or k-fold. By default, as in the dashboard, the rotation; or k-fold
            over chromosomes if fewer than three samples have labels.
        k: Number of folds for k-fold.
        executor: Runs the grid search; by default, this process's threads.
        **settings: The method's settings. Giving `u` or `sigma2` excludes it from the search.

    Returns:
        A CRF's grid on each fold, and the held-out calls.
    """
    caller = pipeline.select_caller(method, None, settings)
    samples = read(data)
    fold_results, test_calls = validation.cross_validate(
        caller, samples, settings, scheme=scheme, k=k, executor=executor
    )
    return CrossValidation(fold_results, Result(test_calls, samples.files))


def plot(
    *results: Result,
    chromosome: str | None = None,
    sample: str | None = None,
    region: str | None = None,
) -> Plot:
    """Plot several `results` side by side. The keywords are those of `Result.plot`."""
    files = [file for result in results for file in getattr(result, "files", ())]
    annotator = getattr(results[0], "annotator", None) if results else None
    return Result(chain(*results), files, annotator).plot(chromosome, sample, region=region)


def compare(*results: Result) -> Plot:
    """Plot the segment counts of several methods' `results` and, with labels, their accuracy."""
    return plot_comparison(list(chain(*results)))


def paper_tables(data: Data | None = None) -> list[PaperTable]:
    """Recompute the paper's Tables 2 and 3 from the Coriell `data`, or else its Tables 4 and 5."""
    return compute_simulated_tables() if data is None else compute_coriell_tables(read(data))


def report(
    data: Data,
    path: PathLike,
    methods: Sequence[str] | str | None = None,
    *,
    model: Caller | PathLike | None = None,
    title: str | None = None,
    genes: Source | None = None,
    tracks: Source | Sequence[Source] = (),
    exclude: Source | Sequence[Source] = (),
    include: Source | Sequence[Source] = (),
    exclude_overlap: float = DEFAULT_EXCLUDE_OVERLAP,
    **settings: Unpack[Settings],
) -> None:
    """Write an interactive HTML report that works offline.

    Args:
        data: The samples. Any labels train and score the methods.
        path: The file to write.
        methods: Keys of METHODS; by default, those that the dashboard starts with.
        model: A trained model or its path, shown first and used without further training.
        title: The heading; by default, the input file names.
        genes: A BED or GTF file of genes to draw under the calls.
        tracks: BED files to draw there too.
        exclude: BED files. A variant is not listed if one covers `exclude_overlap` of it.
        include: BED files. If there are any, only the variants that overlap one are listed.
        exclude_overlap: A fraction of a variant's bases.
        **settings: Applied to `model` if there is one, or else to each method that has them.
    """
    methods = [methods] if isinstance(methods, str) else methods
    annotator, files = read_annotation(genes, tracks, exclude, include, exclude_overlap)
    write_report(
        read(data),
        path,
        methods,
        settings,
        model=model,
        title=title,
        annotator=annotator,
        annotation_files=files,
    )


def dashboard(data: Data | None = None) -> IFrame:
    """Show the dashboard in a notebook, on `data` or else on simulated samples."""
    if data is None:
        return embed_dashboard()
    return embed_dashboard(create_user_dataset(read(data), (), ReadOptions()))
