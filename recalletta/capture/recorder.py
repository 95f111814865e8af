"""Redacts a parser's events, and collects them in batches for `batch_writer.py` to store."""

import os
import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalletta import change_redaction
from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage, Retraction, Rewind
from recalletta.capture import continued_results, session_project
from recalletta.capture.checkpoint import Checkpoint
from recalletta.capture.fork_copies import CopyFinder
from recalletta.capture.older_messages import OlderMessages
from recalletta.capture.session_ids import SessionIds
from recalletta.capture.tool_paths import PathLookups
from recalletta.model import Message, Usage, stable_id
from recalletta.privacy_gaps import FORGOTTEN_MARK, Gap
from recalletta.store import (
    messages,
    projects,
)
from recalletta.store.database import Store
from recalletta.store.redaction import Redaction
from recalletta.text import strip_injected_from_output, strip_noise, to_storable, truncate_middle

MAX_TOOL_CHARACTERS = 32_000
MAX_MESSAGE_CHARACTERS = 1_000_000
_MAX_FILES = 200
_OUR_TOOL = re.compile(r"(mcp_+)?recalletta_")


@dataclass
class MessageBatch:
    """Redacted messages and edits that wait to be written in one transaction."""

    by_owner: dict[str | None, list[Message]] = field(default_factory=dict)  # None: this session
    edits: list[tuple[str, int, str | None]] = field(default_factory=list)  # key, position, text
    continuations: list[continued_results.Continuation] = field(default_factory=list)
    rewinds: list[tuple[int, int, int, Rewind]] = field(
        default_factory=list
    )  # start, end, position
    usage: dict[str, Usage] = field(default_factory=dict)  # by the agent's key for the response
    folders: set[str] = field(default_factory=set)  # the folders that the agent moved to
    gap: Gap = Gap.NONE  # what was left out for privacy
    characters: int = 0


class Recorder:
    """Collects the events of one transcript in a batch. It writes nothing to the store."""

    def __init__(
        self,
        store: Store,
        lookups: PathLookups,
        redaction: Redaction,
        agent: Agent,
        checkpoint: Checkpoint,
    ) -> None:
        """Begin an empty batch for one transcript, whose session is described by the facts in
        `checkpoint`.
        """
        self.lookups, self._redaction = lookups, redaction
        self._agent, self._checkpoint, self._facts = agent, checkpoint, checkpoint.facts
        self._place: projects.WorkingFolder | None = None
        self.ids = SessionIds(store, redaction, agent, checkpoint.facts)
        self.older = OlderMessages(store, agent, checkpoint, self.ids.resolve)
        self._copies = CopyFinder(store, agent, checkpoint)
        self.batch = MessageBatch()

    def make_revision(self, position: int) -> tuple[int, int, int]:
        """Return the revision of a message at this file position: parser version, redaction level,
        position.
        """
        return self._agent.transcripts.parser_version, self._redaction.level, position

    def locate_project(self) -> projects.WorkingFolder:
        """Return the repository or folder in which the session began, looking it up only once."""
        self._place = self._place or session_project.locate(self.lookups, self._facts)
        return self._place

    def take_batch(self) -> MessageBatch:
        """Return the batch, and begin an empty one."""
        batch, self.batch = self.batch, MessageBatch()
        return batch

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
        session = self.ids.get_plain(event.owner)
        message = Message(
            id=stable_id(session, event.key),
            session=session,
            type=event.type,
            text=text,
            at=at,
            ordinal=ordinal,
            revision=self.make_revision(0 if event.owner else position),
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

    def redact(self, text: str) -> str:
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
        text = self.redact(text.rstrip().lstrip("\r\n"))
        if FORGOTTEN_MARK in text:
            self.note_gap(Gap.TEXT)
        return truncate_middle(text, limit)

    def _normalise_file_path(self, path: str) -> str:
        """Return a path that a tool named, redacted, and relative to the repository if it is inside."""
        where, cwd = self.locate_project(), self._facts.cwd
        full = os.path.join(self._facts.now_in or cwd, path)
        return self._redaction.redact_name(where.name_file(full, cwd))
