"""Finds the turns that the user undid, from the parents that Claude Code's records name."""

from pathlib import Path

from recalletta.agents import records
from recalletta.agents.claude import user_text
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Rewind
from recalletta.agents.records import Record
from recalletta.model import Json

_MAX_TURNS = 128
_MAX_REWINDS = 16


class RewindFinder:
    """Follows the chain of a transcript's records, keeping its state in the parser's memory.

    Parallel results, progress records, compaction and resuming also name an earlier parent. Only a
    rewind leaves out a turn that the user began.
    """

    def __init__(self, path: Path, memory: Json) -> None:
        """Resume from the parser's `memory`, adding the keys that it lacks."""
        self._path, self._memory = path, memory
        self._turns: list[int] = memory.setdefault("turns", [])  # offsets of the latest prompts
        self._undone: list[list[int]] = memory.setdefault("undone", [])  # starts and ends

    def begin_turn(self, offset: int) -> None:
        """Remember that the user began a turn with the record at `offset`."""
        self._turns.append(offset)
        del self._turns[:-_MAX_TURNS]

    def follow(self, record: Record) -> Rewind | None:
        """Make a record the end of the chain, and return the rewind that its parent shows, if any.

        If a notice is the first record on a branch, its parent is remembered for the next prompt.
        """
        data = record.data or {}
        key = as_string(data.get("uuid"))
        if not key or data.get("isSidechain") or "parentUuid" not in data:
            return None
        parent = as_string(data["parentUuid"])
        last, self._memory["last"] = self._memory.get("last"), key
        if parent == last:
            self._memory["is_chained"] = True
            if "branch" not in self._memory:
                return None
            parent = self._memory["branch"]
        self._memory.pop("branch", None)
        if _is_user_input(data):
            can_undo = self._turns and self._memory.get("is_chained")
            if can_undo and (parent or _is_prompt(data)):
                return self._find_rewind(key, parent, record.start)
        elif parent and data.get("type") in ("attachment", "system"):
            self._memory["branch"] = parent
        return None

    def _find_rewind(self, key: str, parent: str, offset: int) -> Rewind | None:
        """Return and remember the rewind of the turns between `parent` and the record at `offset`.

        If the parent was itself undone, two windows share the session, and its turns come back.
        """
        kept = records.find_record(self._path, "uuid", parent, offset) if parent else -1
        if kept is None:
            return None
        for start, end in reversed(self._undone):
            if start <= kept < end:
                self._memory["is_shared"] = True
                self._undone.remove([start, end])
                return Rewind(start, end, undone=False)
        first = next((turn for turn in self._turns if turn > kept), None)
        if first is None or self._memory.get("is_shared"):
            return None
        if records.find_record(self._path, "uuid", key, offset) is not None:
            return None  # an old record that was written again
        self._undone.append([first, offset])
        del self._undone[:-_MAX_REWINDS]
        return Rewind(first)


def _is_user_input(data: Json) -> bool:
    """Return whether a record can be the first after a rewind: a prompt or a command."""
    if data.get("type") != "user":
        return data.get("subtype") == "local_command"
    blocks = as_objects(as_object(data.get("message")).get("content"))
    is_result = any(block.get("type") == "tool_result" for block in blocks)
    return not (is_result or data.get("isCompactSummary") or data.get("planContent"))


def _is_prompt(data: Json) -> bool:
    """Return whether a user's record is a prompt.

    Any other with no parent, such as `/clear` or a pasted plan, begins afresh and undoes nothing.
    """
    text = user_text.read_text(as_object(data.get("message")).get("content"))
    if data.get("isMeta") or user_text.parse_plan(text, is_marked=False):
        return False
    return bool(user_text.read_hook_prompt(user_text.restore_typed_form(text)))
