"""What a hook's event means given those before it: a repeat, or a start that is due."""

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.context import delivery_log
from recalletta.model import stable_id

_SAME_EVENT_MS = 10_000


def admit(agent: Agent, call: HookCall, label: str) -> bool:
    """False for an event that another agent's hook has just brought, and that would speak twice."""
    if call.may_be_start:
        opened = stable_id(agent.name, call.session_id, "opened")
        if not delivery_log.marks(opened) and delivery_log.add(opened, call.kind, run=call.run):
            call.kind = "start"
    speaks = call.kind in ("start", "prompt") or call.takes_follow_up
    return not (agent.runs_hooks_of and speaks and _is_repeat(agent, call, label))


def note_start(agent: Agent, call: HookCall) -> None:
    """Keep which run of a hook has the session's start context to deliver."""
    if call.kind == "start" and call.source not in ("resume", "fork"):
        _entrust(agent, call, "compact" if call.source == "compact" else "startup")


def take_over_start(agent: Agent, call: HookCall) -> None:
    """If that run was lost, a prompt delivers in its place."""
    if call.kind != "prompt" or delivery_log.was_lost(call.run):
        return
    run, _, source = "".join(delivery_log.in_order(_starts(agent, call))[-1:]).partition(":")
    if delivery_log.was_lost(run) and _entrust(agent, call, source):
        call.lost_start = source


def _starts(agent: Agent, call: HookCall) -> str:
    return stable_id(agent.name, call.session_id, "starts")


def _entrust(agent: Agent, call: HookCall, source: str) -> bool:
    """A run can be met twice, by its note and by its request."""
    starts, mark = _starts(agent, call), f"{call.run}:{source}"
    is_new = bool(call.run) and not call.in_subagent and mark not in delivery_log.marks(starts)
    return is_new and delivery_log.add(starts, mark)


def _is_repeat(agent: Agent, call: HookCall, label: str) -> bool:
    """The hooks may run at once, so each adds its mark and the order of the file decides."""
    arrivals, now = stable_id(agent.name, call.session_id, "arrivals"), times.now()
    delivery_log.add(arrivals, f"{call.kind}:{label}:{now}")
    for kind, first, at in (
        m.split(":") for m in delivery_log.in_order(arrivals) if m.count(":") == 2
    ):
        if kind == call.kind and at.isdecimal() and now - int(at) < _SAME_EVENT_MS:
            return first != label
    return False
