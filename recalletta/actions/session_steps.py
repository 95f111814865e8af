"""A session as a list of steps, which the dashboard pages through and searches."""

import re
from typing import NamedTuple

from recalletta.history import tool_results
from recalletta.model import Message
from recalletta.search import snippets
from recalletta.store import message_outline, messages, sessions
from recalletta.store.database import Store


class Step(NamedTuple):
    """A message, a tool call with its output, or the start of a subagent."""

    type: str
    keys: list[int]  # the messages' row keys
    ids: list[str]  # the messages' ids, or the subagent's


def list_steps(store: Store, session_id: str) -> list[Step]:
    """Return a session's steps in order: messages, tool calls paired with their output, and
    subagents.
    """
    subagents = sessions.list_subagents(store, session_id)[::-1]
    steps: list[Step] = []
    headers = message_outline.list_headers(store, session_id)
    call_of = {result.id: call.id for call, result in tool_results.pair_with_calls(headers)}
    by_first_id: dict[str, Step] = {}
    for header in headers:
        while subagents and subagents[-1].started_at < header.at:
            steps.append(Step("subagent", [], [subagents.pop().id]))
        if header.id in call_of:
            step = by_first_id[call_of[header.id]]
        else:
            step = by_first_id[header.id] = Step(header.type, [], [])
            steps.append(step)
        step.keys.append(header.key)
        step.ids.append(header.id)
    return steps + [Step("subagent", [], [subagent.id]) for subagent in reversed(subagents)]


def load_messages(store: Store, step: Step) -> list[Message]:
    """Return those of a step's messages that are still stored."""
    return [message for key in step.keys if (message := messages.get_by_primary_key(store, key))]


def find_best_steps(store: Store, steps: list[Step], pattern: re.Pattern[str] | None) -> list[int]:
    """Return the positions of the steps that match the most different words of a query."""
    if not pattern:
        return []
    counts = []
    for step in steps:
        texts = (message.text for message in load_messages(store, step))
        counts.append(len({word for text in texts for word in find_matching_words(text, pattern)}))
    most = max(counts, default=0)
    return [position for position, count in enumerate(counts) if count and count == most]


def find_matching_words(text: str, pattern: re.Pattern[str]) -> set[str]:
    """Return the first four letters of each match, so that two forms of one word count once."""
    return {piece[:4].lower() for piece, is_match in snippets.highlight(text, pattern) if is_match}
