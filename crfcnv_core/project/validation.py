"""Cross-validation of any method, by the folds and runs that the dashboard scores."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.evaluation.cross_validation import (
    GridResult,
    call_held_out,
    create_folds,
    select_best_result,
)
from crfcnv_core.evaluation.training import search_hyperparameters
from crfcnv_core.methods import call_samples
from crfcnv_core.profile import Profile
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.run import Run


def cross_validate(
    caller: Caller,
    profiles: Sequence[Profile],
    fixed_settings: Collection[str] = (),
    *,
    scheme: str | None = None,
    k: int = 5,
    executor: Executor | None = None,
) -> tuple[list[list[GridResult]], list[Calls]]:
    """Train on each fold, select a CRF's u and σ² on its validation set, and call its test set.

    Args:
        caller: Any method.
        profiles: Labelled samples, before cohort correction.
        fixed_settings: Names of the settings to keep at the caller's values. Unless "states" is
            one, the state count is the fewest that cover the labels.
        scheme: A key of SCHEMES; by default, `Dataset.default_scheme`.
        k: Number of folds for the k-fold scheme.
        executor: Runs the grid search; None for this process's threads.

    Returns:
        The grid of each fold, if the method is a CRF, and the held-out calls of the tested samples.
    """
    dataset = Dataset("", tuple(profiles), fold_count=k)
    scheme = scheme or dataset.default_scheme
    create_folds(profiles, scheme, k)  # raises the errors, which `Dataset.get_folds` hides
    if "states" not in fixed_settings:
        caller = dataset.apply_state_count(caller, dataset.default_state_count)
    fold_results: list[list[GridResult]] = []
    if isinstance(caller, LinearCRF):
        corrected_profiles = caller.pool(profiles)
        folds = create_folds(corrected_profiles, scheme, k)
        fold_results = search_hyperparameters(caller, folds, fixed_settings, executor)
    if not fold_results or {"u", "sigma2"} <= set(fixed_settings):
        run = Run(dataset, caller, scheme)
        return fold_results, list(map(run.get_test_calls, dataset.get_test_profiles(scheme)))

    models = [select_best_result(results).model for results in fold_results]
    if len(folds) == 1:
        return fold_results, list(call_samples(models[0], folds[0].test))
    call_functions = [model.call for model in models]
    held_out = (call_held_out(call_functions, folds, profile) for profile in corrected_profiles)
    return fold_results, [calls for calls in held_out if calls]
