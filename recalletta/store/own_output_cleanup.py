"""The one-time removal of our own commands' output from sessions that 0.1.0 stored or exported.

A stored result does not name its call, so the two are paired by their positions in the session.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from recalletta import own_output
from recalletta.model import SHORT_ID_LENGTH, Message, Session
from recalletta.store import erasure, messages, meta, sessions
from recalletta.store.database import Store
from recalletta.text import strip_injected_from_output

# While the cleanup is under way, the `pk` of the last session that was done.
_CURSOR = meta.Key[int | None]("own_copies_after", None)
_SHORT_ID = re.compile(rf"\b[0-9a-f]{{{SHORT_ID_LENGTH}}}(?:[0-9a-f]{{24}})?\b")
_ARGUMENT_LINE = re.compile(r"\n(?:description|justification): .*")

# A stored call is the tool's name, its command if it has one, and then an argument per line.
_COMMAND = re.compile(r"(?:\A\S+ |\n(?:chars|code): )(.*)", re.DOTALL)


def schedule(store: Store) -> None:
    """Have the next `run_if_due` remove our commands' output from all sessions, starting at the
    first.
    """
    _CURSOR.set(store, 0)


def run_if_due(store: Store) -> None:
    """If a cleanup is scheduled, remove our commands' output from the user's stored sessions, queue
    the changes for upload, and schedule a purge.
    """
    while (after := _CURSOR.get(store)) is not None:
        with store.transaction():
            following = f"pk > ? AND {sessions.IS_OWN} ORDER BY pk LIMIT 1"
            session = next(iter(sessions.select(store, following, after)), None)
            _CURSOR.set(store, sessions.primary_key(store, session.id) if session else None)
            if session and (revised := list(_cleaned_messages(store, session))):
                messages.save(store, session, revised, None)
                erasure.schedule_purge(store)


def _cleaned_messages(store: Store, session: Session) -> Iterator[Message]:
    """Yield a new revision of each tool result in a session that holds our output: retracted, or
    with our blocks cut out.
    """
    for turn in _tool_messages_by_turn(store, session):
        copies = {message.id for message in _find_own_results(store, turn)}
        for message in (m for m in turn if m.type == "output" and not m.retracted):
            parser, redactor, position = message.revision
            revision = parser, redactor + 1, position  # which has every machine purge it
            text = "" if message.id in copies else strip_injected_from_output(message.text)
            if not text.strip():
                yield messages.make_retraction(message, revision)
            elif text != message.text:
                yield replace(message, text=text, revision=revision)


def _tool_messages_by_turn(store: Store, session: Session) -> Iterator[list[Message]]:
    """Yield a session's tool calls and results, in one list for each turn."""
    turn: list[Message] = []
    for message in messages.iter_in_order(store, session.id, retracted_too=True):
        if message.type in ("prompt", "task"):
            yield turn
            turn = []
        elif message.type in ("call", "output"):
            turn.append(message)
    yield turn


def _find_own_results(store: Store, turn: list[Message]) -> Iterator[Message]:
    """Yield a turn's results that answer a call of our commands, or that fetch such an answer from
    a job or a file.

    Parallel calls are answered in any order, and an empty result was not stored. So where our call
    was open beside another, a result that quotes the store is ours. Otherwise the order decides.
    """
    if not (own_calls := [m for m in turn if m.type == "call" and _runs_own_command(m)]):
        return
    tool = own_calls[0].tool
    later = turn[turn.index(own_calls[0]) :]
    for calls, results in _parallel_batches([m for m in turn if m.tool in (tool, None)]):
        own = [call in own_calls for call in calls]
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


def _parallel_batches(turn: list[Message]) -> Iterator[tuple[list[Message], list[Message]]]:
    """Yield each group of calls that may have been open at once, with its results."""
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


def _runs_own_command(call: Message) -> bool:
    """Return whether a tool call runs one of our commands.

    A file's content, a search pattern or a subagent's task may name a command, but runs none.
    """
    if call.edits or call.files:
        return False
    command = _COMMAND.search(_ARGUMENT_LINE.sub("", call.text))
    return command is not None and own_output.runs_recalletta(command[1])


def _quotes_store(store: Store, text: str) -> bool:
    """Return whether a text contains the id of a stored or forgotten session, a rule, or the start
    of an entry.
    """
    quoted = """SELECT 1 FROM rules WHERE instr(?1, text) UNION ALL
        SELECT 1 FROM versions WHERE length(text) > 20 AND instr(?1, rtrim(substr(text, 1, 200), ?2))"""
    return _names_a_session(store, text) or bool(store.value(quoted, text, "\n "))


def _names_a_session(store: Store, text: str) -> bool:
    """Return whether a text contains the short or full id of a stored or forgotten session."""
    known = """SELECT 1 FROM sessions WHERE id BETWEEN ?1 AND ?1 || '~'
        UNION ALL SELECT 1 FROM tombstones WHERE id BETWEEN ?1 AND ?1 || '~'"""
    return any(store.value(known, name) for name in _SHORT_ID.findall(text)[:50])
