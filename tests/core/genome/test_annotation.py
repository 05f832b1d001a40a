import numpy as np

from crfcnv_core.genome.annotation import (
    Gene,
    Track,
    extract_genes,
    load_cytobands,
    merge_gene_intervals,
)
from crfcnv_core.profile import Profile


def test_exons_merge_but_distant_copies_of_a_name_stay_apart():
    exons = [Gene("1", 900, 950, "A"), Gene("1", 100, 200, "A"), Gene("2", 5, 9, "A")]
    distant_copy = Gene("1", 50_000_000, 50_000_100, "A")
    assert merge_gene_intervals([distant_copy, *exons]) == [
        ("1", 100, 950, "A"),
        distant_copy,
        ("2", 5, 9, "A"),
    ]


def test_a_profiles_gene_column_gives_spans_without_placeholders():
    start = np.array([0, 100, 200, 300, 9_000_000])
    cells = ["A", "A,B", "Antitarget", "A", "A"]
    profile = Profile.from_arrays(np.zeros(5), "1", start, start + 50, gene=cells)
    assert extract_genes(profile) == [
        ("1", 0, 350, "A"),
        ("1", 100, 150, "B"),
        ("1", 9_000_000, 9_000_050, "A"),
    ]


def test_every_alias_of_a_build_has_its_cytobands():
    assert load_cytobands("b37") == load_cytobands("GRCh37") == load_cytobands("hg19") != ()
    assert load_cytobands(None) == load_cytobands("mm10") == ()


def test_long_track_is_drawn_with_its_nearest_intervals_merged(monkeypatch):
    monkeypatch.setattr("crfcnv_core.genome.annotation.MAX_DRAWN_INTERVALS", 3)
    rows = [
        ("2", 0, 5, "e"),
        ("1", 0, 50, "a"),
        ("1", 10, 20, "b"),
        ("1", 55, 60, "c"),
        ("1", 90, 99, "d"),
    ]
    assert Track("common", tuple(map(Gene._make, rows))).drawn_intervals == [
        ("1", 0, 60, "3 intervals"),
        ("1", 90, 99, "d"),
        ("2", 0, 5, "e"),
    ]
