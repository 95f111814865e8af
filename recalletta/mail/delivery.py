"""Leases mail to the hook, waiter or relay that delivers it, and applies their receipts.

A crash may repeat mail, but loses none.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from recalletta.mail import ipc, presence, render
from recalletta.mail.directory import Directory, Member
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import block, head_and_tail

ROOM = 9800  # bytes in one delivery, other context included; agents cut at 10,000
MOST_WAKE_UPS = 10  # in a row, without the user typing
_LEASE_SECONDS = 5.0  # a hook has ended well before
_MAX_MESSAGE_BYTES = (
    9000  # bytes; later redaction may make a message longer than it was allowed to be
)


class Parcel(NamedTuple):
    """Text to deliver to a session, and the token of the lease on the mail in it."""

    text: str = ""
    token: str = ""  # of the lease, for the receipt; empty if the text has no mail


def take(
    directory: Directory,
    member: Member,
    *,
    budget: int = ROOM,
    wakes: bool = False,
    seconds: float = _LEASE_SECONDS,
) -> Parcel:
    """Lease the oldest waiting messages that fit the budget, and return them formatted.

    The batch is empty while another lease runs, which keeps mail in order. With `wakes`, the
    delivery counts as a wake-up, and the batch is empty once the session has reached its limit of
    those.
    """
    store = directory.store
    settle(store)
    if not mail.has_waiting(store, member.id):
        return Parcel()
    with store.transaction():
        if mail.leased_seconds(store, member.id) or (wakes and is_worn_out(store, member)):
            return Parcel()
        batch = []
        parts = [render.HEADING]
        budget -= render.size(block(render.HEADING))
        for waiting in deliverable(directory, member):
            part = render.message(waiting)
            if render.size(part) > _MAX_MESSAGE_BYTES:
                part = head_and_tail(part, _MAX_MESSAGE_BYTES // 4)
            budget -= render.size(part) + 1
            if budget < 0:
                break
            batch.append(waiting)
            parts.append(part)
        if not batch:
            return Parcel()
        return Parcel(block("\n".join(parts)), mail.lease(store, batch, seconds, wakes))


def deliverable(directory: Directory, member: Member) -> list[mail.Mail]:
    """Return a session's waiting mail, except that of senders that are now excluded or isolated."""
    waiting = mail.waiting(directory.store, member.id)
    senders = {message.sender for message in waiting if message.sender}
    blocked = {sender for sender in senders if not directory.may_hear(member, sender)}
    return [message for message in waiting if message.sender not in blocked]


def is_worn_out(store: Store, member: Member) -> bool:
    """Return whether mail has woken a session so often that it must now wait for the user to type."""
    return mail.wake_ups(store, member.id, member.presence.typed_at) >= MOST_WAKE_UPS


def settle(store: Store) -> None:
    """Mark the mail of each receipt as delivered in the store, and delete the receipt's file."""
    for token, at in receipts().items():
        mail.acknowledge(store, token, at)
        with suppress(FileNotFoundError):  # another process was first
            os.unlink(os.path.join(ipc.folder(ipc.RECEIPTS_FOLDER), token))


def receipts() -> dict[str, int]:
    """Return the tokens of the receipts that are not applied yet, each with its time."""
    found = {}
    for token in ipc.listed(ipc.RECEIPTS_FOLDER):
        with suppress(FileNotFoundError):
            path = os.path.join(ipc.folder(ipc.RECEIPTS_FOLDER), token)
            found[token] = os.stat(path).st_mtime_ns // 1_000_000
    return found


def with_receipts(store: Store, messages: list[mail.Mail]) -> list[mail.Mail]:
    """Return the messages as they would be with the receipts applied, without writing to the store."""
    delivered_at = {
        message.id: at
        for token, at in receipts().items()
        for message in mail.list_leased(store, token)
    }
    return [replace(m, delivered_at=delivered_at.get(m.id, m.delivered_at)) for m in messages]


def prune(store: Store) -> None:
    """Delete old mail, and the presence files of long-ended sessions that have no mail left."""
    mail.prune(store)
    presence.prune(mail.correspondents(store))
