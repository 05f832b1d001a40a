"""The table of methods, which every interface and the benchmarks read."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from crfcnv_core.diagnostics import InputError
from crfcnv_core.inference.parallel import map_parallel
lazy from crfcnv_core.caller import Caller
lazy from crfcnv_core.calls import Calls
lazy from crfcnv_core.profile import Profile


@dataclass(frozen=True)
class Method:
    """One entry of `METHODS`.

    Attributes:
        title: The name shown to users.
        colour: Safe for colour-blind readers, and never the blue of loss or the red of gain.
        caller_path: `module:Class` below `crfcnv_core`, imported on first use.
        needs_labels: Whether it cannot call before training.
        needs_depth: Whether it calls read depth alone.
    """

    title: str
    colour: str
    caller_path: str
    needs_labels: bool = False
    needs_depth: bool = False


METHODS = {
    "crf": Method("Adaptive CRF", "#009E73", "adaptive.model:AdaptiveCRF"),
    "paper-crf": Method("Paper's CRF", "#8E5BD0", "crf.paper:PaperCRF", needs_labels=True),
    "cbs": Method("CBS", "#E69F00", "cbs.model:CBS"),
    "hmm": Method("Gaussian HMM", "#CC79A7", "hmm.gaussian:GaussianHMM"),
    "robust-hmm": Method("Robust HMM, after Shah et al.", "#999933", "hmm.robust:RobustHMM"),
    "depth-hmm": Method("Read-depth HMM", "#22A7B8", "hmm.depth:DepthHMM", needs_depth=True),
}
DEFAULT_METHOD = "crf"


def get_caller_type(method: str) -> type[Caller]:
    """Return the class of `method`, a key of `METHODS`."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}: choose from {', '.join(METHODS)}.")
    return resolve_name(f"crfcnv_core.{METHODS[method].caller_path}")


def create_caller(method: str = DEFAULT_METHOD, **settings: Any) -> Caller:
    """Create an untrained caller.

    Args:
        method: A key of `METHODS`.
        settings: Values for its settings, as `Caller.with_settings` takes them.
    """
    return get_caller_type(method)().with_settings(**settings)


def call_samples(
    caller: Caller, profiles: Iterable[Profile], executor: Executor | None = None
) -> Iterator[Calls]:
    """Call many samples in parallel, after any cohort correction.

    Args:
        caller: The method.
        profiles: The samples.
        executor: Where to run; by default this process's threads.

    Returns:
        Each sample's calls, in order.
    """
    if caller.requires_cohort:
        profiles = caller.pool(list(profiles))
    return map_parallel(caller.call, profiles, executor, caller.should_run_inline)
