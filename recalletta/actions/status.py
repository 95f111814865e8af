"""How things stand, for `status`."""

from typing import NamedTuple

from recalletta import agents, config, hook_log, times
from recalletta.actions import daemon_control, unreadable_folders
from recalletta.agents.base import Agent
from recalletta.capture import discovery, process_monitor
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import outbox, pin_proposals, redaction_patterns, sessions, sharing
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.transcript_offsets import CAPTURED_AT
from recalletta.sync import account, backoff
from recalletta.text import plural

_RECENT_WINDOWS = 10
_OVERDUE = 2 * times.MINUTE
SILENT = "The monitor does not answer."
_MEND = "mend it, then run `recalletta import`"
_NEXT = "\nNext: "


class Concern(NamedTuple):
    area: str
    problem: str
    fix: str | None = None

    @staticmethod
    def of_daemon(error: str) -> "Concern":
        """A daemon, which may be of another version, sends `RecallettaError.explain`'s words."""
        problem, _, fix = error.partition(_NEXT)
        return Concern("daemon", problem, fix or None)


def status(store: Store) -> Json:
    state, concerns = examine(store)
    concerns += _decisions(store)
    return state | {"warnings": [concern._asdict() for concern in dict.fromkeys(concerns)]}


def _decisions(store: Store) -> list[Concern]:
    """What waits for the user to decide. Only counts, since the words are other people's."""
    concerns = []
    if count := len(pin_proposals.listed(store, sessions.Scope())):
        problem = f"Waiting to be accepted: {plural(count, 'change')} to pinned text."
        concerns.append(Concern("pins", problem, "recalletta pin --pending"))
    if count := store.get(sharing.WAITING):
        problem = f"Waiting to be accepted: {plural(count, 'share')} from teammates."
        concerns.append(Concern("sharing", problem, "recalletta project shares"))
    return concerns


def examine(store: Store) -> tuple[Json, list[Concern]]:
    pid = daemon_control.pid()
    health = daemon_control.health() if pid else None
    watched, paused = daemon_control.watched(store), policy.paused_until(store)
    per_agent = [_agent(store, agent, agent.name in watched) for agent in agents.AGENTS.values()]

    warnings = _config_warnings() or _pattern_warnings(store)
    warnings += (Concern.of_daemon(error) for error in (health["errors"] if health else []))
    if pid and not health and daemon_control.can_ask():
        warnings.append(Concern("daemon", SILENT, "recalletta monitor --stop, then start it"))
    if watched and not pid:
        fix = f"recalletta monitor {' '.join(watched)}"
        warnings.append(Concern("daemon", "The monitor is not running.", fix))
    problems = discovery.problems(store)
    warnings += (
        Concern("folder", problem, _MEND) for problem in unreadable_folders.problems(store)
    )
    waiting = {p["problem"] for p in problems if p["problem"].startswith(discovery.WAITING)}
    warnings += (Concern("folder", f"A session {problem}.", _MEND) for problem in sorted(waiting))
    for entry in per_agent:
        if entry["overdue"] and not paused:
            problem = f"{entry['name']} has written transcripts that are not stored."
            warnings.append(Concern("daemon", problem, "recalletta import"))
    return {
        "daemon": {"pid": pid, "version": health and health["version"]},
        "watching": watched,
        "paused": paused is not None,
        "paused_until": times.iso(paused) if paused and paused < times.LATEST else None,
        "agents": per_agent,
        "windows": process_monitor.windows(store, _RECENT_WINDOWS),
        "store": {
            "path": str(store.path),
            "sessions": sessions.count(store, sessions.Scope()),
            "bytes": store.path.stat().st_size,
            "index_backlog": Index().backlog(store),
        },
        "queue": outbox.counts(store),
        "service": _service(store),
        "problems": problems,
    }, warnings


def hooks(agent: str | None = None) -> Json:
    """How the latest hooks fared: in all, and under `events` by agent and event."""
    runs = hook_log.runs(agent)
    events = [
        {"agent": name, "event": event} | _summary([r for r in runs if r[1:3] == (name, event)])
        for name, event in sorted({run[1:3] for run in runs})
    ]
    return _summary(runs) | {"events": events}


def _summary(runs: list[hook_log.Run]) -> Json:
    summary: Json = hook_log.summary(runs)
    return summary | {k: times.iso(at) for k, at in summary.items() if k.endswith("_at") and at}


def _service(store: Store) -> Json | None:
    if not (known := account.current(store)):
        return None
    upload, pull = backoff.current(store, "upload"), backoff.current(store, "pull")
    position = account.position(store)
    return {
        "url": known.url,
        "user": known.user,
        "key": known.key,
        "error": upload and upload.error,
        "pull": {
            "last_at": position.pulled_at and times.iso(position.pulled_at),
            "complete": position.is_complete,
            "set_aside": store.value("SELECT count(*) FROM set_aside"),
            "awaiting_upgrade": store.value("SELECT count(*) FROM kept WHERE needs = ''"),
            "error": pull and pull.error,
        },
    }


def _config_warnings() -> list[Concern]:
    try:
        config.load()
        return [
            Concern("config", f"{config.path()} has a setting that means nothing: {key}")
            for key in config.unknown_keys()
        ]
    except RecallettaError as error:
        return [Concern("config", str(error), error.fix)]


def _pattern_warnings(store: Store) -> list[Concern]:
    warnings = []
    if redaction_patterns.unannounced(store, config.load()):
        warnings.append(
            Concern("config", redaction_patterns.UNANNOUNCED, redaction_patterns.UNANNOUNCED_FIX)
        )
    if not all(map(redaction_patterns.is_valid, redaction_patterns.of_account(store))):
        warnings.append(
            Concern("config", redaction_patterns.INVALID, redaction_patterns.INVALID_FIX)
        )
    return warnings


def _agent(store: Store, agent: Agent, is_watched: bool) -> Json:
    roots = discovery.saved_roots(store, agent) if is_watched else []
    waiting = discovery.changed(store, agent, roots, importing=False)
    captured = CAPTURED_AT[agent.name].get(store)
    # A transcript that never stops growing is overdue too, if nothing at all is being stored.
    stalled = (
        captured is not None and times.now() - captured > _OVERDUE and not daemon_control.pid()
    )
    return {
        "name": agent.name,
        "watched": is_watched,
        "sessions": sessions.count(store, sessions.Scope(agent=agent.name, own=True)),
        "last_captured_at": captured and times.iso(captured),
        "overdue": sum(
            stalled or times.now() - t.modified // 1_000_000 > _OVERDUE for t in waiting
        ),
        "unimported": discovery.unimported(store, agent),
    }
