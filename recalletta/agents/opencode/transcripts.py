"""Where opencode keeps its transcripts, and how they are recognised."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from recalletta.agents.base import home_folder
from recalletta.agents.opencode import database
from recalletta.agents.opencode.parser import OpencodeParser
from recalletta.agents.records import Record
from recalletta.agents.transcripts import Transcripts, TranscriptStatus
from recalletta.errors import RecallettaError
from recalletta.model import Json

DATA_VARIABLE = "XDG_DATA_HOME"
FILE_VARIABLE = "OPENCODE_DB"
_SESSION = re.compile(r"ses_\w+")
_DATABASE = re.compile(r"opencode(-[\w.-]+)?\.db")  # one for each release channel


def is_database(path: str) -> bool:
    """Return whether a file has the name of an opencode database, or the name in OPENCODE_DB."""
    name = os.path.basename(path)
    chosen = os.path.basename(os.environ.get(FILE_VARIABLE, ""))
    return bool(_DATABASE.fullmatch(name) or (chosen and name == chosen))


def find_data_folder(environment: Mapping[str, str]) -> Path:
    """Return the folder in which opencode keeps its databases."""
    return home_folder(environment, DATA_VARIABLE, ".local/share") / "opencode"


class OpencodeTranscripts(Transcripts):
    """The sessions in opencode's SQLite database, each with the path `DATABASE/SESSION`."""

    parser = OpencodeParser
    parser_version = 1
    forks_by_copying = True
    shares_files = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return opencode's data folder, and the folder of the database in OPENCODE_DB."""
        usual = find_data_folder(environment)
        chosen = environment.get(FILE_VARIABLE)
        return list(dict.fromkeys([usual, (usual / chosen).parent if chosen else usual]))

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a database, its write-ahead log, or a session in a database."""
        file, name = os.path.split(path)
        # A hook may name a session in a file of any name.
        is_session = is_database(file) or (_SESSION.fullmatch(name) and not os.path.isdir(file))
        return bool(is_session) or is_database(path.removesuffix("-wal"))

    def recognises(self, record: Json) -> bool:
        """Return whether a record is the session header that `database.py` builds."""
        return record.get("type") == "session" and "forked_from" in record

    def status(self, path: str) -> TranscriptStatus | None:
        """Return the status of a session, or None if there is no such session.

        A database has a status of its own only while it cannot be read, so that this is reported.
        """
        if not os.path.isfile(path):
            return database.get_status(path)
        return dict(self.list_in_file(path, just_written=True)).get(path)

    def list_in_file(
        self, file: str, *, just_written: bool = False
    ) -> Iterator[tuple[str, TranscriptStatus]]:
        """Yield the sessions in a database, or the database itself if it cannot be read."""
        if just_written:
            file = file.removesuffix("-wal")
        if file.endswith("-wal"):
            return
        file_status = super().status(file)
        if file_status and file_status.size:
            try:
                yield from database.list_sessions(file, just_written=just_written)
            except OSError:
                yield file, file_status

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        """Yield a session's records from `offset` on. Raise if the path is an unreadable database."""
        if path.is_file():
            raise RecallettaError("it is damaged, busy, or not in a format that is known")
        return database.read_records(path, offset)


TRANSCRIPTS = OpencodeTranscripts()
