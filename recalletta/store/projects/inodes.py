"""Recognising a private folder that was renamed, where there is no commit to know it by."""

import os
from contextlib import suppress
from itertools import islice

from recalletta import files, git, spelling
from recalletta.model import Project, stable_id
from recalletta.store import merges
from recalletta.store.database import Store
from recalletta.store.projects import rows
from recalletta.store.projects.locations import folders_here

_KEY = "inodes:"  # in `meta`, before a project's id
_MOST_CHILDREN = 50


def note(store: Store, project: Project) -> None:
    """Remember the inode of each of a project's folders, and those of some files in it.

    A deleted folder's inode is soon used again, which the files tell from a rename.
    """
    known = store.get(_KEY + project.id, {})
    new = (f for f in folders_here(store, project) if not (f in known and known[f][1]))
    found = {folder: [_inode(folder), _children(folder)] for folder in new if _inode(folder)}
    if known | found != known:
        store.set(_KEY + project.id, known | found)


def renamed_to(store: Store, folder: str) -> list[Project]:
    """The private projects whose folder is gone, and is now this folder or one above it."""
    found = []
    for key in store.column("SELECT key FROM meta WHERE key GLOB ?", f"{_KEY}*"):
        gone = [noted for old, noted in store.get(key).items() if _inode(old) != noted[0]]
        is_here = any(
            _inode(above) == inode and (not children or {*children} & {*_children(above, None)})
            for inode, children in gone
            for above in files.upwards(folder)
        )
        project = (
            rows.get(store, merges.survivor(store, key.removeprefix(_KEY))) if is_here else None
        )
        if project and project.is_private:
            found.append(project)
    return found


def _inode(folder: str) -> int:
    return (
        git.stamp(folder)[0] if not spelling.is_protected(folder) and files.is_folder(folder) else 0
    )


def _children(folder: str, limit: int | None = _MOST_CHILDREN) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [stable_id(entry.name, str(entry.inode()))[:16] for entry in islice(entries, limit)]
    return []
