"""The hook events of opencode, and the parsing of their input."""

from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar

from recalletta.agents.hooks import (
    COMMON_EVENTS,
    TOOL_EVENTS,
    HookCall,
    Hooks,
    is_safe_file_name,
)
from recalletta.agents.opencode import database
from recalletta.agents.opencode.parser import unquote_prompt
from recalletta.agents.opencode.transcripts import (
    DATA_VARIABLE,
    FILE_VARIABLE,
    find_data_folder,
    is_database,
)
from recalletta.model import Json


class OpencodeHooks(Hooks):
    """The events that our plugin, plugin.js, reports from inside opencode."""

    variables = (DATA_VARIABLE, FILE_VARIABLE)
    events: ClassVar = {**COMMON_EVENTS, **TOOL_EVENTS}

    def parse(self, payload: Json) -> HookCall | None:
        """Parse our plugin's payload, unquote its prompt, and mark start context as unfit for mail."""
        if call := super().parse(payload):
            call.prompt = unquote_prompt(call.prompt)
            # Start context goes to the system prompt, which opencode never stores.
            call.is_reliable = call.kind != "start"
        return call

    def find_transcripts(self, call: HookCall, variables: Mapping[str, str]) -> list[str]:
        """Return the session's path in each database and, when a turn ends, its subagents'."""
        chosen = variables.get(FILE_VARIABLE)
        if not is_safe_file_name(call.session_id) or chosen == ":memory:":
            return []
        root = find_data_folder(variables)
        if chosen:
            databases = [root / chosen]
        else:
            databases = [file for file in root.glob("*.db") if is_database(file.name)]
        paths = [str(file / call.session_id) for file in databases or [root / "opencode.db"]]
        if call.kind in ("turn-end", "end"):
            for path in list(paths):
                with suppress(OSError):
                    paths += database.list_subagents(path)
        return paths


HOOKS = OpencodeHooks()
