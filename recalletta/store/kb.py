"""Rows of the knowledge base: entries, their versions, and pins."""

import secrets
import unicodedata
from collections.abc import Callable
from itertools import count
from typing import Literal

from msgspec import Struct

from recalletta import times
from recalletta.model import Json, Session
from recalletta.store import erasure, sessions
from recalletta.store.database import Store, placeholders
from recalletta.text import one_line

Author = Literal["user", "agent"]

SUFFIX = ".md"
NO_PROJECT = "none"  # in place of a project's id, which leaves only the global entries
PINNED = "id IN (SELECT id FROM pins WHERE pinned)"

_VERSION = "versions.id, parent, number, author, at, text"


class Version(Struct, frozen=True):
    id: str
    parent: str | None
    number: int
    author: Author
    at: int
    text: str

    def json(self) -> Json:
        return {
            "version": self.number,
            "version_id": self.id,
            "parent_id": self.parent,
            "author": self.author,
            "updated_at": times.iso(self.at),
        }


class Entry(Struct, frozen=True):
    id: str
    project: str | None  # None for all projects
    path: str
    pinned: bool
    version: Version

    @property
    def title(self) -> str:
        return title(self.version.text)

    def json(self, project_names: dict[str, str]) -> Json:
        """An entry as commands and tools show it, without its text."""
        return {
            "id": self.id,
            "path": self.path,
            "title": self.title,
            "project": self.project and project_names.get(self.project, ""),
            "project_id": self.project,
            "pinned": self.pinned,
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
        f"""SELECT found.id, project, path, found.{PINNED}, {_VERSION} FROM (
            SELECT * FROM entries WHERE pk IN
                (SELECT pk FROM entries WHERE {condition} ORDER BY revision DESC LIMIT ?)
        ) AS found CROSS JOIN versions ON versions.id = head ORDER BY revision DESC, found.pk DESC""",
        *(*values, limit),
    )
    return [Entry(row[0], row[1], row[2], bool(row[3]), Version(*row[4:])) for row in rows]


def at(store: Store, project: str | None, path: str) -> Entry | None:
    condition = "ifnull(project, '') = ? AND folded = ?"
    return next(iter(select(store, condition, project or "", fold(path))), None)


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
    """Add a version, and the entry if it is new. The same text again changes nothing."""
    with store.transaction():
        before = at(store, project, path)
        if before and before.version.text == text:
            return before
        entry, head, now = before.id if before else new_id(), new_id(), times.now()
        last = store.value("SELECT max(number) FROM versions WHERE entry = ?", entry) or 0
        version = Version(head, before.version.id if before else None, last + 1, author, now, text)
        store.run(
            """INSERT INTO versions (id, entry, parent, number, author, at, text)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            *(head, entry, version.parent, version.number, author, now, text),
        )
        store.run(
            """INSERT INTO entries (id, project, path, folded, head, revision, terms)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id)
            DO UPDATE SET head = ?5, revision = max(?6, revision + 1), terms = ?7""",
            *(entry, project, path, fold(path), head, now, terms),
        )
        return select(store, "id = ?", entry)[0]


def new_id() -> str:
    return secrets.token_hex(16)


def move(store: Store, entry: Entry, project: str | None, path: str) -> None:
    """If another entry has that path, both are kept: this one gets a number after its name."""
    with store.transaction():
        stem, numbers = path.removesuffix(SUFFIX), count(2)
        while (other := at(store, project, path)) and other.id != entry.id:
            path = f"{stem}-{next(numbers)}{SUFFIX}"
        store.run(
            """UPDATE entries SET project = ?, path = ?, folded = ?, revision = max(?, revision + 1)
            WHERE id = ?""",
            *(project, path, fold(path), times.now(), entry.id),
        )


def move_all(store: Store, source: str, target: str) -> None:
    """Those that can keep their paths go first, so that no numbered name takes one of them."""
    moving = select(store, "project = ?", source)
    for entry in sorted(moving, key=lambda entry: at(store, target, entry.path) is not None):
        move(store, entry, target, entry.path)


def erase(store: Store, entry: Entry) -> None:
    """Erase an entry with all its versions, leaving a tombstone. `erasure.purge` must follow."""
    with store.transaction():
        store.run("INSERT OR IGNORE INTO entry_tombstones (id) VALUES (?)", entry.id)
        store.run("DELETE FROM entries WHERE id = ?", entry.id)
        erasure.schedule_purge(store, was_indexed=False)


def redacted_path(path: str, redact: Callable[[str], str]) -> str:
    return redact(path).replace(":", "-").removesuffix(SUFFIX) + SUFFIX


def redact_again(store: Store, redact: Callable[[str], str]) -> int:
    """Bring every path and version up to a redactor. Returns how many entries changed."""
    changed = 0
    for entry in select(store, "TRUE"):
        path = redacted_path(entry.path, redact)
        stale = [(t, v.id) for v in versions(store, entry) if (t := redact(v.text)) != v.text]
        if stale or path != entry.path:
            store.db.executemany("UPDATE versions SET text = ? WHERE id = ?", stale)
            store.run("UPDATE entries SET terms = NULL WHERE id = ?", entry.id)
            move(store, entry, entry.project, path)
            changed += 1
    return changed


def set_pin(store: Store, target: str, pinned: bool) -> bool:
    """Pin or unpin the entry or session with this id. False if it was so already."""
    with store.transaction():
        if bool(store.value("SELECT pinned FROM pins WHERE id = ?", target)) == pinned:
            return False
        store.run(
            """INSERT INTO pins (id, pinned, revision) VALUES (?1, ?2, ?3)
            ON CONFLICT (id) DO UPDATE SET pinned = ?2, revision = max(?3, revision + 1)""",
            *(target, pinned, times.now()),
        )
    return True


def pinned_sessions(store: Store, scope: sessions.Scope) -> list[Session]:
    condition, values = scope.condition()
    return sessions.select(store, f"{PINNED} AND {condition} ORDER BY updated_at DESC", *values)
