"""The order in which one user's entities changed, and the marks that name each write."""

import secrets
from typing import NamedTuple

from recalletta_service.storage.sql import Connection

URGENT, HISTORY = LANES = (0, 1)
PRIVATE = ""  # the audience of what no share covers
WITHDRAWN = ""  # the kind of a row that tells a share's reader to drop something
NO_MARK = "0"

_WITHDRAWABLE = ("session", "rule", "entry")
_MARKS_KEPT = 100_000
_TIDY_EVERY = 1000


class Head(NamedTuple):
    """How far a stream goes, and the mark of a write that took it that far."""

    sequence: int
    mark: str


class Row(NamedTuple):
    sequence: int
    kind: str
    id: str


class _Note(NamedTuple):
    audience: str | None  # None takes the entity out of the feed
    origin: str | None  # None keeps the one that it has


class Feed:
    """Notes are gathered, and written by `save`. Writers take turns, so none lands in the past."""

    def __init__(self, db: Connection, user: int) -> None:
        self._db, self._user = db, user
        self._notes: dict[tuple[str, str], _Note] = {}

    def head(self) -> Head:
        row = self._db.execute(
            "SELECT sequence, number, token FROM marks WHERE user_id = ?"
            " ORDER BY number DESC LIMIT 1",
            (self._user,),
        ).fetchone()
        return Head(row[0], f"{row[1]}.{row[2]}") if row else Head(0, NO_MARK)

    def knows(self, mark: str) -> bool:
        """Whether the write with this mark is part of this database's past."""
        number, _, token = mark.partition(".")
        if not (number.isascii() and number.isdigit() and len(number) < 18):
            return False
        found = self._db.execute(
            "SELECT token FROM marks WHERE user_id = ? AND number = ?", (self._user, int(number))
        ).fetchone()
        return found[0] == token if found else mark == NO_MARK

    def own(self, lane: int, after: int, origin: str | None, limit: int) -> list[Row]:
        rows = self._db.execute(
            "SELECT sequence, kind, id FROM feed WHERE user_id = ? AND lane = ? AND sequence > ?"
            " AND (origin = '' OR origin != ?) ORDER BY sequence LIMIT ?",
            (self._user, lane, after, origin or "", limit),
        )
        return [Row(*row) for row in rows]

    def shared(self, lane: int, after: int, share: str, project: str, limit: int) -> list[Row]:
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
        return sorted(Row(*row) for row in rows)[:limit]

    def audience(self, kind: str, id: str) -> str | None:
        """The project whose readers may see an entity. None if it is not in the feed."""
        if note := self._notes.get((kind, id)):
            return note.audience
        return self._saved_audience(kind, id)

    def note(self, kind: str, id: str, audience: str, origin: str | None = None) -> None:
        """Move an entity to the end. `origin` is who has it just so, or '' if nobody does."""
        earlier = self._notes.pop((kind, id), None)
        kept = earlier.origin if earlier else None
        self._notes[kind, id] = _Note(audience, kept if origin is None else origin)

    def drop(self, kind: str, id: str) -> None:
        self._notes[kind, id] = _Note(None, "")

    def save(self) -> None:
        if not self._notes:
            return
        last = self.head()
        numbered = list(enumerate(self._notes.items(), last.sequence + 1))
        head = self._mark(last, last.sequence + len(numbered))
        self._tell_readers(numbered, head)
        self._db.executemany(
            "DELETE FROM feed WHERE user_id = ? AND kind = ? AND id = ?",
            [(self._user, *key) for _, (key, note) in numbered if note.audience is None],
        )
        self._db.executemany(
            "INSERT INTO feed (user_id, kind, id, lane, sequence, audience, origin)"
            " VALUES (?, ?, ?, ?, ?, ?, coalesce(?, '')) ON CONFLICT (user_id, kind, id) DO UPDATE"
            " SET sequence = excluded.sequence, audience = excluded.audience,"
            " origin = coalesce(?, feed.origin)",
            [
                (self._user, kind, id, _lane(kind), sequence, audience, origin, origin)
                for sequence, ((kind, id), (audience, origin)) in numbered
                if audience is not None
            ],
        )
        self._notes.clear()

    def _mark(self, last: Head, sequence: int) -> Head:
        number, token = int(last.mark.partition(".")[0]) + 1, secrets.token_hex(8)
        self._db.execute(
            "INSERT INTO marks (user_id, number, token, sequence) VALUES (?, ?, ?, ?)",
            (self._user, number, token, sequence),
        )
        self._db.execute("UPDATE users SET sequence = ? WHERE id = ?", (sequence, self._user))
        head = Head(sequence, f"{number}.{token}")
        if number % _TIDY_EVERY == 0:  # the reader of a quiet project gets a fresh one in good time
            self._db.execute(
                "UPDATE shares SET mark = ? WHERE owner_id = ?", (head.mark, self._user)
            )
            self._db.execute(
                "DELETE FROM marks WHERE user_id = ? AND number <= ?",
                (self._user, number - _MARKS_KEPT),
            )
        return head

    def _tell_readers(
        self, numbered: list[tuple[int, tuple[tuple[str, str], _Note]]], head: Head
    ) -> None:
        """Advance only the shares that this write concerns, so that the others show nothing."""
        shares = self._db.execute(
            "SELECT id, project, scope FROM shares WHERE owner_id = ?", (self._user,)
        ).fetchall()
        if not shares:
            return
        touched = {(note.audience, _lane(kind)) for _, ((kind, _), note) in numbered}
        left = [
            (before, _lane(kind), id, sequence)
            for sequence, ((kind, id), note) in numbered
            if kind in _WITHDRAWABLE and (before := self._saved_audience(kind, id)) != note.audience
        ]
        for share, project, scope in shares:
            covered = {(project, lane) for lane in lanes_of(scope)}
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

    def _saved_audience(self, kind: str, id: str) -> str | None:
        row = self._db.execute(
            "SELECT audience FROM feed WHERE user_id = ? AND kind = ? AND id = ?",
            (self._user, kind, id),
        ).fetchone()
        return row[0] if row else None


def lanes_of(scope: str) -> tuple[int, ...]:
    return LANES if scope == "sessions" else (URGENT,)


def _lane(kind: str) -> int:
    return HISTORY if kind in ("session", "message") else URGENT
