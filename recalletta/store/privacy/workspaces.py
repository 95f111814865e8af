"""The folders of sessions whose transcripts name none, as their hooks told them.

A small file each: it needs no store to write, and outlasts the spool's pointers.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from recalletta import files, paths
from recalletta.text import storable

_FOLDER = "workspaces"


def of(session: str) -> list[str]:
    """The folder in which a session began, then any others that it has had open."""
    try:
        data = Path(paths.data_dir(), _FOLDER, session).read_bytes()
    except OSError:
        return []
    return [*filter(None, os.fsdecode(data).split("\0"))]


def sessions() -> set[str]:
    """The sessions whose folders are noted."""
    try:
        return set(os.listdir(os.path.join(paths.data_dir(), _FOLDER)))
    except OSError:
        return set()


def note(session: str, folders: Sequence[str]) -> None:
    usable = [storable(folder) for folder in folders if os.path.isabs(folder)]
    if usable and not set(usable) <= set(known := of(session)):
        os.makedirs(paths.in_data(_FOLDER), mode=0o700, exist_ok=True)
        listed = "\0".join(dict.fromkeys([*known, *usable]))
        files.replace(Path(paths.data_dir(), _FOLDER, session), os.fsencode(listed))
