"""Stores a recorder's batches as sessions and messages, each session in its project."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from recalletta import git
from recalletta.agents.base import Agent
from recalletta.agents.parser import Rewind
from recalletta.capture import continued_results, private_projects, session_project
from recalletta.capture.checkpoint import Checkpoint
from recalletta.capture.recorder import MAX_TOOL_CHARACTERS, MessageBatch, Recorder
from recalletta.config import Config
from recalletta.model import STRUCTURE_TYPES, Message, Session, stable_id
from recalletta.privacy_gaps import Gap
from recalletta.store import (
    erasure,
    message_order,
    messages,
    responses,
    retellings,
    sessions,
)
from recalletta.store.database import Store
from recalletta.text import to_storable


class BatchWriter:
    """Writes the batches of one transcript. Every method runs in the caller's transaction."""

    def __init__(
        self,
        store: Store,
        config: Config,
        agent: Agent,
        checkpoint: Checkpoint,
        recorder: Recorder,
        is_from_start: bool,
    ) -> None:
        """Keep the arguments. `is_from_start` says that the reading began at the transcript's start."""
        self._store, self._config, self._agent = store, config, agent
        self._checkpoint, self._facts = checkpoint, checkpoint.facts
        self._recorder, self._ids = recorder, recorder.ids
        self._is_from_start = is_from_start

    def write(
        self, batch: MessageBatch, transcript_key: int, other_folders: Iterable[str]
    ) -> dict[str, int]:
        """Store a batch, in the caller's transaction. Return the changed messages'
        counts by session.

        Sessions and projects are created as needed. Of a forgotten session, at most fingerprints
        are saved. `transcript_key` is the key of the transcript's row, and `other_folders` are the
        other folders that the session has, or may have had, open. A new gap is stored, and retracts
        the stored messages that count as retelling it.
        """
        batch.folders.update(other_folders)
        written: Counter[str] = Counter()
        if first := self._facts.first_position:
            version = self._agent.transcripts.parser_version
            message_order.move_to_later_file(
                self._store, self._ids.get_plain(), transcript_key, version, first
            )
        has_new_gap = self._record_gap(batch.gap)
        for owner, found in batch.by_owner.items():
            if not self._makes_session(owner, found):
                continue
            if session := self._build_session(owner, found, bool(batch.folders)):
                written[session.id] = self._write_messages(
                    session, owner, found, batch, transcript_key
                )
            elif self._checkpoint.origin and erasure.is_erased(self._store, found[0].session):
                erasure.save_fingerprints(self._store, self._checkpoint.origin, found)
        if session := sessions.get_own(self._store, self._ids.resolve()):
            written[session.id] += self._revise_session(session, batch, transcript_key)
        if has_new_gap:
            own = self._ids.resolve()
            written[own] += retellings.retract(self._store, own, erase=False)
        return {session: count for session, count in written.items() if count}

    def _revise_session(self, session: Session, batch: MessageBatch, transcript_key: int) -> int:
        """Store a batch's edits, continued results, rewinds and tokens. Return how many messages changed."""
        store, count = self._store, 0
        if batch.edits:
            count += self._write_edits(session, batch.edits, transcript_key)
        if batch.continuations:
            session = sessions.get_own(store, session.id) or session  # each step may change it
            count += continued_results.save(
                store, session, batch.continuations, MAX_TOOL_CHARACTERS
            )
        if batch.rewinds:
            session = sessions.get_own(store, session.id) or session
            count += self._write_rewinds(session, batch.rewinds, transcript_key)
        if batch.usage:
            session = sessions.get_own(store, session.id) or session
            usage = responses.save(store, session.id, batch.usage)
            sessions.save(store, replace(session, usage=usage))
        return count

    def _record_gap(self, gap: Gap) -> bool:
        """Store that the session is being read, and any gap in it. Return whether that gap is new."""
        if not self._facts.session_id:
            return False
        session = self._ids.resolve()
        retellings.set_skipped(self._store, session, False)
        return bool(gap) and retellings.record_gap(self._store, session, gap)

    def record_skipped_session(self) -> None:
        """Store that the session is left unread, if it is known which session that is."""
        if self._facts.session_id:
            retellings.set_skipped(self._store, self._ids.resolve(), True)

    def _makes_session(self, owner: str | None, found: list[Message]) -> bool:
        """Return whether the messages `found` belong to a stored session, or are enough for a new one.

        A name alone is not. Nor is what only a better parser finds in a session that has expired.
        """
        session = self._ids.resolve(owner)
        if sessions.get_own(self._store, session):
            return True
        turns = [message for message in found if message.type not in STRUCTURE_TYPES]
        if (until := sessions.expired_until(self._store, session)) < 0:
            return bool(turns)
        is_new = (not self._checkpoint.was_read_before(m.ordinal) for m in turns if m.at > until)
        return any(is_new)

    def _write_messages(
        self,
        session: Session,
        owner: str | None,
        found: list[Message],
        batch: MessageBatch,
        transcript_key: int,
    ) -> int:
        """Store a session and its messages `found`, and return how many were new or changed.

        The session and its subagents first move to the most private project that it visited, by the
        batch's folders. `owner` is the agent's id of the session that a fork copied the messages
        from, or None. If the session is stored under a per-folder id, the messages' ids are changed
        to match. Messages that may retell a gap are left out.
        """
        store = self._store
        if session.id != self._ids.get_plain(owner):
            for message in found:
                message.id = stable_id(session.id, message.id)
                message.session = session.id
        else:
            self._ids.record_first_use(session.id)
        if self._facts.cwd and sessions.is_pulled(store, session.id):
            batch.folders.add(self._facts.cwd)  # another machine chose its project
        found = retellings.drop_retellings(store, session, found)
        if not (found or sessions.get_own(store, session.id)):
            return 0
        found = [*map(self._recorder.older.keep_stored_text, found)]
        project = private_projects.choose_most_private(store, self._config, session, batch.folders)
        if project != session.project:
            private_projects.move_subagents(store, session.id, project)
        session.project = project
        count = messages.save(store, session, found, transcript_key)
        is_reread = bool(self._checkpoint.former) and not owner  # another message may now be first
        sessions.set_origin(store, session.id, self._checkpoint.origin, replaces=is_reread)
        return count

    def _write_edits(
        self, session: Session, edits: list[tuple[str, int, str | None]], transcript_key: int
    ) -> int:
        """Replace the text of stored messages, or retract them. Return how many changed.

        An edit is a message's key, a file position, and the new text or None to retract. An edit of
        an unknown message is ignored.
        """
        count = 0
        for key, position, text in edits:
            if old := messages.get(self._store, session.id, stable_id(session.id, key)):
                revision = self._recorder.make_revision(position)
                if text is None:
                    new = messages.make_retraction(old, revision)
                else:
                    new = replace(old, text=text, revision=revision)
                count += messages.save(self._store, session, [new], transcript_key)
                session = sessions.get_own(self._store, session.id) or session
        return count

    def _write_rewinds(
        self, session: Session, rewinds: list[tuple[int, int, int, Rewind]], source: int
    ) -> int:
        """Mark stored messages as undone, or as brought back. Return how many changed.

        Each rewind is (first ordinal, ordinal after the last, its own position, the event).
        What an older parser stored is left alone, so that it can still be retracted as stale,
        unless its records were deleted.
        """
        version = self._agent.transcripts.parser_version
        changed: dict[str, Message] = {}
        for start, end, position, rewind in rewinds:
            undone = rewind.undone
            for message in messages.list_between(self._store, session.id, start, end):
                is_stale = message.revision[0] < version and not rewind.is_deleted
                if message.type not in STRUCTURE_TYPES and not is_stale:
                    # A change must raise the revision: see `sync_conflicts._merge_messages`.
                    least = message.revision[2] + int(message.undone != undone)
                    revision = self._recorder.make_revision(max(position, least))
                    changed[message.id] = replace(message, undone=undone, revision=revision)
        return messages.save(self._store, session, changed.values(), source)

    def retract_stale_messages(self, transcript_key: int) -> None:
        """Retract the messages that only an earlier parser version found in this transcript."""
        if session := sessions.get_own(self._store, self._ids.resolve()):
            version = self._agent.transcripts.parser_version
            start = self._checkpoint.position(0) - self._facts.first_position
            stale = messages.iter_from_older_parser(
                self._store, session.id, transcript_key, version, start
            )
            gone = [
                messages.make_retraction(m, self._recorder.make_revision(m.revision[2]))
                for m in stale
            ]
            messages.save(self._store, session, gone, transcript_key)

    def _build_session(
        self, owner: str | None, found: list[Message], has_other_folders: bool
    ) -> Session | None:
        """Return the session of the messages `found`, updated from the facts but not saved; None if
        forgotten.

        `owner` is the agent's id of the session that a fork copied them from, or None for this
        session. A new session's project is registered, and its branch and commit are looked up in
        git if unknown. A misfiled session that is read again moves. `has_other_folders` says that
        the session has other folders by which its privacy is judged.
        """
        store, facts, name = self._store, self._facts, self._agent.name
        key = self._ids.resolve(owner)
        stored = sessions.get_own(store, key)
        if stored:
            session = replace(stored)
        else:
            session = Session(
                id=key,
                agent=name,
                session_id=to_storable(owner or facts.session_id),
                project="",
                cwd=self._recorder.redact(facts.cwd),
                tags=list(self._agent.transcripts.tags),
                started_at=found[0].at if owner else facts.started_at or found[0].at,
            )
        session.started_at = min(session.started_at, found[0].at)
        session.updated_at = max(session.updated_at, *(message.at for message in found))
        if not owner and facts.parent:
            session.parent = stable_id(name, facts.parent)
            session.relation, session.forked_at = facts.relation, facts.forked_at
        if not owner and facts.planned_in:
            session.planned_in = stable_id(name, facts.planned_in)
        if sessions.is_forgotten(store, session):
            return None
        branch, commit = facts.branch, facts.commit
        if not stored or (facts.cwd and not stored.cwd and not owner):  # a hook may tell it late
            session.cwd = self._recorder.redact(facts.cwd)
            session.project = session_project.register(
                store, self._config, self._recorder.lookups, facts, has_other_folders
            ).id
            if (checkout := self._recorder.locate_project().checkout) and not commit:
                then, commit = git.head_at(checkout, session.started_at)
                branch = branch or then
        elif self._is_from_start and not owner:
            session.project = session_project.reconsider(store, self._config, session, facts)
        if not (stored and owner):
            session.branch = self._recorder.redact(branch) if branch else session.branch
            session.commit = self._recorder.redact(commit) if commit else session.commit
        return session
