"""Answering a waiter, in the daemon or, when there is none, as the waiter's child.

A question is `open`, `reopen` or `take` on a line, then a `hooks.Request`. The answer is `end`;
`wait`, the session and its agent's pid; `later` and seconds; or `mail` and a token, then the text.
"""

import math
import os
import sys

from recalletta import config
from recalletta.hooks.request import HookEvent, HookRequest
from recalletta.mail import agent_process, delivery, presence
from recalletta.mail.directory import Directory
from recalletta.model import stable_id
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import storable

_END = b"end"
_BUSY_SECONDS = 2.0
_HOOK_SECONDS = 2.0
_HELD_SECONDS = 60.0


def answer(question: bytes) -> bytes:
    step, _, data = question.partition(b"\n")
    event = HookRequest.decode(data).read_event()
    if not (event and event.agent.waking.by_waiter):
        return _END
    agent, call = event.agent, event.call
    settings = config.load(event.variables)
    if not settings.hook_inject_context:
        return _END
    if not presence.is_wanted(settings, call):
        return _END
    session = stable_id(agent.name, storable(call.session_id))
    here = presence.get(session)
    if step != b"take":
        opened = _open(event, session)
        if opened == _END or call.kind != "prompt":
            return opened
        # This one is for a turn that gets interrupted. The prompt's own hook would dismiss it.
        if step == b"open":
            return _later(_HOOK_SECONDS)
        return opened if here and here.reported == "working" else _END
    if not here:  # the start hook has yet to run, and will ring
        return _later(math.inf)
    if here.reported == "ended" and call.kind != "start":
        return _END
    with Store(_BUSY_SECONDS) as store:
        directory = Directory(store, settings)
        if not ((member := directory.member(here)) and member.state == "idle"):
            # Without a daemon, nobody rings after a pause or an interrupt.
            return _later(_HELD_SECONDS if mail.has_waiting(store, session) else math.inf)
        if (parcel := delivery.take(directory, member, wakes=True)).token:
            return f"mail\t{parcel.token}\n{parcel.text}".encode()
        return _later(mail.leased_seconds(store, session) or math.inf)


def _open(event: HookEvent, session: str) -> bytes:
    """A headless run waits for its hooks, even this one, so it gets no waiter."""
    agent = event.agent
    host = agent_process.above(event.parent, [agent])
    expected = agent.process.attended_variables.items()
    if any(event.variables.get(name, value) != value for name, value in expected):
        return _END
    if host and any(word in agent.process.headless_flags for word in host.command()):
        return _END
    return f"wait\t{session}\t{host.pid if host else 0}".encode()


def _later(seconds: float) -> bytes:
    return f"later\t{seconds}".encode()


if __name__ == "__main__":
    os.umask(0o077)
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read()))
