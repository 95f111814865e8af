"""Where Claude Code keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.claude import find_homes
from recalletta.agents.claude.parser import ClaudeParser
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json


class ClaudeTranscripts(Transcripts):
    """One JSON-lines file for each session or subagent, in `projects/` of each profile."""

    parser = ClaudeParser
    parser_version = 1
    forks_by_copying = True
    records_unattended = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the `projects` folder of every profile."""
        return [home / "projects" for home in find_homes(environment)]

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a `.jsonl` file outside `model-calls` folders."""
        return path.endswith(".jsonl") and f"{os.sep}model-calls{os.sep}" not in path

    def recognises(self, record: Json) -> bool:
        """Return whether a record has Claude Code's `sessionId` and `type` keys."""
        return "sessionId" in record and "type" in record


TRANSCRIPTS = ClaudeTranscripts()
