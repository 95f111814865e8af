"""Where Codex CLI keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.codex import find_home
from recalletta.agents.codex.parser import CodexParser
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json


class CodexTranscripts(Transcripts):
    """One `rollout-*.jsonl` file for each session, which Codex may archive or compress."""

    parser = CodexParser
    parser_version = 1
    records_unattended = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return Codex's folders of current and archived sessions."""
        return [find_home(environment) / name for name in ("sessions", "archived_sessions")]

    def is_transcript(self, path: str) -> bool:
        """Return whether a file is named `rollout-*.jsonl`, compressed or not."""
        name = os.path.basename(path)
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))

    def recognises(self, record: Json) -> bool:
        """Return whether a record is a Codex session header, in the current or the earliest format."""
        return record.get("type") == "session_meta" or {"id", "instructions"} <= record.keys()


TRANSCRIPTS = CodexTranscripts()
