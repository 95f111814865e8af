"""Leases mail to the hook, waiter or relay that delivers it, and applies their receipts.

A crash may repeat mail, but loses none.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from recalletta.mail import ipc, presence, render
from recalletta.mail.directory import Member, SessionDirectory
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import truncate_middle, wrap_in_block

BUDGET_BYTES = 9800  # bytes in one delivery, other context included; agents cut at 10,000
MAX_WAKE_UPS = 10  # in a row, without the user typing
_LEASE_SECONDS = 5.0  # a hook has ended well before
_MAX_MESSAGE_BYTES = (
    9000  # bytes; later redaction may make a message longer than it was allowed to be
)


class MailBatch(NamedTuple):
    """Text to deliver to a session, and the token of the lease on the mail in it."""

    text: str = ""
    token: str = ""  # of the lease, for the receipt; empty if the text has no mail


def lease_batch(
    directory: SessionDirectory,
    member: Member,
    *,
    budget: int = BUDGET_BYTES,
    wakes: bool = False,
    seconds: float = _LEASE_SECONDS,
) -> MailBatch:
    """Lease the oldest waiting messages that fit `budget` bytes, and return them formatted.

    Pending receipts are applied first. The lease lasts `seconds`, and the batch is empty while
    another lease runs, which keeps mail in order. With `wakes`, the delivery counts as a wake-up,
    and the batch is empty once the session has reached its limit of those.
    """
    store = directory.store
    apply_receipts(store)
    if not mail.has_waiting(store, member.id):
        return MailBatch()
    with store.transaction():
        if mail.get_lease_seconds_left(store, member.id) or (
            wakes and has_reached_wake_limit(store, member)
        ):
            return MailBatch()
        batch = []
        parts = [render.HEADING]
        budget -= render.count_bytes(wrap_in_block(render.HEADING))
        for waiting in list_deliverable(directory, member):
            part = render.format_message(waiting)
            if render.count_bytes(part) > _MAX_MESSAGE_BYTES:
                part = truncate_middle(part, _MAX_MESSAGE_BYTES // 4)
            budget -= render.count_bytes(part) + 1
            if budget < 0:
                break
            batch.append(waiting)
            parts.append(part)
        if not batch:
            return MailBatch()
        return MailBatch(wrap_in_block("\n".join(parts)), mail.lease(store, batch, seconds, wakes))


def list_deliverable(directory: SessionDirectory, member: Member) -> list[mail.MailRow]:
    """Return a session's waiting mail, except that of senders that are now excluded or isolated."""
    waiting = mail.list_waiting(directory.store, member.id)
    senders = {message.sender for message in waiting if message.sender}
    blocked = {sender for sender in senders if not directory.may_receive_from(member, sender)}
    return [message for message in waiting if message.sender not in blocked]


def has_reached_wake_limit(store: Store, member: Member) -> bool:
    """Return whether mail has woken a session so often that it must now wait for the user to type."""
    return mail.count_wake_ups(store, member.id, member.presence.typed_at) >= MAX_WAKE_UPS


def apply_receipts(store: Store) -> None:
    """Mark the mail of each receipt as delivered in the store, and delete the receipt's file."""
    for token, at in read_receipts().items():
        mail.acknowledge(store, token, at)
        with suppress(FileNotFoundError):  # another process was first
            os.unlink(os.path.join(ipc.get_folder(ipc.RECEIPTS_FOLDER), token))


def read_receipts() -> dict[str, int]:
    """Return the tokens of the receipts that are not applied yet, each with its time."""
    found = {}
    for token in ipc.list_files(ipc.RECEIPTS_FOLDER):
        with suppress(FileNotFoundError):
            path = os.path.join(ipc.get_folder(ipc.RECEIPTS_FOLDER), token)
            found[token] = os.stat(path).st_mtime_ns // 1_000_000
    return found


def overlay_receipts(store: Store, messages: list[mail.MailRow]) -> list[mail.MailRow]:
    """Return the messages as they would be with the receipts applied, without writing to the store."""
    delivered_at = {
        message.id: at
        for token, at in read_receipts().items()
        for message in mail.list_leased(store, token)
    }
    return [replace(m, delivered_at=delivered_at.get(m.id, m.delivered_at)) for m in messages]


def prune(store: Store) -> None:
    """Delete old mail, and the presence files of long-ended sessions that have no mail left."""
    mail.prune(store)
    presence.prune(mail.list_correspondents(store))
