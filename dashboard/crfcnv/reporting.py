"""Writing a report file, for the Python interface and the command line."""

from collections.abc import Mapping, Sequence
from typing import Any

from crfcnv_dashboard.report.build import render_report

from crfcnv.results import Samples
from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.caller import Caller
from crfcnv_core.io.atomic import PathLike, check_output_path, open_atomic
from crfcnv_core.project.loading import create_report_dataset
from crfcnv_core.project.pipeline import list_model_files
from crfcnv_core.project.run import choose_scoring_state_count, create_runs


def write_report(
    samples: Samples,
    path: PathLike,
    methods: Sequence[str] | None,
    settings: Mapping[str, Any],
    *,
    model: Caller | PathLike | None,
    title: str | None,
    annotator: Annotator,
    annotation_files: Sequence[PathLike],
) -> None:
    """Call the samples and write their report.

    `annotator` gives the genes and tracks that were read from `annotation_files`. The other
    arguments are those of `crfcnv.report`.
    """
    input_files = [*samples.files, *list_model_files(model), *annotation_files]
    check_output_path(path, input_files)
    dataset = create_report_dataset(samples, input_files, title)
    runs = create_runs(dataset, methods, settings, model)
    html = render_report(
        runs,
        state_count=choose_scoring_state_count(runs),
        grid_method="paper-crf",
        annotator=annotator,
    )
    with open_atomic(path, input_files) as file:
        file.write(html)
