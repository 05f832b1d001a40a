"""Atomic file output that never overwrites an input."""

import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from crfcnv_core.diagnostics import InputError

PathLike = str | os.PathLike[str]


def check_output_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Validate an output path. The check is cheap, so call it before a long computation.

    Args:
        path: The file to be written.
        inputs: Files that must not be overwritten, under any name or link.

    Raises:
        InputError: `path` has no parent directory, is not a regular file, or is an input.
    """
    target = Path(path)
    try:
        if not target.parent.is_dir():
            raise InputError(f"{path}: the directory {target.parent} does not exist.")
        if not target.exists():
            return
        if not target.is_file():
            raise InputError(f"{path}: the output path is not a file; give a file name.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"{path}: the output file is also an input; choose another name.")
    except OSError as error:
        raise _create_write_error(path, error) from None


def check_distinct_paths(paths: Iterable[PathLike]) -> None:
    """Raise InputError if two of the output `paths` name the same file."""
    resolved_paths = set()
    for path in paths:
        if (resolved_path := Path(path).resolve()) in resolved_paths:
            raise InputError(f"{path}: two outputs have this name; they must be different files.")
        resolved_paths.add(resolved_path)


@contextmanager
def open_atomic(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[TextIO]:
    """Open a temporary file that replaces `path` if the block raises no exception.

    Args:
        path: The output file. If it exists, its permissions are preserved.
        inputs: Files that must not be overwritten.

    Yields:
        A UTF-8 text file. Write bytes to its `buffer`.
    """
    check_output_path(path, inputs)
    target = Path(path).resolve()
    temporary_path = target.with_name(f".crfcnv-{uuid.uuid4().hex}.part")
    try:
        with _remove_on_exit(temporary_path):
            with temporary_path.open("x", encoding="utf-8", errors="replace", newline="") as file:
                if target.exists():
                    shutil.copymode(target, temporary_path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
    except OSError as error:
        raise _create_write_error(path, error) from None


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove `path` after the block, and also on SIGTERM, whose default action skips `finally`."""

    def handle_sigterm(*_: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    # Only the main thread may set a handler, and an application's own handler is left in place.
    should_handle = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    if should_handle:
        signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    finally:
        if path.exists():
            path.unlink()
        if should_handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _create_write_error(path: PathLike, error: OSError) -> InputError:
    return InputError(f"{path}: the file cannot be written ({error.strerror}).")
