"""Listing live sessions, sending them mail, and listing the mail that was sent or received."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.mail import delivery, directory, presence, send
from recalletta.mail.directory import Member, SessionDirectory
from recalletta.mail.send import Sender
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.store.mail import MailRow

PAUSED = "Memory is paused, and messages with it."


@dataclass(frozen=True)
class MailClient:
    """The session or terminal that uses mail, and the directory of sessions around it."""

    directory: SessionDirectory
    sender: Sender
    member: Member | None  # None for a terminal, or an agent whose session is not known
    get_cwd: Callable[[], str]  # called only when needed, since the folder may have been deleted


class SendResult(NamedTuple):
    """The mail that was stored, and for each recipient a sentence on when it will arrive."""

    sent: list[MailRow]
    forecasts: list[str]


def identify_client(
    store: Store,
    config: Config,
    get_cwd: Callable[[], str],
    session_ids: Collection[str],
    parent_pid: int,
    agent: str | None,
    claimed_id: str = "",
) -> MailClient:
    """Return a mail client for the calling session or terminal. Raise if mail is turned off.

    The session is found from the environment's `session_ids`, the process `parent_pid`, or the id
    that the caller gives as its own (`claimed_id`). An agent whose session cannot be found still
    counts as `agent`, never as the user.
    """
    directory.require_enabled(config)
    sessions = SessionDirectory(store, config)
    if member := sessions.identify_caller(session_ids, parent_pid, claimed_id):
        sender = Sender.from_member(member)
    else:
        sender = Sender(sessions.resolve_project(get_cwd()), next(iter(session_ids), None), agent)
    return MailClient(sessions, sender, member, get_cwd)


def list_live_sessions(client: MailClient, project: str | None) -> list[Member]:
    """Return the live and the recent sessions that the client may see, of one project or of all."""
    return directory.select_current(_list_reachable(client, project))


def send_to_session(client: MailClient, session_id: str, text: str) -> SendResult:
    """Send mail to the session with this id or id prefix.

    Raise if the client can reach no such session, memory is paused or the sender's folder is
    excluded.
    """
    _require_may_send(client)
    recipient = directory.find_member(session_id, _list_reachable(client, None))
    return _send(client, client.sender, [recipient], text)


def send_to_project(client: MailClient, project: str, text: str) -> SendResult:
    """Send mail to every other live session of the named project.

    Raise if there is none, memory is paused or the sender's folder is excluded.
    """
    _require_may_send(client)
    sender = client.sender
    recipients = send.select_recipients(sender, _list_reachable(client, project))
    if not (sender.agent or sender.project.isolated):
        sender = Sender(recipients[0].project)  # the user, who may name an isolated project
    return _send(client, sender, recipients, text)


def list_mail(client: MailClient, session_id: str | None, *, sent: bool) -> list[MailRow]:
    """Return the mail that a session received or `sent`, oldest first, without delivering any.

    With no `session_id` that is the client's own session, or for a terminal every visible session.
    Receipts of earlier deliveries are first written to the store, unless it is read-only.
    """
    store = client.directory.store
    if not store.is_read_only:
        delivery.apply_receipts(store)
    visible = _list_reachable(client, None)
    session = (
        client.sender.session
        if session_id is None
        else directory.find_member(session_id, visible).id
    )
    stored = mail.list_sent(store, session) if sent else mail.list_received(store, session)
    visible_ids = {member.id for member in visible}
    hidden_ids = {live.id for live in presence.list_all()} - visible_ids
    return [
        message
        for message in delivery.overlay_receipts(store, stored)
        if message.recipient in visible_ids and message.sender not in hidden_ids
    ]


def _require_may_send(client: MailClient) -> None:
    """Raise if memory is paused, or the sender's folder is excluded."""
    policy = client.directory.policy
    if policy.paused:
        raise RecallettaError(f"{PAUSED} Nothing was sent.", fix="recalletta unpause")
    if not policy.allows(client.get_cwd()):
        raise RecallettaError("This folder is excluded from memory. Nothing was sent.")


def _send(client: MailClient, sender: Sender, recipients: list[Member], text: str) -> SendResult:
    """Store the mail for each recipient and notify them. Return it, and when each is likely to get
    it.
    """
    sent = send.send_mail(client.directory, sender, recipients, text)
    return SendResult(
        sent, [send.describe_delivery(client.directory, member) for member in recipients]
    )


def _list_reachable(client: MailClient, project: str | None) -> list[Member]:
    """Return the sessions that the client may see and write to, of one project or of all.

    Only a person, and only by naming it, gets to an isolated project from outside.
    """
    sender, sessions = client.sender, client.directory
    visible = sessions.list_visible(sender.project, to_user=not sender.agent)
    if project is None:
        return visible
    return sessions.filter_by_project(
        project, client.get_cwd(), visible if sender.agent else sessions.all_members
    )
