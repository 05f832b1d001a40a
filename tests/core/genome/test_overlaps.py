from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.genome.overlaps import IntervalIndex, Intervals

INTERVAL = st.builds(
    lambda chromosome, start, length: (chromosome, start, start + length),
    st.sampled_from(["1", "chr1", "2", "X"]),
    st.integers(0, 20),
    st.integers(1, 12),
)


def list_bases(chromosome, start, end):
    return {(chromosome.removeprefix("chr"), position) for position in range(start, end)}


@settings(derandomize=True, deadline=None)
@given(st.lists(INTERVAL, max_size=8), st.lists(INTERVAL, max_size=4))
def test_overlaps_agree_with_sets_of_bases(targets, queries):
    index, intervals = IntervalIndex(Intervals.from_rows(targets)), Intervals.from_rows(queries)
    target_bases = [list_bases(*target) for target in targets]
    actual = zip(
        index.list_targets(intervals), index.compute_covered_fractions(intervals), strict=True
    )
    for query, (indices, fraction) in zip(queries, actual, strict=True):
        bases = list_bases(*query)
        assert sorted(indices) == [i for i, other in enumerate(target_bases) if bases & other]
        assert fraction == len(bases & set().union(*target_bases)) / len(bases)
