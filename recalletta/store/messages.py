"""Message rows. Every write goes through `put` or `take`, which keep the highest revision."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from recalletta import merge, times
from recalletta.model import Message, Session
from recalletta.store import outbox, sessions
from recalletta.store.database import Store, as_json, placeholders
from recalletta.store.sqlite import pack, unpack
from recalletta.text import one_line

BLOCK = 32  # messages; see the `blocks` table
_TITLE_LIMIT = 120
_EVERYTHING = sessions.Scope()
RETRACTED_AT = "retracted_at"  # of the first retraction from elsewhere that is not yet purged

_COLUMNS = """id, type, at, ordinal, parser, redactor, position, tool, files, edits, failed,
    retracted, body"""
_MARKS = placeholders(_COLUMNS.split(","))
_OF_SESSION = "session = (SELECT pk FROM sessions WHERE id = ?) AND NOT retracted"


def _to_row(m: Message) -> tuple[object, ...]:
    files = as_json(m.files) if m.files else None
    head = bytes.fromhex(m.id), m.type, m.at, m.ordinal, *m.revision
    return *head, m.tool, files, m.edits, m.failed, m.retracted, pack(m.text)


def _from_row(session: str, row: Any) -> Message:
    key, kind, at, ordinal, parser, redactor, position, tool, files, edits, failed, gone, body = row
    return Message(
        id=key.hex(),
        session=session,
        type=kind,
        text=unpack(body),
        at=at,
        ordinal=ordinal,
        revision=(parser, redactor, position),
        tool=tool,
        files=msgspec.json.decode(files) if files else [],
        edits=bool(edits),
        failed=bool(failed),
        retracted=bool(gone),
    )


def select(store: Store, session: str, clauses: str, *values: object) -> Iterator[Message]:
    """A session's standing messages, narrowed and ordered by `clauses`."""
    query = f"SELECT {_COLUMNS} FROM messages WHERE {_OF_SESSION} {clauses}"
    return (_from_row(session, row) for row in store.run(query, session, *values))


def in_order(store: Store, session: str, *, retracted_too: bool = False) -> Iterator[Message]:
    """A session's messages, read one by one so that its size does not matter."""
    order = "SELECT pk FROM messages WHERE session = ? AND retracted <= ? ORDER BY ordinal, number"
    for pk in store.column(order, sessions.key(store, session), retracted_too):
        if message := by_key(store, pk):
            yield message


def inherited(store: Store, session: Session, scope: sessions.Scope = _EVERYTHING) -> list[Message]:
    """What a fork began with: its parent's messages, and so on up."""
    found: list[Message] = []
    seen, until = {session.id}, session.forked_at or 0
    while session.relation == "fork" and session.parent and session.parent not in seen:
        if not ((parent := sessions.get(store, session.parent)) and scope.shows(parent)):
            break
        until = min(until, session.forked_at or 0)
        found[:0] = (m for m in in_order(store, parent.id) if m.at <= until)
        seen.add(parent.id)
        session = parent
    return found


def by_key(store: Store, pk: int) -> Message | None:
    session = "(SELECT id FROM sessions WHERE pk = messages.session)"
    row = store.run(f"SELECT {session}, {_COLUMNS} FROM messages WHERE pk = ?", pk).fetchone()
    return _from_row(row[0], row[1:]) if row else None


def get(store: Store, session: str, message: str) -> Message | None:
    return next(select(store, session, "AND id = ?", bytes.fromhex(message)), None)


def first_request(store: Store, session: str) -> Message | None:
    return next(
        select(store, session, "AND type IN ('prompt', 'task') ORDER BY number LIMIT 1"), None
    )


def last(store: Store, session: str, kind: str) -> Message | None:
    return next(select(store, session, "AND type = ? ORDER BY number DESC LIMIT 1", kind), None)


def retraction(message: Message, revision: tuple[int, int, int]) -> Message:
    return replace(message, text="", files=[], retracted=True, revision=revision)


def last_block(store: Store) -> int:
    """The highest sequence that a block has ever had. Derived data beyond it is another store's."""
    return int(store.value("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'") or 0)


def blocks_after(store: Store, sequence: int) -> int:
    """How many blocks have changed since."""
    return int(store.value("SELECT count(*) FROM blocks WHERE sequence > ?", sequence))


def title(store: Store, session: str) -> str:
    request = first_request(store, session)
    return one_line(request.text, _TITLE_LIMIT) if request else ""


def put(store: Store, session: Session, messages: Iterable[Message], source: int | None) -> int:
    """Store redacted messages with their session, and return how many were new or changed."""
    with store.transaction():
        stored = (sessions.get if session.owner else sessions.own)(store, session.id)
        pk = sessions.key(store, session.id) if stored else sessions.save(store, session)
        assert pk is not None
        count = store.value(
            "SELECT coalesce(max(number) + 1, 0) FROM messages WHERE session = ?", pk
        )
        new: dict[str, Message] = {}
        changed: dict[int, int] = {}  # key: number
        retired = sessions.retired_until(store, session.id)
        for message in (m for m in messages if m.at > retired):
            if earlier := new.get(message.id):
                if message.revision >= earlier.revision:
                    new[message.id] = replace(message, ordinal=earlier.ordinal)
            elif not (count and _revise(store, pk, message, source, changed)):
                new[message.id] = message
        store.db.executemany(
            f"INSERT INTO messages (session, number, source, {_COLUMNS}) VALUES (?, ?, ?, {_MARKS})",
            ((pk, n, source, *_to_row(m)) for n, m in enumerate(new.values(), count)),
        )
        _derive(store, pk, [*changed.values(), *range(count, count + len(new))], new, bool(changed))
        has_request = any(message.type in ("prompt", "task") for message in new.values())
        if changed or (has_request and not session.title):
            session = replace(session, title=title(store, session.id))
        sessions.save(store, session)
        added = store.column("SELECT pk FROM messages WHERE session = ? AND number >= ?", pk, count)
        outbox.add_in_session(store, pk, "message", [*changed, *added])
    return len(changed) + sum(not message.retracted for message in new.values())


def _revise(
    store: Store, session: int, message: Message, source: int | None, changed: dict[int, int]
) -> bool:
    """Bring the stored copy of a message up to date. False if there is none."""
    query = f"SELECT pk, number, source, {_COLUMNS} FROM messages WHERE session = ? AND id = ?"
    row = store.run(query, session, bytes.fromhex(message.id)).fetchone()
    if row is None:
        return False
    pk, number, old_source = row[:3]
    old = _from_row(message.session, row[3:])
    # Position 0 is a fork's copy, whose place in the order gives way to the original's.
    message = replace(
        message, at=old.at, ordinal=old.ordinal if old.revision[2] else message.ordinal
    )
    # Each machine counts its redactors, so a higher count from another says nothing of the source.
    (parser, level, position), (_, old_level, old_position) = message.revision, old.revision
    is_same = replace(message, revision=old.revision) == old
    if is_same or (position > old_position and level < old_level):
        message.revision = parser, old_level, position
    if message.revision < old.revision or (old.revision[2] and not message.revision[2]):
        return True
    source = source or old_source
    if (message, source) != (old, old_source):
        update = f"UPDATE messages SET (source, {_COLUMNS}) = (?, {_MARKS}) WHERE pk = ?"
        store.run(update, source, *_to_row(message), pk)
    if not is_same:
        changed[pk] = number
    return True


def take(
    store: Store, session: int, received: Iterable[Message], *, yields: bool
) -> tuple[int, bool]:
    """Store redacted messages from elsewhere as they are, and leave their session as it is.

    If `yields`, a queued message of the same revision stays: the service will keep that one too.
    Returns how many were new or changed, and whether redaction took text back.
    """
    count = store.value(
        "SELECT ifnull(max(number) + 1, 0) FROM messages WHERE session = ?", session
    )
    latest: dict[str, Message] = {}
    for message in received:
        latest[message.id] = merge.merged(latest.get(message.id), message)
    new: dict[str, Message] = {}
    changed: dict[int, int] = {}  # key: number
    has_erased, is_mixed = False, False
    query = f"SELECT pk, number, {_COLUMNS} FROM messages WHERE session = ? AND id = ?"
    queued = "SELECT 1 FROM outbox WHERE kind = 'message' AND ref = ?"
    for message in sorted(latest.values(), key=lambda message: message.ordinal):
        if not (row := count and store.run(query, session, bytes.fromhex(message.id)).fetchone()):
            new[message.id] = message
        elif (old := _from_row(message.session, row[2:])) != merge.merged(old, message) and not (
            yields and message.revision == old.revision and store.value(queued, row[0])
        ):
            update = f"UPDATE messages SET ({_COLUMNS}) = ({_MARKS}) WHERE pk = ?"
            store.run(update, *_to_row(message), row[0])
            changed[row[0]] = row[1]
            if message.retracted and message.revision[1] == old.revision[1]:
                store.set(RETRACTED_AT, store.get(RETRACTED_AT) or times.now())
            else:
                has_erased |= merge.erases(old, message)
            is_mixed |= old.ordinal != message.ordinal
    if count and (first := next(iter(new.values()), None)):
        last = "SELECT ordinal FROM messages WHERE session = ? AND number = ?"
        is_mixed |= first.ordinal < store.value(last, session, count - 1)
    store.db.executemany(
        f"INSERT INTO messages (session, number, {_COLUMNS}) VALUES (?, ?, {_MARKS})",
        ((session, n, *_to_row(m)) for n, m in enumerate(new.values(), count)),
    )
    added = store.column(
        "SELECT pk FROM messages WHERE session = ? AND number >= ?", session, count
    )
    outbox.add_in_session(store, session, "message", [*changed, *added])
    numbers = [*changed.values(), *range(count, count + len(new))]
    if is_mixed:
        numbers += _renumber(store, session)
    _derive(store, session, numbers, new, bool(changed))
    return len(changed) + sum(not message.retracted for message in new.values()), has_erased


def derive_again(store: Store, session: int) -> None:
    """For messages that were salvaged, and whose gaps were filled afterwards."""
    with store.transaction():
        last = store.value(
            "SELECT ifnull(max(number), -1) FROM messages WHERE session = ?", session
        )
        _renumber(store, session)
        _derive(store, session, [*range(0, last + 1, BLOCK)], {}, revised=True)


def _renumber(store: Store, session: int) -> list[int]:
    """A feed has revised messages last, but `first_request` and `last` go by number."""
    order = "SELECT pk, number FROM messages WHERE session = ? ORDER BY ordinal, number"
    moved = [(n, pk) for n, (pk, number) in enumerate(store.rows(order, session)) if n != number]
    store.db.executemany("UPDATE messages SET number = -1 - ? WHERE pk = ?", moved)
    store.db.executemany("UPDATE messages SET number = ? WHERE pk = ?", moved)
    return [number for number, _ in moved]


def _derive(
    store: Store, session: int, numbers: list[int], new: dict[str, Message], revised: bool
) -> None:
    blocks = sorted({(session, number // BLOCK) for number in numbers})
    store.db.executemany("REPLACE INTO blocks (session, number) VALUES (?, ?)", blocks)
    named = [(m.files, m.edits) for m in new.values() if m.files]
    if revised:
        store.run("DELETE FROM touched WHERE session = ?", session)
        query = "SELECT files, edits FROM messages WHERE session = ? AND files IS NOT NULL"
        named = [(msgspec.json.decode(files), edits) for files, edits in store.rows(query, session)]
    store.db.executemany(
        """INSERT INTO touched VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET edited = max(edited, excluded.edited)""",
        ((session, path, edits) for paths, edits in named for path in paths),
    )
