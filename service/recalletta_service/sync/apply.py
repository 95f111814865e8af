"""The one way in for a user's changes: each is redacted, and merged with what is stored."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from recalletta import merge
from recalletta.merge import Redact
from recalletta.model import (
    Choice,
    Entry,
    Erased,
    Mail,
    Message,
    Pin,
    Project,
    Rule,
    Scrub,
    Session,
    Tombstone,
    Version,
)
from recalletta.redact import Redactor
from recalletta_service import merged_shares
from recalletta_service.access import remotes
from recalletta_service.model import Opaque, Stored, kind_of
from recalletta_service.storage import Records
from recalletta_service.sync.writer import Writer

DELIVERED_MAIL_KEPT = 1000


class Applied(NamedTuple):
    """The news for whoever keeps the user's words outside of changes."""

    redact: Redact  # with all the user's scrubs
    has_scrubbed: bool  # there is a new one among them
    erased_entries: list[str]


def apply(records: Records, changes: Sequence[Stored], origin: str = "") -> Applied:
    """For use inside `Database.writing`. `origin` is the client process that sent them, if any.

    Erasures go first, so that what they cover in the same batch is never written.
    """
    writer, erased_entries = Writer(records), []
    for change in changes:
        if isinstance(change, Tombstone):
            writer.forget(change.id, origin)
        elif isinstance(change, Erased) and not records.get("erased", change.id):
            writer.erase(change, origin)
            erased_entries += [change.id] if change.of == "entry" else []
    scrubs = {change.id: change for change in changes if isinstance(change, Scrub)}
    new = [scrub for scrub in scrubs.values() if not records.get("scrub", scrub.id)]
    for scrub in new:
        writer.put(scrub, origin)
    redact = redactor(records)
    if new:
        records.erased = True  # even with no match: a replaced revision may have held the text
        for stored in records.texts():
            if (clean := _redacted(stored, redact)) != stored:
                writer.put(clean)
    _Merger(records, writer, redact, origin).take(changes)
    return Applied(redact, bool(new), erased_entries)


def redactor(records: Records) -> Redact:
    return Redactor(scrubs=tuple(records.every(Scrub)))


def _redacted(change: Stored, redact: Redact) -> Stored:
    if isinstance(change, Opaque):
        return replace(change, fields=merge.redacted_json(change.fields, redact))
    return merge.redacted(change, redact)


class _Merger:
    def __init__(self, records: Records, writer: Writer, redact: Redact, origin: str) -> None:
        self._records, self._writer, self._redact, self._origin = records, writer, redact, origin

    def take(self, changes: Sequence[Stored]) -> None:
        """Parents go first, which saves moving their parts to the end of the feed again."""
        for project in sorted((c for c in changes if isinstance(c, Project)), key=self._turn):
            self._project(project)
        for change in changes:
            if isinstance(change, Session | Entry | Rule):
                self._member(change)
        parts = [c for c in changes if isinstance(c, Version | Pin | Mail | Choice | Opaque)]
        if any(isinstance(part, Mail) and part.delivered_at is not None for part in parts):
            self._records.remove("mail", self._records.delivered_mail()[DELIVERED_MAIL_KEPT:])
        deleted = self._records.deleted_among(id for part in parts for id in _rests_on(part))
        for part in parts:
            if deleted.isdisjoint(_rests_on(part)):
                self._merge(part, _redacted(part, self._redact))
        self._messages([change for change in changes if isinstance(change, Message)])

    def _turn(self, project: Project) -> int:
        """A merge goes ahead of the remotes that it brings to the survivor."""
        if project.merged_into:
            return 1
        return 2 if self._records.project(project.id) else 0

    def _project(self, sent: Project) -> None:
        records, stored = self._records, self._records.project(sent.id)
        result = merge.merged(stored, merge.redacted(sent, self._redact))
        if result == stored:
            return
        if stored and (gained := remotes(result) - remotes(stored)):
            for other in records.every(Project):  # the first sign of a merge, if it comes apart
                is_new = remotes(other) & gained and remotes(other).isdisjoint(remotes(stored))
                if is_new and records.survivor(other.id) == other.id:
                    merged_shares.narrow(records, stored.id, other.id)
        before = records.survivor(sent.id)
        self._put(sent, stored, result)
        if (after := records.survivor(sent.id)) != before:
            # If two machines merged it into different projects, the one not chosen still stands.
            gone = sent.id if records.survivor(before) == before else before
            self._fold(stored if stored and gone == sent.id else self._known(gone), after)
        if stored is None:
            self._writer.release(sent.id)

    def _fold(self, merged: Project, survivor: str) -> None:
        merged_shares.follow_merge(self._records, merged, survivor)
        self._writer.move(merged.id, survivor)
        project = self._records.project(survivor)
        if project and project.merged_into:  # in a ring, it stands again, and can be shared
            self._writer.put(project)

    def _known(self, project: str) -> Project:
        return self._records.project(project) or Project(id=project, name="")

    def _member(self, sent: Session | Entry | Rule) -> None:
        parent = sent.parent if isinstance(sent, Session) and sent.relation == "subagent" else None
        if deleted := self._records.deleted_among([sent.id, parent]):
            if sent.id not in deleted:  # its messages and subagents may have come ahead of it
                self._writer.forget(sent.id)
            return
        clean = merge.redacted(sent, self._redact)
        if clean.project:
            clean = replace(clean, project=self._records.survivor(clean.project))
        self._merge(sent, clean)

    def _merge(self, sent: Stored, clean: Stored) -> None:
        stored = self._records.get(kind_of(sent), sent.id)
        result: Stored | None = clean
        if not isinstance(clean, Opaque) and not isinstance(stored, Opaque):
            result = merge.merged(stored, clean)
        if isinstance(result, Rule):
            result = self._writer.without_forgotten(result)
        if result is None:
            self._records.erased |= self._records.remove("rule", [sent.id])
        elif result != stored:
            self._put(sent, stored, result)

    def _put(self, sent: Stored, stored: Stored | None, result: Stored) -> None:
        if stored and not isinstance(stored, Opaque) and not isinstance(result, Opaque):
            self._records.erased |= merge.erases(stored, result)
        self._writer.put(result, self._origin if result == sent else "")

    def _messages(self, messages: list[Message]) -> None:
        if not messages:
            return
        forgotten = self._records.deleted_among(message.session for message in messages)
        known = self._records.messages_by_id([message.id for message in messages])
        winners = []
        for sent in (message for message in messages if message.session not in forgotten):
            stored = known.get(sent.id)
            result = merge.merged(stored, merge.redacted(sent, self._redact))
            if result != stored:
                self._records.erased |= stored is not None and merge.erases(stored, result)
                known[sent.id] = result
                winners.append((result, self._origin if result == sent else ""))
        self._writer.put_messages(winners)


def _rests_on(part: Version | Pin | Mail | Choice | Opaque) -> list[str | None]:
    """The sessions and entries whose deletion takes it along."""
    match part:
        case Version():
            return [part.entry]
        case Pin():
            return [part.id]
        case Mail():
            return [part.sender, part.recipient]
    return []
