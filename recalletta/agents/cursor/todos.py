"""Cursor's to-do list, which its calls change one item at a time."""

from pathlib import Path

from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.lookback import Lookback
from recalletta.agents.records import Record
from recalletta.model import Json


class TodoList:
    """The list that results from a transcript's `TodoWrite` calls."""

    def __init__(self, path: Path) -> None:
        """Begin an empty list. The file is not read until `list_after`."""
        self._lookback = Lookback(path)
        self._items: dict[str, Json] = {}  # by id

    def list_after(self, last: Record) -> list[tuple[str, bool]]:
        """Apply the calls up to and including a record, and return each item's text and whether it
        is done.
        """
        for record in self._lookback.read_until(last.end):
            for block in as_objects(as_object((record.data or {}).get("message")).get("content")):
                if block.get("name") in ("TodoWrite", "CreatePlan"):
                    self._apply(as_object(block.get("input")))
        return [
            (text, item.get("status") == "completed")
            for item in self._items.values()
            if (text := as_string(item.get("content"))) and item.get("status") != "cancelled"
        ]

    def _apply(self, arguments: Json) -> None:
        """Replace the list by a call's items, or merge them into it if the call says so."""
        if not arguments.get("merge"):
            self._items.clear()
        for item in as_objects(arguments.get("todos")):
            known = self._items.setdefault(str(item.get("id") or item.get("content")), {})
            known.update((name, value) for name, value in item.items() if value)
