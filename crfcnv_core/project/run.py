"""One configured method applied to one data set, with cached models and calls.

The methods of Run block, so the dashboard calls them from a job.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from msgspec import structs

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import Explanation, LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import SIGMA2_GRID, Fold, GridResult, call_held_out
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.labels import is_label_for_sample
from crfcnv_core.methods import create_caller
from crfcnv_core.preprocessing.labelling import apply_labels
from crfcnv_core.profile import Profile
from crfcnv_core.project.curation import Curation, Labels, Override
from crfcnv_core.project.dataset import MAX_STATE_COUNT, Dataset
from crfcnv_core.project.grid_row import GridRow
from crfcnv_core.project.pipeline import call_profile, select_caller, supports_constraints
from crfcnv_core.project.reviews import Review, apply_reviews


@dataclass(frozen=True)
class Run:
    """A method and its inputs. It is immutable and hashable, so sessions share its results.

    On labelled data, every call comes from a model that was not trained on the labels of the
    probes that it calls.

    Attributes:
        dataset: The samples.
        caller: The method with its settings.
        scheme: The cross-validation scheme, a key of SCHEMES.
        is_pretrained: Whether `caller` is the user's model, to be used without training.
        labels: User labels that constrain the calls.
        training_labels: User labels that are added to the training data.
        overrides: Per-sample settings.
        reviews: The user's decisions on this method's calls.
        training_overrides: The overrides of the samples that have `training_labels`.
    """

    dataset: Dataset
    caller: Caller
    scheme: str = "rotation"
    is_pretrained: bool = False
    labels: Labels = ()
    training_labels: Labels = ()
    overrides: tuple[Override, ...] = ()
    reviews: tuple[Review, ...] = ()
    training_overrides: tuple[Override, ...] = ()

    @classmethod
    def from_curation(
        cls, dataset: Dataset, caller: Caller, scheme: str, curation: Curation
    ) -> Self:
        """Create a run with the parts of `curation` that apply to this data and method.

        Args:
            dataset: The samples.
            caller: The configured method. The curation's model replaces it if that is of the same
                method.
            scheme: A key of SCHEMES.
            curation: The user's edits.
        """
        is_pretrained = False
        if curation.model is not None and curation.model.name == caller.name:
            caller, is_pretrained = curation.model, True
        labels: Labels = ()
        training_labels: Labels = ()
        if supports_constraints(caller):
            labels = _select_labels(curation.labels, dataset.profiles)
            if not is_pretrained:
                training_labels = _select_labels(curation.training_labels, dataset.profiles)
        overrides = tuple(
            row
            for row in curation.overrides
            if hasattr(caller, row.setting) and row.is_applicable(dataset)
        )
        reviews = tuple(row for row in curation.reviews if row.method == caller.name)
        training_overrides = tuple(
            row
            for row in overrides
            if any(is_label_for_sample(label, row.sample) for label in training_labels)
        )
        edits = labels, training_labels, overrides, reviews, training_overrides
        return cls(dataset, caller, scheme, is_pretrained, *edits)

    @property
    def folds(self) -> list[Fold]:
        """The folds of the run's scheme; empty if the labels are too few."""
        return self.dataset.get_folds(self.scheme)

    def iter_grid_row(self, fold: Fold, u: int) -> Iterator[GridResult]:
        """Iterate over a CRF's validation results for one of `folds` and `u`, by ascending σ²."""
        assert isinstance(self.caller, LinearCRF)
        caller = structs.replace(self.caller, u=u, sigma2=1.0)  # one cache key for every σ²
        return iter(self.dataset.cache.get_or_compute(_create_grid_row, self.dataset, caller, fold))

    def find_test_fold_index(self, profile: Profile) -> int:
        """Return the index in `folds` of the first fold that tests the sample, or else 0."""
        for index, fold in enumerate(self.folds):
            if any(tested.name == profile.name for tested in fold.test):
                return index
        return 0

    def get_model(self, profile: Profile, chromosome: str = "") -> Caller:
        """Return the trained model that calls a sample, without the sample's overrides.

        Args:
            profile: One of the data set's profiles.
            chromosome: Selects the model when the folds split the sample by chromosome.
        """
        return self._get_fold_model(self._find_calling_fold(profile, chromosome))

    def get_sample_model(self, profile: Profile, chromosome: str = "") -> Caller:
        """Return `get_model(profile, chromosome)` with the sample's overrides applied."""
        return self._apply_overrides(self.get_model(profile, chromosome), profile)

    def get_calls(self, profile: Profile) -> Calls:
        """Return the calls of one of the data set's profiles, with the user's reviews applied."""
        run = self._select_sample(profile)
        if not run.reviews:
            return self.get_unreviewed_calls(profile)
        return self.dataset.cache.get_or_compute(Run._compute_reviewed_calls, run, profile)

    def get_unreviewed_calls(self, profile: Profile) -> Calls:
        """Return the method's own calls: those of the project file, if it has the same inputs."""
        if (stored := self.get_stored_calls(profile)) is not None:
            return stored
        run = replace(self._select_sample(profile), reviews=())
        return self.dataset.cache.get_or_compute(Run._compute_calls, run, profile)

    def get_stored_calls(self, profile: Profile) -> Calls | None:
        """Return the project file's calls of `profile`, or None if an input has changed since."""
        stored_calls = self.dataset.stored_calls
        return stored_calls.get(self.get_input_key(profile)) if stored_calls else None

    def get_input_key(self, profile: Profile) -> tuple[Hashable, ...]:
        """Return `profile`, then everything else that its unreviewed calls depend on."""
        run, others = self._select_sample(profile), self.dataset.profiles
        scheme = self.scheme if self._calling_folds else None
        if not self.caller.requires_cohort:
            others = tuple(
                other
                for other in others
                if (scheme and (other.copy_number is not None or other.breakpoint_labels))
                or _select_labels(self.training_labels, [other])
            )
        edits = run.labels, run.training_labels, run.overrides, run.training_overrides
        return profile, others, self.caller, scheme, *edits

    def get_test_calls(self, tested: Profile) -> Calls:
        """Return the calls of a sample of `Dataset.get_test_profiles`, with its test labels."""
        profile = self.dataset.profiles_by_name[tested.name]
        calls = self.get_calls(profile)
        if tested is profile:
            return calls
        return replace(calls, profile=_copy_labels(tested, calls.profile))

    def explain(self, profile: Profile, chromosome: str, start: int, stop: int) -> Explanation:
        """Return a CRF's feature contributions for the probes `start:stop`, on `chromosome`."""
        model = self.get_sample_model(profile, chromosome)
        assert isinstance(model, LinearCRF)
        return model.explain_region(self._correct_profile(model, profile), start, stop)

    def _select_sample(self, profile: Profile) -> Self:
        """Return the run without other samples' edits, so that those invalidate no cache entry."""
        return replace(
            self,
            labels=_select_labels(self.labels, [profile]),
            overrides=tuple(row for row in self.overrides if row.sample == profile.name),
            reviews=tuple(row for row in self.reviews if row.sample == profile.name),
        )

    def _compute_reviewed_calls(self, profile: Profile) -> Calls:
        return apply_reviews(self.get_unreviewed_calls(profile), self.reviews)

    @property
    def _calling_folds(self) -> list[Fold]:
        """A single split tests a third of the samples, so its full rotation makes the calls."""
        can_learn = self.dataset.has_copy_number_labels or self.caller.uses_breakpoint_labels
        if self.is_pretrained or not can_learn:
            return []
        return self.dataset.get_folds("rotation" if self.scheme == "split" else self.scheme)

    def _find_calling_fold(self, profile: Profile, chromosome: str) -> Fold | None:
        folds = self._calling_folds
        test_entries = [
            (fold, tested) for fold in folds for tested in fold.test if tested.name == profile.name
        ]
        for fold, tested in test_entries:
            if chromosome in tested.labelled_chromosomes:
                return fold
        if test_entries:
            return test_entries[0][0]
        return folds[0] if folds else None

    def _compute_calls(self, profile: Profile) -> Calls:
        folds = self._calling_folds
        if not folds:
            return self._call_with_fold(None, profile)
        call_functions = [partial(self._call_with_fold, fold) for fold in folds]
        calls = call_held_out(call_functions, folds, profile)
        assert calls is not None
        return calls

    def _call_with_fold(self, fold: Fold | None, profile: Profile) -> Calls:
        model = self._apply_overrides(self._get_fold_model(fold), profile)
        corrected = self._correct_profile(model, profile)
        if not (self.labels and supports_constraints(model)):
            return call_profile(model, corrected)
        calls = call_profile(model, _replace_labels(corrected, self.labels), constrained=True)
        return replace(calls, profile=corrected)  # scores use the ground truth

    def _get_fold_model(self, fold: Fold | None) -> Caller:
        caller = self.caller
        if not self.training_labels:
            if fold is None:
                return caller
            if isinstance(caller, LinearCRF) and caller.sigma2 in SIGMA2_GRID:
                row = self.iter_grid_row(fold, caller.u)
                return next(result.model for result in row if result.model.sigma2 == caller.sigma2)
        return self.dataset.cache.get_or_compute(
            _fit_model, self.dataset, caller, fold, self.training_labels, self.training_overrides
        )

    def _apply_overrides(self, model: Caller, profile: Profile) -> Caller:
        settings = {row.setting: row.value for row in self.overrides if row.sample == profile.name}
        return model.with_settings(**settings) if settings else model

    def _correct_profile(self, model: Caller, profile: Profile) -> Profile:
        if not model.requires_cohort:
            return profile
        return _correct_cohort(self.dataset, model)[self.dataset.profiles.index(profile)]


def create_runs(
    dataset: Dataset,
    methods: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    model: Caller | PathLike | None = None,
) -> dict[str, Run]:
    """Create the runs that a dashboard would start with, for a report.

    Args:
        dataset: The samples. Their labels train the methods.
        methods: Keys of METHODS; by default, the data set's default methods.
        settings: Applied to `model` if there is one, or else to each method that has them.
        model: A trained model or its path. It comes first, and is used without training.

    Returns:
        The runs, by method name.
    """
    if not dataset.profiles:
        raise InputError("There are no samples to report on.")
    runs = {}
    scheme, settings = dataset.default_scheme, settings or {}
    if model is not None:
        pretrained = select_caller(None, model, settings)
        runs[pretrained.name] = Run(dataset, pretrained, scheme, is_pretrained=True)
        settings = {}
    state_count = dataset.default_state_count
    callers = [
        dataset.apply_state_count(create_caller(method), state_count)
        for method in methods or dataset.default_methods
    ]
    for caller in _distribute_settings(callers, settings):
        runs.setdefault(caller.name, Run(dataset, caller, scheme))
    return runs


def choose_scoring_state_count(runs: Mapping[str, Run]) -> int:
    """Return the state count to compare `runs` at: the minimum over their data and callers."""
    dataset = next(iter(runs.values())).dataset
    caller_state_counts = (getattr(run.caller, "states", MAX_STATE_COUNT) for run in runs.values())
    return min(dataset.default_state_count, *caller_state_counts)


def _distribute_settings(callers: Sequence[Caller], settings: Mapping[str, Any]) -> list[Caller]:
    """Apply each setting to every caller that has it."""
    for name in settings:
        if not any(name in caller.__struct_fields__ for caller in callers):
            valid_names = dict.fromkeys(key for caller in callers for key in caller.get_settings())
            raise InputError(
                f"No method in the report has the setting {name!r}: "
                f"choose from {', '.join(valid_names)}."
            )
    return [
        caller.with_settings(
            **{name: value for name, value in settings.items() if name in caller.__struct_fields__}
        )
        for caller in callers
    ]


def _correct_cohort(dataset: Dataset, caller: Caller) -> Sequence[Profile]:
    if not caller.requires_cohort:
        return dataset.profiles
    return dataset.cache.get_or_compute(type(caller).pool, caller, dataset.profiles)


def _correct_fold(dataset: Dataset, caller: Caller, fold: Fold) -> Fold:
    """Return the fold with its own labels on cohort-corrected values."""
    if not caller.requires_cohort:
        return fold
    corrected = {profile.name: profile for profile in _correct_cohort(dataset, caller)}

    def correct_profiles(profiles: list[Profile]) -> list[Profile]:
        return [_copy_labels(profile, corrected[profile.name]) for profile in profiles]

    return Fold(*map(correct_profiles, (fold.train, fold.validate, fold.test)))


def _create_grid_row(dataset: Dataset, caller: LinearCRF, fold: Fold) -> GridRow:
    return GridRow(caller, _correct_fold(dataset, caller, fold), dataset.active_sweeps)


def _fit_model(
    dataset: Dataset,
    caller: Caller,
    fold: Fold | None,
    user_labels: Labels,
    overrides: tuple[Override, ...],
) -> Caller:
    fold_profiles = _correct_fold(dataset, caller, fold).train if fold else []
    user_profiles = [
        _replace_labels(profile, user_labels)
        for profile in _correct_cohort(dataset, caller)
        if _select_labels(user_labels, [profile])
    ]
    profiles = [*fold_profiles, *user_profiles]
    if not isinstance(caller, AdaptiveCRF):
        return caller.fit(profiles)
    sample_settings: dict[str, dict[str, Any]] = {}
    for row in overrides:
        sample_settings.setdefault(row.sample, {})[row.setting] = row.value
    return next(caller.fit_path(profiles, [caller.sigma2], sample_settings))


def _select_labels(labels: Labels, profiles: Sequence[Profile]) -> Labels:
    return tuple(
        label
        for label in labels
        if any(is_label_for_sample(label, profile.name) for profile in profiles)
    )


def _replace_labels(profile: Profile, labels: Labels) -> Profile:
    """Return the profile with `labels` instead of its ground truth."""
    return apply_labels(replace(profile, copy_number=None, breakpoint_labels=()), labels)


def _copy_labels(source: Profile, target: Profile) -> Profile:
    """Return `target` with the labels of `source`, which has the same probes."""
    return replace(
        target, copy_number=source.copy_number, breakpoint_labels=source.breakpoint_labels
    )
