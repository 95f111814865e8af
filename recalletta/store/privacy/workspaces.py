"""The folders that sessions have had open, as hooks report them for agents whose transcripts name
none.

Each session has a small file, which can be written without the store and outlasts the spool.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from recalletta import files, paths
from recalletta.text import to_storable

_FOLDER = "workspaces"


def load_folders(session: str) -> list[str]:
    """Return the folder in which a session began, then any others that it has had open."""
    try:
        data = Path(paths.data_dir(), _FOLDER, session).read_bytes()
    except OSError:
        return []
    return [*filter(None, os.fsdecode(data).split("\0"))]


def list_sessions() -> set[str]:
    """Return the ids of the sessions that have saved folders."""
    try:
        return set(os.listdir(os.path.join(paths.data_dir(), _FOLDER)))
    except OSError:
        return set()


def save_folders(session: str, folders: Sequence[str]) -> None:
    """Add absolute folders to those that a session has had open."""
    usable = [to_storable(folder) for folder in folders if os.path.isabs(folder)]
    if not usable:
        return
    known = load_folders(session)
    if not set(usable) <= set(known):
        os.makedirs(paths.prepare_data_path(_FOLDER), mode=0o700, exist_ok=True)
        listed = "\0".join(dict.fromkeys([*known, *usable]))
        files.write_atomically(Path(paths.data_dir(), _FOLDER, session), os.fsencode(listed))
