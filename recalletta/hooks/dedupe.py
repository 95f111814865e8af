"""Makes sure that context is injected once, although events can come twice or be lost.

Each function keeps a small file for the session, among those of the delivery log.
"""

from recalletta import times
from recalletta.context import delivery_log
from recalletta.hooks.request import HookEvent
from recalletta.model import stable_id

_SAME_EVENT_MS = 10_000


def record_and_check_duplicate(event: HookEvent) -> bool:
    """Record the event's arrival, and return whether another agent's hook brought it just before.

    Cursor runs Claude Code's hooks as well as its own. The two may run at once, so each appends a
    line to a file, and the order decides which was first. For an agent that runs only its own
    hooks, record nothing and return False.
    """
    if not event.agent.runs_hooks_of:
        return False
    arrivals = _make_file_name(event, "arrivals")
    now = times.now()
    delivery_log.append_marks(arrivals, f"{event.call.kind}:{event.installed_for}:{now}")
    marks = (mark.split(":") for mark in delivery_log.read_marks(arrivals) if mark.count(":") == 2)
    for kind, installed_for, at in marks:
        if kind == event.call.kind and at.isdecimal() and now - int(at) < _SAME_EVENT_MS:
            return installed_for != event.installed_for
    return False


def claim_first_prompt(event: HookEvent) -> bool:
    """Record on disk that the session has had a prompt, and return whether this prompt is its
    first.

    This is for agents whose first prompt stands for their start. If that hook run is lost, the next
    prompt gets True instead.
    """
    return delivery_log.claim_once(_make_file_name(event, "opened"), event.call.run)


def assign_start(event: HookEvent) -> None:
    """Record that this hook run must deliver the start context, except for a resume, fork or
    subagent.
    """
    source = event.call.source
    if source not in ("resume", "fork"):
        _record_start_run(event, "compact" if source == "compact" else "startup")


def claim_lost_start(event: HookEvent) -> str:
    """Take over the start context if the hook run that had to deliver it was lost.

    Return that start's source ("startup" or "compact"), or "" if there is nothing to deliver.
    """
    if delivery_log.was_lost(event.call.run):
        return ""
    starts = delivery_log.read_marks(_make_file_name(event, "starts"))
    if not starts:
        return ""
    run, _, source = starts[-1].partition(":")
    return source if delivery_log.was_lost(run) and _record_start_run(event, source) else ""


def _record_start_run(event: HookEvent, source: str) -> bool:
    """Record this hook run as the latest that has the start context to deliver.

    Return False for a subagent, and if the run is already recorded: a run can arrive both as an
    unanswered request and over the socket.
    """
    if not event.call.run or event.call.in_subagent:
        return False
    starts = _make_file_name(event, "starts")
    mark = f"{event.call.run}:{source}"
    return mark not in delivery_log.read_marks(starts) and delivery_log.append_marks(starts, mark)


def _make_file_name(event: HookEvent, purpose: str) -> str:
    """Return the name of the session's file in the delivery log for a purpose, such as "starts"."""
    return stable_id(event.agent.name, event.call.session_id, purpose)
