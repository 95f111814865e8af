"""The checkpoint from which a transcript's reading resumes, and the detection of rewritten files."""

import json
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct, field

from recalletta.agents.base import Agent
from recalletta.agents.parser import Event, Parser, SessionFacts, UnknownRecord
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.model import Json
from recalletta.store.database import as_json
from recalletta.store.transcript_offsets import TranscriptRow
from recalletta.text import to_storable

_SAMPLE_BYTES = 2048
_OFFSET_BITS = 40


class FormerReading(Struct, omit_defaults=True):
    """What an older parser's checkpoint said, kept while a new parser reads the transcript again."""

    offset: int = 0  # how far it read; 0 if the file has been rewritten since
    origin: str | None = None
    forked_at: int | None = None
    has_copies: bool = True  # no message that it stored has been met yet


class Checkpoint(Struct, omit_defaults=True):
    """The place in a transcript at which reading stopped, and the state needed to go on.

    It is stored as JSON by field name, and must hold no conversation text.
    """

    offset: int = 0
    generation: int = 0  # how often the file was found rewritten
    inode: int = 0
    side_stamp: int = 0  # see `TranscriptStatus`
    sample: str = ""  # a hash of the file's first bytes and of those before `offset`
    facts: SessionFacts = field(default_factory=SessionFacts)
    memory: Json = {}
    last_at: int | None = None  # the time of the latest message
    entries: int = 0
    skipped: int = 0  # records that were broken, too large or unknown
    origin: str | None = None  # a hash of the first message, which a fork shares with its parent
    sweep: bool = False  # a new parser is rereading: at the end, retract what it did not find
    former: FormerReading | None = None  # until that rereading ends
    relatives: list[str] | None = None  # the sessions that this one may still be copying
    is_copying: bool = False  # the latest message was a fork's unmarked copy
    hidden_calls: list[str] = []  # keys of calls whose results are not stored
    private_calls: list[str] = []  # those among them that are not stored themselves
    hidden_places: list[str] = []  # hashes of the files and jobs that hold such results
    call_folders: dict[str, str] = {}  # where the calls that still await a result have run

    def position(self, offset: int) -> int:
        """Return a byte offset as a number that only grows, even across rewrites, and is never 0."""
        return (self.generation << _OFFSET_BITS) + self.facts.first_position + offset + 1

    def was_read_before(self, position: int) -> bool:
        """Return whether this is a rereading, and an older parser has read the record at a position."""
        return self.former is not None and position < self.position(self.former.offset)


def load_checkpoint(row: TranscriptRow, agent: Agent, status: TranscriptStatus) -> Checkpoint:
    """Return the checkpoint saved in a transcript's row, or a fresh one if reading must start
    again.

    It must if the file is a document, the parser has changed, or the file's present `status` or
    content shows a rewrite. A rewrite raises the generation, and a new parser sets `sweep` and
    `former`.
    """
    checkpoint = _resume_or_restart(row, agent, status)
    checkpoint.side_stamp = status.side_stamp
    return checkpoint


def _resume_or_restart(row: TranscriptRow, agent: Agent, status: TranscriptStatus) -> Checkpoint:
    """Return the row's checkpoint if it still fits the file and the parser, else a fresh one."""
    saved = msgspec.json.decode(row.checkpoint, type=Checkpoint)
    path = Path(row.path)
    is_resumable = saved.offset and not agent.transcripts.is_document(path)
    if row.parser not in (0, agent.transcripts.parser_version):
        # Only the content counts here, since a copy of the file has another time and inode.
        if is_resumable and hash_sample(agent, path, saved.offset) != saved.sample:
            saved.generation += 1
            saved.offset = 0
        return restart_for_new_parser(saved)
    if not is_resumable:
        return (
            restart_for_new_parser(saved)
            if saved.former
            else Checkpoint(generation=saved.generation)
        )
    has_same_time = row.modified - saved.side_stamp == status.modified - status.side_stamp
    untouched = row.size == status.size and has_same_time
    appended = status.size > row.size and status.inode == saved.inode
    is_intact = (untouched or appended) and hash_sample(agent, path, saved.offset) == saved.sample
    if not (is_intact or agent.transcripts.shares_files):
        return Checkpoint(generation=saved.generation + 1)
    return saved


def restart_for_new_parser(saved: Checkpoint) -> Checkpoint:
    """Return a checkpoint at the start of a transcript that an older parser has read up to `saved`.

    It keeps the link to a fork's parent, since the copied messages are not compared again.
    """
    old, facts = (
        saved.facts,
        SessionFacts(stored_as=saved.facts.session_id or saved.facts.stored_as),
    )
    if old.relation == "fork":
        facts.parent, facts.relation, facts.forked_at = old.parent, old.relation, old.forked_at
    former = saved.former or FormerReading(saved.offset, saved.origin, facts.forked_at)
    former.has_copies = True
    return Checkpoint(generation=saved.generation, facts=facts, sweep=True, former=former)


def hash_sample(agent: Agent, path: Path, offset: int) -> str:
    """Return a hash of the file's first bytes and of those just before `offset`, to detect a rewrite.

    Return "" for a session in a database.
    """
    if agent.transcripts.shares_files:
        return ""
    with path.open("rb", buffering=0) as file:
        head = file.read(min(offset, _SAMPLE_BYTES))
        start = max(0, offset - _SAMPLE_BYTES)
        file.seek(start)
        return sha256(head + file.read(offset - start)).hexdigest()[:16]


def encode_checkpoint(checkpoint: Checkpoint) -> str:
    """Return a checkpoint as JSON, replacing any lone surrogates."""
    try:
        return as_json(checkpoint)
    except UnicodeEncodeError:  # a lone surrogate in a name or an id
        return to_storable(json.dumps(msgspec.to_builtins(checkpoint), ensure_ascii=False))


def mark_skipped(row: TranscriptRow, agent: Agent, status: TranscriptStatus) -> None:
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
        row.checkpoint = encode_checkpoint(restart_for_new_parser(saved)) if has_read else "{}"


def parse_record(parser: Parser, record: Record, checkpoint: Checkpoint) -> Iterator[Event]:
    """Yield a record's events. Count a broken or unknown record in the checkpoint, and do not raise."""
    try:
        if record.data is None:
            raise UnknownRecord
        yield from parser.feed(record)
    except (UnknownRecord, TypeError, ValueError, AttributeError, LookupError, RecursionError):
        checkpoint.skipped += 1
