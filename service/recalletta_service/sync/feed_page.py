"""One page of a user's feed: bounded in size, and ordered so that it can be applied as it comes."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from recalletta.model import Entry, Message, Pin, Project, Rule, Session, Version
from recalletta.protocol import FeedPage, FeedRequest, Group
from recalletta_service.storage import Records, offers
from recalletta_service.storage.feed import LANES, WITHDRAWN, FeedRow, lanes_for_scope
from recalletta_service.storage.model import StoredChange, to_json
from recalletta_service.sync import cursors, share_visibility
from recalletta_service.sync.cursors import OWN_STREAM, FeedCursor, StreamPosition
from recalletta_service.sync.share_visibility import View

MAX_ROWS = 1000
MAX_BYTES = 4 * 2**20  # a page ends with the change that takes it past this
_MAX_RELATED_DEPTH = 20
_MESSAGES_PER_QUERY = 50  # messages read by one statement


class _Reference(NamedTuple):
    """The kind and id of a stored change."""

    kind: str
    id: str


class _Stream:
    """The part of a page that comes from one source: the user's own data, or one share."""

    def __init__(self, view: View) -> None:
        """Start with no changes, at the beginning of both lanes, and look up the source's latest
        write.
        """
        self.view = view
        self.name = view.share.id if view.share else OWN_STREAM
        self.head = view.share.head if view.share else view.records.feed.get_head()
        self.lanes = [0, 0]
        self.group = Group(self.name or None, [], [])
        self.size = 0
        self._added: dict[_Reference, bool] = {}  # False if missing, hidden or without its parent

    def can_resume(self, position: StreamPosition) -> bool:
        """Return True if this database has the write that the position names, so reading can go on there."""
        return max(position.lanes) <= self.head.sequence and (
            position.mark == self.head.mark or self.view.records.feed.has_mark(position.mark)
        )

    def fetch_rows(self, lane: int, origin: str | None, limit: int) -> list[FeedRow]:
        """Return up to `limit` unread feed rows of one lane, without moving the position.

        A lane that the share excludes has none. In the user's own stream, rows that the client
        process `origin` uploaded itself are left out.
        """
        feed = self.view.records.feed
        share = self.view.share
        after = self.lanes[lane]
        if after == self.head.sequence or (share and lane not in lanes_for_scope(share.scope)):
            return []
        if share:
            return feed.read_shared(lane, after, share.id, share.project, limit)
        return feed.read_own(lane, after, origin, limit)

    def add_rows(self, rows: list[FeedRow]) -> Iterator[FeedRow]:
        """Add each row's change or withdrawal to the page, then yield the row, so the caller can
        stop.

        A change's parents are added before it. A row that is missing or hidden adds nothing, but is
        still yielded.
        """
        for start in range(0, len(rows), _MESSAGES_PER_QUERY):
            batch = rows[start : start + _MESSAGES_PER_QUERY]
            messages = self.view.records.iter_messages_by_id(
                [r.id for r in batch if r.kind == "message"]
            )
            for row in batch:
                if row.kind == WITHDRAWN:
                    self._add_withdrawal(row.id)
                elif row.kind != "message":
                    self._add_once(_Reference(row.kind, row.id))
                elif (message := next(messages)) and (shown := self.view.filter_change(message)):
                    self._add_with_parents(shown)
                yield row

    def _add_withdrawal(self, id: str) -> None:
        """Tell the reader to drop a session, rule or entry, unless the share covers it again by now."""
        if not any(self.view.get(kind, id) for kind in ("session", "rule", "entry")):
            self.group.withdrawn.append(id)

    def _add_once(self, reference: _Reference, depth: int = 0) -> bool:
        """Add a stored change and its parents to the page, unless the change is already there.

        Return False if the change or its parent is missing or hidden. `depth` counts the related
        changes that led here.
        """
        if reference not in self._added:
            self._added[reference] = False  # stops a cycle of merged projects
            change = self.view.get(*reference)
            self._added[reference] = change is not None and self._add_with_parents(change, depth)
        return self._added[reference]

    def _add_with_parents(self, change: StoredChange, depth: int = 0) -> bool:
        """Add a change to the page, after its parent and related changes, and return True.

        Return False, adding nothing, if the parent is missing or hidden. When the parent arrives,
        the change is moved to the end of the feed, and so is sent then. `depth` counts the related
        changes that led here, and at 20 no more are followed.
        """
        if (parent := _get_parent(change)) and not self._add_once(parent, depth):
            return False
        if depth < _MAX_RELATED_DEPTH:
            for related in _list_related(change):
                self._add_once(related, depth + 1)
        item = to_json(change)
        self.group.changes.append(item)
        self.size += len(msgspec.json.encode(item))
        return True


def read(records: Records, epoch: str, request: FeedRequest) -> tuple[FeedPage, bool]:
    """Return the page that follows the request's cursor, and whether it tells the client anything
    new.

    The page covers the user's own data and accepted shares. If the cursor is unusable, or the
    database lacks a write that the client saw, it starts from the beginning and says `restored`.
    """
    streams = [_Stream(view) for view in share_visibility.list_views(records)]
    cursor = cursors.parse(request.cursor) if request.cursor else FeedCursor(epoch)
    restored = cursors.is_mark_lost(records, epoch, request.mark) or not _resume_streams(
        streams, cursor, epoch
    )
    more = _fill_page(streams, request.origin)
    positions = {s.name: StreamPosition((s.lanes[0], s.lanes[1]), s.head.mark) for s in streams}
    shares = [stream.view.share.to_share() for stream in streams if stream.view.share]
    groups = [s.group for s in streams if s.group.changes or s.group.withdrawn]
    waiting = len(offers.list_incoming(records))
    page = FeedPage(
        epoch, FeedCursor(epoch, positions).encode(), more, restored, shares, groups, waiting
    )
    same_shares = cursor is not None and {OWN_STREAM, *cursor.streams} == set(positions)
    return page, bool(groups) or more or restored or not same_shares


def _resume_streams(streams: list[_Stream], cursor: FeedCursor | None, epoch: str) -> bool:
    """Move each stream to the cursor's position.

    Return False, moving none, if the cursor is unusable.
    """
    if cursor is None or cursor.epoch != epoch:
        return False
    known = [(s, cursor.streams[s.name]) for s in streams if s.name in cursor.streams]
    if not all(stream.can_resume(position) for stream, position in known):
        return False
    for stream, position in known:
        stream.lanes = list(position.lanes)
    return True


def _fill_page(streams: list[_Stream], origin: str | None) -> bool:
    """Add changes to the streams and advance their positions until the page is full.

    Return True if more may be left. The urgent lanes of all streams go before the history of any.
    The user's own changes that the client process `origin` uploaded are skipped.
    """
    rows_left = MAX_ROWS
    size = 0
    for lane in LANES:
        for stream in streams:
            others = size - stream.size
            for row in stream.add_rows(stream.fetch_rows(lane, origin, rows_left)):
                stream.lanes[lane] = row.sequence
                rows_left -= 1
                size = others + stream.size
                if rows_left == 0 or size >= MAX_BYTES:
                    return True
            stream.lanes[lane] = stream.head.sequence
    return False


def _get_parent(change: StoredChange) -> _Reference | None:
    """Return the project, session or entry without which a change cannot be sent, if it has one."""
    match change:
        case Session() | Rule() | Entry() if change.project:
            return _Reference("project", change.project)
        case Message():
            return _Reference("session", change.session)
        case Version():
            return _Reference("entry", change.entry)
    return None


def _list_related(change: StoredChange) -> list[_Reference]:
    """Return the changes to send before this one if they exist: a survivor, or a pin's target."""
    match change:
        case Project(merged_into=str(survivor)):
            return [_Reference("project", survivor)]
        case Pin():
            return [_Reference("entry", change.id), _Reference("session", change.id)]
    return []
