"""Where Empryo keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.empryo import SESSIONS_FOLDER, Empryo
from recalletta.agents.empryo.parser import EmpryoParser
from recalletta.agents.records import Record
from recalletta.agents.transcripts import Transcripts
from recalletta.errors import RecallettaError
from recalletta.model import Json

MAX_LOG_BYTES = 128 * 2**20
LOG_NAME = "session.jsonl"


class EmpryoTranscripts(Transcripts):
    """One JSON-lines log for each session, kept inside the project and not in the home folder."""

    parser = EmpryoParser
    parser_version = 2
    records_unattended = True
    root_in_projects = SESSIONS_FOLDER
    tags = ("automatic-capture", Empryo.name)

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return no folders, because Empryo's logs lie inside each project."""
        return []

    def is_transcript(self, path: str) -> bool:
        """Return whether a file is named `session.jsonl`."""
        return os.path.basename(path) == LOG_NAME

    def recognises(self, record: Json) -> bool:
        """Return whether a record is the versioned `meta` header of an Empryo log."""
        return record.get("k") == "meta" and "v" in record

    def stable_name(self, path: str) -> str:
        """Return the log's whole path as its unique name."""
        return path  # a session's id is only known to be unique in its project

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """Yield a log's records from `offset` on. Raise `RecallettaError` if it is too large or of
        unknown version.

        From offset 0, the first record is yielded before the error, so that such a log is still
        recognised.
        """
        first = next(records.read_json_lines(path), None)
        if first is None:
            return
        if not offset:
            yield first
        header = first.data or {}
        if not self.recognises(header) or header["v"] != 1:
            raise RecallettaError("its format has a version that is not known, so it is skipped")
        if path.stat().st_size > MAX_LOG_BYTES:
            raise RecallettaError(f"it is over {MAX_LOG_BYTES // 2**20} MiB, so it is skipped")
        yield from records.read_json_lines(path, offset or first.end)


TRANSCRIPTS = EmpryoTranscripts()
