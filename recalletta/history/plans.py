"""Links a plan to the sessions that carry it out. Links that no agent recorded go by its text."""

from recalletta.model import Session
from recalletta.store import sessions, structure
from recalletta.store.database import Store


def find_planning_session(store: Store, session: Session) -> Session | None:
    """Return the stored session that made the plan that this one carries out, or None.

    Unless the agent named it, it is the last one in the project that proposed the same plan before.
    """
    if session.planned_in:
        source = sessions.get(store, session.planned_in)
        return source if source and source.owner == session.owner else None
    if not (plan := structure.get_opening_plan(store, session.id)):
        return None
    same = structure.list_with_same_plan(store, session.project, [plan])
    for other in sorted(same, key=lambda other: -other.at):
        is_earlier = other.at <= plan.at and other.session != session.id
        if is_earlier and other != structure.get_opening_plan(store, other.session):
            source = sessions.get(store, other.session)
            if source and source.owner == session.owner:
                return source
    return None


def list_implementing_sessions(store: Store, session: Session) -> list[Session]:
    """Return the sessions that carry out a plan of this one, oldest first."""
    plans = structure.list_of_type(store, session.id, "plan")
    same = structure.list_with_same_plan(store, session.project, plans)
    candidates = {other.id: other for other in structure.list_planned_in(store, session.id)}
    for key in {plan.session for plan in same} - {session.id}:
        if other := sessions.get(store, key):
            candidates[key] = other
    found = (
        other
        for other in candidates.values()
        if (source := find_planning_session(store, other)) and source.id == session.id
    )
    return sorted(found, key=lambda other: other.started_at)
