"""Adds mail to a hook's text: the session's own id, and the messages that wait for it."""

import sqlite3
from contextlib import suppress

from recalletta.config import Config
from recalletta.context.delivery_log import DeliveryLog
from recalletta.hooks.request import HookEvent
from recalletta.mail import delivery, presence, render
from recalletta.mail.delivery import MailBatch
from recalletta.mail.directory import SessionDirectory
from recalletta.mail.presence import Presence
from recalletta.model import stable_id
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import join_blocks, to_storable


def append_at_start(store: Store, config: Config, event: HookEvent, context: str) -> MailBatch:
    """Return a start context followed by the session's own id and as much of its mail as fits.

    The mail is leased, and the id is recorded as given, so that it is added only once. If the agent
    drops this start's output, the id is left for the next prompt. A session that may get no mail
    has its context returned unchanged.
    """
    directory = SessionDirectory(store, config)
    if not (recipient := _find_recipient(directory, event)):
        return MailBatch(context)
    log = DeliveryLog(recipient.id, event.call.run)
    if not log.has_own_id():
        if event.call.accepts_context:
            log.record_own_id()
            context = join_blocks(context, render.format_own_id(recipient.id))
        else:
            log.defer_own_id()
    return _append_mail(directory, event, recipient, context)


def append_at_prompt(
    store: Store, config: Config, event: HookEvent, context: str, *, is_start_lost: bool
) -> MailBatch:
    """Return a prompt's context followed by as much of the session's mail as fits, which is leased.

    The session's own id comes before the mail, and is recorded as given, if its start could not
    deliver it. No mail is added if the session may get none, or has reached its limit of wake-ups.
    """
    directory = SessionDirectory(store, config)
    if not (recipient := _find_recipient(directory, event)):
        return MailBatch(context)
    log = DeliveryLog(recipient.id, event.call.run)
    is_id_due = not log.has_own_id() and (is_start_lost or log.is_own_id_deferred())
    if is_id_due and config.hook_inject_prompt:
        log.record_own_id()
        context = join_blocks(context, render.format_own_id(recipient.id))
    # A prompt that the user typed has reset the count of wake-ups, so this only stops the others.
    return _append_mail(directory, event, recipient, context, obeys_wake_limit=True)


def lease_at_turn_end(store: Store, config: Config, event: HookEvent) -> MailBatch:
    """Lease and return the session's mail, for an agent that takes it as its next prompt."""
    directory = SessionDirectory(store, config)
    recipient = _find_recipient(directory, event)
    return _append_mail(directory, event, recipient, "") if recipient else MailBatch()


def _find_recipient(directory: SessionDirectory, event: HookEvent) -> Presence | None:
    """Return the session's presence, or None if it has none or nothing may be injected into it."""
    recipient = presence.get(stable_id(event.agent.name, to_storable(event.call.session_id)))
    if (
        recipient
        and directory.config.hook_inject_context
        and directory.policy.allows(recipient.cwd)
    ):
        return recipient
    return None


def _append_mail(
    directory: SessionDirectory,
    event: HookEvent,
    recipient: Presence,
    context: str,
    *,
    obeys_wake_limit: bool = False,
) -> MailBatch:
    """Lease as much waiting mail as fits after the context, and return both with the lease token.

    Pending receipts are applied first. No mail is added if the agent might drop the hook's output,
    if the store is locked or full, or, with `obeys_wake_limit`, if mail has woken the session too
    often in a row.
    """
    store = directory.store
    call = event.call
    if not (call.accepts_context and call.is_reliable and mail.has_waiting(store, recipient.id)):
        return MailBatch(context)
    with suppress(sqlite3.OperationalError):  # locked or full: the mail waits, the context does not
        if member := directory.make_member(recipient):
            delivery.apply_receipts(store)
            if obeys_wake_limit and delivery.has_reached_wake_limit(store, member):
                return MailBatch(context)
            budget = delivery.BUDGET_BYTES - render.count_bytes(context)
            batch = delivery.lease_batch(
                directory, member, budget=budget, wakes=call.accepts_follow_up
            )
            return MailBatch(join_blocks(context, batch.text), batch.token)
    return MailBatch(context)
