"""Queries for containers and their memories. A `Container` comes only from its user's records."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from recalletta_service.storage.postings import Postings
from recalletta_service.storage.records import Records
from recalletta_service.storage.sql import Connection, on_conflict_update

Kind = Literal["static", "dynamic"]
State = Literal["current", "superseded", "deleted"]


class MemoryRow(Struct):
    """A row of `memories`: one stored fact. `migrations/0003_baseline.sql` explains the columns."""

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


_COLUMNS = MemoryRow.__struct_fields__
_UPSERT = (
    f"INSERT INTO memories (container, {', '.join(_COLUMNS)}) VALUES (?{', ?' * len(_COLUMNS)})"
    + on_conflict_update("container, number", "fact state claim denies topic stated_at entry")
)


class Container:
    """A user's named set of documents and memories, bound to one transaction."""

    def __init__(
        self, db: Connection, id: int, name: str, project: str | None, active_at: int | None
    ) -> None:
        """Store the container's row, and attach the term indexes of its facts and of its chunks.

        `project` is the linked project, and `active_at` the time of the last activity, if any.
        """
        self.db = db
        self.id = id
        self.name = name
        self.project = project
        self.active_at = active_at
        self.fact_terms = Postings(db, 2 * id)
        self.chunk_terms = Postings(db, 2 * id + 1)

    def set_project(self, project: str | None) -> None:
        """Store the project that the container is linked to. None unlinks it."""
        self.project = project
        self.db.execute("UPDATE containers SET project = ? WHERE id = ?", (project, self.id))

    def touch(self, now: int) -> None:
        """Record `now` as the time of the container's last activity."""
        self.db.execute("UPDATE containers SET active_at = ? WHERE id = ?", (now, self.id))

    def count_contents(self) -> tuple[int, int]:
        """Return the number of current memories and the number of documents."""
        memories, documents = self.db.execute(
            "SELECT (SELECT count(*) FROM memories WHERE container = ? AND state = 'current'),"
            " (SELECT count(*) FROM documents WHERE container = ?)",
            (self.id, self.id),
        ).fetchone()
        return memories, documents

    def last_number(self, table: Literal["memories", "chunks"]) -> int:
        """Return the highest number among the container's memories or chunks, or 0 if it has none."""
        query = f"SELECT number FROM {table} WHERE container = ? ORDER BY number DESC LIMIT 1"
        return next((int(number) for (number,) in self.db.execute(query, (self.id,))), 0)

    def put_memories(self, memories: Iterable[MemoryRow]) -> None:
        """Insert or update memories, by their numbers."""
        self.db.executemany(_UPSERT, [(self.id, *astuple(memory)) for memory in memories])

    def find_memories(
        self, column: Literal["number", "id", "claim", "topic", "entry"], values: Iterable[object]
    ) -> list[MemoryRow]:
        """Return the memories, in any state and oldest first, whose `column` has one of the values."""
        wanted = list(values)
        found = self._select_memories(f"{column} IN ?", wanted) if wanted else []
        return sorted(found, key=lambda memory: memory.number)

    def list_latest(self, kind: Kind, limit: int) -> list[MemoryRow]:
        """Return the current memories of one kind, the most recently stated first."""
        order = "ORDER BY stated_at DESC, number DESC LIMIT ?"
        return self._select_memories(f"state = 'current' AND kind = ? {order}", kind, limit)

    def list_page(self, before: int, limit: int, *, history: bool, risky: bool) -> list[MemoryRow]:
        """Return up to `limit` current memories numbered below `before`, newest first.

        `history` adds superseded memories, and `risky` selects only those that are flagged as
        risky.
        """
        condition = "state <> 'deleted'" if history else "state = 'current'"
        if risky:
            condition += " AND is_risky = 1"
        order = "ORDER BY number DESC LIMIT ?"
        return self._select_memories(f"{condition} AND number < ? {order}", before, limit)

    def list_memories(self) -> list[MemoryRow]:
        """Return all current and superseded memories, oldest first."""
        return self._select_memories("state <> 'deleted' ORDER BY number")

    def get_last_entry(self) -> str | None:
        """Return the id of the knowledge base entry that shows the newest published memory, or
        None.
        """
        found = self._select_memories("entry IS NOT NULL ORDER BY number DESC LIMIT 1")
        return found[0].entry if found else None

    def _select_memories(self, condition: str, *values: object) -> list[MemoryRow]:
        """Return the container's memories that meet an SQL condition, which may end in ORDER BY and LIMIT."""
        query = f"SELECT {', '.join(_COLUMNS)} FROM memories WHERE container = ? AND {condition}"
        return [MemoryRow(*row) for row in self.db.execute(query, (self.id, *values)).fetchall()]


def list_containers(records: Records) -> list[Container]:
    """Return the user's containers, the most recently active first."""
    return _select_containers(records, "ORDER BY coalesce(active_at, 0) DESC, id DESC")


def get_container(records: Records, name: str) -> Container | None:
    """Return the user's container of this name, or None."""
    return next(iter(_select_containers(records, "AND name = ?", name)), None)


def create_container(records: Records, name: str) -> Container:
    """Create an empty container for the user, and return it."""
    query = "INSERT INTO containers (user_id, name) VALUES (?, ?) RETURNING id"
    [(id,)] = records.db.execute(query, (records.user.id, name)).fetchall()
    return Container(records.db, id, name, None, None)


def find_container_of(
    records: Records, table: Literal["memories", "documents"], id: str
) -> Container | None:
    """Return the container of the memory or document with this id, or None unless it is the user's."""
    condition = f"AND id = (SELECT container FROM {table} WHERE {table}.id = ?)"
    return next(iter(_select_containers(records, condition, id)), None)


def _select_containers(records: Records, rest: str, *values: object) -> list[Container]:
    """Return the user's containers, filtered or ordered by the SQL in `rest`."""
    query = f"SELECT id, name, project, active_at FROM containers WHERE user_id = ? {rest}"
    rows = records.db.execute(query, (records.user.id, *values))
    return [Container(records.db, *row) for row in rows.fetchall()]
