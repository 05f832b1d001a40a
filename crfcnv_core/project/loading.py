"""Creating a Dataset from a built-in name, from files on disk or from a sample list."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from crfcnv_core.datasets import DATASETS, load_dataset
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.file_pairs import join_file_pairs
from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.io.source import MAX_FILE_BYTES, Upload, get_source_name
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.profile import Profile
from crfcnv_core.project.cache import ResultCache
from crfcnv_core.project.codec import get_checksum
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.sample_list import FILE_OPTIONS, Sample, get_changed_options

# A report's default title lists at most this many file names.
MAX_TITLE_FILES = 3
# The ground truth reaches `crfcnv call` through the exported model, not through these options.
LABEL_OPTIONS = ("labels", "rest_neutral", "ignore_labels")

_BUILTIN_DATASETS = ResultCache(10**9)  # large enough that none is evicted


def load_builtin_dataset(name: str) -> Dataset:
    """Return the data set of a key of DATASETS. It is loaded once, and shared by all sessions."""
    return _BUILTIN_DATASETS.get_or_compute(_create_builtin_dataset, name)


def is_builtin_dataset_loaded(name: str) -> bool:
    """Return whether `load_builtin_dataset(name)` would return without reading anything."""
    return _BUILTIN_DATASETS.contains(_create_builtin_dataset, name)


def create_user_dataset(
    profiles: Iterable[Profile], file_names: Sequence[str], options: ReadOptions
) -> Dataset:
    """Create a data set that records how the command line would read it.

    Args:
        profiles: The samples, with unique names.
        file_names: The files that they were read from; may be empty.
        options: The options that they were read with.
    """
    title = PurePath(file_names[0]).name if len(file_names) == 1 else "Your samples"
    paths = [f"./{name}" if name.startswith("-") else name for name in file_names] or ["FILE"]
    return Dataset(title, tuple(profiles), cli_arguments=(*paths, *_format_cli_flags(options)))


def load_source_files(dataset: Dataset, paths: Sequence[str], options: ReadOptions) -> Dataset:
    """Load a data set's input files into memory, so that a project can hold and reread them.

    Args:
        dataset: Samples that were read from disk. Those from a pipe get no file.
        paths: Their files.
        options: The options that they were read with.
    """
    attachments: dict[str, Any] = {
        name: _remove_directory(_load_file(Path(path)))
        for name in FILE_OPTIONS
        if isinstance(path := getattr(options, name), str) and Path(path).is_file()
    }
    options = replace(options, **attachments)
    uploads = [_load_file(Path(path).absolute()) for path in paths if Path(path).is_file()]
    files = {Path(file.name): _remove_directory(file) for file in join_file_pairs(uploads)}
    samples = []
    for profile in dataset.profiles:
        file = files.get(profile.files[0]) if profile.files else None
        samples.append(Sample.from_profile(profile, file, options if file else ReadOptions()))
    return replace(replace_samples(dataset, samples), cli_arguments=dataset.cli_arguments)


def replace_samples(dataset: Dataset, samples: Sequence[Sample]) -> Dataset:
    """Return `dataset` with other `samples`, and with the title and provenance that follow."""
    read_samples = [sample for sample in samples if sample.profile is not None]
    profiles = tuple(sample.profile for sample in samples if sample.profile is not None)
    file_names = [file.name for file in dict.fromkeys(row.file for row in read_samples) if file]
    title, origin = dataset.title, dataset.origin if profiles else None
    cli_arguments: tuple[str, ...] = ()
    if read_samples and all(sample.file for sample in read_samples) and not origin:
        options = read_samples[0].options
        described = create_user_dataset((), file_names, options)
        title = described.title
        has_all_samples = dataset.identities.keys() <= {sample.name for sample in samples}
        is_reproducible = has_all_samples and (dataset.cli_arguments or not dataset.profiles)
        if is_reproducible and all(sample.options == options for sample in read_samples):
            cli_arguments = described.cli_arguments
    files = (file for sample in read_samples for file in sample.get_files().values())
    used_names: set[str] = set()
    retained_profiles = set(profiles)
    return Dataset(
        title,
        profiles,
        cli_arguments=cli_arguments,
        checksums={
            make_unique_name(file.name, used_names): get_checksum(file)
            for file in dict.fromkeys(files)
        },
        samples=tuple(samples),
        origin=origin,
        stored_calls={
            key: calls for key, calls in dataset.stored_calls.items() if key[0] in retained_profiles
        },
    )


def create_report_dataset(
    profiles: Iterable[Profile], paths: Iterable[PathLike] = (), title: str | None = None
) -> Dataset:
    """Create a data set that records the checksums of its input files.

    Args:
        profiles: The samples, with unique names.
        paths: The input files.
        title: By default, the file names if there are few, or else empty.
    """
    checksums = {str(path): _compute_checksum(path) for path in paths}
    if not title and len(checksums) <= MAX_TITLE_FILES:
        title = ", ".join(Path(path).name for path in checksums)
    return Dataset(title or "", tuple(profiles), checksums=checksums)


def _create_builtin_dataset(name: str) -> Dataset:
    profiles = tuple(load_dataset(name))
    return Dataset(DATASETS[name].title, profiles, name, ("--dataset", name))


def _compute_checksum(path: PathLike) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: the file cannot be read ({error.strerror}).") from None


def _load_file(path: Path) -> Upload:
    return Upload(str(path), path.read_bytes(), MAX_FILE_BYTES)


def _remove_directory(file: Upload) -> Upload:
    return replace(file, name=Path(file.name).name)


def _format_cli_flags(options: ReadOptions) -> list[str]:
    flags = []
    for name, value in get_changed_options(options).items():
        flag = "--" + name.replace("_", "-")
        if name == "columns":
            flags += [part for role in value for part in (flag, f"{role}={value[role]}")]
        elif name not in LABEL_OPTIONS:
            text = get_source_name(value) if name in FILE_OPTIONS else str(value)
            flags += [flag] if value is True else [flag, text]
    return flags
