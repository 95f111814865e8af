"""Removing the output of our own commands from what 0.1.0 stored or exported.

A stored result does not name its call, so the two are paired by their places in the session.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from recalletta import own_output
from recalletta.model import SHORT_ID, Message, Session
from recalletta.store import erasure, messages, sessions
from recalletta.store.database import Store
from recalletta.text import without_cut_blocks

_DONE_UNTIL = "own_copies_after"  # in `meta`, while there is work: the last session that was done
_SHORT_ID = re.compile(rf"\b[0-9a-f]{{{SHORT_ID}}}(?:[0-9a-f]{{24}})?\b")
_ARGUMENT_LINE = re.compile(r"\n(?:description|justification): .*")

# A stored call is the tool's name, its command if it has one, and then an argument per line.
_COMMAND = re.compile(r"(?:\A\S+ |\n(?:chars|code): )(.*)", re.DOTALL)


def schedule(store: Store) -> None:
    store.set(_DONE_UNTIL, 0)


def remove(store: Store) -> None:
    """Do the removal if it is due, a session at a time. The outbox takes it to the service."""
    while (after := store.get(_DONE_UNTIL)) is not None:
        with store.transaction():
            following = f"pk > ? AND {sessions.OWN} ORDER BY pk LIMIT 1"
            session = next(iter(sessions.select(store, following, after)), None)
            store.set(_DONE_UNTIL, session and sessions.key(store, session.id))
            if session and (revised := list(_revisions(store, session))):
                messages.put(store, session, revised, None)
                erasure.schedule_purge(store)


def _revisions(store: Store, session: Session) -> Iterator[Message]:
    for turn in _turns(store, session):
        copies = {message.id for message in _copies(store, turn)}
        for message in (m for m in turn if m.type == "output" and not m.retracted):
            parser, redactor, position = message.revision
            revision = parser, redactor + 1, position  # which has every machine purge it
            if message.id in copies or not (text := without_cut_blocks(message.text)).strip():
                yield messages.retraction(message, revision)
            elif text != message.text:
                yield replace(message, text=text, revision=revision)


def _turns(store: Store, session: Session) -> Iterator[list[Message]]:
    """The calls and results from one prompt to the next."""
    turn: list[Message] = []
    for message in messages.in_order(store, session.id, retracted_too=True):
        if message.type in ("prompt", "task"):
            yield turn
            turn = []
        elif message.type in ("call", "output"):
            turn.append(message)
    yield turn


def _copies(store: Store, turn: list[Message]) -> Iterator[Message]:
    """The results that answer calls of ours, or that fetch such an answer from a job or a file.

    Parallel calls are answered in any order, and an empty result was not stored. So where ours
    was open beside another call, a result that quotes the store is ours. Else order decides.
    """
    if not (ours := [m for m in turn if m.type == "call" and _runs_ours(m)]):
        return
    tool, later = ours[0].tool, turn[turn.index(ours[0]) :]
    for calls, results in _batches([m for m in turn if m.tool in (tool, None)]):
        own = [call in ours for call in calls]
        results_after = [r for r in results if r in later and any(own)]
        quoting = [r for r in results_after if r.retracted or _quotes_store(store, r.text)]
        if all(own) and calls:
            yield from results
        elif len(quoting) >= sum(own) or len(results) != len(calls):
            yield from quoting
        else:
            in_order = [result for result, is_own in zip(results, own, strict=True) if is_own]
            yield from in_order if all(result in in_order for result in quoting) else quoting
    fetched = (m for m in later if m.type == "output" and m.tool != tool)
    yield from (result for result in fetched if _names_a_session(store, result.text))


def _batches(turn: list[Message]) -> Iterator[tuple[list[Message], list[Message]]]:
    """Calls that may have been open at once, with their results."""
    calls: list[Message] = []
    results: list[Message] = []
    for message in turn:
        if message.type == "call":
            calls.append(message)
            continue
        if calls and calls[-1].revision[2] == message.revision[2] != 0:  # both are in one record
            yield [calls.pop()], [message]
            continue
        results.append(message)
        if len(results) >= len(calls):
            yield calls, results
            calls, results = [], []
    yield calls, results


def _runs_ours(call: Message) -> bool:
    """A file's content, a search pattern or a subagent's task may name a command, but runs none."""
    if call.edits or call.files:
        return False
    command = _COMMAND.search(_ARGUMENT_LINE.sub("", call.text))
    return command is not None and own_output.is_run_by(command[1])


def _quotes_store(store: Store, text: str) -> bool:
    quoted = """SELECT 1 FROM rules WHERE instr(?1, text) UNION ALL
        SELECT 1 FROM versions WHERE length(text) > 20 AND instr(?1, rtrim(substr(text, 1, 200), ?2))"""
    return _names_a_session(store, text) or bool(store.value(quoted, text, "\n "))


def _names_a_session(store: Store, text: str) -> bool:
    known = """SELECT 1 FROM sessions WHERE id BETWEEN ?1 AND ?1 || '~'
        UNION ALL SELECT 1 FROM tombstones WHERE id BETWEEN ?1 AND ?1 || '~'"""
    return any(store.value(known, name) for name in _SHORT_ID.findall(text)[:50])
