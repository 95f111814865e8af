"""The folders of sessions whose transcripts name none, as their hooks told them.

A small file each: it needs no store to write, and outlasts the spool's pointers.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from recalletta import files, paths
from recalletta.agents.base import Agent
from recalletta.model import stable_id
from recalletta.text import storable

_FOLDER = "workspaces"


def _file(agent: Agent, session_id: str) -> Path:
    return Path(paths.data_dir(), _FOLDER, stable_id(agent.name, session_id))


def of(agent: Agent, session_id: str) -> list[str]:
    """The folder in which the session began, then any others that it has had open."""
    try:
        return [*filter(None, os.fsdecode(_file(agent, session_id).read_bytes()).split("\0"))]
    except OSError:
        return []


def note(agent: Agent, session_id: str, folders: Sequence[str]) -> None:
    usable = [storable(folder) for folder in folders if os.path.isabs(folder)]
    if session_id and usable and not set(usable) <= set(known := of(agent, session_id)):
        os.makedirs(paths.in_data(_FOLDER), mode=0o700, exist_ok=True)
        listed = "\0".join(dict.fromkeys([*known, *usable]))
        files.replace(_file(agent, session_id), os.fsencode(listed))
