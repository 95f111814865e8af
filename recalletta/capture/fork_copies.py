"""Recognises the messages that a fork copied from another session without marking them."""

from functools import cached_property

from recalletta.agents.base import Agent
from recalletta.agents.parser import ParsedMessage
from recalletta.capture.checkpoint import Checkpoint, FormerReading
from recalletta.model import ASIDE_TYPES, STRUCTURE_TYPES, stable_id
from recalletta.store import earlier_readings, erasure, messages, responses, sessions
from recalletta.store.database import Store


class CopyFinder:
    """Judges one transcript's messages in order, keeping its state in the checkpoint."""

    def __init__(self, store: Store, agent: Agent, checkpoint: Checkpoint) -> None:
        self._store, self._agent, self._checkpoint = store, agent, checkpoint
        self.has_copied_forgotten = False

    def is_copy(
        self, parsed: ParsedMessage, text: str, at: int, position: int, *, was_stored: bool
    ) -> bool:
        """Return whether a message is an unmarked copy of one in a stored or forgotten session.

        A copy from a stored session also records this session in the facts as a fork of that one.
        The checkpoint keeps the sessions that began with the same message, until a message matches
        none. `was_stored` says that an older parser stored the message in this session. Always
        False for a subagent, or an agent whose forks do not copy.
        """
        checkpoint = self._checkpoint
        if not self._agent.transcripts.forks_by_copying or checkpoint.facts.relation == "subagent":
            return False
        is_incidental = parsed.type in ASIDE_TYPES  # the parent may lack it, or have replaced it
        if checkpoint.relatives is None:
            if is_incidental:
                return False
            checkpoint.origin = stable_id(self._agent.name, parsed.key, str(at))
            checkpoint.relatives = sessions.list_with_origin(
                self._store, checkpoint.origin, self._session_id()
            )
        if parsed.owner:
            return False
        if checkpoint.former and checkpoint.was_read_before(position):
            is_copy = not was_stored and self._was_left_out(checkpoint.former, at)
            if not (is_copy or is_incidental):
                checkpoint.former.has_copies = False
        else:
            is_copy = self._matches_original(parsed, text, at)
        if not is_incidental:
            checkpoint.is_copying = is_copy
            if not is_copy:
                checkpoint.relatives = []
        return is_copy

    def is_copied_response(self, key: str) -> bool:
        """Return whether the model's response with the agent's `key` is among a fork's copies."""
        relatives = map(self._session_id, self._checkpoint.relatives or ())
        if self._checkpoint.is_copying:
            return True
        return any(responses.exists(self._store, relative, key) for relative in relatives)

    def find_call(self, session: str, call_key: str) -> str:
        """Return the id of a result's call, which is the parent's if a fork began during the call."""
        facts = self._checkpoint.facts
        if facts.relation == "fork":
            parent = self._session_id(facts.parent)
            if messages.get(self._store, parent, inherited := stable_id(parent, call_key)):
                return inherited
        return stable_id(session, call_key)

    def _session_id(self, own_id: str | None = None) -> str:
        """Return our id of this session, or of the session that the agent calls `own_id`."""
        return stable_id(self._agent.name, own_id or self._checkpoint.facts.session_id)

    def _was_left_out(self, former: FormerReading, at: int) -> bool:
        """Return whether a message lies among the first ones, which an older parser took for copies.

        They cannot be compared again: the originals may be forgotten, or not yet read by this
        parser, which finds other messages and texts.
        """
        if not former.has_copies:
            return False
        if former.forked_at is not None:
            return at <= former.forked_at
        forgotten = erasure.load_fingerprints(self._store, former.origin or "")
        is_copy = bool(forgotten.keys() - {self._session_id()})
        self.has_copied_forgotten |= is_copy
        return is_copy

    @cached_property
    def _forgotten_fingerprints(self) -> dict[str, set[str]]:
        """Return, by session, the message fingerprints of forgotten sessions that began like this one."""
        return erasure.load_fingerprints(self._store, self._checkpoint.origin or "")

    def _matches_original(self, parsed: ParsedMessage, text: str, at: int) -> bool:
        """Return whether a forgotten or related session has this message, and record which kind.

        Its key must do where the original was hidden or retracted, and for a result among the
        copies, whose original may have been read from a side file.
        """
        store, facts = self._store, self._checkpoint.facts
        is_amid_copies = parsed.type == "output" and self._checkpoint.is_copying
        if is_amid_copies and self.has_copied_forgotten:
            return True
        for session, fingerprints in self._forgotten_fingerprints.items():
            if erasure.fingerprint(stable_id(session, parsed.key), at, text) in fingerprints:
                self.has_copied_forgotten = True
                return True
        is_keyed = self._checkpoint.is_copying and parsed.type not in STRUCTURE_TYPES
        for relative in self._checkpoint.relatives or ():
            session = self._session_id(relative)
            message = stable_id(session, parsed.key)
            if original := messages.get(store, session, message):
                is_copy = is_amid_copies or (original.at, original.text) == (at, text)
            else:
                is_copy = is_keyed and earlier_readings.is_retracted(store, session, message)
            if is_copy:
                facts.parent, facts.relation, facts.forked_at = relative, "fork", at
                return True
        return False
