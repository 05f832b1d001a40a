"""HTML documents with embedded figures, and the sample viewer that `viewer.js` drives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, override

from bokeh import events, models
from bokeh.document import Document
from bokeh.embed import components
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.calls import Calls
from crfcnv_core.cohort.genes import collect_genes_by_build
from crfcnv_core.diagnostics import InputError
from crfcnv_dashboard.figures import style
from crfcnv_dashboard.figures.chromosome import ChromosomeFigure
from crfcnv_dashboard.figures.cohort import CLICK_TOLERANCE
from crfcnv_dashboard.figures.downsampling import BUCKET_COUNT, POINTS_PER_BUCKET
from crfcnv_dashboard.figures.elements import POSITION_AXIS_LABEL
from crfcnv_dashboard.figures.genome import GenomeFigure
from crfcnv_dashboard.figures.tables import TABLE_STYLE
from crfcnv_dashboard.figures.track_data import (
    BASES_PER_MB,
    REPEAT_SUFFIX,
    Track,
    TrackData,
    describe_method,
)
from crfcnv_dashboard.report.payload import serialise_samples

TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True)

# Heights in pixels.
CONTROLS_HEIGHT = 70
GENOME_HEIGHT = 130
PROBES_HEIGHT = 240
TRACK_HEIGHT = 30


class InitialView(NamedTuple):
    """What a document shows when it opens.

    Attributes:
        sample: The sample's name; by default the first.
        chromosome: By default that of the sample's first variant.
        zoom_range: The start and end in bases, or empty for the whole chromosome.
        method: In a report, the primary method; by default the first.
    """

    sample: str | None = None
    chromosome: str | None = None
    zoom_range: Sequence[int] = ()
    method: str | None = None


@dataclass(frozen=True, eq=False)
class _SharedTrackData(TrackData):
    """Builds the track of a build's 20,000 genes once for all samples with the same chromosomes."""

    gene_tracks: dict[tuple[Any, ...], Track] = field(default_factory=dict)

    @override
    def _build_gene_track(self) -> Track:
        key = id(self.genes), self.profile.chromosomes
        if key not in self.gene_tracks:
            self.gene_tracks[key] = super()._build_gene_track()
        return self.gene_tracks[key]


def build_track_data(
    calls: Sequence[Calls], annotator: Annotator | None = None, state_count: int | None = None
) -> list[TrackData]:
    """Group calls by sample name, keeping the order of samples and of methods.

    Args:
        calls: Any mix of samples and methods. A repeated method gets a track of its own.
        annotator: Gives the genes and the build; by default, each sample's own.
        state_count: Number of states to which the ground-truth labels are merged, if any.

    Returns:
        One view model per sample.
    """
    if not calls:
        raise InputError("There are no calls to show.")
    calls_by_sample: dict[str, dict[str, Calls]] = {}
    for sample_calls in calls:
        calls_by_method = calls_by_sample.setdefault(sample_calls.profile.name, {})
        method_key = sample_calls.method
        while method_key in calls_by_method:
            method_key += REPEAT_SUFFIX
        calls_by_method[method_key] = sample_calls

    annotator = annotator or Annotator()
    profiles = [next(iter(methods.values())).profile for methods in calls_by_sample.values()]
    genes_by_build = collect_genes_by_build(profiles, annotator)
    gene_tracks: dict[tuple[Any, ...], Track] = {}
    return [
        _SharedTrackData(
            profile,
            calls_by_method,
            state_count,
            build=annotator.build,
            genes=genes_by_build[profile.build],
            user_tracks=annotator.list_tracks(),
            gene_tracks=gene_tracks,
        )
        for profile, calls_by_method in zip(profiles, calls_by_sample.values(), strict=True)
    ]


def compute_viewer_height(samples: Sequence[TrackData]) -> int:
    """Return the height in pixels of the controls and both figures of the viewer."""
    return CONTROLS_HEIGHT + GENOME_HEIGHT + _compute_chromosome_height(samples)


def render_viewer(
    template_name: str,
    samples: Sequence[TrackData],
    context: Mapping[str, Any],
    initial_view: InitialView,
    extra_figures: Mapping[str, models.LayoutDOM] | None = None,
    cases: Sequence[Mapping[str, Any]] = (),
) -> str:
    """Return an HTML document with the genome and chromosome figures of `samples`.

    Args:
        template_name: "viewer.html", or a template that extends it.
        samples: The samples to embed.
        context: Further template variables, including "title".
        initial_view: What is shown first.
        extra_figures: Further figures by name. A click on "cohort" opens that call.
        cases: For a report, what `describe_case` gives for each sample.
    """
    genome = GenomeFigure(height=GENOME_HEIGHT)
    chromosome = ChromosomeFigure(is_live=False, height=_compute_chromosome_height(samples))
    figures = {"genome": genome.figure, "chromosome": chromosome.figure, **(extra_figures or {})}
    _connect_script(figures, genome, chromosome, is_report=bool(cases))

    methods = {key: describe_method(key) for sample in samples for key in sample.calls}
    sample_names = [sample.profile.name for sample in samples]
    payload = serialise_samples(samples, cases) | {
        "initial_view": {
            "sample_index": sample_names.index(initial_view.sample or sample_names[0]),
            "chromosome": initial_view.chromosome,
            "zoom_range": [position / BASES_PER_MB for position in initial_view.zoom_range],
        },
        "axis_label": POSITION_AXIS_LABEL,
        "bucket_count": BUCKET_COUNT,
        "points_per_bucket": POINTS_PER_BUCKET,
        "methods": {
            key: {"title": method.title, "colour": method.colour} for key, method in methods.items()
        },
    }
    return render_document(
        template_name, figures, {"payload": payload, "sample_names": sample_names, **context}
    )


def render_document(
    template_name: str, figures: dict[str, models.LayoutDOM], context: Mapping[str, Any]
) -> str:
    """Return an HTML document with BokehJS inlined.

    Args:
        template_name: "page.html", or a template that extends it.
        figures: The figures, by their names in the template.
        context: Further template variables, including "title".
    """
    figure_script, figure_divs = components(figures)
    bokeh_scripts = Resources("inline", components=["bokeh"], log_level="warn").js_raw
    return TEMPLATES.get_template(template_name).render(
        bokeh_scripts=bokeh_scripts,
        figure_script=figure_script,
        figures=figure_divs,
        style=style,
        table_style=TABLE_STYLE,
        **context,
    )


def _connect_script(
    figures: Mapping[str, models.LayoutDOM],
    genome: GenomeFigure,
    chromosome: ChromosomeFigure,
    is_report: bool,
) -> None:
    """Put the figures in one document, which passes its models and clicks to `viewer.js`."""
    genome.figure.js_on_event(events.Tap, models.CustomJS(code="viewer.handleGenomeTap(cb_obj)"))
    cohort_chromosomes = None
    if cohort := figures.get("cohort"):
        plot = cohort.select_one({"name": "cohort"})
        code = f"viewer.handleCohortTap(cb_obj, {CLICK_TOLERANCE} * (range.end - range.start))"
        plot.js_on_event(events.Tap, models.CustomJS(args={"range": plot.x_range}, code=code))
        cohort_chromosomes = cohort.select_one({"name": "cohort-chromosomes"})
    document = Document()
    with document.models.freeze():
        for figure in figures.values():
            document.add_root(figure)
    arguments = {
        "genome": {"sources": genome.sources, "models": genome.named_models},
        "chromosome": {"sources": chromosome.sources, "models": chromosome.named_models},
        "cohortChromosomes": cohort_chromosomes,
    }
    code = "window.viewer = new Viewer(genome, chromosome, cohortChromosomes)"
    if is_report:
        code += "; new Report(viewer)"
    document.js_on_event(events.DocumentReady, models.CustomJS(args=arguments, code=code))


def _compute_chromosome_height(samples: Sequence[TrackData]) -> int:
    return PROBES_HEIGHT + TRACK_HEIGHT * max(len(sample.tracks) for sample in samples)
