"""The folders that sessions have had open, as hooks report them for agents whose transcripts name
none.

Each session has a small file, which can be written without the store and outlasts the spool.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from recalletta import files, paths
from recalletta.text import storable

_FOLDER = "workspaces"


def of(session: str) -> list[str]:
    """Return the folder in which a session began, then any others that it has had open."""
    try:
        data = Path(paths.data_dir(), _FOLDER, session).read_bytes()
    except OSError:
        return []
    return [*filter(None, os.fsdecode(data).split("\0"))]


def sessions() -> set[str]:
    """Return the ids of the sessions that have saved folders."""
    try:
        return set(os.listdir(os.path.join(paths.data_dir(), _FOLDER)))
    except OSError:
        return set()


def note(session: str, folders: Sequence[str]) -> None:
    """Add absolute folders to those that a session has had open."""
    usable = [storable(folder) for folder in folders if os.path.isabs(folder)]
    if not usable:
        return
    known = of(session)
    if not set(usable) <= set(known):
        os.makedirs(paths.in_data(_FOLDER), mode=0o700, exist_ok=True)
        listed = "\0".join(dict.fromkeys([*known, *usable]))
        files.replace(Path(paths.data_dir(), _FOLDER, session), os.fsencode(listed))
