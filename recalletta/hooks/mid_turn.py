"""The handlers of the events that come in the middle of a turn: a tool call, and a subagent's start.

They only add context. They capture nothing and say nothing of the session's state. Tool calls are
many, so the store is opened, and the lookups are imported, only for a failed command or a file that
is new to the session.
"""

from dataclasses import replace

from recalletta import config
from recalletta.context.delivery_log import DeliveryLog, InMemoryDeliveryLog
from recalletta.hooks import tool_filter
from recalletta.hooks.request import HookEvent
from recalletta.hooks.result import HookResult, plan_logging
from recalletta.hooks.runtime import Runtime


def handle_tool(event: HookEvent, runtime: Runtime) -> HookResult:
    """Return the past fix for a command that failed, or the warnings on files at their first use."""
    if runtime.is_late or not (tool := tool_filter.find_lookup(event)):
        return HookResult()
    settings = config.load(event.variables)
    if not (settings.hook_inject_context and settings.hook_tool_hints):
        return HookResult()

    from recalletta.context import tool_hints
    from recalletta.store import injections

    store = runtime.store
    erasure_count = injections.count_erasures(store)
    if tool.files and not runtime.is_in_daemon:  # whose worker does this
        from recalletta.history import setback_scan

        setback_scan.scan_batch(store)
    call = replace(event.call, tool=tool)
    log = DeliveryLog(event.reader, call.run)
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
