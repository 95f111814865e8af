"""Rows of containers and their memories. A `Container` comes only from its own user's records."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from recalletta_service.storage.postings import Postings
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, replacing

Kind = Literal["static", "dynamic"]
State = Literal["current", "superseded", "deleted"]


class Memory(Struct):
    number: int
    id: str
    document: str
    fact: str
    kind: Kind
    state: State
    claim: str
    denies: bool
    topic: str | None
    is_risky: bool
    created_at: int
    stated_at: int
    entry: str | None = None


_COLUMNS = Memory.__struct_fields__
_PUT = (
    f"INSERT INTO memories (container, {', '.join(_COLUMNS)}) VALUES (?{', ?' * len(_COLUMNS)})"
    + replacing("container, number", "fact state claim denies topic stated_at entry")
)


class Container:
    def __init__(
        self, db: Connection, id: int, name: str, project: str | None, active_at: int | None
    ) -> None:
        self.db, self.id, self.name, self.project, self.active_at = db, id, name, project, active_at
        self.fact_terms = Postings(db, 2 * id)
        self.chunk_terms = Postings(db, 2 * id + 1)

    def link(self, project: str | None) -> None:
        self.project = project
        self.db.execute("UPDATE containers SET project = ? WHERE id = ?", (project, self.id))

    def touch(self, now: int) -> None:
        self.db.execute("UPDATE containers SET active_at = ? WHERE id = ?", (now, self.id))

    def counts(self) -> tuple[int, int]:
        """Of current memories, and of documents."""
        memories, documents = self.db.execute(
            "SELECT (SELECT count(*) FROM memories WHERE container = ? AND state = 'current'),"
            " (SELECT count(*) FROM documents WHERE container = ?)",
            (self.id, self.id),
        ).fetchone()
        return memories, documents

    def last_number(self, table: Literal["memories", "chunks"]) -> int:
        query = f"SELECT number FROM {table} WHERE container = ? ORDER BY number DESC LIMIT 1"
        return next((int(number) for (number,) in self.db.execute(query, (self.id,))), 0)

    def put(self, memories: Iterable[Memory]) -> None:
        self.db.executemany(_PUT, [(self.id, *astuple(memory)) for memory in memories])

    def having(
        self, column: Literal["number", "id", "claim", "topic", "entry"], values: Iterable[object]
    ) -> list[Memory]:
        """Oldest first, in whatever state."""
        wanted = list(values)
        found = self._select(f"{column} IN ?", wanted) if wanted else []
        return sorted(found, key=lambda memory: memory.number)

    def latest(self, kind: Kind, limit: int) -> list[Memory]:
        order = "ORDER BY stated_at DESC, number DESC LIMIT ?"
        return self._select(f"state = 'current' AND kind = ? {order}", kind, limit)

    def listed(self, before: int, limit: int, *, history: bool, risky: bool) -> list[Memory]:
        condition = "state <> 'deleted'" if history else "state = 'current'"
        condition += " AND is_risky = 1" * risky
        order = "ORDER BY number DESC LIMIT ?"
        return self._select(f"{condition} AND number < ? {order}", before, limit)

    def everything(self) -> list[Memory]:
        return self._select("state <> 'deleted' ORDER BY number")

    def last_entry(self) -> str | None:
        found = self._select("entry IS NOT NULL ORDER BY number DESC LIMIT 1")
        return found[0].entry if found else None

    def _select(self, condition: str, *values: object) -> list[Memory]:
        query = f"SELECT {', '.join(_COLUMNS)} FROM memories WHERE container = ? AND {condition}"
        return [Memory(*row) for row in self.db.execute(query, (self.id, *values)).fetchall()]


def containers(records: Records) -> list[Container]:
    """The most recently active first."""
    return _containers(records, "ORDER BY coalesce(active_at, 0) DESC, id DESC")


def named(records: Records, name: str) -> Container | None:
    return next(iter(_containers(records, "AND name = ?", name)), None)


def create(records: Records, name: str) -> Container:
    query = "INSERT INTO containers (user_id, name) VALUES (?, ?) RETURNING id"
    [(id,)] = records.db.execute(query, (records.user.id, name)).fetchall()
    return Container(records.db, id, name, None, None)


def holding(records: Records, table: Literal["memories", "documents"], id: str) -> Container | None:
    condition = f"AND id = (SELECT container FROM {table} WHERE {table}.id = ?)"
    return next(iter(_containers(records, condition, id)), None)


def _containers(records: Records, rest: str, *values: object) -> list[Container]:
    query = f"SELECT id, name, project, active_at FROM containers WHERE user_id = ? {rest}"
    rows = records.db.execute(query, (records.user.id, *values))
    return [Container(records.db, *row) for row in rows.fetchall()]
