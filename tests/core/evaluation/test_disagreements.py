import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.disagreements import Disagreement, find_disagreements
from crfcnv_core.profile import Profile


def compare_paths(paths, chromosome="1", **states):
    probe_count = len(next(iter(paths.values())))
    profile = Profile.from_arrays(np.zeros(probe_count), chromosome, np.arange(probe_count) * 10)
    calls_by_method = {
        name: Calls.from_path(profile, name, np.array(path), states=states.get(name, ()))
        for name, path in paths.items()
    }
    return find_disagreements(calls_by_method)


def test_regions_are_ranked_by_length_times_difference():
    assert compare_paths({"a": [2, 3, 2, 1, 1, 2, 5], "b": [2] * 7}) == [
        Disagreement("1", 60, 61, 1, {"a": 5, "b": 2}),
        Disagreement("1", 30, 41, 2, {"a": 1, "b": 2}),
        Disagreement("1", 10, 11, 1, {"a": 3, "b": 2}),
    ]


def test_an_outer_state_agrees_with_every_copy_number_beyond_it():
    paths = {"three": [1, 2, 3, 3], "six": [0, 2, 5, 2]}
    assert [region.start for region in compare_paths(paths, three=(1, 2, 3))] == [30]
    assert len(compare_paths(paths)) == 3


def test_a_model_without_a_gain_state_disagrees_with_a_gain():
    assert len(compare_paths({"a": [2, 2], "b": [2, 3]}, a=(1, 2))) == 1


def test_regions_do_not_cross_chromosomes():
    regions = compare_paths({"a": [3, 3], "b": [2, 2]}, ["1", "2"])
    assert [region.chromosome for region in regions] == ["1", "2"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1, max_size=40))
def test_regions_cover_exactly_the_probes_that_differ(rows):
    regions = compare_paths(dict(zip("abc", zip(*rows, strict=True), strict=True)))
    covered = [region.start // 10 + i for region in regions for i in range(region.probe_count)]
    assert sorted(covered) == [i for i, row in enumerate(rows) if len(set(row)) > 1]
