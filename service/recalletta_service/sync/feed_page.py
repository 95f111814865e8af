"""One page of a user's feed: bounded, and in an order that can be applied as it comes."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from recalletta.model import Entry, Message, Pin, Project, Rule, Session, Version
from recalletta.protocol import FeedPage, FeedRequest, Group
from recalletta_service import access
from recalletta_service.access import View
from recalletta_service.model import Stored, as_json
from recalletta_service.storage import Records, offers
from recalletta_service.storage.feed import LANES, WITHDRAWN, Row, lanes_of
from recalletta_service.sync import cursors
from recalletta_service.sync.cursors import OWN, Cursor, Position

MAX_ROWS = 1000
MAX_BYTES = 4 * 2**20  # a page ends with the change that takes it past this
_AT_ONCE = 50  # messages read by one statement


class _Reference(NamedTuple):
    kind: str
    id: str


class _Stream:
    """What one view adds to the page."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.name = view.grant.id if view.grant else OWN
        self.head = view.grant.head if view.grant else view.records.feed.head()
        self.lanes = [0, 0]
        self.group = Group(self.name or None, [], [])
        self.size = 0
        self._placed: dict[_Reference, bool] = {}  # False for what is missing, hidden or held

    def can_resume(self, position: Position) -> bool:
        return max(position.lanes) <= self.head.sequence and (
            position.mark == self.head.mark or self.view.records.feed.knows(position.mark)
        )

    def rows(self, lane: int, origin: str | None, limit: int) -> list[Row]:
        feed, grant, after = self.view.records.feed, self.view.grant, self.lanes[lane]
        if after == self.head.sequence or (grant and lane not in lanes_of(grant.scope)):
            return []
        if grant:
            return feed.shared(lane, after, grant.id, grant.project, limit)
        return feed.own(lane, after, origin, limit)

    def take(self, rows: list[Row]) -> Iterator[Row]:
        """Add one row after another, for as long as the caller asks."""
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            messages = self.view.records.each_message([r.id for r in some if r.kind == "message"])
            for row in some:
                if row.kind == WITHDRAWN:
                    self._withdraw(row.id)
                elif row.kind != "message":
                    self._place(_Reference(row.kind, row.id))
                elif (message := next(messages)) and (shown := self.view.shown(message)):
                    self._add(shown)
                yield row

    def _withdraw(self, id: str) -> None:
        """What has come back is not named. It was sent again then, or is about to be."""
        if not any(self.view.get(kind, id) for kind in ("session", "rule", "entry")):
            self.group.withdrawn.append(id)

    def _place(self, reference: _Reference, depth: int = 0) -> bool:
        if reference not in self._placed:
            self._placed[reference] = False  # ends a circle of merged projects
            change = self.view.get(*reference)
            self._placed[reference] = change is not None and self._add(change, depth)
        return self._placed[reference]

    def _add(self, change: Stored, depth: int = 0) -> bool:
        """A change without its parent is held: the parent's arrival moves it to the end."""
        if (parent := _parent(change)) and not self._place(parent, depth):
            return False
        for related in _related(change) if depth < 20 else ():
            self._place(related, depth + 1)
        item = as_json(change)
        self.group.changes.append(item)
        self.size += len(msgspec.json.encode(item))
        return True


def read(records: Records, epoch: str, asked: FeedRequest) -> tuple[FeedPage, bool]:
    """The next page, and whether it tells the client anything new."""
    streams = [_Stream(view) for view in access.views(records)]
    cursor = cursors.parse(asked.cursor) if asked.cursor else Cursor(epoch)
    restored = cursors.is_lost(records, epoch, asked.mark) or not _resume(streams, cursor, epoch)
    more = _fill(streams, asked.origin)
    positions = {s.name: Position((s.lanes[0], s.lanes[1]), s.head.mark) for s in streams}
    shares = [stream.view.grant.shown() for stream in streams if stream.view.grant]
    groups = [s.group for s in streams if s.group.changes or s.group.withdrawn]
    waiting = len(offers.received(records))
    page = FeedPage(epoch, Cursor(epoch, positions).text(), more, restored, shares, groups, waiting)
    same_shares = cursor is not None and {OWN, *cursor.streams} == set(positions)
    return page, bool(groups) or more or restored or not same_shares


def _resume(streams: list[_Stream], cursor: Cursor | None, epoch: str) -> bool:
    if cursor is None or cursor.epoch != epoch:
        return False
    known = [(s, cursor.streams[s.name]) for s in streams if s.name in cursor.streams]
    if not all(stream.can_resume(position) for stream, position in known):
        return False
    for stream, position in known:
        stream.lanes = list(position.lanes)
    return True


def _fill(streams: list[_Stream], origin: str | None) -> bool:
    """Everybody's urgent lane goes before anybody's history. Returns whether more may be left."""
    room, size = MAX_ROWS, 0
    for lane in LANES:
        for stream in streams:
            others = size - stream.size
            for row in stream.take(stream.rows(lane, origin, room)):
                stream.lanes[lane] = row.sequence
                room, size = room - 1, others + stream.size
                if room == 0 or size >= MAX_BYTES:
                    return True
            stream.lanes[lane] = stream.head.sequence
    return False


def _parent(change: Stored) -> _Reference | None:
    match change:
        case Session() | Rule() | Entry() if change.project:
            return _Reference("project", change.project)
        case Message():
            return _Reference("session", change.session)
        case Version():
            return _Reference("entry", change.entry)
    return None


def _related(change: Stored) -> list[_Reference]:
    """What goes ahead of a change if it is there, but does not hold the change back."""
    match change:
        case Project(merged_into=str(survivor)):
            return [_Reference("project", survivor)]
        case Pin():
            return [_Reference("entry", change.id), _Reference("session", change.id)]
    return []
