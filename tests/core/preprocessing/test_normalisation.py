"""Scales, centring, GC correction and the panel of normals, through `read_profiles`."""

import numpy as np
import pytest
from tables import format_rows, get_error_message, load_profiles, make_upload

from crfcnv_core.profile import EMPTY_BIN_LOG2


def format_track(values, width=100, chromosome="chr1"):
    rows = ([chromosome, i * width, (i + 1) * width, value] for i, value in enumerate(values))
    return format_rows(rows)


def format_point_table(**columns):
    """One probe at each position of chromosome 1, from 1."""
    rows = ([1, i + 1, *values] for i, values in enumerate(zip(*columns.values(), strict=True)))
    return format_rows([["chr", "pos", *columns], *rows])


@pytest.mark.parametrize(
    ("values", "scale_title", "expected_log2"),
    [
        ([0, -1, 1], "log2 ratios", [0, -1, 1]),
        ([0, 0, 0.5], "log2 ratios", [0, 0, 0.5]),
        ([1, 0.5, 2, -1, 1], "linear ratios", [0, -1, 1, 0]),
        ([2, 1, 4, 0, 2], "copy numbers", [0, -1, 1, EMPTY_BIN_LOG2, 0]),
        ([30, 15, 60], "read depth", [0, -1, 1]),
        ([0.1, 0.05, 0.2] * 20, "read depth", [0, -1, 1] * 20),
    ],
)
def test_unstated_scale_is_inferred_and_noted(values, scale_title, expected_log2):
    (profile,) = load_profiles(format_track(values))
    assert profile.log2 == pytest.approx(expected_log2)
    assert profile.notes[1].startswith(f"Assumed {scale_title}")


@pytest.mark.parametrize(
    ("scale", "value"),
    [("log2", 3), ("log10", 0.90309), ("ln", 2.07944), ("ratio", 8), ("copies", 16)],
)
def test_stated_scale_overrides_inference(scale, value):
    (profile,) = load_profiles(format_track([value]), scale=scale)
    assert profile.log2 == pytest.approx([3], abs=1e-4)


def test_depth_is_centred_on_autosomes_and_empty_bins_are_noted():
    content = format_track([40, 40, 0, 80]) + format_track([20] * 9, chromosome="chrX")
    (profile,) = load_profiles(content)
    assert profile.log2[:5] == pytest.approx([0, 0, EMPTY_BIN_LOG2, 1, -1])
    assert profile.depth[:4].tolist() == [40, 40, 0, 80]
    assert "may be assembly gaps" in profile.notes[-1]


def test_decoys_and_mitochondria_do_not_affect_centring():
    names = "chrM", "chrUn_KI270302v1", "chr1_KI270706v1_random", "GL000220.1"
    contigs = "".join(format_track([120], chromosome=name) for name in names)
    (profile,) = load_profiles(format_track([30]) + contigs)
    assert profile.log2 == pytest.approx([0, 2, 2, 2, 2])


def test_counts_are_divided_by_bin_width():
    rows = [["chr", "start", "end", "count"], [1, 0, 100, 10], [1, 100, 400, 30], [1, 400, 500, 10]]
    assert load_profiles(format_rows(rows))[0].log2 == pytest.approx([0, 0, 0])


def test_counts_may_have_thousands_separators():
    (profile,) = load_profiles(format_point_table(depth=["1,200", "600", "2,400"]))
    assert profile.depth.tolist() == [1200, 600, 2400]


def test_sample_without_reads_is_empty():
    good, failed = load_profiles(format_point_table(good=[30, 30], failed=[0, 0]), scale="depth")
    assert (len(good), len(failed)) == (2, 0)


def test_negative_depth_and_dye_swap_of_depth_are_rejected():
    message = get_error_message(format_track([5, -2]), scale="depth")
    assert "cannot be negative, but the minimum value is -2" in message
    assert "no dyes" in get_error_message(format_track([30, 31]), swap=True)


def test_reference_removes_capture_bias_and_masks_uncovered_bins():
    normal = make_upload(format_track([10, 50, 200, 0, 30, 30], chromosome="1"), "normal.bed")
    (profile,) = load_profiles(format_track([20, 100, 200, 0, 60, 0]), reference=normal)
    assert profile.start.tolist() == [0, 100, 200, 400, 500]
    assert profile.log2 == pytest.approx([0, 0, -1, 0, EMPTY_BIN_LOG2])


def test_reference_may_be_an_input_sample_or_a_panel():
    content = format_point_table(tumour=[10, 50, 80], normal=[20, 100, 80])
    (tumour,) = load_profiles(content, reference="normal")
    assert (tumour.name, tumour.log2) == ("tumour", pytest.approx([0, 0, 1]))
    panel = make_upload(format_point_table(A=[10, 50, 40], B=[20, 100, 80], C=[900, 50, 40]))
    assert load_profiles(content, reference=panel)[1].log2 == pytest.approx([0, 0, 0])


def test_upload_cannot_name_a_path_as_its_reference(tmp_path):
    path, content = tmp_path / "normal.bed", format_track([30, 30])
    path.write_text(content)
    assert "neither a file nor another" in get_error_message(content, reference=str(path))


def test_stated_scale_also_applies_to_the_reference():
    rows = [["chr", "start", "end", "coverage"], [1, 0, 100, 10], [1, 100, 400, 30]]
    content = format_rows(rows)
    (profile,) = load_profiles(content, reference=make_upload(content), scale="counts")
    assert profile.log2 == pytest.approx(0)


def test_failed_normal_is_excluded_and_noted():
    depth = [10, 20, 30, 40]
    sample = format_point_table(depth=depth)
    panel = make_upload(format_point_table(good=depth, bad=[1, 0, 0, 0]))
    (profile,) = load_profiles(sample, reference=panel)
    assert profile.log2 == pytest.approx([0] * 4)
    assert "Normals excluded for low coverage: bad." in profile.notes
    empty_panel = make_upload(format_point_table(depth=[0]), "empty.tsv")
    assert get_error_message(sample, reference=empty_panel).startswith("empty.tsv")


@pytest.mark.parametrize("option", ["reference", "gc"])
@pytest.mark.parametrize("width", [50, 200])
def test_track_with_another_bin_size_is_rejected(option, width):
    track = make_upload(format_track([40] * 20, width), "other.bed")
    message = get_error_message(format_track([30] * 10), **{option: track})
    assert message.startswith("other.bed: ")
    assert "same bin size" in message


@pytest.mark.parametrize(
    ("values", "cause"), [([40, 250], "its maximum is 250"), ([0.4, 0], "only 50% of its values")]
)
def test_track_without_gc_content_is_rejected(values, cause):
    track = make_upload(format_track(values), "gc.bed")
    message = get_error_message(format_track([30, 30]), gc=track)
    assert message.startswith("gc.bed: ")
    assert cause in message


@pytest.mark.parametrize("is_gc_a_column", [True, False])
def test_gc_correction_preserves_a_gain_and_masks_gaps(is_gc_a_column):
    gc = np.random.default_rng(0).uniform(0.3, 0.6, 3000).round(3)
    expected_log2 = np.repeat([0, 1, 0], [1000, 100, 1900])
    depth = 100 * 2 ** (expected_log2 - 20 * (gc - 0.4) ** 2)
    gc[:5], depth[:10] = -1, 0
    if is_gc_a_column:
        (profile,) = load_profiles(format_point_table(**{"GC%": 100 * gc, "depth": depth}))
    else:
        (profile,) = load_profiles(format_track(depth), gc=make_upload(format_track(gc), "gc.bed"))
    assert profile.missing_count == 5
    assert profile.log2[:5].tolist() == [EMPTY_BIN_LOG2] * 5
    assert profile.log2[5:] == pytest.approx(expected_log2[10:], abs=0.08)
    assert "Corrected for GC content." in profile.notes


def test_gc_correction_applies_to_the_ratio_when_the_reference_lacks_gc():
    gc = np.linspace(0.3, 0.6, 600)
    depth = 100 * np.exp(4 * gc)
    normal = make_upload(format_point_table(depth=depth))
    (profile,) = load_profiles(format_point_table(depth=depth, gc=gc), reference=normal)
    assert profile.log2 == pytest.approx(0, abs=1e-9)
