"""Queries for the knowledge base's entries and their versions."""

import itertools
import unicodedata
from collections.abc import Callable

from msgspec import Struct

from recalletta import change_redaction, times
from recalletta.model import Author as Author
from recalletta.model import Json, new_id
from recalletta.store import erasure, kb_versions, outbox, sessions, unique_names
from recalletta.store.database import Store, placeholders
from recalletta.store.pins import PINNED
from recalletta.text import one_line

SUFFIX = ".md"
NO_PROJECT = "none"  # in place of a project's id, which leaves only the global entries
OWN = "owner IS NULL"

_MAX_STEM_LENGTH = 205  # leaves space for a suffix in the longest path that can be uploaded
_VERSION_COLUMNS = "versions.id, parents, number, author, at, text"


class VersionRow(Struct, frozen=True):
    """One saved text of an entry."""

    id: str
    parents: str  # ids, separated by spaces
    number: int
    author: Author
    at: int
    text: str

    def json(self) -> Json:
        """Return the version as JSON, without its text."""
        return {
            "version": self.number,
            "version_id": self.id,
            "parent_ids": self.parents.split(),
            "author": self.author,
            "updated_at": times.to_iso(self.at),
        }


class EntryRow(Struct, frozen=True):
    """An entry of the knowledge base, together with one of its versions, normally the current one."""

    id: str
    project: str | None  # None for all projects
    path: str
    pinned: bool
    version: VersionRow
    concurrent: tuple[int, ...] = ()  # versions written without knowledge of the current one
    owner: str | None = None  # the teammate who shares the entry

    @property
    def title(self) -> str:
        """Return the first line of the entry's text after any front matter, without heading marks
        and cut to 100 characters.
        """
        return extract_title(self.version.text)

    def format_concurrent(self, read_command: str) -> str:
        """Return a phrase that names the entry's concurrent versions, or "" if there are none.

        `read_command` says how to read such a version, with {} in place of its number.
        """
        others = [number for number in self.concurrent if number != self.version.number]
        if not others:
            return ""
        noun = "versions" if len(others) > 1 else "version"
        numbers = ", ".join(map(str, others))
        return f"also edited elsewhere as {noun} {numbers} ({read_command.format(others[0])})"

    def json(self, project_names: dict[str, str]) -> Json:
        """Return the entry as JSON, without its text."""
        return {
            "id": self.id,
            "path": self.path,
            "title": self.title,
            "project": self.project and project_names.get(self.project, ""),
            "project_id": self.project,
            "owner": self.owner,
            "pinned": self.pinned,
            "concurrent_versions": self.concurrent,
        } | self.version.json()


def extract_title(text: str) -> str:
    """Return the first line of a Markdown text after any front matter, without heading marks and
    cut to 100 characters.
    """
    if text.startswith("---\n"):
        text = text.partition("\n---\n")[2] or text
    return one_line(text.lstrip().partition("\n")[0].lstrip("# "), 100)


def fold_path(path: str) -> str:
    """Return a path in the case-folded form in which paths are compared."""
    return unicodedata.normalize("NFC", path.casefold())


def select(store: Store, condition: str, *values: object, limit: int = -1) -> list[EntryRow]:
    """Return the entries that meet an SQL condition, in their current version, last changed first.

    A `limit` of -1 means all.
    """
    rows = store.rows(
        f"""SELECT found.id, project, path, found.{PINNED}, concurrent, owner, {_VERSION_COLUMNS} FROM (
            SELECT * FROM entries WHERE pk IN
                (SELECT pk FROM entries WHERE {condition} ORDER BY revision DESC LIMIT ?)
        ) AS found CROSS JOIN versions ON versions.id = head ORDER BY revision DESC, found.pk DESC""",
        *values,
        limit,
    )
    return [
        EntryRow(
            entry, project, path, bool(pin), VersionRow(*rest), (*map(int, others.split()),), owner
        )
        for entry, project, path, pin, others, owner, *rest in rows
    ]


def get(store: Store, entry: str) -> EntryRow | None:
    """Return the entry with this id, or None."""
    return next(iter(select(store, "id = ?", entry)), None)


def get_by_path(store: Store, project: str | None, path: str) -> EntryRow | None:
    """Return the user's own entry at a path, in any letter case, or None.

    Only this project is searched, or with None only the global entries. A teammate's entry is never
    found, since its `folded` column holds its id.
    """
    condition = "ifnull(project, '') = ? AND folded = ?"
    return next(iter(select(store, condition, project or "", fold_path(path))), None)


def list_shared_at_path(store: Store, project: str, path: str) -> list[EntryRow]:
    """Return the entries that teammates share at a path in a project."""
    rows = store.rows(f"SELECT id, path FROM entries WHERE project = ? AND NOT {OWN}", project)
    ids = [entry for entry, other in rows if fold_path(other) == fold_path(path)]
    return select(store, f"id IN ({placeholders(ids)})", *ids)


def scope_condition(scope: sessions.Scope) -> tuple[str, list[object]]:
    """Return the SQL condition and values that choose a scope's entries and the global ones."""
    condition = f"ifnull(project, '') NOT IN ({placeholders(scope.hidden_projects)})"
    values: list[object] = [*scope.hidden_projects]
    if scope.project:
        condition += " AND ifnull(project, '') IN ('', ?)"
        values.append(scope.project)
    if scope.when:
        condition += " AND EXISTS (SELECT 1 FROM versions WHERE id = head AND at >= ? AND at < ?)"
        values += scope.when
    return condition, values


def count_in(store: Store, scope: sessions.Scope) -> int:
    """Return how many entries a scope has, the global ones included."""
    condition, values = scope_condition(scope)
    return int(store.value(f"SELECT count(*) FROM entries WHERE {condition}", *values))


def list_pinned(store: Store, scope: sessions.Scope) -> list[EntryRow]:
    """Return a scope's pinned entries, the global ones included, last changed first."""
    condition, values = scope_condition(scope)
    return select(store, f"{PINNED} AND {condition}", *values)


def list_unpinned(
    store: Store, scope: sessions.Scope, limit: int, *, own_only: bool = False
) -> list[EntryRow]:
    """Return the last changed unpinned entries of a scope, the global ones included. `own_only`
    leaves out teammates'.
    """
    condition, values = scope_condition(scope)
    if own_only:
        condition += f" AND {OWN}"
    return select(store, f"NOT {PINNED} AND {condition}", *values, limit=limit)


def has_entries(store: Store) -> bool:
    """Return whether the knowledge base has any entry."""
    return bool(store.value("SELECT 1 FROM entries"))


def list_in_scope(store: Store, scope: sessions.Scope) -> list[EntryRow]:
    """Return a scope's entries sorted by path, the global ones last."""
    condition, values = scope_condition(scope)
    found = select(store, condition, *values)
    return sorted(found, key=lambda entry: (entry.project is None, fold_path(entry.path)))


def list_own(store: Store, project: str | None) -> list[EntryRow]:
    """Return the user's own entries of exactly this project, or with None the global ones."""
    return select(store, f"project IS ? AND {OWN}", project)


def list_by_id_prefix(store: Store, prefix: str, scope: sessions.Scope) -> list[EntryRow]:
    """Return a scope's entries whose id starts with `prefix`."""
    condition, values = scope_condition(scope)
    return select(store, f"id GLOB ? AND {condition}", f"{prefix}*", *values)


def list_search_terms(store: Store, scope: sessions.Scope) -> list[tuple[str, str, str | None]]:
    """Return the id, the path and the cached search terms, if any, of each entry in a scope."""
    condition, values = scope_condition(scope)
    return store.rows(f"SELECT id, path, terms FROM entries WHERE {condition}", *values)


def list_versions(store: Store, entry: EntryRow) -> list[VersionRow]:
    """Return an entry's versions, newest first."""
    query = f"SELECT {_VERSION_COLUMNS} FROM versions WHERE entry = ? ORDER BY number DESC"
    return [VersionRow(*row) for row in store.rows(query, entry.id)]


def add_version(
    store: Store, project: str | None, path: str, text: str, author: Author, terms: str
) -> EntryRow:
    """Add a version at a path, creating the entry if needed, queue the upload, and return the
    entry.

    A `project` of None means a global entry, and `terms` are the search terms to cache. The new
    version resolves all concurrent versions. If there are none, the same text again changes
    nothing.
    """
    with store.transaction():
        before = get_by_path(store, project, path)
        if before and before.version.text == text and not before.concurrent:
            return before
        entry = before.id if before else new_id()
        head = new_id()
        now = times.now()
        known = kb_versions.load_parents(store, entry)
        parents = " ".join(kb_versions.find_heads(known))
        store.db.execute(
            """INSERT INTO versions (id, entry, parents, number, author, at, text)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            (head, entry, parents, len(known) + 1, author, now, text),
        )
        store.db.execute(
            """INSERT INTO entries (id, project, path, wanted, folded, head, revision, terms)
            VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id)
            DO UPDATE SET head = ?5, revision = max(?6, revision + 1), terms = ?7, concurrent = ''
            """,
            (entry, project, path, fold_path(path), head, now, terms),
        )
        if not before:
            outbox.add_rows(store, "entry", "id = ?", entry)
        outbox.add_rows(store, "version", "id = ?", head)
        return select(store, "id = ?", entry)[0]


def assign_unique_paths(store: Store, project: str | None) -> None:
    """Give each entry of a project, or with None each global one, the path that it was saved with.

    Where several of the user's entries have the same path, all but one get a suffix. Nothing is
    queued for upload.
    """
    in_project = "ifnull(project, '') = ?"
    shared_and_moved = f"{in_project} AND NOT {OWN} AND path != wanted"
    store.run(f"UPDATE entries SET path = wanted WHERE {shared_and_moved}", project or "")
    rows = store.rows(
        f"SELECT id, wanted, path FROM entries WHERE {in_project} AND {OWN}", project or ""
    )
    paths = unique_names.assign(
        {entry: wanted for entry, wanted, _ in rows}, _add_suffix, fold_path
    )
    moved = [
        (paths[entry], fold_path(paths[entry]), entry)
        for entry, _, old_path in rows
        if paths[entry] != old_path
    ]
    store.db.executemany("UPDATE entries SET folded = id WHERE id = ?", (m[2:] for m in moved))
    store.db.executemany("UPDATE entries SET path = ?, folded = ? WHERE id = ?", moved)


def _add_suffix(path: str, suffix: object) -> str:
    """Return the path with "-" and `suffix` inserted before ".md", shortening an overlong name
    first.
    """
    return f"{path.removesuffix(SUFFIX)[:_MAX_STEM_LENGTH]}-{suffix}{SUFFIX}"


def move(store: Store, entry: EntryRow, project: str | None, path: str) -> None:
    """Move an entry to a path in a project, or with None among the global entries, and queue the
    upload.

    If that path is in use, append a number to the name. Entries that got a suffix for clashing with
    its old path keep that suffix.
    """
    with store.transaction():
        _freeze_competing_paths(store, entry)
        wanted = path
        numbers = itertools.count(2)
        while (other := get_by_path(store, project, path)) and other.id != entry.id:
            path = _add_suffix(wanted, next(numbers))
        store.db.execute(
            """UPDATE entries SET project = ?1, path = ?2, wanted = ?2, folded = ?3,
            placed = placed + 1, revision = max(?4, revision + 1) WHERE id = ?5""",
            (project, path, fold_path(path), times.now(), entry.id),
        )
        outbox.add_rows(store, "entry", "id = ?", entry.id)


def _freeze_competing_paths(store: Store, entry: EntryRow) -> None:
    """Make permanent the suffixed paths of the entries that clashed with this entry's path, and
    queue them for upload.

    Otherwise one of them would silently get the path when this entry moves or is erased.
    """
    query = "SELECT id, wanted FROM entries WHERE ifnull(project, '') = ? AND wanted != path"
    for rival, wanted in store.rows(query, entry.project or ""):
        if fold_path(wanted) == fold_path(entry.path):
            store.run("UPDATE entries SET wanted = path, placed = placed + 1 WHERE id = ?", rival)
            outbox.add_rows(store, "entry", "id = ?", rival)


def move_all(store: Store, source: str, target: str) -> None:
    """Move all the user's entries from one project to another, and queue them for upload.

    An entry whose path is taken gets a numbered name. Those go last, so that no numbered name takes
    another moving entry's path.
    """
    moving = select(store, f"project = ? AND {OWN}", source)
    for entry in sorted(
        moving, key=lambda entry: get_by_path(store, target, entry.path) is not None
    ):
        move(store, entry, target, entry.path)


def erase(store: Store, entry: EntryRow) -> None:
    """Erase an entry with its versions and pin, and queue a tombstone. `erasure.purge` must follow.

    Entries that got a suffix for clashing with its path keep that suffix.
    """
    with store.transaction():
        _freeze_competing_paths(store, entry)
        delete(store, entry.id)


def delete(store: Store, entry: str) -> bool:
    """Delete an entry, its versions and its pin by id. Return False if it was not stored.

    A tombstone is left and queued either way. A purge is scheduled, and an entry that clashed with
    it may get its path.
    """
    erasure.add_tombstone(store, "entry", entry)
    store.run("DELETE FROM pins WHERE id = ?", entry)
    for project in store.column("DELETE FROM entries WHERE id = ? RETURNING project", entry):
        erasure.schedule_purge(store, was_indexed=False)
        assign_unique_paths(store, project)
        return True
    return False


def redact_again(store: Store, redact: Callable[[str], str]) -> int:
    """Redact every entry's path and versions in the store, queue the changes for upload, and return
    how many entries changed.
    """
    changed = 0
    for entry in select(store, "TRUE"):
        wanted = store.value("SELECT wanted FROM entries WHERE id = ?", entry.id)
        if (path := change_redaction.redact_entry_path(wanted, redact)) != wanted:
            store.run("UPDATE entries SET wanted = ? WHERE id = ?", path, entry.id)
            assign_unique_paths(store, entry.project)
            outbox.add_rows(store, "entry", "id = ?", entry.id)
        stale = [
            (redacted, version.id)
            for version in list_versions(store, entry)
            if (redacted := redact(version.text)) != version.text
        ]
        for text, version in stale:
            store.run("UPDATE versions SET text = ? WHERE id = ?", text, version)
            outbox.add_rows(store, "version", "id = ?", version)
        if stale:
            kb_versions.renumber(store, entry.id)
        changed += bool(stale) or path != wanted
    return changed
