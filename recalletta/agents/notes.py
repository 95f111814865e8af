"""The notes that an agent keeps for itself, and the safe reading of their files. We never write them."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recalletta import files
from recalletta.text import to_storable

_MAX_FILE_BYTES = 2_000_000
_MAX_FILES = 500  # of one folder


class Note(NamedTuple):
    """One of an agent's notes, not yet redacted, with all that shows where it came from."""

    file: str
    title: str
    text: str
    at: int  # when it last changed
    folders: tuple[str, ...] = ()  # every folder that it may be about
    sessions: tuple[str, ...] = ()  # the agent's own ids of the sessions that it came from


# Takes a file's path, its text and its modification time.
NoteParser = Callable[[str, str, int], Iterable[Note]]


class Notes:
    """The part of an agent that finds its notes."""

    def homes(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the folders of the agent's profiles, each of which holds a root of transcripts."""
        raise NotImplementedError

    def find(
        self, homes: Sequence[Path], wanted: Collection[str], known: Collection[str]
    ) -> Iterator[Note]:
        """Yield the notes that may be about the `wanted` folders. The caller drops any others.

        `known` holds the folders of all projects, including deleted ones.
        """
        raise NotImplementedError


def read_folder(folder: Path, parse: NoteParser) -> Iterator[Note]:
    """Yield the notes in a folder's Markdown files. Of very many files, the last by name are read."""
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(".md"))
    except (OSError, ValueError):
        return
    for name in names[-_MAX_FILES:]:
        yield from read_file(os.path.join(folder, name), parse)


def read_file(path: str, parse: NoteParser) -> tuple[Note, ...]:
    """Return the notes in a file, which is parsed again only if it has changed.

    A symbolic link has none, since it may lead to any file. Nor has a file that is not text.
    """
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return ()
    version = status.st_ino, status.st_size, status.st_ctime_ns
    return _parse_file(path, parse, status.st_mtime_ns // 1_000_000, version)


@lru_cache(maxsize=2048)
def _parse_file(path: str, parse: NoteParser, modified: int, _version: object) -> tuple[Note, ...]:
    """Return the notes in one version of a file."""
    return tuple(parse(to_storable(path), read_text(path), modified))


def read_text(path: str | Path) -> str:
    """Return a file's text with Unix line ends, or "" if it is missing, huge, special or not text."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_FILE_BYTES:
            return ""
        return files.decode(Path(path).read_bytes()).replace("\r\n", "\n")
    except (OSError, files.NotText):
        return ""
