"""Writing the files of `crfcnv call`: the calls, and the tables that summarise them."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from crfcnv.inputs import CommandInputs
from crfcnv_core.annotation.annotator import TRACK_ROLES, Annotator
from crfcnv_core.annotation.tables import TABLE_WRITERS, check_table_path
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.io.atomic import check_distinct_paths, open_atomic
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.io.write import get_output_format, write_calls
lazy from crfcnv_core.project.project import Project


def list_annotation_files(args: Namespace) -> list[str]:
    """Return the gene and track files that `args` names, which no output may replace."""
    return list(filter(None, [args.genes, *args.tracks, *args.exclude, *args.include]))


def create_annotator(args: Namespace, project: Project | None = None) -> Annotator:
    """Read the genes and tracks that `args` names, and add those of the `project`, if any."""
    annotator = Annotator.from_sources(
        args.genes, args.tracks, args.exclude, args.include, args.exclude_overlap
    )
    if project is None:
        return annotator
    stored = project.create_annotator()
    tracks: dict[str, Any] = {
        role: [*getattr(stored, role), *getattr(annotator, role)] for role in TRACK_ROLES
    }
    return replace(annotator, genes=stored.genes, build=stored.build, **tracks)


def write_outputs(
    args: Namespace, inputs: CommandInputs, sample_calls: Iterable[Calls], project: Project | None
) -> str:
    """Write every file that `args` names. All paths are checked before `sample_calls` is read.

    A table that cannot be made is reported to `inputs`, and the other files are still written.

    Args:
        args: The parsed command line.
        inputs: Receives the notes and errors.
        sample_calls: The calls of each sample.
        project: The project that they come from, if any, which has its own annotation.

    Returns:
        A summary, such as "3 variants in 2 samples; wrote calls.tsv".
    """
    output_format = get_output_format(args.output)
    input_paths = [*inputs.paths, *list_annotation_files(args)]
    table_paths = {name: path for name in TABLE_WRITERS if (path := getattr(args, name))}
    check_distinct_paths([args.output, *table_paths.values()])
    for path in table_paths.values():
        check_table_path(path, input_paths)
    annotator = create_annotator(args, project)
    needs_annotation = output_format.is_annotated or args.gene_table
    samples = []

    def record_segments(calls: Calls) -> SampleSegments:
        sample = annotator.annotate(calls) if needs_annotation else annotator.filter_calls(calls)
        inputs.log.add_notes(sample.notes, sample.name)
        samples.append(sample if args.gene_table else replace(sample, genes=()))
        return sample

    paths = write_calls(sample_calls, args.output, input_paths, record_segments)
    inputs.log.add_notes(output_format.list_notes(samples))
    written = [args.output if len(paths) == 1 else f"{len(paths)} files beside {args.output}"]
    for name, path in table_paths.items():
        try:
            with open_atomic(path) as file:
                TABLE_WRITERS[name](samples, file)
            written.append(path)
        except InputError as error:
            inputs.report_error(InputError(f"{path} was not written: ", error.diagnostic))
    variant_count = sum(int(sample.variant_mask.sum()) for sample in samples)
    sample_count = sum(sample.is_analysed for sample in samples)
    counts = f"{format_count(variant_count, 'variant')} in {format_count(sample_count, 'sample')}"
    return f"{counts}; wrote {', '.join(written)}"
