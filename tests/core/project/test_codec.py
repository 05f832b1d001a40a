"""Every declared field of the stored records survives a round trip."""

import dataclasses
import json
from collections.abc import Mapping
from itertools import count
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import Diagnostic, Option
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.profile import Profile
from crfcnv_core.project.codec import Decoder, Encoder
from crfcnv_core.project.record import ProjectRecord
from crfcnv_core.simulate.tumours import simulate_tumours


def round_trip(value, annotation):
    encoder = Encoder()
    text = json.dumps(encoder.encode_value(value))
    decoder = Decoder(lambda checksum: bytes(encoder.blobs[checksum]), Upload.size_limit)
    return decoder.decode_value(json.loads(text), annotation)


def list_field_names(record_type):
    if dataclasses.is_dataclass(record_type):
        names = [field.name for field in dataclasses.fields(record_type) if field.init]
        return [name for name in names if (record_type, name) != (Profile, "files")]
    return record_type._fields


def create_example(annotation, numbers):
    """A value of the type in which nothing is None, empty or a default."""
    origin, arguments, number = get_origin(annotation), get_args(annotation), next(numbers)
    if isinstance(annotation, TypeAliasType):
        return create_example(annotation.__value__, numbers)
    if origin is Union:
        is_source = any(getattr(member, "__name__", "") == "Source" for member in arguments)
        return create_example(Upload if is_source else arguments[0], numbers)
    if origin is Literal:
        return arguments[0]
    if origin is tuple:
        return tuple(create_example(item, numbers) for item in arguments if item is not ...)
    if origin in (dict, Mapping):
        return {"key": create_example(arguments[1], numbers)}
    examples = {
        bool: True,
        int: number,
        float: number / 7,
        Any: number / 7,
        str: f"text {number}",
        np.ndarray: np.arange(3) / 7 + number,
        Upload: Upload(f"{number}.tsv", b"%d" % number),
        Caller: create_caller("cbs", alpha=0.02),
    }
    if annotation in examples:
        return examples[annotation]
    types, names = get_type_hints(annotation), list_field_names(annotation)
    return annotation(**{name: create_example(types[name], numbers) for name in names})


def assert_same_value(actual, expected):
    if isinstance(expected, np.generic):
        expected = expected.item()
    assert type(actual) is type(expected)
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert actual.flags.writeable and actual.flags.c_contiguous
    elif dataclasses.is_dataclass(expected):
        for name in list_field_names(type(expected)):
            assert_same_value(getattr(actual, name), getattr(expected, name))
    elif isinstance(expected, tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_value(actual_item, expected_item)
    else:
        np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("record_type", [Profile, Calls, ReadOptions, ProjectRecord])
def test_every_declared_field_survives(record_type):
    record = create_example(record_type, count(1))
    assert_same_value(round_trip(record, record_type), record)


@pytest.mark.parametrize("method", METHODS)
def test_calls_of_every_method_have_their_declared_types(method):
    (profile,) = simulate_tumours(1, chromosomes=6)
    genes = np.array(["MYC", "é"] * 300, object)
    profile = dataclasses.replace(profile, depth=(100 * 2**profile.log2).round(), gene=genes)
    caller = create_caller(method)
    calls = (caller.fit([profile]) if METHODS[method].needs_labels else caller).call(profile)
    assert_same_value(round_trip(calls, Calls), calls)


def test_diagnostic_keeps_its_options():
    note = Diagnostic("Set ", Option("scale", "log2"), ".")
    assert round_trip(note, str).parts == note.parts


@pytest.mark.parametrize("value", [{"$type": "ReadOptions", "swap": "yes"}, {"$type": "Path"}, [1]])
def test_value_of_another_type_is_refused(value):
    with pytest.raises(TypeError):
        Decoder(bytes, 0).decode_value(value, ReadOptions)
