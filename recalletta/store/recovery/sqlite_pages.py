"""Reading rows from the pages of a SQLite file that SQLite itself refuses.

SQLite reads nothing past a bad header or schema, and Python's module lacks its `.recover`.
The format: https://www.sqlite.org/fileformat2.html
"""

import copy
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

SIZE = 4096  # SQLite's default, which we never change
_TABLE_BRANCH, _TABLE_LEAF, _INDEX_BRANCH, _INDEX_LEAF = 5, 13, 2, 10
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_WAL_MAGIC = b"\x37\x7f\x06"
_UNREADABLE = (ValueError, IndexError, struct.error, OSError)

Row = tuple[int | None, list[Any]]  # the rowid, if its table has them, and the values


class Pages:
    def __init__(self, file: BinaryIO, wal: bytes) -> None:
        self._file, self._newer = file, _committed(wal)
        self._count = max([file.seek(0, 2) // SIZE, *self._newer])
        self._seen: set[int] = set()

    def tree(self, root: int) -> Iterator[Row | None]:
        """The rows of a table, with None wherever some are lost."""
        waiting = [root]
        while waiting:
            try:
                page, kind, cells, children = self._parse(waiting.pop())
            except _UNREADABLE:
                yield None
                continue
            waiting += reversed(children)
            if kind != _TABLE_BRANCH:
                yield from (self._row(page, kind, cell) for cell in cells)

    def strays(self) -> Iterator[Row]:
        """The rows with a rowid that no `tree` has reached. `secure_delete` leaves no dead ones."""
        for number in range(2, self._count + 1):
            try:
                page, kind, cells, _ = self._parse(number, only=_TABLE_LEAF)
            except _UNREADABLE:
                continue
            yield from filter(None, (self._row(page, kind, cell) for cell in cells))

    def again(self) -> "Pages":
        """The same pages, none of them reached yet."""
        other = copy.copy(self)
        other._seen = set()
        return other

    def _read(self, number: int) -> bytes:
        if not 0 < number <= self._count:
            raise ValueError
        self._file.seek((number - 1) * SIZE)
        if len(page := self._newer.get(number) or self._file.read(SIZE)) != SIZE:
            raise ValueError
        return page

    def _parse(self, number: int, only: int = 0) -> tuple[bytes, int, list[int], list[int]]:
        """A page, its kind, where its cells begin, and the pages below it."""
        page, at = self._read(number), 100 * (number == 1)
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

    def _row(self, page: bytes, kind: int, at: int) -> Row | None:
        try:
            rowid, (size, at) = None, _varint(page, at)
            if kind == _TABLE_LEAF:
                rowid, at = _varint(page, at)
            here = _local(size, kind)
            parts, left, link = [page[at : at + here]], size - here, page[at + here :]
            if left > self._count * SIZE:
                return None
            while left > 0:
                link = self._read(struct.unpack_from(">I", link)[0])
                parts.append(link[4 : 4 + left])
                left -= SIZE - 4
            return rowid, _record(b"".join(parts))
        except _UNREADABLE:
            return None


def _local(size: int, kind: int) -> int:
    """How much of a row is on its own page. The rest is in a chain of others."""
    most = SIZE - 35 if kind == _TABLE_LEAF else (SIZE - 12) * 64 // 255 - 23
    least = (SIZE - 12) * 32 // 255 - 23
    if size <= most:
        return size
    return filling if (filling := least + (size - least) % (SIZE - 4)) <= most else least


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError  # no size or rowid of ours needs a ninth byte


def _record(data: bytes) -> list[Any]:
    values: list[Any] = []
    header, place = _varint(data, 0)
    at = header
    while place < header:
        code, place = _varint(data, place)
        if code >= 12:
            raw = data[at : (at := at + (code - 12) // 2)]
            values.append(raw.decode() if code % 2 else raw)
        elif code in (0, 8, 9):
            values.append(code - 8 if code else None)
        elif code == 7:
            values += struct.unpack(">d", data[at : (at := at + 8)])
        else:
            raw = data[at : (at := at + _INTEGER_BYTES[code])]
            values.append(int.from_bytes(raw, signed=True))
    if at != len(data) or not values:
        raise ValueError
    return values


def _committed(wal: bytes) -> dict[int, bytes]:
    """The latest form of each page in a WAL, up to its first frame that does not add up."""
    if len(wal) < 32 or not wal.startswith(_WAL_MAGIC):
        return {}
    order, first, second = ">II" if wal[3] & 1 else "<II", 0, 0

    def adds_up(data: bytes, checksum: bytes) -> bool:
        nonlocal first, second
        for one, other in struct.iter_unpack(order, data):
            first = (first + one + second) & 0xFFFFFFFF
            second = (second + other + first) & 0xFFFFFFFF
        return struct.pack(">II", first, second) == checksum

    done: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    if not adds_up(wal[:24], wal[24:32]):
        return done
    for at in range(32, len(wal) - SIZE - 23, SIZE + 24):
        head, page = wal[at : at + 24], wal[at + 24 : at + 24 + SIZE]
        if head[8:16] != wal[16:24] or not adds_up(head[:8] + page, head[16:]):
            break
        number, is_commit = struct.unpack_from(">II", head)
        pending[number] = page
        if is_commit:
            done |= pending
            pending = {}
    return done
