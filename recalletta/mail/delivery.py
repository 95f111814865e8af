"""Leasing a session's mail to whoever hands it over. A crash may repeat mail, but loses none."""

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
_LONGEST = 9000  # bytes; later redaction may make a message longer than it was allowed to be


class Parcel(NamedTuple):
    text: str = ""
    token: str = ""  # for its receipt


def take(
    directory: Directory,
    member: Member,
    *,
    budget: int = ROOM,
    wakes: bool = False,
    seconds: float = _LEASE_SECONDS,
) -> Parcel:
    """The oldest messages that fit. One lease at a time is what keeps them in order."""
    store = directory.store
    settle(store)
    if not mail.has_waiting(store, member.id):
        return Parcel()
    with store.transaction():
        if mail.leased_seconds(store, member.id) or (wakes and is_worn_out(store, member)):
            return Parcel()
        batch, parts = [], [render.HEADING]
        budget -= render.size(block(render.HEADING))
        for waiting in deliverable(directory, member):
            part = render.message(waiting)
            if render.size(part) > _LONGEST:
                part = head_and_tail(part, _LONGEST // 4)
            if (budget := budget - render.size(part) - 1) < 0:
                break
            batch.append(waiting)
            parts.append(part)
        if not batch:
            return Parcel()
        return Parcel(block("\n".join(parts)), mail.lease(store, batch, seconds, wakes))


def deliverable(directory: Directory, member: Member) -> list[mail.Mail]:
    """What waits, less that of senders who have since been excluded or isolated."""
    waiting = mail.waiting(directory.store, member.id)
    senders = {message.sender for message in waiting if message.sender}
    withheld = {sender for sender in senders if not directory.may_hear(member, sender)}
    return [message for message in waiting if message.sender not in withheld]


def is_worn_out(store: Store, member: Member) -> bool:
    """Whether it has been woken so often that it must now wait for the user."""
    return mail.wake_ups(store, member.id, member.presence.typed_at) >= MOST_WAKE_UPS


def settle(store: Store) -> None:
    """Enter the receipts that hooks, waiters and relays have left."""
    for token, at in receipts().items():
        mail.acknowledge(store, token, at)
        with suppress(FileNotFoundError):  # another process was first
            os.unlink(os.path.join(ipc.folder("receipts"), token))


def receipts() -> dict[str, int]:
    """Return the tokens of the receipts that are not entered yet, each with its time."""
    found = {}
    for token in ipc.listed("receipts"):
        with suppress(FileNotFoundError):
            path = os.path.join(ipc.folder("receipts"), token)
            found[token] = os.stat(path).st_mtime_ns // 1_000_000
    return found


def with_receipts(store: Store, messages: list[mail.Mail]) -> list[mail.Mail]:
    """Return the messages as `settle` would leave them, for a store that cannot be written."""
    handed_over = {
        message.id: at
        for token, at in receipts().items()
        for message in mail.list_leased(store, token)
    }
    return [replace(m, delivered_at=handed_over.get(m.id, m.delivered_at)) for m in messages]


def prune(store: Store) -> None:
    mail.prune(store)
    presence.prune(mail.correspondents(store))
