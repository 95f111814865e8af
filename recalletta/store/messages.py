"""The `messages` table, and the `blocks` and `touched` tables that are derived from it.

Every write goes through `save` or `apply_remote`, which keep the highest revision.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from recalletta import sync_conflicts, times
from recalletta.model import STRUCTURE_TYPES, Message, Session
from recalletta.store import meta, outbox, sessions
from recalletta.store.database import Store, as_json, placeholders
from recalletta.store.sqlite import compress_text, decompress_text

_MAX_GREETINGS = 3
_PAGE = 32  # rows
BLOCK_SIZE = 32  # messages; see the `blocks` table
_EVERYTHING = sessions.Scope()
# When the oldest remote retraction that is not yet purged arrived.
RETRACTED_AT = meta.Key[int | None]("retracted_at", None)

_COLUMNS = """id, type, at, ordinal, parser, redactor, position, tool, files, edits, failed,
    retracted, body, call, exit_status, stopped, undone"""
_PLACEHOLDERS = placeholders(_COLUMNS.split(","))
_OF_SESSION = "session = (SELECT pk FROM sessions WHERE id = ?) AND NOT retracted"


def _to_row(m: Message) -> tuple[object, ...]:
    """Return a message's values for `_COLUMNS`, with its text compressed."""
    files = as_json(m.files) if m.files else None
    head = bytes.fromhex(m.id), m.type, m.at, m.ordinal, *m.revision
    # sqlite3 binds an int at once, but first looks for an adapter for a bool.
    content = m.tool, files, int(m.edits), int(m.failed), int(m.retracted), compress_text(m.text)
    call = bytes.fromhex(m.call) if m.call else None
    return *head, *content, call, m.exit_status, m.stopped, int(m.undone)


def _from_row(session: str, row: Any) -> Message:
    """Return the message for a row of `_COLUMNS`."""
    key, kind, at, ordinal, parser, redactor, position = row[:7]
    tool, files, edits, failed, gone, body, call, exit_status, stopped, undone = row[7:]
    return Message(
        id=key.hex(),
        session=session,
        type=kind,
        text=decompress_text(body),
        at=at,
        ordinal=ordinal,
        revision=(parser, redactor, position),
        tool=tool,
        files=msgspec.json.decode(files) if files else [],
        edits=bool(edits),
        failed=bool(failed),
        retracted=bool(gone),
        call=call.hex() if call else None,
        exit_status=exit_status,
        stopped=stopped,
        undone=bool(undone),
    )


def select(
    store: Store, session: str, clauses: str, *values: object, undone_too: bool = False
) -> Iterator[Message]:
    """Yield a session's messages, filtered and ordered by the SQL `clauses`.

    Retracted messages are left out, and so are undone ones unless `undone_too`.
    """
    # `undone` lies behind the text, whose pages must be read to reach it. SQLite tests a subquery last.
    standing = "" if undone_too else "AND NOT (SELECT undone)"
    query = f"SELECT {_COLUMNS} FROM messages WHERE {_OF_SESSION} {standing} {clauses}"
    return (_from_row(session, row) for row in store.run(query, session, *values))


def select_numbered(store: Store, session: str, keys: list[int]) -> Iterator[tuple[int, Message]]:
    """Yield (number, message) for those of these primary keys that a session still has, in order.

    Rows are read a page at a time, so that a slow reader does not keep the WAL from being emptied.
    """
    for start in range(0, len(keys), _PAGE):
        page = keys[start : start + _PAGE]
        query = f"""SELECT pk, number, {_COLUMNS} FROM messages
            WHERE pk IN ({placeholders(page)}) AND +{_OF_SESSION}"""
        rows = {row[0]: row for row in store.rows(query, *page, session)}
        yield from ((rows[pk][1], _from_row(session, rows[pk][2:])) for pk in page if pk in rows)


def iter_in_order(store: Store, session: str, *, retracted_too: bool = False) -> Iterator[Message]:
    """Yield a session's messages in transcript order, reading one at a time. Retracted ones are
    left out unless `retracted_too`.
    """
    order = "SELECT pk FROM messages WHERE session = ? AND retracted <= ? ORDER BY ordinal, number"
    for pk in store.column(order, sessions.primary_key(store, session), retracted_too):
        if message := get_by_primary_key(store, pk):
            yield message


def iter_conversation(store: Store, session: str) -> Iterator[Message]:
    """Yield a session's messages in order, undone ones too, without its name, to-dos and links."""
    return (m for m in iter_in_order(store, session) if m.type not in STRUCTURE_TYPES)


def list_inherited(
    store: Store, session: Session, scope: sessions.Scope = _EVERYTHING
) -> list[Message]:
    """Return the messages that a fork began with: those of its visible ancestors, up to each fork."""
    found: list[Message] = []
    seen = {session.id}
    until = session.forked_at or 0
    while session.relation == "fork" and session.parent and session.parent not in seen:
        parent = sessions.get(store, session.parent)
        if not (parent and scope.is_visible(parent)):
            break
        until = min(until, session.forked_at or 0)
        found[:0] = (m for m in iter_conversation(store, parent.id) if m.at <= until)
        seen.add(parent.id)
        session = parent
    return found


def get_by_primary_key(store: Store, pk: int) -> Message | None:
    """Return the message with this primary key, or None."""
    session = "(SELECT id FROM sessions WHERE pk = messages.session)"
    row = store.run(f"SELECT {session}, {_COLUMNS} FROM messages WHERE pk = ?", pk).fetchone()
    return _from_row(row[0], row[1:]) if row else None


def get(store: Store, session: str, message: str) -> Message | None:
    """Return a session's message with this id, or None if it is missing or retracted."""
    return next(select(store, session, "AND id = ?", bytes.fromhex(message), undone_too=True), None)


def first_request(store: Store, session: str) -> Message | None:
    """Return a session's first prompt or task that is more than a greeting, else its first, or None."""
    from recalletta import headlines  # its patterns take 5 ms, and most commands need none

    clauses = "AND type IN ('prompt', 'task') ORDER BY number LIMIT ?"
    requests = list(select(store, session, clauses, _MAX_GREETINGS + 1))
    meant = (request for request in requests if not headlines.is_greeting(request.text))
    return next(meant, requests[0] if requests else None)


def last_of_type(store: Store, session: str, kind: str) -> Message | None:
    """Return a session's last message of a type, or None."""
    return next(select(store, session, "AND type = ? ORDER BY number DESC LIMIT 1", kind), None)


def get_last_ordinal(store: Store, session: str) -> int:
    """Return the highest ordinal of a session's messages, or 0 if it has none."""
    query = "SELECT coalesce(max(ordinal), 0) FROM messages WHERE session = ?"
    return int(store.value(query, sessions.primary_key(store, session)))


def iter_from_older_parser(
    store: Store, session: str, source: int, parser: int, min_position: int
) -> Iterator[Message]:
    """Yield a session's messages that a parser older than `parser` read from the transcript with
    the key `source`, at `min_position` or later.
    """
    clauses = "AND source = ? AND parser < ? AND position >= ?"
    return select(store, session, clauses, source, parser, min_position, undone_too=True)


def list_between(store: Store, session: str, start: int, end: int) -> list[Message]:
    """Return a session's messages whose ordinals lie from `start` to before `end`, undone ones too."""
    clauses = "AND ordinal >= ? AND ordinal < ?"
    return list(select(store, session, clauses, start, end, undone_too=True))


def make_retraction(message: Message, revision: tuple[int, int, int]) -> Message:
    """Return an emptied copy of a message that marks it as retracted at this revision."""
    return replace(message, text="", files=[], retracted=True, revision=revision)


def last_block_sequence(store: Store) -> int:
    """Return the highest sequence number that a block of messages has ever had.

    Derived data with a higher number was built from another store.
    """
    return int(store.value("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'") or 0)


def count_blocks_after(store: Store, sequence: int) -> int:
    """Return how many blocks of messages have changed since this sequence number."""
    return int(store.value("SELECT count(*) FROM blocks WHERE sequence > ?", sequence))


def save(store: Store, session: Session, messages: Iterable[Message], source: int | None) -> int:
    """Store redacted messages and their session, and queue them for upload. Return how many were
    new or changed.

    Messages that retention has removed, or whose stored revision is higher, are skipped. The
    session's title, touched files and index blocks are updated. `source` is the primary key of the
    transcript that they were read from, or None to keep the stored one.
    """
    with store.transaction():
        stored = (sessions.get if session.owner else sessions.get_own)(store, session.id)
        pk = sessions.primary_key(store, session.id) if stored else sessions.save(store, session)
        assert pk is not None
        count = store.value(
            "SELECT coalesce(max(number) + 1, 0) FROM messages WHERE session = ?", pk
        )
        new: dict[str, Message] = {}
        changed: dict[int, int] = {}  # the `number` of each changed row, by its `pk`
        retired = sessions.expired_until(store, session.id)
        for message in (m for m in messages if m.at > retired):
            if earlier := new.get(message.id):
                if message.revision >= earlier.revision:
                    new[message.id] = replace(message, ordinal=earlier.ordinal)
            elif not (count and _update_existing(store, pk, message, source, changed)):
                new[message.id] = message
        is_out_of_order = _precedes_last(store, pk, count, new)
        store.db.executemany(
            f"INSERT INTO messages (session, number, source, {_COLUMNS}) VALUES (?, ?, ?, {_PLACEHOLDERS})",
            ((pk, n, source, *_to_row(m)) for n, m in enumerate(new.values(), count)),
        )
        added = store.column("SELECT pk FROM messages WHERE session = ? AND number >= ?", pk, count)
        numbers = [*changed.values(), *range(count, count + len(new))]
        if is_out_of_order or changed:  # a better parser may have found another order
            numbers += _renumber(store, pk)
        _update_derived(store, pk, numbers, new, bool(changed))
        if changed or new:
            from recalletta.store import titles  # it loads `headlines`

            session = replace(session, title=titles.derive_title(store, session))
        sessions.save(store, session)
        outbox.add_session_rows(store, pk, "message", [*changed, *added])
    return len(changed) + sum(not message.retracted for message in new.values())


def _precedes_last(store: Store, session: int, count: int, new: dict[str, Message]) -> bool:
    """Return whether one of the `new` messages belongs before the last of the `count` stored ones."""
    if not (count and new):
        return False
    last = "SELECT ordinal FROM messages WHERE session = ? AND number = ?"
    return bool(min(m.ordinal for m in new.values()) < store.value(last, session, count - 1))


def _update_existing(
    store: Store, session: int, message: Message, source: int | None, changed: dict[int, int]
) -> bool:
    """Overwrite the stored row of a message, unless that has a higher revision. Return whether the
    row exists, updated or not.

    If its content changed, add its primary key and message number to `changed`.
    """
    query = f"SELECT pk, number, source, {_COLUMNS} FROM messages WHERE session = ? AND id = ?"
    row = store.run(query, session, bytes.fromhex(message.id)).fetchone()
    if row is None:
        return False
    pk, number, old_source = row[:3]
    old = _from_row(message.session, row[3:])
    # Only a newer parser changes the time and the place in the order. Position 0 is a fork's copy,
    # whose place gives way to the original's.
    is_reread = message.revision[0] > old.revision[0]
    ordinal = message.ordinal if is_reread or not old.revision[2] else old.ordinal
    message = replace(message, at=message.at if is_reread else old.at, ordinal=ordinal)
    # Each machine counts its own redaction levels, so another machine's higher level must not
    # outrank text from later in the transcript.
    parser, level, position = message.revision
    _, old_level, old_position = old.revision
    is_same = replace(message, revision=old.revision) == old
    if is_same or (position > old_position and level < old_level):
        message.revision = parser, old_level, position
    if message.revision < old.revision or (old.revision[2] and not message.revision[2]):
        return True
    source = source or old_source
    if (message, source) != (old, old_source):
        update = f"UPDATE messages SET (source, {_COLUMNS}) = (?, {_PLACEHOLDERS}) WHERE pk = ?"
        store.run(update, source, *_to_row(message), pk)
    if not is_same:
        changed[pk] = number
    return True


def apply_remote(
    store: Store, session: int, received: Iterable[Message], *, prefer_queued: bool
) -> tuple[int, bool]:
    """Merge redacted messages from another machine into the session with this primary key.

    The session's row stays as it is. Its messages are renumbered if needed, its index blocks and
    touched files are updated, and the changes are queued unless the outbox is muted. With
    `prefer_queued`, a message that waits in the outbox wins over one of the same revision, as it
    will on the service.

    Return how many were new or changed, and whether a new revision removed stored text, so that the
    caller must schedule a purge.
    """
    count = store.value(
        "SELECT ifnull(max(number) + 1, 0) FROM messages WHERE session = ?", session
    )
    latest: dict[str, Message] = {}
    for message in received:
        latest[message.id] = sync_conflicts.merge_changes(latest.get(message.id), message)
    new: dict[str, Message] = {}
    changed: dict[int, int] = {}  # the `number` of each changed row, by its `pk`
    has_erased = False
    is_out_of_order = False
    query = f"SELECT pk, number, {_COLUMNS} FROM messages WHERE session = ? AND id = ?"
    queued = "SELECT 1 FROM outbox WHERE kind = 'message' AND ref = ?"
    for message in sorted(latest.values(), key=lambda message: message.ordinal):
        row = store.run(query, session, bytes.fromhex(message.id)).fetchone() if count else None
        if not row:
            new[message.id] = message
            continue
        pk, number = row[:2]
        old = _from_row(message.session, row[2:])
        message = sync_conflicts.merge_changes(old, message)
        if message == old:
            continue
        if prefer_queued and message.revision == old.revision and store.value(queued, pk):
            continue
        update = f"UPDATE messages SET ({_COLUMNS}) = ({_PLACEHOLDERS}) WHERE pk = ?"
        store.run(update, *_to_row(message), pk)
        changed[pk] = number
        if message.retracted and message.revision[1] == old.revision[1]:
            RETRACTED_AT.set(store, RETRACTED_AT.get(store) or times.now())
        else:
            has_erased |= sync_conflicts.removes_text(old, message)
        is_out_of_order |= old.ordinal != message.ordinal
    is_out_of_order |= _precedes_last(store, session, count, new)
    store.db.executemany(
        f"INSERT INTO messages (session, number, {_COLUMNS}) VALUES (?, ?, {_PLACEHOLDERS})",
        ((session, n, *_to_row(m)) for n, m in enumerate(new.values(), count)),
    )
    added = store.column(
        "SELECT pk FROM messages WHERE session = ? AND number >= ?", session, count
    )
    outbox.add_session_rows(store, session, "message", [*changed, *added])
    numbers = [*changed.values(), *range(count, count + len(new))]
    if is_out_of_order:
        numbers += _renumber(store, session)
    _update_derived(store, session, numbers, new, bool(changed))
    return len(changed) + sum(not message.retracted for message in new.values()), has_erased


def rebuild_derived(store: Store, session: int) -> None:
    """Renumber a session's messages, and rebuild its blocks and touched files.

    Salvaged messages need this once their gaps have been filled.
    """
    with store.transaction():
        last = store.value(
            "SELECT ifnull(max(number), -1) FROM messages WHERE session = ?", session
        )
        _renumber(store, session)
        _update_derived(store, session, [*range(0, last + 1, BLOCK_SIZE)], {}, revised=True)


def _renumber(store: Store, session: int) -> list[int]:
    """Number a session's messages in transcript order, and return the new numbers of those that
    moved.

    The feed has revised messages last, but `first_request` and `last_of_type` go by number.
    """
    order = "SELECT pk, number FROM messages WHERE session = ? ORDER BY ordinal, number"
    moved = [(n, pk) for n, (pk, number) in enumerate(store.rows(order, session)) if n != number]
    store.db.executemany("UPDATE messages SET number = -1 - ? WHERE pk = ?", moved)
    store.db.executemany("UPDATE messages SET number = ? WHERE pk = ?", moved)
    return [number for number, _ in moved]


def _update_derived(
    store: Store, session: int, numbers: list[int], new: dict[str, Message], revised: bool
) -> None:
    """Mark the blocks of these message numbers as changed, and record the files that the new
    messages name.

    If stored messages were `revised`, rebuild the session's whole list of files.
    """
    blocks = sorted({(session, number // BLOCK_SIZE) for number in numbers})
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
