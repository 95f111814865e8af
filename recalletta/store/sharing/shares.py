"""The shares that the user receives: which local project holds each, and the removal of their data."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from recalletta.model import Project, stable_id
from recalletta.protocol import Share
from recalletta.store import erasure, merged_projects, meta, outbox, projects, sessions
from recalletta.store.database import Store, as_json
from recalletta.text import one_line

# The shares that the user has given, as the service last listed them.
GIVEN_SHARES = meta.Key[list[Any]]("shares_given", [])
UNACCEPTED_COUNT = meta.Key[int]("shares_waiting", 0)  # how many shares the user has yet to accept

_MAX_NAME_LENGTH = 100


class StoredShare(NamedTuple):
    """A share that the user receives, with the local project that holds its data."""

    id: str
    owner: str
    project: str

    def local_id(self, *remote_ids: str) -> str:
        """Return the local id for an id of the owner's. It is the same on all the user's machines.

        No text encodes to the first hashed byte, so nobody can make a `stable_id` that equals it.
        """
        return sha256(b"\xff" + as_json([self.owner, *remote_ids]).encode()).hexdigest()[:32]


def get(store: Store, share: str) -> StoredShare | None:
    """Return the stored share with this id, or None."""
    rows = store.rows("SELECT id, owner, project FROM shares WHERE id = ?", share)
    return StoredShare(*rows[0]) if rows else None


def is_session_forgotten(store: Store, owner: str, session: str) -> bool:
    """Return whether the user has forgotten a teammate's session, given by the owner's id for it."""
    return erasure.is_erased(store, StoredShare("", owner, "").local_id(session))


def local_session_id(store: Store, owner: str, session: str) -> str:
    """Return the id that a teammate's session has here, or the owner's id if it is not stored."""
    spare = StoredShare("", owner, "").local_id(session)
    return store.value("SELECT id FROM sessions WHERE spare = ?", spare) or session


def projects_by_share(store: Store, owner: str | None = None) -> dict[str, str]:
    """Return the id of the local project that holds each share, or each of one teammate's shares."""
    return dict(store.rows("SELECT id, project FROM shares WHERE owner = ifnull(?, owner)", owner))


def reconcile(store: Store, listed: Iterable[Share]) -> int:
    """Delete, with their data, the stored shares that are not in `listed`, and return how many
    there were.

    Move each other share to the user's own clone if there now is one. If its project is local-only,
    delete its data and record it as declined.
    """
    ended = projects_by_share(store).keys() - {share.id for share in listed}
    with store.transaction():
        for share in ended:
            purge(store, share)
        for *row, remotes in store.rows("SELECT id, owner, project, remotes FROM shares"):
            stored = _move_to_own_clone(store, StoredShare(*row), msgspec.json.decode(remotes))
            if not accepts_changes(store, stored):
                _delete_data(store, stored.id)  # it would miss the owner's deletions
                outbox.record_declined(store, stored.id)
    return len(ended)


def accepts_changes(store: Store, share: StoredShare) -> bool:
    """Return whether a share's changes are stored, which they are not while its project here is
    local-only.
    """
    return not store.value("SELECT local_only FROM projects WHERE id = ?", share.project)


def save_share(store: Store, share: Share, remote_project: Project) -> None:
    """Store a share and its remotes. A new share goes into the project with one of those remotes,
    or a new project.

    The aliases of the user's own projects are never changed.
    """
    # A redacted remote matches nothing.
    remotes = [
        one_line(r, 500) for r in projects.list_remotes(remote_project) if "[REDACTED:" not in r
    ]
    if stored := get(store, share.id):
        _follow_rename(store, stored, remote_project)
    else:
        stored = StoredShare(share.id, one_line(share.owner, 64), "")
        project = _find_project_by_remotes(store, remotes) or _create_share_project(
            store, stored, remote_project, remotes
        )
        store.run("INSERT INTO shares VALUES (?, ?, ?, '')", stored.id, stored.owner, project.id)
    store.run("UPDATE shares SET remotes = ? WHERE id = ?", as_json(remotes), share.id)


def _follow_rename(store: Store, share: StoredShare, remote_project: Project) -> None:
    """Rename a project that only holds a share to `owner/name`, after the owner's project.

    This applies only to a project with no remote, until the user names it or works in it. The owner
    may have scrubbed the old name, so a purge is scheduled.
    """
    if share.project != share.local_id(remote_project.id) or not projects.is_share_only(
        store, share.project
    ):
        return
    name = _free_name(store, share.project, f"{share.owner}/{remote_project.name}")
    rename = "UPDATE projects SET called = ?1 WHERE id = ?2 AND called != ?1 AND revision = 0"
    if store.run(rename, name, share.project).rowcount:
        projects.assign_unique_names(store)
        erasure.schedule_purge(store, was_indexed=False)


def _free_name(store: Store, project: str, wanted: str) -> str:
    """Return the wanted name on one line, with part of the project's id if another project has that
    name.
    """
    name = one_line(wanted, _MAX_NAME_LENGTH)
    in_use = "SELECT 1 FROM projects WHERE ? IN (name, called) AND id != ?"
    return f"{name}-{project[:6]}" if store.value(in_use, name, project) else name


def _find_project_by_remotes(store: Store, remotes: list[str]) -> Project | None:
    """Return a project that has or expects one of these remotes, or None. The user's own come
    before share-only ones.
    """
    known = [projects.get_by_alias(store, [projects.REMOTE_PREFIX + remote]) for remote in remotes]
    known += (projects.find_expected(store, _folder_for_remote(remote)) for remote in remotes)
    return min(filter(None, known), key=lambda p: projects.is_share_only(store, p.id), default=None)


def _folder_for_remote(remote: str) -> projects.WorkingFolder:
    """Return a working folder that has only a remote, for naming and finding its project."""
    return projects.WorkingFolder("", "", remote, None)


def _create_share_project(
    store: Store, share: StoredShare, remote_project: Project, remotes: list[str]
) -> Project:
    """Return the project that the user's own clone of a share would get, and create it if needed.

    It gets one remote only: with more, a teammate could merge two of the user's repositories.
    """
    if remotes:
        aliases = [projects.REMOTE_PREFIX + remotes[0]]
        name = _folder_for_remote(remotes[0]).project_name
        project = stable_id("project", aliases[0])
    else:
        aliases = []
        name = f"{share.owner}/{remote_project.name}"
        project = share.local_id(remote_project.id)
    if known := projects.get(store, merged_projects.survivor_id(store, project)):
        return known
    name = _free_name(store, project, name)
    # Not with `projects.save`, which raises the revision: the user's own form must outrank this.
    created = Project(id=project, name=name, aliases=aliases)
    projects.upsert(store, created)
    projects.assign_unique_names(store)
    return created


def _move_to_own_clone(store: Store, share: StoredShare, remotes: list[str]) -> StoredShare:
    """Move a share from its share-only project to the user's clone of any of its remotes. Return
    the share, moved or not.
    """
    if not projects.is_share_only(store, share.project):
        return share
    own = _find_project_by_remotes(store, remotes)
    if not own or projects.is_share_only(store, own.id):
        return share
    for session in sessions.select(store, "spare IS NOT NULL AND share = ?", share.id):
        sessions.upsert(store, replace(session, project=own.id))
    store.run("UPDATE entries SET project = ? WHERE share = ?", own.id, share.id)
    _delete_unused_project(store, share)
    store.run("UPDATE shares SET project = ? WHERE id = ?", own.id, share.id)
    return share._replace(project=own.id)


def remove_items(store: Store, share: str, ids: Iterable[str]) -> None:
    """Delete the sessions, rules and entries of a share that have these ids of the owner's."""
    with store.transaction():
        if stored := get(store, share):
            for remote_id in ids:
                _delete_data(store, share, stored.local_id(remote_id))


def purge(store: Store, share: str) -> None:
    """Delete a share with all its data, and its project if that held nothing else. `erasure.purge`
    must follow.

    This leaves no tombstone, so a new share brings the data again.
    """
    with store.transaction():
        if stored := get(store, share):
            _delete_data(store, share)
            _delete_unused_project(store, stored)
            store.run("DELETE FROM shares WHERE id = ?", share)
            erasure.schedule_purge(store, was_indexed=False)  # a damaged store may hold more


def purge_all(store: Store) -> None:
    """Delete every share with its data, and the saved lists of shares."""
    reconcile(store, [])
    GIVEN_SHARES.delete(store)
    UNACCEPTED_COUNT.delete(store)


def _delete_data(store: Store, share: str, only: str | None = None) -> None:
    """Delete a share's sessions, entries and offered rules, or just the one with the local id
    `only`, and schedule a purge.
    """

    def among(column: str) -> str:
        """Return the SQL condition for the share's rows, or for the row whose column is `only`."""
        return f"share = ? AND {column} {'=' if only else 'IS NOT'} ?"

    for spare in store.column(f"SELECT spare FROM sessions WHERE {among('spare')}", share, only):
        erasure.delete_session_rows(
            store, sessions.primary_key(store, sessions.move_to_spare_id(store, spare)) or 0
        )
        store.run("DELETE FROM pins WHERE id = ?", spare)
    for table, column in (("entries", "id"), ("offers", "origin")):
        if store.run(f"DELETE FROM {table} WHERE {among(column)}", share, only).rowcount:
            erasure.schedule_purge(store, was_indexed=False)


def _delete_unused_project(store: Store, share: StoredShare) -> None:
    """Delete a share's project and its aliases, and schedule a purge, if the project exists only
    for this share.
    """
    others = store.value(
        "SELECT 1 FROM shares WHERE project = ? AND id != ?", share.project, share.id
    )
    if not others and projects.is_share_only(store, share.project):
        store.run("DELETE FROM aliases WHERE project = ?", share.project)
        store.run("DELETE FROM projects WHERE id = ?", share.project)
        erasure.schedule_purge(store, was_indexed=False)
