"""A program that overwrites the unused middle of each page of an SQLite database with zeros.

`secure_delete` overwrites a deleted row, but a row that once moved between pages may have left a
copy between the old page's cell pointers and its cells. VACUUM removes those by rewriting the whole
file, and this in a fraction of the time. The format: https://www.sqlite.org/fileformat2.html

It is a process of its own, since closing a descriptor of a database drops the locks of every
connection in the process. It imports only the standard library, to start quickly.
"""

import mmap
import os
import sqlite3
import struct
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

_BRANCHES, _LEAVES = (2, 5), (10, 13)  # the kinds of page in the trees of tables and indexes
_FILE_HEADER_BYTES = 100
_LOCK_ATTEMPTS = 20
_PAGE_HEADER = struct.Struct(">BHHH")  # kind, first free block, cell count, start of the cells
_FREE_BLOCK = struct.Struct(">HH")  # next free block, size
_PAGE_NUMBER = struct.Struct(">I")


class NeedsVacuum(Exception):
    """Wiping would not be safe, or would not be enough."""


class _Pages:
    """The pages of a database file whose WAL is empty."""

    def __init__(self, data: mmap.mmap) -> None:
        """Keep the file's bytes, and read the size of a page from its header."""
        self._data = data
        size, reserved = struct.unpack_from(">H2xB", data, 16)
        self._size: int = size
        if reserved or self._size < 512:  # an extension's data, or 64 KiB: we write neither
            raise NeedsVacuum("the pages have an unknown layout")
        self._count = len(data) // self._size
        self._zeros = bytes(self._size)
        self._is_seen = bytearray(self._count + 1)

    def find_leftovers(self, roots: list[int]) -> list[tuple[int, int]]:
        """Return (start, end) in the file of each unused part that is not all zeros, in the trees
        with these root pages.
        """
        found: list[tuple[int, int]] = []
        level = roots
        while level:
            level = [child for number in sorted(level) for child in self._inspect(number, found)]
        return found

    def require_blank_free_pages(self) -> None:
        """Raise if a free page holds data, as it does after a program without `secure_delete`."""
        (trunk,) = _PAGE_NUMBER.unpack_from(self._data, 32)
        while trunk:
            numbers = struct.unpack_from(f">{self._size // 4}I", self._data, self._visit(trunk))
            trunk, count, *listed = numbers
            starts = map(self._visit, listed[:count])
            if max(listed) > self._count or not all(
                self._is_blank(start, start + self._size) for start in starts
            ):
                raise NeedsVacuum("a free page holds data")

    def _visit(self, number: int) -> int:
        """Return where a page starts. Raise if it does not exist, or was reached before."""
        if not 0 < number <= self._count or self._is_seen[number]:
            raise NeedsVacuum("the file is damaged")
        self._is_seen[number] = True
        return (number - 1) * self._size

    def _is_blank(self, start: int, end: int) -> bool:
        """Return whether a part of one page is all zeros."""
        return self._zeros.startswith(self._data[start:end])

    def _inspect(self, number: int, found: list[tuple[int, int]]) -> list[int]:
        """Add a page's unused part to `found` if it holds anything, and return the page's children.

        Raise if the header is implausible, since a wrong one could pass rows off as unused.
        """
        page = self._visit(number)
        header = page or _FILE_HEADER_BYTES
        kind, free_block, count, cells_start = _PAGE_HEADER.unpack_from(self._data, header)
        is_leaf = kind in _LEAVES
        pointers = header + (8 if is_leaf else 12)
        start, end = pointers + 2 * count, page + cells_start
        if not ((is_leaf or kind in _BRANCHES) and start <= end and cells_start <= self._size):
            raise NeedsVacuum("the file is damaged")
        if free_block:
            self._require_blank_free_blocks(page, free_block)
        is_blank = self._is_blank(start, end)
        if is_leaf and is_blank:
            return []
        cells = struct.unpack_from(f">{count}H", self._data, pointers)
        if cells and min(cells) < cells_start:
            raise NeedsVacuum("the file is damaged")
        if not is_blank:
            found.append((start, end))
        return [] if is_leaf else [*self._children(page, header, cells)]

    def _children(self, page: int, header: int, cells: tuple[int, ...]) -> Iterator[int]:
        """Yield the numbers of the pages below a branch: each cell's, and the header's."""
        for place in (*(page + cell for cell in cells), header + 8):
            yield _PAGE_NUMBER.unpack_from(self._data, place)[0]

    def _require_blank_free_blocks(self, page: int, block: int) -> None:
        """Raise if a free block among a page's cells holds data, which `secure_delete` prevents."""
        while block:
            following, size = _FREE_BLOCK.unpack_from(self._data, page + block)
            start = page + block + _FREE_BLOCK.size
            if 0 < following <= block or not self._is_blank(start, page + block + size):
                raise NeedsVacuum("a free block holds data")
            block = following


def wipe(path: str, busy_seconds: float) -> None:
    """Overwrite the unused parts of a database's pages, while other writers wait.

    No byte that SQLite reads changes, so readers go on, and a crash at any point loses nothing.
    Raise `NeedsVacuum` before writing anything, if the file is damaged or has data in other
    unused places.
    """
    # The connection is closed before the file and its map, so that it keeps its locks to the end.
    with (
        open(path, "r+b", buffering=0) as file,
        closing(sqlite3.connect(path, timeout=busy_seconds, isolation_level=None)) as db,
    ):
        _lock_with_empty_wal(db, path)
        pages = _Pages(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        roots = db.execute("SELECT rootpage FROM sqlite_master WHERE rootpage > 0")
        leftovers = pages.find_leftovers([1, *(root for (root,) in roots)])
        pages.require_blank_free_pages()
        _write_zeros(file, leftovers)
        # Any commit makes other connections drop their cached pages, which they would otherwise
        # write back with the leftovers.
        (version,) = db.execute("PRAGMA user_version").fetchone()
        db.execute(f"PRAGMA user_version = {version}")
        db.execute("COMMIT")


def _lock_with_empty_wal(db: sqlite3.Connection, path: str) -> None:
    """Begin a write transaction at a moment when the WAL is empty, so that the file holds every
    page and nobody else can change it.
    """
    for _ in range(_LOCK_ATTEMPTS):
        is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        db.execute("BEGIN IMMEDIATE")
        if not os.path.getsize(f"{os.path.realpath(path)}-wal"):
            return
        db.execute("ROLLBACK")
        if is_blocked:
            break
    raise NeedsVacuum("other connections keep the WAL from being emptied")


def _write_zeros(file: BinaryIO, spans: list[tuple[int, int]]) -> None:
    """Overwrite each (start, end) of a file with zeros, and wait until that is on the disk."""
    for start, end in spans:
        file.seek(start)
        file.write(bytes(end - start))
    os.fsync(file.fileno())


if __name__ == "__main__":
    wipe(sys.argv[1], float(sys.argv[2]))
