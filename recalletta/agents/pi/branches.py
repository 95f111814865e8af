"""The tree of entries in a pi transcript, of which only the path to the newest entry counts."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from recalletta.agents.content import as_string
from recalletta.agents.lookback import Lookback
from recalletta.agents.parser import Rewind
from recalletta.agents.records import Record


class _Entry(NamedTuple):
    """An entry's place in the file and in the tree."""

    start: int
    end: int
    parent: int | None  # the number of an earlier entry


class Branches:
    """Finds what a move to another branch undoes, and what it brings back."""

    def __init__(self, path: Path) -> None:
        """Begin an empty tree. The file is not read until `move_to`."""
        self._lookback = Lookback(path)
        self._entries: list[_Entry] = []
        self._numbers: dict[str, int] = {}  # by id

    def move_to(self, record: Record) -> Iterator[Rewind]:
        """Read the tree up to a record, and yield the rewinds that lead from the entry before it to it."""
        for each in self._lookback.read_until(record.end):
            self._add(each)
        last = len(self._entries) - 1
        if last < 1:
            return
        left, entered = self._find_path(last - 1), self._find_path(self._entries[last].parent)
        for (has_left, has_entered), run in groupby(
            range(last), lambda n: (n in left, n in entered)
        ):
            if has_left != has_entered:
                numbers = list(run)
                start, end = self._entries[numbers[0]].start, self._entries[numbers[-1]].end
                yield Rewind(start, end, undone=has_left)

    def _add(self, record: Record) -> None:
        """Add a record to the tree, if it is an entry.

        One whose parent is unknown follows the entry before it, so that a broken line undoes
        nothing.
        """
        data = record.data or {}
        if data.get("type") == "session" or not (key := as_string(data.get("id"))):
            return
        parent = None
        if self._entries and data.get("parentId", "") is not None:
            parent = self._numbers.get(as_string(data.get("parentId")), len(self._entries) - 1)
        self._numbers[key] = len(self._entries)
        self._entries.append(_Entry(record.start, record.end, parent))

    def _find_path(self, number: int | None) -> set[int]:
        """Return the numbers of an entry and all its ancestors."""
        path = set()
        while number is not None:
            path.add(number)
            number = self._entries[number].parent
        return path
