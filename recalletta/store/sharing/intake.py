"""Storing a teammate's changes, so that they touch nothing but what the same teammate sent.

The service sends the present form of each, so the latest to arrive stays, whatever its revision.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from recalletta import merge
from recalletta.config import Config
from recalletta.model import Entry, Json, Message, Project, Rule, Session, Version, stable_id
from recalletta.protocol import Share
from recalletta.store import erasure, messages, pin_proposals, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.sharing import entries, rules, shares
from recalletta.store.sharing.shares import Held
from recalletta.text import one_line

_Covered = Project | Session | Message | Rule | Entry | Version
_LONGEST_NAME = 200

# Whether anything here means another session by an id, or would hold back one that has it.
_IS_TAKEN = f"""SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM sessions WHERE parent = ?1 AND {sessions.OWN})
    OR EXISTS (SELECT 1 FROM tombstones WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM pins WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM retired WHERE id IN (?1, ?2))"""


class Intake:
    """Applies the changes of one share. Kinds that no share covers are passed over."""

    def __init__(self, store: Store, config: Config, share: Share) -> None:
        self._store, self._config, self._share = store, config, share
        self.sessions: set[str] = set()  # that gained messages

    def apply(self, changes: Iterable[Json]) -> None:
        store, share = self._store, self._share
        with store.transaction():
            redact = redaction.current(store, self._config).text
            for (kind, whole), group in groupby(_covered(changes), _part_of):
                sent: list[Any] = [*group]
                run = [merge.redacted(change, redact) for change in sent]
                if kind is Project and whole == share.project:
                    shares.place(store, share, run[-1])
                elif (held := shares.get(store, share.id)) and shares.is_taking(store, held):
                    self._take(held, run, sent[-1])

    def _take(self, held: Held, run: list[Any], sent: _Covered) -> None:
        """A run is one change, or messages of one session, or versions of one entry."""
        match sent:
            case Session() if self._share.scope == "sessions":
                self._session(held, run[-1])
            case Message():
                self._messages(held.local(sent.session), run)
            case Rule(status="active", author=None, project=str()):
                # A decision is about one wording, as every one of the user's machines was sent it.
                names = held.local(sent.id), held.local(sent.id, sent.text)
                rules.put(self._store, held.id, *names, run[-1].text, sent.stated_at)
            case Entry(project=str()):
                with pin_proposals.unpinning_if_changed(self._store, held.local(sent.id)):
                    entries.put(self._store, held, run[-1])
            case Version():
                with pin_proposals.unpinning_if_changed(self._store, held.local(sent.entry)):
                    entries.add_versions(self._store, held, sent.entry, run)

    def _session(self, held: Held, theirs: Session) -> None:
        store, spare = self._store, held.local(theirs.id)
        parent = theirs.parent and held.local(theirs.parent)
        if sessions.is_forgotten(store, replace(theirs, id=spare, parent=parent)):
            return
        stored = self._stored(spare)
        is_genuine = theirs.id == stable_id(theirs.agent, theirs.session_id)
        is_free = is_genuine and not store.value(_IS_TAKEN, theirs.id, spare)
        ours = sessions.Shared(**asdict(_on_one_line(theirs)), teammate=held.owner)
        ours.id = stored.id if stored else theirs.id if is_free else spare
        ours.project = held.project
        ours.parent = parent and (above.id if (above := self._stored(parent)) else parent)
        ours.title = ours.title or messages.title(store, ours.id)  # a fork may have none
        if stored and merge.erases(stored, ours):
            erasure.schedule_purge(store)
        store.run(
            "UPDATE sessions SET share = ?, owner = ?, spare = ? WHERE pk = ?",
            *(held.id, held.owner, spare, sessions.put(store, ours)),
        )
        if stored and _named(stored) != _named(ours):
            self._end_pin(ours, spare)
        if not stored:  # for those of its children that came first, and a pin on an earlier copy
            store.run("UPDATE OR REPLACE pins SET id = ? WHERE id = ?", ours.id, spare)
            store.run("UPDATE sessions SET parent = ? WHERE parent = ?", ours.id, spare)
            store.run("INSERT OR IGNORE INTO arriving_sessions VALUES (?)", spare)

    def _end_pin(self, session: Session, spare: str) -> None:
        """End a changed session's pin. The first copy to arrive is no change, in however many pages."""
        if not self._store.value("SELECT 1 FROM arriving_sessions WHERE spare = ?", spare):
            pin_proposals.end_pin(self._store, session)

    def _stored(self, spare: str) -> Session | None:
        return next(iter(sessions.select(self._store, "spare = ?", spare)), None)

    def _messages(self, spare: str, theirs: list[Message]) -> None:
        store, received = self._store, []
        if not (session := self._stored(spare)):
            return
        retired = sessions.retired_until(store, spare)
        for message in (message for message in theirs if message.at > retired):
            old = messages.get(store, session.id, message.id)
            if old and _takes_back(old, message):
                erasure.schedule_purge(store)
            tool = message.tool and one_line(message.tool, _LONGEST_NAME)
            revision = old.revision if old else (0, 0, 0)
            received.append(replace(message, session=session.id, tool=tool, revision=revision))
        if messages.take(
            store, sessions.key(store, session.id) or 0, received, prefer_queued=False
        )[0]:
            self.sessions.add(session.id)
            self._end_pin(session, spare)
            sessions.put(
                store, replace(session, title=session.title or messages.title(store, session.id))
            )


def mark_arrived(store: Store) -> None:
    """Record that the feed was read to its end, so that each teammate's session here is whole."""
    store.run("DELETE FROM arriving_sessions")


def _named(session: Session) -> tuple[str | None, ...]:
    """Return the owner's words that a context quotes from a session's own row."""
    return session.title, session.agent, session.branch


def _part_of(change: _Covered) -> tuple[type, str]:
    match change:
        case Message(session=whole) | Version(entry=whole):
            return type(change), whole
    return type(change), change.id


def _covered(changes: Iterable[Json]) -> Iterator[_Covered]:
    for change in changes:
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(change, _Covered)


def _on_one_line(session: Session) -> Session:
    """Capture makes them so, and a second line could pass for one of a context's own."""
    names = "agent", "session_id", "title", "branch", "commit"
    words = {name: text for name in names if (text := getattr(session, name))}
    return replace(
        session,
        cwd=one_line(session.cwd, 1000),
        **{name: one_line(text, _LONGEST_NAME) for name, text in words.items()},
    )


def _takes_back(old: Message, new: Message) -> bool:
    """Whether to rewrite the store and the index now. Retractions share one purge an hour."""
    return not new.retracted and (old.text not in new.text or not {*old.files} <= {*new.files})
