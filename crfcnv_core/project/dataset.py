"""An immutable set of samples with its result cache, which sessions can share."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import Fold, create_folds
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import DEFAULT_METHOD, METHODS
from crfcnv_core.profile import Profile, compute_digest
from crfcnv_core.project.cache import ResultCache, count_array_bytes
from crfcnv_core.project.grid_row import SweepCache, create_sweep_cache
from crfcnv_core.project.sample_list import Sample
from crfcnv_core.states import STATE_RANGES

# Minimum size of each data set's result cache. Set by hand.
MIN_CACHE_BYTES = 200 * 10**6
# The cache also holds at least this multiple of the largest sample's bytes. Set by hand.
CACHE_SAMPLE_MULTIPLE = 5
# The rotation has three groups, so fewer labelled samples are split by chromosome.
MIN_ROTATION_SAMPLES = 3
MAX_STATE_COUNT = max(STATE_RANGES)
# The methods that a dashboard or report starts with, where the data supports them.
INITIAL_METHODS = (DEFAULT_METHOD, "paper-crf", "cbs", "hmm", "depth-hmm")


class ProjectOrigin(NamedTuple):
    """The project file that a data set was opened from.

    Attributes:
        file_name: Its base name.
        crfcnv_version: The version that saved it.
        files: The input files that it holds.
    """

    file_name: str
    crfcnv_version: str
    files: frozenset[Upload] = frozenset()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and their provenance. It owns its cache, so no result outlives an upload.

    Attributes:
        title: Display name.
        profiles: The samples, with unique names.
        builtin_name: The key in DATASETS, for a built-in data set.
        cli_arguments: Command-line arguments that read the same data.
        checksums: SHA-256 of each input file, by file name.
        samples: The file and options of each profile, and the files that could not be read; or
            empty. See `list_samples`.
        origin: The project file, if the data came from one.
        stored_calls: That file's unreviewed calls, by `Run.get_input_key`.
        fold_count: Number of groups of the k-fold scheme.
    """

    title: str
    profiles: tuple[Profile, ...]
    builtin_name: str | None = None
    cli_arguments: tuple[str, ...] = ()
    checksums: dict[str, str] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()
    origin: ProjectOrigin | None = None
    stored_calls: Mapping[tuple[Hashable, ...], Calls] = field(default_factory=dict)
    fold_count: int = 5

    def list_samples(self) -> tuple[Sample, ...]:
        """Return `samples`, or if that is empty, a sample with no file for each profile."""
        return self.samples or self._samples_without_files

    @cached_property
    def identities(self) -> dict[str, str]:
        """`Profile.identity` of each sample, by name."""
        return {sample.name: sample.identity for sample in self.list_samples() if sample.identity}

    @cached_property
    def profiles_by_name(self) -> dict[str, Profile]:
        """The profiles, by sample name."""
        return {profile.name: profile for profile in self.profiles}

    @cached_property
    def value_digests(self) -> dict[str, str]:
        """The digest of each sample's log2 ratios, by sample name."""
        return {profile.name: compute_digest(profile.log2) for profile in self.profiles}

    @cached_property
    def cache(self) -> ResultCache:
        """The cache of models, calls and other results for this data."""
        largest_sample_bytes = max(map(count_array_bytes, self.profiles), default=0)
        return ResultCache(max(MIN_CACHE_BYTES, CACHE_SAMPLE_MULTIPLE * largest_sample_bytes))

    @cached_property
    def active_sweeps(self) -> SweepCache:
        """The open iterators of this data's unfinished grid rows."""
        return create_sweep_cache(sum(map(len, self.profiles)))

    @property
    def has_labels(self) -> bool:
        """Whether any sample has a ground-truth label of either kind."""
        return self.has_copy_number_labels or any(p.breakpoint_labels for p in self.profiles)

    @property
    def has_copy_number_labels(self) -> bool:
        """Whether any probe has a ground-truth copy number."""
        return bool(self._label_ranges)

    @property
    def has_depth(self) -> bool:
        """Whether every sample has read depth."""
        return all(profile.depth is not None for profile in self.profiles)

    @cached_property
    def default_state_count(self) -> int:
        """The fewest states that cover every label if most probes have one, else the maximum."""
        labelled_count = sum(profile.label_mask.sum() for profile in self.profiles)
        if 2 * labelled_count <= sum(map(len, self.profiles)):
            return MAX_STATE_COUNT
        minima, maxima = zip(*self._label_ranges, strict=True)
        for state_count, (lowest, highest) in STATE_RANGES.items():
            if lowest <= min(minima) and max(maxima) <= highest:
                return state_count
        return MAX_STATE_COUNT

    @property
    def default_scheme(self) -> str:
        """The rotation, or k-fold over chromosomes if too few samples have labels."""
        labelled_count = sum(profile.has_labels for profile in self.profiles)
        if labelled_count < MIN_ROTATION_SAMPLES and self.get_folds("k-fold"):
            return "k-fold"
        return "rotation"

    @property
    def default_methods(self) -> tuple[str, ...]:
        """Those of INITIAL_METHODS that this data supports, in the order of METHODS."""
        return tuple(
            method
            for method in METHODS
            if method in INITIAL_METHODS and self.supports_method(method, self.default_scheme)
        )

    def supports_method(self, method: str, scheme: str) -> bool:
        """Return whether the data has the read depth and the folds that `method` requires."""
        if METHODS[method].needs_depth and not self.has_depth:
            return False
        has_folds = self.has_copy_number_labels and bool(self.get_folds(scheme))
        return has_folds or not METHODS[method].needs_labels

    def apply_state_count(self, caller: Caller, state_count: int) -> Caller:
        """Return `caller` with `state_count` states, if it has that setting.

        Without labels to learn from, the caller's own state count is the maximum.
        """
        caller_state_count = getattr(caller, "states", None)
        if caller_state_count is None:
            return caller
        if not self.has_copy_number_labels:
            state_count = min(state_count, caller_state_count)
        return caller.with_settings(states=state_count)

    def get_folds(self, scheme: str) -> list[Fold]:
        """Return the folds of a key of SCHEMES, or an empty list if the labels are too few.

        Every call returns the same Fold objects, so they can serve as cache keys.
        """
        if scheme == "split":
            return self.get_folds("rotation")[:1]
        if scheme not in self._folds_by_scheme:
            try:
                folds = create_folds(self.profiles, scheme, self.fold_count)
            except InputError:
                folds = []
            self._folds_by_scheme.setdefault(scheme, folds)  # another thread may have been first
        return self._folds_by_scheme[scheme]

    def get_test_profiles(self, scheme: str) -> Sequence[Profile]:
        """Return the samples to score under `scheme`, each with only the labels that it tests."""
        folds = self.get_folds(scheme)
        return folds[0].test if len(folds) == 1 else self.profiles

    @cached_property
    def _samples_without_files(self) -> tuple[Sample, ...]:
        return tuple(map(Sample.from_profile, self.profiles))

    @cached_property
    def _folds_by_scheme(self) -> dict[str, list[Fold]]:
        return {}

    @cached_property
    def _label_ranges(self) -> list[tuple[int, int]]:
        """The minimum and maximum label of each labelled sample."""
        label_arrays = (
            profile.copy_number[profile.label_mask]
            for profile in self.profiles
            if profile.copy_number is not None
        )
        return [(labels.min(), labels.max()) for labels in label_arrays if len(labels)]
