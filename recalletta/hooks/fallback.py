"""Handles a hook event in the hook's own process, when no daemon answers."""

from contextlib import suppress

from recalletta import config
from recalletta.context import delivery_log
from recalletta.errors import RecallettaError
from recalletta.hooks import handler
from recalletta.hooks.result import (
    CaptureSession,
    FollowUp,
    HookResult,
    LearnFromPrompt,
    LogInjection,
)
from recalletta.hooks.runtime import Runtime
from recalletta.store.database import describe_error


def answer(request: bytes, *, is_alone: bool, is_late: bool, is_tool: bool = False) -> bytes:
    """Handle a hook's request, do its follow-up work inline, and return the encoded result.

    First replay the saved unanswered requests and, if there is neither input nor daemon, repair the
    installed hooks. If a follow-up fails, the result has only that error. `is_alone` means that no
    daemon will start. `is_late` means that a daemon used up the hook's time without answering, so
    the event is only recorded. For the event of a tool call (`is_tool`), nothing is replayed.
    """
    if not is_tool:
        handler.replay_unanswered()
    if is_alone and request.endswith(b"\0\0"):  # no input: the command may lack its braces
        from recalletta.install import upgrade

        upgrade.upgrade_installation()
    with Runtime(is_alone=is_alone, is_late=is_late) as runtime:
        result = handler.handle(request, runtime)
        try:
            for follow_up in result.follow_ups:
                _run_follow_up(follow_up, runtime)
        except Exception as error:
            result = HookResult(event=result.event, outcome=describe_error(error))
    return result.encode()


def _run_follow_up(follow_up: FollowUp, runtime: Runtime) -> None:
    """Do a follow-up that cannot be left to a daemon or a later command, and ignore any other.

    An injection is logged and a prompt is queued for learning, if the store can be written. Only
    when no daemon will start are rules extracted here, and a finished turn captured and indexed,
    which also deletes old delivery logs.
    """
    match follow_up:
        case CaptureSession(can_wait=False) if runtime.is_alone:
            from recalletta.capture import refresh_derived

            runtime.capture_spooled()
            refresh_derived.refresh(runtime.store, config.load(), runtime.index, wait=0)
            delivery_log.delete_old()
        case LogInjection(injection, erasure_count):
            from recalletta.store import injections

            with runtime.store.optional_write(), suppress(RecallettaError):
                injections.add(runtime.store, config.load(), injection, erasure_count)
        case LearnFromPrompt(settings, prompt):
            from recalletta.rules import from_prompts

            with runtime.store.optional_write():  # else its transcript will bring it up again
                if (
                    from_prompts.queue_hook_prompt(runtime.store, settings, prompt)
                    and runtime.is_alone
                ):
                    from_prompts.extract_english(runtime.store, settings)
