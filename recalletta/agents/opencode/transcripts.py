"""Where opencode keeps its transcripts, and how they are recognised."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from recalletta import files
from recalletta.agents.base import home_folder
from recalletta.agents.opencode import database, json_files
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


@lru_cache(maxsize=8)
def _list_stored_sessions(file: Path, _version: object) -> set[str]:
    """Return the ids of a database's sessions that have messages. Cached until `_version` changes."""
    found = set()
    with suppress(OSError):
        for path, status in database.list_sessions(str(file), just_written=False):
            if status.size:
                found.add(os.path.basename(path))
    return found


class OpencodeTranscripts(Transcripts):
    """The sessions in opencode's database, with the path `DATABASE/SESSION`, or in its JSON files."""

    parser = OpencodeParser
    parser_version = 2
    forks_by_copying = True
    shares_files = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return opencode's data folder, the folder of the database in OPENCODE_DB, and the folder
        of its older JSON files if there is one.
        """
        usual = find_data_folder(environment)
        chosen = environment.get(FILE_VARIABLE)
        found = [usual, (usual / chosen).parent if chosen else usual]
        if files.is_folder(str(usual / json_files.SESSIONS_FOLDER)):
            found.append(usual / json_files.SESSIONS_FOLDER)
        return list(dict.fromkeys(found))

    def has_subfolders(self, root: str) -> bool:
        """Return whether a root is the folder of JSON files. The data folder holds whole checkouts."""
        return Path(root).match(json_files.SESSIONS_FOLDER)

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a database, its write-ahead log, a session in a database, or the
        JSON file of a session that no database has.
        """
        if json_files.is_session_file(Path(path)):
            return not self.is_superseded(path)
        file, name = os.path.split(path)
        # A hook may name a session in a file of any name.
        is_session = is_database(file) or (_SESSION.fullmatch(name) and not os.path.isdir(file))
        return bool(is_session) or is_database(path.removesuffix("-wal"))

    def is_superseded(self, path: str) -> bool:
        """Return whether a path is the JSON file of a session that opencode copied to a database."""
        file = Path(path)
        if not json_files.is_session_file(file):
            return False
        return any(
            file.stem
            in _list_stored_sessions(db, (files.file_stamp(db), files.file_stamp(f"{db}-wal")))
            for db in json_files.get_data_folder(file).glob("*.db")
            if is_database(db.name)
        )

    def stable_name(self, path: str) -> str:
        """Return a session's id, which it keeps when it is copied from JSON files to a database."""
        return os.path.basename(path).removesuffix(".json")

    def recognises(self, record: Json) -> bool:
        """Return whether a record is the session header that `offsets.py` builds."""
        return record.get("type") == "session" and "forked_from" in record

    def status(self, path: str) -> TranscriptStatus | None:
        """Return the status of a session, or None if there is no such session.

        A database has a status of its own only while it cannot be read, so that this is reported.
        """
        if json_files.is_session_file(Path(path)):
            return json_files.get_status(Path(path))
        if not os.path.isfile(path):
            return database.get_status(path)
        return dict(self.list_in_file(path, just_written=True)).get(path)

    def list_in_file(
        self, file: str, *, just_written: bool = False
    ) -> Iterator[tuple[str, TranscriptStatus]]:
        """Yield the sessions in a file, and a database itself if any of it cannot be read."""
        if json_files.is_session_file(Path(file)):
            yield from super().list_in_file(file)
            return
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
        if json_files.is_session_file(path):
            return json_files.read_records(path, offset)
        if path.is_file():
            raise RecallettaError("it is damaged, busy, or not in a format that is known")
        return database.read_records(path, offset)


TRANSCRIPTS = OpencodeTranscripts()
