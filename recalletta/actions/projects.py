"""Describing and changing projects: privacy flags, renames, merges and links."""

from dataclasses import dataclass

from msgspec.structs import replace

from recalletta.actions import daemon_control, shares
from recalletta.actions.interaction import Interaction
from recalletta.config import Config
from recalletta.model import Json, Project
from recalletta.store import outbox, project_counts, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import edit, inheritance
from recalletta.store.projects.local_only import enable as choose_local_only
from recalletta.store.projects.local_only import withdraw as withdraw_local_only

# What each change means for the teammates who read the project.
_LOCAL_ONLY_WARNING = "What was uploaded stays readable, until `recalletta project unshare`."
_UPLOAD_WARNING = "What was kept on this machine will be uploaded, and shared likewise."
_LINK_WARNING = "What is learned there from now on will be shared likewise."
_MERGE_WARNING = (
    "After the merge, each reader keeps only what they could read of both projects, which may be "
    "nothing. Only clones of one repository keep all their readers."
)


@dataclass
class PrivacyChange:
    """A project after its privacy flags were set, and what that did and did not reach."""

    project: Project
    inherited: list[Project]  # those inside it that became as private
    not_local_only: list[Project]  # those inside it that are still uploaded
    stays_on_service: bool  # it became local-only, but its sessions may be uploaded already


@dataclass
class NewLink:
    """A folder or remote that now belongs to a project."""

    project: Project
    place: str  # the folder or remote
    former_project: Project | None  # another project, which keeps the earlier sessions


def describe_project(store: Store, project: Project) -> Json:
    """Return a project as JSON: its counts of sessions and entries, remotes, folders and privacy
    flags.
    """
    return {
        "id": project.id,
        "name": project.name,
        "sessions": sessions.count(store, sessions.Scope(project.id)),
        "entries": project_counts.count_entries(store, project.id),
        "remotes": projects.list_remotes(project),
        "folders": projects.local_folders(store, project),
        "local_only": project.local_only,
        "isolated": project.isolated,
    }


def set_privacy(
    store: Store,
    project: Project,
    user: Interaction,
    *,
    local_only: bool | None,
    isolated: bool | None,
) -> PrivacyChange:
    """Set whether a project is local-only and whether it is isolated. None leaves a flag alone.

    Projects inside it may inherit the privacy, and the daemon is woken. Only the user may clear a
    flag. Changing `local_only` of a shared project needs confirmation.
    """
    if (project.local_only and local_only is False) or (project.isolated and isolated is False):
        user.require_user(f"make {project.name} less private")
    if local_only is not None and local_only != project.local_only:
        warning = _LOCAL_ONLY_WARNING if local_only else _UPLOAD_WARNING
        if shares.warn_if_shared(store, [project], warning, user.notify):
            user.confirm("Go on?")
    saved = _save_flags(store, project, local_only, isolated)
    became_local_only = bool(local_only) and not project.local_only
    has_sessions = sessions.count(store, sessions.Scope(saved.id)) > 0
    change = PrivacyChange(
        saved,
        inherited=inheritance.refresh(store, again=True),
        not_local_only=projects.uploadable_nested(store, project) if local_only else [],
        stays_on_service=became_local_only and outbox.is_logged_in(store) and has_sessions,
    )
    daemon_control.wake()
    return change


def _save_flags(
    store: Store, before: Project, local_only: bool | None, isolated: bool | None
) -> Project:
    """Store the privacy flags that are not None, and return the saved project.

    The project is read again, so that a change pulled since `before` was read is not lost.
    """
    with store.transaction():
        if local_only:
            choose_local_only(store, before)
        elif local_only is False and before.local_only:
            withdraw_local_only(store, before)
        project = projects.get(store, before.id) or before
        if isolated is not None:
            project = replace(project, isolated=isolated)
        return projects.save(store, project)


def rename_project(store: Store, config: Config, project: Project, name: str) -> Project:
    """Give a project a new name, redacted like any stored text, wake the daemon and return the
    project.
    """
    renamed = edit.rename(store, project, redaction.load(store, config).text(name))
    daemon_control.wake()
    return renamed


def merge_projects(
    store: Store, config: Config, source: Project, target: Project, user: Interaction
) -> Project:
    """Move everything of `source` into `target` once that is confirmed, and return the result.

    Only the user may merge a project that is private, excluded or shared, and a shared one brings a
    warning first. The daemon is woken.
    """
    is_shared = shares.warn_if_shared(store, [source, target], _MERGE_WARNING, user.notify)
    if is_shared or any(_is_private_or_excluded(store, config, each) for each in (source, target)):
        user.require_user("merge a project that is private, excluded or shared")
    user.confirm(f"Merge {source.name} into {target.name} for good?")
    merged = projects.merge(store, source, target)
    daemon_control.wake()
    return merged


def link_project(
    store: Store, config: Config, project: Project, place: str, user: Interaction
) -> NewLink:
    """Make later sessions in `place`, a folder or any clone of a remote, belong to a project.

    Only the user may link to a project that is private, excluded or shared, and a shared one also
    needs confirmation. The daemon is woken.
    """
    is_shared = shares.warn_if_shared(store, [project], _LINK_WARNING, user.notify)
    if is_shared or _is_private_or_excluded(store, config, project):
        user.require_user("link to a project that is private, excluded or shared")
    if is_shared:
        user.confirm("Go on?")
    place, former = edit.link(store, config, project, place)
    daemon_control.wake()
    if former and former.id == project.id:
        former = None
    return NewLink(projects.get(store, project.id) or project, place, former)


def _is_private_or_excluded(store: Store, config: Config, project: Project) -> bool:
    """Return whether a project is private or excluded, so that a merge or link could leak its text."""
    folders = projects.local_folders(store, project)
    return project.is_private or not policy.from_settings(config).allows_folder(*folders)
