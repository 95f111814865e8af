"""Stray projects: those that only a removed folder or a mistyped remote made, and that the user has
left as they were. Their sessions may move to the project that they belong to.
"""

from pathlib import PurePath

from msgspec.structs import replace

from recalletta import files, git
from recalletta.model import Project, Session
from recalletta.store import projects, sessions, sharing
from recalletta.store.database import Store
from recalletta.store.projects import folder_aliases
from recalletta.text import to_storable


def get_removed_folder(store: Store, project: Project) -> str | None:
    """Return the folder of a project that has nothing but that removed folder and its name, or None."""
    match folder_aliases.parse_aliases(project.aliases):
        case [["folder", store.machine, folder]] if len(project.aliases) == 1:
            is_stray = _has_name(project, PurePath(folder).name) and not files.is_folder(folder)
            return folder if is_stray else None
    return None


def get_former_remote(store: Store, project: Project, checkout: git.Checkout) -> str | None:
    """Return the remote of a project that is only known by a remote that this checkout no longer
    has, or None. A project with a clone anywhere else is a real one.
    """
    match projects.list_remotes(project):
        case [remote] if remote != checkout.remote:
            roots = checkout.main, checkout.root, *git.list_worktrees(checkout)
            own = {folder_aliases.make_alias(store, "repo", root) for root in roots}
            own.add(projects.REMOTE_PREFIX + remote)
            name = projects.WorkingFolder("", "", remote, None).project_name
            return remote if own.issuperset(project.aliases) and _has_name(project, name) else None
    return None


def _has_name(project: Project, default: str) -> bool:
    """Return whether a project still has its default name, perhaps with a suffix to make it unique."""
    return project.name.removesuffix(f"-{project.id[:6]}") == to_storable(default)


def list_sessions(store: Store, project: Project) -> list[Session]:
    """Return a project's sessions, subagents too."""
    return sessions.select(store, "project = ?", project.id)


def has_sessions(store: Store, project: Project) -> bool:
    """Return whether a project has any session."""
    return bool(store.value("SELECT 1 FROM sessions WHERE project = ?", project.id))


def keeps_privacy(store: Store, source: Project | None, target: Project) -> bool:
    """Return whether a session may move from `source`, if it has a project, to `target`.

    It may not lose a privacy flag, be shown to a teammate, or leave a share.
    """
    given = {share["project"] for share in sharing.GIVEN_SHARES.get(store)}
    if source and source.id in given.union(sharing.projects_by_share(store).values()):
        return False
    if source and (source.local_only > target.local_only or source.isolated > target.isolated):
        return False
    return target.id not in given


def add_removed_folder(store: Store, project: Project, folder: str) -> Project:
    """Save a removed folder as one of a project's, and return the project."""
    alias = folder_aliases.make_alias(store, "folder", folder)
    return projects.save(store, replace(project, aliases=[*project.aliases, alias]))


def move_session(store: Store, session: Session, source: Project, target: Project) -> None:
    """Move a session out of the project of a former remote, and queue it for upload.

    If that empties a project whose remote can name no repository, the project is merged into
    `target`, with its rules. Any other remote may yet be cloned, so its project stays.
    """
    sessions.save(store, replace(session, project=target.id))
    (remote,) = projects.list_remotes(source)
    if not (git.is_possible_remote(remote) or has_sessions(store, source)):
        projects.merge(store, source, target)
        store.run("DELETE FROM aliases WHERE alias = ?", projects.REMOTE_PREFIX + remote)
