"""The `session_gaps` table, and the removal of the messages that may retell such a gap.

A session inherits the gaps of those that it continues: its parent, and the one that made its plan.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from recalletta import privacy_gaps
from recalletta.model import Message, Session
from recalletta.privacy_gaps import Gap
from recalletta.store import messages, outbox, sessions, structure, titles
from recalletta.store.database import Store

_RELATED = """WITH RECURSIVE related (id) AS (SELECT ?1
    UNION SELECT sessions.{to} FROM related JOIN sessions ON sessions.{by} = related.id
    UNION SELECT sessions.{also_to} FROM related JOIN sessions ON sessions.{also_by} = related.id)"""
_EARLIER = _RELATED.format(by="id", to="parent", also_by="id", also_to="planned_in")
_LATER = _RELATED.format(by="parent", to="id", also_by="planned_in", also_to="id")


def record_gap(store: Store, session: str, gap: Gap) -> bool:
    """Record what is missing from a session, which need not be stored. Return whether that is news.

    `retract` must then follow.
    """
    upsert = """INSERT INTO session_gaps VALUES (?, ?, FALSE)
        ON CONFLICT DO UPDATE SET gap = excluded.gap WHERE gap < excluded.gap"""
    return bool(store.run(upsert, session, int(gap)).rowcount)


def set_skipped(store: Store, session: str, is_skipped: bool) -> None:
    """Record whether a session's transcript is left unread, as it is while its folder is excluded.

    For so long, the sessions that continue it count it as missing.
    """
    if is_skipped:
        upsert = "INSERT INTO session_gaps VALUES (?, 0, TRUE) ON CONFLICT DO UPDATE SET is_skipped = TRUE"
        store.run(upsert, session)
    else:
        store.run(
            "UPDATE session_gaps SET is_skipped = FALSE WHERE session = ? AND is_skipped", session
        )


def link_pasted_plans(store: Store, session: str) -> None:
    """Set `planned_in` in the user's sessions that began with a plan that this one proposed.

    Some agents record no such link. It can be told by the plan's text only until that is erased.
    """
    if not (planner := sessions.get_own(store, session)):
        return
    opening = structure.get_opening_plan(store, session)
    proposed = [plan for plan in structure.list_of_type(store, session, "plan") if plan != opening]
    for copy in structure.list_with_same_plan(store, planner.project, proposed):
        later = sessions.get_own(store, copy.session)
        is_pasted = copy.session != session and copy == structure.get_opening_plan(
            store, copy.session
        )
        if later and is_pasted and not later.planned_in:
            with outbox.muted(store, False):
                sessions.save(store, replace(later, planned_in=session))


def drop_retellings(store: Store, session: Session, arriving: list[Message]) -> list[Message]:
    """Return the messages that are about to be stored, without those that may retell a gap."""
    if not any(message.type in privacy_gaps.TYPES for message in arriving):
        return arriving
    dropped = {id(message) for message in _find_retellings(store, session, arriving)}
    return [message for message in arriving if id(message) not in dropped]


def retract(store: Store, session: str, *, erase: bool) -> int:
    """Retract the messages that may retell a gap, in a session and in all that continue it. Return
    how many there were.

    The sessions' titles are updated, and the changes are queued for upload even if the outbox is
    muted. `erase` is for what was forgotten: other machines then purge the text at once, and the
    caller must schedule a purge here. Without it, the text was written before the gap.
    """
    count = 0
    for each in sessions.select(store, f"id IN ({_LATER} SELECT id FROM related)", session):
        stored = list(
            messages.select(store, each.id, f"AND {titles.IS_INDEXED_TYPE}", undone_too=True)
        )
        gone = [privacy_gaps.make_erasure(m) for m in _find_retellings(store, each, stored)]
        if not erase:
            revisions = {message.id: message.revision for message in stored}
            gone = [replace(message, revision=revisions[message.id]) for message in gone]
        if gone:
            with outbox.muted(store, False):
                count += messages.save(store, each, gone, None)
    return count


def retract_after_arrival(store: Store, session: str, arrived: Iterable[Message]) -> int:
    """Record any forgotten string in newly stored or redacted messages as a gap, and erase what may
    retell a gap. Return how many messages went, for which the caller must schedule a purge.
    """
    is_due = False
    for message in arrived:
        is_due |= message.type in privacy_gaps.TYPES and not message.retracted
        if privacy_gaps.FORGOTTEN_MARK in message.text:
            is_due |= record_gap(store, session, Gap.TEXT)
    return retract(store, session, erase=True) if is_due else 0


def _find_retellings(store: Store, session: Session, candidates: list[Message]) -> list[Message]:
    """Return those of a session's messages that may retell a gap of its own, or an inherited one."""
    if not candidates:
        return []
    own = store.value("SELECT gap FROM session_gaps WHERE session = ?", session.id) or Gap.NONE
    if sessions.expired_until(store, session.id) >= 0:
        own = max(own, Gap.TEXT)
    of_plan = get_widest_gap(store, session.planned_in)
    gap = Gap(max(own, of_plan, get_widest_gap(store, session.parent)))
    has_lost_plan = of_plan == Gap.SESSION
    return [m for m in candidates if privacy_gaps.may_retell(m, gap, has_lost_plan=has_lost_plan)]


def get_widest_gap(store: Store, earlier: str | None) -> Gap:
    """Return the widest gap in a session and in all that it continues. A forgotten or skipped
    session is missing whole.
    """
    if not earlier:
        return Gap.NONE
    query = f"""{_EARLIER} SELECT max(gap) FROM (
        SELECT iif(is_skipped, ?2, gap) AS gap FROM related CROSS JOIN session_gaps ON session = id
        UNION ALL SELECT ?2 FROM related CROSS JOIN tombstones USING (id))"""
    return Gap(store.value(query, earlier, int(Gap.SESSION)) or 0)
