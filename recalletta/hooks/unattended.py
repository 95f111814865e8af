"""Detects, at a hook, whether a person or a script drives the agent."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.agents.parser import SessionFacts, UnknownRecord
from recalletta.errors import RecallettaError
from recalletta.hooks.request import HookEvent
from recalletta.rules import unattended

_FIRST_RECORDS = 20
_LOCAL_MODES = 3  # the index of the local modes in the result of `tcgetattr`


def record_attendance(event: HookEvent, *, has_prompt: bool) -> None:
    """Record whether a person or a script drives the event's session, if the event shows which.

    The evidence is the agent's command line, environment, terminal or transcript. Without
    `has_prompt`, only a script is recorded. Subagents are skipped.
    """
    agent, call, variables = event.agent, event.call, event.variables
    if call.in_subagent or not call.session_id:
        return
    session = event.session
    host = event.host
    if call.is_unattended or agent.process.is_unattended(
        host.read_command() if host else [], variables
    ):
        unattended.record(session, is_attended=False)
    elif not has_prompt:
        return  # its interface may not be up yet, and there is no prompt to vouch for
    elif host:
        is_attended = not agent.process.needs_terminal or _has_raw_terminal(host.pid)
        unattended.record(session, is_attended=is_attended)
    elif (
        not agent.transcripts.records_unattended
        or agent.process.attended_variables.items() & variables.items()
    ):
        unattended.record(session, is_attended=True)
    elif facts := _read_first_facts(agent, call):  # else the transcript tells, once it is stored
        unattended.record(session, is_attended=not facts.unattended)


def _has_raw_terminal(pid: int) -> bool:
    """Return whether a process has put its terminal in raw mode, as a full-screen interface does.

    `cat report | gemini` has no flag that shows it to be headless. Windows gives no way to look, so
    there this is always True.
    """
    if os.name == "nt":
        return True
    import termios

    with suppress(psutil.Error, OSError, termios.error):
        streams = [f"/proc/{pid}/fd/{number}" for number in (0, 1)]
        if os.path.isdir(f"/proc/{pid}"):
            terminal, output = map(os.readlink, streams)
        else:
            terminal = output = psutil.Process(pid).terminal() or ""
        if terminal == output and terminal.startswith(("/dev/pts/", "/dev/tty")):
            descriptor = os.open(terminal, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                return not termios.tcgetattr(descriptor)[_LOCAL_MODES] & termios.ICANON
            finally:
                os.close(descriptor)
    return False


def _read_first_facts(agent: Agent, call: HookCall) -> SessionFacts | None:
    """Return the session's facts from a transcript's first 20 records, or None if those name no
    folder.
    """
    for path in filter(agent.transcripts.is_transcript, call.transcripts):
        parser = agent.transcripts.parser(Path(path), SessionFacts(), {})
        with suppress(OSError, RecallettaError):
            if not agent.transcripts.status(path):
                continue
            for record in islice(agent.transcripts.records(Path(path), 0), _FIRST_RECORDS):
                with suppress(UnknownRecord, TypeError, ValueError, AttributeError, LookupError):
                    list(parser.feed(record))
                if parser.facts.cwd:
                    return parser.facts
    return None
