"""The worker that wakes idle sessions that have mail, by their waiter or their agent's command."""

import logging
import os
import subprocess
import time
from pathlib import Path

from recalletta import agents, config
from recalletta.agents.base import Agent
from recalletta.daemon.workers.worker import Worker
from recalletta.mail import delivery, ipc, presence
from recalletta.mail.directory import Member, SessionDirectory
from recalletta.store import mail
from recalletta.store.database import Store

_IDLE_SECONDS = 30.0
_WORKING_SECONDS = 3.0  # between checks of a session whose turn may end without a hook
_COMMAND_SECONDS = 15.0
_PRUNE_SECONDS = 3600.0

log = logging.getLogger(__name__)


class SessionWaker:
    """Watches for mail that waits for an idle session, and wakes that session."""

    def __init__(self) -> None:
        """Create the worker, which is not started yet. Its first run will also prune old mail."""
        self.worker = Worker("mail", self._wake_recipients)
        # Sessions that could not be woken, each with the time of its last event. They are tried
        # again after their next event.
        self._failed: set[tuple[str, int]] = set()
        self._prune_at = 0.0

    def _wake_recipients(self, store: Store) -> float:
        """Wake each idle session that has mail, and return the seconds until the next check.

        It notifies the session's waiter, and runs the agent's wake command unless that has failed
        since the session's last event. Nobody is woken while mail or injection is off. First it
        applies delivery receipts and, once an hour, prunes old mail and clears the record of failed
        commands.
        """
        delivery.apply_receipts(store)
        if time.monotonic() >= self._prune_at:
            delivery.prune(store)
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            self._failed = set()
        if not (recipients := mail.list_waiting_recipients(store)):
            return _IDLE_SECONDS
        settings = config.load()
        if not (settings.messages_enabled and settings.hook_inject_context):
            return _IDLE_SECONDS
        directory = SessionDirectory(store, settings)
        delay = _IDLE_SECONDS
        present = filter(None, map(presence.get, recipients))
        for member in filter(None, map(directory.make_member, present)):
            if member.state == "working":
                delay = min(delay, _WORKING_SECONDS)
            elif member.state == "idle":
                ipc.notify_waiter(member.id)  # its sender may have died before notifying the waiter
                if (member.id, member.presence.seen_at) not in self._failed:
                    self._wake_by_command(directory, member)
                delay = min(delay, mail.get_lease_seconds_left(store, member.id) or delay)
        return delay

    def _wake_by_command(self, directory: SessionDirectory, member: Member) -> None:
        """Lease a session's mail, and deliver it by running the agent's own command that begins a
        turn.

        Do nothing unless the agent has such a command and the session runs in a server that it can
        reach. On success, mark the mail as delivered. On failure, log that, release the mail for
        the next prompt, and remember not to try again before the session's next event.
        """
        recipient = member.presence
        agent = agents.AGENTS.get(recipient.agent)
        if not (agent and agent.waking.arguments and recipient.host):
            return
        if agent.waking.server_flag not in (server := recipient.host.read_command()):
            return
        batch = delivery.lease_batch(directory, member, wakes=True, seconds=_COMMAND_SECONDS + 5)
        if not batch.token:
            return
        words = (
            w.format(session=recipient.session_id, text=batch.text) for w in agent.waking.arguments
        )
        if _run_quietly([server[0], *words], _build_environment(agent, recipient.transcript)):
            ipc.write_receipt(batch.token)
            delivery.apply_receipts(directory.store)
        else:
            log.info("%s could not be woken; its mail waits for the next prompt", agent.name)
            mail.release(directory.store, batch.token)
            self._failed.add((member.id, recipient.seen_at))


def _build_environment(agent: Agent, transcript: str) -> dict[str, str]:
    """Return our environment, with the agent's home variable set to fit the transcript's path."""
    parents = Path(transcript).parents
    homes = ({agent.home_variable: str(folder)} for folder in parents)
    matching = (
        home for home in homes if any(root in parents for root in agent.transcripts.roots(home))
    )
    return dict(os.environ) | next(matching, {})


def _run_quietly(command: list[str], environment: dict[str, str]) -> bool:
    """Run a command with its output discarded, and return whether it exited with 0 in time."""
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
