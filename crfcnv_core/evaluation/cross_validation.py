"""Cross-validation folds, the grid search over u and σ², and held-out calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, product
from typing import NamedTuple

import numpy as np
from msgspec import structs

from crfcnv_core.caller import NO_LABELS_MESSAGE
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.metrics import Score, sum_scores
from crfcnv_core.evaluation.splicing import splice_calls
from crfcnv_core.genome.chromosomes import get_chromosome_sort_key, normalise_chromosome_name
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL, UNLABELLED

# Dependence lengths searched, as in Yin & Li (2010).
U_GRID = tuple(range(6))
# Penalty variances searched, as in the paper, whose index m is the position in this tuple.
SIGMA2_GRID = tuple(400 * 0.8**m for m in range(31))
# One group each for training, validation and testing.
MIN_GROUP_COUNT = 3
SCHEMES = {
    "rotation": "The paper's three groups",
    "split": "One split in thirds",
    "k-fold": "k-fold",
}


@dataclass(frozen=True, eq=False)
class Fold:
    """One partition of the labels.

    In a partition by chromosome, each set holds every profile, with only that set's labels.

    Attributes:
        train: Profiles that fit the weights.
        validate: Profiles that select u and σ².
        test: Profiles that are used for neither.
    """

    train: list[Profile]
    validate: list[Profile]
    test: list[Profile]

    @cached_property
    def cached_profiles(self) -> tuple[list[Profile], list[Profile]]:
        """`train` and `validate` with calibration caches, which all rows of the grid share."""
        return (
            [profile.attach_cache() for profile in self.train],
            [profile.attach_cache() for profile in self.validate],
        )


class GridResult(NamedTuple):
    """The outcome at one (u, σ²) grid point."""

    model: LinearCRF  # fitted on the training set
    score: Score  # on the validation set
    sample_scores: tuple[Score, ...] = ()  # its terms, one for each labelled sample


def validate_scheme(scheme: str, k: int) -> None:
    """Raise InputError unless `scheme` is in SCHEMES and `k` is at least MIN_GROUP_COUNT."""
    if scheme not in SCHEMES:
        raise InputError(
            f"The cross-validation scheme must be one of {', '.join(SCHEMES)}, not {scheme!r}."
        )
    if k < MIN_GROUP_COUNT:
        raise InputError(f"Cross-validation needs k of at least {MIN_GROUP_COUNT}, not {k}.")


def create_folds(profiles: Sequence[Profile], scheme: str = "rotation", k: int = 5) -> list[Fold]:
    """Partition the labels into groups, and rotate the groups' roles.

    A group is a block of consecutive labelled samples or, with fewer samples than groups, every
    k-th chromosome. The groups are stratified: samples or chromosomes with a labelled variant are
    divided separately from the others. In fold i, group i + 1 validates, group i + 2 tests and the
    others train.

    Args:
        profiles: Samples; those without labels are ignored.
        scheme: "rotation" has three groups, "split" is its first fold, "k-fold" has `k` groups.
        k: Number of groups of "k-fold".

    Returns:
        One fold for each group, or a single fold for "split".

    Raises:
        InputError: Too few samples and too few chromosomes have labels.
    """
    validate_scheme(scheme, k)
    group_count = k if scheme == "k-fold" else MIN_GROUP_COUNT
    samples = [profile for profile in profiles if profile.has_labels]
    if not samples:
        raise InputError(NO_LABELS_MESSAGE)
    labelled_names = {
        normalise_chromosome_name(name)
        for profile in samples
        for name in profile.labelled_chromosomes
    }
    chromosomes = sorted(labelled_names, key=get_chromosome_sort_key)
    if max(len(samples), len(chromosomes)) < group_count:
        raise InputError(
            f"cross-validation needs labels on {group_count} samples or {group_count} "
            f"chromosomes; the counts are {len(samples)} and {len(chromosomes)}."
        )

    is_split_by_sample = len(samples) >= group_count
    variant_chromosomes = list(map(_find_variant_chromosomes, samples))
    if is_split_by_sample:
        has_variant = list(map(bool, variant_chromosomes))
    else:
        has_variant = [any(name in names for names in variant_chromosomes) for name in chromosomes]
    item_groups = _assign_groups(np.array(has_variant), group_count, is_split_by_sample)

    def select_groups(*group_indices: int) -> list[Profile]:
        is_selected = np.isin(item_groups, np.mod(group_indices, group_count))
        if is_split_by_sample:
            return list(compress(samples, is_selected))
        names = set(compress(chromosomes, is_selected))
        return [_restrict_labels(profile, names) for profile in samples]

    return [
        Fold(
            train=select_groups(*range(index + 3, index + group_count + 1)),
            validate=select_groups(index + 1),
            test=select_groups(index + 2),
        )
        for index in range(1 if scheme == "split" else group_count)
    ]


def _find_variant_chromosomes(profile: Profile) -> set[str]:
    """Return the normalised names of the chromosomes with a labelled variant or breakpoint."""
    variant_mask = profile.label_mask & (profile.copy_number != NEUTRAL)
    names = [name for name, probes in profile.iter_chromosomes() if variant_mask[probes].any()]
    names += [label.chromosome for label in profile.breakpoint_labels if label.min_breakpoints]
    return set(map(normalise_chromosome_name, names))


def _assign_groups(has_variant: np.ndarray, group_count: int, is_contiguous: bool) -> np.ndarray:
    """Assign items to groups in round-robin order, starting with those that have a variant.

    Args:
        has_variant: (n,) the stratum of each item.
        group_count: Number of groups, at most n.
        is_contiguous: Whether each group takes consecutive items of a stratum.

    Returns:
        (n,) the group of each item.
    """
    groups = np.empty(len(has_variant), int)
    groups[np.argsort(~has_variant, kind="stable")] = np.arange(len(groups)) % group_count
    if is_contiguous:
        for stratum_mask in (has_variant, ~has_variant):
            groups[stratum_mask] = np.sort(groups[stratum_mask])
    return groups


def _restrict_labels(profile: Profile, chromosomes: set[str]) -> Profile:
    """Remove the labels outside `chromosomes`, which are normalised names."""
    breakpoint_labels = tuple(
        label
        for label in profile.breakpoint_labels
        if normalise_chromosome_name(label.chromosome) in chromosomes
    )
    profile = replace(profile, breakpoint_labels=breakpoint_labels)
    if profile.copy_number is None:
        return profile
    is_kept = [normalise_chromosome_name(name) in chromosomes for name in profile.chromosomes]
    labels = np.where(profile.expand_to_probes(is_kept), profile.copy_number, np.int8(UNLABELLED))
    return replace(profile, copy_number=labels)


def fit_regularisation_path(
    caller: LinearCRF, fold: Fold, u: int, sigma2_values: Sequence[float] = SIGMA2_GRID
) -> Iterator[GridResult]:
    """Fit and validate one row of the grid, lazily.

    Args:
        caller: Supplies every setting other than u and σ².
        fold: Training and validation sets; `fold.test` is never read.
        u: Dependence length, in probes.
        sigma2_values: Penalty variances, in any order.

    Yields:
        One result for each σ², in increasing order.
    """
    row_caller = structs.replace(caller, u=u)
    for model, scores in row_caller.validate_path(*fold.cached_profiles, sorted(sigma2_values)):
        yield GridResult(model, sum_scores(scores), scores)


def search_grid(
    caller: LinearCRF,
    folds: Sequence[Fold],
    u_values: Sequence[int] = U_GRID,
    sigma2_values: Sequence[float] = SIGMA2_GRID,
    executor: Executor | None = None,
) -> Iterator[list[GridResult]]:
    """Fit the grid on every fold, with one parallel task for each row.

    Args:
        caller: Supplies every setting other than u and σ².
        folds: Training and validation sets.
        u_values: Dependence lengths, in probes.
        sigma2_values: Penalty variances.
        executor: Runs the tasks; the default is this process's thread pool.

    Returns:
        The regularisation path of each (fold, u) pair, with u varying fastest.
    """
    tasks = product([replace(fold, test=[]) for fold in folds], u_values)
    return map_parallel(partial(_fit_grid_row, caller, sigma2_values), tasks, executor)


def _fit_grid_row(
    caller: LinearCRF, sigma2_values: Sequence[float], task: tuple[Fold, int]
) -> list[GridResult]:
    fold, u = task
    return list(fit_regularisation_path(caller, fold, u, sigma2_values))


def select_best_result(results: Iterable[GridResult]) -> GridResult:
    """Return the result with the lowest validation `Score.error`.

    Ties are common. They go to the u nearest the model's `tie_break_u`, then to the smallest σ².
    """

    def get_sort_key(result: GridResult) -> tuple[float, int, float]:
        model = result.model
        return result.score.error, abs(model.u - model.tie_break_u), model.sigma2

    return min(results, key=get_sort_key)


def aggregate_folds(results: Iterable[GridResult]) -> list[GridResult]:
    """Return one result for each (u, σ²), with the first fold's model and the summed scores."""
    groups: dict[tuple[int, float], list[GridResult]] = {}
    for result in results:
        groups.setdefault((result.model.u, result.model.sigma2), []).append(result)
    return [
        GridResult(
            group[0].model,
            sum_scores(result.score for result in group),
            tuple(score for result in group for score in result.sample_scores),
        )
        for group in groups.values()
    ]


def call_held_out(
    call_functions: Sequence[Callable[[Profile], Calls]], folds: Sequence[Fold], profile: Profile
) -> Calls | None:
    """Call each chromosome of a sample with the model of the fold that tests it.

    Chromosomes without labels go to the first fold that tests the sample, or else to fold 0.

    Args:
        call_functions: For each fold, the `call` of the model fitted on it. Only those that are
            needed are invoked, so a function may train its model on demand.
        folds: Result of `create_folds`.
        profile: The sample, which is identified in the folds by its name.

    Returns:
        The calls, or None if there is a single fold and it trains on this sample.
    """
    if len(folds) == 1 and _find_labelled_chromosomes(folds[0].train, profile.name):
        return None
    fold_by_chromosome = {
        chromosome: index
        for index, fold in enumerate(folds)
        for chromosome in _find_labelled_chromosomes(fold.test, profile.name)
    }
    default_index = min(fold_by_chromosome.values(), default=0)
    fold_indices = [fold_by_chromosome.get(name, default_index) for name in profile.chromosomes]
    fold_calls = {index: call_functions[index](profile) for index in {default_index, *fold_indices}}
    if len(fold_calls) == 1:
        return fold_calls[default_index]
    return splice_calls([fold_calls[index] for index in fold_indices])


def _find_labelled_chromosomes(profiles: Sequence[Profile], sample_name: str) -> set[str]:
    return {
        chromosome
        for profile in profiles
        if profile.name == sample_name
        for chromosome in profile.labelled_chromosomes
    }
