"""The context that a session starts with. It reads only the local store and git."""

import time
from dataclasses import dataclass, replace

from recalletta import git
from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.context import backlog_notice, kb_section, render, rules
from recalletta.context.render import Context, fit
from recalletta.history import digest, freshness
from recalletta.history.recalled import Recalled, format_names
from recalletta.model import Session
from recalletta.search import engine
from recalletta.search.boosts import Present
from recalletta.search.index import Index
from recalletta.store import messages, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.injections import Item
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import block, one_line

_SESSIONS = 5
_TEAMMATES = 2  # of those places, if the user's own sessions would fill them all
_RECENT_CANDIDATES = 30
_SHOWN_CHANGES = 12
_RELEVANCE_FLOOR = 0.25  # of the best hit's score
# Each is a share of what the parts before it have left. Rules have theirs first.
_GIT_SHARE = 0.3
_OWN_SHARE = 0.5
_ENTRIES_SHARE = 0.6
_LEAST_GIT = 120  # characters: the project is named in the smallest budget too


@dataclass(frozen=True)
class Running:
    """The session that the context is for, where that is known."""

    lineage: tuple[str, ...] = ()  # itself, then those that it was forked from
    is_compacted: bool = False
    git_seconds: float = git.STATE_SECONDS
    agent: Agent | None = None
    pending_prompt: str = ""  # the prompt that the context comes with, if it comes late
    has_tools: bool = False  # its agent has our MCP server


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
    if project:
        among = visibility.in_project(store, config, project, running.lineage)
    else:  # in a folder that is no project, any may be meant
        among = visibility.for_agent(store, config, None) if prompt.strip() else Scope()
        among = replace(among, without=among.without + running.lineage)
    if project and not prompt.strip():
        recalled = _recent(store, among, state)
    elif project or not where.checkout:
        recalled = _related(store, index, config, prompt, among, state)
    pinned = [*filter(among.shows, kb_section.pinned_sessions(store, project))]
    unpinned = [entry for entry in recalled if entry.session not in pinned]
    recalled = [*(Recalled(session, kb_section.PINNED) for session in pinned), *unpinned]
    recalled = freshness.noted(store, where.checkout, recalled, git_seconds_left)

    room, scope = config.start_budget - len(block("")) - 1, project.id if project else None
    session = next(iter(running.lineage), "")
    reader = rules.Reader(scope, where, running.agent, running.pending_prompt or prompt, session)
    given = rules.at_start(store, config, reader, prompt)
    lines = [*given.lines, ""] if given.lines else []

    def left(share: float = 1) -> int:
        return int(share * (room - render.size(lines)))

    name = one_line(project.name if project else where.name, 100)
    facts = [*render.preamble(config, where), f"Project: {name}", *git_lines(store, config, state)]
    lines += fit(facts, max(left(_GIT_SHARE), min(left(), _LEAST_GIT)))
    items = [*given.items(), Item("project", "", "the folder that the session starts in")]
    if (waiting := backlog_notice.line(store, config, project)) and (
        asked := fit([waiting], left())
    ):
        lines += asked
        items.append(Item("backlog", "", "prompts wait for a model to look for rules in them"))
    if running.is_compacted:
        own = rules.without_withdrawn(store, scope, running.lineage, _own_lines(store, running))
        lines += fit(own, left(_OWN_SHARE))
        items += [Item("own", "", "what a compaction must not lose")] * bool(own)
    share = _ENTRIES_SHARE if recalled else 1
    noted, notes = kb_section.given(store, config, project, prompt, left(share), running.has_tools)
    lines += noted
    kind = "Related" if prompt.strip() else "Recent"
    listed, shown = _sessions(store, config, recalled, kind, left(), running.has_tools)
    items += (*notes, *(entry.item for entry in recalled[: len(shown)]))
    return Context(block("\n".join(lines + listed)), shown, tuple(items))


def _sessions(
    store: Store, config: Config, recalled: list[Recalled], kind: str, room: int, has_tools: bool
) -> tuple[list[str], list[Session]]:
    """The lines for as many sessions as fit, and those sessions."""
    lines: list[str] = []
    shown: list[Session] = []
    headed = None
    for entry in recalled:
        session, heading = entry.session, "Pinned" if entry.reason == kb_section.PINNED else kind
        lead = ["", f"{heading} sessions ({render.history(has_tools)}):"] * (heading != headed)
        described = render.fully(store, config, entry, min(400, config.start_budget // 8))
        described = rules.without_withdrawn(store, session.project, [session.id], described)
        fitted = fit([*lines, *lead, *described], room)
        if len(fitted) < len(lines) + len(lead) + 2 + bool(entry.note):
            break
        lines, headed = fitted, heading
        shown.append(session)
    return lines, shown


def git_lines(store: Store, config: Config, state: git.State | None) -> list[str]:
    if state is None:
        return []
    lines = [f"Branch: {one_line(state.branch or 'none (detached HEAD)', 100)}"]
    if state.changes:
        lines.append(f"Uncommitted: {format_names(state.changes, _SHOWN_CHANGES)}")
    if state.commits:
        commits = map(redaction.for_display(store, config), state.commits)
        lines += ["Recent commits:", *(f"  {one_line(commit, 110)}" for commit in commits)]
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


def _changed(state: git.State | None) -> frozenset[str]:
    return frozenset(change[3:] for change in (state and state.changes) or ())


def _related(
    store: Store, index: Index, config: Config, prompt: str, scope: Scope, state: git.State | None
) -> list[Recalled]:
    if not prompt.strip():
        return []
    present = Present(branch=state.branch if state else None, files=_changed(state))
    hits = engine.search(store, index, prompt, scope, _SESSIONS, present, config=config)
    names = projects.names(store) if hits and not scope.project else {}
    return [
        Recalled(hit.session, "matches the prompt", hit.snippet, names.get(hit.session.project))
        for hit in hits
        if hit.score >= hits[0].score * _RELEVANCE_FLOOR
    ]


def _recent(store: Store, scope: Scope, state: git.State | None) -> list[Recalled]:
    """The user's latest sessions, then teammates', which a busy team must not crowd out."""
    latest = sessions.newest(store, scope, _RECENT_CANDIDATES, "updated_at")
    if not (theirs := [session for session in latest if session.owner]):
        return _ranked(store, latest, state)
    latest = sessions.newest(store, replace(scope, own=True), _RECENT_CANDIDATES, "updated_at")
    own = _ranked(store, latest, state)[: _SESSIONS - min(len(theirs), _TEAMMATES)]
    return [*own, *_ranked(store, theirs, state)][:_SESSIONS]


def _ranked(store: Store, latest: list[Session], state: git.State | None) -> list[Recalled]:
    """Those on this branch or on the uncommitted files are moved up."""
    changed = _changed(state)
    ranked = []
    for age, session in enumerate(latest):
        reasons = []
        if state and state.branch and session.branch == state.branch:
            reasons.append("on this branch")
        if changed and not changed.isdisjoint(sessions.touched_files(store, session.id)):
            reasons.append("on files that have uncommitted changes")
        entry = Recalled(session, ", ".join(["recent work in this project", *reasons]))
        ranked.append(((age + 1) / (1 + 3 * len(reasons)), age, entry))
    return [entry for _, _, entry in sorted(ranked)[:_SESSIONS]]
