"""Model files: versioned JSON with a checksum. Loading one executes no code from it."""

import codecs
import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from crfcnv_core.caller import Caller
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import PathLike, open_atomic
from crfcnv_core.io.source import FileSource, Upload, prefix_errors, read_content
from crfcnv_core.methods import get_caller_type

FORMAT = "crfcnv-model"
VERSION = 2

# Version-1 keys and their version-2 names: of `model` by method, and of an HMM's `learned`.
VERSION_1_MODEL_KEYS = {
    "crf": {"hints": "level_priors", "contradicted": "rejected_label_count"},
    "paper-crf": {"seen": "training_copy_numbers"},
    "cbs": {"outer": "outer_thresholds"},
}
# Version 2 of `crf` has one more unary weight, after these.
VERSION_1_UNARY_WEIGHT_COUNT = 5
VERSION_1_LEARNED_KEYS = {
    "copies": "copy_numbers",
    "mean": "means",
    "width": "relative_sds",
    "stretches": "scale_factors",
}


def format_model(caller: Caller) -> str:
    """Return the settings and learned parameters of `caller` as the text of a model file."""
    fields = msgspec.to_builtins(caller)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "method": caller.name,
        "sha256": _compute_checksum(fields),
        "model": fields,
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def save_model(caller: Caller, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write `caller` atomically to `path`, which must not be one of the files `inputs`."""
    with open_atomic(path, inputs) as file:
        file.write(format_model(caller))


def parse_model(text: str | bytes, name: str = "model") -> Caller:
    """Load a model from the content `text` of a model file. Errors start with `name`."""
    return load_model(Upload(name, text.encode() if isinstance(text, str) else text))


def load_model(source: FileSource) -> Caller:
    """Load a model file.

    Args:
        source: A path or an upload, of any format version up to VERSION.

    Returns:
        The caller, with its settings and learned parameters.

    Raises:
        InputError: The file is not a model, is corrupt or edited, or has a newer version.
    """
    with prefix_errors(source):
        try:
            content = read_content(source).removeprefix(codecs.BOM_UTF8)
            return _convert_document(msgspec.json.decode(content))
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise InputError(f"the file is corrupt, or is not a model file ({error}).") from None


def _convert_document(document: Any) -> Caller:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("the file is not a crfcnv model; create one with `crfcnv train`.")
    version = msgspec.convert(document.get("version"), int)
    if version > VERSION:
        raise InputError(f"the model has the newer version {version}; upgrade crfcnv to use it.")
    if version < 1:
        raise InputError(f"the model is corrupt (its version is {version}); train it again.")
    # Without a checksum, a missing field would silently take its default, and a missing weight
    # would shift the others. It covers the keys as written, so it is verified before migration.
    fields = document.get("model")
    if document.get("sha256") != _compute_checksum(fields):
        raise InputError(
            "the model is corrupt or was edited (its checksum differs); train it again."
        )
    method = msgspec.convert(document.get("method"), str)
    if version == 1:
        fields = _migrate_version_1(method, fields)
    return msgspec.convert(fields, get_caller_type(method))


def _migrate_version_1(method: str, fields: Any) -> dict[str, Any]:
    migrated = _rename_keys(fields, VERSION_1_MODEL_KEYS.get(method, {}))
    if method == "crf" and (weights := msgspec.convert(migrated.get("weights", []), list)):
        weights.insert(VERSION_1_UNARY_WEIGHT_COUNT, 0.0)
        migrated["weights"] = weights
    if migrated.get("learned") is not None:
        migrated["learned"] = _rename_keys(migrated["learned"], VERSION_1_LEARNED_KEYS)
    return migrated


def _rename_keys(json_object: Any, new_keys: dict[str, str]) -> dict[str, Any]:
    fields = msgspec.convert(json_object, dict[str, Any])
    return {new_keys.get(key, key): value for key, value in fields.items()}


def _compute_checksum(fields: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()
