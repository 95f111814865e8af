"""Turns a transcript's unread records into redacted batches, which `ingest.py` commits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from recalletta.agents.base import Agent
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.capture import discovery, pauses
from recalletta.capture.checkpoint import (
    Checkpoint,
    encode_checkpoint,
    hash_sample,
    load_checkpoint,
    parse_record,
)
from recalletta.capture.event_filter import EventFilter
from recalletta.capture.recorder import MessageBatch, Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.store import transcript_offsets
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.redaction import Redaction
from recalletta.text import plural

_BATCH_CHARACTERS = 2_000_000
_BATCH_BYTES = 8 * 2**20


@dataclass
class CaptureSettings:
    """What decides which messages are stored, and how they are redacted."""

    config: Config
    policy: Policy
    redaction: Redaction
    paths: PathLookups


@dataclass
class ReadBatch:
    """All that one transaction stores of a transcript, and the settings under which it was read."""

    config: Config
    redaction_level: int
    message_filter: pauses.MessageFilter
    file_status: TranscriptStatus
    row: transcript_offsets.TranscriptRow
    checkpoint: Checkpoint
    is_from_start: bool  # the reading began at the transcript's start
    is_last: bool = True
    messages: MessageBatch | None = None  # None if the transcript is skipped
    other_folders: list[str] = field(default_factory=list)  # that the session may have had open
    retracts_stale: bool = False  # a new parser has finished, and what it did not find must go


class TranscriptReader:
    """Reads one transcript once, from its checkpoint to its end. It writes nothing to the store."""

    def __init__(
        self,
        store: Store,
        settings: CaptureSettings,
        agent: Agent,
        path: str,
        file_status: TranscriptStatus,
    ) -> None:
        """Load the checkpoint, and build the parser, privacy filter and recorder.

        `file_status` is the file's present size and time.
        """
        self._settings, self._agent, self._file_status = settings, agent, file_status
        self._row = transcript_offsets.get(store, path, agent.name)
        self._path = Path(path)
        self._checkpoint = checkpoint = load_checkpoint(self._row, agent, file_status)
        self._is_from_start = not checkpoint.offset
        self._parser = agent.transcripts.parser(self._path, checkpoint.facts, checkpoint.memory)
        self._recorder = Recorder(store, settings.paths, settings.redaction, agent, checkpoint)
        self._message_filter = pauses.MessageFilter(
            store, settings.policy, discovery.get_stable_name(agent, path)
        )
        self._filter = EventFilter(
            store,
            settings.config,
            self._message_filter,
            settings.paths,
            agent,
            path,
            file_status.modified,
            checkpoint,
            self._recorder,
        )

    def read_batches(self) -> Iterator[ReadBatch]:
        """Yield the messages of the records after the checkpoint, in batches.

        The last batch is an empty one if the settings refuse the session. The batches share one
        checkpoint and row, so each must be stored or copied before the next is asked for.
        """
        checkpoint, parser, transcripts = self._checkpoint, self._parser, self._agent.transcripts
        is_document = transcripts.is_document(self._path)
        counts_bytes = not transcripts.shares_files
        batch_start = checkpoint.offset
        record = Record(checkpoint.offset, checkpoint.offset, None)
        for record in transcripts.records(self._path, checkpoint.offset):
            if not self._filter.record(parse_record(parser, record, checkpoint), record):
                yield self.make_empty_batch()
                return
            checkpoint.offset = record.end
            full = self._recorder.batch.characters > _BATCH_CHARACTERS
            far = counts_bytes and checkpoint.offset - batch_start > _BATCH_BYTES
            if (full or far) and not is_document and not parser.has_buffered_messages:
                yield self._take_batch(is_last=False)
                batch_start = checkpoint.offset
        is_admitted = self._filter.record(parser.flush(), record)
        yield self._take_batch(is_last=True) if is_admitted else self.make_empty_batch()

    def make_empty_batch(self) -> ReadBatch:
        """Return a last batch with no messages, whose commit saves the transcript as skipped."""
        return ReadBatch(
            self._settings.config,
            self._settings.redaction.level,
            self._message_filter,
            self._file_status,
            self._row,
            self._checkpoint,
            self._is_from_start,
        )

    def _take_batch(self, *, is_last: bool) -> ReadBatch:
        """Return the recorder's messages, with the transcript's row as it must be saved with them.

        Only with the last batch does the file count as read.
        """
        row, checkpoint, batch = self._row, self._checkpoint, self.make_empty_batch()
        batch.is_last, batch.retracts_stale = is_last, is_last and checkpoint.sweep
        former = checkpoint.former
        if is_last:
            checkpoint.sweep = False
            checkpoint.former = None
        checkpoint.inode = self._file_status.inode
        checkpoint.sample = hash_sample(self._agent, self._path, checkpoint.offset)
        if checkpoint.facts.branch:
            checkpoint.facts.branch = self._settings.redaction.redact_name(checkpoint.facts.branch)
        row.size = self._file_status.size if is_last else -1
        row.modified = self._file_status.modified
        row.parser = self._agent.transcripts.parser_version
        row.skipped = False
        row.problem = self._describe_problem() if is_last else None
        row.checkpoint = encode_checkpoint(checkpoint)
        checkpoint.former = former  # the last batch is still part of the rereading
        batch.messages = self._recorder.take_batch()
        batch.other_folders = self._filter.workspace[1:] if checkpoint.entries else []
        return batch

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
