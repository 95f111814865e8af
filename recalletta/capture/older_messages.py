"""What an older parser stored of a transcript, whose verdicts stand when a new one reads it again."""

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from recalletta.agents.base import Agent
from recalletta.agents.parser import ParsedMessage
from recalletta.capture.checkpoint import Checkpoint
from recalletta.model import Message, stable_id
from recalletta.store import earlier_readings, messages
from recalletta.store.database import Store


class OlderMessages:
    """Looks up the older form of each message. Outside a rereading there is none."""

    def __init__(
        self, store: Store, agent: Agent, checkpoint: Checkpoint, find_session: Callable[[], str]
    ) -> None:
        """Keep the arguments. `find_session` returns the id under which the session is stored."""
        self._store, self._agent, self._checkpoint = store, agent, checkpoint
        self._find_session = find_session

    def was_stored(self, parsed: ParsedMessage) -> bool:
        """Return whether an older parser has stored a message, with its text."""
        message = self._find_id(parsed)
        return message is not None and not self._is_retracted[message]

    def was_hidden(self, parsed: ParsedMessage) -> bool:
        """Return whether a tool's call or result was hidden or removed under an older parser."""
        message = self._find_id(parsed) if parsed.type in ("call", "output") else None
        return message is not None and self._is_retracted[message]

    def find_time(self, parsed: ParsedMessage) -> int | None:
        """Return the time under which an older parser stored a message, or None if none did."""
        message = self._find_id(parsed)
        stored = messages.get(self._store, self._session, message) if message else None
        return stored.at if stored else None

    def keep_stored_text(self, message: Message) -> Message:
        """Return an older parser's form of a message that is hidden now, and any other unchanged.

        What was stored before a privacy choice stays until the user forgets it.
        """
        if not (self._checkpoint.former and message.retracted):
            return message
        stored = messages.get(self._store, message.session, message.id)
        if not stored or stored.revision[0] >= message.revision[0]:
            return message
        return replace(stored, ordinal=message.ordinal, revision=message.revision)

    @cached_property
    def _session(self) -> str:
        """Return the id under which the session is stored."""
        return self._find_session()

    @cached_property
    def _is_retracted(self) -> dict[str, bool]:
        """Return, by id, whether each message that an older parser stored is retracted."""
        version = self._agent.transcripts.parser_version
        return earlier_readings.list_from_older_parser(self._store, self._session, version)

    def _find_id(self, parsed: ParsedMessage) -> str | None:
        """Return the id of an older parser's form of a message, or None if there is none."""
        if not self._checkpoint.former or parsed.owner:
            return None
        usual = stable_id(self._agent.name, self._checkpoint.facts.session_id)
        message = stable_id(usual, parsed.key)
        if self._session != usual:  # a per-folder id, which its messages' ids include
            message = stable_id(self._session, message)
        return message if message in self._is_retracted else None
