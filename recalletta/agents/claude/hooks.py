"""The hook events of Claude Code, and the parsing of their input."""

from typing import ClassVar

from recalletta.agents.claude import ClaudeProcess
from recalletta.agents.claude.user_text import read_hook_prompt
from recalletta.agents.hooks import TOOL_EVENTS, HookCall, Hooks
from recalletta.model import Json


class ClaudeHooks(Hooks):
    """Claude Code's hooks."""

    variables = tuple(ClaudeProcess.attended_variables)
    events: ClassVar = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "turn-end",
        "SubagentStop": "turn-end",
        "PreCompact": "pre-compact",
        "SessionEnd": "end",
        "SubagentStart": "subagent",
        **TOOL_EVENTS,
    }
    matchers: ClassVar = {
        "PostToolUse": "Read|Edit|MultiEdit|Write|NotebookEdit",
        "PostToolUseFailure": "Bash",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The prompt loses the text that Claude Code and we added, and is blanked unless the user
        typed it.
        """
        if call := super().parse(payload):
            is_own = payload.get("source") in (None, "user", "sdk")
            call.prompt = read_hook_prompt(call.prompt) if is_own else ""
            if call.subagent_id:  # as its transcript is named
                call.subagent_id = f"agent-{call.subagent_id}"
        return call


HOOKS = ClaudeHooks()
