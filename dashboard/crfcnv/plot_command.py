"""The `plot` command."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from crfcnv_dashboard.report.plots import (
    Plot,
    get_plot_suffix,
    plot_calls,
    plot_cohort,
    plot_comparison,
    plot_grid,
)

from crfcnv.cohort_command import list_input_paths, read_cohort
from crfcnv.console import NoteLog
from crfcnv.inputs import CommandInputs
from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.cohort.segment_files import SegmentOptions, read_segment_file
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import check_output_path
from crfcnv_core.methods import DEFAULT_METHOD
from crfcnv_core.profile import Profile
from crfcnv_core.project.loading import create_report_dataset
from crfcnv_core.project.pipeline import select_caller
from crfcnv_core.project.run import choose_scoring_state_count, create_runs
from crfcnv_core.project.validation import cross_validate


def run_plot(args: Namespace) -> int:
    """Draw the figure that the arguments select, and return the exit code."""
    get_plot_suffix(args.output)
    check_output_path(args.output, list_input_paths(args))
    figure = args.figure or ("genome" if args.sample else None)
    if (args.sample and figure != "genome") or (args.region and figure in {"comparison", "grid"}):
        raise InputError(
            f"--figure {figure} does not take {'--sample' if args.sample else '--region'}."
        )
    log = NoteLog()
    if figure is None and args.files and read_segment_file(args.files[0], SegmentOptions()):
        figure = "cohort"
    profiles: Sequence[Profile] = ()
    if figure != "cohort":
        inputs = CommandInputs(args)
        profiles = inputs.read_all()
        figure = figure or ("genome" if len(profiles) == 1 else "cohort")

    if figure == "cohort":
        analysis = read_cohort(args, _get_single_method(args, figure), log)
        plot = plot_cohort(analysis, cluster=args.cluster, region=args.region)
    else:
        log = inputs.log
        create_plot = {"genome": _plot_sample, "comparison": _plot_methods, "grid": _plot_grid}
        plot = create_plot[figure](args, profiles, log)
    plot.save(args.output)
    log.print_summary(f"Wrote {args.output}.")
    return 0


def _get_single_method(args: Namespace, figure: str) -> str | None:
    if len(args.method or ()) > 1:
        raise InputError(f"--figure {figure} takes one --method, not {', '.join(args.method)}.")
    return args.method[0] if args.method else None


def _plot_sample(args: Namespace, profiles: Sequence[Profile], log: NoteLog) -> Plot:
    """Call the sample as `crfcnv call` does, so that the figure agrees with its table."""
    names = [profile.name for profile in profiles]
    if args.sample not in names and (args.sample or len(names) > 1):
        raise InputError(
            f"--sample must be one of {', '.join(names[:8])}{', …' * (len(names) > 8)}."
        )
    index = names.index(args.sample) if args.sample else 0
    unlabelled = create_report_dataset(replace(item, copy_number=None) for item in profiles)
    methods = args.method or (None if args.model else [DEFAULT_METHOD])
    runs = create_runs(unlabelled, methods, args.settings, args.model)
    calls = []
    for run in list(runs.values())[: None if methods else 1]:
        sample_calls = run.get_calls(unlabelled.profiles[index])
        log.add_notes(sample_calls.notes)
        calls.append(sample_calls)
    annotator = Annotator.from_sources(args.genes)
    log.add_notes(annotator.list_genes(profiles[index])[1])
    if args.region and not profiles[index].build:
        log.add_notes(["There is no ideogram, since the build is not known: give --build."])
    return plot_calls(calls, args.region, annotator=annotator)


def _plot_methods(args: Namespace, profiles: Sequence[Profile], log: NoteLog) -> Plot:
    """Call the samples as a report does, with models that were not trained on their labels."""
    runs = create_runs(create_report_dataset(profiles), args.method, args.settings, args.model)
    calls = [run.get_calls(profile) for run in runs.values() for profile in profiles]
    return plot_comparison(calls, choose_scoring_state_count(runs))


def _plot_grid(args: Namespace, profiles: Sequence[Profile], log: NoteLog) -> Plot:
    method = _get_single_method(args, "grid") or (None if args.model else "paper-crf")
    caller = select_caller(method, args.model, args.settings)
    if not isinstance(caller, LinearCRF):
        raise InputError(f"{caller.name} has no u or σ² to search: choose crf or paper-crf.")
    fold_results, _ = cross_validate(caller, profiles, args.settings)
    return plot_grid([result for results in fold_results for result in results])
