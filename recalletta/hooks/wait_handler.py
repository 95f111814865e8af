"""Answers the requests of `mail.waiter`, in the daemon or else as the waiter's child.

A request is `open`, `reopen` or `take` on a line, then a `HookRequest`. The reply is `end`; `wait`,
the session and its agent's pid; `later` and seconds; or `mail` and a token, then the text.
"""

import math
import os
import sys

from recalletta import config
from recalletta.hooks.request import HookEvent, HookRequest
from recalletta.mail import delivery, presence
from recalletta.mail.directory import SessionDirectory
from recalletta.model import stable_id
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import to_storable

_END = b"end"
_BUSY_SECONDS = 2.0
_HOOK_SECONDS = 2.0
_RECHECK_SECONDS = 60.0  # between checks while mail waits for a busy or paused session


def answer(request: bytes) -> bytes:
    """Return the reply that tells a waiter to end, to wait, to ask again later or to deliver mail.

    Mail in the reply has been leased.
    """
    step, _, data = request.partition(b"\n")
    event = HookRequest.decode(data).read_event()
    if not (event and event.agent.waking.by_waiter):
        return _END
    agent, call = event.agent, event.call
    settings = config.load(event.variables)
    if not settings.hook_inject_context:
        return _END
    if not presence.can_have_mail(settings, call):
        return _END
    session = stable_id(agent.name, to_storable(call.session_id))
    recipient = presence.get(session)
    if step != b"take":
        opened = _build_admission_reply(event, session)
        if opened == _END or call.kind != "prompt":
            return opened
        # A waiter started at a prompt is for a turn that gets interrupted. It first waits for the
        # prompt's own hook to finish, which would dismiss it.
        if step == b"open":
            return _encode_later(_HOOK_SECONDS)
        return opened if recipient and recipient.reported == "working" else _END
    if not recipient:  # the start hook has yet to run, and will notify the waiter
        return _encode_later(math.inf)
    if recipient.reported == "ended" and call.kind != "start":
        return _END
    with Store(_BUSY_SECONDS) as store:
        directory = SessionDirectory(store, settings)
        if not ((member := directory.make_member(recipient)) and member.state == "idle"):
            # Without a daemon, nobody notifies the waiter after a pause or an interrupt.
            return _encode_later(_RECHECK_SECONDS if mail.has_waiting(store, session) else math.inf)
        if (batch := delivery.lease_batch(directory, member, wakes=True)).token:
            return f"mail\t{batch.token}\n{batch.text}".encode()
        return _encode_later(mail.get_lease_seconds_left(store, session) or math.inf)


def _build_admission_reply(event: HookEvent, session: str) -> bytes:
    """Return the `wait` reply for a new waiter, or `end` if the agent is running headless.

    A headless run waits for all of its hooks, so a waiter would keep it from exiting.
    """
    agent = event.agent
    host = event.host
    expected = agent.process.attended_variables.items()
    if any(event.variables.get(name, value) != value for name, value in expected):
        return _END
    if host and any(word in agent.process.headless_flags for word in host.read_command()):
        return _END
    return f"wait\t{session}\t{host.pid if host else 0}".encode()


def _encode_later(seconds: float) -> bytes:
    """Return the reply that tells the waiter to ask again after this long, or when it is notified."""
    return f"later\t{seconds}".encode()


if __name__ == "__main__":
    os.umask(0o077)
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read()))
