"""Keeps a captured session, and its subagents, in the most private project that it touched."""

from msgspec.structs import replace

from recalletta.config import Config
from recalletta.model import Project, Session
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.projects import inheritance
from recalletta.store.projects.folder_aliases import local_folders
from recalletta.text import to_storable


def move_subagents(store: Store, parent: str, project: str) -> None:
    """Move the subagents of the session `parent`, at any depth, to `project` if it is more private
    than theirs.

    A session of another owner stays where it is.
    """
    for child in sessions.list_subagents(store, parent):
        own, target = projects.get(store, child.project), projects.get(store, project)
        if own and target and own.privacy_rank < target.privacy_rank and not child.owner:
            sessions.save(store, replace(child, project=project))
            move_subagents(store, child.id, project)


def choose_most_private(store: Store, config: Config, session: Session, folders: set[str]) -> str:
    """Return the id of the most private project among the session's, the folders', its parent's and
    that of the session that made its plan.
    """
    links = [*filter(None, (session.parent, session.planned_in))]
    if not ((folders or links) and inheritance.any_private(store)):
        return session.project
    earlier = filter(None, (sessions.get_own(store, link) for link in links))
    visited = [
        projects.get(store, session.project),
        *(projects.get(store, each.project) for each in earlier),
        *(visibility.project_for_path(store, config, to_storable(f)) for f in sorted(folders)),
    ]

    def rank(project: Project) -> tuple[object, bool]:
        """Return a sort key by privacy. Among equals, the project for unknown folders ranks lowest."""
        return project.privacy_rank, project.is_private and "" not in local_folders(store, project)

    return max(filter(None, visited), key=rank).id
