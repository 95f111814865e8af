"""What each hook event does: one function for each kind of event, and the table of them.

The same code runs in the daemon and, when there is none, in the hook's own process. To add an
event, add its kind to `HookKind`, a function to `HANDLERS` and a line to each agent's table.

A handler first spools the transcript. That needs neither the settings nor the store, so a fault in
those loses no turn. Slow imports come after it, for the same reason. The events that come in
mid-turn are different: see `hooks.mid_turn`.
"""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from recalletta import config, hook_log
from recalletta.agents.hooks import HookKind
from recalletta.capture import spool
from recalletta.context.delivery_log import DeliveryLog
from recalletta.errors import RecallettaError
from recalletta.hooks import dedupe, mid_turn, unanswered
from recalletta.hooks.request import HookEvent, HookRequest
from recalletta.hooks.result import (
    CaptureSession,
    FollowUp,
    HookResult,
    KeepGitStatus,
    LearnFromPrompt,
    PostponeDigest,
    UpdateIndex,
    WakeIdleSessions,
    plan_logging,
)
from recalletta.hooks.runtime import Runtime
from recalletta.store.database import describe_error
from recalletta.store.privacy import workspaces
from recalletta.text import join_blocks, to_storable

if TYPE_CHECKING:
    from recalletta.mail.presence import State

_PRE_COMPACT_SECONDS = 0.5  # for storing the transcript before the agent compacts it

# Returns None for an event that another hook has already handled.
Handler = Callable[[HookEvent, Runtime], HookResult | None]


def handle(data: bytes, runtime: Runtime) -> HookResult:
    """Decode a hook's request, run its event's handler, and return the result formatted for its
    agent.

    An unknown agent, a duplicate or an event without a handler gets no text, and a late run counts
    as missed. For an agent without a start event, the first prompt is handled as the start. A
    handler's exception becomes the result's outcome. After a fault, a start also gets a notice that
    sessions are not being saved.
    """
    request = HookRequest.decode(data)
    if not request.agent:
        return HookResult(event="unknown", outcome="unknown agent")
    event = request.read_event()
    if not event or event.call.kind not in HANDLERS:
        return HookResult(outcome=hook_log.MISSED if runtime.is_late else hook_log.OK)
    call = event.call
    if call.may_be_start and not runtime.is_late and dedupe.claim_first_prompt(event):
        call.kind = "start"

    outcome = hook_log.OK if call.event else "its input was not a JSON object"
    fault = runtime.capture_error
    try:
        result = HANDLERS[call.kind](event, runtime)
    except Exception as error:
        outcome = fault = describe_error(error)
        result = HookResult()
    if result is None:
        return HookResult()
    if runtime.is_late:
        return HookResult(event=call.kind, outcome=hook_log.MISSED)

    text = result.text
    if fault and call.kind == "start":
        from recalletta.hooks import fault_notice

        text = join_blocks(text, fault_notice.claim_notice(event, fault))
    output = json.dumps(event.agent.hooks.format_output(call, text)).encode() if text else b""
    return replace(result, text=text, event=call.kind, outcome=outcome, output=output)


def _handle_start(event: HookEvent, runtime: Runtime) -> HookResult | None:
    """Register a session that starts, and return its start context, its own id and its leased mail.

    First spool its transcripts, and record its presence and whether a person drives it; a late run
    stops there. Then ingest the spool if there is no daemon, replay unanswered requests, and record
    what this run delivers. The follow-ups postpone the digest and log the context. Return None for
    a duplicate event.
    """
    call = event.call
    if not runtime.is_late and dedupe.record_and_check_duplicate(event):
        return None
    _spool_transcripts(event)
    from recalletta.hooks import unattended

    unattended.record_attendance(event, has_prompt=call.may_be_start)
    if call.source == "compact":  # it can come in mid-turn, so it says nothing of the state
        has_mailbox = _record_presence(event, None, is_start=True)
    else:
        state: State = "working" if call.may_be_start else "idle"
        has_mailbox = _record_presence(event, state, is_start=True, is_user_present=True)
    if runtime.is_late:
        return HookResult()
    if runtime.is_alone:
        runtime.capture_spooled()  # first, so that the context includes the latest sessions
    replay_unanswered()
    dedupe.assign_start(event)

    from recalletta.context import injection
    from recalletta.hooks import mail
    from recalletta.store import injections

    settings = config.load(event.variables)
    store = runtime.store
    erasure_count = injections.count_erasures(store)
    log = DeliveryLog(event.reader, call.run)
    context = injection.build_for_start(store, runtime.index, settings, event.agent, call, log)
    follow_ups = [
        PostponeDigest(event.session),
        KeepGitStatus(call.cwd),
        *plan_logging(event, context, erasure_count),
    ]
    if not has_mailbox:
        return HookResult(context.text, follow_ups=follow_ups)
    text, receipt = mail.append_at_start(store, settings, event, context.text)
    return HookResult(text, receipt, follow_ups)


def _handle_prompt(event: HookEvent, runtime: Runtime) -> HookResult | None:
    """Mark the session as working, and return the rules, hint and leased mail that go with a
    prompt.

    First spool its transcripts, record whether a person drives it, and dismiss its mail waiter; a
    late run stops there. Then replay unanswered requests, and add any start context that never
    reached the agent. The follow-ups postpone the digest, log the context and learn from the
    prompt. Return None for a duplicate event.
    """
    call = event.call
    if not runtime.is_late and dedupe.record_and_check_duplicate(event):
        return None
    _spool_transcripts(event)
    from recalletta.hooks import unattended

    unattended.record_attendance(event, has_prompt=True)
    has_mailbox = _record_presence(
        event, "working", is_user_present=bool(call.prompt), dismiss_waiter=True
    )
    if runtime.is_late:
        return HookResult()
    replay_unanswered()  # a start that ran out of time while loading has left nothing else
    lost_start = dedupe.claim_lost_start(event)

    from recalletta.context import injection
    from recalletta.hooks import mail
    from recalletta.store import injections

    settings = config.load(event.variables)
    store = runtime.store
    erasure_count = injections.count_erasures(store)
    log = DeliveryLog(event.session, call.run)
    context = injection.build_for_prompt(
        store, runtime.index, settings, event.agent, call, log, lost_start
    )
    follow_ups = [
        PostponeDigest(event.session),
        *plan_logging(event, context, erasure_count),
        *_plan_learning(event, runtime, settings),
    ]
    if not has_mailbox:
        return HookResult(context.text, follow_ups=follow_ups)
    text, receipt = mail.append_at_prompt(
        store, settings, event, context.text, is_start_lost=bool(lost_start)
    )
    return HookResult(text, receipt, follow_ups)


def _handle_turn_end(event: HookEvent, runtime: Runtime) -> HookResult | None:
    """Spool the transcripts, mark the session as idle, and return follow-ups to capture its turn
    and wake idle sessions.

    For an agent that turns the hook's answer into its next prompt, also lease and return its mail,
    or return None if the event is a duplicate.
    """
    call = event.call
    if call.accepts_follow_up and not runtime.is_late and dedupe.record_and_check_duplicate(event):
        return None
    _spool_transcripts(event)
    has_mailbox = _record_presence(event, "idle")
    follow_ups: list[FollowUp] = [
        CaptureSession(event.agent, event.session, call.transcripts, can_wait=False),
        WakeIdleSessions(),  # mail may have come during the turn
        KeepGitStatus(call.cwd),
    ]
    if runtime.is_late or not (has_mailbox and call.accepts_follow_up):
        return HookResult(follow_ups=follow_ups)
    from recalletta.hooks import mail

    settings = config.load(event.variables)
    text, receipt = mail.lease_at_turn_end(runtime.store, settings, event)
    return HookResult(text, receipt, follow_ups)


def _handle_pre_compact(event: HookEvent, runtime: Runtime) -> HookResult:
    """Spool the transcripts and ingest them for up to half a second, before the agent compacts.

    The start after the compaction can then recall the session's goal. The result has no text, and
    its follow-ups postpone the digest and update the index. A late run only spools. Broken settings
    raise an error.
    """
    _spool_transcripts(event)
    if runtime.is_late:
        return HookResult()
    from recalletta.capture.ingest import Ingest

    config.load(event.variables)  # raises if the settings are broken
    ingest = Ingest(runtime.store)
    deadline = time.monotonic() + _PRE_COMPACT_SECONDS
    for path in filter(event.agent.transcripts.is_transcript, event.call.transcripts):
        ingest.read(event.agent, path, lambda _: time.monotonic() < deadline)
    return HookResult(follow_ups=[PostponeDigest(event.session), UpdateIndex()])


def _handle_end(event: HookEvent, runtime: Runtime) -> HookResult:
    """Spool the transcripts, mark the session as ended, and dismiss its mail waiter.

    Return a follow-up that captures the session without holding up the exit. `runtime` is unused.
    """
    _spool_transcripts(event)
    _record_presence(event, "ended", dismiss_waiter=True)
    capture = CaptureSession(event.agent, event.session, event.call.transcripts, can_wait=True)
    return HookResult(follow_ups=[capture])


HANDLERS: Mapping[HookKind, Handler] = {
    "start": _handle_start,
    "prompt": _handle_prompt,
    "turn-end": _handle_turn_end,
    "pre-compact": _handle_pre_compact,
    "end": _handle_end,
    "tool": mid_turn.handle_tool,
    "subagent": mid_turn.handle_subagent,
}


def replay_unanswered() -> None:
    """Spool the transcripts of the requests that hooks saved because no daemon answered.

    A saved start is also recorded, so that the next prompt delivers its context if it was lost.
    Each request's file is deleted, and errors are ignored.
    """
    for request in unanswered.drain():
        with suppress(Exception):  # it would fail for ever, and its own hook has reported that
            event = request.read_event()
            if not event or event.call.kind not in HANDLERS:
                continue
            _spool_transcripts(event)
            if event.call.kind == "start" and not dedupe.record_and_check_duplicate(event):
                dedupe.assign_start(event)


def _spool_transcripts(event: HookEvent) -> None:
    """Queue the event's transcripts for capture, and record its workspace folders.

    This also updates the call: its transcript paths are resolved, and the folders that the
    session had open earlier are added to its own.
    """
    call = event.call
    usable = (
        path for path in call.transcripts if os.path.isabs(path) and to_storable(path) == path
    )
    call.transcripts = [os.path.realpath(path) for path in usable]
    with suppress(OSError):  # a full disk; the daemon's own queue or its next rescan makes up
        if call.folders and call.session_id:
            workspaces.save_folders(event.session, call.folders)
            call.folders += workspaces.load_folders(
                event.session
            )  # a closed folder may still be discussed
        for path in call.transcripts or [""]:
            spool.add(event.agent, path)


def _record_presence(
    event: HookEvent,
    state: "State | None",
    *,
    is_start: bool = False,
    is_user_present: bool = False,
    dismiss_waiter: bool = False,
) -> bool:
    """Save the session's state, notify or dismiss its mail waiter, and return whether it can have
    mail.

    A `state` of None keeps the present one; see `presence.record`. With broken settings, do nothing
    and return False.
    """
    from recalletta.mail import presence

    try:
        settings = config.load(event.variables)
    except RecallettaError:  # broken settings, which an event that needs them reports
        return False
    return presence.record(
        settings,
        event.agent,
        event.call,
        lambda: event.host,
        state,
        is_start=is_start,
        is_user_present=is_user_present,
        dismiss_waiter=dismiss_waiter,
    )


def _plan_learning(event: HookEvent, runtime: Runtime, settings: config.Config) -> list[FollowUp]:
    """Return the follow-up that looks for a rule in the prompt, or none if that is not allowed."""
    from recalletta.rules import from_prompts
    from recalletta.store import sessions

    prompt = from_prompts.get_hook_prompt(runtime.store, settings, event.agent, event.call)
    if not prompt:
        return []
    # A prompt repeated in a fork must not confirm a rule. Until its transcript is stored, a
    # session that continues another may be a fork, so its prompts are left to that transcript.
    is_continued = DeliveryLog(prompt.session).is_continued()
    if is_continued and not sessions.get_own(runtime.store, prompt.session):
        return []
    return [LearnFromPrompt(settings, prompt)]
