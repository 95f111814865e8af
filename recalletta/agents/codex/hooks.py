"""The hook events of Codex CLI, and the parsing of their input."""

from typing import ClassVar

from recalletta.agents.content import as_string
from recalletta.agents.hooks import HookCall, Hooks
from recalletta.model import Json


class CodexHooks(Hooks):
    """Codex's hooks, and the `notify` command that older versions have instead."""

    events: ClassVar = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "turn-end",
        "SubagentStop": "turn-end",
        "PreCompact": "pre-compact",
        "SessionEnd": "end",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The input of the older `notify` command becomes a turn's end that names no transcript.
        """
        if payload.get("type") == "agent-turn-complete":
            thread, cwd = as_string(payload.get("thread-id")), as_string(payload.get("cwd"))
            return HookCall("turn-end", "notify", thread, cwd)
        return super().parse(payload)


HOOKS = CodexHooks()
