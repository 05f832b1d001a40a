from types import SimpleNamespace

import crfcnv
import pytest
from crfcnv_dashboard.views.figure_export import create_figure_controls

from crfcnv_core.project.loading import create_report_dataset
from crfcnv_core.project.run import create_runs


@pytest.mark.parametrize(
    ("figure", "expected_text"),
    [("Region", "chromosome 2"), ("Genome", "S02"), ("Cohort", "S01"), ("Comparison", "Segments")],
)
def test_a_button_downloads_the_selected_figure(figure, expected_text):
    dataset = create_report_dataset(crfcnv.simulate(2, chromosomes=2))
    store = SimpleNamespace(
        dataset=dataset,
        runs=create_runs(dataset, ["hmm"]),
        primary_method="hmm",
        profile=dataset.profiles[1],
        chromosome="2",
        get_visible_range=tuple,
        call_errors={},
        gene_track=(),
        build=None,
        state_count=6,
    )
    files = []
    select, _, svg_button, _ = create_figure_controls(store, lambda render: files.append(render()))
    select.value = figure
    svg_button.clicks += 1
    ((name, content),) = files
    assert name == f"{figure.lower()}.svg" and expected_text in content.decode()
