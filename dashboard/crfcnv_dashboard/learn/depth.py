"""The lesson on read depth, with one part of the model added at a time."""

from collections.abc import Iterator
from typing import NamedTuple, override

import numpy as np
from bokeh import models

from crfcnv_core.cohort.matrices import (
    CohortMatrices,
    build_cohort_matrices,
    compute_cluster_order,
)
from crfcnv_core.datasets import load_dataset
from crfcnv_core.teaching.coverage import STAGE_TITLES, call_all_stages, count_miscalled_bins
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.cohort_tables import COLOUR_SCALES
from crfcnv_dashboard.figures.columns import create_source
from crfcnv_dashboard.figures.track_data import BASES_PER_MB
from crfcnv_dashboard.learn.lesson import (
    EXPERIMENT_CACHE,
    Lesson,
    create_flexible_card,
    create_text_pane,
    create_toggle,
)
from crfcnv_dashboard.learn.markup import Metric, render_metric_cards
from crfcnv_dashboard.learn.plots import FONT_SIZE, create_flexible_figure
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.components import create_plot_pane

RAW_DEPTH_STAGE = -1  # precedes the indices of STAGE_TITLES
SIMULATED_DATASET = "simulated-depth"
LOADING_MESSAGE = "Calling the cohort…"
DOWNLOAD_MESSAGE = (
    "This data set is downloaded on first use: with no network, choose the simulated data."
)
KEY_TITLES = {
    "log2": "log₂ ratio of depth to usual depth",
    "expected": "Posterior mean copy number",
}


class _StageResult(NamedTuple):
    matrices: CohortMatrices
    error_count: int


class DepthLesson(Lesson):
    """Shows the cohort heatmap and the error count after each stage."""

    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        stage_indices = {title: index for index, title in enumerate(STAGE_TITLES)}
        self._stage_toggle = self.register_control(
            "stage", create_toggle({"Raw depth": RAW_DEPTH_STAGE} | stage_indices)
        )
        self._dataset_toggle = self.register_control(
            "data", create_toggle({"Simulated": SIMULATED_DATASET, "Glycophorin": "glycophorin"})
        )
        self._metrics_pane = create_text_pane(height=64, margin=5)
        self._image = create_source("depth-image", "image", "x", "dw", "dh")
        self._colour_bar = models.ColorBar(
            color_mapper=models.LinearColorMapper(
                COLOUR_SCALES["log2"].palette, low=0, high=1, nan_color=(0, 0, 0, 0)
            ),
            width=12,
        )
        self.build_layout(
            [self._stage_toggle, self._dataset_toggle],
            self._metrics_pane,
            create_flexible_card(create_plot_pane(self._create_heatmap())),
        )

    @override
    def update(self) -> None:
        dataset_name = self._dataset_toggle.value

        def iter_result() -> Iterator[list[_StageResult]]:
            yield EXPERIMENT_CACHE.get_or_compute(_compute_stages, dataset_name)

        # Unlike `run`, `stream` also calls back while the result is pending and after an error.
        self.job.stream(iter_result(), self._show_result)

    def _create_heatmap(self) -> models.Plot:
        plot = create_flexible_figure(
            "depth",
            x_range=models.DataRange1d(range_padding=0),
            y_range=models.DataRange1d(range_padding=0),
            x_axis_label="Position (Mb)",
            y_axis_label="Person, with similar people together",
        )
        plot.grid.visible = False
        mapper = self._colour_bar.color_mapper
        plot.image("image", "x", 0.5, "dw", "dh", source=self._image, color_mapper=mapper)
        self._colour_bar.update(
            background_fill_alpha=0,
            **style.get_text_properties("major_label_", FONT_SIZE),
            **style.get_text_properties("title_", FONT_SIZE),
        )
        plot.add_layout(self._colour_bar, "right")
        return plot

    def _show_result(self, results: list[list[_StageResult]], is_complete: bool) -> None:
        is_simulated = self._dataset_toggle.value == SIMULATED_DATASET
        if not results:
            message = LOADING_MESSAGE if is_simulated else f"{LOADING_MESSAGE} {DOWNLOAD_MESSAGE}"
            self._metrics_pane.object = message
            self._image.data = {name: [] for name in self._image.data}
            return
        stages, stage_index = results[0], self._stage_toggle.value
        if stage_index == RAW_DEPTH_STAGE:
            self._show_matrix(stages[0].matrices, "log2")
        else:
            self._show_matrix(stages[stage_index].matrices, "expected")
        reference = "the truth" if is_simulated else "Leffler et al."
        metrics = [
            Metric(title, f"{stage.error_count:,}", f"bins differ from {reference}")
            for title, stage in zip(STAGE_TITLES, stages, strict=True)
        ]
        self._metrics_pane.object = render_metric_cards(metrics, stage_index)

    def _show_matrix(self, matrices: CohortMatrices, measure: str) -> None:
        """Both data sets cover one chromosome, so one shift converts the axis to positions."""
        matrix, scale = matrices.measures[measure], COLOUR_SCALES[measure]
        start, end = np.subtract(matrices.window, matrices.segments.axis_shifts[0]) / BASES_PER_MB
        self._colour_bar.color_mapper.update(palette=scale.palette, low=scale.low, high=scale.high)
        self._colour_bar.title = KEY_TITLES[measure]
        self._image.data = {
            "image": [matrix.round(2)],
            "x": [start],
            "dw": [end - start],
            "dh": [len(matrix)],
        }


def _compute_stages(dataset_name: str) -> list[_StageResult]:
    """Every stage has its rows in the order that clusters the last stage's calls."""
    calls_by_stage = call_all_stages(load_dataset(dataset_name))
    order = compute_cluster_order(build_cohort_matrices(calls_by_stage[-1]).measures["expected"])
    return [
        _StageResult(build_cohort_matrices([calls[i] for i in order]), count_miscalled_bins(calls))
        for calls in calls_by_stage
    ]
