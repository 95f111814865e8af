"""Where Gemini CLI keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.content import as_objects
from recalletta.agents.gemini import find_home
from recalletta.agents.gemini.parser import GeminiParser
from recalletta.agents.records import Record
from recalletta.agents.transcripts import Transcripts
from recalletta.errors import RecallettaError
from recalletta.model import Json


class GeminiTranscripts(Transcripts):
    """One file for each session, in `chats/`: JSON lines, or in older versions one document."""

    parser = GeminiParser
    parser_version = 2

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return Gemini's `tmp` folder, and the one that it uses in macOS's sandbox."""
        home = find_home(environment)
        return [home / "tmp", home.parent / ".cache/.gemini/tmp"]  # the second in macOS's sandbox

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a `.json` or `.jsonl` file below a `chats` folder."""
        return f"{os.sep}chats{os.sep}" in path and path.endswith((".json", ".jsonl"))

    def recognises(self, record: Json) -> bool:
        """Return whether a record is a Gemini session header."""
        return "sessionId" in record and "projectHash" in record

    def is_filed_under(self, path: Path, folder: str) -> bool:
        """Return whether a transcript lies below the folder that is named by the hash of `folder`."""
        return sha256(os.fsencode(folder)).hexdigest() in path.parts

    def is_document(self, path: Path) -> bool:
        """Return whether a transcript is in the older `.json` format, which Gemini rewrites whole."""
        return path.suffix.lower() == ".json"

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """Yield the JSON lines from `offset` on, or a `.json` document's header and then all its
        messages.

        Raise `RecallettaError` if the document is incomplete or too large.
        """
        if not self.is_document(path):
            yield from records.read_json_lines(path, offset)
            return
        size = path.stat().st_size
        document = records.read_json_document(path)
        if document is None:
            raise RecallettaError("it is not a complete JSON document")
        messages = as_objects(document.pop("messages", None))
        for number, data in enumerate([document, *messages]):
            yield Record(number, size, data)


TRANSCRIPTS = GeminiTranscripts()
