"""The hook events of Empryo, and the parsing of their input."""

import os
from collections.abc import Mapping
from typing import ClassVar

from recalletta.agents import records
from recalletta.agents.content import as_string
from recalletta.agents.empryo import SESSIONS_FOLDER
from recalletta.agents.empryo.parser import is_hidden, visible_text
from recalletta.agents.empryo.transcripts import LOG_NAME, TRANSCRIPTS
from recalletta.agents.hooks import (
    HookCall,
    Hooks,
    is_safe_file_name,
)
from recalletta.model import Json

_PROJECT_VARIABLE = "EMPRYO_PROJECT_DIR"


class EmpryoHooks(Hooks):
    """Empryo's own hooks, and those of Claude Code and Codex when Empryo runs them."""

    variables = (_PROJECT_VARIABLE,)
    events: ClassVar = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "turn-end",
        "SessionEnd": "end",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The prompt is blanked if the log shows that Empryo wrote it. A headless run is marked
        unattended, and every call's context is marked unreliable.
        """
        if call := super().parse(payload):
            call.is_unattended = call.source == "headless"
            call.is_reliable = False  # whether its model gets a hook's output is not documented
            if call.prompt and any(_is_hidden_prompt(call.prompt, log) for log in call.transcripts):
                call.prompt = ""
        return call

    def find_transcripts(self, call: HookCall, variables: Mapping[str, str]) -> list[str]:
        """Return the logs that the call names, or else the session's usual log in its project."""
        if own := list(filter(TRANSCRIPTS.is_transcript, call.transcripts)):
            return own
        project = variables.get(_PROJECT_VARIABLE) or call.cwd
        if not (project and is_safe_file_name(call.session_id)):
            return []
        return [os.path.join(project, SESSIONS_FOLDER, call.session_id, LOG_NAME)]

    def is_caller(self, payload: Json, variables: Mapping[str, str]) -> bool:
        """Return whether a hook has Empryo's project variable, or names one of Empryo's logs."""
        path = as_string(payload.get("transcript_path"))
        is_own_log = f"{os.sep}{SESSIONS_FOLDER}{os.sep}" in path
        return is_own_log or bool(variables.get(_PROJECT_VARIABLE))


def _is_hidden_prompt(prompt: str, log: str) -> bool:
    """Return whether the end of the log marks this prompt as hidden, so not typed by the user."""
    for record in records.read_last_records(log):
        if record.get("k") == "user" and visible_text(record).strip() == prompt.strip():
            return is_hidden(record)
    return False


HOOKS = EmpryoHooks()
