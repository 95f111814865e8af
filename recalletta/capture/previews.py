"""Answers questions about a transcript by parsing it, without storing anything."""

from contextlib import suppress
from pathlib import Path

from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage
from recalletta.agents.records import is_compressed
from recalletta.capture import discovery
from recalletta.capture.checkpoint import (
    Checkpoint,
    parse_record,
)
from recalletta.errors import RecallettaError
from recalletta.model import ASIDE_TYPES
from recalletta.store import transcript_roots
from recalletta.store.database import Store


def is_unchanged_history(store: Store, agent: Agent, path: str, present_size: int) -> bool:
    """Return whether the transcript predates the watching of its root, and has no new message.

    Such a transcript is left for `import`.
    """
    size = transcript_roots.get_history_size(store, discovery.get_stable_name(agent, path))
    if size is None or (present_size < size and not is_compressed(Path(path))):
        return False
    scratch = Checkpoint()
    parser = agent.transcripts.parser(Path(path), scratch.facts, scratch.memory)
    end = 0
    for record in agent.transcripts.records(Path(path), 0):
        end = record.end
        if any(_is_turn_after(e, end, size) for e in parse_record(parser, record, scratch)):
            return False
    return not any(_is_turn_after(event, end, size) for event in parser.flush())


def read_first_folder(agent: Agent, path: str) -> str:
    """Return the folder in which a transcript's session began, or "" if it names none."""
    scratch = Checkpoint()
    parser = agent.transcripts.parser(Path(path), scratch.facts, scratch.memory)
    with suppress(OSError, RecallettaError):
        for record in agent.transcripts.records(Path(path), 0):
            list(parse_record(parser, record, scratch))
            if scratch.facts.cwd:
                break
    return scratch.facts.cwd


def _is_turn_after(event: Event, end: int, offset: int) -> bool:
    """Return whether an event continues the conversation, and was written after a file offset.

    A name or a count of tokens continues nothing. `end` is the end of the record that yielded it.
    """
    if not isinstance(event, ParsedMessage):
        return False
    if event.amends or event.usage or event.type in ASIDE_TYPES:
        return False
    return (event.buffered_from[1] if event.buffered_from else end) > offset
