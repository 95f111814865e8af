"""The hook events of Gemini CLI, and the parsing of their input."""

from pathlib import Path
from typing import ClassVar

from recalletta.agents.gemini.parser import typed_text
from recalletta.agents.hooks import HookCall, Hooks
from recalletta.model import Json


class GeminiHooks(Hooks):
    """Gemini CLI's hooks."""

    events: ClassVar = {  # PreCompress is left out, as it precedes every request
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterAgent": "turn-end",
        "SessionEnd": "end",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The prompt is cut to what the user typed, and the folder of the subagents' transcripts is
        added. A start after `/clear` accepts no context.
        """
        if call := super().parse(payload):
            call.prompt = typed_text({"content": call.prompt})
            call.accepts_context = call.source != "clear"
            if call.transcripts and call.session_id:
                call.transcripts.append(str(Path(call.transcripts[0]).parent / call.session_id))
        return call


HOOKS = GeminiHooks()
