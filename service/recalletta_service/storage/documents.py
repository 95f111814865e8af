"""Queries for the documents that assistants saved, their chunks, and the extraction queue."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from recalletta.store.database import placeholders
from recalletta.store.sqlite import compress_text, decompress_text
from recalletta_service.storage.memories import Container
from recalletta_service.storage.model import User
from recalletta_service.storage.sql import Connection

Status = Literal["queued", "done", "failed"]


class DocumentRow(Struct):
    """A row of `documents`, without the document's text."""

    id: str
    source: str | None  # a digest of `source_id` as it was before redaction
    source_id: str | None
    title: str | None
    status: Status
    is_explicit: bool  # saved with `add_memory`, so a short text always gives a fact
    saved_at: int
    stated_at: int
    facts: int = 0
    attempts: int = 0


class ChunkRow(NamedTuple):
    """A piece of a document's text, numbered within its container."""

    number: int
    document: str
    text: str


_COLUMNS = ", ".join(DocumentRow.__struct_fields__)


def add(container: Container, document: DocumentRow, content: str) -> None:
    """Insert a document, with its text compressed."""
    values = (container.id, compress_text(content), *astuple(document))
    container.db.execute(
        f"INSERT INTO documents (container, content, {_COLUMNS}) VALUES ({placeholders(values)})",
        values,
    )


def find(container: Container, column: Literal["id", "source"], value: str) -> DocumentRow | None:
    """Return the container's document with this id or source digest, or None."""
    query = f"SELECT {_COLUMNS} FROM documents WHERE container = ? AND {column} = ?"
    row = container.db.execute(query, (container.id, value)).fetchone()
    return DocumentRow(*row) if row else None


def list_all(container: Container) -> list[DocumentRow]:
    """Return all of a container's documents."""
    query = f"SELECT {_COLUMNS} FROM documents WHERE container = ?"
    return [DocumentRow(*row) for row in container.db.execute(query, (container.id,))]


def get_content(container: Container, id: str) -> str:
    """Return the text of a document, which must exist."""
    query = "SELECT content FROM documents WHERE id = ?"
    return decompress_text(container.db.execute(query, (id,)).fetchone()[0])


def update_text(container: Container, document: DocumentRow, content: str) -> None:
    """Overwrite a document's text, title and source id, as after a scrub."""
    container.db.execute(
        "UPDATE documents SET source_id = ?, title = ?, content = ? WHERE id = ?",
        (document.source_id, document.title, compress_text(content), document.id),
    )


def mark_processed(container: Container, id: str, status: Status, facts: int) -> None:
    """Record a document's final status and number of facts, and release its lease."""
    query = "UPDATE documents SET status = ?, facts = ?, lease = NULL WHERE id = ?"
    container.db.execute(query, (status, facts, id))


def delete(container: Container, id: str) -> None:
    """Delete a document's row. Its chunks and memories are the caller's to delete."""
    container.db.execute("DELETE FROM documents WHERE id = ?", (id,))


def add_chunks(container: Container, chunks: list[ChunkRow]) -> None:
    """Insert chunks. The caller indexes them."""
    container.db.executemany(
        "INSERT INTO chunks (container, number, document, text) VALUES (?, ?, ?, ?)",
        [(container.id, *chunk) for chunk in chunks],
    )


def delete_chunks(container: Container, id: str) -> list[ChunkRow]:
    """Delete a document's chunks, and return them so that the caller can unindex them."""
    query = "DELETE FROM chunks WHERE document = ? RETURNING number, document, text"
    return [ChunkRow(*row) for row in container.db.execute(query, (id,)).fetchall()]


def get_chunks(container: Container, numbers: list[int], *, factless: bool) -> list[ChunkRow]:
    """Return the chunks with these numbers. With `factless`, only of documents that gave no fact."""
    only_factless = " AND facts = 0" if factless else ""
    rows = container.db.execute(
        "SELECT number, document, text FROM chunks JOIN documents ON id = document"
        f" WHERE chunks.container = ? AND number IN ?{only_factless}",
        (container.id, numbers),
    )
    return [ChunkRow(*row) for row in rows]


def list_next_queued(db: Connection, now: int) -> list[tuple[User, str]]:
    """Return (user, document id) for each user's oldest queued document that is not leased.

    The oldest comes first. Taking one document for each user serves the users in turn.
    """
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


def acquire_lease(db: Connection, id: str, token: str, now: int, until: int) -> bool:
    """Lease a queued document to `token` up to the time `until`, or extend that token's lease.

    A new lease counts as an attempt. Return False if the document is gone or no longer queued, or
    another token's lease is still running.
    """
    updated = db.execute(
        "UPDATE documents SET attempts = attempts + CASE WHEN lease = ? THEN 0 ELSE 1 END,"
        " lease = ?, leased_until = ?"
        " WHERE id = ? AND status = 'queued' AND (lease = ? OR leased_until < ?)",
        (token, token, until, id, token, now),
    )
    return updated.rowcount > 0
