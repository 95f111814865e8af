"""The shares that the user reads, which project holds each, and removing what they brought."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recalletta.model import Project, stable_id
from recalletta.protocol import Share
from recalletta.store import erasure, outbox, projects, sessions
from recalletta.store.database import Store, as_json
from recalletta.store.projects import merges
from recalletta.text import one_line

GIVEN = "shares_given"  # as the service last listed them
WAITING = "shares_waiting"  # how many the user has yet to accept

_LONGEST_NAME = 100


class Held(NamedTuple):
    id: str
    owner: str
    project: str

    def local(self, *theirs: str) -> str:
        """An id of ours for one of the owner's, the same on all the user's machines.

        No text encodes to the first byte, so nobody can make a `stable_id` that equals it.
        """
        return sha256(b"\xff" + as_json([self.owner, *theirs]).encode()).hexdigest()[:32]


def get(store: Store, share: str) -> Held | None:
    rows = store.rows("SELECT id, owner, project FROM shares WHERE id = ?", share)
    return Held(*rows[0]) if rows else None


def is_forgotten(store: Store, owner: str, session: str) -> bool:
    """Whether the user has forgotten the session that has this id for its owner."""
    return erasure.is_erased(store, Held("", owner, "").local(session))


def local_id(store: Store, owner: str, session: str) -> str:
    """What a teammate's session goes by here, if it is stored."""
    spare = Held("", owner, "").local(session)
    return store.value("SELECT id FROM sessions WHERE spare = ?", spare) or session


def homes(store: Store, owner: str | None = None) -> dict[str, str]:
    """The project that holds each share, or each of one teammate's."""
    return dict(store.rows("SELECT id, project FROM shares WHERE owner = ifnull(?, owner)", owner))


def keep(store: Store, listed: Iterable[Share]) -> int:
    """Purge the shares that are no longer listed, and put each of the others where it belongs.

    Returns how many have ended.
    """
    ended = homes(store).keys() - {share.id for share in listed}
    with store.transaction():
        for share in ended:
            purge(store, share)
        for *row, remotes in store.rows("SELECT id, owner, project, remotes FROM shares"):
            held = _rehomed(store, Held(*row), msgspec.json.decode(remotes))
            if not is_taking(store, held):
                _empty(store, held.id)  # it would miss the owner's deletions
                outbox.decline(store, held.id)
    return len(ended)


def is_taking(store: Store, held: Held) -> bool:
    return not store.value("SELECT local_only FROM projects WHERE id = ?", held.project)


def place(store: Store, share: Share, theirs: Project) -> None:
    """Choose the project that holds a share. It only ever reads the user's projects' aliases."""
    # One that was redacted names nothing.
    remotes = [one_line(r, 500) for r in projects.remotes(theirs) if "[REDACTED:" not in r]
    if held := get(store, share.id):
        _follow_name(store, held, theirs)
    else:
        held = Held(share.id, one_line(share.owner, 64), "")
        project = _with_remote(store, remotes) or _borrow(store, held, theirs, remotes)
        store.run("INSERT INTO shares VALUES (?, ?, ?, '')", held.id, held.owner, project.id)
    store.run("UPDATE shares SET remotes = ? WHERE id = ?", as_json(remotes), share.id)


def _follow_name(store: Store, held: Held, theirs: Project) -> None:
    """Until the user names it or works in it, it goes by its owner's name, which may be scrubbed."""
    if held.project != held.local(theirs.id) or not projects.is_borrowed(store, held.project):
        return
    name = _free_name(store, held.project, f"{held.owner}/{theirs.name}")
    rename = "UPDATE projects SET called = ?1 WHERE id = ?2 AND called != ?1 AND revision = 0"
    if store.run(rename, name, held.project).rowcount:
        projects.settle_names(store)
        erasure.schedule_purge(store, was_indexed=False)


def _free_name(store: Store, project: str, wanted: str) -> str:
    name = one_line(wanted, _LONGEST_NAME)
    taken = "SELECT 1 FROM projects WHERE ? IN (name, called) AND id != ?"
    return f"{name}-{project[:6]}" if store.value(taken, name, project) else name


def _with_remote(store: Store, remotes: list[str]) -> Project | None:
    """One that the user has made their own comes before one that is only there for a share."""
    known = [projects.by_alias(store, [projects.REMOTE + remote]) for remote in remotes]
    known += (projects.expected_at(store, _place(remote)) for remote in remotes)
    return min(filter(None, known), key=lambda p: projects.is_borrowed(store, p.id), default=None)


def _place(remote: str) -> projects.Place:
    return projects.Place("", "", remote, None)


def _borrow(store: Store, held: Held, theirs: Project, remotes: list[str]) -> Project:
    """The project that the user's own clone would make.

    It gets one remote only: with more, a teammate could make two of the user's repositories one.
    """
    if remotes:
        aliases, name = [projects.REMOTE + remotes[0]], _place(remotes[0]).name
        project = stable_id("project", aliases[0])
    else:
        aliases, name, project = [], f"{held.owner}/{theirs.name}", held.local(theirs.id)
    if known := projects.get(store, merges.survivor(store, project)):
        return known
    name = _free_name(store, project, name)
    # Not by `projects.save`: any form of the user's own is to outrank this one.
    projects.put(store, borrowed := Project(id=project, name=name, aliases=aliases))
    projects.settle_names(store)
    return borrowed


def _rehomed(store: Store, held: Held, remotes: list[str]) -> Held:
    """The user may since have cloned it by another of its remotes."""
    if not (projects.is_borrowed(store, held.project) and (own := _with_remote(store, remotes))):
        return held
    if projects.is_borrowed(store, own.id):
        return held
    for session in sessions.select(store, "spare IS NOT NULL AND share = ?", held.id):
        sessions.put(store, replace(session, project=own.id))
    store.run("UPDATE entries SET project = ? WHERE share = ?", own.id, held.id)
    _give_back(store, held)
    store.run("UPDATE shares SET project = ? WHERE id = ?", own.id, held.id)
    return held._replace(project=own.id)


def withdraw(store: Store, share: str, ids: Iterable[str]) -> None:
    """Remove the sessions, rules and entries with these ids of the owner's."""
    with store.transaction():
        if held := get(store, share):
            for theirs in ids:
                _empty(store, share, held.local(theirs))


def purge(store: Store, share: str) -> None:
    """It leaves no tombstone, so a new share brings it all again. `erasure.purge` must follow."""
    with store.transaction():
        if held := get(store, share):
            _empty(store, share)
            _give_back(store, held)
            store.run("DELETE FROM shares WHERE id = ?", share)
            erasure.schedule_purge(store, was_indexed=False)  # a damaged store may hold more


def purge_all(store: Store) -> None:
    keep(store, [])
    store.set(GIVEN, None)
    store.set(WAITING, None)


def _empty(store: Store, share: str, only: str | None = None) -> None:
    def among(column: str) -> str:
        return f"share = ? AND {column} {'=' if only else 'IS NOT'} ?"

    for spare in store.column(f"SELECT spare FROM sessions WHERE {among('spare')}", share, only):
        erasure.remove(store, sessions.key(store, sessions.vacate(store, spare)) or 0)
        store.run("DELETE FROM pins WHERE id = ?", spare)
    for table, column in (("entries", "id"), ("offers", "origin")):
        if store.run(f"DELETE FROM {table} WHERE {among(column)}", share, only).rowcount:
            erasure.schedule_purge(store, was_indexed=False)


def _give_back(store: Store, held: Held) -> None:
    """Delete a project that was only there for this share."""
    others = store.value(
        "SELECT 1 FROM shares WHERE project = ? AND id != ?", held.project, held.id
    )
    if not others and projects.is_borrowed(store, held.project):
        store.run("DELETE FROM aliases WHERE project = ?", held.project)
        store.run("DELETE FROM projects WHERE id = ?", held.project)
        erasure.schedule_purge(store, was_indexed=False)
