"""Finds the records that Codex copied into a rollout: a parent's history, or an imported session."""

from recalletta import times
from recalletta.agents import content
from recalletta.agents.codex import header
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import SessionFacts
from recalletta.model import Json

_REPLAY_MS = 1000
_IMPORTED_TURN = "external-import-turn-"
_IMPORT_END = "<EXTERNAL SESSION IMPORTED>"


class CopyFilter:
    """Tells copied records from the session's own, keeping its state in the parser's memory."""

    def __init__(self, facts: SessionFacts, memory: Json) -> None:
        self._facts, self._memory = facts, memory

    def note_header(self, meta: Json) -> None:
        """Remember the ordinal at which a subagent's own records begin, if its header says."""
        self._memory["own_from"] = meta.get("subagent_history_start_ordinal")

    def begin_replay(self, data: Json, parent: str) -> None:
        """Remember that a copy of the parent's history follows the record `data`, and when it
        should be over.

        `parent` also becomes the session's parent, unless it has one.
        """
        facts = self._facts
        written_at = times.from_iso(data.get("timestamp")) or 0
        self._memory.setdefault("replay", max(written_at, facts.started_at or 0) + _REPLAY_MS)
        header.set_parent(facts, parent, as_subagent=facts.relation == "subagent")

    def skips(self, data: Json, payload: Json) -> bool:
        """Return whether a record is a copy, and remember where a copy begins or ends."""
        if "replay" in self._memory and self._continue_replay(data, payload):
            return True
        return self._continue_import(payload)

    def _continue_replay(self, data: Json, payload: Json) -> bool:
        """Return True if a record is still part of the copied parent history. Else end the replay.

        The record's ordinal decides, else its turn's id, else its time.
        """
        own_from, ordinal = self._memory.get("own_from"), data.get("ordinal")
        turn, session = as_string(payload.get("turn_id")), self._facts.session_id
        if isinstance(own_from, int) and isinstance(ordinal, int):
            replayed = ordinal < own_from
        elif header.read_id_time(turn) and header.read_id_time(session):  # these sort by time
            replayed = turn < session
        else:
            written = times.from_iso(data.get("timestamp"))
            replayed = written is not None and written <= self._memory["replay"]
        if not replayed:
            del self._memory["replay"]
        return replayed

    def _continue_import(self, payload: Json) -> bool:
        """Return whether a record is part of an imported session, and remember if the next may be.

        An import begins with a turn whose id says so. It ends with a marker, or any other turn.
        The facts then say that the thread has an import.
        """
        turn = as_string(payload.get("turn_id"))
        if turn.startswith(_IMPORTED_TURN):
            self._facts.has_import = True
            if payload.get("type") == "task_started":
                self._memory["importing"] = True
            elif _has_import_marker(payload):
                self._memory["importing"] = False
            return True
        if not self._memory.get("importing"):
            return False
        if turn or _has_import_marker(payload):
            self._memory["importing"] = False
        return not turn


def _has_import_marker(payload: Json) -> bool:
    """Return whether an event is the message with which Codex ends an import."""
    text = payload.get("message") or content.join_text(
        as_object(payload.get("item")).get("content")
    )
    return text == _IMPORT_END
