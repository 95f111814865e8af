"""Which service this store uploads to."""

from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from recalletta.errors import RecallettaError
from recalletta.store import credentials, outbox
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.sync.remote import Remote

_SECRET = "service"


class Account(Struct):
    url: str
    user: str
    epoch: str  # changes when the service has lost what it had
    key: str  # masked


class Outage(Struct):
    """The long retry schedule. It is stored, so that a restart does not cause a storm."""

    since: int
    failures: int
    tried_at: int
    retry_at: int
    error: str


def mask(key: str) -> str:
    return f"rcl_••••{key[-4:]}"


def current(store: Store) -> Account | None:
    return msgspec.convert(store.get("service"), Account | None)


def outage(store: Store) -> Outage | None:
    return msgspec.convert(store.get("outage"), Outage | None)


def adopt(store: Store, account: Account) -> None:
    """Upload to this account. If it is not the one that has our history, queue all of that."""
    with store.transaction():
        before = current(store)
        store.set("service", account)
        store.set("outage", None)
        if not before or (before.user, before.epoch) != (account.user, account.epoch):
            store.run("DELETE FROM outbox")
            outbox.add_everything(store)


def log_in(store: Store, account: Account, key: str) -> None:
    credentials.save(_SECRET, key)
    adopt(store, account)


def log_out(store: Store) -> None:
    with store.transaction():
        store.set("service", None)
        store.set("outage", None)
        store.run("DELETE FROM outbox")
    credentials.delete(_SECRET)


def connect(store: Store) -> "Remote":
    from recalletta.sync.remote import Remote, ServiceError

    if not (account := current(store)):
        raise RecallettaError(
            "You are not logged in to a service. Everything is kept on this machine.",
            fix="recalletta login URL --key KEY",
        )
    if not (key := credentials.load(_SECRET)):
        raise ServiceError(
            f"The key for {account.url} is missing, or the keychain is locked.",
            f"recalletta login {account.url} --key KEY",
        )
    return Remote(account.url, key)
