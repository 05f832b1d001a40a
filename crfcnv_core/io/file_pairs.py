"""Files that hold one sample between them: CNVkit's target and antitarget coverage."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.source import JoinedPaths, Upload, get_source_name, read_content

ANTITARGET_SUFFIX = re.compile(r"\.anti(?=targetcoverage\.cnn(\.\w+)?$)")


def join_file_pairs[T](sources: Iterable[T]) -> list[T]:
    """Join each `NAME.antitargetcoverage.cnn` to the `NAME.targetcoverage.cnn` beside it.

    Args:
        sources: Inputs of any type, of which only paths and uploads can be joined.

    Returns:
        The inputs in order, with each pair at the index of its target file.
    """
    joined: dict[int, Any] = dict(enumerate(sources))
    indices_by_name = {
        get_source_name(source): index
        for index, source in joined.items()
        if isinstance(source, str | os.PathLike | Upload)
    }
    for name, index in indices_by_name.items():
        target_index = indices_by_name.get(ANTITARGET_SUFFIX.sub(".", name), index)
        if target_index != index:
            with suppress(InputError):  # the invalid upload reports its error when it is read
                joined[target_index] = _join_files(joined[target_index], joined[index])
                del joined[index]
    return list(joined.values())


def _join_files(first: Any, second: Any) -> JoinedPaths | Upload:
    if isinstance(first, Upload):
        return replace(first, content=read_content(first) + b"\n" + read_content(second))
    return JoinedPaths((first, second))
