"""What there is, what is going on, and whether all is well."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import __version__, agents, times
from recalletta.actions import daemon_control, status
from recalletta.install import manifest
from recalletta.mail.directory import Directory
from recalletta.model import Json
from recalletta.rules import teammates
from recalletta.store import kb, projects, rules, sessions
from recalletta.store.sessions import TOP_LEVEL
from recalletta.web.request_context import Desk, from_home

_LATELY = 5 * times.MINUTE
_LISTED = 6
_MOST_PROBLEMS = 20


class Period(Struct):
    days: Annotated[int, Meta(ge=1, le=366)]


def basics(desk: Desk) -> Json:
    store, scope = desk.store, desk.scope(None)
    within, values = kb.within(scope)
    live = (*rules.select(store, rules.LIVE), *teammates.waiting(store))
    statuses = Counter(rule.status for rule in live if rule.project not in scope.hidden)
    latest = dict(store.rows("SELECT project, max(updated_at) FROM sessions GROUP BY project"))
    return {
        "version": __version__,
        "is_set_up": bool(manifest.load().setups),
        "is_monitoring": bool(daemon_control.watched(store) and daemon_control.pid()),
        "sessions": sessions.count(store, scope),
        "entries": store.value(f"SELECT count(*) FROM entries WHERE {within}", *values),
        "rules": statuses["active"],
        "candidates": statuses["candidate"],
        "agents": store.column("SELECT agent FROM sessions GROUP BY 1 ORDER BY count(*) DESC"),
        "hooked": [name for name, a in agents.AGENTS.items() if "start" in a.hooks.events.values()],
        "projects": [
            {"id": project.id, "name": project.name, "isolated": project.isolated}
            for project in sorted(projects.select(store), key=lambda p: -latest.get(p.id, 0))
        ],
    }


def activity(desk: Desk, ask: Period) -> Json:
    """How many sessions began on each day, by agent and project."""
    today = times.local(times.now()).date()
    days = [str(today - timedelta(back)) for back in reversed(range(ask.days))]
    condition, values = desk.scope(None).condition()
    began = desk.store.rows(
        f"""SELECT started_at, agent, project FROM sessions
        WHERE {condition} AND {TOP_LEVEL} AND started_at >= ?""",
        *(*values, times.parse_span(days[0])[0]),
    )
    counts = Counter((times.day(at), agent, project) for at, agent, project in began)
    return {
        "days": days,
        "counts": [
            {"day": day, "agent": agent, "project": project, "count": count}
            for (day, agent, project), count in counts.items()
            if day <= days[-1]
        ],
    }


def live(desk: Desk) -> Json:
    """Hooks say which sessions run. Of one without hooks, only its transcript's growth tells."""
    daemon_control.stand_in(desk.store)
    scope, members = desk.scope(None), Directory(desk.store, desk.config).members
    running = [
        member.json() | {"is_stored": bool(sessions.key(desk.store, member.id))}
        for member in members
        if member.state != "ended" and member.project.id not in scope.hidden
    ]
    lately = replace(scope, when=(times.now() - _LATELY, times.LATEST), own=True)
    known = {member.id for member in members}
    running += (
        desk.shown(session) | {"state": "active", "is_stored": True}
        for session in sessions.newest(desk.store, lately, _LISTED, "updated_at")
        if session.id not in known
    )
    rest = replace(scope, without=tuple(str(each["id"]) for each in running))
    recent = sessions.newest(desk.store, rest, _LISTED, "updated_at")
    return {"live": running, "recent": [*map(desk.shown, recent)]}


def health(desk: Desk) -> Json:
    state = status.status(desk.store)
    state["store"]["path"] = from_home(state["store"]["path"])
    return state | {
        "problems": state["problems"][:_MOST_PROBLEMS],
        "more_problems": max(0, len(state["problems"]) - _MOST_PROBLEMS),
        "hooks": status.hooks(),
    }
