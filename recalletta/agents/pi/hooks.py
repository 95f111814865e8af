"""The hook events of pi, and the parsing of their input."""

from typing import ClassVar

from recalletta.agents.hooks import COMMON_EVENTS, TOOL_EVENTS, HookCall, Hooks
from recalletta.agents.pi.parser import typed_text
from recalletta.model import Json


class PiHooks(Hooks):
    """The events that our extension, plugin.js, reports from inside pi."""

    events: ClassVar = {**COMMON_EVENTS, **TOOL_EVENTS}

    def parse(self, payload: Json) -> HookCall | None:
        """Parse our extension's payload, and remove attached files and skills from its prompt."""
        if call := super().parse(payload):
            call.prompt = typed_text(call.prompt)
        return call


HOOKS = PiHooks()
