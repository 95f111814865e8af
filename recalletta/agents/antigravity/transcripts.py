"""Where Antigravity keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.antigravity import history
from recalletta.agents.antigravity.parser import (
    FULL_NAME,
    SHORTENED_NAME,
    AntigravityParser,
    conversation_id,
)
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json

_EDITIONS = ("antigravity-cli", "antigravity", "antigravity-ide")


class AntigravityTranscripts(Transcripts):
    """A full and a shortened JSON-lines file for each session. The full one is preferred."""

    parser = AntigravityParser
    parser_version = 2

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the `brain` folders of the CLI and the editors. `environment` is ignored."""
        return [Path.home() / ".gemini" / edition / "brain" for edition in _EDITIONS]

    def is_transcript(self, path: str) -> bool:
        """Return whether a file is a full transcript, or a shortened one with no full one beside it."""
        has_name = os.path.basename(path) in (FULL_NAME, SHORTENED_NAME)
        return has_name and not self.is_superseded(path)

    def is_superseded(self, path: str) -> bool:
        """Return whether a file is a shortened transcript with the full one beside it."""
        folder, name = os.path.split(path)
        return name == SHORTENED_NAME and Path(folder, FULL_NAME).exists()

    def recognises(self, record: Json) -> bool:
        """Return whether a record has the keys that every Antigravity record has."""
        return {"source", "type", "created_at"} <= record.keys()

    def list_workspace(self, path: Path) -> list[str]:
        """Return the folders that Antigravity's history of prompts names for a session."""
        return history.list_workspaces(path)

    def stable_name(self, path: str) -> str:
        """Return `SESSION/FILE`, since every session's file has the same name."""
        return f"{conversation_id(path)}/{os.path.basename(path)}"


TRANSCRIPTS = AntigravityTranscripts()
