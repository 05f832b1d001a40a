import pytest

from crfcnv_core.datasets import load_dataset
from crfcnv_core.evaluation.paper_tables import (
    CBS_CALLS,
    CBS_SEGMENTS,
    CRF_FIXED,
    CRF_SELECTED,
    GROUND_TRUTH,
    HMM_TRAINED,
    PUBLISHED_TABLE_2,
    compute_coriell_tables,
    compute_simulated_tables,
)


@pytest.mark.usefixtures("benchmark_data_directory")
def test_the_published_hyperparameters_reproduce_the_coriell_segment_counts():
    count_table, f_table = compute_coriell_tables(load_dataset("coriell"))
    rows = {row.label: row for row in count_table.rows}
    assert tuple(rows[CRF_FIXED].recomputed) == rows[CRF_SELECTED].published
    assert (rows[GROUND_TRUTH].recomputed[-1], rows[GROUND_TRUTH].published[-1]) == (58, 60)
    assert rows[CBS_SEGMENTS].recomputed[-1] > 2 * rows[CBS_CALLS].recomputed[-1]
    f_scores = {row.label: row.recomputed for row in f_table.rows}
    assert f_scores[CRF_FIXED] == pytest.approx([0.912, 0.982, 0.982, 0.982, 0.982], abs=5e-4)
    assert f_scores[HMM_TRAINED][0] > f_scores[CRF_SELECTED][0]
    assert "0.912" in f_table._repr_html_()
    assert "(0.638)" in f_table._repr_html_()


def test_simulated_tables_are_complete_and_name_their_simulation():
    for table in compute_simulated_tables((2, 2, 2)):
        assert "our own simulation" in table.caption
        for row in table.rows:
            assert len(row.recomputed) == len(table.columns)
            assert len(row.published) in {0, len(table.columns)}
            assert min(row.recomputed) > 0.3


def test_the_published_counts_sum_to_their_totals():
    assert all(sum(row[:-1]) == row[-1] for row in PUBLISHED_TABLE_2.values())
