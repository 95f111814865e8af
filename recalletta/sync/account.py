"""The account that this store syncs with: logging in and out, the feed position, and connecting."""

import os
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from recalletta import credentials, times
from recalletta.errors import RecallettaError
from recalletta.model import stable_id
from recalletta.store import meta, outbox, redaction_patterns, sharing, sync_state
from recalletta.store.database import Store
from recalletta.store.replication import provenance
from recalletta.sync import backoff
from recalletta.sync.backoff import Direction

if TYPE_CHECKING:
    from recalletta.sync.service_client import ServiceClient, ServiceError

_CREDENTIAL_NAME = "service"
_MAX_RESTORES_PER_HOUR = 5
_RESTORE_LOOP_DELAY_SECONDS = 300

# These are written as structs and read back as JSON, which the functions below convert.
_FORMER_ACCOUNTS = meta.Key[object]("former_accounts", ())
_POSITION = meta.Key[object]("position", {})
_RESTORE_TIMES = meta.Key[list[int] | None]("restores", None)
# The service's name for our latest upload. A service that does not know it has been restored.
MARK = meta.Key[str | None]("mark", None)


def _random_token() -> str:
    """Return 16 random hexadecimal digits."""
    return os.urandom(8).hex()


_PROCESS_TOKEN = _random_token()


class Account(Struct):
    """A login to a service, as stored in the `meta` table. The full key is not part of it."""

    url: str
    user: str
    epoch: str  # changes when the service has lost data
    key: str  # masked
    id: str = field(
        default_factory=_random_token
    )  # our own id for the account, stable across logins
    round: str = ""  # renewed by each login and restore, so that replies in flight are ignored

    def is_same(self, other: "Account") -> bool:
        """Return whether both are the same user on the same service.

        A service that moves keeps its epoch, and a restored service keeps its address.
        """
        return self.user == other.user and (self.url == other.url or self.epoch == other.epoch)

    @property
    def connection_identity(self) -> tuple[str, str, str]:
        """Return the id, address and masked key. When any changes, a new connection is needed."""
        return self.id, self.url, self.key

    @property
    def origin(self) -> str:
        """Return the id that tags this process's uploads, so that its feed leaves them out.

        It changes with each login and restore.
        """
        return stable_id(_PROCESS_TOKEN, self.round)


class Position(Struct):
    """How far this store has applied the service's feed."""

    cursor: str | None = None
    is_complete: bool = False
    pulled_at: int | None = None
    version: str = ""  # of the program that pulled


def mask_key(key: str) -> str:
    """Return the key with all but its last four characters hidden, for display."""
    return f"rcl_••••{key[-4:]}"


def get_current(store: Store) -> Account | None:
    """Return the account that is logged in, or None."""
    return msgspec.convert(outbox.ACCOUNT.get(store), Account | None)


def is_current(store: Store, account: Account) -> bool:
    """Return whether no login, logout or restore has happened since `account` was read."""
    stored = get_current(store)
    return bool(stored and stored.round == account.round)


def list_former(store: Store) -> list[Account]:
    """Return the accounts that this store synced with earlier, the latest first."""
    return msgspec.convert(_FORMER_ACCOUNTS.get(store), list[Account])


def record_failure(
    store: Store, account: Account, direction: Direction, error: "ServiceError"
) -> None:
    """Schedule a retry of the upload or pull that failed, unless the login has changed since."""
    with store.transaction():
        stored = get_current(store)
        if stored and stored.connection_identity == account.connection_identity:
            backoff.schedule_retry(store, direction, error)


def get_position(store: Store) -> Position:
    """Return how far the feed has been applied."""
    return msgspec.convert(_POSITION.get(store), Position)


def save_position(store: Store, position: Position) -> None:
    """Store the position up to which the feed has been applied."""
    _POSITION.set(store, position)


def rewind_feed(store: Store) -> None:
    """Make the next pull read the feed from its start, and clear the list of failed changes.

    Changes that are here already are not stored twice.
    """
    with store.transaction():
        save_position(store, Position(pulled_at=get_position(store).pulled_at))
        outbox.PULL_AGAIN.set(store, None)
        sync_state.clear_failed(store)


def log_in(store: Store, account: Account, key: str, *, with_pulled: bool = False) -> Account:
    """Store the key and the account, clear any retry delays, and return the account as stored.

    Unless this only renews the present login, the earlier account's sync state and teammates' data
    are deleted, the feed is rewound, and all history is queued for upload. `with_pulled` includes
    data pulled from other accounts. This records that the user was told that `redact.patterns` will
    be sent, which the caller must have done.
    """
    credentials.save(_CREDENTIAL_NAME, key)
    with store.transaction():
        redaction_patterns.mark_announced(store)
        before = get_current(store)
        if before and before.is_same(account) and before.epoch == account.epoch and not with_pulled:
            account = replace(account, id=before.id, round=_random_token())
            outbox.ACCOUNT.set(store, account)
            _RESTORE_TIMES.set(store, None)
            backoff.reset(store, "upload", "pull")
            return account
        _retire_account(store)
        if former := next((each for each in list_former(store) if each.is_same(account)), None):
            account = replace(account, id=former.id)
        if with_pulled:
            provenance.reassign_all(store, account.id)
        return restart_sync(store, account)


def log_out(store: Store) -> None:
    """Move the account to the former ones, and delete its key, its sync state and teammates' shared
    data.

    The sync state includes the outbox and the feed position. The service is not contacted.
    """
    with store.transaction():
        _retire_account(store)
    credentials.delete(_CREDENTIAL_NAME)


def unset(store: Store) -> None:
    """Delete only the record of the account, so that nothing syncs until the next login."""
    outbox.ACCOUNT.set(store, None)


def _retire_account(store: Store) -> None:
    """Move the present account to the former ones, and delete its sync state and shared data."""
    if present := get_current(store):
        others = [former for former in list_former(store) if former.id != present.id]
        _FORMER_ACCOUNTS.set(store, [replace(present, key=""), *others])
    unset(store)
    _POSITION.set(store, None)
    MARK.set(store, None)
    _RESTORE_TIMES.set(store, None)
    backoff.reset(store, "upload", "pull")
    sharing.purge_all(store)
    sync_state.clear_outbox(store)
    sync_state.clear_failed(store)


def recover_from_restore(store: Store, account: Account, epoch: str) -> Account:
    """Queue everything again for a service that has lost data, and return the account with this
    epoch.

    This also deletes what teammates shared, rewinds the feed and records the time. Raise
    ServiceError instead if that has happened five times within an hour. Call this in a transaction.
    """
    from recalletta.sync.service_client import ServiceError

    now = times.now()
    recent = [at for at in _RESTORE_TIMES.get(store) or [] if 0 <= now - at < times.HOUR]
    if len(recent) >= _MAX_RESTORES_PER_HOUR:
        raise ServiceError(
            f"{account.url} keeps losing what it was sent, so sync rests. Nothing here is lost.",
            "check that all the service's processes use one database, then log in again",
            retry_after=_RESTORE_LOOP_DELAY_SECONDS,
        )
    _RESTORE_TIMES.set(store, [*recent, now])
    # Purge teammates' data: the service cannot withdraw a share that it no longer knows.
    sharing.reconcile(store, [])
    return restart_sync(store, replace(account, epoch=epoch))


def restart_sync(store: Store, account: Account) -> Account:
    """Store and return the account with a new `round`, so that replies still in flight are ignored.

    Also clear the marker of the latest upload, rewind the feed, and refill the outbox with
    everything.
    """
    account = replace(account, round=_random_token())
    outbox.ACCOUNT.set(store, account)
    MARK.set(store, None)
    rewind_feed(store)
    sync_state.clear_outbox(store)
    outbox.add_everything(store)
    return account


def require_current(store: Store) -> Account:
    """Return the account that is logged in, or raise RecallettaError if there is none."""
    if account := get_current(store):
        return account
    raise RecallettaError(
        "You are not logged in to a service. Everything is kept on this machine.",
        fix="recalletta login URL --key KEY",
    )


def connect(store: Store, account: Account | None = None, max_wait: float = 0) -> "ServiceClient":
    """Return a client for the service of `account`, by default the one that is logged in.

    `max_wait` is how many seconds a request may wait for a busy service. Raise RecallettaError
    without a login, and ServiceError if the stored key is missing or is not this account's, as
    during a login, so that a key never goes to the wrong service.
    """
    from recalletta.sync.service_client import ServiceClient, ServiceError

    account = account or require_current(store)
    key = credentials.load(_CREDENTIAL_NAME)
    if not key or mask_key(key) != account.key:
        raise ServiceError(
            f"The key for {account.url} is missing, or the keychain is locked.",
            f"recalletta login {account.url} --key KEY",
        )
    return ServiceClient(account.url, key, max_wait)
