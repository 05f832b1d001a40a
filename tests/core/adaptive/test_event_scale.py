from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from factories import PROBE_SPACING, list_variants, make_profile, match_variants
from scipy.optimize import approx_fprime
from scipy.special import expit

from crfcnv_core.adaptive.event_scale import LABEL_NOISE, LabelledBreakpoints
from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.evaluation.cross_validation import create_folds, fit_regularisation_path
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.io.models import format_model, parse_model
from crfcnv_core.profile import BreakpointLabel

CRF = AdaptiveCRF()


def create_sample(seed, focal_limits):
    """Arm-scale steps on chromosomes 1 and 2, and focal events on 3 and 4."""
    events = [("1", 0, 140, -1), ("2", 170, 300, 0.58), ("3", 90, 100, -1), ("4", 200, 212, 1)]
    limits = {"1": (1, 1), "2": (1, None), "3": focal_limits, "4": focal_limits}
    labels = tuple(
        BreakpointLabel(None, chromosome, 0, 300 * PROBE_SPACING, *counts)
        for chromosome, counts in limits.items()
    )
    return replace(make_profile(*events, seed=seed, name=str(seed)), breakpoint_labels=labels)


@pytest.mark.parametrize(("minimum", "maximum"), [(0, 0), (1, 1), (1, 4), (2, 3), (0, 4), (5, 4)])
def test_the_loss_sums_over_the_segmentations_that_satisfy_a_label(minimum, maximum):
    rng = np.random.default_rng(0)
    features, margin, weights = rng.normal(size=(4, 3)), rng.random(4), rng.normal(size=3)
    breakpoints = LabelledBreakpoints(features, margin, *map(np.array, ([4], [minimum], [maximum])))

    def enumerate_loss(weights):
        probability = expit(margin + features @ weights)
        total = sum(
            np.where(is_kept, probability, 1 - probability).prod()
            for is_kept in product([False, True], repeat=4)
            if minimum <= sum(is_kept) <= maximum
        )
        return -np.log(total + LABEL_NOISE)

    loss, gradient = breakpoints.compute_loss(weights)
    assert loss == pytest.approx(enumerate_loss(weights))
    assert gradient == pytest.approx(approx_fprime(weights, enumerate_loss), abs=1e-5)


def test_labels_that_exclude_focal_events_leave_the_arms_of_another_sample():
    model = CRF.fit([create_sample(seed, (0, 0)) for seed in range(3)])
    held_out = create_sample(9, (0, 0))
    calls = model.call(held_out)
    assert len(list_variants(CRF.call(held_out))) == 4
    assert match_variants(list_variants(calls), [("1", 0, 140, 1), ("2", 170, 300, 3)])
    assert "omits 4 " in calls.notes[-1] and parse_model(format_model(model)) == model

    labels = np.full(len(held_out), -1, np.int8)
    labels[690:700] = 1
    constrained = model.call_constrained(replace(held_out, copy_number=labels))
    assert ("3", 90, 100, 1) in list_variants(constrained)


def test_labels_that_include_focal_events_change_nothing():
    assert not CRF.fit([create_sample(seed, (2, 2)) for seed in range(3)]).scale_weights


def test_validation_gives_the_label_error_of_the_final_calls():
    (fold,) = create_folds([create_sample(seed, (0, 0)) for seed in range(3)], "split")
    results = list(fit_regularisation_path(CRF, fold, 1, [1e-4, 100]))
    assert [result.score.label_error for result in results] == [0.5, 0]
    for result in results:
        assert result.score == score_calls(map(result.model.call, fold.validate))
