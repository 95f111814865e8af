"""Storing a change together with all that follows from it for the feed."""

from collections.abc import Iterable

from msgspec.structs import replace

from recalletta import merge
from recalletta.model import Entry, Erased, Mail, Message, Rule, Session, Tombstone, Version
from recalletta_service.access import Audiences
from recalletta_service.model import Stored, kind_of
from recalletta_service.storage import Records


class Writer:
    """`origin` is the client process that has a change just so, or '' if none does."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._feed = records.feed
        self._audiences = Audiences(records)

    def put(self, change: Stored, origin: str = "") -> None:
        self._records.put(change)
        if isinstance(change, Session | Entry):
            self._audiences.reset()
            self._note_with_dependents(change, origin)
        else:
            self._note(change, origin)

    def put_messages(self, messages: list[tuple[Message, str]]) -> None:
        self._records.put_messages(message for message, _ in messages)
        for message, origin in messages:
            self._note(message, origin)

    def release(self, project: str) -> None:
        """What came ahead of its project was held, and readers may have gone past it."""
        for member in self._members(project):
            self._note(member)
            self._note_parts(member)

    def move(self, project: str, survivor: str) -> None:
        """Stored changes never name a project that was merged away."""
        for member in self._members(project):
            self.put(replace(member, project=survivor))

    def forget(self, session: str, origin: str = "") -> None:
        """Erase a session with its subagents, and whatever else holds words of theirs."""
        records, family = self._records, [session]
        while family:
            if records.get("tombstone", id := family.pop()):
                continue
            family += [subagent.id for subagent in records.sessions("subagent_of", id)]
            self.put(Tombstone(id=id), origin if id == session else "")
            records.remove_session(id)
            records.remove("pin", [id])
            mail = records.every(Mail, naming=id)
            its_own = [each.id for each in mail if id in (each.sender, each.recipient)]
            records.erased |= records.remove("mail", its_own)
            for rule in records.every(Rule, naming=id):
                self._unquote(rule)
        self._audiences.reset()

    def erase(self, erased: Erased, origin: str) -> None:
        records = self._records
        self.put(erased, origin)
        versions = [version.id for version in records.every(Version, under=erased.id)]
        records.erased |= records.remove("version", versions)
        records.erased |= records.remove("entry", [erased.id]) | records.remove("rule", [erased.id])
        records.remove("pin", [erased.id])
        self._audiences.reset()

    def without_forgotten(self, rule: Rule) -> Rule | None:
        gone = self._records.deleted_among([rule.session, *(q.session for q in rule.evidence)])
        return merge.without_sessions(rule, gone.__contains__)

    def _unquote(self, rule: Rule) -> None:
        """A rule that goes leaves no erasure: a machine may yet send a form that it confirmed."""
        if (left := self.without_forgotten(rule)) == rule:
            return
        self._records.erased = True
        if left:
            self.put(left)
        else:
            self._records.remove("rule", [rule.id])

    def _note(self, change: Stored, origin: str | None = None) -> None:
        self._feed.note(kind_of(change), change.id, self._audiences.of(change), origin)

    def _note_with_dependents(self, change: Session | Entry, origin: str) -> None:
        """On its arrival, or with other readers, somebody has not seen what belongs to it."""
        waiting = [change]
        while waiting:
            each = waiting.pop()
            before, after = self._feed.audience(kind_of(each), each.id), self._audiences.of(each)
            if before != after or each is change:
                self._note(each, origin if each is change else None)
            if before != after:
                self._note_parts(each)
            if before != after and isinstance(each, Session):
                waiting += self._records.sessions("subagent_of", each.id)
                for fork in self._records.sessions("fork_of", each.id):
                    # It names its parent only if that is shared.
                    if fork.project in (before, after):
                        self._note(fork)

    def _note_parts(self, change: Session | Entry | Rule) -> None:
        if isinstance(change, Session):
            audience = self._audiences.of(change)
            for id in self._records.message_ids(change.id):
                self._feed.note("message", id, audience)
        elif isinstance(change, Entry):
            for version in self._records.every(Version, under=change.id):
                self._note(version)

    def _members(self, project: str) -> Iterable[Session | Entry | Rule]:
        yield from self._records.every(Rule, under=project)
        yield from self._records.every(Entry, under=project)
        yield from self._records.sessions("project", project)
