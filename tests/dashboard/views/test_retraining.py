import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

LABELS = """chromosome\tstart\tend\tcopy_number
2\t10000001\t20000000\t4
1\t1\t20000000\t3
"""


def test_retraining_is_previewed_and_names_the_label_that_it_leaves_out(open_dashboard, tmp_path):
    log2 = np.random.default_rng(0).normal(0, 0.1, (4, 300))
    log2[1:3, 100:200] += 0.58
    table = {
        "chromosome": np.repeat([1, 2, 3, 4], 300),
        "position": np.tile(np.arange(1, 301) * 100_000, 4),
        "log2": log2.ravel(),
    }
    pd.DataFrame(table).to_csv(tmp_path / "case.tsv", sep="\t", index=False)
    (tmp_path / "labels.tsv").write_text(LABELS)
    dashboard = open_dashboard(dataset="coriell-pair", methods="crf")
    dashboard.upload_files(tmp_path / "case.tsv")
    dashboard.wait_for_text("Read case.tsv")
    dashboard.click_tab("Labels")
    dashboard.upload_files(tmp_path / "labels.tsv", label="Load labels")
    dashboard.wait_for_text("Retrain to learn from them")

    for button, summary in (("Cancel", "Retrain to learn from them"), ("Apply", "Retrained.")):
        dashboard.click_button("Retrain")
        dashboard.wait_for_text("Retraining would change 1 region in 1 sample. Left out")
        dashboard.wait_for_text("case 1:1-20,000,000.")
        dashboard.click_button(button)
        dashboard.wait_for_text(summary)
    dashboard.page.get_by_role("cell", name="left out", exact=True).wait_for()
