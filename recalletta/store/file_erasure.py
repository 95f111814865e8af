"""Erasure of forgotten strings from our files outside the database.

A backup of an agent's settings is deleted, never edited, since `uninstall` may restore it. A log is
redacted. A recorded path is dropped once nothing is at it; until then we need it.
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
from recalletta.redact.forgotten import ScrubFinder
from recalletta.store import meta, redaction
from recalletta.store.database import Store

# The number of scrubs, and the time of the backups folder, when the files were last cleaned.
_CLEANED_AT = meta.Key[list[int] | None]("files_scrubbed", None)
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_MARK = "[REDACTED:forgotten]"


def find_files(finder: ScrubFinder) -> list[Path]:
    """Return the backups, logs, spool files and setup record in which `finder` finds a forgotten
    string.
    """
    every = (*_backups(), *_logs(), *_spool_files(), _data_path(paths.SETUP_FILE))
    return [path for path in every if _contains(path, finder)]


def scrub_if_due(store: Store) -> bool:
    """Erase all forgotten strings from our files, if the scrubs or the settings backups have
    changed since the last time.

    Backups that contain one are deleted, logs are redacted, and recorded paths that no longer exist
    are dropped. Return False if the setup lock is taken or a file cannot be changed, so that it
    must be tried again, and otherwise True.
    """
    if not (count := store.value("SELECT count(*) FROM scrubs")):
        return True
    if _CLEANED_AT.get(store) == [count, _backups_changed_at()]:
        return True
    try:
        with Lock(paths.prepare_data_path(paths.SETUP_LOCK)) as lock:
            if not lock.acquire(0):
                return False
            _scrub_files(ScrubFinder(redaction.select_scrubs(store)))
            _CLEANED_AT.set(store, [count, _backups_changed_at()])
    except OSError:
        return False
    return True


def _scrub_files(finder: ScrubFinder) -> None:
    """Delete the settings backups that contain a forgotten string, and redact the logs.

    Also remove the spool files and setup record items whose path contains one and no longer exists.
    """
    for backup in _backups():
        if _contains(backup, finder):
            backup.unlink(missing_ok=True)
    for pointer in _spool_files():
        if _is_stale_path(_read_text(pointer).partition("\n")[2], finder):
            pointer.unlink(missing_ok=True)
    for log in _logs():
        with suppress(FileNotFoundError):  # it was rotated
            _redact_log(log, finder)
    _prune_setup(_data_path(paths.SETUP_FILE), finder)


def _redact_log(path: Path, finder: ScrubFinder) -> None:
    """Mask the forgotten strings in a log. It is rewritten in place, because the daemon keeps it
    open.
    """
    with path.open("r+b") as file:
        text = file.read().decode(errors="surrogateescape")
        if spans := finder.find_spans(text):
            file.seek(0)
            file.write(redaction.mask_spans(text, spans, _MARK).encode(errors="surrogateescape"))
            file.truncate()


def _prune_setup(path: Path, finder: ScrubFinder) -> None:
    """Remove from the setup record each item whose path contains a forgotten string and no longer
    exists.
    """

    def is_stale(item: Any) -> bool:
        """Return whether a path, or any value of a dict, is a vanished path with a forgotten
        string.
        """
        folders = item.values() if isinstance(item, dict) else [item]
        return any(isinstance(folder, str) and _is_stale_path(folder, finder) for folder in folders)

    try:
        before = json.loads(_read_text(path))
        after = before | {
            "setups": [setup for setup in before["setups"] if not is_stale(setup)],
            "files": {file: edit for file, edit in before["files"].items() if not is_stale(file)},
            "folders": [folder for folder in before["folders"] if not is_stale(folder)],
        }
    except (ValueError, LookupError, TypeError, AttributeError):  # missing, or of no use to anyone
        return
    if after != before:
        files.write_atomically(path, json.dumps(after, indent=2).encode())


def _is_stale_path(path: str, finder: ScrubFinder) -> bool:
    """Return whether an absolute path contains a forgotten string and no longer exists."""
    return os.path.isabs(path) and finder.occurs_in(path) and not os.path.lexists(path)


def _contains(path: Path, finder: ScrubFinder) -> bool:
    """Return whether `finder` finds a forgotten string in a file, either plainly or escaped inside
    quotes, as in JSON and TOML.
    """
    text = _read_text(path)
    return finder.occurs_in(text) or any(map(finder.occurs_in, _decode_escaped_strings(text)))


def _decode_escaped_strings(text: str) -> Iterator[str]:
    """Yield the decoded value of each quoted string in a text that has a backslash escape."""
    for quoted in _QUOTED.findall(text):
        if "\\" in quoted:
            with suppress(ValueError):
                yield json.loads(quoted, strict=False)


def _read_text(path: Path) -> str:
    """Return a file's text, with undecodable bytes replaced, or "" if the file is missing."""
    try:
        return files.decode(path.read_bytes(), "replace")
    except FileNotFoundError:
        return ""


def _data_path(name: str) -> Path:
    """Return the path of a file in the data folder."""
    return Path(paths.data_dir(), name)


def _glob_data(pattern: str) -> list[Path]:
    """Return the files in the data folder that match a glob pattern, in order."""
    return sorted(path for path in Path(paths.data_dir()).glob(pattern) if path.is_file())


def _backups() -> list[Path]:
    """Return our backups of agents' settings files."""
    return _glob_data(f"{paths.BACKUPS_FOLDER}/*")


def _logs() -> list[Path]:
    """Return our log files, including rotated ones."""
    return _glob_data("*.log*")


def _spool_files() -> list[Path]:
    """Return the spool's files, each of which names a transcript that waits to be read."""
    return _glob_data("spool/*")


def _backups_changed_at() -> int:
    """Return when a backup was last added or removed, in nanoseconds, or 0 if there is no backups
    folder.
    """
    try:
        return _data_path(paths.BACKUPS_FOLDER).stat().st_mtime_ns
    except OSError:
        return 0
