"""Training: select u and σ² by cross-validation, then fit one model on all labelled samples."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from crfcnv_core.caller import Caller, select_labelled_probes
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    U_GRID,
    Fold,
    GridResult,
    aggregate_folds,
    create_folds,
    search_grid,
    select_best_result,
    validate_scheme,
)
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE
from crfcnv_core.profile import Profile

# Takes an iterable and its length, and yields the same items while it reports progress.
type ProgressWrapper = Callable[[Iterable[Any], int], Iterable[Any]]


def _ignore_progress(items: Iterable[Any], item_count: int) -> Iterable[Any]:
    return items


class TrainingResult(NamedTuple):
    """A fitted model and the record of how it was selected."""

    model: Caller
    fold_results: list[list[GridResult]]  # each fold's grid; empty if there was no search
    notes: list[str]  # messages for the user


def train_model(
    caller: Caller,
    profiles: Sequence[Profile],
    fixed_settings: Collection[str] = (),
    *,
    scheme: str = "rotation",
    k: int = 5,
    executor: Executor | None = None,
    progress: ProgressWrapper = _ignore_progress,
) -> TrainingResult:
    """Apply the method's cohort correction, search a CRF's u and σ², and fit on all labels.

    With too few labels for cross-validation, u and σ² keep their values and a note says so.

    Args:
        caller: The method and its settings.
        profiles: Samples, of which at least one has labels.
        fixed_settings: Names of the settings that the user chose, which are not searched.
        scheme: Cross-validation scheme; see `create_folds`.
        k: Number of groups of the "k-fold" scheme.
        executor: Runs the search; the default is this process's thread pool.
        progress: Wraps the iteration over grid rows.

    Returns:
        The model, the grid and the notes.

    Raises:
        InputError: No sample has labels, or `scheme` or `k` is invalid.
    """
    validate_scheme(scheme, k)
    if not any(map(caller.can_learn_from, profiles)):
        select_labelled_probes(profiles)  # raises the error, before any slow step
    # All folds and the final fit share each sample's calibration.
    profiles = [profile.attach_cache() for profile in caller.pool(profiles)]
    fold_results: list[list[GridResult]] = []
    notes = []
    if isinstance(caller, LinearCRF) and not {"u", "sigma2"} <= set(fixed_settings):
        try:
            folds = create_folds(profiles, scheme, k)
            fold_results = search_hyperparameters(caller, folds, fixed_settings, executor, progress)
        except InputError as error:
            notes.append(f"Kept u = {caller.u} and σ² = {caller.sigma2:.3g} unsearched: {error}")
        else:
            totals = aggregate_folds(result for results in fold_results for result in results)
            best_model, score, _ = select_best_result(totals)
            caller = replace(caller, u=best_model.u, sigma2=best_model.sigma2)
            summary = (
                f"MAE {score.mae:.3g}" if score.probe_count else f"label error {score.error:.2%}"
            )
            notes.append(f"Chose u = {caller.u}, σ² = {caller.sigma2:.3g}: validation {summary}.")
    model = caller.fit(profiles)
    return TrainingResult(model, fold_results, [*notes, *model.notes])


def search_hyperparameters(
    caller: LinearCRF,
    folds: Sequence[Fold],
    fixed_settings: Collection[str] = (),
    executor: Executor | None = None,
    progress: ProgressWrapper = _ignore_progress,
) -> list[list[GridResult]]:
    """Fit the grid over u and σ² on each fold.

    Args:
        caller: The CRF and its settings.
        folds: Training and validation sets.
        fixed_settings: If it includes "u" or "sigma2", that axis has only the caller's value.
        executor: Runs the search; the default is this process's thread pool.
        progress: Wraps the iteration over grid rows.

    Returns:
        The grid results of each fold.
    """
    u_values = [caller.u] if "u" in fixed_settings else U_GRID
    sigma2_values = [caller.sigma2] if "sigma2" in fixed_settings else SIGMA2_GRID
    fold_results: list[list[GridResult]] = [[] for _ in folds]
    rows = search_grid(caller, folds, u_values, sigma2_values, executor)
    for row_index, row in enumerate(progress(rows, len(folds) * len(u_values))):
        fold_results[row_index // len(u_values)].extend(row)
    return fold_results


def build_grid_columns(
    fold_results: Sequence[Sequence[GridResult]], tolerance: int = DEFAULT_TOLERANCE
) -> dict[str, list[Any]]:
    """Tabulate grid results, with one row for each fit.

    Args:
        fold_results: The grid results of each fold.
        tolerance: Breakpoint matching tolerance of the `f` column, in probes.

    Returns:
        The columns `run` (fold number, from 1), `u`, `m` (the paper's index in σ² = 400 × 0.8^m;
        None for other values), `sigma2`, `mae` and `f`; and with breakpoint labels, `label_error`.
    """
    results = [result for grid in fold_results for result in grid]
    sigma2_values = [result.model.sigma2 for result in results]
    grid_indices = {sigma2: m for m, sigma2 in enumerate(SIGMA2_GRID)}
    columns: dict[str, list[Any]] = {
        "run": [number for number, grid in enumerate(fold_results, 1) for _ in grid],
        "u": [result.model.u for result in results],
        "m": [grid_indices.get(sigma2) for sigma2 in sigma2_values],
        "sigma2": sigma2_values,
        "mae": [result.score.mae for result in results],
        "f": [result.score.compute_f_score(tolerance) for result in results],
    }
    if any(result.score.label_count for result in results):
        columns["label_error"] = [result.score.label_error for result in results]
        columns["f"] = [
            f if result.score.probe_count else np.nan
            for f, result in zip(columns["f"], results, strict=True)
        ]
    return columns
