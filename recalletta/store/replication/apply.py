"""Applying changes from the service or from an export, in any order and any number of times."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from recalletta import merge
from recalletta.config import Config
from recalletta.model import (
    Change,
    Choice,
    Entry,
    Erased,
    Json,
    LocalOnly,
    Mail,
    Message,
    Pin,
    Project,
    RedactPattern,
    Rule,
    Scrub,
    Session,
    Tombstone,
    Version,
)
from recalletta.store import erasure, kb, messages, outbox, projects, redaction, rules, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import inheritance, local_only, merges
from recalletta.store.replication import deferred, upsert

Owned = TypeVar("Owned", Session, Rule, Entry)


class Receiver:
    """Changes are redacted again, and deletions hold. What cannot be applied yet is kept.

    Pulled ones are not queued for upload, and do not enter a local-only project. Afterwards the
    caller owes `upkeep.settle` (index and purge) and, for rules, `learning.reconcile`.
    """

    def __init__(self, store: Store, config: Config, *, pulled: bool = False) -> None:
        self._store, self.config, self._pulled = store, config, pulled
        self._is_pulled = pulled  # of the changes in hand, which may have been kept earlier
        self._arrived: set[str] = set()
        self._due: list[tuple[Change, bool]] = []  # entries whose first version has come
        self._shelves: set[str | None] = set()  # the projects whose entries may need other paths
        self._taught: set[tuple[str, str]] = set()
        self.sessions: set[str] = set()  # that gained messages
        self.messages = 0
        self.recipients: set[str] = set()  # for which new mail waits
        self.erased = False  # text was, or is about to be

    @property
    def knowledge(self) -> int:
        """How many rules, entries and pins have changed."""
        return len(self._taught)

    def apply(self, changes: Iterable[Change | Json]) -> None:
        """In one transaction, which may be the caller's. JSON is as the feed gives it."""
        store = self._store
        with store.transaction():
            before = erasure.total(store)
            unknown: list[Json] = []
            waiting = [
                (change, True) for change in _parsed(deferred.release_unknown(store), unknown)
            ]
            waiting += [(change, self._pulled) for change in _parsed(changes, unknown)]
            while waiting:
                for self._is_pulled in (True, False):
                    with outbox.muted(store, self._is_pulled):
                        self._round([c for c, pulled in waiting if pulled == self._is_pulled])
                waiting = [*self._due, *deferred.release(store, self._arrived)]
                self._due, self._arrived = [], set()
            inheritance.cover_nested(store)  # a project may have been isolated elsewhere
            redact = redaction.current(store, self.config).text
            for item in unknown:
                deferred.add_unknown(store, deferred.redacted_unknown(item, redact))
            self.erased |= erasure.total(store) != before or redaction.is_due(store)

    def _round(self, changes: list[Change]) -> None:
        if not changes:
            return
        if self._is_pulled:  # a file must not loosen privacy, and no export holds a choice
            self._choices([change for change in changes if isinstance(change, Choice)])
        redact = self._erase(changes)
        kinds: dict[type, list[Any]] = {}
        for change in changes:
            kinds.setdefault(type(change), []).append(merge.redacted(change, redact))
        for project in kinds.get(Project, ()):
            self._arrived |= projects.take(self._store, project, is_pulled=self._is_pulled)
        self._entries(kinds.get(Entry, ()), kinds.get(Version, ()))
        for session in kinds.get(Session, ()):
            self._session(session)
        for session, run in _grouped(kinds.get(Message, ()), "session").items():
            self._messages(session, run)
        for rule in kinds.get(Rule, ()):
            self._rule(rule)
        for pin in kinds.get(Pin, ()):
            if self._takes_about(pin.id) and upsert.pin(self._store, pin):
                self._taught.add(("pin", pin.id))
        for mail in sorted(kinds.get(Mail, ()), key=lambda mail: mail.number):
            self._mail(mail)

    def _choices(self, received: list[Choice]) -> None:
        """Apply privacy choices. They go first, since they decide what becomes of the rest."""
        store = self._store
        if chosen := [choice for choice in received if isinstance(choice, LocalOnly)]:
            local_only.take(store, chosen)
        for choice in received:
            if isinstance(choice, RedactPattern):
                account_choices.put(store, choice)
            if (
                account_choices.get(store, choice.id) != choice
            ):  # a 0.1.0 service keeps the later arrival
                with outbox.muted(store, False):
                    account_choices.queue(store, choice)

    def _erase(self, changes: list[Change]) -> merge.Redact:
        """Deletions go first, so that what they cover is never written. Returns the redactor."""
        store = self._store
        redaction.current(store, self.config)  # so that a rule of our own is not taken for theirs
        for change in changes:
            match change:
                case Tombstone():
                    erasure.forget_sessions(store, [change.id], is_relayed=True)
                case Scrub():
                    erasure.add_scrub(store, change)
                case Erased(id=target, of=of):
                    if (rules.delete if of == "rule" else kb.delete)(store, target):
                        self._taught.add((of, target))
        return redaction.current(store, self.config, is_pulled=self._is_pulled).text

    def _keep(self, change: Change, needs: str) -> None:
        deferred.add(self._store, change, needs, is_pulled=self._is_pulled)

    def _placed(self, change: Owned, table: str) -> Owned | None:
        """The change with our id for its project. None if it must wait, or is not wanted."""
        store = self._store
        project = change.project and merges.survivor(store, change.project)
        if project and not store.value("SELECT 1 FROM projects WHERE id = ?", project):
            if self._is_pulled:
                self._keep(change, project)
                return None
            self._arrived |= projects.take(
                store, Project(id=project, name="unknown"), is_pulled=False
            )
        if self._is_pulled:
            where = f"id IN (?, (SELECT project FROM {table} WHERE id = ?))"
            if store.value(
                f"SELECT 1 FROM projects WHERE local_only AND {where}", project, change.id
            ):
                outbox.decline(store, change.id)
                self._arrived.add(change.id)  # so that what waits for it is declined too
                return None
            outbox.accept(store, change.id)
        return replace(change, project=project)

    def _takes_about(self, target: str) -> bool:
        """Whether to take what belongs to a session or entry, which need not be here."""
        store = self._store
        if erasure.is_erased(store, target) or erasure.is_erased(store, target, "entry"):
            return False
        return not self._is_pulled or not store.value(
            """SELECT 1 FROM declined WHERE id = ?1 UNION SELECT 1 FROM projects WHERE local_only
            AND id IN (SELECT project FROM sessions WHERE id = ?1
                UNION SELECT project FROM entries WHERE id = ?1)""",
            target,
        )

    def _session(self, change: Session) -> None:
        store = self._store
        if change.relation == "subagent" and erasure.is_erased(store, change.parent or ""):
            erasure.forget_sessions(store, [change.id], is_relayed=True)
        ours = sessions.own(store, change.id)
        if sessions.is_forgotten(store, ours or change):
            return
        if not (theirs := self._placed(change, "sessions")):
            return
        if (result := merge.merged(ours, theirs)) != ours:
            sessions.put(store, result)
            upsert.purge_if_cut(store, ours, result)
        if not ours:
            store.run("UPDATE sessions SET is_pulled = ? WHERE id = ?", self._is_pulled, result.id)
            self._arrived.add(result.id)

    def _messages(self, session: str, received: list[Message]) -> None:
        store = self._store
        if not self._takes_about(session):
            return
        retired = sessions.retired_until(store, session)
        received = [message for message in received if message.at > retired]
        if (
            pk := store.value(f"SELECT pk FROM sessions WHERE id = ? AND {sessions.OWN}", session)
        ) is None:
            for message in received:
                self._keep(message, session)
            return
        count, has_erased = messages.take(store, pk, received, prefer_queued=self._is_pulled)
        if has_erased:
            erasure.schedule_purge(store)
        if count:
            self.sessions.add(session)
            self.messages += count

    def _rule(self, change: Rule) -> None:
        if erasure.is_erased(self._store, change.id, "rule"):
            return
        left = merge.without_sessions(change, lambda s: erasure.is_erased(self._store, s))
        if not (left or rules.get(self._store, change.id)):  # not even to wait for its project
            return
        theirs = self._placed(left or change, "rules")
        if theirs and upsert.rule(self._store, theirs, is_pulled=self._is_pulled):
            self._taught.add(("rule", change.id))

    def _entries(self, entries: Iterable[Entry], versions: Iterable[Version]) -> None:
        """An entry waits for a version, so that none holds a path without being seen."""
        store, by_entry = self._store, _grouped(versions, "entry")
        for change in entries:
            if erasure.is_erased(store, change.id, "entry"):
                continue
            if not (theirs := self._placed(change, "entries")):
                continue
            before = store.rows("SELECT project FROM entries WHERE id = ?", theirs.id)
            if not (before or theirs.id in by_entry or deferred.has(store, "version", theirs.id)):
                self._keep(theirs, theirs.id)
            elif upsert.entry(store, theirs):
                self._shelves |= {theirs.project, *(row[0] for row in before)}
                self._taught.add(("entry", theirs.id))
                self._arrived.add(theirs.id)
        while self._shelves:
            kb.settle_paths(store, self._shelves.pop())
        for entry, received in by_entry.items():
            if not self._takes_about(entry):
                continue
            if not store.value("SELECT 1 FROM entries WHERE id = ?", entry):
                for version in received:
                    self._keep(version, entry)
                self._due += deferred.release(store, [entry], "entry")
            elif upsert.versions(store, entry, received):
                self._taught.add(("entry", entry))

    def _mail(self, mail: Mail) -> None:
        is_wanted = all(map(self._takes_about, filter(None, (mail.sender, mail.recipient))))
        if is_wanted and upsert.letter(self._store, mail) and mail.delivered_at is None:
            self.recipients.add(mail.recipient)


def _parsed(items: Iterable[Change | Json], unknown: list[Json]) -> list[Change]:
    """A known kind with a value that we do not know is as good as an unknown kind."""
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


def _grouped(changes: Iterable[Any], field: str) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for change in changes:
        groups.setdefault(getattr(change, field), []).append(change)
    return groups
