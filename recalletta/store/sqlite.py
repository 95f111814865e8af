"""SQLite helpers that the local store and the service share: connections, transactions, backups and
text compression.
"""

import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import zstandard

from recalletta.errors import RecallettaError

BUSY_SECONDS = 30.0
_WAL_LIMIT = 16 * 2**20
_SMALL_FILE_PAGES = 2048  # so few are rewritten about as quickly as a process starts
_MAX_FREE_SHARE = 0.25  # of the pages; beyond it, the file is worth shrinking
_WIPE_WAIT = 5.0  # seconds; a vacuum need not wait for readers, so it is then the quicker way
_MIN_COMPRESSED_LENGTH = 96  # bytes
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # not valid UTF-8, so plain text never starts with it
_DAMAGE_MESSAGES = ("unsupported file format", "Could not decode to UTF-8")  # these have no code


def connect(path: Path, busy_seconds: float = BUSY_SECONDS) -> sqlite3.Connection:
    """Open or create an owner-only database and its folder, in autocommit and WAL mode, with
    deleted data overwritten.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing a descriptor of an open database would drop its locks
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=busy_seconds, isolation_level=None, check_same_thread=False)
    try:
        _switch_to_wal(db, busy_seconds)
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT}")
        db.execute(f"PRAGMA wal_autocheckpoint = {_WAL_LIMIT // 4096}")  # pages
    except BaseException:
        db.close()
        raise
    return db


def damage_error(reason: str) -> sqlite3.DatabaseError:
    """Return SQLite's "corrupt database" error, for damage that SQLite itself does not notice."""
    error = sqlite3.DatabaseError(reason)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def result_code(error: BaseException) -> int:
    """Return SQLite's primary result code of an error, or 0 if it has none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: BaseException) -> bool:
    """Return whether an error means a corrupt database, not a locked, full, read-only or
    unreachable one.
    """
    return result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or (
        isinstance(error, sqlite3.OperationalError) and str(error).startswith(_DAMAGE_MESSAGES)
    )


def _switch_to_wal(db: sqlite3.Connection, busy_seconds: float) -> None:
    """Turn on write-ahead logging, retrying while the database is busy.

    This switch ignores the busy timeout when several processes make it at once.
    """
    deadline = time.monotonic() + busy_seconds
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Commit all writes of the block, or none. Inside another transaction, join that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


@contextmanager
def busy_timeout(db: sqlite3.Connection, milliseconds: int) -> Iterator[None]:
    """Change, for the block, how long the connection waits for other connections' locks."""
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")


def refuse_newer_format(name: str, version: int, known: int) -> None:
    """Raise an error if a database's format is newer than the latest that this release knows."""
    if version > known:
        raise RecallettaError(
            f"{name} was written by a newer recalletta (format {version}; this one reads up to "
            f"{known}). It was left untouched.",
            fix="upgrade recalletta",
        )


def back_up(path: Path, version: int) -> None:
    """Copy a database to `<name>.backup-<version>` beside it, before its format is upgraded."""
    copy = path.with_name(f"{path.name}.backup-{version}")
    copy.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def vacuum(db: sqlite3.Connection) -> None:
    """Rewrite the whole database, so that no deleted text is left in it.

    A row that moves between pages can leave a copy in the unused part of the old page, which
    `secure_delete` never overwrites.
    """
    db.execute("PRAGMA temp_store = FILE")  # the copy is as large as the database
    try:
        db.execute("VACUUM")
    finally:
        db.execute("PRAGMA temp_store = MEMORY")


def clear_unused_space(db: sqlite3.Connection, path: Path) -> None:
    """Leave no deleted text in a database's file, as `vacuum` does, but without rewriting a large one.

    That is vacuumed only if much of it is free, or if `page_wipe` cannot do the work.
    """
    import subprocess

    (free,) = db.execute("PRAGMA freelist_count").fetchone()
    (total,) = db.execute("PRAGMA page_count").fetchone()
    (wait_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    program = Path(__file__).with_name("page_wipe.py")
    command = [sys.executable, "-IS", str(program), str(path), str(min(wait_ms / 1000, _WIPE_WAIT))]
    if total > _SMALL_FILE_PAGES and free <= total * _MAX_FREE_SHARE:
        with suppress(OSError, subprocess.CalledProcessError):
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            return
    vacuum(db)


def purge_backups_and_wal(db: sqlite3.Connection, path: Path) -> bool:
    """Delete the backups and empty the WAL, which may hold deleted rows.

    Return False if another connection kept the WAL from being emptied.
    """
    for sibling in path.parent.iterdir():
        if sibling.name.startswith(f"{path.name}.backup-"):
            sibling.unlink(missing_ok=True)
    busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def empty_wal(db: sqlite3.Connection) -> None:
    """Move the WAL into the database, unless other connections block that for more than 50 ms."""
    with busy_timeout(db, 50):
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


class _Codecs(threading.local):
    """A Zstandard compressor and decompressor for each thread, since they cannot be shared."""

    def __init__(self) -> None:
        """Create this thread's Zstandard compressor and decompressor."""
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def compress_text(text: str) -> bytes:
    """Return text as stored: Zstandard-compressed, or plain UTF-8 if it is short."""
    data = text.encode()
    return _codecs.compress(data) if len(data) >= _MIN_COMPRESSED_LENGTH else data


def decompress_text(data: bytes) -> str:
    """Return the text that `compress_text` stored. Raise a damage error if it is unreadable."""
    try:
        return (_codecs.decompress(data) if data.startswith(_ZSTD_MAGIC) else data).decode()
    except (zstandard.ZstdError, UnicodeDecodeError):
        raise damage_error("a message cannot be read") from None
