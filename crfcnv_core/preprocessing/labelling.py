"""Assignment of labelled intervals to the probes of profiles."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crfcnv_core.diagnostics import Diagnostic, InputError, Option
from crfcnv_core.genome.bins import compute_midpoints
from crfcnv_core.genome.chromosomes import HUMAN_NUMERIC_CODES, normalise_chromosome_name
from crfcnv_core.io.columns import normalise_header
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.labels import Label, get_sample_aliases, read_any_labels
from crfcnv_core.io.source import Source, get_source_name
from crfcnv_core.profile import BreakpointLabel, Profile
from crfcnv_core.states import MAX_COPY_NUMBER, NEUTRAL, UNLABELLED


class LabelMatcher[Row: (Label, BreakpointLabel)]:
    """Assigns a file's labels to samples: by digest if a label has one, and otherwise by name.

    Args:
        labels: The file's rows.

    Attributes:
        unlabelled_names: The samples so far that no label named.
    """

    def __init__(self, labels: Iterable[Row]) -> None:
        self.unlabelled_names: list[str] = []
        self._labels_by_name: dict[str | None, list[Row]] = defaultdict(list)
        self._labels_by_digest: dict[str, list[Row]] = defaultdict(list)
        for label in labels:
            if label.sample_digest:
                self._labels_by_digest[label.sample_digest].append(label)
            else:
                self._labels_by_name[label.sample].append(label)
        self._matched_names: set[str | None] = set()
        self._matched_digests: set[str] = set()
        self._sample_names: set[str] = set()

    def select_labels(self, profile: Profile) -> list[Row]:
        """Return the labels of `profile`, under its current name and with no digest."""
        names = [name for name in get_sample_aliases(profile.name) if name in self._labels_by_name]
        labels = [label for name in names for label in self._labels_by_name[name]]
        if self._labels_by_digest and profile.identity in self._labels_by_digest:
            labels += self._labels_by_digest[profile.identity]
            self._matched_digests.add(profile.identity)
        if not any(names):  # the alias None, of labels for every sample, is no match by name
            self.unlabelled_names.append(profile.name)
        self._matched_names.update(names)
        self._sample_names.add(profile.name)
        return [label._replace(sample=profile.name, sample_digest=None) for label in labels]

    @property
    def has_matches(self) -> bool:
        """Whether any label has been selected."""
        return bool(self._matched_names or self._matched_digests)

    def list_unmatched_names(self) -> list[str]:
        """Return the sample names, of labels without a digest, that have matched no sample."""
        return [name for name in self._labels_by_name if name and name not in self._matched_names]

    def describe_problem(self) -> str:
        """Return a clause on labels that have matched no sample or an ambiguous name, or ""."""
        if names := self.list_unmatched_names():
            return f"{_describe_labels(names)} match no sample"
        if names := [
            labels[0].sample or digest
            for digest, labels in self._labels_by_digest.items()
            if digest not in self._matched_digests
        ]:
            return (
                f"{_describe_labels(names)} were saved for other data "
                "(delete the column sample_digest to match by name)"
            )
        # Repeated sample names are numbered in the order of their files.
        for name in sorted(filter(None, self._matched_names)):
            base_name = re.sub(r"-\d+$", "", name)
            if {base_name, f"{base_name}-2"} <= self._sample_names:
                return f"several samples are named {base_name!r}, so check which got the labels"
        return ""


def apply_labels(profile: Profile, labels: Iterable[Label]) -> Profile:
    """Label the probes whose midpoint lies in an interval.

    Args:
        profile: The sample. Its existing labels remain outside the intervals.
        labels: Intervals, of which later ones override earlier ones. Those for other samples or
            for absent chromosomes are ignored.

    Returns:
        The labelled profile, or `profile` itself if no probe has a label.
    """
    copy_number = np.full(len(profile), UNLABELLED, np.int8)
    if profile.copy_number is not None:
        copy_number[:] = profile.copy_number
    chromosome_slices, names = dict(profile.iter_chromosomes()), _index_chromosomes(profile)
    aliases = get_sample_aliases(profile.name)
    midpoints: dict[str, np.ndarray] = {}
    for label in labels:
        chromosome = names.get(normalise_chromosome_name(label.chromosome))
        if chromosome is None or label.sample not in aliases:
            continue
        probes = chromosome_slices[chromosome]
        if chromosome not in midpoints:
            midpoints[chromosome] = compute_midpoints(profile.start[probes], profile.end[probes])
        start, stop = np.searchsorted(midpoints[chromosome], (label.start, label.end))
        copy_number[probes][start:stop] = min(label.copy_number, MAX_COPY_NUMBER)
    return replace(profile, copy_number=copy_number) if (copy_number >= 0).any() else profile


def apply_breakpoint_labels(profile: Profile, labels: Iterable[BreakpointLabel]) -> Profile:
    """Return `profile` with those of its own `labels` that lie on a chromosome that it has."""
    names = _index_chromosomes(profile)
    matched = tuple(
        label._replace(chromosome=name)
        for label in labels
        if (name := names.get(normalise_chromosome_name(label.chromosome)))
    )
    return replace(profile, breakpoint_labels=matched)


def _index_chromosomes(profile: Profile) -> dict[str, str]:
    """Return the profile's chromosome names by normalised name and by numeric code."""
    names = {normalise_chromosome_name(name): name for name in profile.chromosomes}
    return {
        code: names[name] for code, name in HUMAN_NUMERIC_CODES.items() if name in names
    } | names


def label_profiles(
    profiles: Iterable[Profile], source: Source, rest_neutral: bool
) -> list[Profile]:
    """Run `iter_labelled_profiles` to the end, and append its note to each profile.

    Args:
        profiles: Samples under their final, unique names.
        source: The label file.
        rest_neutral: Whether autosomal probes outside the intervals are labelled neutral.

    Returns:
        The profiles, with the file's labels in place of their own.
    """
    notes: list[str] = []
    labelled_profiles = list(iter_labelled_profiles(profiles, source, rest_neutral, notes.append))
    return [replace(profile, notes=(*profile.notes, *notes)) for profile in labelled_profiles]


def iter_labelled_profiles(
    profiles: Iterable[Profile],
    source: Source,
    rest_neutral: bool,
    on_note: Callable[[str], object],
) -> Iterator[Profile]:
    """Replace the labels of each profile by those of a file, one profile at a time.

    Args:
        profiles: Samples under their final, unique names.
        source: The label file.
        rest_neutral: Whether autosomal probes outside the intervals are labelled neutral.
        on_note: Called after the last profile, with a note of how many probes were labelled.

    Yields:
        The labelled profiles, in order.

    Raises:
        InputError: After the last profile, if a sample name in the file differs from a profile's
            only in case or punctuation, or if `rest_neutral` is set and no label matches.
    """
    labels: list[Any] = read_any_labels(source)
    file_name = Path(get_source_name(source)).name
    has_breakpoints = bool(labels) and isinstance(labels[0], BreakpointLabel)
    if has_breakpoints and rest_neutral:
        raise InputError(
            f"{file_name}: ", Option("rest_neutral"), " does not apply to breakpoint labels."
        )
    apply = apply_breakpoint_labels if has_breakpoints else apply_labels
    matcher = LabelMatcher(labels)
    labelled_count = probe_count = 0
    for profile in profiles:
        sample_labels: list[Any] = matcher.select_labels(profile)
        labelled_profile = apply(_reset_labels(profile, rest_neutral), sample_labels)
        labelled_count += int(labelled_profile.label_mask.sum())
        labelled_count += len(labelled_profile.breakpoint_labels)
        probe_count += len(profile)
        yield labelled_profile

    _check_misspelt_names(file_name, matcher.list_unmatched_names(), matcher.unlabelled_names)
    problem = matcher.describe_problem()
    if probe_count and rest_neutral and labels and not matcher.has_matches:
        raise InputError(f"{file_name}: {problem}, so all probes would count as neutral.")
    summary = f"Labelled {labelled_count:,} of {probe_count:,} probes from {file_name}"
    if has_breakpoints:
        summary = f"Attached {labelled_count:,} breakpoint labels from {file_name}"
    needs_neutral = not (rest_neutral or has_breakpoints)
    on_note(_build_note(summary, labels, problem, labelled_count, needs_neutral))


def _reset_labels(profile: Profile, rest_neutral: bool) -> Profile:
    profile = replace(profile, breakpoint_labels=())
    if not rest_neutral:
        return replace(profile, copy_number=None)
    copy_number = np.where(profile.autosome_mask, NEUTRAL, UNLABELLED).astype(np.int8)
    return replace(profile, copy_number=copy_number)


def _check_misspelt_names(file_name: str, label_names: list[str], profile_names: list[str]) -> None:
    """Raise InputError if two unmatched names differ only in case or punctuation."""
    profile_names_by_key = {normalise_header(name): name for name in profile_names}
    for label_name in sorted(label_names):
        if (profile_name := profile_names_by_key.get(normalise_header(label_name))) is not None:
            raise InputError(
                f"{file_name}: the label sample name {format_truncated(label_name)} does not match "
                f"the sample {format_truncated(profile_name)} in case or punctuation."
            )


def _describe_labels(names: list[str]) -> str:
    remainder = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"the labels for {format_truncated(names[0])}{remainder}"


def _build_note(
    summary: str,
    labels: list[Label],
    problem: str,
    labelled_count: int,
    needs_neutral: bool,
) -> str:
    """Complete `summary` with the most likely cause of missing labels, if there is one."""
    if problem:
        return f"{summary}; {problem}."
    if labels and not labelled_count:
        return f"{summary}, whose first interval is on {format_truncated(labels[0].chromosome)}."
    if needs_neutral and all(label.copy_number != NEUTRAL for label in labels):
        return Diagnostic(
            f"{summary}; the file has no neutral interval, so set ",
            Option("rest_neutral"),
            " if it lists every variant.",
        )
    return f"{summary}."
