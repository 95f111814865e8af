"""Redacts a parser's events and stores them as sessions and messages, each session in its project."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from recalletta import change_redaction, git
from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage, Retraction, Rewind, SessionFacts
from recalletta.capture import continued_results, private_projects, session_project
from recalletta.capture.checkpoint import Checkpoint
from recalletta.capture.fork_copies import CopyFinder
from recalletta.capture.older_messages import OlderMessages
from recalletta.config import Config
from recalletta.model import STRUCTURE_TYPES, Message, Session, Usage, stable_id
from recalletta.retelling import FORGOTTEN_MARK, Gap
from recalletta.store import (
    erasure,
    message_order,
    messages,
    meta,
    projects,
    responses,
    retellings,
    sessions,
)
from recalletta.store.database import Store
from recalletta.store.redaction import Redaction
from recalletta.text import strip_injected_from_output, strip_noise, to_storable, truncate_middle

MAX_TOOL_CHARACTERS = 32_000
MAX_MESSAGE_CHARACTERS = 1_000_000
_MAX_FILES = 200
_OUR_TOOL = re.compile(r"(mcp_+)?recalletta_")

_session_id = lru_cache(maxsize=64)(stable_id)  # cached, because every message needs it

# By session id, for agents whose ids are unique only in one project: the hashes of the folder and
# start time of the first session that used the id.
_FIRST_USE = meta.KeyFamily[list[str] | None]("first:", None)


@dataclass
class MessageBatch:
    """Redacted messages and edits that wait to be written in one transaction."""

    by_owner: dict[str | None, list[Message]] = field(default_factory=dict)  # None: this session
    edits: list[tuple[str, int, str | None]] = field(default_factory=list)  # key, position, text
    continuations: list[continued_results.Continuation] = field(default_factory=list)
    rewinds: list[tuple[int, int, int, Rewind]] = field(default_factory=list)  # `_write_rewinds`
    usage: dict[str, Usage] = field(default_factory=dict)  # by the agent's key for the response
    folders: set[str] = field(default_factory=set)  # the folders that the agent moved to
    gap: Gap = Gap.NONE  # what was left out for privacy
    characters: int = 0


class Recorder:
    """Collects the events of one transcript in a batch, and writes the batch to the store."""

    def __init__(
        self,
        store: Store,
        config: Config,
        redaction: Redaction,
        agent: Agent,
        checkpoint: Checkpoint,
    ) -> None:
        """Begin an empty batch for one transcript, whose session is described by the facts in
        `checkpoint`.
        """
        self._store, self._config, self._redaction = store, config, redaction
        self._agent, self._checkpoint = agent, checkpoint
        self._place: projects.WorkingFolder | None = None
        self._is_from_start = not checkpoint.offset
        self.older = OlderMessages(store, agent, checkpoint, self._resolve_session_id)
        self._copies = CopyFinder(store, agent, checkpoint)
        self.batch = MessageBatch()

    @property
    def _facts(self) -> SessionFacts:
        """Return what the parser has learned about the session so far."""
        return self._checkpoint.facts

    def _session_id(self, owner: str | None = None) -> str:
        """Return our id of this session, or of the session that the agent calls `owner`."""
        return _session_id(self._agent.name, owner or self._facts.session_id)

    def _resolve_session_id(self, owner: str | None = None) -> str:
        """Return the id under which the session is stored, which is usually `_session_id`.

        Some agents' ids are unique only in one project. If another folder has used the id, the
        result also depends on this session's folder.
        """
        store, plain = self._store, self._session_id(owner)
        if not self._agent.transcripts.root_in_projects:
            return plain
        per_folder = stable_id(plain, to_storable(self._facts.cwd))
        if sessions.get_own(store, per_folder) or erasure.is_erased(store, per_folder):
            return per_folder
        if first := sessions.get_own(store, plain):
            return per_folder if self._redact(first.cwd) != self._redact(self._facts.cwd) else plain
        # The first session may be forgotten, and a moved or copied log must not bring it back.
        first_use = _FIRST_USE[plain].get(store)
        return (
            per_folder
            if first_use and not set(first_use) & set(self._hash_folder_and_start())
            else plain
        )

    def _hash_folder_and_start(self) -> list[str]:
        """Return short hashes of the session's folder and start time, to know it after it is erased."""
        facts = to_storable(self._facts.cwd), str(self._facts.started_at)
        return [stable_id(self._session_id(), fact)[:16] for fact in facts]

    def _make_revision(self, position: int) -> tuple[int, int, int]:
        """Return the revision of a message at this file position: parser version, redaction level,
        position.
        """
        return self._agent.transcripts.parser_version, self._redaction.level, position

    def _locate_project(self) -> projects.WorkingFolder:
        """Return the repository or folder in which the session began, looking it up only once."""
        self._place = self._place or session_project.locate(self._config, self._facts)
        return self._place

    def note_gap(self, gap: Gap) -> None:
        """Note in the batch that something was left out for privacy, so that nothing retells it."""
        self.batch.gap = max(self.batch.gap, gap)

    def add(self, event: Event, position: int, ordinal: int, at: int) -> None:
        """Redact an event and add it to the batch, as a message or as an edit or retraction of a
        stored one.

        `position` is its record's place in the file, `ordinal` its order in the session, and `at`
        its time. A hidden message is added with no text. Empty messages, calls of our own MCP tools
        and a fork's unmarked copies are dropped; such a copy also records the fork in the facts.
        Hidden messages, our tools' calls, forgotten strings and forgotten copies are noted as gaps.
        """
        if isinstance(event, Retraction):
            self.batch.edits.append((event.key, position, None))
            return
        if isinstance(event, Rewind):
            start = self._checkpoint.position(event.start)
            end = position if event.end is None else self._checkpoint.position(event.end)
            self.batch.rewinds.append((start, end, position, event))
            return
        if event.usage:
            self._add_usage(event, event.usage, at)
            return
        if event.tool and _OUR_TOOL.match(event.tool):
            self.note_gap(Gap.TEXT)
            return
        if event.is_hidden:
            self.note_gap(Gap.TEXT if event.type == "output" else Gap.CALL)
        text = self._prepare_text(event)
        if not text:
            return
        self.batch.characters += len(text)
        if self._facts.now_in not in ("", self._facts.cwd):
            self.batch.folders.add(self._facts.now_in)
        if event.amends:
            self.batch.edits.append((event.key, position, text))
            return
        if self._copies.is_copy(event, text, at, position, was_stored=self.older.was_stored(event)):
            if self._copies.has_copied_forgotten:
                self.note_gap(Gap.SESSION)
            return
        session = self._session_id(event.owner)
        message = Message(
            id=stable_id(session, event.key),
            session=session,
            type=event.type,
            text=text,
            at=at,
            ordinal=ordinal,
            revision=self._make_revision(0 if event.owner else position),
            tool=event.tool and self._redaction.redact_name(to_storable(event.tool[:200])),
            files=[self._normalise_file_path(path) for path in event.files[:_MAX_FILES]],
            edits=event.edits,
            failed=event.failed,
            call=self._copies.find_call(session, event.call_key) if event.call_key else None,
            exit_status=event.exit_status,
            stopped=event.stopped,
        )
        if event.is_hidden:
            message = messages.make_retraction(message, message.revision)
        if event.continues:
            self.batch.continuations.append(continued_results.Continuation(message, event.replaces))
        else:
            self.batch.by_owner.setdefault(event.owner, []).append(message)

    def _add_usage(self, event: ParsedMessage, usage: Usage, at: int) -> None:
        """Add a response's tokens to the batch, unless a fork copied that response."""
        if event.owner or self._copies.is_copied_response(event.key):
            return
        name = to_storable(usage.model)
        model = change_redaction.clean_model_name(name, self._redaction.redact_name)
        self.batch.usage[event.key] = replace(usage, model=model, at=at)

    def _redact(self, text: str) -> str:
        """Return a text with its secrets redacted, in a form that can be stored."""
        return self._redaction.text(to_storable(text))

    def _prepare_text(self, parsed: ParsedMessage) -> str:
        """Return a message's text without noise, redacted and then cut to the size limit.

        Redaction comes first, because a cut could leave half a secret that no pattern matches. A
        hidden message gets a placeholder. A forgotten string is noted as a gap.
        """
        if parsed.is_hidden:
            return "hidden"  # never stored
        text = strip_noise(parsed.text)
        if parsed.type == "output":
            text = strip_injected_from_output(text)
        limit = MAX_TOOL_CHARACTERS if parsed.type in ("call", "output") else MAX_MESSAGE_CHARACTERS
        text = self._redact(text.rstrip().lstrip("\r\n"))
        if FORGOTTEN_MARK in text:
            self.note_gap(Gap.TEXT)
        return truncate_middle(text, limit)

    def _normalise_file_path(self, path: str) -> str:
        """Return a path that a tool named, redacted, and relative to the repository if it is inside."""
        where, cwd = self._locate_project(), self._facts.cwd
        full = os.path.normpath(os.path.join(self._facts.now_in or cwd, path))
        if cwd and full.startswith(cwd + os.sep):  # the agent may have come through a symlink
            full = where.folder + full.removeprefix(cwd)
        if where.root and full.startswith(where.root + os.sep):
            full = full.removeprefix(where.root + os.sep).replace(os.sep, "/")
        return self._redaction.redact_name(to_storable(full))

    def write(self, transcript_key: int, other_folders: Iterable[str]) -> dict[str, int]:
        """Store and empty the batch, in the caller's transaction. Return the changed messages'
        counts by session.

        Sessions and projects are created as needed. Of a forgotten session, at most fingerprints
        are saved. `transcript_key` is the key of the transcript's row, and `other_folders` are the
        other folders that the session has, or may have had, open. A new gap is stored, and retracts
        the stored messages that count as retelling it.
        """
        batch, self.batch = self.batch, MessageBatch()
        batch.folders.update(other_folders)
        written: dict[str, int] = {}
        if first := self._facts.first_position:
            version = self._agent.transcripts.parser_version
            message_order.move_to_later_file(
                self._store, self._session_id(), transcript_key, version, first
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
        if batch.edits and (session := sessions.get_own(self._store, self._session_id())):
            count = self._write_edits(session, batch.edits, transcript_key)
            written[session.id] = written.get(session.id, 0) + count
        if batch.continuations and (session := sessions.get_own(self._store, self._session_id())):
            count = continued_results.save(
                self._store, session, batch.continuations, MAX_TOOL_CHARACTERS
            )
            written[session.id] = written.get(session.id, 0) + count
        if batch.rewinds and (session := sessions.get_own(self._store, self._resolve_session_id())):
            count = self._write_rewinds(session, batch.rewinds, transcript_key)
            written[session.id] = written.get(session.id, 0) + count
        if batch.usage and (session := sessions.get_own(self._store, self._session_id())):
            usage = responses.save(self._store, session.id, batch.usage)
            sessions.save(self._store, replace(session, usage=usage))
        if has_new_gap:
            own = self._resolve_session_id()
            written[own] = written.get(own, 0) + retellings.retract(self._store, own, erase=False)
        return {session: count for session, count in written.items() if count}

    def _record_gap(self, gap: Gap) -> bool:
        """Store that the session is being read, and any gap in it. Return whether that gap is new."""
        if not self._facts.session_id:
            return False
        session = self._resolve_session_id()
        retellings.set_skipped(self._store, session, False)
        return bool(gap) and retellings.record_gap(self._store, session, gap)

    def record_skipped_session(self) -> None:
        """Store that the session is left unread, if it is known which session that is."""
        if self._facts.session_id:
            retellings.set_skipped(self._store, self._resolve_session_id(), True)

    def _makes_session(self, owner: str | None, found: list[Message]) -> bool:
        """Return whether the messages `found` belong to a stored session, or are enough for a new one.

        A name alone is not. Nor is what only a better parser finds in a session that has expired.
        """
        session = self._resolve_session_id(owner)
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
        if session.id != self._session_id(owner):
            for message in found:
                message.id = stable_id(session.id, message.id)
                message.session = session.id
        elif self._agent.transcripts.root_in_projects:
            _FIRST_USE[session.id].set(store, self._hash_folder_and_start())
        if self._facts.cwd and sessions.is_pulled(store, session.id):
            batch.folders.add(self._facts.cwd)  # another machine chose its project
        found = retellings.drop_retellings(store, session, found)
        if not (found or sessions.get_own(store, session.id)):
            return 0
        found = [*map(self.older.keep_stored_text, found)]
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
                revision = self._make_revision(position)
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
                    # A change must raise the revision: see `merge._merge_messages`.
                    least = message.revision[2] + int(message.undone != undone)
                    revision = self._make_revision(max(position, least))
                    changed[message.id] = replace(message, undone=undone, revision=revision)
        return messages.save(self._store, session, changed.values(), source)

    def retract_stale_messages(self, transcript_key: int) -> None:
        """Retract the messages that only an earlier parser version found in this transcript."""
        if session := sessions.get_own(self._store, self._resolve_session_id()):
            version = self._agent.transcripts.parser_version
            start = self._checkpoint.position(0) - self._facts.first_position
            stale = messages.iter_from_older_parser(
                self._store, session.id, transcript_key, version, start
            )
            gone = [messages.make_retraction(m, self._make_revision(m.revision[2])) for m in stale]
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
        key = self._resolve_session_id(owner)
        stored = sessions.get_own(store, key)
        if stored:
            session = replace(stored)
        else:
            session = Session(
                id=key,
                agent=name,
                session_id=to_storable(owner or facts.session_id),
                project="",
                cwd=self._redact(facts.cwd),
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
            session.cwd = self._redact(facts.cwd)
            session.project = session_project.register(
                store, self._config, facts, has_other_folders
            ).id
            if (checkout := self._locate_project().checkout) and not commit:
                then, commit = git.head_at(checkout, session.started_at)
                branch = branch or then
        elif self._is_from_start and not owner:
            session.project = session_project.reconsider(store, self._config, session, facts)
        if not (stored and owner):
            session.branch = self._redact(branch) if branch else session.branch
            session.commit = self._redact(commit) if commit else session.commit
        return session
