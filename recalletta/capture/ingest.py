"""Ingest, the only way into the store for transcripts: resume reading, redact, and commit.

Messages, the new checkpoint and the outbox rows commit together, and ids are stable. So ingest is
safe to run at any time, from any process, and to kill at any point.
"""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from recalletta import config, times
from recalletta.agents.base import Agent
from recalletta.capture import discovery, pauses, previews
from recalletta.capture.batch_writer import BatchWriter
from recalletta.capture.checkpoint import mark_skipped
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.capture.transcript_reader import CaptureSettings, ReadBatch, TranscriptReader
from recalletta.errors import RecallettaError, UnknownFolderPrivacy
from recalletta.store import query_log, redaction, transcript_offsets, transcript_roots
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.query_log import QueryLog
from recalletta.text import one_line, to_storable

# A batch that another process read, and what that process looked up in the store to make it.
EarlyBatch = tuple[ReadBatch, QueryLog]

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


class _StoreChanged(Exception):
    """Raised if an early batch depends on something that has been stored since, such as a parent."""


def load_settings(store: Store) -> CaptureSettings:
    """Return the present settings, privacy policy and redactor, with an empty cache of paths.

    A change of policy is recorded in the store.
    """
    settings = config.load()
    policy = pauses.sync_periods(store, settings)
    return CaptureSettings(
        settings, policy, redaction.load(store, settings), PathLookups(store, settings)
    )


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
        self._settings = load_settings(store)

    @property
    def policy(self) -> Policy:
        """Return the privacy policy under which transcripts are read."""
        return self._settings.policy

    def read(
        self,
        agent: Agent,
        path: str,
        should_continue: Callable[[int], bool] = lambda _: True,
        early: Iterable[EarlyBatch] = (),
    ) -> IngestResult:
        """Redact and store a transcript's new messages, and return what was done. Read nothing
        during a pause.

        A broken file is saved and reported as a problem, a missing one is ignored, and an error of
        the store is raised. After each batch but the last, `should_continue` gets the offset, and
        stops the reading by returning False. The `early` batches are stored in place of reading,
        for as long as reading now would give the same.
        """
        outcome = IngestResult(skipped=self.policy.paused)
        self._settings.paths.forget_projects()  # one may be made private during a long import
        while not outcome.skipped:
            try:
                batches = self._iter_batches(agent, path, early)
                early = ()
                for batch, queries in batches:
                    self._commit(agent, batch, queries, outcome)
                    if not (batch.is_last or should_continue(batch.checkpoint.offset)):
                        outcome.unfinished = True
                        break
            except _StoreChanged:
                continue
            except _SettingsChanged:
                self._settings = load_settings(self.store)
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

    def _iter_batches(
        self, agent: Agent, path: str, early: Iterable[EarlyBatch]
    ) -> Iterator[EarlyBatch]:
        """Yield the `early` batches, and unless they reach the end, those of the unread records.

        A transcript that is left for `import` gives one empty batch.
        """
        for batch, queries in early:
            yield batch, queries
            if batch.is_last:
                return
        if not (status := agent.transcripts.status(path)):
            return
        reader = TranscriptReader(self.store, self._settings, agent, path, status)
        if self.importing or not previews.is_unchanged_history(
            self.store, agent, path, status.size
        ):
            yield from ((batch, []) for batch in reader.read_batches())
        else:
            yield reader.make_empty_batch(), []

    def _commit(
        self, agent: Agent, batch: ReadBatch, queries: QueryLog, outcome: IngestResult
    ) -> None:
        """Store a batch and its checkpoint in one transaction, and add the counts to `outcome`.

        The transcript stops being history, and the agent's time of last capture is updated. For an
        empty batch, the transcript and its session are saved as skipped instead. Raise, storing
        nothing, if the settings or the results of the `queries` have changed.
        """
        store, settings, row = self.store, self._settings, batch.row
        recorder = Recorder(store, settings.paths, settings.redaction, agent, batch.checkpoint)
        writer = BatchWriter(
            store, settings.config, agent, batch.checkpoint, recorder, batch.is_from_start
        )
        with store.transaction():
            if not self._has_present_settings(batch):
                raise _SettingsChanged
            if not query_log.is_current(store, queries):
                raise _StoreChanged
            if batch.messages is None:
                row = transcript_offsets.get(store, row.path, agent.name)
                mark_skipped(row, agent, batch.file_status)
                row.problem = None
                transcript_offsets.save(store, row)
                writer.record_skipped_session()
                written = {}
            else:
                key = transcript_offsets.save(store, row)
                written = writer.write(batch.messages, key, batch.other_folders)
                if batch.retracts_stale:
                    writer.retract_stale_messages(key)
                name = discovery.get_stable_name(agent, row.path)
                transcript_roots.remove_from_history(store, name)
            if written:
                transcript_offsets.CAPTURED_AT[agent.name].set(store, times.now())
        outcome.messages.update(written)
        outcome.skipped, outcome.problem = batch.messages is None, row.problem

    def _has_present_settings(self, batch: ReadBatch) -> bool:
        """Return whether a batch was read, and would be written, under the present settings.

        It may have been read before a pause, an exclusion or a new redaction pattern.
        """
        try:
            present = config.load()
        except RecallettaError:  # no fault of this transcript's: the next load reports it
            return False
        level = redaction.current_level(self.store)
        return (
            present == batch.config == self._settings.config
            and level == batch.redaction_level == self._settings.redaction.level
            and batch.message_filter.is_current(self.store, present)
        )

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
