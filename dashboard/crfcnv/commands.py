"""The handler of each command. Results go to files, and all messages to standard error."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

lazy from crfcnv_dashboard.app import serve_dashboard
lazy from crfcnv_dashboard.report.project import render_project_report

from crfcnv.arguments import SIMULATION_OPTIONS
from crfcnv.console import print_status, show_progress
from crfcnv.inputs import CommandInputs
from crfcnv.outputs import create_annotator, list_annotation_files, write_outputs
from crfcnv.projects import iter_project_results, read_project_argument
from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.io.atomic import check_output_path, open_atomic
from crfcnv_core.io.escaping import write_rows
from crfcnv_core.io.models import save_model
from crfcnv_core.methods import METHODS
from crfcnv_core.profile import Profile
from crfcnv_core.project.pipeline import call_profile, select_caller, supports_constraints
lazy from crfcnv.cohort_command import run_cohort
lazy from crfcnv.plot_command import run_plot
lazy from crfcnv.reporting import write_report
lazy from crfcnv.results import Samples
lazy from crfcnv_core.evaluation.cross_validation import GridResult
lazy from crfcnv_core.evaluation.training import build_grid_columns, train_model
lazy from crfcnv_core.io.profiles import write_profiles
lazy from crfcnv_core.project.dataset import Dataset
lazy from crfcnv_core.project.loading import create_user_dataset, load_source_files
lazy from crfcnv_core.project.project import Project
lazy from crfcnv_core.simulate.tumours import simulate_tumours

SCHEDULER_TIMEOUT_SECONDS = 10


def _run_call(args: Namespace) -> int:
    if project := read_project_argument(args):
        results = iter_project_results(project)
        return _write_results(args, CommandInputs(args), project.primary_method, results, project)
    caller = select_caller(args.method, args.model, args.settings)
    constrained = bool(args.labels)
    if METHODS[caller.name].needs_labels and not args.model:
        raise InputError(f"{caller.name} needs --model: make one with `crfcnv train`.")
    if constrained and not supports_constraints(caller):
        raise InputError(
            f"{caller.name} cannot be constrained by --labels: choose crf or paper-crf."
        )
    inputs = CommandInputs(args, ignore_labels=not constrained)
    with _connect_executor(args.scheduler) as executor:
        results = _iter_call_results(caller, inputs, constrained, executor)
        return _write_results(args, inputs, caller.name, results)


def _write_results(
    args: Namespace,
    inputs: CommandInputs,
    method: str,
    results: Iterable[Calls | InputError],
    project: Project | None = None,
) -> int:
    """Write the calls, print the errors and a summary, and return the exit code."""
    summary = write_outputs(args, inputs, _record_results(show_progress(results), inputs), project)
    inputs.log.print_summary(f"{method} found {summary}.")
    return int(inputs.has_errors)


def _iter_call_results(
    caller: Caller, inputs: CommandInputs, constrained: bool, executor: Executor | None
) -> Iterator[Calls | InputError]:
    """A generator, so that no input is read before the writer has validated the output path."""
    profiles = (
        inputs.read_corrected_cohort(caller) if caller.requires_cohort else inputs.iter_profiles()
    )
    call_sample = partial(_try_call_profile, caller, constrained)
    yield from map_parallel(call_sample, profiles, executor, caller.should_run_inline)


def _try_call_profile(caller: Caller, constrained: bool, profile: Profile) -> Calls | InputError:
    try:
        return call_profile(caller, profile, constrained)
    except InputError as error:
        return error


def _record_results(
    results: Iterable[Calls | InputError], inputs: CommandInputs
) -> Iterator[Calls]:
    """Yield the successful calls, while recording notes and errors."""
    has_calls = False
    for result in results:
        if isinstance(result, InputError):
            inputs.report_error(result)
            continue
        inputs.log.add_notes(result.notes, result.profile.name)
        has_calls = True
        yield result
    if inputs.has_errors and not has_calls:
        raise SystemExit(1)  # every error has been printed, and there is nothing to write


def _run_train(args: Namespace) -> int:
    caller = select_caller(args.method, None, args.settings)
    inputs = CommandInputs(args)
    check_output_path(args.output, inputs.paths)
    if args.grid:
        check_output_path(args.grid, inputs.paths)
        if Path(args.grid).resolve() == Path(args.output).resolve():
            raise InputError(f"{args.grid}: --grid and --output must be different files.")
    profiles = inputs.read_all()
    with _connect_executor(args.scheduler) as executor:
        try:
            model, fold_results, notes = train_model(
                caller,
                profiles,
                args.settings,
                scheme=args.scheme,
                k=args.k,
                executor=executor,
                progress=partial(show_progress, unit=" rows of the grid"),
            )
        except InputError as error:
            input_names = ", ".join(args.files) or args.dataset
            raise InputError(f"{input_names}: ", error.diagnostic) from None
    save_model(model, args.output)
    if args.grid:
        _write_grid(fold_results, args.grid)
        if not fold_results:
            inputs.log.add_notes(["The grid is empty: nothing was searched."])
    inputs.log.add_notes(notes)
    labelled_count = sum(int(profile.label_mask.sum()) for profile in profiles)
    labels = format_count(labelled_count, "labelled probe")
    if not labelled_count:
        label_count = sum(len(profile.breakpoint_labels) for profile in profiles)
        labels = format_count(label_count, "breakpoint label")
    inputs.log.print_summary(f"Trained {model.name} on {labels}; wrote {args.output}.")
    return 0


def _write_grid(fold_results: list[list[GridResult]], path: str) -> None:
    columns = build_grid_columns(fold_results)
    with open_atomic(path) as file:
        write_rows(file, [columns, *zip(*columns.values(), strict=True)])


def _run_report(args: Namespace) -> int:
    inputs = CommandInputs(args)
    check_output_path(args.output, inputs.paths)
    if not args.output.lower().endswith((".html", ".htm")):
        raise InputError(f"{args.output}: the report's name must end in .html.")
    if project := read_project_argument(args):
        html = render_project_report(project, create_annotator(args, project))
        with open_atomic(args.output, [*inputs.paths, *list_annotation_files(args)]) as file:
            file.write(html)
        samples = format_count(len(project.dataset.profiles), "sample")
        print_status(f"Wrote {args.output}, on {samples}.")
        return 0
    profiles = inputs.read_all(skip_invalid=True)
    if not profiles:
        return 1
    write_report(
        Samples(profiles),
        args.output,
        args.method,
        args.settings,
        model=args.model,
        title=args.title,
        annotator=create_annotator(args),
        annotation_files=list_annotation_files(args),
    )
    inputs.log.print_summary(f"Wrote {args.output}, on {format_count(len(profiles), 'sample')}.")
    return int(inputs.has_errors)


def _run_simulate(args: Namespace) -> int:
    check_output_path(args.output)
    options = {name: getattr(args, name) for name in SIMULATION_OPTIONS if name in args}
    profiles = simulate_tumours(**options)
    write_profiles(profiles, args.output)
    samples = format_count(len(profiles), "sample")
    print_status(f"Wrote {args.output}: {samples} of {len(profiles[0]):,} probes.")
    return 0


def _run_serve(args: Namespace) -> int:
    dataset: Project | Dataset | str = args.dataset or "simulated"
    if project := read_project_argument(args):
        dataset = project
    elif args.files or args.labels:
        inputs = CommandInputs(args)
        dataset = create_user_dataset(inputs.read_all(), args.files, inputs.options)
        dataset = load_source_files(dataset, args.files, inputs.options)
    serve_dashboard(
        dataset,
        port=args.port,
        address=args.address,
        open_browser=not args.no_browser,
        server_options={"websocket_origin": args.origin} if args.origin else None,
    )
    return 0


@contextmanager
def _connect_executor(address: str | None) -> Iterator[Executor | None]:
    """Yield the executor of the Dask scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: run pip install ".[dask]" in the clone.'
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: cannot connect to a Dask scheduler ({error}).") from None
    with client:
        yield client.get_executor(pure=False)


# Each handler takes the parsed command line and returns the exit code.
COMMAND_HANDLERS: dict[str, Callable[[Namespace], int]] = {
    "serve": _run_serve,
    "call": _run_call,
    "train": _run_train,
    "report": _run_report,
    # Lambdas, since a reference to a lazy import resolves it.
    "cohort": lambda args: run_cohort(args),
    "plot": lambda args: run_plot(args),
    "simulate": _run_simulate,
}
