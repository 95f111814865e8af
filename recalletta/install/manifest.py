"""The manifest of what set-up has done, its backups and its lock.

These are files beside the store, so that a set-up can be undone without a working store.
"""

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


class SetupBusy(RecallettaError):
    """Raised if another process is editing or checking the agents' settings."""


class Setup(Struct):
    """One agent that was set up, with what is needed to find its settings again."""

    agent: str
    home: str  # the value of the agent's `home_variable`
    project: str | None
    parts: list[str]


class EditedFile(Struct):
    """What we know about a settings file that we have edited."""

    existed: bool  # before our first edit
    digest: str | None  # of the content that we last wrote; None once anyone else has written


class Manifest(Struct):
    """Everything that set-up has done: the agents, the edited files and the created folders."""

    setups: list[Setup] = field(default_factory=list)
    files: dict[str, EditedFile] = field(default_factory=dict)  # by real path
    folders: list[str] = field(default_factory=list)  # the folders that we created
    automatic_at: str | None = None  # when the MCP server installed hooks

    def save(self) -> None:
        """Write the manifest to the data folder, if it has changed."""
        paths.prepare_data_path("")
        content = json.dumps(msgspec.to_builtins(self), indent=2).encode()  # encodes any file name
        if not manifest_path().exists() or manifest_path().read_bytes() != content:
            files.write_atomically(manifest_path(), content)


def manifest_path() -> Path:
    """Return the path of the manifest's file."""
    return Path(paths.data_dir(), paths.SETUP_FILE)


def load() -> Manifest:
    """Return the saved manifest, or an empty one if it is missing or broken.

    Our entries can be recognised by their commands, so a lost manifest costs only tidiness.
    """
    try:
        return msgspec.convert(json.loads(manifest_path().read_bytes()), Manifest)
    except (OSError, ValueError, msgspec.DecodeError):
        return Manifest()


def hash_content(content: bytes | None) -> str:
    """Return the SHA-256 of a file's content in hex. None counts as empty."""
    return sha256(content or b"").hexdigest()


def backups_folder() -> Path:
    """Return the folder that holds our backups of settings files."""
    return Path(paths.data_dir(), paths.BACKUPS_FOLDER)


def backup_path(file: str, which: str) -> Path:
    """Return the path of a file's backup from before our first or last edit; `which` is "first" or
    "last".

    The backup may be missing, because forgetting a string can delete it.
    """
    return (
        backups_folder() / f"{hash_content(os.fsencode(file))[:8]}-{os.path.basename(file)}.{which}"
    )


@contextmanager
def setup_lock(wait: float = 30) -> Iterator[None]:
    """Hold the lock on agents' settings. Raise `SetupBusy` if it is not free within `wait` seconds.

    Afterwards, delete any new backup that holds a forgotten string.
    """
    with Lock(paths.prepare_data_path(paths.SETUP_LOCK)) as lock:
        if not lock.acquire(wait):
            raise SetupBusy(
                "Another set-up is under way. Nothing was changed.", fix="try again when it is done"
            )
        before = _read_backup_times()
        yield
        has_new_backups = _read_backup_times() != before
    if has_new_backups:
        _drop_forgotten_backups()


def _read_backup_times() -> dict[str, int]:
    """Return the modification time of each backup, by file name."""
    try:
        return {file.name: file.stat().st_mtime_ns for file in backups_folder().iterdir()}
    except OSError:
        return {}


def _drop_forgotten_backups() -> None:
    """Run the store's pending scrub of files, which deletes the new backups that hold a forgotten
    string.

    The settings themselves may still hold one. A missing or damaged store is ignored, since set-up
    must work without it.
    """
    from recalletta.store import database, file_erasure

    if database.database_path().exists():
        with suppress(sqlite3.Error, RecallettaError), database.Store() as store:
            file_erasure.scrub_if_due(store)
