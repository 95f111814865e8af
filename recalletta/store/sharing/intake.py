"""The receiver for teammates' changes, which lets them touch only data that the same teammate sent.

The service sends the present form of each change, so the latest to arrive wins, whatever its
revision.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from recalletta import change_redaction, sync_conflicts
from recalletta.config import Config
from recalletta.model import Entry, Json, Message, Project, Rule, Session, Version, stable_id
from recalletta.protocol import Share
from recalletta.store import erasure, messages, pin_proposals, redaction, sessions, titles
from recalletta.store.database import Store
from recalletta.store.sharing import entries, rules, shares
from recalletta.store.sharing.shares import StoredShare
from recalletta.text import one_line

_ShareableChange = Project | Session | Message | Rule | Entry | Version
_MAX_NAME_LENGTH = 200

# Whether an id already means another session here, or would block a session that has it.
_IS_ID_IN_USE = f"""SELECT EXISTS (SELECT 1 FROM sessions WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM sessions WHERE parent = ?1 AND {sessions.IS_OWN})
    OR EXISTS (SELECT 1 FROM sessions WHERE planned_in = ?1 AND {sessions.IS_OWN})
    OR EXISTS (SELECT 1 FROM tombstones WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM pins WHERE id = ?1)
    OR EXISTS (SELECT 1 FROM retired WHERE id IN (?1, ?2))"""


class ShareReceiver:
    """Applies the changes of one share, and ignores the kinds that a share cannot hold."""

    def __init__(self, store: Store, config: Config, share: Share) -> None:
        self._store = store
        self._config = config
        self._share = share
        self.sessions: set[str] = set()  # that gained messages

    def apply(self, changes: Iterable[Json]) -> None:
        """Redact and store a share's changes in one transaction. Ignore its data while its project
        here is local-only.
        """
        store = self._store
        share = self._share
        with store.transaction():
            redact = redaction.load(store, self._config).text
            for (kind, group_id), group in groupby(_parse_shareable(changes), _group_key):
                sent: list[Any] = [*group]
                redacted = [change_redaction.redact_change(change, redact) for change in sent]
                if kind is Project and group_id == share.project:
                    shares.save_share(store, share, redacted[-1])
                elif (stored_share := shares.get(store, share.id)) and shares.accepts_changes(
                    store, stored_share
                ):
                    self._apply_group(stored_share, redacted, sent[-1])

    def _apply_group(self, share: StoredShare, group: list[Any], sent: _ShareableChange) -> None:
        """Store a group of redacted changes: forms of one change, a session's messages, or an
        entry's versions.

        An active rule is stored as an offer to the user, and a pinned entry or session that changes
        is unpinned. `sent` is the last of the group as it arrived, before local redaction.
        """
        match sent:
            case Session() if self._share.scope == "sessions":
                self._apply_session(share, group[-1])
            case Message():
                self._apply_messages(share.local_id(sent.session), group)
            case Rule(status="active", author=None, project=str()):
                # The user decides on one wording. Its id comes from the text before local
                # redaction, which is the same on all the user's machines.
                origin = share.local_id(sent.id)
                rule = share.local_id(sent.id, sent.text)
                rules.save_offer(
                    self._store, share.id, origin, rule, group[-1].text, sent.stated_at
                )
            case Entry(project=str()):
                with pin_proposals.unpin_if_changed(self._store, share.local_id(sent.id)):
                    entries.save(self._store, share, group[-1])
            case Version():
                with pin_proposals.unpin_if_changed(self._store, share.local_id(sent.entry)):
                    entries.add_versions(self._store, share, sent.entry, group)

    def _apply_session(self, share: StoredShare, remote: Session) -> None:
        """Store a teammate's session in the share's project, unless the user has forgotten it or it
        has expired.

        It keeps its own id if that is genuine and unused here, and otherwise gets a local (spare)
        id. It is unpinned if its title, agent or branch changed, and removed text schedules a
        purge.
        """
        store = self._store
        spare = share.local_id(remote.id)
        parent = remote.parent and share.local_id(remote.parent)
        if sessions.is_forgotten(store, replace(remote, id=spare, parent=parent)):
            return
        stored = self._get_by_spare_id(spare)
        is_genuine = remote.id == stable_id(remote.agent, remote.session_id)
        is_free = is_genuine and not store.value(_IS_ID_IN_USE, remote.id, spare)
        local = sessions.SharedSession(**asdict(_flatten_fields(remote)), teammate=share.owner)
        if stored:
            local.id = stored.id
        elif not is_free:
            local.id = spare
        local.project = share.project
        local.parent = self._resolve_link(share, remote.parent)
        local.planned_in = self._resolve_link(share, remote.planned_in)
        local.title = local.title or titles.derive_title(store, local)  # a fork may have none
        if stored and sync_conflicts.removes_text(stored, local):
            erasure.schedule_purge(store)
        pk = sessions.upsert(store, local)
        update = "UPDATE sessions SET share = ?, owner = ?, spare = ? WHERE pk = ?"
        store.run(update, share.id, share.owner, spare, pk)
        if stored and _quoted_fields(stored) != _quoted_fields(local):
            self._unpin_changed(local, spare)
        if not stored:  # for those of its children that came first, and a pin on an earlier copy
            store.run("UPDATE OR REPLACE pins SET id = ? WHERE id = ?", local.id, spare)
            store.run("UPDATE sessions SET parent = ? WHERE parent = ?", local.id, spare)
            store.run("UPDATE sessions SET planned_in = ? WHERE planned_in = ?", local.id, spare)
            store.run("INSERT OR IGNORE INTO arriving_sessions VALUES (?)", spare)

    def _resolve_link(self, share: StoredShare, linked: str | None) -> str | None:
        """Return the id here of the session that a teammate's session links to, stored or not.

        It is always one of the same share, so that no link leads to a session of the user's.
        """
        spare = linked and share.local_id(linked)
        stored = self._get_by_spare_id(spare) if spare else None
        return stored.id if stored else spare

    def _unpin_changed(self, session: Session, spare: str) -> None:
        """Unpin a session that its owner changed, and propose to pin it again.

        Do nothing while the session is still being downloaded for the first time. `spare` is its
        local id.
        """
        if not self._store.value("SELECT 1 FROM arriving_sessions WHERE spare = ?", spare):
            pin_proposals.end_pin(self._store, session)

    def _get_by_spare_id(self, spare: str) -> Session | None:
        """Return the teammate's session with this spare id (the local id derived from the owner's),
        or None.
        """
        return next(iter(sessions.select(self._store, "spare = ?", spare)), None)

    def _apply_messages(self, spare: str, remote: list[Message]) -> None:
        """Store the unexpired messages of the teammate's session with the local id `spare`, if that
        session is stored.

        If any changed, unpin the session, add it to `sessions`, and give it a title if it has none.
        Removed text schedules a purge.
        """
        store = self._store
        received = []
        if not (session := self._get_by_spare_id(spare)):
            return
        retired = sessions.expired_until(store, spare)
        for message in (message for message in remote if message.at > retired):
            old = messages.get(store, session.id, message.id)
            if old and _removes_text(old, message):
                erasure.schedule_purge(store)
            tool = message.tool and one_line(message.tool, _MAX_NAME_LENGTH)
            parser, redactor, position = old.revision if old else (0, 0, 0)
            if old and old.undone and not message.undone:  # or it would pass for a stripped copy
                position += 1
            revision = parser, redactor, position
            received.append(replace(message, session=session.id, tool=tool, revision=revision))
        pk = sessions.primary_key(store, session.id) or 0
        changed, _ = messages.apply_remote(store, pk, received, prefer_queued=False)
        if changed:
            self.sessions.add(session.id)
            self._unpin_changed(session, spare)
            sessions.upsert(
                store,
                replace(session, title=session.title or titles.derive_title(store, session)),
            )


def mark_arrived(store: Store) -> None:
    """Record that the feed was read to its end, so that every teammate's session here is complete."""
    store.run("DELETE FROM arriving_sessions")


def _quoted_fields(session: Session) -> tuple[str | None, ...]:
    """Return a session's title, agent and branch, which an injected context shows."""
    return session.title, session.agent, session.branch


def _group_key(change: _ShareableChange) -> tuple[type, str]:
    """Return a change's type, and the id of its session for a message, of its entry for a version,
    or else its own.
    """
    match change:
        case Message(session=parent) | Version(entry=parent):
            return type(change), parent
    return type(change), change.id


def _parse_shareable(changes: Iterable[Json]) -> Iterator[_ShareableChange]:
    """Yield the changes that a share can hold, parsed from JSON, and skip all others."""
    for change in changes:
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(change, _ShareableChange)


def _flatten_fields(session: Session) -> Session:
    """Return a session with its agent, agent's id, title, branch, commit and folder each cut to one
    short line.

    Capture stores them so, and a second line could pass for part of an injected context.
    """
    names = "agent", "session_id", "title", "branch", "commit"
    words = {name: text for name in names if (text := getattr(session, name))}
    return replace(
        session,
        cwd=one_line(session.cwd, 1000),
        **{name: one_line(text, _MAX_NAME_LENGTH) for name, text in words.items()},
    )


def _removes_text(old: Message, new: Message) -> bool:
    """Return whether a message's new form lacks text or files of the old, so that a purge is needed
    now.

    A retraction does not count: retractions share one purge an hour.
    """
    return not new.retracted and (old.text not in new.text or not {*old.files} <= {*new.files})
