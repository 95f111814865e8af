"""The one way in for a user's changes: each is redacted, and merged with what is stored."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from recalletta import change_redaction, sync_conflicts
from recalletta.change_redaction import Redact
from recalletta.model import (
    Entry,
    Erased,
    Mail,
    Message,
    Pin,
    PrivacyChoice,
    Project,
    Rule,
    Scrub,
    Session,
    Tombstone,
    Version,
)
from recalletta.privacy_gaps import Gap
from recalletta.redact import Redactor
from recalletta_service.storage import Records
from recalletta_service.storage.model import OpaqueChange, StoredChange, kind_of
from recalletta_service.sync import retellings, share_merges
from recalletta_service.sync.share_visibility import get_remotes
from recalletta_service.sync.writer import Writer

MAX_DELIVERED_MAIL = 1000


class ApplyResult(NamedTuple):
    """The scrubs and erasures of a batch, which the memory API must also apply to its own tables."""

    redact: Redact  # applies all of the user's scrubs
    has_scrubbed: bool  # the batch brought a new scrub
    erased_entries: list[str]


def apply_changes(
    records: Records, changes: Sequence[StoredChange], origin: str = ""
) -> ApplyResult:
    """Redact, merge and store a batch of changes, and queue them for the feed.

    Call this inside `Database.writing`. `origin` is the client process that sent them, if any.
    Tombstones, erasures and scrubs go first: they delete or redact what is stored, and what they
    cover in the same batch is never written. Summaries and other messages that may retell them are
    retracted. Return what the memory API must also erase or redact.
    """
    writer = Writer(records)
    erased_entries = []
    forgotten = set()
    for change in changes:
        if isinstance(change, Tombstone):
            writer.forget_session(change.id, origin)
            forgotten.add(change.id)
        elif isinstance(change, Erased) and not records.get("erased", change.id):
            writer.erase(change, origin)
            if change.of == "entry":
                erased_entries.append(change.id)
    scrubs = {change.id: change for change in changes if isinstance(change, Scrub)}
    new = [scrub for scrub in scrubs.values() if not records.get("scrub", scrub.id)]
    for scrub in new:
        writer.put(scrub, origin)
    redact = build_redactor(records)
    scrubbed = set()
    if new:
        records.erased = True  # even with no match: a replaced revision may have held the text
        for stored in records.iter_changes_with_text():
            if (clean := _redact_change(stored, redact)) != stored:
                writer.put(clean)
                if isinstance(clean, Message):
                    scrubbed.add(clean.session)
    _Merger(records, writer, redact, origin).merge_all(changes)
    retellings.retract(records, writer, forgotten, Gap.SESSION)
    retellings.retract(records, writer, scrubbed, Gap.TEXT)
    return ApplyResult(redact, bool(new), erased_entries)


def build_redactor(records: Records) -> Redact:
    """Return a function that redacts secrets, and every string that the user has scrubbed."""
    return Redactor(scrubs=tuple(records.list_changes(Scrub)))


def _redact_change(change: StoredChange, redact: Redact) -> StoredChange:
    """Return a redacted copy of a change, whether its kind is known or not."""
    if isinstance(change, OpaqueChange):
        return replace(change, fields=change_redaction.redact_json(change.fields, redact))
    return change_redaction.redact_change(change, redact)


class _Merger:
    """Merges a batch's ordinary changes with what is stored, and writes those that change anything."""

    def __init__(self, records: Records, writer: Writer, redact: Redact, origin: str) -> None:
        self._records = records
        self._writer = writer
        self._redact = redact
        self._origin = origin

    def merge_all(self, changes: Sequence[StoredChange]) -> None:
        """Merge and store a batch: projects first, then sessions, entries and rules, then the rest.

        That order saves moving a change to the end of the feed again when its parent arrives. What
        belongs to a deleted session or entry is dropped. If the batch has delivered mail, stored
        delivered mail beyond the latest 1,000 is deleted. Tombstones, erasures and scrubs are
        ignored.
        """
        for project in sorted(
            (c for c in changes if isinstance(c, Project)), key=self._rank_project
        ):
            self._merge_project(project)
        for change in changes:
            if isinstance(change, Session | Entry | Rule):
                self._merge_project_member(change)
        parts = [
            c for c in changes if isinstance(c, Version | Pin | Mail | PrivacyChoice | OpaqueChange)
        ]
        if any(isinstance(part, Mail) and part.delivered_at is not None for part in parts):
            self._records.remove(
                "mail", self._records.list_delivered_mail_ids()[MAX_DELIVERED_MAIL:]
            )
        deleted = self._records.find_deleted(id for part in parts for id in _list_owner_ids(part))
        for part in parts:
            if deleted.isdisjoint(_list_owner_ids(part)):
                self._merge_with_stored(part, _redact_change(part, self._redact))
        self._merge_messages([change for change in changes if isinstance(change, Message)])

    def _rank_project(self, project: Project) -> int:
        """Return a project's sort key in a batch: new projects, then merges, then updates.

        A merge must be applied before the update that brings its remotes to the survivor.
        """
        if project.merged_into:
            return 1
        return 2 if self._records.get_project(project.id) else 0

    def _merge_project(self, sent: Project) -> None:
        """Redact an uploaded project, merge it with the stored one, and write any difference.

        If it gains another project's remote, narrow both projects' shares to what they have in
        common. If it was merged into another, move its contents and shares there. If it is new,
        move what was uploaded ahead of it to the end of the feed.
        """
        records = self._records
        stored = records.get_project(sent.id)
        result = sync_conflicts.merge_changes(
            stored, change_redaction.redact_change(sent, self._redact)
        )
        if result == stored:
            return
        if stored and (gained := get_remotes(result) - get_remotes(stored)):
            # Gaining another project's remote is the first sign of a merge that is still to arrive.
            for other in records.list_changes(Project):
                is_new = get_remotes(other) & gained and get_remotes(other).isdisjoint(
                    get_remotes(stored)
                )
                if is_new and records.resolve_project(other.id) == other.id:
                    share_merges.narrow_to_common_scope(records, stored.id, other.id)
        before = records.resolve_project(sent.id)
        self._write_result(sent, stored, result)
        if (after := records.resolve_project(sent.id)) != before:
            # If two machines merged it into different projects, the one not chosen remains.
            gone = sent.id if records.resolve_project(before) == before else before
            self._move_to_survivor(
                stored if stored and gone == sent.id else self._get_project_or_stub(gone), after
            )
        if stored is None:
            self._writer.requeue_project_contents(sent.id)

    def _move_to_survivor(self, merged: Project, survivor: str) -> None:
        """Move a merged project's shares, sessions, rules and entries to the project that survives it."""
        share_merges.move_shares(self._records, merged, survivor)
        self._writer.move_project_contents(merged.id, survivor)
        project = self._records.get_project(survivor)
        # In a cycle of merges, the survivor was itself merged away, and now can be shared again.
        if project and project.merged_into:
            self._writer.put(project)

    def _get_project_or_stub(self, project: str) -> Project:
        """Return the stored project with this id, or a nameless stub if it has not been uploaded."""
        return self._records.get_project(project) or Project(id=project, name="")

    def _merge_project_member(self, sent: Session | Entry | Rule) -> None:
        """Redact, merge and store a session, entry or rule, unless it has been deleted.

        If its project was merged into another, it is stored under that one. A subagent of a
        forgotten session is forgotten too.
        """
        parent = sent.parent if isinstance(sent, Session) and sent.relation == "subagent" else None
        if deleted := self._records.find_deleted([sent.id, parent]):
            if sent.id not in deleted:  # its messages and subagents may have come ahead of it
                self._writer.forget_session(sent.id)
            return
        clean = change_redaction.redact_change(sent, self._redact)
        if clean.project:
            clean = replace(clean, project=self._records.resolve_project(clean.project))
        self._merge_with_stored(sent, clean)

    def _merge_with_stored(self, sent: StoredChange, clean: StoredChange) -> None:
        """Merge `clean`, the redacted form of `sent`, with the stored change, and write any
        difference.

        A change of an unknown kind simply replaces the stored one. A rule loses its quotes from
        forgotten sessions, and is removed if it rested on those alone.
        """
        stored = self._records.get(kind_of(sent), sent.id)
        result: StoredChange | None = clean
        if not isinstance(clean, OpaqueChange) and not isinstance(stored, OpaqueChange):
            result = sync_conflicts.merge_changes(stored, clean)
        if isinstance(result, Rule):
            result = self._writer.strip_forgotten_sessions(result)
        if result is None:
            self._records.erased |= self._records.remove("rule", [sent.id])
        elif result != stored:
            self._write_result(sent, stored, result)

    def _write_result(
        self, sent: StoredChange, stored: StoredChange | None, result: StoredChange
    ) -> None:
        """Store `result`, the merge of `sent` and `stored`, and move it to the end of the feed.

        If it removes stored text, have that purged from disk after the commit. The feed omits the
        result for its sender only if it is exactly what they sent.
        """
        if stored and not isinstance(stored, OpaqueChange) and not isinstance(result, OpaqueChange):
            self._records.erased |= sync_conflicts.removes_text(stored, result)
        self._writer.put(result, self._origin if result == sent else "")

    def _merge_messages(self, messages: list[Message]) -> None:
        """Redact and merge messages in bulk, then store those that changed and queue them for the
        feed.

        Messages of forgotten sessions are dropped. Stored text that a merge removes is purged from
        disk after the commit.
        """
        if not messages:
            return
        forgotten = self._records.find_deleted(message.session for message in messages)
        known = self._records.get_messages([message.id for message in messages])
        changed = []
        for sent in (message for message in messages if message.session not in forgotten):
            stored = known.get(sent.id)
            result = sync_conflicts.merge_changes(
                stored, change_redaction.redact_change(sent, self._redact)
            )
            if result != stored:
                self._records.erased |= stored is not None and sync_conflicts.removes_text(
                    stored, result
                )
                known[sent.id] = result
                changed.append((result, self._origin if result == sent else ""))
        self._writer.put_messages(changed)


def _list_owner_ids(part: Version | Pin | Mail | PrivacyChoice | OpaqueChange) -> list[str | None]:
    """Return the ids of the sessions and entries whose deletion also deletes this change."""
    match part:
        case Version():
            return [part.entry]
        case Pin():
            return [part.id]
        case Mail():
            return [part.sender, part.recipient]
    return []
