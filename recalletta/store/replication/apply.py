"""The receiver that applies changes from the service or an export, in any order and any number of
times.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from recalletta import change_redaction, sync_conflicts
from recalletta.config import Config
from recalletta.model import (
    Change,
    Entry,
    Erased,
    Json,
    LocalOnly,
    Mail,
    Message,
    Pin,
    PrivacyChoice,
    Project,
    RedactPattern,
    Rule,
    Scrub,
    Session,
    Tombstone,
    Version,
)
from recalletta.store import (
    erasure,
    kb,
    merged_projects,
    messages,
    outbox,
    redaction,
    retellings,
    rules,
    sessions,
)
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import inheritance, local_only
from recalletta.store.replication import deferred
from recalletta.store.replication.projects import upsert_project
from recalletta.store.replication.upsert import (
    purge_if_text_removed,
    upsert_entry,
    upsert_mail,
    upsert_pin,
    upsert_rule,
    upsert_versions,
)

Owned = TypeVar("Owned", Session, Rule, Entry)


class ChangeReceiver:
    """Applies remote changes to the store, and collects which sessions, mail and knowledge changed.

    Changes are redacted again, nothing erased comes back, and a change that cannot be applied yet
    is deferred. Pulled changes are not queued for upload, and do not enter a local-only project.
    Afterwards the caller must refresh the index, purge, and reconcile the rules.
    """

    def __init__(self, store: Store, config: Config, *, pulled: bool = False) -> None:
        """Start with no changes counted. `pulled` means that they come from the service, not from
        an export.
        """
        self._store = store
        self.config = config
        self._is_from_service = pulled
        self._is_pulled = pulled  # of the batch being applied, which may have been deferred earlier
        self._arrived: set[str] = set()  # ids that deferred changes may be waiting for
        self._ready_entries: list[tuple[Change, bool]] = []  # entries whose first version has come
        # The projects whose entries may need other paths.
        self._projects_with_new_paths: set[str | None] = set()
        self._changed_knowledge: set[tuple[str, str]] = set()  # kind and id
        self.sessions: set[str] = set()  # that gained messages
        self.messages = 0
        self.recipients: set[str] = set()  # for which new mail waits
        self.erased = False  # text was erased, or is about to be

    @property
    def knowledge_count(self) -> int:
        """Return how many rules, entries and pins have changed."""
        return len(self._changed_knowledge)

    def apply(self, changes: Iterable[Change | Json]) -> None:
        """Redact and apply changes, and the deferred changes that waited for them, in one
        transaction.

        A change may be JSON as the feed gives it. One that this release cannot read is deferred,
        and those that an earlier release could not read are retried. Privacy flags then pass to
        nested projects. `sessions`, `messages`, `recipients` and `erased` record what changed.
        """
        store = self._store
        with store.transaction():
            before = erasure.count_all(store)
            unknown: list[Json] = []
            waiting = [
                (change, True) for change in _parse_changes(deferred.pop_unknown(store), unknown)
            ]
            waiting += [
                (change, self._is_from_service) for change in _parse_changes(changes, unknown)
            ]
            while waiting:
                for is_pulled in (True, False):
                    self._is_pulled = is_pulled
                    with outbox.muted(store, is_pulled):
                        self._apply_batch([c for c, pulled in waiting if pulled == is_pulled])
                waiting = [*self._ready_entries, *deferred.pop_ready(store, self._arrived)]
                self._ready_entries = []
                self._arrived = set()
            inheritance.flag_nested(store)  # a project may have been isolated on another machine
            redact = redaction.load(store, self.config).text
            for item in unknown:
                deferred.add_unknown(store, deferred.redact_unknown(item, redact))
            self.erased |= erasure.count_all(store) != before or redaction.is_pass_due(store)

    def _apply_batch(self, changes: list[Change]) -> None:
        """Redact and apply changes kind by kind: privacy choices (only if pulled), deletions and
        projects first, then the data in them.
        """
        if not changes:
            return
        if self._is_pulled:  # a file must not loosen privacy, and no export holds a choice
            self._apply_choices([change for change in changes if isinstance(change, PrivacyChoice)])
        redact = self._apply_deletions(changes)
        kinds: dict[type, list[Any]] = {}
        for change in changes:
            kinds.setdefault(type(change), []).append(
                change_redaction.redact_change(change, redact)
            )
        for project in kinds.get(Project, ()):
            self._arrived |= upsert_project(self._store, project, is_pulled=self._is_pulled)
        self._apply_entries(kinds.get(Entry, ()), kinds.get(Version, ()))
        for session in kinds.get(Session, ()):
            self._apply_session(session)
        for session, run in _group_by(kinds.get(Message, ()), "session").items():
            self._apply_messages(session, run)
        for rule in kinds.get(Rule, ()):
            self._apply_rule(rule)
        for pin in kinds.get(Pin, ()):
            if self._accepts_data_of(pin.id) and upsert_pin(self._store, pin):
                self._changed_knowledge.add(("pin", pin.id))
        for mail in sorted(kinds.get(Mail, ()), key=lambda mail: mail.number):
            self._apply_mail(mail)

    def _apply_choices(self, received: list[PrivacyChoice]) -> None:
        """Store pulled local-only choices and redaction patterns, and update projects' flags to
        match.

        A choice whose stored form differs from the received one is queued for upload again.
        """
        store = self._store
        if chosen := [choice for choice in received if isinstance(choice, LocalOnly)]:
            local_only.apply_remote_choices(store, chosen)
        for choice in received:
            if isinstance(choice, RedactPattern):
                account_choices.save(store, choice)
            # A 0.1.0 service does not merge choices, so send it the merged form.
            if account_choices.get(store, choice.id) != choice:
                with outbox.muted(store, False):
                    account_choices.queue(store, choice)

    def _apply_deletions(self, changes: list[Change]) -> change_redaction.Redact:
        """Apply the tombstones and scrubs among the changes, and return the redactor that includes
        those scrubs.

        They go first, so that the text that they erase is never written.
        """
        store = self._store
        # First, so that a new local pattern is not mistaken for one that came with these changes.
        redaction.load(store, self.config)
        for change in changes:
            match change:
                case Tombstone():
                    erasure.erase_sessions(store, [change.id], is_relayed=True)
                case Scrub():
                    erasure.add_scrub(store, change)
                case Erased(id=target, of=of):
                    delete = rules.delete if of == "rule" else kb.delete
                    if delete(store, target):
                        self._changed_knowledge.add((of, target))
        return redaction.load(store, self.config, is_pulled=self._is_pulled).text

    def _defer(self, change: Change, needs: str) -> None:
        """Defer a change until the row with the id `needs` arrives."""
        deferred.add(self._store, change, needs, is_pulled=self._is_pulled)

    def _resolve_project(self, change: Owned, table: str) -> Owned | None:
        """Return a change with the id that its project has here after any merges, or None if it
        must not be applied now.

        A pulled change is deferred if its project is unknown, and recorded as declined if it is
        local-only. If it was declined before and no longer is, the feed is read again. An imported
        change gets a placeholder for an unknown project. `table` is where the change's row is
        stored.
        """
        store = self._store
        project = change.project and merged_projects.survivor_id(store, change.project)
        if project and not store.value("SELECT 1 FROM projects WHERE id = ?", project):
            if self._is_pulled:
                self._defer(change, project)
                return None
            self._arrived |= upsert_project(
                store, Project(id=project, name="unknown"), is_pulled=False
            )
        if self._is_pulled:
            where = f"id IN (?, (SELECT project FROM {table} WHERE id = ?))"
            if store.value(
                f"SELECT 1 FROM projects WHERE local_only AND {where}", project, change.id
            ):
                outbox.record_declined(store, change.id)
                self._arrived.add(change.id)  # so that what waits for it is declined too
                return None
            outbox.pull_declined_again(store, change.id)
        return replace(change, project=project)

    def _accepts_data_of(self, target: str) -> bool:
        """Return whether to apply data that belongs to this session or entry, which need not be
        stored.

        It is refused if that was erased, or if the data is pulled and its project is local-only.
        """
        store = self._store
        if erasure.is_erased(store, target) or erasure.is_erased(store, target, "entry"):
            return False
        return not self._is_pulled or not store.value(
            """SELECT 1 FROM declined WHERE id = ?1 UNION SELECT 1 FROM projects WHERE local_only
            AND id IN (SELECT project FROM sessions WHERE id = ?1
                UNION SELECT project FROM entries WHERE id = ?1)""",
            target,
        )

    def _apply_session(self, change: Session) -> None:
        """Merge a remote session into the store, unless it was forgotten or has expired.

        A subagent of an erased session is erased too. A pulled session is deferred if its project
        is unknown, and declined if that is local-only.
        """
        store = self._store
        if change.relation == "subagent" and erasure.is_erased(store, change.parent or ""):
            erasure.erase_sessions(store, [change.id], is_relayed=True)
        stored = sessions.get_own(store, change.id)
        if sessions.is_forgotten(store, stored or change):
            return
        if not (remote := self._resolve_project(change, "sessions")):
            return
        if (result := sync_conflicts.merge_changes(stored, remote)) != stored:
            sessions.upsert(store, result)
            purge_if_text_removed(store, stored, result)
        if not stored:
            store.run("UPDATE sessions SET is_pulled = ? WHERE id = ?", self._is_pulled, result.id)
            self._arrived.add(result.id)

    def _apply_messages(self, session: str, received: list[Message]) -> None:
        """Store and count a session's remote messages, or defer them until the session arrives.

        Skip expired ones, those of an erased session, and pulled ones of a local-only session.
        Retract those that may retell a gap, and schedule a purge if stored text was removed.
        """
        store = self._store
        if not self._accepts_data_of(session):
            return
        retired = sessions.expired_until(store, session)
        received = [message for message in received if message.at > retired]
        pk = store.value(f"SELECT pk FROM sessions WHERE id = ? AND {sessions.IS_OWN}", session)
        if pk is None:
            for message in received:
                self._defer(message, session)
            return
        count, has_erased = messages.apply_remote(
            store, pk, received, prefer_queued=self._is_pulled
        )
        if retellings.retract_after_arrival(store, session, received) or has_erased:
            erasure.schedule_purge(store)
        if count:
            self.sessions.add(session)
            self.messages += count

    def _apply_rule(self, change: Rule) -> None:
        """Merge a remote rule into the store, unless it was erased or comes only from forgotten
        sessions.

        A pulled rule is deferred if its project is unknown, and declined if that is local-only.
        """
        if erasure.is_erased(self._store, change.id, "rule"):
            return
        left = sync_conflicts.drop_forgotten_evidence(
            change, lambda s: erasure.is_erased(self._store, s)
        )
        if not (left or rules.get(self._store, change.id)):  # it must not even be deferred
            return
        remote = self._resolve_project(left or change, "rules")
        if remote and upsert_rule(self._store, remote, is_pulled=self._is_pulled):
            self._changed_knowledge.add(("rule", change.id))

    def _apply_entries(self, entries: Iterable[Entry], versions: Iterable[Version]) -> None:
        """Store remote entries and their versions, defer either until the other has arrived, and
        make the paths unique.

        Erased entries are skipped, as are pulled ones of a local-only project. An entry waits for a
        version, so that no invisible entry occupies a path.
        """
        store = self._store
        by_entry = _group_by(versions, "entry")
        for change in entries:
            if erasure.is_erased(store, change.id, "entry"):
                continue
            if not (remote := self._resolve_project(change, "entries")):
                continue
            before = store.rows("SELECT project FROM entries WHERE id = ?", remote.id)
            if not (
                before
                or remote.id in by_entry
                or deferred.is_waiting_for(store, "version", remote.id)
            ):
                self._defer(remote, remote.id)
            elif upsert_entry(store, remote):
                self._projects_with_new_paths |= {remote.project, *(row[0] for row in before)}
                self._changed_knowledge.add(("entry", remote.id))
                self._arrived.add(remote.id)
        while self._projects_with_new_paths:
            kb.assign_unique_paths(store, self._projects_with_new_paths.pop())
        for entry, received in by_entry.items():
            if not self._accepts_data_of(entry):
                continue
            if not store.value("SELECT 1 FROM entries WHERE id = ?", entry):
                for version in received:
                    self._defer(version, entry)
                self._ready_entries += deferred.pop_ready(store, [entry], "entry")
            elif upsert_versions(store, entry, received):
                self._changed_knowledge.add(("entry", entry))

    def _apply_mail(self, mail: Mail) -> None:
        """Store a remote mail, and add its recipient to `recipients` if it is new or changed and
        undelivered.

        Skip it if its sender or recipient was erased or, for pulled mail, is local-only.
        """
        is_wanted = all(map(self._accepts_data_of, filter(None, (mail.sender, mail.recipient))))
        if is_wanted and upsert_mail(self._store, mail) and mail.delivered_at is None:
            self.recipients.add(mail.recipient)


def _parse_changes(items: Iterable[Change | Json], unknown: list[Json]) -> list[Change]:
    """Return the items as typed changes, and append those that cannot be read to `unknown`.

    A known kind with an unknown value counts as an unknown kind.
    """
    changes: list[Change] = []
    for item in items:
        if not isinstance(item, dict):
            changes.append(item)
            continue
        try:
            changes.append(msgspec.convert(item, Change))
        except msgspec.ValidationError:
            unknown.append(item)
    return changes


def _group_by(changes: Iterable[Any], field: str) -> dict[str, list[Any]]:
    """Return the changes in lists, by their value of a field."""
    groups: dict[str, list[Any]] = {}
    for change in changes:
        groups.setdefault(getattr(change, field), []).append(change)
    return groups
