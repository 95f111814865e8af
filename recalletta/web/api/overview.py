"""The dashboard's endpoints for totals, daily activity, live sessions and health."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

from recalletta import __version__, agents, times
from recalletta.actions import daemon_control, status
from recalletta.actions.rules import list_live_rules
from recalletta.install import manifest
from recalletta.mail.directory import SessionDirectory
from recalletta.model import Json
from recalletta.store import activity, kb, projects, sessions
from recalletta.web.request_context import RequestContext, abbreviate_home

_ACTIVE_WINDOW = 5 * times.MINUTE
_MAX_LISTED = 6
_MAX_PROBLEMS = 20


class PeriodRequest(Struct):
    """The number of days to look back."""

    days: Annotated[int, Meta(ge=1, le=366)]


def get_basics(context: RequestContext) -> Json:
    """Return what every page needs: the version, set-up state, totals, agents and projects."""
    store = context.store
    scope = context.build_scope(None)
    statuses = Counter(rule.status for rule in list_live_rules(store, scope))
    latest = activity.get_last_active_by_project(store)
    return {
        "version": __version__,
        "is_set_up": bool(manifest.load().setups),
        "is_monitoring": bool(
            daemon_control.list_watched_agents(store) and daemon_control.get_pid()
        ),
        "sessions": sessions.count(store, scope),
        "entries": kb.count_in(store, scope),
        "rules": statuses["active"],
        "candidates": statuses["candidate"],
        "agents": activity.list_agents_by_use(store),
        "hooked": [name for name, a in agents.AGENTS.items() if "start" in a.hooks.events.values()],
        "projects": [
            {"id": project.id, "name": project.name, "isolated": project.isolated}
            for project in sorted(projects.select(store), key=lambda p: -latest.get(p.id, 0))
        ],
    }


def count_activity(context: RequestContext, request: PeriodRequest) -> Json:
    """Return how many sessions began on each day, by agent and project."""
    today = times.to_local(times.now()).date()
    days = [str(today - timedelta(back)) for back in reversed(range(request.days))]
    since = times.parse_span(days[0])[0]
    began = activity.list_session_starts(context.store, context.build_scope(None), since)
    counts = Counter((times.format_day(at), agent, project) for at, agent, project in began)
    return {
        "days": days,
        "counts": [
            {"day": day, "agent": agent, "project": project, "count": count}
            for (day, agent, project), count in counts.items()
            if day <= days[-1]
        ],
    }


def list_live_sessions(context: RequestContext) -> Json:
    """Return the running sessions and the six latest others, except those of isolated projects.

    First ingest the spooled turns if no daemon runs. Hooks report which sessions run. A session
    without hooks counts if it was active in the last five minutes.
    """
    daemon_control.process_spool_without_daemon(context.store)
    scope = context.build_scope(None)
    members = SessionDirectory(context.store, context.config).local_members
    running = [
        member.json() | {"is_stored": bool(sessions.primary_key(context.store, member.id))}
        for member in members
        if member.state != "ended" and member.project.id not in scope.hidden_projects
    ]
    lately = replace(scope, when=(times.now() - _ACTIVE_WINDOW, times.MAX_TIME), own_only=True)
    known = {member.id for member in members}
    running += (
        context.session_json(session) | {"state": "active", "is_stored": True}
        for session in sessions.list_newest(context.store, lately, _MAX_LISTED, "updated_at")
        if session.id not in known
    )
    rest = replace(scope, hidden_sessions=tuple(str(each["id"]) for each in running))
    recent = sessions.list_newest(context.store, rest, _MAX_LISTED, "updated_at")
    return {"live": running, "recent": [*map(context.session_json, recent)]}


def get_health(context: RequestContext) -> Json:
    """Return the report of `recalletta status`, with the hooks' state and the first problems."""
    state = status.build_status(context.store)
    state["store"]["path"] = abbreviate_home(state["store"]["path"])
    return state | {
        "problems": state["problems"][:_MAX_PROBLEMS],
        "more_problems": max(0, len(state["problems"]) - _MAX_PROBLEMS),
        "hooks": status.summarize_hooks(),
    }
