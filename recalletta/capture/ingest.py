"""The one way in: read a transcript from where it was left, redact, and commit.

Messages, the new position and the outbox rows commit together, and ids are stable, so it is
safe to run at any time, from any process, and to be killed at any point.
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
from recalletta.agents.parser import Entry, Event, Facts, Parser, UnknownRecord
from recalletta.agents.records import Record, is_compressed
from recalletta.agents.transcripts import Status
from recalletta.capture import checkpoint, discovery, pauses, tool_filter, workspace_folders
from recalletta.capture.checkpoint import Cursor
from recalletta.capture.recorder import Recorder
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.errors import RecallettaError, UnknownFolder
from recalletta.store import projects, redaction, transcript_offsets, transcript_roots
from recalletta.store.database import Store, as_json
from recalletta.text import one_line, plural, storable

_BATCH_CHARACTERS = 2_000_000
_BATCH_BYTES = 8 * 2**20

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # where there is no log, as in a hook, nothing goes to stderr


@dataclass
class Outcome:
    messages: Counter[str] = field(default_factory=Counter)  # new or changed, by session
    withheld: bool = False  # skipped: paused, excluded, or left for `import`
    unfinished: bool = False  # stopped on request, with more to read
    failed: bool = False
    problem: str | None = None


class _RulesChanged(Exception):
    """The settings, the policy or the redactor changed while a batch was being read."""


class Ingest:
    """A round of reading. A batch is stored only if the rules that it was read under still hold."""

    def __init__(self, store: Store, *, importing: bool = False) -> None:
        self.store, self.importing = store, importing
        self._load_rules()

    def _load_rules(self) -> None:
        self.config = config.load()
        self.policy = pauses.reconcile(self.store, self.config)
        self.redaction = redaction.current(self.store, self.config)
        self.paths = PathLookups(self.store, self.config)

    def read(
        self, agent: Agent, path: str, go_on: Callable[[int], bool] = lambda _: True
    ) -> Outcome:
        """Read a transcript. After each commit `go_on` gets the offset, and may call a halt."""
        outcome = Outcome(withheld=self.policy.paused)
        while not outcome.withheld:
            source = transcript_offsets.get(self.store, path, agent.name)
            try:
                if status := agent.transcripts.status(path):
                    _Reading(self, agent, source, status, outcome).run(go_on)
            except _RulesChanged:
                self._load_rules()
                outcome.withheld = self.policy.paused
                continue
            except FileNotFoundError:
                pass  # deleted or archived since it was seen
            except sqlite3.Error:
                raise
            except Exception as error:  # one bad file must not stop the rest
                self._fail(agent, path, error, outcome)
            break
        return outcome

    def _fail(self, agent: Agent, path: str, error: Exception, outcome: Outcome) -> None:
        plain = isinstance(error, OSError | RecallettaError)  # others may quote the transcript
        reason = getattr(error, "strerror", None) or (str(error) if plain else type(error).__name__)
        outcome.failed = True
        outcome.problem = f"cannot be read: {one_line(reason, 200)}"
        if isinstance(error, UnknownFolder):
            why = f"{error.folder} may be private, and {error.reason}"
            outcome.problem = f"{discovery.WAITING}: {one_line(storable(why), 600)}"
        source = transcript_offsets.get(self.store, path, agent.name)
        if source.problem != outcome.problem:
            log.warning("%s %s", path, outcome.problem)
        source.problem = outcome.problem
        if not isinstance(error, OSError | UnknownFolder):  # the same bytes would fail the same way
            with suppress(OSError):
                if status := agent.transcripts.status(path):
                    _pass_over(source, agent, status)
        transcript_offsets.save(self.store, source)


def _pass_over(source: transcript_offsets.Source, agent: Agent, status: Status) -> None:
    """Note the file as seen but keep its cursor, so that it waits for a change or an import."""
    source.size, source.modified = status.size, status.modified
    source.withheld = True
    if source.parser != agent.transcripts.parser_version:
        source.parser = agent.transcripts.parser_version
        source.progress = "{}"


class _Reading:
    def __init__(
        self,
        ingest: Ingest,
        agent: Agent,
        source: transcript_offsets.Source,
        status: Status,
        outcome: Outcome,
    ) -> None:
        self._ingest, self._store, self._agent = ingest, ingest.store, agent
        self._source, self._status, self._outcome = source, status, outcome
        self._path = Path(source.path)
        self._cursor = cursor = checkpoint.resume(source, agent, status)
        self._parser = agent.transcripts.parser(self._path, cursor.facts, cursor.memory)
        self._recorder = Recorder(self._store, ingest.config, ingest.redaction, agent, cursor)
        self._name = discovery.name_of(agent, source.path)
        self._gate = pauses.Gate(self._store, ingest.policy, self._name)
        self._tools = tool_filter.ToolFilter(ingest.paths, cursor)
        self._known: set[str] = set()  # folders
        self._ordinal = 0

    def run(self, go_on: Callable[[int], bool]) -> None:
        if not self._ingest.importing and self._is_mere_history():
            return self._withhold()
        cursor, parser = self._cursor, self._parser
        divisible = not self._agent.transcripts.is_document(self._path)
        counts_bytes = not self._agent.transcripts.shares_files
        committed = cursor.offset
        record = Record(cursor.offset, cursor.offset, None)
        for record in self._agent.transcripts.records(self._path, cursor.offset):
            if not self._take(_events(parser, record, cursor), record):
                return self._withhold()
            cursor.offset = record.end
            full = self._recorder.batch.characters > _BATCH_CHARACTERS
            far = counts_bytes and cursor.offset - committed > _BATCH_BYTES
            if (full or far) and divisible and not parser.is_holding:
                self._commit(finished=False)
                committed = cursor.offset
                if not go_on(cursor.offset):
                    self._outcome.unfinished = True
                    return None
        if not self._take(parser.finish(), record):
            return self._withhold()
        return self._commit(finished=True)

    def _is_mere_history(self) -> bool:
        """Old transcripts are `import`'s job, until something new is said in one."""
        size = transcript_roots.get_history_size(self._store, self._name)
        if size is None or (self._status.size < size and not is_compressed(self._path)):
            return False
        scratch = Cursor()
        parser = self._agent.transcripts.parser(self._path, scratch.facts, scratch.memory)
        for record in self._agent.transcripts.records(self._path, 0):
            said = [
                e for e in _events(parser, record, scratch) if isinstance(e, Entry) and not e.amends
            ]
            if record.end > size and (said or parser.is_holding):
                return False
        return True

    def _take(self, events: Iterator[Event], record: Record) -> bool:
        """Pass on what the policy allows. False if the whole session is out of bounds."""
        cursor, facts, gate = self._cursor, self._cursor.facts, self._gate
        for event in events:
            start, end, said_at = record.start, record.end, None
            if isinstance(event, Entry):
                facts.session_id = facts.session_id or self._path.name.partition(".")[0]
                facts.cwd = facts.cwd or self._workspace[0]
                start, end, now_in = event.held_from or (start, end, facts.now_in)
                said_at = event.at
                cursor.entries += 1
                cursor.last_at = said_at or cursor.last_at
                if not _is_wanted(self._ingest.config, facts):
                    return False
                if not gate.is_open:
                    other_folders = self._workspace[1:]
                    if not gate.allows_now(facts.cwd, *other_folders):
                        policy = self._ingest.policy
                        workspace_folders.save_excluded_checkout(self._agent, facts, policy)
                        return False
                    folders = facts.cwd, now_in or facts.cwd, *other_folders
                    is_allowed_now = gate.allows_now(*folders)
                    if not is_allowed_now:
                        cursor.sweep = False  # a skipped message is not one that the parser lost
                    if not (is_allowed_now and gate.allowed_then(said_at, end, *folders)):
                        self._tools.pass_over(event)
                        continue
                policies = [] if gate.is_open else gate.with_lists(said_at, end)
                workspace = facts.cwd, now_in, *self._workspace[1:]
                self._check_known(workspace)
                event.is_hidden = self._tools.hides(event, policies, workspace)
            position = cursor.position(start)
            self._ordinal = max(self._ordinal + 1, position)
            at = cursor.last_at or facts.started_at or self._status.modified // 1_000_000
            self._recorder.add(event, position, self._ordinal, max(0, min(at, times.LATEST)))
        return True

    def _check_known(self, folders: tuple[str, ...]) -> None:
        """Make the transcript wait if it cannot be told whether its project is private."""
        facts = self._cursor.facts
        for folder in folders:
            if folder not in self._known:
                remote = facts.remote if folder == facts.cwd else None
                where = projects.place(self._ingest.config, storable(folder), remote)
                projects.check_known(self._store, where)
                self._known.add(folder)

    @cached_property
    def _workspace(self) -> list[str]:
        """The folders of a transcript that names none: as its hooks said, or as its place shows."""
        return workspace_folders.find(
            self._store, self._agent, self._path, self._cursor.facts, self._gate, self._ingest.paths
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """What was read may have been said after a pause, an exclusion or a new pattern."""
        store, ingest = self._store, self._ingest
        with store.transaction():
            try:
                settings = config.load()
            except RecallettaError:  # no fault of this transcript's: the next load reports it
                raise _RulesChanged from None
            is_same = settings == ingest.config and redaction.level(store) == ingest.redaction.level
            if not (is_same and self._gate.is_current(store, settings)):
                raise _RulesChanged
            yield

    def _withhold(self) -> None:
        source = transcript_offsets.get(self._store, self._source.path, self._agent.name)
        _pass_over(source, self._agent, self._status)
        source.problem = None
        with self._transaction():
            transcript_offsets.save(self._store, source)
        self._outcome.withheld = True

    def _commit(self, *, finished: bool) -> None:
        store, source, cursor = self._store, self._source, self._cursor
        sweep = finished and cursor.sweep
        if finished:
            cursor.sweep = False
        cursor.inode = self._status.inode
        cursor.sample = checkpoint.sample(self._agent, self._path, cursor.offset)
        if cursor.facts.branch:
            cursor.facts.branch = self._ingest.redaction.text(cursor.facts.branch)
        source.size = self._status.size if finished else -1
        source.modified = self._status.modified
        source.parser = self._agent.transcripts.parser_version
        source.withheld = False
        source.problem = self._problem() if finished else None
        source.progress = _encode(cursor)
        with self._transaction():
            key = transcript_offsets.save(store, source)
            written = self._recorder.write(key, self._workspace[1:] if cursor.entries else ())
            if sweep:
                self._recorder.sweep(key)
            transcript_roots.remove_from_history(store, self._name)
            if written:
                transcript_offsets.CAPTURED_AT[self._agent.name].set(store, times.now())
        self._outcome.messages.update(written)
        self._outcome.problem = source.problem

    def _problem(self) -> str | None:
        cursor = self._cursor
        skipped = f"{plural(cursor.skipped, 'record')} not understood" if cursor.skipped else None
        if self._status.size and not cursor.entries:
            return "no messages found" + (f"; {skipped}" if skipped else "")
        return skipped


def first_folder(agent: Agent, path: str) -> str:
    """Return the folder in which a transcript's session began, or "" if it names none."""
    scratch = Cursor()
    parser = agent.transcripts.parser(Path(path), scratch.facts, scratch.memory)
    with suppress(OSError, RecallettaError):
        for record in agent.transcripts.records(Path(path), 0):
            list(_events(parser, record, scratch))
            if scratch.facts.cwd:
                break
    return scratch.facts.cwd


def _is_wanted(settings: Config, facts: Facts) -> bool:
    return (settings.capture_subagents or facts.relation != "subagent") and (
        settings.capture_unattended or not facts.unattended
    )


def _events(parser: Parser, record: Record, cursor: Cursor) -> Iterator[Event]:
    """A record that is broken, unknown or wrongly shaped is counted, and reading goes on."""
    try:
        if record.data is None:
            raise UnknownRecord
        yield from parser.feed(record)
    except (UnknownRecord, TypeError, ValueError, AttributeError, LookupError, RecursionError):
        cursor.skipped += 1


def _encode(cursor: Cursor) -> str:
    try:
        return as_json(cursor)
    except UnicodeEncodeError:  # a lone surrogate in a name or an id
        return storable(json.dumps(msgspec.to_builtins(cursor), ensure_ascii=False))
