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
from recalletta.capture.checkpoint import Checkpoint, hash_sample, load_checkpoint
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.errors import RecallettaError, UnknownFolderPrivacy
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
        self.store, self.importing = store, importing
        self._load_settings()

    def _load_settings(self) -> None:
        """Load the present settings, privacy policy and redactor, and empty the cache of path lookups."""
        self.config = config.load()
        self.policy = pauses.sync_periods(self.store, self.config)
        self.redaction = redaction.load(self.store, self.config)
        self.paths = PathLookups(self.store, self.config)

    def read(
        self, agent: Agent, path: str, should_continue: Callable[[int], bool] = lambda _: True
    ) -> IngestResult:
        """Read a transcript's new records into the store. A broken file is reported in the result.

        After each batch but the last, `should_continue` gets the offset, and stops the reading by
        returning False.
        """
        outcome = IngestResult(skipped=self.policy.paused)
        while not outcome.skipped:
            source = transcript_offsets.get(self.store, path, agent.name)
            try:
                if status := agent.transcripts.status(path):
                    _TranscriptReader(self, agent, source, status, outcome).run(should_continue)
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
        source = transcript_offsets.get(self.store, path, agent.name)
        if source.problem != outcome.problem:
            log.warning("%s %s", path, outcome.problem)
        source.problem = outcome.problem
        if not isinstance(
            error, OSError | UnknownFolderPrivacy
        ):  # the same bytes would fail the same way
            with suppress(OSError):
                if status := agent.transcripts.status(path):
                    _mark_skipped(source, agent, status)
        transcript_offsets.save(self.store, source)


def _mark_skipped(
    source: transcript_offsets.TranscriptRow, agent: Agent, status: TranscriptStatus
) -> None:
    """Mark a transcript's row as seen but skipped, so that it waits for a change or an import.

    The checkpoint is kept, unless another parser version made it. The row is not saved.
    """
    source.size, source.modified = status.size, status.modified
    source.skipped = True
    if source.parser != agent.transcripts.parser_version:
        source.parser = agent.transcripts.parser_version
        source.checkpoint = "{}"


class _TranscriptReader:
    """Reads one transcript once, from its checkpoint to its end."""

    def __init__(
        self,
        ingest: Ingest,
        agent: Agent,
        source: transcript_offsets.TranscriptRow,
        status: TranscriptStatus,
        outcome: IngestResult,
    ) -> None:
        self._ingest, self._store, self._agent = ingest, ingest.store, agent
        self._source, self._status, self._outcome = source, status, outcome
        self._path = Path(source.path)
        self._checkpoint = checkpoint = load_checkpoint(source, agent, status)
        self._parser = agent.transcripts.parser(self._path, checkpoint.facts, checkpoint.memory)
        self._recorder = Recorder(self._store, ingest.config, ingest.redaction, agent, checkpoint)
        self._name = discovery.get_stable_name(agent, source.path)
        self._message_filter = pauses.MessageFilter(self._store, ingest.policy, self._name)
        self._tools = tool_filter.ToolFilter(ingest.paths, checkpoint)
        self._known: set[str] = set()  # folders
        self._ordinal = 0

    def run(self, should_continue: Callable[[int], bool]) -> None:
        """Parse the records after the checkpoint, and commit their messages in batches."""
        if not self._ingest.importing and self._is_unchanged_history():
            return self._skip_transcript()
        checkpoint, parser = self._checkpoint, self._parser
        divisible = not self._agent.transcripts.is_document(self._path)
        counts_bytes = not self._agent.transcripts.shares_files
        committed = checkpoint.offset
        record = Record(checkpoint.offset, checkpoint.offset, None)
        for record in self._agent.transcripts.records(self._path, checkpoint.offset):
            if not self._record_events(_parse_record(parser, record, checkpoint), record):
                return self._skip_transcript()
            checkpoint.offset = record.end
            full = self._recorder.batch.characters > _BATCH_CHARACTERS
            far = counts_bytes and checkpoint.offset - committed > _BATCH_BYTES
            if (full or far) and divisible and not parser.has_buffered_messages:
                self._commit(finished=False)
                committed = checkpoint.offset
                if not should_continue(checkpoint.offset):
                    self._outcome.unfinished = True
                    return None
        if not self._record_events(parser.flush(), record):
            return self._skip_transcript()
        return self._commit(finished=True)

    def _is_unchanged_history(self) -> bool:
        """Return whether the transcript predates the watching of its root, and has no new message.

        Such a transcript is left for `import`.
        """
        size = transcript_roots.get_history_size(self._store, self._name)
        if size is None or (self._status.size < size and not is_compressed(self._path)):
            return False
        scratch = Checkpoint()
        parser = self._agent.transcripts.parser(self._path, scratch.facts, scratch.memory)
        for record in self._agent.transcripts.records(self._path, 0):
            new_messages = [
                e
                for e in _parse_record(parser, record, scratch)
                if isinstance(e, ParsedMessage) and not e.amends
            ]
            if record.end > size and (new_messages or parser.has_buffered_messages):
                return False
        return True

    def _record_events(self, events: Iterator[Event], record: Record) -> bool:
        """Add to the batch those events of a record that the privacy policy allows.

        Return False if the whole session must be skipped.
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
                        self._tools.record_skipped(event)
                        continue
                    if not message_filter.allowed_when_written(written_at, end, *folders):
                        self._tools.record_skipped(event)
                        continue
                    policies = message_filter.list_folder_policies(written_at, end)
                workspace = facts.cwd, now_in, *self._workspace[1:]
                self._require_known_privacy(workspace)
                event.is_hidden = self._tools.should_hide(event, policies, workspace)
            position = checkpoint.position(start)
            self._ordinal = max(self._ordinal + 1, position)
            at = checkpoint.last_at or facts.started_at or self._status.modified // 1_000_000
            self._recorder.add(event, position, self._ordinal, max(0, min(at, times.MAX_TIME)))
        return True

    def _require_known_privacy(self, folders: tuple[str, ...]) -> None:
        """Raise `UnknownFolder` if it cannot be told whether a folder's project is private.

        The transcript then waits for a later reading.
        """
        facts = self._checkpoint.facts
        for folder in folders:
            if folder not in self._known:
                remote = facts.remote if folder == facts.cwd else None
                where = projects.inspect_folder(self._ingest.config, to_storable(folder), remote)
                projects.require_known_privacy(self._store, where)
                self._known.add(folder)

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
        """Save the transcript as skipped, and drop the batch that was being read."""
        source = transcript_offsets.get(self._store, self._source.path, self._agent.name)
        _mark_skipped(source, self._agent, self._status)
        source.problem = None
        with self._transaction():
            transcript_offsets.save(self._store, source)
        self._outcome.skipped = True

    def _commit(self, *, finished: bool) -> None:
        """Store the batch and the new checkpoint in one transaction.

        Once a new parser has `finished` the file, also retract what only the old parser found.
        """
        store, source, checkpoint = self._store, self._source, self._checkpoint
        sweep = finished and checkpoint.sweep
        if finished:
            checkpoint.sweep = False
        checkpoint.inode = self._status.inode
        checkpoint.sample = hash_sample(self._agent, self._path, checkpoint.offset)
        if checkpoint.facts.branch:
            checkpoint.facts.branch = self._ingest.redaction.text(checkpoint.facts.branch)
        source.size = self._status.size if finished else -1
        source.modified = self._status.modified
        source.parser = self._agent.transcripts.parser_version
        source.skipped = False
        source.problem = self._describe_problem() if finished else None
        source.checkpoint = _encode_checkpoint(checkpoint)
        with self._transaction():
            key = transcript_offsets.save(store, source)
            written = self._recorder.write(key, self._workspace[1:] if checkpoint.entries else ())
            if sweep:
                self._recorder.retract_stale_messages(key)
            transcript_roots.remove_from_history(store, self._name)
            if written:
                transcript_offsets.CAPTURED_AT[self._agent.name].set(store, times.now())
        self._outcome.messages.update(written)
        self._outcome.problem = source.problem

    def _describe_problem(self) -> str | None:
        """Return a warning about records not understood or a file with no messages, or None."""
        checkpoint = self._checkpoint
        skipped = (
            f"{plural(checkpoint.skipped, 'record')} not understood" if checkpoint.skipped else None
        )
        if self._status.size and not checkpoint.entries:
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
