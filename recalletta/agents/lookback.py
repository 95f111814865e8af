"""Rereading the earlier records of a transcript, for the few records that refer back to them."""

from collections.abc import Iterator
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.records import Record


class Lookback:
    """Reads a JSON-lines transcript from its start, and each record only once.

    A parser builds from it what is too large for its `memory`, and only when that is needed.
    """

    def __init__(self, path: Path) -> None:
        """Begin at the start of the file. Nothing is read until `read_until`."""
        self._path, self._offset = path, 0

    def read_until(self, offset: int) -> Iterator[Record]:
        """Yield the records that start before the byte `offset`, and were not yielded before."""
        for record in records.read_json_lines(self._path, self._offset):
            if record.start >= offset:
                return
            self._offset = record.end
            yield record
