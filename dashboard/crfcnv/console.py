"""What the command line prints on standard error: errors, notes and progress."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable

from tqdm import tqdm

from crfcnv_core.diagnostics import InputError, Option, format_diagnostic

# Limits that keep a batch's summary within one screen. Set by hand.
MAX_NOTE_LINES = 12
MAX_LISTED_SAMPLES = 3


class NoteLog:
    """Collects notes, with the samples that each applies to, for printing after a command."""

    def __init__(self) -> None:
        self._samples_by_note: dict[str, list[str]] = {}

    def add_notes(self, notes: Iterable[str], sample: str | None = None) -> None:
        """Record `notes` about the named `sample`, or about the whole command."""
        for note in notes:
            samples = self._samples_by_note.setdefault(_format_message(note), [])
            if sample:
                samples.append(sample)

    def print_summary(self, last_line: str) -> None:
        """Print the notes, general ones first, and then `last_line`."""
        groups = self._group_notes()
        lines = [self._format_group(group) for group in groups[-MAX_NOTE_LINES:]]
        if omitted_count := len(groups) - len(lines):
            lines.append(f"({omitted_count} more notes; a report has them all.)")
        print_status("\n".join([*lines, last_line]))

    def _group_notes(self) -> list[list[str]]:
        """If notes are many, group those that differ only in numbers, so that rare ones show."""
        notes = sorted(self._samples_by_note, key=lambda note: bool(self._samples_by_note[note]))
        if len(notes) <= MAX_NOTE_LINES:
            return [[note] for note in notes]
        groups = defaultdict(list)
        for note in notes:
            groups[re.sub(r"[-+,.\d]", "", note)].append(note)
        return list(groups.values())

    def _format_group(self, group: list[str]) -> str:
        line, *similar_notes = group
        if samples := self._samples_by_note[line]:
            line = f"{_format_sample_names(samples)}: {line}"
        other_samples = [name for note in similar_notes for name in self._samples_by_note[note]]
        return f"{line} Likewise {_format_sample_names(other_samples)}." if other_samples else line


def print_status(text: str) -> None:
    """Print `text` on standard error, above any progress bar."""
    tqdm.write(text, file=sys.stderr)


def print_error(error: InputError) -> None:
    """Print `error` on standard error, with its options worded as flags."""
    print_status(f"crfcnv: {_format_message(error.diagnostic)}")


def show_progress[Item](
    items: Iterable[Item], total: int | None = None, unit: str = " samples"
) -> Iterable[Item]:
    """Wrap `items` in a progress bar that appears on a terminal after one second."""
    return tqdm(items, total=total, unit=unit, delay=1, leave=False, disable=None)


def _format_message(message: str) -> str:
    return format_diagnostic(message, _format_flag)


def _format_flag(option: Option) -> str:
    flag = "--" + option.parameter.replace("_", "-")
    return f"`{flag}`" if option.value is None else f"`{flag} {option.value}`"


def _format_sample_names(names: list[str]) -> str:
    listed = ", ".join(names[:MAX_LISTED_SAMPLES])
    omitted_count = len(names) - MAX_LISTED_SAMPLES
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed
