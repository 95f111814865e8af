"""Looks up threads' names in `session_index.jsonl`, which Codex keeps beside its session folders."""

import os
import re
import stat
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recalletta import times
from recalletta.agents import records
from recalletta.agents.content import as_string

SESSION_FOLDERS = ("sessions", "archived_sessions")
_THREAD_IN_FILE_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ThreadName(NamedTuple):
    """A thread's name, and when it was given."""

    text: str
    at: int | None


def find_name(rollout: str) -> ThreadName | None:
    """Return the latest name of the thread in a rollout file, or None if the index has none or
    cannot be read.
    """
    folder, file_name = os.path.split(rollout)
    thread = _THREAD_IN_FILE_NAME.search(file_name)
    index = _locate_index(folder)
    if not (thread and index):
        return None
    try:
        info = os.stat(index)
        if not stat.S_ISREG(info.st_mode):
            return None
        return _read_index(index, (info.st_ino, info.st_size, info.st_mtime_ns)).get(thread[0])
    except OSError:
        return None


@lru_cache(maxsize=64)
def _locate_index(folder: str) -> str | None:
    """Return the path of the index for the rollouts in a folder, or None outside Codex's folders."""
    above = (Path(folder), *Path(folder).parents)
    root = next((path for path in above if path.name in SESSION_FOLDERS), None)
    return str(root.with_name("session_index.jsonl")) if root else None


@lru_cache(maxsize=4)
def _read_index(path: str, _version: tuple[int, int, int]) -> dict[str, ThreadName]:
    """Return the last name of each thread in an index. It is read once for each `_version`."""
    names = {}
    for record in records.read_json_lines(Path(path)):
        entry = record.data or {}
        if text := as_string(entry.get("thread_name")).strip():
            at = times.from_iso(entry.get("updated_at"))
            names[as_string(entry.get("id"))] = ThreadName(text, at)
    return names
