"""The JSON files in which opencode kept its sessions before it had a database.

A session is `storage/session/PROJECT/SESSION.json`, which is also its transcript's path. Its
messages are `storage/message/SESSION/MESSAGE.json`, with their parts in `storage/part/MESSAGE/`.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recalletta import files, times
from recalletta.agents import records
from recalletta.agents.content import as_object
from recalletta.agents.opencode import offsets
from recalletta.agents.opencode.offsets import ListedMessage
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.model import Json

SESSIONS_FOLDER = "storage/session"  # in opencode's data folder


def is_session_file(path: Path) -> bool:
    """Return whether a path has the name and place of a session's file."""
    return path.match(f"{SESSIONS_FOLDER}/*/ses_*.json")


def get_data_folder(session_file: Path) -> Path:
    """Return opencode's data folder, given a session's file in it."""
    return session_file.parents[3]


def get_status(session_file: Path) -> TranscriptStatus | None:
    """Return the status of a session, or None if its file is missing.

    Only its last message is read, since every rescan asks for this.
    """
    if not session_file.is_file():
        return None
    last = _list_message_files(session_file)[-1:]
    modified = max(files.file_stamp(file)[2] for file in (session_file, *last))
    end = _read_created(_read_object(last[0])) + 1 if last else 0
    return TranscriptStatus(end * offsets.PER_MS, modified)


def read_records(session_file: Path, offset: int) -> Iterator[Record]:
    """Yield a session's records from `offset` on. A broken file is a record with no data."""
    infos = {file.stem: _read_object(file) for file in _list_message_files(session_file)}
    unplaced = (ListedMessage(name, _read_created(info)) for name, info in infos.items())
    listed = offsets.assign_places(sorted(unplaced, key=lambda message: message.created))

    def load(message: ListedMessage) -> Json | None:
        """Return a message's `info` and `parts`, or None if its file is broken."""
        folder = get_data_folder(session_file) / "storage/part" / message.id
        parts = [_read_object(file) for file in sorted(folder.glob("*.json"))]
        return {"info": infos[message.id], "parts": parts} if infos[message.id] else None

    about = _read_object(session_file)
    if about is None:
        yield Record(0, offset, None)
        about = {}
    session = {
        "parent": about.get("parentID"),
        "folder": about.get("directory"),
        "created": _read_created(about) or (listed[0].created if listed else 0),
        "title": about.get("title"),
        "revert": about.get("revert"),
    }
    yield from offsets.build_records(session, listed, load, offset)


def _list_message_files(session_file: Path) -> list[Path]:
    """Return the files of a session's messages by name, which rises with time."""
    folder = get_data_folder(session_file) / "storage/message" / session_file.stem
    return sorted(folder.glob("*.json"))


def _read_object(file: Path) -> Json | None:
    """Return the JSON object in a file, or None if it is broken, missing or no regular file."""
    with suppress(FileNotFoundError):
        return records.read_json_document(file) if file.is_file() else None
    return None


def _read_created(info: Json | None) -> int:
    """Return when a session or message was created, or 0 if it does not say."""
    created = as_object(as_object(info).get("time")).get("created")
    return created if isinstance(created, int) and 0 <= created <= times.MAX_TIME else 0
