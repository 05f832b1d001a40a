"""Comparing methods on a set of samples: scores, segment counts and parameter sweeps."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec import inspect

from crfcnv_core.caller import Caller, Setting
from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.cross_validation import SIGMA2_GRID, U_GRID
from crfcnv_core.evaluation.metrics import Score, score_calls, sum_scores
from crfcnv_core.evaluation.uncertainty import find_ties
from crfcnv_core.profile import Profile
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.states import merge_states

# Values in a sweep over a setting's range: as many as every fifth σ² of the paper's grid.
SWEEP_VALUE_COUNT = 7
# A range of at least two decades is swept on a logarithmic scale.
MIN_LOG_SCALE_RATIO = 100
# The CRFs' hyperparameters are swept over the paper's grid, not over their whole valid range.
GRID_SWEEPS: dict[str, Sequence[float]] = {"u": U_GRID, "sigma2": SIGMA2_GRID[::5]}


class MethodEvaluation(NamedTuple):
    """One method's results on a set of samples."""

    method: str
    score: Score
    segment_counts: dict[str, int]  # by sample name
    seconds: float = 0.0  # time to call one sample; 0 if not measured
    sample_scores: tuple[Score, ...] = ()  # the terms of `score`, one for each labelled sample


class SettingSweep(NamedTuple):
    """The values at which to evaluate one numeric setting."""

    title: str
    values: list[float]  # increasing, and including the current value


def evaluate_method(
    method: str,
    calls: Sequence[Calls],
    seconds: float = 0.0,
    *,
    state_count: int | None = None,
    join_chromosomes: bool = False,
    all_breakpoints: bool = False,
) -> MethodEvaluation:
    """Score a method's calls and count their segments.

    Args:
        method: The method's name.
        calls: Its calls on each sample.
        seconds: Time to call one sample; 0 if not measured.
        state_count: As in `score_calls`.
        join_chromosomes: As in `score_calls`.
        all_breakpoints: As in `score_calls`.

    Returns:
        The total score and each sample's segment count.
    """
    scores = tuple(
        score_calls(
            [sample_calls],
            state_count=state_count,
            join_chromosomes=join_chromosomes,
            all_breakpoints=all_breakpoints,
        )
        for sample_calls in calls
        if sample_calls.profile.has_labels
    )
    segment_counts = {
        sample_calls.profile.name: count_segments(
            sample_calls, state_count, join_chromosomes, all_breakpoints
        )
        for sample_calls in calls
    }
    return MethodEvaluation(method, sum_scores(scores), segment_counts, seconds, scores)


def find_tied_methods(
    evaluations: Sequence[MethodEvaluation], measure: str, tolerance: int
) -> list[tuple[str, str]]:
    """Return the pairs of methods that `find_ties` cannot tell apart.

    Args:
        evaluations: One for each method, on the same samples.
        measure: A key of MEASURES.
        tolerance: Breakpoint matching tolerance, in probes.
    """
    pairs = []
    for first, second in combinations(evaluations, 2):
        is_tied = find_ties([first.sample_scores, second.sample_scores], measure, tolerance)
        if is_tied is None or is_tied.all():
            pairs.append((first.method, second.method))
    return pairs


def count_segments(
    calls: Calls,
    state_count: int | None = None,
    join_chromosomes: bool = False,
    all_breakpoints: bool = False,
) -> int:
    """Count one sample's called segments.

    Args:
        calls: The sample's calls.
        state_count: As in `score_calls`.
        join_chromosomes: As in `score_calls`.
        all_breakpoints: As in `score_calls`.

    Returns:
        The count over the labelled probes, which is comparable with `count_true_segments`, or
        over all probes if there are no labels.
    """
    if all_breakpoints:
        segment_index = calls.expand_to_probes(np.arange(len(calls)))
        return _count_runs(segment_index, calls.profile, None, join_chromosomes)
    return _count_runs(calls.path, calls.profile, state_count, join_chromosomes)


def count_true_segments(
    profiles: Sequence[Profile], state_count: int | None = None, join_chromosomes: bool = False
) -> dict[str, int]:
    """Count the segments in the labels.

    Args:
        profiles: Samples; those without labels are omitted.
        state_count: As in `score_calls`.
        join_chromosomes: As in `score_calls`.

    Returns:
        The count by sample name.
    """
    return {
        profile.name: _count_runs(profile.copy_number, profile, state_count, join_chromosomes)
        for profile in profiles
        if profile.copy_number is not None and profile.label_mask.any()
    }


def build_sweep_values(caller: Caller) -> dict[str, SettingSweep]:
    """Return a sweep for each bounded numeric setting of `caller`, by name.

    `states` is omitted, and so are settings that are estimated from each sample by default.
    """
    sweeps = {}
    for name, setting in caller.get_settings().items():
        is_bounded = setting.minimum is not None and setting.maximum is not None
        if name == "states" or setting.default is None or not is_bounded:
            continue
        values = GRID_SWEEPS.get(name) or _sample_range(setting)
        sweeps[name] = SettingSweep(setting.title, sorted({*values, getattr(caller, name)}))
    return sweeps


def _sample_range(setting: Setting) -> list[float]:
    """Return evenly spaced values of a setting, rounded to two significant digits."""
    is_log_scale = 0 < MIN_LOG_SCALE_RATIO * setting.minimum <= setting.maximum
    create_grid = np.geomspace if is_log_scale else np.linspace
    grid = create_grid(setting.minimum, setting.maximum, SWEEP_VALUE_COUNT)
    number_type = int if isinstance(setting.type, inspect.IntType) else float
    return [number_type(float(f"{value:.2g}")) for value in grid]


def _count_runs(
    path: np.ndarray, profile: Profile, state_count: int | None, join_chromosomes: bool
) -> int:
    if state_count:
        path = merge_states(path, state_count)
    label_mask = profile.label_mask
    if label_mask.any():
        path, profile = path[label_mask], profile.select_probes(label_mask)
    offsets = np.array([0, len(path)]) if join_chromosomes else profile.offsets
    return len(find_run_bounds(path, offsets)) - 1
