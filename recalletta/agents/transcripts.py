"""The base class that says where an agent's transcripts are and how their records are read."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from recalletta.agents.parser import Parser
from recalletta.agents.records import Record, read_json_lines
from recalletta.model import Json


class TranscriptStatus(NamedTuple):
    """A transcript's size and modification time. While both stay the same it is not read again."""

    size: int  # the `end` of its last record
    modified: int  # nanoseconds
    inode: int = 0
    # What was added to `modified` to stand for data outside the file, such as the session's name.
    # A change of it has the transcript read on from its checkpoint, and is no rewrite.
    side_stamp: int = 0


class Transcripts(ABC):
    """Finds and reads one agent's transcripts. By default each is a file of JSON lines."""

    parser: ClassVar[type[Parser]]
    parser_version: ClassVar[int]  # raise it to have every transcript read again
    forks_by_copying: ClassVar[bool] = False  # a fork repeats its parent's records, keys and all
    has_times: ClassVar[bool] = True  # all records say exactly when they were written
    records_unattended: ClassVar[bool] = False  # the parser sets `SessionFacts.unattended`
    # One file, directly in a root, holds many sessions. A transcript's path is then
    # `FILE/SESSION`, and its offsets do not count bytes.
    shares_files: ClassVar[bool] = False
    root_in_projects: ClassVar[str] = ""  # a root, relative to the folder of each project
    tags: ClassVar[Sequence[str]] = ()  # are put on all the agent's sessions

    @abstractmethod
    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the folders below which transcripts appear. They need not exist yet."""

    @abstractmethod
    def is_transcript(self, path: str) -> bool:
        """Return whether a file below a root is a transcript, judging by its path."""

    @abstractmethod
    def recognises(self, record: Json) -> bool:
        """Return whether a record from the start of an unknown file is in this agent's format."""

    def has_subfolders(self, root: str) -> bool:
        """Return whether transcripts lie in the folders below a root; by default, unless they share
        files.
        """
        return not self.shares_files

    def status(self, path: str) -> TranscriptStatus | None:
        """Return a transcript's size, modification time and inode, or None if it is missing or not
        a file.
        """
        try:
            info = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(info.st_mode):
            return None
        return TranscriptStatus(info.st_size, info.st_mtime_ns, info.st_ino)

    def list_in_file(
        self, file: str, *, just_written: bool = False
    ) -> Iterator[tuple[str, TranscriptStatus]]:
        """Yield the path and status of each transcript in a file; by default, of the file itself if
        it exists.

        With `just_written`, an agent that shares files yields only those that may have just
        changed.
        """
        if status := self.status(file):
            yield file, status

    def is_superseded(self, path: str) -> bool:
        """Return whether another file holds all that this transcript does; by default False."""
        return False

    def stable_name(self, path: str) -> str:
        """Return a unique name for a transcript that survives archiving: by default its file name
        less `.zst`.
        """
        return os.path.basename(path).removesuffix(".zst")

    def is_filed_under(self, path: Path, folder: str) -> bool:
        """Return whether a transcript lies where the agent puts sessions that ran in `folder`; by
        default False.

        This finds the working folder of a transcript that does not name one.
        """
        return False

    def list_workspace(self, path: Path) -> list[str]:
        """Return the folders that the agent's other files name for a transcript; by default none.

        The main folder comes first, or "" if it is not known which that is.
        """
        return []

    def is_document(self, path: Path) -> bool:
        """Return whether the agent rewrites this file whole, instead of appending to it; by default
        False.
        """
        return False

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """Yield a transcript's records from `offset` on."""
        return read_json_lines(path, offset)
