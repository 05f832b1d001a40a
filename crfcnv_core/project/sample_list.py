"""A project's samples, each with its own file and reading options.

Every function returns a new list. A file or option that cannot be read leaves an error on the
samples that use it, and changes no other sample.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, get_args

from crfcnv_core.diagnostics import Diagnostic, InputError
from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.io.source import Source, Upload
from crfcnv_core.preprocessing.labelling import label_profiles
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles
from crfcnv_core.profile import Profile

DEFAULT_OPTIONS = ReadOptions()
FILE_OPTIONS = tuple(field.name for field in fields(ReadOptions) if Source in get_args(field.type))
# Those that may instead name another sample of the same file.
SAMPLE_NAME_OPTIONS = ("reference", "normal")


@dataclass(frozen=True, eq=False)
class Sample:
    """One row of the sample list.

    Attributes:
        name: Unique within the list. A file that has never been read gives its own name.
        identity: `Profile.identity`, or "" if the file has never been read.
        profile: The probes, as last read.
        file: The input, or None for data that cannot be read again, such as a built-in data set.
        options: The options that gave `profile`; if there is none, those of the last attempt.
        error: Why the last attempt to read the sample failed, or "".
    """

    name: str
    identity: str = ""
    profile: Profile | None = None
    file: Upload | None = None
    options: ReadOptions = DEFAULT_OPTIONS
    error: str = ""

    @classmethod
    def from_profile(
        cls, profile: Profile, file: Upload | None = None, options: ReadOptions = DEFAULT_OPTIONS
    ) -> Self:
        """Return the sample of a `profile` that was read from `file` with `options`."""
        return cls(profile.name, profile.identity, profile, file, options)

    def get_files(self) -> dict[str, Upload]:
        """Return the input under the key "input", and each attached file under its option."""
        files = {"input": self.file} | {name: getattr(self.options, name) for name in FILE_OPTIONS}
        return {role: file for role, file in files.items() if isinstance(file, Upload)}


def get_changed_options(options: ReadOptions) -> dict[str, Any]:
    """Return the fields of `options` that differ from their defaults, by name."""
    defaults = vars(DEFAULT_OPTIONS)
    return {name: value for name, value in vars(options).items() if value != defaults[name]}


def add_files(samples: Sequence[Sample], files: Iterable[Upload]) -> list[Sample]:
    """Append the samples of `files`, except those that `samples` has from the same content.

    A file replaces an earlier one of the same name that could never be read.
    """
    open_keys = {(sample.identity, sample.file.content) for sample in samples if sample.file}
    result = list(samples)
    for file in files:
        result = [
            sample
            for sample in result
            if sample.identity or not sample.file or sample.file.name != file.name
        ]
        try:
            added = [Sample.from_profile(profile, file) for profile in read_profiles(file)]
        except InputError as error:
            added = [Sample(file.name, file=file, error=error.diagnostic)]
        used_names = _get_used_names(result)
        result += [
            _rename_sample(sample, make_unique_name(sample.name, used_names))
            for sample in added
            if (sample.identity, file.content) not in open_keys or not sample.identity
        ]
    return result


def reread_samples(
    samples: Sequence[Sample], names: Collection[str], changes: Mapping[str, Any]
) -> list[Sample]:
    """Read some samples again. One that fails keeps its profile and options, and gains an error.

    Args:
        samples: The list.
        names: The samples to read. Those without a file are skipped.
        changes: New values of fields of ReadOptions. `columns` decides which samples a file has,
            so it applies to every sample of the files of `names`.
    """
    files = {sample.file for sample in samples if sample.name in names}
    is_whole_file = "columns" in changes
    reader = _CachingReader()
    used_names = _get_used_names(samples)
    listed_keys = {(sample.file, sample.identity) for sample in samples}
    result: list[Sample] = []
    for sample in samples:
        is_selected = sample.file in files if is_whole_file else sample.name in names
        if sample.file is None or not is_selected:
            result.append(sample)
            continue
        options = replace(sample.options, **changes)
        profiles = reader.read_profiles(sample.file, options)
        if isinstance(profiles, str):
            retained_options = sample.options if sample.profile is not None else options
            result.append(replace(sample, options=retained_options, error=profiles))
            continue
        matches = [profile for profile in profiles if profile.identity == sample.identity]
        can_change_samples = is_whole_file or not sample.identity
        if matches:
            profile = next((match for match in matches if match.name == sample.name), matches[0])
            reread = Sample.from_profile(profile, sample.file, options)
            result.append(_rename_sample(reread, sample.name))
        elif not can_change_samples:
            message = f"{sample.file.name}: with these options it has no sample {sample.name!r}."
            result.append(replace(sample, error=message))
        else:
            used_names -= _get_used_names([sample])
        if can_change_samples:
            for profile in profiles:
                if (sample.file, profile.identity) not in listed_keys:
                    added = Sample.from_profile(profile, sample.file, options)
                    result.append(_rename_sample(added, make_unique_name(added.name, used_names)))
            listed_keys |= {(sample.file, profile.identity) for profile in profiles}
    old_profiles = {sample.profile for sample in samples}
    return apply_label_files(
        result, [row.name for row in result if row.profile not in old_profiles]
    )


def attach_ground_truth(
    samples: Sequence[Sample], file: Upload, rest_neutral: bool
) -> list[Sample]:
    """Replace the ground truth of `samples`. Samples that are added later do not inherit it.

    Args:
        samples: The list.
        file: Intervals of known copy number.
        rest_neutral: Whether autosomal probes outside the intervals have two copies.

    Raises:
        InputError: The file is invalid, or labels no probe.
    """
    attached = [
        replace(sample, options=replace(sample.options, labels=file, rest_neutral=rest_neutral))
        if sample.profile is not None
        else sample
        for sample in samples
    ]
    labelled = apply_label_files(attached, [sample.name for sample in samples])
    profiles = [sample.profile for sample in labelled if sample.profile is not None]
    if not any(profile.label_mask.any() for profile in profiles):
        raise InputError(profiles[0].notes[-1])
    return labelled


def apply_label_files(samples: Sequence[Sample], names: Collection[str]) -> list[Sample]:
    """Label the profile of each of the `samples` in `names` from the file in its options."""
    groups: dict[tuple[Upload, bool], list[Profile]] = {}
    for sample in samples:
        if sample.profile is not None and isinstance(sample.options.labels, Upload):
            key = sample.options.labels, sample.options.rest_neutral
            groups.setdefault(key, []).append(sample.profile)
    # A file is checked against all the samples that share it, since some may have no variant.
    labelled = {
        profile.name: profile
        for (file, rest_neutral), profiles in groups.items()
        if any(profile.name in names for profile in profiles)
        for profile in label_profiles(profiles, file, rest_neutral)
        if profile.name in names
    }
    return [
        replace(sample, profile=labelled[sample.name]) if sample.name in labelled else sample
        for sample in samples
    ]


class _CachingReader:
    """Reads each file once for each set of options, however many samples it has."""

    def __init__(self) -> None:
        self._results: dict[Upload, list[tuple[ReadOptions, list[Profile] | Diagnostic]]] = {}

    def read_profiles(self, file: Upload, options: ReadOptions) -> list[Profile] | Diagnostic:
        results = self._results.setdefault(file, [])
        for cached_options, result in results:
            if cached_options == options:
                return result
        try:
            result = read_profiles(file, options)
        except InputError as error:
            result = error.diagnostic
        results.append((options, result))
        return result


def _get_used_names(samples: Iterable[Sample]) -> set[str]:
    used_names: set[str] = set()
    for sample in samples:
        make_unique_name(sample.name, used_names)
    return used_names


def _rename_sample(sample: Sample, name: str) -> Sample:
    profile = None if sample.profile is None else replace(sample.profile, name=name)
    return replace(sample, name=name, profile=profile)
