"""A project's report, which the dashboard and the command line both write."""

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.regions import parse_region
from crfcnv_core.project.project import Project
from crfcnv_dashboard.report.build import render_report
from crfcnv_dashboard.report.viewer import InitialView


def render_project_report(project: Project, annotator: Annotator | None = None) -> str:
    """Return the HTML report of the reviewed calls of `project`, with its primary method first.

    `annotator` replaces the project's own genes and tracks.
    """
    analysis = project.analysis
    return render_report(
        project.create_runs(),
        state_count=analysis.state_count,
        tolerance=analysis.tolerance,
        grid_method=analysis.crf,
        annotator=annotator or project.create_annotator(),
        initial_view=_get_initial_view(project),
    )


def _get_initial_view(project: Project) -> InitialView:
    """Return the sample and region that were on screen, as far as the project still has them."""
    profile = project.dataset.profiles_by_name.get(project.view.get("sample", ""))
    if profile is None:
        return InitialView()
    try:
        region, region_type = parse_region(project.view.get("region", ""), profile)
    except InputError:
        return InitialView(profile.name)
    zoom_range = () if region_type == "chromosome" else (region.start, region.end)
    return InitialView(profile.name, region.chromosome, zoom_range)
