"""Transcripts that hooks have pointed at: a small file each, which needs no store to write.

A pointer stays until its transcript has been read and has long been quiet, because agents go on
writing after a hook and may be killed before the next. It holds a path and nothing that was said.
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


def _folder() -> Path:
    return Path(paths.data_dir(), "spool")


def add(agent: Agent, path: str) -> None:
    """Point at a transcript or a folder of them; or, with no path, at all of the agent's."""
    pointer = _folder() / stable_id(agent.name, path)
    try:
        os.utime(pointer)
    except FileNotFoundError:
        os.makedirs(paths.in_data(pointer.parent.name), mode=0o700, exist_ok=True)
        files.replace_unsynced(pointer, os.fsencode(f"{agent.name}\n{path}"))


def due(store: Store) -> Iterator[tuple[Agent, str]]:
    """The transcripts that have something unread. Pointers that have served are removed."""
    for pointer, agent, path in _pointers():
        with suppress(OSError):
            if path and not os.path.isdir(path):
                if _is_unread(store, agent, path, pointer):
                    yield agent, path
                continue
            folders = [path] if path else hooked_roots(store, agent)
            for found in discovery.changed(store, agent, folders, importing=False):
                add(agent, found.path)
                yield agent, found.path
            pointer.unlink()


def drain(store: Store) -> None:
    """Do the daemon's reading, where there is no daemon."""
    if waiting := dict.fromkeys(due(store)):
        from recalletta.capture.ingest import Ingest

        ingest = Ingest(store)
        for agent, path in waiting:
            ingest.read(agent, path)


def _pointers() -> Iterator[tuple[Path, Agent, str]]:
    try:
        names = os.listdir(_folder())
    except OSError:
        return
    for pointer in (_folder() / name for name in names if "." not in name):
        try:
            name, _, path = os.fsdecode(pointer.read_bytes()).partition("\n")
        except OSError:
            continue
        if agent := agents.AGENTS.get(name):
            yield pointer, agent, path


def hooked_roots(store: Store, agent: Agent) -> list[str]:
    """With hooks in one project alone, the agent's other transcripts are not ours to read."""
    is_hooked = agent.name in (transcript_roots.HOOKED_AGENTS.get(store) or [])
    return discovery.saved_roots(store, agent) if is_hooked else []


def _is_unread(store: Store, agent: Agent, path: str, pointer: Path) -> bool:
    active = pointer.stat().st_mtime
    if agent.transcripts.is_transcript(path) and (status := agent.transcripts.status(path)):
        source = transcript_offsets.get(store, path, agent.name)
        active = max(active, status.modified / 1e9)
        is_read = (source.size, source.modified) == (status.size, status.modified)
        if not is_read and not (source.problem and time.time() - active > _QUIET_SECONDS):
            return True
    if time.time() - active > _QUIET_SECONDS:
        pointer.unlink()
    return False
