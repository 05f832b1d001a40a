"""A project's log of edits, from which changes to the curation can be undone.

An entry stores only the rows that its edit removed, so the log grows linearly.
"""

from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, NamedTuple

from crfcnv_core.project.curation import ROW_FIELDS, Curation


class CurationPatch(NamedTuple):
    """A change to a Curation.

    Attributes:
        ranges: For each changed field, the (start, stop) of the rows to replace. The range of
            `model` is ignored.
        values: The new rows of those fields, and the new model.
    """

    ranges: dict[str, tuple[int, int]]
    values: Curation


class Edit(NamedTuple):
    """One entry of the log.

    Attributes:
        time: In UTC, as ISO 8601.
        description: What the user did.
        inverse: The patch that undoes it; None if it cannot be undone, or already was.
    """

    time: str
    description: str
    inverse: CurationPatch | None = None


type History = tuple[Edit, ...]


def append_edit(
    history: History, description: str, inverse: CurationPatch | None = None
) -> History:
    """Return `history` with an entry of this `description` and `inverse`, at the current time."""
    return (*history, Edit(datetime.now(UTC).isoformat(timespec="seconds"), description, inverse))


def compute_patch(source: Curation, target: Curation) -> CurationPatch:
    """Return the patch that turns `source` into `target`."""
    ranges: dict[str, tuple[int, int]] = {}
    values: dict[str, Any] = {}
    if source.model != target.model:
        ranges["model"], values["model"] = (0, 0), target.model
    for field in ROW_FIELDS:
        source_rows, target_rows = getattr(source, field), getattr(target, field)
        if source_rows != target_rows:
            start = _count_common_prefix(source_rows, target_rows)
            suffix_count = _count_common_prefix(
                source_rows[start:][::-1], target_rows[start:][::-1]
            )
            ranges[field] = (start, len(source_rows) - suffix_count)
            values[field] = target_rows[start : len(target_rows) - suffix_count]
    return CurationPatch(ranges, Curation(**values))


def apply_patch(curation: Curation, patch: CurationPatch) -> Curation:
    """Return `curation` after `patch`."""
    changes: dict[str, Any] = {"model": patch.values.model} if "model" in patch.ranges else {}
    for field in patch.ranges.keys() & ROW_FIELDS:
        rows, (start, stop) = getattr(curation, field), patch.ranges[field]
        changes[field] = rows[:start] + getattr(patch.values, field) + rows[stop:]
    return curation._replace(**changes)


def find_undoable_edit(history: History) -> int | None:
    """Return the index of the latest entry of `history` that can be undone, or None."""
    return next((index for index in reversed(range(len(history))) if history[index].inverse), None)


def discard_inverses(history: History) -> History:
    """Return `history` with no entry that can be undone."""
    return tuple(edit._replace(inverse=None) for edit in history)


def _count_common_prefix(first: tuple[Any, ...], second: tuple[Any, ...]) -> int:
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
