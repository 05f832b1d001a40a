"""Loads data into a session: by name, by upload, or from the snapshot kept across a reload."""

import secrets
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from crfcnv_core.datasets import DATASETS
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.io.file_pairs import join_file_pairs
from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.io.source import Upload
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.detection import is_project_file
from crfcnv_core.project.loading import (
    is_builtin_dataset_loaded,
    load_builtin_dataset,
    replace_samples,
)
from crfcnv_core.project.project import Project
from crfcnv_core.project.recovery import Recovery
from crfcnv_core.project.sample_list import Sample, add_files, attach_ground_truth, reread_samples
from crfcnv_dashboard.messages import describe_option, format_message
from crfcnv_dashboard.permalinks import build_query
from crfcnv_dashboard.snapshots import SessionSnapshot, format_snapshot
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.workspace import SERVED_KEY, Workspace
lazy from crfcnv_core.project.archive import read_project

DEFAULT_DATASET = "simulated"
MAX_LISTED_ITEMS = 4  # files, samples or errors that one message names
# The workspaces of sessions that have not expired, by token. A reload takes its projects from the
# one whose token is in its snapshot.
WORKSPACES: WeakValueDictionary[str, Workspace] = WeakValueDictionary()


class _Step(NamedTuple):
    """A computation for a worker thread, and what to do with its result on the event loop."""

    compute: Callable[[], Any]
    on_result: Callable[[Any], object]


type _Task = Iterator[_Step]  # a generator, so that it reads the state only when its turn comes


class Loader:
    """Changes the projects of one session, one request at a time and in order.

    A request that fails notifies the user and changes nothing.

    Args:
        store: The session's state.
        default: The project, or the name of a built-in data set, to open if `query` has none.
        query: The query string of the session's URL.

    Attributes:
        workspace: The session's projects.
    """

    def __init__(self, store: Store, default: Project | str, query: Mapping[str, str]) -> None:
        self.workspace = Workspace(store)
        self._store = store
        self._job = store.create_job()
        self._tasks: deque[_Task] = deque()
        if isinstance(default, Project) and default.dataset.builtin_name:
            default = default.dataset.builtin_name
        self._served = default if isinstance(default, Project) else None
        self._default_key = default if isinstance(default, str) else SERVED_KEY
        self._initial_query = query
        self._token = secrets.token_urlsafe()
        self._has_received_snapshot = False
        # The token arrives only once the page has loaded, by when its session may have expired.
        self._reloadable_workspaces = dict(WORKSPACES)
        WORKSPACES[self._token] = self.workspace
        self._snapshot_projects: dict[str, Project | Recovery] = {}
        if self._served:
            self.workspace.replace_projects({SERVED_KEY: self._served})
        key = query.get("dataset", self._default_key)
        task = self._open_with_fallback(key, query)
        if key == SERVED_KEY or is_builtin_dataset_loaded(key):
            for step in task:  # nothing to wait for, so the data is part of the first paint
                step.on_result(step.compute())
        else:
            self._add_task(task)

    def open_project(self, key: str) -> None:
        """Show the project with this key in DATASETS or in `Store.project_titles`."""
        self._add_task(self._open_project(key))

    def close_project(self) -> None:
        """Discard the selected project with all its edits, and show the default one."""
        self._add_task(self._close_project())

    def read_files(self, files: Sequence[Upload]) -> None:
        """Open each project among the uploaded `files`, and add the samples of the others."""
        for file in filter(is_project_file, files):
            self._add_task(self._open_project_file(file))
        if sample_files := [file for file in files if not is_project_file(file)]:
            self._add_task(self._add_files(sample_files))

    def update_read_option(self, key: str, names: Collection[str], option: str, value: Any) -> None:
        """Read the samples `names` of the project `key` again, with a field of ReadOptions set."""
        reread = partial(reread_samples, names=set(names), changes={option: value})
        description = f"{_format_names(names)}: {describe_option(option, value)}"
        self._add_task(self._edit_samples(key, reread, description))

    def remove_samples(self, key: str, names: Collection[str]) -> None:
        """Remove the samples `names` from the project `key`."""

        def filter_samples(samples: Sequence[Sample]) -> list[Sample]:
            return [sample for sample in samples if sample.name not in names]

        self._add_task(self._edit_samples(key, filter_samples, f"Removed {_format_names(names)}"))

    def load_ground_truth(self, file: Upload, rest_neutral: bool) -> None:
        """Label the open samples.

        Args:
            file: Labelled intervals.
            rest_neutral: Whether probes outside every interval have two copies.
        """
        attach = partial(attach_ground_truth, file=file, rest_neutral=rest_neutral)
        key = self.workspace.selected_key
        self._add_task(self._edit_samples(key, attach, describe_option("labels", file)))

    def create_snapshot(self) -> str:
        """Return the SessionSnapshot as JSON, or "" while the tab's previous one is needed."""
        if not self._has_received_snapshot:
            return ""
        store, workspace = self._store, self.workspace
        self._snapshot_projects = workspace.get_projects()
        edited_projects = {
            key: project
            for key, project in self._snapshot_projects.items()
            if isinstance(project, Recovery) or self._has_work(key, project)
        }
        query = {} if store.recovery else build_query(store)
        snapshot = SessionSnapshot(self._token, workspace.selected_key, query, store.is_dark)
        return format_snapshot(snapshot, edited_projects)

    def restore_snapshot(self, snapshot_json: str, is_reload: bool) -> None:
        """Restore the projects, the view and the theme of a browser tab's previous session.

        Args:
            snapshot_json: A result of `create_snapshot`, or "" in a new tab.
            is_reload: If False, the tab has navigated to a new URL, whose query gives the view.
        """
        self._add_task(self._restore_snapshot(snapshot_json, is_reload))

    def close(self) -> None:
        """Release the threads. Only a reload that has already begun can still take the projects."""
        WORKSPACES.pop(self._token, None)
        self._reloadable_workspaces.clear()
        self.workspace.close(self._snapshot_projects)
        self._store.threads.close()

    # The queue

    def _add_task(self, task: _Task) -> None:
        self._tasks.append(task)
        if len(self._tasks) == 1:
            self._run_next_step()

    def _run_next_step(self) -> None:
        while self._tasks:
            if step := next(self._tasks[0], None):
                self._job.run(step.compute, partial(self._finish_step, step), self._fail_step)
                return
            self._tasks.popleft()

    def _finish_step(self, step: _Step, result: Any) -> None:
        try:
            step.on_result(result)
        finally:
            self._run_next_step()

    def _fail_step(self, message: str) -> None:
        self._store.show_notification(message)
        self.workspace.publish_projects()  # controls return to the unchanged state
        self._run_next_step()

    # Tasks

    def _open_with_fallback(self, key: str, query: Mapping[str, str] | None = None) -> _Task:
        for candidate in dict.fromkeys((key, self._default_key, DEFAULT_DATASET)):
            yield from self._open_project(candidate, query)
            if self.workspace.is_showing(candidate):
                return

    def _open_project(self, key: str, query: Mapping[str, str] | None = None) -> _Task:
        workspace = self.workspace
        project = workspace.get_projects().get(key)
        if isinstance(project, Recovery):
            yield self._resume_recovery(key, partial(self._supply_server_data, key, project), query)
        elif project is None and key != SERVED_KEY:

            def open_dataset(dataset: Dataset) -> None:
                workspace.select_project(key, workspace.create_project(dataset), query)

            yield _Step(partial(load_builtin_dataset, key), open_dataset)
        elif project and project.dataset.profiles:
            workspace.select_project(key, project, query)

    def _close_project(self) -> _Task:
        key = self.workspace.selected_key
        self.workspace.replace_projects({key: self._served if key == SERVED_KEY else None})
        yield from self._open_with_fallback(key if key in DATASETS else self._default_key)

    def _open_project_file(self, file: Upload) -> _Task:
        workspace, recovery = self.workspace, self._store.recovery
        used_keys: set[str] = set()
        for key in workspace.get_projects():
            make_unique_name(key, used_keys)
        key = make_unique_name(f"Project: {file.name}", used_keys)
        projects: list[Project] = []

        def read_file() -> Project:
            project = read_project(file)
            workspace.check_memory(key, project.dataset, self._served)
            return project

        yield _Step(read_file, projects.append)
        for project in projects:
            if recovery and recovery.shares_samples(project):
                supply = partial(recovery.supply_project, project)
                yield self._resume_recovery(workspace.selected_key, supply)
            else:
                workspace.select_project(key, project)

    def _add_files(self, files: Sequence[Upload]) -> _Task:
        if not (recovery := self._store.recovery):
            description = f"Added {_format_names([file.name for file in files])}"
            yield from self._edit_samples(
                self.workspace.get_upload_key(),
                lambda samples: add_files(samples, join_file_pairs(files)),
                description,
            )
            return
        other_names: list[str] = []

        def supply_files() -> Recovery:
            joined = join_file_pairs(files)
            other_names.extend(file.name for file in joined if not recovery.needs_file(file))
            return recovery.supply_files(joined)

        yield self._resume_recovery(self.workspace.selected_key, supply_files)
        if other_names:
            message = f"No needed file has the content of {_format_names(other_names)}."
            self._store.show_notification(message)

    def _edit_samples(
        self, key: str, edit: Callable[[Sequence[Sample]], Sequence[Sample]], description: str
    ) -> _Task:
        """Compute only the data set in the job, so that edits made meanwhile are kept."""
        workspace = self.workspace

        def get_project() -> Project:
            project = workspace.get_projects().get(key)
            return (
                project
                if isinstance(project, Project)
                else workspace.create_project(Dataset("", ()))
            )

        if isinstance(workspace.get_projects().get(key), Recovery):
            self._store.show_notification("First restore or discard your earlier upload.")
            yield from self._open_project(key)
            return
        previous = get_project().dataset

        def edit_dataset() -> Dataset:
            dataset = replace_samples(previous, edit(previous.list_samples()))
            workspace.check_memory(key, dataset, self._served)
            return dataset

        def apply_dataset(dataset: Dataset) -> None:
            project = get_project()
            if dataset.samples == previous.list_samples():
                self._store.show_notification("The project already has these samples.", "info")
                return
            project = project.replace_dataset(dataset)
            is_changed = dataset.profiles != previous.profiles
            workspace.update_project(key, project.log_edit(description) if is_changed else project)
            self._show_changes(previous, dataset)

        yield _Step(edit_dataset, apply_dataset)
        if key == workspace.selected_key and not get_project().dataset.profiles:
            if key in DATASETS:
                workspace.replace_projects({key: None})
            yield from self._open_with_fallback(self._default_key)

    def _restore_snapshot(self, snapshot_json: str, is_reload: bool) -> _Task:
        store, workspace = self._store, self.workspace
        try:
            snapshot = msgspec.json.decode(snapshot_json, type=SessionSnapshot)
        except msgspec.MsgspecError:
            if snapshot_json:
                store.show_notification(
                    "The work stored in this tab is unreadable, and is discarded."
                )
        else:
            store.is_dark = snapshot.is_dark
            key, query = snapshot.project_key, snapshot.query
            if previous := self._reloadable_workspaces.get(snapshot.token):
                workspace.replace_projects(previous.get_projects())
                query = {}  # each project has its own, with the latest zoom
            elif snapshot.drafts is None:
                store.show_notification(
                    "Your edits were too many for this tab to store: upload your saved project."
                )
            else:
                drafts = snapshot.drafts
                workspace.replace_projects({key: Recovery(drafts[key]) for key in drafts})
            if not is_reload:
                query = dict(self._initial_query)
                key = query.get("dataset", self._default_key if key in DATASETS else key)
            is_known = key in DATASETS or key in workspace.get_projects()
            yield from self._open_with_fallback(
                key if is_known else self._default_key, query if is_known else None
            )
        self._reloadable_workspaces.clear()
        self._has_received_snapshot = True
        workspace.publish_projects()  # saves a new snapshot

    # Helpers of the tasks

    def _supply_server_data(self, key: str, recovery: Recovery) -> Recovery:
        if key in DATASETS:
            return recovery.supply_project(Project.from_dataset(load_builtin_dataset(key)))
        return recovery.supply_project(self._served) if self._served else recovery

    def _resume_recovery(
        self, key: str, supply: Callable[[], Recovery], query: Mapping[str, str] | None = None
    ) -> _Step:
        """Return the step that shows the restored project, or else what it still needs."""

        def restore_project() -> tuple[Project | Recovery, str]:
            recovery = supply()
            try:
                return (
                    recovery if recovery.list_missing_inputs() else recovery.restore_project(),
                    "",
                )
            except InputError as error:
                return recovery, error.diagnostic

        def show_result(result: tuple[Project | Recovery, str]) -> None:
            project, message = result
            self.workspace.select_project(key, project, query)
            if message:
                self._store.show_notification(message)
            elif isinstance(project, Project):
                self._store.show_notification("Your samples and edits are restored.", "success")

        return _Step(restore_project, show_result)

    def _has_work(self, key: str, project: Project) -> bool:
        """Return whether `project` holds more than the server's data and a link can restore."""
        if key in DATASETS:
            return bool(project.history or project.curation.model or project.gene_file)
        served = self._served if key == SERVED_KEY else None
        if served and (project.history, project.analysis) == (served.history, served.analysis):
            return False
        return bool(project.dataset.profiles)

    def _show_changes(self, previous: Dataset, dataset: Dataset) -> None:
        """Go to the first new sample, and report the samples that failed."""
        store = self._store
        added_names = [name for name in dataset.identities if name not in previous.identities]
        if added_names:
            store.set_location(added_names[0])
        if previous.profiles and dataset.has_labels and not previous.has_labels:
            store.panel = "Model grid"
        changed_samples = set(dataset.samples) - set(previous.samples)
        errors = [row.error for row in dataset.samples if row.error and row in changed_samples]
        sentences = [format_message(error) for error in dict.fromkeys(errors)]
        if (unlisted_count := len(sentences) - MAX_LISTED_ITEMS) > 0:
            sentences[MAX_LISTED_ITEMS:] = [
                f"Samples lists {format_count(unlisted_count, 'more error')}."
            ]
        if sentences:
            store.show_notification(" ".join(sentences))


def _format_names(names: Collection[str]) -> str:
    listed_names = ", ".join(list(names)[:MAX_LISTED_ITEMS])
    unlisted_count = len(names) - MAX_LISTED_ITEMS
    return f"{listed_names} and {unlisted_count:,} more" if unlisted_count > 0 else listed_names
