"""Where the reading of a transcript stands, and whether the file is still the one that was read."""

from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct, field

from recalletta.agents.base import Agent
from recalletta.agents.parser import Facts
from recalletta.agents.transcripts import Status
from recalletta.model import Json
from recalletta.store.transcript_offsets import Source

_SAMPLE_BYTES = 2048
_OFFSET_BITS = 40


class Cursor(Struct, omit_defaults=True):
    offset: int = 0
    generation: int = 0  # how often the file was found rewritten
    inode: int = 0
    sample: str = ""  # a hash of the file's first bytes and of those before `offset`
    facts: Facts = field(default_factory=Facts)
    memory: Json = {}
    last_at: int | None = None  # the time of the latest message
    entries: int = 0
    skipped: int = 0  # records that were broken, too large or unknown
    origin: str | None = None  # identifies the first message, which a fork shares
    sweep: bool = False  # a new parser is rereading: at the end, retract what it did not find
    relatives: list[str] | None = None  # sessions that this one may still be repeating
    hidden_calls: list[str] = []  # keys of calls whose results are not stored
    hidden_places: list[str] = []  # hashes of the files and jobs that hold such results
    call_folders: dict[str, str] = {}  # where the calls that still await a result have run

    def position(self, offset: int) -> int:
        """A place in the file as a number that only grows, even across rewrites. Never 0."""
        return (self.generation << _OFFSET_BITS) + offset + 1


def resume(source: Source, agent: Agent, status: Status) -> Cursor:
    """The saved cursor, or a fresh one if the file was rewritten or the parser has changed."""
    cursor, path = msgspec.json.decode(source.progress, type=Cursor), Path(source.path)
    if not cursor.offset or agent.transcripts.is_document(path):
        return Cursor(
            generation=cursor.generation, sweep=0 < source.parser < agent.transcripts.parser_version
        )
    untouched = (source.size, source.modified) == (status.size, status.modified)
    appended = status.size > source.size and status.inode == cursor.inode
    is_intact = (untouched or appended) and sample(agent, path, cursor.offset) == cursor.sample
    if not (is_intact or agent.transcripts.shares_files):
        return Cursor(generation=cursor.generation + 1)
    if source.parser != agent.transcripts.parser_version:
        return Cursor(generation=cursor.generation, sweep=True)
    return cursor


def sample(agent: Agent, path: Path, offset: int) -> str:
    if agent.transcripts.shares_files:
        return ""
    with path.open("rb", buffering=0) as file:
        head = file.read(min(offset, _SAMPLE_BYTES))
        file.seek(start := max(0, offset - _SAMPLE_BYTES))
        return sha256(head + file.read(offset - start)).hexdigest()[:16]
