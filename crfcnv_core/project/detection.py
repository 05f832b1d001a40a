"""Recognising a project file, without the imports that reading one needs."""

from pathlib import Path

from crfcnv_core.io.source import MANIFEST_NAME, ZIP_MAGIC, FileSource, Upload, get_source_name

PROJECT_SUFFIX = ".crfcnv"
MEMBER_NAME_OFFSET = 30  # bytes in a zip archive's local file header before the member's name


def is_project_file(source: FileSource) -> bool:
    """Return whether `source` has the suffix or the signature of a project file."""
    if get_source_name(source).lower().endswith(PROJECT_SUFFIX):
        return True
    if isinstance(source, Upload):
        header = source.content
    elif not Path(source).is_file():  # reading a pipe would consume it
        return False
    else:
        try:
            with Path(source).open("rb") as file:
                header = file.read(MEMBER_NAME_OFFSET + len(MANIFEST_NAME))
        except OSError:
            return False
    has_manifest = header.startswith(MANIFEST_NAME.encode(), MEMBER_NAME_OFFSET)
    return header.startswith(ZIP_MAGIC) and has_manifest
