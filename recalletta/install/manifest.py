"""What set-up has done, kept beside the store so that it can be undone without one."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct, field

from recalletta import files, paths
from recalletta.errors import RecallettaError
from recalletta.locks import Lock


class Busy(RecallettaError):
    """Someone else is editing or checking the settings."""


class Setup(Struct):
    """An agent that was set up, and what it takes to find its settings again."""

    agent: str
    home: str  # the value of the agent's `home_variable`
    project: str | None
    parts: list[str]


class Edited(Struct):
    existed: bool  # before our first edit
    digest: str | None  # of what we last wrote; None once anyone else has written to it


class Ledger(Struct):
    setups: list[Setup] = field(default_factory=list)
    files: dict[str, Edited] = field(default_factory=dict)  # by real path
    folders: list[str] = field(default_factory=list)  # that we made
    automatic_at: str | None = None  # when the MCP server installed hooks

    def save(self) -> None:
        paths.in_data("")
        content = json.dumps(msgspec.to_builtins(self), indent=2).encode()  # takes any file name
        if not path().exists() or path().read_bytes() != content:
            files.replace(path(), content)


def path() -> Path:
    return Path(paths.data_dir(), paths.SETUP_FILE)


def load() -> Ledger:
    """Our entries can be told by their commands, so a lost ledger costs only tidiness."""
    try:
        return msgspec.convert(json.loads(path().read_bytes()), Ledger)
    except (OSError, ValueError, msgspec.DecodeError):
        return Ledger()


def digest(content: bytes | None) -> str:
    return sha256(content or b"").hexdigest()


def backups() -> Path:
    return Path(paths.data_dir(), paths.BACKUPS_FOLDER)


def backup(file: str, age: str) -> Path:
    """The copy of a file from before our `first` or our `last` edit. Forgetting may delete it."""
    return backups() / f"{digest(os.fsencode(file))[:8]}-{os.path.basename(file)}.{age}"


@contextmanager
def locked(wait: float = 30) -> Iterator[None]:
    with Lock(paths.in_data(paths.SETUP_LOCK)) as lock:
        if not lock.acquire(wait):
            raise Busy(
                "Another set-up is under way. Nothing was changed.", fix="try again when it is done"
            )
        before = _backup_times()
        yield
        has_new_backups = _backup_times() != before
    if has_new_backups:
        _drop_forgotten_backups()


def _backup_times() -> dict[str, int]:
    try:
        return {file.name: file.stat().st_mtime_ns for file in backups().iterdir()}
    except OSError:
        return {}


def _drop_forgotten_backups() -> None:
    """Delete the new backups that hold a forgotten string, as the settings themselves still may.

    Set-up must work with no store, or a damaged one.
    """
    from recalletta.store import database, file_erasure

    if database.database_path().exists():
        with suppress(sqlite3.Error, RecallettaError), database.Store() as store:
            file_erasure.catch_up(store)
