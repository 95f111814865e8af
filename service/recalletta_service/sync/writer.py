"""Writing a change to the database, together with its effects on the feed and on other changes."""

from collections.abc import Iterable

from msgspec.structs import replace

from recalletta import sync_conflicts
from recalletta.model import Entry, Erased, Mail, Message, Rule, Session, Tombstone, Version
from recalletta_service.storage import Records
from recalletta_service.storage.model import StoredChange, kind_of
from recalletta_service.sync.share_visibility import Audiences


class Writer:
    """Stores and erases one user's changes, and keeps their feed in step.

    An `origin` is the client process that already has the change exactly as it is stored, or "" if
    none does. The feed omits the change for that process.
    """

    def __init__(self, records: Records) -> None:
        self._records = records
        self._feed = records.feed
        self._audiences = Audiences(records)

    def put(self, change: StoredChange, origin: str = "") -> None:
        """Store a change and move it to the end of the feed.

        If that changes who may see a session or entry, its messages, subagents, forks or versions
        move too. `origin` is the client process that already has the change, or "" for none.
        """
        self._records.put(change)
        if isinstance(change, Session | Entry):
            self._audiences.clear_cache()
            self._queue_with_dependents(change, origin)
        else:
            self._queue(change, origin)

    def put_messages(self, messages: list[tuple[Message, str]]) -> None:
        """Store messages in bulk, and move them to the end of the feed.

        Each is paired with the client process that already has it, or "" for none.
        """
        self._records.put_messages(message for message, _ in messages)
        for message, origin in messages:
            self._queue(message, origin)

    def requeue_project_contents(self, project: str) -> None:
        """Move everything in a project to the end of the feed, now that the project has arrived.

        What was uploaded before its project could not be sent, and clients may have read past it.
        """
        for member in self._iter_project_members(project):
            self._queue(member)
            self._queue_parts(member)

    def move_project_contents(self, project: str, survivor: str) -> None:
        """Reassign a merged project's rules, entries and sessions to its survivor, and update the
        feed.
        """
        for member in self._iter_project_members(project):
            self.put(replace(member, project=survivor))

    def forget_session(self, session: str, origin: str = "") -> None:
        """Erase a session and its subagents, with their messages, pins, mail and quotes in rules.

        A rule that rested on those quotes alone is deleted. Each session leaves a tombstone in the
        feed, and one that already has a tombstone is skipped. `origin` is the client process that
        sent the tombstone, or "" for none.
        """
        records = self._records
        family = [session]
        while family:
            id = family.pop()
            if records.get("tombstone", id):
                continue
            family += [subagent.id for subagent in records.find_sessions("subagent_of", id)]
            self.put(Tombstone(id=id), origin if id == session else "")
            records.remove_session(id)
            records.remove("pin", [id])
            mail = records.list_changes(Mail, naming=id)
            its_own = [each.id for each in mail if id in (each.sender, each.recipient)]
            records.erased |= records.remove("mail", its_own)
            for rule in records.list_changes(Rule, naming=id):
                self._remove_forgotten_quotes(rule)
        self._audiences.clear_cache()

    def erase(self, erased: Erased, origin: str) -> None:
        """Store an erasure, and delete the rule or the entry that it names, with its versions and
        pin.

        Deleted text is purged from disk after the commit. The feed passes the erasure to every
        client process except `origin`.
        """
        records = self._records
        self.put(erased, origin)
        versions = [version.id for version in records.list_changes(Version, under=erased.id)]
        records.erased |= records.remove("version", versions)
        records.erased |= records.remove("entry", [erased.id])
        records.erased |= records.remove("rule", [erased.id])
        records.remove("pin", [erased.id])
        self._audiences.clear_cache()

    def strip_forgotten_sessions(self, rule: Rule) -> Rule | None:
        """Return a rule without its quotes from forgotten sessions, or None if it rested on them alone."""
        gone = self._records.find_deleted([rule.session, *(q.session for q in rule.evidence)])
        return sync_conflicts.drop_forgotten_evidence(rule, gone.__contains__)

    def _remove_forgotten_quotes(self, rule: Rule) -> None:
        """Store a rule without its quotes from forgotten sessions, or delete it if it rested on them alone.

        No erasure is stored, since a machine may yet upload a form of the rule that the user
        confirmed.
        """
        if (left := self.strip_forgotten_sessions(rule)) == rule:
            return
        self._records.erased = True
        if left:
            self.put(left)
        else:
            self._records.remove("rule", [rule.id])

    def _queue(self, change: StoredChange, origin: str | None = None) -> None:
        """Move a change to the end of the feed, noting which project's teammates may now see it.

        `origin` is the client process that already has it: "" for none, or None to keep the earlier
        one.
        """
        self._feed.move_to_end(
            kind_of(change), change.id, self._audiences.for_change(change), origin
        )

    def _queue_with_dependents(self, change: Session | Entry, origin: str) -> None:
        """Move a session or entry to the end of the feed, with its dependents if who may see it
        changed.

        Dependents are messages, versions, subagents, forks and the sessions that carry out its plans.
        `origin` is the client process that already has `change` itself.
        """
        waiting = [change]
        while waiting:
            each = waiting.pop()
            before = self._feed.get_audience(kind_of(each), each.id)
            after = self._audiences.for_change(each)
            if before != after or each is change:
                self._queue(each, origin if each is change else None)
            if before != after:
                self._queue_parts(each)
            if before != after and isinstance(each, Session):
                waiting += self._records.find_sessions("subagent_of", each.id)
                # A shared session names its parent or its plan's only while that is shared too.
                for column in ("fork_of", "planned_in"):
                    for later in self._records.find_sessions(column, each.id):
                        if later.project in (before, after):
                            self._queue(later)

    def _queue_parts(self, change: Session | Entry | Rule) -> None:
        """Move a session's messages, or an entry's versions, to the end of the feed. A rule has
        neither.
        """
        if isinstance(change, Session):
            audience = self._audiences.for_change(change)
            for id in self._records.list_message_ids(change.id):
                self._feed.move_to_end("message", id, audience)
        elif isinstance(change, Entry):
            for version in self._records.list_changes(Version, under=change.id):
                self._queue(version)

    def _iter_project_members(self, project: str) -> Iterable[Session | Entry | Rule]:
        """Yield a project's rules, entries and sessions."""
        yield from self._records.list_changes(Rule, under=project)
        yield from self._records.list_changes(Entry, under=project)
        yield from self._records.find_sessions("project", project)
