"""Queries for a user's feed: the order in which their data changed.

Each write gets a mark: an id of the form `NUMBER.TOKEN`. A client sends back the last mark that it
saw, and a database that lacks it must have been restored from an older backup.
"""

import secrets
from typing import NamedTuple

from recalletta_service.storage.sql import Connection

# Sessions and messages are history. All else is urgent, and overtakes a backlog of history.
URGENT, HISTORY = LANES = (0, 1)
PRIVATE = ""  # the audience of what no share covers
WITHDRAWN = ""  # the kind of a row that tells a share's reader to drop something
NO_MARK = "0"

_WITHDRAWABLE = ("session", "rule", "entry")
_MAX_MARKS = 100_000
_PRUNE_EVERY = 1000


class FeedHead(NamedTuple):
    """The last sequence number of a stream, and the mark of a write that reached it."""

    sequence: int
    mark: str


class FeedRow(NamedTuple):
    """A place in the feed, and the kind and id of the change that is there."""

    sequence: int
    kind: str
    id: str


class _PendingRow(NamedTuple):
    """An update of one feed row that has not been saved yet."""

    audience: str | None  # None takes the entity out of the feed
    origin: str | None  # None leaves the stored origin unchanged


class Feed:
    """One user's feed. Updates gather in memory until `save` numbers and writes them.

    A user's writers are serialized, so no row ever appears behind a reader's cursor.
    """

    def __init__(self, db: Connection, user: int) -> None:
        self._db = db
        self._user = user
        self._pending: dict[tuple[str, str], _PendingRow] = {}

    def get_head(self) -> FeedHead:
        """Return the sequence number and mark (write id) of the user's latest saved write.

        Before the first write, these are 0 and `NO_MARK`.
        """
        row = self._db.execute(
            "SELECT sequence, number, token FROM marks WHERE user_id = ?"
            " ORDER BY number DESC LIMIT 1",
            (self._user,),
        ).fetchone()
        return FeedHead(row[0], f"{row[1]}.{row[2]}") if row else FeedHead(0, NO_MARK)

    def has_mark(self, mark: str) -> bool:
        """Return True if `mark`, the id of a write, is in the user's history and not yet pruned.

        `NO_MARK`, which stands for no write at all, always counts as present.
        """
        number, _, token = mark.partition(".")
        if not (number.isascii() and number.isdigit() and len(number) < 18):
            return False
        found = self._db.execute(
            "SELECT token FROM marks WHERE user_id = ? AND number = ?", (self._user, int(number))
        ).fetchone()
        return found[0] == token if found else mark == NO_MARK

    def read_own(self, lane: int, after: int, origin: str | None, limit: int) -> list[FeedRow]:
        """Return up to `limit` rows of a lane (urgent or history) that follow the sequence number
        `after`.

        Rows that the client process `origin` uploaded itself are left out. None leaves out nothing.
        """
        rows = self._db.execute(
            "SELECT sequence, kind, id FROM feed WHERE user_id = ? AND lane = ? AND sequence > ?"
            " AND (origin = '' OR origin != ?) ORDER BY sequence LIMIT ?",
            (self._user, lane, after, origin or "", limit),
        )
        return [FeedRow(*row) for row in rows]

    def read_shared(
        self, lane: int, after: int, share: str, project: str, limit: int
    ) -> list[FeedRow]:
        """Return up to `limit` of a shared project's rows in a lane, after the sequence number
        `after`.

        The urgent lane also holds the share's withdrawals: rows that tell its reader to drop
        something.
        """
        rows = self._db.execute(
            "SELECT sequence, kind, id FROM feed WHERE user_id = ? AND audience = ? AND lane = ?"
            " AND sequence > ? ORDER BY sequence LIMIT ?",
            (self._user, project, lane, after, limit),
        ).fetchall()
        if lane == URGENT:
            rows += self._db.execute(
                "SELECT sequence, '', id FROM withdrawals WHERE share = ? AND sequence > ?"
                " ORDER BY sequence LIMIT ?",
                (share, after, limit),
            ).fetchall()
        return sorted(FeedRow(*row) for row in rows)[:limit]

    def get_audience(self, kind: str, id: str) -> str | None:
        """Return the project whose teammates may see a change, counting queued updates.

        The result is `PRIVATE` if no teammate may, and None if the change is not in the feed.
        """
        if pending := self._pending.get((kind, id)):
            return pending.audience
        return self._get_saved_audience(kind, id)

    def move_to_end(self, kind: str, id: str, audience: str, origin: str | None = None) -> None:
        """Queue a change for the end of the feed, to be written by `save`.

        `audience` is the project whose teammates may see the change, or `PRIVATE`. `origin` is the
        client process that already has the change: "" for none, or None to keep the earlier origin.
        """
        earlier = self._pending.pop((kind, id), None)
        earlier_origin = earlier.origin if earlier else None
        self._pending[kind, id] = _PendingRow(
            audience, earlier_origin if origin is None else origin
        )

    def remove(self, kind: str, id: str) -> None:
        """Queue a change's removal from the feed."""
        self._pending[kind, id] = _PendingRow(None, "")

    def save(self) -> None:
        """Write the queued moves and removals under new sequence numbers, and empty the queue.

        The write gets one new mark (write id). The shares that it concerns advance to it, and
        record what their readers must drop. With an empty queue, do nothing.
        """
        if not self._pending:
            return
        last = self.get_head()
        numbered = list(enumerate(self._pending.items(), last.sequence + 1))
        head = self._add_mark(last, last.sequence + len(numbered))
        self._advance_shares(numbered, head)
        self._db.executemany(
            "DELETE FROM feed WHERE user_id = ? AND kind = ? AND id = ?",
            [(self._user, *key) for _, (key, pending) in numbered if pending.audience is None],
        )
        self._db.executemany(
            "INSERT INTO feed (user_id, kind, id, lane, sequence, audience, origin)"
            " VALUES (?, ?, ?, ?, ?, ?, coalesce(?, '')) ON CONFLICT (user_id, kind, id) DO UPDATE"
            " SET sequence = excluded.sequence, audience = excluded.audience,"
            " origin = coalesce(?, feed.origin)",
            [
                (self._user, kind, id, _lane_for_kind(kind), sequence, audience, origin, origin)
                for sequence, ((kind, id), (audience, origin)) in numbered
                if audience is not None
            ],
        )
        self._pending.clear()

    def _add_mark(self, last: FeedHead, sequence: int) -> FeedHead:
        """Store a new mark (write id) after `last`, for a write ending at `sequence`. Return the
        new head.

        The user's sequence number is set too. Every 1,000 writes, old marks are pruned, and all of
        the user's shares get the new mark.
        """
        number = int(last.mark.partition(".")[0]) + 1
        token = secrets.token_hex(8)
        self._db.execute(
            "INSERT INTO marks (user_id, number, token, sequence) VALUES (?, ?, ?, ?)",
            (self._user, number, token, sequence),
        )
        self._db.execute("UPDATE users SET sequence = ? WHERE id = ?", (sequence, self._user))
        head = FeedHead(sequence, f"{number}.{token}")
        if number % _PRUNE_EVERY == 0:
            # Give quiet shares a new mark, long before their old one is pruned.
            self._db.execute(
                "UPDATE shares SET mark = ? WHERE owner_id = ?", (head.mark, self._user)
            )
            self._db.execute(
                "DELETE FROM marks WHERE user_id = ? AND number <= ?",
                (self._user, number - _MAX_MARKS),
            )
        return head

    def _advance_shares(
        self, numbered: list[tuple[int, tuple[tuple[str, str], _PendingRow]]], head: FeedHead
    ) -> None:
        """Move the shares that this write concerns to the new head, and record their withdrawals.

        `numbered` is the queued updates with their new sequence numbers. A withdrawal tells a
        reader to drop a session, rule or entry that has left the share. Other shares stay as they
        are, so their readers cannot tell that anything was written.
        """
        shares = self._db.execute(
            "SELECT id, project, scope FROM shares WHERE owner_id = ?", (self._user,)
        ).fetchall()
        if not shares:
            return
        touched = {(pending.audience, _lane_for_kind(kind)) for _, ((kind, _), pending) in numbered}
        left = [
            (before, _lane_for_kind(kind), id, sequence)
            for sequence, ((kind, id), pending) in numbered
            if kind in _WITHDRAWABLE
            and (before := self._get_saved_audience(kind, id)) != pending.audience
        ]
        for share, project, scope in shares:
            covered = {(project, lane) for lane in lanes_for_scope(scope)}
            gone = [(share, id, at) for before, lane, id, at in left if (before, lane) in covered]
            if gone or covered & touched:
                self._db.execute(
                    "UPDATE shares SET sequence = ?, mark = ? WHERE id = ?", (*head, share)
                )
                self._db.executemany(
                    "INSERT INTO withdrawals (share, id, sequence) VALUES (?, ?, ?)"
                    " ON CONFLICT (share, id) DO UPDATE SET sequence = excluded.sequence",
                    gone,
                )

    def _get_saved_audience(self, kind: str, id: str) -> str | None:
        """Return the project whose teammates may see a change, as saved, ignoring queued updates.

        The result is `PRIVATE` if no teammate may, and None if the change has no feed row.
        """
        row = self._db.execute(
            "SELECT audience FROM feed WHERE user_id = ? AND kind = ? AND id = ?",
            (self._user, kind, id),
        ).fetchone()
        return row[0] if row else None


def lanes_for_scope(scope: str) -> tuple[int, ...]:
    """Return the lanes that a share of this scope reads. Only "sessions" includes the history lane."""
    return LANES if scope == "sessions" else (URGENT,)


def _lane_for_kind(kind: str) -> int:
    """Return the history lane for sessions and messages, and the urgent lane for any other kind."""
    return HISTORY if kind in ("session", "message") else URGENT
