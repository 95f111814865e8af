"""The state of the monitor, store, hooks and sync, for `status`, `doctor` and the dashboard."""

from typing import NamedTuple

from recalletta import agents, config, hook_log, times
from recalletta.actions import daemon_control, unreadable_folders
from recalletta.agents.base import Agent
from recalletta.capture import discovery, process_monitor
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import (
    background_import,
    outbox,
    pin_proposals,
    redaction_patterns,
    sessions,
    sharing,
    sync_state,
)
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.transcript_offsets import CAPTURED_AT
from recalletta.sync import account, backoff
from recalletta.text import plural

_RECENT_WINDOWS = 10
_OVERDUE_AFTER = 2 * times.MINUTE
NO_ANSWER = "The monitor does not answer."
_REPAIR_FOLDER = "mend it, then run `recalletta import`"
_FIX_SEPARATOR = "\nNext: "


class StatusWarning(NamedTuple):
    """A problem that `status` reports, with its area and the user's next step."""

    area: str
    problem: str
    fix: str | None = None

    @staticmethod
    def from_daemon_error(error: str) -> "StatusWarning":
        """Split an error text from the daemon into problem and fix.

        The daemon, which may be of another version, sends the text of `RecallettaError.explain`.
        """
        problem, _, fix = error.partition(_FIX_SEPARATOR)
        return StatusWarning("daemon", problem, fix or None)


def build_status(store: Store) -> Json:
    """Return what `status --json` prints: the state, with every warning and pending decision."""
    state, concerns = collect_state(store)
    concerns += _list_pending_decisions(store)
    return state | {"warnings": [concern._asdict() for concern in dict.fromkeys(concerns)]}


def _list_pending_decisions(store: Store) -> list[StatusWarning]:
    """Return warnings that count the pin changes and shares that wait for the user to accept them.

    They give only counts, since the text of both is written by others.
    """
    concerns = []
    if count := len(pin_proposals.list_in_scope(store, sessions.Scope())):
        problem = f"Waiting to be accepted: {plural(count, 'change')} to pinned text."
        concerns.append(StatusWarning("pins", problem, "recalletta pin --pending"))
    if count := sharing.UNACCEPTED_COUNT.get(store):
        problem = f"Waiting to be accepted: {plural(count, 'share')} from teammates."
        concerns.append(StatusWarning("sharing", problem, "recalletta project shares"))
    return concerns


def collect_state(store: Store) -> tuple[Json, list[StatusWarning]]:
    """Return the state of the daemon, agents, store, queue and service, and the warnings about it."""
    pid = daemon_control.get_pid()
    health = daemon_control.fetch_health() if pid else None
    watched = daemon_control.list_watched_agents(store)
    paused = policy.paused_until(store)
    own_counts, session_count = sessions.count_by_agent(store)
    agent_states = [
        _describe_agent(store, agent, agent.name in watched, own_counts.get(agent.name, 0))
        for agent in agents.AGENTS.values()
    ]

    warnings = _check_config() or _check_redaction_patterns(store)
    if health:
        warnings += map(StatusWarning.from_daemon_error, health["errors"])
    if pid and not health and daemon_control.can_reach_socket():
        warnings.append(
            StatusWarning("daemon", NO_ANSWER, "recalletta monitor --stop, then start it")
        )
    if watched and not pid:
        fix = f"recalletta monitor {' '.join(watched)}"
        warnings.append(StatusWarning("daemon", "The monitor is not running.", fix))
    problems = discovery.list_problems(store)
    warnings += (
        StatusWarning("folder", problem, _REPAIR_FOLDER)
        for problem in unreadable_folders.list_problems(store)
    )
    waiting = {p["problem"] for p in problems if p["problem"].startswith(discovery.DEFERRED_PREFIX)}
    warnings += (
        StatusWarning("folder", f"A session {problem}.", _REPAIR_FOLDER)
        for problem in sorted(waiting)
    )
    for entry in agent_states:
        if entry["overdue"] and not paused:
            problem = f"{entry['name']} has written transcripts that are not stored."
            warnings.append(StatusWarning("daemon", problem, "recalletta import"))
    report = {
        "daemon": {"pid": pid, "version": health and health["version"]},
        "watching": watched,
        "paused": paused is not None,
        "paused_until": times.to_iso(paused) if paused and paused < times.MAX_TIME else None,
        "agents": agent_states,
        "importing": background_import.get_progress(store),
        "windows": process_monitor.list_windows(store, _RECENT_WINDOWS),
        "store": {
            "path": str(store.path),
            "sessions": session_count,
            "bytes": store.path.stat().st_size,
            "index_backlog": Index().backlog(store),
        },
        "queue": outbox.count_by_state(store),
        "service": _describe_service(store),
        "problems": problems,
    }
    return report, warnings


def summarize_hooks(agent: str | None = None) -> Json:
    """Return statistics of the latest hook runs, of one agent or with None of all.

    They are given in total, and under `events` by agent and event.
    """
    runs = hook_log.read_runs(agent)
    events = []
    for name, event in sorted({run[1:3] for run in runs}):
        matching = [run for run in runs if run[1:3] == (name, event)]
        events.append({"agent": name, "event": event} | _summarize_runs(matching))
    return _summarize_runs(runs) | {"events": events}


def _summarize_runs(runs: list[hook_log.Run]) -> Json:
    """Return the statistics of these hook runs as JSON, with times in ISO format."""
    summary: Json = hook_log.summarize(runs)
    return summary | {k: times.to_iso(at) for k, at in summary.items() if k.endswith("_at") and at}


def _describe_service(store: Store) -> Json | None:
    """Return the login and the state of uploading and pulling as JSON, or None without a login."""
    if not (login := account.get_current(store)):
        return None
    upload = backoff.get_outage(store, "upload")
    pull = backoff.get_outage(store, "pull")
    position = account.get_position(store)
    return {
        "url": login.url,
        "user": login.user,
        "key": login.key,
        "error": upload and upload.error,
        "pull": {
            "last_at": position.pulled_at and times.to_iso(position.pulled_at),
            "complete": position.is_complete,
            "set_aside": sync_state.count_failed(store),
            "awaiting_upgrade": sync_state.count_awaiting_upgrade(store),
            "error": pull and pull.error,
        },
    }


def _check_config() -> list[StatusWarning]:
    """Return a warning for a config.toml that cannot be loaded, or for each unknown setting in it."""
    try:
        config.load()
        return [
            StatusWarning("config", f"{config.path()} has a setting that means nothing: {key}")
            for key in config.unknown_keys()
        ]
    except RecallettaError as error:
        return [StatusWarning("config", str(error), error.fix)]


def _check_redaction_patterns(store: Store) -> list[StatusWarning]:
    """Return warnings about redaction patterns that wait to be sent, or that are not valid here."""
    warnings = []
    if redaction_patterns.unannounced_patterns(store, config.load()):
        warnings.append(
            StatusWarning(
                "config", redaction_patterns.UNANNOUNCED, redaction_patterns.UNANNOUNCED_FIX
            )
        )
    if not all(map(redaction_patterns.is_valid, redaction_patterns.account_patterns(store))):
        warnings.append(
            StatusWarning("config", redaction_patterns.INVALID, redaction_patterns.INVALID_FIX)
        )
    return warnings


def _describe_agent(store: Store, agent: Agent, is_watched: bool, session_count: int) -> Json:
    """Return an agent's state as JSON: its sessions, last capture, and unread transcripts."""
    roots = discovery.list_saved_roots(store, agent) if is_watched else []
    waiting = discovery.find_changed(store, agent, roots, importing=False) if roots else []
    captured = CAPTURED_AT[agent.name].get(store)
    # A transcript that never stops growing is overdue too, if nothing at all is being stored.
    stalled = (
        captured is not None
        and times.now() - captured > _OVERDUE_AFTER
        and not daemon_control.get_pid()
    )
    return {
        "name": agent.name,
        "watched": is_watched,
        "sessions": session_count,
        "last_captured_at": captured and times.to_iso(captured),
        "overdue": sum(
            stalled or times.now() - t.modified // 1_000_000 > _OVERDUE_AFTER for t in waiting
        ),
        "unimported": discovery.count_unimported(store, agent),
    }
