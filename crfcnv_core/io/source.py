"""Input sources, and reading their decompressed bytes within a size limit."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import pyarrow as pa
lazy import pandas as pd

from crfcnv_core.diagnostics import InputError

MAX_FILE_BYTES = 4 * 10**9  # decompressed; a fixed cap, since a file is held in memory whole
# Real tables compress about fivefold, so a far higher ratio indicates a decompression bomb.
MAX_COMPRESSION_RATIO = 200
RATIO_EXEMPT_BYTES = 10**8  # decompressed size that is harmless at any compression ratio
CHUNK_BYTES = 1 << 24  # read between two checks of the size limit

ZIP_MAGIC = b"PK\x03\x04"
MANIFEST_NAME = "crfcnv-project.json"  # the first member of a project file
DECOMPRESSORS: dict[bytes, Callable[[bytes], IO[bytes]]] = {
    b"\x1f\x8b": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "gzip"),
    b"BZh": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "bz2"),
    b"\x28\xb5\x2f\xfd": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd"),
    b"\xfd7zXZ": lambda data: lzma.LZMAFile(io.BytesIO(data)),  # noqa: SIM115
}
HEAD_BYTES = 4096  # length of the prefix that is matched against BINARY_FORMATS
_MOSDEPTH_COMMAND = "mosdepth --no-per-base --by 10000"
# By magic number: the format, and the command that converts it to a table.
BINARY_FORMATS = {
    b"BAM\x01": ("BAM", f"{_MOSDEPTH_COMMAND} SAMPLE FILE.bam"),
    b"CRAM": ("CRAM", f"{_MOSDEPTH_COMMAND} --fasta GENOME.fa SAMPLE FILE.cram"),
    b"\x26\xfc\x8f\x88": ("bigWig", "bigWigToBedGraph FILE.bw SAMPLE.bedgraph"),
    b"\xeb\xf2\x89\x87": ("bigBed", "bigBedToBed FILE.bb SAMPLE.bed"),
    b"\x89HDF": ("HDF5", "gatk CollectReadCounts --format TSV"),
}
CORRUPTION_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError, OverflowError),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException),
)


class SizeLimitError(InputError):
    """The content of a file exceeds a limit in bytes."""


@dataclass(frozen=True)
class Upload:
    """A file held in memory.

    Attributes:
        name: File name, for format detection and messages. It is never opened as a path.
        content: The file's bytes, which may be compressed.
        size_limit: Maximum decompressed size, in bytes.
    """

    name: str
    content: bytes = field(repr=False)
    size_limit: int = 10**9


@dataclass(frozen=True)
class JoinedPaths(os.PathLike[str]):
    """Text files with the same header, which are read as one file that has the first one's name."""

    paths: tuple[str | os.PathLike[str], ...]

    def __fspath__(self) -> str:
        return os.fspath(self.paths[0])


FileSource = str | os.PathLike[str] | Upload
type Source = FileSource | pd.DataFrame


def get_source_name(source: Source) -> str:
    """Return the path or upload name of `source`, or "DataFrame"."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return source.name if isinstance(source, Upload) else "DataFrame"


def get_base_name(path: str) -> str:
    """Return `path` without its directory and compression suffix."""
    return re.sub(r"(?i)\.(b?gz|bz2|xz|zst|zip)$", "", Path(path).name)


def get_size_limit(source: FileSource) -> int:
    """Return the maximum decompressed size of `source`, in bytes."""
    return source.size_limit if isinstance(source, Upload) else MAX_FILE_BYTES


@contextmanager
def prefix_errors(source: Source) -> Iterator[None]:
    """Prefix the name of `source` to any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{get_source_name(source)}: ", error.diagnostic) from None


@contextmanager
def translate_read_errors(file_type: str, *error_types: type[Exception]) -> Iterator[None]:
    """Convert the exceptions that libraries raise on a corrupt file to InputError.

    Args:
        file_type: Noun for the message, such as "Parquet file".
        *error_types: Exceptions to convert in addition to CORRUPTION_ERRORS.
    """
    try:
        yield
    except InputError, MemoryError:
        raise
    except (*CORRUPTION_ERRORS, *error_types):
        raise InputError(f"the {file_type} is corrupt or truncated; copy it again.") from None


def check_size(byte_count: int, size_limit: int) -> None:
    """Raise SizeLimitError if `byte_count` exceeds `size_limit`, which is also in bytes."""
    if byte_count > size_limit:
        raise SizeLimitError(
            f"the file exceeds the limit of {size_limit / 1e6:,.0f} MB once decompressed; "
            "split it by sample or use wider bins."
        )


def read_content(source: FileSource) -> bytes:
    """Return the decompressed bytes of `source`. An xlsx workbook remains a zip archive.

    Raises:
        InputError: The file is unreadable, corrupt, empty or too large.
    """
    if isinstance(source, JoinedPaths):
        return b"\n".join(map(read_content, source.paths))
    size_limit = get_size_limit(source)
    data = source.content if isinstance(source, Upload) else _read_file(Path(source), size_limit)
    _reject_binary_format(data[:HEAD_BYTES])
    check_size(len(data), size_limit)
    expansion_limit = max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * len(data))
    try:
        data = _decompress_content(data, min(size_limit, expansion_limit))
    except SizeLimitError:
        if size_limit <= expansion_limit:
            raise
        raise InputError(
            f"the file exceeds the limit of {MAX_COMPRESSION_RATIO} times its compressed size; "
            "decompress it first."
        ) from None
    if not data or data.isspace():
        raise InputError("the file is empty.")
    return data


def _reject_binary_format(head: bytes) -> None:
    with suppress(zlib.error):  # of these formats, only BAM is compressed
        head = zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    for magic, (title, command) in BINARY_FORMATS.items():
        if head.startswith(magic):
            raise InputError(f"the file is {title}, not a table; make a table with `{command}`.")


def _read_file(path: Path, size_limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            _reject_binary_format(file.peek(HEAD_BYTES))  # first, since most exceed the limit
            check_size(path.stat().st_size, size_limit)
            if path.is_file():
                return file.read()
            return _read_limited(file, size_limit)  # a pipe reports no size
    except OSError as error:
        raise InputError(f"the file cannot be opened ({error.strerror}).") from None


def _read_limited(stream: IO[bytes], size_limit: int) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(CHUNK_BYTES):
        check_size(buffer.tell() + len(chunk), size_limit)
        buffer.write(chunk)
    return buffer.getvalue()


def _decompress_content(data: bytes, size_limit: int) -> bytes:
    with translate_read_errors("compressed file"):
        for magic, open_stream in DECOMPRESSORS.items():
            if data.startswith(magic):
                data = _read_limited(open_stream(data), size_limit)
        return _extract_zip_member(data, size_limit) if data.startswith(ZIP_MAGIC) else data


def _extract_zip_member(data: bytes, size_limit: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and "__MACOSX" not in member.filename
        ]
        check_size(sum(member.file_size for member in members), size_limit)
        if "[Content_Types].xml" in archive.namelist():  # an xlsx workbook
            return data
        if MANIFEST_NAME in archive.namelist():
            raise InputError(
                "the file is a project: give it to `crfcnv serve`, `call` or `report`."
            )
        if len(members) != 1:
            raise InputError(f"the archive holds {len(members)} files; extract it first.")
        with archive.open(members[0]) as stream:
            return _read_limited(stream, size_limit)
