"""The exchange of privacy choices with the service, which precedes every upload of text."""

from contextlib import suppress

import msgspec

from recalletta import config
from recalletta.errors import RecallettaError
from recalletta.model import PrivacyChoice, kind_of_change
from recalletta.protocol import FeedRequest
from recalletta.store import redaction_patterns
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import local_only
from recalletta.store.replication import deferred, provenance
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.sync import account
from recalletta.sync.account import Account
from recalletta.sync.service_client import ServiceClient, ServiceError


def publish(store: Store, login: Account) -> None:
    """Queue for upload the local-only choices and redaction patterns that the account does not have
    yet.

    First apply any pulled changes that an earlier release deferred. Nothing is sent here.
    """
    _apply_deferred(store)
    local_only.publish_choices(store, provenance.foreign_choices(store, login.id))
    redaction_patterns.publish(store)


def fetch(client: ServiceClient, cursor: str | None = None) -> list[PrivacyChoice]:
    """Fetch the account's privacy choices from the service: all, or at least those after `cursor`.

    Raise ServiceError if the feed does not advance. A 0.1.0 service ignores `only_choices`. Its
    feed has every choice before the first message.
    """
    found: list[PrivacyChoice] = []
    while True:
        page = client.feed(FeedRequest(cursor, only_choices=True))
        own = [change for group in page.groups if not group.share for change in group.changes]
        for change in own:
            with suppress(msgspec.ValidationError):
                found.append(msgspec.convert(change, PrivacyChoice))
        if not page.more or any(change.get("kind") == "message" for change in own):
            return found
        if page.cursor == cursor:
            raise ServiceError(f"The feed of {client.url} is stuck.", "check its log")
        cursor = page.cursor


def apply_fetched(store: Store, login: Account, fetched: list[PrivacyChoice]) -> None:
    """Store and back up the fetched privacy choices that are new here, unless the login has
    changed.

    In any case, first apply the changes that an earlier release deferred, and afterwards flag as
    local-only the chosen projects and their copies. The feed's cursor does not move.
    """
    _apply_deferred(store)
    changed = [
        choice
        for choice in fetched
        if account_choices.merge_with_stored(store, choice) != account_choices.get(store, choice.id)
    ]
    if changed:
        with store.transaction():
            if account.is_current(store, login):
                ChangeReceiver(store, config.load(), pulled=True).apply(changed)
                provenance.record_pulled(
                    store, [(kind_of_change(c), c.id) for c in changed], login.id
                )
        store.back_up_choices()
    local_only.flag_chosen(store)
    local_only.flag_copies(store)


def _apply_deferred(store: Store) -> None:
    """Apply the changes that an earlier release pulled but did not understand.

    The feed's cursor is already past them, so they will not arrive again.
    """
    if deferred.has_untried_unknown(store):
        ChangeReceiver(store, config.load(), pulled=True).apply([])


def fetch_and_apply(store: Store, login: Account, client: ServiceClient) -> None:
    """Fetch the account's privacy choices and apply them.

    Raise ServiceError if one of the account's redaction patterns cannot be used on this machine.
    """
    apply_fetched(store, login, fetch(client, account.get_position(store).cursor))
    if not all(map(redaction_patterns.is_valid, redaction_patterns.account_patterns(store))):
        raise ServiceError(redaction_patterns.INVALID, redaction_patterns.INVALID_FIX)


def refresh(store: Store) -> None:
    """Connect, then fetch and apply the account's privacy choices. Do nothing without a login.

    Raise RecallettaError if that fails, since no text may leave the machine before they are known.
    """
    if not (login := account.get_current(store)):
        return
    try:
        with account.connect(store, login) as client:
            fetch_and_apply(store, login, client)
    except ServiceError as error:
        message = f"Nothing is sent until your account's privacy choices are known. {error}"
        raise RecallettaError(message, fix=error.fix) from None
