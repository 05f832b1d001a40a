"""The state of one session, as params that the views read, set and subscribe to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import panel as pn
import param
from panel.io import hold
from panel.io.state import set_curdoc

from crfcnv_core.caller import Caller
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE, MAX_TOLERANCE
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.assemblies import CYTOBAND_BUILDS
from crfcnv_core.genome.gene_sources import collect_genes
from crfcnv_core.genome.regions import Region, choose_initial_chromosome, pad_region
from crfcnv_core.io.labels import Label
from crfcnv_core.methods import DEFAULT_METHOD, METHODS, create_caller, get_caller_type
from crfcnv_core.profile import Profile
from crfcnv_core.project.alterations import format_setting
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.history import find_undoable_edit
from crfcnv_core.project.project import Analysis, Project
from crfcnv_dashboard.jobs import Job, SessionThreads
from crfcnv_dashboard.messages import describe_label, format_message
from crfcnv_dashboard.panel_workarounds import can_update_document

type Severity = Literal["warning", "info", "success"]

TABS = ("Explore", "Compare", "Cohort", "Learn")
PANELS = (
    "Model grid",
    "Calls",
    "Disagreements",
    "Labels",
    "Calibration",
    "Detection",
    "Samples",
    "History",
)
CRF_METHODS = tuple(method for method in METHODS if issubclass(get_caller_type(method), LinearCRF))
# Settings of the default method that the user overrides for one sample at a time.
PER_SAMPLE_SETTINGS = ("centre", "purity", "sex", "reference_sex", "ploidy")
PROJECT_PARAMS = (
    "dataset",
    "curation",
    "history",
    "gene_file",
    "detached_curation",
    "track_files",
    "tracks",
)
NOTIFICATION_MILLISECONDS = {"warning": 12_000, "info": 4_000, "success": 4_000}


class Store(param.Parameterized):
    """Everything that one session shows.

    Setting a param draws nothing: it schedules a refresh, which calls the subscribers. The params
    named as the fields of Project and of Analysis hold the open project.

    Attributes:
        document: The session's Bokeh document.
        threads: The threads of the session's jobs.
        get_visible_range: Returns the (start, end) that the chromosome figure shows, in base
            pairs, or nothing for the whole chromosome. The figure's view replaces it.
    """

    dataset = param.Parameter(Dataset("", ()))
    project_key = param.String(doc="The selected project's key in the Workspace.")
    project_titles = param.Dict({}, doc="The title of each of the user's projects, by key.")
    failed_uploads = param.Parameter((), doc="The Samples of an upload that has no readable file.")
    recovery = param.Parameter(
        doc="The selected project's Recovery while it lacks inputs, or None."
    )
    sample = param.String()
    chromosome = param.String()
    zoom_range = param.List(doc="The last requested [start, end], or [] for the whole chromosome.")
    selection = param.Parameter(doc="The selected Region, or None.")
    methods = param.Parameter((), doc="The enabled methods, in the order of METHODS.")
    crf = param.Selector(objects=list(CRF_METHODS), doc="The CRF that the sliders and grid set.")
    preferred_method = param.Selector(objects=list(METHODS), doc="See `primary_method`.")
    settings = param.Dict({}, doc="The non-default settings of each method.")
    state_count = param.Integer(6, bounds=(3, 6))
    tolerance = param.Integer(
        DEFAULT_TOLERANCE, bounds=(0, MAX_TOLERANCE), doc="For matching breakpoints, in probes."
    )
    scheme = param.Selector(objects=list(SCHEMES), doc="The cross-validation scheme.")
    curation = param.Parameter(Curation())
    history = param.Parameter(())
    detached_curation = param.Dict({})
    runs = param.Dict({}, doc="The Run of each enabled method, derived from the params above.")
    visible_calls = param.Dict({}, doc="The current sample's Calls by method; None while pending.")
    call_errors = param.Dict({}, doc="Why a method failed on the current sample, by method.")
    fitted_model = param.Parameter(doc="The trained Caller whose settings the sidebar shows.")
    build = param.Selector(objects=[None, *sorted(CYTOBAND_BUILDS)], doc="None uses the file's.")
    gene_file = param.Parameter()
    gene_track = param.Parameter((), doc="The genes of an uploaded BED or GTF file.")
    track_files = param.Parameter(())
    tracks = param.Parameter(())
    annotator = param.Parameter(doc="Derived from the build, genes and tracks.")
    build_genes = param.Parameter((), doc="The current build's genes, once a job has loaded them.")
    tab = param.Selector(objects=list(TABS))
    panel = param.Selector(objects=list(PANELS), doc="The open panel of the Explore tab.")
    fold_number = param.Integer(0, bounds=(0, None), doc="The grid's fold, from 1; 0 is the mean.")
    measure = param.Selector(objects=["MAE", "F"], doc="The score that the grid shows.")
    is_select_mode = param.Boolean(doc="Whether a drag on the chromosome selects instead of pans.")
    is_export_open = param.Boolean(doc="Whether the export dialog is open.")
    is_dark = param.Boolean(doc="Whether the theme is dark.")
    lesson = param.String(doc="The key of the open lesson.")
    controls = param.Dict({}, doc="The text of each linked widget that was changed, by its key.")
    is_busy = param.Boolean(doc="Whether any job is showing partial results.")

    def __init__(self) -> None:
        super().__init__()
        self.document = pn.state.curdoc
        self.get_visible_range: Callable[[], Iterable[int]] = lambda: self.zoom_range
        self._notification_area = pn.state.notifications
        self._notification_queue: list[tuple[str, Severity]] = []
        self._jobs: list[Job] = []
        self.threads = SessionThreads()
        self._subscribers: list[Callable[[], None]] = []
        self._is_dirty = False
        run_inputs = ["dataset", "methods", "settings", "state_count", "scheme", "curation"]
        self.param.watch(self._update_runs, run_inputs)
        self._annotator_inputs: tuple[Any, ...] = ()
        self.param.watch(self._update_annotator, ["build", "gene_track", "tracks"])
        self._update_annotator()
        observable_params = [name for name in self.param if name != "is_busy"]
        self.param.watch(self._mark_dirty, observable_params, onlychanged=False)

    # Data set and navigation

    @property
    def profile(self) -> Profile:
        """The profile of the current sample."""
        return self.dataset.profiles_by_name[self.sample]

    def get_genes(self) -> Sequence[Gene]:
        """Return the genes of the gene track, or else of the build, and of the current profile."""
        shared_genes = self.gene_track or self.build_genes
        return self.dataset.cache.get_or_compute(collect_genes, self.profile, shared_genes)

    def get_project(self) -> Project:
        """Return the open project, without its view."""
        analysis = Analysis._make(getattr(self, name) for name in Analysis._fields)
        fields = {name: getattr(self, name) for name in PROJECT_PARAMS}
        return Project(analysis=analysis, genes=self.gene_track, **fields)

    def set_project(self, project: Project) -> None:
        """Replace the open project by an edited copy, and keep the view where it still exists."""
        fields = {name: getattr(project, name) for name in PROJECT_PARAMS}
        self.param.update(**fields, **project.analysis._asdict(), gene_track=project.genes)
        if self.sample not in self.dataset.profiles_by_name:
            self.set_location(self.dataset.profiles[0].name)
        elif len(self.profile) and self.chromosome not in self.profile.chromosomes:
            self.set_location(self.sample)

    def open_project(self, project: Project) -> None:
        """Show another project, at the default view of its data set."""
        dataset = project.dataset
        profile = next(filter(len, dataset.profiles), dataset.profiles[0])
        self.param.update(
            sample=profile.name,
            chromosome=choose_initial_chromosome(profile),
            zoom_range=[],
            selection=None,
            fold_number=0,
            panel="Model grid" if dataset.get_folds(project.analysis.scheme) else "Calls",
        )
        self.set_project(project)

    def set_location(
        self, sample: str, chromosome: str | None = None, zoom_range: Iterable[int] = ()
    ) -> None:
        """Move to a sample and clear the selection.

        Args:
            sample: Name of a sample of the data set.
            chromosome: If None, the current chromosome and zoom are kept where `sample` has that
                chromosome.
            zoom_range: (start, end) in base pairs, or empty for the whole chromosome.
        """
        profile = self.dataset.profiles_by_name[sample]
        changes: dict[str, Any] = {"sample": sample, "selection": None}
        if chromosome is not None or self.chromosome not in profile.chromosomes:
            changes["chromosome"] = chromosome or choose_initial_chromosome(profile)
            changes["zoom_range"] = list(zoom_range)
        self.param.update(**changes)

    def explore_location(
        self, sample: str, chromosome: str | None = None, zoom_range: Iterable[int] = ()
    ) -> None:
        """Call `set_location`, and open the Explore tab."""
        self.set_location(sample, chromosome, zoom_range)
        self.tab = "Explore"

    def select_region(self, region: Region, sample: str | None = None) -> None:
        """Select `region` in `sample`, by default the current one, and zoom to it."""
        profile = self.dataset.profiles_by_name[sample or self.sample]
        self.param.update(
            sample=profile.name,
            chromosome=region.chromosome,
            zoom_range=list(pad_region(profile, region)),
            selection=region,
        )

    # Methods and their settings

    @property
    def primary_method(self) -> str:
        """The method whose calls are listed and exported: the preferred one if it is enabled."""
        if self.preferred_method in self.runs:
            return self.preferred_method
        return next(iter(self.runs))

    def has_loaded_model(self, method: str) -> bool:
        """Return whether the user has loaded a model file for `method`."""
        return self.curation.model is not None and self.curation.model.name == method

    def supports_method(self, method: str) -> bool:
        """Return whether `method` can call the current data set."""
        return self.get_project().supports_method(method)

    def get_caller(self, method: str) -> Caller:
        """Return the loaded model for `method`, or else its configured caller."""
        if self.has_loaded_model(method):
            return self.curation.model
        return self.create_configured_caller(method)

    def create_configured_caller(self, method: str) -> Caller:
        """Return an untrained caller with the session's settings and state count."""
        return self.get_project().create_caller(method)

    def set_method_enabled(self, method: str, is_enabled: bool) -> None:
        """Add `method` to the enabled methods, or remove it."""
        methods = {*self.methods, method} if is_enabled else set(self.methods) - {method}
        self.set_methods(methods)

    def set_methods(self, methods: Iterable[str]) -> None:
        """Enable exactly `methods`. Raises ValueError for a name that is not in METHODS."""
        self.methods = tuple(sorted(set(methods), key=list(METHODS).index))

    def update_settings(self, method: str, changes: Mapping[str, Any]) -> None:
        """Change settings of `method`. An invalid value changes nothing and notifies the user."""
        settings = self._validate_settings(method, {**self.settings.get(method, {}), **changes})
        if settings is not None:
            self.settings = self.settings | {method: settings}

    def select_crf(self, crf: str, changes: Mapping[str, Any] | None = None) -> None:
        """Enable `crf`, make it the primary method, and apply `changes` to its settings."""
        self.param.update(crf=crf, preferred_method=crf)
        self.set_method_enabled(crf, True)
        self.update_settings(crf, changes or {})

    def _validate_settings(self, method: str, settings: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the parsed non-default settings, or notify the user and return None."""
        try:
            caller = create_caller(method, **settings)
        except InputError as error:
            self.show_notification(error.diagnostic)
            return None
        defaults = create_caller(method)
        values = {name: getattr(caller, name) for name in settings}
        return {name: value for name, value in values.items() if value != getattr(defaults, name)}

    def _update_annotator(self, *events: Any) -> None:
        """Keep the annotator, with its indices and downloads, through unrelated edits."""
        inputs = self.build, self.gene_track, self.tracks
        if inputs != self._annotator_inputs:
            self._annotator_inputs = inputs
            self.annotator = self.get_project().create_annotator()

    def _update_runs(self, *events: Any) -> None:
        project = self.get_project()
        runs = {method: project.create_run(method) for method in project.list_methods()}
        if runs != self.runs:
            self.runs = runs

    # Curation

    @property
    def can_undo(self) -> bool:
        """Whether `undo_edit` would change anything."""
        return find_undoable_edit(self.history) is not None

    def edit_curation(self, curation: Curation, description: str) -> None:
        """Replace the curation, as one entry of the history that `undo_edit` reverts."""
        self.set_project(self.get_project().edit_curation(curation, description))

    def undo_edit(self) -> None:
        """Revert the last `edit_curation`, if there is one. The selection follows a moved call."""
        previous_reviews = self.curation.get_reviews(self.sample, self.primary_method)
        self.set_project(self.get_project().undo_edit())
        reviews = self.curation.get_reviews(self.sample, self.primary_method)
        regions = {review.called_region: review.region for review in reviews}
        for previous in previous_reviews:
            if previous.region == self.selection and previous not in reviews:
                self.selection = regions.get(previous.called_region, previous.called_region)
                return

    def add_labels(self, labels: Sequence[Label]) -> None:
        """Add `labels`. Each replaces an existing label on exactly the same region."""
        summary = (
            describe_label(labels[0]) if len(labels) == 1 else format_count(len(labels), "label")
        )
        self.edit_curation(self.curation.add_labels(*labels), f"Added {summary}")

    def get_overrides(self) -> dict[str, Any]:
        """Return the settings that are overridden for the current sample."""
        return {
            row.setting: row.value
            for row in self.curation.overrides
            if row.sample == self.sample and row.is_applicable(self.dataset)
        }

    def update_overrides(self, changes: Mapping[str, Any]) -> None:
        """Change settings of the default method for the current sample only."""
        values = self._validate_settings(DEFAULT_METHOD, changes)
        if values is not None:
            curation = self.curation.set_overrides(self.dataset, self.sample, changes, values)
            settings = (format_setting(DEFAULT_METHOD, name, values[name]) for name in values)
            summary = ", ".join(settings) or f"estimate {', '.join(changes)}"
            self.edit_curation(curation, f"Calibrated {self.sample}: {summary}")

    # Subscribers, jobs and notifications

    def subscribe(self, callback: Callable[[], object], *names: str, **conditions: object) -> None:
        """Call `callback` now, and in each refresh after one of the named params has changed.

        Args:
            callback: Takes no arguments. It is deferred until a data set is open.
            *names: The params to observe.
            **conditions: Param values under which the subscriber is visible, such as
                `tab="Explore"`. The callback is deferred until they all hold.
        """
        previous_values: list[Any] | None = None

        def call_if_changed() -> None:
            nonlocal previous_values
            is_visible = all(getattr(self, name) == value for name, value in conditions.items())
            if not (is_visible and self.dataset.profiles):
                return
            values = [getattr(self, name) for name in names]
            if previous_values and all(map(_is_same_value, previous_values, values, strict=True)):
                return
            previous_values = values
            callback()

        self._subscribers.append(call_if_changed)
        call_if_changed()

    def create_job(self, background: bool = False) -> Job:
        """Return a new Job of this session. Set `background` for long computations."""
        executor = self.threads.background if background else self.threads.interactive
        job = Job(self.schedule_refresh, self.show_notification, executor)
        self._jobs.append(job)
        return job

    def show_notification(self, message: str, severity: Severity = "warning") -> None:
        """Queue a notification. `message` may be a Diagnostic, and is shown as plain text."""
        self._notification_queue.append((format_message(message), severity))
        self.schedule_refresh()

    def schedule_refresh(self) -> None:
        """Update the views on the next tick of the event loop. Safe to call from any thread."""
        self.document.add_next_tick_callback(self._refresh_views)

    def close(self) -> None:
        """Cancel all jobs and remove all subscribers. The Loader closes `threads`."""
        for job in self._jobs:
            job.cancel()
        self._subscribers.clear()

    def _mark_dirty(self, *events: Any) -> None:
        if self._subscribers and not self._is_dirty:
            self._is_dirty = True
            self.schedule_refresh()

    async def _refresh_views(self) -> None:
        """Do all drawing, under the document's lock and as one message to the browser.

        This is a coroutine because Bokeh runs plain callbacks off the event loop.
        """
        with set_curdoc(self.document):
            if can_update_document(self.document):
                with hold(self.document):
                    # Subscribers go first, to cancel stale jobs before those deliver results.
                    self._notify_subscribers()
                    for job in self._jobs:
                        job.deliver_update()
                        self._notify_subscribers()
                    self.is_busy = any(job.is_busy for job in self._jobs)
                    self._send_next_notification()
        for job in self._jobs:
            job.start_pending_request()

    def _notify_subscribers(self) -> None:
        """Call the subscribers in order of subscription, until they change no more params."""
        while self._is_dirty:
            self._is_dirty = False
            for subscriber in self._subscribers:
                subscriber()

    def _send_next_notification(self) -> None:
        """Send one per refresh: Panel corrupts a message with two, and the browser drops it."""
        if self._notification_queue:
            message, severity = self._notification_queue.pop(0)
            duration = NOTIFICATION_MILLISECONDS[severity]
            self._notification_area.send(message, type=severity, duration=duration)
            self.schedule_refresh()


def _is_same_value(old: Any, new: Any) -> bool:
    """Compare containers by identity, so that requesting the same `zoom_range` zooms again."""
    return old is new or (isinstance(old, str | int) and old == new)
