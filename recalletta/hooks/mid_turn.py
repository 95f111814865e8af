"""The handlers of the events that come in the middle of a turn: a tool call, and a subagent's start.

They only add context. They capture nothing and say nothing of the session's state. Tool calls are
many, so the store is opened, and the lookups are imported, only for a failed command or a file that
is new to the session.
"""

import os
from dataclasses import replace

from recalletta import config
from recalletta.context.delivery_log import DeliveryLog, InMemoryDeliveryLog
from recalletta.hooks.request import HookEvent
from recalletta.hooks.result import HookResult, plan_logging
from recalletta.hooks.runtime import Runtime
from recalletta.text import to_storable

_MAX_FILES = 8  # of one call


def handle_tool(event: HookEvent, runtime: Runtime) -> HookResult:
    """Return the past fix for a command that failed, or the warnings on files at their first use."""
    call, tool = event.call, event.call.tool
    if runtime.is_late or not (call.session_id and call.accepts_context):
        return HookResult()
    log = DeliveryLog(event.reader, call.run)
    paths = [to_storable(os.path.normpath(os.path.join(call.cwd, path))) for path in tool.files]
    new_files = log.list_new_files(paths)[:_MAX_FILES] if paths else []
    if not (new_files or (tool.failed_command and tool.output)):
        return HookResult()
    settings = config.load(event.variables)
    if not (settings.hook_inject_context and settings.hook_tool_hints):
        return HookResult()

    from recalletta.context import tool_hints
    from recalletta.store import injections

    store = runtime.store
    erasure_count = injections.count_erasures(store)
    call = replace(call, tool=replace(tool, files=new_files))
    context = tool_hints.build(store, runtime.index, settings, event.agent, call, log)
    return HookResult(context.text, follow_ups=plan_logging(event, context, erasure_count))


def handle_subagent(event: HookEvent, runtime: Runtime) -> HookResult:
    """Return the user's rules for a subagent that starts."""
    call = event.call
    if runtime.is_late:
        return HookResult()
    from recalletta.context import injection
    from recalletta.store import injections

    settings = config.load(event.variables)
    store = runtime.store
    erasure_count = injections.count_erasures(store)
    # A subagent that has no id yet must not pass for its parent, which has had the rules.
    log = DeliveryLog(event.reader, call.run) if call.subagent_id else InMemoryDeliveryLog("")
    context = injection.build_for_subagent(store, settings, event.agent, call, log)
    return HookResult(context.text, follow_ups=plan_logging(event, context, erasure_count))
