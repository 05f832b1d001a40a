"""What a browser tab keeps in sessionStorage for its next load."""

from collections.abc import Mapping

import msgspec

from crfcnv_core.project.project import Project
from crfcnv_core.project.recovery import ProjectDraft, Recovery

# Browsers allow an origin about five million characters of sessionStorage.
MAX_SNAPSHOT_LENGTH = 4 * 10**6


class SessionSnapshot(msgspec.Struct):
    """A session without its data.

    Attributes:
        token: Identifies the session, which still has the data unless the server has restarted.
        project_key: The key of the selected project.
        query: Its view and settings, as in a permalink.
        is_dark: Whether the theme is dark.
        drafts: The projects that have any work in them, by key; None if they are too large.
    """

    token: str
    project_key: str
    query: dict[str, str]
    is_dark: bool
    drafts: dict[str, ProjectDraft] | None = None


def format_snapshot(snapshot: SessionSnapshot, projects: Mapping[str, Project | Recovery]) -> str:
    """Return `snapshot` as JSON, with the drafts of `projects` if the browser can store them."""
    drafts = {
        key: project.draft if isinstance(project, Recovery) else ProjectDraft.from_project(project)
        for key, project in projects.items()
    }
    content = msgspec.json.encode(msgspec.structs.replace(snapshot, drafts=drafts))
    return (
        content if len(content) <= MAX_SNAPSHOT_LENGTH else msgspec.json.encode(snapshot)
    ).decode()
