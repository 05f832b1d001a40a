"""A project file as the input of a command, in place of data files and options."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields, replace

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.project.detection import is_project_file
lazy from crfcnv_core.io.genes import read_genes
lazy from crfcnv_core.project.archive import read_project
lazy from crfcnv_core.project.project import Project

# The arguments that would change a project's calls, and their flags.
CONFLICTING_FLAGS = {
    **{field.name: "--" + field.name.replace("_", "-") for field in fields(ReadOptions)},
    "dataset": "--dataset",
    "model": "--model",
    "scheduler": "--scheduler",
    "settings": "a method's setting",
}


def read_project_argument(args: Namespace) -> Project | None:
    """Return the project that the command line `args` names, or None if it names none.

    `--method` selects among the project's methods. `--title` and `--genes` replace its own.

    Raises:
        InputError: The project is invalid, or another argument would change its calls.
    """
    path = next(filter(is_project_file, args.files), None)
    if path is None:
        return None
    if len(args.files) > 1:
        raise InputError(f"{path}: a project must be the only input; add files in the dashboard.")
    for name, flag in CONFLICTING_FLAGS.items():
        if getattr(args, name, None):
            raise InputError(
                f"{path}: a project holds its own samples and settings, so {flag} cannot be given; "
                "change it in the dashboard, with `crfcnv serve`."
            )
    project = read_project(path)
    if methods := getattr(args, "method", None):
        project = _select_methods(project, [methods] if isinstance(methods, str) else methods, path)
    if title := getattr(args, "title", None):
        project = replace(project, dataset=replace(project.dataset, title=title))
    if genes := getattr(args, "genes", None):
        project = replace(project, genes=tuple(read_genes(genes)))
    return project


def iter_project_results(project: Project) -> Iterator[Calls | InputError]:
    """Yield the primary method's reviewed calls, or an error, for each sample of `project`."""
    run = project.create_run(project.primary_method)
    for sample in project.dataset.list_samples():
        try:
            yield (
                InputError(sample.error)
                if sample.profile is None
                else run.get_calls(sample.profile)
            )
        except InputError as error:
            yield error


def _select_methods(project: Project, methods: list[str], path: str) -> Project:
    stored_methods = project.list_methods()
    for method in methods:
        if method not in stored_methods:
            raise InputError(
                f"{path}: the project has no calls by {method}: "
                f"choose from {', '.join(stored_methods)}."
            )
    analysis = project.analysis._replace(methods=tuple(methods), preferred_method=methods[0])
    return replace(project, analysis=analysis)
