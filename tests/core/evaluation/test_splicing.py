from dataclasses import replace

import numpy as np

from crfcnv_core.calls import BreakpointIntervals, Calls
from crfcnv_core.evaluation.splicing import splice_calls
from crfcnv_core.profile import Profile

PROFILE = Profile.from_arrays(np.zeros(4), list("1122"))


def make_calls(path, states, first_value):
    """Number the segments' optional columns consecutively from `first_value`."""
    posterior = np.equal.outer(path, states).astype(float)
    calls = Calls.from_path(PROFILE, "crf", np.array(path), states=states, posterior=posterior)
    values = first_value + np.arange(len(calls))
    intervals = BreakpointIntervals(values, values + 100, values + 200, values + 300)
    return replace(calls, confidence=values / 100, intervals=intervals)


def test_every_column_comes_from_the_source_of_its_chromosome():
    sources = [make_calls([1, 2, 2, 2], (1, 2), 10), make_calls([2, 2, 3, 3], (2, 3), 20)]
    calls = splice_calls(sources)
    assert calls.bounds.tolist() == [0, 1, 2, 4]
    assert calls.copy_number.tolist() == [1, 2, 3]
    assert calls.confidence.tolist() == [0.1, 0.11, 0.21]
    assert calls.intervals.start_low.tolist() == [10, 11, 21]
    assert calls.intervals.end_high.tolist() == [310, 311, 321]
    assert calls.mean_copy_number is None
    assert calls.states == (1, 2, 3)
    assert calls.posterior.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
