"""The tables and queries of `vectors.db`, the SQLite file that holds the embeddings.

A vector is filed under its session's key, its block's number and the hash of its excerpt.
"""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from recalletta.store.database import as_json

_PAGE = 4096
_SCHEMA = """BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (store TEXT, model TEXT, reached INTEGER, erasures INTEGER);
INSERT INTO state SELECT '', '', 0, -1 WHERE NOT EXISTS (SELECT 1 FROM state);
CREATE TABLE IF NOT EXISTS vectors (
    session INTEGER, block INTEGER, hash BLOB, at INTEGER, vector BLOB, UNIQUE (session, block, hash)
);
COMMIT"""


class VectorState(NamedTuple):
    """The one row that says where the vectors come from, and how current they are."""

    store: str  # the identity of the store that they were made from
    model: str  # the fingerprint of the model that made them
    reached: int  # the blocks up to this sequence have their vectors
    erasures: int  # the store's count of erasures at the last purge


def prepare(db: Connection, *, is_read_only: bool) -> None:
    """Set `synchronous` to NORMAL on a writable connection, and create the tables if the file is
    empty.
    """
    if not is_read_only:
        db.execute("PRAGMA synchronous = NORMAL")
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        db.executescript(_SCHEMA)


def passes_integrity_check(db: Connection) -> bool:
    """Return whether SQLite's full check finds the file undamaged."""
    return bool(db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))


def passes_quick_check(db: Connection) -> bool:
    """Return whether SQLite's quick check, which skips the indexes, finds the file undamaged."""
    return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def read_state(db: Connection) -> VectorState:
    """Return which store and model the vectors were made from, the last block sequence embedded,
    and the erasure count at the last purge.
    """
    return VectorState(*db.execute("SELECT * FROM state").fetchone())


def set_reached(db: Connection, sequence: int) -> None:
    """Record that the blocks up to this sequence have their vectors."""
    db.execute("UPDATE state SET reached = ?", (sequence,))


def set_erasures(db: Connection, erasures: int) -> None:
    """Record the store's count of erasures, once the file has been purged of all of them."""
    db.execute("UPDATE state SET erasures = ?", (erasures,))


def reset(db: Connection, store_identity: str, model: str) -> None:
    """Delete every vector, and start again for this store and model."""
    db.execute("DELETE FROM vectors")
    db.execute("DELETE FROM state")
    db.execute("INSERT INTO state VALUES (?, ?, 0, -1)", (store_identity, model))


def count(db: Connection) -> int:
    """Return how many vectors there are."""
    return int(db.execute("SELECT count(*) FROM vectors").fetchone()[0])


def embedded_blocks(db: Connection) -> set[tuple[int, int]]:
    """Return (session key, block number) of every block that has a vector."""
    return set(db.execute("SELECT session, block FROM vectors"))


def hashes_in_block(db: Connection, session: int, block: int) -> set[bytes]:
    """Return the hashes of a block's excerpts that have a vector."""
    query = "SELECT hash FROM vectors WHERE session = ? AND block = ?"
    return {key for (key,) in db.execute(query, (session, block))}


def insert(
    db: Connection, session: int, block: int, vectors: Iterable[tuple[bytes, int, bytes]]
) -> None:
    """Add vectors to a block, each given as (excerpt hash, time, packed vector)."""
    db.executemany(
        "INSERT INTO vectors VALUES (?, ?, ?, ?, ?)", ((session, block, *row) for row in vectors)
    )


def delete(db: Connection, session: int, block: int, hashes: set[bytes]) -> None:
    """Delete the vectors of a block that have these excerpt hashes."""
    db.executemany(
        "DELETE FROM vectors WHERE session = ? AND block = ? AND hash = ?",
        ((session, block, key) for key in hashes),
    )


def read_pages(
    db: Connection, sessions: list[int], start: int, end: int, dimensions: int
) -> Iterator[list[tuple[int, int, bytes, bytes]]]:
    """Yield pages of (session key, block number, hash, vector) for these sessions in a period.

    A vector whose length is not `dimensions` is left out.
    """
    rows = db.execute(
        """SELECT session, block, hash, vector FROM vectors
        WHERE session IN (SELECT value FROM json_each(?)) AND at >= ? AND at < ?
        AND length(vector) = ?""",
        (as_json(sessions), start, end, dimensions),
    )
    while page := rows.fetchmany(_PAGE):
        yield page
