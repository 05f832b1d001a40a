"""Saving the open project as a download."""

from collections.abc import Iterator

from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.detection import PROJECT_SUFFIX
from crfcnv_core.project.project import Project
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.bridge import BrowserBridge
from crfcnv_dashboard.views.controls import MAX_UPLOAD_BYTES
lazy from crfcnv_core.project.archive import format_project, iter_unreviewed_calls


def get_project_file_name(dataset: Dataset) -> str:
    """Return the name of the project file that `dataset` came from, or else a default."""
    return dataset.origin.file_name if dataset.origin else f"project{PROJECT_SUFFIX}"


def save_project(store: Store, project: Project, bridge: BrowserBridge) -> None:
    """Call every sample of `project` in a job of `store`, and send the file through `bridge`."""
    file_name = get_project_file_name(project.dataset)

    def iter_progress() -> Iterator[bytes]:
        calls = []
        for sample_calls in iter_unreviewed_calls(project):
            calls.append(sample_calls)
            yield b""  # lets the job stop if the session closes
        yield format_project(project, calls)

    def send_file(results: list[bytes], is_complete: bool) -> None:
        if is_complete:
            bridge.download_file(file_name, results[-1])
            if len(results[-1]) > MAX_UPLOAD_BYTES:
                store.show_notification(
                    f"{file_name} is too large to upload: open it with `crfcnv serve {file_name}`."
                )

    store.create_job().stream(iter_progress(), send_file)
