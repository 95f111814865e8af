"""A backup of the user's choices (the `safeguards` file), which no transcript could give back to a
rebuilt store.

It holds what was forgotten, made local-only, paused and left unimported, the login with its shares
and patterns, and the transcripts' paths, but no text of any session. The file is a signature that
tells whether it is current, a hash of the rest, and the rows as MessagePack.
"""

import sqlite3
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from recalletta import files
from recalletta.store import sqlite

FILE_NAME = "safeguards"
Backup = dict[str, tuple[list[str], list[Any]]]  # each table's columns and rows

# The keys in `meta` that still hold for a store that is filled anew.
LASTING_META_KEYS = """(key IN ('machine', 'service', 'former_accounts', 'paused_until', 'watched', 'hooked',
        'held_by', 'redactor', 'redaction_level', 'redaction_rules', 'doubted',
        'patterns_announced')
    OR key GLOB 'released:*' OR key GLOB 'commits:*' OR key GLOB 'inherited:*'
    OR key GLOB 'adopted:*' OR key GLOB 'forgotten:*' OR key GLOB 'withheld:*')"""
_OF_OTHER_ACCOUNTS = """account != ifnull(
    (SELECT json_extract(value, '$.id') FROM meta WHERE key = 'service'), '')"""
_HAS_OTHER_ACCOUNTS = "SELECT 1 FROM meta WHERE key = 'former_accounts'"

_SMALL = ("projects", "aliases", "merges", "periods", "roots", "shares", "choices")
_COUNTED = ("tombstones", "scrubs", "rule_tombstones", "entry_tombstones", "history", "gaps")
_COPIED = {table: f"SELECT * FROM {table}" for table in (*_SMALL, *_COUNTED, "retired")} | {
    "meta": f"SELECT * FROM meta WHERE {LASTING_META_KEYS}",
    "provenance": f"SELECT * FROM provenance WHERE {_OF_OTHER_ACCOUNTS}",
    "sources": """SELECT pk, path, agent, -1 AS size, 0 AS modified, parser, withheld,
        '{}' AS progress FROM sources""",
}
TABLES = frozenset(_COPIED)
# Quick queries whose results change whenever the backup would.
_SIGNATURE_QUERIES = (
    *(_COPIED[table] for table in _SMALL),
    *(f"SELECT count(*) FROM {table}" for table in (*_COUNTED, "sources")),
    "SELECT count(*), total(until) FROM retired",
    f"SELECT key, length(value), substr(value, 1, 1000) FROM meta WHERE {LASTING_META_KEYS}",
    f"SELECT (SELECT count(*) FROM provenance WHERE {_OF_OTHER_ACCOUNTS}) FROM ({_HAS_OTHER_ACCOUNTS})",
)
_HASH_BYTES = 32


def save(db: sqlite3.Connection, folder: Path) -> None:
    """Write the backup of the user's privacy choices to `folder` if they have changed, and then
    empty the WAL.

    Do nothing inside a transaction. Errors are ignored, and leave the old backup.
    """
    with suppress(OSError, sqlite3.Error):
        for _ in range(2):  # another process may have written a later one just before ours
            if db.in_transaction or _signature(db) == _saved_signature(folder):
                return
            db.execute("BEGIN")
            try:
                signature = _signature(db)
                body = msgspec.msgpack.encode(_read_rows(db))
            finally:
                db.rollback()
            files.write_atomically(folder / FILE_NAME, signature + sha256(body).digest() + body)
            sqlite.empty_wal(db)  # SQLite silently drops all that follows a damaged frame


def load(folder: Path) -> Backup | None:
    """Return the backed-up rows, or None if the backup is missing or damaged."""
    try:
        data = (folder / FILE_NAME).read_bytes()[_HASH_BYTES:]
    except FileNotFoundError:
        return None
    digest, body = data[:_HASH_BYTES], data[_HASH_BYTES:]
    return msgspec.msgpack.decode(body, type=Backup) if sha256(body).digest() == digest else None


def _signature(db: sqlite3.Connection) -> bytes:
    """Return a quickly computed hash of the rows that are backed up, which tells whether the backup
    file is current.
    """
    return sha256(
        msgspec.msgpack.encode([db.execute(q).fetchall() for q in _SIGNATURE_QUERIES])
    ).digest()


def _saved_signature(folder: Path) -> bytes:
    """Return the hash at the start of the backup file, which tells whether it is current, or no
    bytes if there is no file.
    """
    with suppress(FileNotFoundError), (folder / FILE_NAME).open("rb") as file:
        return file.read(_HASH_BYTES)
    return b""


def _read_rows(db: sqlite3.Connection) -> Backup:
    """Return the column names and rows of each table that is backed up."""
    found = {table: db.execute(query) for table, query in _COPIED.items()}
    return {table: ([c[0] for c in rows.description], [*rows]) for table, rows in found.items()}
