"""Recognising a private folder that was renamed, where there is no commit to know it by."""

from recalletta import files, folder_identity
from recalletta.folder_identity import Identity
from recalletta.model import Project
from recalletta.store.database import Store
from recalletta.store.projects import merges, rows
from recalletta.store.projects.locations import folders_here

_KEY = "inodes:"  # in `meta`, before a project's id


def note(store: Store, project: Project) -> None:
    """Remember the identity of each of a project's folders. An empty one is looked at again."""
    known = _noted(store, _KEY + project.id)
    new = (f for f in folders_here(store, project) if not (f in known and known[f].children))
    found = {folder: identity for folder in new if (identity := Identity.of(folder)).inode}
    if known | found != known:
        store.set(_KEY + project.id, known | found)


def renamed_to(store: Store, folder: str) -> list[Project]:
    """The private projects whose folder is gone, and is now this folder or one above it."""
    found = []
    for key in store.column("SELECT key FROM meta WHERE key GLOB ?", f"{_KEY}*"):
        gone = [i for old, i in _noted(store, key).items() if folder_identity.inode(old) != i.inode]
        if any(identity.is_at(above) for identity in gone for above in files.upwards(folder)):
            found.append(rows.get(store, merges.survivor(store, key.removeprefix(_KEY))))
    return [project for project in found if project and project.is_private]


def _noted(store: Store, key: str) -> dict[str, Identity]:
    return {folder: Identity(*noted) for folder, noted in store.get(key, {}).items()}
