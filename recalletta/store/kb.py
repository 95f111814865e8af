"""Rows of the knowledge base: entries, their versions, and pins."""

import unicodedata
from collections.abc import Callable
from itertools import count

from msgspec import Struct

from recalletta import merge, times
from recalletta.model import Author as Author
from recalletta.model import Json, Session, new_id
from recalletta.store import erasure, kb_versions, outbox, sessions, unique_names
from recalletta.store.database import Store, placeholders
from recalletta.text import one_line

SUFFIX = ".md"
NO_PROJECT = "none"  # in place of a project's id, which leaves only the global entries
PINNED = "id IN (SELECT id FROM pins WHERE pinned)"
OWN = "owner IS NULL"

_LONGEST_STEM = 205  # leaves room for a mark in the longest path that can be uploaded
_VERSION = "versions.id, parents, number, author, at, text"


class Version(Struct, frozen=True):
    id: str
    parents: str  # ids, between spaces
    number: int
    author: Author
    at: int
    text: str

    def json(self) -> Json:
        return {
            "version": self.number,
            "version_id": self.id,
            "parent_ids": self.parents.split(),
            "author": self.author,
            "updated_at": times.iso(self.at),
        }


class Entry(Struct, frozen=True):
    id: str
    project: str | None  # None for all projects
    path: str
    pinned: bool
    version: Version
    concurrent: tuple[int, ...] = ()  # versions written without knowledge of the current one
    owner: str | None = None  # the teammate whose it is

    @property
    def title(self) -> str:
        return title(self.version.text)

    def rivalry(self, how: str) -> str:
        """Says that there are concurrent versions, if so. `how` reads one, with {} for its number."""
        others = [number for number in self.concurrent if number != self.version.number]
        which = f"version{'s' * (len(others) > 1)} {', '.join(map(str, others))}"
        return f"also edited elsewhere as {which} ({how.format(others[0])})" if others else ""

    def json(self, project_names: dict[str, str]) -> Json:
        """An entry as commands and tools show it, without its text."""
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


def title(text: str) -> str:
    """The first line after any front matter."""
    if text.startswith("---\n"):
        text = text.partition("\n---\n")[2] or text
    return one_line(text.lstrip().partition("\n")[0].lstrip("# "), 100)


def fold(path: str) -> str:
    return unicodedata.normalize("NFC", path.casefold())


def select(store: Store, condition: str, *values: object, limit: int = -1) -> list[Entry]:
    """Entries in their current version, last changed first."""
    rows = store.rows(
        f"""SELECT found.id, project, path, found.{PINNED}, concurrent, owner, {_VERSION} FROM (
            SELECT * FROM entries WHERE pk IN
                (SELECT pk FROM entries WHERE {condition} ORDER BY revision DESC LIMIT ?)
        ) AS found CROSS JOIN versions ON versions.id = head ORDER BY revision DESC, found.pk DESC""",
        *(*values, limit),
    )
    return [
        Entry(entry, project, path, bool(pin), Version(*rest), (*map(int, others.split()),), owner)
        for entry, project, path, pin, others, owner, *rest in rows
    ]


def get(store: Store, entry: str) -> Entry | None:
    return next(iter(select(store, "id = ?", entry)), None)


def at(store: Store, project: str | None, path: str) -> Entry | None:
    """The user's own: a teammate's entry has its id where others have their folded path."""
    condition = "ifnull(project, '') = ? AND folded = ?"
    return next(iter(select(store, condition, project or "", fold(path))), None)


def shared(store: Store, project: str, path: str) -> list[Entry]:
    """Teammates' entries at a path."""
    rows = store.rows(f"SELECT id, path FROM entries WHERE project = ? AND NOT {OWN}", project)
    ids = [entry for entry, other in rows if fold(other) == fold(path)]
    return select(store, f"id IN ({placeholders(ids)})", *ids)


def within(scope: sessions.Scope) -> tuple[str, list[object]]:
    """The condition for a scope's entries. The global ones belong to every project."""
    condition = f"ifnull(project, '') NOT IN ({placeholders(scope.hidden)})"
    values: list[object] = [*scope.hidden]
    if scope.project:
        condition += " AND ifnull(project, '') IN ('', ?)"
        values.append(scope.project)
    if scope.when:
        condition += " AND EXISTS (SELECT 1 FROM versions WHERE id = head AND at >= ? AND at < ?)"
        values += scope.when
    return condition, values


def count_in(store: Store, scope: sessions.Scope) -> int:
    """Return how many entries a scope has, the global ones included."""
    condition, values = within(scope)
    return int(store.value(f"SELECT count(*) FROM entries WHERE {condition}", *values))


def list_pinned(store: Store, scope: sessions.Scope) -> list[Entry]:
    """Return a scope's pinned entries, last changed first."""
    condition, values = within(scope)
    return select(store, f"{PINNED} AND {condition}", *values)


def list_unpinned(
    store: Store, scope: sessions.Scope, limit: int, *, own_only: bool = False
) -> list[Entry]:
    """Return a scope's last changed entries that are not pinned, with or without teammates'."""
    condition, values = within(scope)
    if own_only:
        condition += f" AND {OWN}"
    return select(store, f"NOT {PINNED} AND {condition}", *values, limit=limit)


def exists(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM entries"))


def listed(store: Store, scope: sessions.Scope) -> list[Entry]:
    """By path, the global ones last."""
    condition, values = within(scope)
    found = select(store, condition, *values)
    return sorted(found, key=lambda entry: (entry.project is None, fold(entry.path)))


def versions(store: Store, entry: Entry) -> list[Version]:
    query = f"SELECT {_VERSION} FROM versions WHERE entry = ? ORDER BY number DESC"
    return [Version(*row) for row in store.rows(query, entry.id)]


def write(
    store: Store, project: str | None, path: str, text: str, author: Author, terms: str
) -> Entry:
    """Add a version, and the entry if it is new. It resolves all concurrent versions.

    Where there are none, the same text again changes nothing.
    """
    with store.transaction():
        before = at(store, project, path)
        if before and before.version.text == text and not before.concurrent:
            return before
        entry, head, now = before.id if before else new_id(), new_id(), times.now()
        known = kb_versions.parents_in(store, entry)
        store.run(
            """INSERT INTO versions (id, entry, parents, number, author, at, text)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            *(head, entry, " ".join(kb_versions.heads(known)), len(known) + 1, author, now, text),
        )
        store.run(
            """INSERT INTO entries (id, project, path, wanted, folded, head, revision, terms)
            VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id)
            DO UPDATE SET head = ?5, revision = max(?6, revision + 1), terms = ?7, concurrent = ''
            """,
            *(entry, project, path, fold(path), head, now, terms),
        )
        if not before:
            outbox.add(store, "entry", "id = ?", entry)
        outbox.add(store, "version", "id = ?", head)
        return select(store, "id = ?", entry)[0]


def settle_paths(store: Store, project: str | None) -> None:
    """Give each entry of a project the path that it wants, or that path with part of its id."""
    shelf = "ifnull(project, '') = ?"
    theirs = f"{shelf} AND NOT {OWN} AND path != wanted"
    store.run(f"UPDATE entries SET path = wanted WHERE {theirs}", project or "")
    rows = store.rows(
        f"SELECT id, wanted, path FROM entries WHERE {shelf} AND {OWN}", project or ""
    )
    paths = unique_names.settle({entry: wanted for entry, wanted, _ in rows}, _marked, fold)
    moved = [
        (paths[entry], fold(paths[entry]), entry) for entry, _, was in rows if paths[entry] != was
    ]
    store.db.executemany("UPDATE entries SET folded = id WHERE id = ?", (m[2:] for m in moved))
    store.db.executemany("UPDATE entries SET path = ?, folded = ? WHERE id = ?", moved)


def _marked(path: str, mark: object) -> str:
    return f"{path.removesuffix(SUFFIX)[:_LONGEST_STEM]}-{mark}{SUFFIX}"


def move(store: Store, entry: Entry, project: str | None, path: str) -> None:
    """If another entry has that path, both are kept: this one gets a number after its name."""
    with store.transaction():
        _fix_rivals(store, entry)
        wanted, numbers = path, count(2)
        while (other := at(store, project, path)) and other.id != entry.id:
            path = _marked(wanted, next(numbers))
        store.run(
            """UPDATE entries SET project = ?1, path = ?2, wanted = ?2, folded = ?3,
            placed = placed + 1, revision = max(?4, revision + 1) WHERE id = ?5""",
            *(project, path, fold(path), times.now(), entry.id),
        )
        outbox.add(store, "entry", "id = ?", entry.id)


def _fix_rivals(store: Store, entry: Entry) -> None:
    """Those that wanted this entry's path keep their own, lest one slip in under the user."""
    query = "SELECT id, wanted FROM entries WHERE ifnull(project, '') = ? AND wanted != path"
    for rival, wanted in store.rows(query, entry.project or ""):
        if fold(wanted) == fold(entry.path):
            store.run("UPDATE entries SET wanted = path, placed = placed + 1 WHERE id = ?", rival)
            outbox.add(store, "entry", "id = ?", rival)


def move_all(store: Store, source: str, target: str) -> None:
    """Those that can keep their paths go first, so that no numbered name takes one of them."""
    moving = select(store, f"project = ? AND {OWN}", source)
    for entry in sorted(moving, key=lambda entry: at(store, target, entry.path) is not None):
        move(store, entry, target, entry.path)


def erase(store: Store, entry: Entry) -> None:
    """Erase an entry with all its versions, leaving a tombstone. `erasure.purge` must follow."""
    with store.transaction():
        _fix_rivals(store, entry)
        delete(store, entry.id)


def delete(store: Store, entry: str) -> bool:
    """`erase`, by id alone. False if it was not here."""
    erasure.leave_tombstone(store, "entry", entry)
    store.run("DELETE FROM pins WHERE id = ?", entry)
    for project in store.column("DELETE FROM entries WHERE id = ? RETURNING project", entry):
        erasure.schedule_purge(store, was_indexed=False)
        settle_paths(store, project)
        return True
    return False


def redact_again(store: Store, redact: Callable[[str], str]) -> int:
    """Bring every path and version up to a redactor. Returns how many entries changed."""
    changed = 0
    for entry in select(store, "TRUE"):
        wanted = store.value("SELECT wanted FROM entries WHERE id = ?", entry.id)
        if (path := merge.redacted_path(wanted, redact)) != wanted:
            store.run("UPDATE entries SET wanted = ? WHERE id = ?", path, entry.id)
            settle_paths(store, entry.project)
            outbox.add(store, "entry", "id = ?", entry.id)
        stale = [(t, v.id) for v in versions(store, entry) if (t := redact(v.text)) != v.text]
        for text, version in stale:
            store.run("UPDATE versions SET text = ? WHERE id = ?", text, version)
            outbox.add(store, "version", "id = ?", version)
        if stale:
            kb_versions.settle(store, entry.id)
        changed += bool(stale) or path != wanted
    return changed


def set_pin(store: Store, target: str, pinned: bool) -> bool:
    """Pin or unpin the entry or session with this id. False if it was so already."""
    with store.transaction():
        found = store.rows("SELECT pinned, revision FROM pins WHERE id = ?", target)
        was_pinned, revision = found[0] if found else (False, 0)
        if was_pinned != pinned:
            put_pin(store, target, pinned, revision + 1)
    return bool(was_pinned != pinned)


def put_pin(store: Store, target: str, pinned: bool, revision: int) -> None:
    store.run(
        """INSERT INTO pins (id, pinned, revision) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET pinned = ?2, revision = ?3""",
        *(target, pinned, revision),
    )
    if pinned:
        store.run("DELETE FROM proposals WHERE target = ? AND action = 'repin'", target)
    outbox.add(store, "pin", "id = ?", target)


def pinned_ids(store: Store) -> set[str]:
    return set(store.column("SELECT id FROM pins WHERE pinned"))


def pinned_sessions(store: Store, scope: sessions.Scope) -> list[Session]:
    condition, values = scope.condition()
    return sessions.select(store, f"{PINNED} AND {condition} ORDER BY updated_at DESC", *values)
