import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.labels import Label, read_labels
from crfcnv_core.io.models import format_model, load_model, parse_model, save_model
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.profile import Profile

# Files in version 1 of each format, as users hold them. Never regenerate them.
VERSION_1_DIRECTORY = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("method", METHODS)
def test_version_1_model_loads_calls_and_saves(method, tmp_path):
    caller = load_model(VERSION_1_DIRECTORY / f"{method}.json")
    assert caller.name == method
    assert caller != create_caller(method)
    copy_numbers = np.repeat([2, 1, 2, 3, 2], [150, 30, 150, 30, 150])
    depth = 20 * copy_numbers + np.random.default_rng(0).normal(0, 1.5, len(copy_numbers))
    start = 2000 * np.arange(len(copy_numbers))
    profile = Profile.from_arrays(np.log2(depth / 40), "1", start, depth=depth)
    assert (caller.call(profile).path == copy_numbers).mean() > 0.98
    save_model(caller, tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == caller


@pytest.mark.parametrize(
    ("method", "old_key", "new_key"),
    [
        ("crf", "hints", "level_priors"),
        ("crf", "contradicted", "rejected_label_count"),
        ("paper-crf", "seen", "training_copy_numbers"),
        ("cbs", "outer", "outer_thresholds"),
        *(
            (method, old_key, new_key)
            for method in ("hmm", "robust-hmm")
            for old_key, new_key in [
                ("copies", "copy_numbers"),
                ("mean", "means"),
                ("width", "relative_sds"),
                ("stretches", "scale_factors"),
            ]
        ),
    ],
)
def test_migration_renames_keys_and_preserves_values(method, old_key, new_key):
    path = VERSION_1_DIRECTORY / f"{method}.json"
    old_model = json.loads(path.read_text())["model"]
    document = json.loads(format_model(load_model(path)))
    old_fields, new_fields = (
        model.get("learned", model) for model in (old_model, document["model"])
    )
    assert document["version"] == 2
    assert new_fields[new_key] == old_fields[old_key]
    assert old_key not in new_fields


def test_version_1_checksum_covers_the_keys_as_written():
    content = (VERSION_1_DIRECTORY / "crf.json").read_text()
    with pytest.raises(InputError, match="checksum differs"):
        parse_model(content.replace('"hints"', '"level_priors"'))


def test_version_2_rejects_version_1_keys():
    document = json.loads((VERSION_1_DIRECTORY / "crf.json").read_text())
    with pytest.raises(InputError, match="unknown field `hints`"):
        parse_model(json.dumps(document | {"version": 2}))


def test_version_1_labels_load():
    assert read_labels(VERSION_1_DIRECTORY / "labels.tsv") == [
        Label("001", "chr1", 999, 5000, 3),
        Label(None, "X", 0, 100, 1),
    ]


VALID_MODEL = format_model(create_caller("cbs"))


def edit_model(**changes):
    return json.dumps(json.loads(VALID_MODEL) | changes)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "is empty"),
        (VALID_MODEL[:-30], "corrupt"),
        (pickle.dumps({"weights": [1]}), "corrupt, or is not a model file"),
        ("[" * 100_000, "corrupt"),
        ("[1, 2]", "not a crfcnv model"),
        ('{"weights": [1]}', "not a crfcnv model"),
        (edit_model(version=3), "newer version 3; upgrade"),
        (edit_model(version=0), "its version is 0"),
        (edit_model(version="one"), "corrupt"),
        (edit_model(model={}), "checksum differs"),
        (edit_model(method="hmm"), "corrupt"),
        (edit_model(method="oracle"), "no method 'oracle'"),
    ],
    ids=range(12),
)
def test_invalid_model_raises_one_line_error(content, expected_message):
    with pytest.raises(InputError, match=rf"^model\.json: [^\n]*{expected_message}[^\n]*\.$"):
        parse_model(content, "model.json")


def test_json_layout_and_byte_order_mark_are_ignored():
    assert parse_model(
        "\ufeff" + json.dumps(json.loads(VALID_MODEL), sort_keys=True)
    ) == create_caller("cbs")
