"""The default method on patients' samples, with the bounds of docs/accuracy.md."""

import crfcnv
import pandas as pd
import pytest

from benchmarks.real_scores import count_arm_calls, count_label_errors


def measure_homozygous_megabases(calls):
    deletions = calls.table().query("copy_number == 0 and chromosome not in ('Y', 'chrY')")
    return (deletions.end - deletions.start).sum() / 1e6


def read_truth(path):
    return pd.read_csv(path, sep="\t", dtype={"chromosome": str})


@pytest.fixture(scope="module")
def melanomas(benchmark_data_directory):
    result = crfcnv.call(sorted((benchmark_data_directory / "melanoma").glob("*.cnr.gz")))
    return {calls.profile.name: calls for calls in result}


def test_neuroblastomas_agree_with_their_labels(benchmark_data_directory):
    directory = benchmark_data_directory / "neuroblastoma"
    labels = read_truth(directory / "labels-systematic.tsv")
    result = crfcnv.call(directory / "profiles.tsv.gz")
    total = pd.DataFrame(
        count_label_errors(calls, labels[labels["sample"] == calls.profile.name])
        for calls in result
    ).sum()
    assert (total.false_positives + total.false_negatives) / total.labels < 0.11
    assert total.false_negatives <= 30
    assert max(map(measure_homozygous_megabases, result)) < 20


def test_melanoma_arms_agree_with_the_arrays(benchmark_data_directory, melanomas):
    arms = read_truth(benchmark_data_directory / "melanoma" / "arms.truth.tsv")
    total = pd.DataFrame(
        count_arm_calls(calls, arms[arms["sample"] == name], name.endswith("N"))
        for name, calls in melanomas.items()
    ).sum()
    assert 2 * total.matched_arms / (total.true_arms + total.called_arms) > 0.93
    assert total.normal_megabases / total.normals < 35


def test_melanomas_have_no_broad_homozygous_deletion(melanomas):
    assert max(map(measure_homozygous_megabases, melanomas.values())) < 20


def test_most_normals_have_no_purity(melanomas):
    purities = [calls.quality.purity for name, calls in melanomas.items() if name.endswith("N")]
    assert purities.count(None) >= 0.75 * len(purities)


def test_an_amplification_gets_its_copy_number(melanomas):
    calls = melanomas["TR_95_T"]
    copy_numbers = calls.copy_number.repeat(calls.table().probes)
    assert 20 < copy_numbers[calls.profile.gene == "CDK4"].max() < 40


@pytest.mark.parametrize(("reference", "max_error"), [(None, 0.022), ("reference.wig", 0.015)])
def test_tumour_fractions_of_a_titration(benchmark_data_directory, reference, max_error):
    directory = benchmark_data_directory / "titration"
    reference_path = reference and directory / reference
    result = crfcnv.call(crfcnv.read(directory / "counts.tsv.gz", reference=reference_path))
    purity = pd.Series({calls.profile.name: calls.quality.purity or 0 for calls in result})
    expected = read_truth(directory / "truth.tsv").set_index("sample").fraction
    assert abs(purity - expected).mean() < max_error
    assert (purity[expected >= 0.06] >= 0.03).all() and (purity[expected == 0] < 0.03).all()
