"""Project files: a zip archive of a JSON manifest, and of the arrays and files that it names."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.source import (
    MAX_FILE_BYTES,
    FileSource,
    Upload,
    get_size_limit,
    get_source_name,
    prefix_errors,
    translate_read_errors,
)
from crfcnv_core.methods import METHODS
from crfcnv_core.project.codec import Decoder, Encoder
from crfcnv_core.project.dataset import Dataset, ProjectOrigin
from crfcnv_core.project.detection import MANIFEST_NAME
from crfcnv_core.project.loading import replace_samples
from crfcnv_core.project.project import Project
from crfcnv_core.project.record import (
    ProjectRecord,
    translate_decoding_errors,
    validate_calls,
    validate_record,
)

FORMAT = "crfcnv-project"
VERSION = 1
BLOB_DIRECTORY = "blobs"
# Parsed JSON takes about ten times its size in memory. A sample needs some 10 kB.
MAX_MANIFEST_BYTES = 50 * 10**6
# A blob is held once for each name or shape that it has. Their total may be this many times the
# size limit. Set by hand.
MAX_BLOB_COPIES = 2
COMPRESSION_LEVEL = 1  # noisy floats dominate, and higher levels gain little on them


def iter_unreviewed_calls(project: Project) -> Iterator[Calls]:
    """Yield each enabled method's calls on each sample of `project`, skipping those that fail."""
    for run in project.create_runs().values():
        for profile in project.dataset.profiles:
            with suppress(InputError):
                yield run.get_unreviewed_calls(profile)


def format_project(project: Project, calls: Iterable[Calls]) -> bytes:
    """Return the content of a project file.

    Args:
        project: The project.
        calls: From `iter_unreviewed_calls(project)`. The reviews are stored beside them, so that
            they can still be undone.

    Raises:
        InputError: The file would be too large to open.
    """
    encoder = Encoder()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "crfcnv_version": version("crfcnv"),
        "project": encoder.encode_value(ProjectRecord.from_project(project)),
        "calls": encoder.encode_value(list(calls)),
    }
    members = {MANIFEST_NAME: memoryview(json.dumps(manifest).encode())}
    for checksum, blob in encoder.blobs.items():
        members[f"{BLOB_DIRECTORY}/{checksum}"] = memoryview(blob).cast("B")
    _check_sizes({name: len(content) for name, content in members.items()}, MAX_FILE_BYTES)
    buffer = io.BytesIO()
    with zipfile.ZipFile(
        buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL
    ) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_project(source: FileSource) -> Project:
    """Read the project file `source`, a path or an upload.

    Returns:
        The project. Its runs return the stored calls for as long as their inputs are unchanged.

    Raises:
        InputError: The file is not a project, is damaged or too large, or has a newer version.
    """
    size_limit = get_size_limit(source)
    with prefix_errors(source), _open_archive(source) as archive:
        _check_sizes({info.filename: info.file_size for info in archive.infolist()}, size_limit)
        manifest = _read_manifest(archive)
        remaining_bytes = MAX_BLOB_COPIES * size_limit

        def read_blob(checksum: str) -> bytes:
            nonlocal remaining_bytes
            member = archive.getinfo(f"{BLOB_DIRECTORY}/{checksum}")
            remaining_bytes -= member.file_size
            if remaining_bytes < 0:
                raise ValueError("its blobs are repeated beyond the size limit")
            return _read_member(archive, member)

        with translate_decoding_errors("the project"):
            decoder = Decoder(read_blob, size_limit)
            record = decoder.decode_value(manifest["project"], ProjectRecord)
            validate_record(record)
            calls = decoder.decode_value(manifest["calls"], list[Calls])
            origin = ProjectOrigin(Path(get_source_name(source)).name, manifest["crfcnv_version"])
            return _attach_calls(_build_project(record), calls, origin)


def _build_project(record: ProjectRecord) -> Project:
    dataset = replace_samples(Dataset("", ()), record.samples)
    if not dataset.profiles:
        raise ValueError("it has no sample")
    return record.to_project(replace(dataset, title=record.title))


def _attach_calls(project: Project, calls: Iterable[Calls], origin: ProjectOrigin) -> Project:
    runs = {method: project.create_run(method) for method in METHODS}
    profiles = project.dataset.profiles_by_name
    stored_calls = {}
    for sample_calls in calls:
        validate_calls(sample_calls)
        profile = profiles[sample_calls.profile.name]
        stored_calls[runs[sample_calls.method].get_input_key(profile)] = sample_calls
    origin = origin._replace(files=frozenset(project.list_files()))
    dataset = replace(project.dataset, stored_calls=stored_calls, origin=origin, cli_arguments=())
    return replace(project, dataset=dataset)


def _open_archive(source: FileSource) -> zipfile.ZipFile:
    if isinstance(source, Upload):
        file: Any = io.BytesIO(source.content)
    elif not (file := Path(source)).is_file():
        raise InputError("the project file does not exist.")
    with translate_read_errors("project file"):
        return zipfile.ZipFile(file)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read no more than the declared size, and verify the CRC."""
    with translate_read_errors("project file"), archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if MANIFEST_NAME not in archive.namelist():
        raise InputError(f"the file is not a crfcnv project: it has no {MANIFEST_NAME}.")
    content = _read_member(archive, archive.getinfo(MANIFEST_NAME))
    with translate_decoding_errors("the project"):
        manifest = json.loads(content)
        if manifest["format"] != FORMAT or manifest["version"] < 1:
            raise ValueError("its format or version is invalid")
    if manifest["version"] > VERSION:
        raise InputError(
            f"the project has the newer version {manifest['version']}; upgrade crfcnv to open it."
        )
    return manifest


def _check_sizes(member_sizes: dict[str, int], size_limit: int) -> None:
    limits = (
        ("the project", sum(member_sizes.values()), size_limit),
        ("the project's manifest", member_sizes.get(MANIFEST_NAME, 0), MAX_MANIFEST_BYTES),
    )
    for subject, byte_count, limit in limits:
        if byte_count > limit:
            is_upload_limit = limit == size_limit < MAX_FILE_BYTES
            remedy = "open it with `crfcnv serve`" if is_upload_limit else "use fewer samples"
            raise InputError(
                f"{subject} holds {byte_count / 1e6:,.0f} MB once decompressed, above the limit "
                f"of {limit / 1e6:,.0f} MB; {remedy}."
            )
