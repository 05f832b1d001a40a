"""The `cohort` command."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path

from crfcnv.console import NoteLog, show_progress
from crfcnv.inputs import CommandInputs
from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.annotation.tables import check_table_path
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.cohort.genes import build_gene_matrix
from crfcnv_core.cohort.inputs import CohortBuilder
from crfcnv_core.cohort.output import write_gene_matrix, write_table
from crfcnv_core.cohort.recurrence import DEFAULT_MAX_Q_VALUE, check_test_options
from crfcnv_core.cohort.segment_files import SegmentOptions
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.io.atomic import PathLike, check_output_path
from crfcnv_core.methods import call_samples
from crfcnv_core.project.pipeline import select_caller


def run_cohort(args: Namespace) -> int:
    """Write the recurrent regions, and any frequencies and gene matrix. Return the exit code."""
    input_paths = list_input_paths(args)
    outputs = [path for path in (args.output, args.frequencies, args.gene_matrix) if path]
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise InputError("--output, --frequencies and --gene-matrix must be different files.")
    for path in outputs:
        # cBioPortal's own name for the matrix is data_cna.txt.
        (check_output_path if path == args.gene_matrix else check_table_path)(path, input_paths)

    log = NoteLog()
    analysis = read_cohort(args, args.method, log)
    segments = analysis.segments
    if args.gene_matrix:
        gene_names, matrix = build_gene_matrix(segments, analysis.genes)
        write_gene_matrix(gene_names, segments.sample_names, matrix, args.gene_matrix)
    if args.frequencies:
        write_table(analysis.build_frequency_columns(), args.frequencies)
    write_table(analysis.build_region_columns(), args.output)
    regions = format_count(len(analysis.regions), "recurrent region")
    samples = format_count(len(segments.sample_names), "sample")
    log.print_summary(
        f"Found {regions} at q ≤ {analysis.max_q_value:g} in {samples}; wrote {', '.join(outputs)}."
    )
    return 0


def list_input_paths(args: Namespace) -> list[PathLike]:
    """Return every file that a `cohort` or `plot` command reads."""
    return [*CommandInputs(args).paths, *filter(None, [args.genes])]


def read_cohort(args: Namespace, method: str | None, log: NoteLog) -> CohortAnalysis:
    """Read the command's files of segments, call its other inputs with `method`, and fill `log`.

    Raises:
        InputError: Any input is invalid. Leaving it out would change every frequency.
    """
    seed, max_q_value = getattr(args, "seed", 0), getattr(args, "max_q", DEFAULT_MAX_Q_VALUE)
    check_test_options(seed, max_q_value)
    if args.labels:
        raise InputError(
            "A cohort does not use --labels: pass the output of `crfcnv call --labels`."
        )
    caller = select_caller(method, args.model, args.settings)
    names = vars(args).keys() & {field.name for field in fields(SegmentOptions)}
    options = SegmentOptions(**{name: getattr(args, name) for name in names})
    builder = CohortBuilder(options, Annotator.from_sources(args.genes))
    probe_files = [path for path in args.files if not builder.add_segment_file(path)]
    if probe_files or args.dataset:
        inputs = CommandInputs(Namespace(**vars(args) | {"files": probe_files}), ignore_labels=True)
        inputs.log = log
        calls = show_progress(call_samples(caller, inputs.iter_profiles()))
        builder.add_calls(_record_notes(calls, log))
        if inputs.has_errors:
            raise InputError("Nothing was written, since a missing sample changes every frequency.")
    analysis = builder.build_analysis(seed, max_q_value)
    log.add_notes(builder.notes)
    return analysis


def _record_notes(calls: Iterable[Calls], log: NoteLog) -> Iterator[Calls]:
    for sample_calls in calls:
        log.add_notes(sample_calls.notes, sample_calls.profile.name)
        yield sample_calls
