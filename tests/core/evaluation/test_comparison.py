import numpy as np
import pytest

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.comparison import (
    build_sweep_values,
    count_segments,
    count_true_segments,
)
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.profile import Profile


def test_segment_counts_under_each_convention():
    profile = Profile.from_arrays(np.zeros(7), list("111122X"), copy_number=[2, 3, 5, 2, 2, 2, -1])
    calls = Calls(profile, "cbs", np.arange(8), np.array([2, 3, 5, 2, 2, 2, 1]), np.zeros(7))
    assert count_segments(calls) == count_true_segments([profile])["sample"] == 5
    assert count_segments(calls, state_count=3) == 4
    assert count_segments(calls, join_chromosomes=True) == 4
    assert count_segments(calls, all_breakpoints=True) == 6


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_sweeps_and_accepts_their_values(method):
    caller = create_caller(method)
    sweeps = build_sweep_values(caller)
    assert sweeps
    for name, sweep in sweeps.items():
        assert getattr(caller, name) in sweep.values
        assert len({caller.with_settings(**{name: value}) for value in sweep.values}) > 2
