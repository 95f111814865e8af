"""Removing forgotten strings from our files outside the database.

A backup of an agent's settings is deleted, never edited, since `uninstall` may restore it.
A log is redacted. A noted path is dropped once nothing is there; until then we need it.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from recalletta import files, paths
from recalletta.locks import Lock
from recalletta.redact.forgotten import Finder
from recalletta.store import redaction
from recalletta.store.database import Store

_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_MARK = "[REDACTED:forgotten]"


def holding(finder: Finder) -> list[Path]:
    """The backups, logs and notes in the data folder that hold a string."""
    every = (*_backups(), *_logs(), *_pointers(), _in_data(paths.SETUP_FILE))
    return [path for path in every if _holds(path, finder)]


def catch_up(store: Store) -> bool:
    """Clean the files, if a scrub or a backup has come since the last time. False if that must wait."""
    if not (count := store.value("SELECT count(*) FROM scrubs")):
        return True
    if store.get("files_scrubbed") == [count, _backups_changed_at()]:
        return True
    try:
        with Lock(paths.in_data(paths.SETUP_LOCK)) as lock:
            if not lock.acquire(0):
                return False
            _clean(Finder(redaction.scrubs(store)))
            store.set("files_scrubbed", [count, _backups_changed_at()])
    except OSError:
        return False
    return True


def _clean(finder: Finder) -> None:
    for backup in _backups():
        if _holds(backup, finder):
            backup.unlink(missing_ok=True)
    for pointer in _pointers():
        if _is_stale(_read(pointer).partition("\n")[2], finder):
            pointer.unlink(missing_ok=True)
    for log in _logs():
        with suppress(FileNotFoundError):  # it was rotated
            _redact_log(log, finder)
    _prune_setup(_in_data(paths.SETUP_FILE), finder)


def _redact_log(path: Path, finder: Finder) -> None:
    """In place, because the daemon keeps its log open."""
    with path.open("r+b") as file:
        text = file.read().decode(errors="surrogateescape")
        if spans := finder.spans(text):
            file.seek(0)
            file.write(redaction.masked(text, spans, _MARK).encode(errors="surrogateescape"))
            file.truncate()


def _prune_setup(path: Path, finder: Finder) -> None:
    def is_stale(item: Any) -> bool:
        folders = item.values() if isinstance(item, dict) else [item]
        return any(isinstance(folder, str) and _is_stale(folder, finder) for folder in folders)

    try:
        before = json.loads(_read(path))
        after = before | {
            "setups": [setup for setup in before["setups"] if not is_stale(setup)],
            "files": {file: edit for file, edit in before["files"].items() if not is_stale(file)},
            "folders": [folder for folder in before["folders"] if not is_stale(folder)],
        }
    except (ValueError, LookupError, TypeError, AttributeError):  # missing, or of no use to anyone
        return
    if after != before:
        files.replace(path, json.dumps(after, indent=2).encode())


def _is_stale(path: str, finder: Finder) -> bool:
    return os.path.isabs(path) and finder.is_in(path) and not os.path.lexists(path)


def _holds(path: Path, finder: Finder) -> bool:
    """JSON and TOML may write a string with escapes, so quoted ones are also read decoded."""
    text = _read(path)
    return finder.is_in(text) or any(map(finder.is_in, _unescaped(text)))


def _unescaped(text: str) -> Iterator[str]:
    for quoted in _QUOTED.findall(text):
        if "\\" in quoted:
            with suppress(ValueError):
                yield json.loads(quoted, strict=False)


def _read(path: Path) -> str:
    try:
        return files.decode(path.read_bytes(), "replace")
    except FileNotFoundError:
        return ""


def _in_data(name: str) -> Path:
    return Path(paths.data_dir(), name)


def _files(pattern: str) -> list[Path]:
    return sorted(path for path in Path(paths.data_dir()).glob(pattern) if path.is_file())


def _backups() -> list[Path]:
    return _files(f"{paths.BACKUPS_FOLDER}/*")


def _logs() -> list[Path]:
    return _files("*.log*")


def _pointers() -> list[Path]:
    return _files("spool/*")


def _backups_changed_at() -> int:
    try:
        return _in_data(paths.BACKUPS_FOLDER).stat().st_mtime_ns
    except OSError:
        return 0
