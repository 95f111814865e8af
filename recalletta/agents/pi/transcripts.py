"""Where pi keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.base import home_folder
from recalletta.agents.content import as_string
from recalletta.agents.pi import find_home
from recalletta.agents.pi.parser import PiParser
from recalletta.agents.transcripts import Transcripts
from recalletta.errors import RecallettaError
from recalletta.model import Json


class PiTranscripts(Transcripts):
    """One JSON-lines file for each session, in `sessions/` or a folder that the user chose."""

    parser = PiParser
    parser_version = 2

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return pi's usual sessions folder, and any that its environment or settings name."""
        usual = find_home(environment) / "sessions"
        moved = home_folder(environment, "PI_CODING_AGENT_SESSION_DIR", str(usual))
        return list(dict.fromkeys([usual, moved, _read_session_dir(usual.parent) or usual]))

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a `.jsonl` file, and not the copy of a subagent's events."""
        return path.endswith(".jsonl") and f"{os.sep}subagent-artifacts{os.sep}" not in path

    def stable_name(self, path: str) -> str:
        """Return a transcript's file name, with its last folders if it is named like every subagent's."""
        name = os.path.basename(path)
        return "/".join(Path(path).parts[-4:]) if name == "session.jsonl" else name

    def recognises(self, record: Json) -> bool:
        """Return whether a record is a pi session header."""
        return record.get("type") == "session" and {"id", "cwd"} <= record.keys()


def _read_session_dir(home: Path) -> Path | None:
    """Return the folder in pi's `sessionDir` setting, or None if that is unset or relative.

    A relative folder lies in each project, where only hooks can find it.
    """
    with suppress(OSError, RuntimeError, RecallettaError):
        settings = records.read_json_document(home / "settings.json") or {}
        folder = Path(as_string(settings.get("sessionDir"))).expanduser()
        if folder.is_absolute():
            return folder
    return None


TRANSCRIPTS = PiTranscripts()
