"""The `mail` table. A message waits, is leased to a process, and is then delivered."""

from collections.abc import Sequence

from msgspec import Struct

from recalletta import times
from recalletta.model import Json, new_id
from recalletta.store import outbox
from recalletta.store.database import Store, placeholders

RETENTION_DAYS = 30
_MAX_LEASE = times.MINUTE  # one that ends later was made before the clock was put back
_WAITING = "recipient = ? AND delivered_at IS NULL"


class MailRow(Struct):
    """A stored message between sessions. `sender` and `agent` are None for the user at a terminal."""

    id: str
    sender: str | None
    agent: str | None
    recipient: str
    text: str
    sent_at: int
    delivered_at: int | None = None

    @property
    def state(self) -> str:
        """Return "delivered" or "waiting"."""
        return "delivered" if self.delivered_at else "waiting"

    def json(self) -> Json:
        """Return the message as the commands print it with `--json`."""
        return {
            "id": self.id,
            "from": self.sender,
            "from_agent": self.agent,
            "to": self.recipient,
            "text": self.text,
            "state": self.state,
            "sent_at": times.to_iso(self.sent_at),
            "delivered_at": times.to_iso(self.delivered_at) if self.delivered_at else None,
        }


def add(store: Store, sender: str | None, agent: str | None, recipient: str, text: str) -> MailRow:
    """Store a new message, queue it for upload, and return it."""
    mail = MailRow(new_id(), sender, agent, recipient, text, times.now())
    with store.transaction():
        last = store.value("SELECT max(number) FROM mail WHERE sender IS ?", sender) or 0
        number = max(last + 1, mail.sent_at)  # so it still rises once the earlier ones are pruned
        store.run(
            """INSERT INTO mail (id, machine, sender, agent, number, recipient, text, sent_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            mail.id,
            store.machine,
            sender,
            agent,
            number,
            recipient,
            text,
            mail.sent_at,
        )
        outbox.add_rows(store, "mail", "id = ?", mail.id)
    return mail


def select(store: Store, condition: str, *values: object) -> list[MailRow]:
    """Return the messages that meet an SQL condition, oldest first."""
    query = f"SELECT {', '.join(MailRow.__struct_fields__)} FROM mail WHERE {condition} ORDER BY pk"
    return [MailRow(*row) for row in store.rows(query, *values)]


def list_sent(store: Store, sender: str | None) -> list[MailRow]:
    """Return the messages that a session sent, or every message for None, oldest first."""
    return select(store, "? IS NULL OR sender = ?", sender, sender)


def list_received(store: Store, recipient: str | None) -> list[MailRow]:
    """Return the messages addressed to a session, or every message for None, oldest first."""
    return select(store, "? IS NULL OR recipient = ?", recipient, recipient)


def list_leased(store: Store, token: str) -> list[MailRow]:
    """Return the undelivered messages that were leased under this token, oldest first."""
    return select(store, "lease = ? AND delivered_at IS NULL", token)


def list_waiting(store: Store, recipient: str) -> list[MailRow]:
    """Return a session's undelivered messages, oldest first."""
    return select(store, _WAITING, recipient)


def has_waiting(store: Store, recipient: str) -> bool:
    """Return whether a session has any undelivered message."""
    return bool(store.value(f"SELECT 1 FROM mail WHERE {_WAITING}", recipient))


def list_waiting_recipients(store: Store) -> list[str]:
    """Return the ids of the sessions that have undelivered mail."""
    return store.column("SELECT DISTINCT recipient FROM mail WHERE delivered_at IS NULL")


def list_correspondents(store: Store) -> set[str]:
    """Return the ids of the sessions that sent or were sent any stored message, and None if the
    user sent one from a terminal.
    """
    return set(store.column("SELECT sender FROM mail UNION SELECT recipient FROM mail"))


def get_lease_seconds_left(store: Store, recipient: str) -> float:
    """Return the seconds left of the lease on a session's waiting mail, or 0 if there is none."""
    until = store.value(f"SELECT max(leased_until) FROM mail WHERE {_WAITING}", recipient) or 0
    left = until - times.now()
    return left / times.SECOND if 0 < left <= _MAX_LEASE else 0


def lease(store: Store, batch: Sequence[MailRow], seconds: float, wakes: bool) -> str:
    """Reserve messages for one deliverer for some seconds, and return the token that acknowledges
    or releases them.

    `wakes` records that this delivery wakes the recipient, for `count_wake_ups`.
    """
    token = new_id()
    ids = [mail.id for mail in batch]
    store.run(
        f"UPDATE mail SET lease = ?, leased_until = ?, woke = ? WHERE id IN ({placeholders(ids)})",
        token,
        times.now() + int(seconds * times.SECOND),
        wakes,
        *ids,
    )
    return token


def acknowledge(store: Store, token: str, at: int) -> None:
    """Mark the messages of a lease as delivered at this time, and queue that change for upload."""
    leased = "lease = ? AND delivered_at IS NULL"
    with store.transaction():
        outbox.add_rows(store, "mail", leased, token)
        store.run(f"UPDATE mail SET delivered_at = max(?, sent_at) WHERE {leased}", at, token)


def release(store: Store, token: str) -> None:
    """End a lease early, so that its undelivered messages can be leased again."""
    store.run("UPDATE mail SET leased_until = 0 WHERE lease = ? AND delivered_at IS NULL", token)


def count_wake_ups(store: Store, recipient: str, since: int) -> int:
    """Return how many deliveries have woken a session since a time."""
    query = "SELECT count(DISTINCT lease) FROM mail WHERE recipient = ? AND delivered_at > ?"
    return int(store.value(f"{query} AND woke", recipient, since))


def prune(store: Store) -> None:
    """Delete the messages that were sent more than 30 days ago, delivered or not."""
    oldest = times.now() - RETENTION_DAYS * times.DAY
    if (store.value("SELECT sent_at FROM mail ORDER BY pk") or oldest) < oldest:
        store.run("DELETE FROM mail WHERE sent_at < ?", oldest)
