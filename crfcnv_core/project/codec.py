"""Conversion between records and JSON values, driven by the records' declared field types.

A record is a dataclass or a NamedTuple, so a new field is stored without any change here. Arrays
and files become blobs, which the JSON refers to by SHA-256. Decoding constructs only the declared
types, and executes nothing from its input.
"""

import dataclasses
import hashlib
import json
from collections.abc import Buffer, Callable, Mapping, Sequence
from functools import cache
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from weakref import WeakKeyDictionary

import numpy as np

from crfcnv_core.caller import Caller
from crfcnv_core.diagnostics import Diagnostic, Option
from crfcnv_core.io.models import format_model, parse_model
from crfcnv_core.io.source import Upload
from crfcnv_core.profile import Profile

TYPE_KEY = "$type"
SCALAR_TYPES = (type(None), bool, int, float, str)
NUMERIC_DTYPE_KINDS = "biuf"
# Paths are valid only on the machine that read the input.
TRANSIENT_FIELDS = {(Profile, "files")}

_CHECKSUMS: WeakKeyDictionary[Upload, str] = WeakKeyDictionary()


def get_checksum(file: Upload) -> str:
    """Return the SHA-256 of the content of `file`, which is computed once."""
    if (checksum := _CHECKSUMS.get(file)) is None:
        checksum = _CHECKSUMS[file] = hashlib.sha256(file.content).hexdigest()
    return checksum


class Encoder:
    """Converts values to JSON values, and collects their blobs.

    Attributes:
        blobs: The content of each distinct array and file, by SHA-256.
        file_names: The name of each file among them, by SHA-256.
    """

    def __init__(self) -> None:
        self.blobs: dict[str, Buffer] = {}
        self.file_names: dict[str, str] = {}
        self._encoded_profiles: dict[Profile, Any] = {}  # every Calls repeats its profile

    def encode_value(self, value: Any) -> Any:
        """Return the JSON form of `value`. Raises TypeError if it has none."""
        match value:
            case np.generic():
                return value.item()
            case Diagnostic():
                return {TYPE_KEY: "Diagnostic", "parts": self.encode_value(value.parts)}
            case None | int() | float() | str():
                return value
            case np.ndarray():
                return self._encode_array(value)
            case Upload():
                checksum = get_checksum(value)
                self.blobs[checksum], self.file_names[checksum] = value.content, value.name
                return {TYPE_KEY: "Upload", "name": value.name, "sha256": checksum}
            case Caller():
                return {TYPE_KEY: "Caller", "model": format_model(value)}
            case Profile():
                if value not in self._encoded_profiles:
                    self._encoded_profiles[value] = self._encode_record(value)
                return self._encoded_profiles[value]
            case _ if _is_record_type(type(value)):
                return self._encode_record(value)
            case Mapping():
                return {key: self.encode_value(item) for key, item in value.items()}
            case tuple() | list():
                return [self.encode_value(item) for item in value]
        raise TypeError(f"a project cannot store a value of type {type(value).__name__}")

    def _encode_record(self, record: Any) -> dict[str, Any]:
        record_type: Any = type(record)
        names = _get_field_types(record_type)
        fields = {name: self.encode_value(getattr(record, name)) for name in names}
        return {TYPE_KEY: record_type.__name__, **fields}

    def _encode_array(self, array: np.ndarray) -> dict[str, Any]:
        content: Buffer
        if array.dtype.kind in NUMERIC_DTYPE_KINDS:
            dtype, content = array.dtype.str, np.ascontiguousarray(array).reshape(-1).data
        else:
            dtype, content = "text", json.dumps(array.ravel().tolist()).encode()
        checksum = hashlib.sha256(content).hexdigest()
        self.blobs[checksum] = content
        return {TYPE_KEY: "ndarray", "dtype": dtype, "shape": array.shape, "sha256": checksum}


class Decoder:
    """Converts JSON values to values of declared types.

    Args:
        read_blob: Returns the content that has a SHA-256.
        size_limit: For each decoded Upload, in bytes.
    """

    def __init__(self, read_blob: Callable[[str], bytes], size_limit: int) -> None:
        self._read_blob = read_blob
        self._size_limit = size_limit
        self._shared_values: dict[str, Any] = {}  # by their JSON, so that each is built once

    def decode_value(self, value: Any, annotation: Any) -> Any:
        """Return the JSON `value` as the type `annotation`.

        Raises:
            ValueError, TypeError, KeyError: `value` does not have that type.
        """
        for member in _list_union_members(annotation):
            if _matches_type(value, member):
                if member not in (np.ndarray, Upload, Profile):
                    return self._decode_as(value, member)
                key = json.dumps(value)
                if key not in self._shared_values:
                    self._shared_values[key] = self._decode_as(value, member)
                return self._shared_values[key]
        raise TypeError(f"expected {getattr(annotation, '__name__', annotation)}")

    def _decode_as(self, value: Any, member: Any) -> Any:
        if isinstance(value, SCALAR_TYPES):
            return value
        origin, arguments = get_origin(member), get_args(member)
        if isinstance(value, list):
            is_fixed_length = origin is tuple and arguments[-1] is not ...
            item_types = arguments if is_fixed_length else arguments[:1] * len(value)
            items = map(self.decode_value, value, item_types, strict=True)
            return list(items) if origin is list else tuple(items)
        if origin is not None:
            return {key: self.decode_value(item, arguments[1]) for key, item in value.items()}
        if member is str:
            return Diagnostic(*self.decode_value(value["parts"], list[str | Option]))
        if member is np.ndarray:
            return self._decode_array(value)
        if member is Upload:
            return Upload(str(value["name"]), self._read_blob(value["sha256"]), self._size_limit)
        if member is Caller:
            return parse_model(str(value["model"]))
        field_types = _get_field_types(member)
        names = [name for name in value if name != TYPE_KEY]
        return member(**{name: self.decode_value(value[name], field_types[name]) for name in names})

    def _decode_array(self, value: dict[str, Any]) -> np.ndarray:
        content = self._read_blob(value["sha256"])
        if value["dtype"] == "text":
            cells = json.loads(content)
            distinct_cells = {cell: cell for cell in cells}  # equal strings share their memory
            array = np.array([distinct_cells[cell] for cell in cells], object)
        elif (dtype := np.dtype(str(value["dtype"]))).kind in NUMERIC_DTYPE_KINDS:
            array = np.frombuffer(content, dtype).astype(dtype.newbyteorder("="))
        else:
            raise TypeError(f"an array has the non-numeric dtype {dtype}")
        return array.reshape(value["shape"])


def _is_record_type(candidate: Any) -> bool:
    return dataclasses.is_dataclass(candidate) or hasattr(candidate, "_fields")


@cache
def _get_field_types(record_type: Any) -> dict[str, Any]:
    """Return the type of each stored field, by name."""
    if dataclasses.is_dataclass(record_type):
        names = [field.name for field in dataclasses.fields(record_type) if field.init]
    else:
        names = record_type._fields
    types = get_type_hints(record_type)
    return {name: types[name] for name in names if (record_type, name) not in TRANSIENT_FIELDS}


@cache
def _list_union_members(annotation: Any) -> tuple[Any, ...]:
    """Resolve aliases and flatten unions. `Any` stands for a scalar."""
    if annotation is Any:
        return SCALAR_TYPES
    if isinstance(annotation, TypeAliasType):
        return _list_union_members(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _list_union_members(get_args(annotation)[0])
    if get_origin(annotation) is Union:
        return tuple(
            member for item in get_args(annotation) for member in _list_union_members(item)
        )
    return (annotation,)


def _matches_type(value: Any, member: Any) -> bool:
    """Return whether the outermost level of the JSON `value` has the type `member`."""
    origin = get_origin(member)
    if origin is Literal:
        return value in get_args(member)
    if isinstance(value, list):
        return origin in (tuple, list, Sequence)
    if not isinstance(value, dict):
        return type(value) is member or (member is float and type(value) is int)
    if origin in (dict, Mapping):
        return True
    if member is str:
        return value.get(TYPE_KEY) == "Diagnostic"
    is_stored_type = member in (np.ndarray, Caller) or _is_record_type(member)
    return is_stored_type and value.get(TYPE_KEY) == member.__name__
