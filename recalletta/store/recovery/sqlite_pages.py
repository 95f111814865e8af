"""A reader of rows from the raw pages of a file that SQLite itself refuses to open.

SQLite reads nothing past a bad header or schema, and Python's module lacks its `.recover`. The
format: https://www.sqlite.org/fileformat2.html
"""

import copy
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

PAGE_SIZE = 4096  # SQLite's default, which we never change
_TABLE_BRANCH, _TABLE_LEAF, _INDEX_BRANCH, _INDEX_LEAF = 5, 13, 2, 10
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_WAL_MAGIC = b"\x37\x7f\x06"
_UNREADABLE = (ValueError, IndexError, struct.error, OSError)

Row = tuple[int | None, list[Any]]  # the rowid, if its table has them, and the values


class PageReader:
    """Reads rows from a database file and its WAL. It visits each page at most once."""

    def __init__(self, file: BinaryIO, wal: bytes) -> None:
        """Keep the file, parse the WAL's committed pages, and count the pages of both."""
        self._file = file
        self._wal_pages = _committed_wal_pages(wal)
        self._count = max([file.seek(0, 2) // PAGE_SIZE, *self._wal_pages])
        self._seen: set[int] = set()

    def table_rows(self, root: int) -> Iterator[Row | None]:
        """Yield the rows of the table with this root page, and None wherever rows are lost."""
        waiting = [root]
        while waiting:
            try:
                page, kind, cells, children = self._parse_page(waiting.pop())
            except _UNREADABLE:
                yield None
                continue
            waiting += reversed(children)
            if kind != _TABLE_BRANCH:
                yield from (self._read_row(page, kind, cell) for cell in cells)

    def orphan_rows(self) -> Iterator[Row]:
        """Yield the rows of the table leaf pages that have not been visited.

        None of them is a deleted row, since `secure_delete` overwrites those.
        """
        for number in range(2, self._count + 1):
            try:
                page, kind, cells, _ = self._parse_page(number, only=_TABLE_LEAF)
            except _UNREADABLE:
                continue
            yield from filter(None, (self._read_row(page, kind, cell) for cell in cells))

    def fresh_copy(self) -> "PageReader":
        """Return a reader of the same pages that has visited none of them."""
        other = copy.copy(self)
        other._seen = set()
        return other

    def _read_page(self, number: int) -> bytes:
        """Return a page's bytes, from the WAL if it has them. Raise `ValueError` if the page is
        missing or short.
        """
        if not 0 < number <= self._count:
            raise ValueError
        self._file.seek((number - 1) * PAGE_SIZE)
        page = self._wal_pages.get(number) or self._file.read(PAGE_SIZE)
        if len(page) != PAGE_SIZE:
            raise ValueError
        return page

    def _parse_page(self, number: int, only: int = 0) -> tuple[bytes, int, list[int], list[int]]:
        """Return a b-tree page's bytes, kind, cell offsets and child pages, and mark it as visited.

        Raise `ValueError` if it was visited before, is no b-tree page, or is not of the kind
        `only`.
        """
        page = self._read_page(number)
        at = 100 if number == 1 else 0  # the first page begins with the file's header
        kind, count = struct.unpack_from(">B2xH", page, at)
        kinds = (only,) if only else (_TABLE_BRANCH, _TABLE_LEAF, _INDEX_BRANCH, _INDEX_LEAF)
        if kind not in kinds or number in self._seen:
            raise ValueError
        self._seen.add(number)
        if kind in (_TABLE_LEAF, _INDEX_LEAF):
            return page, kind, [*struct.unpack_from(f">{count}H", page, at + 8)], []
        cells = struct.unpack_from(f">{count}H", page, at + 12)
        children = [struct.unpack_from(">I", page, place)[0] for place in (*cells, at + 8)]
        return page, kind, [cell + 4 for cell in cells], children

    def _read_row(self, page: bytes, kind: int, at: int) -> Row | None:
        """Return the row in the cell at an offset, including its overflow pages, or None if it is
        unreadable.
        """
        try:
            rowid = None
            size, at = _read_varint(page, at)
            if kind == _TABLE_LEAF:
                rowid, at = _read_varint(page, at)
            here = _local_size(size, kind)
            parts = [page[at : at + here]]
            left = size - here
            link = page[at + here :]  # begins with the number of the next overflow page
            if left > self._count * PAGE_SIZE:
                return None
            while left > 0:
                link = self._read_page(struct.unpack_from(">I", link)[0])
                parts.append(link[4 : 4 + left])
                left -= PAGE_SIZE - 4
            return rowid, _decode_record(b"".join(parts))
        except _UNREADABLE:
            return None


def _local_size(size: int, kind: int) -> int:
    """Return how many bytes of a row are on its own page. The rest is in a chain of overflow pages."""
    most = PAGE_SIZE - 35 if kind == _TABLE_LEAF else (PAGE_SIZE - 12) * 64 // 255 - 23
    least = (PAGE_SIZE - 12) * 32 // 255 - 23
    if size <= most:
        return size
    filling = least + (size - least) % (PAGE_SIZE - 4)
    return filling if filling <= most else least


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the variable-length integer at an offset, and the offset after it."""
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError  # no size or rowid of ours needs a ninth byte


def _decode_record(data: bytes) -> list[Any]:
    """Return the column values of a row in SQLite's record format. Raise `ValueError` if it is
    malformed.
    """
    values: list[Any] = []
    header, place = _read_varint(data, 0)
    at = header
    while place < header:
        code, place = _read_varint(data, place)
        if code >= 12:  # a text if odd, a blob if even
            size = (code - 12) // 2
            raw = data[at : at + size]
            values.append(raw.decode() if code % 2 else raw)
        elif code in (0, 8, 9):  # NULL, 0 and 1
            size = 0
            values.append(code - 8 if code else None)
        elif code == 7:
            size = 8
            values += struct.unpack(">d", data[at : at + size])
        else:
            size = _INTEGER_BYTES[code]
            values.append(int.from_bytes(data[at : at + size], signed=True))
        at += size
    if at != len(data) or not values:
        raise ValueError
    return values


def _committed_wal_pages(wal: bytes) -> dict[int, bytes]:
    """Return the latest committed form of each page in a WAL, up to the first frame with a bad
    checksum.
    """
    if len(wal) < 32 or not wal.startswith(_WAL_MAGIC):
        return {}
    order = ">II" if wal[3] & 1 else "<II"
    first = second = 0

    def adds_up(data: bytes, checksum: bytes) -> bool:
        """Add data to the running checksum, and return whether that now equals `checksum`."""
        nonlocal first, second
        for one, other in struct.iter_unpack(order, data):
            first = (first + one + second) & 0xFFFFFFFF
            second = (second + other + first) & 0xFFFFFFFF
        return struct.pack(">II", first, second) == checksum

    done: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    if not adds_up(wal[:24], wal[24:32]):
        return done
    for at in range(32, len(wal) - PAGE_SIZE - 23, PAGE_SIZE + 24):
        head = wal[at : at + 24]
        page = wal[at + 24 : at + 24 + PAGE_SIZE]
        if head[8:16] != wal[16:24] or not adds_up(head[:8] + page, head[16:]):
            break
        number, is_commit = struct.unpack_from(">II", head)
        pending[number] = page
        if is_commit:
            done |= pending
            pending = {}
    return done
