"""Sends mail, and tells the sender when it will be delivered."""

from collections.abc import Sequence
from dataclasses import dataclass

from recalletta import agents, daemon_client
from recalletta.errors import RecallettaError, UsageError
from recalletta.mail import delivery, ipc, render
from recalletta.mail.directory import Member, SessionDirectory, may_exchange_mail, select_current
from recalletta.model import SHORT_ID_LENGTH, Project
from recalletta.store import mail, redaction
from recalletta.store.mail import MailRow
from recalletta.text import strip_multiline_blocks, to_printable, to_storable

MAX_BYTES = 8000


@dataclass(frozen=True)
class Sender:
    """Who sends a message: a session, an agent whose session is unknown, or the user at a terminal."""

    project: Project  # its isolation limits where the mail may go
    session: str | None = None
    agent: str | None = None  # None for a terminal

    @staticmethod
    def from_member(member: Member) -> "Sender":
        """Return the sender for a session in the mail directory."""
        return Sender(member.project, member.id, member.presence.agent)


def make_too_long_error() -> UsageError:
    """Return the error for a message that is over the size limit."""
    return UsageError(
        f"A message holds at most {MAX_BYTES:,} bytes, counting 2 more for each line. "
        "Nothing was sent.",
        fix="shorten it, or put the details in a file and send its path",
    )


def select_recipients(sender: Sender, members: Sequence[Member]) -> list[Member]:
    """Return the members that are live, or remote and active in the last day, except the sender.

    Raise RecallettaError if there are none.
    """
    if live := [
        m for m in select_current(members) if m.state != "ended" and m.id != sender.session
    ]:
        return live
    raise RecallettaError(
        "No other session is live in a project of that name. Nothing was sent.",
        fix="recalletta sessions",
    )


def send_mail(
    directory: SessionDirectory, sender: Sender, to: Sequence[Member], text: str
) -> list[MailRow]:
    """Clean and redact a message, store a row for each recipient, notify them and return the rows.

    This also prunes old mail, and starts a daemon if delivery needs one. Nothing is sent, and an
    error is raised, if the text is empty or too long, if privacy forbids a recipient, or if a
    session was forgotten.
    """
    store = directory.store
    if len(text) > MAX_BYTES:
        raise make_too_long_error()
    text = "\n".join(to_printable(to_storable(text).replace("\r\n", "\n")).splitlines())
    text = strip_multiline_blocks(text).strip()
    if not text:
        raise UsageError("The message is empty. Nothing was sent.")
    text = redaction.load(store, directory.config).text(text)
    if render.count_bytes(render.quote(text)) > MAX_BYTES + len("> "):
        raise make_too_long_error()
    is_restricted = sender.agent or sender.project.isolated
    if is_restricted and not all(
        may_exchange_mail(sender.project, member.project) for member in to
    ):
        kind = "an isolated" if sender.project.isolated else "a local-only"
        raise RecallettaError(f"Messages do not leave {kind} project. Nothing was sent.")
    if sender.project.local_only and any(member.is_remote for member in to):
        raise RecallettaError(
            "Messages of a local-only project do not leave this machine. Nothing was sent."
        )
    with store.transaction():
        if any(map(directory.is_forgotten, [sender.session or "", *(m.id for m in to)])):
            raise RecallettaError("The user has had this session forgotten. Nothing was sent.")
        mail.prune(store)
        sent = [mail.add(store, sender.session, sender.agent, member.id, text) for member in to]
    _notify_recipients(to)
    return sent


def describe_delivery(directory: SessionDirectory, member: Member) -> str:
    """Return the sentences that confirm a message was sent, and say when its recipient will get it."""
    if member.is_remote:
        when = f"It is {member.state_label}, and may have ended since."
        if daemon_client.is_disabled():
            when += " The message leaves with the next `recalletta sync`."
    elif member.state == "ended":
        when = "It has ended, so the message waits until it is resumed."
    elif delivery.has_reached_wake_limit(directory.store, member):
        when = "It has been woken too often in a row, so the message waits for the user's prompt."
    else:
        when = f"It is {member.state}."
    return f"Sent to {member.presence.agent} session {member.id[:SHORT_ID_LENGTH]}. {when}"


def _notify_recipients(to: Sequence[Member]) -> None:
    """Notify the recipients' waiters and the daemon, and start a daemon if delivery needs one."""
    for member in to:
        ipc.notify_waiter(member.id)
    idle = (agents.AGENTS.get(m.presence.agent) for m in to if m.state == "idle")
    needs_daemon = any(agent and agent.waking.arguments for agent in idle)
    needs_daemon |= any(member.is_remote for member in to)
    if (
        not daemon_client.is_disabled()
        and daemon_client.try_call("mail", 0.5) is None
        and needs_daemon
    ):
        daemon_client.start_on_demand()
