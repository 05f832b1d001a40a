"""The plots that the Python API returns: interactive in a notebook, and static for papers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from pathlib import Path

from bokeh import models
lazy from matplotlib.figure import Figure

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.analysis import CohortAnalysis
from crfcnv_core.cohort.matrices import MEASURES, CohortMatrices, build_cohort_matrices
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.comparison import count_true_segments, evaluate_method
from crfcnv_core.evaluation.cross_validation import GridResult, aggregate_folds
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, MAX_TOLERANCE
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.regions import Region, pad_region, parse_region
from crfcnv_core.io.atomic import PathLike, check_output_path, open_atomic
from crfcnv_dashboard.figures.cohort import CohortHeatmap
from crfcnv_dashboard.figures.cohort_tables import compute_axis_window
from crfcnv_dashboard.figures.comparison import TRUTH_KEY, FScoreFigure, SegmentCountFigure
from crfcnv_dashboard.figures.track_data import TrackData
from crfcnv_dashboard.report.viewer import (
    InitialView,
    build_track_data,
    compute_viewer_height,
    render_document,
    render_viewer,
)
lazy from crfcnv_dashboard.figures.grid_heatmap import GridHeatmap  # HoloViews is slow to import
lazy from crfcnv_dashboard.publication.cohort import draw_cohort
lazy from crfcnv_dashboard.publication.evaluation import draw_comparison, draw_grid
lazy from crfcnv_dashboard.publication.sample import draw_genome, draw_region
lazy from crfcnv_dashboard.publication.style import render_figure

GRID_HEIGHT = 240  # pixels
FRAME_PADDING = 30  # pixels that the iframe adds to a single figure's height
MAX_SHOWN_CALL_LENGTH = 10**7  # bases; a gene's plot shows both ends of a shorter call on it
HTML_SUFFIXES = ("html", "htm")
STATIC_SUFFIXES = ("pdf", "svg", "png")


@dataclass(frozen=True, repr=False)
class Plot:
    """A plot that displays itself in a notebook, and saves as a page or as a figure for a paper.

    Attributes:
        render_page: Returns the self-contained document, and its height in pixels.
        draw_figure: Returns the static figure.
        files: The input files, which `save` may not overwrite.
    """

    render_page: Callable[[], tuple[str, int]]
    draw_figure: Callable[[], Figure]
    files: Sequence[PathLike] = ()

    @cached_property
    def _page(self) -> tuple[str, int]:
        return self.render_page()

    @property
    def html(self) -> str:
        """The interactive plot, as a self-contained document."""
        return self._page[0]

    def render(self, suffix: str) -> bytes:
        """Return the content of a file of one of HTML_SUFFIXES or STATIC_SUFFIXES."""
        if suffix in HTML_SUFFIXES:
            return self.html.encode(errors="replace")
        return render_figure(self.draw_figure, suffix)

    def save(self, path: PathLike) -> None:
        """Write `path` atomically: a page if it ends in .html, or a .pdf, .svg or .png figure."""
        suffix = get_plot_suffix(path)
        check_output_path(path, self.files)
        content = self.render(suffix)
        with open_atomic(path) as file:
            file.buffer.write(content)

    def _repr_html_(self) -> str:
        html, height = self._page
        return (
            '<iframe title="Plot" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:{height}px;border:0" srcdoc="{escape(html)}">'
            "</iframe>"
        )


def get_plot_suffix(path: PathLike) -> str:
    """Return the format that `path` ends in, or raise InputError if no plot is saved in it."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in HTML_SUFFIXES + STATIC_SUFFIXES:
        raise InputError(f"{path}: a plot's file name must end in .pdf, .svg, .png or .html.")
    return suffix


def plot_calls(
    calls: Sequence[Calls],
    region: str | None = None,
    sample: str | None = None,
    annotator: Annotator | None = None,
) -> Plot:
    """Plot probes and calls. The page has every sample, and the static figure has the initial view.

    Args:
        calls: Any mix of samples and methods.
        region: The chromosome, span or gene shown first. By default the page shows the chromosome
            of the first variant, and the static figure the genome.
        sample: Name of the sample shown first; by default the first with any probe.
        annotator: Gives the genes; by default, those of each sample's file and build.
    """
    samples = build_track_data(calls, annotator)
    names = [track_data.profile.name for track_data in samples]
    if sample is None:
        sample = next((item.profile.name for item in samples if len(item.profile)), names[0])
    if sample not in names:
        raise InputError(f"There is no sample {sample!r}.")
    track_data = samples[names.index(sample)]
    chromosome = window = gene = None
    if region is not None:
        chromosome, window, gene = _resolve_region(str(region), track_data)  # accept 8 for "8"

    def render_page() -> tuple[str, int]:
        view = InitialView(sample, chromosome, window[1:] if window else ())
        html = render_viewer("viewer.html", samples, {"title": "Calls"}, initial_view=view)
        return html, compute_viewer_height(samples)

    return Plot(render_page, partial(draw_sample, track_data, chromosome, window, gene))


def draw_sample(
    track_data: TrackData,
    chromosome: str | None = None,
    window: Region | None = None,
    gene: str | None = None,
) -> Figure:
    """Return `draw_region` of the arguments, or without `chromosome` the whole genome."""
    if not len(track_data.profile):
        raise InputError(f"{track_data.profile.name} has no probes to draw.")
    if chromosome is None:
        return draw_genome(track_data)
    return draw_region(track_data, chromosome, window, gene)


def _resolve_region(text: str, track_data: TrackData) -> tuple[str, Region | None, str | None]:
    """Return the chromosome, the window on it unless that is all of it, and any gene's name."""
    genes = list(map(Gene._make, track_data.genes))
    region, region_type = parse_region(text, track_data.profile, genes)
    if region_type != "point":
        return region.chromosome, region if region_type == "span" else None, None
    start, end = pad_region(track_data.profile, region)
    for call in _find_focal_calls(next(iter(track_data.available_calls.values())), region):
        flank = (call.end - call.start) // 2
        start, end = min(start, call.start - flank), max(end, call.end + flank)
    name = next((gene.name for gene in genes if gene.name.upper() == text.strip().upper()), None)
    return region.chromosome, Region(region.chromosome, max(start, 0), end), name


def _find_focal_calls(calls: Calls, region: Region) -> list[Region]:
    """Return the variants of at most MAX_SHOWN_CALL_LENGTH that overlap `region`."""
    start, end = calls.spans
    mask = calls.chromosome_index == calls.profile.chromosomes.index(region.chromosome)
    mask &= calls.variant_mask & (start < region.end) & (end > region.start)
    mask &= end - start <= MAX_SHOWN_CALL_LENGTH
    spans = zip(start[mask].tolist(), end[mask].tolist(), strict=True)
    return [Region(region.chromosome, *span) for span in spans]


def plot_cohort(
    analysis: CohortAnalysis,
    calls: Sequence[Calls] = (),
    measure: str = "calls",
    cluster: bool = False,
    region: str | None = None,
) -> Plot:
    """Plot a heatmap of samples by position, beneath the frequencies and the recurrent regions.

    Args:
        analysis: The cohort.
        calls: The calls that its segments came from, if the measures are to use the probes.
        measure: A key of MEASURES.
        cluster: Whether to order the samples by hierarchical clustering.
        region: The chromosome, span or gene to show; by default the genome.
    """
    if measure not in MEASURES:
        raise InputError(f"There is no measure {measure!r}: choose from {', '.join(MEASURES)}.")
    cohort = analysis.segments
    if not len(cohort.rows):
        raise InputError("The cohort has no segments to draw.")
    window = None
    if region is not None:
        window = compute_axis_window(cohort, *analysis.find_region(str(region)))
    matrices = build_cohort_matrices(calls, cohort, window)

    def render_page() -> tuple[str, int]:
        heatmap = create_cohort_heatmap(analysis, matrices, measure, cluster)
        return _render_figures({"cohort": heatmap.figure}, MEASURES[measure], heatmap.height)

    def draw_figure() -> Figure:
        labels = analysis.list_region_labels()
        return draw_cohort(matrices, measure, cluster, analysis.regions, labels)

    return Plot(render_page, draw_figure)


def create_cohort_heatmap(
    analysis: CohortAnalysis,
    matrices: CohortMatrices,
    measure: str = "calls",
    cluster: bool = False,
) -> CohortHeatmap:
    """Return the interactive figure of `plot_cohort`, zoomed to the window of `matrices`."""
    heatmap = CohortHeatmap()
    heatmap.show(matrices, measure, cluster)
    heatmap.zoom_to(matrices.window)
    heatmap.mark_regions(analysis.regions)
    heatmap.mark_genes(analysis.list_peak_genes(), analysis.genes)
    return heatmap


def plot_comparison(calls: Sequence[Calls], state_count: int | None = None) -> Plot:
    """Plot each method's segment counts and, if the samples have labels, its accuracy.

    Args:
        calls: The calls of any methods on the same samples.
        state_count: Number of states to which labels and calls are merged for scoring, if any.
    """
    calls_by_method: dict[str, dict[str, Calls]] = {}
    for sample_calls in calls:
        calls_by_sample = calls_by_method.setdefault(sample_calls.method, {})
        if calls_by_sample.setdefault(sample_calls.profile.name, sample_calls) is not sample_calls:
            raise InputError(
                f"There are two results of {sample_calls.method}; compare one of each."
            )
    if len({frozenset(names) for names in calls_by_method.values()}) != 1:
        raise InputError("A comparison needs one or more results, all on the same samples.")
    evaluations = [
        evaluate_method(method, list(calls_by_sample.values()), state_count=state_count)
        for method, calls_by_sample in calls_by_method.items()
    ]
    profiles = {sample_calls.profile.name: sample_calls.profile for sample_calls in calls}
    true_counts = count_true_segments(list(profiles.values()), state_count)

    def render_page() -> tuple[str, int]:
        counts = SegmentCountFigure("segment-counts", draw_lines=False, height=GRID_HEIGHT)
        counts_by_method = {item.method: item.segment_counts for item in evaluations}
        counts.show_counts(list(profiles), {TRUTH_KEY: true_counts} | counts_by_method)
        figures = {"counts": counts.figure}
        if any(item.score.is_f_defined for item in evaluations):
            curves = FScoreFigure(height=GRID_HEIGHT)
            curves.show_scores(evaluations)
            figures["curves"] = curves.figure
        return _render_figures(figures, "Comparison", GRID_HEIGHT * len(figures))

    return Plot(render_page, lambda: draw_comparison(evaluations, true_counts))


def plot_grid(
    results: Iterable[GridResult], tolerance: int = DEFAULT_TOLERANCE, measure: str = "MAE"
) -> Plot:
    """Plot a heatmap of the validation score over u and σ².

    Args:
        results: Grid results of any number of folds.
        tolerance: Breakpoint matching tolerance of F, in probes; the API's `extent`.
        measure: "MAE" or "F".
    """
    if measure not in {"MAE", "F"}:
        raise InputError(f"There is no measure {measure!r}: choose from MAE, F.")
    if tolerance not in range(MAX_TOLERANCE + 1):
        raise InputError(f"The match extent must be from 0 to {MAX_TOLERANCE}, not {tolerance!r}.")
    heatmap = create_grid_heatmap(results, tolerance, measure)
    return Plot(
        partial(_render_figures, {"grid": heatmap.figure}, measure, GRID_HEIGHT),
        lambda: draw_grid(heatmap, tolerance, measure),
    )


def create_grid_heatmap(
    results: Iterable[GridResult], tolerance: int, measure: str = "MAE"
) -> GridHeatmap:
    """Return the figure of `plot_grid`, with the scores summed over the folds."""
    heatmap = GridHeatmap(height=GRID_HEIGHT, min_height=GRID_HEIGHT)
    heatmap.show(aggregate_folds(results), tolerance, measure)
    return heatmap


def _render_figures(
    figures: dict[str, models.LayoutDOM], title: str, height: int
) -> tuple[str, int]:
    return render_document("page.html", figures, {"title": title}), height + FRAME_PADDING
