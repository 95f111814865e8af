"""Tells whether a tool call is worth a lookup. With no daemon, most hooks load no more than this."""

import os
from dataclasses import replace

from recalletta.agents.hooks import ToolUse
from recalletta.context.delivery_log import DeliveryLog
from recalletta.hooks.request import HookEvent
from recalletta.text import to_storable

_MAX_FILES = 8  # of one call


def find_lookup(event: HookEvent) -> ToolUse | None:
    """Return a call's failed command, and the whole paths of its files that are new to the session.

    Return None if it has neither, or if no hint could reach the agent.
    """
    call, tool = event.call, event.call.tool
    if not (call.session_id and call.accepts_context):
        return None
    paths = [to_storable(os.path.normpath(os.path.join(call.cwd, path))) for path in tool.files]
    new_files = DeliveryLog(event.reader).list_new_files(paths)[:_MAX_FILES] if paths else []
    if new_files or (tool.failed_command and tool.output):
        return replace(tool, files=new_files)
    return None


def is_idle_call(event: HookEvent | None) -> bool:
    """Return whether an event is a tool call with nothing to look up."""
    return bool(event and event.call.kind == "tool" and not find_lookup(event))
