"""Builds the start context, which a session begins with. It reads only the local store and git."""

import time
from dataclasses import dataclass, replace

from recalletta import git
from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.context import backlog_notice, kb_section, render, rules
from recalletta.context.render import Context, fit_lines
from recalletta.history import digest, freshness
from recalletta.history.recalled import RecalledSession, format_names
from recalletta.model import Project, Session
from recalletta.search import engine
from recalletta.search.boosts import WorkContext
from recalletta.search.index import Index
from recalletta.store import projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.store.privacy import visibility
from recalletta.store.sessions import Scope
from recalletta.text import one_line, wrap_in_block

_MAX_SESSIONS = 5
# Places reserved for teammates, if the user's own sessions would fill them all.
_TEAMMATE_PLACES = 2
_RECENT_CANDIDATES = 30
_SHOWN_CHANGES = 12
_RELEVANCE_FLOOR = 0.25  # of the best hit's score
# Each is a share of what the parts before it have left. The rules come first.
_GIT_SHARE = 0.3
_OWN_SHARE = 0.5
_ENTRIES_SHARE = 0.6
_MIN_GIT_BUDGET = 120  # characters: the project is named in the smallest budget too


@dataclass(frozen=True)
class RunningSession:
    """The session that a start context is for, where that is known."""

    lineage: tuple[str, ...] = ()  # its own id, then those of the sessions that it was forked from
    is_compacted: bool = False
    git_seconds: float = git.TIMEOUT_SECONDS
    agent: Agent | None = None
    pending_prompt: str = ""  # the prompt that the context comes with, if it comes late
    has_tools: bool = False  # its agent has our MCP server


def build(
    store: Store,
    index: Index,
    config: Config,
    cwd: str,
    prompt: str = "",
    running: RunningSession = RunningSession(),
) -> Context:
    """Return a folder's start context: rules, git state, knowledge base entries and past sessions.

    It also has any notice of waiting tasks and, after a compaction, a summary of the running
    session. It fits the `start.budget` setting. A prompt selects related entries and sessions
    instead of the latest.
    """
    place = projects.inspect_folder(config, cwd)
    project = projects.find_for_folder(store, place)
    began = time.monotonic()
    state = git.read_status(place.checkout, running.git_seconds) if place.checkout else None
    git_seconds_left = running.git_seconds - (time.monotonic() - began)
    recalled = _choose_sessions(store, index, config, place, project, prompt, running, state)
    recalled = freshness.add_warnings(store, place.checkout, recalled, git_seconds_left)

    budget = config.start_budget - len(wrap_in_block("")) - 1
    project_id = project.id if project else None
    session = next(iter(running.lineage), "")
    audience = rules.Audience(
        project_id, place, running.agent, running.pending_prompt or prompt, session
    )
    rules_section = rules.build_for_start(store, config, audience, prompt)
    lines = [*rules_section.lines, ""] if rules_section.lines else []

    def left(share: float = 1) -> int:
        """Return this share of the characters that the lines so far leave of the budget."""
        return int(share * (budget - render.count_characters(lines)))

    name = one_line(project.name if project else place.project_name, 100)
    facts = [
        *render.format_preamble(config, place),
        f"Project: {name}",
        *format_git_state(store, config, state),
    ]
    lines += fit_lines(facts, max(left(_GIT_SHARE), min(left(), _MIN_GIT_BUDGET)))
    items = [
        *rules_section.to_items(),
        ContextItem("project", "", "the folder that the session starts in"),
    ]
    backlog = backlog_notice.build(store, config, project)
    if backlog and (backlog_lines := fit_lines([backlog], left())):
        lines += backlog_lines
        items.append(
            ContextItem("backlog", "", "prompts wait for a model to look for rules in them")
        )
    if running.is_compacted:
        own = rules.cut_withdrawn_rules(
            store, project_id, running.lineage, _format_own_summary(store, running)
        )
        lines += fit_lines(own, left(_OWN_SHARE))
        if own:
            items.append(ContextItem("own", "", "what a compaction must not lose"))
    share = _ENTRIES_SHARE if recalled else 1
    kb_lines, kb_items = kb_section.build(
        store, config, project, prompt, left(share), running.has_tools
    )
    lines += kb_lines
    kind = "Related" if prompt.strip() else "Recent"
    session_lines, shown = _format_sessions(
        store, config, recalled, kind, left(), running.has_tools
    )
    items += (*kb_items, *(entry.item for entry in recalled[: len(shown)]))
    return Context(wrap_in_block("\n".join(lines + session_lines)), shown, tuple(items))


def _choose_sessions(
    store: Store,
    index: Index,
    config: Config,
    place: projects.WorkingFolder,
    project: Project | None,
    prompt: str,
    running: RunningSession,
    state: git.CheckoutStatus | None,
) -> list[RecalledSession]:
    """Return the sessions to recall: the pinned ones, then matches of the prompt or the latest."""
    if project:
        scope = visibility.agent_project_scope(store, config, project, running.lineage)
    else:  # in a folder that is no project, any project may be meant
        scope = visibility.agent_scope(store, config, None) if prompt.strip() else Scope()
        scope = replace(scope, hidden_sessions=scope.hidden_sessions + running.lineage)
    recalled: list[RecalledSession] = []
    if project and not prompt.strip():
        recalled = _list_recent(store, scope, state)
    elif project or not place.checkout:
        recalled = _find_related(store, index, config, prompt, scope, state)
    pinned = [*filter(scope.is_visible, kb_section.list_pinned_sessions(store, project))]
    unpinned = [entry for entry in recalled if entry.session not in pinned]
    return [*(RecalledSession(session, kb_section.PINNED_REASON) for session in pinned), *unpinned]


def _format_sessions(
    store: Store,
    config: Config,
    recalled: list[RecalledSession],
    unpinned_heading: str,
    budget: int,
    has_tools: bool,
) -> tuple[list[str], list[Session]]:
    """Return the lines for as many of the recalled sessions as fit the budget, and those sessions.

    They stand under the heading "Pinned" or `unpinned_heading`.
    """
    lines: list[str] = []
    shown: list[Session] = []
    previous_heading = None
    for entry in recalled:
        session = entry.session
        heading = "Pinned" if entry.reason == kb_section.PINNED_REASON else unpinned_heading
        lead = []
        if heading != previous_heading:
            lead = ["", f"{heading} sessions ({render.format_history_disclaimer(has_tools)}):"]
        described = render.format_session(store, config, entry, min(400, config.start_budget // 8))
        described = rules.cut_withdrawn_rules(store, session.project, [session.id], described)
        fitted = fit_lines([*lines, *lead, *described], budget)
        min_lines = 3 if entry.note else 2  # its label, any note, and one line about it
        if len(fitted) < len(lines) + len(lead) + min_lines:
            break
        lines = fitted
        previous_heading = heading
        shown.append(session)
    return lines, shown


def format_git_state(store: Store, config: Config, state: git.CheckoutStatus | None) -> list[str]:
    """Return lines with the branch, the uncommitted files and the latest commits (redacted)."""
    if state is None:
        return []
    lines = [f"Branch: {one_line(state.branch or 'none (detached HEAD)', 100)}"]
    if state.changes:
        lines.append(f"Uncommitted: {format_names(state.changes, _SHOWN_CHANGES)}")
    if state.commits:
        commits = map(redaction.display_redactor(store, config), state.commits)
        lines += ["Recent commits:", *(f"  {one_line(commit, 110)}" for commit in commits)]
    return lines


def _format_own_summary(store: Store, running: RunningSession) -> list[str]:
    """Return lines with the goal, decisions and open work of a session that was just compacted."""
    goals = (render.format_goal(store, session, 600) for session in reversed(running.lineage))
    if not (goal := next(filter(None, goals), None)):
        return []
    summary = digest.get_or_build(store, running.lineage[0])
    return [
        "",
        "This session, before it was compacted:",
        f"  Goal: {goal}",
        *(f"  Decided: {sentence}" for sentence in summary.decisions),
        *(f"  Left: {sentence}" for sentence in summary.left),
    ]


def _get_uncommitted_paths(state: git.CheckoutStatus | None) -> frozenset[str]:
    """Return the paths of the files that have uncommitted changes."""
    changes = state.changes if state else None
    return frozenset(change[3:] for change in changes or ())  # each begins with its status


def _find_related(
    store: Store,
    index: Index,
    config: Config,
    prompt: str,
    scope: Scope,
    state: git.CheckoutStatus | None,
) -> list[RecalledSession]:
    """Search for the sessions that match a prompt, and drop those that score far below the best."""
    if not prompt.strip():
        return []
    present = WorkContext(
        branch=state.branch if state else None, files=_get_uncommitted_paths(state)
    )
    hits = engine.search(store, index, prompt, scope, _MAX_SESSIONS, present, config=config)
    names = projects.names_by_id(store) if hits and not scope.project else {}
    return [
        RecalledSession(
            hit.session, "matches the prompt", hit.snippet, names.get(hit.session.project)
        )
        for hit in hits
        if hit.score >= hits[0].score * _RELEVANCE_FLOOR
    ]


def _list_recent(
    store: Store, scope: Scope, state: git.CheckoutStatus | None
) -> list[RecalledSession]:
    """Return up to five recent sessions: the user's own, with two places reserved for teammates.

    The user's are fetched separately, so that a busy team does not crowd them out.
    """
    latest = sessions.list_newest(store, scope, _RECENT_CANDIDATES, "updated_at")
    if not (teammates := [session for session in latest if session.owner]):
        return _rank_recent(store, latest, state)
    latest = sessions.list_newest(
        store, replace(scope, own_only=True), _RECENT_CANDIDATES, "updated_at"
    )
    own = _rank_recent(store, latest, state)[
        : _MAX_SESSIONS - min(len(teammates), _TEAMMATE_PLACES)
    ]
    return [*own, *_rank_recent(store, teammates, state)][:_MAX_SESSIONS]


def _rank_recent(
    store: Store, latest: list[Session], state: git.CheckoutStatus | None
) -> list[RecalledSession]:
    """Return the top five recent sessions, favouring this branch and its uncommitted files."""
    changed = _get_uncommitted_paths(state)
    ranked = []
    for age, session in enumerate(latest):
        reasons = []
        if state and state.branch and session.branch == state.branch:
            reasons.append("on this branch")
        if changed and not changed.isdisjoint(sessions.touched_files(store, session.id)):
            reasons.append("on files that have uncommitted changes")
        entry = RecalledSession(session, ", ".join(["recent work in this project", *reasons]))
        ranked.append(((age + 1) / (1 + 3 * len(reasons)), age, entry))
    return [entry for _, _, entry in sorted(ranked)[:_MAX_SESSIONS]]
