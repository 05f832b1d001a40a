import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.regions import Region, find_probe_range, pad_region, parse_region
from crfcnv_core.io.labels import Label
from crfcnv_core.preprocessing.labelling import apply_labels
from crfcnv_core.profile import Profile

START = np.tile(np.arange(100) * 10**6, 2)
PROFILE = Profile.from_arrays(np.zeros(200), np.repeat(["chr1", "HLA:A"], 100), START, START + 1000)
GENES = [("1", 50, 90, "BRCA1,NBR2"), ("1", 200, 300, "BRCA1"), ("9", 0, 5, "CDKN2A")]


@pytest.mark.parametrize(
    ("text", "region", "region_type"),
    [
        (" 1 ", ("chr1", 0, 99_001_000), "chromosome"),
        ("CHR1:1,001-2,000", ("chr1", 1000, 2000), "span"),
        ("1:20 - 30.5 Mb", ("chr1", 19_999_999, 30_500_000), "span"),
        ("1:2M–500kb", ("chr1", 499_999, 2_000_000), "span"),
        ("HLA:A:700", ("HLA:A", 699, 700), "point"),
        ("brca1", ("chr1", 50, 300), "point"),
    ],
)
def test_regions_parse_as_users_type_them(text, region, region_type):
    assert parse_region(text, PROFILE, GENES) == (region, region_type)


@pytest.mark.parametrize(
    "text", ["7", "1:", "1:a-b", "1:200-300Mb", "CDKN2A", "BRCA", "1:" + "9" * 400]
)
def test_unknown_regions_are_refused(text):
    with pytest.raises(InputError):
        parse_region(text, PROFILE, GENES)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 99 * 10**6), st.integers(2, 10**8))
def test_a_printed_region_reads_back_and_its_window_holds_it(start, size):
    region = Region("HLA:A", start, start + size)
    assert parse_region(str(region), PROFILE)[0] == region
    low, high = pad_region(PROFILE, region)
    assert low <= region.start and region.end <= high
    inside = [i for i in range(100, 200) if region.start <= START[i] + 499 < region.end]
    assert list(range(*find_probe_range(PROFILE, region))) == inside


def test_a_gene_name_that_recurs_far_away_selects_one_locus():
    genes = [("1", 100, 200, "Y_RNA"), ("1", 80_000_000, 80_000_100, "Y_RNA")]
    assert parse_region("Y_RNA", PROFILE, genes)[0] == ("chr1", 100, 200)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 1200), st.integers(1, 600))
def test_a_selection_and_its_label_cover_the_same_overlapping_probes(start, size):
    starts = np.arange(10) * 100
    profile = Profile.from_arrays(np.zeros(10), "1", starts, starts + np.tile([450, 50], 5))
    selected = range(*find_probe_range(profile, Region("1", start, start + size)))
    labelled = apply_labels(profile, [Label(None, "1", start, start + size, 3)])
    assert np.flatnonzero(labelled.label_mask).tolist() == list(selected)
