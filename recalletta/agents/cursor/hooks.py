"""The hook events of Cursor, and the parsing of their input."""

import os
from collections.abc import Mapping
from typing import ClassVar

from recalletta.agents import content
from recalletta.agents.content import as_string
from recalletta.agents.cursor.parser import is_own_prompt
from recalletta.agents.cursor.transcripts import TRANSCRIPTS
from recalletta.agents.hooks import (
    COMMON_EVENTS,
    HookCall,
    Hooks,
    parse_common_payload,
)
from recalletta.model import Json

_VERSION_VARIABLE = "CURSOR_VERSION"


class CursorHooks(Hooks):
    """Cursor's own hooks, and those of Claude Code when Cursor runs them."""

    variables = (_VERSION_VARIABLE,)
    events: ClassVar = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "stop": "turn-end",
        "preCompact": "pre-compact",
        "sessionEnd": "end",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, whose event has Cursor's or Claude's name; None for an ignored
        event.

        The first workspace root is the working folder. Context given at a prompt is marked
        unreliable, and only the first stop of a completed turn accepts a follow-up.
        """
        if call := parse_common_payload({**COMMON_EVENTS, **self.events}, payload):
            call.session_id = as_string(payload.get("conversation_id")) or call.session_id
            call.folders = content.text_parts(payload.get("workspace_roots") or call.cwd)
            call.cwd = next(iter(call.folders), "")
            if is_own_prompt(call.prompt):
                call.prompt = ""
            call.is_reliable = call.kind != "prompt"
            is_first_stop = payload.get("status") == "completed" and not payload.get("loop_count")
            call.accepts_follow_up = call.kind == "turn-end" and is_first_stop
        return call

    def format_output(self, call: HookCall, context: str) -> Json:
        """Return the hook output that adds `context`; at a turn's end, as a follow-up prompt."""
        if call.kind == "turn-end":
            return {"followup_message": context}
        if call.kind == "prompt":
            return {"additional_context": context, "continue": True}
        return {"additional_context": context}

    def find_transcripts(self, call: HookCall, variables: Mapping[str, str]) -> list[str]:
        """Return the transcripts that the call names, and any `subagents` folder beside them.

        `variables` is ignored.
        """
        own = list(filter(TRANSCRIPTS.is_transcript, call.transcripts))
        children = [os.path.join(os.path.dirname(path), "subagents") for path in own]
        return [*own, *filter(os.path.isdir, children)]

    def is_caller(self, payload: Json, variables: Mapping[str, str]) -> bool:
        """Return whether a hook's payload or environment has Cursor's version in it."""
        return bool(variables.get(_VERSION_VARIABLE) or payload.get("cursor_version"))


HOOKS = CursorHooks()
