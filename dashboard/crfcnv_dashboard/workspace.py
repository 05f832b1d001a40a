"""The projects of one session, of which the Store shows one."""

from collections.abc import Mapping
from dataclasses import replace

from crfcnv_core.datasets import DATASETS
from crfcnv_core.diagnostics import InputError
from crfcnv_core.project.cache import count_array_bytes
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.project import Project
from crfcnv_core.project.recovery import Recovery
from crfcnv_dashboard.permalinks import OVERRIDE_PREFIX, apply_query, build_query
from crfcnv_dashboard.state import Store

SERVED_KEY = "served"  # of the data that the server was started with
UPLOAD_KEY = "uploaded"  # of the samples that are uploaded while a built-in data set is open
# For the uploaded files and the probes of one session: four full uploads. Set by hand.
MAX_SESSION_BYTES = 10**9


class Workspace:
    """Keeps each project's edits, settings and view while another is open.

    A project's key is a key of DATASETS, SERVED_KEY, UPLOAD_KEY, or that of a project file.

    Args:
        store: The session's state, which has the current values of the open project.

    Attributes:
        selected_key: The open project, or else the one whose missing inputs are shown.
    """

    def __init__(self, store: Store) -> None:
        self.selected_key = ""
        self._store = store
        self._open_key = ""
        self._projects: dict[str, Project | Recovery] = {}

    def get_open_project(self) -> Project:
        """Return the project that the Store holds, with its view."""
        query = build_query(self._store)
        view = {key: query[key] for key in query if not key.startswith(OVERRIDE_PREFIX)}
        return replace(self._store.get_project(), view=view)

    def get_projects(self) -> dict[str, Project | Recovery]:
        """Return every project by key, with the current state of the open one."""
        current = {self._open_key: self.get_open_project()} if self._open_key else {}
        return self._projects | current

    def is_showing(self, key: str) -> bool:
        """Return whether the page shows the project `key`, or else the inputs that it needs."""
        is_pending = isinstance(self._projects.get(key), Recovery)
        return key == self.selected_key and (key == self._open_key or is_pending)

    def get_upload_key(self) -> str:
        """Return the key of the project that an upload adds to: never a built-in data set."""
        return UPLOAD_KEY if self.selected_key in DATASETS else self.selected_key

    def create_project(self, dataset: Dataset) -> Project:
        """Return a project on `dataset` with the open one's method settings, model and genes."""
        current, project = self._store.get_project(), Project.from_dataset(dataset)
        return replace(
            project,
            analysis=project.analysis._replace(settings=current.analysis.settings),
            curation=Curation(model=current.curation.model),
            gene_file=current.gene_file,
            genes=current.genes,
        )

    def select_project(
        self, key: str, project: Project | Recovery, query: Mapping[str, str] | None = None
    ) -> None:
        """Store `project` under `key`, and show it at its own view and then at that of `query`."""
        self._projects = self.get_projects() | {key: project}
        self.selected_key = key
        if isinstance(project, Project):
            self._open_key = key
            self._store.open_project(project)
            apply_query(self._store, {**project.view, **(query or {})})
        elif key == self._open_key:
            self._open_key = ""
        self.publish_projects()

    def update_project(self, key: str, project: Project) -> None:
        """Replace the project under `key`, and show it if it has samples, keeping an open view."""
        if not project.dataset.profiles:
            self.replace_projects({key: project})
        elif key == self._open_key == self.selected_key:
            self._store.set_project(project)
            self._projects[key] = project
            self.publish_projects()
        else:
            self.select_project(key, project)

    def replace_projects(self, projects: Mapping[str, Project | Recovery | None]) -> None:
        """Store `projects` without showing them. None removes the project of that key."""
        merged = {**self.get_projects(), **projects}
        self._projects = {key: project for key, project in merged.items() if project is not None}
        if self._open_key in projects:
            self._open_key = ""  # the Store's values are stale
        self.publish_projects()

    def close(self, projects: Mapping[str, Project | Recovery]) -> None:
        """Keep `projects` as the final state, since the figures that hold the view are gone."""
        self._projects, self._open_key = dict(projects), ""

    def check_memory(self, key: str, dataset: Dataset, shared: Project | None) -> None:
        """Raise InputError if `dataset` under `key` would take the session past its limit.

        Samples that the built-in data sets or the `shared` one hold are not counted.
        """
        datasets = [
            project.dataset
            for other_key, project in self._projects.items()
            if isinstance(project, Project) and other_key != key
        ]
        samples = {sample for item in (*datasets, dataset) for sample in item.samples}
        shared_samples = shared.dataset.samples if shared else ()
        files = {file for sample in samples for file in sample.get_files().values()}
        files -= {file for sample in shared_samples for file in sample.get_files().values()}
        profiles = [sample.profile for sample in samples.difference(shared_samples)]
        byte_count = sum(len(file.content) for file in files) + count_array_bytes(profiles)
        if byte_count > MAX_SESSION_BYTES:
            raise InputError(
                f"This page would hold {byte_count / 1e6:,.0f} MB of samples, above its limit of "
                f"{MAX_SESSION_BYTES / 1e6:,.0f} MB: remove some, or pass them to `crfcnv serve`."
            )

    def publish_projects(self) -> None:
        """Set the Store's params that describe the projects, which calls their subscribers."""
        selected = self._projects.get(self.selected_key)
        titles = {
            key: _get_title(key, project)
            for key, project in self._projects.items()
            if key not in DATASETS and (isinstance(project, Recovery) or project.dataset.profiles)
        }
        uploads = self._projects.get(UPLOAD_KEY)
        dataset = uploads.dataset if isinstance(uploads, Project) else Dataset("", ())
        self._store.param.update(
            project_key=self.selected_key,
            project_titles=titles,
            failed_uploads=() if dataset.profiles else dataset.samples,
            recovery=selected if isinstance(selected, Recovery) else None,
        )


def _get_title(key: str, project: Project | Recovery) -> str:
    if key in (SERVED_KEY, UPLOAD_KEY):
        title = project.draft.title if isinstance(project, Recovery) else project.dataset.title
        return f"{key.capitalize()}: {title}"
    return key
