"""What each hook event does, in the daemon or, when there is none, in the hook's own process."""

import json
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recalletta import agents, config, daemon_client, hook_log, paths
from recalletta.agents import records
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.capture import spool
from recalletta.context import delivery_log
from recalletta.errors import RecallettaError
from recalletta.hooks import dedupe
from recalletta.model import Json, stable_id
from recalletta.store.database import Store, describe
from recalletta.store.privacy import policy, workspaces
from recalletta.text import joined, storable, without_ours

_BUSY_SECONDS = 0.3
_SAVE_SECONDS = 0.5


@dataclass(frozen=True)
class Request:
    """Sent as the agent's name and `NAME=value` pairs, each ended by NUL; a NUL; the payload."""

    agent: Agent | None
    variables: dict[str, str]
    payload: Json | None  # None if it is garbled
    label: str  # the agent that the hook was installed for, which need not be the one that ran it

    @staticmethod
    def decode(data: bytes) -> "Request":
        head, _, payload = data.partition(b"\0\0")
        name, *pairs = os.fsdecode(head).split("\0")
        variables = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
        if (parsed := records.parse(payload)) is not None and "event" in variables:
            parsed["hook_event_name"] = variables["event"]
        return Request(agents.host(name, parsed or {}, variables), variables, parsed, name)

    @property
    def parent(self) -> int:
        """The pid of the process that started the hook, or 0 if the hook did not say."""
        return int(pid) if (pid := self.variables.get("parent", "")).isdecimal() else 0

    def call(self) -> HookCall | None:
        """None for an event that is not ours. Garbled input may have been the end of a turn."""
        if self.payload is None:
            return HookCall("turn-end", event="")
        if not (self.agent and (call := self.agent.hooks.parse(self.payload))):
            return None
        call.transcripts = self.agent.hooks.find_transcripts(call, self.variables)
        call.run = self.variables.get("run", "")
        return call


Enqueue = Callable[[Agent, HookCall], None]
Speak = Callable[[Store, Agent, HookCall, config.Config], str]


def answer(data: bytes, enqueue: Enqueue, speak: Speak, fault: str | None = None) -> bytes:
    """The event, the outcome, the characters injected and any mail's receipt; then the output.

    Capture comes first and needs neither settings nor store, so no fault of theirs loses a turn.
    `fault` says why transcripts are not being stored at present.
    """
    request = Request.decode(data)
    if not (agent := request.agent):
        return _reply("unknown", "unknown agent")
    if not (call := request.call()) or not dedupe.admit(agent, call, request.label):
        return _reply("other", hook_log.OK)
    outcome = hook_log.OK if call.event else "its input was not a JSON object"
    context = receipt = ""
    try:
        _point(agent, call)
        has_mailbox = _announce(agent, call, request)
        enqueue(agent, call)
        if call.kind in ("start", "prompt"):
            spool_notes()  # a start that ran out of time while loading has left nothing else
            dedupe.note_start(agent, call)
            dedupe.take_over_start(agent, call)
        context, receipt = _act(agent, call, request.variables, speak, has_mailbox)
    except Exception as error:
        outcome = fault = describe(error)
    if fault and call.kind == "start" and call.is_heard and _may_notify(call, request.variables):
        from recalletta.context import injection

        context = joined(context, injection.notice(fault))
    output = json.dumps(agent.hooks.format_output(call, context)).encode() if context else b""
    return _reply(call.kind, outcome, len(context), receipt) + output


def spool_notes() -> None:
    """Turn the notes of hooks, oldest first, into pointers in the spool."""
    for note in sorted(Path(paths.data_dir(), daemon_client.NOTES_FOLDER).glob("*[0-9a-f]")):
        with suppress(OSError):
            request = Request.decode(note.read_bytes())
            with suppress(Exception):  # it would fail for ever, and its own hook has reported that
                _spool_note(request)
            note.unlink()


def _spool_note(request: Request) -> None:
    if (call := request.call()) and (agent := request.agent):
        _point(agent, call)
        if call.kind == "start" and dedupe.admit(agent, call, request.label):
            dedupe.note_start(agent, call)


def answer_in_process(data: bytes, *, is_alone: bool, is_late: bool) -> bytes:
    """`is_alone`: no daemon will come. `is_late`: one has used up the time without answering."""
    spool_notes()
    if is_alone and data.endswith(b"\0\0"):  # no input: the command may lack its braces
        from recalletta.install import upgrade

        upgrade.run()

    def catch_up(_: Agent, call: HookCall) -> None:
        if is_alone and call.kind in ("start", "turn-end"):
            from recalletta.capture import refresh_derived
            from recalletta.rules import from_prompts
            from recalletta.search.index import Index

            with Store(_BUSY_SECONDS) as store:
                spool.drain(store)
                from_prompts.catch_up(store, settings := config.load())
                if call.kind == "turn-end":
                    refresh_derived.settle(store, settings, Index(), wait=0)
                    delivery_log.drop_old()

    def speak(store: Store, agent: Agent, call: HookCall, settings: config.Config) -> str:
        from recalletta.context import injection
        from recalletta.hooks import teaching
        from recalletta.rules import from_prompts
        from recalletta.search.index import Index
        from recalletta.store import injections

        def keep(given: injections.Injection, as_of: float) -> None:
            with store.if_writable(), suppress(RecallettaError):
                injections.add(store, config.load(), given, as_of)

        context = injection.give(store, Index(), settings, agent, call, keep)
        if prompt := teaching.prompt_of(store, settings, agent, call):
            with store.if_writable():  # else its transcript will bring it up again
                if from_prompts.note(store, settings, prompt) and is_alone:
                    from_prompts.extract_english(store, settings)
        return context

    if not is_late:
        return answer(data, catch_up, speak)
    request = Request.decode(data)
    if (call := request.call()) and request.agent:
        _point(request.agent, call)
        _announce(request.agent, call, request)
    return _reply(call.kind if call else "other", hook_log.MISSED)


def _reply(event: str, outcome: str, characters: int = 0, receipt: str = "") -> bytes:
    return f"{event}\t{' '.join(storable(outcome).split())}\t{characters}\t{receipt}\n".encode()


def _point(agent: Agent, call: HookCall) -> None:
    usable = (path for path in call.transcripts if os.path.isabs(path) and storable(path) == path)
    call.transcripts = [os.path.realpath(path) for path in usable]
    with suppress(OSError):  # a full disk; the daemon's own queue or its next rescan makes up
        if call.folders and call.session_id:
            workspaces.note(session := stable_id(agent.name, call.session_id), call.folders)
            call.folders += workspaces.of(session)  # one that was closed may still be discussed
        for path in call.transcripts or [""]:
            spool.add(agent, path)


def _announce(agent: Agent, call: HookCall, request: Request) -> bool:
    """Record the session's state, and say whether it can have mail."""
    from recalletta.hooks import unattended
    from recalletta.mail import presence  # only now that the transcript is in the spool

    unattended.observe(agent, call, request.variables, request.parent)
    call.prompt = without_ours(call.prompt).strip()  # a wake-up is not the user's
    try:
        return presence.note(config.load(request.variables), agent, call, request.parent)
    except RecallettaError:  # broken settings, which an event that needs them reports
        return False


def _act(
    agent: Agent, call: HookCall, variables: dict[str, str], speak: Speak, has_mailbox: bool
) -> tuple[str, str]:
    """The context, and the receipt for any mail in it."""
    if call.kind in ("turn-end", "end") and not (has_mailbox and call.takes_follow_up):
        return "", ""
    from recalletta.hooks import mail

    settings = config.load(variables)
    with Store(_BUSY_SECONDS) as store:
        if call.kind == "pre-compact":
            _save(store, agent, call)
            return "", ""
        context = "" if call.takes_follow_up else speak(store, agent, call, settings)
        if not has_mailbox:
            return context, ""
        return mail.added(store, settings, agent, call, context)


def _save(store: Store, agent: Agent, call: HookCall) -> None:
    from recalletta.capture.ingest import Ingest

    ingest, deadline = Ingest(store), time.monotonic() + _SAVE_SECONDS
    for path in filter(agent.transcripts.is_transcript, call.transcripts):
        ingest.read(agent, path, lambda _: time.monotonic() < deadline)


def _may_notify(call: HookCall, variables: dict[str, str]) -> bool:
    """Word of a fault is injected text too, so it obeys whatever can still be read."""
    if call.in_subagent:
        return False
    try:
        settings = config.load(variables)
    except RecallettaError:
        is_muted = config.is_false(variables.get(config.variable("hook.inject_context"), ""))
        settings = config.Config(hook_inject_context=not is_muted)
    if not settings.hook_inject_context:
        return False
    try:
        with Store(_BUSY_SECONDS) as store:
            rules = policy.current(store, settings)
    except (RecallettaError, sqlite3.Error, OSError):
        rules = policy.of_settings(settings)
    return rules.allows(*call.workspace)
