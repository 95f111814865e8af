"""Where the reading of a transcript stands, and whether the file is still the one that was read."""

import os
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct, field

from recalletta.agents.base import Agent, Facts
from recalletta.model import Json
from recalletta.store.sources import Source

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

    def position(self, offset: int) -> int:
        """A place in the file as a number that only grows, even across rewrites. Never 0."""
        return (self.generation << _OFFSET_BITS) + offset + 1


def resume(source: Source, agent: Agent, status: os.stat_result) -> Cursor:
    """The saved cursor, or a fresh one if the file was rewritten or the parser has changed."""
    cursor, path = msgspec.json.decode(source.progress, type=Cursor), Path(source.path)
    if not cursor.offset or agent.is_document(path):
        return Cursor(generation=cursor.generation, sweep=0 < source.parser < agent.parser_version)
    untouched = (source.size, source.modified) == (status.st_size, status.st_mtime_ns)
    appended = status.st_size > source.size and status.st_ino == cursor.inode
    if not (untouched or appended) or sample(path, cursor.offset) != cursor.sample:
        return Cursor(generation=cursor.generation + 1)
    if source.parser != agent.parser_version:
        return Cursor(generation=cursor.generation, sweep=True)
    return cursor


def sample(path: Path, offset: int) -> str:
    with path.open("rb", buffering=0) as file:
        head = file.read(min(offset, _SAMPLE_BYTES))
        file.seek(start := max(0, offset - _SAMPLE_BYTES))
        return sha256(head + file.read(offset - start)).hexdigest()[:16]
