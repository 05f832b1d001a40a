"""What makes a project's calls differ from those of the default settings, and how to reset it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from crfcnv_core.diagnostics import format_count
from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.methods import DEFAULT_METHOD, METHODS, get_caller_type
from crfcnv_core.project.curation import Override
from crfcnv_core.project.project import Analysis, Project
from crfcnv_core.project.spike_ins import SpikeInTrainedRun


class Alteration(NamedTuple):
    """One departure from the defaults.

    Attributes:
        description: A short phrase for the user.
        reset: Returns the project that it is given, without this alteration.
    """

    description: str
    reset: Callable[[Project], Project]


def list_alterations(project: Project, sample: str) -> list[Alteration]:
    """Return the alterations of `project`; those of the `sample` on screen are itemised."""
    return [
        *_iter_stored_calls(project, sample),
        *_iter_spike_in_training(project),
        *_iter_model_and_labels(project),
        *_iter_settings(project),
        *_iter_overrides(project, sample),
    ]


def format_setting(method: str, name: str, value: Any) -> str:
    """Return the setting `name` of `method` and its `value`, such as "Purity = 0.6"."""
    text = f"{value:.4g}" if isinstance(value, float) else value
    if isinstance(value, bool):
        text = "on" if value else "off"
    return f"{get_caller_type(method).get_settings()[name].title} = {text}"


def _iter_stored_calls(project: Project, sample: str) -> Iterator[Alteration]:
    dataset = project.dataset
    run = project.create_run(project.primary_method)
    if dataset.origin and run.get_stored_calls(dataset.profiles_by_name[sample]) is not None:
        version = dataset.origin.crfcnv_version
        yield Alteration(f"Calls as saved by crfcnv {version}", _discard_stored_calls)


def _iter_spike_in_training(project: Project) -> Iterator[Alteration]:
    for method, run in project.create_runs().items():
        if isinstance(run, SpikeInTrainedRun):
            description = f"{METHODS[method].title}: trained on planted events"
            yield Alteration(description, partial(_disable_method, method))


def _iter_model_and_labels(project: Project) -> Iterator[Alteration]:
    curation = project.curation
    descriptions = {
        "labels": format_count(len(curation.labels), "label"),
        "training_labels": f"Retrained on {format_count(len(curation.training_labels), 'label')}",
        "reviews": format_count(len(curation.reviews), "reviewed call"),
    }
    if curation.model:
        description = f"Loaded model: {METHODS[curation.model.name].title}"
        yield Alteration(description, partial(_reset_curation, description, {"model": None}))
    for name, description in descriptions.items():
        if getattr(curation, name):
            yield Alteration(description, partial(_reset_curation, description, {name: ()}))


def _iter_settings(project: Project) -> Iterator[Alteration]:
    analysis, model = project.analysis, project.curation.model
    defaults = Analysis.from_dataset(project.dataset)
    for method in project.list_methods():
        if model is None or model.name != method:
            for name, value in analysis.settings.get(method, {}).items():
                description = f"{METHODS[method].title}: {format_setting(method, name, value)}"
                yield Alteration(description, partial(_reset_setting, method, name))
    if analysis.state_count != defaults.state_count:
        reset = partial(_reset_analysis, state_count=defaults.state_count)
        yield Alteration(f"{analysis.state_count} states", reset)
    if analysis.scheme != defaults.scheme and project.dataset.has_labels:
        yield Alteration(SCHEMES[analysis.scheme], partial(_reset_analysis, scheme=defaults.scheme))


def _iter_overrides(project: Project, sample: str) -> Iterator[Alteration]:
    other_overrides = []
    for override in project.curation.overrides:
        setting = format_setting(DEFAULT_METHOD, override.setting, override.value)
        description = f"{override.sample}: {setting}"
        if not override.is_applicable(project.dataset):
            description += " is dropped, as the values have changed"
        elif override.sample != sample:
            other_overrides.append(override)
            continue
        yield Alteration(description, partial(_remove_overrides, description, [override]))
    if sample_count := len({override.sample for override in other_overrides}):
        description = f"Calibration of {format_count(sample_count, 'other sample')}"
        yield Alteration(description, partial(_remove_overrides, description, other_overrides))


def _discard_stored_calls(project: Project) -> Project:
    dataset = replace(project.dataset, stored_calls={})
    return replace(project, dataset=dataset).log_edit("Called again instead of the saved calls")


def _reset_curation(description: str, changes: dict[str, Any], project: Project) -> Project:
    return project.edit_curation(project.curation._replace(**changes), f"Reset: {description}")


def _remove_overrides(description: str, removed: Collection[Override], project: Project) -> Project:
    overrides = tuple(row for row in project.curation.overrides if row not in removed)
    return _reset_curation(description, {"overrides": overrides}, project)


def _reset_analysis(project: Project, **changes: Any) -> Project:
    return replace(project, analysis=project.analysis._replace(**changes))


def _disable_method(method: str, project: Project) -> Project:
    methods = tuple(name for name in project.analysis.methods if name != method)
    return _reset_analysis(
        project, methods=methods, crf=DEFAULT_METHOD, preferred_method=DEFAULT_METHOD
    )


def _reset_setting(method: str, name: str, project: Project) -> Project:
    settings = project.analysis.settings
    retained = {key: value for key, value in settings.get(method, {}).items() if key != name}
    return _reset_analysis(project, settings=settings | {method: retained})
