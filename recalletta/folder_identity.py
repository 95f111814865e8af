"""Recognising a folder after it was renamed, or moved on the same disk."""

import os
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from recalletta import files, path_resolution
from recalletta.model import stable_id

_MOST_CHILDREN = 50


class Identity(NamedTuple):
    """A deleted folder's inode is soon used again, which its children tell from a rename."""

    inode: int  # 0 if there is no such folder
    children: list[str]  # hashes of the name and inode of some

    @staticmethod
    def of(folder: str) -> "Identity":
        found = inode(folder)
        return Identity(found, _children(folder, _MOST_CHILDREN) if found else [])

    def is_at(self, folder: str) -> bool:
        if not self.inode or inode(folder) != self.inode:
            return False
        return not self.children or not {*self.children}.isdisjoint(_children(folder, None))


def inode(folder: str) -> int:
    is_readable = not path_resolution.is_protected(folder) and files.is_folder(folder)
    return files.stamp(folder)[0] if is_readable else 0


def _children(folder: str, limit: int | None) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [stable_id(entry.name, str(entry.inode()))[:16] for entry in islice(entries, limit)]
    return []
