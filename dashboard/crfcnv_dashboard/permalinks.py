"""Converts a session's view to and from a URL query, and to a `crfcnv call` command."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from crfcnv_core.caller import Caller
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.evaluation.cross_validation import SIGMA2_GRID, U_GRID
from crfcnv_core.genome.regions import Region, parse_region
from crfcnv_core.io.labels import is_label_for_sample
from crfcnv_core.methods import DEFAULT_METHOD, create_caller, get_caller_type
from crfcnv_core.profile import Profile
from crfcnv_core.project.run import Run
from crfcnv_dashboard.figures.grid_heatmap import SIGMA2_ASCENDING, find_sigma2_column
from crfcnv_dashboard.state import Store

# The Store param of each query key. Users keep copied links, so the keys must never change.
STRING_PARAMS = {
    "tab": "tab",
    "panel": "panel",
    "lesson": "lesson",
    "crf": "crf",
    "lead": "preferred_method",
    "scheme": "scheme",
    "build": "build",
    "measure": "measure",
}
INTEGER_PARAMS = {"states": "state_count", "extent": "tolerance", "fold": "fold_number"}
QUERY_PARAMS = STRING_PARAMS | INTEGER_PARAMS
VIEW_PARAMS = (*QUERY_PARAMS.values(), "selection", "controls")  # that a link holds
OVERRIDE_PREFIX = "sample."  # marks a setting that applies only to the current sample
CONTROL_PREFIX = "view."  # marks a key of `Store.controls`
ORDERED_KEYS = ("sample", "region")  # applied first, since other items refer to them
MAX_QUOTED_LENGTH = 60  # characters of an invalid query item that a notification repeats
MODEL_FILE_NAME = "model.json"
LABELS_FILE_NAME = "labels.tsv"


def build_query(store: Store) -> dict[str, str]:
    """Return the URL query of the current view. It holds no upload, labels or model."""
    region = store.chromosome
    if visible_range := tuple(store.get_visible_range()):
        start, end = visible_range
        region = str(Region(store.chromosome, max(start, 0), end))
    query = {"dataset": store.dataset.builtin_name, "sample": store.sample, "region": region}
    query |= {key: getattr(store, name) for key, name in QUERY_PARAMS.items()}
    query["selection"] = str(store.selection or "")
    query |= {CONTROL_PREFIX + key: text for key, text in store.controls.items()}
    query["methods"] = ",".join(store.methods)
    for method, settings in store.settings.items():
        query |= {f"{method}.{name}": value for name, value in settings.items()}
    query |= {OVERRIDE_PREFIX + name: value for name, value in store.get_overrides().items()}
    return {key: format_value(value) for key, value in query.items() if value not in {None, ""}}


def apply_query(store: Store, query: Mapping[str, str]) -> None:
    """Apply the valid items of a URL query to `store`, and notify the user of the others."""
    invalid_items = {}
    for key in sorted(query, key=lambda key: [key != first for first in ORDERED_KEYS]):
        try:
            _apply_query_item(store, key, query[key])
        except ValueError, KeyError:
            invalid_items[key] = query[key]
    if invalid_items:
        report_invalid_items(store, invalid_items)


def report_invalid_items(store: Store, query: Mapping[str, str]) -> None:
    """Notify the user that the items of `query` were ignored."""
    items = (f"{key}={value}"[:MAX_QUOTED_LENGTH] for key, value in query.items())
    store.show_notification(f"Ignored invalid link parameters: {', '.join(items)}.")


def build_command(run: Run, profile: Profile, chromosome: str) -> str:
    """Return the shell command that reproduces a sample's calls from the exported files.

    This may train a model, so call it inside a job.

    Args:
        run: The method, settings and curation.
        profile: The sample.
        chromosome: Selects the model when cross-validation holds out chromosomes.
    """
    exported_model = run.get_model(profile, chromosome)
    sample_model = run.get_sample_model(profile, chromosome)
    method = sample_model.name
    arguments = ["crfcnv", "call", *run.dataset.cli_arguments]
    arguments += ["-o", "calls.tsv", "--method", method]
    if _has_learned_parameters(exported_model):
        arguments += ["--model", MODEL_FILE_NAME]
        base_model = exported_model
    else:
        base_model = create_caller(method)
    for name in sample_model.get_settings():
        value = getattr(sample_model, name)
        if value != getattr(base_model, name):
            arguments += ["--set", f"{name}={format_value(value)}"]
    if any(is_label_for_sample(label, profile.name) for label in run.labels):
        arguments += ["--labels", LABELS_FILE_NAME]
    return shlex.join(arguments)


def _apply_query_item(store: Store, key: str, value: str) -> None:
    """Raise ValueError or KeyError for an invalid value; ignore an unknown key without a dot."""
    method, _, setting = key.partition(".")
    if key in STRING_PARAMS:
        setattr(store, STRING_PARAMS[key], value)
    elif key in INTEGER_PARAMS:
        setattr(store, INTEGER_PARAMS[key], int(value))
    elif key == "methods":
        store.set_methods(value.split(","))
    elif key == "sample":
        store.set_location(value)
    elif key == "region":
        region, region_type = parse_region(value, store.profile)
        zoom_range = [region.start, region.end] if region_type == "span" else []
        store.param.update(chromosome=region.chromosome, zoom_range=zoom_range)
    elif key == "selection":
        region, _ = parse_region(value, store.profile)
        if region.chromosome == store.chromosome:
            store.selection = region
        else:
            store.select_region(region)
    elif key.startswith(CONTROL_PREFIX):
        store.controls = store.controls | {setting: value}  # validated by `link_widget`
    elif key.startswith(OVERRIDE_PREFIX):
        store.update_overrides({setting: _parse_setting(DEFAULT_METHOD, setting, value)})
    elif setting:
        store.update_settings(method, {setting: _parse_setting(method, setting, value)})


def _parse_setting(method: str, name: str, text: str) -> Any:
    """Parse the value of a setting. A link cannot set learned parameters."""
    if name not in get_caller_type(method).get_settings():
        raise KeyError(f"{method} has no setting {name!r}")
    caller = create_caller(method, **{name: text})
    value = getattr(caller, name)
    return _snap_to_slider(name, value) if isinstance(caller, LinearCRF) else value


def _snap_to_slider(name: str, value: Any) -> Any:
    """Return the value of a CRF's setting that its slider can show, or raise ValueError."""
    if name == "u" and value not in U_GRID:
        raise ValueError(f"u must be one of {U_GRID}, not {value}")
    if name != "sigma2":
        return value
    if not min(SIGMA2_GRID) <= value <= max(SIGMA2_GRID):
        raise ValueError(f"sigma2 must be within the range of SIGMA2_GRID, not {value}")
    return SIGMA2_ASCENDING[find_sigma2_column(value)]


def _has_learned_parameters(model: Caller) -> bool:
    settings = {name: getattr(model, name) for name in model.get_settings()}
    return model != create_caller(model.name, **settings)


def format_value(value: Any) -> str:
    """Return `value` as the text of a query item or of a command-line setting."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
