"""Which sample a saved label belongs to, when two patients' samples have one name."""

import crfcnv
import pytest
from projects import make_upload

from crfcnv_core.io.labels import Label, format_labels
from crfcnv_core.io.source import Upload

FIRST, SECOND = (make_upload(f"{seed}.tsv", "Tumour", seed=seed) for seed in (1, 2))
LABELS = [Label("Tumour", "1", 0, 1_000_000, 4)]


def count_labels(samples):
    return samples.summary().labelled.tolist()


def test_saved_labels_follow_the_data_through_order_name_and_options():
    identities = {profile.name: profile.identity for profile in crfcnv.read([FIRST, SECOND])}
    labels = Upload("labels.tsv", format_labels(LABELS, identities).encode())
    assert count_labels(crfcnv.read([SECOND, FIRST], labels=labels)) == [0, 10]
    renamed = Upload("new.tsv", FIRST.content.replace(b"Tumour", b"P7"))
    assert count_labels(crfcnv.read(renamed, labels=labels, swap=True)) == [10]
    other = crfcnv.read(SECOND, labels=labels)
    assert count_labels(other) == [0] and "were saved for other data" in other.notes[-1]
    with pytest.raises(crfcnv.InputError, match="would count as neutral"):
        crfcnv.read(SECOND, labels=labels, rest_neutral=True)


def test_version_1_labels_match_by_name_with_a_warning_if_it_is_repeated():
    labels = Upload(
        "v1.tsv", b"sample\tchromosome\tstart\tend\tcopy_number\nTumour\t1\t1\t1000000\t4\n"
    )
    samples = crfcnv.read([SECOND, FIRST], labels=labels)
    assert count_labels(samples) == [10, 0]
    assert "several samples are named 'Tumour'" in samples[0].notes[-1]
    assert "several" not in crfcnv.read(FIRST, labels=labels).notes[-1]
