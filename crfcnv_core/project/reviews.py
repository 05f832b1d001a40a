"""A user's decisions on calls, and the calls that result from them.

Reviews are applied after calling, so they never retrain or constrain a method.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from crfcnv_core.calls import OPTIONAL_FIELDS, BreakpointIntervals, Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.regions import Region, find_probe_range
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median, find_run_bounds

# Two calls are the same event if each covers this fraction of the other: the usual criterion.
MIN_RECIPROCAL_OVERLAP = 0.5

type Decision = Literal["accepted", "rejected", ""]


class Review(NamedTuple):
    """A user's edits to one call of one method.

    Attributes:
        sample: The sample's name.
        method: A key of METHODS.
        called_region: The span of the call when it was first reviewed.
        copy_number: Its copy number at that time.
        region: Its span after any move of its ends.
        decision: Empty if the call was only moved or commented on.
        comment: Free text.
    """

    sample: str
    method: str
    called_region: Region
    copy_number: int
    region: Region
    decision: Decision = ""
    comment: str = ""

    @property
    def is_pinned(self) -> bool:
        """Whether the span and copy number hold even if the method now calls something else."""
        is_moved = self.region != self.called_region
        return self.decision == "accepted" or (is_moved and self.decision != "rejected")

    @property
    def is_empty(self) -> bool:
        """Whether the review changes nothing."""
        return not (self.decision or self.comment or self.is_pinned)

    def move_ends(self, profile: Profile, start_offset: int, end_offset: int) -> Self:
        """Return a copy whose start and end have moved by so many probe positions, rightwards.

        An end stops at the end of the chromosome, and at least one position remains.
        """
        probes = dict(profile.iter_chromosomes())[self.region.chromosome]
        starts = profile.start[probes]
        # Probes that share a position cannot be separated by a coordinate, so they move together.
        bounds = probes.start + find_run_bounds(starts, np.array([0, len(starts)]))
        first, stop = np.searchsorted(bounds, _find_span_probes(profile, self.region))
        first = np.clip(first + start_offset, 0, max(stop - 1, 0))
        stop = np.clip(stop + end_offset, first + 1, len(bounds) - 1)
        return self._replace(region=_get_span(profile, int(bounds[first]), int(bounds[stop])))

    def move_to(self, profile: Profile, region: Region) -> Self:
        """Return a copy that spans the probes of `profile` whose midpoints lie in `region`.

        Raises:
            InputError: `region` has no probe, or does not overlap the call.
        """
        if not count_shared_bases(region, self.region):
            raise InputError(f"The region {region} does not overlap the call at {self.region}.")
        first, stop = find_probe_range(profile, region)
        if first == stop:
            raise InputError(f"The region {region} contains no probe.")
        return self._replace(region=_get_span(profile, first, stop))


def count_shared_bases(first: Region, second: Region) -> int:
    """Return the length of the intersection of the regions `first` and `second`."""
    if first.chromosome != second.chromosome:
        return 0
    return max(min(first.end, second.end) - max(first.start, second.start), 0)


def list_call_regions(calls: Calls) -> dict[Region, int]:
    """Return the segment index of each variant and each rejected call of `calls`, by its span."""
    indices = np.flatnonzero(calls.listed_mask)
    chromosomes = [calls.profile.chromosomes[index] for index in calls.chromosome_index[indices]]
    starts, ends = (coordinates[indices].tolist() for coordinates in calls.spans)
    return dict(
        zip(map(Region, chromosomes, starts, ends, strict=True), indices.tolist(), strict=True)
    )


def find_best_overlap(regions: Sequence[Region], target: Region | None) -> int | None:
    """Return the index in `regions` of the one that covers most of `target`, or None."""
    overlaps = [count_shared_bases(region, target) for region in regions] if target else []
    return overlaps.index(max(overlaps)) if any(overlaps) else None


def find_review(reviews: Sequence[Review], calls: Calls | None, selection: Region) -> Review | None:
    """Find the review to edit for a selected region.

    Args:
        reviews: The reviews of one sample and method.
        calls: Their reviewed calls, which may predate the latest review; None while pending.
        selection: The region.

    Returns:
        The review of the call that covers most of `selection`, which is empty if the call has not
        been reviewed; or None if there is no such call.
    """
    for review in reviews:
        if review.region == selection:
            return review
    if not calls:
        return None
    indices = list_call_regions(calls)
    if (row_index := find_best_overlap(list(indices), selection)) is None:
        return None
    region, index = list(indices.items())[row_index]
    review_index = find_best_overlap([review.region for review in reviews], region)
    if review_index is None or calls.review is None or not calls.review[index]:
        return Review(
            calls.profile.name, calls.method, region, int(calls.copy_number[index]), region
        )
    # The span may have changed since the review, through a setting or a neighbour's move.
    review = reviews[review_index]
    called_region = review.called_region if review.is_pinned else region
    return review._replace(called_region=called_region, region=region)


def apply_reviews(calls: Calls, reviews: Sequence[Review]) -> Calls:
    """Return `calls` as `reviews` of their sample and method leave them.

    A rejected call becomes a normal segment. An accepted or moved call takes its reviewed span and
    copy number, and the probes that it gives up join the adjacent segments. Where two spans
    overlap, the later review takes precedence.
    """
    editor = _SegmentEditor(calls)
    for review in reviews:
        if review.region.chromosome in calls.profile.chromosomes:
            editor.apply_review(review)
    return editor.build_calls() if len(calls) else calls


class _Segment(NamedTuple):
    """The state of a segment during editing. `source_index` is its row in the original calls."""

    source_index: int
    copy_number: int
    review: str = ""
    comment: str = ""
    is_vacated: bool = False  # a normal segment on probes that a call gave up


class _SegmentEditor:
    """Applies reviews to an assignment of probes to segments."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._source_indices = calls.expand_to_probes(np.arange(len(calls)))  # (probes,)
        self._segment_ids = self._source_indices.copy()  # (probes,) indices into `_segments`
        self._segments = [_Segment(*row) for row in enumerate(calls.copy_number.tolist())]
        self._unreviewed_calls = list_call_regions(calls)

    def apply_review(self, review: Review) -> None:
        index = self._pop_matching_call(review)
        if review.is_pinned:
            index = self._pin_call(index, review)
        if index is None:
            return
        segment = self._segments[index]._replace(
            review=review.decision or "edited", comment=review.comment
        )
        if review.decision == "rejected":
            segment = segment._replace(copy_number=int(self._calls.normal_copy_number[index]))
        self._segments[index] = segment

    def build_calls(self) -> Calls:
        calls = self._calls
        bounds = find_run_bounds(self._segment_ids, calls.profile.offsets)
        segments = [self._segments[index] for index in self._segment_ids[bounds[:-1]]]
        source_indices, copy_numbers, statuses, comments, vacated_flags = zip(
            *segments, strict=True
        )
        sources = np.array(source_indices)
        reviewed = replace(
            calls,
            bounds=bounds,
            copy_number=np.array(copy_numbers, calls.copy_number.dtype),
            review=np.array(statuses, object),
            comment=np.array(comments, object),
        )
        # A loss of heterozygosity can be rejected or vacated without a change of copy number.
        is_overruled = reviewed.copy_number != calls.copy_number[sources]
        is_overruled |= (reviewed.review == "rejected") | np.array(vacated_flags)
        return replace(
            reviewed,
            **_select_optional_fields(calls, reviewed, sources, is_overruled),
            log2=_compute_levels(calls, reviewed, sources),
            intervals=_select_intervals(calls, reviewed, sources),
            posterior=_constrain_posterior(calls, reviewed),
        )

    def _pop_matching_call(self, review: Review) -> int | None:
        """Return the index of the unreviewed call that is the same event, if there is one."""
        calls, called = self._calls, review.called_region
        overlaps = {}
        for region, index in self._unreviewed_calls.items():
            if shared_count := count_shared_bases(region, called):
                normal = calls.normal_copy_number[index]
                if np.sign(calls.copy_number[index] - normal) == np.sign(
                    review.copy_number - normal
                ):
                    length = max(region.end - region.start, called.end - called.start)
                    overlaps[region] = shared_count / length
        best_region = max(overlaps, key=overlaps.__getitem__, default=None)
        if best_region is None or overlaps[best_region] < MIN_RECIPROCAL_OVERLAP:
            return None
        return self._unreviewed_calls.pop(best_region)

    def _pin_call(self, index: int | None, review: Review) -> int | None:
        """Give the review's probes to the call `index`, or to a new segment, and return its id."""
        calls = self._calls
        first, stop = _find_span_probes(calls.profile, review.region)
        if index is not None:
            old_first, old_stop = calls.bounds[index : index + 2].tolist()
            # A method may cut between probes at one position, which coordinates cannot express.
            first = old_first if review.region.start == calls.spans[0][index] else first
            stop = old_stop if review.region.end == calls.spans[1][index] else stop
        if first >= stop:
            return index
        if index is None:
            index = len(self._segments)
            self._segments.append(_Segment(int(self._source_indices[first]), review.copy_number))
        else:
            self._release_probes(index, slice(old_first, min(first, old_stop)), old_first - 1)
            self._release_probes(index, slice(max(stop, old_first), old_stop), old_stop)
            self._segments[index] = _Segment(index, review.copy_number)
        self._segment_ids[first:stop] = index
        return index

    def _release_probes(self, index: int, probes: slice, neighbour_probe: int) -> None:
        """Move `probes` from the call `index` to the segment of the probe beside the call."""
        calls = self._calls
        chromosome_index, normal = calls.chromosome_index[index], calls.normal_copy_number[index]
        first, stop = calls.profile.offsets[chromosome_index : chromosome_index + 2]
        if (
            first <= neighbour_probe < stop
            and calls.normal_copy_number[self._source_indices[neighbour_probe]] == normal
        ):
            neighbour_id = self._segment_ids[neighbour_probe]
        else:
            neighbour_id = len(self._segments)
            self._segments.append(_Segment(index, int(normal), is_vacated=True))
        segment_ids = self._segment_ids[probes]
        segment_ids[segment_ids == index] = neighbour_id


def _find_span_probes(profile: Profile, span: Region) -> tuple[int, int]:
    """Invert `_get_span`. Starts are compared, since the midpoints of long probes may cross."""
    probes = dict(profile.iter_chromosomes())[span.chromosome]
    first, stop = probes.start + np.searchsorted(profile.start[probes], (span.start, span.end))
    return int(first), int(stop)


def _get_span(profile: Profile, first: int, stop: int) -> Region:
    """Return the span that `Calls.spans` gives to a segment of the probes `first:stop`."""
    chromosome_index = int(np.searchsorted(profile.offsets, first, "right")) - 1
    start, end = int(profile.start[first]), int(profile.end[first:stop].max())
    if stop < profile.offsets[chromosome_index + 1]:
        end = min(end, int(profile.start[stop]))
    return Region(profile.chromosomes[chromosome_index], start, max(end, start + 1))


def _select_optional_fields(
    calls: Calls, reviewed: Calls, sources: np.ndarray, is_overruled: np.ndarray
) -> dict[str, Any]:
    """Copy each source's values, except the method's estimates for overruled segments."""
    arrays = {}
    for name in OPTIONAL_FIELDS:
        if (values := getattr(calls, name)) is not None:
            arrays[name] = values = values[sources]
            if name == "mean_copy_number":
                values[is_overruled] = reviewed.copy_number[is_overruled]
            elif name != "germline_copy_number":
                values[is_overruled] = np.nan
    return arrays


def _compute_levels(calls: Calls, reviewed: Calls, sources: np.ndarray) -> np.ndarray:
    """Shift each level by the change in its median, which keeps the method's own centring."""
    log2, levels = calls.profile.log2, calls.log2[sources]
    old_ranges = np.column_stack([calls.bounds[sources], calls.bounds[sources + 1]])
    new_ranges = np.column_stack([reviewed.bounds[:-1], reviewed.bounds[1:]])
    for index in np.flatnonzero((old_ranges != new_ranges).any(axis=1)):
        levels[index] += compute_median(log2[slice(*new_ranges[index])])
        levels[index] -= compute_median(log2[slice(*old_ranges[index])])
    # A SEG file holds nothing but levels, so a rejected call must take the normal level.
    probe_counts = np.diff(calls.bounds)
    for index in np.flatnonzero(reviewed.review == "rejected"):
        is_normal = ~calls.variant_mask & (calls.copy_number == reviewed.copy_number[index])
        weights = probe_counts[is_normal]
        levels[index] = calls.log2[is_normal] @ weights / max(weights.sum(), 1)
    return levels


def _select_intervals(
    calls: Calls, reviewed: Calls, sources: np.ndarray
) -> BreakpointIntervals | None:
    """Keep the interval of each unmoved breakpoint. A moved one is exact."""
    if calls.intervals is None:
        return None
    start, end = reviewed.spans
    is_start_kept = reviewed.bounds[:-1] == calls.bounds[sources]
    is_end_kept = reviewed.bounds[1:] == calls.bounds[sources + 1]
    start_low, start_high, end_low, end_high = (values[sources] for values in calls.intervals)
    return BreakpointIntervals(
        np.where(is_start_kept, start_low, start + 1),
        np.where(is_start_kept, start_high, start + 1),
        np.where(is_end_kept, end_low, end),
        np.where(is_end_kept, end_high, end),
    )


def _constrain_posterior(calls: Calls, reviewed: Calls) -> np.ndarray | None:
    """Put all the probability of each overruled probe on its new copy number."""
    overruled = np.flatnonzero(reviewed.path != calls.path)
    if calls.posterior is None or not len(overruled):
        return calls.posterior
    posterior = calls.posterior.copy()
    distances = np.abs(np.array(calls.states) - reviewed.path[overruled, None])
    posterior[overruled] = np.eye(len(calls.states))[distances.argmin(axis=1)]
    return posterior
