"""The interface of a method: frozen settings and learned parameters that make calls."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import inspect

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.profile import Profile

NO_LABELS_MESSAGE = "no labels: add a copy_number column or a file of labelled intervals."
TYPE_DESCRIPTIONS = {
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.BoolType: "true or false",
}


class Setting(NamedTuple):
    """A field of a caller that users may set.

    Attributes:
        title: The label of its control.
        description: One sentence on its effect.
        type: Its `msgspec.inspect` type, without None if it is optional.
        default: Its default value.
    """

    title: str
    description: str
    type: Any
    default: Any

    @property
    def minimum(self) -> Any:
        """The lowest valid number, or None."""
        return getattr(self.type, "ge", None)

    @property
    def maximum(self) -> Any:
        """The highest valid number, or None."""
        return getattr(self.type, "le", None)

    def describe_values(self) -> str:
        """Return the valid values in words, such as "a number from 0 to 1"."""
        if isinstance(self.type, inspect.LiteralType):
            return f"one of {', '.join(map(str, self.type.values))}"
        description = TYPE_DESCRIPTIONS.get(type(self.type), "valid")
        if self.minimum is None or self.maximum is None:
            return description
        return f"{description} from {self.minimum:g} to {self.maximum:g}"


class Caller(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every method.

    Fields are numbers, strings and tuples, so a caller is hashable and saves as JSON. A field
    whose `msgspec.Meta` has a title is a setting: the dashboard gives it a control and the command
    line takes it. Other fields hold what `fit` learned.
    """

    name: ClassVar[str]
    uses_breakpoint_labels: ClassVar[bool] = False
    # Measured on two cores: with fewer probes, threads only contend for the GIL.
    min_threaded_probes: ClassVar[int] = 6000

    def call(self, profile: Profile) -> Calls:
        """Return the calls on `profile`, which may be empty. Its labels are never read."""
        raise NotImplementedError

    def should_run_inline(self, profile: Profile) -> bool:
        """Return whether `profile` is too small to be worth a thread."""
        return len(profile) < self.min_threaded_probes

    def fit(self, profiles: Sequence[Profile]) -> Self:
        """Return a copy that has learned from the labels of `profiles`."""
        return self

    def can_learn_from(self, profile: Profile) -> bool:
        """Return whether `profile` has a label of a kind that `fit` accepts."""
        return profile.has_labels if self.uses_breakpoint_labels else bool(profile.label_mask.any())

    def pool(self, profiles: Sequence[Profile]) -> list[Profile]:
        """Return `profiles`, each corrected for the artefacts that they share, ready for `call`."""
        return list(profiles)

    @property
    def requires_cohort(self) -> bool:
        """Whether `pool` does anything. If not, samples stream through one at a time."""
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages for the user about this model."""
        return ()

    @classmethod
    def get_settings(cls) -> dict[str, Setting]:
        """Return the fields that users may set, by name."""
        return _inspect_settings(cls)

    def with_settings(self, **settings: Any) -> Self:
        """Return a validated copy.

        Args:
            settings: New values by field name. They may be strings, as typed on a command line.
        """
        if unknown := [name for name in settings if name not in self.__struct_fields__]:
            raise InputError(
                f"{self.name} has no setting {unknown[0]!r}: "
                f"it has {', '.join(self.get_settings())}."
            )
        values = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in settings.items()
        }
        try:
            return msgspec.convert(msgspec.to_builtins(self) | values, type(self), strict=False)
        except msgspec.ValidationError as error:
            reason = str(error)
            name = reason.rpartition("$.")[2].strip("`")
            if setting := self.get_settings().get(name):
                reason = f"{name} must be {setting.describe_values()}, not {values[name]!r}"
            raise InputError(f"Bad setting for {self.name}: {reason}.") from None


@cache
def _inspect_settings(caller_type: type[Caller]) -> dict[str, Setting]:
    struct: Any = inspect.type_info(caller_type)
    settings = {}
    for field in struct.fields:
        field_type, metadata = _unwrap_type(field.type)
        if "title" in metadata:
            description = metadata.get("description", "")
            settings[field.name] = Setting(
                metadata["title"], description, field_type, field.default
            )
    return settings


def _unwrap_type(field_type: inspect.Type) -> tuple[inspect.Type, dict[str, str]]:
    """The type without None, and its title and description."""
    if isinstance(field_type, inspect.UnionType):
        members = (member for member in field_type.types if member != inspect.NoneType())
        return _unwrap_type(next(members))
    if isinstance(field_type, inspect.Metadata):
        inner_type, metadata = _unwrap_type(field_type.type)
        return inner_type, metadata | (field_type.extra_json_schema or {})
    return field_type, {}


def select_labelled_probes(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the labelled probes of each of `profiles` that has some; an error if none has."""
    labelled = [
        profile.select_probes(mask) for profile in profiles if (mask := profile.label_mask).any()
    ]
    if not labelled and any(profile.breakpoint_labels for profile in profiles):
        raise InputError("this method needs copy-number labels; only crf uses breakpoint labels.")
    if not labelled:
        raise InputError(NO_LABELS_MESSAGE)
    return labelled
