"""The notice that tells an agent, as its session starts, that sessions are not being saved."""

import sqlite3

from recalletta import config, times
from recalletta.context import delivery_log
from recalletta.errors import RecallettaError
from recalletta.hooks.request import HookEvent
from recalletta.hooks.runtime import BUSY_SECONDS
from recalletta.model import stable_id
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.text import wrap_in_block

_NOTICE = (
    "recalletta, the user's memory tool, is not saving sessions at present. "
    "Mention once that `recalletta doctor` shows why; do not run it yourself."
)


def claim_notice(event: HookEvent, fault: str) -> str:
    """Return the notice that sessions are not being saved, and record that it was given today.

    Return "" if it may not be injected, or was already given today for this fault.
    """
    if not _may_inject(event):
        return ""
    is_first_today = delivery_log.claim_once(stable_id(times.format_day(times.now()), fault))
    return wrap_in_block(_NOTICE) if is_first_today else ""


def _may_inject(event: HookEvent) -> bool:
    """Return whether the event takes context, and the settings and privacy policy allow injecting
    it.

    A subagent gets none. Broken settings fall back on the environment and the defaults, and an
    unreadable store on the settings alone.
    """
    if event.call.in_subagent or not event.call.accepts_context:
        return False
    try:
        settings = config.load(event.variables)
    except RecallettaError:
        is_muted = config.is_false(
            event.variables.get(config.env_variable("hook.inject_context"), "")
        )
        settings = config.Config(hook_inject_context=not is_muted)
    if not settings.hook_inject_context:
        return False
    try:
        with Store(BUSY_SECONDS) as store:
            privacy = policy.load(store, settings)
    except (RecallettaError, sqlite3.Error, OSError):
        privacy = policy.from_settings(settings)
    return privacy.allows(*event.call.workspace)
