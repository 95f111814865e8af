"""The spool: one small pointer file for each transcript that a hook has reported.

Writing a pointer needs no store. It stays until its transcript has been read and has long been
quiet, because agents go on writing after a hook and may be killed before the next. It holds a path
and no conversation text.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recalletta import agents, files, paths
from recalletta.agents.base import Agent
from recalletta.capture import discovery
from recalletta.model import stable_id
from recalletta.store import transcript_offsets, transcript_roots
from recalletta.store.database import Store

_QUIET_SECONDS = 1800


def _spool_folder() -> Path:
    """Return the path of the spool in the data folder."""
    return Path(paths.data_dir(), "spool")


def add(agent: Agent, path: str) -> None:
    """Create or refresh the pointer to a transcript or folder; with no path, to all the agent's roots."""
    pointer = _spool_folder() / stable_id(agent.name, path)
    try:
        os.utime(pointer)
    except FileNotFoundError:
        os.makedirs(paths.prepare_data_path(pointer.parent.name), mode=0o700, exist_ok=True)
        files.write_atomically_unsynced(pointer, os.fsencode(f"{agent.name}\n{path}"))


def find_unread(store: Store) -> Iterator[tuple[Agent, str]]:
    """Yield the spooled transcripts that have unread records, and delete finished pointers.

    A pointer to a folder is replaced by pointers to the changed transcripts in it.
    """
    for pointer, agent, path in _read_pointers():
        with suppress(OSError):
            if path and not os.path.isdir(path):
                if _check_or_expire_pointer(store, agent, path, pointer):
                    yield agent, path
                continue
            folders = [path] if path else list_hooked_roots(store, agent)
            for found in discovery.find_changed(store, agent, folders, importing=False):
                add(agent, found.path)
                yield agent, found.path
            pointer.unlink()


def drain(store: Store) -> None:
    """Read every spooled transcript into the store in this process, and delete finished pointers.

    This is for when no daemon is running.
    """
    if waiting := dict.fromkeys(find_unread(store)):
        from recalletta.capture.ingest import Ingest

        ingest = Ingest(store)
        for agent, path in waiting:
            ingest.read(agent, path)


def _read_pointers() -> Iterator[tuple[Path, Agent, str]]:
    """Yield each pointer file in the spool, with the agent and path that it names."""
    try:
        names = os.listdir(_spool_folder())
    except OSError:
        return
    for pointer in (_spool_folder() / name for name in names if "." not in name):
        try:
            name, _, path = os.fsdecode(pointer.read_bytes()).partition("\n")
        except OSError:
            continue
        if agent := agents.AGENTS.get(name):
            yield pointer, agent, path


def list_hooked_roots(store: Store, agent: Agent) -> list[str]:
    """Return an agent's saved roots if it has our hooks for every project, else none.

    With hooks in one project alone, the agent's other transcripts are not ours to read.
    """
    is_hooked = agent.name in (transcript_roots.HOOKED_AGENTS.get(store) or [])
    return discovery.list_saved_roots(store, agent) if is_hooked else []


def _check_or_expire_pointer(store: Store, agent: Agent, path: str, pointer: Path) -> bool:
    """Return whether a pointer's transcript needs reading. If it does not, delete the pointer once
    long idle.

    A transcript with a recorded problem stops needing it once it has long been idle.
    """
    last_active = pointer.stat().st_mtime
    if agent.transcripts.is_transcript(path) and (status := agent.transcripts.status(path)):
        row = transcript_offsets.get(store, path, agent.name)
        last_active = max(last_active, status.modified / 1e9)
        is_read = (row.size, row.modified) == (status.size, status.modified)
        if not is_read and not (row.problem and time.time() - last_active > _QUIET_SECONDS):
            return True
    if time.time() - last_active > _QUIET_SECONDS:
        pointer.unlink()
    return False
