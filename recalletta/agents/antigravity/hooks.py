"""The hook events of Antigravity, and the parsing of their input."""

import os
from collections.abc import Sequence
from typing import ClassVar

from recalletta.agents import content, records
from recalletta.agents.antigravity.parser import FULL_NAME, SHORTENED_NAME, is_prompt, typed_text
from recalletta.agents.antigravity.transcripts import TRANSCRIPTS
from recalletta.agents.content import as_string
from recalletta.agents.hooks import (
    HookCall,
    Hooks,
)
from recalletta.model import Json


class AntigravityHooks(Hooks):
    """Antigravity's hooks, which have no event for the start of a session."""

    names_event_in_command = True
    events: ClassVar = {"PreInvocation": "prompt", "Stop": "turn-end"}

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input. Return None for an unknown event, or a `PreInvocation` after a
        turn's first.

        That event precedes each request to the model, not each prompt. If the input lacks the
        prompt, it is read from the end of the transcript. Any prompt may be the session's start.
        """
        call = super().parse(payload)
        if not call or (call.kind == "prompt" and payload.get("invocationNum")):
            return None
        call.session_id = as_string(payload.get("conversationId"))
        call.folders = content.text_parts(payload.get("workspacePaths"))
        call.cwd = next(iter(call.folders), "")
        if path := as_string(payload.get("transcriptPath")):
            folder = os.path.dirname(path)
            both = (os.path.join(folder, name) for name in (FULL_NAME, SHORTENED_NAME))
            call.transcripts = list(filter(TRANSCRIPTS.is_transcript, both))
        if call.kind == "prompt":
            prompt = content.extract_tagged_text(
                as_string(payload.get("lastUserInput")), "USER_REQUEST"
            )
            call.prompt = prompt or _find_unanswered_prompt(call.transcripts)
            call.may_be_start = True
        return call

    def format_output(self, call: HookCall, context: str) -> Json:
        """Return the output that injects `context` as an ephemeral message. `call` is ignored."""
        return {"injectSteps": [{"ephemeralMessage": context}]}


def _find_unanswered_prompt(transcripts: Sequence[str]) -> str:
    """Return the last prompt in the transcripts, or "" if the model has written since."""
    for path in transcripts:
        for record in records.read_last_records(path):
            if is_prompt(record):
                return typed_text(record)
            if record.get("source") == "MODEL":
                return ""
    return ""


HOOKS = AntigravityHooks()
