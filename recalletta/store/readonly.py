"""Read access to a database whose folder cannot be written, as in an agent's sandbox.

Processes outside the sandbox may be writing to the database meanwhile.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from recalletta.store import sqlite

_TICK_SECONDS = 0.02  # longer than a tick of the clock that gives files their times


def connect(path: Path, busy_seconds: float = sqlite.BUSY_SECONDS) -> sqlite3.Connection:
    """Return a connection that shows the latest commit, and refuses writes.

    SQLite shares a database through its `-wal` and `-shm` files, which exist only while some
    process has it open. We cannot make them, so without them we read a copy in memory.
    """
    deadline = time.monotonic() + busy_seconds
    while True:
        try:
            return _open_snapshot(path)
        except sqlite3.OperationalError as error:
            if copy := _copy_if_unchanged(path):
                return copy
            if time.monotonic() > deadline:
                raise error from None


def copy_to_memory(db: sqlite3.Connection) -> sqlite3.Connection:
    """Return a private, writable copy of a database."""
    copy = _open(":memory:")
    try:
        db.backup(copy)
    except BaseException:
        copy.close()
        raise
    return copy


def _open(address: str) -> sqlite3.Connection:
    """Open an SQLite URI in autocommit mode, with no temporary files."""
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def _open_snapshot(path: Path) -> sqlite3.Connection:
    """Open the database read-only under SQLite's locks, and begin one lasting read transaction.

    A reader that cannot write to `-shm` may fail to begin a transaction during another's commit. So
    there is only this one, which `connect` retries.
    """
    db = _open(f"{path.as_uri()}?mode=ro")
    try:
        db.execute("BEGIN")
        db.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    except BaseException:
        db.close()
        raise
    return db


def _copy_if_unchanged(path: Path) -> sqlite3.Connection | None:
    """Return a read-only copy of the database in memory, made without locks, or an empty one if the
    file is missing.

    Return None if the file was written meanwhile, since the copy may be torn.
    """
    files = path, path.with_name(f"{path.name}-wal")
    before = [_file_state(file) for file in files]
    time.sleep(_TICK_SECONDS)  # so that any later write gives the file another time
    try:
        copy = _copy_unlocked(path, has_wal=bool(before[1])) if before[0] else _open(":memory:")
    except sqlite3.Error:
        if [_file_state(file) for file in files] == before:
            raise
        return None
    if [_file_state(file) for file in files] != before:
        copy.close()
        return None
    copy.execute("PRAGMA query_only = ON")
    return copy


def _copy_unlocked(path: Path, *, has_wal: bool) -> sqlite3.Connection:
    """Copy the database, and its WAL if it has one, to memory without taking locks."""
    # An immutable database's WAL is ignored. In exclusive mode SQLite reads it without `-shm`.
    how = "vfs=unix-none" if has_wal else "immutable=1"
    with closing(_open(f"{path.as_uri()}?mode=ro&{how}")) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        return copy_to_memory(db)


def _file_state(file: Path) -> tuple[int, int, int] | None:
    """Return a file's inode, size and modification time, or None if it is missing."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
