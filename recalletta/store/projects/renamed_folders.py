"""Detection of a private folder that was renamed, by its inode, for folders with no commits to go
by.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from recalletta import files, folder_identity
from recalletta.folder_identity import FolderIdentity
from recalletta.model import Project
from recalletta.store import merged_projects, meta
from recalletta.store.database import Store
from recalletta.store.projects import project_table
from recalletta.store.projects.folder_aliases import local_folders

# For each private project's id, the `FolderIdentity` of each of its folders.
_IDENTITIES = meta.KeyFamily[Mapping[str, Sequence[Any]]]("inodes:", {})


def save_identities(store: Store, project: Project) -> None:
    """Save the inode and a sample of the children of each of a project's folders, so that it is
    recognised after a rename.

    A folder that is saved already is read again only if it was empty.
    """
    known = _load_identities(store, project.id)
    new = (f for f in local_folders(store, project) if not (f in known and known[f].children))
    found = {folder: identity for folder in new if (identity := FolderIdentity.of(folder)).inode}
    if known | found != known:
        _IDENTITIES[project.id].set(store, known | found)


def find_projects(store: Store, folder: str) -> list[Project]:
    """Return the private projects whose folder was renamed to this folder, or to one above it."""
    found = []
    for project_id in _IDENTITIES.list_ids(store):
        saved = _load_identities(store, project_id)
        gone = [i for old, i in saved.items() if folder_identity.folder_inode(old) != i.inode]
        if any(
            identity.is_at(above) for identity in gone for above in files.folder_and_parents(folder)
        ):
            found.append(project_table.get(store, merged_projects.survivor_id(store, project_id)))
    return [project for project in found if project and project.is_private]


def _load_identities(store: Store, project: str) -> dict[str, FolderIdentity]:
    """Return the saved identity of each of a project's folders, by its path."""
    return {
        folder: FolderIdentity(*saved) for folder, saved in _IDENTITIES[project].get(store).items()
    }
