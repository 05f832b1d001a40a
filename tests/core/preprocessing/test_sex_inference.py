"""Calls on X and Y from read depth, with sexes that are inferred and not stated."""

import crfcnv
import numpy as np
import pandas as pd
import pytest

BIN_COUNTS = {**dict.fromkeys("123456", 200), "X": 310, "Y": 40}
X_OFFSET = 1200
PAR1_BINS = 6  # on X; as in a genome with Y's copy masked, Y has no bins there
# The mean copy numbers of X and Y.
KARYOTYPES = {
    "F": (2, 0.02),
    "M": (1, 1),
    "XXY": (2, 1),
    "XYY": (1, 2),
    "X0": (1, 0),
    "lost Y": (1, 0.2),
}
BINS = pd.DataFrame(
    [(name, i * 500_000 + 1) for name, count in BIN_COUNTS.items() for i in range(count)],
    columns=["chr", "pos"],
)
BINS.loc[BINS.chr == "Y", "pos"] += 3_000_000


def simulate_depth(karyotype, seed, *events):
    """An event is (first bin, stop bin, copy number) on X."""
    copy_number = np.repeat([2.0] * 6 + [*KARYOTYPES[karyotype]], list(BIN_COUNTS.values()))
    copy_number[X_OFFSET : X_OFFSET + PAR1_BINS] = sum(KARYOTYPES[karyotype])
    for first, stop, event_copy_number in events:
        copy_number[X_OFFSET + first : X_OFFSET + stop] = event_copy_number
    return np.random.default_rng(seed).poisson(150 * copy_number)


def call_variants(depth, normals="", **settings):
    """`normals` has one letter, F or M, for each sample of the reference panel."""
    panel = {f"n{i}": simulate_depth(karyotype, i + 1) for i, karyotype in enumerate(normals)}
    reference = BINS.assign(**panel) if normals else None
    result = crfcnv.call(crfcnv.read(BINS.assign(depth=depth), reference=reference), **settings)
    return result.variants()[["chromosome", "probes", "copy_number"]].to_numpy().tolist()


@pytest.mark.parametrize("normals", ["", "F", "MM", "FMFM"])
@pytest.mark.parametrize(
    ("karyotype", "events", "expected"),
    [
        ("F", [], []),
        ("M", [], []),
        ("XXY", [], [["X", 6, 3], ["X", 304, 2]]),
        ("F", [(110, 310, 1)], [["X", 200, 1]]),
        ("M", [(110, 310, 2)], [["X", 200, 2]]),
        ("M", [(50, 70, 0)], [["X", 20, 0]]),
    ],
)
def test_variants_do_not_depend_on_reference_sex(karyotype, events, expected, normals):
    assert call_variants(simulate_depth(karyotype, 0, *events), normals) == expected


@pytest.mark.parametrize("normals", ["", "F", "M"])
def test_residual_y_distinguishes_loss_of_y_from_loss_of_x(normals):
    assert call_variants(simulate_depth("X0", 0), normals) == [["X", 310, 1]]
    expected = [] if normals == "F" else [["X", 6, 1], ["Y", 40, 0]]
    assert call_variants(simulate_depth("lost Y", 0), normals) == expected


@pytest.mark.parametrize("x_capture_bias", [0.5, 1.8])
@pytest.mark.parametrize("karyotypes", ["FM", "MF"])
def test_capture_bias_of_a_small_panel_is_not_evidence_of_sex(x_capture_bias, karyotypes):
    bias = np.where(BINS.chr == "X", x_capture_bias, 1)
    sample, normal = (
        BINS.assign(depth=simulate_depth(karyotype, seed) * bias)[: X_OFFSET + 40]
        for seed, karyotype in enumerate(karyotypes)
    )
    assert crfcnv.call(crfcnv.read(sample, reference=normal, build="hg38")).variants().empty


@pytest.mark.parametrize("seed", [0, 10, 16])
def test_mosaic_loss_of_x_in_a_female_is_called_against_a_male_reference(seed):
    assert call_variants(simulate_depth("F", seed, (0, 310, 1.25)), "M") == [["X", 310, 1]]


def test_sex_is_unknown_without_sex_chromosomes():
    autosomes = BINS.assign(depth=simulate_depth("F", 0))[:X_OFFSET]
    assert crfcnv.call(autosomes).quality().sex[0] == "unknown"


def test_stated_reference_sex_is_ignored_without_a_reference():
    variants = call_variants(simulate_depth("XYY", 0), sex="male", reference_sex="male")
    assert variants == [["X", 6, 3], ["Y", 40, 2]]


def test_gain_beside_par1_in_a_male_excludes_par1():
    assert call_variants(simulate_depth("M", 0, (0, 20, 2))) == [["X", 14, 2]]
