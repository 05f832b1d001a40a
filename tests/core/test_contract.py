"""What every method promises."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.io.models import format_model, parse_model
from crfcnv_core.methods import METHODS, call_samples, create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.depth import simulate_depth_cohort
from crfcnv_core.simulate.tumours import simulate_tumours

NOISE = np.random.default_rng(0).normal(0, 0.1, 600)


def make_depth_profile(values, chromosome="1"):
    values = np.array(values, float)
    depth = 30 * 2 ** values.clip(-40, 20)
    start = 2000 * np.arange(len(values))
    return Profile.from_arrays(values, chromosome, start, start + 2000, depth=depth)


CALLERS = [(m, fit) for m in METHODS for fit in (False, True) if fit or not METHODS[m].needs_labels]


@pytest.fixture(scope="module", params=CALLERS, ids=lambda p: p[0] + "-fitted" * p[1])
def caller(request):
    method, fitted = request.param
    training = (
        simulate_depth_cohort()[:20] if METHODS[method].needs_depth else simulate_tumours(5, seed=2)
    )
    return create_caller(method).fit(training) if fitted else create_caller(method)


def assert_valid_calls(caller, profile):
    (calls,) = call_samples(caller, [profile])
    assert calls.method == caller.name
    assert set(profile.offsets) <= set(calls.bounds) and (np.diff(calls.bounds) > 0).all()
    assert len(calls.path) == len(profile) and np.isfinite(calls.log2).all()
    assert (calls.copy_number >= 0).all()
    assert all(len(column) == len(calls) for column in calls.get_columns().values())
    if calls.posterior is not None:
        assert calls.posterior.shape == (len(profile), len(calls.states))
        assert np.allclose(calls.posterior.sum(1), 1, atol=1e-4)
    return calls


@pytest.mark.parametrize("values", [[], [np.nan], [0.02], [0.02, -0.01], [0.0] * 300, NOISE])
def test_short_constant_and_flat_samples_have_no_variants(caller, values):
    assert not assert_valid_calls(caller, make_depth_profile(values)).variant_mask.any()


def test_chromosomes_of_one_and_two_beside_a_long_one(caller):
    assert not assert_valid_calls(
        caller, make_depth_profile(NOISE, ["1"] + ["2"] * 2 + ["3"] * 597)
    ).variant_mask.any()


def test_missing_values_change_no_call(caller):
    values = NOISE + np.repeat([0, -1, 0], [300, 60, 240])
    values[[0, 5, 6, 330, 599]] = np.nan
    calls = assert_valid_calls(caller, make_depth_profile(values))
    assert calls.profile.missing_count == 5
    assert calls.path[[100, 325, 500]].tolist() in ([2, 1, 2], [2, 0, 2])


@pytest.mark.parametrize("level", [-np.inf, -1022, -8.8, 4, 8.8, 1e300])
def test_extremes_go_to_the_extreme_state_of_their_own_sign(caller, level):
    values = NOISE.copy()
    values[300:330] += level
    calls = assert_valid_calls(caller, make_depth_profile(values))
    states = calls.states or range(6)
    assert calls.path[315] <= min(states) if level < 0 else calls.path[315] >= max(states)
    assert calls.path[100] == 2


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.floats(), st.sampled_from("12X")), max_size=30))
def test_any_values_give_well_formed_calls(caller, rows):
    assert_valid_calls(
        caller, make_depth_profile([row[0] for row in rows], [row[1] for row in rows])
    )


def test_calls_ignore_labels_and_survive_saving(caller):
    profile = make_depth_profile(NOISE + np.repeat([0, 0.58, 0], 200))
    expected = caller.call(profile).table()
    assert (
        caller.call(replace(profile, copy_number=np.zeros(600, np.int8))).table().equals(expected)
    )
    for copy in (parse_model(format_model(caller)), pickle.loads(pickle.dumps(caller))):
        assert copy == caller and hash(copy) == hash(caller)
        assert copy.call(profile).table().equals(expected)
