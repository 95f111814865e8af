"""Pairs the results of tools with their calls."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from recalletta.model import Message
from recalletta.store import message_ranges
from recalletta.store.database import Store
from recalletta.store.message_outline import Header

MAX_DISTANCE = 12  # messages, within which a result that names no call is looked for

_Item = TypeVar("_Item", Message, Header)


def pair_with_calls(in_order: Iterable[_Item]) -> Iterator[tuple[_Item, _Item]]:
    """Yield (call, result) for each result whose call is among these messages.

    A result names its call. One that 0.1.0 stored does not, and goes to the first unanswered call
    of its tool, among those that were made together.
    """
    calls: dict[str, _Item] = {}
    waiting: dict[str, _Item] = {}
    previous_type = ""
    for message in in_order:
        if message.type == "call":
            if previous_type != "call":
                waiting.clear()
            calls[message.id] = waiting[message.id] = message
        elif message.type == "output":
            by_order = (call.id for call in waiting.values() if call.tool == message.tool)
            if call := calls.get(message.call or next(by_order, "")):
                waiting.pop(call.id, None)
                yield call, message
        previous_type = message.type


def find_result(store: Store, call: Message) -> Message | None:
    """Return the result of a stored call, or None if it has none."""
    return pick_result(message_ranges.list_around_call(store, call, MAX_DISTANCE), call)


def pick_result(around: list[Message], call: Message) -> Message | None:
    """Return the result of a call among the messages around it, or None if it has none."""
    return {other.id: result for other, result in pair_with_calls(around)}.get(call.id)
