"""Lower bounds just below the figures in docs/accuracy.md, and calls on real files."""

import numpy as np
import pytest

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.datasets import load_dataset
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.methods import call_samples
from crfcnv_core.preprocessing.pipeline import read_profiles


def call_file(data_directory, name):
    return AdaptiveCRF().call(read_profiles(data_directory / "formats" / name)[0])


@pytest.mark.parametrize(
    ("name", "cohort", "min_f_scores", "max_mae"),
    [
        ("simulated", False, {0: 0.77, 2: 0.935}, 0.005),
        ("spliced", False, {2: 0.675, 5: 0.8}, 0.0276),
        ("wavy", False, {0: 0.836, 2: 0.972}, 0.000108),
        ("coriell", False, {0: 0.83, 2: 0.94}, 0.0002),
        ("coriell", True, {0: 0.89, 2: 0.97}, 0.00015),
    ],
)
def test_accuracy_on_the_benchmark_sets(
    benchmark_data_directory, name, cohort, min_f_scores, max_mae
):
    profiles = read_profiles(benchmark_data_directory / f"{name}.tsv.gz")
    profiles = profiles[100:200] if name == "simulated" else profiles
    result = score_calls(call_samples(AdaptiveCRF(cohort=cohort), profiles))
    assert all(
        result.compute_f_score(tolerance) >= minimum for tolerance, minimum in min_f_scores.items()
    )
    assert result.mae <= max_mae


def test_calls_equal_the_four_calls_of_penncnv(benchmark_data_directory):
    calls = call_file(benchmark_data_directory, "penncnv-offspring.txt.gz")
    lines = (
        (benchmark_data_directory / "formats" / "penncnv-offspring.rawcnv").read_text().splitlines()
    )
    expected = {(line.split("-")[0], int(line.split("cn=")[1][0])) for line in lines}
    table = calls.table()[calls.variant_mask]
    assert {
        (f"chr{row.chromosome}:{row.start}", row.copy_number) for row in table.itertuples()
    } == expected
    assert calls.quality.sex == "male"


@pytest.mark.parametrize("name", ["tumour-panel.cnr.gz", "wgs-chr17.cnr.gz"])
def test_real_tumours_get_few_calls_whose_sign_matches_the_data(benchmark_data_directory, name):
    calls = call_file(benchmark_data_directory, name)
    agreement = (calls.copy_number - 2) * (calls.log2 - np.median(calls.profile.log2))
    assert 5 < calls.variant_mask.sum() < 60 and (agreement[calls.variant_mask] > 0).all()


def test_the_panels_cdkn2a_deletion_is_homozygous(benchmark_data_directory):
    calls = call_file(benchmark_data_directory, "tumour-panel.cnr.gz")
    assert set(calls.path[calls.profile.gene == "CDKN2A"]) == {0}


def test_cohort_keeps_the_common_glycophorin_variants(benchmark_data_directory):
    profiles = load_dataset("glycophorin")
    calls = list(call_samples(AdaptiveCRF(cohort=True), profiles))
    labels = np.concatenate([profile.copy_number for profile in profiles])
    predicted = np.concatenate([sample_calls.path for sample_calls in calls])
    assert (predicted[(labels >= 0) & (labels != 2)] != 2).mean() > 0.98
    assert score_calls(calls).mae < score_calls(call_samples(AdaptiveCRF(), profiles)).mae
