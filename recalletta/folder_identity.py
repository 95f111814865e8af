"""Recognises a folder after it was renamed, or moved on the same disk."""

import os
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from recalletta import files, path_resolution
from recalletta.model import stable_id

_MAX_CHILDREN = 50


class FolderIdentity(NamedTuple):
    """A folder's inode and a sample of its children, which together survive a rename.

    The inode alone is not enough, since that of a deleted folder is soon used again.
    """

    inode: int  # 0 if there is no such folder
    children: list[str]  # hashes of the name and inode of some

    @staticmethod
    def of(folder: str) -> "FolderIdentity":
        """Return the identity that the folder at this path has now."""
        found = folder_inode(folder)
        return FolderIdentity(found, _hash_children(folder, _MAX_CHILDREN) if found else [])

    def is_at(self, folder: str) -> bool:
        """Return whether this folder is now at the path, judging by its inode and children."""
        if not self.inode or folder_inode(folder) != self.inode:
            return False
        return not self.children or not {*self.children}.isdisjoint(_hash_children(folder, None))


def folder_inode(folder: str) -> int:
    """Return a folder's inode, or 0 if it is missing, on a dead mount or protected by macOS."""
    is_readable = not path_resolution.is_macos_protected(folder) and files.is_folder(folder)
    return files.file_stamp(folder)[0] if is_readable else 0


def _hash_children(folder: str, limit: int | None) -> list[str]:
    """Return a hash of the name and inode of each of a folder's entries, up to `limit`."""
    with suppress(OSError), os.scandir(folder) as entries:
        return [stable_id(entry.name, str(entry.inode()))[:16] for entry in islice(entries, limit)]
    return []
