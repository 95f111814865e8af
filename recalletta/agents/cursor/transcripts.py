"""Where Cursor keeps its transcripts, and how they are recognised."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.content import as_object
from recalletta.agents.cursor import find_home
from recalletta.agents.cursor.parser import CursorParser
from recalletta.agents.records import Record
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json

_FOLDER = f"{os.sep}agent-transcripts{os.sep}"
_ROLE_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?(user|assistant):", re.MULTILINE)


class CursorTranscripts(Transcripts):
    """One file for each session, in `agent-transcripts/`: JSON lines, or in older versions text."""

    parser = CursorParser
    parser_version = 2
    has_times = False

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return `~/.cursor/projects`. `environment` is ignored."""
        return [find_home() / "projects"]

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a `.jsonl` or `.txt` file below an `agent-transcripts` folder."""
        return _FOLDER in path and path.lower().endswith((".jsonl", ".txt"))

    def recognises(self, record: Json) -> bool:
        """Return whether a record has a role and message content, as Cursor's do."""
        return "role" in record and "content" in as_object(record.get("message"))

    def is_filed_under(self, path: Path, folder: str) -> bool:
        """Return whether a transcript lies in the project folder that Cursor names after `folder`."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")
        return f"{os.sep}{slug}{_FOLDER}" in str(path)

    def is_document(self, path: Path) -> bool:
        """Return whether a transcript is in the older text format, which is always read whole."""
        return path.suffix.lower() == ".txt"

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """Yield the JSON lines from `offset` on, or all the messages of a text transcript."""
        if self.is_document(path):
            return _read_text_records(path)
        return records.read_json_lines(path, offset)


def _read_text_records(path: Path) -> Iterator[Record]:
    """Yield the messages of a text transcript, in which `user:` or `assistant:` starts each."""
    data = records.read_whole_file(path)
    headings = list(_ROLE_LINE.finditer(data))
    ends = [heading.start() for heading in headings[1:]] + [len(data)]
    for heading, end in zip(headings, ends, strict=False):
        text = data[heading.end() : end].decode(errors="replace").replace("\r\n", "\n").strip()
        message = {"role": heading[1].decode(), "message": {"content": text}}
        yield Record(heading.start(), end, message)


TRANSCRIPTS = CursorTranscripts()
