"""The context that a session starts with. It reads only the local store and git."""

import time
from dataclasses import dataclass

from recalletta import git
from recalletta.config import Config
from recalletta.context import digest, freshness, listing
from recalletta.context.listing import Context, Recalled, fit
from recalletta.search import engine
from recalletta.search.index import Index
from recalletta.store import messages, projects, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import block, one_line

_SESSIONS = 5
_RECENT_CANDIDATES = 30
_SHOWN_CHANGES = 12
_RELEVANCE_FLOOR = 0.25  # of the best hit's score
_GIT_SHARE = 0.3  # of the budget, when there is more to show
_OWN_SHARE = 0.4


@dataclass(frozen=True)
class Running:
    """The session that the context is for, where that is known."""

    lineage: tuple[str, ...] = ()  # itself, then those that it was forked from
    is_compacted: bool = False
    git_seconds: float = git.STATE_SECONDS


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str = "",
    running: Running = Running(),
) -> Context:
    where = projects.place(config, cwd)
    project = projects.at(store, where)
    began = time.monotonic()
    state = git.state(where.checkout, running.git_seconds) if where.checkout else None
    git_seconds_left = running.git_seconds - (time.monotonic() - began)
    recalled: list[Recalled] = []
    if project and not prompt.strip():
        recalled = _recent(store, Scope(project.id, without=running.lineage), state)
    elif project:
        recalled = _related(
            store, index, config, prompt, Scope(project.id, without=running.lineage)
        )
    elif not where.checkout:  # in a folder that is no project, a prompt may concern any of them
        recalled = _related(store, index, config, prompt, projects.scope(store, None, None))
    recalled = freshness.noted(store, where.checkout, recalled, git_seconds_left)

    room = config.start_budget - len(block("")) - 1
    own = fit(_own_lines(store, running), int(room * _OWN_SHARE)) if running.is_compacted else []
    name = one_line(project.name if project else where.name, 100)
    lines = [*listing.preamble(config, where), f"Project: {name}", *git_lines(state)]
    lines = fit(lines, int(room * _GIT_SHARE) if recalled or own else room) + own
    heading = f"{'Related' if prompt.strip() else 'Recent'} sessions ({listing.HISTORY}):"
    shown: list[Recalled] = []
    for entry in recalled:
        lead = [] if shown else ["", heading]
        described = listing.fully(store, config, entry, min(400, room // 8))
        fitted = fit([*lines, *lead, *described], room)
        if len(fitted) < len(lines) + len(lead) + 2 + bool(entry.note):
            break
        lines = fitted
        shown.append(entry)
    return Context(block("\n".join(lines)), [entry.session for entry in shown])


def git_lines(state: git.State | None) -> list[str]:
    if state is None:
        return []
    lines = [f"Branch: {one_line(state.branch or 'none (detached HEAD)', 100)}"]
    if state.changes:
        lines.append(f"Uncommitted: {listing.some(state.changes, _SHOWN_CHANGES)}")
    if state.commits:
        lines += ["Recent commits:", *(f"  {one_line(commit, 110)}" for commit in state.commits)]
    return lines


def _own_lines(store: Store, running: Running) -> list[str]:
    """What a compaction's summary must not lose."""
    requests = (messages.first_request(store, session) for session in reversed(running.lineage))
    if not (request := next(filter(None, requests), None)):
        return []
    summary = digest.of(store, running.lineage[0])
    return [
        "",
        "This session, before it was compacted:",
        f"  Goal: {one_line(request.text, 600)}",
        *(f"  Decided: {sentence}" for sentence in summary.decisions),
        *(f"  Left: {sentence}" for sentence in summary.left),
    ]


def _related(
    store: Store, index: Index, config: Config, prompt: str, scope: Scope
) -> list[Recalled]:
    if not prompt.strip():
        return []
    hits = engine.search(store, index, prompt, scope, _SESSIONS, config=config)
    names = projects.names(store) if hits and not scope.project else {}
    return [
        Recalled(hit.session, "matches the prompt", hit.snippet, names.get(hit.session.project))
        for hit in hits
        if hit.score >= hits[0].score * _RELEVANCE_FLOOR
    ]


def _recent(store: Store, scope: Scope, state: git.State | None) -> list[Recalled]:
    """The latest sessions, those on this branch or on the uncommitted files moved up."""
    changed = {change[3:] for change in (state and state.changes) or ()}
    ranked = []
    for age, session in enumerate(sessions.newest(store, scope, _RECENT_CANDIDATES, "updated_at")):
        reasons = []
        if state and state.branch and session.branch == state.branch:
            reasons.append("on this branch")
        if changed and not changed.isdisjoint(sessions.touched_files(store, session.id)):
            reasons.append("on files that have uncommitted changes")
        entry = Recalled(session, ", ".join(["recent work in this project", *reasons]))
        ranked.append(((age + 1) / (1 + 3 * len(reasons)), age, entry))
    return [entry for _, _, entry in sorted(ranked)[:_SESSIONS]]
