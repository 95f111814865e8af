"""Exchanging privacy choices with the service, before any text leaves this machine."""

from contextlib import suppress

import msgspec

from recalletta import config
from recalletta.errors import RecallettaError
from recalletta.model import Choice, kind_of
from recalletta.protocol import FeedRequest
from recalletta.store import redaction_patterns
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import local_only
from recalletta.store.replication import deferred, provenance
from recalletta.store.replication.serialize import Receiver
from recalletta.sync import account
from recalletta.sync.account import Account
from recalletta.sync.service_client import Remote, ServiceError


def publish(store: Store, known: Account) -> None:
    """Queue the choices of this machine that the account does not have yet."""
    _apply_kept(store)
    local_only.publish(store, provenance.foreign_choices(store, known.id))
    redaction_patterns.publish(store)


def fetch(remote: Remote, cursor: str | None = None) -> list[Choice]:
    """Return the account's choices, or at least those that follow `cursor` in the feed.

    A 0.1.0 service ignores `only_choices`. Its feed has every choice before the first message.
    """
    found: list[Choice] = []
    while True:
        page = remote.feed(FeedRequest(cursor, only_choices=True))
        own = [change for group in page.groups if not group.share for change in group.changes]
        for change in own:
            with suppress(msgspec.ValidationError):
                found.append(msgspec.convert(change, Choice))
        if not page.more or any(change.get("kind") == "message" for change in own):
            return found
        if page.cursor == cursor:
            raise ServiceError(f"The feed of {remote.url} is stuck.", "check its log")
        cursor = page.cursor


def take(store: Store, known: Account, fetched: list[Choice]) -> None:
    """Apply the fetched choices that are new here. The feed's cursor does not move."""
    _apply_kept(store)
    if news := [
        c for c in fetched if account_choices.merged(store, c) != account_choices.get(store, c.id)
    ]:
        with store.transaction():
            if account.is_current(store, known):
                Receiver(store, config.load(), pulled=True).apply(news)
                provenance.note_pulled(store, [(kind_of(c), c.id) for c in news], known.id)
        store.save_safeguards()
    local_only.enforce(store)
    local_only.enforce_on_copies(store)


def _apply_kept(store: Store) -> None:
    """Apply what an earlier release pulled and did not understand. The cursor is past it."""
    if deferred.has_unknown_due(store):
        Receiver(store, config.load(), pulled=True).apply([])


def learn(store: Store, known: Account, remote: Remote) -> None:
    """Apply the account's present choices. Raises if this machine cannot obey them all."""
    take(store, known, fetch(remote, account.position(store).cursor))
    if not all(map(redaction_patterns.is_valid, redaction_patterns.of_account(store))):
        raise ServiceError(redaction_patterns.INVALID, redaction_patterns.INVALID_FIX)


def refresh(store: Store) -> None:
    """`learn` over a connection of its own, if there is a login."""
    if not (known := account.current(store)):
        return
    try:
        with account.connect(store, known) as remote:
            learn(store, known, remote)
    except ServiceError as error:
        message = f"Nothing is sent until your account's privacy choices are known. {error}"
        raise RecallettaError(message, fix=error.fix) from None
