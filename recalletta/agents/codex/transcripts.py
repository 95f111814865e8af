"""Where Codex CLI keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents import content
from recalletta.agents.codex import find_home, thread_names
from recalletta.agents.codex.parser import CodexParser
from recalletta.agents.transcripts import Transcripts, TranscriptStatus
from recalletta.model import Json

_STAMPS = 999_999  # nanoseconds, so that a name moves a file's time by less than a millisecond


class CodexTranscripts(Transcripts):
    """One or more `rollout-*.jsonl` files for each session, which Codex may archive or compress."""

    parser = CodexParser
    parser_version = 2
    records_unattended = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return Codex's folders of current and archived sessions."""
        return [find_home(environment) / name for name in thread_names.SESSION_FOLDERS]

    def is_transcript(self, path: str) -> bool:
        """Return whether a file is named `rollout-*.jsonl`, compressed or not."""
        name = os.path.basename(path)
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))

    def status(self, path: str) -> TranscriptStatus | None:
        """Return a rollout's status, or None if it is missing. Its time includes a hash of the
        thread's name, so that a thread that was only renamed is read again.
        """
        status = super().status(path)
        if status and (name := thread_names.find_name(path)):
            stamp = 1 + content.fingerprint(name.text) % _STAMPS
            return status._replace(modified=status.modified + stamp, side_stamp=stamp)
        return status

    def recognises(self, record: Json) -> bool:
        """Return whether a record is a Codex session header, in the current or the earliest format."""
        return record.get("type") == "session_meta" or {"id", "instructions"} <= record.keys()


TRANSCRIPTS = CodexTranscripts()
