"""How things stand, for `status`."""

import os

from recalletta import agents, config, times
from recalletta.agents.base import Agent
from recalletta.capture import processes, transcripts
from recalletta.daemon import control
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import outbox, policy, sessions, sources
from recalletta.store.database import Store
from recalletta.sync import account

_RECENT_WINDOWS = 10
_OVERDUE = 2 * times.MINUTE


def status(store: Store) -> Json:
    pid = control.pid()
    health = control.health() if pid else None
    watched, paused = control.watched(store), policy.paused_until(store)
    per_agent = [_agent(store, agent, agent.name in watched) for agent in agents.AGENTS.values()]
    known, outage = account.current(store), account.outage(store)

    warnings = [*_config_warnings(), *(health["errors"] if health else [])]
    if pid and not health and os.name == "posix":
        warnings.append(
            "The monitor does not answer.\nNext: recalletta monitor --stop, then start it"
        )
    if watched and not pid:
        warnings.append(
            f"The monitor is not running.\nNext: recalletta monitor {' '.join(watched)}"
        )
    warnings += (
        f"{entry['name']} has written transcripts that are not stored.\nNext: recalletta import"
        for entry in per_agent
        if entry["overdue"] and not paused
    )
    return {
        "daemon": {"pid": pid, "version": health and health["version"]},
        "watching": watched,
        "paused": paused is not None,
        "paused_until": times.iso(paused) if paused and paused < times.LATEST else None,
        "agents": per_agent,
        "windows": processes.windows(store, _RECENT_WINDOWS),
        "store": {
            "path": str(store.path),
            "sessions": sessions.count(store, sessions.Scope()),
            "bytes": store.path.stat().st_size,
            "index_backlog": Index().backlog(store),
        },
        "queue": outbox.counts(store),
        "service": known
        and {
            "url": known.url,
            "user": known.user,
            "key": known.key,
            "error": outage and outage.error,
        },
        "problems": sources.problems(store),
        "warnings": list(dict.fromkeys(warnings)),
    }


def _config_warnings() -> list[str]:
    try:
        config.load()
        return [
            f"{config.path()} has a setting that means nothing: {key}"
            for key in config.unknown_keys()
        ]
    except RecallettaError as error:
        return [error.explain()]


def _agent(store: Store, agent: Agent, is_watched: bool) -> Json:
    roots = transcripts.saved_roots(store, agent) if is_watched else []
    waiting = transcripts.changed(store, agent, roots, importing=False)
    captured = store.get(f"captured:{agent.name}")
    # A transcript that never stops growing is overdue too, if nothing at all is being stored.
    stalled = captured is not None and times.now() - captured > _OVERDUE and not control.pid()
    return {
        "name": agent.name,
        "watched": is_watched,
        "sessions": sessions.count(store, sessions.Scope(agent=agent.name)),
        "last_captured_at": captured and times.iso(captured),
        "overdue": sum(
            stalled or times.now() - t.modified // 1_000_000 > _OVERDUE for t in waiting
        ),
        "unimported": transcripts.unimported(store, agent),
    }
