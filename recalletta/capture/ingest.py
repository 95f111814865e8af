"""Ingest, the only way into the store for transcripts: resume reading, redact, and commit.

Messages, the new checkpoint and the outbox rows commit together, and ids are stable. So ingest is
safe to run at any time, from any process, and to kill at any point.
"""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import config, times
from recalletta.agents.base import Agent
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.capture import discovery, pauses, previews
from recalletta.capture.batch_writer import BatchWriter
from recalletta.capture.checkpoint import (
    encode_checkpoint,
    hash_sample,
    load_checkpoint,
    mark_skipped,
    parse_record,
)
from recalletta.capture.event_filter import EventFilter
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.errors import RecallettaError, UnknownFolderPrivacy
from recalletta.store import redaction, transcript_offsets, transcript_roots
from recalletta.store.database import Store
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
                    mark_skipped(row, agent, status)
        transcript_offsets.save(self.store, row)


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
        """Load the checkpoint, and build the parser, privacy filter, recorder and writer. Nothing is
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
        self._filter = EventFilter(
            self._store,
            ingest.config,
            ingest.policy,
            ingest.paths,
            agent,
            row.path,
            file_status.modified,
            checkpoint,
            self._recorder,
        )
        self._writer = BatchWriter(self._store, ingest.config, agent, checkpoint, self._recorder)

    def run(self, should_continue: Callable[[int], bool]) -> None:
        """Parse the records after the checkpoint, commit their messages in batches, and fill in the
        result.

        The transcript is saved as skipped instead if it is left for `import`, or the settings
        refuse its session. After each batch but the last, `should_continue` gets the offset, and
        False stops the reading. Raise `_SettingsChanged` if the settings change meanwhile.
        """
        if not self._ingest.importing and previews.is_unchanged_history(
            self._store, self._agent, self._row.path, self._file_status.size
        ):
            return self._skip_transcript()
        checkpoint, parser = self._checkpoint, self._parser
        counts_bytes = not self._agent.transcripts.shares_files
        committed = checkpoint.offset
        record = Record(checkpoint.offset, checkpoint.offset, None)
        for record in self._agent.transcripts.records(self._path, checkpoint.offset):
            if not self._filter.record(parse_record(parser, record, checkpoint), record):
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
        if not self._filter.record(parser.flush(), record):
            return self._skip_transcript()
        return self._commit(finished=True)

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
            if not (is_same and self._filter.is_current(settings)):
                raise _SettingsChanged
            yield

    def _skip_transcript(self) -> None:
        """Save the transcript and its session as skipped, with no problem, and say so in the result.

        The batch is not stored.
        """
        row = transcript_offsets.get(self._store, self._row.path, self._agent.name)
        mark_skipped(row, self._agent, self._file_status)
        row.problem = None
        with self._transaction():
            transcript_offsets.save(self._store, row)
            self._writer.record_skipped_session()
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
        row.checkpoint = encode_checkpoint(checkpoint)
        checkpoint.former = former  # the last batch is still part of the rereading
        with self._transaction():
            key = transcript_offsets.save(store, row)
            other_folders = self._filter.workspace[1:] if checkpoint.entries else []
            written = self._writer.write(self._recorder.take_batch(), key, other_folders)
            if retracts_stale:
                self._writer.retract_stale_messages(key)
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
