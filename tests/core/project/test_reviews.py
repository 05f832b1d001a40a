"""Reviews, against segments that are written out by hand."""

from dataclasses import fields, replace

import numpy as np
import pytest
from factories import PROBE_SPACING, list_variants, make_profile

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.labels import Label
from crfcnv_core.io.write import render_calls
from crfcnv_core.methods import create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.reviews import apply_reviews, find_review, list_call_regions

PROFILE = make_profile(("1", 10, 30, 0.58), ("2", 0, 20, -1), names=("1", "2"), probes=100)
GAIN, LOSS = ("1", 10, 30, 3), ("2", 0, 20, 1)


def make_calls(*variants):
    path = np.full((2, 100), 2)
    for chromosome, first, stop, copy_number in variants:
        path[int(chromosome) - 1, first:stop] = copy_number
    return Calls.from_path(PROFILE, "crf", path.ravel())


def create_reviews(calls):
    return [find_review([], calls, region) for region in list_call_regions(calls)]


CALLS = make_calls(GAIN, LOSS)
GAIN_REVIEW, LOSS_REVIEW = create_reviews(CALLS)


def test_rejected_call_is_absent_from_every_export_but_the_table():
    review = GAIN_REVIEW._replace(decision="rejected", comment="=wave\tartefact")
    calls = apply_reviews(CALLS, [review])
    assert list_variants(calls) == [LOSS]
    assert list(list_call_regions(calls)) == list(list_call_regions(CALLS))
    text = {name: render_calls([calls], name)[1].decode() for name in ("tsv", "bed", "vcf", "seg")}
    assert "\trejected\t'=wave artefact" in text["tsv"]
    assert "CN3" not in text["bed"] and "SVTYPE=DUP" not in text["vcf"]
    assert abs(float(text["seg"].splitlines()[2].split("\t")[-1])) < 0.05


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [((-3, 2), (7, 32)), ((4, -5), (14, 25)), ((-50, 500), (0, 100)), ((0, -50), (10, 11))],
)
def test_moved_ends_are_clamped_and_the_level_follows(offsets, expected):
    review = GAIN_REVIEW.move_ends(PROFILE, *offsets)
    calls = apply_reviews(CALLS, [review])
    assert list_variants(calls) == [("1", *expected, 3), LOSS]
    index = list_call_regions(calls)[review.region]
    assert calls.log2[index] == pytest.approx(np.median(PROFILE.log2[slice(*expected)]))
    assert calls.review[index] == "edited"


def test_vacated_probes_join_the_neighbour_or_become_normal_at_a_chromosome_end():
    calls = make_calls(GAIN, ("1", 30, 40, 5), LOSS)
    gain, _, loss = create_reviews(calls)
    reviewed = apply_reviews(calls, [gain.move_ends(PROFILE, 0, -2), loss.move_ends(PROFILE, 5, 0)])
    assert list_variants(reviewed) == [("1", 10, 28, 3), ("1", 28, 40, 5), ("2", 5, 20, 1)]


def test_typed_region_snaps_to_probes_and_must_overlap_the_call():
    review = GAIN_REVIEW.move_to(PROFILE, Region("1", 45_000, 205_000))
    assert review.region == Region("1", 5 * PROBE_SPACING, 20 * PROBE_SPACING + 1)
    with pytest.raises(InputError, match="does not overlap"):
        GAIN_REVIEW.move_to(PROFILE, Region("2", 45_000, 205_000))
    with pytest.raises(InputError, match="no probe"):
        GAIN_REVIEW.move_to(PROFILE, Region("1", 105_000, 106_000))


def test_decisions_hold_when_the_method_calls_differently():
    reviews = [GAIN_REVIEW._replace(decision="accepted"), LOSS_REVIEW._replace(decision="rejected")]
    for variants in ([], [("1", 8, 33, 4), ("2", 0, 24, 0)]):
        assert list_variants(apply_reviews(make_calls(*variants), reviews)) == [GAIN]
    other_event = ("2", 0, 100, 1)
    assert list_variants(apply_reviews(make_calls(other_event), reviews)) == [GAIN, other_event]


def test_review_is_found_and_replaced_after_its_call_has_shifted():
    curation = Curation(reviews=(LOSS_REVIEW._replace(decision="rejected", comment="wave"),))
    shifted = make_calls(("2", 0, 24, 1))
    calls = apply_reviews(shifted, curation.reviews)
    review = find_review(curation.reviews, calls, *list_call_regions(calls))
    (updated,) = curation.replace_review(review, review._replace(decision="accepted")).reviews
    assert updated.comment == "wave"
    assert list_variants(apply_reviews(shifted, [updated])) == [("2", 0, 24, 1)]


def test_contradicting_label_withdraws_the_decision_and_keeps_the_comment():
    accepted = GAIN_REVIEW._replace(decision="accepted", comment="seen")
    curation = Curation(reviews=(accepted,))
    assert curation.add_labels(Label("s", *accepted.region, 3)).reviews == (accepted,)
    reviews = curation.add_labels(Label("s", *accepted.region, 4)).reviews
    assert reviews == (accepted._replace(decision=""),)


def test_loss_of_heterozygosity_can_be_rejected_and_shortened():
    calls = make_calls(LOSS)
    calls = replace(calls, copy_number=np.full(3, 2), minor_copy_number=np.array([1.0, 0, 1]))
    (review,) = create_reviews(calls)
    assert list_variants(apply_reviews(calls, [review._replace(decision="rejected")])) == []
    shortened = apply_reviews(calls, [review.move_ends(PROFILE, 5, 0)])
    assert list_variants(shortened) == [("2", 5, 20, 2)]


def test_random_moves_on_tied_and_overlapping_probes_give_the_reviewed_span():
    rng = np.random.default_rng(0)
    start = np.sort(rng.integers(0, 150, 200)) * 100
    profile = Profile.from_arrays(
        rng.normal(size=200), "1", start, start + rng.integers(1, 900, 200)
    )
    for _ in range(100):
        first, stop = np.searchsorted(start, start[np.sort(rng.choice(200, 2))] + [0, 1])
        path = np.full(200, 2)
        path[first:stop] = 3
        calls = Calls.from_path(profile, "crf", path)
        review = create_reviews(calls)[0].move_ends(profile, *rng.integers(-9, 9, 2))
        assert list(list_call_regions(apply_reviews(calls, [review]))) == [review.region]


def test_every_array_of_the_default_caller_follows_the_new_segments():
    calls = create_caller().call(PROFILE)
    gain, loss = create_reviews(calls)
    reviews = [gain._replace(decision="rejected"), loss.move_ends(PROFILE, 5, 0)]
    reviewed = apply_reviews(calls, reviews)
    assert len(reviewed) == len(calls) + 1
    for field in fields(Calls):
        values = getattr(reviewed, field.name)
        if isinstance(values, np.ndarray) and field.name not in ("bounds", "posterior"):
            assert len(values) == len(reviewed), field.name
    assert np.array_equal(np.take(calls.states, reviewed.posterior.argmax(1)), reviewed.path)
    columns = reviewed.get_columns()
    (moved,) = np.flatnonzero(reviewed.variant_mask)
    assert columns["start_low"][moved] == columns["start_high"][moved] == 5 * PROBE_SPACING + 1
    assert np.isnan(reviewed.confidence[reviewed.review == "rejected"]).all()
