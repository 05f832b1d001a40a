"""Allele-specific calls, against simulated truth and the published figures of real files."""

from dataclasses import replace

import numpy as np
import pytest

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles
from crfcnv_core.runs import compute_offsets
from crfcnv_core.simulate.karyotypes import simulate_alleles, simulate_karyotype
from crfcnv_core.simulate.tumours import build_evenly_spaced_profile

PROBE_COUNT = 300  # on each chromosome, which spans 100 Mb
OFFSETS = compute_offsets([PROBE_COUNT] * 22)


def make_profile(copies, purity, *, depth=None, is_matched=True, compression=0.6, seed=0):
    rng = np.random.default_rng(seed)
    total = copies.sum(axis=0)
    log2 = (1 if depth else compression) * np.log2(purity * total / 2 + 1 - purity)
    log2 += rng.normal(0, 0.15, len(log2))
    profile = build_evenly_spaced_profile("S", log2 - np.median(log2), total, OFFSETS)
    alleles = simulate_alleles(rng, copies, purity, profile.start, depth)
    if not is_matched:
        alleles.genotype[:] = np.nan
    return replace(profile, alleles=alleles)


def make_diploid_copies():
    return np.ones((2, OFFSETS[-1]), np.int8)


def compute_accuracy(calls, copies):
    minor = calls.expand_to_probes(calls.minor_copy_number)
    return np.mean((calls.path == copies.sum(axis=0)) & (minor == copies.min(axis=0)))


@pytest.mark.parametrize("is_doubled", [False, True])
@pytest.mark.parametrize(
    ("purity", "depth", "is_matched"),
    [(0.4, None, True), (0.9, None, False), (0.5, 60, False), (1.0, 60, True)],
)
def test_states_purity_and_ploidy_are_recovered(is_doubled, purity, depth, is_matched):
    copies = simulate_karyotype(np.random.default_rng(1), OFFSETS, is_doubled)
    calls = AdaptiveCRF().call(make_profile(copies, purity, depth=depth, is_matched=is_matched))
    assert compute_accuracy(calls, copies) > 0.95
    assert calls.quality.purity == pytest.approx(purity, abs=0.03)
    assert calls.quality.allelic.ploidy == pytest.approx(copies.sum(axis=0).mean(), abs=0.05)
    assert calls.quality.allelic.is_genome_doubled == is_doubled


@pytest.mark.parametrize("settings", [{"ploidy": 3.8}, {"purity": 0.43, "ploidy": 3.8}])
def test_a_fixed_ploidy_selects_the_doubled_solution(settings):
    copies = simulate_karyotype(np.random.default_rng(1), OFFSETS, False)
    settings["ploidy"] = 2 * copies.sum(axis=0).mean()
    calls = AdaptiveCRF(**settings).call(make_profile(copies, 0.6))
    assert compute_accuracy(calls, 2 * copies) > 0.95
    assert calls.quality.purity == pytest.approx(0.6 / (2 - 0.6), abs=0.02)


def test_waves_without_imbalance_leave_the_ploidy_undetermined():
    profile = make_profile(make_diploid_copies(), 1.0)
    offsets = profile.expand_to_probes(np.random.default_rng(0).normal(0, 0.06, 22))
    calls = AdaptiveCRF().call(replace(profile, log2=profile.log2 + offsets))
    columns = calls.get_quality_columns()
    assert (columns["purity"], columns["ploidy"]) == ("unknown", "undetermined")
    assert not calls.variant_mask.any()


def test_mosaic_events_get_their_own_cell_fractions():
    copies, fraction = make_diploid_copies(), np.ones(OFFSETS[-1])
    copies[:, :300], fraction[:300] = [[0], [2]], 0.2
    copies[0, 600:900], fraction[600:900] = 0, 0.45
    copies[:, 1200:1320] = [[0], [2]]  # a constitutional run of homozygosity
    calls = AdaptiveCRF().call(make_profile(copies, fraction, is_matched=False))
    variants = calls.table()[calls.variant_mask]
    assert variants.copy_number.tolist() == [2, 1, 2]
    assert variants.minor_copy_number.tolist() == [0, 0, 0]
    assert variants.cell_fraction.tolist() == pytest.approx([0.2, 0.45, 1], abs=0.04)


def test_the_alleles_alone_explain_copy_neutral_loh():
    copies = make_diploid_copies()
    copies[:, :300] = [[0], [2]]
    explanation = AdaptiveCRF().explain_region(make_profile(copies, 0.7), 0, 300)
    assert explanation.format_states()[0] == "2 (minor 0)"
    assert sum(explanation.contributions.values()) > 2
    assert list(explanation.contributions)[:2] == ["Log ratios", "Allele fractions"]


def test_labels_constrain_the_total():
    copies = simulate_karyotype(np.random.default_rng(1), OFFSETS, False)
    labels = np.full(OFFSETS[-1], -1, np.int8)
    labels[50:100] = 5
    calls = AdaptiveCRF().call_constrained(replace(make_profile(copies, 0.6), copy_number=labels))
    assert (calls.path[50:100] >= 5).all()
    assert compute_accuracy(calls, copies) > 0.95


def test_too_few_snps_give_the_calls_without_alleles():
    profile = make_profile(make_diploid_copies(), 1.0)
    calls = AdaptiveCRF().call(replace(profile, alleles=profile.alleles.select_snps(slice(50))))
    assert calls.minor_copy_number is None
    assert any("alleles are not used" in note for note in calls.notes)


@pytest.mark.parametrize("sex", ["female", "male"])
def test_heterozygosity_on_x_gives_the_sex(sex):
    profile = make_profile(make_diploid_copies(), 1.0, is_matched=False)
    if sex == "male":
        profile.alleles.baf[-PROBE_COUNT:] = profile.alleles.baf[-PROBE_COUNT:].round()
    calls = AdaptiveCRF().call(replace(profile, chromosomes=(*profile.chromosomes[:-1], "X")))
    assert calls.quality.sex == sex
    assert not calls.variant_mask.any()


def call_file(directory, name, **option_files):
    options = ReadOptions(**{key: directory / value for key, value in option_files.items()})
    return AdaptiveCRF().call(read_profiles(directory / name, options)[0])


def test_real_tumours_have_their_published_purity(benchmark_data_directory):
    directory = benchmark_data_directory / "formats"
    stomach = call_file(directory, "snp-pileup-stomach.csv.gz")
    assert stomach.quality.purity == pytest.approx(0.89, abs=0.04)
    assert stomach.quality.allelic.ploidy == pytest.approx(2.07, abs=0.1)
    files = {"reference": "purecn-normal.txt.gz", "alleles": "purecn.vcf.gz"}
    exome = call_file(directory, "purecn-tumor.txt.gz", **files)
    assert exome.quality.purity == pytest.approx(0.65, abs=0.04)


def test_a_real_germline_array_has_penncnvs_deletions_and_no_loh(benchmark_data_directory):
    calls = call_file(benchmark_data_directory / "formats", "penncnv-offspring.txt.gz")
    variants = calls.table()[calls.variant_mask]
    assert variants.start.tolist() == [3974670, 55127597, 81181640, 10440279]
    assert variants.copy_number.tolist() == [1, 0, 1, 1]
