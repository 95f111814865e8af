"""The request that `recalletta-hook` sends, and the event that is read from it."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from recalletta import agents
from recalletta.agents import records
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.daemon_client import parse_timeout
from recalletta.model import Json, stable_id
from recalletta.text import strip_injected

if TYPE_CHECKING:
    from recalletta.mail.agent_process import AgentProcess


@dataclass(frozen=True)
class HookEvent:
    """One event of an agent, with what the hook's process knew about its surroundings."""

    agent: Agent
    call: HookCall
    variables: dict[str, str]  # from the hook's environment
    parent: int  # the pid of the process that started the hook, or 0 if that is unknown
    installed_for: str  # the agent that the hook was installed for; another may have run it

    @property
    def session(self) -> str:
        """Return our id for the event's session."""
        return stable_id(self.agent.name, self.call.session_id)

    @cached_property
    def host(self) -> "AgentProcess | None":
        """Return the agent's process that ran the hook, or None if there is none to be seen."""
        from recalletta.mail import agent_process

        return agent_process.find_nearest(self.parent, [self.agent])

    @property
    def reader(self) -> str:
        """Return our id for the session that reads the answer: a subagent's own, or the event's."""
        return stable_id(self.agent.name, self.call.subagent_id or self.call.session_id)


@dataclass(frozen=True)
class HookRequest:
    """A hook's request, decoded.

    It is sent as the agent's name and `NAME=value` pairs, each ended by NUL; then one more NUL;
    then the agent's payload.
    """

    agent: Agent | None  # None if the name is not in the registry
    variables: dict[str, str]
    payload: Json | None  # None if it is not a JSON object
    installed_for: str

    @staticmethod
    def decode(data: bytes) -> "HookRequest":
        """Parse the bytes that a hook sent, and work out which agent really ran the hook."""
        head, _, body = data.partition(b"\0\0")
        name, *pairs = os.fsdecode(head).split("\0")
        variables = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
        payload = records.parse(body)
        if payload is not None and "event" in variables:
            payload["hook_event_name"] = variables["event"]
        return HookRequest(
            agents.identify_hook_caller(name, payload or {}, variables), variables, payload, name
        )

    def read_event(self) -> HookEvent | None:
        """Return the event, or None if the agent is unknown or has no kind for this event.

        A garbled payload counts as the end of a turn, so that a finished turn is still captured.
        """
        if not self.agent:
            return None
        call = self._read_call(self.agent)
        if not call:
            return None
        pid = self.variables.get("parent", "")
        parent = int(pid) if pid.isdecimal() else 0
        return HookEvent(self.agent, call, self.variables, parent, self.installed_for)

    def _read_call(self, agent: Agent) -> HookCall | None:
        """Parse the payload into a call, with its transcripts, its run's id and only the user's own
        prompt.

        Return None for an event that we ignore. A garbled payload counts as the end of a turn.
        """
        if self.payload is None:  # a tool call's may have been cut off at the limit of its size
            return None if "tool" in self.variables else HookCall("turn-end", event="")
        if not (call := agent.hooks.parse(self.payload)):
            return None
        if call.kind != "tool":
            call.transcripts = agent.hooks.find_transcripts(call, self.variables)
        call.run = self.variables.get("run", "")
        deadline = self.variables.get("RECALLETTA_HOOK_DEADLINE", "")
        call.deadline_seconds = parse_timeout(deadline, call.deadline_seconds)
        # Mail that woke the agent is not a prompt.
        call.prompt = strip_injected(call.prompt).strip()
        return call
