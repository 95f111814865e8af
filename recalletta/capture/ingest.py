"""Ingest, the only way into the store for transcripts: resume reading, redact, and commit.

Messages, the new checkpoint and the outbox rows commit together, and ids are stable. So ingest is
safe to run at any time, from any process, and to kill at any point.
"""

import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from recalletta import config, times
from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, ParsedMessage, Parser, SessionFacts, UnknownRecord
from recalletta.agents.records import Record, is_compressed
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.capture import discovery, pauses, tool_filter, workspace_folders
from recalletta.capture.checkpoint import (
    Checkpoint,
    hash_sample,
    load_checkpoint,
    restart_for_new_parser,
)
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.errors import RecallettaError, UnknownFolderPrivacy
from recalletta.model import ASIDE_TYPES
from recalletta.retelling import Gap
from recalletta.store import projects, redaction, transcript_offsets, transcript_roots
from recalletta.store.database import Store, as_json
from recalletta.store.privacy.policy import Policy
from recalletta.text import one_line, plural, to_storable

_BATCH_CHARACTERS = 2_000_000
_BATCH_BYTES = 8 * 2**20

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # where there is no log, as in a hook, nothing goes to stderr


@dataclass
class IngestResult:
    """What reading one transcript did."""

    messages: Counter[str] = field(default_factory=Counter)  # new or changed, by session
    skipped: bool = False  # skipped: paused, excluded, or left for `import`
    unfinished: bool = False  # stopped on request, with more to read
    failed: bool = False
    problem: str | None = None


class _SettingsChanged(Exception):
    """Raised if the settings, the policy or the redactor changed while a batch was being read."""


class Ingest:
    """Reads transcripts into the store, under the settings that were in force when it was made.

    If those change before a batch is committed, it loads them again and rereads the batch.
    """

    def __init__(self, store: Store, *, importing: bool = False) -> None:
        """Load the settings, privacy policy and redactor, recording in the store any change of
        policy.

        With `importing`, transcripts from before their root was watched are read too.
        """
        self.store, self.importing = store, importing
        self._load_settings()

    def _load_settings(self) -> None:
        """Load the present settings, privacy policy and redactor, and empty the cache of path
        lookups.

        A change of policy is recorded in the store.
        """
        self.config = config.load()
        self.policy = pauses.sync_periods(self.store, self.config)
        self.redaction = redaction.load(self.store, self.config)
        self.paths = PathLookups(self.store, self.config)

    def read(
        self, agent: Agent, path: str, should_continue: Callable[[int], bool] = lambda _: True
    ) -> IngestResult:
        """Redact and store a transcript's new messages, and return what was done. Read nothing
        during a pause.

        A broken file is saved and reported as a problem, a missing one is ignored, and an error of
        the store is raised. After each batch but the last, `should_continue` gets the offset, and
        stops the reading by returning False.
        """
        outcome = IngestResult(skipped=self.policy.paused)
        while not outcome.skipped:
            row = transcript_offsets.get(self.store, path, agent.name)
            try:
                if status := agent.transcripts.status(path):
                    _TranscriptReader(self, agent, row, status, outcome).run(should_continue)
            except _SettingsChanged:
                self._load_settings()
                outcome.skipped = self.policy.paused
                continue
            except FileNotFoundError:
                pass  # deleted or archived since it was seen
            except sqlite3.Error:
                raise
            except Exception as error:  # one bad file must not stop the rest
                self._record_failure(agent, path, error, outcome)
            break
        return outcome

    def _record_failure(
        self, agent: Agent, path: str, error: Exception, outcome: IngestResult
    ) -> None:
        """Save, log and put in `outcome` the reason why a transcript could not be read.

        Unless the cause may pass by itself, the file is then skipped until it changes.
        """
        plain = isinstance(error, OSError | RecallettaError)  # others may quote the transcript
        reason = getattr(error, "strerror", None) or (str(error) if plain else type(error).__name__)
        outcome.failed = True
        outcome.problem = f"cannot be read: {one_line(reason, 200)}"
        if isinstance(error, UnknownFolderPrivacy):
            why = f"{error.folder} may be private, and {error.reason}"
            outcome.problem = f"{discovery.DEFERRED_PREFIX}: {one_line(to_storable(why), 600)}"
        row = transcript_offsets.get(self.store, path, agent.name)
        if row.problem != outcome.problem:
            log.warning("%s %s", path, outcome.problem)
        row.problem = outcome.problem
        if not isinstance(
            error, OSError | UnknownFolderPrivacy
        ):  # the same bytes would fail the same way
            with suppress(OSError):
                if status := agent.transcripts.status(path):
                    _mark_skipped(row, agent, status)
        transcript_offsets.save(self.store, row)


def _mark_skipped(
    row: transcript_offsets.TranscriptRow, agent: Agent, status: TranscriptStatus
) -> None:
    """Mark a transcript's row as seen but skipped, so that it waits for a change or an import.

    The row takes the size and time in `status`. Its checkpoint is kept, but set back to the start
    if another parser version made it. The row is not saved.
    """
    row.size, row.modified = status.size, status.modified
    row.skipped = True
    if row.parser != agent.transcripts.parser_version:
        row.parser = agent.transcripts.parser_version
        try:
            saved = msgspec.json.decode(row.checkpoint, type=Checkpoint)
        except msgspec.MsgspecError:
            saved = Checkpoint()
        has_read = saved.offset or saved.former
        row.checkpoint = _encode_checkpoint(restart_for_new_parser(saved)) if has_read else "{}"


class _TranscriptReader:
    """Reads one transcript once, from its checkpoint to its end."""

    def __init__(
        self,
        ingest: Ingest,
        agent: Agent,
        row: transcript_offsets.TranscriptRow,
        file_status: TranscriptStatus,
        result: IngestResult,
    ) -> None:
        """Load the checkpoint, and build the parser, recorder and privacy filters. Nothing is
        stored until `run`.

        `row` is the store's record of how far the transcript was read, `file_status` is the file's
        present size and time, and `result` is filled in by `run`.
        """
        self._ingest, self._store, self._agent = ingest, ingest.store, agent
        self._row, self._file_status, self._result = row, file_status, result
        self._path = Path(row.path)
        self._is_document = agent.transcripts.is_document(self._path)
        self._checkpoint = checkpoint = load_checkpoint(row, agent, file_status)
        self._parser = agent.transcripts.parser(self._path, checkpoint.facts, checkpoint.memory)
        self._recorder = Recorder(self._store, ingest.config, ingest.redaction, agent, checkpoint)
        self._stable_name = discovery.get_stable_name(agent, row.path)
        self._message_filter = pauses.MessageFilter(self._store, ingest.policy, self._stable_name)
        self._tools = tool_filter.ToolFilter(ingest.paths, checkpoint)
        self._checked_folders: set[str] = set()  # folders
        self._ordinal = 0

    def run(self, should_continue: Callable[[int], bool]) -> None:
        """Parse the records after the checkpoint, commit their messages in batches, and fill in the
        result.

        The transcript is saved as skipped instead if it is left for `import`, or the settings
        refuse its session. After each batch but the last, `should_continue` gets the offset, and
        False stops the reading. Raise `_SettingsChanged` if the settings change meanwhile.
        """
        if not self._ingest.importing and self._is_unchanged_history():
            return self._skip_transcript()
        checkpoint, parser = self._checkpoint, self._parser
        counts_bytes = not self._agent.transcripts.shares_files
        committed = checkpoint.offset
        record = Record(checkpoint.offset, checkpoint.offset, None)
        for record in self._agent.transcripts.records(self._path, checkpoint.offset):
            if not self._record_events(_parse_record(parser, record, checkpoint), record):
                return self._skip_transcript()
            checkpoint.offset = record.end
            full = self._recorder.batch.characters > _BATCH_CHARACTERS
            far = counts_bytes and checkpoint.offset - committed > _BATCH_BYTES
            if (full or far) and not self._is_document and not parser.has_buffered_messages:
                self._commit(finished=False)
                committed = checkpoint.offset
                if not should_continue(checkpoint.offset):
                    self._result.unfinished = True
                    return None
        if not self._record_events(parser.flush(), record):
            return self._skip_transcript()
        return self._commit(finished=True)

    def _is_unchanged_history(self) -> bool:
        """Return whether the transcript predates the watching of its root, and has no new message.

        Such a transcript is left for `import`.
        """
        size = transcript_roots.get_history_size(self._store, self._stable_name)
        if size is None or (self._file_status.size < size and not is_compressed(self._path)):
            return False
        scratch = Checkpoint()
        parser = self._agent.transcripts.parser(self._path, scratch.facts, scratch.memory)
        end = 0
        for record in self._agent.transcripts.records(self._path, 0):
            end = record.end
            if any(_is_turn_after(e, end, size) for e in _parse_record(parser, record, scratch)):
                return False
        return not any(_is_turn_after(event, end, size) for event in parser.flush())

    def _record_events(self, events: Iterator[Event], record: Record) -> bool:
        """Add to the batch those events of a record that the privacy policy allows, and update the
        checkpoint.

        Tool calls and results that must not be stored are marked hidden. Return False if the whole
        session must be skipped; an excluded main checkout of its worktree is then saved. Raise
        `UnknownFolderPrivacy` if a folder cannot be judged.
        """
        checkpoint = self._checkpoint
        facts = checkpoint.facts
        message_filter = self._message_filter
        for event in events:
            start, end, written_at = record.start, record.end, None
            if isinstance(event, ParsedMessage):
                facts.session_id = facts.session_id or self._path.name.partition(".")[0]
                facts.cwd = facts.cwd or self._workspace[0]
                start, end, now_in = event.buffered_from or (start, end, facts.now_in)
                written_at = event.at
                checkpoint.entries += 1
                checkpoint.last_at = written_at or checkpoint.last_at
                if not _is_capture_enabled(self._ingest.config, facts):
                    return False
                policies: list[Policy] = []
                if not message_filter.is_unrestricted:
                    other_folders = self._workspace[1:]
                    if not message_filter.allows_now(facts.cwd, *other_folders):
                        policy = self._ingest.policy
                        workspace_folders.save_excluded_checkout(self._agent, facts, policy)
                        return False
                    folders = facts.cwd, now_in or facts.cwd, *other_folders
                    if not message_filter.allows_now(*folders):
                        checkpoint.sweep = False  # the message is skipped, not lost by the parser
                        self._skip_message(event)
                        continue
                    if not written_at and (event.usage or event.type in ASIDE_TYPES):
                        written_at = checkpoint.last_at
                    if not self._agent.transcripts.has_times:
                        written_at = None  # a time to the minute may lie in a pause that had ended
                    if not message_filter.allowed_when_written(written_at, end, *folders):
                        self._skip_message(event)
                        continue
                    if checkpoint.generation and message_filter.has_skipped_bytes(*folders):
                        self._recorder.note_gap(Gap.SESSION)
                    policies = message_filter.list_folder_policies(written_at, end)
                workspace = facts.cwd, now_in, *self._workspace[1:]
                self._require_known_privacy(workspace)
                own_record = None if self._is_document else start
                event.is_hidden = self._tools.should_hide(event, policies, workspace, own_record)
                if self._recorder.older.was_hidden(event):
                    event.is_hidden = True
                    self._tools.record_skipped(event)
            position = checkpoint.position(start)
            self._ordinal = max(self._ordinal + 1, position)
            at = checkpoint.last_at or facts.started_at or self._estimate_time(event)
            self._recorder.add(event, position, self._ordinal, max(0, min(at, times.MAX_TIME)))
        return True

    def _estimate_time(self, event: Event) -> int:
        """Return a time for an event in a transcript that has none: as stored before, else the file's."""
        stored = self._recorder.older.find_time(event) if isinstance(event, ParsedMessage) else None
        return stored or self._file_status.modified // 1_000_000

    def _skip_message(self, message: ParsedMessage) -> None:
        """Note a message that the policy leaves out as a gap, and hide any later answer to it.

        If an older parser stored it, nothing is retracted at the end, so that it stays.
        """
        self._tools.record_skipped(message)
        if not message.usage:
            self._recorder.note_gap(Gap.SESSION)
        if self._recorder.older.was_stored(message):
            self._checkpoint.sweep = False

    def _require_known_privacy(self, folders: tuple[str, ...]) -> None:
        """Raise `UnknownFolderPrivacy` if it cannot be told whether a folder's project is private.

        The transcript then waits for a later reading. A folder that passes is not checked again.
        """
        facts = self._checkpoint.facts
        for folder in folders:
            if folder not in self._checked_folders:
                remote = facts.remote if folder == facts.cwd else None
                where = projects.inspect_folder(self._ingest.config, to_storable(folder), remote)
                projects.require_known_privacy(self._store, where)
                self._checked_folders.add(folder)

    @cached_property
    def _workspace(self) -> list[str]:
        """Return the session's main folder, then the others that it may have had open."""
        return workspace_folders.find(
            self._store,
            self._agent,
            self._path,
            self._checkpoint.facts,
            self._message_filter,
            self._ingest.paths,
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Open a transaction, and raise `_SettingsChanged` if the settings are not those of the reading.

        The batch may have been written after a pause, an exclusion or a new redaction pattern.
        """
        store, ingest = self._store, self._ingest
        with store.transaction():
            try:
                settings = config.load()
            except RecallettaError:  # no fault of this transcript's: the next load reports it
                raise _SettingsChanged from None
            is_same = (
                settings == ingest.config
                and redaction.current_level(store) == ingest.redaction.level
            )
            if not (is_same and self._message_filter.is_current(store, settings)):
                raise _SettingsChanged
            yield

    def _skip_transcript(self) -> None:
        """Save the transcript and its session as skipped, with no problem, and say so in the result.

        The batch is not stored.
        """
        row = transcript_offsets.get(self._store, self._row.path, self._agent.name)
        _mark_skipped(row, self._agent, self._file_status)
        row.problem = None
        with self._transaction():
            transcript_offsets.save(self._store, row)
            self._recorder.record_skipped_session()
        self._result.skipped = True

    def _commit(self, *, finished: bool) -> None:
        """Store the batch and the new checkpoint in one transaction, and add the counts to the
        result.

        The transcript stops being history, and the agent's time of last capture is updated. Only
        when `finished` does the file count as read; a new parser then also retracts what only the
        old one found. Raise `_SettingsChanged`, storing nothing, if the settings have changed.
        """
        store, row, checkpoint = self._store, self._row, self._checkpoint
        retracts_stale = finished and checkpoint.sweep
        former = checkpoint.former
        if finished:
            checkpoint.sweep = False
            checkpoint.former = None
        checkpoint.inode = self._file_status.inode
        checkpoint.sample = hash_sample(self._agent, self._path, checkpoint.offset)
        if checkpoint.facts.branch:
            checkpoint.facts.branch = self._ingest.redaction.text(checkpoint.facts.branch)
        row.size = self._file_status.size if finished else -1
        row.modified = self._file_status.modified
        row.parser = self._agent.transcripts.parser_version
        row.skipped = False
        row.problem = self._describe_problem() if finished else None
        row.checkpoint = _encode_checkpoint(checkpoint)
        checkpoint.former = former  # the last batch is still part of the rereading
        with self._transaction():
            key = transcript_offsets.save(store, row)
            written = self._recorder.write(key, self._workspace[1:] if checkpoint.entries else ())
            if retracts_stale:
                self._recorder.retract_stale_messages(key)
            transcript_roots.remove_from_history(store, self._stable_name)
            if written:
                transcript_offsets.CAPTURED_AT[self._agent.name].set(store, times.now())
        self._result.messages.update(written)
        self._result.problem = row.problem

    def _describe_problem(self) -> str | None:
        """Return a warning about records not understood, or None.

        A file that has only bookkeeping records holds no conversation, and gets no warning.
        """
        checkpoint = self._checkpoint
        skipped = (
            f"{plural(checkpoint.skipped, 'record')} not understood" if checkpoint.skipped else None
        )
        is_understood = checkpoint.offset and not skipped
        has_messages = checkpoint.entries or checkpoint.facts.has_import
        if self._file_status.size and not (has_messages or is_understood):
            return "no messages found" + (f"; {skipped}" if skipped else "")
        return skipped


def read_first_folder(agent: Agent, path: str) -> str:
    """Return the folder in which a transcript's session began, or "" if it names none."""
    scratch = Checkpoint()
    parser = agent.transcripts.parser(Path(path), scratch.facts, scratch.memory)
    with suppress(OSError, RecallettaError):
        for record in agent.transcripts.records(Path(path), 0):
            list(_parse_record(parser, record, scratch))
            if scratch.facts.cwd:
                break
    return scratch.facts.cwd


def _is_turn_after(event: Event, end: int, offset: int) -> bool:
    """Return whether an event continues the conversation, and was written after a file offset.

    A name or a count of tokens continues nothing. `end` is the end of the record that yielded it.
    """
    if not isinstance(event, ParsedMessage):
        return False
    if event.amends or event.usage or event.type in ASIDE_TYPES:
        return False
    return (event.buffered_from[1] if event.buffered_from else end) > offset


def _is_capture_enabled(settings: Config, facts: SessionFacts) -> bool:
    """Return False for a subagent or unattended session if the settings turn its capture off."""
    return (settings.capture_subagents or facts.relation != "subagent") and (
        settings.capture_unattended or not facts.unattended
    )


def _parse_record(parser: Parser, record: Record, checkpoint: Checkpoint) -> Iterator[Event]:
    """Yield a record's events. Count a broken or unknown record in the checkpoint, and do not raise."""
    try:
        if record.data is None:
            raise UnknownRecord
        yield from parser.feed(record)
    except (UnknownRecord, TypeError, ValueError, AttributeError, LookupError, RecursionError):
        checkpoint.skipped += 1


def _encode_checkpoint(checkpoint: Checkpoint) -> str:
    """Return a checkpoint as JSON, replacing any lone surrogates."""
    try:
        return as_json(checkpoint)
    except UnicodeEncodeError:  # a lone surrogate in a name or an id
        return to_storable(json.dumps(msgspec.to_builtins(checkpoint), ensure_ascii=False))
