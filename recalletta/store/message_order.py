"""Corrects the order of messages that an older parser read from a session's later file."""

from recalletta.store import messages, outbox, sessions
from recalletta.store.database import Store


def move_to_later_file(store: Store, session: str, source: int, parser: int, first: int) -> None:
    """Add `first` to the ordinals below it of a session's messages that a parser older than
    `parser` read from the transcript with the key `source`.

    If any moved, renumber the session's messages and queue the moved ones for upload. A reread
    alone would not move them, since a revised message keeps its place.
    """
    pk = sessions.primary_key(store, session)
    moved = store.column(
        """UPDATE messages SET ordinal = ordinal + ?1
        WHERE session = ?2 AND source = ?3 AND parser < ?4 AND ordinal < ?1 RETURNING pk""",
        first,
        pk,
        source,
        parser,
    )
    if pk and moved:
        messages.rebuild_derived(store, pk)
        outbox.add_session_rows(store, pk, "message", moved)
