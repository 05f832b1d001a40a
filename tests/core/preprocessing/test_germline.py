"""Calls on X, Y and the pseudoautosomal regions from log2 ratios, by every method."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from factories import AUTOSOMES, list_variants, make_profile, match_variants

from crfcnv_core.calls import BreakpointIntervals, Calls
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.preprocessing.germline import infer_germline
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile

WITH_X, WITH_Y = (*AUTOSOMES, "X"), (*AUTOSOMES, "X", "Y")
MALE_VS_FEMALE = {"sex": "male", "reference_sex": "female"}
FEMALE_VS_MALE = {"sex": "female", "reference_sex": "male"}
FEMALE_VS_FEMALE = {"sex": "female", "reference_sex": "female"}
# Clonal changes, which fix the size of one copy.
CLONAL = [("1", 0, 100, -1), ("2", 0, 100, 0.58), ("3", 0, 30, 1), ("4", 0, 20, -4)]
# A tumour of purity 0.5: one copy at -0.415, three at 0.32.
IMPURE = [("1", 0, 150, -0.415), ("3", 100, 300, 0.32), ("4", 0, 120, 0.32), ("6", 90, 250, -0.415)]
BIN_WIDTH = 100_000
# The end of PAR1, the start of PAR2 and the length of X, in bins.
X_BINS = {"hg19": (27, 1549, 1552), "hg38": (28, 1557, 1560), "hs1": (24, 1539, 1542)}


@cache
def train_paper_crf():
    profile = make_profile(*CLONAL, seed=9)
    labels = np.full((len(AUTOSOMES), 300), 2, np.int8)
    for row, (_, first, stop, _), copy_number in zip(labels, CLONAL, (1, 3, 4, 0), strict=False):
        row[first:stop] = copy_number
    return create_caller("paper-crf").fit([replace(profile, copy_number=labels.ravel())])


@pytest.fixture(params=METHODS)
def call(request):
    def call_profile(profile, **settings):
        method = request.param
        caller = train_paper_crf() if METHODS[method].needs_labels else create_caller(method)
        if METHODS[method].needs_depth:
            profile = replace(profile, depth=100 * 2**profile.log2)
        return caller.with_settings(**settings).call(profile)

    return call_profile


def make_sample(*events, names=WITH_Y, **options):
    return make_profile(*events, names=names, **{"noise": 0.06} | options)


def make_human_sample(x, par, y, build="hg38", y_start=3_000_000, is_build_stated=True):
    """`x`, `par` and `y` are log2 ratios; with `y` None, the sample has no probes on Y."""
    par1_stop, par2_first, x_count = X_BINS[build]
    x_log2 = np.repeat([par, x, par], np.diff([0, par1_stop, par2_first, x_count]))
    levels = dict.fromkeys(AUTOSOMES, np.zeros(300)) | {"X": x_log2}
    if y is not None:
        levels["Y"] = np.full(100, y)
    log2 = np.concatenate(list(levels.values()))
    log2 += np.random.default_rng(0).normal(0, 0.06, len(log2))
    chromosome = np.repeat(list(levels), [len(values) for values in levels.values()])
    start = np.concatenate([np.arange(len(values)) for values in levels.values()]) * BIN_WIDTH
    start[chromosome == "Y"] += y_start
    stated_build = build if is_build_stated else None
    return Profile.from_arrays(log2, chromosome, start, start + BIN_WIDTH, build=stated_build)


def assert_variants(calls, expected):
    """Compare the variants on X and Y alone."""
    actual = [variant for variant in list_variants(calls) if variant[0] in {"X", "Y"}]
    assert match_variants(actual, expected), actual


@pytest.mark.parametrize(
    ("x", "settings", "sex", "copy_number"),
    [
        (-1, {}, "male", 1),
        (-0.3, {}, "male", 1),
        (0.8, {}, "female", 2),
        (0.24, {}, "female", 2),
        (0, {}, "unknown", 2),
        (0, {"sex": "male", "reference_sex": "male"}, "male", 1),
        (-1, MALE_VS_FEMALE, "male", 1),
        (1, {"reference_sex": "male"}, "female", 2),
    ],
)
def test_normal_x_is_no_variant(call, x, settings, sex, copy_number):
    profile = make_sample(("X", 0, 300, x), names=WITH_X)
    calls = call(profile, **settings)
    assert not calls.variant_mask.any() and calls.copy_number[-1] == copy_number
    assert calls.log2[-1] == pytest.approx(x, abs=0.02)
    assert infer_germline(profile, **settings).sex == getattr(calls.quality, "sex", sex) == sex
    assert ("other sex" in " ".join(calls.notes)) == (x != 0)


@pytest.mark.parametrize(
    ("xp", "xq", "y", "settings", "expected"),
    [
        (0, 0.58, 0, {}, [("X", 110, 300, 3)]),
        (0, -1, 0, {}, [("X", 110, 300, 1)]),
        (0, 0.58, -20, {}, [("X", 110, 300, 3)]),
        (1, 0, -20, {}, [("X", 110, 300, 1)]),
        (-1, 0, 4, {}, [("X", 110, 300, 2)]),
        (0, -1, -1, {}, [("X", 0, 110, 2)]),
        (0, 0.8, -4, FEMALE_VS_MALE, [("X", 0, 110, 1)]),
        (-1, 0.58, 0, {}, [("X", 0, 110, 1), ("X", 110, 300, 3)]),
    ],
)
def test_change_of_one_arm_of_x(call, xp, xq, y, settings, expected):
    events = ("X", 0, 110, xp), ("X", 110, 300, xq), ("Y", 0, 300, y)
    profile = make_sample(*CLONAL, *events)
    arm_scale = replace(profile, start=20 * profile.start, end=20 * profile.end)
    assert_variants(call(arm_scale, **settings), expected)


def test_slight_gain_of_x_beside_a_measured_y_is_not_a_female():
    assert infer_germline(make_sample(("X", 0, 300, 0.25))).sex == "unknown"
    assert infer_germline(make_sample(("X", 0, 300, 0.25), ("Y", 0, 300, -3))).sex == "female"


def test_variants_on_male_x_count_from_one_copy(call):
    events = ("X", 0, 300, -1), ("X", 40, 80, 1), ("X", 200, 230, -4)
    calls = call(make_sample(*events, names=WITH_X))
    assert_variants(calls, [("X", 40, 80, 2), ("X", 200, 230, 0)])
    if calls.posterior is not None:
        most_probable = np.array(calls.states)[calls.posterior[[2420, 2460, 2615]].argmax(axis=1)]
        assert most_probable.tolist() == [1, 2, 0]


def test_male_panel_of_x_alone_counts_from_one_copy(call):
    calls = call(make_sample(("X", 44, 52, 1), names=("X",), probes=79), sex="male")
    assert_variants(calls, [("X", 44, 52, 2)])
    assert set(calls.germline_copy_number) == {1}


def test_assembly_gap_in_y_does_not_make_a_male_sample_female(call):
    events = ("X", 0, 300, -1), ("Y", 0, 130, -1), ("Y", 130, 300, -20)
    assert_variants(call(make_sample(*events)), [("Y", 130, 300, 0)])


def test_x_among_roman_numerals_is_no_sex_chromosome(call):
    names = ("chrI", "chrII", "chrIX", "chrX", "chrXI", "NC_001224.1")
    calls = call(make_sample(("chrX", 0, 300, -1), names=names))
    assert {(name, copy_number) for name, *_, copy_number in list_variants(calls)} == {("chrX", 1)}


@pytest.mark.parametrize(
    ("events", "names", "settings"),
    [
        ([*IMPURE, ("X", 0, 300, -0.415)], WITH_X, {}),
        ([("1", 0, 300, -1), ("X", 0, 300, -1), ("Y", 0, 300, -20)], WITH_Y, {}),
        ([("1", 0, 300, -1), ("X", 0, 300, -1)], WITH_X, FEMALE_VS_FEMALE),
        ([("1", 0, 300, -0.74), ("2", 0, 300, 0.49), ("X", 0, 300, 0.26)], WITH_X, FEMALE_VS_MALE),
    ],
)
def test_female_tumour_loses_x_as_it_loses_chromosome_1(call, events, names, settings):
    profile = make_sample(*events, names=names)
    calls = call(profile, **settings)
    assert infer_germline(profile, **settings).sex != "male"
    assert calls.path[2550] == calls.path[50] and calls.germline_copy_number.min() != 1


@pytest.mark.parametrize("cell_fraction", [0.3, 0.4, 0.5])
@pytest.mark.parametrize("settings", [{"sex": "female"}, FEMALE_VS_FEMALE])
def test_mosaic_loss_of_x_in_a_stated_female(cell_fraction, settings):
    profile = make_sample(("X", 0, 300, np.log2(1 - cell_fraction / 2)), names=WITH_X, noise=0.1)
    assert_variants(create_caller(**settings).call(profile), [("X", 0, 300, 1)])


def test_par1_distinguishes_mosaic_loss_of_x_from_compression():
    caller = create_caller("cbs", **FEMALE_VS_MALE)
    assert_variants(caller.call(make_human_sample(0.6, 0, -4)), [])
    assert set(caller.call(make_human_sample(0.6, -0.4, -4)).path[2400:3950]) == {1}


@pytest.mark.parametrize("is_build_stated", [True, False])
@pytest.mark.parametrize("build", X_BINS)
def test_normal_male_has_diploid_pars_on_each_build(call, build, is_build_stated):
    calls = call(make_human_sample(-1, 0, -1, build, is_build_stated=is_build_stated))
    par1_stop, par2_first, _ = X_BINS[build]
    assert not calls.variant_mask.any() and calls.copy_number[-4:].tolist() == [2, 1, 2, 1]
    assert (calls.bounds[-4:-2] - 2400).tolist() == [par1_stop, par2_first]


def test_normal_female_against_a_male_has_no_loss_of_the_pars(call):
    calls = call(make_human_sample(1, 0, -5))
    assert not calls.variant_mask.any() and calls.copy_number[-2:].tolist() == [2, 0]


@pytest.mark.parametrize(("x", "y", "chromosome"), [(0, 0, "X"), (-1, 1, "Y")])
def test_extra_sex_chromosome_in_a_male(call, x, y, chromosome):
    calls = call(make_human_sample(x, 0.58, y), **MALE_VS_FEMALE)
    x_copy_number, y_copy_number = calls.path[[3000, -50]]
    assert {"X": x_copy_number, "Y": y_copy_number} == {"X": 1, "Y": 1} | {chromosome: 2}
    assert calls.path[2410] == 3


def test_stated_male_with_unshifted_x_is_asked_for_the_reference_sex(call):
    calls = call(make_sample(), sex="male")
    assert not calls.variant_mask.any() and "`reference_sex`" in calls.notes[0]


def test_loss_of_par1_in_a_male(call):
    profile = make_human_sample(-1, 0, -1)
    profile.log2[2400:2428] -= 1
    calls = call(profile)
    assert_variants(calls, [("X", 0, 28, 1)])
    assert calls.germline_copy_number[calls.variant_mask].tolist() == [2]


def test_par_reads_divided_between_x_and_y_are_no_loss(call):
    assert_variants(call(make_human_sample(-1, -1, -1, y_start=0)), [])
    without_y = call(make_human_sample(-1, -1, None))
    assert_variants(without_y, [])
    assert "divided between X and Y" in " ".join(without_y.notes)


def test_background_on_a_female_y_is_not_a_loss(call):
    profile = make_sample(("Y", 0, 300, -1.4))
    assert infer_germline(profile).sex == "unknown"  # a precise Y is measured, not background
    profile.log2[-300:] += np.random.default_rng(1).normal(0, 0.5, 300)
    calls = call(profile)
    assert not calls.variant_mask.any() and calls.copy_number[-1] == 0
    assert calls.log2[-1] == pytest.approx(-1.4, abs=0.1)


@pytest.mark.parametrize("settings", [{}, {"sex": "female"}, FEMALE_VS_FEMALE, FEMALE_VS_MALE])
def test_real_female_against_a_mixed_sex_baseline(benchmark_data_directory, settings):
    (profile,) = read_profiles(benchmark_data_directory / "formats/penncnv-mother.txt.gz")
    calls = create_caller(**settings).call(profile)
    # Her alleles show a 5 Mb run of homozygosity at the centromere, which is copy-neutral.
    assert set(calls.table().query("chromosome == 'X'").copy_number) == {2}
    assert calls.quality.sex == "female"


def test_normalisation_converts_labels_and_is_idempotent():
    profile = make_sample(("X", 0, 300, -1), ("X", 0, 20, 1), names=WITH_X)
    labels = np.repeat([2, 2, 1, 0, -1], [2400, 20, 260, 10, 10]).astype(np.int8)
    caller = create_caller("cbs", **MALE_VS_FEMALE)
    (normalised,) = caller.normalise_profiles([replace(profile, copy_number=labels)])
    assert normalised.copy_number[[0, 2400, 2420, 2680, 2690]].tolist() == [2, 4, 2, 0, -1]
    assert caller.normalise_profiles([normalised]) == [normalised]


def test_restored_neighbours_with_one_absolute_copy_number_are_merged():
    profile = make_sample(("X", 0, 300, -1), names=("1", "X"))
    germline = infer_germline(profile)
    relative = Calls(
        germline.normalise_profile(profile),
        "test",
        bounds=np.array([0, 300, 310, 340, 400, 600]),
        copy_number=np.array([2, 3, 4, 12, 2], np.int8),
        log2=np.array([0, 0.6, 1, 2.6, 0]),
        intervals=BreakpointIntervals(*np.arange(20).reshape(4, 5)),
    )
    calls = germline.restore_calls(relative)
    assert calls.profile is profile and calls.bounds.tolist() == [0, 300, 340, 400, 600]
    assert calls.copy_number.tolist() == [2, 2, 6, 1]
    assert calls.log2 == pytest.approx([0, -0.1, 1.6, -1], abs=0.02)
    assert [limits[1] for limits in calls.intervals] == [1, 6, 12, 17]
