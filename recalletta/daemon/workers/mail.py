"""Waking idle sessions that have mail and no waiter, and ringing again for those that have one."""

import logging
import os
import subprocess
import time
from pathlib import Path

from recalletta import agents, config
from recalletta.agents.base import Agent
from recalletta.daemon.workers.worker import Worker
from recalletta.mail import delivery, ipc, presence
from recalletta.mail.directory import Directory, Member
from recalletta.store import mail
from recalletta.store.database import Store

_IDLE_SECONDS = 30.0
_WORKING_SECONDS = 3.0  # between looks at a session whose turn may end without a hook
_COMMAND_SECONDS = 15.0
_PRUNE_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Waker:
    def __init__(self) -> None:
        self.worker = Worker("mail", self._look)
        self._failed: set[tuple[str, int]] = set()  # not tried again before their next event
        self._prune_at = 0.0

    def _look(self, store: Store) -> float:
        delivery.settle(store)
        if time.monotonic() >= self._prune_at:
            delivery.prune(store)
            self._prune_at, self._failed = time.monotonic() + _PRUNE_SECONDS, set()
        if not (expecting := mail.expecting(store)):
            return _IDLE_SECONDS
        settings = config.load()
        if not (settings.messages_enabled and settings.hook_inject_context):
            return _IDLE_SECONDS
        directory, delay = Directory(store, settings), _IDLE_SECONDS
        present = filter(None, map(presence.get, expecting))
        for member in filter(None, map(directory.member, present)):
            if member.state == "working":
                delay = min(delay, _WORKING_SECONDS)
            elif member.state == "idle":
                ipc.ring(member.id)  # its sender may have died before ringing
                if (member.id, member.presence.seen_at) not in self._failed:
                    self._queue(directory, member)
                delay = min(delay, mail.leased_seconds(store, member.id) or delay)
        return delay

    def _queue(self, directory: Directory, member: Member) -> None:
        """Have the agent's own command begin a turn, if the session runs where that reaches."""
        here, agent = member.presence, agents.AGENTS.get(member.presence.agent)
        if not (agent and agent.waking.arguments and here.host):
            return
        if agent.waking.server_flag not in (server := here.host.command()):
            return
        parcel = delivery.take(directory, member, wakes=True, seconds=_COMMAND_SECONDS + 5)
        if not parcel.token:
            return
        words = (
            w.format(session=here.session_id, text=parcel.text) for w in agent.waking.arguments
        )
        if _succeeds([server[0], *words], _environment(agent, here.transcript)):
            ipc.leave_receipt(parcel.token)
            delivery.settle(directory.store)
        else:
            log.info("%s could not be woken; its mail waits for the next prompt", agent.name)
            mail.release(directory.store, parcel.token)
            self._failed.add((member.id, here.seen_at))


def _environment(agent: Agent, transcript: str) -> dict[str, str]:
    """Ours, but with the settings folder that the session's transcript lies in."""
    above = Path(transcript).parents
    homes = ({agent.home_variable: str(folder)} for folder in above)
    fitting = (
        home for home in homes if any(root in above for root in agent.transcripts.roots(home))
    )
    return dict(os.environ) | next(fitting, {})


def _succeeds(command: list[str], environment: dict[str, str]) -> bool:
    nowhere = subprocess.DEVNULL
    try:
        done = subprocess.run(
            command,
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            env=environment,
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
