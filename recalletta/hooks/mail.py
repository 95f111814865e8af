"""What a hook adds for mail: the session's own id, and the messages that wait for it."""

import sqlite3
from contextlib import suppress

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.context import delivery_log
from recalletta.mail import delivery, presence, render
from recalletta.mail.delivery import Parcel
from recalletta.mail.directory import Directory
from recalletta.model import stable_id
from recalletta.store import mail
from recalletta.store.database import Store
from recalletta.text import joined, storable

_ID_GIVEN, _ID_OWED = "id", "id-owed"  # marks


def added(store: Store, config: Config, agent: Agent, call: HookCall, context: str) -> Parcel:
    """The context, with whatever of these is due and fits."""
    directory = Directory(store, config)
    here = presence.get(stable_id(agent.name, storable(call.session_id)))
    if not (here and config.hook_inject_context and directory.policy.allows(here.cwd)):
        return Parcel(context)
    if _is_id_due(config, call, here.id):
        context = joined(context, render.own_id(here.id))
    if not (call.is_heard and call.is_reliable and mail.has_waiting(store, here.id)):
        return Parcel(context)
    with suppress(sqlite3.OperationalError):  # locked or full: the mail waits, the context does not
        if member := directory.member(here):
            delivery.settle(store)
            if call.kind == "prompt" and delivery.is_worn_out(store, member):
                return Parcel(context)  # or the user would have typed it, which ends that
            room = delivery.ROOM - render.size(context)
            parcel = delivery.take(directory, member, room=room, wakes=call.takes_follow_up)
            return Parcel(joined(context, parcel.text), parcel.token)
    return Parcel(context)


def _is_id_due(config: Config, call: HookCall, session: str) -> bool:
    if call.kind == "turn-end" or _ID_GIVEN in (marks := delivery_log.marks(session)):
        return False
    if call.kind == "start" and not call.is_heard:
        delivery_log.add(session, _ID_OWED, run=call.run)
        return False
    is_owed = _ID_OWED in marks or bool(call.lost_start)
    is_due = call.kind == "start" or (is_owed and config.hook_inject_prompt)
    if is_due:
        delivery_log.add(session, _ID_GIVEN, run=call.run)
    return is_due
