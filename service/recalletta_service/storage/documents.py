"""Rows of what assistants saved: documents, their chunks, and the queue of unread ones."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from recalletta.store.database import placeholders
from recalletta.store.sqlite import pack, unpack
from recalletta_service.model import User
from recalletta_service.storage.memories import Container
from recalletta_service.storage.sql import Connection

Status = Literal["queued", "done", "failed"]


class Document(Struct):
    id: str
    source: str | None
    source_id: str | None
    title: str | None
    status: Status
    is_explicit: bool
    saved_at: int
    stated_at: int
    facts: int = 0
    attempts: int = 0


class Chunk(NamedTuple):
    number: int
    document: str
    text: str


_COLUMNS = ", ".join(Document.__struct_fields__)


def add(container: Container, document: Document, content: str) -> None:
    values = (container.id, pack(content), *astuple(document))
    container.db.execute(
        f"INSERT INTO documents (container, content, {_COLUMNS}) VALUES ({placeholders(values)})",
        values,
    )


def find(container: Container, column: Literal["id", "source"], value: str) -> Document | None:
    query = f"SELECT {_COLUMNS} FROM documents WHERE container = ? AND {column} = ?"
    row = container.db.execute(query, (container.id, value)).fetchone()
    return Document(*row) if row else None


def everything(container: Container) -> list[Document]:
    query = f"SELECT {_COLUMNS} FROM documents WHERE container = ?"
    return [Document(*row) for row in container.db.execute(query, (container.id,))]


def content(container: Container, id: str) -> str:
    query = "SELECT content FROM documents WHERE id = ?"
    return unpack(container.db.execute(query, (id,)).fetchone()[0])


def rewrite(container: Container, document: Document, content: str) -> None:
    container.db.execute(
        "UPDATE documents SET source_id = ?, title = ?, content = ? WHERE id = ?",
        (document.source_id, document.title, pack(content), document.id),
    )


def finish(container: Container, id: str, status: Status, facts: int) -> None:
    query = "UPDATE documents SET status = ?, facts = ?, lease = NULL WHERE id = ?"
    container.db.execute(query, (status, facts, id))


def delete(container: Container, id: str) -> None:
    container.db.execute("DELETE FROM documents WHERE id = ?", (id,))


def add_chunks(container: Container, chunks: list[Chunk]) -> None:
    container.db.executemany(
        "INSERT INTO chunks (container, number, document, text) VALUES (?, ?, ?, ?)",
        [(container.id, *chunk) for chunk in chunks],
    )


def take_chunks(container: Container, id: str) -> list[Chunk]:
    query = "DELETE FROM chunks WHERE document = ? RETURNING number, document, text"
    return [Chunk(*row) for row in container.db.execute(query, (id,)).fetchall()]


def chunks(container: Container, numbers: list[int], *, factless: bool) -> list[Chunk]:
    rows = container.db.execute(
        "SELECT number, document, text FROM chunks JOIN documents ON id = document"
        f" WHERE chunks.container = ? AND number IN ?{' AND facts = 0' * factless}",
        (container.id, numbers),
    )
    return [Chunk(*row) for row in rows]


def waiting(db: Connection, now: int) -> list[tuple[User, str]]:
    """The oldest queued document of each user that no process holds, so that users take turns."""
    rows = db.execute(
        "SELECT user_id, name, document FROM ("
        " SELECT user_id, documents.id AS document, saved_at,"
        "  row_number() OVER (PARTITION BY user_id ORDER BY saved_at) AS place"
        " FROM documents JOIN containers ON containers.id = container"
        " WHERE status = 'queued' AND leased_until < ?"
        ") AS queue JOIN users ON users.id = user_id WHERE place = 1 ORDER BY saved_at",
        (now,),
    )
    return [(User(user, name), id) for user, name, id in rows]


def lease(db: Connection, id: str, token: str, now: int, until: int) -> bool:
    """Take a queued document that nobody holds, or keep one that `token` still holds."""
    taken = db.execute(
        "UPDATE documents SET attempts = attempts + CASE WHEN lease = ? THEN 0 ELSE 1 END,"
        " lease = ?, leased_until = ?"
        " WHERE id = ? AND status = 'queued' AND (lease = ? OR leased_until < ?)",
        (token, token, until, id, token, now),
    )
    return taken.rowcount > 0
