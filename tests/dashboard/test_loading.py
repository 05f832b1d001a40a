"""The Loader's requests, on a Store whose jobs run when the test says so."""

from collections import deque

import pytest
from crfcnv_dashboard import workspace
from crfcnv_dashboard.loading import Loader
from crfcnv_dashboard.state import Store
from projects import INVALID_FILE, make_project, make_upload, save_project

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.labels import Label
from crfcnv_core.project.loading import load_builtin_dataset
from crfcnv_core.project.project import Project

FIRST, SECOND = (make_upload(f"{seed}.tsv", "Tumour", seed=seed) for seed in (1, 2))
LABEL = Label("Tumour", "1", 0, 10**6, 4)


class ManualStore(Store):
    """It is also the job of its Loader."""

    def __init__(self):
        super().__init__()
        self.messages = []
        self._requests = deque()

    def create_job(self, background=False):
        return self

    def run(self, compute, on_result, on_error):
        self._requests.append((compute, on_result, on_error))

    def finish_jobs(self):
        while self._requests:
            compute, on_result, on_error = self._requests.popleft()
            try:
                result = compute()
            except InputError as error:
                on_error(str(error))
            else:
                on_result(result)

    def show_notification(self, message, severity="warning"):
        self.messages.append(message)


def open_session(snapshot="", default="coriell-pair"):
    store = ManualStore()
    loader = Loader(store, default, {})
    loader.restore_snapshot(snapshot, is_reload=True)
    store.finish_jobs()
    return store, loader


def upload_files(store, loader, *files):
    loader.read_files(files)
    store.finish_jobs()


def test_uploads_queue_and_keep_the_edits_made_meanwhile():
    store, loader = open_session()
    upload_files(store, loader, FIRST)
    loader.read_files([SECOND])
    loader.read_files([INVALID_FILE, FIRST])
    store.add_labels([LABEL])
    store.finish_jobs()
    assert [sample.name for sample in store.dataset.samples] == ["Tumour", "Tumour-2", "bad.tsv"]
    assert store.curation.labels == (LABEL,) and store.sample == "Tumour-2" and store.can_undo


def test_upload_never_joins_the_built_in_data_set_that_the_server_preloaded():
    store, loader = open_session(default=Project.from_dataset(load_builtin_dataset("coriell-pair")))
    assert not store.project_titles
    upload_files(store, loader, FIRST)
    assert list(store.dataset.profiles_by_name) == ["Tumour"]


def test_unreadable_upload_is_listed_beside_a_built_in_data_set():
    store, loader = open_session()
    upload_files(store, loader, INVALID_FILE)
    assert store.project_key == "coriell-pair" and store.failed_uploads[0].name == "bad.tsv"
    loader.remove_samples(workspace.UPLOAD_KEY, ["bad.tsv"])
    store.finish_jobs()
    assert store.failed_uploads == ()


def test_removing_every_sample_closes_the_project_and_its_labels_return():
    store, loader = open_session()
    upload_files(store, loader, FIRST)
    store.add_labels([LABEL])
    loader.remove_samples(store.project_key, ["Tumour"])
    store.finish_jobs()
    assert store.project_key == "coriell-pair" and not store.project_titles
    upload_files(store, loader, SECOND, FIRST)
    assert store.curation.labels == (LABEL._replace(sample="Tumour-2"),)


def test_upload_past_the_memory_limit_changes_nothing(monkeypatch):
    store, loader = open_session()
    monkeypatch.setattr(workspace, "MAX_SESSION_BYTES", 70_000)
    upload_files(store, loader, FIRST)
    upload_files(store, loader, SECOND)
    assert len(store.dataset.profiles) == 1 and "above its limit" in store.messages[-1]


def test_reload_takes_the_projects_of_a_session_that_expires_while_the_page_loads():
    store, loader = open_session()
    upload_files(store, loader, FIRST)
    store.add_labels([LABEL])
    store.param.update(chromosome="3", is_dark=True)
    snapshot = loader.create_snapshot()
    new_store = ManualStore()
    new_loader = Loader(new_store, "coriell-pair", {})
    loader.close()
    assert new_loader.create_snapshot() == ""
    new_loader.restore_snapshot(snapshot, is_reload=True)
    new_store.finish_jobs()
    assert new_store.dataset is store.dataset and new_store.chromosome == "3"
    assert new_store.is_dark and new_store.can_undo


@pytest.mark.parametrize("is_served", [False, True])
def test_restart_needs_only_what_the_server_lacks(is_served):
    default = make_project(FIRST) if is_served else "coriell-pair"
    store, loader = open_session(default=default)
    upload_files(store, loader, FIRST, SECOND)
    store.add_labels([LABEL])
    store.update_settings("cbs", {"alpha": 0.05})
    expected = store.get_project()
    for _ in range(2):  # the draft also survives a restart during the recovery
        snapshot = loader.create_snapshot()
        loader.close()
        store, loader = open_session(snapshot, default)
        assert len(store.recovery.list_missing_inputs()) == (1 if is_served else 2)
    upload_files(store, loader, SECOND if is_served else save_project(make_project(SECOND, FIRST)))
    assert store.recovery is None and store.dataset.identities == expected.dataset.identities
    assert store.get_project().analysis == expected.analysis and store.curation == expected.curation


def test_discarding_a_recovery_opens_the_default_data_set():
    store, loader = open_session()
    upload_files(store, loader, FIRST)
    snapshot = loader.create_snapshot()
    loader.close()
    store, loader = open_session(snapshot)
    loader.close_project()
    store.finish_jobs()
    assert (store.recovery, store.project_key, store.project_titles) == (None, "coriell-pair", {})
