"""Answers questions about a transcript by parsing it, without storing anything."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage
from recalletta.agents.records import is_compressed
from recalletta.capture import discovery
from recalletta.capture.checkpoint import (
    Checkpoint,
    parse_record,
)
from recalletta.model import ASIDE_TYPES
from recalletta.store import transcript_roots
from recalletta.store.database import Store

_RECORDS_TO_NAME_FOLDER = 50  # some agents never name it


class Opening(NamedTuple):
    """What the start of a transcript tells of its session."""

    folder: str  # in which it began, or ""
    modified: int  # the file's time, in nanoseconds
    links: list[str]  # it shares one of these with its parent, its forks and its other files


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


def read_opening(agent: Agent, path: str) -> Opening:
    """Return what a transcript says up to its first turn and its folder, as far as it can be read."""
    scratch = Checkpoint()
    facts, modified, first_key = scratch.facts, 0, ""
    with suppress(Exception):  # the ingest reports a file that cannot be read
        modified = status.modified if (status := agent.transcripts.status(path)) else 0
        parser = agent.transcripts.parser(Path(path), facts, scratch.memory)
        for number, record in enumerate(agent.transcripts.records(Path(path), 0)):
            first_key = _find_first_key(parse_record(parser, record, scratch), first_key)
            if first_key and (facts.cwd or number >= _RECORDS_TO_NAME_FOLDER):
                break
        else:
            first_key = _find_first_key(parser.flush(), first_key)
    links = [*filter(None, (facts.session_id, facts.parent, facts.planned_in))]
    if first_key and agent.transcripts.forks_by_copying:
        links.append(first_key)
    return Opening(facts.cwd, modified, [f"{agent.name} {link}" for link in links])


def _find_first_key(events: Iterable[Event], known: str) -> str:
    """Consume the events, and return the `known` key, or else their first turn's key and time."""
    keys = [f"{e.key} {e.at}" for e in events if isinstance(e, ParsedMessage) and _is_turn(e)]
    return known or next(iter(keys), "")


def _is_turn(message: ParsedMessage) -> bool:
    """Return whether a message continues the conversation, unlike a name or a count of tokens."""
    return not (message.amends or message.usage or message.type in ASIDE_TYPES)


def _is_turn_after(event: Event, end: int, offset: int) -> bool:
    """Return whether an event continues the conversation, and was written after a file offset.

    `end` is the end of the record that yielded it.
    """
    if not (isinstance(event, ParsedMessage) and _is_turn(event)):
        return False
    return (event.buffered_from[1] if event.buffered_from else end) > offset
