"""Selecting a caller and calling, for every interface.

The order is always cohort correction (`Caller.pool`), then training, then calling.
"""

from collections.abc import Mapping
from typing import Any

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.models import load_model
from crfcnv_core.methods import DEFAULT_METHOD, create_caller
from crfcnv_core.profile import Profile
lazy from crfcnv_core.crf.base import LinearCRF

SETTINGS_FIXED_BY_TRAINING = ("u", "sigma2", "states")


def select_caller(
    method: str | None, model: Caller | PathLike | None, settings: Mapping[str, Any]
) -> Caller:
    """Return the caller that a method name, a trained model and settings specify together.

    Args:
        method: A key of METHODS. None means the model's method, or else the default.
        model: A trained caller, the path of a model file, or None.
        settings: Values to set on the caller; strings are converted.

    Raises:
        InputError: If `method` or a setting contradicts the model.
    """
    if model is None:
        return create_caller(method or DEFAULT_METHOD, **settings)
    if isinstance(model, Caller):
        trained_caller, subject = model, "The model"
    else:
        trained_caller, subject = load_model(model), f"{model}: the model"
    if method not in {None, trained_caller.name}:
        raise InputError(f"{subject} is for {trained_caller.name}, not {method}.")
    caller = trained_caller.with_settings(**settings)
    for name in SETTINGS_FIXED_BY_TRAINING:
        trained_value, value = getattr(trained_caller, name, None), getattr(caller, name, None)
        if value != trained_value:
            raise InputError(
                f"{subject} was trained with {name} = {trained_value}; "
                f"train it again to use {name} = {value}."
            )
    return caller


def list_model_files(model: Caller | PathLike | None) -> list[PathLike]:
    """Return `[model]` if it is a path, which no output may overwrite, or else an empty list."""
    return [] if model is None or isinstance(model, Caller) else [model]


def supports_constraints(caller: Caller) -> bool:
    """Return whether the caller can constrain its calls to agree with labels."""
    return isinstance(caller, LinearCRF)


def call_profile(caller: Caller, profile: Profile, constrained: bool = False) -> Calls:
    """Call one sample.

    Args:
        caller: The method or trained model.
        profile: The sample, after any cohort correction.
        constrained: Whether the calls must agree with the profile's labels. Requires
            `supports_constraints(caller)`.
    """
    if not constrained:
        return caller.call(profile)
    assert isinstance(caller, LinearCRF)
    return caller.call_constrained(profile)
