"""Which service this store syncs with, and how far it has got."""

import os
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from recalletta import credentials, times
from recalletta.errors import RecallettaError
from recalletta.model import Json, stable_id
from recalletta.store import outbox, redaction_patterns, sharing
from recalletta.store.database import Store
from recalletta.store.replication import provenance
from recalletta.sync import backoff
from recalletta.sync.backoff import Direction

if TYPE_CHECKING:
    from recalletta.sync.service_client import Remote, ServiceError

_SECRET = "service"
_MOST_RESTORES = 5  # in an hour
_REST_SECONDS = 300


def _token() -> str:
    return os.urandom(8).hex()


_PROCESS = _token()


class Account(Struct):
    url: str
    user: str
    epoch: str  # changes when the service has lost what it had
    key: str  # masked
    id: str = field(default_factory=_token)  # ours; the same at each login to it
    round: str = ""  # new after each login and restore, which makes replies under way void

    def is_same(self, other: "Account") -> bool:
        """A service that moves keeps its epoch, and one that is restored its address."""
        return self.user == other.user and (self.url == other.url or self.epoch == other.epoch)

    @property
    def login(self) -> tuple[str, str, str]:
        """What a connection is made for."""
        return self.id, self.url, self.key

    @property
    def origin(self) -> str:
        return stable_id(_PROCESS, self.round)


class Position(Struct):
    """How far the feed has been applied."""

    cursor: str | None = None
    is_complete: bool = False
    pulled_at: int | None = None
    version: str = ""  # of the program that pulled


def mask(key: str) -> str:
    return f"rcl_••••{key[-4:]}"


def current(store: Store) -> Account | None:
    return msgspec.convert(store.get("service"), Account | None)


def is_current(store: Store, account: Account) -> bool:
    return bool((now := current(store)) and now.round == account.round)


def note_failure(
    store: Store, account: Account, direction: Direction, error: "ServiceError"
) -> None:
    with store.transaction():
        if (now := current(store)) and now.login == account.login:
            backoff.prolong(store, direction, error)


def position(store: Store) -> Position:
    return msgspec.convert(store.get("position", {}), Position)


def set_aside(store: Store) -> list[Json]:
    rows = store.rows("SELECT kind, id, error FROM set_aside")
    return [{"kind": kind, "id": name, "error": error} for kind, name, error in rows]


def rewind(store: Store) -> None:
    """Have the next pull start from nothing. What is here already is not stored twice."""
    with store.transaction():
        store.set("position", Position(pulled_at=position(store).pulled_at))
        store.set("pull_again", None)
        store.run("DELETE FROM set_aside")


def log_in(store: Store, account: Account, key: str, *, with_pulled: bool = False) -> Account:
    """Sync with this account. Unless it is the present one, all history is queued.

    The caller has told the user that `redact.patterns` will be sent.
    """
    credentials.save(_SECRET, key)
    with store.transaction():
        redaction_patterns.announce(store)
        before = current(store)
        if before and before.is_same(account) and before.epoch == account.epoch and not with_pulled:
            store.set("service", account := replace(account, id=before.id, round=_token()))
            store.set("restores", None)
            backoff.end(store, "upload", "pull")
            return account
        _leave(store)
        former = msgspec.convert(store.get("former_accounts", []), list[Account])
        account = replace(account, id=next((a for a in former if a.is_same(account)), account).id)
        if with_pulled:
            provenance.hand_over(store, account.id)
        return start_over(store, account)


def log_out(store: Store) -> None:
    with store.transaction():
        _leave(store)
    credentials.delete(_SECRET)


def _leave(store: Store) -> None:
    if left := current(store):
        others = [a for a in store.get("former_accounts", []) if a["id"] != left.id]
        store.set("former_accounts", [replace(left, key=""), *others])
    for fact in ("service", "position", "mark", "restores"):
        store.set(fact, None)
    backoff.end(store, "upload", "pull")
    sharing.purge_all(store)
    store.run("DELETE FROM outbox")
    store.run("DELETE FROM set_aside")


def note_restore(store: Store, account: Account, epoch: str) -> Account:
    """The service has lost what it had, so queue everything again. Call it in a transaction."""
    from recalletta.sync.service_client import ServiceError

    now = times.now()
    recent = [at for at in store.get("restores", []) if 0 <= now - at < times.HOUR]
    if len(recent) >= _MOST_RESTORES:
        raise ServiceError(
            f"{account.url} keeps losing what it was sent, so sync rests. Nothing here is lost.",
            "check that all the service's processes use one database, then log in again",
            retry_after=_REST_SECONDS,
        )
    store.set("restores", [*recent, now])
    sharing.keep(store, [])  # the service cannot withdraw what it no longer knows it gave
    return start_over(store, replace(account, epoch=epoch))


def start_over(store: Store, account: Account) -> Account:
    store.set("service", account := replace(account, round=_token()))
    store.set("mark", None)
    rewind(store)
    store.run("DELETE FROM outbox")
    outbox.add_everything(store)
    return account


def required(store: Store) -> Account:
    if account := current(store):
        return account
    raise RecallettaError(
        "You are not logged in to a service. Everything is kept on this machine.",
        fix="recalletta login URL --key KEY",
    )


def connect(store: Store, account: Account | None = None, patience: float = 0) -> "Remote":
    """A key that is not the account's, as in the midst of a login, is sent nowhere."""
    from recalletta.sync.service_client import Remote, ServiceError

    account = account or required(store)
    if not (key := credentials.load(_SECRET)) or mask(key) != account.key:
        raise ServiceError(
            f"The key for {account.url} is missing, or the keychain is locked.",
            f"recalletta login {account.url} --key KEY",
        )
    return Remote(account.url, key, patience)
