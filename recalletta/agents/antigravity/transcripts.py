"""Where Antigravity keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.antigravity.parser import AntigravityParser, conversation_id
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json

FULL_NAME = "transcript_full.jsonl"
SHORTENED_NAME = "transcript.jsonl"


class AntigravityTranscripts(Transcripts):
    """A full and a shortened JSON-lines file for each session. The full one is preferred."""

    parser = AntigravityParser
    parser_version = 1

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return [Path.home() / ".gemini" / "antigravity-cli" / "brain"]

    def is_transcript(self, path: str) -> bool:
        has_name = os.path.basename(path) in (FULL_NAME, SHORTENED_NAME)
        return has_name and not self.is_superseded(path)

    def is_superseded(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name == SHORTENED_NAME and Path(folder, FULL_NAME).exists()

    def recognises(self, record: Json) -> bool:
        return {"source", "type", "created_at"} <= record.keys()

    def stable_name(self, path: str) -> str:
        return f"{conversation_id(path)}/{os.path.basename(path)}"


TRANSCRIPTS = AntigravityTranscripts()
