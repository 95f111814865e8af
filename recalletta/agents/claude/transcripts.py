"""Where Claude Code keeps its transcripts, and how they are recognised."""

import os
from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.base import home_folder
from recalletta.agents.claude import find_homes
from recalletta.agents.claude.parser import ClaudeParser
from recalletta.agents.transcripts import Transcripts
from recalletta.model import Json


class ClaudeTranscripts(Transcripts):
    """One JSON-lines file for each session or subagent, in `projects/` of each profile."""

    parser = ClaudeParser
    parser_version = 2
    forks_by_copying = True
    records_unattended = True

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the `projects` folder of every profile, and any that is left in `~/.config/claude`.

        Some versions kept their files there, or under `XDG_CONFIG_HOME`.
        """
        configs = home_folder(environment, "XDG_CONFIG_HOME", ".config"), Path.home() / ".config"
        roots = [home / "projects" for home in find_homes(environment)]
        for config in configs:
            root = config / "claude/projects"
            if os.path.isdir(root) and os.path.realpath(root) not in map(os.path.realpath, roots):
                roots.append(root)
        return roots

    def is_transcript(self, path: str) -> bool:
        """Return whether a path is a `.jsonl` file, but no log of model calls or workflow's journal."""
        is_side_file = f"{os.sep}model-calls{os.sep}" in path or path.endswith(
            f"{os.sep}journal.jsonl"
        )
        return path.endswith(".jsonl") and not is_side_file

    def recognises(self, record: Json) -> bool:
        """Return whether a record has Claude Code's `sessionId` and `type` keys."""
        return "sessionId" in record and "type" in record


TRANSCRIPTS = ClaudeTranscripts()
