"""Finding the entry, the session or the version that a path, an id or a number names."""

import re
from contextlib import suppress

from msgspec.structs import replace

from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import paths
from recalletta.model import SHORT_ID_LENGTH, Session
from recalletta.store import kb, sessions
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.store.sessions import Scope
from recalletta.text import one_line, plural

_ID_PREFIX = re.compile(f"[0-9a-f]{{{SHORT_ID_LENGTH},32}}")


def find_entry(
    store: Store, name: str, projects: list[str | None], visible: Scope
) -> EntryRow | None:
    """Return the entry whose path or id prefix is `name`, or None.

    A path is tried in each of `projects` in turn, where None means the global entries, and names a
    teammate's entry only if it names none of the user's. An id may name any `visible` entry. Raise
    if the path is invalid, or several entries fit.
    """
    path = paths.normalize(name)
    for project in projects:
        if entry := kb.get_by_path(store, project, path):
            return entry
    prefix = name.strip().lower()
    if not _ID_PREFIX.fullmatch(prefix):
        return None if visible.own_only else _find_teammate_entry(store, path, projects)
    matches = kb.list_by_id_prefix(store, prefix, visible)
    if len(matches) > 1:
        raise RecallettaError(f"{prefix!r} fits several entries.", fix="give more of it")
    return matches[0] if matches else None


def _find_teammate_entry(store: Store, path: str, projects: list[str | None]) -> EntryRow | None:
    """Return the entry that a teammate shares at this path, or None. Raise if several do."""
    found = [
        entry
        for project in projects
        if project
        for entry in kb.list_shared_at_path(store, project, path)
    ]
    if len(found) > 1:
        ids = ", ".join(f"{entry.id[:SHORT_ID_LENGTH]} ({entry.owner}'s)" for entry in found)
        raise RecallettaError(f"Several teammates share {path}: {ids}.", fix="give its id")
    return found[0] if found else None


def find_entry_or_session(
    store: Store, name: str, projects: list[str | None], visible: Scope
) -> EntryRow | Session | None:
    """Return the entry that `find_entry` finds, else the one session with that id, else None."""
    with suppress(UsageError):  # an invalid path may still be an agent's id for a session
        if entry := find_entry(store, name, projects, visible):
            return entry
    with suppress(RecallettaError):
        return sessions.resolve(store, one_line(name, paths.MAX_PATH_BYTES), visible)
    return None


def at_version(store: Store, entry: EntryRow, number: int | None) -> EntryRow:
    """Return the entry as it was in the version with this number, or unchanged for None. Raise if
    there is no such version.
    """
    if number is None:
        return entry
    for version in kb.list_versions(store, entry):
        if version.number == number:
            return replace(entry, version=version)
    raise RecallettaError(f"{entry.path} has only {plural(entry.version.number, 'version')}.")
